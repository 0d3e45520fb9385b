"""From estimates and limits to verdicts. Nothing passes on evidence that is missing, thin or undefined."""

from evalsteps.gates.comparators import OtherRuns
from evalsteps.gates.judge import judge_gate

__all__ = ["OtherRuns", "judge_gate"]
