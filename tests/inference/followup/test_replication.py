"""Testing one study's subnetworks in another's people, and comparing two findings."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from simulate import clique, cohort, people, run, unfold

from glen_bids import InputError, Subnetwork, compare, confirm
from glen_bids.report.replication import replication

R, TABLE = cohort(1)
QUICK = {"n_permutations": 199, "n_jobs": 1}


@pytest.fixture(scope="module", params=["adaptive", "nbs"])
def found(request):
    return run(*cohort(0), reference="patient", method=request.param).significant[:1]


def subnetwork(nodes, direction):
    return Subnetwork(np.array(sorted(clique(nodes))), direction, "community", 1.0)


def test_the_reference_need_not_be_repeated(found):
    plain, told = (
        confirm(found, R, TABLE, "group", reference=each, **QUICK).iloc[0]
        for each in (None, "patient")
    )
    assert plain["p_value"] == told["p_value"] == 0.005
    assert (plain["direction"], told["direction"]) == (1, -1)
    assert plain["effect_size"] == pytest.approx(-told["effect_size"], rel=1e-4)
    assert min(plain["effect_size"], plain["statistic"]) > 1


def test_the_opposite_effect_confirms_nothing(found):
    crossed = TABLE.assign(group=TABLE["group"].to_numpy()[::-1])
    assert confirm(found, R, crossed, "group", **QUICK)["p_value"][0] > 0.9


def test_the_sentence_names_the_term_that_the_second_study_tested(found):
    tables = {"confirmation": confirm(found, R, TABLE, "site", **QUICK)}
    tables["overlap"] = compare(found, found, 30)
    assert "in the second study's test of site" in replication(tables)[0]


def test_unrelated_level_names_need_a_reference(found):
    renamed = TABLE.replace({"group": {"control": "td", "patient": "asd"}})
    with pytest.raises(InputError, match="reference that stands for patient"):
        confirm(found, R, renamed, "group", **QUICK)
    assert confirm(found, R, renamed, "group", reference="asd", **QUICK)["p_value"][0] == 0.005


def test_a_mean_score_is_a_one_sided_t_test():
    matrices, table = cohort(1, 0.2)
    row = confirm([subnetwork(range(8), 1)], matrices, table, "group", n_permutations=4999).iloc[0]
    means = matrices[:, *np.triu_indices(8, 1)].mean(axis=1)
    expected = stats.ttest_ind(means[20:], means[:20], alternative="greater")
    assert row["statistic"] == pytest.approx(expected.statistic, rel=1e-4)
    assert row["p_value"] == pytest.approx(expected.pvalue, abs=0.02)


@pytest.mark.parametrize("weighted", [False, True])
def test_skewed_edges_of_unequal_spread_confirm_nothing(weighted):
    """At alpha 0.2, 40 draws give 8 findings on average, and over 15 once in 300."""
    table, count = people().assign(group=np.repeat(["a", "b"], [30, 10])), 0
    claim = replace(subnetwork(range(4), -1), weights=np.full(6, -1.0) if weighted else None)
    for seed in range(40):
        edges = np.random.default_rng(seed).exponential(size=(40, 120)) - 1
        edges[30:] *= 2
        row = confirm(
            [claim], unfold(edges), table, "group", n_permutations=39, seed=seed, n_jobs=1
        )
        count += row["p_value"][0] <= 0.2
    assert count <= 15


def test_signed_agreement():
    one = replace(subnetwork(range(6), 1), levels=("control", "patient"))
    crossed = replace(one, direction=-1, levels=("patient", "control"))
    others = [one, replace(one, direction=-1), crossed, subnetwork(range(4, 10), -1)]
    table = compare([one], others, 30)
    assert table["signed_agreement"].tolist() == pytest.approx([1, -1, 1, -1 / 15])
    assert table["opposite"].tolist() == [False, True, False, True]
    assert "signed agreement of -1.00" in "".join(replication({"overlap": table}))


def test_chance_agreement_is_the_mean_over_random_regions():
    rng, one = np.random.default_rng(0), subnetwork(range(6), 1)
    table = compare([one], [subnetwork(rng.choice(12, 7, False), 1) for _ in range(400)], 12)
    assert table["signed_agreement"].mean() == pytest.approx(table["chance_agreement"][0], abs=0.03)
