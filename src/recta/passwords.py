"""Keeping passwords out of everything that recta says."""

from __future__ import annotations

import re

#: A path keeps only one of a URL's slashes. A password may hold any character, even `@`.
_IN_URL = re.compile(r"(?i)(\b[a-z][a-z0-9+]+:[/\\]{1,2}[^:/\\\s]*):.*@")
_AS_SETTING = re.compile(r"(?i)(password\s*=(?!=)\s*|\bpwd=)(?:'(?:[^'\\]|\\.)*'|[^&\s]+)")


def without_passwords(text: str) -> str:
    return _IN_URL.sub(r"\1@", _AS_SETTING.sub(r"\1***", text))
