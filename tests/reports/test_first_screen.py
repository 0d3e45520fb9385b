"""What each use leads with, in the terminal and on its page."""

import datetime
import html
import re
from functools import cache
from pathlib import Path

import polars as pl
import pytest

from evalsteps import evaluate
from evalsteps.reports.files import write_reports

from helpers import COSTS, binary, record, settings, write_audit

pytestmark = pytest.mark.xdist_group("reports")
DAY = datetime.date(2026, 3, 29)
WORDY = "a name of very many words that goes on and on and does not seem to end"
TERMS = {"currency": "USD", "value": "fee", "offer": 10, "contact": 1, "acceptance": 0.5}
LOSING = TERMS | {"offer": 300}
ROWS_AND_AUC = [{"metric": "rows", "min": 10}, {"metric": "roc_auc", "min": 0.99}]


def weeks(rows):
    return rows.with_columns(t=pl.lit(DAY) - pl.duration(days=pl.col("id") % 56))


def with_arms(rows):
    return rows.with_columns(arm=pl.when(pl.col("id") % 2 == 0).then(pl.lit("control")).otherwise(pl.lit(WORDY)))


def shifted(rows):
    """From four weeks ago, the fees of one tier are three times as high."""
    is_hit = (pl.col("tier") == "pro") & (pl.col("id") % 56 < 28)
    return weeks(rows).with_columns(fee=pl.when(is_hit).then(3 * pl.col("fee")).otherwise("fee"))


def broken(newest, oldest):
    """The scores are noise from so many days ago to so many."""
    is_hit = (pl.col("id") % 56).is_between(newest, oldest - 1)
    return weeks(binary(16_000)).with_columns(p=pl.when(is_hit).then(pl.col("p").reverse()).otherwise("p"))


WEEKLY = {"time": "t", "window": "8w", "period": "1w", "slices": ["tier"]}
RUNS = {
    "release": lambda: evaluate(settings(costs=COSTS, gates=ROWS_AND_AUC), binary()),
    "wordy release": lambda: evaluate(
        settings(gates=[{"metric": "recall", "min": 0.99, "by": ["tier", WORDY], "name": WORDY}]),
        binary(900).with_columns(pl.lit(WORDY).alias(WORDY)),
    ),
    "choice": lambda: evaluate(
        {"data": {"label": "y"}, "candidates": {WORDY: {"score": "p"}, "b": {"score": "old"}}}
        | {"choose_by": "roc_auc", "gates": ROWS_AND_AUC},
        binary(),
    ),
    "drift": lambda: evaluate(
        settings(WEEKLY, drift={"columns": ["fee", "old"]}, gates=[ROWS_AND_AUC[0], {"metric": "psi[*]", "max": 0.02}]),
        shifted(binary(16_000)),
        reference=binary(16_000, seed=1),
        as_of=DAY,
    ),
    "losing campaign": lambda: evaluate(settings(campaign=LOSING), binary(3000)),
    "useless model": lambda: evaluate(settings(campaign=TERMS), binary(3000).with_columns(pl.col("p").reverse())),
    "doubted campaign": lambda: evaluate(settings({"id": "id"}, campaign=TERMS), binary(3000), training={"id": [7]}),
    "late fall": lambda: evaluate(
        settings(WEEKLY, gates=[{"metric": "roc_auc", "min": 0.76}]), broken(0, 21), as_of=DAY
    ),
    "past fall": lambda: evaluate(
        settings(WEEKLY, gates=[{"metric": "brier", "max": 0.17}]), broken(28, 42), as_of=DAY
    ),
    "request": lambda: evaluate(
        {"model": {"score": "p"}, "campaign": TERMS | {"budget": 900, "wave": "w"}, "gates": ROWS_AND_AUC[:1]}
        | {"scenarios": [{"name": "cheap", "offer": 5}]},
        binary(3000),
    ),
    "losing trial": lambda: evaluate(
        settings(campaign=LOSING | {"wave": "month"}, trial={"arm": "arm", "control": "control"}, gates=ROWS_AND_AUC),
        with_arms(binary(3000)).with_columns(month=pl.col("id") // 250),
    ),
}


def page_of(result):
    return write_reports(result, None)["report.html"].decode()


@cache
def page(kind):
    return page_of(RUNS[kind]())


def sentence(text):
    return html.unescape(re.search(r'class="lead">(.*?)</p>', text)[1])


def lead_chart(text):
    return html.unescape(re.search(r'id="lead-chart">\s*<figure>\s*<h4>(.*?)</h4>', text)[1])


@pytest.mark.parametrize(
    ("kind", "words", "chart"),
    [
        ("release", "1 of 2 gates breached, on 400 rows: roc_auc is 0.", "roc_auc >= 0.99"),
        ("wordy release", "recall for tier = ", WORDY),
        ("choice", "None of 2 candidates passed", "Candidates, best first"),
        ("drift", "since 2026-03-02, worst for tier = pro.", "psi[fee] by period"),
        ("late fall", "since 2026-03-09", "roc_auc by period"),
        ("past fall", "since 2026-02-16, until 2026-03-02", "brier by period"),
        ("useless model", "but treating everyone would gain more", "Each way to choose"),
        ("doubted campaign", "rests on figures that are in doubt", "Each way to choose"),
        ("losing campaign", "lose money: against doing nothing its net gain is -", "Each way to choose"),
        ("request", "By uncalibrated scores, a budget of 2,700", "Where the net gain comes from"),
        ("losing trial", "lost money: against doing nothing its net gain was -", "Plan against actual"),
    ],
)
def test_one_sentence_then_tiles_then_the_chart_of_the_verdict(kind, words, chart):
    text = page(kind)
    assert words in sentence(text) and len(sentence(text).split()) <= 40 and ". " not in sentence(text)
    assert text.index('class="lead"') < text.index('class="tiles"') < text.index('id="lead-chart"')
    assert lead_chart(text).startswith(chart)


def test_an_audit_draws_its_breached_gate_over_the_runs_and_so_does_the_overview(command):
    Path("history").mkdir()
    gates = [{"metric": "rows", "min": 10}, {"metric": "roc_auc", "min": 0.7}]
    sections = {"name": "a", "history": {"path": "history"}, "schedule": {"cron": "0 6 * * 1"}, "gates": gates}
    for day in range(1, 6):
        path = write_audit(Path(), binary().with_columns(p=pl.col("p").reverse()) if day > 3 else binary(), **sections)
        if day < 5:
            record(evaluate(path, as_of=f"2026-03-0{day}").to_dict())
    command("check", path, "--as-of", "2026-03-05", "--out", "out")
    text = Path("out/report.html").read_text()
    assert sentence(text).endswith("since 2026-03-04.") and lead_chart(text) == "roc_auc >= 0.7"
    assert "run, by as-of date" in text[text.index('id="lead-chart"') : text.index("<section")]
    # Also where the latest run has no figure for it.
    record(evaluate(path, binary().with_columns(y=0), as_of="2026-03-05").to_dict())
    command("status", path, "--out", "status.html")
    assert "<small>roc_auc</small>" in Path("status.html").read_text()


@pytest.mark.parametrize("kind", ["losing campaign", "request", "losing trial"])
def test_a_campaign_prints_on_two_pages_with_one_baseline(kind, browser):
    tab = browser.new_page()
    tab.set_content(page(kind))
    assert not re.search(r"ROC|\bsav(es|ed|ing)\b", tab.inner_text("main"))
    for paper in ("A4", "Letter"):
        pdf = tab.pdf(format=paper, margin=dict.fromkeys(("top", "bottom", "left", "right"), "1cm"))
        assert len(re.findall(rb"/Type\s*/Page\b", pdf)) in (1, 2)
    tab.close()


def test_a_stale_feed_is_not_blamed_on_a_weak_segment():
    rows = weeks(binary(6000)).with_columns(p=pl.when(tier="pro").then(1 - pl.col("p")).otherwise("p"))
    config = settings(WEEKLY, explain={"columns": ["tier"]}, gates=[{"metric": "age_days", "max": 1}])
    result = evaluate(config, rows, as_of=DAY + datetime.timedelta(3))
    assert result.segments and sentence(page_of(result)).endswith("age_days is 3, above its maximum of 1.")


def test_columns_that_did_not_drift_are_folded_away():
    shown, folded = page("drift").split('id="drift"')[1].split("<details>", 1)
    assert ">fee<" in shown and ">old<" not in shown and folded.startswith("<summary>1 column without drift")


def test_a_run_without_gates_has_not_passed_anywhere(command):
    Path("history").mkdir()
    path = write_audit(Path(), binary(3000), campaign=LOSING, name="a", history={"path": "history"})
    done = command("check", path, "--out", "out")
    record(evaluate(path).to_dict())
    text = Path("out/report.html").read_text()
    assert done.code == 0 and '<header class="skipped">' in text and "<h1>No gates</h1>" in text
    others = [command(name, path).out for name in ("status", "history")]
    for shown in (done.out, Path("out/summary.md").read_text(), evaluate(path)._repr_html_(), *others):
        assert "no gates" in shown.lower() and "passed" not in shown.lower()


def test_one_gates_slices_crowd_out_neither_another_gate_nor_their_own_worst(command):
    rows = binary(6000).with_columns(store=pl.col("id") % 20)
    rows = rows.with_columns(p=pl.when(store=9).then(0.0).otherwise("p"))
    gates = [{"metric": "recall", "by": "store", "min": 0.95}, {"metric": "roc_auc", "min": 0.99}]
    path = write_audit(Path(), rows, gates=gates)
    for shown in (command("check", path).out, evaluate(path).reason):
        assert "store = 9 is 0" in shown and "roc_auc is" in shown


def test_the_terminal_keeps_its_tables_for_verbose(command):
    path = write_audit(Path(), binary(), costs=COSTS, gates=ROWS_AND_AUC)
    short, long = command("check", path).out, command("check", path, "--verbose").out
    assert len(short.splitlines()) <= 10 and "projected saving" in short and "──" not in short
    assert "average_precision" in long and "treat_all" in long
