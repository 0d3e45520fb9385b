"""Above the sample's size, ranks and quantiles come from bins, and say how far off they can be."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics as sk

from helpers import COSTS, asking, binary, judged, multiclass, notes, regression, row, value

ROWS = 300_000
SHAPES = {
    "plain": lambda p: p,
    "tiny": lambda p: p**8 * 1e-12,
    "crowded": lambda p: 0.5 + p * 1e-9,
    "tied": lambda p: p.round(2),
    "mostly zero": lambda p: np.where(p < 0.6, 0, p),
    "ranks": lambda p: 1e6 * np.tan(3 * p - 1.5),
}


def within_its_bound(result, name, expected, **where):
    found = row(result, name, **where)
    assert abs(found["value"] - expected) <= found.get("approximate_within", 0) + 1e-11, name
    return abs(found["value"] - expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_scores_of_any_shape(shape):
    frame = binary(ROWS, digits=15)
    frame = frame.with_columns(p=SHAPES[shape](frame["p"].to_numpy()))
    result = judged(frame, {"id": "id", "slices": ["tier"]}, model={"score": "p", "score_kind": "rank"})
    for where in ({}, {"tier": "pro"}):
        y, p = (frame.filter(True, **where)[name].to_numpy() for name in "yp")
        assert within_its_bound(result, "roc_auc", sk.roc_auc_score(y, p), **where) < 1e-5
        assert within_its_bound(result, "average_precision", sk.average_precision_score(y, p), **where) < 1e-4
        within_its_bound(result, "ks", stats.ks_2samp(p[y == 1], p[y == 0], method="asymp").statistic, **where)
        assert value(result, "tp", **where) == y[p >= 0.5].sum()


def test_the_result_says_what_is_approximate_and_exact_turns_it_off():
    frame = binary(ROWS, digits=15)
    y, p, fee = (frame[name].to_numpy() for name in ("y", "p", "fee"))
    rough = judged(frame, costs=COSTS, gates=asking("precision@0.1"))
    assert "roc_auc" in notes(rough)["approximate"]
    assert value(rough, "cost") == approx(np.where(p >= 0.5, 0.2 * fee, y * fee).sum(), rel=1e-12)
    within_its_bound(rough, "precision@0.1", y[np.argsort(-p)[: ROWS // 10]].mean())
    exact = judged(frame, compute={"exact": True})
    assert "approximate" not in notes(exact)
    assert value(exact, "average_precision") == approx(sk.average_precision_score(y, p), abs=1e-12)


def test_two_hundred_thousand_rows_are_exact():
    frame = binary(200_000, digits=15)
    result = judged(frame)
    assert "approximate" not in notes(result)
    assert value(result, "roc_auc") == approx(sk.roc_auc_score(frame["y"], frame["p"]), abs=1e-12)


def test_a_value_too_near_its_limit_does_not_pass():
    frame = binary(ROWS, digits=15)
    limit = sk.roc_auc_score(frame["y"], frame["p"]) + 1e-9
    (gate,) = judged(frame, gates=[{"metric": "roc_auc", "min": limit}])["gates"]
    assert gate["status"] == "undefined"
    assert "exact = true" in gate["message"]


def test_quantiles():
    frame = regression(ROWS).with_columns(p="old")
    error = (frame["y"] - frame["p"]).to_numpy()
    result = judged(frame, task="regression", gates=asking("absolute_error@0.99"))
    assert within_its_bound(result, "median_error", np.median(error)) < 1e-3
    assert within_its_bound(result, "mad", stats.median_abs_deviation(error)) < 1e-3
    assert within_its_bound(result, "absolute_error@0.99", np.quantile(abs(error), 0.99)) < 1e-2


def test_many_classes():
    frame = multiclass(ROWS)
    expected = sk.roc_auc_score(frame["y"], frame.select(pl.col("^p_.*$")), multi_class="ovo")
    assert within_its_bound(judged(frame, task="multiclass"), "roc_auc_ovo", expected) < 1e-5


def test_bins_do_not_depend_on_row_order():
    frame = binary(ROWS, digits=15)
    first, second = (row(judged(each), "roc_auc") for each in (frame, frame.reverse()))
    assert (first["value"], first["low"]) == approx((second["value"], second["low"]), abs=1e-13)
