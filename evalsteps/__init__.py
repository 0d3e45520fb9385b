"""The validation step of a data pipeline: metrics, cost-matrix savings and gates for a model's predictions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalsteps.public_result import GateFailed, InvalidData, Result
from evalsteps.support.errors import ConfigError, EvalstepsError, RunError
from evalsteps.version import VERSION as __version__

if TYPE_CHECKING:
    from evalsteps.config import Config
    from evalsteps.pipeline.backtest import backtest
    from evalsteps.pipeline.steps import evaluate

__all__ = [
    "Config",
    "ConfigError",
    "EvalstepsError",
    "GateFailed",
    "InvalidData",
    "Result",
    "RunError",
    "__version__",
    "backtest",
    "evaluate",
]
_HOMES = {"Config": "config", "backtest": "pipeline.backtest", "evaluate": "pipeline.steps"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `evalsteps --help` and a wrong config answer at once.
    if name in ("flows", "schemas"):
        return import_module(f"evalsteps.{name}")
    if name in _HOMES:
        return getattr(import_module(f"evalsteps.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'evalsteps' has no attribute {name!r}")
