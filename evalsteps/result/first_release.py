"""Fills in the fields that the first release did not store, from the titles and messages that it did.

Its wording can no longer change, which makes it safe to read here, and nowhere else.
"""

import re
from collections.abc import Mapping
from typing import Any

Document = Mapping[str, Any]

# What follows the metric in the title of a gate without a name: "savings vs treat_all vs previous worse by ...".
_SIDES_IN_TITLE = re.compile(
    r"(?: vs (?P<baseline>.+?))??"
    r"(?: vs (?P<versus>champion|naive|previous|reference))?"
    r" (?:>=|<=|worse by|better by) "
)
_EXAMPLES_IN_MESSAGE = re.compile(r" \((?:[^()]* )?row \d.*\)")


def upgrade_result(document: Document) -> Document:
    """What is not of the expected shape is left as it is, for decoding to refuse."""
    upgraded = dict(document)
    if isinstance(document.get("problems"), list):
        upgraded["problems"] = [_with_summary(problem) for problem in document["problems"]]
    if isinstance(document.get("trend"), list):
        upgraded["trend"] = [upgrade_run(run) for run in document["trend"]]
    return upgraded


def upgrade_run(run: Any) -> Any:
    """An entry.json, or a run of a trend."""
    match run:
        case {"gates": list(gates)}:
            return {**run, "gates": [_with_sides(gate) for gate in gates]}
    return run


def _with_sides(gate: Any) -> Any:
    match gate:
        case {"name": str(title), "metric": str(metric)} if "versus" not in gate:
            if sides := _SIDES_IN_TITLE.match(title.removeprefix(metric)):
                return {**gate, **sides.groupdict()}
    return gate


def _with_summary(problem: Any) -> Any:
    match problem:
        case {"message": str(message), "examples": [_, *_]} if "summary" not in problem:
            return {**problem, "summary": _EXAMPLES_IN_MESSAGE.sub("", message)}
    return problem
