"""What every method in the registry must have, and what no other code may do with its name."""

import ast
import pickle
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from fit_cases import table

import recta
from recta.estimators.registry import ESTIMATORS
from recta.vcov.registry import VCOVS

SOURCE = Path(recta.__file__).parent
every_method = pytest.mark.parametrize("method", ESTIMATORS)


@cache
def fitted(method, rows=(0, 60), **options):
    penalty = {"alpha": 0.1} if "alpha" in ESTIMATORS[method].declared() else {}
    part = table()[slice(*rows)]
    return recta.fit(part, "y ~ x + z", method=method, folds=0, **penalty, **options)


def words(method, lang):
    return " ".join(fitted(method).explain().text(lang).split())


@every_method
def test_it_has_its_own_title_and_derivation_in_each_language(method):
    others = [other for other in ESTIMATORS if other != method]
    for lang in ("en", "es"):
        titles = {name: fitted(name).text(lang).splitlines()[1] for name in ESTIMATORS}
        assert titles[method] not in map(titles.get, others)
        assert words(method, lang) not in (words(other, lang) for other in others)
    model = fitted(method).fitted.model
    explanation = str(model.estimator.objective(model.estimate).explanation)
    assert explanation in words(method, "en")
    assert explanation not in words(method, "es")


@every_method
def test_it_has_standard_errors_and_names_them_or_says_why_not(method):
    fit = fitted(method)
    if any(finding.code == "no_inference" for finding in fit.findings):
        assert {c.std_error for c in fit.coefficients} == {None}
    else:
        assert all(c.std_error > 0 for c in fit.coefficients)
        source = ESTIMATORS[method].errors_source
        assert fit.fitted.model.has_classical_errors or str(source) in fit.text()


@every_method
@pytest.mark.parametrize("kind", VCOVS)
def test_each_robust_covariance_works_or_is_refused(method, kind):
    options = {"cluster": "whole"} if kind == "cluster" else {"se": kind}
    if kind in ESTIMATORS[method].robust_errors:
        fit = fitted(method, **options)
        assert pickle.loads(pickle.dumps(fit)).fitted.model.covariance.kind == kind
        assert all(c.std_error > 0 for c in fit.coefficients)
    elif kind != "cluster":  # which also shapes the folds, of any method
        with pytest.raises(recta.RectaError, match="does not apply"):
            fitted(method, **options)


@every_method
def test_halves_merge_into_the_whole_or_are_refused(method):
    halves = fitted(method, (0, 30)), fitted(method, (30, 60))
    if ESTIMATORS[method].needs_rows:
        with pytest.raises(recta.RectaError, match="cannot be updated or merged"):
            recta.merge(*halves)
    else:
        merged, whole = recta.merge(*halves).coef, fitted(method).coef
        np.testing.assert_allclose([*merged.values()], [*whole.values()], rtol=1e-12)


@cache
def nodes():
    return [
        (f"{path.relative_to(SOURCE)}:{node.lineno}", node)
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Compare | ast.MatchValue | ast.ClassDef)
    ]


def test_no_code_compares_a_methods_name():
    assert not [
        place
        for place, node in nodes()
        if not isinstance(node, ast.ClassDef)
        and any(isinstance(one, ast.Constant) and one.value in ESTIMATORS for one in ast.walk(node))
    ]


def test_no_class_name_means_two_things():
    names = Counter(node.name for _, node in nodes() if isinstance(node, ast.ClassDef))
    assert not [name for name, uses in names.items() if uses > 1]
