"""Real cohorts, and the samples that the benchmarks draw from them."""

import os
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from glen_bids.arrays import count_nodes, pairs, to_edges, to_matrix
from glen_bids.simulation.signals import STRENGTHS, Scenario, personal_strengths

COHORTS = {
    "CNI": ("cni_aal116", 90, ["age", "sex"]),
    "ABIDE": ("abide_aal90", 90, ["age", "sex", "site", "mean_fd"]),
    "CC200": ("cni_cc200", 200, ["age", "sex"]),
}
REAL_EFFECTS = {
    "ABIDE autism": ("ABIDE", "group", 120, None),
    "ABIDE age": ("ABIDE", "age", 120, None),
    "ABIDE sex": ("ABIDE", "sex", 200, None),
    "ABIDE IQ": ("ABIDE", "fiq", 300, "fiq > 0"),
    "CNI age": ("CNI", "age", 120, None),
    "CNI sex": ("CNI", "sex", 150, None),
    "CNI ADHD": ("CNI", "group", 150, "group != 'HFA'"),
    "CNI autism": ("CNI", "group", 150, "group != 'ADHD'"),
}
OTHER_ATLAS = {
    "CC200 age": ("CC200", "age", 120, None),
    "CC200 sex": ("CC200", "sex", 120, None),
    "CC200 ADHD": ("CC200", "group", 120, None),
}


def data_folder():
    if "GLEN_TEST_DATA" not in os.environ:
        raise SystemExit("Set GLEN_TEST_DATA to the folder of real data; see docs/benchmarks.md.")
    return Path(os.environ["GLEN_TEST_DATA"])


@dataclass(frozen=True)
class Sample:
    """Fisher's z unless said, with the regions or edges that were changed."""

    edges: np.ndarray
    table: pd.DataFrame
    model: str
    truth: np.ndarray | None = None
    options: dict = field(default_factory=dict)

    @property
    def n_nodes(self):
        return count_nodes(self.edges.shape[1])

    @property
    def matrices(self):
        return np.stack([to_matrix(row) for row in self.edges])

    def rows(self, rows):
        return replace(self, edges=self.edges[rows], table=self.table.iloc[rows].copy())


def fisher_z(correlations):
    return np.arctanh(np.clip(correlations, -0.99, 0.99))


@cache
def cohort(name, n_nodes=None):
    """Load the first regions of everyone who has them all, with the cohort's covariates."""
    folder, usual, covariates = COHORTS[name]
    edges = np.load(data_folder() / folder / "edges.npz")["edges"]
    table = pd.read_csv(data_folder() / folder / "participants.tsv", sep="\t")
    edges = edges[:, pairs(count_nodes(edges.shape[1]))[:, 1] < (n_nodes or usual)]
    # The scoreboard names its covariates, and scan length is not among them.
    table = table.drop(columns="n_volumes")
    sample = Sample(fisher_z(edges), table, " + ".join(["label", *covariates]))
    return sample.rows(np.flatnonzero(np.isfinite(edges).all(axis=1)))


@cache
def phenotype(name):
    """Everyone in whom one of the real effects can be measured."""
    source, term, _, condition = (REAL_EFFECTS | OTHER_ATLAS)[name]
    people = cohort(source)
    if condition:
        people = people.rows(np.flatnonzero(people.table.eval(condition)))
    others = [each for each in ["group", *COHORTS[source][2]] if each != term]
    return replace(people, model=" + ".join([term, *others]))


def split(people, rng, count):
    """Draw some people at random. Returns them, and everyone else."""
    order = rng.permutation(len(people.edges))
    return people.rows(order[:count]), people.rows(order[count:])


def random_groups(people, rng, n_first, n_second):
    """Draw two groups, ignoring diagnosis. The second has the label 1."""
    sample = split(people, rng, n_first + n_second)[0]
    sample.table["label"] = np.repeat([0, 1], [n_first, n_second])
    return sample


@cache
def signals():
    """Each CNI child's standardised (frames, 90) time series."""
    stored = np.load(data_folder() / "cni_aal116" / "timeseries.npz")
    series = np.split(stored["timeseries"][:, :90].astype(float), stored["offsets"][1:-1])
    return [(each - each.mean(axis=0)) / each.std(axis=0) for each in series]


def correlated(series):
    return fisher_z(np.array([to_edges(np.corrcoef(each.T)) for each in series], np.float32))


def from_signals(rows, series):
    """Make two equal groups of CNI children from their time series."""
    table = cohort("CNI").table.iloc[rows].assign(label=np.arange(len(rows)) >= len(rows) // 2)
    return Sample(correlated(series), table.astype({"label": int}), cohort("CNI").model)


def draw_scenario(name, rng):
    return Scenario.draw(name, to_matrix(np.tanh(cohort("CNI").edges).mean(axis=0), 1), rng)


def planted(scenario, rng, rows, strength=None):
    """Change the signals of the second half of some CNI children."""
    series, half = [signals()[row] for row in rows], len(rows) // 2
    strengths = personal_strengths(strength or STRENGTHS[scenario.name], len(rows) - half, rng)
    for k, own in enumerate(strengths, half):
        other = (rows[k] + rng.integers(1, len(signals()))) % len(signals())
        series[k] = scenario.apply(series[k], own, rng.permutation(signals()[other], axis=1))
    return replace(from_signals(rows, series), truth=scenario.changed)


def simulated(rng, n_nodes, n_people, strength=0.0, n_frames=200):
    """Fisher's z of signals that share twelve sources. Every other person has a further one."""
    mixing = rng.normal(0.1, 0.25, (12, n_nodes))
    matrices = np.empty((n_people, n_nodes, n_nodes), np.float32)
    for k, matrix in enumerate(matrices):
        sources = rng.standard_normal((n_frames, 12)) * rng.uniform(0.6, 1.4, 12)
        series = sources @ mixing + rng.standard_normal((n_frames, n_nodes))
        series[:, : n_nodes // 6] += strength * (k % 2) * rng.standard_normal((n_frames, 1))
        matrix[:] = np.arctanh(np.corrcoef(series.T) * (1 - np.eye(n_nodes)))
    return matrices


def independent(rng, per_group, n_nodes=100):
    """Two groups with independent standard normal edges, as the paper simulates them."""
    edges = rng.standard_normal((2 * per_group, n_nodes * (n_nodes - 1) // 2))
    return Sample(edges, pd.DataFrame({"label": np.repeat([0, 1], per_group)}), "label")


def clique(n_nodes, rng, size):
    """Mark the edges among some random regions."""
    return np.isin(pairs(n_nodes), rng.choice(n_nodes, size, replace=False)).all(axis=1)


def dice(first, second):
    """Overlap of two sets of regions."""
    return 2 * len(np.intersect1d(first, second)) / (len(first) + len(second))
