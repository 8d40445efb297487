"""Reading and writing model files and their companions. Reading one runs nothing."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import recta
from recta.data.disk import reading
from recta.data.writing import atomic
from recta.errors import RectaError
from recta.fitting.fitted import Fitted
from recta.fitting.groups import Grouped
from recta.fitting.storage import format1, format2, groups
from recta.fitting.withholding import shareable

FORMAT, GROUPS_FORMAT = "recta-model", "recta-groups"
FORMAT_VERSION = 2
MAX_BYTES = 2_000_000_000
COMPANION_SUFFIX = ".private"

Content = dict[str, Any]
_HEAD = "format", "format_version", "recta", "checksum"

#: From each older format to the next.
_MIGRATIONS: dict[int, Callable[[Content], Content]] = {1: format1.migrated}
_MALFORMED = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


def save(model: Fitted | Grouped, path: str | Path) -> Path | None:
    """Gives the companion that holds the sums, if they would give rows away."""
    companion, whole = companion_of(path), _written(model)
    public = model.shareable() if isinstance(model, Grouped) else shareable(model)
    if public is model:
        with atomic(path) as draft:
            draft.write_text(_as_text(whole), encoding="utf-8")
        is_whole = isinstance(model, Fitted) and model.model.sums is not None
        if is_whole and _stated_checksum(companion):
            companion.unlink()  # it belonged to the model that this one replaced
        return None
    # Both are written before either takes its place, so that a full disk leaves the old pair.
    with atomic(path) as draft, atomic(companion) as private:
        private.chmod(0o600)
        text, stated = _with_checksum(whole)
        private.write_text(text, encoding="utf-8")
        draft.write_text(_as_text(_written(public) | {"companion": stated}), encoding="utf-8")
    return companion


def load(path: str | Path) -> Fitted | Grouped:
    """From the companion, if the file has one and it is there."""
    content = _content(_bytes(path), str(path))
    if (wanted := content.get("companion")) and _stated_checksum(
        companion := companion_of(path)
    ) == wanted:
        content, path = _content(_bytes(companion), str(companion)), companion
    return _read(content, str(path))


def companion_of(path: str | Path) -> Path:
    return Path(f"{path}{COMPANION_SUFFIX}")


def as_text(model: Fitted | Grouped) -> str:
    """The whole model, with its sums whatever they hold."""
    return _as_text(_written(model))


def from_text(text: str | bytes, name: str) -> Any:
    """What `as_text` was given."""
    return _read(_content(text, name), name)


def _written(model: Fitted | Grouped) -> Content:
    return groups.written(model) if isinstance(model, Grouped) else format2.written(model)


def checksum(text: str | bytes) -> str:
    """Of the values alone, so that a file may be indented again or have its keys sorted."""
    values = {k: v for k, v in json.loads(text, parse_int=float).items() if k not in _HEAD}
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _as_text(content: Content) -> str:
    return _with_checksum(content)[0]


def _with_checksum(content: Content) -> tuple[str, str]:
    def lines(values: Content) -> str:
        return ",\n".join(f'"{k}": {json.dumps(v, allow_nan=False)}' for k, v in values.items())

    kind, body = GROUPS_FORMAT if "groups" in content else FORMAT, lines(content)
    stated = checksum(f"{{{body}}}")
    head = dict(zip(_HEAD, (kind, FORMAT_VERSION, recta.__version__, stated), strict=True))
    return f"{{\n{lines(head)},\n{body}\n}}\n", stated


def _bytes(path: str | Path) -> bytes:
    with reading(str(path)), Path(path).open("rb") as file:
        is_object = file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
        if not is_object or Path(path).stat().st_size > MAX_BYTES:
            raise _not_a_model(str(path))
        file.seek(0)
        return file.read()


def _stated_checksum(path: Path) -> str | None:
    """None unless a model file is there, and may be read."""
    with suppress(*_MALFORMED):
        document = json.loads(_bytes(path))
        return document["checksum"] if document["format"] in (FORMAT, GROUPS_FORMAT) else None
    return None


def _content(text: str | bytes, name: str) -> Content:
    """In the present format."""
    try:
        document = json.loads(text)
    except _MALFORMED:
        raise _damaged(name) from None
    if not isinstance(document, dict) or document.pop("format", None) not in (
        FORMAT,
        GROUPS_FORMAT,
    ):
        raise _not_a_model(name)
    version, stated = document.pop("format_version", None), document.pop("checksum", None)
    document.pop("recta", None)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise RectaError(
            "{file} has format {version}, from a newer recta, and this one reads up to format "
            "{known}. Upgrade recta to open it.",
            file=name,
            version=version,
            known=FORMAT_VERSION,
        )
    try:
        if stated != checksum(text):
            raise ValueError("checksum")
        for older in range(version, FORMAT_VERSION):
            document = _MIGRATIONS[older](document)
    except _MALFORMED:
        raise _damaged(name) from None
    return document


def _read(content: Content, name: str) -> Fitted | Grouped:
    try:
        return groups.read(content) if "groups" in content else format2.read(content)
    except _MALFORMED:
        raise _damaged(name) from None


def _not_a_model(name: str) -> RectaError:
    return RectaError("{file} is not a recta model. Make one with `recta fit --save`.", file=name)


def _damaged(name: str) -> RectaError:
    return RectaError(
        "The model file {file} is damaged or was edited. Restore it, or fit the model again.",
        file=name,
    )
