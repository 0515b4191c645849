import nibabel as nib
import numpy as np
import pytest
from datasets import AFFINE, N_FRAMES, SHAPE, aal, app, labels, matrix, read, write_run
from nilearn.maskers import NiftiLabelsMasker, NiftiSpheresMasker

from glen_bids.connectome.correlation import combine

NOISE = (100 + np.random.default_rng(0).standard_normal((*SHAPE, N_FRAMES))).astype(np.float32)


def extract(tmp_path, flags="", **changes):
    path = write_run(tmp_path / "in", **changes)
    assert app(tmp_path / "in", tmp_path / "out", "participant --denoise none", flags) == 0
    return path, read(tmp_path / "out", "*_timeseries.tsv")


def test_means_equal_nilearns(tmp_path):
    path, series = extract(tmp_path, "--atlas AAL116", data=NOISE)
    expected = NiftiLabelsMasker(aal().volume, standardize=None).fit_transform(path)
    assert list(series) == aal("AAL116").names
    assert series.to_numpy() == pytest.approx(expected, rel=1e-6)
    assert matrix(tmp_path / "out") == pytest.approx(np.corrcoef(expected.T), abs=1e-3)


def test_spheres_equal_nilearns(tmp_path):
    path, series = extract(tmp_path, "--atlas AAL90Spheres", data=NOISE, mask=np.ones(SHAPE))
    masker = NiftiSpheresMasker(aal().coordinates, 10, allow_overlap=True, standardize=None)
    theirs = masker.fit_transform(path)
    # nilearn adds the voxel at a centre's truncated coordinates, so a few spheres may differ.
    assert np.isclose(series, theirs, rtol=1e-6).all(axis=0).mean() > 0.95


def test_scaled_big_endian_integers(tmp_path):
    path = write_run(tmp_path / "in")
    image = nib.Nifti1Image(NOISE, AFFINE, nib.Nifti1Header(endianness=">"), dtype=">i2")
    nib.save(image, path)
    assert app(tmp_path / "in", tmp_path / "out", "participant --denoise none") == 0
    expected = nib.load(path).get_fdata()[labels() == 1].mean(axis=0)
    assert read(tmp_path / "out", "*_timeseries.tsv")["Precentral_L"].to_numpy() == pytest.approx(
        expected
    )


def test_only_usable_voxels_count(tmp_path):
    data, mask, voxels = NOISE.copy(), labels() > 0, np.argwhere(labels() == 1)
    mask[*voxels[0]] = False
    data[*voxels[1]], data[*voxels[2]], data[*voxels[3], 9] = 0, np.nan, np.inf
    data[labels() == 2] *= np.arange((labels() == 2).sum())[:, None] % 3 == 0
    _, series = extract(tmp_path, data=data, mask=mask)
    assert series["Precentral_L"].to_numpy() == pytest.approx(NOISE[*voxels[4:].T].mean(axis=0))
    assert series["Precentral_R"].isna().all()
    coverage = read(tmp_path / "out", "*coverage_bold.tsv")["coverage"]
    assert coverage[:3].tolist() == pytest.approx([1 - 4 / len(voxels), 1 / 3, 1], abs=0.02)
    assert np.isnan(matrix(tmp_path / "out")[1]).all()


def test_voxels_outside_the_image_count_against_coverage(tmp_path):
    extract(tmp_path, data=NOISE[:, :, :18], mask=labels()[:, :, :18] > 0)
    coverage = read(tmp_path / "out", "*coverage_bold.tsv")["coverage"]
    assert coverage[0] == pytest.approx((labels()[:, :, :18] == 1).sum() / (labels() == 1).sum())


def test_partial_correlation(tmp_path):
    signals = 100 + np.random.default_rng(0).standard_normal((150, 116))
    _, series = extract(tmp_path, "--connectivity partial", signals=signals)
    others = np.column_stack([np.ones(150), series.iloc[:, 2:]])
    left = series.iloc[:, :2] - others @ np.linalg.lstsq(others, series.iloc[:, :2])[0]
    found = matrix(tmp_path / "out", "*partialcorrelation*_relmat.tsv")
    assert found[0, 1] == pytest.approx(left.corr().iloc[0, 1], abs=1e-5)


def test_combining_runs_is_joining_their_standardised_signals():
    runs = [np.random.default_rng(n).standard_normal((n, 3)) for n in (30, 80)]
    joined = np.vstack([(run - run.mean(axis=0)) / run.std(axis=0) for run in runs])
    assert combine([np.corrcoef(run.T) for run in runs], [30, 80]) == pytest.approx(
        np.corrcoef(joined.T)
    )
