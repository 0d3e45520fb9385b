"""How often gates and intervals err on heavy tails, repeated customers and errors in runs.

interval_coverage.py runs these. Each trial takes a seed, and says of each of its conditions whether it occurred. True
values follow from the distributions that the rows are drawn from.
"""

import datetime
import json
import os
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri

from evalsteps import evaluate

MONDAY = np.datetime64("2025-01-06")
SPEND_FILE = "EVALSTEPS_BENCHMARK_SPEND"  # the variable that names a Parquet file with a column of real `spend`
MONEY_CAUGHT = {"formula": "sum(row.label * row.prediction * amount) / sum(row.label * amount)", "better": "higher"}


def ids(random, count):
    return random.integers(2**62, size=count)


def figure(result, metric, model="model"):
    return next(row for row in result.metric_rows if (row.metric, row.model) == (metric, model) and not row.slice)


def misses(result, metric, true):
    row = figure(result, metric)
    return not row.low <= true <= row.high


def fraud(seed):
    """20,000 rows with 0.5% fraud, whose amounts are log-normal with σ = 2."""
    found, random = {}, np.random.default_rng([1, seed])
    y, amount, luck = random.random(20_000) < 0.005, random.lognormal(0, 2, 20_000), random.random(20_000)
    for missed in (0.3, 0.7):
        rows = pl.DataFrame({"id": ids(random, 20_000), "y": y, "amount": amount, "called": y & (luck > missed)})
        gates = [{"metric": "cost", "max": 100 * missed * np.exp(2)}, {"metric": "caught", "min": 1 - missed}]
        config = {
            "data": {"label": "y", "id": "id"},
            "model": {"prediction": "called"},
            "costs": {"fn": "amount"},
            "metrics": {"caught": MONEY_CAUGHT},
            "gates": [gate | {"judge": "pessimistic"} for gate in gates],
        }
        for name, gate in zip(("`cost`", "share of the money caught"), evaluate(config, rows).gates, strict=True):
            found[f"{missed:.0%} of frauds missed: a pessimistic gate on the true {name} passes"] = (
                gate.status == "pass"
            )
    return found


@cache
def spends():
    if path := os.environ.get(SPEND_FILE):
        return pl.read_parquet(path)["spend"].to_numpy()
    random = np.random.default_rng(0)
    return (random.random(64_000) < 0.009) * random.lognormal(4.3, 1, 64_000).clip(30, 499)


def thin_arm(seed):
    """5,000 customers, of whom a tenth are held out. The offer does nothing, or makes every hundredth spend 200."""
    random = np.random.default_rng([2, seed])
    spend, treated = random.choice(spends(), 5000), random.random(5000) < 0.9
    found = []
    for outcome in (spend, spend + 200 * treated * (random.random(5000) < 0.01)):
        rows = pl.DataFrame({"id": ids(random, 5000), "arm": np.where(treated, "offer", "control"), "spend": outcome})
        config = {"data": {"id": "id"}, "trial": {"arm": "arm", "control": "control", "outcome": "spend"}}
        found.append(figure(evaluate(config, rows), "effect[offer]"))
    return {
        "A thin control, no effect: a gain is proved": found[0].low > 0,
        "A thin control, no effect: the interval misses": not found[0].low <= 0 <= found[0].high,
        "A thin control, an effect of 2: a gain is proved": found[1].low > 0,
    }


def errors_in_runs(seed):
    """Errors are standard normal, with a correlation of 0.7 from one row to the next."""
    found, random = {}, np.random.default_rng([3, seed])
    config = {
        "task": "regression",
        "data": {"label": "y", "id": "id", "time": "at"},
        "model": {"prediction": "new"},
        "champion": {"prediction": "old"},
    }
    for name, count, hours in (("Four weeks of hourly", 672, 1), ("A year of daily", 365, 24)):
        new, old = lfilter([0.51**0.5], [1, -0.7], random.normal(size=(2, count + 50)))[:, 50:]
        at = MONDAY + np.timedelta64(3_600_000 * hours, "ms") * np.arange(count)
        y = random.normal(50, 10, count)
        result = evaluate(
            config, pl.DataFrame({"id": ids(random, count), "at": at, "y": y, "new": y + new, "old": y + old})
        )
        found[f"{name} errors in runs: the interval of `mae` misses"] = misses(result, "mae", (2 / np.pi) ** 0.5)
        is_better = figure(result, "mae", "difference").high < 0
        found[f"{name} errors in runs: an equal model surely beats the champion"] = is_better
    return found


def weekly_customers(random, drop=0.0, customers=1000, weeks=52, horizon=13):
    """Each week, a customer is positive if an event follows within the horizon. The model sees 80% of the events.

    From the 27th week on it sees `drop` fewer.
    """
    happens = random.random((customers, weeks + horizon)) < 0.02
    luck = random.random(happens.shape)
    next_event = np.where(happens, np.arange(weeks + horizon), weeks + horizon - 1)
    next_event = np.minimum.accumulate(next_event[:, ::-1], axis=1)[:, ::-1][:, :weeks]
    week = np.arange(weeks)
    y = next_event < week + horizon
    called = y & (np.take_along_axis(luck, next_event, axis=1) < 0.8 - drop * (week >= 26))
    columns = {"y": y.ravel(), "called": called.ravel(), "at": np.tile(MONDAY + 7 * week, customers)}
    return pl.DataFrame(columns | {"customer": np.repeat(ids(random, customers), weeks)})


def repeated_customers(seed):
    random = np.random.default_rng([4, seed])
    config = {
        "data": {"label": "y", "id": ["at", "customer"], "time": "at", "period": "1w"},
        "model": {"prediction": "called"},
        "gates": [{"metric": "recall", "min": 0.8, "judge": "sequential"}],
    }
    healthy, fallen = (
        evaluate(config, rows, as_of=rows["at"].max())
        for rows in (weekly_customers(random), weekly_customers(random, 0.08))
    )
    (gate,) = healthy.gates
    return {
        "The same customers each week: the interval of the year's recall misses": misses(healthy, "recall", 0.8),
        "The same customers each week: a sequential gate on its limit alarms in a year": (
            gate.status != "pass" or "recovered" in gate.message
        ),
        "The same customers each week: it finds a fall of recall by 0.08 in half a year": fallen.status == "fail",
    }


def noise_segments(seed):
    """500 customers, each scored 20 times with the same outcome. No column has to do with the errors."""
    random = np.random.default_rng([5, seed])
    score = random.random(500)
    columns = {f"x{at}": random.integers(8, size=500) for at in range(6)}
    once = pl.DataFrame(columns | {"customer": ids(random, 500), "score": score, "y": random.random(500) < score})
    rows = pl.concat(once.with_columns(week=week) for week in range(20))
    config = {
        "data": {"label": "y", "id": ["customer", "week"]},
        "model": {"score": "score"},
        "explain": {"columns": list(columns)},
    }
    return {"Repeated customers: `[explain]` confirms a segment of noise": bool(evaluate(config, rows).segments)}


def weekly_statuses(random, aucs):
    """The audit of docs/audits.md, with 2,500 rows a week. The first run has the first four weeks."""
    week = np.repeat(np.arange(len(aucs)), 2500)
    y = random.random(len(week)) < 0.25
    score = random.normal(size=len(week)) + y * 2**0.5 * ndtri(np.array(aucs)[week])
    rows = pl.DataFrame({"id": ids(random, len(week)), "y": y, "score": ndtr(score), "at": MONDAY + 7 * week})
    gate = {"metric": "roc_auc", "versus": "previous", "worse_by_at_most": 0.01, "judge": "optimistic"}
    with tempfile.TemporaryDirectory() as history:
        config = {
            "name": "weekly",
            "data": {"label": "y", "id": "id", "time": "at", "window": "28d"},
            "model": {"score": "score"},
            "history": {"path": history},
            "gates": [gate],
        }
        for last in range(3, len(aucs)):
            as_of = MONDAY.item() + datetime.timedelta(weeks=last)
            result = evaluate(config, rows, as_of=as_of)
            folder = Path(history, "weekly", f"{as_of}_run")
            folder.mkdir(parents=True)
            (folder / "result.json").write_text(json.dumps(result.to_dict()))
            yield result.status


def against_previous(seed):
    random = np.random.default_rng([6, seed])
    statuses = list(weekly_statuses(random, [0.8] * 12 + [0.75] * 12))
    healthy, fallen = statuses[:9], statuses[9:]
    return {
        "AUC falls from 0.80 to 0.75: `previous` does not alarm in 12 weeks": "fail" not in fallen,
        "AUC falls from 0.80 to 0.75: `previous` alarms, and then gives an all-clear": (
            "fail" in fallen and "pass" in fallen[fallen.index("fail") :]
        ),
        "AUC stays at 0.80: `previous` alarms in 9 weeks": "fail" in healthy,
    }


# Each with the share of the repeats that it gets, since a trial of many weeks takes long.
TRIALS = {fraud: 1, thin_arm: 1, errors_in_runs: 1, repeated_customers: 0.5, noise_segments: 0.2, against_previous: 0.1}
