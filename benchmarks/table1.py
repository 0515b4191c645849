"""The paper's Table 1: a 20-node clique among 100 nodes with independent edges."""

import numpy as np
import pandas as pd
from cohorts import clique, independent
from harness import arguments, called, fitted, repeat, run_test, show

METHODS = {"paper": {}, "adaptive": {}, "fdr": {"alpha": 0.2}, "localfdr": {}, "nbs": {}}
COLUMNS = [(size, heading) for size in (30, 60) for heading in (0.5, 1, 2)]


def draw(rng, column):
    setting, size, heading = column
    sample = independent(rng, size)
    truth = clique(sample.n_nodes, rng, 20)
    if setting == "fitted":  # A shift of 1; the heading is one group's variance, and 1 the other's.
        sample.edges[size:, truth] = 1 + np.sqrt(heading) * sample.edges[size:, truth]
    else:  # A shift of 0.5; the heading is the standard deviation.
        sample.edges[size:, truth] += 0.5 / heading
    cohort = fitted(sample)
    findings = [
        run_test(sample, rng, cohort, method=k, **own).finding for k, own in METHODS.items()
    ]
    found = [called(sample, each.significant) for each in findings]
    return [[np.sum(each & ~truth), np.sum(~each & truth)] for each in found]


def main():
    args = arguments(__doc__, 100)
    for setting in ("fitted", "stated"):
        cells = {
            f"{size} v {size}, {heading}": [
                f"{false:.2f} / {missed:.2f}"
                for false, missed in repeat(draw, args, (setting, size, heading)).mean(axis=0)
            ]
            for size, heading in COLUMNS
        }
        title = f"False / missed edges of 190, {setting} settings, {args.draws} draws"
        show(title, pd.DataFrame(cells, list(METHODS)))


if __name__ == "__main__":
    main()
