"""The methods text says what ran, and nothing else."""

import re
from dataclasses import replace

import pytest
from datasets import only
from simulate import run, study

from glen_bids.options.methods import METHODS, MethodEntry
from glen_bids.report.methods import methods_text


def text_of(result):
    return " ".join(methods_text(result)[0])


@pytest.fixture(scope="module")
def result():
    return run(*study(), n_permutations=99)


@pytest.mark.parametrize(
    ("model", "options", "present", "absent"),
    [
        ("group", {}, ["no covariates", "two-sided", "Archakov", "control, n = 20"], ["adjust"]),
        (
            "site",
            {"method": "nbs"},
            ["F test with 2 and 37", "west, n = 13", "Freedman"],
            ["sided"],
        ),
        ("group + age", {"blocks": "site"}, ["adjusting for age and site"], ["C("]),
        ("group", {"method": "fdr", "tail": "lower"}, ["one-sided", "Benjamini"], ["family-wise"]),
        ("1", {"method": "maxt"}, ["against zero", "19 random sign flips"], ["Intercept"]),
        ("group", {"where": "age > 30"}, ["restricted to age > 30", "left out"], []),
    ],
)
def test_designs(model, options, present, absent):
    text = text_of(run(*study(n_nodes=12), model, n_permutations=19, **options))
    assert [words for words in present if words not in text] == []
    assert [words for words in absent if words in text] == []


@pytest.mark.parametrize("method", METHODS)
def test_every_citation_has_its_reference(result, method):
    settings = replace(result.settings, method=method, threshold=3.1 if method == "nbs" else None)
    paragraphs, references = methods_text(replace(result, settings=settings))
    cited = re.findall(r"\((\w+) (?:et al.|and \w+), (\d{4})\)", " ".join(paragraphs))
    assert set(cited) == {re.match(r"(\w+).*?\((\d{4})\)", each).groups() for each in references}


def test_a_switch_changes_the_sentence(result):
    fixed = replace(result, settings=replace(result.settings, method="paper"))
    assert "lambda0 = 0.5" in text_of(fixed)
    tuned = text_of(replace(fixed, settings=replace(fixed.settings, tune=True)))
    assert "chosen by likelihood" in tuned
    assert "lambda0 =" not in tuned


def test_a_new_method_and_a_new_recipe_need_no_edit(result, monkeypatch):
    entry = MethodEntry("", "", "edges were weighed at {alpha}.", transformed=True)
    monkeypatch.setitem(METHODS, "adaptive", entry)
    recipe = replace(result.recipe, shrinkage=0.35, whiten=False)
    text = text_of(replace(result, recipe=recipe, nulls=[result.nulls[0][:77]]))
    assert re.search(r"identity by 0\.35.* edges were weighed at 0\.05\..* in 77 ", text)
    assert "whitened" not in text


def test_the_demo(demo):
    text = only(demo, "*_report.html").read_text().split('id="methods"')[1]
    for words in (
        "24 motion terms",
        "AAL90 atlas (Tzourio-Mazoyer et al., 2002)",
        "rests on 150 frames",
        "adjusting for age, sex and head motion",
        "10,000 permutations",
        "doi:10.1101/758490",
    ):
        assert words in text
