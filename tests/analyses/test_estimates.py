"""Estimates without labels: their values, their intervals, when there are none, and the test of the calibration."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

from evalsteps import ConfigError, evaluate, metrics
from evalsteps.reports.sections.money_text import sentences
from evalsteps.reports.sections.over_time import time_charts

from helpers import (
    COSTS,
    asking,
    binary,
    figures,
    judged,
    notes,
    process,
    row,
    same,
    settings,
    statuses,
    value,
    write_audit,
)

# Rising with the score, so that they are their own isotonic regression.
CHANCES = {0.1: 0.05, 0.3: 0.2, 0.6: 0.5, 0.9: 0.8}


def graded(each=1000):
    """A reference in which each score has exactly its share of positives."""
    labels = [np.arange(each) < chance * each for chance in CHANCES.values()]
    return pl.DataFrame({"p": np.repeat(list(CHANCES), each), "y": np.concatenate(labels).astype(int)})


def unlabelled(rows=600, seed=0):
    scores = np.random.default_rng(seed).choice(list(CHANCES), rows, p=[0.4, 0.3, 0.2, 0.1])
    return binary(rows, seed).with_columns(p=scores).drop("y")


def result_of(rows, reference, gates, data=None, as_of=None, **sections):
    config = settings(data, gates=gates, reference={"label": "y"}, **sections)
    if "y" not in rows.columns:
        del config["data"]["label"]
    return evaluate(config, rows, reference=reference, as_of=as_of)


def estimated(*arguments, **keys):
    return result_of(*arguments, **keys).to_dict()


def both_ways(rows):
    """Each row as a positive and as a negative, with its chance as a factor of its weight."""
    chance = pl.col("p").replace_strict(CHANCES)
    return pl.concat(
        [rows.with_columns(y=1, w=pl.col("w") * chance), rows.with_columns(y=0, w=pl.col("w") * (1 - chance))]
    )


def test_values_are_scikit_learns_on_rows_that_count_twice():
    rows = unlabelled()
    truths = {
        "roc_auc": lambda t: sk.roc_auc_score(t["y"], t["p"], sample_weight=t["w"]),
        "average_precision": lambda t: sk.average_precision_score(t["y"], t["p"], sample_weight=t["w"]),
        "f2": lambda t: sk.fbeta_score(t["y"], t["p"] >= 0.5, beta=2, sample_weight=t["w"]),
        "mcc": lambda t: sk.matthews_corrcoef(t["y"], t["p"] >= 0.5, sample_weight=t["w"]),
        "cost": lambda t: (t["w"] * t["fee"] * np.where(t["p"] >= 0.5, 0.2, t["y"])).sum(),
        "caught": lambda t: (t["w"] * t["fee"] * t["y"] * (t["p"] >= 0.5)).sum(),
    }
    own = {"caught": {"formula": "sum(fee * row.label * row.prediction)", "better": "higher"}}
    gates = asking(*(f"estimated_{name}" for name in truths))
    result = estimated(rows, graded(), gates, {"weight": "w", "slices": ["tier"]}, costs=COSTS, metrics=own)
    for name, truth in truths.items():
        assert value(result, f"estimated_{name}") == approx(truth(both_ways(rows)))
        assert value(result, f"estimated_{name}", tier="pro") == approx(truth(both_ways(rows.filter(tier="pro"))))


@pytest.mark.parametrize("in_reference", [100, 10_000])
def test_the_interval_has_the_labels_variance_and_the_calibrators(in_reference):
    rows = unlabelled(4000)
    counts = [(rows.filter(p=score).height, chance * (1 - chance)) for score, chance in CHANCES.items()]
    variance = sum(count * each + count**2 * each / in_reference for count, each in counts) / 4000**2
    found = row(estimated(rows, graded(in_reference), asking("estimated_prevalence")), "estimated_prevalence")
    assert (found["high"] - found["low"]) / 2 == approx(1.96 * variance**0.5, rel=0.15)


def test_labels_that_go_together_widen_the_interval():
    def width(**data):
        rows = pl.concat([unlabelled().with_row_index("home")] * 9)
        reference = pl.concat([graded(5000).with_row_index("home")] * 9)
        found = row(estimated(rows, reference, asking("estimated_recall"), data), "estimated_recall")
        return found["high"] - found["low"]

    assert width(cluster="home") == approx(3 * width(), rel=0.2)


@pytest.mark.parametrize(
    "model", [{"threshold": 0.3}, {"top": 0.2}, {"policy": "expected_cost"}, {"score_kind": "rank", "top": 0.3}]
)
def test_every_metric_is_near_what_the_labels_show(model):
    names = [
        each.name for each in metrics.FIXED["binary"] if each.needs in ("decisions", "scores", "costs", "campaign")
    ]
    names += metrics.EXAMPLES["binary"][:-1]
    names = [name for name in names if "[" not in name]
    result = estimated(
        binary(5000, digits=4),
        binary(20_000, 1, digits=4),
        asking(*(f"estimated_{name}" for name in names)),
        model={"score": "p", **model},
        campaign={"value": "fee", "offer": "0.2 * fee", "budget": 25_000},
        baselines=[{"name": "dear", "rule": "fee > 150"}],
    )
    assert result["status"] == "pass"
    for name in names:
        found, real = row(result, f"estimated_{name}"), value(result, name)
        reach = 0.03 if found["low"] is None else found["high"] - found["low"]
        assert found["value"] == approx(real, abs=reach), name


def test_several_offers_are_priced_as_the_labels_would():
    offers = [
        {"name": "discount", "offer": "0.2 * fee", "acceptance": 0.6},
        {"name": "call", "offer": 6, "acceptance": 0.25},
    ]
    sections = {"model": {"score": "p", "policy": "expected_cost"}, "campaign": {"value": "fee"}, "offers": offers}
    rows, weighted = unlabelled(), {"weight": "w"}
    result = estimated(rows, graded(), asking("estimated_savings_amount"), weighted, **sections)
    assert value(result, "estimated_savings_amount") == approx(
        value(judged(both_ways(rows), weighted, **sections), "savings_amount")
    )


def test_the_chance_of_a_loss_is_that_of_rows_that_count_twice():
    campaign = {"value": "fee", "offer": "0.2 * fee", "acceptance": {"mean": 0.2, "sd": 0.1}}
    result = estimated(unlabelled(), graded(), asking("estimated_chance_of_loss"), {"weight": "w"}, campaign=campaign)
    expected = value(judged(both_ways(unlabelled()), {"weight": "w"}, campaign=campaign), "chance_of_loss")
    assert 0.01 < expected < 0.99
    assert value(result, "estimated_chance_of_loss") == approx(expected)


def test_order_batches_and_the_datas_own_labels_do_not_matter(shrink):
    rows, reference = binary(3000), binary(3000, 1)

    def estimates(rows, reference):
        gates = asking("estimated_roc_auc", "estimated_recall")
        result = estimated(
            rows, reference, gates, {"id": "id", "slices": ["tier"]}, costs=COSTS, compute={"exact": True}
        )
        return {key: figure for key, figure in figures(result).items() if key[0].startswith("estimated_")}

    expected = estimates(rows, reference)
    same(estimates(rows.drop("y").reverse(), reference.reverse()), expected)
    shrink(500)
    same(estimates(rows, reference), expected)


def test_only_the_order_of_rank_scores_matters():
    def auc(score, **model):
        rows, reference = (each.with_columns(p=score) for each in (binary(2000).drop("y"), binary(5000, 1)))
        return value(
            estimated(rows, reference, asking("estimated_roc_auc"), model={"score": "p", **model}), "estimated_roc_auc"
        )

    assert auc(1000 * pl.col("p") - 300, score_kind="rank") == approx(auc(pl.col("p")))


def test_treated_rows_of_the_reference_do_not_calibrate():
    reference = pl.concat([graded().with_columns(t=0), graded().with_columns(y=pl.lit(0, pl.Int64), t=1)])
    campaign = {"value": "fee", "offer": 1, "treated": "t"}
    result = estimated(unlabelled(), reference, asking("estimated_prevalence"), campaign=campaign)
    assert value(result, "estimated_prevalence") == approx(unlabelled()["p"].replace_strict(CHANCES).mean())


@pytest.mark.parametrize(
    ("reference", "why"),
    [
        (graded().with_columns(y=0), "all of one class"),
        (graded(20), "too small"),
        (graded().with_columns(y=(pl.int_range(pl.len()) >= 3995).cast(int)), "too small"),
        (graded().with_columns(pl.col("p") / 10), "far outside the reference's range"),
    ],
)
@pytest.mark.parametrize("judge", ["estimate", "optimistic"])
def test_a_reference_that_cannot_tell_gives_no_pass(reference, why, judge):
    result = estimated(unlabelled(), reference, [{"metric": "estimated_accuracy", "min": 0, "judge": judge}])
    (verdict,) = result["gates"]
    assert (result["status"], verdict["status"], verdict["value"]) == ("fail", "undefined", None)
    assert why in verdict["message"]


def test_each_slice_needs_rows_expected_positives_and_known_scores():
    sizes = {"fine": (300, 0.6), "few": (20, 0.6), "rare": (40, 0.1), "odd": (50, 1.0)}
    rows = pl.concat(pl.DataFrame({"g": name, "p": [score] * count}) for name, (count, score) in sizes.items())
    result = estimated(rows, graded(), [{"metric": "estimated_recall", "by": "g", "min": 0}])
    assert statuses(result) == {"fine": "pass", "few": "skipped", "rare": "skipped", "odd": "undefined"}


def test_against_the_reference_it_meets_the_measured_figure():
    gate = {"metric": "estimated_f2", "versus": "reference", "worse_by_at_most": 0.01, "judge": "optimistic"}
    result = estimated(unlabelled(4000), graded(), [gate])
    (verdict,) = result["gates"]
    assert verdict["other_value"] == approx(sk.fbeta_score(graded()["y"], graded()["p"] >= 0.5, beta=2))
    assert verdict["status"] == "fail" and "cannot see a change" in verdict["caveats"][0]
    assert "cannot see" in result["definitions"]["estimated_f2"]["meaning"]
    assert result["definitions"]["estimated_f2"]["estimate_of"] == "f2"


def test_a_gap_between_like_slices_has_no_error_of_the_calibrator():
    rows = pl.concat([unlabelled(5000).with_columns(g=pl.lit(name)) for name in "ab"])
    gate = {"metric": "estimated_accuracy", "by": "g", "versus": {"g": "a"}, "worse_by_at_most": 0.1}
    verdict = estimated(rows, graded(100), [gate])["gates"][1]
    chance = rows["p"].replace_strict(CHANCES)
    assert verdict["value"] == approx(0, abs=1e-12)
    assert verdict["high"] == approx(1.96 * (chance * (1 - chance)).sum() ** 0.5 / 5000, rel=0.3)


@pytest.mark.parametrize(
    ("gate", "sections", "complaint"),
    [
        ({"metric": "estimated_f1"}, {"reference": None}, r"needs a \[reference\]"),
        ({"metric": "estimated_f1"}, {"data": {}}, r"set label under \[reference\]"),
        ({"metric": "estimated_f1"}, {"model": {"prediction": "p"}}, "needs scores"),
        ({"metric": "estimated_mae"}, {"task": "regression", "model": {"prediction": "p"}}, "for a binary task"),
        ({"metric": "estimated_ece"}, {}, "ece has no estimate"),
        ({"metric": "estimated_rows"}, {}, "gate it as it is"),
        ({"metric": "estimated_roc_acu"}, {}, "roc_auc"),
        ({"metric": "estimated_cost"}, {}, "needs costs"),
        ({"metric": "estimated_f1", "by": "y"}, {}, "sliced by 'y'"),
        ({"metric": "estimated_f1", "versus": "champion"}, {"champion": {"score": "old"}}, "would always win"),
        ({"metric": "estimated_m"}, {"metrics": {"m": {"formula": "sum(y)", "better": "lower"}}}, "write row.label"),
    ],
)
def test_mistakes_in_the_config(gate, sections, complaint):
    config = settings(gates=[gate | {"min": 0}], reference={"path": "r.csv"}) | sections
    with pytest.raises(ConfigError, match=complaint):
        evaluate({key: section for key, section in config.items() if section is not None}, binary())


def refutation(rows, reference, **gate):
    return notes(estimated(rows, reference, [{"metric": "estimated_f1", "min": 0, **gate}])).get("estimate_refuted")


def test_a_small_references_own_error_refutes_nothing():
    assert not any(refutation(binary(20_000, seed), binary(300, 100 + seed), by="tier") for seed in range(8))


def test_a_trivial_miss_refutes_nothing_and_a_real_one_does():
    reference, rows = graded(40_000), graded(40_000)

    def with_more_positives(share):
        return rows.with_columns(y=pl.col("y") | (pl.int_range(pl.len()) % 40_000 >= 40_000 * (1 - share)).cast(int))

    assert refutation(with_more_positives(0.008), reference) is None
    assert "10.0% are positive, where the reference leads one to expect 5.0%" in refutation(
        with_more_positives(0.05), reference
    )


def test_misses_that_cancel_overall_are_found_in_a_gated_slice():
    rows = graded().with_columns(g=pl.when(pl.col("y") == 1).then(pl.lit("a")).otherwise(pl.lit("b")))
    assert refutation(rows, graded()) is None
    assert "in g = a" in refutation(rows, graded(), by="g")


DATED = {"time": "at", "window": "14d", "period": "1w", "min_label_coverage": 0}
LATE = {
    "labels": {"mature_after": "14d"},
    "costs": {"tp": 30, "fp": 30, "fn": 100},
    "model": {"score": "p", "threshold": 0.5},
}


def five_weeks():
    """From the fourth week on, half of the highest scores are gone, and no label has come."""
    weeks = []
    for week in range(5):
        rows = graded().with_columns(at=dt.date(2026, 1, 5) + dt.timedelta(weeks=week))
        if week >= 3:
            lower = pl.when((pl.col("p") == 0.9) & (pl.int_range(pl.len()) % 2 == 0)).then(0.1).otherwise("p")
            rows = rows.with_columns(p=lower, y=pl.lit(None, pl.Int64))
        weeks.append(rows)
    return pl.concat(weeks)


def test_the_report_says_what_is_expected_of_the_recent_window():
    result = result_of(five_weeks(), graded(), asking("estimated_recall"), DATED, "2026-02-08", **LATE)
    # A week cost 85,000, against 120,000 for treating all. Now it is 72,500, against 117,500 for treating none.
    assert result.value_of("savings_amount") == approx(2 * 35_000)
    assert result.value_of("estimated_savings_amount") == approx(2 * 45_000)
    assert "expected to rise by 29% against the labelled rows" in " ".join(sentences(result))
    chart = next(chart.svg for chart in time_charts(result) if chart.title == "recall by period")
    assert all(text in chart for text in ("measured", "estimated", "2026-01-12", "2026-02-02"))


def test_a_young_model_is_estimated_before_any_label_is_due():
    config = settings(
        {"id": "id", "time": "at", "window": "14d", "period": "1w"},
        labels={"path": "not-yet/*.csv", "mature_after": "60d", "first_due": dt.date(2026, 4, 1)},
        gates=[{"metric": "estimated_recall", "min": 0.85, "judge": "sequential"}, *asking("recall")],
    )
    rows = five_weeks().drop("y").with_row_index("id")
    sequential, measured = evaluate(config, rows, reference=graded(10_000), as_of="2026-02-08").gates
    assert (sequential.status, sequential.since, measured.status) == ("fail", "2026-01-26", "skipped")
    assert "cannot see a change" in sequential.caveats[0]


@pytest.mark.slow
@pytest.mark.xdist_group("prefect")
def test_the_trend_and_the_previous_run(prefect, tmp_path):
    graded().write_csv(tmp_path / "r.csv")
    gates = [
        *asking("estimated_recall"),
        {"metric": "estimated_roc_auc", "versus": "previous", "worse_by_at_most": 0.5},
    ]
    config = write_audit(
        tmp_path,
        five_weeks(),
        DATED,
        name="churn",
        gates=gates,
        reference={"path": "r.csv"},
        history={"path": "h"},
        **LATE,
    )
    (tmp_path / "h").mkdir()
    for day in ("2026-01-25", "2026-02-08"):
        assert process("run", config, "--as-of", day).returncode == 0
    page = max((tmp_path / "h").glob("*/*/report.html")).read_text()
    assert "roc_auc, estimated and measured" in page
    assert re.search(r"estimated_roc_auc is [\d.]+ vs [\d.]+ for the run of 2026-01-25", page)
