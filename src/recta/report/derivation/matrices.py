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
                say(
                    "Least squares makes J, half the sum of the squared misses, least. Its "
                    "gradient holds one partial derivative for each coefficient."
                ),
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
        Step(say("The solution"), [*solving, _solution(work)]),
    ]


def of_another_method(work: Work) -> list[Step]:
    options, squares = work.model.options, f"{work.sum}(y − ŷ)²"
    mean_square = Fraction(squares, f"(2{work.n})")
    sizes, ridge = "Σ|sⱼwⱼ|", "Σ(sⱼwⱼ)²"
    alpha = Equality("α", verbatim(work.model.trained.alpha))
    penalty = say(
        "To the squared misses it adds a penalty on the slopes, but not on the intercept. "
        "Each slope is multiplied by s, its column's standard deviation, so that units do not "
        "matter."
    )
    parts: list[str | Equality | TextTable]
    if options.method == "ridge":
        parts = [penalty, Equality("J", f"{squares} + α {ridge}"), alpha]
    elif options.method == "elastic-net":
        mixed = (mean_square, f" + αρ {sizes} + ", Fraction("α(1 − ρ)", "2"), f" {ridge}")
        ratio = verbatim(0.5 if options.l1_ratio is None else options.l1_ratio)
        parts = [penalty, Equality("J", mixed), alpha, Equality("ρ", ratio)]
    elif options.method == "lad":
        parts = [
            say(
                "It adds up the sizes of the misses instead of their squares: τ times each "
                "miss above the line, and 1 − τ times each one below."
            ),
            Equality("J", f"{work.sum}max(τ(y − ŷ), (1 − τ)(ŷ − y))"),
            Equality("τ", verbatim(options.quantile or 0.5)),
        ]
    elif options.method == "deming":
        parts = [
            say(
                "It allows for error in the predictors too, so it measures each miss on a "
                "slant. δ is the variance ratio, and the sum below the bar is over the slopes."
            ),
            Equality("J", Fraction(squares, "(δ + Σwⱼ²)")),
            Equality("δ", verbatim(options.variance_ratio or 1.0)),
        ]
    else:
        parts = [penalty, Equality("J", (mean_square, f" + α {sizes}")), alpha]
    ending = say("These are the coefficients that make J least.")
    if options.method == "lars":
        ending = say(
            "Least angle regression follows the minimum of J as α fades, except that it "
            "never drops a column. These are its coefficients at this α."
        )
    return [
        _columns(work),
        Step(say("What the method makes least"), parts),
        Step(say("The solution"), [ending, _solution(work)]),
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


def _solution(work: Work) -> TextTable:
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
