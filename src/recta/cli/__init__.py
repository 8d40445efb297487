"""The `recta` command. Nothing heavy is imported until the arguments have been read."""

from __future__ import annotations

import atexit
import errno
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from recta.cli.arguments import chosen_language, parse
from recta.cli.commands import command
from recta.cli.process import prepare_streams, stopping_cleanly
from recta.errors import RectaError
from recta.messages import say, speaking


def program() -> int:
    """The installed command. Python would take 20 ms to free what the system frees at once."""
    status = 1

    @atexit.register  # before any other, so that it runs last
    def leave() -> None:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
            if status == 0:
                os._exit(status)

    status = main()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    prepare_streams()
    with speaking(chosen_language(arguments)):
        try:
            with stopping_cleanly():
                _run(arguments)
        except RectaError as error:
            return _fail(str(error))
        except MemoryError:
            return _fail(say("There is not enough memory. Use fewer columns, levels or folds."))
        except KeyboardInterrupt as signal:
            return _fail(say("Stopped."), status=getattr(signal, "status", 130))
        except OSError as error:
            return _fail_to_write(error)
    return 0


def _run(arguments: Sequence[str]) -> None:
    try:
        options = parse(arguments)
        if "numpy" not in sys.modules:
            _configure_libraries(options.get("threads") or 0)
        # Importing makes many objects and no garbage, so collections would be wasted on it.
        gc.disable()
        import_module("recta.cli.opening").link_libraries()
        gc.freeze()
        gc.enable()
        # A wide table has objects for each column, which frequent collections would go over again.
        gc.set_threshold(50_000)
        command(options["command"]).run(options)
    finally:
        sys.stdout.flush()


def _fail_to_write(error: OSError) -> int:
    # Python flushes once more as it exits, and would complain again.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if error.filename:
        return _fail(
            say("Cannot write {file}: {cause}.", file=error.filename, cause=error.strerror)
        )
    if error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL):
        return 141  # the reader, such as `head`, has all that it wanted
    if error.errno == errno.EBADF:
        return _fail(say("Cannot print the result: standard output is closed."))
    return _fail(say("Cannot write {file}: {cause}.", file="-", cause=error.strerror))


def _configure_libraries(threads: int) -> None:
    """Settings that NumPy and polars read only as they load."""
    # recta has its own threads for BLAS.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    if threads > 0:
        os.environ["POLARS_MAX_THREADS"] = str(min(threads, 4096))
    # polars' allocator keeps freed memory for each thread apart, and hands large blocks back at
    # once. Shared, the same few blocks serve batch after batch without being faulted in again.
    arenas = max(1, (threads or os.cpu_count() or 1) // 4)
    settings = f"narenas:{arenas},oversize_threshold:0,dirty_decay_ms:500,muzzy_decay_ms:0"
    os.environ["_RJEM_MALLOC_CONF"] = settings  # a parent that imported polars hands its own down


def _fail(message: str, status: int = 1) -> int:
    print(f"recta: {message}", file=sys.stderr)
    return status
