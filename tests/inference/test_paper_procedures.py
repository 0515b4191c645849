"""The rest of the paper, and the measures of trust."""

import numpy as np
import pandas as pd
import pytest
from pymatreader import read_mat
from scipy import stats
from simulate import between, clique, dice, edges_of, noise, people, run, study, unfold

from glen_bids import Subnetwork, compare, confirm, detect
from glen_bids.arrays import to_edges, to_matrix
from glen_bids.inference.paper.nonrandomness import CUTS, divergences

TRUTH = clique(range(8))


def weights_with(edges, n_nodes=50, seed=0):
    """-ln p of independent edges, strong on some."""
    z = to_matrix(np.random.default_rng(seed).normal(size=n_nodes * (n_nodes - 1) // 2))
    for i, j in edges:
        z[i, j] = z[j, i] = z[i, j] + 4
    return -np.log(2 * stats.norm.sf(np.abs(z)))


def test_the_divergence_against_scipy():
    weights, parts = weights_with(TRUTH), []
    for cut in CUTS:
        degrees = (weights > -np.log(cut)).sum(axis=0)
        values, counts = np.unique(degrees, return_counts=True)
        parts.append(
            (counts / 50) @ np.log(counts / 50 / stats.poisson.pmf(values, degrees.mean()))
        )
    assert divergences(to_edges(weights)[None])[0] == pytest.approx(np.mean(parts))


def test_nonrandomness():
    assert run(*study(d=-3), method="paper", nonrandomness=True).nonrandomness.p_value <= 0.02
    assert run(noise(4), people(), nonrandomness=True).nonrandomness.p_value > 0.05


def test_tuning_by_likelihood():
    assert dice(run(*study(), method="paper", tune=True).significant[0], TRUTH) > 0.85


def test_edge_shuffling_never_makes_a_finding():
    results = [
        run(noise(seed), people(), method="paper", organisation=True, n_permutations=99)
        for seed in range(10)
    ]
    found = [each for result in results for each in result.subnetworks]
    assert any(each.p_organisation <= 0.05 and not each.significant for each in found)
    assert all(each.significant == (each.p_value <= 0.05) for each in found)
    assert "p_organisation" not in run(*study(), method="paper").table()


@pytest.mark.parametrize(
    ("edges", "shape", "roles"),
    [
        (clique(range(16)), "community", {}),
        (between(range(8), range(8, 16)), "bipartite", {"part 1": 8, "part 2": 8}),
        (
            clique(range(18)) - clique(range(6)) - clique(range(6, 12)) - clique(range(12, 18)),
            "3-partite",
            {"part 1": 6, "part 2": 6, "part 3": 6},
        ),
        (clique(range(18)) - clique(range(6, 18)), "rich club", {"core": 6, "periphery": 12}),
    ],
)
def test_finer_shapes(edges, shape, roles):
    found = detect(weights_with(edges)).subnetworks[0]
    assert (found.shape, found.p_value) == (shape, None)
    assert dice(found, edges) > 0.95
    assert pd.Series(found.roles).value_counts().to_dict() == pytest.approx(roles, abs=1)


def test_interconnected_communities():
    edges = clique(range(10)) | clique(range(10, 20)) | between(range(4), range(10, 16))
    assert detect(weights_with(edges)).subnetworks[0].shape == "interconnected"


@pytest.mark.parametrize("method", ["paper", "adaptive"])
def test_the_authors_bipartite_demo(data, method):
    file = read_mat(data / "glen_paper/demo_v73.mat")
    matrices = unfold(np.vstack([file["ctrldata_cor"], file["casedata_cor"]]))
    found = run(matrices, people(60), method=method).significant[0]
    sides = [1, 9, 10, 13, 17, 37, 49, 50, 61, 85], [3, 4, 8, 18, 25, 32, 38, 45, 63, 86]
    assert (found.shape, edges_of(found)) == ("bipartite", between(*sides))


def test_a_subnetwork_sharpens_edge_level_inference():
    result, inside = run(*study(d=-1.1)), tuple(np.array(sorted(TRUTH)).T)
    plain, informed = result.local_fdr <= 0.2, result.subnetwork_fdr <= 0.2
    assert informed[inside].sum() > plain[inside].sum()
    assert informed.sum() / 2 - informed[inside].sum() <= 2


def test_local_fdr_is_not_fooled_by_a_chance_shift():
    found = 0
    for seed in range(30):
        level = np.random.default_rng(seed).normal(0, 0.15, (40, 1, 1))
        found += bool(run(noise(seed) + level, people(), method="localfdr").significant)
    assert found <= 6


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_stability_scores_and_effect_size(method):
    matrices, table = study(d=-2)
    result = run(matrices, table, method=method, n_resamples=20, matrix_kind="fisher-z")
    found, scores = result.significant[0], result.score(matrices, n_jobs=1)[:, 0]
    assert found.node_stability.min() >= 0.9
    assert found.edge_stability.shape == (28,)
    assert found.scores == pytest.approx(matrices[:, *found.edges.T].mean(axis=1))
    hedges = -stats.ttest_ind(scores[20:], scores[:20]).statistic * 0.1**0.5 * 148 / 151
    assert found.effect.naive == pytest.approx(hedges, rel=1e-4)
    assert found.effect.estimate == pytest.approx(hedges, rel=0.1)


def test_the_correction_shrinks_an_effect_that_is_pure_selection():
    options = {"method": "nbs", "threshold": 2, "alpha": 0.5, "n_resamples": 20}
    found = [run(noise(seed), people(), **options).significant[:1] for seed in range(10)]
    sizes = np.array([[s.effect.naive, s.effect.estimate] for each in found for s in each])
    assert np.abs(sizes[:, 1]).mean() < 0.5 * np.abs(sizes[:, 0]).mean()


def test_overlap():
    first, second = (
        Subnetwork(np.array(sorted(clique(nodes))), -1, "community", 1.0)
        for nodes in (range(6), range(2, 10))
    )
    row = compare([first], [second], 30).iloc[0]
    assert row["p_overlap"] == pytest.approx(
        stats.fisher_exact([[4, 2], [4, 20]], "greater").pvalue
    )
    assert row["region_agreement"] == pytest.approx(8 / 14)
    assert row["edge_agreement"] == pytest.approx(12 / 43)


def test_confirmation_needs_the_same_direction():
    found = run(*study(0)).significant[:1]
    same, opposite = (confirm(found, *study(1, d=d), "group", n_permutations=199) for d in (-1, 1))
    assert same["p_value"][0] == 0.005
    assert opposite["p_value"][0] > 0.9
