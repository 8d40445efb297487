"""The native parser is only a shortcut: what it reads, the careful reader reads alike."""

import itertools

import polars as pl
import pytest

from recta.data.infer.dates import DAY_FIRST, MONTH_FIRST, quick_dates, to_dates
from recta.errors import RectaError

DAYS = [
    *("2024-01-05", "2024-1-5", "24-01-05", "+2024-01-05", "2024-02-30", "2024/01/05"),
    *("05/01/2024", "5/1/2024", "13/01/2024", "01/13/2024", "05/01/24", "05/01/024"),
    *("05.01.2024", "5.1.2024", "05-01-2024", "05/01/20245", "05/01/+2024", "05/ 1/2024"),
]
TIMES = [
    *("", " 09:30", " 9:30", "T09:30:15", " 09:30:15", " 24:00", " 23:59:60", " 09:30 pm"),
    *(" 09:30:15.25", "T09:30:15.123456789", "T09:30:15Z", "T09:30:15.5Z", " 09:30:15+00:00"),
    *("T09:30:15+02:00", " 09:61"),
]
CELLS = [day + time for day, time in itertools.product(DAYS, TIMES)]
FIRSTS = [day + time for day in ("2024-01-05", "05/01/2024", "5.1.2024") for time in TIMES]


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Madrid"])
@pytest.mark.parametrize("order", [None, DAY_FIRST, MONTH_FIRST])
def test_the_shortcut_never_disagrees(order, zone):
    careful = to_dates(pl.Series(CELLS), order, zone=zone)
    for first in FIRSTS:
        quick = quick_dates(pl.Series([first, *CELLS]), order, zone)[1:]
        differs = quick.is_not_null() & quick.ne_missing(careful)
        assert pl.Series(CELLS).filter(differs).to_list() == [], first


@pytest.mark.parametrize("cell", ["2024-01-05", "5/1/2024 9:30", "2024-01-05T09:30:15.25Z"])
def test_regular_dates_take_it(cell):
    assert quick_dates(pl.Series([None, cell]), DAY_FIRST, None)[1].day == 5


@pytest.mark.parametrize(
    "late",
    ["2024/03/05", "24-03-05", "2024-3-5", "05/03/2024", "2024-03-05 10:30", "NA", "-2024-03-05"],
)
def test_a_date_amid_iso_ones_is_read_alike_in_a_long_file_and_a_short_one(late, read, request):
    def outcome():
        lines = [f"{k},{late if k == 1_501 else f'2024-01-{k % 28 + 1:02}'}" for k in range(3_000)]
        try:
            return read("\n".join(["x,day", *lines, ""]))
        except RectaError as error:
            return str(error)

    whole = outcome()
    request.getfixturevalue("small_chunks")
    assert outcome() == whole
