"""Where the table is among a file's first rows: titles, the header, and the columns' names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise

from recta.data.infer.cells import FOOTNOTE, MARKER, clean
from recta.data.infer.units import is_well_known
from recta.data.source import Request, check_width
from recta.errors import RectaError
from recta.structs import struct

Row = Sequence[str]

SAMPLE_ROWS = 200

_MOST_TITLE_ROWS = 60
#: Lines of export details may look like data, but not more than this many.
_MOST_DETAIL_ROWS = 2
_LEAST_BLOCK_ROWS = 3
_TELLING_CELLS = 20
_SIGN = r"[-+−–(]?\s*(?:[A-Z]{0,3}[$€£¥])?\s*[-+−]?"
_NUMBER = rf"{_SIGN}(?:\d+(?:[.,'’\s]\d{{3}})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?\s*[%€$£]?[-)]?"
_DATE = (
    r"(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ][^\W\d]{3,10}\.?[- ]\d{2,4})(?:[T ][\d:].*)?"
)
_VALUE = re.compile(
    rf"{_NUMBER}{FOOTNOTE}?|{_DATE}|\d{{8}}T\d{{4}}.*|(?i:true|false|verdadero|falso|[-+]?inf)"
)
_MARKER = re.compile(MARKER)
_UNIT = re.compile(r"[(\[].*[)\]]|\D.*|")
BLANK = r"^(?::?[-=_+]{3,}[-=_+ :]*|```.*)?$"


@struct
class Header:
    #: How many rows come before the first row of data.
    start: int
    #: How many cells a row may have, and how many it must have: the last ones may have no name.
    width: int
    least_width: int
    #: The position of each column.
    positions: dict[str, int]
    has_header: bool
    #: Indices of the rows above the data that are neither blank nor the header.
    titles: tuple[int, ...]
    #: The rows above the data, which a long export may repeat on each page.
    preamble: frozenset[tuple[str, ...]]
    #: Positions whose cells are mostly numbers, dates or booleans.
    valued: tuple[int, ...]
    labels: tuple[str, ...]
    renamed: tuple[str, ...]
    #: Positions with no name and a few stray cells, which are not columns.
    margins: tuple[int, ...]
    #: The rows that hold the names.
    headings: frozenset[tuple[str, ...]]
    keep_blanks: bool
    #: Whether rows that look like totals or like notes are data too, as those to predict are.
    keep_all: bool = False


def looks_like_value(cell: str) -> bool:
    return len(cell) < 400 and _VALUE.fullmatch(cell) is not None


def looks_missing(cell: str) -> bool:
    return not cell or _MARKER.match(cell) is not None


def is_blank(row: Row) -> bool:
    return all(re.match(BLANK, cell) for cell in row)


def trimmed(row: Row) -> tuple[str, ...]:
    """A row without its trailing empty cells."""
    return tuple(row[: max((i + 1 for i, cell in enumerate(row) if cell), default=0)])


def find_header(
    raw_rows: Sequence[Row],
    request: Request,
    *,
    bare_commas: bool = False,
    prose: Collection[int] = (),
) -> Header | None:
    """None if every row is blank.

    `bare_commas` says that a comma in a number would have split it. `prose` has the indices of
    comments that are known not to be the header.
    """
    header, known = request.options.header, request.known
    check_width(max(map(len, raw_rows), default=0))
    rows = [[clean(cell) for cell in row] for row in raw_rows]
    filled = [i for i, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        return None
    asked = {*known, *request.wanted}
    if end := _end_of_first_table(rows, asked):
        filled = [i for i in filled if i < end]
    shape = _Shape([rows[i] for i in filled])
    first = filled[0]
    if request.options.skip is None:
        candidates = [i for i in filled if i not in prose or any(c in known for c in rows[i])]
        first = _first_row(rows, candidates or filled, shape, known)
    if header is None:
        header = _is_header(rows[first], [rows[i] for i in filled if i > first], shape, known)
    start = last = first
    names: list[str] = []
    if header:
        last, start, names = _heading(rows, filled, first, shape, asked)
    body = [rows[i] for i in filled if i >= start]
    if header and _has_row_names(names, body, bare_commas):
        names.insert(0, "")
    elif header and names[0] == "#" and len(names) == shape.width + 1:
        del names[0]
    elif header and re.fullmatch(r"# \S+", names[0]):
        names[0] = names[0][2:]
    # Further down there may be another table, whose shape says nothing of this one.
    gap = next((i for i in range(start + _LEAST_BLOCK_ROWS, len(rows)) if is_blank(rows[i])), None)
    valued = shape.valued
    if gap and any(shape.words(row) > shape.values(row) for row in rows[gap : gap + 6]):
        valued = _Shape([rows[i] for i in filled if start <= i < gap] or body or rows).valued
    width = len(names) if header else shape.width
    positions, renamed, margins = _columns(names or [""] * width, body, header)
    first_name = names[0] if names else None
    return Header(
        start=start,
        width=width,
        least_width=max(positions.values(), default=0) + 1,
        positions=positions,
        has_header=header,
        titles=tuple(i for i in filled if i < start and not first <= i <= last),
        preamble=frozenset(trimmed(rows[i]) for i in filled if i < start),
        valued=tuple(i for i in valued if i < width),
        labels=tuple(
            name
            for name, at in positions.items()
            if at == 0 and first_name in ("", "Unnamed: 0", "rownames")
        ),
        renamed=renamed,
        margins=margins,
        headings=frozenset(trimmed(rows[i]) for i in range(first, last + 1) if header),
        keep_blanks=request.keep_blanks,
    )


def _end_of_first_table(rows: Sequence[Row], asked: Collection[str]) -> int | None:
    """The blank row that ends some rows of values, if a heading follows that is not `asked` for."""
    if not any(map(is_blank, rows)):
        return None
    values = [sum(map(looks_like_value, row[:_TELLING_CELLS])) for row in rows]
    for end in range(_LEAST_BLOCK_ROWS + 1, len(rows)):
        # One value to a row may be a list of details, such as `Pages, 3`.
        if not is_blank(rows[end]) or min(values[end - _LEAST_BLOCK_ROWS : end]) < 2:
            continue
        after = range(end, min(end + 6, len(rows)))
        if heading := next((i for i in after if _filled(rows[i]) > 1 and not values[i]), None):
            named = [sum(cell in asked for cell in row) for row in (*rows[:end], rows[heading])]
            return None if named[-1] > max(named[:-1]) else end
    return None


class _Shape:
    """What a row of data looks like, judged from the lower rows so that titles do not count."""

    def __init__(self, rows: Sequence[Row]) -> None:
        rows = [row for row in rows if not row[0].startswith("#")] or rows
        telling = [row for row in rows if any(map(looks_like_value, row))] or rows
        counts = Counter(map(len, telling))
        self.width = max(counts, key=lambda width: (counts[width], width))
        regular = [row for row in telling if len(row) == self.width]
        lower = regular[len(regular) // 2 :][-max(3, 2000 // self.width) :]
        self.filled = sorted(map(_filled, lower))[len(lower) // 2]
        self.valued = [
            position
            for position, cells in enumerate(zip(*lower, strict=True))
            if (present := [cell for cell in cells if not looks_missing(cell)])
            and sum(map(looks_like_value, present)) >= len(present) / 2
        ]

    def is_full(self, row: Row) -> bool:
        """Whether a row is wide enough to be the header or data."""
        named = _filled(row) + (not row[0] or len(row) == self.width - 1 > 1)
        return named > self.filled / 2 and (len(row) > 1 or self.width == 1)

    def words(self, row: Row) -> int:
        """How many cells have a word where the data has a value."""
        cells = (row[at] for at in self.valued if at < len(row))
        return sum(not looks_like_value(cell) and not looks_missing(cell) for cell in cells)

    def values(self, row: Row) -> int:
        return sum(looks_like_value(row[at]) for at in self.valued if at < len(row))

    def is_data(self, row: Row) -> bool:
        return len(row) == self.width and self.values(row) > self.words(row)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _first_row(
    rows: Sequence[Row], filled: list[int], shape: _Shape, known: Collection[str]
) -> int:
    """The header, or the first row of a table that has none."""
    top = filled[:_MOST_TITLE_ROWS]
    if known:
        matches = {i: sum(cell in known for cell in rows[i]) for i in top}
        if max(matches.values()):
            return max(matches, key=lambda i: matches[i])
    full = [i for i in top if shape.is_full(rows[i])]
    if not full:
        return filled[0]
    best, data_rows = full[0], 0
    for i in full[1:]:
        row, leader = rows[i], rows[best]
        data_rows += (
            shape.is_data(row) and _filled(row) >= shape.filled and not _is_detail(row, shape)
        )
        set_apart = is_blank(rows[i - 1]) and shape.words(row) > shape.values(row)
        if row == leader or data_rows > _MOST_DETAIL_ROWS:
            break
        if _is_detail(leader, shape) or (set_apart and _filled(row) >= _filled(leader)):
            best, data_rows = i, 0
        elif not data_rows and _outranks(row, leader, shape):
            best = i
    return best


def _is_detail(row: Row, shape: _Shape) -> bool:
    """A comment, or a line such as `Exported:, 2024-01-31`."""
    comment = row[0].startswith("#") and shape.width not in (len(row), len(row) - (row[0] == "#"))
    return comment or (_filled(row) <= 2 and row[0].endswith(":"))


def _outranks(row: Row, above: Row, shape: _Shape) -> bool:
    """Whether a row makes a better header than the one above it, which is then a title."""
    if above[0].startswith("#") and len(row) == shape.width - 1:
        return not row[0].startswith("#") and not any(map(looks_like_value, row))
    if len(row) != shape.width or shape.words(row) <= shape.values(row):
        return False
    if above[0].startswith("#") or len(trimmed(above)) > shape.width:
        return True
    names, names_above = len(set(row) - {""}), len(set(above) - {""})
    wordier = shape.words(row) > shape.words(above) and not _has_brackets(row)
    return names > names_above or (names == names_above and wordier)


def _has_brackets(row: Row) -> bool:
    return any(cell.startswith(("(", "[")) for cell in row)


def _is_header(row: Row, below: Sequence[Row], shape: _Shape, known: Collection[str]) -> bool:
    if any(cell in known for cell in row):
        return True
    if known and all(re.fullmatch(r"c\d+", name) for name in known):
        return shape.words(row) > 0
    if shape.words(row) or not shape.values(row) or len(row) == shape.width - 1:
        return True
    # Names may be numbers: pandas' 0, 1, 2, or years over something other than years.
    names = [row[at] for at in shape.valued if at < len(row) and row[at]]
    under = [other[at] for other in below for at in shape.valued if at < len(other)]
    counting = [cell for cell in row if cell] == [str(i) for i in range(_filled(row))]
    if counting and len(row) > 2 and not (row[0] and all(map(str.isdecimal, under))):
        return True
    if len(names) == shape.width == 1 or sum(map(_is_period, under)) >= len(under) / 4:
        return False
    return _are_periods(names)


def _is_period(cell: str) -> bool:
    return re.fullmatch(rf"(?:19|20)\d\d|{_DATE}", cell) is not None


def _are_periods(names: Sequence[str]) -> bool:
    return all(map(_is_period, names)) and all(a != b for a, b in pairwise(names))


def _heading(
    rows: Sequence[Row], filled: list[int], first: int, shape: _Shape, asked: Collection[str]
) -> tuple[int, int, list[str]]:
    """The last row of names, the first row after the heading, and the names.

    Where several rows could give the names, it is the one with most of those `asked` for.
    """
    last, below = first, [i for i in filled if i > first]
    while len(below) > 1 and below[0] == last + 1:
        upper, others = _stacked(rows[first : last + 1]), [rows[i] for i in below[1:]]
        if not _continues_names(upper, rows[below[0]], others, shape):
            break
        last = below.pop(0)
    start = last + 1
    if len(below) > 1 and _is_units(rows[below[0]], [rows[i] for i in below[1:]], shape):
        start = below[0] + 1
    top = first
    while top and _filled(rows[top - 1]) > 1 and len(rows[top - 1]) == len(rows[first]):
        if rows[top - 1][0].startswith("#") or _is_detail(rows[top - 1], shape):
            break
        top -= 1
    alone = [list(rows[i]) for i in range(top, start) if _filled(rows[i]) > 1]
    folded = {name.casefold() for name in asked}
    names = max(
        [_stacked(rows[top : last + 1]), list(rows[first]), *alone],
        key=lambda names: len(folded & {name.casefold() for name in names}),
    )
    return last, start, names


def _continues_names(upper: Row, row: Row, below: Sequence[Row], shape: _Shape) -> bool:
    """Whether a row names the columns that the one above leaves unnamed, or names alike."""
    if len(row) != len(upper) or _has_brackets(row):
        return False
    cells = [row[at] for at in shape.valued if at < len(row) and row[at]]
    if shape.values(row):
        under = [other[at] for other in below for at in shape.valued if at < len(other)]
        years = [cell for cell in cells if looks_like_value(cell)]
        if len(years) < 2 or not all(map(_is_period, years)) or any(map(_is_period, under)):
            return False
    elif len(set(cells)) < 2 or any(map(looks_missing, cells)) or all(map(is_well_known, cells)):
        return False
    counts = Counter(upper)
    used = (at for at in range(len(row)) if any(other[at] for other in below if at < len(other)))
    return any(row[at] and (not upper[at] or counts[upper[at]] > 1) for at in used)


def _stacked(rows: Sequence[Row]) -> list[str]:
    """Each column's lowest name, after those above it if others have that name too."""
    names = list(rows[-1])
    for upper in reversed(rows[:-1]):
        counts = Counter(names)
        spanning = accumulate(upper, _nearest)
        names = [
            f"{group} {name}".strip()
            if name and counts[name] > 1 and group != name
            else name or own
            for name, own, group in zip(names, upper, spanning, strict=True)
        ]
    return names


def _nearest(left: str, cell: str) -> str:
    return cell or left


def _is_units(row: Row, below: Sequence[Row], shape: _Shape) -> bool:
    """Whether the row under the header only says more about the names."""
    if len(row) > 1 and set(row) <= {"", "-"}:
        return True
    if shape.values(row) or not all(_UNIT.fullmatch(cell) for cell in row):
        return False
    cells = [row[at] for at in shape.valued if at < len(row) and row[at]]
    if set() < set(cells) - {"-"} <= set("$€£¥%") and _filled(row) == len(cells):
        return True
    if (
        _filled(row) > shape.words(row)
        and len({row[at] for at in shape.valued if at < len(row)}) == 1
    ):
        return _has_brackets(row)  # One word in every value's place is more likely a marker.
    others = {cell for other in below for cell in other}
    is_new = not any(cell in others for cell in row if not looks_missing(cell))
    return is_new and shape.words(row) >= (1 if _has_brackets(row) else 2)


def _has_row_names(names: Row, body: Sequence[Row], bare_commas: bool) -> bool:
    """R leaves its row names out of the header, so that every row has one more cell.

    So does a last column without a name, or a comma in a number, which must be ruled out.
    """
    longer = [row for row in body if len(row) == len(names) + 1]
    if len(longer) < 0.9 * len(body) or sum(bool(row[-1]) for row in longer) <= len(longer) / 2:
        return False
    labels = [row[0] for row in longer]
    numbered = any(map(looks_like_value, labels))
    if len(set(labels)) < len(labels) or (numbered and not _are_row_numbers(labels)):
        return False
    split = _split_number(longer) if bare_commas else None
    if split is not None and len(longer) >= _LEAST_BLOCK_ROWS:
        raise RectaError(
            "Each row has one cell more than the header, so a comma may be splitting the numbers "
            "of {column!r}, as in {value!r}. Put quotes around them or, if the first cell of each "
            "row is only its name, use `--sep ,`.",
            column=names[split],
            value=",".join(longer[0][split : split + 2]),
        )
    return split is None or not numbered


def _are_row_numbers(labels: Sequence[str]) -> bool:
    whole = all(re.fullmatch(r"\d{1,9}(?:\.\d)?", label) for label in labels)
    repeats = {label.partition(".")[0] for label in labels if "." in label}
    return whole and repeats <= set(labels) and not all(map(_is_period, labels))


def _split_number(rows: Sequence[Row]) -> int | None:
    """The position of a cell that, in every row, could be one number with the next."""
    points = any(re.fullmatch(r"-?\d*\.\d+", cell) for row in rows for cell in row)
    thousands, decimals = r"[-$€£]?[1-9]\d{0,2},\d{3}(?:\.\d+)?", r"[-$€£]?\d+,\d+"
    for pattern in [thousands] if points else [thousands, decimals]:
        for at in reversed(range(len(rows[0]) - 1)):
            if all(re.fullmatch(pattern, f"{row[at]},{row[at + 1]}") for row in rows):
                return at
    return None


def _columns(
    names: Row, body: Sequence[Row], has_header: bool
) -> tuple[dict[str, int], tuple[str, ...], tuple[int, ...]]:
    """Each column's position, the names made up for repeats, and the positions of margin notes."""
    positions: dict[str, int] = {}
    renamed, margins = [], []
    names = [re.sub(r"\s+", " ", name) for name in names]
    taken, last_named = set(names), len(trimmed(names))
    used = [
        bool(name) or any(row[at] for row in body if at < len(row)) for at, name in enumerate(names)
    ]
    first_used = used.index(True) if any(used) else 0
    last_used = len(used) - used[::-1].index(True) if any(used) else 0
    for at, name in enumerate(names):
        if not used[at] and (has_header or not first_used <= at < last_used):
            continue
        if has_header and at >= last_named:
            cells = sum(bool(row[at]) for row in body if at < len(row))
            if cells < len(body) / 2 or not used[at - 1]:
                margins.append(at)
                continue
        stem = name or f"c{at - first_used + 1}"
        unique, copy = stem, 1
        while unique in positions or (unique != name and unique in taken):
            unique = f"{stem}_{(copy := copy + 1)}"
        if name and unique != name:
            renamed.append(unique)
        positions[unique] = at
    return positions, tuple(renamed), tuple(margins)
