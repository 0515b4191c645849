"""Derivatives that release 0.1.0 wrote.

The archive holds what it made of 24 simulated matrices (r.npy), in whose last twelve the first
four of ten regions share a signal: four analyses, `glen detect` and `glen replicate`.
"""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from datasets import contents, matrix, read, sidecar, tool

from glen_bids import load

ANALYSES = {"adaptive": "people", "f": "people", "paired": "pairs", "fdr": "people"}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", ANALYSES)
def test_an_analysis_opens_whole_and_saves_again(old, name, tmp_path):
    folder = old / f"out/group/model-{name}"
    stored, table = sidecar(folder, "*_subnetworks.json"), read(folder, "*_subnetworks.tsv")
    assert stored["FormatVersion"] == 1
    first = load(folder)
    for result in (first, load(first.save(tmp_path, no_report=name != "adaptive"))):
        assert result.summary().splitlines() == stored["Summary"]
        shared = table.drop(columns="direction_in_words")
        pd.testing.assert_frame_equal(result.table()[list(shared)], shared, check_dtype=False)
        assert result.t == pytest.approx(matrix(folder, "*_stat-t_relmat.tsv"), nan_ok=True)
        assert result.region_table()["name"][:4].tolist() == [f"area{k}" for k in range(4)]
        assert result.p_value == pytest.approx(table["p_value"].min())
        assert (result.design.within, result.design.rank) == (name == "paired", 1 + (name == "f"))
        if name == "fdr":
            corrected = result.p_corrected[*np.vstack([s.edges for s in result.subnetworks]).T]
            assert corrected == pytest.approx(read(folder, "*_edges.tsv")["p_corrected"].tolist())
        left_out = ["sub-06"] if name == "adaptive" else []
        assert result.exclusions["participant_id"].tolist() == left_out


@pytest.mark.parametrize("name", ANALYSES)
def test_an_analysis_scores_and_replicates(old, name, tmp_path):
    folder, matrices = old / f"out/group/model-{name}", old / "r.npy"
    assert tool("score", folder, matrices, tmp_path) == 0
    scores, stored = read(tmp_path, "*_scores.tsv"), read(folder, "*_scores.tsv")
    scores = scores.drop(5) if name == "adaptive" else scores
    assert np.corrcoef(scores["subnetwork_1"], stored["subnetwork_1"])[0, 1] > 0.99
    table = old / f"{ANALYSES[name]}.tsv"
    given = ["--matrices", matrices, "--participants", table]
    assert tool("replicate", folder, folder, tmp_path, *given) == 0
    assert read(tmp_path, "*_confirmation.tsv")["p_value"][0] == 0.01
    assert read(tmp_path, "*_overlap.tsv")["signed_agreement"][0] == 1


def test_detections_and_replications_open(old, tmp_path):
    assert load(old / "detected").subnetworks[0].nodes.tolist() == [0, 1, 2, 3]
    tables = load(old / "replicated")
    assert tables["confirmation"]["p_value"].tolist() == [0.01]
    assert tables["overlap"]["n_regions_shared"].tolist() == [4, 2, 1]
    assert tool("replicate", old / "detected", old / "out/group/model-adaptive", tmp_path) == 0
    assert read(tmp_path, "*_overlap.tsv")["edge_agreement"].tolist() == [1]


def test_a_new_analysis_leaves_the_old_ones_alone(old):
    before = contents(old / "out/group")
    options = "--model group --model-name fdr --n-permutations 19 --n-resamples 0 --no-report"
    assert tool("test", old / "r.npy", old / "people.tsv", old / "out", options) == 0
    assert contents(old / "out/group").items() > before.items()
