import contextlib
import json
import pickle
from dataclasses import fields
from pathlib import Path

import jsonschema
import numpy as np
import polars as pl
import pytest
from base import figures, flats
from hypothesis import given, settings
from hypothesis import strategies as st

import recta
from recta.fitting import storage
from recta.fitting.storage import records
from recta.fitting.storage.fields import Fields
from recta.fitting.storage.file import checksum

SCHEMA = json.loads(
    (Path(recta.__file__).parent / "fitting" / "storage" / "model.schema.json").read_text()
)
FORMAT_1 = Path(__file__).with_name("format-1") / "everything.json"
GAPS = flats().with_columns(pl.when(pl.int_range(300) % 20 > 0).then(pl.col("m2", "area")))
MODELS = [
    (
        'log(price) ~ poly(m2, 2) + C(area, ref="Sur")*age + sold + lift',
        {"se": "hc3", "weights": "w"},
    ),
    ("price ~ . + I(2 * m2)", {"missing": "fill", "test_size": 0.2, "cluster": "age"}),
    ("price ~ m2 + area - 1", {"counts": "age"}),
    ("price ~ .", {"method": "lasso"}),
    ("price ~ .", {"select": "bic"}),
    ("price ~ m2 + area", {"method": "lad", "quantile": 0.8}),
    ("price ~ m2", {"method": "deming"}),
    ("price ~ 1", {"folds": 0}),
]


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_a_loaded_model_is_the_same_bit_for_bit(tmp_path, formula, options):
    fit, path = recta.fit(GAPS, formula, **options), tmp_path / "model.json"
    fit.save(path)
    jsonschema.validate(json.loads(path.read_text()), SCHEMA)
    for loaded in (recta.load(path), pickle.loads(pickle.dumps(fit))):
        assert loaded.predict(GAPS).equals(fit.predict(GAPS))
        for key in ("coefficients", "train", "cv", "test", "terms", "rows", "path", "alpha"):
            assert loaded.to_dict()[key] == fit.to_dict()[key]
        assert [f.code for f in loaded.findings] == [f.code for f in fit.findings]
        assert storage.as_text(loaded.fitted) == path.read_text()


def test_format_1_opens_for_good():
    fit = recta.load(FORMAT_1)
    again = recta.fit(GAPS, MODELS[0][0], missing="fill", **MODELS[0][1])
    assert list(fit.coef) == list(again.coef)
    np.testing.assert_allclose(figures(fit), figures(again), rtol=1e-9)
    found = fit.predict(flats()[1])["prediction", "median", "lower", "upper"].row(0)
    assert found == pytest.approx(
        (161.054295088212, 160.17519593156652, 121.18659314223231, 211.7073574434434), rel=1e-13
    )
    assert (fit.rows.used, fit.cv.folds) == (300, 10)


def test_the_file_holds_no_rows():
    text = storage.as_text(recta.fit("houses", "price ~ m2", folds=28).fitted)
    assert "influential_rows" in text
    assert "278.7" not in text
    assert "829000" not in text


def test_a_file_may_be_laid_out_again(write):
    document = json.loads(FORMAT_1.read_text())
    assert (
        recta.load(write(json.dumps(document, indent=1, sort_keys=True))).coef
        == recta.load(FORMAT_1).coef
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"count": 300', '"count": 301'), "damaged"),
        (
            lambda text: text.replace('"format_version": 1', '"format_version": 3'),
            "format 3, from a newer",
        ),
        (lambda text: '{"a":' * 100_000, "damaged"),
        (lambda text: "{}", "not a recta model"),
        (lambda text: "m2,price\n1,2\n", "not a recta model"),
        (lambda text: "", "not a recta model"),
    ],
)
def test_a_bad_file_gets_a_clear_error(write, change, message):
    with pytest.raises(recta.RectaError, match=message):
        recta.load(write(change(FORMAT_1.read_text())))


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(max_examples=300)
@given(st.data(), values)
def test_any_edit_gives_a_model_or_a_clear_error(data, value):
    """The checksum is made right again, so that the checks behind it are reached."""
    document = json.loads(FORMAT_1.read_text())
    head = {key: document.pop(key) for key in ("format", "format_version", "recta", "checksum")}
    parent, node, key = None, document, None
    while (
        isinstance(node, dict | list) and node and (parent is None or data.draw(st.integers(0, 5)))
    ):
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        parent, node = node, node[key]
    parent[key] = value
    text = json.dumps(head | {"checksum": checksum(json.dumps(document))} | document)
    with contextlib.suppress(recta.RectaError):
        assert storage.from_text(text, "model.json").model.layout.width >= 0


def test_saving_never_overwrites_the_data(write):
    path = write("x,y\n1,2\n2,3\n3,5\n")
    with pytest.raises(recta.RectaError, match="one of the inputs"):
        recta.fit(path, "y ~ x").save(path)
    assert path.read_text().startswith("x,y")


def edited(fit, change):
    document = json.loads(storage.as_text(fit.fitted))
    head = {key: document.pop(key) for key in ("format", "format_version", "recta", "checksum")}
    change(document)
    return json.dumps(head | {"checksum": checksum(json.dumps(document))} | document)


def from_a_later_release(document):
    document["options"] |= {"novelty": 3, "se": "hc9"}
    document["design"]["columns"]["m2"]["novelty"] = document["results"]["cv"]["novelty"] = 1
    document["results"]["findings"] += [
        {"code": "novelty", "severity": "warning", "evidence": {"size": 2}},
        {"code": "skewed_target", "severity": "warning", "evidence": {"novelty": 2}},
    ]


def test_what_a_later_release_adds_does_not_damage_a_file(write):
    fit = recta.fit(flats(), "price ~ m2")
    later = recta.load(write(edited(fit, from_a_later_release), "m.json"))
    assert later.predict(GAPS).equals(fit.predict(GAPS))
    assert "`novelty`, that only a later release" in " ".join(later.text().split())
    assert '"novelty": 3' in storage.as_text(later.fitted)
    with pytest.raises(recta.RectaError, match=r"--novelty.*Upgrade"):
        later.update(flats(seed=1))


def test_a_model_of_a_later_method_still_predicts(write):
    fit = recta.fit(flats(), "price ~ m2", method="ridge")
    text = edited(fit, lambda document: document["options"].update(method="novel"))
    later = recta.load(write(text, "m.json"))
    assert later.predict(GAPS).equals(fit.predict(GAPS))
    assert "`novel`" in later.text()


@pytest.mark.parametrize("saved_again", [False, True])
def test_no_change_to_the_solver_alters_a_saved_covariance(monkeypatch, tmp_path, saved_again):
    path = FORMAT_1.with_name("near-collinear-hc3.json")
    expected = figures(fit := recta.load(path))
    if saved_again:
        fit.save(path := tmp_path / "m.json")
    monkeypatch.setattr("recta.core.elimination.GROWTH_LIMIT", 1.5)
    np.testing.assert_array_equal(figures(recta.load(path)), expected)


def test_every_field_of_a_record_is_stored():
    for listed in (one for one in vars(records).values() if isinstance(one, Fields)):
        assert {*listed.keys} == {field.name for field in fields(listed.make)} - {"no_header"}
