import pandera.polars as pa
import polars as pl
import pytest

from evalsteps.schemas import binary_schema, find_problems, multiclass_schema, regression_schema

BINARY = binary_schema("y", score="p", id="id", weight="w")
GOOD = {"id": [1, 2], "y": [0, 1], "p": [0.1, 0.9], "w": [1.0, 2.0]}


@pytest.mark.parametrize(
    ("schema", "columns", "code"),
    [
        (BINARY, GOOD | {"p": [0.1, None]}, "missing_value"),
        (BINARY, GOOD | {"id": [1, 1]}, "not_unique"),
        (BINARY, GOOD | {"p": [0.1, 1.5]}, "not_a_probability"),
        (BINARY, GOOD | {"y": [0, 2]}, "unknown_class"),
        (BINARY, GOOD | {"w": [1.0, -1.0]}, "negative_or_not_finite"),
        (BINARY, {name: [] for name in GOOD}, "no_rows"),
        (binary_schema("y", score="p"), {"y": [0, 1]}, "missing_column"),
        (regression_schema("y", prediction="p"), {"y": [1.0], "p": [float("inf")]}, "not_finite"),
        (multiclass_schema("y", scores={"a": "a", "b": "b"}), {"y": ["a"], "a": [0.5], "b": [0.1]}, "sum_is_not_one"),
        (pa.DataFrameSchema({"y": pa.Column(checks=pa.Check.gt(0))}), {"y": [0]}, "failed_check"),
        (pa.DataFrameSchema({"y": pa.Column(str)}), {"y": [0]}, "schema_mismatch"),
    ],
)
def test_each_kind_of_fault_has_its_code(schema, columns, code):
    assert [problem.code for problem in find_problems(pl.DataFrame(columns), schema)] == [code]
