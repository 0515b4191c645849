"""The demo's outputs, as other programs see them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from datasets import aal, only, read, sidecar
from nilearn.datasets import load_fsaverage

from glen_bids.inference.results import Subnetwork
from glen_bids.simulation.demo import PLANTED
from glen_bids.writers.files import commit
from glen_bids.writers.overlays import overlay_files
from glen_bids.writers.place import Place


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def test_the_planted_regions_are_found(demo):
    [found] = read(demo, "*_subnetworks.tsv").query("significant").itertuples()
    assert (found.n_edges, found.direction_in_words) == (210, "lower in patient than in control")
    assert set(read(demo, "*_regions.tsv").query("significant")["name"]) == set(PLANTED)
    assert len(read(demo, "*_null.tsv")) == 10_000
    scores = read(demo, "*_scores.tsv").groupby("diagnosis")["subnetwork_1"].mean()
    assert scores["patient"] < scores["control"]
    made = sidecar(demo, "*_subnetworks.json")
    assert (made["Settings"]["seed"], made["Covariates"]) == (0, ["age", "sex", "mean_fd"])


def test_the_validator_has_nothing_to_say(demo):
    command = [Path(sys.executable).with_name("bids-validator-deno"), demo / "glen", "--json"]
    environment = os.environ | {"DENO_NO_UPDATE_CHECK": "1", "DENO_DIR": str(demo.parent / "deno")}
    done = subprocess.run([*command, "--max-rows", "-1"], capture_output=True, env=environment)
    assert json.loads(done.stdout)["issues"]["issues"] == []


def test_every_table_has_a_sidecar_whose_sources_exist(demo):
    roots = {"": demo / "glen", "source": demo / "fmriprep"}
    for table in demo.glob("glen/**/*.tsv"):
        for uri in json.loads(table.with_suffix(".json").read_text()).get("Sources", []):
            _, dataset, path = uri.split(":")
            assert (roots[dataset] / path).exists()


def test_workbench_reads_the_surfaces(demo):
    files = sorted(demo.glob("glen/**/*.gii"))
    assert len(files) == 4
    for path in files:
        text = subprocess.check_output(
            [program("wb_command"), "-file-information", path], text=True
        )
        assert ("CortexLeft" if "hemi-L" in path.name else "CortexRight") in text
        assert ("subnetwork 1" in text) == ("label" in path.name)


def test_left_regions_land_on_the_left(tmp_path):
    nodes = sorted(map(aal().names.index, ["Precentral_L", "Precuneus_L", "Supp_Motor_Area_L"]))
    found = Subnetwork(np.array([nodes[:2], nodes[1:]]), 1, "component", 1.0)
    commit(
        overlay_files(Place(tmp_path, "m", "rest", "AAL90"), aal(), [found], np.ones((90, 90)), {})
    )
    for pattern in ("*_dseg.nii.gz", "*_statmap.nii.gz"):
        image = nib.load(only(tmp_path, pattern))
        x = nib.affines.apply_affine(image.affine, np.argwhere(image.dataobj))[:, 0]
        assert (x < 0).mean() > 0.9
    left = load_fsaverage()["pial"].parts["left"].coordinates
    for ending in ("label.gii", "func.gii"):
        values = {
            side: nib.load(only(tmp_path, f"*hemi-{side}*{ending}")).agg_data() for side in "LR"
        }
        assert not values["R"].any()
        for centre in aal().coordinates[nodes]:
            assert np.linalg.norm(left[values["L"] > 0] - centre, axis=1).min() < 5
    assert (np.loadtxt(only(tmp_path, "*.node"), usecols=0) < 0).all()
    assert np.loadtxt(only(tmp_path, "*.edge")).tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
