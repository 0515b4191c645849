"""The steps before the edge model, against scipy and least squares."""

import numpy as np
import pytest
from scipy import linalg, stats
from simulate import correlations

from glen_bids.arrays import pairs, to_edges, to_matrix
from glen_bids.inference.edges.distribution import Distribution
from glen_bids.inference.edges.logarithm import log_edges
from glen_bids.inference.edges.noise import loadings, noise_pattern
from glen_bids.inference.edges.shared_parts import scale_parts, variances
from glen_bids.inference.edges.transform import Recipe, fit_transform
from glen_bids.workers import Workers

N = 16
R = correlations(np.zeros(12), n_nodes=N)
EDGES = np.array([to_edges(each) for each in R], np.float32)
EVERY_STEP = Recipe(even=True, shrinkage=0.2, whiten=True, discount=0.1)


def transformed(recipe, edges=EDGES, nodes=range(N)):
    return fit_transform(edges, "correlation", np.array(nodes), recipe, Workers(1))


def logm(matrix, shrinkage):
    return linalg.logm((1 - shrinkage) * matrix + shrinkage * np.eye(len(matrix)))


def parts(departures):
    """Split (rows, edges) values into their mean, the regions' parts and the rest."""
    incidence = np.eye(N)[pairs(N)].sum(axis=1)
    fitted = (incidence @ np.linalg.lstsq(incidence, departures.T)[0]).T
    mean = np.broadcast_to(departures.mean(axis=1, keepdims=True), departures.shape)
    return mean, fitted - mean, departures - fitted


@pytest.mark.parametrize("shrinkage", [0, 0.2])
def test_the_logarithm_against_scipy(shrinkage):
    expected = [to_edges(logm(each, shrinkage)) for each in R]
    assert log_edges(np.arctanh(EDGES), shrinkage) == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize("n_frames", [5, 17, 400])
@pytest.mark.parametrize("stretch", [1, 1.5])
def test_a_negative_eigenvalue_counts_as_zero(n_frames, stretch):
    signals = np.random.default_rng(n_frames).normal(size=(N, n_frames))
    z = stretch * np.arctanh(to_edges(np.corrcoef(signals + signals[0] / 2)))
    sizes, axes = np.linalg.eigh(to_matrix(np.tanh(z), 1))
    expected = to_edges(logm(axes * sizes.clip(0) @ axes.T, 0.2))
    assert log_edges(np.float32([z]), 0.2)[0] == pytest.approx(expected, abs=1e-5)


def test_the_logarithm_is_of_the_chosen_regions_alone():
    nodes = [1, 4, 5, 9, 15]
    expected = [to_edges(logm(each[np.ix_(nodes, nodes)], 0.2)) for each in R]
    assert transformed(Recipe(shrinkage=0.2), nodes=nodes)[1] == pytest.approx(
        np.array(expected), abs=1e-5
    )


def test_shared_parts_against_least_squares():
    centre, values = EDGES.mean(axis=0), EDGES.copy()
    mean, regional, rest = parts((EDGES - centre).astype(float))
    squares = np.column_stack([(each**2).sum(axis=1) for each in (mean, regional, rest)])
    assert variances(EDGES, centre, N) == pytest.approx(squares / [1, N - 1, len(centre) - N], 1e-4)
    scale_parts(values, centre, N, 0.2, 0.6)
    assert values == pytest.approx(centre + 0.2 * mean + 0.6 * regional + rest, abs=1e-6)


def test_a_loading_is_the_median_of_the_regions_slopes():
    centre, values = EDGES.mean(axis=0), EDGES.copy()
    values[0, 5] = np.nan
    pattern = noise_pattern(centre, (1.0, 1.0))
    assert pattern == pytest.approx(centre / np.linalg.norm(centre), abs=1e-6)
    rows = to_matrix(pattern)
    energy = (rows**2).sum(axis=1)
    sums = np.array([np.nansum(to_matrix(each - centre) * rows, axis=1) for each in values])
    expected = np.median(sums / energy.clip(energy.mean()), axis=1)
    assert loadings(centre, pattern, values) == pytest.approx(expected, abs=1e-5)


def test_evening_puts_everyone_at_one_distance():
    transform, values = transformed(Recipe(even=True))
    lengths = np.linalg.norm(parts(values - transform.centre)[2], axis=1)
    assert lengths == pytest.approx(lengths.mean(), rel=0.03)


def test_whitening_leaves_the_shared_parts_as_variable_as_the_rest():
    values = transformed(Recipe(whiten=True))[1]
    squares = np.array([(each**2).sum() for each in parts(values - values.mean(axis=0))])
    assert squares / [1, N - 1, 120 - N] == pytest.approx(squares[2] / (120 - N), rel=1e-3)


def test_a_new_person_is_transformed_as_the_cohort_was():
    transform, values = transformed(EVERY_STEP)
    assert transform.discount > 0
    assert transform(EDGES[3:4], Workers(1)) == pytest.approx(values[3:4], abs=1e-6)


def test_a_lost_region_leaves_no_mark_on_the_other_edges():
    transform, lost = transformed(EVERY_STEP)[0], (pairs(N) == 2).any(axis=1)
    typical = np.where(lost, np.nan, np.tanh(transform.centre))
    [values] = transform(typical[None], Workers(1))
    assert np.isnan(values[lost]).all()
    expected = to_edges(logm(to_matrix(np.tanh(transform.centre, dtype=float), 1), 0.2))
    assert values[~lost] == pytest.approx(expected[~lost], abs=1e-5)


@pytest.mark.parametrize("rank", [1, 3])
def test_the_table_of_weights_against_scipy(rank):
    roots = np.linspace(0.5, 7, 40, dtype=np.float32)
    expected = -stats.f.logsf(roots**2, rank, 30)
    assert Distribution(rank, 30).weights(roots) == pytest.approx(expected, rel=1e-3)
