"""Labels that are not due yet, and a label feed that is down."""

import datetime
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

from evalsteps import ConfigError, RunError, evaluate

from helpers import binary, judged, multiclass, notes, record, regression, settings, value, write_audit
from services import unused_port

DAY, DUE = datetime.date(2026, 2, 28), datetime.date(2026, 3, 1)
GATES = [{"metric": "rows", "min": 100}, {"metric": "recall", "min": 0.1, "by": "tier"}]
ROWS = binary()
NOTHING = {
    "no file": None,
    "no bytes": "",
    "no rows": "id,y\n",
    "no values": "id,y\n1,\n2,NA\n",
    "none joins": "id,y\n9001,1\n",
}
DAMAGED = {
    "another column": "id,left\n1,1\n",
    "ragged": "id,y\n1,1\n2,0,7\n3,1\n",
    "a third class": "id,y\n1,1\n2,0\n3,maybe\n",
    "an error": "id,y\n1,#REF!\n",
    "a conflict": "id,y\n1,1\n1,0\n",
}


def run(text, as_of=DAY, data=None, gates=GATES, rows=ROWS, **labels):
    if text is not None:
        Path("labels.csv").write_text(text)
    source = {} if "url_env" in labels else {"path": "labels.csv"}
    return judged(rows.drop("y"), {"id": "id"} | (data or {}), as_of, labels=source | labels, gates=gates)


def outcome(result):
    return [result["status"], *(gate["status"] for gate in result["gates"])]


@pytest.mark.parametrize("text", NOTHING.values(), ids=NOTHING)
def test_no_outcome_is_no_fault_until_the_day(text):
    early = run(text, first_due=DUE)
    assert outcome(early) == ["pass", "pass", "skipped"]
    assert "2026-03-01" in early["gates"][1]["message"] and "labels_not_due" in notes(early)
    assert outcome(run(text, DUE, first_due=DUE)) == ["invalid"]


@pytest.mark.parametrize("text", NOTHING.values(), ids=NOTHING)
def test_a_feed_that_is_down_leaves_the_other_gates(text):
    result = run(text, data={"min_label_coverage": 0}, gates=[*GATES, {"metric": "label_coverage", "min": 0.1}])
    assert outcome(result) == ["fail", "pass", "undefined", "fail"]
    assert notes(result)["label_feed_down"].endswith(result["gates"][1]["message"].partition("a label: ")[2])


@pytest.mark.parametrize("text", DAMAGED.values(), ids=DAMAGED)
def test_damage_is_never_excused(text):
    assert outcome(run(text, data={"min_label_coverage": 0}, first_due=DUE)) == ["invalid"]


def test_a_broken_link_may_hide_labels():
    Path("outcomes").mkdir()
    Path("outcomes/a.csv").write_text("id,y\n1,1\n")
    Path("outcomes/b.csv").symlink_to("gone.csv")
    assert outcome(run(None, path="outcomes/*.csv", first_due=DUE)) == ["invalid"]


def test_an_empty_table_is_excused_and_a_missing_one_is_not(monkeypatch):
    with closing(sqlite3.connect("w.db")) as database:
        database.execute("CREATE TABLE outcomes (id, y)")
    monkeypatch.setenv("DB", "sqlite:///w.db")
    found = [run(None, url_env="DB", query=f"SELECT * FROM {name}", first_due=DUE) for name in ("outcomes", "typo")]
    assert [each["status"] for each in found] == ["pass", "invalid"]


def test_an_unreachable_database_is_down_and_not_young(monkeypatch):
    monkeypatch.setenv("DB", f"postgresql://me:swordfish@127.0.0.1:{unused_port()}/db")
    source = {"url_env": "DB", "query": "SELECT 1", "first_due": DUE}
    result = run(None, data={"min_label_coverage": 0}, **source)
    assert outcome(result) == ["fail", "pass", "undefined"]
    assert "database in DB" in notes(result)["label_feed_down"] and "swordfish" not in json.dumps(result)
    with pytest.raises(RunError):
        run(None, **source)


def test_early_labels_are_used_and_held_to_the_coverage():
    labels = ROWS.select("id", "y")
    assert outcome(run(labels.write_csv(), first_due=DUE)) == ["pass"] * 5
    assert outcome(run(labels.head(300).write_csv(), first_due=DUE)) == ["invalid"]


def test_without_mature_rows_the_recent_ones_are_watched():
    rows = ROWS.with_columns(at=DAY - pl.duration(days=pl.col("id") % 14))
    dated = {"data": {"time": "at", "window": "7d"}, "rows": rows, "mature_after": "60d", "first_due": DUE}
    result = run(ROWS.select("id", "y").write_csv(), **dated)
    assert outcome(result) == ["pass", "pass", "skipped"] and result["window"]["last"] == str(DAY)
    assert value(result, "positive_rate") == approx((rows.filter(pl.col("id") % 14 < 7)["p"] >= 0.5).mean())
    assert outcome(run(None, DUE, **dated)) == ["invalid"]
    assert outcome(run(None, DAY - datetime.timedelta(30), **dated)) == ["invalid"]  # no recent rows either


@pytest.mark.parametrize(
    ("task", "rows", "metric"),
    [
        ("binary", ROWS, "label_coverage"),
        ("multiclass", multiclass(), "recall[cat]"),
        ("regression", regression(), "mae"),
    ],
)
def test_an_empty_column_among_the_predictions(task, rows, metric):
    config = {"task": task, "labels": {"first_due": "2026-03-01"}, "gates": [{"metric": metric, "min": 0.1}]}
    result = evaluate(settings(**config), rows.with_columns(y=None), as_of=DAY)
    assert result.passed and result.reason.startswith("No gate was judged") and "2026-03-01" in result.reason
    for faulty in (rows.drop("y"), rows.with_columns(y=pl.lit("#N/A!"))):
        assert evaluate(settings(**config), faulty, as_of=DAY).status == "invalid"


def test_a_formula_makes_no_labels_of_a_missing_file():
    result = judged(
        ROWS.drop("y"),
        {"id": "id"},
        DAY,
        columns={"y": "reason == 'left' or p > 0.5"},
        labels={"path": "none.csv", "first_due": DUE},
        gates=[{"metric": "accuracy", "min": 0.1}],
    )
    assert outcome(result) == ["pass", "skipped"]


def test_a_slice_of_the_label_waits_too():
    assert outcome(run(None, gates=[{"metric": "rows", "by": "y", "min": 1}], first_due=DUE)) == ["pass", "skipped"]


def test_previous_looks_past_runs_that_waited():
    Path("history").mkdir()
    gate = {"metric": "recall", "by": "tier", "versus": "previous", "worse_by_at_most": 0.05}

    def recorded(rows):
        result = judged(rows, None, DAY, name="m", history={"path": "history"}, labels={"first_due": DUE}, gates=[gate])
        record(result)
        return result["status"], {each["status"] for each in result["gates"]}

    waiting = ROWS.with_columns(y=None)
    assert [recorded(rows) for rows in (waiting, ROWS, *[waiting] * 13)] == [("pass", {"skipped"})] * 15
    assert recorded(ROWS.with_columns(p=0.0)) == ("fail", {"fail"})


@pytest.mark.parametrize("day", ["soon", "2026-02-30", 20260301, datetime.datetime(2026, 3, 1, 12), True])
def test_first_due_is_a_date(day):
    with pytest.raises(ConfigError, match=r"labels\.first_due"):
        run(None, first_due=day)


@pytest.mark.parametrize("label", ["y", None])
def test_reports_and_targets(label, command, tmp_path):
    sections = {"campaign": {"value": "fee", "offer": 5}, "gates": GATES if label else GATES[:1]}
    path = write_audit(tmp_path, ROWS.drop("y"), {"id": "id", "slices": ["tier"]}, **sections)
    text = path.read_text() + 'labels = {path = "none/*.csv", first_due = 2999-01-01}\n'
    path.write_text(text if label else path.read_text().replace('"label" = "y", ', ""))
    done = command("check", path, "--out", "out", "--verbose")
    pages = [done.out, *(Path("out", name).read_text() for name in ("report.html", "summary.md"))]
    assert done.code == 0 and all("positive_rate" in page and ("2999" in page) == bool(label) for page in pages)
    assert "By tier" in pages[1] and f'skipped="{int(bool(label))}"' in Path("out/junit.xml").read_text()
    assert command("targets", path, "--out", "list.csv").code == 0
    assert pl.read_csv("list.csv").height == (ROWS["p"] >= 0.5).sum()
