"""Extraction beside nilearn's NiftiLabelsMasker, on 2 mm runs. Needs 5 GB of temporary space."""

import shutil
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from harness import measured, seconds
from isal import igzip
from nilearn.maskers import NiftiLabelsMasker

from glen_bids.connectome import placement
from glen_bids.connectome.regions import region_means
from glen_bids.options.data import AtlasOptions
from glen_bids.readers import fmriprep, images
from glen_bids.readers.atlases import load_atlas
from glen_bids.simulation.demo import simulate_confounds

AFFINE = nib.affines.from_matvec(2 * np.eye(3), [-90, -126, -72])
SHAPE = (91, 109, 91)
BOLD = "_task-rest_space-MNI152NLin6Asym_res-2_desc-preproc_bold"
NILEARN = """
import glob, sys, joblib, numpy
from nilearn.maskers import NiftiLabelsMasker
def one(path):
    table = numpy.genfromtxt(glob.glob(path.split("_space")[0] + "*.tsv")[0], skip_header=1)
    masker = NiftiLabelsMasker(sys.argv[2], standardize=None)
    return numpy.corrcoef(masker.fit_transform(path, confounds=table[:, :6]).T)
joblib.Parallel(-1)(map(joblib.delayed(one), glob.glob(sys.argv[1] + "/*/func/*bold.nii.gz")))
"""


def write_subject(root, n_frames):
    """Write one run as fMRIPrep does: float32, and not masked."""
    rng, stem = np.random.default_rng(0), root / "sub-1/func/sub-1"
    stem.parent.mkdir(parents=True)
    brain = (((np.indices(SHAPE).T - [45, 54, 42]) / [38, 47, 42]) ** 2).sum(axis=-1).T < 1
    mask = nib.Nifti1Image(brain.astype(np.uint8), AFFINE)
    nib.save(mask, f"{stem}{BOLD.replace('preproc_bold', 'brain_mask')}.nii.gz")
    header = mask.header.copy()
    header.set_data_shape((*SHAPE, n_frames))
    header.set_data_dtype(np.float32)
    with igzip.open(f"{stem}{BOLD}.nii.gz", "wb") as stream:
        header.write_to(stream)
        for _ in range(n_frames):
            frame = (20 + 980 * brain + 10 * rng.standard_normal(SHAPE)).astype(np.float32)
            stream.write(frame.tobytes("F"))
    Path(f"{stem}{BOLD}.json").write_text('{"RepetitionTime": 2}')
    table = simulate_confounds(rng, n_frames).fillna(0)
    table.to_csv(f"{stem}_task-rest_desc-confounds_timeseries.tsv", sep="\t", index=False)
    return root


def copies(source, root, count):
    for number in range(1, count + 1):
        (folder := root / f"sub-{number}/func").mkdir(parents=True)
        for path in source.glob("sub-1/func/*"):
            (folder / path.name.replace("sub-1", f"sub-{number}")).hardlink_to(path)
    return root


def one_run(root, atlas):
    [run] = fmriprep.find_runs((root, {}, "preproc"), "sub-1")

    def ours():
        placement._on_grid.cache_clear()
        bold = images.open_bold(run)
        members = [placement.on_grid(atlas, *bold.grid)]
        region_means(bold.frames, members, bold.mask, np.ones(bold.n_frames, bool))

    def decompress():
        with igzip.open(run.images[0]) as stream:
            while stream.read(2**20):
                pass

    masker = NiftiLabelsMasker(atlas.volume, standardize=None)
    own, floor = seconds(ours), seconds(decompress)
    theirs = seconds(lambda: masker.fit_transform(run.images[0]), 2)
    print(f"One run of 200 volumes: {own:.2f} s; nilearn {theirs:.2f} s, {theirs / own:.1f} times")
    print(f"  {own / floor:.2f} times the {floor:.2f} s of decompressing it with isal")


def participant(root, *flags):
    shutil.rmtree(out := root.with_name("out"), ignore_errors=True)
    return measured("glen-bids", root, out, "participant", *flags)


def main():
    atlas = load_atlas("AAL116", AtlasOptions(), None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        single = write_subject(folder / "single", 200)
        one_run(single, atlas)

        eight = copies(single, folder / "eight", 8)
        nib.save(atlas.volume, folder / "aal.nii.gz")
        own, _ = participant(eight, "--atlas", "AAL116")
        theirs, size = measured("python", "-c", NILEARN, eight, folder / "aal.nii.gz")
        print(f"Eight runs: {own:.1f} s; nilearn {theirs:.1f} s, {theirs / own:.1f} times")

        for n_frames, root in ((200, single), (1000, write_subject(folder / "long", 1000))):
            peak = participant(root, "--nprocs", 1)[1]
            print(f"Peak memory, {n_frames} volumes: {1000 * peak:.0f} MB")
        print(f"  nilearn, 200 volumes: {1000 * size:.0f} MB")
        for count in (10, 5000):
            root = copies(single, folder / str(count), count)
            took = min(participant(root, "--participant-label", 7)[0] for _ in range(2))
            print(f"One subject of {count}: {took:.1f} s")


if __name__ == "__main__":
    main()
