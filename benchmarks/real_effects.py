"""Real phenotypes: how often each is found in a random sample, and whether the finding holds.

Held-out r is the correlation, covariates removed, between the phenotype and the first subnetwork's
score in everyone who was not drawn; 0 if nothing was found. A peer's score is its called edges
weighted by t. At matched size, it is instead its strongest edges, as many as `adaptive` called.
"""

import numpy as np
import pandas as pd
from cohorts import OTHER_ATLAS, REAL_EFFECTS, phenotype, split
from harness import METHODS, ONE_CORE, arguments, called, fitted, logarithms, repeat, run_test, show

from glen_bids.inference.design.model import build_design
from glen_bids.inference.followup.scorer import Scorer
from glen_bids.inference.scores import observe
from glen_bids.options.inference import ModelOptions

PEERS = ("nbs", "tfnbs 0.4", "tfnbs 0.75")
ON_LOGARITHMS = ("tfnbs 0.4", "tfnbs 0.75", "paper")
COLUMNS = ["adaptive", *PEERS, *(f"{name} on L" for name in ON_LOGARITHMS)]


def held_out_r(design, scores):
    adjusted = observe(design, np.reshape(scores, (-1, 1)))[:, 0]
    return design.tested[:, 0] @ adjusted / max(np.linalg.norm(adjusted), 1e-30)


def default_r(method, finding, others, design):
    if not finding.significant:
        return 0
    scorer = Scorer.of(method, finding.significant[:1])
    return held_out_r(design, scorer(others.edges, None, ONE_CORE))


def draw(rng, name):
    sample, others = split(phenotype(name), rng, (REAL_EFFECTS | OTHER_ATLAS)[name][2])
    cohort, design = fitted(sample), build_design(others.table, ModelOptions(model=others.model))
    ours = run_test(sample, rng, cohort)
    first = ours.finding.significant[:1]
    rows = [
        [
            ours.finding.p_value <= 0.05,
            default_r(ours.method, ours.finding, others, design),
            len(first[0].nodes) if first else np.nan,
        ]
    ]
    t = np.nan_to_num(ours.method.problem.model.observed)
    for peer in PEERS:
        found = run_test(sample, rng, cohort, **METHODS[peer]).finding.significant
        edges = called(sample, found)
        size = len(np.unique(np.vstack([s.edges for s in found]))) if found else np.nan
        rows.append([bool(found), held_out_r(design, others.edges @ (t * edges)), size])
    plain = logarithms(sample)
    for peer in ON_LOGARITHMS:
        found = run_test(plain, rng, matrix_kind="other", **METHODS[peer]).finding.significant
        rows.append([bool(found), np.nan, np.nan])
    strongest = np.argsort(np.argsort(-np.abs(t))) < (len(first[0].edges) if first else 0)
    matched = held_out_r(design, others.edges @ (t * strongest))
    return [*rows, [ours.finding.extent == "widespread", matched, np.nan]]


def main():
    args = arguments(__doc__, 100, effects=REAL_EFFECTS | OTHER_ATLAS)
    draws = {name: repeat(draw, args, name) for name in args.effects}
    titles = ("Found at 0.05", "Held-out r", "Regions called, when found")
    for k, (title, last) in enumerate(zip(titles, ("widespread", "|t| matched", ""), strict=True)):
        means = [
            pd.DataFrame(own[:, :, k], columns=[*COLUMNS, last]).mean() for own in draws.values()
        ]
        table = pd.DataFrame(means, list(draws)).dropna(axis=1, how="all")
        table.loc["mean of the eight"] = table.filter(REAL_EFFECTS, axis=0).mean()
        show(f"{title}, {args.draws} draws", table, 3)


if __name__ == "__main__":
    main()
