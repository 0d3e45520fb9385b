"""What can go wrong before there is a verdict, and the exit code of each outcome."""

EXIT_CODES = {"pass": 0, "warn": 0, "fail": 1, "invalid": 3, "error": 4}
EXIT_USAGE = 2


class EvalstepsError(Exception):
    """Base of the errors that evalsteps raises on purpose."""


class ConfigError(EvalstepsError):
    """The config is wrong."""


class RunError(EvalstepsError):
    """The run could not be done: a service is unreachable, or a file cannot be written.

    `code` names the kind of fault. Unlike the message it is the same in every run, so alerts go by it.
    """

    def __init__(self, *args: object, code: str = "run_failed") -> None:
        super().__init__(*args)
        self.code = code


class TransientError(RunError):
    """A fault that may be gone on the next try."""


def file_changed(location: str) -> RunError:
    return RunError(f"{location} changed while it was being read; run again once it is complete", code="file_changed")


def missing_extra(purpose: str, extra: str) -> RunError:
    return RunError(
        f'{purpose} needs the "{extra}" extra. In a clone of evalsteps, run: pip install ".[{extra}]" '
        f'(from a git URL: pip install "evalsteps[{extra}] @ git+URL")',
        code="missing_extra",
    )
