"""Small datasets shaped like fMRIPrep's output, and ways to run the commands on them."""

import json
import shlex
import zlib
from functools import cache

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.image import resample_img
from simulate import people

from glen_bids.cli import bids_app, tools
from glen_bids.options.data import AtlasOptions
from glen_bids.readers.atlases import load_atlas
from glen_bids.simulation.demo import simulate_confounds

SPACE = "MNI152NLin6Asym"
SHAPE, AFFINE = (27, 32, 27), nib.affines.from_matvec(7 * np.eye(3), [-91, -126, -72])
N_FRAMES = 70
QUICK = "--n-permutations 99 --n-resamples 0 --no-report"


def aal(name="AAL90"):
    return load_atlas(name, AtlasOptions(), None)


@cache
def labels():
    return np.asarray(resample_img(aal().volume, AFFINE, SHAPE, interpolation="nearest").dataobj)


def painted(signals):
    """Give every voxel of AAL region k the kth column of (frames, 116) signals."""
    return np.vstack([np.zeros(len(signals)), signals.T]).astype(np.float32)[labels()]


def write_run(root, name="sub-01_task-rest", space=SPACE, signals=None, confounds=None, **changes):
    """Write one run with its mask, sidecar and confounds, and return the image's path."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    signals = 100 + rng.standard_normal((N_FRAMES, 116)) if signals is None else signals
    confounds = simulate_confounds(rng, len(signals)) if confounds is None else confounds
    folder = root.joinpath(*(p for p in name.split("_") if p.startswith(("sub-", "ses-"))), "func")
    folder.mkdir(parents=True, exist_ok=True)
    stem, ending = f"{name}_space-{space}", changes.get("ending", ".nii.gz")
    path = folder / f"{stem}_desc-{changes.get('desc', 'preproc')}_bold{ending}"
    nib.save(nib.Nifti1Image(changes.get("data", painted(signals)), AFFINE), path)
    mask = changes.get("mask", labels() > 0).astype(np.uint8)
    nib.save(nib.Nifti1Image(mask, AFFINE), folder / f"{stem}_desc-brain_mask{ending}")
    sidecar = json.dumps({"RepetitionTime": changes.get("tr", 2.0)})
    (folder / f"{stem}_desc-preproc_bold.json").write_text(sidecar)
    table = folder / f"{name}_desc-confounds_{changes.get('table', 'timeseries')}.tsv"
    confounds.to_csv(table, sep="\t", index=False, na_rep="n/a")
    return path


def write_dataset(root, count=12):
    """Write people whose first ten regions share a signal if they are patients."""
    table = people(count)
    for k, row in enumerate(table.itertuples()):
        signals = 100 + np.random.default_rng(k).standard_normal((N_FRAMES, 116))
        signals[:, :10] += 1.5 * (row.group == "patient") * (signals[:, -1:] - 100)
        write_run(root, f"{row.participant_id}_task-rest", signals=signals)
    table.to_csv(root / "participants.tsv", sep="\t", index=False)
    return root


def words(arguments):
    return [
        w
        for each in arguments
        for w in (shlex.split(each) if isinstance(each, str) else [str(each)])
    ]


def app(*arguments):
    """Run glen-bids. Strings are split as a shell would, and paths are not."""
    return bids_app.main(words(arguments))


def tool(*arguments):
    return tools.main(words(arguments))


def only(folder, pattern):
    [path] = folder.glob(f"**/{pattern}")
    return path


def read(folder, pattern, **options):
    return pd.read_csv(only(folder, pattern), sep="\t", **options)


def matrix(folder, pattern="*_relmat.tsv"):
    return read(folder, pattern, index_col="Node").to_numpy()


def sidecar(folder, pattern):
    return json.loads(only(folder, pattern).read_text())


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def tiny_atlas(folder):
    """Write six regions of 2 x 2 x 2 voxels in a row, and return the path."""
    codes = np.arange(1, 7, dtype=np.int16).repeat(2)[:, None, None] * np.ones((2, 2), np.int16)
    nib.save(nib.Nifti1Image(codes, np.diag([6, 6, 6, 1])), folder / "tiny.nii.gz")
    (folder / "tiny.tsv").write_text("".join(f"{k}\tregion{k}\n" for k in range(1, 7)))
    return folder / "tiny.nii.gz"


def tiny_run(root, name="sub-01_task-rest", seed=0, spoil=lambda image: image, space=SPACE):
    """Write a run on the grid of `tiny_atlas`, with a mean FD of its own."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    folder = root / name.split("_")[0] / "func"
    folder.mkdir(parents=True, exist_ok=True)
    values = 100 + rng.standard_normal((12, 2, 2, 45)).astype(np.float32)
    image, stem = spoil(nib.Nifti1Image(values, np.diag([6, 6, 6, 1]))), f"{name}_space-{space}"
    nib.save(image, path := folder / f"{stem}_desc-preproc_bold.nii.gz")
    mask = nib.Nifti1Image(np.ones(image.shape[:3], np.uint8), image.affine)
    nib.save(mask, folder / f"{stem}_desc-brain_mask.nii.gz")
    (folder / f"{stem}_desc-preproc_bold.json").write_text('{"RepetitionTime": 2}')
    confounds = simulate_confounds(rng, 45).assign(framewise_displacement=rng.uniform(0.02, 0.45))
    confounds.to_csv(folder / f"{name}_desc-confounds_timeseries.tsv", sep="\t", index=False)
    return path


def tiny_study(root, count, seed=0):
    table = people(count)
    for name in table["participant_id"]:
        tiny_run(root, f"{name}_task-rest", seed)
    table.to_csv(root / "participants.tsv", sep="\t", index=False)
    return root
