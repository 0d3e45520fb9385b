"""Each kind of run, in each report; the page in a real browser."""

import json
import re
import sys
from functools import cache
from xml.etree import ElementTree

import polars as pl
import pytest
from markdown_it import MarkdownIt

from evalsteps import Result, RunError, evaluate
from evalsteps.reports.drawing.numbers import rounded
from evalsteps.reports.files import write_reports
from evalsteps.reports.terminal import show

from helpers import COSTS, binary, cells, multiclass, regression, settings

pytestmark = pytest.mark.xdist_group("reports")
HOSTILE = '<script>alert(1)</script><img src=x>|**b** [a](http://x.invalid) @team "\x1b[31m]]>' + "W" * 100
CAMPAIGN = {"currency": "EUR", "value": "fee", "offer": "0.2 * fee", "acceptance": 0.6, "budget": 9000}
CHAMPION = {"score": "old", "threshold": 0.3}


def gate(metric, limit, **more):
    return {"metric": metric, "min": limit, **more}


RUNS = {
    "campaign": lambda: (
        binary(3000),
        settings({"slices": ["tier"]}, campaign=CAMPAIGN, champion=CHAMPION, gates=[gate("savings", 0)]),
    ),
    "failing": lambda: (
        binary(),
        settings(
            costs=COSTS,
            gates=[gate("roc_auc", 0.5), gate("recall", 0.99, by="tier"), gate("f1", 0.99, severity="warn")],
        ),
    ),
    "invalid": lambda: (binary().with_columns(p=pl.lit(HOSTILE)), settings(gates=[gate("f1", 0)])),
    "one class": lambda: (cells(tn=1), settings(costs={"fn": 1}, gates=[gate("roc_auc", 0.5)])),
    "multiclass": lambda: (
        multiclass(),
        settings(task="multiclass", champion={"prediction": "old"}, costs={"matrix": {"cat": {"dog": 5}}}),
    ),
    "many classes": lambda: (
        binary(3000).with_columns(y=pl.format("c{}", pl.col("id") % 300), old=pl.format("c{}", pl.col("id") % 299)),
        settings(task="multiclass", model={"prediction": "old"}),
    ),
    "regression": lambda: (
        regression(),
        settings({"slices": ["tier"]}, task="regression", champion={"prediction": "old"}, gates=[gate("r2", 0.5)]),
    ),
    "many slices": lambda: (
        binary(40_000).with_columns(store=pl.col("id") % 1000),
        settings(costs=COSTS, champion=CHAMPION, gates=[gate("roc_auc", 0.7, by="store")]),
    ),
    "hostile slices": lambda: (
        binary().with_columns(pl.col("tier").replace("pro", HOSTILE + "\x00").alias(HOSTILE)),
        settings(name=HOSTILE, costs=COSTS | {"currency": HOSTILE}, gates=[gate("recall", 0.99, by=HOSTILE)]),
    ),
    "hostile classes": lambda: (
        multiclass().with_columns(pl.col("y", "old").replace("owl", HOSTILE)),
        settings(task="multiclass", model={"prediction": "old"}, gates=[gate(f"recall[{HOSTILE}]", 0.99)]),
    ),
}
KINDS = [*RUNS, "error"]


@cache
def result_of(kind):
    if kind == "error":
        return Result.of_error("weekly", RunError(f"cannot read {HOSTILE}"))
    frame, config = RUNS[kind]()
    return evaluate(config, frame)


@cache
def reports(kind):
    """From the stored form, which must be all that a report needs."""
    files = write_reports(Result(json.loads(json.dumps(result_of(kind).to_dict()))), None)
    return {name: content.decode() for name, content in files.items() if name != "report.xlsx"}


@pytest.mark.parametrize("kind", KINDS)
def test_the_page_in_a_browser(kind, browser, tmp_path):
    (file := tmp_path / "report.html").write_text(reports(kind)["report.html"])
    page, heard = browser.new_page(viewport={"width": 390, "height": 844}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: heard.append(what))
    page.on("request", lambda request: heard.append(request.url))
    page.goto(file.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert heard == [file.as_uri()]
    assert page.locator("script, img, a, iframe").count() == 0
    for width in (390, 700, 1280):
        page.set_viewport_size({"width": width, "height": 844})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    if "hostile" in kind:
        assert "<script>alert(1)</script>" in page.inner_text("body")
    page.close()


@pytest.mark.parametrize("kind", KINDS)
def test_reports_are_small_and_text_stays_text(kind, capsys):
    files = reports(kind)
    assert len(files["report.html"].encode()) < 1_000_000
    assert len(files["summary.md"]) < 65_536
    assert not re.search(r"<script|<img|\b(nan|NaN|None)\b", files["report.html"])
    rendered = MarkdownIt("commonmark").enable("table").render(files["summary.md"])
    assert not re.search(r"<script|<img|<a |<strong>b<|@team", rendered)
    assert int(ElementTree.fromstring(files["junit.xml"]).get("tests")) > 0
    show(result_of(kind), sys.stdout)
    assert not re.search("[\x1b\x00]", capsys.readouterr().out)


def outcomes(kind):
    suite = ElementTree.fromstring(reports(kind)["junit.xml"]).find("testsuite")
    return [case[0].tag for case in suite], [int(suite.get(key)) for key in ("tests", "failures", "errors", "skipped")]


def test_junit_has_a_case_per_gate_and_slice_and_is_never_empty():
    assert outcomes("failing") == (["system-out", "failure", "failure", "failure", "skipped"], [5, 3, 0, 1])
    assert outcomes("invalid") == outcomes("error") == (["error"], [1, 0, 1, 0])
    assert outcomes("multiclass") == (["skipped"], [1, 0, 0, 1])


def test_sections_with_nothing_to_show_are_left_out():
    sections = {kind: re.findall(r'<section id="(\w+)"', reports(kind)["report.html"]) for kind in KINDS}
    assert sections["campaign"] == ["plan", "terms", "gates", "notes", "money", "slices", "model"]
    assert sections["regression"] == ["gates", "model", "slices"]
    assert (sections["invalid"], sections["error"]) == (["problems"], [])


def test_breaches_come_first():
    assert re.findall(r'class="badge (\w+)"', reports("failing")["report.html"]) == ["fail", "warn", "pass"]


def test_the_money_paragraph():
    lead = reports("campaign")["report.html"].partition('id="terms"')[2].partition("</section>")[0]
    for part in ("of 3,000 customers", "The model adds", "EUR (", "60% of would-be", "breaks even"):
        assert part in lead


@pytest.mark.parametrize(
    ("figure", "shown"),
    [
        ((41387.04, "money", 21000, 62000, "USD"), "41,000 USD"),
        ((0.845123, "number", 0.835, 0.856), "0.845"),
        ((0.049452, "share", 0.025, 0.074), "4.9%"),
    ],
)
def test_no_more_digits_than_the_interval_supports(figure, shown):
    assert rounded(*figure) == shown


def test_problems_are_listed_by_row_and_a_missing_figure_says_why():
    page = reports("invalid")["report.html"]
    assert "<p>p: 400 rows with a value that is not a number</p>" in page
    assert "<li>row 2: <code>&lt;script&gt;" in page
    assert "No value: " in reports("one class")["report.html"]


def test_slices_may_have_drift_alone_or_none():
    document = evaluate(settings({"slices": ["tier"]}, costs=COSTS), binary()).to_dict()
    document["definitions"]["psi[fee]"] = {"meaning": "Drift.", "direction": -1, "unit": "number"}
    drift = {"metric": "psi[fee]", "model": "model", "value": 0.4321, "low": None, "high": None, "rows": 50}
    for where in ({"tier": "newest"}, {"period": "2025-03-03"}):
        document["metrics"].append(drift | {"slice": where, "reason": None})
    page = write_reports(Result(document), None)["report.html"].decode()
    assert '<th scope="row">newest</th><td></td><td></td>' in page
    assert '<th scope="row">2025-03-03</th><td></td><td>0.4321</td>' in page
