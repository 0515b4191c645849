import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from datasets import N_FRAMES, QUICK, SPACE, app, contents, matrix, only, read, sidecar, write_run

from glen_bids.arrays import to_edges
from glen_bids.readers import fmriprep
from glen_bids.simulation.demo import simulate_confounds


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def names(folder):
    return sorted(path.name.split("_atlas")[0] for path in folder.glob("sub-*/**/*_relmat.tsv"))


@pytest.mark.parametrize(
    "inner", ["", "fmriprep", "derivatives/fmriprep", "derivatives/prep-20/fmriprep"]
)
def test_layouts(source, out, inner):
    write_run(source / inner, table="regressors", ending=".nii")
    before = contents(source)
    assert app(source, out, "participant --participant_label sub-01") == 0
    assert only(out, "*_relmat.tsv") == (
        out / f"sub-01/func/sub-01_task-rest_space-{SPACE}_atlas-AAL90_"
        "stat-pearsoncorrelation_desc-simple_relmat.tsv"
    )
    assert contents(source) == before


def test_sessions_runs_and_tasks(source, out):
    for rest in ("a_task-rest_run-1", "a_task-rest_run-2", "a_task-nback", "b_task-rest"):
        write_run(source, f"sub-01_ses-{rest}")
    assert app(source, out, "participant --task rest") == 0
    assert len(names(out)) == 4
    runs = [matrix(out, f"*run-{k}*_relmat.tsv") for k in (1, 2)]
    assert matrix(out, "*ses-a_task-rest_space*_relmat.tsv") == pytest.approx(np.mean(runs, axis=0))
    for uri in sidecar(out, "*ses-a_task-rest_space*_relmat.json")["Sources"]:
        assert (out / uri.removeprefix("bids::")).exists()
    for uri in sidecar(out, "*run-1*_relmat.json")["Sources"]:
        assert (source / uri.removeprefix("bids:source:")).exists()


def test_one_space_and_resolution_is_used(source, out):
    for space in ("T1w", "MNI152NLin2009cAsym", f"{SPACE}_res-1", f"{SPACE}_res-02"):
        write_run(source, space=space)
    assert app(source, out, "participant") == 0
    assert names(out) == [f"sub-01_task-rest_space-{SPACE}_res-02"]
    assert app(source, out / "other", "participant --space MNI152NLin2009cAsym") == 0
    assert names(out / "other") == ["sub-01_task-rest_space-MNI152NLin2009cAsym"]


def test_single_echoes_are_passed_over(source, out):
    path = write_run(source)
    for echo in (1, 2):
        shutil.copy(path, path.with_name(f"sub-01_task-rest_echo-{echo}_desc-preproc_bold.nii.gz"))
    assert app(source, out, "participant") == 0
    assert len(names(out)) == 1


def test_a_filter_file(source, out, tmp_path):
    for name in ("task-rest_acq-a", "task-rest_acq-b", "task-rest"):
        write_run(source, f"sub-01_{name}")
    for k, (value, kept) in enumerate({"b": "_acq-b", None: ""}.items()):
        (tmp_path / "f.json").write_text(json.dumps({"t1w": {}, "bold": {"acquisition": value}}))
        assert app(source, out / str(k), "participant --bids-filter-file", tmp_path / "f.json") == 0
        assert names(out / str(k)) == [f"sub-01_task-rest{kept}_space-{SPACE}"]


def test_ica_aroma_reads_its_own_image(source, out, capsys):
    write_run(source)
    assert app(source, out, "participant --denoise ica_aroma") == 1
    assert "--use-aroma" in capsys.readouterr().err
    write_run(source, desc="smoothAROMAnonaggr")
    assert app(source, out, "participant --denoise ica_aroma --global-signal") == 0
    made = sidecar(out, "*icaAromaGSR_relmat.json")
    assert "smoothAROMAnonaggr" in made["Sources"][0]
    assert made["Regressors"][:3] == ["csf", "white_matter", "global_signal"]


def test_datalad_links(source, out, capsys):
    images = [write_run(source, f"sub-0{k}_task-rest") for k in (1, 2)]
    (annex := source / ".git/annex").mkdir(parents=True)
    for k, path in enumerate(images):
        path.symlink_to(os.path.relpath(path.rename(annex / f"MD5E-s{k}.nii.gz"), path.parent))
    images[1].resolve().unlink()
    assert app(source, out, "participant") == 1
    assert f"datalad get {images[1]}" in capsys.readouterr().err
    images[0].resolve().unlink()
    app(source, out, "participant")
    assert len(names(out)) == 1


def test_every_missing_file_is_listed_at_once(source, out, capsys):
    for k in (1, 2):
        write_run(source, f"sub-01_task-rest_run-{k}")
    write_run(source, "sub-01_task-other")
    for path in source.glob("**/*rest*confounds*"):
        path.unlink()
    assert app(source, out, "participant --task rest") == 1
    assert capsys.readouterr().err.count("no confounds table") == 2
    assert not out.exists()


@pytest.mark.parametrize(
    ("changes", "flags", "reason"),
    [
        ({"framewise_displacement": 0.8}, "", "too much motion: mean FD is 0.80"),
        (
            {"std_dvars": np.arange(N_FRAMES) / 10},
            "--denoise scrubbing",
            "too little data: 16 of 70",
        ),
        ({}, "--band-pass 0.01 0.08", "too few degrees of freedom"),
    ],
)
def test_unfit_runs_are_left_out_with_the_reason(source, out, capsys, changes, flags, reason):
    write_run(
        source, confounds=simulate_confounds(np.random.default_rng(0), N_FRAMES).assign(**changes)
    )
    assert app(source, out, "participant", flags) == 0
    assert reason in capsys.readouterr().err
    assert reason in read(out, "*_qc.tsv")["reason"][0]
    assert not names(out)


def test_a_rerun_redoes_only_what_changed(source, out, capsys):
    for k in (1, 2):
        write_run(source, f"sub-01_task-rest_run-{k}")

    def rerun(flags=""):
        assert app(source, out, "participant", flags) == 0
        return capsys.readouterr().out

    assert "2 done" in rerun()
    stamps = {path: path.stat().st_mtime_ns for path in out.rglob("*.*")}
    assert "0 done, 2 up to date" in rerun()
    assert stamps == {path: path.stat().st_mtime_ns for path in out.rglob("*.*")}
    before = matrix(out, "*rest_space*_relmat.tsv")
    write_run(
        source, "sub-01_task-rest_run-2", signals=np.random.default_rng(0).random((N_FRAMES, 116))
    )
    assert "1 done, 1 up to date" in rerun()
    assert matrix(out, "*rest_space*_relmat.tsv") != pytest.approx(before)
    only(out, "*run-1*_timeseries.tsv").unlink()
    assert "1 done, 1 up to date" in rerun()
    assert "2 done" in rerun("--confounds std_dvars")


@pytest.mark.parametrize(
    ("folder", "flags", "message"),
    [
        ("nowhere", "", "does not exist"),
        ("in/sub-01", "", "is inside the fMRIPrep folder"),
        ("in", "--task movie", "No run in .* matches task"),
        ("in", "--participant-label 07", "has no sub-07. It has sub-01"),
        ("in", "--space T1w", "No run is in the space T1w"),
        ("in", "--denoise simpel", "denoise must be one of"),
        ("in", "--band-pass 0.1 0.01", "low frequency first"),
        ("in", "--atlas Nowhere", "templateflow ls"),
    ],
)
def test_bad_requests_write_nothing(source, out, capsys, folder, flags, message):
    write_run(source)
    assert app(source.parent / folder, out, "participant", flags) == 1
    assert pd.Series(capsys.readouterr().err).str.contains(message)[0]
    assert not out.exists()


def test_old_fmriprep_is_refused_by_name(source, out, capsys):
    (source / "sub-01/func").mkdir(parents=True)
    (source / "sub-01/func/sub-01_task-rest_bold_space-MNI152NLin2009cAsym_preproc.nii.gz").touch()
    assert app(source, out, "participant") == 1
    assert "before 1.2" in capsys.readouterr().err


def test_the_input_is_never_the_output(source, capsys):
    write_run(source)
    assert app(source, source / "sub-01", "participant") == 1
    assert "never written to" in capsys.readouterr().err


@pytest.mark.parametrize("dataset", ["v1.5.3*", "v24*", "names_ds000001", "names_ds000228"])
def test_real_file_listings(data, source, dataset):
    [listing] = data.glob(f"fmriprep/{dataset}/file_listing.txt")
    for name in listing.read_text().split():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text("{}")
    subject = fmriprep.find_subjects(fmriprep.find_root(source), ())[0]
    offered = fmriprep.find_runs((source, {}, "preproc"), subject)
    runs, lacking = fmriprep.one_of_each(offered, *fmriprep.spaces_by_preference(offered)[0])
    assert len(runs) == len(list(source.glob(f"{subject}/func/*confounds*.tsv"))) - len(lacking) > 0
    for run in runs:
        assert run.confounds.name.startswith(f"{run.name}_desc")
        assert run.mask.name == run.images[0].name.replace("preproc_bold", "brain_mask")


def test_real_signals_come_back_through_both_levels(data, source, out):
    stored = dict(np.load(data / "cni_aal116/timeseries.npz"))
    table = pd.read_csv(data / "cni_aal116/participants.tsv", sep="\t")
    table = table[table["group"].isin(["ADHD", "Control"])][:12]
    real = pd.read_csv(min(data.glob("fmriprep/v21*/**/*confounds*.tsv")), sep="\t")
    for k, name in table["participant_id"].items():
        signals = stored["timeseries"][slice(*stored["offsets"][k : k + 2])]
        confounds = real[k : k + len(signals)]
        write_run(source, f"{name}_task-rest", signals=signals, confounds=confounds, tr=2.5)
    table.to_csv(source / "participants.tsv", sep="\t", index=False)
    assert app(source, out, "participant --atlas AAL116 --denoise none") == 0
    edges = np.load(data / "cni_aal116/edges.npz")["edges"]
    for k, name in table["participant_id"].items():
        assert to_edges(matrix(out / name)) == pytest.approx(edges[k], abs=1e-4)
    assert app(source, out, "participant") == 0
    assert app(source, out, "group --model 'group + age' --atlas AAL90", QUICK) == 0
    assert sidecar(out, "*_subnetworks.json")["People"] == 12
