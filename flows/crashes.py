"""A run that cannot reach the end of the flow is still recorded, and alerts."""

import datetime
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from prefect import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.states import Failed

from evalsteps.flows.blocks import send_block
from evalsteps.flows.due import day_due
from evalsteps.pipeline.broken_config import alert_on_error, record_stopped_run
from evalsteps.pipeline.follow_up import follow_up, is_back_dated, read_for_audit
from evalsteps.public_result import Result
from evalsteps.support.errors import EXIT_CODES, ConfigError, RunError


def report_crash(flow: Any, flow_run: FlowRun, state: Any) -> None:
    """A hook. Prefect calls it in the run's process, or in `serve` if that process was killed."""
    if flow_run.deployment_id:  # any other run was stopped by someone who is watching it
        message = "the run's process ended before its time: it was killed, or it ran out of memory"
        report_unfinished(flow_run, RunError(message, code="run_crashed"))


def report_cancellation(flow: Any, flow_run: FlowRun, state: Any) -> None:
    """A hook. The day's audit is missing whether `serve` was stopped, or someone cancelled the run."""
    if flow_run.deployment_id:
        message = "the run was cancelled, as it is when `serve` is stopped, so this day has no verdict"
        report_unfinished(flow_run, RunError(message, code="run_cancelled"))


def report_unfinished(run: FlowRun, error: RunError) -> None:
    """Reports and alerts without tasks, since the flow is over or stuck."""
    path, data, out = Path(run.parameters["config_path"]), run.parameters.get("data"), run.parameters.get("out")
    as_of = datetime.date.fromisoformat(str(day)) if (day := run.parameters.get("as_of")) else None
    try:
        config = read_for_audit(path)
    except ConfigError:
        if not is_back_dated(None, as_of):
            say(*alert_on_error(path, error, send_block))
            record_stopped_run(path, error)
        return
    result = Result.of_error(config.name, error, as_of or day_due(config, run))
    done = follow_up(
        config, result, Path(out) if out else None, is_back_dated(config, as_of), say, send_block, data=data
    )
    say(*done.unwritten, *done.undelivered)


def abandon(run: FlowRun, error: RunError) -> None:
    """Ends a process of ours whose work cannot be interrupted. Otherwise the next run would wait for it."""
    say(f"Error: {error}")
    with suppress(Exception), get_client(sync_client=True) as client:
        client.set_flow_run_state(run.id, Failed(message=str(error)), force=True)
    # A runner takes any other code for a crash, and would report the run again.
    os._exit(0 if run.deployment_id else EXIT_CODES["error"])


def say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr, flush=True)
