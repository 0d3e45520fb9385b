"""The pipeline's steps as Prefect tasks, and what a run leaves in Prefect."""

import logging
import re
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from prefect import Task, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Failed

from evalsteps.public_result import Result
from evalsteps.reports.markdown import markdown
from evalsteps.support.bad_data import BadData
from evalsteps.support.errors import EvalstepsError, TransientError
from evalsteps.support.words import one_line

Output = TypeVar("Output")
RETRY_SECONDS = [2.0, 6.0]


def as_task(name: str, work: Callable[[], Output]) -> Output:
    """What steps pass on goes around Prefect, which would otherwise walk through it, hash it or store it."""
    outcome: dict[str, Any] = {}

    def step() -> State[Any] | None:
        outcome.clear()
        try:
            outcome["value"] = work()
        except Exception as error:
            outcome["error"] = error
            if isinstance(error, TransientError):
                raise TransientError(_state_message(error), code=error.code) from None
            return Failed(message=_state_message(error))
        return None

    task = Task(
        step,
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS) if name == "load" else 0,
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=lambda task, task_run, state: isinstance(outcome.get("error"), TransientError),
    )
    state = task(return_state=True)
    if "error" in outcome:
        raise outcome["error"]
    state.result()
    value: Output = outcome["value"]
    return value


def _state_message(error: Exception) -> str:
    """Prefect stores it, and only our own messages are known to quote no cell."""
    is_ours = isinstance(error, BadData | EvalstepsError)
    return one_line(str(error)) if is_ours else f"an unexpected {type(error).__name__}"


def log_bug(error: Exception) -> None:
    """Prefect's log gets where it happened. Its message stays on standard error."""
    traceback.print_exception(error)
    place = "".join(traceback.format_tb(error.__traceback__))
    get_run_logger().error("This is a bug in evalsteps: %s at\n%s", _state_message(error), place)


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:100] or "evaluation"


def leave_artifact(result: Result) -> None:
    create_markdown_artifact(markdown(result), key=slug(result.name), description=f"evalsteps: {result.status}")
    level = logging.INFO if result.status == "pass" else logging.WARNING
    get_run_logger().log(level, "%s: %s", result.status, result.reason_without_cells)
