"""Libraries that only some sources need."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from recta.errors import RectaError


def from_extra(module: str, extra: str, data: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise RectaError(
            "Reading {data} needs the extra {extra!r}. In recta's folder, run: "
            "pip install '.[{extra}]'",
            data=data,
            extra=extra,
        ) from error
