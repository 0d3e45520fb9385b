"""A run's deadline, from `timeout` under [schedule]."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from evalsteps.config import Config
from evalsteps.config.spans import seconds
from evalsteps.support.errors import RunError
from evalsteps.support.time_limit import time_limit


def deadline_of(config: Config, when_stuck: Callable[[RunError], None]) -> AbstractContextManager[None]:
    """Holds the work to the config's time limit, and raises RunError past it.

    `when_stuck` gets that error, in another thread, if the work cannot be interrupted.
    """
    span = config.schedule.timeout
    error = RunError(f"the run was stopped after {span}, the timeout under [schedule]", code="timed_out")
    return time_limit(seconds(span), error, lambda: when_stuck(error))
