"""A verdict does not hang on which rows share a bucket."""

import numpy as np
import polars as pl
from pytest import approx

from helpers import judged, row

ERRORS = np.random.default_rng(0).normal(size=3000)
LOW = ERRORS.mean() - 1.96 * ERRORS.std() / 3000**0.5
ARM = ERRORS.mean() - LOW


def renumbered(start, least):
    rows = pl.DataFrame({"id": start + np.arange(3000), "y": ERRORS, "p": 0.0})
    gates = [{"metric": "mean_error", "min": least, "judge": "pessimistic"}]
    return judged(rows, {"id": "id"}, task="regression", gates=gates)


def test_renumbering_the_ids_moves_an_end_but_turns_no_verdict():
    starts = range(0, 60_000, 10_000)
    far = [renumbered(start, -1)["gates"][0]["low"] for start in starts]
    assert min(far) < LOW - 0.03 * ARM or max(far) > LOW + 0.03 * ARM
    for least, status in ((LOW - 0.03 * ARM, "pass"), (LOW + 0.03 * ARM, "fail")):
        assert {renumbered(start, least)["status"] for start in starts} == {status}


def test_the_result_shows_the_interval_that_was_judged():
    result = renumbered(0, LOW)
    assert result["gates"][0]["low"] == row(result, "mean_error")["low"] == approx(LOW, abs=0.02 * ARM)
