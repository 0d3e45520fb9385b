import datetime

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from helpers import binary, complaint, judged, row, value

REFERENCE = binary(2000, seed=1, digits=6)


def against_reference(frame, *gates, reference=REFERENCE, **options):
    reference.write_parquet("reference.parquet")
    return judged(frame, reference={"path": "reference.parquet"}, gates=list(gates), **options)


def psi(now, before):
    p, q = (np.where(np.array(counts) > 0, counts / np.sum(counts), 1e-4) for counts in (now, before))
    return ((p - q) * np.log(p / q)).sum()


def drift_of(column, frame, **options):
    result = against_reference(frame, {"metric": f"psi[{column}]", "max": 0.1}, **options)
    return row(result, f"psi[{column}]")


@pytest.mark.parametrize("in_parts", [False, True])
def test_numbers_are_counted_in_the_references_deciles(in_parts, shrink):
    if in_parts:
        shrink()
    now = binary(900, digits=6).with_columns(pl.col("p") ** 0.5)
    edges = np.quantile(REFERENCE["p"], np.arange(1, 10) / 10)
    counts = [np.bincount(edges.searchsorted(each["p"]), minlength=10) for each in (now, REFERENCE)]
    assert drift_of("p", now)["value"] == approx(psi(*counts))


def test_a_new_category_counts():
    now = binary(900).with_columns(pl.col("tier").replace("pro", "gold"))
    counts = [[(each["tier"] == name).sum() for name in ("basic", "plus", "pro", "gold")] for each in (now, REFERENCE)]
    assert drift_of("tier", now)["value"] == approx(psi(*counts))


def test_noise_alone_seldom_passes_the_noise_figure():
    found = [drift_of("p", binary(300, seed, 6), reference=binary(1000, seed + 100, 6)) for seed in range(40)]
    assert sum(each["value"] > each["noise"] for each in found) <= 6
    assert np.mean([each["value"] for each in found]) > found[0]["noise"] / 3


def test_drift_needs_no_labels_and_waits_for_none():
    day = datetime.date(2025, 3, 31)
    old = REFERENCE.with_columns(at=day - datetime.timedelta(30))
    young = REFERENCE.with_columns(at=day, y=None, p=pl.col("p") ** 0.2)
    result = against_reference(
        pl.concat([old, young], how="vertical_relaxed"),
        {"metric": "psi[p]", "max": 0.1},
        reference=REFERENCE.select("p"),
        data={"time": "at", "window": "7d"},
        as_of=day,
        labels={"mature_after": "30d"},
    )
    assert (result["status"], value(result, "label_coverage")) == ("fail", 1)


def test_a_difference_from_the_reference_is_unpaired():
    now = binary(2000, seed=2)
    gate = {"metric": "roc_auc", "versus": "reference", "worse_by_at_most": 0.04}
    result = against_reference(now, gate)
    (verdict,), own = result["gates"], row(result, "roc_auc")
    assert verdict["value"] == approx(roc_auc_score(now["y"], now["p"]) - roc_auc_score(REFERENCE["y"], REFERENCE["p"]))
    assert verdict["high"] - verdict["low"] == approx(2**0.5 * (own["high"] - own["low"]), rel=0.15)
    assert against_reference(now.with_columns(p=pl.col("p").reverse()), gate)["status"] == "fail"


@pytest.mark.parametrize(
    "reference", [REFERENCE.drop("p"), REFERENCE.clear(), REFERENCE.with_columns(p=pl.col("p") * 100)]
)
def test_a_bad_reference_is_invalid_and_named(reference):
    gate = {"metric": "roc_auc", "versus": "reference", "worse_by_at_most": 0.05}
    assert complaint(against_reference(binary(), gate, reference=reference)).startswith("reference: ")


def test_a_fall_from_a_tied_maximum_is_seen():
    capped = REFERENCE.with_columns(z=pl.when(pl.col("id") < 100).then("id").otherwise(100))
    found = drift_of("z", REFERENCE.with_columns(z=0), reference=capped)
    assert found["value"] == approx(psi([1, 0], [100, 1900]))


@pytest.mark.parametrize("dtype", [pl.Boolean, pl.Float64, pl.String])
def test_another_spelling_is_no_drift(dtype):
    reference = REFERENCE.with_columns(z="y")
    assert drift_of("z", reference.with_columns(pl.col("z").cast(dtype)), reference=reference)["value"] == 0
