_Table = tuple[int, ...]

def builds() -> tuple[str, ...]: ...
def pack(build: int, table: _Table, start: int, stop: int, out: int, pitch: int, /) -> None: ...
def accumulate(
    build: int,
    table: _Table,
    rows: int,
    codes: int,
    groups: int,
    precision: int,
    high: int,
    low: int,
    /,
) -> None: ...
