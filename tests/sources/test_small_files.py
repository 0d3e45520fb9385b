"""Small Parquet files are read together. What sets one apart from the rest must still be seen."""

import datetime
import shutil
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers import binary, complaint, figures, judged, same, value

ROWS = binary(400)
DATA = {"id": "id", "slices": ["tier"]}


@pytest.fixture(autouse=True)
def parts():
    Path("parts").mkdir()
    for at, part in enumerate(ROWS.iter_slices(20)):
        part.write_parquet(f"parts/{at:02}.parquet")


@pytest.mark.parametrize("batch", [7, 50, 1000])
def test_they_are_the_rows_of_one_file(batch, monkeypatch):
    monkeypatch.setattr("evalsteps.sources.dataset.BATCH_ROWS", batch)
    third = pl.read_parquet("parts/03.parquet")
    third.select(reversed(third.columns)).cast(pl.String).write_parquet("parts/03.parquet")
    pl.read_parquet("parts/05.parquet").to_pandas().set_index("id").to_parquet("parts/05.parquet")
    ROWS.clear().write_parquet("parts/07a.parquet")
    same(figures(judged("parts", DATA)), figures(judged(ROWS, DATA)))


def test_a_fault_is_found_in_its_file():
    rows = pl.read_parquet("parts/13.parquet")
    rows.with_columns(rows["p"].scatter(4, 7.0)).write_parquet("parts/13.parquet")
    said = complaint(judged("parts", DATA))
    assert "13.parquet" in said and "row 5" in said
    rows.drop("p").write_parquet("parts/13.parquet")
    assert "no column 'p' in 13.parquet" in complaint(judged("parts", DATA))


@pytest.mark.parametrize(
    "damage", [lambda content: content[:-20], lambda content: b"PAR1" + bytes(300) + content[304:]]
)
def test_a_damaged_one_is_named(damage):
    path = Path("parts/13.parquet")
    path.write_bytes(damage(path.read_bytes()))
    assert "13.parquet" in complaint(judged("parts", DATA))


def test_each_keeps_its_folders_value():
    for at, path in enumerate(sorted(Path("parts").iterdir())):
        (folder := Path("parts", f"shop={at % 4 == 0}")).mkdir(exist_ok=True)
        shutil.move(path, folder)
    assert value(judged("parts", {"slices": ["shop"]}), "rows", shop="True") == 100


def test_ids_in_pandas_metadata():
    for at, part in enumerate(ROWS.drop("id").iter_slices(20)):
        frame = part.to_pandas()
        frame.index = (frame.index + 20 * at).rename("id")
        frame.to_parquet(f"parts/{at:02}.parquet")
    assert value(judged("parts", DATA), "rows") == 400


@pytest.mark.skipif(pl.__version__.startswith("1."), reason="polars 1 cannot tell Spark's times")
def test_sparks_times_among_local_ones():
    early = pa.table({"y": [1], "p": [0.9], "at": pa.array([datetime.datetime(2026, 2, 1, 2)], pa.timestamp("ns"))})
    for at in range(20):
        pq.write_table(early, f"parts/{at:02}.parquet", use_deprecated_int96_timestamps=at > 4, store_schema=False)
    result = judged("parts", {"time": "at", "period": "1d", "timezone": "America/New_York"})
    assert value(result, "rows", period="2026-01-31") == 15
