"""`evalsteps history --out`: the figures of every run as one table, for a warehouse or a spreadsheet."""

import datetime
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from evalsteps.history.runs import History, Run
from evalsteps.public_result import Result
from evalsteps.result import BaseResult, ResultFields
from evalsteps.support.files import atomically, writing_to
from evalsteps.support.spreadsheets import safe_in_spreadsheets


def write_figures(runs: Sequence[Run], history: History, out: Path) -> None:
    """A run that has no figures, such as an invalid one, has one row without a metric."""
    results = (history.result_in(run.folder) for run in runs)
    no_rows = _rows_of(Result(ResultFields(name="", status="error"))).clear()
    table = pl.concat([no_rows, *(_rows_of(result) for result in results if result is not None)])
    with writing_to(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with atomically(out) as unfinished, unfinished.open("wb") as file:
            if out.suffix.lower() == ".csv":
                safe_in_spreadsheets(table).write_csv(file)
            else:
                table.write_parquet(file)


def _rows_of(result: BaseResult) -> pl.DataFrame:
    figures = Result(result).metrics
    return (figures if len(figures) else figures.clear(1)).select(
        pl.lit(result.name).alias("name"),
        pl.lit(datetime.date.fromisoformat(result.as_of)).alias("as_of"),
        pl.lit(datetime.datetime.fromisoformat(result.created).astimezone(datetime.UTC)).alias("created"),
        pl.lit(result.status).alias("status"),
        pl.all(),
    )
