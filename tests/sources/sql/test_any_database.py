import sys
import traceback
from pathlib import Path

import pytest
import sqlalchemy
from pytest import approx
from sklearn.metrics import roc_auc_score

from evalsteps import ConfigError, RunError, evaluate
from evalsteps.support.errors import TransientError

from helpers import binary, complaint, judged, toml, value
from services import unused_port
from warehouses import on, url_of

ONE_ROW = "SELECT 1 AS y, 0.5 AS p"


def failure(url, monkeypatch, query=ONE_ROW):
    """The error, and all that its traceback says."""
    monkeypatch.setenv("WAREHOUSE", url)
    with pytest.raises((RunError, ConfigError)) as caught:
        judged(None, {"url_env": "WAREHOUSE", "query": query})
    return caught.value, "".join(traceback.format_exception(caught.value))


@on()
def test_rows_arrive_whole_in_batches(warehouse, shrink):
    rows = binary(300).select("id", "y", "p", "tier")
    warehouse.store("id INTEGER, y INTEGER, p DOUBLE PRECISION, tier TEXT", rows.rows())
    shrink()
    result = warehouse.judged("SELECT * FROM {t}; -- all", {"id": "id", "slices": ["tier"]})
    assert value(result, "roc_auc") == approx(roc_auc_score(rows["y"], rows["p"]))
    assert value(result, "rows", tier="pro") == (rows["tier"] == "pro").sum()


@on()
def test_missing_evidence_is_invalid(warehouse):
    warehouse.store("y INTEGER, p REAL", [(1, 0.5), (None, None)])
    assert "nowhere" in complaint(warehouse.judged("SELECT * FROM nowhere"))
    assert "absent" in complaint(warehouse.judged("SELECT absent FROM {t}"))
    assert "no rows" in complaint(warehouse.judged("SELECT * FROM {t} WHERE 1 = 0"))
    assert "no column 'p'" in complaint(warehouse.judged("SELECT 1 AS other"))
    assert "row 2" in complaint(warehouse.judged("SELECT * FROM {t}"))


@on()
def test_nothing_is_written(warehouse):
    warehouse.store("y INTEGER, p REAL", [(1, 0.5)])
    writes = ["DELETE FROM {t}", "SELECT 1; DELETE FROM {t}", "SELEC 1"]
    if warehouse.kind != "other":  # whose only protection is that nothing is committed
        writes += ["DROP TABLE {t}", "DELETE FROM {t} RETURNING y, p"]
    for query in writes:
        with pytest.raises(ConfigError, match=r"data\.query"):
            warehouse.judged(query)
    assert warehouse.run("SELECT * FROM {t}") == [(1, 0.5)]


@on()
@pytest.mark.parametrize("condition", ["", "AND :as_of = '2026-03-01' AND :as_of IS NOT NULL"])
def test_colons_and_percent_signs_stay_as_written(warehouse, condition):
    text = "a :as_of 10:30 ::x :b 5% %s %% ? $1 -- /*"
    query = f"""
        SELECT 1 AS y, 0.5 AS p, '{text}' AS g, 7 % 4 AS "a :as_of" -- it's :window_start, 100%
        /* :window_end %d */ WHERE 'abc' LIKE 'a%' {condition};
    """
    result = warehouse.judged(query, {"slices": ["g", "a :as_of"]}, "2026-03-01")
    assert value(result, "rows", g=text) == value(result, "rows", **{"a :as_of": "3"}) == 1


@on("postgres", "duckdb")
def test_casts_slices_and_dollar_quotes(warehouse):
    query = r"""
        SELECT '1'::int AS y, (a[:as_of])[2] AS p, (a[1 :as_of])[1] AS q, $x$ it's :as_of$x$ || E'\' :as_of' AS g,
               (ARRAY[:as_of, :as_of::date])[2]::text AS d /* /* nested */ :window_end */
        FROM (SELECT ARRAY[0.1, 0.5, 0.9] AS a, 2 AS as_of) AS t
    """
    result = warehouse.judged(query, {"slices": [["g", "d"]]}, "2026-03-01")
    assert value(result, "rows", g="it's :as_of' :as_of", d="2026-03-01") == 1
    assert value(result, "brier") == 0.25


@on("mariadb")
def test_backslashes_and_variables_in_mariadb(warehouse):
    query = r"SELECT @y:=1 AS y, 0.5 AS p, 'it\'s :as_of \\:x' AS `g`, :as_of AS d # it's :window_end"
    result = warehouse.judged(query, {"slices": [["g", "d"]]}, "2026-03-01")
    assert value(result, "rows", g=r"it's :as_of \:x", d="2026-03-01") == 1


@on("pgbouncer")
def test_every_run_works_behind_a_pooler_and_leaves_nothing(warehouse):
    state = "SELECT (SELECT count(*) FROM pg_prepared_statements), current_setting('extra_float_digits')"
    before = warehouse.run(state)
    for _ in range(3):
        assert value(warehouse.judged(ONE_ROW), "rows") == 1
    assert warehouse.run(state) == before


@on("sqlite", "duckdb")
def test_a_file_is_beside_the_config_and_never_created(warehouse, monkeypatch, tmp_path):
    warehouse.store("y INTEGER, p REAL", [(1, 0.5)])
    config = {"data": {"label": "y", **warehouse.source("SELECT * FROM {t}")}, "model": {"score": "p"}}
    Path("elsewhere").mkdir()
    for folder in (tmp_path, tmp_path / "elsewhere"):
        (folder / "a.toml").write_text(toml(config))
    monkeypatch.chdir("elsewhere")
    assert value(evaluate("../a.toml").to_dict(), "rows") == 1
    assert "there is no" in complaint(evaluate("a.toml").to_dict())
    assert [each.name for each in Path().iterdir()] == ["a.toml"]
    Path(f"warehouse.{warehouse.kind}").write_bytes(b"no database" * 2000)
    assert evaluate("a.toml").problems[0].code == "damaged_file"


@pytest.mark.parametrize("kind", ["postgres", "pgbouncer", "mariadb"])
def test_only_faults_that_may_pass_are_tried_again(kind, monkeypatch):
    url = sqlalchemy.make_url(url_of(kind))
    for wrong in ({"password": "s3cret"}, {"username": "nobody"}, {"database": "absent"}, {"port": unused_port()}):
        error, said = failure(url.set(**wrong).render_as_string(hide_password=False), monkeypatch)
        assert type(error) is (TransientError if "port" in wrong else RunError), said
        assert "WAREHOUSE" in str(error)
        assert url.password not in said
    error, _ = failure(
        url_of(kind), monkeypatch, f"{ONE_ROW}, (SELECT 1 UNION SELECT 2) AS g WHERE (SELECT 1 UNION SELECT 2) = 1"
    )
    assert type(error) is RunError


@pytest.mark.parametrize(
    ("kind", "query"),
    [
        ("postgres", f"{ONE_ROW} WHERE pg_terminate_backend(pg_backend_pid())"),
        ("mariadb", "KILL CONNECTION CONNECTION_ID()"),
        ("mariadb", f"SET STATEMENT max_statement_time = 0.05 FOR {ONE_ROW} FROM seq_1_to_1000000000"),
    ],
)
def test_a_query_that_is_cut_off_is_tried_again_and_never_judged(kind, query, monkeypatch):
    assert type(failure(url_of(kind), monkeypatch, query)[0]) is TransientError


@pytest.mark.parametrize("scheme", ["postgresql", "mariadb+pymysql"])
@pytest.mark.parametrize(
    "address",
    [
        "me:hun%40ter2@127.0.0.1:{port}/db",
        "me@127.0.0.1:{port}/db?password=hun%20ter2",
        "me:hun@ter2@127.0.0.1:{port}/db",
        "me:hun@ter2/x@127.0.0.1:{port}/db",
        "me:hun@ter2?x@127.0.0.1:{port}/db",
        "me:hunter2",
    ],
)
def test_a_password_is_not_repeated(scheme, address, monkeypatch):
    assert "ter2" not in failure(f"{scheme}://{address.format(port=unused_port())}", monkeypatch)[1]


@pytest.mark.parametrize("spelt", ["me:hun%40ter2@{host}", "me@{host}?password=hun%40ter2"])
def test_nor_where_the_server_repeats_it(spelt, monkeypatch):
    url = sqlalchemy.make_url(url_of("mariadb"))
    # The server's refusal quotes the user's name, which here is the password too.
    address = spelt.replace("me", "hun%40ter2", 1).format(host=f"{url.host}:{url.port}/tests")
    _, said = failure(f"{url.drivername}://{address}", monkeypatch)
    assert "Access denied for user '***'" in said
    assert "ter2" not in said


@pytest.mark.parametrize(
    ("start", "module", "advice"),
    [
        ("mysql+pymysql", "pymysql", 'pip install ".[mysql]"'),
        ("mysql", "MySQLdb", "pip install mysqlclient"),
        ("mariadb", "MySQLdb", "pip install mysqlclient"),
        ("mssql+pyodbc", "pyodbc", "pip install pyodbc"),
        ("snowflake", "snowflake", "pip install snowflake-sqlalchemy"),
        ("duckdb", "duckdb", 'pip install ".[duckdb]"'),
        ("postgres", "psycopg", 'pip install ".[postgres]"'),
        ("postgers", "postgers", "no dialect postgers. Correct the start of the URL, or pip install"),
    ],
)
def test_a_missing_driver_says_what_to_install(start, module, advice, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    address = "/a.duckdb" if start == "duckdb" else f"me:hunter2@127.0.0.1:{unused_port()}/db"
    error, said = failure(f"{start}://{address}", monkeypatch)
    assert type(error) is RunError
    assert advice in str(error)
    assert "hunter2" not in said


@on()
def test_a_column_that_a_join_repeats(warehouse):
    assert value(warehouse.judged(f"{ONE_ROW}, 1.0 AS y"), "rows") == 1
    assert "they differ" in complaint(warehouse.judged(f"{ONE_ROW}, 0 AS y"))
