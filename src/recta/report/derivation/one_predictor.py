"""The derivation for one predictor, with sums."""

from __future__ import annotations

from decimal import Decimal

from recta.messages import say
from recta.report.derivation.work import Step, Work, verbatim, written
from recta.report.equation import equation
from recta.report.notation import Equality, Fraction, Matrix, Piece, Verbatim
from recta.report.tables import TextTable


def of_one_predictor(work: Work) -> list[Step]:
    model, total, n = work.model, work.sum, work.n
    x, y = model.layout.columns[0].name, model.design.target.label
    (count, sx, sy), (_, sxx, sxy) = work.sums([0])[:2]
    sums = {n: count, f"{total}x": sx, f"{total}y": sy, f"{total}x²": sxx, f"{total}xy": sxy}
    c, sx_, sy_, sxx_, sxy_ = (written(value, 12) for value in sums.values())
    mean_x, mean_y = (verbatim(mean, max(work.digits)) for mean in model.profile.mean)
    variance = Decimal(model.profile.spread[0]) ** 2 / work.weight
    covariance = variance * Decimal(model.estimates[1])
    a, b = map(Verbatim, work.estimates)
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
                *work.weights_sentence(),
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
                *_table_of_products(work),
                *(Equality(name, verbatim(value, 12)) for name, value in sums.items()),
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
                Equality("cov(x, y)", Fraction(f"{total}(x − x̄)(y − ȳ)", n), verbatim(covariance)),
                Equality("var(x)", Fraction(f"{total}(x − x̄)²", n), verbatim(variance)),
                Equality(
                    "b",
                    Fraction("cov(x, y)", "var(x)"),
                    Fraction(verbatim(covariance), verbatim(variance)),
                    b,
                ),
                Equality("a", "ȳ − b·x̄", (mean_y, " − ", _signed(b), " · ", _signed(mean_x)), a),
                Equality(*map(Verbatim, equation(model).rsplit(" = ", 1))),
            ],
        ),
    ]


def _table_of_products(work: Work) -> list[TextTable]:
    if work.weights or not len(rows := work.first_rows()):
        return []
    pairs = (map(Decimal, row) for row in rows.tolist())
    cells = [[written(value, 10) for value in (x, y, x * x, x * y)] for x, y in pairs]
    rest = [["⋮"] * 4] * (len(cells) < work.count)
    return [TextTable(["x", "y", "x²", "xy"], cells + rest, labels=0)]


def _signed(value: Verbatim) -> Piece:
    return ("(", value, ")") if value.text.startswith("−") else value
