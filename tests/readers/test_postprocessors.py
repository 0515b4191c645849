"""XCP-D's and giga_connectome's outputs, laid out as each version lays them out."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from datasets import tiny_atlas
from nilearn.connectome import ConnectivityMeasure

from glen_bids import InputError
from glen_bids.arrays import to_edges
from glen_bids.atlas.regions import CORTEX
from glen_bids.readers.atlases import as_atlas
from glen_bids.workers import Workers
from glen_bids.workflows.derivatives import from_derivatives

SPACE = "MNI152NLin2009cAsym"
NAMES = [f"region{k}" for k in range(1, 7)]
SIGNALS = [np.random.default_rng(k).standard_normal((30 + 20 * k, 6)) for k in range(3)]
Z = np.arctanh([to_edges(np.corrcoef(each.T)) for each in SIGNALS])


def write(root, name, table, **options):
    path = root / name.split("_")[0] / "func" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(table).to_csv(
        path, sep="," if name.endswith("csv") else "\t", **options or {"index": False}
    )
    (root / "participants.tsv").write_text("participant_id\tage\nsub-0\t1\nsub-1\t2\nsub-2\t3\n")
    return path


def study(root, atlas=None, **values):
    return from_derivatives(root, root.with_name("out"), values, atlas, Workers(1))


def xcpd(root, matrix, quality="desc-linc_qc.tsv", mark=""):
    names = [name + mark for name in NAMES]
    for k, signals in enumerate(SIGNALS):
        stem, r = f"sub-{k}{mark}_task-rest", pd.DataFrame(np.corrcoef(signals.T), names, names)
        write(root, f"{stem}_space-{SPACE}_{matrix}", r, index_label="Node")
        for run in (1, 2):
            row = {f"mean_fd{mark}": [k / 10 + run / 100], f"num_retained_volumes{mark}": 50 + k}
            write(root, f"{stem}_run-{run}_space-{SPACE}_{quality}", row)


LAYOUTS = {
    "root": ("atlas-A_measure-pearsoncorrelation_conmat.tsv", f"space-{SPACE}_atlas-A", "atlas-A"),
    "atlases": (
        "seg-A_stat-pearsoncorrelation_relmat.tsv",
        f"atlases/atlas-A/atlas-A_space-{SPACE}",
        "atlases/atlas-A/atlas-A",
    ),
    "sourcedata": (
        "atlas-A_stat-pearsoncorrelation_relmat.tsv",
        f"sourcedata/atlases/tpl-{SPACE}/tpl-{SPACE}_atlas-A_res-2",
        f"sourcedata/atlases/tpl-{SPACE}/tpl-{SPACE}_atlas-A",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_xcpd_with_its_atlas_motion_and_frames(tmp_path, layout):
    root, (matrix, image, table) = tmp_path / "in", LAYOUTS[layout]
    quality = "desc-linc_qc.csv" if layout == "root" else "desc-linc_qc.tsv"
    xcpd(root, matrix, quality, "_hash-e083b4a2" if layout == "sourcedata" else "")
    assert "gives no coordinates or overlays" in study(root).notes[1]
    (root / image).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(tiny_atlas(tmp_path), root / f"{image}_dseg.nii.gz")
    rows = {"index": range(1, 7), "label": NAMES, "network_label": ["Default"] * 5 + ["n/a"]}
    pd.DataFrame(rows).to_csv(root / f"{table}_dseg.tsv", sep="\t", index=False)
    read = study(root)
    assert read.edges == pytest.approx(Z, abs=1e-5)
    assert read.table["mean_fd"].astype(float).tolist() == pytest.approx([0.015, 0.115, 0.215])
    assert read.table["n_frames_kept"].astype(int).tolist() == [100, 102, 104]
    assert (read.atlas.names, read.atlas.coordinates[1, 0]) == (NAMES, 15)
    assert read.atlas.regions["network"].tolist() == ["default"] * 5 + ["other"]
    assert len(study(root, max_mean_fd=0.2).edges) == 2
    with pytest.raises(InputError, match="--min-seconds cannot be applied"):
        study(root, min_seconds=100)


def test_xcpds_full_matrices_are_taken_unless_told(tmp_path):
    for desc in ("", "_desc-26volumes"):
        xcpd(tmp_path / "in", f"seg-A_stat-pearsoncorrelation{desc}_relmat.tsv")
    assert study(tmp_path / "in").quality["n_frames_kept"].tolist() == [100, 102, 104]
    assert study(tmp_path / "in", denoise="26volumes").quality["n_frames_kept"].tolist() == [26] * 3


def test_two_sets_of_settings_are_never_pooled(tmp_path):
    for mark in ("_hash-a", "_hash-b"):
        xcpd(tmp_path / "in", "atlas-A_stat-pearsoncorrelation_relmat.tsv", mark=mark)
    with pytest.raises(InputError, match="different kinds") as refusal:
        study(tmp_path / "in")
    (tmp_path / "f.json").write_text(str(refusal.value).split("holds ")[1][:-1])
    assert len(study(tmp_path / "in", bids_filter_file=tmp_path / "f.json").edges) == 3


def giga(root, strategy, signals=SIGNALS, seg="Mine"):
    for k, own in enumerate(signals):
        stem, desc = f"sub-{k}_task-rest_run-01", f"desc-denoise{strategy}"
        shrunk = ConnectivityMeasure(kind="correlation").fit_transform([own])[0]
        write(root, f"{stem}_seg-{seg}_meas-PearsonCorrelation_{desc}_relmat.tsv", shrunk)
        path = write(root, f"{stem}_seg-{seg}_{desc}_timeseries.tsv", own)
        motion = json.dumps({"MeanFramewiseDisplacement": k / 10})
        path.with_name(f"{stem}_{desc}_timeseries.json").write_text(motion)
    return path


def test_gigas_strategies_stay_apart_and_are_unshrunk(tmp_path):
    root = tmp_path / "in"
    giga(root, "Scrubbing.5+gsr", [each * [0, 1, 1, 1, 1, 1] for each in SIGNALS])
    series = giga(root, "Scrubbing.2")
    with pytest.raises(InputError, match=r"--denoise from: Scrubbing.2, Scrubbing.5\+gsr"):
        study(root)
    read = study(root, denoise="scrubbing.2")
    assert read.edges == pytest.approx(Z, abs=1e-5)
    assert read.table["n_frames_kept"].astype(int).tolist() == [30, 50, 70]
    assert read.table["mean_fd"].astype(float).tolist() == [0, 0.1, 0.2]
    assert "(Scrubbing.2)" in read.notes[0]
    lost = np.isnan(study(root, denoise="scrubbing.5", global_signal=True).edges)
    assert (lost == (np.arange(15) < 5)).all()
    series.unlink()
    with pytest.raises(InputError, match="shrunk by an amount that follows the frames"):
        study(root, denoise="scrubbing.2")


def test_gigas_schaefer_atlas_gets_names_without_the_network(tmp_path):
    signals = np.random.default_rng(0).standard_normal((3, 9, 100))
    giga(tmp_path / "in", "Simple", signals, "Schaefer2018100Parcels7Networks")
    read = study(tmp_path / "in")
    assert read.atlas.regions.loc[0, ["name", "network"]].tolist() == [
        "7Networks_LH_Vis_1",
        "visual",
    ]
    assert "--atlas Schaefer2018:100Parcels7Networks" in read.notes[-1]


def test_an_fslr_atlas_gets_coordinates_from_templateflows_mesh(tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path))
    left, right = (
        nib.cifti2.BrainModelAxis.from_surface([0, 1], 32_492, each) for each in CORTEX.values()
    )
    labels = nib.cifti2.LabelAxis(["a"], [{k: (f"r{k}", (0, 0, 0, 1)) for k in (1, 2)}])
    image = nib.Cifti2Image(np.float32([[1, 1, 2, 2]]), (labels, left + right))
    assert "templateflow get fsLR" in as_atlas(image).notes[0]
    (tmp_path / "tpl-fsLR").mkdir()
    for side, x in (("L", -30), ("R", 30)):
        points = nib.gifti.GiftiDataArray(np.full((32_492, 3), x, np.float32), "pointset")
        name = f"tpl-fsLR/tpl-fsLR_den-32k_hemi-{side}_midthickness.surf.gii"
        nib.save(nib.GiftiImage(darrays=[points]), tmp_path / name)
    assert as_atlas(image).coordinates[:, 0].tolist() == [-30, 30]


def test_shrunk_matrices_alone_need_the_frames_to_adjust_for(tmp_path):
    giga(tmp_path / "in", "Simple").unlink()
    table = pd.read_table(path := tmp_path / "in/participants.tsv")
    table.assign(n_frames_kept=[30, 50, 70]).to_csv(path, sep="\t", index=False)
    read = study(tmp_path / "in", str(tiny_atlas(tmp_path)))
    assert "stay shrunk" in read.notes[1]
    assert (read.atlas.names, read.atlas.coordinates[1, 0]) == (NAMES, 15)
    with pytest.raises(InputError, match="column n_frames_kept"):
        study(tmp_path / "in", no_frames_covariate=True)
