"""Files that releases wrote give the answers that they gave then. These folders never change."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import recta

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))
FROZEN = [
    pytest.param(folder, name, answers, id=f"{folder.name}/{name}")
    for folder in FOLDERS
    for name, answers in json.loads((folder / "answers.json").read_text()).items()
]
FROZEN += [
    pytest.param(one.values[0], "ols.pickle", one.values[2], id=f"{one.values[0].name}/ols.pickle")
    for one in FROZEN
    if one.values[1] == "ols.json"
]
TABLES = FOLDERS[0]


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else recta.load(path)


def close(found, frozen, rtol=1e-12):
    np.testing.assert_allclose(np.array(found, float), np.array(frozen, float), rtol=rtol)


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize(("folder", "name", "answers"), FROZEN)
def test_a_frozen_model_gives_its_answers(folder, name, answers, saved_again, tmp_path):
    fit = opened(folder / name)
    if saved_again:
        fit.save(tmp_path / "again.json")
        fit = recta.load(tmp_path / "again.json")
    assert [c.estimate for c in fit.coefficients] == answers["estimates"]
    close([c.std_error for c in fit.coefficients], answers["std_errors"])
    assert (fit.cv and fit.cv.rmse) == answers["cv_rmse"]
    new = fit.predict(TABLES / "new.csv")["prediction", "lower", "upper"]
    # Slopes of a million that cancel leave ten digits of a prediction.
    close(new.rows(), answers["new"], 1e-9 if "collinear" in name else 1e-12)
    assert fit.text(full=True).startswith(fit.formula)


@pytest.mark.parametrize(("folder", "name", "answers"), FROZEN)
def test_a_frozen_model_takes_more_rows(folder, name, answers):
    fit = opened(folder / name)
    if answers["updated"] is None:
        with pytest.raises(recta.RectaError, match="cannot be updated"):
            fit.update(TABLES / "more.csv")
        return
    updated = fit.update(TABLES / "more.csv")
    # Penalties are found by iteration, to fewer digits.
    close(
        [c.estimate for c in updated.coefficients],
        answers["updated"],
        1e-6 if "curves" in name else 1e-11,
    )
    with pytest.raises(recta.RectaError, match="twice"):
        fit.update(TABLES / "train.csv")


@pytest.mark.parametrize("saved_again", [False, True])
def test_the_frozen_models_of_groups_give_their_answers(saved_again, tmp_path):
    folder = Path(__file__).parent / "groups-2"
    fits, answers = (
        recta.load(folder / "by.json"),
        json.loads((folder / "answers.json").read_text()),
    )
    if saved_again:
        fits.save(tmp_path / "again.json")
        fits = recta.load(tmp_path / "again.json")
    for key, figure in (("estimates", "estimate"), ("std_errors", "std_error")):
        found = {one["group"]: [c[figure] for c in one["coefficients"]] for one in fits.to_dict()}
        assert found == answers[key]
    close(fits.predict(TABLES / "new.csv")["prediction", "lower", "upper"].rows(), answers["new"])
