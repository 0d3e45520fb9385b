"""The command line. Exit 1 means a breached gate and nothing else, so every other way out is caught here."""

import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

from evalsteps.support.errors import EXIT_CODES, EXIT_USAGE, ConfigError, EvalstepsError
from evalsteps.support.words import one_line

_SIGNAL_EXIT = 128  # plus the signal's number, as shells have it


def main() -> None:
    # An exception unwinds the stack, which stops child processes and removes partial files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_SIGNAL_EXIT + number))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.exit(run_command(sys.argv[1:]))


def run_command(arguments: list[str]) -> int:
    try:
        code = _dispatch(arguments)
        sys.stdout.flush()
        return code
    except EvalstepsError as error:
        for line in f"Error: {error}".split("\n"):
            _say(one_line(line))
        return EXIT_USAGE if isinstance(error, ConfigError) else EXIT_CODES["error"]
    except KeyboardInterrupt:
        _say("Interrupted.")
        return _SIGNAL_EXIT + signal.SIGINT
    except SystemExit as stop:
        # Only a signal's code is kept. A user's schema that calls exit(0) must not pass the gate.
        if isinstance(stop.code, int) and stop.code > _SIGNAL_EXIT:
            return stop.code
    except OSError as error:
        abandon_stdout()
        _say(f"Error: {error}")
    except MemoryError:
        _say("Error: out of memory. With exact = true under [compute], memory grows with the rows.")
    except BaseException:
        _say(f"{traceback.format_exc()}Error: this is a bug in evalsteps.")
    return EXIT_CODES["error"]


def abandon_stdout() -> None:
    """Python flushes once more on the way out, and would change the exit code if that failed."""
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def quick_imports() -> Iterator[None]:
    """Imports make many objects and no garbage, so looking for some only takes time: a quarter of a small check's."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _dispatch(arguments: list[str]) -> int:
    import click

    from evalsteps.cli.commands import commands

    try:
        with commands.make_context("evalsteps", list(arguments)) as context:
            return int(commands.invoke(context) or 0)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        error.show()
        _remove_stale_reports(arguments)
        return EXIT_USAGE


def _remove_stale_reports(arguments: list[str]) -> None:
    """A mistake elsewhere in the command must not leave an earlier pass in --out."""
    from evalsteps.reports.files import clear

    if not arguments or arguments[0] not in ("check", "run"):
        return
    words = []
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("--out=") else [argument]
    for option, folder in pairwise(words):
        if option == "--out" and os.path.isdir(folder):
            clear(Path(folder))


def _say(text: str) -> None:
    with suppress(OSError):
        print(text, file=sys.stderr)
