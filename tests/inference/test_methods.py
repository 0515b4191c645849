import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse import coo_array, csgraph
from simulate import (
    between,
    clique,
    dice,
    edges_of,
    finding,
    noise,
    people,
    plant,
    run,
    study,
    unfold,
)

from glen_bids.options.inference import METHODS

TRUTH = clique(range(8))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_a_strong_clique_whatever_the_workers(method):
    one, two = (run(*study(d=-2.2), method=method, n_jobs=n, n_resamples=5) for n in (1, 2))
    assert dice(one.significant[0], TRUTH) > 0.85
    assert one.significant[0].direction == -1
    assert "lower in patient than in control" in one.summary()
    pd.testing.assert_frame_equal(one.table(), two.table(), check_exact=True)


def designs():
    table = people(60)
    patient = (table["group"] == "patient").to_numpy()
    age = ((table["age"] - table["age"].mean()) / table["age"].std()).to_numpy()
    paired = table.assign(participant_id=np.tile(range(30), 2))
    return {
        "continuous": (table, "age + sex", {}, age, 1),
        "three groups": (table, "site", {}, 2.0 * (table["site"] == "west"), 0),
        "interaction": (table, "group * age", {"test": "group:age"}, age * (2 * patient - 1), 1),
        "paired": (paired, "group", {}, 2.0 * patient, 1),
        "blocks": (table, "group", {"blocks": "site"}, -2.0 * patient, -1),
        "one sample": (table, "1", {}, np.ones(60), 1),
        "ranks": (table, "group", {"edge_test": "wilcoxon"}, 2.0 * patient, 1),
        "one tail": (table, "group", {"tail": "lower"}, -2.0 * patient, -1),
    }


@pytest.mark.parametrize("method", ["adaptive", "paper", "nbs", "tfnbs"])
@pytest.mark.parametrize("name", designs())
def test_every_design(name, method):
    table, model, options, amounts, direction = designs()[name]
    matrices = noise(3, 60)
    matrices = plant(matrices - matrices.mean(axis=0), TRUTH, amounts)
    found = run(matrices, table, model, method=method, n_resamples=2, **options).significant[0]
    assert edges_of(found) >= TRUTH if method == "nbs" else dice(found, TRUTH) > 0.85
    assert found.direction == direction
    assert found.effect.low < found.effect.estimate < found.effect.high


@pytest.mark.parametrize(
    ("truth", "shape", "d"),
    [
        (clique([1, 4, 9, 12, 20, 21, 28]), "community", 1.0),
        (between(range(6), range(20, 26)), "bipartite", 1.0),
        # Most of a uniform change to one region's edges is what whitening scales down.
        (between([7], range(16, 30)), "hub", 2.5),
    ],
)
def test_adaptive_shapes(truth, shape, d):
    found = run(*study(1, truth, d)).significant[0]
    assert dice(found, truth) > 0.9
    assert (found.shape, found.direction) == (shape, 1)


def test_an_effect_on_unusually_steady_edges_is_not_taken_for_a_global_shift():
    matrices, table = study(1, d=2.0)
    matrices[:, :8, :8] /= 4
    assert edges_of(run(matrices, table).significant[0]) == TRUTH


def test_increases_and_decreases_stay_apart():
    matrices, table = study(2)
    other = clique(range(12, 19))
    matrices = plant(matrices, other, 1.5 * (table["group"] == "patient"))
    significant = run(matrices, table).significant
    assert significant == sorted(significant, key=lambda each: each.p_value)
    found = {each.direction: each for each in significant}
    assert dice(found[-1], TRUTH) > 0.95
    assert dice(found[1], other) > 0.95


def test_an_increase_and_a_decrease_that_share_regions_are_described_apart():
    results, other = [], clique(range(6, 13)) - TRUTH
    for matrices, table in map(study, (0, 2)):
        results.append(run(plant(matrices, other, 1.5 * (table["group"] == "patient")), table))
    [together], apart = (each.significant for each in results)
    signs = dict(zip(map(tuple, together.edges.tolist()), together.signs, strict=True))
    assert ({signs[edge] for edge in TRUTH}, {signs[edge] for edge in other}) == ({-1}, {1})
    assert (together.direction, set(together.means["part"])) == (0, {"higher", "lower"})
    expected = [(TRUTH, -1), (clique(range(8, 13)), 1)]
    assert [(edges_of(each), each.direction) for each in apart] == expected


def test_a_global_shift_is_widespread():
    table, results = people(), []
    for seed in range(20):
        matrices = noise(seed) - 0.15 * (table["group"] == "patient").to_numpy()[:, None, None]
        results.append(run(matrices, table, n_permutations=99))
    assert all(each.global_effect.p_value <= 0.05 for each in results)
    assert "Overall connectivity is lower in patient" in results[0].summary()
    assert sum(each.extent == "widespread" for each in results) >= 17


@pytest.mark.parametrize("method", ["adaptive", "paper", "nbs"])
def test_false_positives_with_unequal_spread(method):
    """At alpha 0.2, 80 draws give 16 findings on average, and over 26 once in 300."""
    table, count = people().assign(group=np.repeat(["a", "b"], [30, 10])), 0
    for seed in range(80):
        drawn = noise(seed, 80, 16)
        matrices = drawn[:40] - drawn[40:]
        matrices[30:] *= 1.5
        found = finding(matrices, table, method=method, n_permutations=39, alpha=0.2, seed=seed)
        count += found.p_value <= 0.2
    assert count <= 26


def test_no_finding_is_said_plainly():
    result = run(noise(4), people())
    assert not result.significant
    assert "No subnetwork is significant (nearest: corrected p = 0." in result.summary()


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from(["adaptive", "paper", "nbs"]), st.floats(1e-3, 1e6))
def test_the_finding_does_not_depend_on_order_scale_or_reference(seed, method, scale):
    matrices, table = study(seed, d=-2)
    rng = np.random.default_rng(seed)
    rows, nodes = rng.permutation(40), rng.permutation(30)
    other = table.iloc[rows].assign(age=lambda frame: scale * frame["age"] + 7)
    first = run(matrices, table, "group + age", method=method)
    second = run(
        matrices[np.ix_(rows, nodes, nodes)],
        other,
        "group + age",
        method=method,
        reference="patient",
    )
    assert second.t == pytest.approx(-first.t[np.ix_(nodes, nodes)], abs=1e-5)
    one, two = first.subnetworks[0], second.subnetworks[0]
    assert {tuple(sorted(pair)) for pair in nodes[two.edges].tolist()} == edges_of(one)
    assert two.direction == -one.direction
    assert two.p_value == pytest.approx(one.p_value, abs=0.05)


def load(folder, prefix=""):
    edges = np.load(folder / f"{prefix}edges.npz")["edges"]
    return unfold(edges), pd.read_csv(folder / f"{prefix}participants.tsv", sep="\t")


def test_nbs_on_the_toolboxs_example(data):
    matrices, _ = load(data / "nbs_schizophrenia")
    table = pd.DataFrame({"group": np.repeat(["patient", "control"], [12, 15])})
    options = {"tail": "lower", "variance": "equal", "n_permutations": 5000}
    [found] = run(matrices, table, method="nbs", threshold=3.1, **options).significant
    assert (len(found.edges), len(found.nodes)) == (40, 29)
    assert found.p_value == pytest.approx(0.04, abs=0.012)


def test_nbs_on_nbrs_example(data):
    matrices, table = load(data / "nbr", "frontal_")
    cut = stats.t.isf(0.005, 46)
    result = run(matrices, table, method="nbs", threshold=cut, variance="equal")
    edges = np.vstack([each.edges for each in result.subnetworks])
    labels = csgraph.connected_components(coo_array((np.ones(len(edges)), edges.T), (28, 28)))[1]
    edges = edges[labels[edges[:, 0]] == np.bincount(labels).argmax()]
    assert (len(edges), len(np.unique(edges))) == (28, 20)
    assert (result.t[tuple(edges.T)] ** 2 - cut**2).sum() == pytest.approx(64.529, abs=0.01)


def test_repeated_sessions_with_missing_values(data):
    result = run(*load(data / "nbr", "voles_"), "session")
    assert (result.design.within, result.design.rank) == (True, 2)
    assert result.design.n_people <= 32


def test_streamline_counts(data):
    matrices, table = load(data / "mice_dti332")
    result = run(matrices, table, "genotype", method="nbs", threshold=20, n_permutations=39)
    assert "3857 edges were not tested" in result.summary()
    assert result.significant
