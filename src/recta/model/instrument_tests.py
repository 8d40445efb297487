"""What the tests of a model's instruments found. A robust figure is None under classical errors."""

from __future__ import annotations

from recta.structs import struct


@struct
class FirstStage:
    """The F test that the instruments add nothing to the fit of one endogenous column."""

    term: str
    f_statistic: float | None
    df: int
    p_value: float | None
    robust_f_statistic: float | None
    robust_p_value: float | None
    #: With several endogenous columns, the F for what the others leave of this one.
    conditional_f_statistic: float | None


@struct
class InstrumentTest:
    statistic: float | None
    df: int
    p_value: float | None
    robust_statistic: float | None
    robust_p_value: float | None


@struct
class InstrumentTests:
    first_stage: list[FirstStage]
    #: A χ² test that the instruments agree. None if there are no more than are needed.
    overidentification: InstrumentTest | None
    #: An F test that least squares would have served.
    endogeneity: InstrumentTest
