"""Prior hypotheses, and several terms in one run."""

import numpy as np
import pytest
from simulate import between, clique, cohort, edges_of, finding, regions, run, study

from glen_bids import InputError, fit
from glen_bids.arrays import pairs
from glen_bids.inference.design.permutation import joint_correction
from glen_bids.inference.hypothesis import chosen_edges
from glen_bids.options.inference import Settings

R, TABLE = cohort()
ATLAS = regions()


@pytest.mark.parametrize(
    ("options", "edges"),
    [
        ({"regions": ("Front",)}, clique(range(10))),
        ({"regions": ("front", "area25")}, clique([*range(10), 25])),
        ({"regions": ("area3",)}, between([3], set(range(30)) - {3})),
        ({"regions": ("front",), "targets": ("back",)}, between(range(10), range(20, 30))),
        ({"regions": ("back",), "targets": ("all",)}, clique(range(30)) - clique(range(20))),
    ],
)
def test_the_chosen_edges(options, edges):
    assert set(map(tuple, pairs(30)[chosen_edges(ATLAS, Settings(**options))].tolist())) == edges


def test_an_unknown_name_is_answered_with_the_nearest():
    with pytest.raises(InputError, match="The nearest are front"):
        run(R, TABLE, atlas=ATLAS, regions=["frnt"])


@pytest.mark.parametrize("method", ["adaptive", "nbs"])
def test_what_lies_outside_the_chosen_regions_has_no_say(method):
    chosen = run(R, TABLE, atlas=ATLAS, regions=["middle", "back"], method=method)
    assert chosen.extent == "none"
    assert np.isnan(chosen.t[:10, 10:]).all()
    assert chosen.t[10:, 10:] == pytest.approx(run(R[:, 10:, 10:], TABLE, method="fdr").t)
    assert "Tested 190 edges" in chosen.summary()


def test_a_strong_effect_elsewhere_leaves_the_chosen_edges_p_value_alone():
    chosen = finding(R, TABLE, atlas=ATLAS, regions=["middle", "back"])
    scrambled = R.copy()
    scrambled[:, :10, 10:] = scrambled[:, 10:, :10] = 0.01
    again = finding(scrambled, TABLE, atlas=ATLAS, regions=["middle", "back"])
    assert again.p_value == chosen.p_value


@pytest.mark.parametrize(
    ("changed", "choice"),
    [
        (clique(range(10)), {"regions": ["front"], "targets": ["middle"]}),
        (clique(range(10)), {"regions": ["area15"]}),
        (between(range(10), range(10, 20)), {"regions": ["front"]}),
    ],
)
def test_an_effect_on_neighbouring_edges_is_not_found_in_the_chosen_ones(changed, choice):
    studies = [study(seed, changed, d=-2.5, n_people=100) for seed in range(8)]
    assert sum(finding(*each, atlas=ATLAS, **choice).p_value <= 0.05 for each in studies) <= 1


def test_a_uniform_change_in_the_chosen_edges_is_a_finding():
    result = run(*cohort(module=range(10)), atlas=ATLAS, regions=["front"])
    [found] = result.significant
    assert (edges_of(found), found.direction) == (clique(range(10)), 1)
    assert "The mean of the chosen edges is higher in patient" in result.summary()
    assert "Overall" not in result.summary()


def test_a_true_hypothesis_brings_power():
    studies = [cohort(seed, 0.3, module=range(4), n_nodes=60) for seed in range(6)]
    whole, chosen = (
        np.log(
            [finding(*each, atlas=regions(60), regions=names).p_value for each in studies]
        ).mean()
        for names in ([], [f"area{k}" for k in range(8)])
    )
    assert chosen < whole - 0.3


def test_the_joint_correction_against_its_definition():
    nulls = np.random.default_rng(0).normal(size=(3, 199)) * [[1], [5], [0.1]]
    least = (nulls[:, :, None] <= nulls[:, None, :]).sum(axis=2).min(axis=0)
    ranks = np.arange(1, 200)
    expected = (1 + (least <= ranks[:, None]).sum(axis=1)) / 200
    assert joint_correction(list(nulls))(ranks / 200) == pytest.approx(expected)


def test_the_joint_correction_lies_between_none_and_sidaks():
    nulls, p = np.random.default_rng(0).normal(size=(3, 9999)), np.array([0.01, 0.05])
    assert joint_correction(list(nulls))(p) == pytest.approx(1 - (1 - p) ** 3, rel=0.1)
    assert joint_correction([nulls[0]] * 3)(p) == pytest.approx(p, abs=2e-4)
    assert joint_correction([np.empty(0)] * 3)(p) == pytest.approx(3 * p)


@pytest.mark.parametrize("method", ["adaptive", "nbs", "fdr"])
def test_several_terms_pay_for_their_number(method):
    fitted = fit(*cohort(1), "group + age", method=method, n_permutations=199, n_resamples=0)
    together = fitted.describe(["group", "age"])
    assert together.table()["extent"].eq("none").tolist() == [False, True]
    assert together.p_value == together["group"].p_value > fitted.test("group").p_value
    assert together["age"].t == pytest.approx(fitted.describe("age").t)
    assert "over 2 terms" in together.summary()
