"""Partitions that a run does not need are not read, and nothing else changes."""

import datetime
from pathlib import Path

import polars as pl
import pytest
from deltalake import write_deltalake

from evalsteps import backtest

from helpers import binary, complaint, figures, judged, notes, same, settings, statuses, value, write_audit

DAY = datetime.date(2026, 3, 29)
OURS = {"time": "day", "window": "3d", "filter": "model == 'churn'"}
ROWS = binary(1200).with_columns(
    day=DAY - pl.duration(days=pl.col("id") % 12 - 2),
    model=pl.when(pl.col("id") // 12 % 2 == 0).then(pl.lit("churn")).otherwise(pl.lit("it's other")),
)
NEEDED = ROWS.filter(pl.col("day").is_between(DAY - datetime.timedelta(2), DAY), model="churn")


def partitioned(rows, *keys, inside=False):
    for values, part in rows.partition_by(*keys, as_dict=True, include_key=inside).items():
        folder = Path("t", *(f"{key}={each}" for key, each in zip(keys, values, strict=True)))
        folder.mkdir(parents=True)
        part.write_parquet(folder / "part.parquet")
    return "t"


def damage(root, *but):
    """Every file of the table, but for those whose path has all of these texts."""
    for file in Path(root).rglob("*.parquet"):
        if not all(any(text in str(file) for text in texts) for texts in but):
            file.write_bytes(b"PAR1, still being written")


THREE_DAYS = [f"day={DAY - datetime.timedelta(ago)}" for ago in range(3)]


LATER_DAYS = ["day=2026-03-30", "day=2026-03-31"]


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("keys", [("day", "model"), ("model", "day")])
@pytest.mark.parametrize("path", ["t", "t/**/*.parquet", "t/*/*/part.parquet"])
def test_what_is_not_needed_cannot_break_a_run(path, keys, inside):
    damage(partitioned(ROWS, *keys, inside=inside), THREE_DAYS + inside * LATER_DAYS, ["=churn"])
    next(Path("t").rglob("model=it's other")).joinpath("_temporary").mkdir()
    result = judged(path, OURS, DAY)
    assert (value(result, "rows"), value(result, "age_days"), len(result["inputs"])) == (len(NEEDED), 0, 3 + 2 * inside)
    assert "pruned" in notes(result)
    assert judged(path, OURS | {"window": "4d"}, DAY)["status"] == "invalid"


@pytest.mark.parametrize("keys", [["day", "model"], ["model", "number"]])
def test_nor_in_a_delta_table(keys):
    rows = ROWS.with_columns(number=pl.col("day").dt.to_string("%Y%m%d").cast(pl.Int32))
    write_deltalake("t", rows.to_arrow(), partition_by=keys)
    time = "day" if "day" in keys else "number"
    other = judged("t", OURS | {"time": time, "filter": "model != 'churn'"}, DAY)
    assert value(other, "rows") == 150
    damage("t", [*THREE_DAYS, *LATER_DAYS, *(f"=202603{day}" for day in range(27, 32))], ["=churn"])
    assert value(judged("t", OURS | {"time": time}, DAY), "rows") == len(NEEDED)


def test_nor_in_a_bucket(any_bucket):
    damage(partitioned(ROWS, "day", "model"), THREE_DAYS, ["=churn"])
    for file in Path("t").rglob("*.parquet"):
        any_bucket.put(str(file), file.read_bytes())
    assert value(judged(f"{any_bucket.url}/t", OURS, DAY), "rows") == len(NEEDED)


def test_a_day_that_is_made_of_several_folders():
    rows = ROWS.with_columns(month=pl.col("day").dt.month(), of_month=pl.col("day").dt.day()).drop("day")
    damage(partitioned(rows, "month", "of_month"), ["=27", "=28", "=29"])
    columns = {"day": "20260000 + 100 * month + of_month"}
    assert value(judged("t", OURS, DAY, columns=columns), "rows") == len(NEEDED)


def test_a_folder_that_its_rows_contradict_proves_nothing():
    late = ROWS.with_columns(loaded=pl.col("day") + pl.duration(days=pl.col("id") // 24 % 3))
    for (day,), part in late.partition_by("loaded", as_dict=True).items():
        Path(f"t/day={day}").mkdir(parents=True)
        part.write_parquet(f"t/day={day}/part.parquet")
    result = judged("t", OURS, DAY)
    assert (value(result, "rows"), "pruned" in notes(result)) == (len(NEEDED), False)


def test_a_near_miss_among_the_folders_is_still_a_doubt():
    partitioned(ROWS.with_columns(pl.col("model").replace("it's other", "Churn")), "day", "model")
    assert "filter_near_miss" in notes(judged("t", OURS, DAY))


def test_where_nothing_is_left_the_message_says_what_there_is():
    partitioned(ROWS, "day", "model")
    assert "the rows are from 2026-03-20 to 2026-03-31" in complaint(judged("t", OURS, "2026-06-01"))
    assert "Did you mean 'churn'?" in complaint(judged("t", OURS | {"filter": "model == 'chrun'"}, DAY))


@pytest.mark.parametrize("first_row", [3, 8, 9])
@pytest.mark.parametrize("pause", [(), (3, 4, 5, 6), (3, 4, 5, 6, 7)])
def test_periods_are_due_from_the_first_row_wherever_that_is(first_row, pause):
    age = (DAY - pl.col("day")).dt.total_days()
    rows = ROWS.filter((pl.col("model") != "churn") | ((age <= first_row) & ~age.is_in(pause)))
    data, gates = OURS | {"window": "7d", "period": "1d"}, [{"metric": "rows", "by": "period", "min": 1}]
    pruned, whole = (judged(each, data, DAY, gates=gates) for each in (partitioned(rows, "day"), rows))
    assert statuses(pruned) == statuses(whole)
    same(figures(pruned), figures(whole))


def test_a_slice_that_stopped_before_the_window_keeps_its_age():
    rows = ROWS.filter((pl.col("tier") != "pro") | (pl.col("day") <= DAY - datetime.timedelta(6)))
    gates = [{"metric": "age_days", "by": "tier", "max": 2}]
    assert value(judged(partitioned(rows, "day"), OURS, DAY, gates=gates), "age_days", tier="pro") == 6


def test_a_backtest_reads_the_days_of_all_its_runs():
    config = settings(OURS, gates=[{"metric": "rows", "min": 150}])
    found = backtest(config, partitioned(ROWS, "day", "model"), first="2026-03-22", last=DAY)
    assert [run.status for run in found.runs] == ["pass", "pass"]


def test_a_list_without_ids_numbers_the_rows_of_the_whole_source(tmp_path, command):
    partitioned(ROWS, "day", "model")
    config = write_audit(tmp_path, None, OURS | {"path": "t"})
    assert command("targets", config, "--as-of", DAY, "--out", "list.csv").code == 0
    in_order = pl.concat(map(pl.read_parquet, sorted(Path("t").rglob("*.parquet"))))
    listed = in_order[pl.read_csv("list.csv")["row"] - 1]
    assert set(listed["id"]) == set(NEEDED.filter(pl.col("p") >= 0.5)["id"])


def test_late_rows_in_a_later_folder_are_found():
    partitioned(ROWS, "day", inside=True)
    NEEDED.write_parquet("t/day=2026-03-30/late.parquet")
    assert value(judged("t", OURS, DAY), "rows") == 2 * len(NEEDED)


def test_a_folders_number_is_read_with_the_decimal_mark_of_its_column():
    partitioned(ROWS.with_columns(size=pl.col("model").replace_strict({"churn": "1.500"}, default="2000")), "size")
    assert value(judged("t", {"decimal": ",", "filter": "size > 1000"}), "rows") == len(ROWS)


def test_the_proof_of_a_decimal_mark_may_be_in_other_days():
    fee = pl.when(pl.col("day") > DAY - datetime.timedelta(5)).then(pl.lit("1.250")).otherwise(pl.lit("1.234,5"))
    result = judged(partitioned(ROWS.with_columns(fee=fee), "day"), OURS, DAY, costs={"fn": "fee", "fp": 0})
    assert value(result, "cost") == 1250 * len(NEEDED.filter(pl.col("p") < 0.5, y=1))


def test_a_key_with_two_values_is_refused():
    partitioned(ROWS, "day")
    Path("t/day=2026-03-20").rename("t/day=2026-03-29/day=2026-03-20")
    Path("t/day=2026-03-21").rename("t/day=2026-03-29/day=2026-03-28")
    assert "two values" in complaint(judged("t", OURS, DAY))


def test_a_link_brings_back_no_folder_that_was_ruled_out():
    partitioned(ROWS, "model")
    Path("t/model=newest").symlink_to("model=churn")
    assert value(judged("t", {"filter": "model != 'churn'"}), "rows") == len(ROWS) // 2


def test_a_text_that_only_other_partitions_have_settles_the_filter():
    is_old = pl.col("day") < DAY - datetime.timedelta(5)
    partitioned(ROWS.with_columns(v=pl.when(is_old).then(pl.lit("1.10")).otherwise(pl.lit("1.1"))), "day", "v")
    assert "one number" in complaint(judged("t", OURS | {"filter": "v == '1.10'"}, DAY))
    assert "value_matches_nothing" not in notes(judged("t", OURS | {"filter": "id == 2 or day == '2026-03-20'"}, DAY))


def test_dates_that_disagree_on_day_and_month_are_still_refused():
    day = pl.when(model="churn").then(pl.col("day").dt.to_string("%m-%d-%Y")).otherwise(pl.lit("20-01-2026"))
    partitioned(ROWS.with_columns(day=day), "model", "day")
    assert "has the day first" in complaint(judged("t", {"time": "day", "window": "3d"}, DAY))
