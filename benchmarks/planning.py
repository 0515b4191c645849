"""Power from a pilot of 150, against true subsampling of the other people."""

import time

import numpy as np
import pandas as pd
from cohorts import REAL_EFFECTS, phenotype, split
from harness import ONE_CORE, arguments, fitted, repeat, run_test, show

import glen_bids
from glen_bids.inference.design.model import build_design
from glen_bids.inference.followup.power import Pilot
from glen_bids.inference.followup.scorer import Scorer
from glen_bids.inference.scores import observe, score_statistics
from glen_bids.options.inference import ModelOptions

PILOT, SIZES, SUBSAMPLES = 150, (60, 120, 200, 300), 10


def draw(rng, name):
    """Return the predicted and the true chances of discovery and confirmation at each size."""
    pilot, others = split(phenotype(name), rng, PILOT)
    first = run_test(pilot, rng)
    sizes = np.minimum(SIZES, len(others.edges))
    with ONE_CORE.limits():
        curve = Pilot.of(first.method, first.finding).curve(sizes, 0.05, rng)
    scores = Scorer.of(first.method, first.finding.subnetworks[:1])(others.edges, None, ONE_CORE)
    truth = []
    for size in sizes:
        outcomes = []
        while len(outcomes) < SUBSAMPLES:
            rows = rng.choice(len(others.edges), size, replace=False)
            sample = others.rows(rows)
            try:
                design = build_design(sample.table, ModelOptions(model=sample.model))
            except glen_bids.InputError:
                continue
            found = run_test(sample, rng, fitted(sample), n_permutations=99).finding.p_value <= 0.05
            outcomes.append(
                [found, score_statistics(design, observe(design, scores[rows]))[0] > 1.66]
            )
        truth.append(np.mean(outcomes, axis=0))
    return [curve[["discovery", "confirmation"]].to_numpy(), truth]


def main():
    args, rows = arguments(__doc__, 6, effects=REAL_EFFECTS), {}
    for name in args.effects:
        predicted, true = repeat(draw, args, name).swapaxes(0, 1)
        errors = np.abs(predicted - true).mean(axis=(0, 1)), (predicted - true).mean(axis=(0, 1))
        pooled = np.abs(predicted - true.mean(axis=0))[..., 0].mean()
        rows[name] = [errors[0][0], pooled, errors[1][0], errors[0][1], errors[1][1]]
    columns = ["discovery error", "to pooled truth", "its bias", "confirmation error", "its bias"]
    table = pd.DataFrame(rows, columns).T
    table.loc["mean"] = table.mean()
    show(f"Mean error in power, {args.draws} pilots, {SUBSAMPLES} subsamples a size", table, 3)
    pilot = split(phenotype("CNI age"), np.random.default_rng(args.seed), PILOT)[0]
    start = time.perf_counter()
    glen_bids.power(pilot.matrices, pilot.table, pilot.model)
    print(f"\nglen_bids.power, 90 regions and {PILOT} people: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
