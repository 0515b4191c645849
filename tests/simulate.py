"""Matrices with known effects."""

from itertools import combinations

import numpy as np
import pandas as pd

from glen_bids import fit, glen
from glen_bids.arrays import to_matrix


def noise(seed, n_people=40, n_nodes=30):
    """Fisher z of signals with shared sources, so that edges are dependent."""
    rng = np.random.default_rng(seed)
    mixing = rng.normal(0.2, 0.3, (4, n_nodes))
    matrices = np.empty((n_people, n_nodes, n_nodes))
    for matrix in matrices:
        sources = rng.standard_normal((120, 4)) * rng.uniform(0.6, 1.4, 4)
        r = np.corrcoef((sources @ mixing + rng.standard_normal((120, n_nodes))).T)
        matrix[:] = np.arctanh((r + r.T) / 2 * (1 - np.eye(n_nodes)))
    return matrices


def correlations(amounts, seed=0, module=range(8), n_nodes=30, n_frames=120):
    """Pearson's r of signals with shared sources. Each person's module gets a further one."""
    mixing = np.random.default_rng(0).normal(0.2, 0.3, (4, n_nodes))
    rng, matrices = np.random.default_rng([seed, 1]), []
    for amount, count in np.broadcast(amounts, n_frames):
        sources = rng.standard_normal((count, 4)) * rng.uniform(0.6, 1.4, 4)
        signals = sources @ mixing + rng.standard_normal((count, n_nodes))
        signals[:, module] += amount * rng.standard_normal((count, 1))
        matrices.append(np.corrcoef(signals.T))
    return np.array(matrices)


def cohort(seed=0, amount=0.8, n_people=40, **options):
    """Correlations and their table. The patients' module has a signal that the controls' lacks."""
    table = people(n_people, seed)
    return correlations(amount * (table["group"] == "patient"), seed, **options), table


def regions(n_nodes=30):
    """An atlas whose first ten regions are the network `front`."""
    networks = np.array(["front", "middle", "back"])[np.arange(n_nodes) // 10 % 3]
    return pd.DataFrame({"name": [f"area{k}" for k in range(n_nodes)], "network": networks})


def people(n_people=40, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "participant_id": [f"sub-{k + 1:02d}" for k in range(n_people)],
            "group": np.where(np.arange(n_people) < n_people // 2, "control", "patient"),
            "age": rng.normal(40, 10, n_people).round(1),
            "sex": rng.permutation(np.resize(["F", "M"], n_people)),
            "site": np.resize(["north", "south", "west"], n_people),
        }
    )


def clique(nodes):
    return set(combinations(sorted(nodes), 2))


def between(first, second):
    return {(min(i, j), max(i, j)) for i in first for j in second}


def plant(matrices, edges, amounts):
    """Add to the edges each person's amount, in standard deviations of the edge."""
    changed, (first, second) = matrices.copy(), np.array(sorted(edges)).T
    changed[:, first, second] += np.outer(amounts, matrices.std(axis=0)[first, second])
    changed[:, second, first] = changed[:, first, second]
    return changed


def study(seed=0, edges=None, d=-1.5, n_people=40, n_nodes=30):
    table = people(n_people, seed)
    matrices = noise(seed, n_people, n_nodes)
    return plant(matrices, edges or clique(range(8)), d * (table["group"] == "patient")), table


def run(matrices, table, model="group", **options):
    quick = {"n_permutations": 199, "n_resamples": 0, "n_jobs": 1}
    return glen(matrices, table, model, **quick | options)


def problem(matrices, table, model="group", **options):
    fitted = fit(matrices, table, model, **{"n_permutations": 199, "n_jobs": 1} | options)
    return fitted.cohort.problems(fitted.settings)[0]


def finding(matrices, table, model="group", **options):
    """Run only the test."""
    return fit(matrices, table, model, **{"n_permutations": 199, "n_jobs": 1} | options).test()


def edges_of(subnetwork):
    return set(map(tuple, subnetwork.edges.tolist()))


def dice(subnetwork, truth):
    return 2 * len(edges_of(subnetwork) & truth) / (len(subnetwork.edges) + len(truth))


def unfold(edges):
    return np.stack([to_matrix(row) for row in edges])
