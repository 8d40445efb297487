"""Absorbed effects: the same answers as their dummies, however the rows come."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from panel_cases import assert_same_slopes, chain, panel

import recta
from recta.design.labels import LevelIndex, plain_labels
from recta.errors import RectaError
from recta.solvers.absorption.incidence import Incidence

TABLE = panel()


@pytest.fixture(params=["dense", "iterated"])
def route(request, monkeypatch):
    if request.param == "iterated":
        monkeypatch.setattr("recta.solvers.absorption.effects._NARROW_LEVELS", 0)


@pytest.mark.parametrize("options", [{}, {"weights": "w", "se": "hc1"}, {"counts": "k"}], ids=str)
@pytest.mark.parametrize(
    ("effects", "dummies"),
    [
        ("worker", "C(worker)"),
        ("worker + firm + year", "C(worker) + firm + C(year)"),
        ("firm:year + worker", "C(worker) + cell"),
    ],
)
def test_absorbing_is_fitting_the_dummies(route, effects, dummies, options):
    table = TABLE.with_columns(cell=pl.concat_str("firm", "year"))
    absorbed = recta.fit(table, f"y ~ x * shift + z | {effects}", **options)
    whole = recta.fit(table, f"y ~ x * shift + z + {dummies}", folds=0, **options)
    assert_same_slopes(absorbed, whole)
    for key in ("r2", "adj_r2", "residual_sd", "residual_df", "aic"):
        assert getattr(absorbed.train, key) == pytest.approx(getattr(whole.train, key), rel=1e-10)
    predicted = (fit.predict(table)["prediction"] for fit in (absorbed, whole))
    np.testing.assert_allclose(*predicted, atol=1e-9)


def test_batches_and_spellings_make_no_difference(monkeypatch, tmp_path):
    monkeypatch.setattr("recta.passes.census._LOOSE_CELLS", 50)
    monkeypatch.setattr("recta.fitting.econometric._LONG_TABLE", 0)
    monkeypatch.setattr("recta.fitting.series._JUDGED_ROWS", 50)
    monkeypatch.setattr("recta.passes.row_store.PANEL_BYTES", 5_000)
    formula, options = "y ~ x + z | worker + firm + year", {"cluster": "town", "weights": "w"}
    whole = recta.fit(TABLE, formula, **options)
    # Only the last rows show that these labels are not all numbers.
    late = {
        name: pl.when(pl.col(name) == pl.col(name).max()).then(pl.lit("01")).otherwise(name)
        for name in ("worker", "town")
    }
    for at, part in enumerate(TABLE.with_columns(**late).iter_slices(70)):
        part.write_csv(tmp_path / f"{at}.csv")
    for data in (list(TABLE.sample(fraction=1, shuffle=True, seed=1).iter_slices(37)), tmp_path):
        found = recta.fit(data, formula, **options)
        assert_same_slopes(found, whole)
        assert found.absorbed == whole.absorbed
        np.testing.assert_allclose(*(np.sort(fit.residuals) for fit in (found, whole)), atol=1e-10)


def test_a_loosely_connected_panel_keeps_its_digits():
    table = chain()
    absorbed = recta.fit(table, "y ~ x | worker + firm")
    # Each worker has two rows, so their differences take the workers' effects out.
    firms = np.eye(table["firm"].max() + 1)[table["firm"].to_numpy()]
    columns = np.column_stack([table["y"], table["x"], firms])
    differences = columns[::2] - columns[1::2]
    slope = np.linalg.lstsq(differences[:, 1:], differences[:, 0])[0][0]
    assert absorbed.coef["x"] == pytest.approx(slope, rel=1e-11)


def test_a_solve_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr("recta.solvers.absorption.wide.MOST_STEPS", 3)
    with pytest.raises(RectaError, match="did not converge in 3 steps"):
        recta.fit(chain(), "y ~ x | worker + firm")


def test_a_link_too_faint_to_solve_for_is_an_error():
    table = chain(20).with_columns(w=pl.when(pl.col("worker") // 3 == 9).then(1e-15).otherwise(1.0))
    with pytest.raises(RectaError, match="connected only by rows whose weights"):
        recta.fit(table, "y ~ x | worker + firm", weights="w")


@pytest.mark.parametrize("scale", [1e-150, 1.0, 1e150])
def test_timestamps_and_extreme_scales(route, scale):
    table = TABLE.with_columns(x=(pl.col("x") * 1000).round())
    moved = table.with_columns(x=pl.col("x") + 1_700_000_000, z=pl.col("z") * scale)
    right, found = (recta.fit(t, "y ~ x + z | worker + firm", se="hc1") for t in (table, moved))
    for one, other, unit in zip(found.coefficients, right.coefficients, (1, scale), strict=True):
        assert one.estimate * unit == pytest.approx(other.estimate, rel=1e-10)
        assert one.std_error * unit == pytest.approx(other.std_error, rel=1e-10)


def test_what_the_effects_absorb_is_named_and_has_no_estimate(route):
    table = TABLE.with_columns(
        height=pl.col("worker").sin(),
        age=pl.col("year") - pl.col("worker") / 7,
        shadow=pl.col("x") + pl.col("worker").cos(),
        faint=pl.col("worker") + 1e-6 * pl.col("z"),
    )
    fit = recta.fit(table, "y ~ height + x + age + shadow + faint | worker + year + firm")
    assert [term for term, value in fit.coef.items() if value is None] == [
        "height",
        "age",
        "shadow",
    ]
    right = recta.fit(table, "y ~ x + z | worker + year + firm")
    assert fit.coef["faint"] * 1e-6 == pytest.approx(right.coef["z"], rel=1e-6)
    findings = {finding.code: finding.evidence for finding in fit.findings}
    assert findings["absorbed"] == {"terms": ["height", "age"]}
    assert findings["redundant_within"] == {"term": "shadow", "others": ["x"]}


def test_a_target_that_the_effects_explain_is_an_exact_fit(route):
    table = TABLE.with_columns(y=pl.col("worker").sin() + pl.col("year") / 3)
    fit = recta.fit(table, "y ~ x | worker + year", cluster="worker")
    assert (fit.coef["x"], fit.train.r2, fit.coefficients[0].p_value) == (0, 1, None)


def test_singletons_go_until_none_is_left():
    tail = {"worker": [900, 900, 901, 901], "firm": ["F1", "a", "a", "b"], "x": [1e12] * 4}
    table = pl.concat([TABLE, pl.DataFrame(tail | {"y": [-1e12] * 4})], how="diagonal")
    fit = recta.fit(table, "y ~ x | worker + firm")
    assert (fit.rows.singletons, fit.rows.dropped, fit.train.n) == (4, 4, len(TABLE))
    assert_same_slopes(fit, recta.fit(TABLE, "y ~ x | worker + firm"))
    assert len(fit.table("rows")) == len(TABLE)
    assert "4 are singletons" in str(fit)


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.integers(0, 7)] * 2), min_size=1, max_size=25))
def test_singletons_and_components_match_their_definitions(cells):
    incidence, _ = Incidence(list(np.array(cells).T), (8, 8)).among(np.ones(len(cells), bool))
    left = list(range(len(cells)))
    for _ in cells:
        left = [
            i
            for i in left
            if all(sum(cells[j][e] == cells[i][e] for j in left) > 1 for e in (0, 1))
        ]
    gone = incidence.singletons()
    assert left == [i for i in range(len(cells)) if gone is None or not gone[i]]
    shares = np.array([[a[0] == b[0] or a[1] == b[1] for a in cells] for b in cells])
    joined = np.linalg.matrix_power(shares, len(cells))
    if (groups := incidence.components(0, 1)) is None:
        assert joined.all()
    for of_levels, codes in zip(groups or (), incidence.codes, strict=False):
        assert (np.equal.outer(of_levels[codes], of_levels[codes]) == joined).all()


LABELS = st.sampled_from(["1", "01", "+1", "2", "-2", "0", "40000000", "9" * 12, "9" * 30, "a"])


@given(
    st.lists(st.lists(st.tuples(LABELS, LABELS), min_size=1, max_size=6), min_size=1, max_size=4)
)
def test_rows_share_a_code_just_when_they_share_their_labels(batches):
    frames = [
        pl.DataFrame(list(map(plain_labels, pl.DataFrame(rows, orient="row")))) for rows in batches
    ]
    index = LevelIndex(frames[0].clear())
    codes = np.concatenate([index.add(frame) for frame in frames])
    assert codes.tolist() == np.concatenate([index.find(frame) for frame in frames]).tolist()
    levels = index.levels.cast(pl.String)
    assert levels[codes].rows() == [row for rows in batches for row in rows]
    assert not levels.is_duplicated().any()


def test_effects_of_any_kind_of_column():
    dated = TABLE.with_columns(
        day=pl.date("year", 3, 1), half=pl.col("worker") / 2, is_day=pl.col("shift") == "day"
    )
    right = recta.fit(dated, "y ~ x + is_day | worker + year")
    for effects in ("half + day + is_day", "C(worker) + year(day) + is_day"):
        found = recta.fit(dated, f"y ~ x | {effects}")
        assert_same_slopes(found, right)
        assert found.predict(dated)["note"].null_count() == len(dated)


def test_the_dot_leaves_out_what_follows_the_bars():
    fit = recta.fit(TABLE["y", "x", "z", "w", "e", "firm"], "y ~ . | firm | e ~ z")
    assert list(fit.coef) == ["e", "x", "w"]


def test_filling_gaps_beside_effects():
    table = TABLE.with_columns(x=pl.when(pl.int_range(pl.len()) % 9 > 0).then("x"))
    absorbed = recta.fit(table, "y ~ x | firm", missing="fill")
    assert_same_slopes(absorbed, recta.fit(table, "y ~ x + firm", missing="fill"))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x | firm", {"method": "lasso"}, "--method lasso does not apply"),
        ("y ~ x | firm", {"select": "bic"}, "--select does not apply"),
        ("y ~ x | firm", {"se": "hc3"}, "--se hc3 does not apply"),
        ("y ~ x | firm", {"folds": 5}, "--folds does not apply"),
        ("y ~ x | firm", {"test_size": 0.3}, "--test-size does not apply"),
        ("y ~ x | firm", {"by": "shift"}, "--by does not apply"),
        ("y ~ x | e ~ z", {"missing": "fill"}, "--missing fill does not apply"),
        ("y ~ x | firm", {"time": "year"}, "--time only orders the rows"),
        ("y ~ s(x) | firm", {}, "has a penalty of its own"),
        ("y ~ x | log(z)", {}, "effects to absorb"),
        ("y ~ x | firm * year", {}, "effects to absorb"),
        ("y ~ x | frim", {}, "Did you mean `firm`"),
        ("y ~ x | y", {}, "target cannot be"),
        ("y ~ x |", {}, "ends where a column"),
        ("y ~ x | firm | year", {}, "in this order"),
        ("y ~ x | e ~ z | firm", {}, "in this order"),
        ("y ~ x | worker:year", {}, "Every row is alone"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(formula, options, words):
    with pytest.raises(RectaError, match=words):
        recta.fit(TABLE, formula, **options)


def test_a_comparison_sets_the_coefficients_side_by_side_and_ranks_nothing():
    formulas = ["y ~ x + e", "y ~ x + e | worker", "y ~ x | worker | e ~ w"]
    compared = recta.compare(TABLE, formulas)
    assert compared.best is None
    dummies = recta.compare(TABLE, ["y ~ x + e", "y ~ x + e + C(worker)"]).table()["f_statistic"]
    assert compared.table()["f_statistic"].to_list() == [None, pytest.approx(dummies[1]), None]
    for words in ("(3) y ~ x | worker | e ~ w", "worker effects", "! (3) The instruments for `e`"):
        assert words in str(compared)


def test_update_and_merge_are_refused():
    fit = recta.fit(TABLE, "y ~ x | firm")
    for attempt in (lambda: fit.update(TABLE), lambda: fit.merge(fit)):
        with pytest.raises(RectaError, match="cannot be updated or merged"):
            attempt()
    with pytest.raises(RectaError):
        recta.fit(TABLE.head(50), "y ~ x").merge(recta.fit(TABLE.tail(90), "y ~ x | firm"))
