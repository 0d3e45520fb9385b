"""Among several id columns, the one that names the repeated unit is the cluster."""

import polars as pl
import pytest

from helpers import binary, figures, judged, notes, row, same


def repeated(customers, times, name="week"):
    return pl.concat(binary(customers).with_columns(pl.lit(at).alias(name)) for at in range(times))


@pytest.mark.parametrize(
    ("customers", "times", "name"), [(200, 3, "fold"), (20, 40, "week"), (20, 40, "scoredAt"), (200, 12, "product")]
)
@pytest.mark.parametrize("order", [1, -1])
def test_it_is_as_if_the_unit_were_named_as_the_cluster(customers, times, name, order):
    rows, ids = repeated(customers, times, name), ["id", name][::order]
    found, stated = judged(rows, {"id": ids}), judged(rows, {"id": ids, "cluster": "id"})
    same(figures(found), figures(stated))
    assert "value of id are taken as one unit" in notes(found)["repeated_units"]
    assert "repeated_units" not in notes(stated)


def test_a_column_beside_one_that_is_unique_is_no_unit():
    rows = binary(400).with_columns(branch=pl.col("id") % 20)
    assert "repeated_units" not in notes(judged(rows, {"id": ["id", "branch"]}))


def test_unless_it_has_many_values():
    rows = binary(400).with_columns(customer=pl.col("id") // 2)
    assert "value of customer" in notes(judged(rows, {"id": ["id", "customer"]}))["repeated_units"]


def test_a_few_groups_are_no_units():
    rows = binary(1200).with_columns(day=pl.col("id") // 3, id=pl.col("id") % 3)
    assert "fewer than 10" in notes(judged(rows, {"id": ["id", "day"]}))["repeated_units"]


def stores(count, weeks, dead=()):
    """Each store has the same outcome and decision every week, and the dead ones miss every positive."""
    store = pl.int_range(count * weeks, eager=True) % count
    rows = pl.DataFrame({"store": store, "visit": pl.int_range(count * weeks, eager=True) // count, "y": 1})
    return rows.with_columns(p=~pl.col("store").is_in(dead) * 0.9, region=pl.col("store") // 2)


def test_the_unit_is_the_column_whose_rows_are_alike():
    result = judged(stores(20, 100, dead=[0, 5, 7]), {"id": ["store", "visit"]})
    assert "value of store" in notes(result)["repeated_units"]


@pytest.mark.parametrize("by", ["store", "region"])
def test_a_slice_of_a_few_units_is_judged_on_its_rows_and_all_rows_on_their_units(by):
    rows, gates = stores(20, 100, dead=[0, 5]), [{"metric": "recall", "min": 0.75, "by": by, "judge": "optimistic"}]
    result = judged(rows, {"id": ["store", "visit"]}, gates=gates)
    assert [gate["status"] for gate in result["gates"]].count("fail") == 2
    assert row(result, "recall") == row(judged(rows, {"id": ["store", "visit"], "cluster": "store"}), "recall")


def test_explain_does_not_take_one_customer_for_twenty():
    rows = repeated(300, 20).with_columns(**{f"x{at}": (pl.col("id") * (at + 3)) // (at + 2) % 8 for at in range(6)})
    explain = {"columns": [f"x{at}" for at in range(6)]}
    assert judged(rows.with_row_index("row"), {"id": "row"}, explain=explain)["segments"]
    assert not judged(rows, {"id": ["id", "week"]}, explain=explain)["segments"]
