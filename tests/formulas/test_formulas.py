"""Formulas against Python's own evaluation, row by row."""

import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalsteps import ConfigError
from evalsteps.formulas.compiler import recipe_for_formula
from evalsteps.formulas.syntax import FormulaError

from helpers import complaint, judged, value

TABLE = pl.DataFrame({"a": [3, 100, 7], "b": [0.5, -2.0, 4.0], "tier": ["pro", "basic", "pro"], "my fee": [1, 2, 3]})
ROWS = TABLE.with_columns(pl.col("a").cast(pl.Int8), y=0, p=0.9, at=pl.int_range(3))


def costs(formula, frame=ROWS, **sections):
    result = judged(frame, {"slices": ["at"]}, costs={"fp": formula}, **sections)
    return result if result["problems"] else [value(result, "cost", at=str(at)) for at in range(3)]


def by_python(formula):
    return [float(eval(formula, {"col": row.get, **vars(math)}, row)) for row in TABLE.iter_rows(named=True)]


@pytest.mark.parametrize(
    "formula",
    [
        "a * a * a",
        "a / 2 - -b ** 2",
        "1_000 * b",
        'col("my fee") + 1',
        "{'basic': 120, 'pro': 900}[tier]",
        "{3: b, 7: 2 * b, 100: 0}[a]",
        "a if tier in ['pro', 'x'] and not b > 1 else b",
        "min(a, 5, b) + max(a, b) + abs(b)",
        "sqrt(a) + log(a) * exp(b)",
        "10 * (1 < a <= 7 or tier != 'basic')",
        "(a\n + b)",
        "1 / (a - 3) if a != 3 else 0",
    ],
)
def test_formulas_mean_what_python_means(formula, tmp_path):
    assert costs(formula) == pytest.approx(by_python(formula))
    ROWS.write_csv(tmp_path / "rows.csv")
    assert costs(formula, "rows.csv") == pytest.approx(by_python(formula))


def test_empty_is_true_of_a_blank_and_as_a_number_of_na():
    frame = ROWS.with_columns(b=pl.Series([" ", "NA", "3"]))
    assert (costs("empty(b)", frame), costs("empty(+b)", frame)) == ([1, 0, 0], [1, 1, 0])


def test_derived_columns_build_on_each_other():
    assert costs("total", columns={"total": "a + yearly", "yearly": "12 * b", "a": "2 * a"}) == [12, 176, 62]


@pytest.mark.parametrize(
    "formula",
    [
        *("1 / (a - 3)", "{'pro': 1}[tier]", "b ** 0.5", "min(1 / (a - 3), 2)", "10 ** (9 * a)"),
        *("sqrt(b)", "log(a - 3)", "exp(9 * a)"),
    ],
)
def test_a_row_without_a_result_is_invalid(formula):
    assert "1 row where the formula has no finite result" in complaint(costs(formula))


@pytest.mark.parametrize("gap", [None, math.nan])
def test_a_gap_never_decides_a_rule(gap):
    frame = ROWS.with_columns(b=pl.Series([1.0, gap, 2.0]))
    assert "row 2" in complaint(costs(1, frame, baselines=[{"name": "r", "rule": "b >= 0.8"}]))


@pytest.mark.parametrize(
    "formula",
    [
        "a.real",
        "open('x')",
        "a[-1]",
        "a[b]",
        "a[0][1]",
        "a[True]",
        "log(a, 2)",
        "lambda: 1",
        "a & b",
        "a b",
        "",
        "f'{a}'",
        "1e999",
        "tier + 'x'",
        "[a]",
        "-" * 500 + "a",
        "a+" * 20_000 + "a",
    ],
    ids=lambda formula: formula[:12],
)
def test_what_is_not_in_the_language_is_refused(formula):
    with pytest.raises(ConfigError, match=r"costs\.fp"):
        costs(formula)


ARITHMETIC = st.recursive(
    st.sampled_from(["a", "b", "2", "0.5"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["({} + {})", "({} - {})", "({} * {})", "min({}, {})", "abs({})", "({} if {} > 1 else {})"]),
        inner,
        inner,
        inner,
    ),
    max_leaves=12,
)
TOKENS = [
    *"ab1()[]{}:,+-*/<.'\"\\\n\0é",
    " if ",
    " else ",
    " in ",
    "not ",
    " and ",
    "==",
    "'x'",
    "min(",
    "col(",
    "true",
]


def worked_out(formula):
    recipe = recipe_for_formula(formula, "number", {})
    types = {"number": pl.Float64, "flag": pl.Boolean}
    cells = {read: TABLE.get_column(read.name, default=TABLE["a"]) for read in recipe.reads}
    table = TABLE.with_columns(each.cast(types.get(r.kind, pl.String)).alias(r.alias) for r, each in cells.items())
    for alias, step in recipe.steps.items():
        table = table.with_columns(step.alias(alias))
    return table[recipe.output]


@given(ARITHMETIC)
def test_any_arithmetic(formula):
    assert worked_out(formula).to_list() == pytest.approx(by_python(formula))


@given(st.text(max_size=30) | st.lists(st.sampled_from(TOKENS), max_size=9).map("".join))
def test_any_text_gives_numbers_or_a_clear_error(formula):
    try:
        assert worked_out(formula).dtype == pl.Float64
    except FormulaError as error:
        assert str(error)
