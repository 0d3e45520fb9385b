"""pandera is shown only a few rows of each batch. It must find fault with those whenever it would with all."""

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from pandera.polars import DataFrameSchema

from evalsteps.schemas.failures import failures
from evalsteps.schemas.predictions import class_column, number_column, probability_column, sums_to_one, weight_column
from evalsteps.table.faults import breaks_schema, extreme_rows

SCHEMA = DataFrameSchema(
    {
        "label": class_column(range(3), nullable=True),
        "amount": number_column(),
        "weight": weight_column(),
        "a": probability_column(),
        "b": probability_column(),
    },
    checks=[sums_to_one(["a", "b"])],
)
ODD = [None, float("nan"), float("inf"), -float("inf"), -1.0, 0.0, 0.5, 0.51, 1.0, 1.5]


@settings(max_examples=100)
@given(st.lists(st.tuples(st.sampled_from(list(SCHEMA.columns)), st.integers(0, 19), st.sampled_from(ODD)), max_size=2))
def test_they_break_the_schema_if_any_row_does(changes):
    shares = [at / 19 for at in range(20)]
    cells = {"label": [0, 1, 2, None] * 5, "a": shares, "b": shares[::-1], "amount": [*shares], "weight": [*shares]}
    for column, row, odd in changes:
        cells[column][row] = -1 if column == "label" else odd
    rows = pl.DataFrame(cells, schema_overrides={"label": pl.Int16})
    batches = [extreme_rows(batch.to_dict(), SCHEMA) for batch in rows.iter_slices(10)]
    assert breaks_schema(batches, SCHEMA) == any(failures(rows, SCHEMA))
