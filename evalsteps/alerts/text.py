"""What an alert says. Chat services read their own markup into plain text, so what comes from data is defused."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from evalsteps.result import BaseResult
from evalsteps.result.causes_text import has_cause, leading_cause
from evalsteps.support.words import counted, one_line

_HEADLINES = {
    "pass": ("all clear", "success"),
    "warn": ("warning", "warning"),
    "fail": ("failed", "failure"),
    "invalid": ("invalid data", "failure"),
    "error": ("could not run", "failure"),
}
_LOOKALIKES = str.maketrans("<>*`~|&", "‹›∗ˋ∼¦＆")
_COMPARISON = re.compile(r"( [<>]=? )")  # between spaces these open no tag or mention, and a rule needs them
_ADDRESS = re.compile(r"(?<!\S)(https?://[\w./:%#?=&+~-]+)(?!\S)", re.ASCII)
MOST_LINES = 10
LINE_LENGTH = 400
NAME_LENGTH = 100

TitledText = tuple[str, str]  # a title and a body


@dataclass(frozen=True)
class Message:
    audit: str
    as_of: str
    headline: str
    kind: str  # Apprise's notify type
    causes: Sequence[str]
    report: str | None
    why: str = ""  # the leading cause that [explain] found
    days: str = ""  # whose rows were judged
    runbook: str = ""

    @property
    def is_all_clear(self) -> bool:
        return self.kind == "success"


def message_for(result: BaseResult, report: str | None, failures: Sequence[BaseResult] = ()) -> Message:
    """`failures` come first, since the report does not have them. A pass that left no record is no all-clear."""
    status = "error" if failures and result.status == "pass" else result.status
    causes = [cause for failure in failures for cause in failure.causes]
    causes += [result.reason] if result.status == "error" else result.causes_without_cells
    why = leading_cause(result) if result.breaches and has_cause(result) else ""
    headline, kind = _HEADLINES[status]
    causes = causes or [result.reason]
    return Message(
        result.name, result.as_of, headline, kind, causes, report, why, _days(result), result.settings.runbook
    )


def as_still_open(all_clear: Message) -> Message:
    """The message for a receiver that heard of a breach, whose gate is now skipped."""
    cause = "A gate that was breached is now waived or waits for labels, so it has not recovered."
    return replace(all_clear, headline="still open", kind="warning", causes=[cause, *all_clear.causes])


def _days(result: BaseResult) -> str:
    window, recent = result.window, result.recent_window
    if window is None or window.last is None:
        return ""
    return f"Rows {window.days}" + (f", and for what needs no labels, {recent.days}." if recent else ".")


def texts_within(message: Message, fits: Callable[[str, str], bool], title_length: int) -> list[TitledText]:
    """What to offer a service, in turn, until it takes one: as a rule, only the fullest text that fits.

    The link is never cut. One that leaves no room goes over the limit, and a text without it follows.
    """
    title = _title(message, title_length)
    for body in _bodies(message):
        for text in ((title, body), ("", body)):  # the body repeats the title
            if fits(*text):
                return [text]
    too_long = ("", body)
    return (
        [too_long, *texts_within(replace(message, report=None), fits, title_length)] if message.report else [too_long]
    )


def size(text: str) -> int:
    """The size in bytes. Some services count bytes and others characters, and bytes are never the fewer."""
    return len(text.encode(errors="replace"))


def _title(message: Message, length: int) -> str:
    """`length` is 0 where a title has no field of its own."""
    room = length - len(f"evalsteps:  {message.headline}") if length > 0 else NAME_LENGTH
    return f"evalsteps: {_cut(message.audit, min(room, NAME_LENGTH))} {message.headline}"


def _bodies(message: Message) -> Iterator[str]:
    """The message's possible bodies, from the longest to the shortest."""
    causes = message.causes
    link = [f"Report: {one_line(message.report)}"] if message.report else []

    def body(headline: str, shown: int, length: int = LINE_LENGTH, context: Sequence[str] = ()) -> str:
        lines = [headline, *(f"- {_cut(cause, length)}" for cause in causes[:shown])]
        if shown < len(causes) and not message.is_all_clear:
            lines.append(f"And {len(causes) - shown:,} more." if shown else f"{counted(len(causes), 'cause')}.")
        lines += [_cut(sentence, LINE_LENGTH) for sentence in context if sentence]
        if context and message.runbook and not message.is_all_clear:
            lines.append(f"Runbook: {_with_links(message.runbook[:LINE_LENGTH])}")
        return "\n".join(lines + link)

    headline = f"The audit {_cut(message.audit, LINE_LENGTH)}, as of {message.as_of}: {message.headline}."
    for shown in range(min(len(causes), MOST_LINES), 0, -1):
        yield body(headline, shown, context=[message.why, message.days])
    for length in range(LINE_LENGTH, 0, -40):
        yield body(headline, 1, length)
    yield body(headline, 0)
    for length in (NAME_LENGTH, 50, 20):
        yield body(f"{_cut(message.audit, length)}: {message.headline}.", 0)


def _with_links(text: str) -> str:
    """The config's own text, whose plain web addresses stay whole."""
    pieces = _ADDRESS.split(one_line(text))
    return " ".join(filter(None, (piece if at % 2 else inert(piece).strip() for at, piece in enumerate(pieces))))


def _cut(text: str, length: int) -> str:
    text = inert(text)
    return text if len(text) <= length else text[: max(length - 3, 0)] + "..."


def inert(text: str) -> str:
    """Text that reads the same, but mentions no one, links nowhere and starts no markup or header."""
    pieces = _COMPARISON.split(one_line(text))
    text = "".join(piece if at % 2 else piece.translate(_LOOKALIKES) for at, piece in enumerate(pieces))
    text = re.sub(r"(?<![a-z])@|@(?![0-9.])", "＠", text)  # lift@0.1 keeps its own
    text = re.sub(r"(?<![^\W_])_|_(?![^\W_])", "＿", text)
    return text.replace("](", "] (").replace("://", ": //").replace("=?", "= ?")
