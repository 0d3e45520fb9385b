"""From estimates and limits to verdicts. Nothing passes on evidence that is missing, thin or undefined."""

from evalsteps.gates.judge import judge

__all__ = ["judge"]
