"""The audit: evaluate, write the reports, record the run, alert."""

import asyncio
import datetime
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from prefect import Flow, get_run_logger
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.states import Failed

from evalsteps.config import Config
from evalsteps.flows.blocks import send_block
from evalsteps.flows.crashes import abandon, report_cancellation, report_crash, report_unfinished
from evalsteps.flows.due import day_due
from evalsteps.flows.server import some_server
from evalsteps.flows.steps import as_task, leave_artifact, log_bug, slug
from evalsteps.pipeline.broken_config import alert_on_error, record_stopped_run
from evalsteps.pipeline.deadline import deadline_of
from evalsteps.pipeline.follow_up import follow_up, is_back_dated, read_for_audit
from evalsteps.pipeline.steps import run_steps
from evalsteps.public_result import Result, Unfinished
from evalsteps.reports.files import clear
from evalsteps.support.errors import ConfigError, EvalstepsError, RunError
from evalsteps.support.words import one_line
from evalsteps.support.workers import Threads, Workers

# The command line learns the outcome here, in case Prefect becomes unreachable before it has taken the final state.
outcomes: ContextVar[list[Result | Exception]] = ContextVar("outcomes")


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
    if isinstance(outcome, Result):
        return outcome
    if _this_run().deployment_id:  # none for a call from a user's program, even from a deployed flow of theirs
        # Prefect would log this outcome as a crash, with a traceback. The process is the audit's own, and ends here.
        logging.getLogger("prefect.flow_runs").addFilter(_is_unexpected)
    return Failed(message=one_line(str(outcome)), data=outcome)


def _this_run() -> FlowRun:
    context = FlowRunContext.get()
    assert context and context.flow_run
    return context.flow_run


def _is_unexpected(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], EvalstepsError))


def _run(path: Path, data: str | Path | None, out: Path | None, as_of: datetime.date | None) -> Result:
    log = get_run_logger()
    config, result, back_dated = _evaluate(path, data, out, as_of)
    done = follow_up(config, result, out, back_dated, log.info, send_block, as_task, data)
    result = done.result
    for fault in done.undelivered:
        log.error(fault)
    unwritten = list(done.unwritten)
    try:
        leave_artifact(result)
    except Exception as error:
        unwritten.append(f"Prefect did not take the artifact ({type(error).__name__})")
    _emit(result)
    _raise_if_unfinished(result, unwritten, done.undelivered)
    result.raise_for_status()
    return result


def _evaluate(
    path: Path, data: str | Path | None, out: Path | None, as_of: datetime.date | None
) -> tuple[Config, Result, bool]:
    """Also returns whether the run is back-dated. Any fault but a wrong config becomes an error result."""
    config, run = None, _this_run()
    try:
        try:
            if out:
                clear(out)
        finally:  # an unwritable folder is alerted on too, and that takes the config
            config = read_for_audit(path)
        # Settled before the work, which may go on past midnight.
        back_dated = is_back_dated(config, as_of)
        day = as_of or day_due(config, run)
        with deadline_of(config, _give_up), _lease_watched(), _workers(config.compute.dask) as workers:
            return config, run_steps(config, data, day, as_task, workers), back_dated
    except ConfigError as error:
        if not is_back_dated(config, as_of):
            for fault in alert_on_error(path, error, send_block):
                get_run_logger().error(fault)
            record_stopped_run(path, error)
        _emit(Result.of_error(config.name if config else path.stem, error, as_of))
        raise
    except Exception as error:
        if config is None:
            raise
        if not isinstance(error, RunError):
            log_bug(error)
        return config, Result.of_error(config.name, error, as_of or day_due(config, run)), is_back_dated(config, as_of)


def _give_up(error: RunError) -> None:
    run = _this_run()
    report_unfinished(run, error)
    if run.deployment_id or outcomes.get(None) is not None:  # a user's own program is not ours to end
        abandon(run, error)


@contextmanager
def _lease_watched() -> Iterator[None]:
    """A deployed run holds a lease on its turn. Prefect cancels the run when a restart of the server loses that."""
    try:
        yield
    except asyncio.CancelledError:
        message = "Prefect cancelled the run, as it does when its server is restarted or out of reach"
        raise RunError(message, code="prefect_cancelled") from None


def _raise_if_unfinished(result: Result, unwritten: list[str], undelivered: list[str]) -> None:
    causes = []
    if result.status == "error":
        causes.append(result.reason)
    causes += unwritten
    if result.passed:  # any other verdict already fails the run, and keeps its own exit code
        causes += undelivered
    if causes:
        distinct = dict.fromkeys(cause.rstrip(".") for cause in causes)
        raise Unfinished("; ".join(distinct), result)


@contextmanager
def _workers(dask_address: str | None) -> Iterator[Workers]:
    if dask_address is None:
        yield Threads()
        return
    from evalsteps.flows.cluster import dask_workers

    with dask_workers(dask_address) as workers:
        yield workers


def _emit(result: Result) -> None:
    resource = {
        "prefect.resource.id": f"evalsteps.audit.{slug(result.name)}",
        "prefect.resource.name": one_line(result.name)[:200],
    }
    breached = list(dict.fromkeys(verdict.name for verdict in result.breaches))[:100]
    payload = {
        "status": result.status,
        "as_of": result.as_of,
        "reason": result.reason_without_cells,
        "breached": breached,
    }
    emit_event(f"evalsteps.audit.{result.status}", resource, payload=payload)


class _Audit(Flow[..., Any]):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        with some_server():
            return super().__call__(*arguments, **options)


# A deployment finds the flow by its function's name. Retries are off: they would rerun a failed gate.
_audit.__name__ = _audit.__qualname__ = "audit"
audit = _Audit(
    _audit,
    name="audit",
    retries=0,
    persist_result=False,
    on_crashed=[report_crash],
    on_cancellation=[report_cancellation],
)
