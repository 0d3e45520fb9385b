"""junit.xml: a test case for the data, and one for each gate and slice. It is never an empty green suite."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalsteps.result import BaseResult
from evalsteps.result.remarks import in_full
from evalsteps.result.rows import Verdict
from evalsteps.support.words import one_line, slice_name


@dataclass(frozen=True)
class _Case:
    title: str
    outcome: Literal["failure", "error", "skipped"] | None  # None for a pass
    message: str


def junit(result: BaseResult) -> str:
    name = one_line(result.name)
    cases = _cases(result)
    outcomes = Counter(case.outcome for case in cases)
    totals = {"tests": str(len(cases)), "failures": str(outcomes["failure"]), "errors": str(outcomes["error"])}
    suites = Element("testsuites", {"name": "evalsteps", **totals})  # Jenkins' xUnit refuses `skipped` here
    totals["skipped"] = str(outcomes["skipped"])
    suite = SubElement(suites, "testsuite", {"name": name, "timestamp": result.created[:19], "time": "0", **totals})
    seen: Counter[str] = Counter()
    for case in cases:
        # GitLab shows only the first of several cases with one name.
        seen[case.title] += 1
        title = case.title if seen[case.title] == 1 else f"{case.title} ({seen[case.title]})"
        element = SubElement(suite, "testcase", classname=f"evalsteps.{name}", name=one_line(title), time="0")
        element.append(_detail(case))
    indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(suites, encoding="unicode")}\n'


def _cases(result: BaseResult) -> list[_Case]:
    cases = []
    for problem in result.problems:
        title = f"the data is valid: {problem.column}" if problem.column else "the data is valid"
        cases.append(_Case(title, "error", problem.message))
    if result.status == "error":
        cases.append(_Case("the run is done", "error", result.error or ""))
    cases += [_gate_case(verdict) for verdict in result.gates]
    return cases or [_Case("gates", "skipped", "The data is valid, but the config has no gates.")]


def _gate_case(verdict: Verdict) -> _Case:
    title = verdict.name if verdict.column is None else f"{verdict.name}: {verdict.column}"
    if verdict.slice:
        title += f" [{slice_name(verdict.slice)}]"
    (message,) = in_full([verdict])  # each case is read by itself
    match verdict.mark:
        case "pass":
            return _Case(title, None, message)
        case "fail":
            return _Case(title, "failure", message)
        case "warn":  # must not turn a build red, and must not look like a pass either
            return _Case(title, "skipped", f"Warning: {message}")
        case "skipped":
            return _Case(title, "skipped", message)


def _detail(case: _Case) -> Element:
    message = one_line(case.message)
    detail = Element(str(case.outcome), message=message) if case.outcome else Element("system-out")
    # Jenkins and GitLab take [[ATTACHMENT|path]] in this text for an order.
    detail.text = message.replace("[[", "[ [")
    return detail
