"""The same folds on a Dask cluster. Workers read their own row groups of the files, and send summaries back."""

import asyncio
import logging
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from evalsteps.support.errors import RunError, missing_extra
from evalsteps.support.workers import Item, Output, Workers, with_progress

WAIT_SECONDS = 300


@dataclass(frozen=True)
class _Cluster:
    client: Any
    remote = True

    def map(self, work: Callable[[Item], Output], items: Sequence[Item], doing: str) -> Iterator[Output]:
        return with_progress(self._in_order(work, items), len(items), doing)

    def _in_order(self, work: Callable[[Item], Output], items: Sequence[Item]) -> Iterator[Output]:
        import cloudpickle

        pending: deque[Any] = deque()
        with self._in_our_words():
            # A task rather than scattered data: the scheduler can run it again when the worker that held it dies.
            shared = self.client.submit(_Work, cloudpickle.dumps(work), pure=False)
            threads = max(1, sum(self.client.nthreads().values()))
            ahead = 2 * threads  # keeps every thread busy, and few summaries waiting
            for item in items:
                pending.append(self.client.submit(_Work.on, shared, cloudpickle.dumps(item), pure=False))
                if len(pending) > ahead:
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())

    @contextmanager
    def _in_our_words(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.comm.core import CommClosedError

        try:
            yield
        except KilledWorker:
            raise RunError(
                "Dask's workers died again and again on one batch; they may need more memory", code="dask_workers_died"
            ) from None
        except (Exception, asyncio.CancelledError) as error:
            # What a client raises without its scheduler depends on the moment, and on Dask's version.
            if self.client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
                raise
            raise RunError("the Dask scheduler has stopped, or is out of reach", code="dask_unreachable") from None

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return pickle.loads(future.result(timeout=WAIT_SECONDS))
            except TimeoutError:
                if not self.client.nthreads():
                    raise RunError(
                        f"the Dask cluster has had no worker for {WAIT_SECONDS} seconds", code="dask_without_workers"
                    ) from None


class _Work:
    """Work for Dask. It travels as bytes, and is unpacked once per worker."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed
        self.work: Callable[[Any], Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Work, (self.packed,)

    def on(self, item: bytes) -> bytes:
        import cloudpickle

        if self.work is None:
            self.work = pickle.loads(self.packed)
        output = self.work(pickle.loads(item))
        return bytes(cloudpickle.dumps(output))


@contextmanager
def dask_workers(address: str) -> Iterator[Workers]:
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise missing_extra("compute.dask", "dask") from None
    import dask

    local = {
        "n_workers": max(2, min(8, os.cpu_count() or 2)),
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "silence_logs": logging.ERROR,
    }
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}))
        runner = DaskTaskRunner(cluster_kwargs=local) if address == "local" else DaskTaskRunner(address=address)
        try:
            client = stack.enter_context(runner).client
        except OSError as error:
            raise RunError(f"cannot reach the Dask scheduler at {address}: {error}", code="dask_unreachable") from None
        yield _Cluster(client)
