"""In a regression with a time, errors that come in runs widen the intervals."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.signal import lfilter

from helpers import figures, judged, row, same

START = np.datetime64("2025-01-06T00:00", "ms")
HOUR = np.timedelta64(3_600_000, "ms")


def forecast(errors, hours=1):
    count = len(errors)
    columns = {"y": 10 + errors, "p": np.full(count, 10.0), "t": START + hours * HOUR * np.arange(count)}
    return pl.DataFrame(columns).with_row_index("id")


def in_runs(count, related=0.7, seed=0):
    return lfilter([(1 - related**2) ** 0.5], [1, -related], np.random.default_rng(seed).normal(size=count))


def timed(rows, data=None, **sections):
    return judged(rows, {"id": "id", "time": "t", **(data or {})}, task="regression", **sections)


def width(result, metric, **where):
    found = row(result, metric, **where)
    return found["high"] - found["low"]


@pytest.mark.parametrize(("count", "hours"), [(24 * 100, 1), (2000, 24)])
def test_the_width_is_that_of_the_long_run_variance(count, hours):
    assert width(timed(forecast(in_runs(count), hours)), "mean_error") == approx(
        3.92 * (1.7 / 0.3 / count) ** 0.5, rel=0.3
    )


def test_independent_errors_keep_their_intervals():
    rows = forecast(in_runs(24 * 28, related=0))
    assert width(timed(rows), "mae") == width(judged(rows, {"id": "id"}, task="regression"), "mae")


def test_a_shock_that_all_stores_share_counts_once_a_day():
    random = np.random.default_rng(1)
    rows = forecast(np.repeat(random.normal(size=60), 240) + random.normal(size=14_400), hours=0.1)
    result = timed(rows.with_columns(store=pl.col("id") % 3), {"slices": ["store"]})
    assert width(result, "mean_error") == approx(4 / 60**0.5, rel=0.25)
    assert width(result, "median_error", store="1") > 3 / 60**0.5


@pytest.mark.parametrize(
    "days",
    [[1] * 21 + [10] * 7, [1] * 23 + [9, 40, 15, 70, 12], [1] * 13 + [1000] + [1] * 14, [1, 1, 50], [10, 30]],
)
def test_a_broken_model_is_not_excused_as_noisy(days):
    errors = in_runs(240 * len(days), related=0) * np.repeat(days, 240)
    assert timed(forecast(errors, 0.1), gates=[{"metric": "mae", "max": 2, "judge": "optimistic"}])["status"] == "fail"


def test_nor_by_a_sequential_gate():
    days = [1] * 175 + [2, 4, 8, 16, 32, 64, 128]
    rows = forecast(in_runs(100 * 182, related=0) * np.repeat(days, 100), 0.24)
    gates = [{"metric": "mae", "max": 1, "judge": "sequential"}]
    (gate,) = timed(rows, {"period": "1w"}, as_of=rows["t"].max(), gates=gates)["gates"]
    assert gate["status"] == "fail"


def test_an_optimistic_gate_says_what_it_can_still_find():
    (gate,) = timed(forecast(in_runs(24 * 28)), gates=[{"metric": "mae", "max": 2, "judge": "optimistic"}])["gates"]
    assert f"finds only a shortfall of {gate['value'] - gate['low']:.2g} or more" in gate["message"]


def test_neither_order_nor_batches_matter(shrink):
    rows = forecast(in_runs(24 * 20))
    whole = timed(rows, {"period": "1w"})
    shrink()
    same(figures(whole), figures(timed(rows.sample(fraction=1, shuffle=True, seed=0), {"period": "1w"})))


def test_explain_does_not_take_one_bad_day_for_many_rows():
    random = np.random.default_rng(2)
    rows = forecast(np.repeat(random.lognormal(size=40), 240) * random.normal(size=9600), hours=0.1)
    rows = rows.with_columns(weather=np.repeat(random.integers(8, size=40), 240))
    explain = {"columns": ["weather"]}
    assert judged(rows, {"id": "id"}, task="regression", explain=explain)["segments"]
    assert not timed(rows, explain=explain)["segments"]
