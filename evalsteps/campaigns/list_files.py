"""Writes a list of customers as CSV, Parquet or a workbook, a stretch at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from evalsteps.campaigns.listing import ARM_COLUMN, ORDER, Listed
from evalsteps.support.spreadsheets import safe_in_spreadsheets

SUFFIXES = (".csv", ".parquet", ".xlsx")
MOST_IN_A_WORKBOOK = 1_048_575  # below its header


def write_list(listed: Listed, path: Path, suffix: str, arm: str | None = None) -> None:
    """With `arm`, only its rows are written."""

    def stretches(*_: Any) -> Iterator[pl.DataFrame]:
        for row_groups in zip(*listed.stretches, strict=True):
            frame = pl.concat(pl.DataFrame(each.read(each.columns)) for each in row_groups)
            frame = frame if arm is None else frame.filter(pl.col(ARM_COLUMN) == arm)
            yield frame.sort(ORDER, descending=[True, False]).drop(ORDER)

    with path.open("wb") as file:
        if suffix == ".csv":
            for place, frame in enumerate(stretches()):
                safe_in_spreadsheets(frame).write_csv(file, include_header=place == 0)
        elif suffix == ".xlsx":
            _write_workbook(stretches(), file)
        else:
            first = listed.stretches[0][0]
            schema = pl.DataFrame(first.read(first.columns)).drop(ORDER).schema
            register_io_source(stretches, schema=schema).sink_parquet(file)


def _write_workbook(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    from xlsxwriter import Workbook

    with Workbook(file, {"constant_memory": True}) as book:
        sheet, written = book.add_worksheet("Customers"), 0
        for place, frame in enumerate(frames):
            for row in [*([frame.columns] if place == 0 else []), *frame.iter_rows()]:
                for column, cell in enumerate(row):
                    if cell is not None:
                        (sheet.write_string if isinstance(cell, str) else sheet.write_number)(written, column, cell)
                written += 1
