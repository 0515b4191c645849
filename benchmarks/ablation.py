"""What each constant and step of the default method earns, on the same samples."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from cohorts import REAL_EFFECTS, Sample, clique, data_folder, dice, independent, phenotype, split
from harness import arguments, fitted, regions_of, repeat, settings_for, show, tuned
from null_cases import null_sample
from signal_effects import sample_of

from glen_bids.arrays import pairs
from glen_bids.inference.adaptive.calibration import FAMILIES
from glen_bids.inference.adaptive.tuning import Tuning
from glen_bids.simulation.signals import STRENGTHS


def without(family):
    return Tuning(families=tuple(each for each in FAMILIES if each != family))


VARIANTS = {
    "as it is": Tuning(),
    "shrinkage 0.05": Tuning(shrinkage=0.05),
    "shrinkage 0.5": Tuning(shrinkage=0.5),
    "handicap 0": Tuning(handicap=0),
    "handicap 4": Tuning(handicap=4),
    "region cost 0": Tuning(region_cost=0),
    "region cost 8": Tuning(region_cost=8),
    "discount 0": Tuning(discount=0),
    "discount 6": Tuning(discount=6),
    **{f"no {step}": Tuning(**{step: False}) for step in ("logarithm", "whiten", "border", "hubs")},
    **{f"no {family} family": without(family) for family in FAMILIES},
}


def weak_clique(rng):
    sample = independent(rng, 30)
    sample.edges[30:, clique(100, rng, 20)] += 0.25
    return sample


def shifted(rng):
    sample = independent(rng, 30)
    sample.edges[30:] += 0.02
    return sample


def uneven_spread(rng):
    """Triple the smaller group's spread on a clique, in 20 sites."""
    sample, edges = independent(rng, 30), clique(100, rng, 30)
    sample.edges[45:, edges] *= 3
    sites = [f"site {k}" for k in rng.integers(20, size=60)]
    table = pd.DataFrame({"label": np.repeat([0, 1], [45, 15]), "site": sites})
    return replace(sample, table=table, model="label + site")


def one_region(rng):
    sample = independent(rng, 30)
    own = (pairs(100) == 0).any(axis=1)
    sample.edges[30:, own] += rng.choice([-0.3, 0.3], own.sum())
    return sample


def mixed_clique(rng):
    sample, edges = independent(rng, 30, 200), clique(200, rng, 16)
    sample.edges[30:, edges] += rng.choice([-0.45, 0.45], edges.sum())
    return sample


def fewer_streamlines(rng):
    """Drop half of the streamlines among 15 regions in half of the mice, of every strain."""
    folder, nodes = data_folder() / "mice_dti332", rng.choice(332, 90, replace=False)
    edges = np.load(folder / "edges.npz")["edges"][:, np.isin(pairs(332), nodes).all(axis=1)]
    table = pd.read_table(folder / "participants.tsv").assign(label=rng.permutation(32) % 2)
    changed = np.ix_(table["label"] == 1, clique(90, rng, 15))
    edges[changed] = rng.binomial(edges[changed].astype(int), 0.5)
    return Sample(edges, table, "label + genotype")


SPECIAL = {
    "found: a weak clique of independent edges": (weak_clique, without("signed")),
    "found: a small clique, both ways": (mixed_clique, without("subnetwork")),
    "found: a slight shift of all edges": (shifted, without("mean")),
    "found: one region's edges, both ways": (one_region, without("region")),
    "found: halved counts in a clique": (fewer_streamlines, Tuning(roots=False)),
    "false: unequal spread": (
        partial(null_sample, "unequal_spread:CNI"),
        Tuning(even=False),
    ),
    "false: a third of the frames": (partial(null_sample, "frames_a_third"), Tuning(discount=0)),
    "false: unequal spread on some edges": (uneven_spread, Tuning(unbiased=False)),
}


def findings(sample, rng, tunings):
    [problem] = fitted(sample).problems(settings_for(sample, rng))
    return [tuned(replace(problem), each)[1] for each in tunings]


def real(rng, name):
    sample = split(phenotype(name), rng, REAL_EFFECTS[name][2])[0]
    return [each.p_value <= 0.05 for each in findings(sample, rng, VARIANTS.values())]


def in_signals(rng, name):
    sample = sample_of(name, rng)
    found = findings(sample, rng, VARIANTS.values())
    return [dice(regions_of(each.significant), sample.truth) for each in found]


def special(rng, name):
    make, tuning = SPECIAL[name]
    return [each.p_value <= 0.05 for each in findings(make(rng), rng, [Tuning(), tuning])]


def main():
    args = arguments(__doc__, 25, parts=("scoreboard", "special"))
    if "scoreboard" in args.parts:
        columns = {
            "real effects found": [repeat(real, args, name) for name in REAL_EFFECTS],
            "Dice": [repeat(in_signals, args, name) for name in list(STRENGTHS)[:5]],
        }
        table = pd.DataFrame(
            {k: np.mean(v, axis=(0, 1)) for k, v in columns.items()}, list(VARIANTS)
        )
        show(f"{args.draws} draws of each effect", table)
    if "special" in args.parts:
        args.draws *= 8
        rows = [repeat(special, args, name).mean(axis=0) for name in SPECIAL]
        show(f"{args.draws} draws", pd.DataFrame(rows, list(SPECIAL), ["with the step", "without"]))


if __name__ == "__main__":
    main()
