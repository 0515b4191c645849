"""Bias and coverage of the corrected effect size, beside the naive one.

The true value is the planted shift of the found edges' mean, over that mean's residual standard
deviation in the whole cohort.
"""

import numpy as np
import pandas as pd
from cohorts import cohort, planted
from harness import METHODS, analysed, arguments, called, repeat, show

from glen_bids.inference.design.model import build_design
from glen_bids.options.inference import ModelOptions

SCENARIOS = [
    ("adaptive", "clique", 20, 0.3),
    ("adaptive", "clique", 10, 0.6),
    ("adaptive", "hub", 30, 0.5),
    ("adaptive", "module", 20, 0.5),
    ("adaptive", "scattered", 40, 0.9),
    ("paper", "clique", 20, 0.8),
    ("nbs", "clique", 20, 0.8),
]
COLUMNS = ["found", "true d", "bias", "naive bias", "coverage", "naive coverage"]


def draw(rng, name, method, shape, size, d):
    people = cohort(name)
    sample = planted(people, rng, shape, size, d)
    found = analysed(sample, rng, n_resamples=20, **METHODS[method]).significant
    if not found:
        return [0] + [np.nan] * 5
    edges, effect = called(sample, found[:1]) != 0, found[0].effect
    everyone = people.table.assign(label=rng.random(len(people.edges)))
    design = build_design(everyone, ModelOptions(model=people.model))
    spread = np.linalg.norm(design.adjust(people.edges[:, edges].mean(axis=1))) / design.df**0.5
    true = d * (people.edges.std(axis=0) * sample.truth)[edges].mean() / spread
    usual_reach = 1.96 * np.sqrt(4 / len(sample.edges) + effect.naive**2 / 2 / len(sample.edges))
    return [
        1,
        true,
        -effect.estimate - true,
        -effect.naive - true,
        effect.low <= -true <= effect.high,
        abs(effect.naive + true) <= usual_reach,
    ]


def main():
    args = arguments(__doc__, 200, cohorts=("CNI", "ABIDE"))
    for name in args.cohorts:
        rows = [np.nanmean(repeat(draw, args, name, *each), axis=0) for each in SCENARIOS]
        labels = ["{}: {} of {}, d = {}".format(*each) for each in SCENARIOS]
        show(f"{name}, 30 v 30, {args.draws} draws", pd.DataFrame(rows, labels, COLUMNS))


if __name__ == "__main__":
    main()
