"""The step that stops a user's own training flow."""

import os
from pathlib import Path
from typing import Any

from prefect import Task, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.states import Failed

from evalsteps.config import Config, read_config
from evalsteps.flows.server import some_server
from evalsteps.flows.steps import as_task, leave_artifact
from evalsteps.history.runs import History
from evalsteps.pipeline.follow_up import aside_of, write_and_record
from evalsteps.pipeline.steps import run_steps
from evalsteps.public_result import Rejected, Result, Unfinished
from evalsteps.reports.files import clear
from evalsteps.result import Note
from evalsteps.support.errors import ConfigError
from evalsteps.table.days.window import today

_NOT_RECORDED = Note(
    "not_recorded",
    'This run is not recorded, so versus = "previous" will never compare with it. Pass record=True to quality_gate, '
    "unless something else records runs under this name.",
)


def quality_gate(
    config: Any,
    data: Any = None,
    *,
    reference: Any = None,
    labels: Any = None,
    training: Any = None,
    out: str | os.PathLike[str] | None = None,
    record: bool = False,
) -> Result:
    """Evaluates `data` and leaves the artifact. Returns the Result, or raises GateFailed or InvalidData with it.

    The config and the rows are as for `evaluate`. Whatever the verdict, the reports are written to the folder `out`,
    and with `record` the run is added to the history. No one is alerted.
    """
    folder = Path(out) if out else None
    if folder:
        clear(folder)
    beside = {"reference": reference, "labels": labels, "training": training}
    checked = read_config(config, beside)
    results = []  # goes around Prefect, which would walk through a returned value

    def gate() -> Any:
        try:
            result = run_steps(checked, data, step=as_task, beside=beside)
        except Exception as error:
            if not isinstance(error, ConfigError):
                _keep(checked, Result.of_error(checked.name, error, today(checked)), folder, record, data)
            raise
        noted = result if record else _noted_as_unrecorded(checked, result)
        result, unwritten = _keep(checked, noted, folder, record, data)
        results.append(result)
        leave_artifact(result)
        if unwritten:
            raise Unfinished("; ".join(unwritten), result)
        try:
            result.raise_for_status()
        except Rejected as rejected:
            return Failed(message=str(rejected), data=rejected)
        return None

    with some_server():
        Task(gate, name="quality gate", cache_policy=NO_CACHE, persist_result=False, retries=0)()
    results[0].raise_for_status()
    return results[0]


def _keep(config: Config, result: Result, out: Path | None, record: bool, data: Any) -> tuple[Result, list[str]]:
    """Returns the result as it was kept, and why the reports or the history were not written."""
    if not (out or record):
        return result, []
    history, log = History.of(config), get_run_logger().info
    kept, _, failures = write_and_record(result, history, out, log, as_task, record, aside_of(config, data))
    return kept, [cause for failure in failures for cause in failure.causes]


def _noted_as_unrecorded(config: Config, result: Result) -> Result:
    """The result with a note that it was not recorded.

    That is no error, since a gate may well compare with the runs of a scheduled audit, and add none.
    """
    if not any(gate.versus == "previous" for gate in config.gates):
        return result
    get_run_logger().warning(_NOT_RECORDED.message)
    return result.with_trend(result.trend, (_NOT_RECORDED,))
