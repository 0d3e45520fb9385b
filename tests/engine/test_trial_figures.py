"""[trial] and uplift scores, against plain arithmetic on the same rows."""

import io

import cloudpickle
import numpy as np
import polars as pl
import pytest
from pytest import approx

from evalsteps import ConfigError, Result, evaluate
from evalsteps.config import read_config
from evalsteps.pipeline.steps import run_steps
from evalsteps.pipeline.targets import ListOptions, write_targets
from evalsteps.reports.html import html
from evalsteps.reports.markdown import markdown
from evalsteps.reports.terminal import show
from evalsteps.support.workers import Threads

from helpers import binary, complaint, figures, judged, notes, record, row, same, settings, value, write_audit

TRIAL = {"arm": "arm", "control": "control"}
CAMPAIGN = {"value": "fee", "offer": 3, "contact": 2, "acceptance": 0.5}
MEASURED, REALISED = "measured_savings_amount", "realised_savings_amount"
GAIN = -pl.col("y") * pl.col("fee") - pl.col("got") * (2 + 3 * (1 - pl.col("y")))
RULE = [{"name": "pros", "rule": "tier == 'pro'"}]


def trial(rows=4000, share=lambda frame: 0.5):
    """The offer keeps half of the leavers."""
    frame, random = binary(rows), np.random.default_rng(1)
    chance = np.broadcast_to(share(frame), rows)
    got = random.random(rows) < chance
    y = frame["y"].to_numpy() * ~(got & (random.random(rows) < 0.5))
    arm, own = np.where(got, "offer", "control"), np.where(got, chance, 1 - chance)
    frame = frame.with_columns(would_leave="y", y=y, got=got, arm=pl.Series(arm), chance=own)
    return frame.with_columns(brought=(1 - pl.col("y")) * pl.col("fee"))


def by_tier(frame):
    return np.where(frame["tier"] == "pro", 0.9, 0.4)


def gap(frame, of=GAIN):
    return frame.select(of.filter("got").mean() - of.filter(~pl.col("got")).mean()).item()


def run(frame, data=None, keys=None, **sections):
    return judged(frame, data, **{"campaign": CAMPAIGN, "trial": TRIAL | (keys or {})} | sections)


def test_every_policy_is_a_difference_in_means_among_its_targets():
    frame = trial()
    gate = {"metric": MEASURED, "baseline": "pros", "min": -1e9}
    result = run(frame, {"slices": ["tier"]}, champion={"score": "old"}, baselines=RULE, gates=[gate])
    targets = {"model": pl.col("p") >= 0.5, "champion": pl.col("old") >= 0.5, "pros": pl.col("tier") == "pro"}
    saved = {name: gap(frame.filter(who)) * len(frame.filter(who)) for name, who in targets.items()}
    saved |= {"treat_all": gap(frame) * len(frame), "treat_none": 0}
    saved |= {"difference": saved["model"] - saved["champion"], "naive": max(saved["pros"], saved["treat_all"])}
    assert {name: value(result, MEASURED, name) for name in saved} == approx(saved)
    assert result["gates"][0]["value"] == approx(saved["model"] - saved["pros"])
    assert value(result, REALISED) == approx(gap(frame) * frame["got"].sum())
    assert value(result, MEASURED, "treat_all", tier="pro") == approx(saved["pros"])
    assert value(result, "effect[offer]", tier="plus") == approx(-gap(frame.filter(tier="plus"), pl.col("y")))


def test_the_champion_rests_on_its_own_targets():
    frame = trial()
    result = run(frame, model={"score": "p", "top": 0}, champion={"score": "old"})
    champion = row(result, MEASURED, "champion")
    assert champion["rows"] == (frame["old"] >= 0.5).sum()
    assert champion["low"] < champion["value"] < champion["high"]
    assert "no_one_targeted" in notes(result)


def test_a_baseline_treats_what_the_budget_affords():
    frame = trial()
    result = run(frame, campaign=CAMPAIGN | {"budget": 5000})
    assert value(result, MEASURED, "treat_all") == approx(gap(frame) * 1000)


def test_strata_are_weighed_by_their_size_and_the_realised_saving_by_their_treated():
    frame = trial(share=by_tier)
    tiers, result = frame.partition_by("tier"), run(frame, keys={"strata": "tier"})
    assert value(result, MEASURED, "treat_all") == approx(sum(gap(each) * len(each) for each in tiers))
    assert value(result, REALISED) == approx(sum(gap(each) * each["got"].sum() for each in tiers))
    leavers = sum(each.filter(got=False)["y"].mean() * len(each) for each in tiers)
    assert value(result, "prevalence") == approx(leavers / len(frame))
    assert "not_random" in notes(run(frame, {"slices": ["tier"]}))


def test_propensities_are_of_the_rows_own_arm_and_rows_outside_stand_for_themselves():
    inside = pl.col("id") % 4 > 0
    frame = trial(share=by_tier).with_columns(pl.when(inside).then(pl.col("arm", "chance")))
    result = run(frame, {"slices": ["tier"]}, {"propensity": "chance"})
    arms = [frame.filter(arm=name) for name in ("control", "offer")]
    control, treated = (np.average(each["y"], weights=1 / each["chance"]) for each in arms)
    assert value(result, "effect[offer]") == approx(control - treated)
    assert value(result, "prevalence") == approx(0.75 * control + 0.25 * frame.filter(~inside)["y"].mean())
    of_treatment = trial(share=lambda frame: 0.8).with_columns(chance=0.8)
    assert "own arm" in complaint(run(of_treatment, keys={"propensity": "chance"}))


@pytest.mark.parametrize("chances", [(0.42, 0.58), (0.2, 0.5)])
def test_the_chance_of_treatment_is_refused_with_a_formula_that_converts_it(chances):
    right = trial(share=lambda frame: np.where(frame["id"] % 2, *chances))
    wrong = right.with_columns(chance=pl.when("got").then("chance").otherwise(1 - pl.col("chance")))
    formula = complaint(run(wrong, keys={"propensity": "chance"})).split('"')[1]
    converted = run(wrong, keys={"propensity": "own"}, columns={"own": formula})
    assert value(converted, "effect[offer]") == approx(
        value(run(right, keys={"propensity": "chance"}), "effect[offer]")
    )


def test_a_list_with_a_holdout_is_a_trial_as_it_stands():
    frame = trial(share=lambda frame: 0.9).with_columns(pl.col("arm").replace("offer", "treatment"))
    frame = frame.with_columns(pl.when(pl.col("p") >= 0.5).then(pl.col("arm", "chance")))
    listed = frame.filter(pl.col("p") >= 0.5)
    assert value(run(frame, keys={"propensity": "chance"}), MEASURED) == approx(gap(listed) * len(listed))


@pytest.mark.parametrize("data", [{}, {"cluster": "fee"}])
@pytest.mark.parametrize("gate", [{}, {"by": "tier"}, {"versus": "naive", "min": None, "worse_by_at_most": 1e9}])
def test_no_gate_passes_on_a_trial_that_was_not_random(data, gate):
    frame = trial(12_000, lambda frame: np.where(frame["p"] > 0.6, 0.9, 0.2))
    result = run(frame, data, gates=[{"metric": MEASURED, "min": -1e9} | gate])
    assert {each["status"] for each in result["gates"]} == {"undefined"}
    measured = [each for each in result["metrics"] if each.get("basis") == "measured"]
    assert {each["metric"] for each in measured if each["value"] is not None} == {"realised_cash_out"}
    assert "not_random" in notes(result)


def test_a_stratum_without_controls_is_refused_unless_chance_explains_it():
    frame = trial(share=lambda frame: np.where(frame["tier"] == "pro", 1, 0.5))
    assert "tier" in notes(run(frame, keys={"strata": "tier"}))["not_random"]
    frame = trial().with_columns(small=pl.col("got") & (pl.col("got").cum_sum() <= 3))
    result = run(frame, keys={"strata": "small"})
    assert "strata_left_out" in notes(result)
    assert value(result, "effect[offer]") == approx(-gap(frame.filter(small=False), pl.col("y")))


def test_the_short_form_says_nothing_of_those_who_were_never_treated():
    frame = trial(share=lambda frame: np.where(frame["p"] >= 0.5, 0.5, 0))
    result = judged(frame, {"slices": ["got"]}, campaign=CAMPAIGN | {"treated": "got"})
    assert value(result, MEASURED, "treat_all") is value(result, MEASURED, "naive") is None
    assert value(result, REALISED) == approx(gap(frame.filter(pl.col("p") >= 0.5)) * frame["got"].sum())
    assert "not_random" not in notes(result)


def test_qini_and_deciles_follow_their_definitions():
    frame = trial().with_columns(u=pl.col("p") + pl.col("id") / 1e7).sort("u", descending=True)
    result = run(frame, keys={"outcome": "brought"}, model={"score": "u", "score_kind": "uplift"})
    shares = np.arange(1, 401) / 400
    gains = np.array([q * gap(frame.head(round(q * 4000)), pl.col("brought")) for q in shares])
    assert value(result, "qini") == approx(np.trapezoid(gains - shares * gains[-1], shares), rel=0.02)
    deciles = [each["value"] for each in result["trial"]["uplift"][0]["deciles"]]
    assert deciles == approx([gap(each, pl.col("brought")) for each in frame.iter_slices(400)])
    assert value(run(frame.with_columns(p=0.5)), "qini") == approx(0)


@pytest.mark.parametrize("outcome", [{}, {"outcome": "brought"}])
def test_uplift_scores_treat_where_the_effect_pays(outcome):
    frame = trial().with_columns(u=pl.col("p") * (20.3 if outcome else 0.203))
    pays = frame.filter(pl.col("u") * (1 if outcome else pl.col("fee")) > 5)
    result = run(frame, keys=outcome, model={"score": "u", "score_kind": "uplift"})
    gain = pl.col("brought") - 5 * pl.col("got") if outcome else GAIN
    assert value(result, MEASURED) == approx(gap(pays, gain) * len(pays))


def test_an_effect_needs_no_model_and_is_found_again_in_any_spelling():
    frame = trial().with_columns(arm=pl.when("got").then(pl.col("id") % 2 + 1.0).otherwise(0.0))
    gates = [{"metric": "effect[2]", "versus": versus, "worse_by_at_most": 0} for versus in ("previous", "reference")]
    config = {"name": "t", "trial": {"arm": "arm", "control": 0, "outcome": "brought"}, "history": {"path": "history"}}
    record(evaluate(config, frame).to_dict())
    result = evaluate(config | {"gates": gates}, frame.cast({"arm": int}), reference=frame)
    assert [(each.status, each.value) for each in result.gates] == [("pass", 0)] * 2
    assert result.value_of("effect[1]") == approx(gap(frame.filter(pl.col("arm") < 2), pl.col("brought")))
    assert "Effect of 2" in html(result)
    assert "no arm '3'" in evaluate(config | {"gates": [{"metric": "effect[3]", "min": 0}]}, frame).reason


def test_order_batches_and_whole_weights_change_nothing(shrink):
    frame = trial(1500, by_tier)

    def measured(rows, **data):
        return run(rows, {"slices": ["tier"]} | data, {"strata": "tier"}, model={"score": "p", "threshold": 0.3})

    whole = measured(frame)
    weighted, repeated = measured(frame, weight="w"), measured(frame[np.repeat(np.arange(1500), frame["w"])])
    for name in (MEASURED, REALISED, "effect[offer]", "qini"):
        assert value(weighted, name) == approx(value(repeated, name))
    same(figures(measured(frame.reverse())), figures(whole))
    shrink()
    assert value(measured(frame), MEASURED) == approx(value(whole, MEASURED))


def test_assumptions_that_the_trial_refutes_or_ignores():
    frame = trial()
    assert not notes(run(frame)).keys() & {"acceptance_refuted", "redemption_unused"}
    result = run(frame, campaign=CAMPAIGN | {"acceptance": 0.9, "redemption": 0.5})
    assert notes(result).keys() >= {"acceptance_refuted", "redemption_unused"}
    leaving = frame.filter(pl.col("p") >= 0.5).group_by("got").agg(pl.col("y").mean()).sort("got")["y"]
    assert result["trial"]["acceptance"]["measured"]["value"] == approx(1 - leaving[1] / leaving[0])


def test_reports_lead_with_what_was_measured():
    result = Result(run(trial().with_columns(pl.col("arm").replace("offer", "<b>"))))
    show(result, terminal := io.StringIO(), verbose=True)
    for text in (html(result), markdown(result), terminal.getvalue()):
        assert text.index("its net gain was") < text.index("Rolled out to all") < text.index("rojected")
    assert "<b>" not in html(result) + markdown(result)


@pytest.mark.parametrize(
    ("change", "keys", "words"),
    [
        ({}, {"control": "contrl"}, "no row in the arm 'contrl'"),
        ({"arm": pl.lit("control")}, {}, "no arm but the control"),
        ({"arm": pl.when(pl.col("id") < 9).then(pl.lit("call")).otherwise("arm")}, {}, "set trial.treatment"),
        ({"chance": pl.when(pl.col("id") > 1).then("chance")}, {"propensity": "chance"}, "2 rows in the trial with 0"),
        ({"chance": 50}, {"propensity": "chance"}, "outside 0 to 1"),
        ({"brought": pl.when(pl.col("id") > 1).then("brought")}, {"outcome": "brought"}, "min_label_coverage"),
    ],
)
def test_bad_data(change, keys, words):
    assert words in complaint(run(trial(200).with_columns(**change), keys=keys))


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"campaign": CAMPAIGN | {"treated": "got"}}, "keep one"),
        ({"campaign": {"offer": 1}}, "campaign.value is missing"),
        ({"keys": {"strata": "tier", "propensity": "chance"}}, "keep one"),
        ({"data": {"label": None}}, "set outcome, or label"),
        ({"model": None, "gates": [{"metric": "roc_auc", "min": 0}]}, r"needs a \[model\]"),
        (
            {"keys": {"outcome": "brought"}, "campaign": {"offer": 1}, "gates": [{"metric": "cost", "max": 1}]},
            "projected from campaign.value",
        ),
    ],
)
def test_wrong_configs(sections, words):
    with pytest.raises(ConfigError, match=words):
        run(trial(50), **sections)


def test_a_list_of_targets_needs_no_arms_and_no_outcomes(tmp_path):
    frame = binary(300).with_columns(u=10 * pl.col("p")).drop("y")
    model, keys = {"score": "u", "score_kind": "uplift"}, {"outcome": "brought", "propensity": "chance"}
    config = write_audit(tmp_path, frame, {"id": "id"}, model=model, campaign={"offer": 5}, trial=TRIAL | keys)
    write_targets(read_config(config), None, None, ListOptions(out=tmp_path / "list.csv"))
    listed = pl.read_csv(tmp_path / "list.csv")
    assert set(listed["id"]) == set(frame.filter(pl.col("u") > 5)["id"])
    assert listed["expected_gain"].to_numpy() == approx(listed["score"].to_numpy() - 5)


@pytest.mark.parametrize(("labels", "status"), [(None, "undefined"), ({"first_due": "2999-01-01"}, "skipped")])
def test_a_trial_without_any_label_shows_nothing(labels, status):
    frame = trial(200).with_columns(y=pl.lit(None, pl.Int64))
    result = run(frame, {"min_label_coverage": 0}, labels=labels, gates=[{"metric": "qini", "min": -1}])
    assert result["gates"][0]["status"] == status
    assert "not_random" not in notes(result)
    assert "Effect of" not in html(Result(result))


def test_the_work_can_travel_to_another_machine():
    class Copying(Threads):
        def map(self, work, items, doing):
            return super().map(cloudpickle.loads(cloudpickle.dumps(work)), items, doing)

    frame = trial(500)
    config = read_config(settings(campaign=CAMPAIGN, trial=TRIAL | {"strata": "tier"}, baselines=RULE))
    same(figures(run_steps(config, frame, workers=Copying()).to_dict()), figures(run_steps(config, frame).to_dict()))
