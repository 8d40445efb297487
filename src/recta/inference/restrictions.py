"""A hypothesis as it was typed, such as `a = 2*b, c = 0`, as rows of linear restrictions.

A coefficient's name may hold any sign, so the names are found first, the longest at each place.
What is left is arithmetic, which the parser of formulas reads.
"""

from __future__ import annotations

import re
import unicodedata
from functools import reduce
from itertools import pairwise

import numpy as np

from recta.design.layout import INTERCEPT
from recta.design.syntax import Formula, Node
from recta.errors import RectaError, nearest
from recta.inference.anova import places
from recta.inference.contrasts import not_a_predictor
from recta.model.model import Model

_ARITHMETIC = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|==?|[-−+*/(),;\s]")
_UNKNOWN = re.compile(r"`[^`]*`|(?:[^-−+*/(),;=\s\[]+(?:\([^=]*?\))?|\[.*?\])+|.", re.S)
#: Longer hypotheses than this are refused.
MAX_LENGTH = 100_000


def restrictions(model: Model, text: str) -> np.ndarray:
    """Rows of weights on the coefficients and then on 1, each of whose sums is said to be zero."""
    meanings = _meanings(model)
    tokens, named = _tokens(unicodedata.normalize("NFC", text), meanings, model)
    size = len(model.estimates) + 1
    rows: list[np.ndarray] = []
    values = [_selecting(meanings[name], size) for name in named]
    for equation in re.split("[,;]", "".join(tokens)):
        try:
            sides = [
                _value(Formula(f"y ~ {side}").right, values, size)
                for side in re.split("=+", equation)
            ]
            found = [a - b for a, b in pairwise(sides)] or sides
        except ValueError:
            raise RectaError(
                "The hypothesis {hypothesis!r} is not understood. Write equations between sums of "
                "coefficients, which may be multiplied by numbers, as in 'a = 2*b, c = 0'.",
                hypothesis=text,
            ) from None
        rows += found
    return np.concatenate(rows)


def _meanings(model: Model) -> dict[str, list[int]]:
    """The places of the coefficients that each name stands for. A reference level has none."""
    layout = model.layout
    found: dict[str, list[int]] = {
        f"{category.label}[{levels[0]}]": [] for category, levels in layout.categories.items()
    }
    for i in layout.terms:
        term = model.design.terms[i]
        found |= dict.fromkeys((term.source, term.label), places(model, i).tolist())
    found |= {name: [at] for at, name in enumerate(layout.names)}
    aliases = {":".join(name.split(":")[::-1]): at for name, at in found.items() if ":" in name}
    if model.design.intercept:
        aliases |= {name: [0] for name in (INTERCEPT.strip("()"), "(Constante)", "_cons")}
    return aliases | found


def _tokens(text: str, meanings: dict[str, list[int]], model: Model) -> tuple[list[str], list[str]]:
    """The text with `b0`, `b1`... in place of names, and those names."""
    if len(text) > MAX_LENGTH:
        raise RectaError("The hypothesis is longer than {limit:,} characters.", limit=MAX_LENGTH)
    squeezed = _squeezed(text)
    patterns = {name: _pattern(name) for name in meanings if _squeezed(name) in squeezed}
    tokens: list[str] = []
    named: list[str] = []
    at = 0
    while at < len(text):
        matches = {name: m[0] for name, one in patterns.items() if (m := one.match(text, at))}
        name = max(
            matches, key=lambda name: (len(matches[name]), name in matches[name]), default=""
        )
        sign = _ARITHMETIC.match(text, at)
        if name and len(matches[name]) > len(sign[0] if sign else ""):
            follows_number = re.search(r"(?<![b\d])[\d.]+\s*$", "".join(tokens[-3:]))
            tokens.append(f"{'*' if follows_number else ''} b{len(named)} ")
            named.append(name)
            at += len(matches[name])
        elif sign:
            tokens.append(sign[0])
            at = sign.end()
        else:
            raise _unknown(text, at, model)
    return tokens, named


def _squeezed(text: str) -> str:
    return re.sub(r"[\s`]", "", text.casefold())


def _pattern(name: str) -> re.Pattern[str]:
    """In any case, and with any spaces inside its brackets. `x - z` is never the column `x-z`."""
    pieces, depth = [], 0
    for piece in re.findall(r"\w+|\s+|.", name):
        is_loose = depth > 0 or piece in ":^"
        spaces = r"\s*" * is_loose
        pieces.append(spaces if piece.isspace() and is_loose else spaces + re.escape(piece))
        pieces.append(spaces if piece in ":^" else "")
        depth += (piece in "([") - (piece in ")]")
    body = "".join(pieces)
    return re.compile(rf"`{body}`|{body}(?![\w.\[:^(])", re.IGNORECASE)


def _unknown(text: str, at: int, model: Model) -> RectaError:
    found = _UNKNOWN.match(text, at)
    name, names = (found[0] if found else "").strip("`"), model.layout.names
    if name in "<>!≤≥≠":
        return RectaError(
            "A hypothesis is made of equations, so it cannot hold {sign!r}. For a one-sided test, "
            "test the equality and halve its p-value if the estimate lies on the side expected.",
            sign=name,
        )
    if name in model.design.absorbed_columns:
        return not_a_predictor(model, "--hypothesis", name)
    if not names:
        return RectaError("{option} needs a model with predictors.", option="--hypothesis")
    if close := nearest(name, names):
        return RectaError(
            "The hypothesis names {term!r}, which is not a coefficient. Did you mean {nearest!r}?",
            term=name,
            nearest=close,
        )
    return RectaError(
        "The hypothesis names {term!r}, which is not a coefficient. They are {known!r}.",
        term=name,
        known=names,
    )


def _selecting(chosen: list[int], size: int) -> np.ndarray:
    rows = np.zeros((len(chosen) or 1, size))
    rows[np.arange(len(chosen)), chosen] = 1.0
    return rows


def _value(node: Node, named: list[np.ndarray], size: int) -> np.ndarray:
    """A row for each coefficient of a whole term, and otherwise one. ValueError if not linear."""
    if node.kind == "name":
        return named[int(node.value.removeprefix("b"))]
    if node.kind == "number":
        return float(node.value) * _selecting([size - 1], size)
    values = [_value(child, named, size) for child in node.children]
    if node.kind in ("group", "negate"):
        return values[0] if node.kind == "group" else -values[0]
    if node.kind != "chain":
        raise ValueError(node.kind)
    return reduce(_operated, zip(node.value, values[1:], strict=True), values[0])


def _operated(left: np.ndarray, step: tuple[str, np.ndarray]) -> np.ndarray:
    operator, right = step
    if operator in "+-":
        return left + right if operator == "+" else left - right
    if operator == "*" and right[:, :-1].any():
        left, right = right, left
    if right[:, :-1].any() or (operator == "/" and not right.any()):
        raise ValueError("not linear")
    return left * right[0, -1] if operator == "*" else left / right[0, -1]
