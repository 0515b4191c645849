import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat
from scipy.sparse.csgraph import connected_components

from glen_bids import InputError, find_subnetworks
from glen_bids.arrays import pairs, positions, to_edges, to_matrix
from glen_bids.inference.comparison.components import components, enhance
from glen_bids.inference.paper.partition import block_statistics
from glen_bids.options.data import AtlasOptions
from glen_bids.readers.atlases import load_atlas
from glen_bids.simulation.demo import PLANTED

seeds = st.integers(0, 10_000)


def every_partition(n_nodes):
    found = [[0]]
    for _ in range(n_nodes - 1):
        found = [[*labels, block] for labels in found for block in range(max(labels) + 2)]
    return np.array(found)


def objectives(weights, labels, lambda0):
    first, second = pairs(len(weights)).T
    inside = (labels[:, first] == labels[:, second]) & (labels[:, first] >= 0)
    inside = inside[inside @ to_edges(weights) > 0]
    return np.log(inside @ to_edges(weights)) - lambda0 * np.log(inside.sum(axis=1))


@given(seeds, st.integers(3, 8), st.sampled_from([0.3, 0.5, 0.7]), st.floats(0.2, 1))
def test_the_solver_reaches_the_exact_optimum(seed, n_nodes, lambda0, density):
    rng, count = np.random.default_rng(seed), len(pairs(n_nodes))
    weights = to_matrix(rng.exponential(size=count) * (rng.random(count) < density))
    weights[0, 1] = weights[1, 0] = 1
    found = find_subnetworks(weights, lambda0)
    best = objectives(weights, every_partition(n_nodes), lambda0).max()
    assert found.objective == pytest.approx(best)
    assert objectives(weights, found.labels[None], lambda0)[0] == pytest.approx(best)


def test_the_papers_matrices(data):
    first = find_subnetworks(loadmat(data / "glen_paper/data_d1.mat")["WnTr0"])
    second = find_subnetworks(loadmat(data / "glen_paper/data_d2.mat")["WnTest0"])
    assert first.objective == pytest.approx(4.1338, abs=1e-4)
    assert second.objective == pytest.approx(3.9149, abs=1e-4)
    names = np.array(load_atlas("AAL90", AtlasOptions(), None).names)
    assert set(names[second.labels == 0]) == set(PLANTED)


def test_no_weight_gives_no_block():
    assert (find_subnetworks(np.zeros((4, 4))).labels == -1).all()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (-np.ones((3, 3)), "not negative"),
        (np.ones((3, 4)), "square"),
        (np.eye(3)[::-1] * [1, 2, 3], "symmetric"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(InputError, match=message):
        find_subnetworks(weights)


def test_the_block_statistic():
    weights = np.full((8, 8), 0.5)
    weights[:3, :3], weights[3:5, 3:5] = 4, 9
    found = block_statistics(to_edges(weights), np.array([0, 0, 0, 1, 1, 2, 2, 2], np.uint32))
    assert found[:3] == pytest.approx([3 * (4 - 1 - np.log(4)), 0, 0])


@given(st.integers(2, 40))
def test_edge_order(n_nodes):
    assert (positions(pairs(n_nodes), n_nodes) == np.arange(n_nodes * (n_nodes - 1) // 2)).all()


def component_sizes(values, threshold):
    passing = to_matrix(values) > threshold
    labels = connected_components(passing)[1]
    return np.bincount(labels, passing.sum(axis=1) / 2)[labels]


@given(seeds)
def test_components_and_enhancement_against_scipy(seed):
    values = np.random.default_rng(seed).normal(size=66).astype(np.float32)
    labels, sizes = components(values, 12, 1.0, False)
    assert (sizes[labels] == component_sizes(values, 1.0)).all()
    first = pairs(12)[:, 0]
    slow = sum(
        (values > h) * component_sizes(values, h)[first] ** 0.4 * h**3 * 0.1
        for h in np.arange(1, 60) / 10
    )
    assert enhance(values, pairs(12), 12, 0.4, 3.0) == pytest.approx(slow)
