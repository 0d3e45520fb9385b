"""Scenarios, an uncertain acceptance, and the request for customers whose outcomes are not known."""

import polars as pl
import pytest
from pytest import approx
from scipy.stats import beta

from campaigns import CAMPAIGN, EXPECTED, FRAME, THRESHOLD, gain, review, saved, spend, treated
from helpers import binary, figures, judged, row, same, write_audit

UNCERTAIN = CAMPAIGN | {"acceptance": {"mean": 0.6, "sd": 0.1}}
RATES = beta(0.6 * 23, 0.4 * 23)  # whose mean and sd are those


def test_a_scenario_chooses_its_own_customers_and_changes_no_figure():
    scenarios = [{"name": "shy", "acceptance": 0.3}, {"name": "lean", "budget": 500}, {"name": "few", "capacity": 9}]
    result = review(EXPECTED, scenarios=scenarios)
    shy, lean, few = result["money"]["scenarios"]
    chosen = treated(EXPECTED, acceptance=0.3)
    assert (shy["treated"], shy["net_gain"]) == (len(chosen), approx(saved(chosen, 0.3)))
    assert lean["spend"] == approx(sum(map(spend, treated(EXPECTED, 500))))
    assert few["net_gain"] == approx(saved(treated(EXPECTED)[:9]))
    same(figures(result), figures(review(EXPECTED)))


def test_the_interval_spans_what_the_acceptance_alone_would():
    found = row(judged(FRAME, {"id": "id"}, model=THRESHOLD, campaign=UNCERTAIN), "net_gain")
    least, most = (saved(treated(THRESHOLD), rate) for rate in RATES.interval(0.95))
    assert found["low"] < least < found["interval_of_rows"][0]
    assert found["high"] > most > found["interval_of_rows"][1]


def test_a_pessimistic_gate_allows_for_the_acceptance():
    gates = [{"metric": "net_gain", "min": saved(treated(THRESHOLD), RATES.ppf(0.05)), "judge": "pessimistic"}]
    for campaign, status in ((CAMPAIGN, "pass"), (UNCERTAIN, "fail")):
        assert judged(FRAME, {"id": "id"}, model=THRESHOLD, campaign=campaign, gates=gates)["status"] == status


def test_an_acceptance_that_both_sides_assume_hides_no_fall():
    FRAME.write_parquet("before.parquet")
    gates = [{"metric": "net_gain", "versus": "reference", "worse_by_at_most": 0, "judge": "optimistic"}]
    worse = FRAME.with_columns(p=pl.when(pl.col("id") % 5 < 2).then(0.0).otherwise("p"))
    sections = {"model": THRESHOLD, "reference": {"path": "before.parquet"}, "gates": gates}
    known, uncertain = (judged(worse, {"id": "id"}, campaign=each, **sections) for each in (CAMPAIGN, UNCERTAIN))
    assert uncertain["gates"][0]["high"] == approx(known["gates"][0]["high"])
    assert uncertain["status"] == "fail"


def test_without_labels_the_scores_are_taken_at_their_word(tmp_path, command):
    sections = {"model": EXPECTED, "campaign": CAMPAIGN}
    data = {"id": "id", "label": None}
    outlook = judged(FRAME.drop("y"), data, **sections)["money"]["outlook"]
    assert outlook["net_gain"]["value"] == approx(sum(gain(each, each["p"]) for each in treated(EXPECTED)))
    config = write_audit(tmp_path, FRAME.drop("y"), {"id": "id"}, **sections)
    config.write_text(config.read_text().replace('"label" = "y", ', ""))
    assert "taken at their word" in command("check", config).out


@pytest.mark.parametrize("power", [0.5, 1])
def test_a_reference_corrects_scores_that_promise_too_much(power):
    before, now = (binary(20_000, seed).with_columns(p=pl.col("p") ** power) for seed in (1, 2))
    before.write_parquet("before.parquet")
    sections = {"model": THRESHOLD, "campaign": CAMPAIGN, "reference": {"path": "before.parquet", "label": "y"}}
    outlook = judged(now.drop("y"), {"id": "id", "label": None}, **sections)["money"]["outlook"]
    assert outlook["is_calibrated"]
    assert outlook["net_gain"]["value"] == approx(saved(now.filter(pl.col("p") >= 0.3).to_dicts()), rel=0.06)
