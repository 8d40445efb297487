"""A hint to the allocator, for loops whose every turn makes the same large temporaries."""

from __future__ import annotations

import numpy as np


def keep_freed_memory(size: int = 31 << 20) -> None:
    """glibc hands back all but twice the largest block, under 32 MB, that it has seen come and go.

    The temporaries would be faulted in afresh each time, which costs more than the arithmetic.
    """
    np.empty(size, np.uint8)
