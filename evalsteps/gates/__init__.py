"""From estimates and limits to verdicts. Nothing passes on evidence that is missing, thin, undefined or doubted."""

from evalsteps.gates.comparators import Context
from evalsteps.gates.every_column import judge_classes, judge_columns
from evalsteps.gates.judge import judge_gate
from evalsteps.gates.names import Names

__all__ = ["Context", "Names", "judge_classes", "judge_columns", "judge_gate"]
