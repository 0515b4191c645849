"""What is measured in people who had no part in the finding."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from simulate import cohort, correlations, finding, people, problem, run
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from glen_bids.inference.analysis import run_tests
from glen_bids.inference.followup import prediction
from glen_bids.inference.followup.crossfit import Folds, fold_scores
from glen_bids.inference.followup.robustness import block_effects
from glen_bids.inference.scores import effect_size, observe
from glen_bids.workers import Workers

R, TABLE = cohort(amount=0.6, n_nodes=20, module=range(6))
PATIENT = (TABLE["group"] == "patient").to_numpy()
LABELS = np.arange(40) % 4


def test_ridge_against_scikit_learn():
    own = problem(R, TABLE, "group + age")
    folds, edges = Folds.by(own.design, LABELS), R[:, *np.triu_indices(20, 1)]
    covariates = np.c_[np.ones(40), TABLE["age"]]

    def adjusted(values, rows):
        return values[rows] - covariates[rows] @ np.linalg.lstsq(covariates[rows], values[rows])[0]

    penalty = prediction._PENALTY * (adjusted(edges, slice(None)) ** 2).sum() / 38
    for k, [weights] in enumerate(prediction.ridge_weights(own.model, folds, own.workers)):
        y, x = (adjusted(each, k != LABELS) for each in (edges, 1.0 * PATIENT))
        expected = Ridge(penalty, fit_intercept=False).fit(y, x / np.linalg.norm(x)).coef_
        assert weights == pytest.approx(expected, abs=0.01 * np.abs(expected).max())


def test_auc_against_scikit_learn():
    scores = np.round(np.random.default_rng(0).normal(PATIENT), 1)
    found = prediction.assess_prediction(problem(R, TABLE).design, scores[:, None], "people")
    assert (found.measure, found.estimate) == ("AUC", pytest.approx(roc_auc_score(PATIENT, scores)))
    assert found.low < found.estimate < found.high


def first_folds_scores(matrices, table, model, method, found):
    [tested] = run_tests([problem(matrices, table, model, method=method, n_permutations=19)])
    folds = Folds.by(tested.method.problem.design, LABELS)
    own = folds.held_out(fold_scores(tested.method, found, folds), folds.design.nuisance)
    pattern = prediction.pattern_scores(tested.method.sets.evidence.model, folds, Workers(1))
    return own[LABELS == 0], pattern[LABELS == 0]


@pytest.mark.parametrize("method", ["adaptive", "paper", "nbs"])
@pytest.mark.parametrize("term", ["group", "site"])
def test_a_held_out_persons_label_has_no_part_in_their_score(term, method):
    matrices = correlations(1.0 * TABLE[term].isin(["patient", "west"]), 0, range(6), 20)
    found, changed = finding(matrices, TABLE, term, method=method).subnetworks[:1], TABLE.copy()
    changed.loc[[0, 20], term] = TABLE.loc[[20, 0], term].to_numpy()
    before, after = (
        first_folds_scores(matrices, t, f"{term} + age", method, found) for t in (TABLE, changed)
    )
    assert after[0] == pytest.approx(before[0], abs=1e-4)
    if term == "group":  # An F test's columns are one basis among many.
        assert after[1] == pytest.approx(before[1], abs=1e-3)


def test_a_persons_scans_are_held_out_together():
    design = problem(R, TABLE.assign(participant_id=np.arange(40) // 4), "site").design
    training = Folds.of_people(design, np.random.default_rng(0), 5).training
    assert (training.sum(axis=0) == 4).all()
    assert all(np.ptp(training[:, design.person == k], axis=1).max() == 0 for k in range(10))


def test_held_out_scores_follow_the_rows_and_rise_with_the_term():
    order = np.random.default_rng(0).permutation(40)
    result = run(R[order], TABLE.iloc[order], n_resamples=2)
    auc = roc_auc_score(PATIENT[order], result.held_out["pattern"])
    assert result.prediction.estimate == pytest.approx(auc)
    assert min(auc, roc_auc_score(PATIENT[order], result.held_out["subnetwork_1"])) > 0.9


def test_without_an_effect_prediction_is_at_chance():
    found = [
        run(*cohort(seed, 0, n_nodes=12), n_permutations=9, n_resamples=1).prediction
        for seed in range(15)
    ]
    assert np.mean([each.estimate for each in found]) == pytest.approx(0.5, abs=0.07)
    assert sum(each.low <= 0.5 <= each.high for each in found) >= 13


def test_an_effect_of_motion_alone_is_flagged():
    motion = np.sort(np.random.default_rng(0).gamma(2, 0.08, 60))
    matrices, options = correlations(3 * motion), {"no_motion_covariate": True, "n_resamples": 2}
    result = run(matrices, people(60).assign(mean_fd=motion), **options)
    assert set(result.significant[0].doubts) == {"low motion", "adjusted for motion"}
    assert "It does not survive" in result.summary()
    assert "Head motion is related to group" in result.summary()
    checks = result.robustness.query("subnetwork == 1").set_index("check")["effect_size"]
    assert min(checks["score and motion"], checks["map and motion's map"]) > 0.7


def test_a_true_effect_survives_a_difference_in_motion():
    motion = np.random.default_rng(0).uniform(0.05, 0.3, 40) + 0.06 * PATIENT
    result = run(R, TABLE.assign(mean_fd=motion), "group + age", n_resamples=2)
    pooled = smf.ols("m ~ group", TABLE.assign(m=motion)).fit().pvalues.iloc[1]
    assert result.motion_p == pytest.approx(pooled, rel=1e-3)
    checks = result.robustness.set_index("check")
    assert checks.loc[["no covariates", "low motion"], "holds"].tolist() == [True, True]
    assert (checks.loc["low motion", "n"], result.significant[0].doubts) == (20, ())


def test_a_one_sample_test_has_no_term_for_motion_to_follow():
    result = run(R, TABLE.assign(mean_fd=np.linspace(0.1, 0.3, 40)), "1", n_resamples=1)
    assert result.motion_p is None
    assert "Intercept" not in result.summary()


def test_the_effects_of_sites_against_statsmodels():
    scores = np.random.default_rng(0).normal(PATIENT * (1 + (TABLE["site"] == "west")))
    table = TABLE.assign(y=scores)
    apart, pooled = (smf.ols(f"y ~ site {each}", table).fit() for each in ("/ group", "+ group"))
    sites = block_effects(problem(R, TABLE, blocks="site").design, scores, 1)
    expected = apart.params.filter(like="patient") / np.sqrt(apart.scale)
    assert sites["effect_size"].tolist() == pytest.approx(expected.tolist())
    assert sites["p_heterogeneity"][0] == pytest.approx(apart.compare_f_test(pooled)[1])


def test_a_site_without_the_effect_stands_out():
    table = people(60)
    matrices = correlations(0.9 * (table["group"] == "patient") * (table["site"] != "west"))
    result = run(matrices, table, blocks="site", n_resamples=2)
    sites = result.sites.query("subnetwork == 1").set_index("block")
    assert sites["n"].tolist() == [20, 20, 20]
    assert sites["effect_low"].gt(0).tolist() == [True, True, False]
    assert sites["p_heterogeneity"].max() < 0.01
    assert result.block_prediction.estimate > 0.7


def test_an_unstable_subnetwork_has_a_wider_interval():
    result = run(*cohort(amount=0.29), n_resamples=25)
    [found] = result.significant
    stability, design = found.node_stability.mean(), problem(*cohort(amount=0.29)).design
    plain = effect_size(design, observe(design, result.held_out[["subnetwork_1"]].to_numpy())[:, 0])
    assert stability < 0.7
    width = (plain.high - plain.low) / np.sqrt(stability)
    assert found.effect.high - found.effect.low == pytest.approx(width, rel=1e-4)
