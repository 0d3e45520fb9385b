"""A campaign's capacity and waves, against a plain loop over the customers."""

import math

import polars as pl
import pytest
from pytest import approx

from campaigns import CAMPAIGN, EXPECTED, FRAME, THRESHOLD, gain, saved, spend, treated
from helpers import changed, complaint, figures, judged, same, value

IN_WAVES = FRAME.with_columns(month=pl.col("id") % 7 % 3)
WAVES = [IN_WAVES.filter(month=month) for month in range(3)]
OFFERS = [
    {"name": "discount", "offer": "5 + 0.1 * fee", "contact": 2, "acceptance": 0.6, "redemption": 0.8},
    {"name": "call", "offer": 0, "contact": 9, "acceptance": 0.3},
]


def run(model, frame=IN_WAVES, **terms):
    return judged(frame, {"id": "id"}, model=model, campaign=CAMPAIGN | terms)


@pytest.mark.parametrize("model", [THRESHOLD, EXPECTED])
@pytest.mark.parametrize("capacity", [0, 1, 150, 5000])
def test_a_capacity_takes_the_best_so_many(model, capacity):
    chosen, result = treated(model)[:capacity], run(model, capacity=capacity)
    assert value(result, "positive_rate") == approx(len(chosen) / len(FRAME))
    assert value(result, "net_gain") == approx(saved(chosen))


@pytest.mark.parametrize(("budget", "capacity"), [(1000, 400), (9000, 40)])
def test_the_tighter_of_a_budget_and_a_capacity_binds(budget, capacity):
    chosen = treated(THRESHOLD, budget)[:capacity]
    assert value(run(THRESHOLD, budget=budget, capacity=capacity), "net_gain") == approx(saved(chosen))


@pytest.mark.parametrize("in_batches", [False, True])
@pytest.mark.parametrize(
    ("model", "limits"), [(EXPECTED, {"budget": 700}), (EXPECTED, {"capacity": 30}), ({"score": "p", "top": 0.1}, {})]
)
def test_each_wave_has_its_own_limit_and_they_add_up(model, limits, in_batches, shrink):
    if in_batches:
        shrink(sample=100)
    result = run(model, wave="month", **limits)
    chosen = [treated(model, limits.get("budget", math.inf), wave)[: limits.get("capacity")] for wave in WAVES]
    for month, own in enumerate(chosen):
        assert value(result, "net_gain", month=str(month)) == approx(saved(own))
        assert value(result, "spend", month=str(month)) == approx(sum(map(spend, own)))
    assert value(result, "net_gain") == approx(sum(map(saved, chosen)))


def test_a_baseline_is_rationed_in_each_wave():
    everyone = [wave.to_dicts() for wave in WAVES]
    expected = sum(30 / len(rows) * sum(gain(each, each["y"]) for each in rows) for rows in everyone)
    costs = {
        each["name"]: each["cost"]
        for each in run(EXPECTED, wave="month", capacity=30)["baselines"]
        if not each["slice"]
    }
    assert costs["treat_none"] - costs["treat_all"] == approx(expected)


def test_the_order_of_the_rows_changes_no_wave():
    terms = {"wave": "month", "budget": 700, "capacity": 40}
    same(figures(run(EXPECTED, **terms)), figures(run(EXPECTED, IN_WAVES.reverse(), **terms)))


def test_too_many_waves_are_refused():
    assert "the limit is 60" in complaint(run(EXPECTED, FRAME.with_columns(month="id"), wave="month", budget=100))


@pytest.mark.parametrize("in_batches", [False, True])
def test_an_offer_that_is_full_leaves_its_customers_to_the_others(in_batches, shrink):
    if in_batches:
        shrink(sample=100)

    def counts(**more):
        offers = [OFFERS[0] | more, OFFERS[1]]
        result = judged(FRAME, {"id": "id"}, model=EXPECTED, campaign={"value": "fee"}, offers=offers)
        return [each["treated"] for each in result["money"]["offers"]]

    free, capped = counts(), counts(capacity=50)
    assert free[0] > 100
    assert 25 < capped[0] <= 50
    assert capped[1] > free[1]


def test_three_budgets_are_not_held_against_one():
    IN_WAVES.with_columns(month=0).write_parquet("before.parquet")
    gates = [{"metric": "net_gain", "versus": "reference", "better_by_at_least": 0}]
    sections = {"campaign": CAMPAIGN | {"wave": "month", "budget": 500}, "reference": {"path": "before.parquet"}}
    (verdict,) = judged(IN_WAVES, {"id": "id"}, model=EXPECTED, gates=gates, **sections)["gates"]
    assert (verdict["status"], verdict["doubts"]) == ("undefined", ["sizes_differ"])


def test_batches_that_are_cut_for_their_width_give_the_same_figures(monkeypatch):
    def run():
        frame = FRAME.drop("id")  # so that rows are told apart by their contents
        return judged(frame, model=EXPECTED, campaign={"value": "fee", "budget": 3000}, offers=OFFERS)

    whole = run()
    monkeypatch.setattr("evalsteps.sources.dataset.BATCH_CELLS", 700)
    monkeypatch.setattr("evalsteps.engine.batch.PART_ROWS", 100)
    monkeypatch.setattr("evalsteps.engine.batch._SIDES_OF_A_PART", 3)
    same(figures(run()), figures(whole))
    faulty = judged(changed(FRAME, p={777: 7.0}), model=EXPECTED, campaign=CAMPAIGN)
    assert faulty["problems"][0]["examples"][0]["row"] == 777
