"""The kinds of robust covariance by name. Each is imported when it is first used."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recta.vcov.base import Vcov

VCOVS = {
    **dict.fromkeys(("hc0", "hc1", "hc2", "hc3"), "recta.vcov.hc:HC"),
    "hac": "recta.vcov.hac:NeweyWest",
    "cluster": "recta.vcov.cluster:Cluster",
}


def vcov_type(kind: str) -> type[Vcov]:
    return resolve_name(VCOVS[kind])
