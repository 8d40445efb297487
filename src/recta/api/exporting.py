"""`Fit.export_model`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from recta.core.threads import one_blas_thread
from recta.data.writing import atomic, refuse_overwrite
from recta.errors import RectaError
from recta.fitting.fitted import Fitted
from recta.fitting.withholding import shareable
from recta.report.export.python import as_python
from recta.report.export.sql import as_sql


def _workbook(fitted: Fitted, table: str, path: Path) -> None:
    from recta.report.export.workbook import write_workbook

    write_workbook(fitted, path)


_WRITERS: dict[str, Callable[[Fitted, str, Path], object]] = {
    ".sql": lambda fitted, table, path: path.write_bytes(as_sql(fitted, table).encode()),
    ".xlsx": _workbook,
    ".py": lambda fitted, table, path: path.write_bytes(as_python(fitted).encode()),
}


def export_model(fitted: Fitted, path: str, table: str | None) -> None:
    if (suffix := Path(path).suffix.lower()) not in _WRITERS:
        raise RectaError(
            "Cannot tell the format of {file} from its name. The known endings are {endings}.",
            file=path,
            endings=list(_WRITERS),
        )
    if table is not None and suffix != ".sql":
        raise RectaError("--table names the table that a query reads, so it needs a .sql file.")
    refuse_overwrite(path, fitted.origin.paths)
    with atomic(path) as draft, one_blas_thread():
        _WRITERS[suffix](shareable(fitted), "data" if table is None else table, draft)
