"""Python does what the commands do: fit, test, describe, save, load, score and plan."""

import json
from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd
import pytest
from datasets import contents, only, read, sidecar, tool
from simulate import cohort, edges_of, regions, run

from glen_bids import Finding, InputError, fit, glen, load, power
from glen_bids.inference.description.record import Statistics

SIZE = {"n_nodes": 18, "module": range(5), "n_people": 30}
R, TABLE = cohort(amount=1.5, **SIZE)
TABLE = TABLE.assign(mean_fd=np.random.default_rng(0).uniform(0.05, 0.3, 30).round(3))
TABLE.loc[4, "age"] = np.nan
NEW, _ = cohort(1, 1.5, **SIZE)
ATLAS = regions(18)
NAMES = list(ATLAS["name"])
QUICK = {"n_permutations": 99, "n_resamples": 2, "n_jobs": 1}
FLAGS = "--n-permutations 99 --n-resamples 2 --nprocs 1"


def assert_same(one, other, name):
    if is_dataclass(one):
        for each in fields(one):
            assert_same(getattr(one, each.name), getattr(other, each.name), f"{name}.{each.name}")
    elif isinstance(one, pd.DataFrame | pd.Series):
        one, other = (pd.DataFrame(each).reset_index(drop=True) for each in (one, other))
        assert one.shape == other.shape or one.empty == other.empty is True, name
        for (_, ours), (_, theirs) in zip(one.items(), other.items(), strict=not one.empty):
            assert_same(ours.dropna().tolist(), theirs.dropna().tolist(), f"{name}.{ours.name}")
    elif isinstance(one, dict):
        assert_same(sorted(one.items()), sorted(other.items()), name)
    elif isinstance(one, list | tuple):
        assert len(one) == len(other), name
        for pair in zip(one, other, strict=True):
            assert_same(*pair, name)
    elif one is None or isinstance(one, str):
        assert one == other, name
    else:
        assert other == pytest.approx(one, rel=1e-4, abs=1e-6, nan_ok=True), name


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    np.savez(folder / "m.npz", r=R, labels=NAMES, participant_id=list(TABLE["participant_id"]))
    TABLE.to_csv(folder / "p.tsv", sep="\t", index=False, na_rep="n/a")
    paths = folder / "m.npz", folder / "p.tsv", folder / "out"
    assert tool("test", *paths, "--model group+age --no-report", FLAGS) == 0
    return paths


def test_fit_test_describe_is_glen():
    fitted = fit(R, TABLE, "group + age", **QUICK)
    found, of_age = fitted.test(), fitted.test("age")
    assert (type(found), of_age.extent) == (Finding, "none")
    assert of_age.p_value == glen(R, TABLE, "group + age", "age", **QUICK).p_value
    described = fitted.describe()
    assert described.summary() == glen(R, TABLE, "group + age", **QUICK).summary()
    assert edges_of(described.significant[0]) == edges_of(found.significant[0])
    assert fitted.describe(model="site", compare=("west", "north")).design.n_people == 20
    with pytest.raises(InputError, match="belongs to the fit"):
        fitted.test(matrix_kind="other")


@pytest.mark.parametrize(
    ("table", "model", "options"),
    [
        (TABLE, "group + age", {"blocks": "site"}),
        (TABLE, "group", {"method": "maxt", "nonrandomness": True}),
        (TABLE.assign(arm=["a"] * 8 + ["b"] * 7 + ["c"] * 15), "arm", {}),
        (TABLE.assign(participant_id=np.tile(TABLE["participant_id"][:15], 2)), "group", {}),
        (TABLE.drop(columns="participant_id"), "age * sex", {"test": "age:sex"}),
    ],
    ids=["blocks", "edgewise", "three groups", "paired", "nothing found"],
)
def test_what_is_saved_loads_the_same(table, model, options, tmp_path):
    result = glen(R, table, model, atlas=ATLAS, **QUICK | options)
    result.save(tmp_path, no_report=True)
    loaded = load(tmp_path)
    for name in {each.name for each in fields(Statistics)} - {"scorer", "edge_p", "mean_p"}:
        assert_same(getattr(result, name), getattr(loaded, name), name)
    assert_same(result.table(), loaded.table(), "table")
    assert_same(result.exclusions, loaded.exclusions, "exclusions")
    assert loaded.summary() == result.summary()
    assert loaded.score(NEW, n_jobs=1) == pytest.approx(result.score(NEW, n_jobs=1), abs=1e-5)


def test_save_writes_the_commands_files(files, tmp_path):
    glen(files[0], TABLE, "group+age", **QUICK).save(tmp_path, no_report=True)
    ours, theirs = contents(tmp_path), contents(files[2])
    assert set(ours) == set(theirs)
    different = {name for name in ours if ours[name] != theirs[name]}
    assert {name for name in different if "/." not in name and name[0] != "."} == {
        str(only(tmp_path, "*_subnetworks.json").relative_to(tmp_path))
    }
    one, other = (sidecar(each, "*_subnetworks.json") for each in (tmp_path, files[2]))
    assert {key for key in other if one.get(key) != other[key]} == {"Command", "Sources"}


def test_a_later_format_is_refused(files, tmp_path):
    load(files[2]).save(tmp_path, no_report=True)
    path = only(tmp_path, "*_subnetworks.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"FormatVersion": 99}))
    with pytest.raises(InputError, match="later release"):
        load(tmp_path)


def test_a_notebook_shows_names_as_text():
    atlas = ATLAS.assign(name=[f"<b>{k}" for k in range(18)])
    page = run(R, TABLE, atlas=atlas)._repr_html_()
    assert "<table" in page
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


@pytest.mark.parametrize("method", ["adaptive", "nbs"])
@pytest.mark.parametrize(("reference", "sign"), [("control", 1), ("patient", -1)])
def test_scores_rise_with_the_term_whoever_else_is_scored(method, reference, sign):
    result = run(R, TABLE, method=method, reference=reference)
    scores = result.score(NEW, n_jobs=1)
    assert scores.shape == (30, len(result.significant))
    assert (sign * scores[15:].mean(axis=0) > sign * scores[:15].mean(axis=0)).all()
    assert result.score(NEW[3:4], n_jobs=1) == pytest.approx(scores[3:4], abs=1e-5)


def test_glen_score_joins_regions_by_name(files, tmp_path):
    order, ids = np.random.default_rng(0).permutation(18), [f"sub-n{k}" for k in range(30)]
    moved = NEW[:, order][:, :, order]
    moved[7] *= 1000
    np.savez(tmp_path / "new.npz", r=moved, labels=np.array(NAMES)[order], participant_id=ids)
    assert tool("score", files[2], tmp_path / "new.npz", tmp_path / "out") == 0
    table, expected = read(tmp_path, "*_scores.tsv"), load(files[2]).score(NEW, n_jobs=1)[:, 0]
    expected[7] = np.nan
    assert table["participant_id"].tolist() == ids
    assert table["subnetwork_1"].to_numpy() == pytest.approx(expected, abs=1e-4, nan_ok=True)
    with pytest.raises(InputError, match="17 regions"):
        load(files[2]).score(NEW[:, 1:, 1:])


def test_values_of_another_kind_are_not_scored():
    result = run(R, TABLE)
    with pytest.raises(InputError, match="correlations"):
        result.score(np.rint(100 * NEW**2))


def test_glen_replicate_joins_regions_by_name(files, tmp_path):
    order = np.random.default_rng(0).permutation(18)
    np.savez(tmp_path / "m.npz", r=NEW[:, order][:, :, order], labels=np.array(NAMES)[order])
    options = "--model group --reference patient --no-report"
    assert tool("test", tmp_path / "m.npz", files[1], tmp_path / "b", options, FLAGS) == 0
    given = ["--matrices", tmp_path / "m.npz", "--participants", files[1]]
    assert tool("replicate", files[2], tmp_path / "b", tmp_path / "c", *given) == 0
    tables = load(tmp_path / "c")
    assert tables["overlap"]["signed_agreement"][0] == 1
    assert tables["confirmation"].loc[0, ["direction", "p_value"]].tolist() == [-1, 0.01]


def test_power_agrees_with_new_samples(tmp_path):
    matrices, table = cohort(0, 0.3, n_nodes=18, module=range(5), n_people=160)
    np.save(tmp_path / "m.npy", matrices)
    table.to_csv(tmp_path / "p.csv", index=False)
    options = "--model group --sizes 10 40 400 --n-permutations 199 --nprocs 1"
    assert tool("power", tmp_path / "m.npy", tmp_path / "p.csv", tmp_path / "out", options) == 0
    curve = read(tmp_path, "*_power.tsv").set_index("n")
    assert only(tmp_path, "*_power.svg").stat().st_size
    assert all(curve[name].is_monotonic_increasing for name in curve)
    assert (curve["confirmation"] >= curve["discovery"]).all()
    assert curve["discovery"][10] < 0.3 < 0.95 < curve["discovery"][400]
    fresh = [cohort(seed, 0.3, n_nodes=18, module=range(5)) for seed in range(1, 21)]
    found = np.mean([fit(*each, "group", **QUICK).test().p_value <= 0.05 for each in fresh])
    assert curve["discovery"][40] == pytest.approx(found, abs=0.25)


def test_a_pilot_without_an_effect_promises_nothing():
    planned = power(*cohort(amount=0, **SIZE), "group", sizes=[60], n_permutations=99, n_jobs=1)
    assert "no significant effect of group" in str(planned)
    assert "takes about" not in str(planned)
    assert planned.pilot_p > 0.05


def test_a_planted_effect_is_easier_the_stronger_it_is():
    options = {"plant_regions": 5, "sizes": [40], "n_permutations": 99, "n_jobs": 1}
    weak, strong = (
        power(*cohort(amount=0, **SIZE), plant=each, **options).table["discovery"][0]
        for each in (0.02, 1)
    )
    assert weak < 0.3 < 0.9 < strong
