"""Open a run's image, to be read one frame at a time."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip, isal_zlib
from nibabel.gifti.parse_gifti_fast import read_data_block

from glen_bids.arrays import Array, column_chunks
from glen_bids.errors import InputError
from glen_bids.readers.fmriprep import Run
from glen_bids.readers.text import read_json, require

MAX_VOXELS = 100_000_000
_CIFTI_FRAMES, _CIFTI_PASSES = 400, 4
"""A CIFTI run is read so many frames at a time, or more if that would take more passes."""
_SECONDS = {16: 1e-3, 24: 1e-6}
"""The length of NIfTI's shorter time units, by their codes."""
_DAMAGE: tuple[Any, ...] = (
    EOFError,
    ElementTree.ParseError,
    KeyError,
    ExpatError,
    OSError,
    ValueError,
    isal_zlib.error,
    nib.filebasedimages.ImageFileError,
    nib.spatialimages.HeaderDataError,
    nib.wrapstruct.WrapStructError,
    zlib.error,
)


@dataclass(frozen=True)
class Bold:
    """A run whose header has been read.

    ``frames()`` yields flat frames as stored; ``scaling`` is their slope and intercept. One of
    ``grid`` (shape and affine), ``grayordinates`` and ``vertices`` says what the positions are.
    ``header_tr`` is the repetition time in seconds, where the header states one.
    """

    n_frames: int
    frames: Callable[[], Iterator[Array]]
    mask: Array
    scaling: tuple[float, float] = (1, 0)
    grid: tuple[tuple[int, ...], Array] | None = None
    grayordinates: nib.cifti2.BrainModelAxis | None = None
    vertices: dict[str, int] | None = None
    header_tr: float | None = None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the many ways in which a damaged image fails into one message."""
    require(path)
    try:
        yield
    except InputError, PermissionError:
        raise
    except _DAMAGE as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is truncated or corrupt ({cause}). Copy it again.") from None


def load(path: Path) -> Any:
    """Open any image that nibabel knows, without reading its data."""
    with reading(path):
        return nib.load(path)


def check_orientation(image: Any, source: object) -> None:
    """Refuse a volume whose header does not settle which side is the left."""
    remedy = "Go back to the file as it was first written, or repair its header."
    stated = [image.affine]
    if isinstance(image.header, nib.Nifti1Header):
        forms = (image.header.get_sform(coded=True), image.header.get_qform(coded=True))
        stated = [affine for affine, code in forms if code]
    if not stated or not all(_is_invertible(affine) for affine in stated):
        raise InputError(f"{source} has no valid orientation (qform or sform). {remedy}")
    # The first row of an affine is the direction through the voxels that leads to the right.
    if stated[0][0, :3] @ stated[-1][0, :3] < 0:
        raise InputError(f"The qform and sform of {source} disagree on left and right. {remedy}")


def _is_invertible(affine: Array | None) -> bool:
    return affine is not None and bool(np.isfinite(affine).all() and np.linalg.det(affine))


def open_bold(run: Run) -> Bold:
    """Read the headers and the mask of a run."""
    if run.format == "gifti":
        return _open_surfaces(run.images)
    path, image = run.images[0], load(run.images[0])
    if run.format == "cifti":
        series, axis = image.header.get_axis(0), image.header.get_axis(1)
        step = series.step if getattr(series, "unit", "") == "SECOND" else None
        frames, mask = partial(_dense_frames, path, image.dataobj), np.ones(len(axis), bool)
        return Bold(image.shape[0], frames, mask, grayordinates=axis, header_tr=step)
    shape = image.shape[:3]
    if image.ndim != 4 or np.prod(shape, dtype=float) > MAX_VOXELS:
        raise InputError(
            f"{path} has the shape {image.shape}. A run has four dimensions, and at most "
            f"{MAX_VOXELS:,} voxels."
        )
    with reading(path):
        check_orientation(image, path)
    mask = np.ones(shape, bool)
    if run.mask:
        with reading(run.mask):
            brain = load(run.mask)
            mask = np.squeeze(np.asarray(brain.dataobj)) > 0
        if mask.shape != shape or not np.allclose(brain.affine, image.affine, atol=1e-2):
            raise InputError(f"{run.mask} is not on the same grid as its run.")
    proxy = image.dataobj
    frames = partial(_volumes, path, proxy)
    scaling, grid = (proxy.slope, proxy.inter), (shape, image.affine)
    return Bold(image.shape[3], frames, mask.ravel("F"), scaling, grid, header_tr=_header_tr(image))


def _header_tr(image: Any) -> float | None:
    step, unit = float(image.header["pixdim"][4]), int(image.header["xyzt_units"]) & 0x38
    if not unit and step in (0, 1):  # Nobody set it.
        return None
    return step * _SECONDS.get(unit, 1)


def _volumes(path: Path, proxy: Any) -> Iterator[Array]:
    size = int(np.prod(proxy.shape[:3])) * proxy.dtype.itemsize
    with reading(path), igzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
        stream.read(proxy.offset)
        for number in range(proxy.shape[3]):
            if len(frame := stream.read(size)) < size:
                raise EOFError(f"it ends in volume {number + 1} of {proxy.shape[3]}")
            yield np.frombuffer(frame, proxy.dtype)
        stream.read(1)  # The checksum is tested only at the end of the stream.


def _dense_frames(path: Path, proxy: Any) -> Iterator[Array]:
    """CIFTI stores each grayordinate's series in one piece, so every pass reads the whole file."""
    n_frames, count = proxy.shape
    step = max(_CIFTI_FRAMES, -(-n_frames // _CIFTI_PASSES))
    with reading(path):
        for first in range(0, n_frames, step):
            frames = np.empty((min(step, n_frames - first), count), proxy[:, :1].dtype)
            for block in column_chunks(proxy.shape, 2**18):
                frames[:, block] = proxy[:, block][first : first + step]
            yield from frames


def _open_surfaces(paths: tuple[Path, ...]) -> Bold:
    left, right = shapes = [_surface_shape(path) for path in paths]
    if left[0] != right[0]:
        raise InputError(f"{paths[0]} has {left[0]} frames, and its right side has {right[0]}.")

    def frames() -> Iterator[Array]:
        sides = (_surface_frames(*each) for each in zip(paths, shapes, strict=True))
        return map(np.concatenate, zip(*sides, strict=True))

    counts = {"L": left[1], "R": right[1]}
    return Bold(left[0], frames, np.ones(left[1] + right[1], bool), vertices=counts)


def _surface_shape(path: Path) -> tuple[int, int]:
    """Read (frames, vertices) from the start of a GIfTI, which has one array or one a frame."""
    with reading(path), path.open("rb") as stream:
        tags = (element for _, element in ElementTree.iterparse(stream, ["start"]))
        n_arrays = int(next(tags).get("NumberOfDataArrays", 0))
        if (first := next((each for each in tags if each.tag == "DataArray"), None)) is None:
            raise EOFError("it holds no data")
        return n_arrays * int(first.get("Dim1", 1)), int(first.get("Dim0", 0))


def _surface_frames(path: Path, shape: tuple[int, int]) -> Iterator[Array]:
    """Have nibabel decode one array at a time. Opening the file would decode them all."""
    done = 0
    with reading(path), path.open("rb") as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag != "DataArray":
                continue
            array = nib.gifti.GiftiDataArray(
                datatype=element.get("DataType"),
                encoding=element.get("Encoding"),
                endian=element.get("Endian"),
                ordering=element.get("ArrayIndexingOrder"),
                ext_fname=element.get("ExternalFileName", ""),
                ext_offset=int(element.get("ExternalFileOffset") or 0),
            )
            array.dims = [shape[1], int(element.get("Dim1", 1))]
            values = read_data_block(array, str(path), element.findtext("Data"), False)
            element.clear()
            if (done := done + array.dims[1]) <= shape[0]:
                yield from values.T
        if done != shape[0]:
            raise EOFError(f"it holds {done} frames, and announces {shape[0]}")


def repetition_time(run: Run) -> float:
    """Read TR from the sidecar. Headers are not trusted: they hold 0, 1 and 1000 by mistake."""
    for path in run.sidecars:
        value = read_json(path).get("RepetitionTime")
        if value is None:
            continue
        if not isinstance(value, int | float) or not 0 < value < 30:
            raise InputError(f"RepetitionTime in {path} must be in seconds; it is {value!r}.")
        return float(value)
    raise InputError(f"{run.sidecars[0]} is missing, or does not give RepetitionTime.")


def read_confounds(run: Run, n_frames: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Read a run's confounds table and its sidecar. With no table, there are no columns."""
    if not run.confounds:
        return pd.DataFrame(index=range(n_frames)), {}
    try:
        table = pd.read_csv(run.confounds, sep="\t", encoding="utf-8-sig")
    except ValueError as error:
        raise InputError(f"{run.confounds} cannot be read as a table: {error}") from None
    if len(table) != n_frames:
        raise InputError(
            f"The confounds table {run.confounds} has {len(table)} rows, and its image has "
            f"{n_frames} volumes. They must come from the same fMRIPrep run."
        )
    return table, read_json(run.confounds.with_suffix(".json"))
