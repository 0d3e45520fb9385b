"""summary.md: short enough for a pull-request comment, a job summary or a Prefect artifact."""

import re
from collections.abc import Iterator, Sequence

from evalsteps.reports import content
from evalsteps.reports.content import TextTable
from evalsteps.result import Result
from evalsteps.support.words import one_line

_SIGNS = {"pass": "✅", "warn": "⚠️", "skipped": "➖"}
MOST_ITEMS, LONGEST_TEXT = 20, 600  # GitHub takes 65,536 characters


def escaped(text: str) -> str:
    text = one_line(text)
    text = text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 1] + "…"
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = re.sub(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )", r"\\\g<0>", text)
    # Hosts find mentions, issues and links even in escaped text; a word joiner parts them invisibly.
    return re.sub(r"@(?![0-9.])|(?<![a-z])@|#(?=\d)|:(?=//|[a-z+]\w*:)|\bwww(?=\.)", "\\g<0>\u2060", text)


def markdown(result: Result) -> str:
    return "\n\n".join(_blocks(result)) + "\n"


def _blocks(result: Result) -> Iterator[str]:
    document = result.document
    yield f"## {_SIGNS.get(result.status, '❌')} {escaped(result.name)}: {content.HEADLINES[result.status].lower()}"
    tally = content.tally_of_gates(result)
    yield f"{tally[0].upper()}{tally[1:]}."
    if result.status == "error":
        yield escaped(document["error"])
    if paragraph := content.money_paragraph(result):
        yield " ".join(escaped(sentence) for sentence in re.split(r"(?<=\.) (?=[A-Z])", paragraph))
    yield from _list("Problems", [f"❌ {escaped(each['message'])}" for each in document["problems"]])
    marked = ((content.mark(gate), gate["message"]) for gate in content.gates_in_order(result))
    yield from _list("Gates", [f"{_SIGNS.get(mark, '❌')} **{mark}** {escaped(text)}" for mark, text in marked])
    yield from _table("Money", content.money_table(result))
    yield from _table("Metrics", content.metric_table(result, content.main_metrics(result)))
    yield from _list("Notes", [escaped(note["message"]) for note in document["notes"]])
    yield f"evalsteps {document['version']}, as of {document['as_of']}"


def _list(title: str, items: Sequence[str]) -> Iterator[str]:
    if items:
        more = [f"And {len(items) - MOST_ITEMS:,} more, in result.json."] if len(items) > MOST_ITEMS else []
        yield f"### {title}"
        yield "\n".join(f"- {item}" for item in [*items[:MOST_ITEMS], *more])


def _table(title: str, table: TextTable) -> Iterator[str]:
    if table.rows:
        header, *rows = ("| " + " | ".join(map(escaped, row)) + " |" for row in [table.header, *table.rows])
        yield f"### {title}"
        yield "\n".join([header, "|:--" + "|--:" * (len(table.header) - 1) + "|", *rows])
