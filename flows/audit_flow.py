"""The audit: evaluate, write the reports, record the run, alert."""

import datetime
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from prefect import Flow, get_run_logger
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.events import emit_event
from prefect.states import Failed

from evalsteps.alerts.text import Message
from evalsteps.config import Config
from evalsteps.flows.server import some_server
from evalsteps.flows.steps import as_task, leave_artifact, slug
from evalsteps.pipeline.broken_config import tell_of_failure
from evalsteps.pipeline.follow_up import follow_up, is_back_dated, read_for_audit
from evalsteps.pipeline.steps import run_steps
from evalsteps.reports.files import clear
from evalsteps.result import Result, Unfinished, error_result
from evalsteps.result.untyped import breaches
from evalsteps.support.errors import ConfigError, EvalstepsError, RunError
from evalsteps.support.words import one_line
from evalsteps.support.workers import Threads, Workers
from evalsteps.validate.window import today

# The command line learns the outcome here, in case Prefect becomes unreachable before it has taken the final state.
outcomes: ContextVar[list[Result | Exception]] = ContextVar("outcomes")


def send_block(name: str, message: Message) -> None:
    block = Block.load(name, _sync=True)  # type: ignore[call-arg]
    if not isinstance(block, NotificationBlock):
        raise RunError("it is not a notification block")
    # Otherwise an HTTP 500 passes for a delivery.
    with block.raise_on_failure():
        block.notify(message.body, message.title, _sync=True)  # type: ignore[call-arg, unused-coroutine]


def _audit(
    config_path: str | Path,
    data: str | Path | None = None,
    out: str | Path | None = None,
    as_of: datetime.date | None = None,
) -> Any:
    """Judges the predictions that a config names. Ends Failed on a breached gate or invalid data.

    Returns the Result; raises GateFailed or InvalidData, which carry it.
    """
    try:
        outcome: Result | Exception = _run(Path(config_path), data, Path(out) if out else None, as_of)
    except EvalstepsError as error:
        outcome = error
    outcomes.get([]).append(outcome)
    return Failed(message=one_line(str(outcome)), data=outcome) if isinstance(outcome, Exception) else outcome


def _run(path: Path, data: str | Path | None, out: Path | None, as_of: datetime.date | None) -> Result:
    log, config = get_run_logger(), None
    try:
        try:
            if out:
                clear(out)
        finally:
            config = read_for_audit(path)
        quiet, day = is_back_dated(config, as_of), as_of or today(config)
        with _workers(config) as workers:
            result = run_steps(config, data, day, as_task, workers)
    except ConfigError as error:
        if not is_back_dated(config, as_of):
            tell_of_failure(path, error, send_block)
        _emit(error_result(config.name if config else path.stem, error, as_of))
        raise
    except Exception as error:
        if config is None:
            raise
        if not isinstance(error, RunError):
            log.exception("This is a bug in evalsteps.")
        result, quiet = error_result(config.name, error, as_of or today(config)), is_back_dated(config, as_of)
    aftermath = follow_up(config, result, out, quiet, log.info, send_block, as_task)
    for fault in aftermath.undelivered:
        log.error(fault)
    try:
        leave_artifact(result)
    except Exception as error:
        aftermath.unwritten.append(f"Prefect did not take the artifact ({type(error).__name__})")
    _emit(result)
    faults = [result.reason] * (result.status == "error") + aftermath.unwritten
    if faults := faults + aftermath.undelivered * result.passed:
        raise Unfinished("; ".join(dict.fromkeys(fault.rstrip(".") for fault in faults)), result)
    result.raise_for_status()
    return result


@contextmanager
def _workers(config: Config) -> Iterator[Workers]:
    if config.compute.dask is None:
        yield Threads()
        return
    from evalsteps.flows.cluster import dask_workers

    with dask_workers(config.compute.dask) as workers:
        yield workers


def _emit(result: Result) -> None:
    resource = {
        "prefect.resource.id": f"evalsteps.audit.{slug(result.name)}",
        "prefect.resource.name": one_line(result.name)[:200],
    }
    breached = list(dict.fromkeys(gate["name"] for gate in breaches(result)))[:100]
    payload = {
        "status": result.status,
        "as_of": result.document["as_of"],
        "reason": result.reason,
        "breached": breached,
    }
    emit_event(f"evalsteps.audit.{result.status}", resource, payload=payload)


class _Audit(Flow[..., Any]):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        with some_server():
            return super().__call__(*arguments, **options)


def _is_unexpected(record: logging.LogRecord) -> bool:
    is_ours = record.exc_info and isinstance(record.exc_info[1], EvalstepsError)
    return not (is_ours and str(record.msg).startswith("Engine execution exited"))


# A scheduled run's process would log every breached gate as a crash, with a traceback.
logging.getLogger("prefect.flow_runs").addFilter(_is_unexpected)
# A deployment finds the flow by its function's name. Retries are off: they would rerun a failed gate.
_audit.__name__ = _audit.__qualname__ = "audit"
audit = _Audit(_audit, name="audit", retries=0, persist_result=False)
