import numpy as np
import polars as pl
import pytest
from base import flats

import recta


@pytest.mark.parametrize("formula", ["price ~ m2 + sold + lift", "log(price) ~ poly(m2, 2) - 1"])
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"counts": "age"}])
def test_each_group_equals_its_own_fit(formula, options):
    table = flats().sort("area", descending=True)
    groups = recta.fit(table.iter_slices(60), formula, by="area", **options).to_dict()
    assert [group["group"] for group in groups] == ["Centro", "Norte", "Peña", "Sur"]
    for group in groups:
        alone = recta.fit(table.filter(area=group["group"]), formula, **options)
        for found, right in zip(group["coefficients"], alone.coefficients, strict=True):
            name, *numbers = vars(right).values()
            assert list(found.values()) == [name, *(pytest.approx(n, rel=1e-9) for n in numbers)]
        assert group["train"] == pytest.approx(
            {key: getattr(alone.train, key) for key in group["train"]}
        )


def test_groups_that_cannot_tell_keep_their_row():
    data = {
        "n": [10, 10, 10, 9, 2, 2, 2, None],
        "x": [1, 2, 3, 1, 5, 5, 5, 1],
        "y": [2, 4, 6, 1, 1, 2, 3, 1],
    }
    fits = recta.fit(data, "y ~ .", by="n")
    table = fits.table().select("n_input", "n", "(Intercept)", "x")
    assert table.rows() == [("2", 3, 2, None), ("9", 1, None, None), ("10", 3, pytest.approx(0), 2)]
    assert "1 of the 8 rows was dropped" in fits.text()


def test_the_table_is_saved(tmp_path):
    recta.fit(flats(), "price ~ m2", by="lift").export(tmp_path / "groups.csv")
    assert pl.read_csv(tmp_path / "groups.csv")["n"].sum() == 300


def test_options_that_do_not_apply_are_refused():
    with pytest.raises(recta.RectaError, match="--by cannot be used with --method"):
        recta.fit(flats(), "price ~ m2", by="area", method="ridge")


def test_a_group_without_the_reference_level_is_fitted_as_it_would_be_alone():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"k": [*"A" * 15, *"B" * 10], "g": [*"abc" * 5, *"bc" * 5], "x": random.random(25)}
    ).with_columns(y=random.random(25))
    fits = recta.fit(frame, "y ~ g * x", by="k")
    for record in fits.to_dict():
        alone = recta.fit(frame.filter(k=record["group"]), "y ~ g * x").coefficients
        found = {c["term"]: c["estimate"] for c in record["coefficients"] if c["estimate"]}
        assert found == pytest.approx({c.term: c.estimate for c in alone})
    assert "Group `B` lacks a category's reference level" in str(fits)
