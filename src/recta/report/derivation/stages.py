"""The derivation of a model with absorbed effects or instruments."""

from __future__ import annotations

from recta.messages import say
from recta.report import econometric
from recta.report.derivation.matrices import solution_table
from recta.report.derivation.work import Step, Work
from recta.report.notation import Equality


def of_stages(work: Work) -> list[Step]:
    design, steps = work.model.design, []
    weights = "P" if design.weights else ""
    if design.absorbed:
        about = say(
            "D has a column of 0 and 1 for each absorbed level. Fit each other column on D, and "
            "keep its residuals. With one effect, that takes away the mean of each level. From "
            "here on, X and y are those residuals, on which the slopes are the same as with D."
        )
        parts = [str(econometric.effects_sentence(work.fitted)), about]
        within = Equality("x̃", f"x − D(Dᵀ{weights}D)⁻Dᵀ{weights}x")
        steps.append(Step(say("Absorbing the effects"), [*parts, within]))
    fitted = "X"
    if design.endogenous:
        about = say(
            "Z has the instruments and the other terms. Least squares of each column of X on Z "
            "gives F, the part of X that Z accounts for."
        )
        parts, fitted = [str(econometric.instruments_sentence(work.fitted)), about], "F"
        projected = Equality("F", f"Z(Zᵀ{weights}Z)⁻¹Zᵀ{weights}X")
        steps.append(Step(say("The first stage"), [*parts, projected]))
    about = say("Least squares of y on {matrix} gives the coefficients, w.", matrix=fitted)
    if weights:
        about += " " + say("P has the rows' weights on its diagonal.")
    slopes = Equality("w", f"({fitted}ᵀ{weights}{fitted})⁻¹{fitted}ᵀ{weights}y")
    return [*steps, Step(say("The solution"), [about, slopes, solution_table(work)])]
