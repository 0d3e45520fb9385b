"""report.xlsx, as LibreOffice recalculates it."""

import shutil
import subprocess
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from pytest import approx

from evalsteps import evaluate

from campaigns import CAMPAIGN, FRAME, THRESHOLD, saved, treated
from helpers import binary, settings

ROWS = FRAME.with_columns(
    month=pl.col("id") % 3,
    tier=pl.col("tier").replace("pro", "=1+1"),
    arm=pl.when(pl.col("id") % 2 == 0).then(pl.lit("offer")).otherwise(pl.lit("control")),
)


def written(folder, **sections):
    campaign, scenarios = CAMPAIGN | {"wave": "month"}, [{"name": "=2+2", "acceptance": 0.3}]
    sections |= {"model": THRESHOLD, "campaign": campaign, "scenarios": scenarios}
    evaluate(settings({"id": "id", "slices": ["tier"]}, **sections), ROWS).write(folder)
    return f"{folder}/report.xlsx"


def values(path):
    book = openpyxl.load_workbook(path, data_only=True)
    cells = (cell for sheet in book for line in sheet.iter_rows() for cell in line)
    return {(cell.parent.title, cell.coordinate): cell.value for cell in cells if cell.value not in (None, "")}


def line_of(path, title):
    sheet = openpyxl.load_workbook(path, data_only=True)["Plan"]
    return next(line for line in sheet.iter_rows(values_only=True) if line[0] == title)


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_the_formulas_give_the_stored_values_and_follow_the_assumptions():
    books = {"request": written("request"), "verdict": written("verdict", trial={"arm": "arm", "control": "control"})}
    for name, path in books.items():
        openpyxl.load_workbook(path).save(f"{name}.xlsx")  # which drops the stored values
        assert len(values(f"{name}.xlsx")) < len(values(path)) - 50
    changed = openpyxl.load_workbook(books["request"])
    ((sheet, cell),) = changed.defined_names["acceptance"].destinations
    changed[sheet][cell.replace("$", "")] = 0.25
    changed.save("changed.xlsx")
    convert = ["soffice", f"-env:UserInstallation={Path('profile').absolute().as_uri()}", "--headless", "--convert-to"]
    files = ["request.xlsx", "verdict.xlsx", "changed.xlsx"]
    subprocess.run([*convert, "xlsx", "--outdir", "anew", *files], check=True, capture_output=True, timeout=300)
    for name, path in books.items():
        assert values(f"anew/{name}.xlsx") == approx(values(path))
    assert line_of("anew/request.xlsx", "all customers")[5] == approx(saved(treated(THRESHOLD)))
    assert line_of("anew/changed.xlsx", "all customers")[5] == approx(saved(treated(THRESHOLD), 0.25))


def test_text_stays_text():
    cells = [cell for sheet in openpyxl.load_workbook(written("out")) for line in sheet.iter_rows() for cell in line]
    ours = [cell for cell in cells if "=1+1" in str(cell.value) or cell.value == "=2+2"]
    assert [cell.data_type for cell in ours] == ["s", "s"]


def test_an_earlier_workbook_does_not_outlive_its_run():
    written("out")
    evaluate(settings(), binary()).write("out")
    assert not Path("out/report.xlsx").exists()
