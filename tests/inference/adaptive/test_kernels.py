"""The default method's kernels, each against a slow and obvious way to the same number."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from simulate import people

from glen_bids.arrays import to_edges, to_matrix
from glen_bids.inference.adaptive import border, search
from glen_bids.inference.adaptive.evidence import Evidence
from glen_bids.inference.design.model import build_design
from glen_bids.inference.design.permutation import Shuffles
from glen_bids.inference.edges.model import fit_edges
from glen_bids.options.inference import ModelOptions
from glen_bids.workers import Workers

seeds = st.integers(0, 10_000)
N, LIMIT = 10, 5
SETS = [own for size in range(3, LIMIT + 1) for own in combinations(range(N), size)]
TESTED = ~np.eye(N, dtype=bool)


def random_map(seed, effect=0.0):
    rng = np.random.default_rng(seed)
    inside = np.isin(range(N), rng.choice(N, 4, replace=False))
    return to_matrix(
        (rng.normal(size=45) + effect * to_edges(np.outer(inside, inside))).astype("f")
    )


def among(matrix, nodes):
    return to_edges(matrix[np.ix_(nodes, nodes)]).astype(float)


def objective(matrix, nodes):
    return among(matrix, nodes).sum() / np.sqrt(len(among(matrix, nodes)))


def one_move_from(members):
    moved = [np.flatnonzero(members ^ (np.arange(N) == k)) for k in range(N)]
    return [nodes for nodes in moved if 3 <= len(nodes) <= LIMIT]


def searched(matrix, sign):
    members = np.zeros(N, bool)
    return search.best_set(
        matrix, matrix.sum(axis=0), sign, search.size_weights(LIMIT), members
    ), members


@given(seeds, st.sampled_from([1.0, -1.0]))
def test_the_search_finds_a_clear_optimum(seed, sign):
    matrix = random_map(seed, 4 * sign)
    best = max(SETS, key=lambda nodes: objective(sign * matrix, nodes))
    value, members = searched(matrix, sign)
    assert tuple(np.flatnonzero(members)) == best
    assert value == pytest.approx(objective(sign * matrix, best), rel=1e-5)


def test_in_noise_the_search_is_a_local_optimum_and_mostly_the_best():
    shares = []
    for matrix in map(random_map, range(30)):
        value, members = searched(matrix, 1.0)
        assert value == pytest.approx(objective(matrix, np.flatnonzero(members)), rel=1e-5)
        assert max(objective(matrix, own) for own in one_move_from(members)) <= value + 1e-4
        shares.append(value / max(objective(matrix, own) for own in SETS))
    assert np.mean(shares) > 0.93


@given(st.lists(st.floats(width=32, allow_nan=False), min_size=1, max_size=70))
def test_the_smallest_by_its_bits(values):
    least = search._add_and_find_least(np.zeros(len(values), "f"), np.array(values, "f"), 1.0)
    assert values[least] == min(values)


def test_a_scan_searches_both_signs_and_sums_by_network():
    matrices, networks = [random_map(0, 3), random_map(1, -3)], np.arange(N) % 3
    maps = np.array([to_edges(each) for each in matrices])
    best, sums = search.scan(maps, np.array([1.0, -1]), search.size_weights(LIMIT), networks)
    assert best == pytest.approx([max(abs(objective(m, own)) for own in SETS) for m in matrices])
    assert sums == pytest.approx(np.eye(3)[networks].T @ np.array(matrices), abs=1e-5)


@pytest.mark.parametrize("n_nodes", [60, 90, 400])
def test_a_subnetwork_has_at_most_a_third_of_the_regions(n_nodes):
    assert search.size_limit(n_nodes) == n_nodes // 3


def log_likelihood_gain(z, tail=0):
    """Fit (rank, edges) values by a normal with a mean for each row and a variance of 1 or more."""
    mean = z.mean(axis=1, keepdims=True)
    if mean[0, 0] * tail < 0:
        return 0
    sd = 1 if tail else max(1, (z - mean).std())
    return (stats.norm.logpdf(z, mean, sd) - stats.norm.logpdf(z)).sum()


@given(seeds, st.sampled_from([(1, 0), (1, 1), (1, -1), (3, 0)]), st.floats(0.3, 3))
def test_the_borders_gain_is_a_log_likelihood_ratio(seed, kind, sd):
    (rank, tail), rng = kind, np.random.default_rng(seed)
    z = rng.normal(rng.normal(), sd, (rank, 21))
    found = border.gain(z.sum(axis=1), float((z**2).sum()), 21.0, tail)
    assert found == pytest.approx(log_likelihood_gain(z, tail))


@pytest.mark.parametrize("seed", range(3))
def test_climbing_reaches_the_most_likely_border(seed):
    z = random_map(seed, 4)
    values = [log_likelihood_gain(among(z, own)[None]) - 3 * len(own) for own in SETS]
    best = SETS[np.argmax(values)]
    stranger = min(set(range(N)) - set(best))
    members = np.isin(range(N), [*best[:3], stranger])
    assert border.climb(z[None], TESTED, members, LIMIT, 3.0, 0) == pytest.approx(max(values))
    assert tuple(np.flatnonzero(members)) == best


def evidence_of(values, table, model, tail=0):
    design = build_design(table, ModelOptions(model=model))
    evidence = Evidence.of(fit_edges(values, design, "t", Workers(1)), tail)
    effects, w = evidence.maps(evidence.regressors(Shuffles.none(design)))
    return design, effects[0], w[0]


@pytest.mark.parametrize(("model", "tail"), [("group + age", 0), ("site + age", 0), ("age", -1)])
def test_evidence_against_its_formula(model, tail):
    values = np.random.default_rng(0).normal(size=(24, 15)) * np.linspace(1, 3, 15)
    design, effects, w = evidence_of(values, people(24), model, tail)
    maker = np.eye(24) - design.nuisance @ np.linalg.pinv(design.nuisance)
    y = maker @ values
    y /= np.sqrt((y**2).sum(axis=0).mean() / np.trace(maker))
    b = design.tested.T @ y
    noise = (design.tested**2).sum(axis=1) @ np.linalg.solve(maker**2, y**2)
    expected = (b[0] * tail).clip(0) ** 2 - noise / 2 if tail else (b**2).sum(axis=0) - noise
    assert effects == pytest.approx(b, abs=1e-4)
    assert w == pytest.approx(expected, abs=1e-3)


def test_evidence_has_mean_zero_for_skewed_edges_of_unequal_spread():
    table = people(24).assign(group=np.repeat(["a", "b"], [18, 6]))
    values = np.random.default_rng(0).exponential(size=(24, 44_850)) - 1
    values[18:] *= 3
    w = evidence_of(values, table, "group + age + site")[2]
    assert abs(w.mean()) < 3 * stats.sem(w)


@pytest.mark.parametrize(("count", "tolerance"), [(24, 1e-4), (4000, 0.01)])
def test_a_rearrangements_evidence_has_its_own_expectation(count, tolerance):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(count, 15)) * rng.uniform(0.5, 2, (count, 1))
    design = build_design(people(count), ModelOptions(model="group + age"))
    evidence = Evidence.of(fit_edges(values, design, "t", Workers(1)))
    regressors = evidence.regressors(Shuffles.draw(design, rng, 8))
    y, x = evidence.model.residuals * evidence.scales, regressors[:, 0]
    unmixing = evidence.unmixing
    variances = unmixing @ y**2 if unmixing.ndim == 2 else unmixing[:, None] * y**2
    expected = (x @ y) ** 2 - x**2 @ variances
    assert evidence.maps(regressors)[1] == pytest.approx(expected, abs=tolerance)
