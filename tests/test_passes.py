import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from glen_bids.passes import column_correlations, column_means, copy_rows
from glen_bids.workers import Workers


@st.composite
def tables(draw):
    """Some span several tiles each way, and some have values that are missing or infinite."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    table = rng.normal(1, 1, draw(st.sampled_from([(12, 5), (200, 40), (70, 4200)])))
    table[rng.random(table.shape) < draw(st.sampled_from([0, 0.001, 0.2]))] = np.nan
    table[0, 0] = draw(st.sampled_from([0, np.inf]))
    return table.astype(draw(st.sampled_from([np.float32, float]))), rng


@given(tables())
def test_means_are_those_of_a_masked_array(drawn):
    table, rng = drawn
    weights = rng.random((2, len(table)))
    known = np.ma.masked_invalid(table.astype(float)) ** 2
    expected = [np.ma.average(known, axis=0, weights=each) for each in weights]
    np.testing.assert_allclose(column_means(table, weights, Workers(2), np.square), expected, 1e-5)


@given(tables())
def test_correlations_are_those_of_pandas(drawn):
    table, rng = drawn
    values = rng.normal(50, 3, len(table))
    some = np.r_[:4, -1]
    known = pd.DataFrame(table[:, some], dtype=float).replace(np.inf, np.nan)
    expected = known.corrwith(pd.Series(values))
    found = column_correlations(table, values, Workers(2))[some]
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_a_column_that_is_empty_or_constant_has_no_correlation():
    table = np.array([[np.nan, 0.3, 1], [np.nan, 0.3, 2], [np.nan, 0.3, 3]], np.float32)
    found = column_correlations(table, np.array([3.0, 2, 1]), Workers(1))
    np.testing.assert_allclose(found, [np.nan, np.nan, -1])
    np.testing.assert_allclose(column_means(table, np.ones(3), Workers(1)), [np.nan, 0.3, 2], 1e-6)


@given(tables())
def test_rows_are_copied_in_the_order_asked_for(drawn):
    table, rng = drawn
    rows = rng.permutation(len(table))[1:]
    np.testing.assert_array_equal(copy_rows(table, Workers(2), rows), table[rows])
