"""The step that stops a user's own training flow."""

from typing import Any

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.states import Failed

from evalsteps.config import read_config
from evalsteps.flows.server import some_server
from evalsteps.flows.steps import as_task, leave_artifact
from evalsteps.pipeline.steps import run_steps
from evalsteps.result import Rejected, Result


def quality_gate(config: Any, data: Any = None) -> Result:
    """Evaluates `data` and leaves the artifact. Returns the Result, or raises GateFailed or InvalidData with it.

    `config` is a path, a dict or a `Config`. Nothing is added to the history, and no one is alerted.
    """
    checked = read_config(config)
    results = []  # goes around Prefect, which would walk through a returned value

    def gate() -> Any:
        result = run_steps(checked, data, step=as_task)
        results.append(result)
        leave_artifact(result)
        try:
            result.raise_for_status()
        except Rejected as rejected:
            return Failed(message=result.reason, data=rejected)
        return None

    with some_server():
        Task(gate, name="quality gate", cache_policy=NO_CACHE, persist_result=False, retries=0)()
    results[0].raise_for_status()
    return results[0]
