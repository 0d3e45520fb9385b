"""pandera schemas for predictions, built from column names. They work without the rest of evalsteps."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalsteps.schemas.problems import Example, Problem

if TYPE_CHECKING:
    from evalsteps.schemas.failures import find_problems
    from evalsteps.schemas.predictions import binary_schema, multiclass_schema, regression_schema

__all__ = ["Example", "Problem", "binary_schema", "find_problems", "multiclass_schema", "regression_schema"]


def __getattr__(name: str) -> Any:
    # pandera takes a second to import, and opening a stored result, which holds problems, needs none of it.
    if name not in __all__:
        raise AttributeError(f"module 'evalsteps.schemas' has no attribute {name!r}")
    module = "failures" if name == "find_problems" else "predictions"
    return getattr(import_module(f"evalsteps.schemas.{module}"), name)
