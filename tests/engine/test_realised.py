"""What a campaign paid, kept and saved as it ran."""

import datetime

import numpy as np
import polars as pl
import pytest
from pytest import approx

from evalsteps import ConfigError, evaluate

from helpers import binary, judged, notes, row, settings, value, write_audit

TERMS = {"value": "fee", "offer": "0.2 * fee", "contact": 2, "acceptance": 0.5}
TRIAL = {"arm": "arm", "control": "control"}
OFFERS = [
    {"name": "discount", "offer": "0.2 * fee", "contact": 2, "acceptance": 0.5},
    {"name": "call", "offer": 0, "contact": 9, "acceptance": 0.5},
]
DISCOUNT = 0.2 * pl.col("fee")
DAY = datetime.date(2026, 3, 29)


def ran(rows=4000, arms=("offer",), arriving=1.0):
    """The offer keeps half of the leavers whom it reaches. Later waves hold out fewer."""
    frame, random = binary(rows).with_columns(month=pl.col("id") % 3), np.random.default_rng(1)
    is_treated = random.random(rows) < 0.5 + 0.15 * frame["month"].to_numpy()
    arrived = is_treated & (random.random(rows) < arriving)
    y = frame["y"].to_numpy() * ~(arrived & (random.random(rows) < 0.5))
    arm = pl.Series(np.where(is_treated, random.choice(arms, rows), "control"))
    return frame.with_columns(y=y, arm=arm, arrived=arrived)


def by_hand(rows, arm="offer", offer=DISCOUNT, contact=2):
    """The cash, the customers kept and the saving, with each wave against its own controls."""
    cash = pl.col("arrived") * (contact + offer * (1 - pl.col("y")))
    found = np.zeros(3)
    for wave in rows.with_columns(cash=cash, lost=pl.col("y") * pl.col("fee")).partition_by("month"):
        own, controls = wave.filter(arm=arm), wave.filter(arm="control")
        kept, saved = (len(own) * (controls[name].mean() - own[name].mean()) for name in ("y", "lost"))
        found += [own["cash"].sum(), kept, saved - own["cash"].sum()]
    return found


def realised(result, **where):
    return [value(result, f"realised_{name}", **where) for name in ("cash_out", "customers_kept", "savings_amount")]


def verdict(rows, trial=None, campaign=TERMS, **sections):
    return judged(rows, {"id": "id"}, campaign=campaign | {"wave": "month"}, trial=TRIAL | (trial or {}), **sections)


@pytest.mark.parametrize("in_batches", [False, True])
def test_each_wave_has_its_own_controls_and_they_add_up(in_batches, shrink):
    if in_batches:
        shrink(batch=500)
    result = verdict(rows := ran())
    assert realised(result) == approx(by_hand(rows))
    assert value(result, "realised_roi") == approx(by_hand(rows)[2] / by_hand(rows)[0])
    for month in range(3):
        assert realised(result, month=str(month)) == approx(by_hand(rows.filter(month=month)))


def test_the_plan_is_what_the_scores_promised_for_the_treated():
    own = (rows := ran()).filter(arm="offer")
    plan = verdict(rows)["trial"]["parts"][0]["plan"]
    assert plan["treated"] == len(own)
    assert plan["value_kept"] == approx((0.5 * own["p"] * own["fee"]).sum())


def test_an_undelivered_offer_costs_nothing_and_refutes_nothing():
    rows = ran(20_000, arriving=0.5)
    result = verdict(rows, {"delivered": "arrived"})
    assert realised(result) == approx(by_hand(rows))
    assert result["trial"]["acceptance"]["measured"]["value"] == approx(0.5, abs=0.08)
    assert "acceptance_refuted" not in notes(result)
    assert "acceptance_refuted" in notes(verdict(rows))


def test_an_acceptance_that_nobody_assumed_is_not_refuted_but_no_projection_passes_on_it():
    terms = {key: each for key, each in TERMS.items() if key != "acceptance"}
    result = verdict(ran(), campaign=terms, gates=[{"metric": "net_gain", "min": -1e9}])
    assert {"acceptance_refuted", "acceptance_unstated"} & notes(result).keys() == {"acceptance_unstated"}
    assert result["gates"][0]["status"] == "undefined"


def test_arms_that_are_named_after_offers_pay_their_own_terms():
    rows = ran(arms=("discount", "call"))
    result = verdict(rows, campaign={"value": "fee"}, offers=OFFERS, model={"score": "p", "policy": "expected_cost"})
    expected = {"discount": by_hand(rows, "discount"), "call": by_hand(rows, "call", offer=0, contact=9)}
    savings = {arm["name"]: arm["saving"]["value"] for arm in result["trial"]["arms"][1:]}
    assert savings == approx({name: each[2] for name, each in expected.items()})
    assert realised(result) == approx(sum(expected.values()))


def test_a_list_of_several_offers_is_charged_by_its_column():
    rows = ran().with_columns(made=pl.when(pl.col("id") % 2 == 0).then(pl.lit("call")).otherwise(pl.lit("discount")))
    is_call = pl.col("made") == "call"
    sections = {"campaign": {"value": "fee"}, "offers": OFFERS, "model": {"score": "p", "policy": "expected_cost"}}
    expected = by_hand(rows, offer=DISCOUNT * ~is_call, contact=2 + 7 * is_call)
    assert realised(verdict(rows, {"offer": "made"}, **sections)) == approx(expected)
    assert "offers_guessed" in notes(verdict(rows, **sections))


def test_a_trial_without_a_model_has_the_saving_of_treating_everyone():
    rows = ran().filter(month=0)
    result = evaluate({"data": {"label": "y"}, "campaign": TERMS, "trial": TRIAL}, rows)
    (everyone,) = result.trial.policies
    assert everyone.saving.value == approx(by_hand(rows)[2] * len(rows) / len(rows.filter(arm="offer")))
    assert everyone.saving.low < everyone.saving.value < everyone.saving.high


def test_the_adjusted_effect_is_that_of_a_regression():
    rows, random = ran().filter(month=0), np.random.default_rng(2)
    is_treated = (rows["arm"] == "offer").to_numpy()
    rows = rows.with_columns(spend=pl.col("fee") + 3 * is_treated + random.normal(0, 5, len(rows)))
    design = np.column_stack([is_treated, np.ones(len(rows)), rows["fee"]])
    slopes, (squares,), *_ = np.linalg.lstsq(design, rows["spend"])
    error = np.sqrt(squares / len(rows) * np.linalg.inv(design.T @ design)[0, 0])
    found = row(judged(rows, trial=TRIAL | {"outcome": "spend", "adjust": ["fee"]}), "effect[offer]")
    assert found["value"] == approx(slopes[0])
    assert found["high"] - found["low"] == approx(2 * 1.96 * error, rel=0.15)


@pytest.mark.parametrize("column", ["y", "arrived", "stayed"])
def test_what_the_offer_may_have_changed_is_not_adjusted_for(column):
    with pytest.raises(ConfigError, match="not known before"):
        verdict(ran(), {"delivered": "arrived", "adjust": [column]}, columns={"stayed": "1 - y"})


def test_an_interim_look_says_so_and_holds_at_every_look():
    rows = ran().with_columns(at=DAY - pl.duration(days=pl.col("id") // 3 % 20))
    config = settings({"id": "id", "time": "at"}, labels={"mature_after": "10d"}, trial=TRIAL | {"strata": ["month"]})
    due = rows.filter(pl.col("at") <= DAY - datetime.timedelta(10))
    interim, final = (evaluate(config, each, as_of=DAY) for each in (rows, due))
    assert (interim.trial.waiting, final.trial.interim) == (len(rows) - len(due), False)
    wide, plain = (each.overall()["effect[offer]"] for each in (interim, final))
    robbins = np.sqrt((1 + 500 / len(due)) * np.log((1 + len(due) / 500) / 0.05**2))
    assert (wide.high - wide.low) / (plain.high - plain.low) == approx(robbins / 1.96, rel=0.05)
    interim.write("out")
    with open("out/report.html") as page:
        assert "Interim" in page.read()


def test_a_trial_of_revenue_can_wait_for_its_outcomes():
    rows = ran().with_columns(at=DAY - pl.duration(days=pl.col("id") // 3 % 20)).drop("y")
    config = {"data": {"time": "at"}, "labels": {"mature_after": "10d"}, "trial": TRIAL | {"outcome": "fee"}}
    assert evaluate(config, rows, as_of=DAY).trial.waiting == len(rows.filter(pl.col("id") // 3 % 20 < 10))


@pytest.mark.parametrize("reached_leavers", [0, 0.2])
def test_a_useless_offer_cannot_hide_its_leavers_among_the_undelivered(reached_leavers):
    rows = ran(12_000, arriving=0)
    rows = rows.with_columns(arrived=(pl.col("y") == 0) | (pl.col("id") % 10 < 10 * reached_leavers))
    result = verdict(rows, {"delivered": "arrived"}, gates=[{"metric": "net_gain", "min": 0}])
    assert result["gates"][0]["status"] == "undefined"
    assert reached_leavers or "acceptance" not in result["trial"]


def test_an_offer_that_does_nothing_is_not_hidden_by_one_that_works():
    rows = ran(30_000, arms=("discount", "call")).with_columns(would_leave=binary(30_000)["y"])
    rows = rows.with_columns(y=pl.when(arm="discount").then("would_leave").otherwise("y"))
    offers = [OFFERS[0] | {"offer": "0.1 * fee", "capacity": 1500}, OFFERS[1]]
    result = verdict(rows, campaign={"value": "fee"}, offers=offers, model={"score": "p", "policy": "expected_cost"})
    assert "acceptance_refuted" in notes(result)


@pytest.mark.parametrize(("clusters", "is_adjusted"), [(25, False), (200, True)])
def test_few_clusters_are_not_adjusted_for_many_columns(clusters, is_adjusted):
    rows = binary(4000).with_columns(shop=pl.col("id") % clusters)
    rows = rows.with_columns(arm=pl.when(pl.col("shop") % 2 == 0).then(pl.lit("offer")).otherwise(pl.lit("control")))
    result = judged(rows, {"cluster": "shop"}, trial=TRIAL | {"adjust": ["fee", "w", "old"]})
    assert ("not_adjusted" not in notes(result)) == is_adjusted


def test_the_plan_is_calibrated_as_the_request_was():
    rows, before = (each.with_columns(p=pl.col("p").sqrt()) for each in (ran(20_000), binary(20_000, seed=5)))
    config = settings({"id": "id"}, campaign=TERMS | {"wave": "month"}, trial=TRIAL, reference={"label": "y"})
    would_leave = binary(20_000).filter(rows["arm"] == "offer")["y"].sum()
    assert evaluate(config, rows, reference=before).trial.parts[0].plan.leavers == approx(would_leave, rel=0.04)


def test_an_overspent_budget_is_said(tmp_path, command):
    rows = ran()
    cash = sorted(by_hand(rows.filter(month=month))[0] for month in range(3))
    campaign = TERMS | {"wave": "month", "budget": cash[1] + 1}
    said = command("check", write_audit(tmp_path, rows, {"id": "id"}, campaign=campaign, trial=TRIAL)).out
    assert f"It paid {cash[2] - cash[1] - 1:,.0f} more than its budget, in 1 wave of 3." in said
