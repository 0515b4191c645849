"""Runs that are broken, cut off or described oddly, and what a subject's page says of them."""

import json

import nibabel as nib
import numpy as np
import pytest
from datasets import matrix, only, read, tiny_atlas, tiny_run

import glen_bids
from glen_bids import InputError
from glen_bids.readers import images
from glen_bids.readers.fmriprep import Run


@pytest.fixture
def level(tmp_path):
    atlas = tiny_atlas(tmp_path)

    def run(**options):
        options = {"atlas": atlas, "denoise": "none"} | options
        return glen_bids.participant(tmp_path / "in", tmp_path / "out", **options)

    return run


@pytest.mark.parametrize("blank", [0, np.nan])
def test_blank_volumes_are_censored_and_listed(tmp_path, level, blank):
    def spoil(image):
        image.dataobj[..., [3, 20]] = blank
        image.dataobj[:6, ..., 30] = 0
        return image

    values = nib.load(tiny_run(tmp_path / "in", spoil=spoil)).get_fdata()
    assert level()[0].notes == ("Blank volumes were censored: 4, 21, 31.",)
    signals = np.delete(values.reshape(6, 8, -1).mean(axis=1), [3, 20, 30], axis=1)
    assert matrix(tmp_path) == pytest.approx(np.corrcoef(signals), abs=1e-6)
    assert read(tmp_path, "*_qc.tsv")["n_frames_kept"][0] == 42


def test_a_run_whose_forms_disagree_on_left(tmp_path, level):
    def spoil(image):
        image.header.set_qform(np.diag([-6, 6, 6, 1]), 1)
        return image

    tiny_run(tmp_path / "in", spoil=spoil)
    with pytest.raises(InputError, match="disagree on left and right"):
        level()


def test_an_inherited_tr_is_used_and_a_header_that_disagrees_is_reported(tmp_path, level):
    def spoil(image):
        image.header.set_xyzt_units("mm", "msec")
        image.header["pixdim"][4] = 800
        return image

    tiny_run(tmp_path / "in", spoil=spoil)
    only(tmp_path, "*_bold.json").unlink()
    for name, seconds in (("bold", 9), ("task-rest_bold", 3), ("task-restless_bold", 7)):
        (tmp_path / f"in/{name}.json").write_text(json.dumps({"RepetitionTime": seconds}))
    assert "TR of 0.8 s, and its sidecar 3 s" in level()[0].notes[0]
    assert read(tmp_path, "*_qc.tsv")["seconds_kept"][0] == 135


def test_fmripreps_own_filter_file(tmp_path, level):
    for name in ("run-01", "run-02", "acq-a_run-01"):
        tiny_run(tmp_path / "in", f"sub-01_task-rest_{name}")
    bold = {"datatype": "func", "suffix": "bold", "part": [None, "mag"], "extension": [".nii"]}
    bold |= {"acquisition": "<Query.NONE: 1>", "session": "<Query.OPTIONAL: 3>", "run": "01"}
    (tmp_path / "f.json").write_text(json.dumps({"t1w": {"suffix": "T1w"}, "bold": bold}))
    assert [each.run for each in level(bids_filter_file=tmp_path / "f.json")] == [
        "sub-01_task-rest_run-01"
    ]


def test_cohorts_as_fmriprep_spells_them(tmp_path, level):
    for cohort in (1, 2):
        tiny_run(tmp_path / "in", space=f"MNIPediatricAsym_cohort-{cohort}")
    level(atlas_space="MNIPediatricAsym:cohort-2:res-1")
    assert "_cohort-2_" in only(tmp_path, "*_relmat.tsv").name
    with pytest.raises(InputError, match="cohort"):
        level(atlas_space="MNIPediatricAsym:cohort-3")


def test_a_shifted_image_shows_in_the_figures_and_each_strategy_has_its_status(tmp_path, level):
    shifted = nib.affines.from_matvec(6 * np.eye(3), [12, 0, 0])
    tiny_run(tmp_path / "in", spoil=lambda image: nib.Nifti1Image(image.dataobj, shifted))
    level()
    figures = read(tmp_path, "*_qc.tsv").iloc[0]
    assert (figures["lost_regions"], figures["min_coverage"]) == ("region1", 0)
    assert figures["mask_overlap"] == pytest.approx(5 / 6)
    limit = round(figures["mean_fd"] - 1e-4, 4)
    [outcome] = level(denoise="simple", max_mean_fd=limit)
    assert float(outcome.reason.split()[6]) > limit
    used, left_out = (tmp_path / "out/sub-01.html").read_text().split("<h2>")[1:]
    assert "Used." in used
    assert "Left out" not in used
    for words in ("Left out", "Regions lost: region1", f"the mean, {limit:g} mm", "Atlas over"):
        assert words in left_out


@pytest.mark.parametrize("encoding", ["B64GZ", "B64BIN", "ASCII", "one array"])
def test_streamed_gifti_equals_nibabels(tmp_path, encoding):
    values = np.random.default_rng(0).standard_normal((5, 9)).astype(np.float32)
    arrays = (
        [nib.gifti.GiftiDataArray(values.T)]
        if encoding == "one array"
        else [nib.gifti.GiftiDataArray(frame, encoding=encoding) for frame in values]
    )
    nib.save(nib.GiftiImage(darrays=arrays), path := tmp_path / "a.func.gii")
    bold = images.open_bold(Run({}, "gifti", (path, path), (), None, None))
    assert (bold.n_frames, bold.vertices) == (5, {"L": 9, "R": 9})
    assert np.array(list(bold.frames())) == pytest.approx(np.hstack([values, values]), abs=1e-5)
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(InputError, match="truncated"):
        list(bold.frames())
