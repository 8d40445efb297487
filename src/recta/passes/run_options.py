"""What a user may say about where the passes run."""

from __future__ import annotations

from typing import Any

from recta.messages import Message
from recta.options import Options, option, whole
from recta.structs import struct


@struct
class RunOptions(Options):
    threads: int | None = option(
        Message("the cores to use (default: all)"), "N", parse=int, check=whole(1, 4096)
    )
    #: "local", the address of a Dask scheduler, or a Client.
    scheduler: Any = option(
        Message("run on this Dask cluster; `local` starts one"), Message("ADDRESS")
    )
