"""Edge statistics and their null, against statsmodels and scipy."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from simulate import noise, people, run
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

from glen_bids.arrays import to_edges
from glen_bids.inference.design.model import build_design
from glen_bids.inference.design.permutation import Shuffles, p_values
from glen_bids.inference.edges.model import fit_edges
from glen_bids.options.inference import ModelOptions
from glen_bids.workers import Workers

MATRICES, TABLE = noise(0, 36, 6), people(36)
Y = MATRICES[:, 1, 4]


def edge(model, table=TABLE, matrices=MATRICES, **options):
    result = run(matrices, table, model, method="maxt", n_permutations=9, **options)
    return result.t[1, 4], result.p[1, 4]


@pytest.mark.parametrize(
    ("model", "test", "formula", "column"),
    [
        ("group + age + sex + site", None, None, "group[T.patient]"),
        ("group + age", "age", None, "age"),
        ("group * age", "group:age", None, "group[T.patient]:age"),
        ("group * sex", "sex:group", None, "group[T.patient]:sex[T.M]"),
        ("group * age", "group", "group * center(age)", "group[T.patient]"),
        ("log(age) + group", "age", "np.log(age) + group", "np.log(age)"),
        ("age + I(age**2)", "I(age**2)", None, "I(age ** 2)"),
        ("1", None, None, "Intercept"),
        ("age", "1", "center(age)", "Intercept"),
    ],
)
def test_t(model, test, formula, column):
    fit = smf.ols(f"y ~ {formula or model}", TABLE.assign(y=Y)).fit()
    expected = fit.tvalues[column], fit.pvalues[column]
    assert edge(model, test=test, variance="equal") == pytest.approx(expected)


@pytest.mark.parametrize(("model", "term"), [("site + age", "site"), ("site * age", "site:age")])
def test_f(model, term):
    row = anova_lm(smf.ols(f"y ~ {model}", TABLE.assign(y=Y)).fit(), typ=2).loc[term]
    assert edge(model, test=term, variance="equal") == pytest.approx((row["F"], row["PR(>F)"]))


def test_pairs():
    table = TABLE.assign(participant_id=np.tile(range(18), 2))
    assert edge("group", table) == pytest.approx(tuple(stats.ttest_rel(Y[18:], Y[:18]))[:2])


def test_three_sessions_are_a_repeated_measures_anova():
    table = TABLE.assign(participant_id=np.repeat(range(12), 3))
    fit = smf.ols("y ~ site + C(participant_id)", table.assign(y=Y)).fit()
    assert edge("site", table)[0] == pytest.approx(anova_lm(fit, typ=2).loc["site", "F"])


def test_group_by_session_compares_changes():
    table = TABLE.assign(participant_id=np.repeat(range(18), 2), time=["first", "second"] * 18)
    change = Y[1::2] - Y[::2]
    expected = stats.ttest_ind(change[9:], change[:9]).statistic
    assert edge("group * time", table, test="group:time")[0] == pytest.approx(expected)


def test_repeated_scans_are_not_more_people():
    twice = edge("group + age", pd.concat([TABLE, TABLE]), np.vstack([MATRICES, MATRICES]))
    assert twice == pytest.approx(edge("group + age"))


def test_unequal_spread_does_not_shrink_p():
    table = TABLE.assign(group=np.repeat(["a", "b"], [28, 8]))
    matrices = MATRICES + 1  # So that the wider spread does not look like another unit.
    matrices[28:] = 5 * (matrices[28:] - matrices.mean(axis=0)) + matrices.mean(axis=0)
    y = matrices[:, 1, 4]
    welch = stats.ttest_ind(y[28:], y[:28], equal_var=False).pvalue
    assert edge("group", table, matrices)[1] == pytest.approx(welch, abs=0.03)


def test_wilcoxon():
    expected = stats.mannwhitneyu(Y[18:], Y[:18], method="asymptotic", use_continuity=False).pvalue
    assert edge("group", edge_test="wilcoxon")[1] == pytest.approx(expected)
    paired = TABLE.assign(participant_id=np.tile(range(18), 2))
    expected = stats.wilcoxon(Y[18:], Y[:18], method="asymptotic").pvalue
    assert edge("group", paired, edge_test="wilcoxon")[1] == pytest.approx(expected)


def test_binary_edges():
    binary = np.median(MATRICES, axis=0) < MATRICES
    table = pd.crosstab(TABLE["group"], binary[:, 1, 4])
    chi2 = stats.chi2_contingency(table, correction=False).statistic
    z, _ = edge("group", matrices=binary, edge_test="binary")
    assert z**2 == pytest.approx(chi2 * 35 / 36)


def test_fdr():
    result = run(MATRICES, TABLE, method="fdr")
    expected = multipletests(to_edges(result.p), method="fdr_bh")[1]
    assert to_edges(result.p_corrected) == pytest.approx(expected)


def test_a_shuffle_is_freedman_and_lanes():
    design = build_design(TABLE, ModelOptions(model="group + age + site"))
    model = fit_edges(Y[:, None], design, "t", Workers(1))
    shuffles = Shuffles.draw(design, np.random.default_rng(0), 1)
    reduced = smf.ols("y ~ age + site", TABLE.assign(y=Y)).fit()
    moved = reduced.fittedvalues + reduced.resid.to_numpy()[np.argsort(shuffles.order[0])]
    full = smf.ols("y ~ group + age + site", TABLE.assign(y=moved)).fit()
    assert model.shuffled(shuffles)[0, 0] == pytest.approx(full.tvalues["group[T.patient]"], 1e-4)


def test_max_t_against_every_relabelling():
    matrices, table = noise(1, 10, 4), people(10)
    values = np.array([to_edges(each) for each in matrices])
    null = [
        np.abs(stats.ttest_ind(values[list(own)], np.delete(values, own, 0)).statistic).max()
        for own in combinations(range(10), 5)
    ]
    result = run(matrices, table, method="maxt", n_permutations=20_000)
    exact = [np.mean(np.array(null) >= abs(t) - 1e-9) for t in to_edges(result.t)]
    assert to_edges(result.p_corrected) == pytest.approx(exact, abs=0.012)


def test_p_counts_ties_and_is_never_zero():
    assert p_values(np.array([2.0, 9.0]), np.array([1.0, 2.0, 3.0])).tolist() == [0.75, 0.25]


def test_people_stay_in_their_blocks():
    design = build_design(TABLE, ModelOptions(model="group", blocks="site"))
    order = Shuffles.draw(design, np.random.default_rng(0), 20).order
    assert (TABLE["site"].to_numpy()[order] == TABLE["site"].to_numpy()).all()
    assert (order != np.arange(36)).any()


def test_a_persons_scans_flip_together():
    table = TABLE.assign(participant_id=np.repeat(range(12), 3))
    design = build_design(table, ModelOptions(model="site"))
    signs = Shuffles.draw(design, np.random.default_rng(0), 20).signs
    assert (signs[:, ::2] == signs[:, 1::2]).all()
    assert set(signs.ravel()) == {-1, 1}
