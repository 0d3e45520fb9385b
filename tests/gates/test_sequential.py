"""Evidence that adds up over periods."""

import datetime

import numpy as np
import polars as pl
import pytest
from pytest import approx

from evalsteps import ConfigError
from evalsteps.gates import cusum

from helpers import cells, judged, statuses

MONDAY = datetime.date(2026, 1, 5)
WEEKLY = {"time": "at", "period": "1w"}


def week(number):
    return MONDAY + datetime.timedelta(weeks=number)


def weeks(found, of=400, **columns):
    """In each week, that many of the positive rows are found."""
    sizes = np.broadcast_to(of, len(found))
    rows = [(week(n), float(at < found[n])) for n in range(len(found)) for at in range(sizes[n])]
    return pl.DataFrame(rows, ["at", "p"], orient="row").with_columns(y=1, **{k: pl.lit(v) for k, v in columns.items()})


def sequential(rows, data=WEEKLY, sections=None, **gate):
    limit = {} if gate.keys() & {"versus", "max"} else {"min": 0.8}
    gates = [{"metric": "recall", "judge": "sequential"} | limit | gate]
    return judged(rows, data, rows["at"].max() + datetime.timedelta(6), gates=gates, **sections or {})


def only(result):
    (verdict,) = result["gates"]
    return verdict


def test_the_bound_gives_the_stated_false_alarms_in_a_simulation():
    years = np.random.default_rng(0).normal(size=(40_000, 52))
    height, highest = np.zeros(40_000), np.zeros(40_000)
    for shortfalls in years.T:
        height = np.maximum(0, height + shortfalls - 0.5)
        highest = np.maximum(highest, height)
    for share in (0.05, 0.01):
        assert (highest >= cusum.bound_for(share)).mean() == approx(share, rel=0.15)


def test_small_shortfalls_add_up_and_it_says_since_when():
    """A week's standard error is 8 rows, so no week of 308 is surely below 320."""
    rows = weeks([330] * 4 + [308] * 7)
    assert set(statuses(sequential(rows, judge="optimistic", by="period")).values()) == {"pass"}
    verdict = only(sequential(rows))
    assert (verdict["status"], verdict["since"], verdict["slice"], verdict["value"]) == ("fail", str(week(4)), {}, 0.77)
    assert "has been below the minimum of 0.8 since 2026-02-02" in verdict["message"]
    early = only(sequential(weeks([330] * 4 + [308] * 3)))
    assert (early["status"], early["since"]) == ("pass", None) and "% of a breach" in early["message"]


def test_one_very_bad_period_is_enough_and_two_good_ones_clear_it():
    assert only(sequential(weeks([390] * 20 + [200])))["status"] == "fail"
    assert only(sequential(weeks([200] * 9 + [400])))["status"] == "fail"
    assert "recovered" in only(sequential(weeks([200] * 9 + [400] * 2)))["message"]


def test_a_maximum_and_both_limits():
    rows = weeks([320] * 3 + [380] * 3)
    assert "has been above the maximum of 0.85" in only(sequential(rows, min=0.7, max=0.85))["message"]
    assert only(sequential(rows, metric="fnr", max=0.1))["status"] == "pass"


def test_each_slice_has_one_entry():
    rows = pl.concat([weeks([330] * 8, g="fine"), weeks([290] * 8, g="weak"), weeks([0] * 8, of=5, g="tiny")])
    assert statuses(sequential(rows, by="g")) == {"fine": "pass", "tiny": "skipped", "weak": "fail"}
    against_fine = sequential(rows, by="g", versus={"g": "fine"}, worse_by_at_most=0.02)
    assert statuses(against_fine) == {"fine": "pass", "tiny": "skipped", "weak": "fail"}


@pytest.mark.parametrize("size, status", [(400, "pass"), (40_000, "fail")])
def test_the_references_error_does_not_average_out(size, status):
    """Every week is 1.25 standard errors below the reference, which one of a week's size may well be off by."""
    weeks([size * 8 // 10], of=size).write_csv("reference.csv")
    sections = {"reference": {"path": "reference.csv"}}
    assert (
        only(sequential(weeks([310] * 30), sections=sections, versus="reference", worse_by_at_most=0))["status"]
        == status
    )


def test_against_the_champion_the_periods_are_paired():
    rows = weeks([316] * 8).with_columns(old=weeks([320] * 8)["p"])
    verdict = only(sequential(rows, sections={"champion": {"score": "old"}}, versus="champion", worse_by_at_most=0))
    assert verdict["status"] == "fail" and "has been worse since 2026-01-05" in verdict["message"]


@pytest.mark.parametrize(
    "rows, metric, said",
    [
        (weeks([9] * 8, of=10), "recall", "no period has the 30 rows"),
        (weeks([390] * 4 + [0] * 3, of=[400] * 4 + [9] * 3), "recall", "no period since that of 2026-01-26"),
        (weeks([0] * 20 + [40], of=[20] * 20 + [40]), "recall", "less than half"),
        (weeks([390] * 4 + [0]), "precision", "in the period of 2026-02-02"),
        (weeks([390, 0, 390, 390]), "precision", "in the period of 2026-01-12"),
    ],
)
def test_old_or_thin_evidence_is_no_pass(rows, metric, said):
    verdict = only(sequential(rows, metric=metric))
    assert verdict["status"] == "undefined" and said in verdict["message"]


def test_a_period_that_has_just_begun_is_passed_over():
    assert only(sequential(weeks([390] * 4 + [0], of=[400] * 4 + [9])))["status"] == "pass"


@pytest.mark.parametrize(
    "settings, said",
    [
        ({"data": {}}, "needs data.period"),
        ({"by": "period"}, "leave period out"),
        ({"metric": "ks"}, "needs an interval"),
        ({"versus": "best", "by": "y", "worse_by_at_most": 0}, "cannot go with"),
    ],
)
def test_mistakes(settings, said):
    with pytest.raises(ConfigError, match=said):
        sequential(weeks([1]), **settings)


def test_a_slice_that_has_stopped_is_no_pass():
    rows = pl.concat([weeks([390] * 8, g="lasts"), weeks([390] * 2, g="stops")])
    assert only(sequential(rows, where={"g": "stops"}))["status"] == "undefined"


def test_the_allowance_for_correlated_periods_keeps_false_alarms_rare():
    """Each period is the scaled sum of 13 draws, of which it shares 12 with the next."""
    draws = np.random.default_rng(1).normal(size=(2000, 64))
    years = np.lib.stride_tricks.sliding_window_view(draws, 13, axis=1).sum(axis=2) / 13**0.5
    bound, allowance = cusum.bound_for(0.05), cusum.allowance_for(0.05, tuple(1 - np.arange(1, 13) / 13))

    def alarms(allowance):
        courses = (cusum.follow(year, bound, allowance) for year in years)
        return np.mean([each.since is not None or each.recovered is not None for each in courses])

    assert alarms(cusum.ALLOWANCE) > 0.4 and 0.03 < alarms(allowance) < 0.07


def test_customers_who_return_every_week_are_not_new_evidence():
    """Recall is 0.78 among the same 400 customers, which is one standard error short."""
    monday = datetime.date(2026, 1, 5)
    once = cells(tp=312, fn=88).with_row_index("customer")
    rows = pl.concat(once.with_columns(at=monday + datetime.timedelta(weeks=week)) for week in range(26))

    def gate(least, **data):
        gates = [{"metric": "recall", "min": least, "judge": "sequential"}]
        return judged(rows, {"time": "at", "period": "1w", **data}, rows["at"].max(), gates=gates)["gates"][0]

    assert gate(0.8)["status"] == "fail"
    assert gate(0.8, cluster="customer")["status"] == "pass"
    assert "only a shortfall of 0.04" in gate(0.8, cluster="customer")["message"]
    assert gate(0.85, cluster="customer")["status"] == "fail"
