"""Slices against a named slice, all rows, or the best slice."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from evalsteps import ConfigError, evaluate

from helpers import judged, settings, statuses


def groups(**counts):
    """For each group, how many of how many positive rows are found."""
    rows = [(name, 1, float(at < found)) for name, (found, of) in counts.items() for at in range(of)]
    return pl.DataFrame(rows, ["g", "y", "p"], orient="row")


def gap(rows, versus, data=None, **more):
    gate = {"metric": "recall", "by": "g", "versus": versus, "worse_by_at_most": 0.1} | more
    return judged(rows, data, gates=[{key: each for key, each in gate.items() if each is not None}])


def of(result, group):
    (found,) = (each for each in result["gates"] if each["slice"].get("g") == group)
    return found


def ends(verdict):
    return [verdict[key] for key in ("value", "low", "high")]


def test_the_interval_of_two_proportions_is_newcombes():
    """His example (a), method 10, in Statistics in Medicine 17 (1998), table II."""
    result = gap(groups(a=(56, 70), b=(48, 80)), {"g": "b"})
    assert ends(of(result, "a")) == approx([0.2, 0.0524, 0.3339], abs=5e-5)
    assert (of(result, "b")["status"], of(result, "b")["value"]) == ("pass", 0)
    assert of(result, "a")["name"] == "recall vs g = b worse by at most 0.1 by g"


def test_a_relative_gap_has_the_interval_of_a_risk_ratio():
    found = of(gap(groups(a=(600, 2000), b=(1200, 3000)), "best", relative=True), "a")
    reach = 1.96 * np.sqrt(1 / 600 - 1 / 2000 + 1 / 1200 - 1 / 3000)  # Katz's, on the logarithm
    assert ends(found) == approx(0.75 * np.exp([0, -reach, reach]) - 1, abs=5e-4)


def test_a_slice_is_part_of_all_rows():
    found = of(gap(groups(a=(6300, 9000), b=(500, 1000)), "overall"), "a")
    error = 0.1 * np.sqrt(0.7 * 0.3 / 9000 + 0.5 * 0.5 / 1000)  # the gap is a tenth of that between the groups
    assert found["value"] == approx(0.02)
    assert found["high"] - found["low"] == approx(3.92 * error, rel=0.2)


def test_clusters_that_span_the_slices_pair_them():
    first = groups(a=(500, 1000)).with_row_index("person")
    rows = pl.concat([first, first.with_columns(g=pl.lit("b"), p=(pl.col("person") < 490) * 1.0)])
    apart, paired = (of(gap(rows, {"g": "a"}, data), "b") for data in ({}, {"cluster": "person"}))
    assert paired["high"] < 0 < apart["high"]


def test_the_best_is_by_the_metrics_direction_among_slices_with_enough_rows():
    rows = groups(a=(60, 100), b=(80, 100), tiny=(10, 10))
    assert statuses(gap(rows, "best")) == {"a": "fail", "b": "pass", "tiny": "skipped"}
    assert of(gap(rows, "best", metric="fnr"), "a")["value"] == approx(0.2)


def test_a_pessimistic_gate_allows_for_another_slice_being_the_best():
    rows = groups(a=(7900, 10000), b=(8000, 10000))
    assert statuses(gap(rows, "best", judge="pessimistic", worse_by_at_most=0.05)) == {"a": "pass", "b": "pass"}
    rows = pl.concat([rows, groups(c=(31, 40))])
    assert of(gap(rows, "best", judge="pessimistic", worse_by_at_most=0.05), "a")["status"] == "fail"


def test_an_optimistic_gate_allows_for_every_pair():
    rows = groups(**dict.fromkeys("abcde", (50, 100)))
    assert of(gap(rows, "best", judge="optimistic"), "b")["confidence"] == approx(1 - 0.05 / 10)


def test_further_columns_are_held_equal():
    rows = pl.concat([groups(a=(50, 100), b=(n, 100)).with_columns(s=pl.lit(s)) for s, n in (("f", 60), ("m", 90))])
    assert [each["value"] for each in gap(rows, {"g": "b"}, by=["s", "g"])["gates"]] == approx([-0.1, 0, -0.4, 0])
    (one,) = gap(rows, {"g": "b"}, by=None, where={"s": "m", "g": "a"})["gates"]
    assert (one["value"], one["compared_with"]) == (approx(-0.4), {"s": "m", "g": "b"})


@pytest.mark.parametrize(
    "rows, versus, more",
    [
        (groups(a=(90, 100), b=(90, 100)), {"g": "c"}, {}),
        (groups(a=(90, 100), b=(9, 10)), {"g": "b"}, {}),
        (groups(a=(90, 100), b=(1, 10)), {"g": "a"}, {}),
        (groups(a=(90, 100), b=(1, 10)), "best", {}),
        (groups(a=(90, 100), b=(1, 10)), "overall", {}),
        (groups(a=(90, 100)), "overall", {"by": None, "where": {"g": "a"}}),
        (groups(a=(90, 100), b=(10, 100)), {"g": "a"}, {"by": None, "where": {"g": "a"}}),
        (groups(a=(90, 100), b=(0, 100)), {"g": "b"}, {"relative": True}),
        (groups(a=(9, 10), b=(9, 10)), "best", {}),
    ],
)
def test_without_two_sides_there_is_no_pass(rows, versus, more):
    result = gap(rows, versus, **more)
    assert result["status"] == "fail" and {"undefined", "fail"} & set(statuses(result).values()) == {"undefined"}


def test_a_gap_may_be_limited_both_ways():
    result = gap(groups(a=(90, 100), b=(50, 100)), {"g": "b"}, worse_by_at_most=None, min=-0.1, max=0.1)
    assert of(result, "a")["message"].startswith(
        "recall for g = a is 0.900 vs 0.500 for g = b: +0.400 (+0.278 to +0.506), above"
    )


@pytest.mark.parametrize(
    "versus, more, said",
    [
        ("best", {"by": None}, "needs by"),
        ("overall", {"by": None}, "needs by or where"),
        ({"h": "a"}, {}, "by or where must name that column"),
        ("bets", {}, "Did you mean 'best'"),
        ({}, {}, "must be a slice"),
        ("best", {"worse_by_at_most": None, "max": 0.1}, "could invert"),
    ],
)
def test_mistakes(versus, more, said):
    with pytest.raises(ConfigError, match=said):
        gap(groups(a=(1, 2)), versus, **more)


def test_the_report_draws_the_groups_against_the_one_compared_with(tmp_path):
    rows = groups(**{f"g{n}": (n, 100) for n in range(40, 55)})
    gate = {"metric": "recall", "by": "g", "versus": "best", "worse_by_at_most": 0.1}
    evaluate(settings(gates=[gate]), rows).write(tmp_path)
    assert "recall: gap to g = g54 (0.54)" in (tmp_path / "report.html").read_text()
