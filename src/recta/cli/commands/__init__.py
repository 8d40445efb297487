"""The commands. Each is a module here with `add_arguments(parser)` and `run(options)`.

`run` imports what it needs itself, so that `--help` loads nothing heavy.
"""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from recta.messages import Message

COMMANDS = {
    "fit": Message("fit a model, and say how far it can be trusted"),
    "auto": Message("find a good, readable model: its curves, pairs, seasons and scale"),
    "predict": Message("predict new rows with a saved model"),
    "score": Message("see how a saved model does on new rows whose target is known"),
    "show": Message("print a saved model, or write its report"),
    "export": Message("write a saved model as SQL, a workbook or Python, to run without recta"),
    "describe": Message("show a table's columns, gaps and correlations"),
    "compare": Message("compare formulas on the same rows and folds"),
    "plot": Message("draw a chart of a fit"),
    "explain": Message("work through the derivation on your numbers"),
    "update": Message("add rows to a saved model"),
    "merge": Message("combine models fitted on separate rows"),
}


def command(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
