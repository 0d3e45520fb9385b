"""The Prefect flow `audit`, and the step `quality_gate` for a flow of your own."""

import os

# Prefect reports usage from its import on, unless told not to.
_was_silent = "DO_NOT_TRACK" in os.environ
os.environ.setdefault("DO_NOT_TRACK", "1")

from evalsteps.flows.audit_flow import audit  # noqa: E402
from evalsteps.flows.gate_task import quality_gate  # noqa: E402
from evalsteps.flows.server import wants_analytics  # noqa: E402

if not wants_analytics():
    os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
elif not _was_silent:
    del os.environ["DO_NOT_TRACK"]

__all__ = ["audit", "quality_gate"]
