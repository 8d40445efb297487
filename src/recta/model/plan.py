"""The scoring plan: all that a prediction takes, as plain data for an interpreter.

The report's calculator runs it. An expression is a list: its kind, its value, and then its
children, as in `design/arithmetic.py`. A column in an expression is a place among the `inputs`.
The value of `equals` is such a place and a text.

    inputs       each column's name, kind, levels, fill value and range, with their notes. With
                 `has_other`, the last level stands for every value that is not listed
    categories   each one's expression for the place of a row's level, and notes on some levels
    parts        the numbers to multiply, the categories, and the model's column for each
                 combination of their places
    line         centre = at_origin + Σ slopes · (columns − origin)
    doubt        the squared norm of [1, columns − origin] · root, plus Σ (own · columns)²
    steps        the expressions of `outputs.py`, each after those that it uses
    ellipsoid, relations, level_ranges    the tests behind the notes on extrapolation
"""

from __future__ import annotations

from typing import Any

import numpy as np

from recta.design.arithmetic import expression, substituted, table_values
from recta.design.syntax import Node
from recta.design.terms import Part
from recta.design.transforms.base import Categorical
from recta.model import absorbed, notes, outputs
from recta.model.limits import AT_A_LIMIT
from recta.model.model import Model
from recta.model.prediction import Predictor
from recta.model.results import defined
from recta.model.unseen import OTHER_LEVEL, average_effects, is_averaged, other_note
from recta.vcov.covariance import Covariance
from recta.vcov.packing import packed, widest_category

Data = dict[str, Any]


def inputs(model: Model) -> list[str]:
    """The columns that a case has, with those of its weight last."""
    weights = [] if model.design.are_counts else model.design.weight_columns
    return list(dict.fromkeys([*model.layout.predictors, *weights]))


def choices(model: Model) -> dict[str, list[str]]:
    """The inputs that are picked from a list: categories, and yes/no columns used as numbers."""
    formats, layout = model.design.formats, model.layout
    flags = {
        name: ["false", "true"] for name in layout.predictors if formats[name].kind == "boolean"
    }
    tested = {
        name: [*texts, OTHER_LEVEL]
        for name, texts in model.design.compared_texts.items()
        if name in layout.predictors
    }
    listed = {one.column: levels for one, levels in _categories(model).items() if one.column}
    return flags | tested | listed


def _categories(model: Model) -> dict[Categorical, list[str]]:
    own = {
        one: levels + [OTHER_LEVEL] * is_averaged(model, one)
        for one, levels in model.layout.categories.items()
    }
    return own | absorbed.absorbed_levels(model)


def level_value(model: Model, column: str, level: str) -> float:
    """The number that a level stands for, where a formula also does arithmetic with it."""
    kind = model.design.formats[column].kind
    if kind == "boolean":
        return float(level == "true")
    try:
        if kind == "date":
            return float((np.datetime64(level) - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
        return float(level)
    except ValueError:
        return np.nan  # the level of the rows that lack a value


def plan(predictor: Predictor) -> Data:
    """Its notes are in the present language. Make it of a model that is fit to be shared."""
    return _Planner(predictor).plan()


class _Planner:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.model, self.layout = predictor, predictor.model, predictor.model.layout
        self.inputs, self.choices = inputs(self.model), choices(self.model)
        self.levels = _categories(self.model)
        self.categories = list(self.levels)
        #: These follow the model's own columns.
        self.averages = list(average_effects(self.model))

    def plan(self) -> Data:
        model, predictor, line = self.model, self.predictor, self.model.solution
        parts = [at for i in self.layout.terms for at in model.design.parts_of[i]]
        places: dict[int, dict[str, int]] = {at: {} for at in parts}
        ranks = {
            one: {level: str(at) for at, level in enumerate(levels)}
            for one, levels in self.levels.items()
        }
        keys = [(column.part, column.levels) for column in self.layout.columns]
        for j, (part, cell) in enumerate(keys + [one[:2] for one in self.averages]):
            levels = zip(model.design.parts[part].categories, cell, strict=True)
            places[part][",".join(ranks[one][level] for one, level in levels)] = j
        has_interval = outputs.has_interval(model, predictor.calibration)
        return {
            "inputs": list(map(self._input, self.inputs)),
            "categories": list(map(self._category, self.categories)),
            "parts": [self._part(model.design.parts[at]) | {"places": places[at]} for at in parts],
            "line": {
                "origin": self._padded(line.origin).tolist(),
                "at_origin": line.at_origin,
                "slopes": line.slopes.tolist() + [effect for _, _, effect in self.averages],
            },
            "doubt": self._doubt(model.covariance)
            if model.has_tests and model.covariance
            else None,
            "steps": [[name, self._tree(node)] for name, node in self._steps().items()],
            "has_interval": has_interval,
            "ellipsoid": self._ellipsoid(),
            "relations": self._relations(),
            "level_ranges": self._level_ranges(),
            "notes": {
                "at_a_limit": str(AT_A_LIMIT) if model.options.has_limits else None,
                "one_sided": str(notes.ONE_SIDED)
                if outputs.may_miss_the_line(model, predictor.calibration, predictor.level)
                else None,
                "no_prediction": str(notes.no_prediction_note(model)),
                "no_weight": str(notes.weight_note(model))
                if outputs.needs_weight(model) and has_interval
                else None,
            },
        }

    def _padded(self, by_column: np.ndarray) -> np.ndarray:
        return np.concatenate([by_column, np.zeros((len(self.averages), *by_column.shape[1:]))])

    def _steps(self) -> dict[str, Node]:
        """Any absorbed effects come first, and the later steps add them to the line."""
        steps, future = self.predictor.steps, self.predictor.future
        if future and future.column not in self.inputs:  # a case does not say when it is
            time, unknown = Node("name", future.column), expression("k", k=np.nan)
            steps = {step: substituted(node, time, unknown) for step, node in steps.items()}
        if not self.model.effects:
            return steps
        for name, more in (("centre", "centre + effects"), ("doubt", "doubt + effects_doubt")):
            own, whole = Node("variable", name), expression(more)
            steps = {step: substituted(node, own, whole) for step, node in steps.items()}
        return absorbed.effect_steps(self.model, self.levels) | steps

    def _tree(self, node: Node) -> list[Any]:
        value: Any = node.value
        if node.kind == "equals":
            return [node.kind, [self.inputs.index(value), node.children[0].value]]
        if node.kind in ("name", "missing", "level"):
            value = self.inputs.index(value)
        elif node.kind == "table":
            value = list(map(defined, table_values(node).tolist()))
        elif node.kind == "number":
            value = defined(float(value))
        return [node.kind, value, *map(self._tree, node.children)]

    def _input(self, name: str) -> Data:
        model, design, levels = self.model, self.model.design, self.choices.get(name)
        data: Data = {"name": name, "kind": design.formats[name].kind, "levels": levels}
        data["has_other"] = levels is not None and levels[-1] is OTHER_LEVEL
        if name not in design.numeric_predictors or name not in self.layout.predictors:
            return data
        data["fill"] = None if design.fill is None else defined(design.fill.get(name))
        data["gap"] = str(notes.gap_note(name, filled=design.fill is not None))
        if levels:
            data["numbers"] = [defined(level_value(model, name, level)) for level in levels]
        if ends := model.profile.ranges.get(name):
            below, above = map(str, notes.range_notes(model, name))
            data["range"] = {"low": ends[0], "high": ends[1], "below": below, "above": above}
        return data

    def _category(self, category: Categorical) -> Data:
        levels, is_term = self.levels[category], category in self.layout.categories
        rare = notes.rare_notes(self.model, category) if is_term else {}
        otherwise = np.nan
        if levels[-1] is OTHER_LEVEL:
            otherwise, rare[OTHER_LEVEL] = len(levels) - 1, other_note(self.model, category)
        return {
            "place": self._tree(category.place_expression(levels, otherwise)),
            "levels": levels,
            "unseen": str(notes.undefined_note(category.label)),
            "rare": {str(at): str(rare[level]) for at, level in enumerate(levels) if level in rare},
        }

    def _part(self, part: Part) -> Data:
        return {
            "numbers": [
                {
                    "value": self._tree(one.expressions()[at]),
                    "note": str(notes.undefined_note(one.label)),
                }
                for one, at in part.numbers
            ],
            "note": str(notes.undefined_note(":".join(one.label for one, _ in part.numbers))),
            "categories": list(map(self.categories.index, part.categories)),
        }

    def _doubt(self, covariance: Covariance) -> Data:
        small, unit = packed(covariance, widest_category(self.layout)), self.model.residual_sd
        unit = unit if unit > 0 else 1.0
        assert small.own is not None
        return {
            "origin": self._padded(small.origin).tolist(),
            "root": _ragged(self._padded(np.vstack([small.at_origin, small.slope_root])) / unit),
            "own": (self._padded(small.own[self.model.design.intercept :]) / unit).tolist(),
        }

    def _ellipsoid(self) -> Data | None:
        if (ellipsoid := self.predictor.extent.ellipsoid) is None:
            return None
        return {
            "places": ellipsoid.places,
            "origin": ellipsoid.origin.tolist(),
            "root": _ragged(ellipsoid.root),
            "limit": ellipsoid.limit,
            "note": str(notes.UNUSUAL_MIX),
        }

    def _relations(self) -> Data | None:
        if (relations := self.predictor.extent.relations) is None:
            return None
        tests = [
            {
                "weights": [[j, float(column[j])] for j in np.flatnonzero(column).tolist()],
                "offset": float(relations.offsets[at]),
                "tolerance": float(relations.tolerances[at]),
                "note": str(notes.relation_note(self.model, relations, at)),
            }
            for at, column in enumerate(relations.weights.T)
        ]
        return {"origin": self._padded(relations.origin).tolist(), "tests": tests}

    def _level_ranges(self) -> list[Data]:
        return [
            {
                "input": self.inputs.index(column),
                "category": self.categories.index(category),
                "ranges": {
                    str(at): [
                        *ranges[level],
                        str(notes.level_range_note(self.model, column, category.label, level)),
                    ]
                    for at, level in enumerate(self.layout.levels[category])
                    if level in ranges
                },
            }
            for (column, category), ranges in notes.level_ranges(self.model).items()
        ]


def _ragged(root: np.ndarray) -> list[list[float]]:
    """Each row without the zeros at its end."""
    return [np.trim_zeros(row, "b").tolist() for row in root]
