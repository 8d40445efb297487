"""What a formula says after its bars: `y ~ x | effects | endogenous ~ instruments`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recta.design.syntax import Node, quoted
from recta.design.terms import Term
from recta.design.transforms.base import Categorical, Transform
from recta.design.transforms.category import Category
from recta.design.transforms.numbered import Numbered
from recta.design.transforms.registry import TRANSFORMS
from recta.errors import RectaError
from recta.messages import Message

if TYPE_CHECKING:
    from recta.design.expansion import Expansion

MOST_EFFECTS = 16


def absorbed_terms(expansion: Expansion, node: Node | None) -> list[Term]:
    """Each column is taken as a category. `a:b` is one effect, and so is fixest's `a^b`."""
    if node is None:
        return []
    is_sum = node.kind == "chain" and set(node.value) == {"+"}
    terms = (Term(_factors(expansion, part)) for part in (node.children if is_sum else [node]))
    if len(distinct := list(dict.fromkeys(terms))) > MOST_EFFECTS:
        problem = Message("At most {limit} effects can be absorbed.", limit=MOST_EFFECTS)
        raise expansion.error(node, problem)
    if any(expansion.target.column in term.columns for term in distinct):
        problem = Message("The target cannot be an absorbed effect too.")
        raise expansion.error(node, problem)
    return distinct


def _factors(expansion: Expansion, node: Node) -> tuple[Transform, ...]:
    if node.kind == "power" or (node.kind == "chain" and set(node.value) == {":"}):
        each = (one for child in node.children for one in _factors(expansion, child))
        return tuple(dict.fromkeys(each))
    if node.kind in ("name", "number", "text"):
        name = expansion.name(node)
        return (Category(Node("name", name), label=name, source=quoted(name)),)
    if (node.kind, node.value) == ("call", "year"):  # elsewhere it is a number
        years = tuple(map(str, range(10_000)))
        return (Numbered(expansion.arithmetic(node), years, **expansion.naming(node)),)
    if node.kind == "call" and node.value in TRANSFORMS:
        made = TRANSFORMS[node.value](expansion, node)
        if len(made) == 1 and isinstance(made[0], Categorical):
            return (made[0],)
    problem = Message(
        "After `|` come the effects to absorb: columns or categories, joined by `+`, as in "
        "`y ~ x | firm + year`. `firm:year` is one effect for each pair."
    )
    raise expansion.error(node, problem)


def check_roles(
    target: Term, exogenous: list[Term], endogenous: list[Term], instruments: list[Term]
) -> None:
    if not endogenous or target in endogenous:
        raise RectaError("Name the predictors to instrument, as in `y ~ x | price ~ cost`.")
    for term in endogenous:
        if term in exogenous:
            raise RectaError(
                "{term!r} is endogenous, so it cannot stand before the `|` too. Leave it out "
                "there: it gets its coefficient all the same.",
                term=term.label,
            )
    for term in instruments:
        if term in endogenous or term == target:
            raise RectaError(
                "{term!r} cannot be an instrument, as it is the target or is itself endogenous.",
                term=term.label,
            )
