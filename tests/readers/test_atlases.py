"""Users' atlases, and data on surfaces."""

import json
import shutil
import subprocess

import nibabel as nib
import numpy as np
import pytest
from datasets import AFFINE, N_FRAMES, SPACE, aal, app, labels, only, read, write_run
from simulate import people

from glen_bids.atlas.regions import CORTEX
from glen_bids.readers import images
from glen_bids.readers.atlases import read_atlas
from glen_bids.writers.images import label_gifti

SIGNALS = 100 + np.random.default_rng(0).standard_normal((N_FRAMES, 116))


def own_atlas(path, table="index\tname\n40\tfar\n7\tnear\n9\tnowhere\n", shift=0):
    codes = np.select([labels() == 1, labels() == 2], [7, 40]).astype(np.int16)
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(codes, AFFINE + np.eye(4, k=3) * shift), path)
    path.with_name(path.name.replace(".nii.gz", ".tsv")).write_text(table)
    return path


def run(tmp_path, *flags):
    return app(tmp_path / "in", tmp_path / "out", "participant --denoise none --atlas", *flags)


def test_aal():
    atlas = aal("AAL116")
    assert (len(aal().names), len(atlas.names), atlas.names[89]) == (90, 116, "Temporal_Inf_R")
    sides = atlas.regions[atlas.regions["name"].str.contains("_[LR]$")]
    assert ((sides["x"] < 0) == sides["name"].str.endswith("_L")).all()


def test_several_atlases_take_one_pass(tmp_path, monkeypatch):
    write_run(tmp_path / "in", signals=SIGNALS)
    frames, volumes = [], images._volumes
    monkeypatch.setattr(images, "_volumes", lambda *a: (frames.append(1) or v for v in volumes(*a)))
    assert run(tmp_path, "AAL90 AAL116", own_atlas(tmp_path / "my atlas.nii.gz")) == 0
    assert N_FRAMES <= len(frames) < N_FRAMES + 5
    series = read(tmp_path / "out", "*atlas-myAtlas*_timeseries.tsv")
    assert list(series) == ["far", "near", "nowhere"]
    assert series[["near", "far"]].to_numpy() == pytest.approx(SIGNALS[:, :2])
    assert series["nowhere"].isna().all()


@pytest.mark.parametrize(
    ("name", "space", "shift", "message"),
    [
        ("space-MNIInfant_dseg", SPACE, 0, "is in the space MNIInfant"),
        ("mine", "T1w", 0, "taken to be in adult MNI space"),
        ("mine", SPACE, 200, "not in one space"),
    ],
)
def test_an_atlas_in_the_wrong_space(tmp_path, capsys, name, space, shift, message):
    write_run(tmp_path / "in", space=space)
    assert run(tmp_path, own_atlas(tmp_path / f"{name}.nii.gz", shift=shift)) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out/**/*_relmat.tsv"))


def test_templateflow(tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "tf"))
    name = f"tf/tpl-{SPACE}/tpl-{SPACE}_res-0{{}}_atlas-Schaefer2018"
    name += "_desc-100Parcels7Networks_dseg.nii.gz"
    image = own_atlas(tmp_path / name.format(2))
    only(tmp_path, "*.tsv").rename(image.with_name(image.name.replace("_res-02", "")[:-6] + "tsv"))
    (tmp_path / name.format(1)).touch()
    write_run(tmp_path / "in", signals=SIGNALS)
    assert run(tmp_path, "Schaefer2018") == 0
    series = read(tmp_path / "out", "*atlas-Schaefer100x7_*_timeseries.tsv")
    assert series["near"].to_numpy() == pytest.approx(SIGNALS[:, 0])


@pytest.mark.parametrize(
    ("image", "table", "count", "first"),
    [
        ("AAL.nii", None, 116, "Precentral_L"),
        ("AAL.nii", "ROI_MNI_V4.txt", 116, "Precentral_L"),
        ("AAL3v1.nii.gz", None, 170, "Precentral_L"),
        (
            "Schaefer2018_400Parcels_7Networks_order_FSLMNI152_2mm.nii.gz",
            None,
            400,
            "7Networks_LH_Vis_1",
        ),
    ],
)
def test_real_atlases(data, image, table, count, first):
    atlas = read_atlas(data / "atlases" / image, table and data / "atlases" / table)
    assert (len(atlas.names), atlas.names[0]) == (count, first)
    assert atlas.coordinates[0, 0] < 0


def test_a_real_dtseries_and_dlabel(data, tmp_path):
    (folder := tmp_path / "in/sub-01/func").mkdir(parents=True)
    path = folder / "sub-01_task-rest_space-fsLR_den-91k_bold.dtseries.nii"
    shutil.copy(only(data / "cifti", "*.nii"), path)
    (folder / "sub-01_task-rest_space-fsLR_den-91k_bold.json").write_text('{"RepetitionTime": 2}')
    dlabel = only(data / "atlases", "*.dlabel.nii")
    assert run(tmp_path, dlabel, "--min-seconds 0") == 0
    image, series = nib.load(path), read(tmp_path / "out", "*_timeseries.tsv")
    axis, values = image.header.get_axis(1), image.get_fdata()
    right = axis.name == CORTEX["R"]
    own = values[:, right][:, read_atlas(dlabel).surfaces["R"][axis.vertex[right]] == 100]
    assert series.shape == (16, 100)
    assert series.iloc[:, 99].to_numpy() == pytest.approx(
        own[:, np.ptp(own, axis=0) > 0].mean(axis=1)
    )


def surface_study(root, kind):
    """Write 12 people on a mesh of 60 vertices a side, with 6 vertices a region, and its atlas."""
    codes, table = np.repeat(np.arange(1, 21), 6), people(12)
    names = {code: (f"region{code}", (0.5, 0.5, 0.5)) for code in range(1, 21)}
    models = [nib.cifti2.BrainModelAxis.from_mask(np.ones(60), each) for each in CORTEX.values()]
    for k, row in enumerate(table.itertuples()):
        signals = np.random.default_rng(k).standard_normal((N_FRAMES, 21))
        signals[:, 1:7] += 1.5 * (row.group == "patient") * signals[:, :1]
        values = signals[:, codes].astype(np.float32)
        stem = root / f"in/{row.participant_id}/func/{row.participant_id}_task-rest"
        stem.parent.mkdir(parents=True)
        if kind == "cifti":
            axes = nib.cifti2.SeriesAxis(0, 2, N_FRAMES), models[0] + models[1]
            nib.save(nib.Cifti2Image(values, axes), f"{stem}_space-fsLR_den-91k_bold.dtseries.nii")
        for side, half in zip("LR", np.hsplit(values, 2), strict=True) if kind == "gifti" else ():
            image = nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(frame) for frame in half])
            nib.save(image, f"{stem}_hemi-{side}_space-fsLR_bold.func.gii")
        for name in ("space-fsLR_den-91k", "hemi-L_space-fsLR"):
            stem.with_name(f"{stem.name}_{name}_bold.json").write_text(
                json.dumps({"RepetitionTime": 2})
            )
    table.to_csv(root / "in/participants.tsv", sep="\t", index=False)
    if kind == "gifti":
        for side, half in zip("RL", (codes[60:], codes[:60]), strict=True):
            (path := root / f"hemi-{side}_atlas-Mine_dseg.label.gii").write_bytes(
                label_gifti(half, names, side)
            )
        return path, signals
    entries = {code: (name, (0, 0, 0, 1)) for code, (name, _) in names.items()}
    axes = nib.cifti2.LabelAxis(["parcels"], [entries]), models[0] + models[1]
    nib.save(nib.Cifti2Image(codes[None].astype(np.float32), axes), root / "Mine.dlabel.nii")
    return root / "Mine.dlabel.nii", signals


@pytest.mark.parametrize("kind", ["cifti", "gifti"])
def test_surface_data_through_both_levels(tmp_path, kind):
    atlas, last = surface_study(tmp_path, kind)
    out = tmp_path / "out"
    assert run(tmp_path, atlas) == 0
    assert read(out / "sub-12", "*_timeseries.tsv").to_numpy() == pytest.approx(
        last[:, 1:], abs=1e-6
    )
    assert app(tmp_path / "in", out, "group --model group --n-permutations 99 --n-resamples 2") == 0
    regions = read(out, "*_regions.tsv").query("subnetwork == 1")
    assert regions["name"].tolist() == [f"region{k}" for k in range(1, 7)]
    left = nib.load(only(out, "*hemi-L*seg-subnetworks*.label.gii")).agg_data()
    assert ((left == 1) == (np.arange(60) < 36)).all()
    if kind == "cifti":
        dlabel = only(out, "*seg-subnetworks*.dlabel.nii")
        assert ((nib.load(dlabel).get_fdata()[0] == 1) == (np.arange(120) < 36)).all()
        if shutil.which("wb_command"):
            assert b"subnetwork 1" in subprocess.check_output(
                ["wb_command", "-file-information", dlabel]
            )
