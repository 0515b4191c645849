"""Data in which connectivity is not related to the label."""

from dataclasses import replace

import numpy as np
import pandas as pd
from cohorts import Sample, clique, cohort, data_folder, from_signals, random_groups, signals

from glen_bids.arrays import pairs, to_matrix


def random_labels(people, rng):
    return random_groups(people, rng, 30, 30)


def confounded(people, rng):
    """Correlate the label with age, which has a strong effect on a clique."""
    sample, edges = random_labels(people, rng), clique(people.n_nodes, rng, 20)
    age = sample.table["age"].to_numpy()
    age = (age - age.mean()) / age.std()
    sample.edges[:, edges] += 0.5 * np.outer(age, people.edges[:, edges].std(axis=0))
    sample.table["label"] = (age + rng.standard_normal(len(age)) > 0).astype(int)
    return sample


def _spread(people, sample, start):
    mean = people.edges.mean(axis=0)
    sample.edges[start:] = mean + 1.3 * (sample.edges[start:] - mean)
    return sample


def unequal_spread(people, rng):
    return _spread(people, random_groups(people, rng, 75, 25), 75)


def paired(people, rng):
    """Give each of 30 people two scans that share half their variance."""
    own, first, second = (random_groups(people, rng, 15, 15).edges for _ in range(3))
    table = pd.DataFrame(
        {"participant_id": np.tile(np.arange(30), 2), "label": np.repeat([0, 1], 30)}
    )
    return Sample(np.vstack([own + first, own + second]) / 2, table, "label")


def repeated(people, rng):
    """Compare two groups of people who were each scanned twice."""
    sample = paired(people, rng)
    sample.table["label"] = (sample.table["participant_id"] < 12).astype(int)
    return sample


def one_sample(people, rng):
    """Test the differences between 24 random pairs of people against zero."""
    edges = random_groups(people, rng, 24, 24).edges
    return Sample(edges[:24] - edges[24:], pd.DataFrame(index=range(24)), "1")


def small_groups(people, rng):
    return replace(random_groups(people, rng, 6, 9), model="label + age")


def three_groups(people, rng):
    """Test three unequal groups, the smallest with the largest spread."""
    sample = unequal_spread(people, rng)
    sample.table["label"] = np.repeat(["a", "b", "c"], [45, 30, 25])
    return sample


def continuous(people, rng):
    sample = random_labels(people, rng)
    sample.table["label"] = rng.exponential(size=60)
    return sample


def _without(sample, rows, regions):
    sample.edges[rows, np.isin(pairs(sample.n_nodes), regions).any(axis=1)] = np.nan
    return sample


def missing_regions(people, rng):
    """Take five regions from half of the smaller group."""
    return _without(random_groups(people, rng, 40, 20), slice(50, 60), rng.choice(90, 5, False))


def missing_hub(people, rng):
    """Take the best connected region from 12 of 32 patients."""
    hub = to_matrix(people.edges.mean(axis=0)).sum(axis=0).argmax()
    return _without(random_groups(people, rng, 32, 32), slice(52, 64), [hub])


def missing_many(people, rng):
    """Take 20 regions from 12 of 32 patients."""
    return _without(random_groups(people, rng, 32, 32), slice(52, 64), rng.choice(90, 20, False))


def many_sites(people, rng):
    """Put 60 people in 20 sites, with the larger spread in the smaller group."""
    sample = _spread(people, random_groups(people, rng, 40, 20), 40)
    sample.table["site"] = [f"site {k}" for k in rng.integers(20, size=60)]
    return replace(sample, model="label + age + sex + site")


def streamline_counts(_, rng):
    """Label 10 v 22 mice at random: skewed counts, a third of them zero."""
    edges = np.load(data_folder() / "mice_dti332" / "edges.npz")["edges"]
    edges = edges[:, np.triu_indices(332, 1)[1] < 90]
    return random_groups(Sample(edges, pd.DataFrame(index=range(32)), "label"), rng, 22, 10)


def skewed_unequal_spread(_, rng):
    """Give 30 v 10 people exponential edges, with twice the spread in the smaller group."""
    labels = np.repeat([0, 1], [30, 10])
    edges = (rng.exponential(size=(40, 4005)) - 1) * (1 + labels[:, None])
    return Sample(edges, pd.DataFrame({"label": labels}), "label")


def shortened(rng, frames):
    rows = rng.choice(np.flatnonzero([len(each) == 156 for each in signals()]), 60, replace=False)
    series = [signals()[row][:count] for row, count in zip(rows, frames, strict=True)]
    return from_signals(rows, series)


def frames_kept(_, rng):
    """Keep 80 to 130 frames in one group and 110 to 156 in the other, and say so in the table."""
    frames = np.r_[rng.integers(110, 157, 30), rng.integers(80, 131, 30)]
    sample = shortened(rng, frames)
    sample.table["n_frames_kept"] = frames
    return sample


def frames_unknown(_, rng):
    """Keep 156 frames in one group and 100 in the other, and do not say."""
    return shortened(rng, np.repeat([156, 100], 30))


def frames_a_third(_, rng):
    """Keep 156 frames in one group and 52 in the other, and do not say."""
    return shortened(rng, np.repeat([156, 52], 30))


OWN_DATA = streamline_counts, skewed_unequal_spread, frames_kept, frames_unknown, frames_a_third
BOTH = (
    *(random_labels, confounded, unequal_spread, paired, repeated, small_groups, three_groups),
    *(continuous, missing_regions, missing_hub, missing_many, many_sites, one_sample),
)
CASES = {f"{case.__name__}:{name}": (case, name) for name in ("CNI", "ABIDE") for case in BOTH}
CASES |= {case.__name__: (case, None) for case in OWN_DATA}


def null_sample(case, rng):
    make, name = CASES[case]
    return make(cohort(name) if name else None, rng)
