"""Each step of the default method solves a problem that comes back when the step is left out."""

from dataclasses import fields, replace

import numpy as np
import pytest
from simulate import cohort, correlations, finding, noise, people, problem, unfold

from glen_bids.arrays import pairs
from glen_bids.inference.adaptive.calibration import FAMILIES
from glen_bids.inference.adaptive.method import Adaptive
from glen_bids.inference.adaptive.tuning import Tuning
from glen_bids.inference.design.permutation import Shuffles, uncorrected

TABLE, ENDS = people(), pairs(30)
PATIENT = (TABLE["group"] == "patient").to_numpy()
INSIDE = (ENDS < 8).all(axis=1)


def independent(seed, effect=0.0):
    return np.random.default_rng(seed).normal(size=(40, len(ENDS))) + PATIENT[:, None] * effect


def both(matrices, table=TABLE, **off):
    """Return the method as it is, and with a step left out."""
    own = problem(matrices, table)
    return Adaptive(own), Adaptive(own, replace(Tuning(), **off))


def located(method):
    return [set(each.nodes) for each in method.find(uncorrected).significant]


def scores(draw, count=6, **off):
    """Return the mean, with and without a step, of the best family's score."""
    methods = [both(draw(seed), **off) for seed in range(count)]
    return np.mean([[each.set_tests.families.max() for each in two] for two in methods], axis=0)


def test_every_constant_and_switch_has_a_test():
    assert all(any(f"test_{each.name}_" in name for name in globals()) for each in fields(Tuning))


def test_logarithm_uncovers_an_effect_beneath_shared_sources():
    def draw(seed):
        rng, mixing = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(4, 30))
        sources = rng.normal(size=(40, 300, 4)) * rng.uniform(0.2, 1, (40, 1, 4))
        signals = sources @ mixing + rng.normal(size=(40, 300, 30))
        signals[20:, :, :8] += 0.4 * rng.normal(size=(20, 300, 1))
        return np.array([np.corrcoef(each.T) for each in signals])

    on, off = scores(draw, 3, logarithm=False)
    assert on > off + 2


def test_shrinkage_allows_more_regions_than_frames():
    on, off = both(cohort(amount=1.2, n_frames=25)[0], shrinkage=1e-12)
    assert located(on) == [set(range(8))]
    assert on.set_tests.families.max() > off.set_tests.families.max() + 2


def test_roots_let_small_counts_speak():
    means = np.where(INSIDE, 5, np.geomspace(5, 5000, len(ENDS)))
    counts = np.random.default_rng(0).poisson(means * (1 + np.outer(PATIENT, INSIDE)))
    on, off = both(unfold(counts), roots=False)
    assert located(on) == [set(range(8))]
    assert on.set_tests.families.max() > off.set_tests.families.max() + 2


def test_even_distances_keep_a_wider_spread_from_passing_for_an_effect():
    def draw(seed):
        centre = (many := noise(seed, 200)).mean(axis=0)
        return centre + (1 + 2 * PATIENT[:, None, None]) * (many[:40] - centre)

    on, off = scores(draw, even=False)
    assert on < 0.5
    assert off > on + 1


def test_discount_keeps_shorter_scans_from_passing_for_an_effect():
    def draw(seed):
        return correlations(np.zeros(40), seed, n_nodes=60, n_frames=np.where(PATIENT, 15, 400))

    on, off = scores(draw, discount=0)
    assert on < 0.5
    assert off > on + 1


def test_discount_leaves_one_of_several_equal_modules_its_effect():
    rng, modules = np.random.default_rng(0), np.arange(30) // 5
    sources = rng.normal(0, 0.7, (40, 150, 6))
    sources[PATIENT, :, 0] *= 1.5
    signals = sources[:, :, modules] + rng.normal(size=(40, 150, 30))
    on, off = both(np.array([np.corrcoef(each.T) for each in signals]), discount=0)
    assert located(on) == [set(range(5))]
    assert on.set_tests.clarity.max() > 0.9 * off.set_tests.clarity.max()


def test_whiten_removes_what_a_regions_edges_share():
    shared = np.random.default_rng(1).normal(0, 2, (40, 30))[:, ENDS].sum(axis=2)
    on, off = map(located, both(unfold(independent(0, 1.2 * INSIDE) + shared), whiten=False))
    assert on == [set(range(8))] != off


def test_unbiased_evidence_is_zero_when_a_small_group_varies_more():
    values, table = independent(0), TABLE.assign(group=np.repeat(["a", "b"], [32, 8]))
    values[32:] *= 3
    own, means = problem(unfold(values), table), []
    for tuning in (Tuning(even=False), Tuning(even=False, unbiased=False)):
        evidence = Adaptive(own, tuning).sets.evidence
        means.append(evidence.maps(evidence.regressors(Shuffles.none(own.design)))[1].mean())
    assert abs(means[0]) < 0.4 < 1.5 < means[1]


def test_border_takes_in_the_weaker_rim_of_a_subnetwork():
    effect = 1.3 * INSIDE + 1.3 * (ENDS < 5).all(axis=1)
    on, off = map(located, both(unfold(independent(0, effect)), border=False))
    assert on == [set(range(8))] != off


def test_region_cost_keeps_bystanders_out():
    extra = np.zeros(2)
    for seed in range(10):
        found = map(located, both(unfold(independent(seed, 1.0 * INSIDE)), region_cost=-8.0))
        extra += [len(set().union(*each) - set(range(8))) for each in found]
    assert extra[0] <= 2 < 10 <= extra[1]


def test_hubs_are_named_without_the_regions_that_they_reach():
    signs = np.random.default_rng(1).choice([-1, 1], len(ENDS))
    matrices = unfold(independent(0, 1.2 * signs * (ENDS < 4).any(axis=1)))
    on, off = map(located, both(matrices, hubs=False))
    assert on == [set(range(4))] != off


def test_handicap_gives_the_every_edge_test_most_of_alpha():
    on, off = (each.set_tests.null for each in both(noise(0), handicap=0.0))
    shares = [
        np.mean(null[null.max(axis=1).argsort()[-20:]].argmax(axis=1) == 0) for null in (on, off)
    ]
    assert shares[0] > 0.6 > 0.4 > shares[1]


def suited_to(family, seed):
    """Return an effect of the shape that a family of sets is there for."""
    rng = np.random.default_rng([seed, 1])
    signs, values = rng.choice([-1, 1], len(ENDS)), independent(seed)
    if family == "mean":
        return unfold(values + rng.normal(PATIENT * 1.5)[:, None])
    effect = {
        "edges": 0.22 * signs,
        "region": 0.65 * signs * (ENDS == 0).any(axis=1),
        "subnetwork": 1.0 * signs * (ENDS < 5).all(axis=1),
        "signed": 0.5 * INSIDE,
    }[family]
    return unfold(values + np.outer(PATIENT, effect))


@pytest.mark.parametrize("family", FAMILIES)
def test_families_each_find_their_own_kind_best(family):
    others = tuple(each for each in Tuning().families if each != family)
    on, off = scores(lambda seed: suited_to(family, seed), families=others)
    assert on > off + 0.5


def test_a_one_sample_test_of_differences_keeps_its_level():
    """At alpha 0.2, 20 draws give 4 findings on average, and over 9 once in 400."""
    count = 0
    for seed in range(20):
        drawn = noise(seed, 48, 20)
        count += finding(drawn[:24] - drawn[24:], people(24), "1", seed=seed).p_value <= 0.2
    assert count <= 9
