"""The derivation with matrices: the normal equations, or what another method makes least."""

from __future__ import annotations

import numpy as np

from recta.messages import Plural, say
from recta.report.derivation.work import MOST_COLUMNS, Step, Work, verbatim, written
from recta.report.notation import Equality, Fraction, Matrix
from recta.report.tables import TextTable, coefficient_name


def of_several(work: Work) -> list[Step]:
    cross, first = work.cross, 1 - work.model.design.intercept
    sums = work.sums(list(range(min(work.model.layout.width, work.room))))[first:]
    count, size = min(len(work.estimates), work.room), len(work.estimates)
    cells = [[written(value, 6) for value in row] for row in sums[:count]]
    gram = _cut([row[first:][:count] for row in cells], size, size)
    right = _cut([row[-1:] for row in cells], size, 1)
    error = "(Xw − y)"
    solving = [say("Solving them gives one coefficient for each column of X.")]
    if not work.model.least_squares.estimable.all():
        solving.append(say("A dash marks a redundant column, which is left out to solve them."))
    return [
        _columns(work),
        Step(
            say("The gradient"),
            [
                str(work.model.estimator.objective(work.model.estimate).explanation),
                Equality("J", f"½ {work.sum}(ŷ − y)²", f"½ {error}{cross[1:]}{error}"),
                Equality("∇J", cross + error),
            ],
        ),
        Step(
            say("The normal equations"),
            [
                say("At the minimum the gradient is zero, which leaves linear equations in w."),
                Equality(f"{cross}X w", f"{cross}y"),
                Equality((gram, " w"), right),
            ],
        ),
        Step(say("The solution"), [*solving, solution_table(work)]),
    ]


def of_another_method(work: Work) -> list[Step]:
    objective = work.model.estimator.objective(work.model.estimate)

    def filled(text: str) -> str:
        return text.format(sum=work.sum, n=work.n)

    formula = tuple(
        filled(one) if isinstance(one, str) else Fraction(*map(filled, one))
        for one in objective.formula
    )
    constants = (Equality(name, verbatim(value)) for name, value in objective.constants.items())
    return [
        _columns(work),
        Step(
            say("What the method makes least"),
            [str(objective.explanation), Equality("J", formula), *constants],
        ),
        Step(say("The solution"), [str(objective.ending), solution_table(work)]),
    ]


def _columns(work: Work) -> Step:
    model = work.model
    if model.design.intercept:
        title = say("The column of ones")
        about = say(
            "Put the predictors in a matrix X, with one row for each row of the table. A first "
            "column of ones makes the intercept one more coefficient in the vector w."
        )
    else:
        title = say("The matrix of predictors")
        about = say(
            "Put the predictors in a matrix X, with one row for each row of the table, and "
            "the coefficients in a vector w. With no intercept, X has no column of ones."
        )
    size = Plural(
        "Here y is {target!r}, and X has {rows:,} rows and {n:,} column: {names!r}.",
        "Here y is {target!r}, and X has {rows:,} rows and {n:,} columns: {names!r}.",
        len(work.estimates),
        target=model.design.target.label,
        rows=work.count,
        names=list(map(coefficient_name, model.layout.names)),
    )
    parts: list[str | Equality | TextTable] = [f"{about} {size}", *work.weights_sentence()]
    if len(rows := work.first_rows()):
        X = np.column_stack([np.ones(len(rows)), rows[:, :-1]])[:, -len(work.estimates) :]
        cells = [[written(value, 5) for value in row[: work.room]] for row in X]
        parts.append(Equality("X", _cut(cells, work.count, len(work.estimates))))
    return Step(title, [*parts, Equality("ŷ", "Xw")])


def solution_table(work: Work) -> TextTable:
    rows = [
        [coefficient_name(name), text]
        for name, text in zip(work.model.layout.names, work.estimates, strict=True)
    ]
    most = len(rows) if work.full else 4 * MOST_COLUMNS
    return TextTable([say("Term"), "w"], rows[:most] + [["⋮", "⋮"]] * (len(rows) > most))


def _cut(cells: list[list[str]], height: int, width: int) -> Matrix:
    """The corner of a matrix, with dots for the rest of it."""
    wider = len(cells[0]) < width
    rows = [row + ["⋯"] * wider for row in cells]
    return Matrix(rows + [["⋮"] * len(cells[0]) + ["⋱"] * wider] * (len(cells) < height))
