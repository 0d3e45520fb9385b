import datetime

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from evalsteps import Result
from evalsteps.reports.files import write_reports

from helpers import binary, complaint, judged, notes, row, value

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
    assert found["value"] == approx(psi([1] + [0] * 10, [10] * 10 + [1900]))


@pytest.mark.parametrize("dtype", [pl.Boolean, pl.Float64, pl.String])
def test_another_spelling_is_no_drift(dtype):
    reference = REFERENCE.with_columns(z="y")
    assert drift_of("z", reference.with_columns(pl.col("z").cast(dtype)), reference=reference)["value"] == 0


def psi_between(now, before, now_as="now.csv", before_as="before.csv", **text):
    for name, column in ((now_as, now), (before_as, before)):
        frame = pl.DataFrame({"z": column}).with_columns(y=1, p=0.5)
        frame.write_csv(name, **text) if name.endswith(".csv") else frame.write_parquet(name)
    return judged(now_as, reference={"path": before_as}, gates=[{"metric": "psi[z]", "max": 0.1}])


SQUARES = np.arange(200) ** 2
START = datetime.date(2020, 1, 1)
ORDERED = {
    "dates": lambda n: START + datetime.timedelta(int(n)),
    "times": lambda n: datetime.datetime(2020, 1, 1, 5) + datetime.timedelta(int(n)),
    "days first": lambda n: (START + datetime.timedelta(int(n))).strftime("%d.%m.%Y"),
    "durations": lambda n: datetime.timedelta(seconds=int(n)),
    "decimal commas": lambda n: f"{n},5",
}


@pytest.mark.parametrize("kind", ORDERED)
def test_what_has_an_order_is_counted_in_deciles(kind):
    now, before = ([ORDERED[kind](n) for n in each] for each in (SQUARES + 500, SQUARES))
    edges = np.quantile(SQUARES, np.arange(1, 10) / 10)
    expected = psi(*(np.bincount(edges.searchsorted(each), minlength=10) for each in (SQUARES + 500, SQUARES)))
    formats = ("now.parquet", "before.parquet" if kind == "durations" else "before.csv")
    assert value(psi_between(now, before, *formats), "psi[z]") == approx(expected)


def test_a_stray_word_has_a_bin_if_the_reference_has_one_and_is_a_fault_if_not():
    numbers = [str(n + 0.5) for n in range(300)]
    result = psi_between(numbers, [*numbers, "?"])
    assert value(result, "psi[z]") == approx(psi([30] * 10 + [0], [30] * 10 + [1]))
    assert "stray_values" in notes(result)
    assert "not a number (row 301: '?')" in complaint(psi_between([*numbers, "?"], numbers))


def test_the_rare_values_of_a_sparse_column_have_deciles_of_their_own():
    before = np.array([0] * 920 + list(range(1, 81)))
    assert value(psi_between(before * 1000, before), "psi[z]") == approx(psi([920] + [0] * 9 + [80], [920] + [8] * 10))


def test_a_column_without_values_is_no_evidence():
    nothing = pl.Series([None] * 50, dtype=pl.Float64)
    assert [each["status"] for each in psi_between(nothing, nothing)["gates"]] == ["undefined"]


def test_drift_by_period_and_slice_has_the_newest_week_and_the_report_both_windows(tmp_path):
    day = datetime.date(2026, 3, 29)
    rows = binary(8400, digits=6).with_columns(ago=pl.col("id") % 42)
    rows = rows.with_columns(at=day - pl.duration(days="ago"), p=pl.when(pl.col("ago") < 7).then(1.0).otherwise("p"))
    result = against_reference(
        rows,
        {"metric": "psi[p]", "by": ["period", "tier"], "max": 0.5},
        data={"time": "at", "window": "14d", "period": "1w"},
        labels={"mature_after": "21d"},
        as_of=day,
    )
    found = {(each["slice"]["period"], each["status"]) for each in result["gates"]}
    assert found == {("2026-03-16", "pass"), ("2026-03-23", "fail")}
    files = write_reports(Result(result), None)
    for days in (b"from 2026-02-23 to 2026-03-08", b"from 2026-03-16 to 2026-03-29"):
        assert days in files["report.html"] and days in files["summary.md"]
