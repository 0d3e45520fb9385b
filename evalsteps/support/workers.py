"""Where the batches are worked on: threads here, or whatever else can map a function in order."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

MAX_THREADS = 8  # each holds a batch, so this bounds memory
PATIENCE_SECONDS = 1.0


class Workers(Protocol):
    @property
    def remote(self) -> bool:
        """Whether the work leaves this process."""

    def map(self, work: Callable[[Item], Output], items: Sequence[Item], doing: str) -> Iterator[Output]:
        """The results in the order of `items`, so that float sums never depend on timing."""


class Threads:
    remote = False

    def map(self, work: Callable[[Item], Output], items: Sequence[Item], doing: str) -> Iterator[Output]:
        if len(items) <= 1:
            return map(work, items)
        return with_progress(in_threads(work, items), len(items), doing)


def in_threads(work: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
    """The results of the work, in order. Only a few items are taken ahead, so they may be made as they are needed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, MAX_THREADS)
    pool = ThreadPoolExecutor(threads, thread_name_prefix="evalsteps")
    pending: deque[Future[Output]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def with_progress(results: Iterator[Output], total: int, doing: str) -> Iterator[Output]:
    """Shows a bar once the work turns out to be long, and only on a terminal."""
    if not sys.stderr.isatty():
        yield from results
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, force_terminal=True)  # while a file is read, standard error is briefly held back
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    task, started = bar.add_task(doing, total=total), time.monotonic()
    try:
        for result in results:
            bar.advance(task)
            if time.monotonic() - started > PATIENCE_SECONDS:
                bar.start()
            yield result
    finally:
        if bar.live.is_started:
            bar.stop()
