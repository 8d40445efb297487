"""Opening a command's table, which needs only the first half of the package."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import polars as pl

from recta.cli.parts import Arguments
from recta.data.opening import open_source
from recta.data.read_options import ReadOptions
from recta.data.source import Source
from recta.data.writing import refuse_overwrite

#: NumPy loads its masked arrays when it is first asked for distinct values.
_NEEDED_NEXT = ("recta.cli.running", "numpy.ma")


def link_libraries() -> None:
    """polars finds NumPy when it first needs it, and panics if Ctrl-C comes just then."""
    pl.Series(np.zeros(1)).to_numpy()


def source_of(options: Arguments, outputs: Iterable[str] = ()) -> Source:
    """polars judges the first rows without Python's lock, so the other half loads meanwhile."""
    with ThreadPoolExecutor(1, "recta-import") as importer:
        for module in _NEEDED_NEXT:
            importer.submit(import_module, module)
        source = open_source(options["data"], ReadOptions.among(options))
    # Before the fit, so that a slip does not cost a long one.
    for path in outputs:
        refuse_overwrite(path, source.paths)
    return source
