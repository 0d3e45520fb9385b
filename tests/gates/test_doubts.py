"""Each doubt: what raises it, what it touches, and what it leaves alone."""

import datetime
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl
import pytest
from pytest import approx

from evalsteps import Result
from evalsteps.reports.sections.trial import sentences
from evalsteps.result.doubts import DoubtCode

from helpers import ROOT, binary, complaint, judged, multiclass, notes, record, regression, row, value

ROWS = binary(4000, digits=4)
FLAGGED, AT = pl.col("p") >= 0.5, pl.int_range(pl.len())
PARTLY = {"min_label_coverage": 0, "id": "id"}
TRIAL = {"arm": "arm", "control": "control"}
CAMPAIGN = {"value": "fee", "offer": 3, "contact": 2, "acceptance": 0.5}


def lax(metric, **keys):
    """A gate that passes unless it is in doubt."""
    return {"metric": metric} | ({} if keys.keys() & {"versus", "min", "max"} else {"min": -1e9}) | keys


def doubts(result):
    """By metric and slice, the codes that keep an entry from passing."""
    assert result["gates"], result["problems"]
    withheld = [each for each in result["gates"] if each["status"] == "undefined"]
    assert all(each["status"] != "fail" for each in result["gates"])
    return {" ".join([each["metric"], *each["slice"].values()]): each["doubts"] for each in withheld}


def labelled(which, rows=ROWS):
    return rows.with_columns(y=pl.when(which).then("y"))


def saved(rows, **keys):
    rows.write_parquet("before.parquet")
    return {"path": "before.parquet", **keys}


def with_arms(rows=ROWS, kept=0.5, in_trial=True):
    got, keeps = np.random.default_rng(1).random((2, len(rows))) < np.array([[0.5], [kept]])
    arm = pl.when(in_trial).then(pl.Series(np.where(got, "offer", "control")))
    return rows.with_columns(arm=arm).with_columns(
        y=pl.col("y") * ~(pl.col("arm").eq_missing("offer") & pl.Series(keeps))
    )


def test_a_doubt_withholds_a_pass_leaves_a_failure_and_can_be_accepted():
    gates = [
        {"metric": "recall", "min": 0.6},
        {"metric": "recall", "min": 0.99},
        {"metric": "recall", "min": 0.6, "accept": ["selective_labels"]},
        {"metric": "recall", "min": 0.6, "accept": "not_random"},
    ]
    result = judged(labelled(FLAGGED | (AT % 5 == 0)), PARTLY, gates=gates)
    assert [each["status"] for each in result["gates"]] == ["undefined", "fail", "pass", "undefined"]
    assert all(each["doubts"] == ["selective_labels"] for each in (*result["gates"], row(result, "recall")))
    assert "100.0% of the rows that it flags" in notes(result)["selective_labels"]
    assert 'accept = ["selective_labels"]' in result["gates"][0]["caveats"][0]
    assert "despite selective_labels" in result["gates"][2]["message"]
    assert Result(result).to_dict() == result and "doubts" not in row(result, "positive_rate")


@pytest.mark.parametrize("judge", ["estimate", "pessimistic", "optimistic", "sequential"])
@pytest.mark.parametrize("versus", [None, "champion", "naive", "reference", {"tier": "pro"}], ids=str)
def test_every_judge_and_comparison_minds_a_doubt(judge, versus):
    rows = ROWS.with_columns(at=datetime.date(2026, 1, 5) + pl.duration(days=AT % 28))
    gate = {"metric": "f1", "judge": judge, "where": {"tier": "plus"}}
    gate |= {"versus": versus, "worse_by_at_most": 0.9} if versus else {"min": 0.01}
    sections = {"champion": {"score": "old"}, "reference": saved(ROWS), "gates": [gate]}
    for which, expected in ((AT % 5 > 0, {}), (FLAGGED | (AT % 5 == 0), {"f1 plus": ["selective_labels"]})):
        data = PARTLY | {"time": "at", "period": "1w"}
        assert doubts(judged(labelled(which, rows), data, datetime.date(2026, 2, 1), **sections)) == expected


@pytest.mark.parametrize(
    "which, touched",
    [
        (FLAGGED | (AT % 3 == 0), ["recall"]),
        (FLAGGED.not_() | (AT % 3 == 0), ["recall"]),
        (pl.col("p") > 0.2, ["recall", "npv"]),
        ((pl.col("p") > 0.7) | FLAGGED.not_() | (AT % 2 == 0), ["recall", "precision"]),
        (AT % 3 == 0, []),
    ],
)
def test_a_figure_of_one_decision_minds_only_the_labels_among_those_rows(which, touched):
    gates = [lax(name) for name in ("recall", "precision", "npv", "positive_rate", "label_coverage")]
    assert list(doubts(judged(labelled(which), PARTLY, gates=gates))) == touched


def test_labels_that_follow_the_champions_decisions_are_selective():
    rows = labelled((pl.col("old") >= 0.5) | (AT % 3 == 0), ROWS.with_columns(pl.col("old").reverse()))
    assert not doubts(judged(rows, PARTLY, gates=[lax("recall")]))
    assert doubts(judged(rows, PARTLY, champion={"score": "old"}, gates=[lax("recall")]))


def test_labels_that_follow_a_slice_touch_all_rows_and_no_slice():
    rows = labelled((pl.col("tier") != "pro") | (AT % 3 == 0))
    assert list(doubts(judged(rows, PARTLY, gates=[lax("recall"), lax("recall", by="tier")]))) == ["recall"]


def test_labels_that_are_selective_in_one_slice_touch_no_fully_labelled_one():
    rows = labelled((pl.col("tier") != "pro") | FLAGGED | (AT % 3 == 0))
    assert list(doubts(judged(rows, PARTLY, gates=[lax("recall", by="tier")]))) == ["recall pro"]


def test_labels_can_be_selective_among_classes_and_in_a_regression():
    rows = labelled((pl.col("p_cat") > 0.5) | (AT % 3 == 0), multiclass(2000))
    assert doubts(judged(rows, PARTLY, task="multiclass", gates=[lax("accuracy")]))
    rows = labelled((pl.col("p") < 60) | (AT % 3 == 0), regression(2000))
    assert doubts(judged(rows, PARTLY, task="regression", gates=[lax("mae")]))


def test_weights_that_undo_the_selection_end_the_doubt():
    rows = labelled(FLAGGED | (AT % 5 == 0))
    rows = rows.with_columns(w=pl.when(FLAGGED).then(1).when(pl.col("y").is_not_null()).then(5).otherwise(0))
    result = judged(rows, PARTLY | {"weight": "w"}, gates=[lax("recall")])
    assert not doubts(result)
    assert value(result, "recall") == approx(ROWS.filter(y=1).select(FLAGGED.mean()).item(), abs=0.05)


def test_whole_clusters_without_labels_are_no_selection():
    rows = binary(100).join(pl.DataFrame({"copy": range(40)}), how="cross")
    rows = labelled(pl.col("id") % 2 == 0, rows)
    assert doubts(judged(rows, {"min_label_coverage": 0}, gates=[lax("recall")]))
    assert not doubts(judged(rows, {"min_label_coverage": 0, "cluster": "id"}, gates=[lax("recall")]))


def test_selection_is_found_in_batches_and_beyond_the_sample(shrink):
    shrink(batch=500, sample=300)
    assert doubts(judged(labelled(pl.col("p") > 0.1), PARTLY, model={"score": "p", "top": 0.2}, gates=[lax("recall")]))


@pytest.mark.parametrize("outcome", [None, "stayed"])
def test_outcomes_that_one_arm_lacks_are_selective_and_those_outside_the_trial_are_not(outcome):
    def found(which):
        rows = labelled(which, with_arms(in_trial=AT % 2 == 0)).with_columns(stayed=1 - pl.col("y"))
        return doubts(judged(rows, PARTLY, trial=TRIAL | {"outcome": outcome}, gates=[lax("effect[offer]")]))

    assert found((pl.col("arm") != "offer") | (AT % 14 > 0)) == {"effect[offer]": ["selective_labels"]}
    assert not found(pl.col("arm").is_not_null())


@pytest.mark.parametrize("share, code", [(2, "reference_partly_labelled"), (5, "selective_labels")])
def test_a_reference_with_gaps_in_its_labels_touches_what_reads_them(share, code):
    before = labelled(AT % 2 > 0) if share == 2 else labelled(FLAGGED.not_() | (AT % 2 > 0))
    gates = [lax("recall", versus="reference", worse_by_at_most=0.5), lax("estimated_f1"), lax("f1"), lax("psi[p]")]
    found = doubts(judged(ROWS, PARTLY, reference=saved(before), gates=gates))
    assert found == {"recall": [code], "estimated_f1": [code]}


def test_a_filter_that_the_reference_or_the_labels_lack_touches_what_reads_them():
    rows, data = ROWS.with_columns(model=pl.lit("a")), {"filter": "model == 'a'", "id": "id"}
    gates = [lax("recall", versus="reference", worse_by_at_most=0.5), lax("psi[p]"), lax("f1"), lax("rows")]
    assert list(doubts(judged(rows, data, reference=saved(rows, filter="fee > 0"), gates=gates))) == [
        "recall",
        "psi[p]",
    ]
    assert doubts(judged(rows.drop("y"), data, labels=saved(rows), gates=gates[2:])) == {"f1": ["filter_differs"]}


def test_a_refuted_calibration_touches_the_estimates_of_that_slice():
    rows = ROWS.with_columns(y=pl.when(pl.col("tier") == "pro").then(pl.col("y").reverse()).otherwise("y"))
    rows = rows.filter((pl.col("tier") != "pro") | (AT < 500))
    gates = [lax("estimated_roc_auc", by="tier"), lax("roc_auc", by="tier")]
    found = doubts(judged(rows, reference=saved(binary(8000, 1)), gates=gates))
    assert found == {"estimated_roc_auc pro": ["estimate_refuted"]}


@pytest.mark.parametrize("labels", [None, {"mature_after": "7d"}])
def test_an_estimate_that_is_wrong_only_for_the_valuable_rows_is_refuted(labels):
    """The scores are calibrated in every range, and say nothing of the few customers who hold nearly all the value."""
    is_rich = AT % 50 == 0
    rows = binary(12_000).with_columns(fee=pl.when(is_rich).then(1e5).otherwise(1.0), at=datetime.date(2026, 3, 1))
    rows = rows.with_columns(y=pl.when(is_rich).then(FLAGGED.not_().cast(int)).otherwise("y"))
    sections = {"costs": {"fn": "fee"}, "reference": saved(binary(8000, 1)), "labels": labels}
    result = judged(rows, {"time": "at"}, "2026-03-08", gates=[lax("estimated_cost")], **sections)
    assert doubts(result) == {"estimated_cost": ["estimate_refuted"]}
    assert "refute estimated_cost" in notes(result)["estimate_refuted"]


def test_estimates_are_calibrated_on_the_untreated():
    result = judged(ROWS, trial=None, reference=saved(ROWS), gates=[lax("estimated_precision")])
    rows = with_arms(kept=0.9)
    in_trial = judged(rows, trial=TRIAL, reference=saved(rows), gates=[lax("estimated_precision")])
    for each in (result, in_trial):
        assert value(each, "estimated_precision") == approx(ROWS.filter(FLAGGED)["y"].mean(), abs=0.04)


@pytest.mark.parametrize("acceptance", [0.5, {"mean": 0.5, "sd": 0.25}], ids=str)
def test_a_trial_that_measures_a_loss_touches_the_projections(acceptance):
    gates = [lax(name) for name in ("net_gain", "savings", "spend", "roc_auc", "measured_savings_amount")]
    sections = {"campaign": CAMPAIGN | {"acceptance": acceptance}, "trial": TRIAL, "gates": gates}
    assert not doubts(judged(with_arms(), **sections))
    assert doubts(judged(with_arms(kept=0), **sections)) == {
        "net_gain": ["acceptance_refuted"],
        "savings": ["acceptance_refuted"],
    }


def test_controls_that_were_not_random_stand_for_no_one():
    rows = ROWS.with_columns(arm=pl.when(FLAGGED | (AT % 2 == 0)).then(pl.lit("offer")).otherwise(pl.lit("control")))
    assert doubts(judged(rows, trial=TRIAL, gates=[lax("fpr"), lax("positive_rate")])) == {"fpr": ["not_random"]}
    gate = lax("fpr", versus="reference", worse_by_at_most=0.9)
    assert doubts(judged(with_arms(), trial=TRIAL, reference=saved(rows), gates=[gate])) == {"fpr": ["not_random"]}
    got = pl.when(FLAGGED).then(AT % 2 == 0).otherwise(pl.col("p") > 0.2)
    short = judged(ROWS.with_columns(got=got), campaign=CAMPAIGN | {"treated": "got"}, gates=[lax("fpr")])
    assert doubts(short) == {"fpr": ["not_random"]}


@pytest.mark.parametrize(
    "in_trial, touched",
    [
        (FLAGGED, {"naive", "champion", "treat_all"}),
        (FLAGGED | (pl.col("old") >= 0.5), {"naive", "treat_all"}),
        (AT % 2 == 0, set()),
    ],
)
def test_a_trial_compares_only_the_policies_that_it_covers_alike(in_trial, touched):
    gates = [{"name": name, "versus": name, "worse_by_at_most": 1e9} for name in ("naive", "champion")]
    gates += [{"name": name, "baseline": name, "min": -1e9} for name in ("treat_all", "treat_none")]
    gates = [{"metric": "measured_savings_amount"} | gate for gate in gates]
    result = judged(
        with_arms(in_trial=in_trial), campaign=CAMPAIGN, trial=TRIAL, champion={"score": "old"}, gates=gates
    )
    assert {each["name"] for each in result["gates"] if each["status"] != "pass"} == touched
    assert {each["name"] for each in result["trial"]["policies"] if not each["is_comparable"]} == touched - {"naive"}


def test_a_roll_out_says_how_many_of_the_targets_it_is_of():
    result = judged(with_arms(in_trial=FLAGGED), campaign=CAMPAIGN, trial=TRIAL, model={"score": "p", "threshold": 0.3})
    targeted, listed = (ROWS["p"] >= 0.3).sum(), (ROWS["p"] >= 0.5).sum()
    assert f"Of the {targeted:,} whom the model targets, {listed:,} were in" in " ".join(sentences(Result(result)))


def test_a_redemption_that_is_not_recorded_touches_the_measured_comparisons():
    gates = [lax("measured_savings_amount", baseline="treat_all"), lax("realised_savings_amount")]
    result = judged(with_arms(), campaign=CAMPAIGN | {"redemption": 0.2}, trial=TRIAL, gates=gates)
    assert doubts(result) == {"measured_savings_amount": ["redemption_unused"]}


def test_totals_of_other_sizes_are_in_doubt_in_any_slice_and_by_weight():
    sections = {"costs": {"fn": 1}, "gates": [lax("cost", by="tier", versus="reference", worse_by_at_most=1e9)]}
    fewer = ROWS.filter((pl.col("tier") != "pro") | (AT % 2 == 0))
    assert doubts(judged(fewer, reference=saved(ROWS), **sections)) == {"cost pro": ["sizes_differ"]}
    assert not doubts(judged(binary(4000, 1), reference=saved(ROWS), **sections))
    assert len(doubts(judged(ROWS, {"weight": "w"}, reference=saved(ROWS.drop("w")), **sections))) == 3
    between_slices = sections | {"gates": [lax("cost", by="tier", versus={"tier": "basic"}, worse_by_at_most=1e9)]}
    assert doubts(judged(fewer, **between_slices)) == {"cost pro": ["sizes_differ"]}


def test_a_total_of_some_rows_does_not_pass_a_limit_that_all_would_breach():
    missed, rows = ROWS.filter(~FLAGGED)["y"].sum(), labelled(AT % 2 == 0)
    assert doubts(judged(rows, PARTLY, gates=[lax("fn", max=0.75 * missed)])) == {"fn": ["sizes_differ"]}
    assert not doubts(judged(rows, PARTLY, gates=[lax("fn", max=1.25 * missed)]))


def audit(rows, *gates, data=None, **sections):
    Path("history").mkdir(exist_ok=True)
    result = judged(rows, data, "2026-03-01", name="m", history={"path": "history"}, gates=list(gates), **sections)
    record(result)
    return result


@pytest.mark.parametrize("versus", ["reference", "previous"])
def test_a_budget_over_other_rows_touches_the_decisions_and_not_the_ranking(versus):
    sections = {"campaign": CAMPAIGN | {"budget": 1000}, "reference": saved(ROWS)}
    gates = [lax(name, versus=versus, worse_by_at_most=0.9) for name in ("recall", "roc_auc")]
    audit(ROWS, *gates, **sections)
    assert doubts(audit(ROWS.head(1000), *gates, **sections)) == {"recall": ["sizes_differ"]}


def test_a_run_of_fewer_rows_does_not_become_the_norm_for_a_total():
    gate = lax("fn", versus="previous", worse_by_at_most=10)
    audit(ROWS, gate)
    assert [doubts(audit(ROWS.head(1000), gate)) for _ in range(2)] == [{"fn": ["sizes_differ"]}] * 2


def test_an_earlier_figure_in_doubt_is_a_yardstick_only_until_there_is_a_sound_one():
    gate, selective = lax("recall", versus="previous", worse_by_at_most=0.5), labelled(FLAGGED | (AT % 5 == 0))
    runs = [audit(rows, gate, data=PARTLY)["gates"][0] for rows in (selective, ROWS, ROWS, selective, ROWS)]
    assert [each["status"] for each in runs] == ["skipped", "undefined", "pass", "undefined", "pass"]
    assert runs[-1]["value"] == 0


def test_a_sound_run_that_fails_against_a_doubted_one_takes_its_place_and_a_doubted_one_does_not():
    gate, selective = lax("recall", versus="previous", worse_by_at_most=0.02), labelled(FLAGGED | (AT % 5 == 0))
    worse = selective.with_columns(p=pl.when(AT % 2 == 0).then(0.0).otherwise("p"))
    runs = [audit(rows, gate, data=PARTLY)["gates"][0]["status"] for rows in (selective, worse, worse, ROWS, ROWS)]
    assert runs == ["skipped", "fail", "fail", "fail", "pass"]


def test_a_budget_that_binds_on_neither_side_is_no_doubt():
    gates = [lax("recall", versus="reference", worse_by_at_most=0.9)]
    assert not doubts(judged(ROWS.head(1000), campaign=CAMPAIGN | {"budget": 1e9}, reference=saved(ROWS), gates=gates))


def test_a_total_is_known_by_any_judge_and_behind_a_floor():
    half = labelled(AT % 2 == 0)
    limit = value(judged(half, PARTLY), "fn") - 2
    assert doubts(judged(half, PARTLY, gates=[lax("fn", max=limit, judge="optimistic")])) == {"fn": ["sizes_differ"]}
    own = {"over": {"formula": "max(0, sum(row.label * (1 - row.prediction)) - 10)", "better": "lower"}}
    gates = [lax("over", versus="reference", worse_by_at_most=0)]
    assert doubts(judged(ROWS.head(1000), metrics=own, reference=saved(ROWS), gates=gates)) == {
        "over": ["sizes_differ"]
    }


def test_a_slice_that_has_lost_its_labels_is_not_skipped_as_small():
    found = doubts(judged(labelled(pl.col("tier") != "pro"), PARTLY, gates=[lax("recall", by="tier")]))
    assert found == {"recall pro": ["selective_labels"]}


def test_a_few_rows_without_a_label_may_hold_most_of_the_weight():
    rows, data = ROWS.with_columns(w=pl.when(AT % 12 == 0).then(20).otherwise(1)), PARTLY | {"weight": "w"}
    assert doubts(judged(labelled(AT % 12 != 0, rows), data, gates=[lax("roc_auc")])) == {
        "roc_auc": ["selective_labels"]
    }
    assert not doubts(judged(labelled(AT % 11 != 0, rows), data, gates=[lax("roc_auc")]))


def test_a_where_that_misses_another_letter_case_is_in_doubt():
    rows = ROWS.with_columns(device=pl.when(AT % 3 == 0).then(pl.lit("ios")).otherwise(pl.lit("iOS")))
    gates = [lax("roc_auc", where={"device": "ios"})]
    assert doubts(judged(rows, gates=gates)) == {"roc_auc ios": ["value_near_miss"]}


def test_selective_labels_refute_no_estimate():
    gates = [lax("estimated_recall"), lax("recall")]
    result = judged(labelled(FLAGGED | (AT % 5 == 0)), PARTLY, reference=saved(binary(4000, seed=1)), gates=gates)
    assert doubts(result) == {"recall": ["selective_labels"]}


def test_a_loss_is_found_despite_a_redemption_and_in_one_slice():
    terms = CAMPAIGN | {"acceptance": {"mean": 0.5, "sd": 0.25}, "redemption": 0.2}
    assert not doubts(judged(with_arms(), campaign=terms, trial=TRIAL, gates=[lax("net_gain")]))
    found = doubts(judged(with_arms(kept=0), campaign=terms, trial=TRIAL, gates=[lax("net_gain")]))
    assert found == {"net_gain": ["acceptance_refuted"]}
    rows = pl.concat([with_arms(kept=kept).with_columns(tier=pl.lit(tier)) for tier, kept in (("a", 0), ("b", 1))])
    gates = [lax("net_gain"), lax("net_gain", by="tier")]
    assert doubts(judged(rows, campaign=CAMPAIGN, trial=TRIAL, gates=gates)) == {"net_gain a": ["acceptance_refuted"]}


def test_a_text_that_matches_nothing_touches_what_reads_its_formula():
    own = {name: {"formula": f"mean(row.label * (tier == '{name}'))", "better": "lower"} for name in ("pro", "gold")}
    gates = [lax(name) for name in ("pro", "gold", "cost", "recall", "roc_auc")]
    assert list(doubts(judged(ROWS, metrics=own, costs={"fn": 1}, gates=gates))) == ["gold"]
    costs = {"fn": "9 if tier == 'gold' else 2", "fp": 1}
    assert list(doubts(judged(ROWS, costs=costs, gates=gates[2:]))) == ["cost"]
    by_cost = {"score": "p", "policy": "expected_cost"}
    assert list(doubts(judged(ROWS, costs=costs, model=by_cost, gates=gates[2:]))) == ["cost", "recall"]
    columns = {"rich": "tier == 'gold'"}
    assert list(doubts(judged(ROWS, columns=columns, gates=[lax("f1"), lax("f1", by="rich")]))) == ["f1 false"]


@pytest.mark.parametrize(
    "formula, found",
    [
        ("tier in ['pro', 'gold']", {"recall": ["value_matches_nothing"]}),
        ("tier != 'bsaic'", {"recall": ["value_matches_nothing"]}),
        ("tier != 'internal'", {}),
    ],
)
def test_a_filter_may_exclude_a_value_that_is_not_there_unless_it_looks_like_a_slip(formula, found):
    assert doubts(judged(ROWS, {"filter": formula}, gates=[lax("recall")])) == found


def test_a_text_in_another_case_is_refused_or_if_some_rows_match_in_doubt():
    assert "Letter case counts" in complaint(judged(ROWS, costs={"fn": "9 if tier == 'Pro' else 1"}))
    assert "Letter case counts" in complaint(judged(ROWS, {"filter": "tier != 'Pro'"}))
    mixed = ROWS.with_columns(tier=pl.when(AT % 2 == 0).then(pl.col("tier").str.to_uppercase()).otherwise("tier"))
    assert doubts(judged(mixed, costs={"fn": "tier == 'pro'"}, gates=[lax("cost")])) == {"cost": ["value_near_miss"]}
    assert doubts(judged(mixed, {"filter": "tier == 'pro'"}, gates=[lax("f1")])) == {"f1": ["filter_near_miss"]}
    assert not doubts(judged(mixed, costs={"fn": "tier in ['pro', 'PRO']"}, gates=[lax("cost")]))


def test_versions_that_are_one_number_are_not_taken_for_one_another():
    rows = ROWS.with_columns(version=pl.col("tier").replace({"basic": "1.1", "plus": "1.10", "pro": "2.0"}))
    assert "one number" in complaint(judged(rows, {"filter": "version == '1.10'"}))
    assert "one number" in complaint(judged(rows, costs={"fn": "version == '1.1'"}))
    assert doubts(judged(rows, gates=[lax("f1", by="version"), lax("f1")])) == {"f1 1.1": ["slice_spelling"]}


def test_a_rule_that_matches_nothing_touches_the_comparisons_with_it():
    gates = [lax("savings"), lax("savings_amount", baseline="treat_all"), lax("cost")]
    gates += [lax(name, versus="naive", worse_by_at_most=0.4) for name in ("f1", "roc_auc")]
    result = judged(ROWS, costs={"fp": 1, "fn": 3}, baselines=[{"name": "rich", "rule": "fee > 1000"}], gates=gates)
    assert doubts(result) == {"savings": ["rule_matches_nothing"], "f1": ["rule_matches_nothing"]}


def test_prices_that_count_twice_or_leave_a_class_out_touch_the_money():
    gates = [lax("cost"), lax("accuracy")]
    assert doubts(judged(ROWS, costs={"tp": "-fee", "fn": "fee"}, gates=gates)) == {"cost": ["double_counted_gain"]}
    costs = {"matrix": {"cat": {"dog": 1}}}
    assert doubts(judged(multiclass(), task="multiclass", costs=costs, gates=gates)) == {"cost": ["unpriced_class"]}


@pytest.mark.parametrize("name, is_doubt", [("part-1.parquet", True), ("monday.csv", True), ("part-1.csv", False)])
def test_a_file_of_no_bytes_is_a_failed_write_unless_spark_meant_it(name, is_doubt):
    Path("parts").mkdir()
    ROWS.write_parquet("parts/a.parquet")
    Path("parts", name).touch()
    assert doubts(judged("parts", gates=[lax("f1")])) == ({"f1": ["empty_part"]} if is_doubt else {})


def test_every_doubt_is_in_the_manual():
    manual = (ROOT / "docs/doubts.md").read_text()
    assert [code for code in get_args(DoubtCode) if f"`{code}`" not in manual] == []
