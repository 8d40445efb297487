"""One function for each chart. Each returns a matplotlib figure, and draws on `ax` if given one.

A chart of several panels takes an array of axes, and draws as many panels as there are axes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from recta.api.fits import Fit
    from recta.api.results import Description


def line(fit: Fit, ax: Any = None) -> Figure:
    """The target against one predictor, with the fit and its confidence and prediction bands."""
    return fit.plot("line", ax)


def plane(fit: Fit, ax: Any = None, view: Sequence[float] | None = None) -> Figure:
    """The target against two predictors, seen from an elevation and an azimuth in degrees."""
    return fit.plot("plane", ax, view=view)


def lines(fit: Fit, ax: Any = None) -> Figure:
    """The lines of least squares, least absolute deviations and Deming regression together."""
    return fit.plot("lines", ax)


def overview(fit: Fit, ax: Any = None) -> Figure:
    """`predicted`, `residuals`, `importance` and `coefficients`."""
    return fit.plot("overview", ax)


def predicted(fit: Fit, ax: Any = None) -> Figure:
    """Actual against predicted, on held-out rows if there are any."""
    return fit.plot("predicted", ax)


def importance(fit: Fit, ax: Any = None) -> Figure:
    """Each term's share of the explained variance."""
    return fit.plot("importance", ax)


def coefficients(fit: Fit, ax: Any = None) -> Figure:
    """The slopes and their intervals, each for one standard deviation of its column."""
    return fit.plot("coefficients", ax)


def effects(fit: Fit, ax: Any = None, column: str | None = None) -> Figure:
    """The effect of one column, or of the most important ones, with partial residuals."""
    return fit.plot("effects", ax, column=column)


def curves(fit: Fit, ax: Any = None) -> Figure:
    """What each curve, cycle and shrunk category adds, and each pair as a map."""
    return fit.plot("curves", ax)


def correlations(subject: Fit | Description, ax: Any = None) -> Figure:
    """A heat map of a fit's numeric terms and target, or of a described table's columns."""
    return subject.plot("correlations", ax)


def path(fit: Fit, ax: Any = None) -> Figure:
    """The coefficients as the penalty grows, and then `validation` if the penalty was tuned."""
    return fit.plot("path", ax)


def validation(fit: Fit, ax: Any = None) -> Figure:
    """The cross-validated error at each penalty."""
    return fit.plot("validation", ax)


def diagnostics(fit: Fit, ax: Any = None) -> Figure:
    """`residuals`, `qq`, `scale_location` and `influence`."""
    return fit.plot("diagnostics", ax)


def residuals(fit: Fit, ax: Any = None) -> Figure:
    """The residuals against the fitted values."""
    return fit.plot("residuals", ax)


def qq(fit: Fit, ax: Any = None) -> Figure:
    """The standardised residuals against the quantiles of a normal distribution."""
    return fit.plot("qq", ax)


def scale_location(fit: Fit, ax: Any = None) -> Figure:
    """The size of the residuals against the fitted values."""
    return fit.plot("scale-location", ax)


def influence(fit: Fit, ax: Any = None) -> Figure:
    """The standardised residuals against leverage, with Cook's distance."""
    return fit.plot("influence", ax)
