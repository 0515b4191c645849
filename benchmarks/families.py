"""The tests that go beside the main one: their false positives, and what they gain."""

from dataclasses import replace

import numpy as np
import pandas as pd
from cohorts import REAL_EFFECTS, cohort, draw_scenario, phenotype, planted, random_groups, split
from harness import ONE_CORE, arguments, fitted, repeat, run_test, settings_for, show

from glen_bids.arrays import pairs
from glen_bids.inference.analysis import run_tests
from glen_bids.inference.design.model import pairwise
from glen_bids.inference.hypothesis import network_codes
from glen_bids.inference.scores import assess_scores, observe

FEW = {"n_permutations": 99}


def systems_and_regions(rng, name):
    sample = random_groups(cohort(name), rng, 40, 20)
    tests = run_test(sample, rng, fitted(sample, named=True), **FEW).method.set_tests
    return [np.nanmin(tests.system_p) <= 0.05, np.nanmin(tests.region_p) <= 0.05]


def pairs_of_groups(rng, name):
    """Test every pair of three unequal groups, without the F test's gate."""
    sample = random_groups(cohort(name), rng, 30, 30)
    sample.table["label"] = np.repeat(["a", "b", "c"], [28, 20, 12])
    [problem] = fitted(sample).problems(settings_for(sample, rng, **FEW))
    found = run_tests([problem.follow_up(each) for each in pairwise(problem.design)])
    return [min(each.finding.p_value for each in found) <= 0.05]


def pair_beside_an_effect(rng, _):
    """Two groups are alike, and the third has a new signal."""
    sample = planted(draw_scenario("new signal", rng), rng, rng.choice(457, 60, replace=False))
    sample.table["label"] = np.repeat(["a", "b", "c"], [18, 12, 30])
    [problem] = fitted(sample).problems(settings_for(sample, rng, **FEW))
    found = run_tests([problem.follow_up(each) for each in pairwise(problem.design)])
    return [found[0].finding.p_value <= 0.05]


def several_terms(rng, name):
    """Test three correlated phenotypes together."""
    sample = random_groups(cohort(name), rng, 30, 30)
    shared = rng.standard_normal(60)
    for term in "abc":
        sample.table[term] = shared + rng.standard_normal(60)
    sample = replace(sample, model=sample.model.removeprefix("label + "))
    found = fitted(sample).test(settings_for(sample, rng, test=("a", "b", "c"), **FEW))
    return [min(each.finding.p_value for each in found) <= 0.05]


def restricted(rng, name):
    sample = random_groups(cohort(name), rng, 40, 20)
    named = fitted(sample, named=True)
    choices = [{"regions": ("default",)}, {"regions": ("default",), "targets": ("visual",)}]
    return [run_test(sample, rng, named, **FEW, **own).finding.p_value <= 0.05 for own in choices]


def restricted_beside_an_effect(rng, _, count=60):
    """Test 20 regions whose signals do not change, while those of a module elsewhere do."""
    sample = planted(draw_scenario("new signal", rng), rng, rng.choice(457, count, replace=False))
    others = rng.choice(np.setdiff1d(range(90), sample.truth), 20, replace=False)
    return [run_test(sample, rng, regions=tuple(map(str, others)), **FEW).finding.p_value <= 0.05]


def restricted_beside_a_large_study(rng, _):
    """Do the same at 200 v 200."""
    return restricted_beside_an_effect(rng, _, 400)


def targets_beside_an_effect(rng, _):
    """Raise the edges within a module, and test those that leave it, and those of a seed."""
    sample, module = random_groups(cohort("CNI"), rng, 30, 30), draw_scenario("new signal", rng)
    sample.edges[30:, np.isin(pairs(90), module.changed).all(axis=1)] += 0.15
    inside = tuple(map(str, module.changed))
    others = tuple(map(str, rng.choice(np.setdiff1d(range(90), module.changed), 20, replace=False)))
    choices = [{"regions": inside, "targets": others}, {"regions": others[:1]}]
    return [run_test(sample, rng, **FEW, **own).finding.p_value <= 0.05 for own in choices]


NULLS = {
    systems_and_regions: ["systems", "regions"],
    pairs_of_groups: ["pairs of groups"],
    several_terms: ["three terms"],
    restricted: ["one network", "between two networks"],
    pair_beside_an_effect: ["a pair that is alike, beside an effect"],
    restricted_beside_an_effect: ["regions that are alike, beside an effect"],
    targets_beside_an_effect: ["edges that leave a changed module", "a seed beside it"],
}


def system_power(rng, name):
    """Count significant pairs of networks: by our test, and by that of their mean edge."""
    sample = split(phenotype(name), rng, REAL_EFFECTS[name][2])[0]
    named = fitted(sample, named=True)
    method = run_test(sample, rng, named).method
    problem, codes = method.problem, np.sort(network_codes(named.regions)[0][pairs(90)])
    groups = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
    means = observe(problem.design, problem.connectomes.means(groups, "z"))
    with ONE_CORE.limits():
        theirs = assess_scores(means, np.zeros(means.shape[1]), problem.permuter())[1] <= 0.05
    ours = method.set_tests.system_p <= 0.05
    return [ours.sum(), theirs.sum(), ours.any(), theirs.any()]


def prior_gain(rng, name):
    """Halve a planted effect, and name its module and six regions more in advance."""
    scenario = draw_scenario(name, rng)
    sample = planted(scenario, rng, rng.choice(457, 60, replace=False), 0.25)
    others = rng.choice(np.setdiff1d(range(90), sample.truth), 6, replace=False)
    named, screened = tuple(map(str, [*sample.truth, *others])), fitted(sample)
    return [
        run_test(sample, rng, screened, regions=own).finding.p_value <= 0.05 for own in ((), named)
    ]


def main():
    args = arguments(__doc__, 1000, parts=("nulls", "power"))
    for case, labels in NULLS.items() if "nulls" in args.parts else ():
        for label, rate in zip(labels, repeat(case, args, "CNI").mean(axis=0), strict=True):
            print(f"False positives, {label:42} {rate:.3f}", flush=True)
    if "nulls" in args.parts:
        fewer = type(args)(**vars(args) | {"draws": max(args.draws // 10, 1)})
        rate = repeat(restricted_beside_a_large_study, fewer, "CNI").mean()
        print(f"False positives, the same at 200 v 200, {fewer.draws} draws {rate:.3f}")
    if "power" in args.parts:
        args.draws = max(args.draws // 20, 1)
        columns = ["pairs", "pairs by the mean", "any", "any by the mean"]
        rows = [repeat(system_power, args, name).mean(axis=0) for name in REAL_EFFECTS]
        table = pd.DataFrame(rows, list(REAL_EFFECTS), columns)
        table.loc["mean"] = table.mean()
        show(f"Significant pairs of networks, {args.draws} draws", table)
        names = ["weaker module", "stronger module", "new signal"]
        rows = [repeat(prior_gain, args, name).mean(axis=0) for name in names]
        show("Found at a strength of 0.25", pd.DataFrame(rows, names, ["all", "20 regions"]))


if __name__ == "__main__":
    main()
