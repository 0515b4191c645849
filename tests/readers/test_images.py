"""Runs are read a frame at a time, whatever order their format stores them in."""

import nibabel as nib
import numpy as np
import pytest

from glen_bids.readers import fmriprep, images


@pytest.mark.parametrize(("n_frames", "stored"), [(3, "f4"), (401, "f4"), (1700, "i2")])
def test_the_frames_of_a_cifti_run_against_nibabel(tmp_path, n_frames, stored):
    axis = nib.cifti2.BrainModelAxis.from_mask(np.ones(700), "CortexLeft")
    values = np.random.default_rng(0).normal(size=(n_frames, len(axis)))
    image = nib.Cifti2Image(values, (nib.cifti2.SeriesAxis(0, 2, n_frames), axis), dtype=stored)
    nib.save(image, path := tmp_path / "run.dtseries.nii")
    bold = images.open_bold(fmriprep.Run({}, "cifti", (path,), (), None, None))
    np.testing.assert_array_equal(list(bold.frames()), np.asarray(nib.load(path).dataobj))
