"""What an alert says. Chat services read their own markup into plain text, so what comes from data is defused."""

import re
from dataclasses import dataclass

from evalsteps.result import Result
from evalsteps.support.words import one_line

_HEADLINES = {
    "pass": ("all clear", "success"),
    "warn": ("warning", "warning"),
    "fail": ("failed", "failure"),
    "invalid": ("invalid data", "failure"),
    "error": ("could not run", "failure"),
}
_LOOKALIKES = str.maketrans("<>*`~|&", "‹›∗ˋ∼¦＆")
MOST_LINES = 10
LINE_LENGTH = 400


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    kind: str  # Apprise's notify type


def message_for(result: Result, report: str | None) -> Message:
    headline, kind = _HEADLINES[result.status]
    causes = result.causes
    if result.status == "error" or not causes:
        causes = [result.reason]
    lines = [f"The audit {inert(result.name)}, as of {result.as_of}: {headline}."]
    lines += [f"- {inert(cause[:LINE_LENGTH])}" for cause in causes[:MOST_LINES]]
    if len(causes) > MOST_LINES:
        lines.append(f"And {len(causes) - MOST_LINES:,} more.")
    if report:
        lines.append(f"Report: {one_line(report)}")
    return Message(f"evalsteps: {inert(result.name[:100])} {headline}", "\n".join(lines), kind)


def inert(text: str) -> str:
    """Reads the same, but mentions no one, links nowhere and starts no markup or header."""
    text = one_line(text).replace(">=", "≥").replace("<=", "≤").translate(_LOOKALIKES)
    text = re.sub(r"(?<![a-z])@|@(?![0-9.])", "＠", text)  # lift@0.1 keeps its own
    text = re.sub(r"(?<![^\W_])_|_(?![^\W_])", "＿", text)
    return text.replace("](", "] (").replace("://", ": //").replace("=?", "= ?")
