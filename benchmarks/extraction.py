"""Extraction beside nilearn's maskers, on 2 mm, CIFTI and GIfTI runs.

Needs 5 GB of temporary space.
"""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
from harness import measured, seconds
from isal import igzip
from nilearn.maskers import NiftiLabelsMasker, SurfaceLabelsMasker
from nilearn.surface import InMemoryMesh, SurfaceImage

from glen_bids.atlas.regions import CORTEX, Atlas
from glen_bids.connectome import placement
from glen_bids.connectome.regions import region_means
from glen_bids.options.data import AtlasOptions
from glen_bids.readers import fmriprep, images
from glen_bids.readers.atlases import load_atlas
from glen_bids.simulation.demo import make_dataset, simulate_confounds
from glen_bids.workers import Workers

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


FROM_SOURCE = """
import sys
sys.path.insert(0, sys.argv.pop(1))
from glen_bids.cli.bids_app import main
sys.exit(main())
"""
N_VERTICES, N_PARCELS, N_SURFACE_FRAMES = 32_492, 400, 600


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


def surfaces(folder):
    """Time both formats. nilearn reads no CIFTI, so nibabel reads that for its masker."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((N_SURFACE_FRAMES, 2 * N_VERTICES), np.float32)
    codes = np.arange(2 * N_VERTICES) * N_PARCELS // (2 * N_VERTICES) + 1
    sides = dict(zip("LR", np.split(codes, 2), strict=True))
    left, right = (
        nib.cifti2.BrainModelAxis.from_mask(np.ones(N_VERTICES), each) for each in CORTEX.values()
    )
    regions = Atlas.from_names(list(map(str, range(1, N_PARCELS + 1)))).regions
    atlas = Atlas("parcels", regions, surfaces=sides, dense=(left + right, codes))

    dense, giftis = folder / "run.dtseries.nii", (folder / "L.func.gii", folder / "R.func.gii")
    nib.save(
        nib.Cifti2Image(values, (nib.cifti2.SeriesAxis(0, 2, len(values)), left + right)), dense
    )
    for path, half in zip(giftis, np.hsplit(values, 2), strict=True):
        nib.save(nib.GiftiImage(darrays=list(map(nib.gifti.GiftiDataArray, half))), path)

    one_side = InMemoryMesh(rng.random((N_VERTICES, 3)), np.array([[0, 1, 2]]))
    mesh = {"left": one_side, "right": one_side}

    def image(parts):
        return SurfaceImage(mesh, dict(zip(mesh, parts, strict=True)))

    def ours(kind, paths):
        bold = images.open_bold(fmriprep.Run({}, kind, paths, (), None, None))
        if bold.vertices:
            members = placement.on_vertices(atlas, bold.vertices)
        else:
            members = placement.on_grayordinates(atlas, bold.grayordinates)
        return region_means(bold.frames, [members], bold.mask, np.ones(bold.n_frames, bool))[0][0]

    def nilearn(kind, paths):
        parts = paths if kind == "gifti" else np.vsplit(np.asarray(nib.load(*paths).dataobj).T, 2)
        return SurfaceLabelsMasker(image(sides.values()), standardize=None).fit_transform(
            image(parts)
        )

    for run in (("cifti", (dense,)), ("gifti", giftis)):
        np.testing.assert_allclose(ours(*run), nilearn(*run), atol=1e-5)
        own, theirs = seconds(partial(ours, *run)), seconds(partial(nilearn, *run), 2)
        print(
            f"One {run[0]} run of {N_SURFACE_FRAMES} frames: {own:.2f} s; nilearn {theirs:.2f} s, "
            f"{theirs / own:.1f} times"
        )


def reruns(folder, release):
    """Time the demo's participant level with nothing to do, here and in an earlier release."""
    make_dataset(folder / "demo", Workers())
    times = []
    for k, source in enumerate(filter(None, [Path(__file__).parents[1], release])):
        words = ["-c", FROM_SOURCE, source.resolve(), folder / "demo", folder / f"rerun{k}"]
        first, *later = (measured("python", *words, "participant")[0] for _ in range(4))
        times.append(min(later))
        print(
            f"40 subjects with {source}: {first:.1f} s, then with nothing to do {min(later):.2f} s"
        )
    if release:
        print(f"  {times[1] / times[0]:.1f} times")


def participant(root, *flags):
    shutil.rmtree(out := root.with_name("out"), ignore_errors=True)
    return measured("glen-bids", root, out, "participant", *flags)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, help="Source of a release to compare a rerun with.")
    release = parser.parse_args().release
    atlas = load_atlas("AAL116", AtlasOptions(), None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        single = write_subject(folder / "single", 200)
        one_run(single, atlas)
        surfaces(folder)
        reruns(folder, release)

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
