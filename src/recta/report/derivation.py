"""Where the coefficients come from, worked step by step on the user's own numbers."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from recta.messages import Plural, number, printable, say
from recta.model.fitted import Fitted
from recta.report.equation import digits_needed, equation
from recta.report.notation import Equality, Fraction, Matrix, Piece, Verbatim
from recta.report.numbers import figure
from recta.report.screen import Screen
from recta.report.tables import TextTable

#: Past these sizes, tables and matrices are cut short unless all of them is asked for.
MOST_ROWS = 6
MOST_COLUMNS = 5


@dataclass(frozen=True)
class Step:
    title: str
    parts: list[str | Equality | TextTable]


def derivation(fitted: Fitted, full: bool = False, with_rows: bool = True) -> list[Step]:
    """`with_rows` allows some of the table's own rows to be shown."""
    work, model = _Work(fitted, full, with_rows), fitted.model
    if model.options.method != "ols":
        steps = work.of_another_method()
    elif model.design.intercept and model.layout.width == 1 and model.least_squares.rank == 2:
        steps = work.of_one_predictor()
    else:
        steps = work.of_several()
    return [*steps, work.scores()]


def show_derivation(screen: Screen, steps: list[Step]) -> None:
    for at, step in enumerate(steps, 1):
        screen.heading(f"{at}. {step.title}")
        for part in step.parts:
            if isinstance(part, str):
                screen.paragraph(part)
            elif isinstance(part, TextTable):
                screen.table(part)
            else:
                screen.mathematics(part)


def derivation_record(steps: list[Step]) -> list[dict[str, Any]]:
    def record(part: str | Equality | TextTable) -> dict[str, Any]:
        if isinstance(part, Equality):
            return {"formula": "\n".join(part.lines(10_000)), "mathml": part.mathml()}
        return {"text": part} if isinstance(part, str) else {"table": [part.headings, *part.rows]}

    return [{"title": step.title, "parts": list(map(record, step.parts))} for step in steps]


def _written(value: Decimal | float | None, digits: int = 7) -> str:
    """Sums of squares are Decimals, because those of 1e160 are beyond a float."""
    if isinstance(value, Decimal) and value and abs(value.adjusted()) > 300:
        return number(value, f".{digits}g").replace("-", "−")  # type: ignore[arg-type]
    return figure(None if value is None else float(value), digits).replace("-", "−")


def _value(value: Decimal | float | None, digits: int = 7) -> Verbatim:
    return Verbatim(_written(value, digits))


class _Work:
    def __init__(self, fitted: Fitted, full: bool, with_rows: bool) -> None:
        self.fitted, self.model, self.full, self.with_rows = fitted, fitted.model, full, with_rows
        self.weights = self.model.options.row_weights
        #: With weights, each sum gains a factor p, and each product of matrices a P.
        self.sum, self.cross, self.n = ("Σp·", "XᵀP", "Σp") if self.weights else ("Σ", "Xᵀ", "n")
        self.weight = Decimal(self.model.summary.weight)
        self.estimates = list(map(_written, self.model.estimates, self._digits))

    @cached_property
    def _digits(self) -> list[int]:
        return [max(digits, 7) for digits in digits_needed(self.model)]

    def of_one_predictor(self) -> list[Step]:
        model, total, n = self.model, self.sum, self.n
        x, y = model.layout.columns[0].name, model.design.target.label
        (count, sx, sy), (_, sxx, sxy) = self._sums([0])[:2]
        sums = {n: count, f"{total}x": sx, f"{total}y": sy, f"{total}x²": sxx, f"{total}xy": sxy}
        c, sx_, sy_, sxx_, sxy_ = (_written(value, 12) for value in sums.values())
        mean_x, mean_y = (_value(mean, max(self._digits)) for mean in model.summary.mean())
        variance = Decimal(model.summary.spread()[0]) ** 2 / self.weight
        covariance = variance * Decimal(model.estimates[1])
        a, b = map(Verbatim, self.estimates)
        distances = say(
            "Call {x!r} x and {y!r} y. A line with intercept a and slope b misses each row by a "
            "vertical distance. Least squares chooses the line for which S, the sum of their "
            "squares, is least.",
            x=x,
            y=y,
        )
        return [
            Step(
                say("The squared vertical distances"),
                [
                    distances,
                    *self._weights_sentence(),
                    Equality("ŷ", "a + b·x"),
                    Equality("S", f"{total}(y − ŷ)²", f"{total}(y − a − b·x)²"),
                ],
            ),
            Step(
                say("The two partial derivatives"),
                [
                    say("S is a bowl. At its bottom, a small change in a or in b changes nothing."),
                    Equality(Fraction("∂S", "∂a"), f"−2 {total}(y − a − b·x)", "0"),
                    Equality(Fraction("∂S", "∂b"), f"−2 {total}x·(y − a − b·x)", "0"),
                ],
            ),
            Step(
                say("The sums"),
                [
                    say("Multiplied out, those two equations need only five sums over the rows."),
                    *self._table_of_products(),
                    *(Equality(name, _value(value, 12)) for name, value in sums.items()),
                ],
            ),
            Step(
                say("Two equations in two unknowns"),
                [
                    Equality(f"{n}·a + ({total}x)·b", f"{total}y"),
                    Equality(f"({total}x)·a + ({total}x²)·b", f"{total}xy"),
                    Equality(
                        (Matrix([[c, sx_], [sx_, sxx_]]), " ", Matrix([["a"], ["b"]])),
                        Matrix([[sy_], [sxy_]]),
                    ),
                ],
            ),
            Step(
                say("The slope and the intercept"),
                [
                    say(
                        "The first equation says that the line passes through the two means. Put "
                        "into the second, it leaves the covariance over the variance."
                    ),
                    Equality("x̄", Fraction(f"{total}x", n), mean_x),
                    Equality("ȳ", Fraction(f"{total}y", n), mean_y),
                    Equality(
                        "cov(x, y)", Fraction(f"{total}(x − x̄)(y − ȳ)", n), _value(covariance)
                    ),
                    Equality("var(x)", Fraction(f"{total}(x − x̄)²", n), _value(variance)),
                    Equality(
                        "b",
                        Fraction("cov(x, y)", "var(x)"),
                        Fraction(_value(covariance), _value(variance)),
                        b,
                    ),
                    Equality(
                        "a", "ȳ − b·x̄", (mean_y, " − ", _signed(b), " · ", _signed(mean_x)), a
                    ),
                    Equality(*map(Verbatim, equation(model).rsplit(" = ", 1))),
                ],
            ),
        ]

    def of_several(self) -> list[Step]:
        cross, first = self.cross, 1 - self.model.design.intercept
        sums = self._sums(list(range(min(self.model.layout.width, self._room))))[first:]
        count, size = min(len(self.estimates), self._room), len(self.estimates)
        cells = [[_written(value, 6) for value in row] for row in sums[:count]]
        gram = _cut([row[first:][:count] for row in cells], size, size)
        right = _cut([row[-1:] for row in cells], size, 1)
        error = "(Xw − y)"
        solving = [say("Solving them gives one coefficient for each column of X.")]
        if not self.model.least_squares.estimable.all():
            solving.append(say("A dash marks a redundant column, which is left out to solve them."))
        return [
            self._columns(),
            Step(
                say("The gradient"),
                [
                    say(
                        "Least squares makes J, half the sum of the squared misses, least. Its "
                        "gradient holds one partial derivative for each coefficient."
                    ),
                    Equality("J", f"½ {self.sum}(ŷ − y)²", f"½ {error}{cross[1:]}{error}"),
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
            Step(say("The solution"), [*solving, self._solution()]),
        ]

    def of_another_method(self) -> list[Step]:
        options, squares = self.model.options, f"{self.sum}(y − ŷ)²"
        mean_square = Fraction(squares, f"(2{self.n})")
        sizes, ridge = "Σ|sⱼwⱼ|", "Σ(sⱼwⱼ)²"
        alpha = Equality("α", _value(self.model.trained.alpha))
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
            ratio = _value(0.5 if options.l1_ratio is None else options.l1_ratio)
            parts = [penalty, Equality("J", mixed), alpha, Equality("ρ", ratio)]
        elif options.method == "lad":
            parts = [
                say(
                    "It adds up the sizes of the misses instead of their squares: τ times each "
                    "miss above the line, and 1 − τ times each one below."
                ),
                Equality("J", f"{self.sum}max(τ(y − ŷ), (1 − τ)(ŷ − y))"),
                Equality("τ", _value(options.quantile or 0.5)),
            ]
        elif options.method == "deming":
            parts = [
                say(
                    "It allows for error in the predictors too, so it measures each miss on a "
                    "slant. δ is the variance ratio, and the sum below the bar is over the slopes."
                ),
                Equality("J", Fraction(squares, "(δ + Σwⱼ²)")),
                Equality("δ", _value(options.variance_ratio or 1.0)),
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
            self._columns(),
            Step(say("What the method makes least"), parts),
            Step(say("The solution"), [ending, self._solution()]),
        ]

    def scores(self) -> Step:
        model, train, total = self.model, self.fitted.train, self.sum
        missed = Decimal(model.residual_length) ** 2
        spread = Decimal(model.summary.spread(centred=model.design.intercept)[-1]) ** 2
        squares = f"{total}(y − ŷ)²"
        if not spread:
            meaning = say("The target does not vary, so R² would divide by zero.")
        elif model.design.intercept:
            meaning = say("R² compares those misses with the misses of always predicting the mean.")
        else:
            meaning = say("With no intercept, R² compares those misses with those of predicting 0.")
        baseline = f"{total}(y − ȳ)²" if model.design.intercept else f"{total}y²"
        mse = Fraction(_value(missed), _value(self.weight))
        return Step(
            say("How well it fits"),
            [
                say("The mean squared error (MSE) is the average squared miss in training."),
                Equality(
                    Verbatim(say("MSE")),
                    Fraction(squares, self.n),
                    mse,
                    _value(missed / self.weight),
                ),
                meaning,
                Equality(
                    "R²",
                    ("1 − ", Fraction(squares, baseline)),
                    ("1 − ", Fraction(_value(missed), _value(spread))),
                    _value(train.r2, 6),
                ),
            ],
        )

    @property
    def _room(self) -> int:
        return len(self.estimates) if self.full else MOST_COLUMNS

    def _columns(self) -> Step:
        model = self.model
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
            len(self.estimates),
            target=model.design.target.label,
            rows=self._count,
            names=model.layout.names,
        )
        parts: list[str | Equality | TextTable] = [f"{about} {size}", *self._weights_sentence()]
        if len(rows := self._first_rows()):
            X = np.column_stack([np.ones(len(rows)), rows[:, :-1]])[:, -len(self.estimates) :]
            cells = [[_written(value, 5) for value in row[: self._room]] for row in X]
            parts.append(Equality("X", _cut(cells, self._count, len(self.estimates))))
        return Step(title, [*parts, Equality("ŷ", "Xw")])

    def _solution(self) -> TextTable:
        rows = [
            [printable(name), text]
            for name, text in zip(self.model.layout.names, self.estimates, strict=True)
        ]
        most = len(rows) if self.full else 4 * MOST_COLUMNS
        return TextTable([say("Term"), "w"], rows[:most] + [["⋮", "⋮"]] * (len(rows) > most))

    def _weights_sentence(self) -> list[str]:
        if not self.weights:
            return []
        sentence = say(
            "Each row counts p times, where p is its {column!r}; a matrix P has those on its "
            "diagonal.",
            column=self.weights,
        )
        return [sentence]

    @property
    def _count(self) -> int:
        return int(self.model.summary.count)

    def _first_rows(self) -> np.ndarray:
        """The model's columns and then the target, if the whole table is at hand."""
        evidence, layout = self.fitted.evidence, self.model.layout
        if not (self.with_rows and evidence and evidence.sample.complete):
            return np.empty((0, layout.width + 1))
        places = evidence.typical[: None if self.full else MOST_ROWS]
        X = layout.matrix(evidence.rows.take(places).encoded, np.zeros(layout.width)).expanded()
        return np.column_stack([X, evidence.figures.actual[places]])

    def _table_of_products(self) -> list[TextTable]:
        if self.weights or not len(rows := self._first_rows()):
            return []
        pairs = (map(Decimal, row) for row in rows.tolist())
        cells = [[_written(value, 10) for value in (x, y, x * x, x * y)] for x, y in pairs]
        rest = [["⋮"] * 4] * (len(cells) < self._count)
        return [TextTable(["x", "y", "x²", "xy"], cells + rest, labels=0)]

    def _sums(self, columns: list[int]) -> list[list[Decimal]]:
        """The sums of products of the ones, some columns and the target, but not its own row."""
        summary = self.model.summary.select([*columns, self.model.layout.width])
        summary = summary.about(np.zeros(summary.width))
        products = summary.products.high
        size = np.sqrt(products.diagonal())
        # What centring a column leaves of its sum is rounding, and reads better as 0.
        products = np.where(np.abs(products) > 1e-13 * np.outer(size, size), products, 0.0)
        units = [Decimal(2) ** power for power in [0, *summary.exponent.tolist()]]
        return [
            [Decimal(value) * unit * other for value, other in zip(row, units, strict=True)]
            for row, unit in zip(products[:-1].tolist(), units, strict=False)
        ]


def _signed(value: Verbatim) -> Piece:
    return ("(", value, ")") if value.text.startswith("−") else value


def _cut(cells: list[list[str]], height: int, width: int) -> Matrix:
    """The corner of a matrix, with dots for the rest of it."""
    wider = len(cells[0]) < width
    rows = [row + ["⋯"] * wider for row in cells]
    return Matrix(rows + [["⋮"] * len(cells[0]) + ["⋱"] * wider] * (len(cells) < height))
