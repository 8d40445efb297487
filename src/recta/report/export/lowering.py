"""From the scoring plan to a Program that is short, and that needs no more than float64."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from recta.design.arithmetic import expression, table_values
from recta.design.levels import MISSING_LEVEL
from recta.design.syntax import Node
from recta.errors import RectaError
from recta.fitting.fitted import Fitted
from recta.messages import say
from recta.model import outputs
from recta.model.absorbed import absorbed_levels
from recta.model.plan import Data, plan
from recta.report.export.columns import InputColumn
from recta.report.export.program import (
    Addend,
    Program,
    call,
    constant,
    is_constant,
    product,
    simplified,
    table,
    total,
)
from recta.report.export.rewrites import REWRITES

#: A column is taken from its origin if that is so many of the target's SDs away from zero.
_FAR = 1e3
#: These are linear in their last argument, so a term's columns add up to one call.
_LINEAR = ("interp", "spline")


def lowered(fitted: Fitted, operations: Collection[str]) -> Program:
    """With no call but those `operations`. Give it a fit that may be shared."""
    return _Lowering(fitted, operations).program


class _Lowering:
    def __init__(self, fitted: Fitted, operations: Collection[str]) -> None:
        self.model, self.operations = fitted.model, operations
        model, self.plan = self.model, plan(fitted.predictor())
        names = [one["name"] for one in self.plan["inputs"]]
        self.program = program = Program(
            model.formula,
            model.target_scale.label,
            model.options.level,
            {name: model.design.formats[name] for name in names},
            [name for name in names if name not in model.layout.predictors],
        )
        markers = fitted.origin.reading.na
        self.inputs = [InputColumn(program, model, one, markers) for one in self.plan["inputs"]]
        self.places = [self._node(one["place"]) for one in self.plan["categories"]]
        self.parts = [self._part(part) for part in self.plan["parts"]]
        program.named("centre", self._centre())
        if self.plan["doubt"]:
            program.named("doubt", self._doubt(self.plan["doubt"]))
        for name, tree in self.plan["steps"]:
            program.named(name, self._node(tree))
        shown = outputs.RESULTS if self.plan["has_interval"] else outputs.RESULTS[:2]
        program.results = [name for name in shown if name in program.steps]
        program.notes = [(program.shared(test, "test"), text) for test, text in self._notes()]
        done: set[str] = set()
        while waiting := [name for name in program.steps if name not in done]:
            done.update(waiting)
            program.steps |= {name: self._rewritten(program.steps[name]) for name in waiting}

    def _node(self, tree: list[Any]) -> Node:
        kind, value, *children = tree
        if kind == "number":
            return constant(math.nan if value is None else value)
        if kind == "table":
            return table(np.array(value, float))
        if kind == "variable":
            step = self.program.steps[value]
            return step if is_constant(step) else Node(kind, value)
        if kind == "equals":
            return self.inputs[value[0]].equals(value[1])
        if kind in ("name", "missing", "level"):
            column = self.inputs[value]
            return {"name": column.number, "missing": column.is_missing, "level": column.place}[
                kind
            ]()
        return simplified(Node(kind, value, tuple(map(self._node, children))))

    def _rewritten(self, node: Node) -> Node:
        if node.kind == "call" and node.value not in self.operations:
            if node.value not in REWRITES:
                raise RectaError("{name!r} cannot be exported to this format.", name=node.value)
            return self._rewritten(REWRITES[node.value](self.program, *node.children))
        if not node.children:
            return node
        return Node(node.kind, node.value, tuple(map(self._rewritten, node.children)))

    def _part(self, part: Data) -> tuple[list[Node], Node | None, np.ndarray]:
        """Its factors, the place of a row's levels, and the model's column at each place or −1."""
        nodes = (self._node(number["value"]) for number in part["numbers"])
        factors = [factor for node in nodes for factor in _factors(node)]
        # One place more, for a level that has no effect.
        sizes = [len(self.plan["categories"][at]["levels"]) + 1 for at in part["categories"]]
        strides = np.cumprod([1, *sizes]).tolist()
        columns = np.full(strides[-1], -1)
        for levels, column in part["places"].items():
            columns[
                sum(int(k) * s for k, s in zip(levels.split(","), strides, strict=False) if k)
            ] = column
        places = [self.places[at] for at in part["categories"]]
        if len(places) > 1:
            shifted = (product([constant(s), p]) for s, p in zip(strides, places, strict=False))
            places = [self.program.shared(total(shifted), "levels")]
        return factors, places[0] if places else None, columns

    def _centre(self) -> Node:
        line = self.plan["line"]
        slopes, origin = np.array([*line["slopes"], 0.0]), np.array([*line["origin"], 0.0])
        is_far = np.abs(slopes * origin) > _FAR * self.model.profile.sd[-1]
        terms: list[Node] = []
        curves: dict[tuple[Node, ...], np.ndarray] = {}
        for factors, place, columns in self.parts:
            if place is not None:
                is_far[columns] = False
                terms.append(self._product([_picked(place, slopes[columns]), *factors]))
            elif (last := factors[-1]).kind == "call" and last.value in _LINEAR:
                is_far[columns] = False
                key = (*factors[:-1], call(last.value, *last.children[:-1]))
                values = slopes[columns[0]] * table_values(last.children[-1])
                curves[key] = curves.get(key, 0.0) + values
            else:
                value = self._less(factors, origin[columns[0]] * is_far[columns[0]])
                terms.append(Node("chain", "*", (constant(slopes[columns[0]]), value)))
        for (*factors, curve), values in curves.items():
            terms.append(
                self._product([*factors, call(curve.value, *curve.children, table(values))])
            )
        intercept = math.fsum([line["at_origin"], *(-slopes * origin)[~is_far]])
        return total([constant(intercept), *terms, *self._guards()])

    def _product(self, factors: list[Node]) -> Node:
        return product(self.program.shared(_trimmed(factor)) for factor in factors)

    def _less(self, factors: list[Node], origin: float) -> Node:
        """A column less its origin. xᵏ − cᵏ is factored, or a timestamp's power would be noise."""
        if not origin:
            return self._product(factors)
        power = factors[0].children[1] if len(factors) == 1 and factors[0].kind == "power" else None
        degree = float(power.value) if power and is_constant(power) else 0.0
        if not (degree.is_integer() and 2 <= degree <= 30 and origin > 0):
            return expression("x - k", x=self._product(factors), k=origin)
        x, root = self.program.shared(factors[0].children[0]), origin ** (1 / degree)
        others = constant(1)
        for k in range(1, int(degree)):
            others = total([product([others, x]), constant(root**k)])
        rest = float(Fraction(root) ** int(degree) - Fraction(origin))
        return expression("(x - c) * others + k", x=x, c=root, others=others, k=rest)

    def _guards(self) -> Iterator[Node]:
        """A gap refuses a row even where a condition or a level without effect would hide it."""
        design = self.model.design
        hidden = any(
            node.kind == "call" and node.value in ("&", "|")
            for one in design.transforms
            for node in one.expression.walk()
        )
        for column in self.inputs if design.fill is None else ():
            if column.name not in self.program.optional and (hidden or column.data["has_other"]):
                yield expression("0 / (1 - gap)", gap=column.is_missing())

    def _doubt(self, doubt: Data) -> Node:
        width = max(map(len, doubt["root"]))
        rows: list[list[float]] = [*doubt["root"], []]
        root = np.array([[*row, *[0.0] * (width - len(row))] for row in rows])
        origin, own = np.array([*doubt["origin"], 0.0]), np.array([*doubt["own"], 0.0])
        base, root, squares, addends = root[0], root[1:], [], []
        for factors, place, columns in self.parts:
            if place is None:
                value = self.program.shared(self._less(factors, origin[columns[0]]))
                size = constant(own[columns[0]])
            else:
                value = self.program.shared(self._product(factors))
                base = base - origin[columns] @ root[columns]
                size = _picked(place, own[columns])
            addends.append(Addend(value, place and self.program.shared(place), root[columns]))
            if own[columns].any():
                squares.append(expression("(k * x)^2", k=size, x=value))
        if width:
            self.program.addends = [Addend(constant(1), None, base[None]), *addends]
        return total([Node("norm") if width else constant(0), *squares])

    def _notes(self) -> Iterator[tuple[Node, str]]:
        terms = (*self.model.layout.categories, *absorbed_levels(self.model))
        categories = {one.column for one in terms}
        for column in self.inputs:
            name, data = column.name, column.data
            if name in self.program.optional:
                continue
            has_level = MISSING_LEVEL in (data["levels"] or [MISSING_LEVEL])
            if "gap" in data or self.model.design.fill is None or not has_level:
                yield (
                    column.is_missing(),
                    data.get("gap") or say("{column!r} is missing", column=name),
                )
            if name in categories:
                yield (
                    column.is_new(),
                    say("{column!r} has a value that training never saw", column=name),
                )
            if (ends := data.get("range")) and not column.is_flag and name not in categories:
                low, high = _rounded_outwards(ends["low"], ends["high"])
                x = column.as_given()
                yield (
                    total([call(">", low, x), call(">", x, high)]),
                    say("extrapolation: {column!r} is outside its range in training", column=name),
                )
        if no_weight := self.plan["notes"]["no_weight"]:
            yield expression("otherwise(0 * noise, 1)"), no_weight


def _factors(node: Node) -> list[Node]:
    is_product = node.kind == "chain" and {*node.value} == {"*"}
    return [*node.children] if is_product else [node]


def _picked(place: Node, values: np.ndarray) -> Node:
    return simplified(call("pick", place, table(values)))


def _trimmed(node: Node) -> Node:
    """A piecewise-linear curve without the knots that lie amid a flat stretch."""
    if (node.kind, node.value) != ("call", "interp"):
        return node
    x, (knots, values) = node.children[0], map(table_values, node.children[1:])
    changes = np.diff(values) != 0
    kept = np.r_[changes, False] | np.r_[not changes.any(), changes]
    return call("interp", x, table(knots[kept]), table(values[kept]))


def _rounded_outwards(low: float, high: float) -> tuple[Node, Node]:
    """Each end of a range is some row's own value."""
    unit = 10.0 ** (math.floor(math.log10(high - low)) - 2) if 0 < high - low < math.inf else 0.0
    if unit:
        low, high = math.floor(low / unit) * unit, math.ceil(high / unit) * unit
        low, high = min(low, float(f"{low:.14g}")), max(high, float(f"{high:.14g}"))
    return constant(low), constant(high)
