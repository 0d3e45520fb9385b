import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from evalsteps.sources.cells.narrowing import narrowed

from helpers import binary, figures, judged, same

CELLS = st.none() | st.integers(-5, 2**65).map(str) | st.text("0123+- .e", max_size=4)


@given(st.lists(CELLS, min_size=1, max_size=4))
def test_every_cell_keeps_its_spelling(cells):
    assert narrowed(pl.Series(cells, dtype=pl.String)).cast(pl.String).to_list() == cells


def test_blocks_of_one_file_may_narrow_differently(shrink):
    at = pl.int_range(pl.len())
    frame = binary(900).select(
        "y",
        "p",
        id=pl.when(at == 800).then(pl.lit("007")).otherwise(at.cast(pl.String)),
        tier=pl.when(at < 300).then(at % 2).otherwise(pl.format(" t{}", at // 300)),
    )
    data = {"id": "id", "slices": ["tier"]}
    expected = figures(judged(frame, data))
    frame.write_csv("rows.csv")
    shrink()
    same(figures(judged("rows.csv", data)), expected)
