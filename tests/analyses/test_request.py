"""A budget request, several offers, and the holdout."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import optimize, stats

from evalsteps import ConfigError, evaluate

from helpers import binary, figures, judged, notes, row, same, settings, value, write_audit

DISCOUNT = {"value": "fee", "offer": "0.1 * fee", "contact": 2, "acceptance": 0.3, "redemption": 0.8}
UNCERTAIN = DISCOUNT | {"acceptance": {"mean": 0.3, "sd": 0.1}}  # beta(6, 14)
BY_COST = {"score": "p", "policy": "expected_cost"}
KINDS = {"small": (0.05, 1, 0.2), "large": (0.2, 2, 0.6), "call": (0, 9, 0.25)}
OFFERS = [{"name": n, "offer": f"{o} * fee", "contact": c, "acceptance": a} for n, (o, c, a) in KINDS.items()]


def test_the_figures_by_hand():
    rows = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.1, 0.9, 0.1], "fee": [200.0, 50, 100, 70]})
    result = judged(rows, campaign=DISCOUNT)
    cash_out = (2 + 0.3 * 20) + (2 + 0.8 * 10)
    expected = {"cash_out": cash_out, "customers_kept": 0.3, "net_gain": 60 - cash_out, "roi": 60 / cash_out - 1}
    assert {name: value(result, name) for name in expected} == approx(expected)
    assert result["money"]["mean_amounts"] == approx({"campaign.value": 150, "campaign.offer": 15})


def lines(rows):
    y, fee, w = (rows[name].to_numpy() for name in ("y", "fee", "w"))
    return w * y * 0.9 * fee, w * (2 + (1 - y) * 0.08 * fee)


def test_an_uncertain_acceptance_gives_a_range_and_a_chance_of_loss():
    rows = binary()
    result = judged(rows, {"weight": "w"}, model={"score": "p", "threshold": 0}, campaign=UNCERTAIN)
    kept, paid = (each.sum() for each in lines(rows))
    assert value(result, "net_gain") == approx(0.3 * kept - paid)
    assert value(result, "chance_of_loss") == approx(stats.beta.cdf(paid / kept, 6, 14))
    assert result["money"]["acceptance_range"]["net_gain"] == approx(stats.beta.ppf([0.05, 0.95], 6, 14) * kept - paid)


@pytest.mark.parametrize("count", [300, 210_000])
def test_the_expected_maximum_profit_is_the_integral_of_the_best_threshold(count):
    rows = binary(count)
    result = judged(rows, {"weight": "w", "slices": ["tier"]}, campaign=UNCERTAIN)
    part = rows.filter(tier="pro")
    kept, paid = (np.array([each[(part["p"] >= cut / 100)].sum() for cut in range(102)]) for each in lines(part))
    rates = np.linspace(0, 1, 20_001)
    best = (rates[:, None] * kept - paid).max(axis=1)
    expected = np.trapezoid(best * stats.beta.pdf(rates, 6, 14), rates) / part["w"].sum()
    found = row(result, "expected_max_profit", tier="pro")
    assert found["low"] < found["value"] == approx(expected, rel=1e-4)


def test_the_decision_curve():
    rows = binary()
    (curve,) = judged(rows)["decision_curves"]
    flagged = rows.filter(pl.col("p") >= 0.2)["y"]
    at = curve["threshold"].index(0.2)
    assert curve["net_benefit"][at] == approx((flagged.sum() - 0.25 * (1 - flagged).sum()) / 400)


def gains(rows, chance):
    """[offer, row], and the spends."""
    fee, p = rows["fee"].to_numpy(), rows[chance].to_numpy()
    found = [p * a * (1 - o) * fee - (1 - p) * o * fee - c for o, c, a in KINDS.values()]
    return np.array(found), np.array([o * fee + c for o, c, _ in KINDS.values()])


def with_offers(rows, data=None, budget=None, **more):
    campaign = {"value": "fee"} | ({} if budget is None else {"budget": budget})
    return judged(rows, {"id": "id"} | (data or {}), model=BY_COST, campaign=campaign, offers=OFFERS, **more)


def test_each_customer_gets_the_best_offer_and_baselines_get_one():
    rows = binary(digits=6)
    (expected, _), (real, _) = gains(rows, "p"), gains(rows, "y")
    result = with_offers(rows, baselines=[{"name": "rich", "rule": "fee > 150"}])
    best, pays = expected.argmax(axis=0), expected.max(axis=0) > 0
    assert value(result, "net_gain") == approx(real[best, np.arange(400)][pays].sum())
    for place, offer in enumerate(result["money"]["offers"]):
        assert offer["treated"] == (pays & (best == place)).sum()
        assert offer["net_gain_alone"] == approx(real[place][expected[place] > 0].sum())
    costs = {each["name"]: each["cost"] for each in result["baselines"]}
    assert costs["treat_none"] - costs["rich (call)"] == approx(real[2][rows["fee"] > 150].sum())


@pytest.mark.parametrize("budget, digits", [(150, 6), (1500, 0)])
def test_within_a_budget_it_is_near_the_optimum_and_no_worse_than_one_offer(budget, digits, command):
    rows = binary(digits=digits)
    result = with_offers(rows, budget=budget)
    write_audit(Path(), rows, {"id": "id"}, model=BY_COST, campaign={"value": "fee", "budget": budget}, offers=OFFERS)
    assert command("targets", "audit.toml", "--out", "list.csv").code == 0
    listed = pl.read_csv("list.csv")
    expected, spends = gains(rows, "p")
    limits = np.vstack([spends.ravel(), np.tile(np.eye(400), 3)])
    most = -optimize.linprog(-expected.ravel(), limits, [budget, *np.ones(400)]).fun
    assert listed["spend"].sum() == approx(value(result, "spend")) and value(result, "spend") <= budget
    assert 0.93 * most < listed["expected_gain"].sum() <= most + 1e-6
    for gain, spend in zip(expected, spends, strict=True):
        order = np.argsort(-gain / spend)
        assert listed["expected_gain"].sum() >= gain[order][spend[order].cumsum() <= budget].clip(0).sum() - 1e-6
    counts = dict(listed["offer"].value_counts().rows())
    assert counts == {each["name"]: each["treated"] for each in result["money"]["offers"] if each["treated"]}


def test_offers_do_not_depend_on_the_batches(shrink):
    whole = with_offers(binary(), {"slices": ["tier"]}, budget=900)
    shrink()
    same(figures(with_offers(binary().reverse(), {"slices": ["tier"]}, budget=900)), figures(whole))


@pytest.mark.parametrize(
    "sections, said",
    [
        ({"campaign": {"value": 1}}, "campaign.offer is missing"),
        ({"offers": OFFERS}, r"need a \[campaign\]"),
        ({"offers": OFFERS, "campaign": {"value": 1}}, "expected_cost"),
        ({"offers": OFFERS, "campaign": DISCOUNT, "model": BY_COST}, "each offer has its own"),
        ({"offers": OFFERS * 2, "campaign": {"value": 1}, "model": BY_COST}, "used 2 times"),
        ({"campaign": DISCOUNT | {"acceptance": {"mean": 0.3, "sd": 0.5}}}, "campaign.acceptance: sd is 0.5"),
        ({"campaign": DISCOUNT | {"acceptance": {"mean": 0.3}}}, "campaign.acceptance.sd is missing"),
        ({"campaign": DISCOUNT, "gates": [{"metric": "chance_of_loss", "max": 0.1}]}, "sd = "),
    ],
)
def test_mistakes(sections, said):
    with pytest.raises(ConfigError, match=said):
        judged(binary(), **sections)


def test_the_report_leads_with_the_request_in_amounts():
    rows = binary(2000)
    result = evaluate(settings(model=BY_COST, campaign=UNCERTAIN | {"budget": 3000, "currency": "EUR"}), rows)
    result.write("out")
    summary, page = Path("out/summary.md").read_text(), Path("out/report.html").read_text()
    assert summary.index("against doing nothing") < summary.index("The model adds") < summary.index("Other budgets")
    assert "EUR on average" in summary and "fee" not in summary and "within the budget" in summary
    assert page.index("Projected net gain") < page.index("Cash out") < page.index("Customers kept")


def test_a_profitable_campaign_hears_nothing_of_accuracy():
    sections = {"model": {"score": "p", "threshold": 0.02}}
    assert "no_better_than_majority" in notes(judged(binary(), **sections))
    assert "no_better_than_majority" not in notes(judged(binary(), campaign={"value": 99, "offer": 1}, **sections))


def test_a_holdout_says_how_wide_the_trials_interval_will_be(command):
    rows = binary(20_000, digits=6)
    write_audit(Path(), rows, {"id": "id"}, campaign=DISCOUNT)
    done = command("targets", "audit.toml", "--out", "list.csv", "--holdout", "0.2", "--seed", "5")
    listed = pl.read_csv("list.csv").join(rows, on="id")
    is_control = (listed["arm"] == "control").to_numpy()
    assert is_control.mean() == approx(0.2, abs=0.02)
    assert set(listed.select("arm", "propensity").rows()) == {("control", 0.2), ("treatment", 0.8)}
    assert f"forgoes a projected gain of {listed['expected_gain'].filter(is_control).sum():,.0f}" in done.out

    random, p, fee = np.random.default_rng(0), listed["p"].to_numpy(), listed["fee"].to_numpy()
    savings = []
    for _ in range(500):
        got, leaves, luck = random.random(len(p)) > 0.2, random.random(len(p)) < p, random.random(len(p))
        takes = got & np.where(leaves, luck < 0.3, luck < 0.8)
        cost = (leaves & ~takes) * fee + takes * 0.1 * fee + got * 2
        savings.append(len(p) * (cost[~got].mean() - cost[got].mean()))
    stated = float(done.out.split("know that to ")[1].split()[0].replace(",", ""))
    assert stated == approx(1.96 * np.std(savings), rel=0.1)


def test_a_holdout_needs_ids(command):
    write_audit(Path(), binary())
    done = command("targets", "audit.toml", "--out", "list.csv", "--holdout", "0.1")
    assert done.code == 2 and "needs data.id" in done.err
