"""A whole default analysis beside the tfnbs package's NBS, in the same run on the same cores.

Both make 10,000 permutations of data with an effect. Ours includes the transform, stability and
every check. The peer's time is its set-up plus 10,000 times its cost for one more permutation,
at the faster of its two settings.
"""

import multiprocessing
from functools import partial

import numpy as np
import pandas as pd
from cohorts import cohort, simulated
from harness import REPORTED_SEED, seconds
from tfnbs.nbs_score import nbs_bct

import glen_bids

PERMUTATIONS = 10_000


def peer_seconds(matrices, second, few, more):
    groups = matrices[~second].astype(float), matrices[second].astype(float)
    totals = []
    for parallel in (False, True):
        peer = partial(nbs_bct, *groups, threshold=3.1, test_type="two-sample", use_mp=parallel)
        short, long = (seconds(partial(peer, n_permutations=count), 2) for count in (few, more))
        totals.append(short + (long - short) / (more - few) * (PERMUTATIONS - few))
    return min(totals)


def main():
    multiprocessing.set_start_method("fork")  # The quickest start for the peer's workers.
    rng = np.random.default_rng(REPORTED_SEED)
    children = cohort("CNI", 116).rows(rng.choice(457, 140, replace=False))
    older = children.table["age"].rank(method="first").to_numpy() > 70
    cases = {
        "116 x 140, older against younger children": (children.matrices, older, 200, 2000),
        "400 x 200, simulated": (simulated(rng, 400, 200, 0.25), np.arange(200) % 2 == 1, 20, 100),
    }
    for name, (matrices, second, *counts) in cases.items():
        theirs = peer_seconds(matrices, second, *counts)
        table = pd.DataFrame({"group": second, "x": rng.normal(size=len(second))})
        print(f"{name}: the peer takes {theirs:.1f} s")
        runs = {
            "defaults": partial(glen_bids.glen, matrices, table, "group"),
            "with a covariate": partial(glen_bids.glen, matrices, table, "group + x"),
        }
        for label, run in runs.items():
            extent = run(n_permutations=199).extent
            took = seconds(run, 3 if theirs < 200 else 1)
            print(f"  {label:18}{took:6.2f} s  {theirs / took:5.1f} times faster ({extent})")


if __name__ == "__main__":
    main()
