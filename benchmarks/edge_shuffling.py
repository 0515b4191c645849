"""False positives of permuting people (GLEN1) and of shuffling edges (GLEN2), with no effect."""

import pandas as pd
from cohorts import cohort, independent, random_groups
from harness import arguments, repeat, run_test, show


def draw(rng, name):
    made_up = name == "independent edges"
    sample = independent(rng, 30) if made_up else random_groups(cohort(name), rng, 30, 30)
    options = {"method": "paper", "organisation": True, "n_permutations": 99}
    found = run_test(sample, rng, **options).finding.subnetworks
    return [any(each.significant for each in found), any(s.p_organisation <= 0.05 for s in found)]


def main():
    args, names = arguments(__doc__, 1000), ["independent edges", "CNI", "ABIDE"]
    rates = [repeat(draw, args, name).mean(axis=0) for name in names]
    show(f"30 v 30, {args.draws} draws", pd.DataFrame(rates, names, ["GLEN1", "GLEN2"]), 3)


if __name__ == "__main__":
    main()
