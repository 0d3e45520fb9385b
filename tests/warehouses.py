"""Real databases with tables of a test's own. `source .ci/databases` starts the servers, and exports their URLs."""

import os
import sqlite3
import uuid
from contextlib import closing, contextmanager

import duckdb
import psycopg
import pytest
import sqlalchemy

from helpers import judged

SERVERS = {"postgres": "postgresql", "pgbouncer": "pgbouncer", "mariadb": "mariadb-server"}  # with Debian's packages
# "other" is SQLite under a name that we do not know, so it takes the way of any further dialect.
KINDS = ("sqlite", "duckdb", "other", *SERVERS)
sqlalchemy.dialects.registry.register("other", "sqlalchemy.dialects.sqlite.pysqlite", "dialect")


def url_of(kind):
    if kind not in SERVERS:
        return f"{kind}:///warehouse.{kind}"
    variable = f"EVALSTEPS_TEST_{kind.upper()}"
    if variable not in os.environ:
        pytest.skip(f"needs a server: install {SERVERS[kind]}, and set {variable} to its URL (see .ci/databases)")
    return os.environ[variable]


class Warehouse:
    """`{t}` in a statement is a table that no other test has."""

    def __init__(self, kind):
        self.kind, self.url, self.table = kind, url_of(kind), f"t_{uuid.uuid4().hex}"

    def run(self, statement):
        with closing(self.connection()) as connection:
            cursor = connection.cursor()
            cursor.execute(statement.replace("{t}", self.table))
            found = [tuple(each) for each in cursor.fetchall()] if cursor.description else None
            connection.commit()
            return found

    def store(self, columns, rows):
        """Every cell is written as text, which each database converts to its column's type."""
        cells = (", ".join("NULL" if cell is None else f"'{cell}'" for cell in row) for row in rows)
        self.run(f"CREATE TABLE {{t}} ({columns})")
        self.run(f"INSERT INTO {{t}} VALUES ({'), ('.join(cells)})")

    def source(self, query):
        return {"url_env": "WAREHOUSE", "query": query.replace("{t}", self.table)}

    def judged(self, query, data=None, as_of=None, **sections):
        return judged(None, self.source(query) | (data or {}), as_of, **sections)

    def connection(self):
        if self.kind == "mariadb":
            return sqlalchemy.create_engine(self.url, poolclass=sqlalchemy.NullPool).raw_connection()
        if self.kind in SERVERS:
            return psycopg.connect(self.url)
        return (duckdb if self.kind == "duckdb" else sqlite3).connect(f"warehouse.{self.kind}")


@contextmanager
def opened(kind, monkeypatch):
    warehouse = Warehouse(kind)
    monkeypatch.setenv("WAREHOUSE", warehouse.url)
    warehouse.run("SELECT 1")  # which creates a file
    yield warehouse
    if kind in SERVERS:
        warehouse.run("DROP TABLE IF EXISTS {t}")


def on(*kinds):
    """Runs a test with the fixture `warehouse` on each of these."""
    return pytest.mark.parametrize("warehouse", kinds or KINDS, indirect=True)
