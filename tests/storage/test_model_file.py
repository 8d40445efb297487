import contextlib
import json
import pickle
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

SCHEMA = json.loads((Path(recta.__file__).parent / "fitting" / "model.schema.json").read_text())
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
    for column in ("prediction", "median", "lower", "upper"):
        assert fit.predict(GAPS)[column].to_list() == pytest.approx(
            again.predict(GAPS)[column].to_list(), rel=1e-10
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
            lambda text: text.replace('"format_version": 1', '"format_version": 2'),
            "format 2, from a newer",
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
    text = json.dumps(head | {"checksum": storage.checksum(document)} | document)
    with contextlib.suppress(recta.RectaError):
        assert storage.from_text(text, "model.json").model.layout.width >= 0


def test_saving_never_overwrites_the_data(write):
    path = write("x,y\n1,2\n2,3\n3,5\n")
    with pytest.raises(recta.RectaError, match="one of the inputs"):
        recta.fit(path, "y ~ x").save(path)
    assert path.read_text().startswith("x,y")
