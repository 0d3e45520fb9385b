"""What can go wrong, and the exit code of each."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalsteps.result import Result

EXIT_CODES = {"pass": 0, "warn": 0, "fail": 1, "invalid": 3, "error": 4}
EXIT_USAGE = 2


class EvalstepsError(Exception):
    """Base of the errors that evalsteps raises on purpose."""


class ConfigError(EvalstepsError):
    """The config is wrong."""


class RunError(EvalstepsError):
    """The run could not be done: a service is unreachable, or a file cannot be written."""


class PassingFault(RunError):
    """A fault that may be gone on the next try."""


class Unfinished(RunError):
    """The verdict was reached, but a report, the history or an alert did not get it."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message, result)
        self.result = result

    def __str__(self) -> str:
        return str(self.args[0])


class Rejected(EvalstepsError):
    """The evaluation ended, and did not pass."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return self.result.reason


class GateFailed(Rejected):
    """A gate of severity `fail` is breached. The figures are in `.result`."""


class InvalidData(Rejected):
    """The data is missing, empty or breaks the schema. The problems are in `.result`."""


def missing_extra(purpose: str, extra: str) -> RunError:
    return RunError(
        f'{purpose} needs the "{extra}" extra. In a clone of evalsteps, run: pip install ".[{extra}]" '
        f'(from a git URL: pip install "evalsteps[{extra}] @ git+URL")'
    )
