"""False discovery rate and sensitivity of inference on single edges, on real noise."""

import numpy as np
import pandas as pd
from cohorts import clique, cohort, random_groups
from harness import analysed, arguments, repeat, show
from scipy import stats

from glen_bids.arrays import to_edges

SHIFTS = (0.5, 0.8, 0)
RULES = ["FDR 0.2", "local_fdr 0.2", "subnetwork_fdr 0.2, adaptive", "subnetwork_fdr 0.2, paper"]


def draw(rng, name, shift):
    """Lower a clique of 20 by a constant. No brain does, but it makes each edge true or not."""
    people = cohort(name)
    sample, truth = random_groups(people, rng, 30, 30), clique(90, rng, 20) & (shift > 0)
    sample.edges[30:, truth] -= shift * people.edges[:, truth].std(axis=0)
    result, paper = analysed(sample, rng), analysed(sample, rng, method="paper")
    rates = [stats.false_discovery_control(to_edges(result.p))]
    rates += map(to_edges, (result.local_fdr, result.subnetwork_fdr, paper.subnetwork_fdr))
    kept = np.array(rates) <= 0.2
    false = (kept & ~truth).sum(axis=1) / kept.sum(axis=1).clip(1)
    return np.column_stack([false, (kept & truth).sum(axis=1) / max(truth.sum(), 1)])


def main():
    args = arguments(__doc__, 100, cohorts=("CNI", "ABIDE"))
    for name in args.cohorts:
        cells = {
            f"d = {shift}": [
                f"{false:.2f} / {found:.2f}"
                for false, found in repeat(draw, args, name, shift).mean(axis=0)
            ]
            for shift in SHIFTS
        }
        title = f"{name}, 30 v 30: false discovery rate / sensitivity, {args.draws} draws"
        show(title, pd.DataFrame(cells, RULES))


if __name__ == "__main__":
    main()
