"""The native parser is only a shortcut: what it reads, the careful reader reads alike."""

import itertools

import polars as pl
import pytest

from recta.data.infer.dates import DAY_FIRST, MONTH_FIRST, quick_dates, to_dates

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
