"""A backtest gives each day the verdict of a run, and its quiet limit stays quiet."""

import datetime
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from evalsteps import ConfigError, backtest
from evalsteps.config import Gate
from evalsteps.gates.quiet import advice_for
from evalsteps.metrics import find
from evalsteps.result.rows import Verdict
from evalsteps.tasks import Task

from helpers import binary, judged, record, settings, write_audit

FIRST = datetime.date(2026, 1, 4)
WEEK = pl.int_range(pl.len()) % 10
ROWS = binary(6000, digits=4).with_columns(
    t=pl.lit(FIRST) + pl.duration(weeks=WEEK), p=pl.when(WEEK.is_in([5, 6])).then(pl.col("p").reverse()).otherwise("p")
)
DATA = {"id": "id", "time": "t", "window": "14d"}
GATES = [
    {"metric": "roc_auc", "versus": "previous", "worse_by_at_most": 0.02, "judge": "optimistic"},
    {"metric": "age_days", "max": 3},
    {"metric": "recall", "min": 0.3, "by": "tier", "window": "4w", "severity": "warn"},
]


def test_each_day_has_the_verdict_of_a_run_after_the_earlier_ones():
    sections = {"name": "m", "history": {"path": "history"}, "gates": GATES}
    found = backtest(settings(DATA, **sections), ROWS, first=FIRST, last="2026-03-15").to_dict()
    assert not Path("history").exists()
    Path("history").mkdir()
    for run in found["runs"]:
        record(real := judged(ROWS, DATA, run["as_of"], **sections))
        assert (run["status"], run["gates"]) == (real["status"], real["gates"])
    assert {run["status"] for run in found["runs"]} >= {"pass", "fail"}


def test_the_command_draws_a_page(command):
    path = write_audit(Path(), ROWS, DATA, gates=[{"metric": "roc_auc", "min": 0.7, "name": "<b>ranks"}])
    said = command("backtest", path, "--from", FIRST, "--to", "2026-03-08", "--out", "out")
    assert said.code == 0 and "10 runs" in said.out
    assert "<svg" in (page := Path("out/backtest.html").read_text()) and "<b>ranks" not in page
    assert len(json.loads(Path("out/backtest.json").read_text())["runs"]) == 10


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [({}, {}, "data.time"), (DATA, {"last": "2025-01-01"}, "after its last"), (DATA, {"every": "1h"}, "every must")],
)
def test_what_cannot_be_replayed(data, options, words):
    with pytest.raises(ConfigError, match=words):
        backtest(settings(data), ROWS, first=FIRST, **options)


def advice(values, gate):
    known = {"name": "g", "metric": gate.metric, "slice": {}, "status": "pass", "severity": "fail", "unit": "number"}
    known |= {"low": None, "high": None, "min": None, "max": None, "message": "", "rows": 1, "judge": gate.judge}
    runs = [[Verdict(value=float(each), confidence=0.95, **known)] for each in values]
    return advice_for(gate, find(gate.metric, Task.BINARY), runs, 52)


@pytest.mark.parametrize("overlap", [1, 4])
def test_the_quiet_limit_alarms_in_few_later_years_and_finds_what_it_says(overlap):
    random, gate, alarms, found = np.random.default_rng(overlap), Gate(metric="roc_auc", min=0), [], []

    def weeks(*shape):
        draws = random.normal(0.8, 0.01, (*shape[:-1], shape[-1] + overlap - 1))
        return np.lib.stride_tricks.sliding_window_view(draws, overlap, axis=-1).mean(axis=-1)

    for _ in range(40):
        offered, later = advice(weeks(52), gate), weeks(50, 52)
        alarms.append(np.mean(later.min(axis=1) < offered.quiet["min"]))
        found.append(np.mean(later - offered.finds < offered.quiet["min"]))
    assert 0.005 < np.mean(alarms) < 0.1 and np.mean(found) == pytest.approx(0.8, abs=0.07)


def test_an_incident_does_not_loosen_the_limit():
    values, gate = np.random.default_rng(0).normal(0.8, 0.01, 52), Gate(metric="roc_auc", min=0)
    with_incident = advice(np.r_[values[:30], [0.5] * 4, values[30:]], gate)
    assert (with_incident.quiet, with_incident.set_aside) == (advice(values, gate).quiet, 4)
    assert advice(values[:5], gate).quiet is None
    assert advice(np.r_[values[:14], values[14:26] - 0.3], gate).quiet["min"] > 0.7
