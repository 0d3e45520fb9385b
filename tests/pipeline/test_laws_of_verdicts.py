"""Laws of verdicts: a worse model never does better, two routes to a figure agree, and every gate can fail."""

import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pytest import approx

from evalsteps import ConfigError

from cases import DAY, SEEDS, draw, seeds
from helpers import ANIMALS, SCORES, binary, figures, judged, record, same

AT = pl.int_range(pl.len())
JUDGES = ("estimate", "pessimistic", "optimistic")


def of_skill(seed):
    """A case whose metric judges the model, with a champion as good as the model and with its own columns."""
    case = draw(seed)
    metric = case.metric
    # A confusion cell, and the errors' spread, can improve as the model gets worse.
    if not (metric.direction and metric.needs_labels and metric.is_of_model) or metric.name in ("mad", "ks", "ece"):
        case = replace(case, gate=case.gate | {"metric": "rmse" if seed % 3 == 2 else "accuracy"})
    copies = {f"champion_{name}": pl.col(name) for name in (SCORES.values() if seed % 3 == 1 else ["p"])}
    model = case.sections.get("model", {"prediction": "p"})
    champion = model | {key: "champion_p" for key in ("score", "prediction") if key in model}
    if seed % 3 == 1:
        champion = {"scores": {name: f"champion_{column}" for name, column in SCORES.items()}}
    if "low" in case.rows.columns:  # spoiling the prediction leaves a band as it is
        metric = "pinball@0.9" if case.gate["metric"].startswith("band") else case.gate["metric"]
        sections = case.sections | {"model": {"prediction": "p"}}
        case = replace(case, sections=sections, gate=case.gate | {"metric": metric})
    rows = case.rows.with_columns(**copies)
    return replace(case, rows=rows, sections=case.sections | {"champion": champion}, formats=("parquet",) * 3)


def spoilt(rows, which, by=1e6):
    """The model is as wrong as it can be in those rows."""
    if "p_cat" in rows.columns:
        wrong = pl.col("y").replace(ANIMALS, (*ANIMALS[1:], ANIMALS[0]))
        changes = {column: (wrong == name).cast(float) for name, column in SCORES.items()}
    elif rows["y"].dtype.is_float():
        changes = {"p": pl.col("y") + by * pl.when(pl.col("p") < pl.col("y")).then(-1).otherwise(1)}
    else:
        changes = {"p": 1.0 - pl.col("y")}
    is_changed = which & pl.col("y").is_not_null()
    return rows.with_columns(pl.when(is_changed).then(to).otherwise(name).alias(name) for name, to in changes.items())


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in (4, 5, *range(26, 72, 12)))]
)
def test_making_one_row_worse_never_turns_a_breach_into_a_pass(seed, monkeypatch):
    """The limit is put just beyond the judged figure, so that the least improvement would pass."""
    case, choose = of_skill(seed), random.Random(seed).choice
    # An own formula may reward a wrong score, and under a top share a worse row gives its place to another.
    if case.gate["metric"] == "mine" and seed % 3 == 0:
        case = replace(case, gate=case.gate | {"metric": "brier"})
    if "top" in case.sections.get("model", {}):
        case = replace(case, sections=case.sections | {"model": {"score": "p"}, "champion": {"score": "champion_p"}})
    judge = "estimate" if case.metric.shape == "none" else choose([*JUDGES, "optimistic"])
    versus, sign = choose([None, "reference", "champion"]), case.metric.direction
    gate = case.gate | {"judge": judge} if versus is None else case.against(versus, judge=judge)
    gate = {key: setting for key, setting in gate.items() if key != "by"}
    if versus is None:
        gate |= {"min": -1e9}
    if versus == "champion":  # two equal models have no spread at all
        case = replace(case, rows=spoilt(case.rows, AT % 7 == 0, by=12))
    (entry,) = case.run(gate)["gates"]
    ends = sorted([entry["low"], entry["high"]], reverse=sign < 0) if judge != "estimate" else []
    judged_value = entry["value"] if judge == "estimate" else ends[judge == "optimistic"]
    limit = judged_value + sign * (1e-9 + (0.02 * abs(ends[1] - ends[0]) if ends else 0))
    monkeypatch.setattr("evalsteps.gates.close_calls._DRAWS", ())  # other buckets would move the end past this limit
    if versus is None:
        gate |= {"min": None, "max": None} | {"min" if sign > 0 else "max": limit}
    else:
        gate |= {"worse_by_at_most": None, "better_by_at_least" if sign * limit > 0 else "worse_by_at_most": abs(limit)}
    assert case.run(gate)["status"] == "fail"
    is_judged = pl.col("y").is_not_null() & ~pl.col("got") & (pl.col("price") == 9.9)
    for by in (150, 1e3, 1e12):
        worse = spoilt(case.rows, pl.col("id") == choose(case.rows.filter(is_judged)["id"].to_list()), by)
        after = case.run(gate, worse)
        assert after["status"] == "fail", (by, entry["message"], after["gates"][0]["message"])


@SEEDS
def test_a_slice_a_reference_and_an_earlier_run_give_one_difference(seed):
    case, relative = draw(seed), bool(seed % 2)
    sections = {key: value for key, value in case.sections.items() if key not in ("campaign", "labels")}
    sections |= {"costs": {"fp": 1, "fn": "fee"}} if "campaign" in case.sections else {}
    sections |= {"model": {"score": "p"}} if seed % 3 == 0 else {}  # a top share is of all rows together
    data = {key: value for key, value in case.data.items() if key in ("id", "weight", "min_label_coverage")}
    case = replace(case, sections=sections, data=data, gate={"metric": case.gate["metric"]}, formats=("parquet",) * 3)
    rows = case.rows.with_columns(half=pl.when(AT < 500).then(pl.lit("then")).otherwise(pl.lit("now")))
    now, then = rows.filter(half="now"), rows.filter(half="then")

    by_slice = case.run(case.against({"half": "then"}, relative=relative, where={"half": "now"}), rows)["gates"][0]
    (by_reference,) = case.run(case.against("reference", relative=relative), now, then)["gates"]
    record(case.run(case.against("previous"), then))
    (by_previous,) = case.run(case.against("previous", relative=relative), now)["gates"]
    assert by_slice["value"] is not None
    for entry in (by_reference, by_previous):
        assert entry["value"] == approx(by_slice["value"])
        assert (entry["status"], entry.get("doubts")) == (by_slice["status"], by_slice.get("doubts"))
        if by_slice["low"] is not None:  # ranks are binned in each slice for their intervals, so those differ a little
            width = by_slice["high"] - by_slice["low"]
            assert [entry["low"], entry["high"]] == approx([by_slice["low"], by_slice["high"]], abs=0.02 * width)


@seeds(4)
def test_the_short_and_the_long_form_of_a_trial_agree(seed):
    rows, generator, choose = binary(3000, seed), np.random.default_rng(seed + 1), random.Random(seed).choice
    got, keeps = generator.random((2, len(rows))) < 0.5
    rows = rows.with_columns(got=got, y=rows["y"] * pl.Series(~(got & keeps)), flagged=pl.col("p") >= 0.3)
    rows = rows.with_columns(arm=pl.when("got").then(pl.lit("treatment")).otherwise(pl.lit("control")))
    rows.write_parquet("before.parquet")
    data = {"id": "id"} | choose([{}, {"weight": "w"}, {"slices": ["tier"]}])
    campaign = {"value": "fee", "offer": 5, "acceptance": choose([0.5, 0.95])}
    gates = [{"metric": name, "min": 0} for name in ("estimated_precision", "net_gain", "measured_savings_amount")]
    gates.append({"metric": "recall", "versus": "reference", "worse_by_at_most": 0.1})
    shared = {"model": {"score": "p", "threshold": 0.3}, "reference": {"path": "before.parquet"}, "gates": gates}
    short = judged(rows, data, DAY, campaign=campaign | {"treated": "got"}, **shared)
    trial = {"arm": "arm", "control": "control", "strata": ["flagged"]}
    long = judged(rows, data, DAY, campaign=campaign, trial=trial, **shared)
    same(figures(short), figures(long))
    assert [each["status"] for each in short["gates"]] == [each["status"] for each in long["gates"]]


@seeds(36)
def test_every_gate_that_the_config_accepts_can_be_made_to_fail(seed):
    """Limits are tried from absurd ones down, and the first that is accepted must be one that some rows breach."""
    case, choose = of_skill(seed), random.Random(seed).choice
    rows = case.rows
    if seed % 3 == 2:
        best = rows.with_columns(p=pl.col("y").fill_null(0) + 1e-3 * (AT % 5 - 2))
    elif seed % 3 == 1:
        best = rows.with_columns(
            (pl.col("y").fill_null("cat") == name).cast(float).alias(to) for name, to in SCORES.items()
        )
    else:
        best = rows.with_columns(p=pl.col("y").fill_null(0) * 0.98 + pl.col("p") / 50)
    outputs = list(SCORES.values()) if seed % 3 == 1 else ["p"]
    best = best.with_columns(pl.col(name).alias(f"champion_{name}") for name in outputs)
    versus = choose(["champion", "reference", "previous", "naive", "best", "overall", {"tier": "basic"}])
    is_gap = versus not in ("champion", "reference", "previous", "naive")
    case = replace(case, gate={"metric": case.gate["metric"]} | ({"by": "tier"} if is_gap else {}))
    record(case.run(case.against("previous"), best))
    worst = spoilt(best, pl.col("tier") == "pro" if is_gap else pl.lit(True))
    has_range = np.isfinite(case.metric.range).all()
    for margin in (*((100, 5) if has_range else ()), 0):
        try:
            result = case.run(case.against(versus, worse_by_at_most=margin), worst, best)
        except ConfigError as error:
            assert margin or "is a total" in str(error) or "no naive figure" in str(error)
        else:
            assert "fail" in {entry["status"] for entry in result["gates"]}, result["gates"]
            return
