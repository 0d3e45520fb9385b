from fractions import Fraction

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalsteps.support.spellings import canonical, canonical_values


@pytest.mark.parametrize(
    "spellings",
    [
        ["9.9", "9.90", "9,9", "+9.9", "99e-1", " 9.900 "],
        ["1", "1.0", "1.", "TRUE", "true"],
        ["0", "-0", "0.00", "False", "0e5"],
        ["100000", "1e+05", "1.0E5"],
        ["2026-01-02", "2026-01-02T00:00:00.000000", "2026-01-02 00:00:00+00"],
    ],
)
def test_spellings_of_one_value(spellings):
    assert {canonical(text) for text in spellings} == {spellings[0]}


@pytest.mark.parametrize(
    ("first", "second"), [("007", "7"), ("1,000", "1"), ("a", "A"), (str(10**30), str(10**30 + 1))]
)
def test_different_values(first, second):
    assert canonical(first) != canonical(second)


@given(st.from_regex(r"-?[1-9][0-9]{0,30}(\.[0-9]{1,20})?(e-?[0-9]{1,2})?", fullmatch=True))
def test_a_number_keeps_its_exact_value(text):
    assert Fraction(canonical(text)) == Fraction(text)


@given(st.lists(st.text("0019.,-+eE", max_size=6) | st.sampled_from(["True", "x", "2026-01-02T03:04:05.60Z"])))
def test_a_column_goes_by_the_same_rule_as_a_cell(texts):
    assert canonical_values(pl.Series(texts, dtype=pl.String)).to_list() == [canonical(text) for text in texts]
