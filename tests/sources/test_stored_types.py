"""What pandas, Spark and warehouses write. Expected spellings and days come from pandas and from Python itself."""

import datetime
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalsteps.config.sections import Data
from evalsteps.sources import Request, load
from evalsteps.sources.cells.binary import bytes_as_text, cell_as_text
from evalsteps.sources.cells.numbers import parse_text
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads
from evalsteps.table.days.dates import day_texts, days_of, make_calendar

from helpers import complaint, judged, value, write_audit

Y, P = [0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]
TYPED = ["parquet", "arrow", "stream", "table", "pandas"]
UUIDS = [
    uuid.UUID(int=0),
    uuid.UUID(bytes=b"sixteen letters!"),
    uuid.uuid5(uuid.NAMESPACE_DNS, "a"),
    uuid.UUID(int=2**127),
]


def stored(frame, kind, name="d"):
    if kind == "pandas":
        return frame
    if kind == "csv":
        frame.to_csv(f"{name}.csv")
        return f"{name}.csv"
    table = frame if isinstance(frame, pa.Table) else pa.Table.from_pandas(frame)
    if kind == "table":
        return table
    if kind == "parquet":
        pq.write_table(table, f"{name}.parquet", row_group_size=3)
        return f"{name}.parquet"
    with (pa.ipc.new_file if kind == "arrow" else pa.ipc.new_stream)(f"{name}.arrow", table.schema) as writer:
        writer.write_table(table, 3)
    return f"{name}.arrow"


def column(source, name, is_time=False):
    with Spill() as spill:
        times = frozenset([name] * is_time)
        dataset = load(
            Request(Data(), "data", {name: frozenset({"raw"})}, spill, Threads(), times=times), Path(), source
        )
        assert not dataset.problems
        return pl.concat(each.read([name])[name] for each in dataset.row_groups)


def days(cells, **settings):
    data = Data(time="at", **settings)
    return days_of(cells, data, make_calendar(day_texts(cells, data), "at")).to_list()


@pytest.mark.filterwarnings("ignore:.*(BDay|PeriodDtype):FutureWarning")
@pytest.mark.parametrize(
    "frequency",
    ["Y", "Y-JUN", "Q", "Q-MAR", "Q-NOV", "M", "2M", "W", "W-WED", "B", "D", "h", "15min", "s", "ms", "us", "ns"],
)
@pytest.mark.parametrize("kind", ["parquet", "pandas"])
def test_periods_read_as_pandas_prints_them_and_count_as_their_first_day(frequency, kind):
    moments = ["1969-03-04 05:06:07.123456789", "2024-02-29", "2025-12-31 23:59:59", "2026-07-06 12:30"]
    periods = [pd.Period(pd.Timestamp(moment), frequency) for moment in moments]
    source = stored(pd.DataFrame({"at": pd.array([*periods, None], f"period[{frequency}]")}), kind)
    assert column(source, "at").to_list() == [*map(str, periods), None]
    assert days(column(source, "at", is_time=True)) == [*(period.start_time.date() for period in periods), None]


@pytest.mark.parametrize("kind", TYPED)
@pytest.mark.parametrize(
    "bands",
    [
        pd.cut([1, 7, 99], [0, 5, 10]),
        pd.cut([1, 7, np.nan], [-np.inf, 5.5, 10], right=False),
        pd.arrays.IntervalArray.from_breaks([0, 5, 10], closed="both"),
        pd.arrays.IntervalArray.from_breaks(pd.date_range("2026-01-01", periods=3), closed="neither"),
    ],
)
def test_intervals_read_as_pandas_prints_them(bands, kind):
    if isinstance(bands, pd.Categorical) and kind in ("arrow", "stream"):
        frame = pd.DataFrame({"y": Y[:3], "p": P[:3], "band": bands})
        assert "store that column as text" in complaint(judged(stored(frame, kind), {"slices": ["band"]}))
        bands = bands.dropna()
    if isinstance(bands, pd.Categorical) and kind == "parquet":  # pyarrow cannot write those
        bands = bands.categories.take(bands.codes[:2]).array
    expected = [None if pd.isna(band) else str(band) for band in bands.tolist()]
    if isinstance(bands, pd.Categorical):
        expected = [None if code < 0 else str(bands.categories[code]) for code in bands.codes]
    assert column(stored(pd.DataFrame({"band": bands}), kind), "band").to_list() == expected


@pytest.mark.parametrize("kind", [*TYPED, "csv"])
@pytest.mark.parametrize("offset", ["+05:30", "+05:45", "-03:30"])
def test_a_fixed_offset_gives_the_right_day(offset, kind):
    midnight = pd.Timestamp("2026-02-01", tz="UTC")
    at = pd.DatetimeIndex([midnight - pd.Timedelta("1s"), midnight]).tz_convert(offset)
    source = stored(pd.DataFrame({"at": at, "n": [1, 2]}), kind)
    assert days(column(source, "at")) == [datetime.date(2026, 1, 31), datetime.date(2026, 2, 1)]
    assert parse_text(column(source, "n")).to_list() == ["1", "2"]


@pytest.mark.parametrize("kind", ["parquet", "pandas", "csv"])
@pytest.mark.parametrize("offset", ["+05:30", "-03:30"])
def test_a_formula_sees_a_time_at_its_own_offset(offset, kind):
    at = pd.to_datetime([f"{clock}{offset}" for clock in ("2026-01-31 23:59", *["2026-02-01 00:00"] * 3)])
    source = stored(pd.DataFrame({"y": Y, "p": P, "at": at}), kind)
    result = judged(source, {"filter": "at >= '2026-02-01'", "time": "at", "period": "1d"})
    assert value(result, "rows", period=str(at[1].tz_convert("UTC").date())) == value(result, "rows") == 3


@pytest.mark.parametrize("kind", TYPED)
def test_ids_in_a_range_index(kind, monkeypatch):
    monkeypatch.setattr("evalsteps.sources.dataset.BATCH_ROWS", 4)
    frame = pd.DataFrame({"n": range(10)}, index=pd.RangeIndex(2**40, 2**40 - 30, -3, name="id"))
    assert column(stored(frame, kind), "id").to_list() == list(frame.index)


def test_a_range_index_that_describes_other_rows_is_not_used():
    table = pa.Table.from_pandas(pd.DataFrame({"y": Y, "p": P}).rename_axis("id"))
    assert "there is no column 'id'" in complaint(judged(stored(table.slice(1), "parquet"), {"id": "id"}))


@pytest.mark.parametrize("kind", ["parquet", "arrow", "table"])
def test_all_of_them_in_the_data_the_labels_and_the_reference(kind):
    at = pd.to_datetime(["2026-02-01 01:00+05:30"] * 4)
    frame = pd.DataFrame(
        {"y": Y, "p": P, "at": at, "month": pd.Period("2026-01", "M")}, index=pd.RangeIndex(5, 9, name="id")
    )
    frame = frame.assign(band=pd.arrays.IntervalArray.from_tuples([(0, 5)] * 4))
    sections = {"labels": {"path": stored(frame[["at", "y"]], "csv", "labels"), "on": ["id", "at"]}}
    sections["reference"] = {"path": stored(frame, "parquet", "before")}
    data = {"id": "id", "time": "at", "period": "1mo", "slices": ["month", "band"], "filter": "month == '2026-01'"}
    result = judged(stored(frame.drop(columns="y"), kind), data, drift={}, **sections)
    for where in ({"month": "2026-01"}, {"band": "(0, 5]"}, {"period": "2026-01-01"}):
        assert value(result, "roc_auc", **where) == 0.75
    assert value(result, "unseen[band]") == 0


@given(
    st.lists(
        st.binary(max_size=5) | st.text(max_size=4).map(str.encode) | st.binary(min_size=16, max_size=16), unique=True
    )
)
def test_different_bytes_stay_different_and_text_stays_text(cells):
    texts = bytes_as_text(pl.Series([*cells, b"x", None], dtype=pl.Binary)).to_list()
    assert texts == [*map(cell_as_text, cells), "x", None]
    assert len({text.strip(" ") for text in texts[:-2]}) == len(cells)
    for cell, text in zip(cells, texts, strict=False):
        decoded = cell.decode(errors="replace")
        if decoded.encode() == cell and decoded.isprintable() and decoded == decoded.strip():
            assert text == decoded


@pytest.mark.parametrize("kind", ["parquet", "table", "bytes", "objects", "polars"])
@pytest.mark.parametrize("spelt", [str, lambda each: str(each).upper(), lambda each: each.hex])
def test_uuids_are_joined_to_their_text(kind, spelt):
    raw = [each.bytes for each in UUIDS]
    source = {"bytes": {"id": raw, "p": P}, "objects": pd.DataFrame({"id": UUIDS, "p": P})}.get(kind)
    if kind == "polars":
        source = pl.DataFrame({"id": pl.Series(UUIDS, dtype=pl.Object), "p": P})
    if source is None:
        source = stored(pa.table({"id": pa.array(raw, pa.uuid()), "p": P}), kind)
    pl.DataFrame({"id": list(map(spelt, UUIDS)), "y": Y}).reverse().write_csv("labels.csv")
    assert value(judged(source, {"id": "id"}, labels={"path": "labels.csv"}), "roc_auc") == 0.75


def test_targets_writes_bytes_readably(tmp_path, command):
    pl.DataFrame({"id": [UUIDS[2].bytes, "Zoë".encode(), b"\xff\x00"], "p": [0.9, 0.8, 0.7]}).write_parquet("d.parquet")
    config = write_audit(tmp_path, None, {"path": "d.parquet", "id": "id"})
    assert command("targets", config, "--out", "list.csv").code == 0
    assert pl.read_csv("list.csv")["id"].to_list() == [str(UUIDS[2]), "Zoë", r"\xff00"]


@pytest.mark.parametrize(
    "stamp, form, day",
    [
        ("2026013123", "%Y%m%d%H", "2026-01-31"),
        (2026013123, "%Y%m%d%H", "2026-01-31"),
        ("2026013125", "%Y%m%d%H", None),
        ("2026013123", None, None),
        ("2026-01-31T23", None, "2026-01-31"),
        ("2026/01/31/23", "%Y/%m/%d/%H", "2026-01-31"),
        ("31.01.2026 11 PM", "%d.%m.%Y %I %p", "2026-01-31"),
        ("2026013123-0330", "%Y%m%d%H%z", "2026-02-01"),
        ("2026-02-01 00:30:00.000 Europe/Berlin", None, "2026-01-31"),
        ("2026-07-01 01:30:00 Europe/Berlin", None, "2026-06-30"),
        ("2026-01-01 01:30:00 Europe/Berlin", None, "2026-01-01"),
        ("2026-01-31 22:30:00 America/Argentina/Buenos_Aires", None, "2026-02-01"),
        ("1/31/2026 10:30 PM America/New_York", None, "2026-02-01"),
        ("01.02.26 00:30 Europe/Berlin", "%d.%m.%y", "2026-01-31"),
        ("01.02.26 00:30 Europe/Berlin", "%d.%m.%y %H:%M %Z", "2026-01-31"),
        ("01.02.26 00:30 UTC", "%d.%m.%y %H:%M %Z", "2026-02-01"),
        ("2026-01-31 23:30:00.123456 UTC", None, "2026-01-31"),
        ("2026-01-31 16:30:00.000 -0800", None, "2026-02-01"),
        ("2026-01-31 23:30:00.000 Z", None, "2026-01-31"),
        ("2026-02-01T00:30+01:00[Europe/Berlin]", None, "2026-01-31"),
        ("2026-02-01T00:30:00[Europe/Berlin]", None, "2026-01-31"),
        ("2026-02-01T00:30Z[UTC]", None, "2026-02-01"),
        ("2026-02-01 00:30:00 +0100 CET", None, "2026-01-31"),
        ("2026-10-25 02:30:00 Europe/Berlin", None, "2026-10-25"),
        ("2026-03-29 02:30:00 Europe/Berlin", None, None),
        ("2026-02-01 00:30:00 Europe/Atlantis", None, None),
        ("2026-02-01 00:30:00 CST", None, None),
    ],
)
def test_times_as_warehouses_write_them(stamp, form, day):
    assert days(pl.Series([stamp, None]), date_format=form) == [day and datetime.date.fromisoformat(day), None]


def test_each_row_has_its_own_zone():
    stamps = pl.Series([f"2026-02-01 00:30:00{zone}" for zone in (" Asia/Tokyo", " America/Lima", " UTC", "")])
    assert [day.day for day in days(stamps, timezone="America/Lima")] == [31, 1, 31, 1]
