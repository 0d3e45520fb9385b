import datetime
import gzip

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalsteps import ConfigError

from helpers import complaint, judged, value

NEW_YORK = {"time": "at", "period": "1d", "timezone": "America/New_York"}
EARLY = pa.table({"y": [1], "p": [0.9], "at": pa.array([datetime.datetime(2026, 2, 1, 2)], pa.timestamp("ns"))})


@pytest.mark.parametrize(
    ("int96", "store_schema", "day"),
    [(True, False, "2026-01-31"), (True, True, "2026-02-01"), (False, False, "2026-02-01")],
)
def test_only_sparks_times_are_taken_for_utc(int96, store_schema, day, tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(EARLY, path, use_deprecated_int96_timestamps=int96, store_schema=store_schema)
    (tmp_path / "a.parquet.gz").write_bytes(gzip.compress(path.read_bytes()))
    for name in ("a.parquet", "a.parquet.gz"):
        if pl.__version__.startswith("1.") and not store_schema:
            assert "install polars 2" in complaint(judged(name, NEW_YORK))
        else:
            assert value(judged(name, NEW_YORK), "rows", period=day) == 1


def test_an_offset_with_seconds():
    times = ["1971-05-31 23:15:29-00:44:30", "1971-05-31 23:15:30-00:44:30"]
    result = judged(pl.DataFrame({"y": 1, "p": 0.9, "at": times}), NEW_YORK | {"timezone": "UTC"})
    assert value(result, "rows", period="1971-05-31") == value(result, "rows", period="1971-06-01") == 1


@pytest.mark.parametrize("zone", ["localtime", "Factory", "posix/UTC", "posixrules", "Europe"])
def test_a_name_that_is_no_zone(zone):
    with pytest.raises(ConfigError, match=r"data\.timezone.*not a time zone") as caught:
        judged(pl.from_arrow(EARLY), NEW_YORK | {"timezone": zone})
    assert f"mean {zone!r}" not in str(caught.value)
