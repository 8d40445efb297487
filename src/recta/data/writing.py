"""Writing files whole or not at all, and never over an input."""

from __future__ import annotations

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar

import polars as pl

from recta.data.defusing import defused
from recta.data.disk import first_line
from recta.data.periods import is_period, period_names
from recta.data.read_ahead import map_ahead
from recta.data.source import unnamed
from recta.data.temporaries import temporary
from recta.data.time_zones import zone_of
from recta.data.typed_lines import LINES, with_own_quotes
from recta.errors import RectaError

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*_SEPARATORS, ".xlsx", ".parquet", ".arrow", ".feather")

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
_EXCEL_CHARACTERS = 32_767
#: Excel keeps 15 digits, so a longer whole number, which is an identifier, is written as text.
_EXCEL_INTEGERS = 10**15

_SYNCED_BYTES = 32 << 20
_TEXT: dict[str, Any] = {"include_header": False, "batch_size": 8192, "time_format": "%H:%M:%S%.f"}

#: Once the frames have begun, it names their columns of text that are defused already.
Safe = Callable[[], Collection[str]]
#: Writes some rows to a stream or, given None, returns their text.
_Writer = Callable[[Any], Any]


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """A temporary path with the same suffix, which becomes `path` if the block succeeds."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".recta-{secrets.token_hex(6)}{Path(path).suffix}"
    try:
        if Path(path).exists() and not Path(path).is_file():
            raise RectaError("Cannot write {file}: it is not a regular file.", file=str(path))
        if not target.parent.is_dir():
            raise RectaError(
                "Cannot write {file}: there is no folder {folder}.",
                file=str(path),
                folder=str(Path(path).parent),
            )
        if target.exists() and not os.access(target, os.W_OK):
            raise RectaError("Cannot write {file}: it is read-only.", file=str(path))
        with temporary(draft):
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
    except OSError as error:
        raise RectaError(
            "Cannot write {file}: {cause}.",
            file=str(path),
            cause=error.strerror or first_line(error),
        ) from error


def refuse_overwrite(output: str | Path, inputs: Iterable[str | Path]) -> None:
    for path in inputs:
        with suppress(OSError):
            if Path(output).samefile(path):
                raise RectaError(
                    "{file} is one of the inputs, and would be destroyed. Choose another name.",
                    file=str(output),
                )


def separator_for(path: str | Path) -> str | None:
    """None unless the file is to be text."""
    return "," if str(path) == "-" else _SEPARATORS.get(Path(path).suffix.lower())


def write_table(frames: Iterable[pl.DataFrame], path: str | Path, safe: Safe = tuple) -> None:
    """Stream frames with the same columns to the format that the suffix names; `-` is CSV."""
    if str(path) == "-":
        _write_stdout(write(None) for write in _text_writers(frames, ",", safe))
        return
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise RectaError(
            "Cannot tell the format of {file} from its name. The known endings are {endings}.",
            file=str(path),
            endings=SUFFIXES,
        )
    with atomic(path) as draft:
        if separator := separator_for(path):
            _write_text(_text_writers(frames, separator, safe), draft)
        elif suffix == ".xlsx":
            _write_workbook(frames, draft)
        else:
            sink = pl.LazyFrame.sink_parquet if suffix == ".parquet" else pl.LazyFrame.sink_ipc
            _write_columnar(frames, draft, sink)


def stacked(frames: Sequence[Frame]) -> Frame:
    """End to end, in dtypes that hold them all. Enums whose levels differ become Categorical."""
    if len(frames) == 1:
        return frames[0]
    columns = zip(*(frame.collect_schema().items() for frame in frames), strict=True)
    loose = {
        versions[0][0]: pl.Categorical()
        for versions in columns
        if any(isinstance(dtype, pl.Enum) for _, dtype in versions) and len(set(versions)) > 1
    }
    return pl.concat([f.cast(loose) if loose else f for f in frames], how="vertical_relaxed")


def flat(column: pl.Series) -> pl.Series:
    """A column in a dtype that a cell can hold."""
    if is_period(column.dtype):
        return period_names(column)
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        texts = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, texts, dtype=pl.String)
    return column.cast(pl.String) if isinstance(dtype, pl.Categorical | pl.Enum) else column


def _hours(durations: pl.Series) -> pl.Series:
    """As spreadsheets write and read them: 25:30:00."""
    ticks = {"ms": 10**3, "us": 10**6, "ns": 10**9}[durations.dtype.time_unit]  # type: ignore[attr-defined]
    signed = pl.first().to_physical()
    hours, rest = signed.abs() // (3600 * ticks), signed.abs() % (3600 * ticks)
    minutes = (rest * (10**9 // ticks)).cast(pl.Time).dt.to_string(":%M:%S%.f")
    sign = pl.when(signed < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    text = pl.concat_str(sign, hours, minutes)
    return durations.to_frame("cell").select(text).to_series()


def _for_text(column: pl.Series) -> pl.Series:
    cells = flat(unnamed(column))
    return (_hours(cells) if cells.dtype == pl.Duration else defused(cells)).alias(column.name)


def _for_sheet(column: pl.Series) -> pl.Series:
    cells = flat(unnamed(column))
    if cells.dtype == pl.Float32:  # 0.2, and not 0.200000003
        cells = cells.cast(pl.String).cast(pl.Float64)
    return (cells.dt.replace_time_zone(None) if zone_of(cells.dtype) else cells).alias(column.name)


def _text_writers(frames: Iterable[pl.DataFrame], separator: str, safe: Safe) -> Iterator[_Writer]:
    """For the names as a row, and then for the rows."""

    def ready(frame: pl.DataFrame) -> tuple[list[str], _Writer]:
        return frame.columns, _text_writer(frame, separator, safe())

    for number, (names, write) in enumerate(map_ahead(ready, frames, 2)):
        if number == 0:
            yield _text_writer(pl.DataFrame([names], orient="row"), separator)
        yield write


def _text_writer(frame: pl.DataFrame, separator: str, safe: Collection[str] = ()) -> _Writer:
    cells = pl.DataFrame([column if column.name in safe else _for_text(column) for column in frame])
    if LINES in safe and LINES in cells:
        cells = with_own_quotes(cells, separator)
        return partial(cells.write_csv, separator=separator, quote_style="never", **_TEXT)
    return partial(cells.write_csv, separator=separator, **_TEXT)


def _write_text(writers: Iterable[_Writer], path: Path) -> None:
    """The disk takes what is written while the rest is made, so that little is left to wait for."""
    with path.open("wb") as stream, ThreadPoolExecutor(1, "recta-sync") as disk:
        syncs: list[Future[None]] = []
        for write in writers:
            write(stream)
            if stream.tell() > _SYNCED_BYTES * (len(syncs) + 1):
                syncs.append(disk.submit(os.fsync, stream.fileno()))
        for sync in syncs:
            sync.result()  # the system reports a failed write only once


def _write_stdout(texts: Iterable[str]) -> None:
    """UTF-8 whatever the locale, unless the stream takes only text, as in a notebook."""
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.writelines(map(str.encode, texts))
    else:
        sys.stdout.writelines(texts)
    sys.stdout.flush()


def _folder_beside(path: Path) -> AbstractContextManager[Path]:
    return temporary(Path(mkdtemp(dir=path.parent, prefix=".recta-")))


def _write_columnar(frames: Iterable[pl.DataFrame], path: Path, sink: Callable[..., Any]) -> None:
    """Each frame goes to disk first, since a later one may widen the dtype of a column."""
    with _folder_beside(path) as folder:
        scans = []
        try:
            for number, frame in enumerate(frames):
                piece = folder / f"{number}.arrow"
                storable = [flat(c) if c.dtype == pl.Object else c for c in frame]
                pl.DataFrame(storable).write_ipc(piece, compression="lz4")
                scans.append(pl.scan_ipc(piece, glob=False, hive_partitioning=False))
            with path.open("wb") as stream:
                sink(stacked(scans or [pl.LazyFrame()]), stream)
        except pl.exceptions.PolarsError as error:
            raise OSError(first_line(error)) from error


def _write_workbook(frames: Iterable[pl.DataFrame], path: Path) -> None:
    import xlsxwriter

    with _folder_beside(path) as folder:
        book = xlsxwriter.Workbook(
            path,
            {
                "constant_memory": True,
                "tmpdir": folder,
                "use_zip64": True,
            },
        )
        sheet = book.add_worksheet()
        try:
            _fill_sheet(frames, book, sheet)
        except BaseException:
            sheet._opt_close()
            raise
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from error


def _fill_sheet(frames: Iterable[pl.DataFrame], book: Any, sheet: Any) -> None:
    styles: dict[Any, Any] = {
        dtype: book.add_format({"num_format": pattern})
        for dtype, pattern in (
            (pl.Date, "yyyy-mm-dd"),
            (pl.Datetime, "yyyy-mm-dd hh:mm:ss"),
            (pl.Time, "hh:mm:ss"),
            (pl.Duration, "[h]:mm:ss"),
        )
    }
    row = 0
    for frame in frames:
        if max(row, 1) + frame.height > EXCEL_ROWS or frame.width > EXCEL_COLUMNS:
            raise RectaError(
                "An Excel sheet holds {rows:,} rows and {columns:,} columns, and this table has "
                "more. Write it to .csv or .parquet instead.",
                rows=EXCEL_ROWS,
                columns=EXCEL_COLUMNS,
            )
        if row == 0:
            bold = book.add_format({"bold": True})
            for column, name in enumerate(frame.columns):
                sheet.write_string(0, column, _cell_text(name), bold)
                sheet.set_column(column, column, min(40, max(19, len(name) + 2)))
            sheet.freeze_panes(1, 0)
            row = 1
        cells = pl.DataFrame([_for_sheet(column) for column in frame])
        column_styles = [styles.get(dtype.base_type()) for dtype in cells.dtypes]
        for values in cells.iter_rows():
            for column, value in enumerate(values):
                _write_cell(sheet, row, column, value, column_styles[column])
            row += 1


def _write_cell(sheet: Any, row: int, column: int, value: Any, date_style: Any) -> None:
    if value is None or value != value:
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, timedelta) and value < timedelta():  # Excel would show ####
        sheet.write_string(row, column, _hours(pl.Series([value])).item())
    elif isinstance(value, timedelta):
        sheet.write_number(row, column, value / timedelta(days=1), date_style)
    elif date_style and getattr(value, "year", 1900) >= 1900:
        sheet.write_datetime(row, column, value, date_style)
    elif date_style or isinstance(value, str) or _too_large(value):
        sheet.write_string(row, column, _cell_text(value))
    else:
        sheet.write_number(row, column, value)


def _cell_text(value: Any) -> str:
    text = str(value)[:_EXCEL_CHARACTERS]
    # xlsxwriter copies text between these tags into the sheet as XML.
    return text + " " if text.startswith("<r>") and text.endswith("</r>") else text


def _too_large(value: Any) -> bool:
    if isinstance(value, Decimal):
        return Decimal(f"{value:.15g}") != value
    return abs(value) >= (_EXCEL_INTEGERS if isinstance(value, int) else float("inf"))
