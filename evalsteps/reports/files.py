"""The four files of a run. Each appears whole or not at all, and result.json first."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalsteps.errors import RunError
from evalsteps.result import Result, to_json

RESULT, REPORT, SUMMARY, JUNIT = NAMES = ("result.json", "report.html", "summary.md", "junit.xml")


def render(result: Result) -> Iterator[tuple[str, bytes]]:
    """One at a time, so that a fault in drawing charts cannot cost the verdict."""
    from evalsteps.reports.html import html
    from evalsteps.reports.junit import junit
    from evalsteps.reports.markdown import markdown

    for name, write in ((RESULT, to_json), (SUMMARY, markdown), (JUNIT, junit), (REPORT, html)):
        yield name, write(result).encode(errors="replace")


def clear(folder: Path) -> None:
    """Removes an earlier run's files, so that a stale pass never survives, and proves the folder writable."""
    with naming(folder):
        for name in NAMES:
            (folder / name).unlink(missing_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        with atomically(folder / RESULT, keep=False) as trial:
            trial.write_bytes(b"{}")


def write_reports(result: Result, folder: Path | None) -> dict[str, bytes]:
    files = {}
    for name, content in render(result):
        files[name] = content
        if folder is not None:
            with naming(folder):
                write_atomically(folder / name, content)
    return files


def write_atomically(path: Path, content: bytes) -> None:
    with atomically(path) as partial, partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def atomically(path: Path, keep: bool = True) -> Iterator[Path]:
    """A path to write to, which becomes `path` if all goes well."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        if keep:
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def naming(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot write to {target}: {error.strerror or error}") from None
