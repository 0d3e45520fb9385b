"""Dates, windows, periods and late labels."""

import datetime

import polars as pl
import pytest

from evalsteps import ConfigError

from helpers import binary, complaint, figures, judged, notes, same, value

AS_OF = datetime.date(2025, 3, 31)
DAILY = binary(90).with_columns(at=pl.date_range(datetime.date(2025, 1, 2), datetime.date(2025, 4, 1)))


def in_window(times, window="1d", as_of=AS_OF, **data):
    frame = binary(len(times)).with_columns(at=pl.Series(times))
    return judged(frame, {"time": "at", "window": window, **data}, as_of)


def between(frame, first, last):
    return frame.filter(pl.col("at").is_between(*map(datetime.date.fromisoformat, (first, last))))


def test_a_window_is_the_days_that_end_with_as_of():
    result = judged(DAILY, {"id": "id", "time": "at", "window": "30d"}, AS_OF)
    assert result["metrics"].pop()["metric"] == "age_days"
    same(figures(result), figures(judged(between(DAILY, "2025-03-02", "2025-03-31"), {"id": "id"})))
    assert result["window"] == {"first": "2025-03-02", "last": "2025-03-31", "rows": 30, "rows_outside": 60}


@pytest.mark.parametrize(
    "spelling",
    [
        "2025-03-31",
        "2025/3/31",
        "20250331",
        20250331,
        "31.03.2025",
        "3/31/2025 11:59 PM",
        "31 Mar 2025",
        "March 31st, 2025",
        "2025-03-31 23:59:59.999",
        "2025-03-31T00:00:00Z",
        "2025-04-01T01:30:00+02:00",
        "2025-03-30T20:00:00-0500",
        1743422400,
        1743422400000,
        datetime.datetime(2025, 3, 31, 23, 59),
    ],
)
def test_spellings_of_one_day(spelling):
    assert value(in_window([spelling]), "rows") == 1
    for other in (AS_OF - datetime.timedelta(1), AS_OF + datetime.timedelta(1)):
        assert "no row is in the window" in complaint(in_window([spelling], as_of=other))


def test_days_are_those_of_the_stated_zone():
    times = ["2025-03-30T22:30:00Z", "2025-03-30T23:30:00Z", "2025-03-31T22:30:00Z", "2025-03-31 23:30"]
    assert value(in_window(times), "rows") == 2
    assert value(in_window(times, timezone="Europe/Berlin"), "rows") == 3


def test_the_whole_column_settles_day_or_month():
    assert "date_format" in complaint(in_window(["01/03/2025", "02/03/2025"], "60d"))
    assert "date_format" in complaint(in_window(["13/03/2025", "03/14/2025"], "60d"))
    assert value(in_window(["01/03/2025", "13/03/2025"], "31d"), "rows") == 2
    assert value(in_window(["01/03/2025", "03/13/2025"], "31d"), "rows") == 1
    assert value(in_window(["01/03/2025", "02/03/2025"], "30d", date_format="%d/%m/%Y"), "rows") == 1


@pytest.mark.parametrize("cell", [None, "soon", "2025-02-30"])
def test_a_row_without_a_date_is_not_left_out_quietly(cell):
    assert "row 2" in complaint(in_window(["2025-03-31", cell]))


def test_a_stale_file_never_passes():
    said = complaint(judged(DAILY, {"time": "at", "window": "7d"}, datetime.date(2025, 6, 1)))
    assert "from 2025-01-02 to 2025-04-01" in said


def test_periods_are_slices():
    result = judged(DAILY, {"time": "at", "period": "1mo"})
    months = {"2025-01-01": 30, "2025-02-01": 28, "2025-03-01": 31, "2025-04-01": 1}
    assert {first: value(result, "rows", period=first) for first in months} == months


def with_labels(labels, frame=DAILY, data=None, **section):
    labels.write_csv("labels.csv")
    data = {"id": "id", **(data or {})}
    return judged(frame.drop("y"), data, AS_OF, labels={"path": "labels.csv", **section})


@pytest.mark.parametrize("in_parts", [False, True])
def test_late_labels_give_what_joined_ones_do(in_parts, shrink):
    frame = binary(700)
    expected = figures(judged(frame, {"id": "id"}))
    if in_parts:
        shrink()
    same(figures(with_labels(frame.select("y", "id").reverse(), frame)), expected)


def test_young_predictions_take_no_part():
    timed = {"time": "at", "window": "20d", "min_label_coverage": 0.5}
    # Five mature rows have no label yet, and the young ones all have one.
    known = pl.concat([between(DAILY, "2025-01-01", "2025-02-24"), between(DAILY, "2025-03-02", "2025-04-01")])
    result = with_labels(known.select("id", "y"), data=timed, mature_after="30d")
    mature = between(DAILY, "2025-02-10", "2025-02-24")
    assert (value(result, "rows"), value(result, "label_coverage")) == (20, 0.75)
    assert value(result, "prevalence") == pytest.approx(mature["y"].mean())


def test_missing_labels_are_invalid_unless_allowed():
    assert "min_label_coverage" in complaint(with_labels(DAILY.select("id", "y")[1:]))


def test_repeated_conflicting_and_stray_labels():
    labels = DAILY.select("id", "y")
    assert value(with_labels(pl.concat([labels, labels[:3]])), "rows") == 90
    assert "conflicts" in complaint(with_labels(pl.concat([labels, labels[:1].with_columns(y=1 - pl.col("y"))])))
    stray = with_labels(pl.concat([labels, labels[:2].with_columns(pl.col("id") + 1000)]))
    assert notes(stray)["unmatched_labels"].startswith("2 labels")


def test_one_label_serves_each_of_a_customers_predictions():
    twice = pl.concat([DAILY.with_columns(run=1), DAILY.with_columns(run=2)])
    result = with_labels(DAILY.select("id", "y"), twice, {"id": ["id", "run"]}, on=["id"])
    assert value(result, "tp") + value(result, "fn") == 2 * DAILY["y"].sum()


def test_a_key_that_most_predictions_share(shrink):
    frame = binary(700).with_columns(store=(pl.int_range(700) % 50 == 0).cast(pl.Int8)).with_columns(y=pl.col("store"))
    expected = figures(judged(frame, {"id": "id"}))
    shrink()
    result = with_labels(pl.DataFrame({"store": [1, 0, 2], "y": [1, 0, 0]}), frame, on=["store"])
    same(figures(result), expected)
    assert notes(result)["unmatched_labels"].startswith("1 label matched no prediction by store, such as '2'")


@pytest.mark.parametrize("in_parts", [False, True])
def test_files_of_labels_may_differ_in_their_types(in_parts, shrink, tmp_path):
    frame = binary(400)
    expected = figures(judged(frame, {"id": "id"}))
    (tmp_path / "labels").mkdir()
    for at, dtype in enumerate([pl.Int64, pl.Int16, pl.String, pl.Float64]):
        # Each file repeats some labels of the next.
        frame.select("id", "y").slice(100 * at, 110).cast(dtype).write_parquet(f"labels/{at}.parquet")
    if in_parts:
        shrink()
    same(figures(judged(frame.drop("y"), {"id": "id"}, labels={"path": "labels"})), expected)


def test_a_short_year_or_an_hour_stamp_is_not_misread():
    assert "date_format" in complaint(in_window(["31/03/25"], date_format="%d/%m/%Y"))
    assert value(in_window(["31/03/25"], date_format="%d/%m/%y"), "rows") == 1
    assert "date_format" in complaint(in_window([2025033100]))
    with pytest.raises(ConfigError, match="strftime"):
        in_window(["2025-03-31"], date_format="YYYY-MM-DD")


def test_as_of_may_be_text():
    assert value(in_window(["2025-03-31"], as_of="2025-03-31"), "rows") == 1
    with pytest.raises(ConfigError, match="YYYY-MM-DD"):
        in_window(["2025-03-31"], as_of="31/03/2025")


@pytest.mark.parametrize(
    ("period", "first", "empty"),
    [("1d", "'2025-04-02'", (datetime.date.max - datetime.date(2025, 4, 2)).days), ("1y", "'2026-01-01'", 7973)],
)
def test_the_periods_up_to_a_far_date_are_counted(period, first, empty):
    frame = pl.concat([DAILY, DAILY[:1].with_columns(at=datetime.date.max)])
    note = notes(judged(frame, {"time": "at", "period": period}, AS_OF))["empty_periods"]
    assert f"start on {first}" in note and f" and {empty - 8:,} more." in note


@pytest.mark.parametrize("period", ["1d", "5d", "1w", "3w", "5mo", "1q", "7y"])
def test_a_period_may_start_before_the_calendar(period):
    frame = pl.concat([DAILY[:3], DAILY[:1].with_columns(at=datetime.date.min)])
    result = judged(frame, {"time": "at", "period": period}, AS_OF)
    assert value(result, "rows") == 4 and "empty_periods" in notes(result)


@pytest.mark.parametrize(
    ("dtype", "furthest"),
    [(pl.Date, 2**31 - 1), (pl.Datetime("us", "UTC"), 2**63 - 1), (pl.Datetime("ms"), 2**63 - 1)],
)
def test_a_time_beyond_the_calendar_counts_as_its_end(dtype, furthest):
    times = pl.Series([furthest, -furthest]).cast(dtype)
    data = {"period": "1y", "timezone": "Asia/Tokyo"}
    assert "the rows are from 0001-01-01 to 9999-12-31" in complaint(in_window(times, **data))
    assert value(judged(binary(2).with_columns(at=times), {"time": "at", **data}, AS_OF), "rows") == 2


def test_a_period_without_rows_is_named():
    data = {"time": "at", "period": "1mo", "window": "3mo"}
    assert "empty_periods" not in notes(judged(DAILY, data, AS_OF))
    assert "'2025-02-01'" in notes(judged(DAILY.filter(pl.col("at").dt.month() != 2), data, AS_OF))["empty_periods"]


@pytest.mark.parametrize(
    ("seconds", "form"), [(0, "%F"), (0, "%F %T"), (10, "%FT%T%.6f"), (10.5, "%F %T%.3f+00:00"), (10, "%FT%TZ")]
)
def test_a_typed_time_finds_its_labels_in_text(seconds, form):
    frame = DAILY.with_columns(pl.col("at").cast(pl.Datetime) + datetime.timedelta(seconds=seconds))
    labels = frame.select("id", "y", pl.col("at").dt.strftime(form))
    assert value(with_labels(labels, frame, {"id": ["id", "at"]}), "label_coverage") == 1


def mature_and_recent(mature, recent):
    day = datetime.date(2026, 3, 1)
    rows = pl.concat([mature.with_columns(at=day - datetime.timedelta(30)), recent.with_columns(at=day)])
    data = {"time": "at", "window": "7d", "id": "id", "weight": "weight"}
    return judged(rows, data, day, labels={"mature_after": "30d"}, gates=[{"metric": "rows", "min": 1}])


def test_the_recent_rows_hide_no_fault_of_the_mature_ones():
    rows = binary(100).with_columns(pl.col("id").cast(pl.String), weight=1.0)
    twice = pl.concat([rows, rows.with_columns(pl.col("id") + ".0")])
    assert "not unique" in complaint(mature_and_recent(twice, rows.with_columns(id="c" + pl.col("id"))))
    assert "too small" in complaint(mature_and_recent(rows.with_columns(weight=1e-170), rows))
