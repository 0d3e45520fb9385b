"""Deleting old runs, and the history as a table and as Prometheus figures."""

import datetime
from pathlib import Path

import polars as pl
import pytest

from evalsteps import evaluate
from evalsteps.config import read_config
from evalsteps.history.pruning import prune
from evalsteps.history.runs import History
from evalsteps.result import to_json

from helpers import cells, write_audit

TODAY = datetime.date(2026, 6, 1)
GOOD, BAD = cells(tp=90, fn=10, tn=100), cells(tp=50, fn=50, tn=100)
LIMIT, PREVIOUS = {"metric": "recall", "min": 0.7}, {"metric": "recall", "versus": "previous", "worse_by_at_most": 0.1}


def audited(weeks, gate, place="h", **history):
    """`weeks` are the rows of weekly runs up to today."""
    Path("h").mkdir(exist_ok=True)
    config = read_config(write_audit(Path(), None, name="=m", gates=[gate], history={"path": place, **history}))
    for ago, rows in reversed(list(enumerate(reversed(weeks)))):
        result = evaluate(config, rows, as_of=TODAY - datetime.timedelta(weeks=ago))
        History.of(config).record(result, {"result.json": to_json(result).encode()})
    return config


@pytest.mark.parametrize(
    ("weeks", "gate", "keep", "left"),
    [
        ([GOOD] * 6, LIMIT, {}, 6),
        ([GOOD] * 6, LIMIT, {"keep": "2w"}, 3),
        ([GOOD] * 2 + [BAD] * 4, LIMIT, {"keep": "1w"}, 5),
        ([GOOD] * 3 + [GOOD.with_columns(p=7)] * 3, LIMIT, {"keep": "1w"}, 4),
        ([GOOD] * 15 + [BAD] * 2, PREVIOUS, {"keep": "1w"}, 14),
    ],
)
def test_only_old_runs_that_nothing_needs_are_deleted(weeks, gate, keep, left):
    config = audited(weeks, gate, **keep)
    assert prune(History.of(config), config, TODAY) == len(weeks) - left
    assert len(History.of(config).folders()) == len(list(Path("h").glob("*/*"))) == left


def test_a_back_dated_run_that_previous_needs_stays():
    config = audited([], PREVIOUS, keep="1w")
    result = evaluate(config, GOOD, as_of=TODAY - datetime.timedelta(weeks=6))
    History.of(config).record(result, {"result.json": to_json(result).encode()}, aside="back_dated")
    audited([GOOD.with_columns(p=7)], PREVIOUS, keep="1w")
    assert prune(History.of(config), config, TODAY) == 0


def test_also_in_a_bucket(bucket):
    config = audited([GOOD] * 3, LIMIT, f"{bucket.url}/h", keep="1d")
    assert prune(History.of(config), config, TODAY) == 2
    assert [run.entry.as_of for run in History.of(config).newest_first()] == [str(TODAY)]


def test_the_table_has_every_run_and_its_text_stays_text(command):
    audited([GOOD, GOOD.with_columns(p=7), BAD], LIMIT)
    assert command("history", "audit.toml", "--out", "all.csv").code == 0
    table = pl.read_csv("all.csv").filter(pl.col("metric").is_null() | (pl.col("metric") == "recall"))
    rows = table.filter(pl.col("model").ne_missing("naive")).select("name", "status", "value").rows()
    assert rows == [("'=m", "pass", 0.9), ("'=m", "invalid", None), ("'=m", "fail", 0.5)]


def test_prometheus_figures(command):
    audited([BAD], LIMIT | {"name": 'a "b"\\'})
    said = command("status", "audit.toml", "--prometheus")
    labels = 'audit="=m",config="audit.toml"'
    assert said.code == 1 and f'evalsteps_audit_status{{{labels},status="fail"}} 1\n' in said.out
    assert f'evalsteps_gate_value{{{labels},gate="a \\"b\\"\\\\",severity="fail"}} 0.5\n' in said.out
