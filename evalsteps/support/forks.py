"""polars waits for ever in a process that was forked after it had run, since its threads stay in the parent."""

import multiprocessing
import os
import threading
from functools import cache
from pathlib import Path

import polars as pl

from evalsteps.support.errors import RunError

# Many short waits rather than one long one, so that time in which the process is suspended hardly counts.
_WAITS, _WAIT_SECONDS = 50, 0.1
_FORKED_WITHOUT_EXEC = 0x40  # among Linux's flags of a process


def refuse_broken_fork() -> None:
    if _polars_hangs(os.getpid()):
        raise RunError(
            "this process was forked after polars had run, and polars would hang in it; start workers with spawn, "
            'as in multiprocessing.get_context("spawn")',
            code="forked_process",
        )


@cache
def _polars_hangs(pid: int) -> bool:
    """Only trying tells: the parent may have run polars without ever importing evalsteps."""
    if not _may_be_forked():
        return False
    trial = threading.Thread(target=_use_every_thread_pool, name="evalsteps-fork-trial", daemon=True)
    trial.start()
    for _ in range(_WAITS):
        trial.join(_WAIT_SECONDS)
    return trial.is_alive()


def _may_be_forked() -> bool:
    if multiprocessing.parent_process():
        return True
    try:
        after_name = Path("/proc/self/stat").read_bytes().rpartition(b")")[2]
    except OSError:
        return False
    return bool(int(after_name.split()[6]) & _FORKED_WITHOUT_EXEC)


def _use_every_thread_pool() -> None:
    rows = pl.scan_csv(b"a\n2\n1\n").collect(engine="streaming")
    rows.lazy().select(pl.col("a").sort(), b=pl.col("a") + 1).collect(engine="in-memory")
