"""summary.md, for a pull-request comment, a job summary or a Prefect artifact: short, and without examples of cells."""

import re
from collections.abc import Iterator, Sequence

from evalsteps.reports.drawing.labels import short
from evalsteps.reports.drawing.tables import TextTable
from evalsteps.reports.leads import lead_for
from evalsteps.reports.sections import (
    causes,
    drift,
    gates,
    leaderboard,
    model,
    money,
    money_text,
    request,
    trial,
    verdict,
)
from evalsteps.result import BaseResult
from evalsteps.result.causes_text import leading_cause
from evalsteps.result.condensed import condensed, each_gates_worst_first
from evalsteps.result.remarks import caveats_of

_SIGNS = {"pass": "✅", "warn": "⚠️", "skipped": "➖", "fail": "❌", "invalid": "❌", "error": "❌"}
# GitHub takes 65,536 characters.
MOST_ITEMS = 20
LONGEST_TEXT = 600


def escaped(text: str) -> str:
    text = short(text, LONGEST_TEXT)
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = re.sub(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )", r"\\\g<0>", text)
    # Hosts find mentions, issues and links even in escaped text; a word joiner parts them invisibly.
    return re.sub(r"@(?![0-9.])|(?<![a-z])@|#(?=\d)|:(?=//|[a-z+]\w*:)|\bwww(?=\.)", "\\g<0>\u2060", text)


def markdown(result: BaseResult) -> str:
    return "\n\n".join(_blocks(result)) + "\n"


def _blocks(result: BaseResult) -> Iterator[str]:
    yield f"## {_SIGNS[verdict.tone(result)]} {escaped(result.name)}: {verdict.headline(result).lower()}"
    yield escaped(lead_for(result).sentence(result))
    if result.candidates:
        yield escaped(leaderboard.choice(result))
    if cause := leading_cause(result):
        yield escaped(cause)
    if result.recent_window:
        yield " ".join(f"{sentence}." for sentence in verdict.windows(result))
    if result.error is not None:
        yield escaped(result.error)
    yield from _list("Problems", [f"❌ {escaped(problem.without_cells)}" for problem in result.problems])
    verdicts = each_gates_worst_first(gates.by_mark(condensed(result.gates)), MOST_ITEMS)
    lines = [f"{_SIGNS[each.mark]} **{each.mark}** {escaped(each.with_its_remarks)}" for each in verdicts]
    yield from _list("Gates", lines)
    yield from _table("Candidates", leaderboard.table(result))
    if sentences := money_text.sentences(result):
        yield " ".join(escaped(sentence) for sentence in sentences)  # one by one, so that a long one cuts off no other
    yield from _table("Segments", causes.segment_table(result))
    for title, table in trial.tables(result) or request.request_tables(result):
        yield from _table(title, table)
    yield from _table("Money", money.comparison_table(result))
    yield from _table("Metrics", model.main_table(result))
    yield from _table("Drift", drift.leading_table(result))
    caveats = caveats_of(result.gates)
    notes = [note.without_cells for note in result.notes if not any(note.without_cells in each for each in caveats)]
    yield from _list("Notes", [escaped(text) for text in [*caveats, *notes]])
    yield f"evalsteps {result.version}, as of {result.as_of}"


def _list(title: str, items: Sequence[str]) -> Iterator[str]:
    if not items:
        return
    shown = list(items[:MOST_ITEMS])
    if len(items) > MOST_ITEMS:
        shown.append(f"And {len(items) - MOST_ITEMS:,} more, in result.json.")
    yield f"### {title}"
    yield "\n".join(f"- {item}" for item in shown)


def _table(title: str, table: TextTable) -> Iterator[str]:
    if not table.rows:
        return
    alignment = "|:--" + "|--:" * (len(table.header) - 1) + "|"
    rows = [_table_row([cell.text for cell in row]) for row in table.rows]
    yield f"### {title}"
    yield "\n".join([_table_row(table.header), alignment, *rows])


def _table_row(texts: Sequence[str]) -> str:
    return "| " + " | ".join(escaped(text) for text in texts) + " |"
