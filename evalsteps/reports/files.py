"""The files of a run. Each appears whole or not at all, and result.json first."""

from collections.abc import Iterator
from pathlib import Path

from evalsteps.result import BaseResult, to_json
from evalsteps.support.files import atomically, write_atomically, writing_to

RESULT = "result.json"
REPORT = "report.html"
SUMMARY = "summary.md"
JUNIT = "junit.xml"
WORKBOOK = "report.xlsx"  # of a campaign
NAMES = (RESULT, REPORT, SUMMARY, JUNIT, WORKBOOK)


def render(result: BaseResult) -> Iterator[tuple[str, bytes]]:
    """Yields the reports one at a time, so that a fault in drawing charts cannot cost the verdict."""
    from evalsteps.reports.html import html
    from evalsteps.reports.junit import junit
    from evalsteps.reports.markdown import markdown

    for name, write in ((RESULT, to_json), (SUMMARY, markdown), (JUNIT, junit), (REPORT, html)):
        yield name, write(result).encode(errors="replace")
    if result.settings.campaign:
        from evalsteps.reports.workbook import workbook

        yield WORKBOOK, workbook(result)


def clear(folder: Path) -> None:
    """Removes an earlier run's files, so that a stale pass never survives, and proves the folder writable."""
    with writing_to(folder):
        for name in NAMES:
            (folder / name).unlink(missing_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        with atomically(folder / RESULT, keep=False) as trial:
            trial.write_bytes(b"{}")


def write_reports(result: BaseResult, folder: Path | None) -> dict[str, bytes]:
    files = {}
    for name, content in render(result):
        files[name] = content
        if folder is not None:
            with writing_to(folder):
                write_atomically(folder / name, content)
    return files
