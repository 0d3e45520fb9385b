"""The commands that end in a verdict: where results become output and exit codes."""

import datetime
import os
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

from evalsteps.cli import abandon_stdout, quick_imports
from evalsteps.public_result import Rejected, Result, Unfinished
from evalsteps.reports.files import REPORT, clear, write_reports
from evalsteps.result import to_json
from evalsteps.support.errors import EXIT_CODES, ConfigError, EvalstepsError, RunError
from evalsteps.support.words import one_line


def check(
    path: Path, data: str | None, out: Path | None, as_of: datetime.date | None, as_json: bool, verbose: bool = False
) -> int:
    if out:
        clear(out)
    with quick_imports():
        from evalsteps.config import read_config

    config, stdout = read_config(path), sys.stdout

    def give_up(error: RunError) -> None:
        with redirect_stdout(stdout):
            _report_error(Result.of_error(config.name, error, as_of), out, as_json)
        stdout.flush()
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(EXIT_CODES["error"])

    try:
        with quick_imports():
            from evalsteps.pipeline.deadline import deadline_of
            from evalsteps.pipeline.steps import run_steps
        with deadline_of(config, give_up), redirect_stdout(sys.stderr):  # a user's schema may print
            result = run_steps(config, data, as_of)
    except Exception as error:
        if not isinstance(error, ConfigError):
            _report_error(Result.of_error(config.name, error, as_of), out, as_json)
        raise
    if out:
        from evalsteps.history.runs import History
        from evalsteps.history.trend import with_trend

        result = with_trend(result, History.of(config))
        write_reports(result, out)
    return _show(result, out, as_json, verbose)


def run(
    path: Path, data: str | None, out: Path | None, as_of: datetime.date | None, as_json: bool, verbose: bool = False
) -> int:
    with quick_imports():
        from evalsteps.flows.launch import launch

    try:
        with redirect_stdout(sys.stderr):
            result = launch(path, data, out, as_of)
    except Rejected as rejected:
        result = rejected.result
    except Unfinished as error:
        if error.result.status != "error" or as_json:
            _show(error.result, None, as_json, verbose)
        raise
    return _show(result, out, as_json, verbose)


def _report_error(result: Result, out: Path | None, as_json: bool) -> None:
    with suppress(EvalstepsError):
        if out:
            write_reports(result, out)
    if as_json:
        sys.stdout.write(to_json(result))


def _show(result: Result, out: Path | None, as_json: bool, verbose: bool) -> int:
    try:
        _print(result, out, as_json, verbose)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough, as `head` does, and the verdict stands
        abandon_stdout()
    return EXIT_CODES[result.status]


def _print(result: Result, out: Path | None, as_json: bool, verbose: bool) -> None:
    if as_json:
        sys.stdout.write(to_json(result))
        print(f"{result.status}: {result.reason}", file=sys.stderr)
    else:
        from evalsteps.reports.terminal import show

        show(result, sys.stdout, verbose)
        if out:
            print(f"\nReport: {one_line(str(out / REPORT))}")
