"""[explain]: weak segments, the rules that select them, and the split of a change."""

import datetime
import io

import numpy as np
import polars as pl
import pytest
from pytest import approx

from evalsteps import ConfigError, Result, evaluate
from evalsteps.alerts.text import message_for, texts_within
from evalsteps.analyses.explain import passes
from evalsteps.reports import terminal
from evalsteps.reports.html import html
from evalsteps.reports.markdown import markdown
from evalsteps.result.causes_text import leading_cause

import helpers
from helpers import figures, notes, settings

COLUMNS = ["region", "device", "age"]
WEST, IOS = pl.col("region") == "w", pl.col("device") == "ios"


def people(count=6000, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "id": np.arange(count),
            "region": random.choice(list("nesw"), count),
            "device": random.choice(["ios", "android", "web"], count),
            "age": random.integers(18, 80, count),
            "luck": random.random(count),
            "y": random.integers(0, 2, count),
        }
    )


def scored(rows, *weak, error=0.1):
    """Each of `weak` is a condition and the error rate where it holds."""
    rate = pl.coalesce(*(pl.when(where).then(own) for where, own in weak), error)
    wrong = pl.col("luck") < rate
    return rows.with_columns(right=~wrong, p=0.1 + 0.8 * (wrong != (pl.col("y") == 1)))


def run(rows, columns=COLUMNS, metric=None, reference=None, data=None, **sections):
    explain = {key: value for key, value in {"columns": columns, "metric": metric}.items() if value}
    return evaluate(settings(data, explain=explain, **sections), rows, reference=reference)


def rules(result):
    return [segment.rule for segment in result.segments]


def test_a_segment_has_the_figures_of_its_rows():
    rows = scored(people(), (WEST & IOS, 0.6))
    (found,) = run(rows).segments
    inside, others = rows.filter(WEST & IOS), rows.filter(~(WEST & IOS))
    assert (found.rule, found.rows) == ("region == 'w' and device == 'ios'", inside.height)
    assert (found.value, found.other) == approx((inside["right"].mean(), others["right"].mean()))
    assert found.impact == approx(rows["right"].mean() - others["right"].mean())
    assert found.high - found.low == approx(2 * 1.96 * np.sqrt(found.value * (1 - found.value) / found.rows), rel=0.02)


def test_what_costs_most_comes_first_and_not_what_is_most_extreme():
    rows = scored(people(20_000), (pl.col("age") == 40, 0.95), (WEST, 0.25))
    assert rules(run(rows)) == ["region == 'w'", "age == 40"]


def test_one_finding_is_not_repeated():
    rows = people(20_000).with_columns(years=pl.col("age") + 0.5, old=pl.col("age") > 60)
    rows = scored(rows, (pl.col("age") > 55, (pl.col("age") - 45) / 50))
    assert len(run(rows, [*COLUMNS, "years", "old"]).segments) == 1


def test_at_most_five_are_reported():
    rows = people(20_000).with_columns(shop=pl.format("s{}", pl.col("id") % 60))
    assert len(run(scored(rows, (pl.col("id") % 60 < 9, 0.7)), ["shop", "age"]).segments) == 5


AT = pl.col("id")
IS_WEAK = AT % 10 == 0
AWKWARD = {
    "quotes": ('it\'s "x"', pl.when(IS_WEAK).then(pl.lit('O\'Neil \\ "jr"')).otherwise("region")),
    "keyword": ("class", pl.when(IS_WEAK).then(pl.lit("NA")).when(AT % 10 > 1).then("region")),
    "empty text": ("µ", pl.when(~IS_WEAK).then("region").when(AT % 20 == 0).then(pl.lit(" "))),
    "empty number": ("a.b", pl.when(~IS_WEAK).then("age")),
    "NA for a number": ("n", pl.when(IS_WEAK).then(pl.lit("NA")).otherwise(pl.col("age").cast(str))),
    "NA beside a range": ("n", pl.when(IS_WEAK).then(AT + 10_000).when(AT % 10 > 1).then(AT).cast(str).fill_null("NA")),
    "spellings": ("n", pl.when(AT % 20 == 0).then(pl.lit("1.0")).when(IS_WEAK).then(pl.lit("1")).otherwise("region")),
    "codes": ("zip", pl.when(IS_WEAK).then(pl.lit("007")).otherwise(pl.lit("7"))),
    "decimal commas": ("n", pl.format("{},5", pl.when(IS_WEAK).then(99).otherwise("age"))),
    "float32": ("f", (pl.when(IS_WEAK).then(7).otherwise(AT % 7) / 10).cast(pl.Float32)),
    "sentinel": ("f", pl.when(IS_WEAK).then(-999).when(AT % 10 > 1).then(AT / 7).otherwise(float("nan"))),
    "truth": ("true", pl.when(AT % 10 != 1).then(IS_WEAK)),
    "large": ("big", 2**60 + AT % 10),
    "date": ("day", pl.date(2026, 1, 1 + AT % 10)),
}


@pytest.mark.parametrize("as_csv", [False, True])
@pytest.mark.parametrize("case", AWKWARD)
def test_a_pasted_rule_selects_its_rows(case, as_csv, tmp_path):
    name, cells = AWKWARD[case]
    rows = scored(people(2000).with_columns(cells.alias(name)), (IS_WEAK, 0.95))
    if as_csv:
        rows.write_csv(tmp_path / "rows.csv")
        rows = tmp_path / "rows.csv"
    (found,) = run(rows, [name, "device"]).segments
    pasted = helpers.judged(rows, costs={"tp": 1, "fp": 1}, baselines=[{"name": "pasted", "rule": found.rule}])
    (treated,) = (each["cost"] for each in pasted["baselines"] if each["name"] == "pasted")
    assert treated == found.rows == approx(200, abs=5)


@pytest.mark.parametrize("formula", ["age > 70", "'old' if age > 70 else 'young'", "max(age, 70) - 70"])
def test_a_rule_may_name_a_derived_column(formula):
    rows, derived = scored(people(), (pl.col("age") > 70, 0.8)), {"kind": formula}
    (found,) = evaluate(settings(explain={"columns": ["kind"]}, columns=derived), rows).segments
    pasted = helpers.judged(rows, {"slices": ["inside"]}, columns=derived | {"inside": found.rule})
    assert helpers.value(pasted, "rows", inside="true") == found.rows == rows.filter(pl.col("age") > 70).height


def test_a_segment_that_was_always_weak_is_no_cause_of_a_change():
    before = scored(people(12_000, seed=1), (WEST, 0.5))
    young = (pl.col("age") < 30) & IOS & ~WEST
    assert rules(run(scored(people(12_000), (WEST, 0.5)), reference=before)) == []
    result = run(scored(people(12_000), (WEST, 0.5), (young, 0.7)), reference=before)
    (found,) = result.segments
    assert found.rule == "device == 'ios' and age < 30"
    assert found.other == approx(before.filter(IOS, pl.col("age") < 30)["right"].mean())
    assert f"where {found.rule}" in leading_cause(result)


def test_a_new_year_does_not_make_an_old_weakness_new():
    now, before = (scored(people(seed=year), (WEST, 0.5)).with_columns(year=year) for year in (2026, 2025))
    result = run(now, ["year", "region"], reference=before)
    assert rules(result) == [] and result.changes[-1].column == "year"


def test_decay_everywhere_is_blamed_on_no_segment():
    result = run(scored(people(), error=0.3), reference=scored(people(seed=1)))
    assert rules(result) == []
    assert "no one segment or shift" in leading_cause(result)


def test_new_rows_are_held_against_the_others():
    rows = people().with_columns(device=pl.when(~IS_WEAK).then("device"))
    (found,) = run(scored(rows, (IS_WEAK, 0.6)), reference=scored(people(seed=1))).segments
    assert (found.rule, found.other, found.is_new) == ("empty(device)", None, True)


def test_a_shifted_mix_is_named():
    before = scored(people(12_000, seed=1), (WEST, 0.5))
    now = scored(
        people(12_000).with_columns(region=pl.when(AT % 2 == 0).then(pl.lit("w")).otherwise("region")), (WEST, 0.5)
    )
    result = run(now, reference=before)
    assert rules(result) == [] and result.changes[0].column == "region"
    assert "from a shift in region: rows where region == 'w' went from 2" in leading_cause(result)


def test_a_shift_inside_a_segment_is_still_a_shift():
    hard = pl.col("age").is_between(30, 34)
    now = people(12_000).with_columns(age=pl.when(pl.col("age") < 29).then(32).otherwise("age"))
    result = run(scored(now, (hard, 0.6)), reference=scored(people(12_000, seed=1), (hard, 0.6)))
    assert "from a shift in age" in leading_cause(result)


def test_the_split_adds_up_with_weights_and_values_on_one_side():
    now = pl.DataFrame({"g": list("aabn"), "y": 0, "p": [1, 3, 4, 10], "w": [1, 3, 2, 2]})
    before = pl.DataFrame({"g": list("abo"), "y": 0, "p": [2, 1, 6], "w": [2, 1, 1]})
    (change,) = run(now, ["g"], reference=before, data={"weight": "w"}, task="regression").changes
    assert (change.mix, change.within) == approx((0.25 * 10 - 0.25 * 6, 0.5 * 0.5 + 3 * 0.25))
    assert change.mix + change.within == approx(38 / 8 - 11 / 4)


MEAN = {"mine": {"formula": "100 * mean(fee * (row.label != row.prediction)) - 1", "better": "lower"}}
MEANS = [
    *(("binary", name) for name in ("accuracy", "log_loss", "brier", "prevalence", "positive_rate", "mine")),
    *(("multiclass", name) for name in ("accuracy", "log_loss", "brier", "mine")),
    *(("regression", name) for name in ("mae", "mape", "mean_error", "within@3", "pinball@0.9", "mine")),
]


@pytest.mark.parametrize(("task", "metric"), MEANS)
def test_every_mean_is_split_exactly(task, metric):
    now, before = (getattr(helpers, task)(seed=seed) for seed in (0, 1))
    now = now.with_columns(y=pl.when(AT % 9 > 0).then("y"))
    data, sections = (
        {"weight": "w", "min_label_coverage": 0.5},
        {"task": task, "metrics": MEAN, "gates": helpers.asking(metric)},
    )
    result = run(now, ["tier", "fee"], metric, before, data, **sections)
    change = result.value_of(metric) - evaluate(settings(data, **sections), before).value_of(metric)
    assert [each.mix + each.within for each in result.changes] == approx([change, change])


def test_a_priced_config_is_explained_in_money():
    rows = scored(people(), error=0.3).with_columns(fee=pl.when(WEST).then(500).otherwise(10))
    result = run(rows, None, data={"slices": ["region", "device"]}, costs={"fn": "fee", "currency": "EUR"})
    assert result.explanation.value == approx(result.value_of("cost") / rows.height)
    assert rules(result) == ["region == 'w'"] and "cost per row" in leading_cause(result)


def test_a_priced_forecast_is_split_in_money():
    now, before = helpers.regression(), helpers.regression(seed=1)
    (change,) = run(now, ["tier"], reference=before, task="regression", costs={"over": "fee"}).changes
    cost = ((pl.col("p") - pl.col("y")).clip(0) * pl.col("fee")).mean()
    assert change.mix + change.within == approx(now.select(cost).item() - before.select(cost).item())


def test_a_bias_is_found_on_either_side():
    rows = people().with_columns(p=pl.col("y") + pl.col("luck") + (pl.col("age") < 25) - 2 * WEST)
    assert rules(run(rows, metric="mean_error", task="regression"))[:2] == ["region == 'w'", "age < 25"]


def test_a_few_unlucky_clusters_are_no_segment():
    found = {None: 0, "shop": 0}
    for seed in range(4):
        shops = people(120, seed).rename({"id": "shop"})
        rows = scored(shops.join(pl.DataFrame({"visit": range(40)}), how="cross"), error=0.3)
        for cluster in found:
            found[cluster] += bool(run(rows, data={"cluster": cluster} if cluster else None).segments)
    assert found == {None: 4, "shop": 0}


@pytest.mark.parametrize("data", [{}, {"id": "id"}])
def test_order_and_batches_change_nothing(data, monkeypatch, tmp_path):
    monkeypatch.setattr(passes, "SAMPLE_ROWS", 3000)
    rows, before = scored(people(), (WEST & (pl.col("age") > 50), 0.7)), scored(people(seed=1))
    whole = run(rows, reference=before, data=data)
    monkeypatch.setattr("evalsteps.sources.dataset.BATCH_ROWS", 1000)
    for part, each in enumerate(rows.sample(fraction=1, shuffle=True, seed=0).iter_slices(900)):
        each.write_csv(tmp_path / f"{part}.csv")
    parts = run(tmp_path / "*.csv", reference=before, data=data)
    assert whole.segments and parts.segments == whole.segments
    assert [each.mix for each in parts.changes] == approx([each.mix for each in whole.changes])


@pytest.mark.parametrize("data", [{}, {"id": "id"}])
def test_explaining_changes_no_verdict_and_no_figure(data):
    rows = scored(people(), (WEST, 0.5)).with_columns(remark=pl.format("no. {}", "id"))
    before = scored(people(seed=1)).with_columns(remark=pl.format("nr. {}", "id")).drop("device")
    gates = [{"metric": "accuracy", "versus": "reference", "worse_by_at_most": 0.01}]
    plain = evaluate(settings(data, gates=gates), rows, reference=before).to_dict()
    explained = run(rows, [*COLUMNS, "remark", "gone"], reference=before, data=data, gates=gates).to_dict()
    assert explained["gates"] == plain["gates"] and figures(explained) == figures(plain)
    assert "segments" not in plain and explained["explanation"]["columns"] == ["region", "age"]
    left_out = " ".join(note["message"] for note in explained["notes"] if note["code"] == "column_not_explained")
    assert all(repr(name) in left_out for name in ("device", "remark", "gone"))


@pytest.mark.parametrize(
    "spoil", [lambda rows: rows.drop("y"), lambda rows: rows.with_columns(p=7), lambda rows: rows.with_columns(y=None)]
)
def test_an_unfit_reference_costs_only_the_split(spoil):
    gates = [{"metric": "psi[age]", "max": 0.2}]
    result = run(scored(people(), (WEST, 0.5)), reference=spoil(scored(people(seed=1))), gates=gates)
    assert (result.status, rules(result), result.changes) == ("pass", ["region == 'w'"], ())
    assert "explained_without_reference" in notes(result.to_dict())


def test_the_columns_of_drift_are_the_default():
    now, before = (
        scored(people(seed=seed), (WEST, error)).drop("luck", "right") for seed, error in ((0, 0.6), (1, 0.1))
    )
    result = run(now, None, reference=before, data={"id": "id"}, drift={"categorical": ["age"]})
    assert {each.column for each in result.changes} == {*COLUMNS, "p"} and rules(result) == ["region == 'w'"]


def test_periods_and_joined_labels():
    rows = scored(people().with_columns(at=pl.date(2026, 1, 5 + AT % 21)), (AT % 21 >= 14, 0.5))
    config = settings({"id": "id", "time": "at", "period": "1w"}, explain={"columns": ["period", "age"]})
    result = evaluate(config, rows.drop("y"), labels=rows.select("id", "y"), as_of=datetime.date(2026, 1, 25))
    assert rules(result) == ["period == '2026-01-19'"]


def test_without_labels_there_is_nothing_to_explain():
    rows = scored(people(500))
    unlabelled = evaluate({"data": {}, "model": {"score": "p"}, "explain": {"columns": COLUMNS}}, rows.drop("y"))
    assert (unlabelled.status, unlabelled.segments, leading_cause(unlabelled)) == ("pass", (), "")


def test_a_metric_without_a_value_is_not_explained():
    result = run(people(500).with_columns(p=1), metric="mape", task="regression")
    assert result.segments == () and "a label is 0" in notes(result.to_dict())["nothing_explained"]


@pytest.mark.parametrize(
    ("explain", "message"),
    [
        ({}, "name the columns"),
        ({"columns": ["y"]}, "is the label"),
        ({"columns": ["age"], "metric": "roc_auc"}, "no mean over all rows.*'log_loss'"),
        ({"columns": ["age"], "metric": "mine"}, "no mean over all rows"),
        ({"columns": ["age"], "metric": "acuracy"}, "Did you mean 'accuracy'"),
        ({"columns": ["age"], "metric": "cost"}, "needs costs"),
    ],
)
def test_mistakes_are_named(explain, message):
    with pytest.raises(ConfigError, match=message):
        evaluate(settings(explain=explain, metrics=helpers.OWN["binary"]), people(10))


def test_the_cause_is_in_every_report_as_text():
    def month(seed, error):
        rows = scored(people(seed=seed), (WEST, error))
        return rows.with_columns(pl.col("region").replace("w", "<b>west</b>"))

    fresh = run(month(0, 0.6), reference=month(1, 0.1), gates=[{"metric": "accuracy", "min": 0.85}])
    result, screen = Result(fresh.to_dict()), io.StringIO()
    terminal.show(result, screen)
    ((_, alert),) = texts_within(message_for(result, None), lambda title, body: True, 100)
    assert leading_cause(fresh) in screen.getvalue()
    for text in (html(result).split('id="causes"')[1].split("</p>")[0], markdown(result), alert):
        assert "Since the reference, accuracy fell" in text and "west" in text and "<b>" not in text
