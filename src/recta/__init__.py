"""Linear regression from the table you have: exact, fast and explained."""

from typing import TYPE_CHECKING

from recta import forks

__version__ = "0.2.0"
__all__ = [
    "Comparison",
    "Description",
    "Fit",
    "GroupFits",
    "RectaError",
    "RectaWarning",
    "auto",
    "compare",
    "describe",
    "fit",
    "load",
    "merge",
    "side_by_side",
]

forks.watch()

if TYPE_CHECKING:
    from recta.api.calls import auto, compare, describe, fit, load, merge, side_by_side
    from recta.api.fits import Fit
    from recta.api.groups import GroupFits
    from recta.api.results import Comparison, Description
    from recta.errors import RectaError, RectaWarning


def __getattr__(name: str) -> object:
    """Names load on first use, so that `import recta` and `recta --help` are instant."""
    from importlib import import_module

    if name in __all__:
        for module in ("errors", "api.calls", "api.groups", "api.results"):
            if found := getattr(import_module(f"recta.{module}"), name, None):
                globals()[name] = found
                return found
    raise AttributeError(f"module 'recta' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
