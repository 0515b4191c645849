"""What holds for any data: order changes nothing, and the words agree with the numbers."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulate import correlations, people, regions, run

seeds, methods = st.integers(0, 1000), st.sampled_from(["adaptive", "paper", "nbs", "maxt"])
ATLAS = regions(24)


def named(result):
    edges = result.edge_table().query("significant")
    pairs = edges.set_index(pd.Index(map("-".join, np.sort(edges[["name_1", "name_2"]]))))
    return (
        pairs[["subnetwork", "t", "stability"]].sort_index(),
        result.table().query("significant"),
        result.regions.set_index("name")[["statistic", "p_value"]].sort_index(),
        result.systems,
        result.robustness,
    )


@settings(max_examples=8)
@given(seeds, methods)
def test_the_order_of_regions_and_people_changes_no_named_result(seed, method):
    table, rng = people(30, seed), np.random.default_rng(seed)
    matrices = correlations(0.9 * (table["group"] == "patient"), seed, range(7, 13), 24)
    rows, nodes = rng.permutation(30), rng.permutation(24)
    options = {"model": "group + age", "method": method, "n_permutations": 99, "n_resamples": 2}
    first = run(matrices, table, atlas=ATLAS, **options)
    second = run(
        matrices[np.ix_(rows, nodes, nodes)], table.iloc[rows], atlas=ATLAS.iloc[nodes], **options
    )
    for one, other in zip(named(first), named(second), strict=True):
        pd.testing.assert_frame_equal(one, other, atol=2e-3)
    assert first.summary() == second.summary()


CLAIM = re.compile(
    r"(higher|lower) (?:in (\w+) than in (\w+)|at higher age)(?: on \d+ edges?)?, with mean r "
    r"(\S+) (?:in (\w+)|at age \S+) and (\S+) (?:in \w+|at age [\d.]+)(, a \w+ anticorrelation)?"
)


@settings(max_examples=20)
@given(
    seeds,
    methods,
    st.sampled_from(["group + age", "age + sex"]),
    st.sampled_from([0, 0.4, 1.0]),
    st.sampled_from([6, 24]),
    st.booleans(),
)
def test_no_sentence_contradicts_its_numbers(seed, method, model, amount, size, falls):
    table = people(30, seed)
    has = table["group"] == "patient" if "group" in model else table["age"] > 40
    matrices = correlations(amount * (has != falls), seed, range(size), 24)
    signs = np.where(np.arange(24) < seed % 4, -1, 1)  # These regions are anticorrelated.
    options = {"method": method, "n_permutations": 99, "n_resamples": 2, "atlas": ATLAS}
    result = run(matrices * np.outer(signs, signs), table, model, **options)
    text, significant = result.summary(), result.p_value <= 0.05
    assert significant == (result.extent != "none") == ("is not significantly" not in text)
    assert significant or not result.significant
    assert ("no significant shift" in text) == (result.global_effect.p_value > 0.05)
    claims = CLAIM.findall(text)
    assert len(claims) == text.count("with mean r") >= len(result.significant[:10])
    for word, subject, _, first, group, second, note in claims:
        rise = float(first) - float(second) if subject else float(second) - float(first)
        assert (group, np.sign(rise)) == (subject, 1 if word == "higher" else -1)
        assert not note or ("weaker" in note) == (rise > 0)
    for each in result.significant[:10]:
        assert each.effect.low <= each.effect.estimate <= each.effect.high
        assert each.effect.estimate * each.direction >= 0
        assert each.p_value >= result.p_value
    assert not re.search(r"\bnan\b|\binf\b|-0\.0+\b|None", text)


@pytest.mark.parametrize("tail", ["higher", "lower"])
def test_a_one_sided_answer_says_which_side_was_tested(tail):
    table = people(30)
    matrices = correlations(1.0 * (table["group"] == "patient"), 0, range(24), 24)
    verdict = "" if tail == "higher" else "not significantly "
    expected = f"Connectivity is {verdict}{tail} in patient than in control (one-sided, corrected p"
    assert expected in run(matrices, table, tail=tail).summary()
