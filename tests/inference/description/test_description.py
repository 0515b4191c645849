"""The numbers that describe a finding, against statsmodels and scipy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from simulate import cohort, correlations, people, regions, run
from statsmodels.stats.oneway import anova_oneway

from glen_bids.inference.problem import Connectomes
from glen_bids.workers import Workers

R, TABLE = cohort(n_people=42)
TABLE = TABLE.assign(mean_fd=np.random.default_rng(0).random(42), year=2010 + TABLE["age"] / 10)
OPTIONS = {"no_motion_covariate": True, "atlas": regions()}
AGE = TABLE["age"].mean() + TABLE["age"].std() * np.array([-1, 1])


@pytest.fixture(scope="module")
def result():
    return run(R, TABLE, "group + age + sex", **OPTIONS)


def predicted(values, formula, cells, table=TABLE):
    """Return the model's mean prediction when everyone is given each cell's values in turn."""
    fit = smf.ols(f"y ~ {formula}", table.assign(y=values)).fit()
    return [fit.predict(table.assign(**cell)).mean() for cell in cells]


def each_of(**columns):
    grid = pd.MultiIndex.from_product(columns.values(), names=columns)
    return grid.to_frame(index=False).to_dict("records")


GROUPS = each_of(group=["control", "patient"])


@pytest.mark.parametrize(
    ("model", "test", "cells"),
    [
        ("group + age + sex", "group", GROUPS),
        ("site + age + group", "site", each_of(site=["north", "south", "west"])),
        ("age + group", "age", each_of(age=AGE)),
        ("group * age + sex", "group:age", each_of(group=["control", "patient"], age=AGE)),
        ("group * sex + age", "group:sex", each_of(group=["control", "patient"], sex=["F", "M"])),
        ("bs(age, 4) + group", "age", each_of(age=[30.5, 39.5, 50.4])),
    ],
)
def test_adjusted_means(model, test, cells):
    means = run(R, TABLE, model, test=test, n_permutations=9, **OPTIONS).global_effect.means
    if "bs" in model:
        cells = each_of(age=np.quantile(TABLE["age"].unique(), [0.1, 0.5, 0.9], method="nearest"))
        assert means["group"].tolist() == [f"age {cell['age']:g}" for cell in cells]
    overall = R[:, *np.triu_indices(30, 1)].mean(axis=1)
    assert means["mean"].tolist() == pytest.approx(predicted(overall, model, cells), abs=1e-6)


def test_values_that_agree_in_three_digits_are_told_apart():
    means = run(R, TABLE, "year", n_permutations=9, **OPTIONS).global_effect.means
    assert means["group"].tolist() == ["year 2013.1", "year 2014.8"]


def test_a_skewed_number_is_described_within_its_range():
    table = TABLE.assign(hand=np.where(np.arange(42) % 7, 1, -1) - np.arange(42) / 1000)
    means = run(R, table, "hand", **OPTIONS).global_effect.means
    cells = each_of(hand=[table["hand"].mean() - table["hand"].std(), table["hand"].max()])
    overall = R[:, *np.triu_indices(30, 1)].mean(axis=1)
    assert list(means["mean"]) == pytest.approx(predicted(overall, "hand", cells, table))


def test_a_subnetworks_means_are_in_r(result):
    [found] = result.significant
    expected = predicted(R[:, *found.edges.T].mean(axis=1), "group + age + sex", GROUPS)
    assert found.means["mean"].tolist() == pytest.approx(expected, abs=1e-6)
    assert f"mean r {expected[1]:.2f} in patient and {expected[0]:.2f} in" in result.summary()
    assert result.group_means["patient"] == pytest.approx(R[21:].mean(axis=0), abs=1e-6)


def test_a_missing_value_counts_as_its_edges_mean():
    edges = np.random.default_rng(0).normal(size=(3000, 190))
    edges[::7, :20] = edges[5, 100] = np.nan
    groups, filled = np.arange(190) % 4 - 1, pd.DataFrame(edges).fillna(pd.DataFrame(edges).mean())
    expected = filled.T.groupby(groups).mean().T.drop(columns=-1).to_numpy()
    data = Connectomes(edges, "other", np.ones(190, bool), np.zeros(20, int), Workers())
    assert data.means(groups) == pytest.approx(expected)


def test_paired_means_and_effects():
    table = TABLE.assign(participant_id=np.tile(range(21), 2))
    result = run(R, table, method="maxt", n_resamples=1, **OPTIONS)
    found = result.significant[0]
    before, after = found.scores.reshape(2, 21)
    assert found.means["mean"].tolist() == pytest.approx([before.mean(), after.mean()], abs=1e-6)
    assert result.effect == pytest.approx(R[21:].mean(axis=0) - R[:21].mean(axis=0), abs=1e-6)
    d_z = (after - before).mean() / (after - before).std(ddof=1)
    assert found.effect.naive == pytest.approx(d_z * (1 - 3 / 79), rel=1e-4)
    assert "paired d_z" in result.summary()


def test_raw_effects(result):
    slopes = smf.ols("y ~ group + age + sex", TABLE.assign(y=R[:, 2, 5])).fit().params
    assert result.effect[2, 5] == pytest.approx(slopes["group[T.patient]"], rel=1e-4)
    of_age = run(R, TABLE, "age + group + sex", n_permutations=9, **OPTIONS).effect[2, 5]
    assert of_age == pytest.approx(slopes["age"] * TABLE["age"].std(), rel=1e-4)


@pytest.mark.parametrize("term", ["group", "site"])
def test_the_sample_table(term):
    sample = run(R, TABLE, f"{term} + age + sex", n_permutations=9).sample
    p, groups = sample.groupby("variable")["p_value"].first(), TABLE.groupby(term)
    counts = pd.crosstab(TABLE[term], TABLE["sex"])
    assert p["sex"] == pytest.approx(stats.chi2_contingency(counts, correction=False).pvalue)
    assert sample.query("variable == 'sex'")["count"].tolist() == counts.to_numpy().ravel().tolist()
    assert sample.query("variable == 'n'")["count"].tolist() == groups.size().tolist()
    for name in ("age", "mean_fd"):
        assert p[name] == pytest.approx(anova_oneway(TABLE[name], TABLE[term]).pvalue)
        shown = sample.loc[sample["variable"] == name, ["mean", "sd"]].to_numpy()
        assert shown == pytest.approx(groups[name].agg(["mean", "std"]).to_numpy())


def test_the_sample_table_of_a_slope_counts_people_and_not_scans():
    sample = run(np.vstack([R, R]), pd.concat([TABLE, TABLE]), "age", n_permutations=9).sample
    rows = sample.set_index("variable")
    assert rows.loc["n", "count"] == 42
    expected = stats.pearsonr(TABLE["age"], TABLE["mean_fd"]).pvalue
    assert rows.loc["mean_fd", "p_value"] == pytest.approx(expected)


def test_systems_and_regions(result):
    systems = result.systems.set_index(["network_1", "network_2"])
    assert systems["statistic"].idxmax() == ("front", "front")
    assert (systems["n_edges"].sum(), systems["p_value"]["front", "front"]) == (435, 0.005)
    expected = predicted(R[:, :10, 20:].mean(axis=(1, 2)), "group + age + sex", GROUPS)
    row = systems.loc["back", "front"]
    assert [row["mean_control"], row["mean_patient"]] == pytest.approx(expected, abs=1e-6)
    assert row["effect"] == pytest.approx(expected[1] - expected[0], abs=1e-6)
    assert set(result.regions.nlargest(8, "statistic").index) == set(range(8))
    assert result.regions["p_value"].min() >= result.p_value
    assert "all front" in result.summary()
    assert "within front (p = 0.005)" in result.summary()


def test_the_table_and_the_summary_name_the_same_leading_regions(result):
    first, second, third = result.table()["leading_regions"][0].split(", ")
    assert f"led by {first}, {second} and {third}" in result.summary()
    assert first == f"area{(result.t[:8, :8] ** 2).sum(axis=0).argmax()}"


@pytest.mark.parametrize("method", ["adaptive", "nbs"])
def test_an_f_test_is_followed_by_its_pairs(method):
    table = people(45)
    matrices = correlations(0.9 * (table["site"] == "west"))
    result = run(matrices, table, "site + age", method=method)
    pairs = result.contrasts.set_index(["group", "reference"])
    assert pairs["significant"].to_dict() == {
        ("south", "north"): False,
        ("west", "north"): True,
        ("west", "south"): True,
    }
    assert pairs["p_value"].min() >= result.p_value
    assert "south and north do not differ" in result.summary()
    assert {"F", "t"} & set(result.edge_table()) == {"F"}
