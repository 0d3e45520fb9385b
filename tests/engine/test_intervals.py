"""Widths against textbook formulas. Coverage is measured by benchmarks/interval_coverage.py."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

from evalsteps.engine.intervals import student, z_for

from helpers import COSTS, binary, cells, judged, regression, row


def width(result, metric, model="model"):
    found = row(result, metric, model)
    return found["high"] - found["low"]


def of_mean(terms):
    return 2 * 1.96 * np.std(terms, ddof=1) / np.sqrt(len(terms))


def placements(y, p):
    """DeLong's terms, whose variances add up to that of the AUC."""
    ranks = stats.rankdata(p)
    return [(ranks[y == at] - stats.rankdata(p[y == at])) / (y != at).sum() for at in (0, 1)]


@pytest.mark.parametrize(
    ("degrees", "confidence", "printed"),
    [(1, 0.95, 12.706), (2, 0.95, 4.303), (3, 0.999, 12.924), (10, 0.99, 3.169), (30, 0.8, 1.310), (120, 0.95, 1.980)],
)
def test_t_quantiles_are_those_of_the_tables(degrees, confidence, printed):
    assert student(z_for(confidence), degrees) == approx(printed, abs=5e-4)


@pytest.mark.parametrize(("found", "of"), [(10, 10), (0, 10), (27, 30), (310, 1000)])
def test_a_proportion_has_wilsons_interval(found, of):
    recall = row(judged(cells(tp=found, fn=of - found, tn=50)), "recall")
    assert (recall["low"], recall["high"]) == approx(tuple(stats.binomtest(found, of).proportion_ci(method="wilson")))


def test_widths_match_the_analytic_ones():
    frame = binary(8000, digits=6)
    y, p, old, fee = (frame[name].to_numpy() for name in ("y", "p", "old", "fee"))
    result = judged(frame, {"id": "id"}, champion={"score": "old"}, costs=COSTS)
    own, rival = placements(y, p), placements(y, old)
    expected = {
        ("roc_auc", "model"): np.hypot(*map(of_mean, own)),
        ("roc_auc", "difference"): np.hypot(*(of_mean(a - b) for a, b in zip(own, rival, strict=True))),
        ("brier", "model"): of_mean((p - y) ** 2),
        ("brier", "difference"): of_mean((p - y) ** 2 - (old - y) ** 2),
        ("savings_amount", "model"): 8000 * of_mean(0.2 * fee - np.where(p >= 0.5, 0.2 * fee, y * fee)),
    }
    assert {key: width(result, *key) for key in expected} == approx(expected, rel=0.15)


def test_a_median_has_the_order_statistics_interval():
    frame = regression(4000).with_columns(p="old")
    low, high = stats.quantile_test((frame["y"] - frame["p"]).to_numpy()).confidence_interval()
    assert width(judged(frame, task="regression"), "median_error") == approx(high - low, rel=0.15)


def test_copies_within_a_cluster_are_no_more_evidence():
    frame = binary(2000)
    copies = pl.concat([frame] * 9)
    for metric in ("accuracy", "roc_auc", "log_loss"):
        alone = width(judged(frame, {"id": "id"}), metric)
        assert width(judged(copies, {"cluster": "id"}), metric) == approx(alone, rel=0.15)
        assert width(judged(copies), metric) == approx(alone / 3, rel=0.2)


def test_large_weights_are_no_more_evidence():
    frame = binary(2000).with_columns(w=1000)
    weighted, plain = judged(frame, {"id": "id", "weight": "w"}), judged(frame, {"id": "id"})
    assert width(weighted, "recall") == approx(width(plain, "recall"), rel=0.15)
    assert row(weighted, "recall")["rows"] == 2000


def test_one_cluster_proves_nothing():
    gate = {"metric": "roc_auc", "min": 0.5, "judge": "pessimistic"}
    result = judged(binary().with_columns(house=1), {"cluster": "house"}, gates=[gate])
    assert result["gates"][0]["status"] == "undefined"


def test_a_perfect_score_on_few_rows_is_not_certain():
    result = judged(cells(tp=5, tn=95))
    assert all(row(result, metric)["low"] < 0.9 for metric in ("roc_auc", "f1", "mcc", "average_precision"))


def test_savings_are_bounded_against_every_baseline():
    result = judged(binary(seed=5), costs={"tp": 1, "fp": 1, "fn": 3})
    bounds = [each["savings_amount_interval"] for each in result["baselines"]]
    found = row(result, "savings_amount")
    assert (found["low"], found["high"]) == approx(tuple(np.min(bounds, axis=0)))
