import json
import os
from urllib.parse import quote, urlsplit

import pytest

from evalsteps import ConfigError, RunError

from helpers import complaint, judged, value

URL = os.environ.get("EVALSTEPS_TEST_POSTGRES")
pytestmark = pytest.mark.skipif(not URL, reason="install postgresql, and set EVALSTEPS_TEST_POSTGRES to its URL")
SCORED = """
    select lpad(n::text, 6, '0') as "ID", n % 4 = 0 as y, (n % 10 / 10.0)::numeric(4, 3) as p, 1.234::numeric as fee,
           case when n % 2 = 0 then E'a,"b"\\n' end as region, '{}'::jsonb as unused, date '2024-01-01' + n % 2 as day
    from generate_series(1, 1000) as n; -- every row
"""


def read(query, monkeypatch, url=URL, **data):
    monkeypatch.setenv("WAREHOUSE", url)
    return judged(None, {"url_env": "WAREHOUSE", "query": query, **data}, costs={"tp": "fee", "fp": "fee"})


@pytest.mark.parametrize("batched", [False, True])
def test_types_and_text_arrive_whole(monkeypatch, shrink, batched):
    if batched:
        shrink()
    result = read(SCORED, monkeypatch, id="ID", slices=["region"], time="day", period="1d")
    assert value(result, "tp") == sum(n % 4 == 0 and n % 10 >= 5 for n in range(1, 1001))
    assert value(result, "cost") == pytest.approx(500 * 1.234)
    assert value(result, "rows", region=None) == value(result, "rows", region='a,"b"') == 500
    assert value(result, "rows", period="2024-01-02") == 500
    assert urlsplit(URL).netloc not in json.dumps(result)


def test_a_row_of_nulls_is_not_lost(monkeypatch):
    query = "select * from (values (1, 0.5, 1), (null, null, null)) as t(y, p, fee)"
    assert "row 2" in complaint(read(query, monkeypatch))


def test_missing_evidence_is_invalid(monkeypatch):
    assert "does not exist" in complaint(read("select * from nowhere", monkeypatch))
    assert "no rows" in complaint(read("select 1 as y, 1 as p, 1 as fee where false", monkeypatch))
    assert "no column 'p'" in complaint(read("select 1 as y, 1 as fee", monkeypatch))


@pytest.mark.parametrize(
    "query", ["selec 1", "create table t (a int)", "select 1) as a; create table t (a int); select (1"]
)
def test_only_one_reading_query_is_run(monkeypatch, query):
    with pytest.raises(ConfigError, match=r"data\.query"):
        read(query, monkeypatch)


@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/ter2", "hun%ffter2"])
def test_a_wrong_password_is_not_repeated(monkeypatch, password):
    with pytest.raises((RunError, ConfigError)) as caught:
        read(
            "select 1",
            monkeypatch,
            f"postgresql://nobody:{password}@{urlsplit(URL).netloc.rpartition('@')[2]}/postgres",
        )
    assert "WAREHOUSE" in str(caught.value)
    assert "ter2" not in str(caught.value)


@pytest.mark.parametrize("ending", [";", "; -- it's done", "; /* done */", " where 'a;--' = 'a;--'"])
def test_a_closing_semicolon(monkeypatch, ending):
    assert read(f"select 1 as y, 0.5 as p, 1 as fee{ending}", monkeypatch)["inputs"][0]["rows"] == 1


def with_setting(setting):
    return f"{URL}{'&' if '?' in URL else '?'}options={quote(f'-c {setting}')}"


@pytest.mark.parametrize(
    ("setting", "condition"),
    [
        ("TimeZone=America/New_York", "(timestamptz '2026-02-01 02:00+00')::date = '2026-01-31'"),
        ("DateStyle=SQL,DMY", "date '01/02/2026' = '2026-02-01'"),
        ("DateStyle=German", "(date '2026-02-01')::text = '01.02.2026'"),
    ],
)
def test_the_query_selects_what_it_does_in_the_users_own_session(monkeypatch, setting, condition):
    query = f"select 1 as y, 0.5 as p, 1 as fee where {condition}"
    assert value(read(query, monkeypatch, with_setting(setting)), "rows") == 1


@pytest.mark.parametrize("setting", ["TimeZone=Asia/Kathmandu", "TimeZone=Africa/Monrovia", "DateStyle=SQL,DMY"])
def test_times_are_spelt_alike_whatever_the_session(monkeypatch, setting):
    query = """
        select 1 as y, 0.5 as p, 1 as fee, at, timestamp '1971-06-01 00:10' as clock, date '1971-06-01' as day
        from (values (timestamptz '1971-06-01 00:10:00.25+00'), (null), ('infinity')) as t(at)
    """
    result = read(query, monkeypatch, with_setting(setting), slices=["at", "clock", "day"])
    assert [value(result, "rows", at=at) for at in ("1971-06-01 00:10:00.25+00", None, "infinity")] == [1, 1, 1]
    assert value(result, "rows", clock="1971-06-01 00:10:00") == value(result, "rows", day="1971-06-01") == 3
    dated = read(f"{query} where isfinite(at)", monkeypatch, with_setting(setting), time="at", period="1d")
    assert value(dated, "rows", period="1971-06-01") == 1


def test_text_that_looks_like_rows_is_one_cell(monkeypatch):
    query = "select 1 as y, 0.5 as p, 1 as fee, E'a\\n1,1,1,1,b\\n1,1,1,1,c' as g"
    assert value(read(query, monkeypatch, slices=["g"]), "rows") == 1
