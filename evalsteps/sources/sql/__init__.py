"""SQL databases. The URL stays in this package: messages name its variable instead."""

import os
import re
from pathlib import Path

from evalsteps.config.sections import Source
from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.request import Request
from evalsteps.sources.sql.duck import read_duckdb
from evalsteps.sources.sql.others import read_with_sqlalchemy
from evalsteps.sources.sql.postgres import read_postgres
from evalsteps.sources.sql.queries import Query
from evalsteps.sources.sql.sqlite import read_sqlite
from evalsteps.support.errors import ConfigError

# A driver's name, as in postgresql+psycopg://, is ignored for the databases that have a reader of their own.
_URL = re.compile(r"(?P<dialect>\w+)(?:\+\w+)?://(?P<address>.*)", re.DOTALL)


def query_of(source: Source) -> Query:
    found = _URL.match(_url_of(source))
    return Query.parse(source.query or "", found["dialect"] if found else "")


def read_query(request: Request, folder: Path) -> LoadedPart:
    url, setting = _url_of(request.source), f"{request.section}.url_env"
    if not url:
        raise ConfigError(f"{setting}: the environment variable {request.source.url_env} is not set")
    found = _URL.match(url)
    if not found:
        raise ConfigError(
            f"{setting}: {request.source.url_env} must hold a SQLAlchemy URL, such as "
            "postgresql://user:password@host/database or sqlite:///path"
        )
    dialect, address, query = found["dialect"], found["address"], query_of(request.source)
    if lacking := sorted(query.parameters - request.parameters.keys()):
        raise ConfigError(f"{request.section}.query: :{lacking[0]} needs time and window under [data]")
    if dialect in ("postgres", "postgresql"):
        return read_postgres(f"postgresql://{address}", query, request)
    if dialect not in ("sqlite", "duckdb"):
        return read_with_sqlalchemy(url, query, request)
    if not re.match("/.", address):
        raise ConfigError(f"{setting}: {request.source.url_env} must name a file, as in {dialect}:///path")
    return (read_sqlite if dialect == "sqlite" else read_duckdb)(address[1:], folder, query, request)


def _url_of(source: Source) -> str:
    return os.environ.get(source.url_env or "", "").strip()
