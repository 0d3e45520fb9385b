"""pandera schemas for predictions, built from column names. They work without the rest of evalsteps."""

from evalsteps.schemas.predictions import binary_schema, multiclass_schema, regression_schema
from evalsteps.schemas.problems import Example, Problem, find_problems

__all__ = ["Example", "Problem", "binary_schema", "find_problems", "multiclass_schema", "regression_schema"]
