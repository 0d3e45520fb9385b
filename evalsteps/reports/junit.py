"""junit.xml: a test case for the data, and one for each gate and slice. It is never an empty green suite."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalsteps.reports.content import gate_label, mark
from evalsteps.result import Result
from evalsteps.support.words import one_line


def junit(result: Result) -> str:
    document, name = result.document, one_line(result.name)
    suites = Element("testsuites", name="evalsteps")
    suite = SubElement(suites, "testsuite", name=name, timestamp=document["created"][:19], time="0")
    seen: Counter[str] = Counter()

    def case(title: str, outcome: str | None, message: str) -> None:
        # GitLab shows only the first of several cases with one name.
        seen[title] += 1
        title += f" ({seen[title]})" if seen[title] > 1 else ""
        element = SubElement(suite, "testcase", classname=f"evalsteps.{name}", name=one_line(title), time="0")
        detail = SubElement(element, outcome or "system-out", {"message": one_line(message)} if outcome else {})
        # Jenkins and GitLab take [[ATTACHMENT|path]] in this text for an order.
        detail.text = one_line(message).replace("[[", "[ [")

    for problem in document["problems"]:
        case(f"the data is valid{f': {column}' if (column := problem['column']) else ''}", "error", problem["message"])
    if result.status == "error":
        case("the run is done", "error", document["error"])
    for gate in document["gates"]:
        # A warning must not turn a build red, and must not look like a pass either.
        outcome = {"fail": "failure", "pass": None}.get(mark(gate), "skipped")
        case(gate_label(gate), outcome, f"Warning: {gate['message']}" if mark(gate) == "warn" else gate["message"])
    if not len(suite):
        case("gates", "skipped", "The data is valid, but the config has no gates.")
    counts = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (suites, suite):
        element.set("tests", str(len(suite)))
        element.attrib |= {key: str(len(suite.findall(f"testcase/{tag}"))) for key, tag in counts.items()}
    indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(suites, encoding="unicode")}\n'
