"""A database that keeps a run waiting."""

import socket
from contextlib import closing

import pytest

from evalsteps import RunError
from evalsteps.sources.sql import patience

from helpers import judged, process, write_audit
from warehouses import on

LOCKS = {"mariadb": "LOCK TABLES {t} WRITE", "sqlite": "BEGIN EXCLUSIVE"}


@pytest.mark.parametrize("scheme", ["postgresql", "mysql+pymysql"])
def test_a_server_that_accepts_and_never_answers(scheme, monkeypatch):
    monkeypatch.setattr(patience, "FOR_A_GREETING", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("WAREHOUSE", f"{scheme}://me@127.0.0.1:{silent.getsockname()[1]}/db")
        with pytest.raises(RunError) as caught:
            judged(None, {"url_env": "WAREHOUSE", "query": "SELECT 1"})
    assert caught.value.code == "database_unreachable"


@on("postgres", "mariadb", "sqlite")
def test_a_lock_that_is_never_released(warehouse, monkeypatch):
    monkeypatch.setattr(patience, "FOR_A_LOCK", 1)
    warehouse.store("y INT, p FLOAT", [(1, 0.5)])
    with closing(warehouse.connection()) as holder:
        holder.cursor().execute(LOCKS.get(warehouse.kind, "LOCK TABLE {t}").format(t=warehouse.table))
        with pytest.raises(RunError, match=r"(?i)lock"):
            warehouse.judged("SELECT * FROM {t}")


@on("postgres", "mariadb")
def test_a_query_that_outlasts_the_timeout(warehouse, tmp_path):
    sleep = "pg_sleep(200)::text" if warehouse.kind == "postgres" else "SLEEP(200)"
    source = warehouse.source(f"SELECT 1 AS y, {sleep} AS p")
    done = process("check", write_audit(tmp_path, None, source, schedule={"timeout": "3s"}), "--json")
    assert done.returncode == 4 and '"timed_out"' in done.stdout and "Traceback" not in done.stderr
