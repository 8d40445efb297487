"""Dataclasses that are quick to define and to build.

Python compiles six methods for each frozen dataclass, which over all of ours took as long as
importing NumPy. A struct compiles one, and leaves it to the type checker to forbid assignment.
Results that users hold are frozen dataclasses still.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def struct(cls: type[T], /) -> type[T]: ...
@overload
def struct(*, eq: bool) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def struct(cls: Any = None, /, *, eq: bool = True) -> Any:
    """Structs with equal fields are equal, and hash alike, unless `eq` is false."""
    if cls is None:
        return partial(struct, eq=eq)
    cls.__doc__ = cls.__doc__ or cls.__name__  # or one is made from the signature, slowly
    cls = dataclass(cls, repr=False, eq=False)
    methods: dict[str, Callable[..., Any]] = {"__repr__": _shown}
    if eq:
        key = attrgetter("__class__", *(one.name for one in fields(cls) if one.compare))
        methods["__hash__"] = lambda self: hash(key(self))
        methods["__eq__"] = lambda self, other: (
            key(self) == key(other) if type(other) is type(self) else NotImplemented
        )
    for name, method in methods.items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


def _shown(self: Any) -> str:
    shown = (f"{one.name}={getattr(self, one.name)!r}" for one in fields(self) if one.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
