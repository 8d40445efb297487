import contextlib

import pytest
from base import BASE
from hypothesis import given, settings
from hypothesis import strategies as st

import recta
from recta.data.source import ColumnFormat
from recta.design.design import Design
from recta.design.syntax import Formula, quoted
from recta.errors import RectaError

NUMBERS = ["y", "a", "b", "c", "año", "Nº", "gasto.total", "precio m2", "2015", "x`y"]
FORMATS = dict.fromkeys(NUMBERS, ColumnFormat("number")) | {"g": ColumnFormat("text")}


def design(text):
    return Design.parse(Formula(text), FORMATS, lambda target: ["a", "b", "g"])


@pytest.mark.parametrize(
    ("right", "labels"),
    [
        ("a + b + a", "a b"),
        ("a*b + c", "a b a:b c"),
        ("a:b + b:a + a:a", "a:b a"),
        ("a*b*c - a:b:c", "a b a:b c a:c b:c"),
        ("(a + b + c)^2", "a b c a:b a:c b:c"),
        ("(a + b):g", "a:g b:g"),
        (". - b", "a g"),
        (".^2", "a b g a:b a:g b:g"),
        ("a + a^2 + I(a^2) + a**3", "a a^2 a**3"),
        ("g^2", "g"),
        ("poly(a, 3)", "a a^2 a^3"),
        ("poly(log(a), degree=2, raw=TRUE)", "log(a) log(a)^2"),
        ("poly(a/2, 2):g", "I(a/2):g I(a/2)^2:g"),
        ("log(a) + I(a*b) + a^0.5", "log(a) I(a*b) a^0.5"),
        ("año + Nº + gasto.total + 2015 + `x``y`", "año Nº gasto.total 2015 x`y"),
        ("an\u0303o + A", "año a"),
        ("1", ""),
    ],
)
def test_terms(right, labels):
    parsed = design(f"y ~ {right}")
    assert [term.label for term in parsed.terms] == labels.split()
    again = design(parsed.formula)
    assert (again.terms, [term.label for term in again.terms]) == (parsed.terms, labels.split())


@pytest.mark.parametrize(
    ("right", "intercept"),
    [
        ("a", True),
        ("a - 1", False),
        ("0 + a", False),
        ("-1 + a", False),
        ("a + 0 + 1", True),
        ("a − 1", False),
    ],
)
def test_the_intercept(right, intercept):
    assert design(f"y ~ {right}").intercept is intercept


@pytest.mark.parametrize(
    ("text", "marked", "problem"),
    [
        ("y ~ a + anio", "anio", "Did you mean `año`"),
        ("y ~ precio m2", "m2", "backticks"),
        ("y ~ a / b", "a / b", r"I\(a / b\)"),
        ("y ~ ln(a)", "ln(a)", "Did you mean `log`"),
        ("y ~ log(g)", "g", "holds text"),
        ("g ~ a", "g", "holds text"),
        ("y ~ poly(a, 2.5)", "2.5", "whole number"),
        ("y ~ 2*a", "2", "number cannot be a term"),
        ("y + a ~ b", "y + a", "one target"),
        ("y ~ a ~ b", "~", "not expected"),
        ("y ~ log(a, b)", "log(a, b)", "one argument"),
        ("y ~ __import__('os')", "__import__('os')", "no function"),
        ("y ~ I(a.__class__)", "a.__class__", "no column"),
        ("y ~ (a + b", "", "closing"),
        ("y ~ a +", "", "ends"),
        ("y ~ 0", "0", "neither"),
    ],
)
def test_an_error_points_at_its_place(text, marked, problem):
    with pytest.raises(RectaError, match=problem) as caught:
        design(text)
    _, shown, mark = str(caught.value).split("\n")
    assert shown[mark.index("^") : len(mark)] == marked


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("y ~ " + "a + " * 30_000 + "a", "100,000 characters"),
        ("y ~ " + "(" * 5000 + "a" + ")" * 5000, "32 levels"),
        ("y ~ I(" + "-" * 5000 + "a)", "32 levels"),
        ("y ~ " + "*".join(f"I(a + {i})" for i in range(40)), "5,000 columns"),
        ("y ~ (" + "+".join(f"I(a + {i})" for i in range(400)) + ")^30", "5,000 columns"),
        ("y ~ poly(a, 1000000)", "from 1 to 30"),
    ],
    ids=range(6),
)
def test_limits(text, limit):
    with pytest.raises(RectaError, match=limit):
        design(text)


def test_long_arithmetic_needs_no_deep_recursion():
    fit = recta.fit(BASE, "y ~ I(" + " + ".join(["x"] * 2000) + ")")
    assert fit.coefficients[1].estimate == pytest.approx(1.8857142857 / 2000)


pieces = st.sampled_from(
    [*"xzg.+-*/:^(),=`'012 ", "log(", "I(", "C(", "poly(", "ref=", "1e999", "exp("]
)
expressions = st.recursive(
    st.sampled_from(["x", "z", "g", "y", ".", "1", "2", "0", "3.5", "1e308"]),
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from("+-*/:^,"), inner)
        | st.builds(
            "{}({})".format,
            st.sampled_from(["", "I", "log", "exp", "C", "poly", "sqrt", "-"]),
            inner,
        )
    ),
    max_leaves=5,
)


@settings(max_examples=300)
@given(st.just("y") | expressions, expressions | st.lists(pieces).map("".join) | st.text())
def test_any_text_gives_a_fit_or_a_clear_error(left, right):
    with contextlib.suppress(RectaError):
        fit = recta.fit(BASE | {"g": list("aabbcc")}, f"{left} ~ {right}", folds=0)
        assert fit.rows.used == 6
        assert fit.formula in fit.to_dict()["formula"]


@given(st.text(st.characters(codec="utf-8", max_codepoint=0x2FF), min_size=1))
def test_any_name_can_be_quoted(name):
    formats = {"the target": ColumnFormat("number"), name: ColumnFormat("number")}
    assert Design.parse(Formula(f"`the target` ~ {quoted(name)}"), formats).predictors() == [name]
