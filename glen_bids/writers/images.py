"""Paint one value for each region onto volumes and surfaces."""

from collections.abc import Sequence

import nibabel as nib
import numpy as np

from glen_bids.arrays import Array
from glen_bids.atlas.regions import Atlas

LabelTable = dict[int, tuple[str, Sequence[float]]]
"""Each code's name and its red, green and blue, from 0 to 1."""

_STRUCTURES = {"L": "CortexLeft", "R": "CortexRight"}


def spread(values: Array, nodes: Array) -> Array:
    """Look up a value for each node position, with 0 for -1."""
    return np.asarray(np.append(values, values.dtype.type(0))[nodes])


def paint(atlas: Atlas, values: Array) -> nib.Nifti1Image:
    """Return an image on the atlas's grid, with each region's value in its voxels."""
    assert atlas.volume is not None
    small = np.int16 if np.abs(values).max() < 2**15 else np.int32
    kind = np.float32 if values.dtype.kind == "f" else small
    codes = np.asarray(atlas.volume.dataobj).T  # In the order in which it is stored.
    data, labelled = np.zeros(codes.shape, kind), codes != 0
    data[labelled] = spread(values.astype(kind), atlas.nodes_of(codes[labelled]))
    image = nib.Nifti1Image(data.T, atlas.volume.affine)
    image.set_sform(atlas.volume.affine, "mni")
    image.set_qform(atlas.volume.affine, "mni")
    image.header.set_xyzt_units("mm")
    return image


def label_gifti(codes: Array, table: LabelTable, side: str) -> bytes:
    """Encode one hemisphere's labels, with the table and structure that Workbench needs."""
    labels = nib.gifti.GiftiLabelTable()
    for code, (name, colour) in ({0: ("background", (1.0, 1.0, 1.0))} | table).items():
        label = nib.gifti.GiftiLabel(code, *colour, float(code > 0))
        label.label = name
        labels.labels.append(label)
    array = nib.gifti.GiftiDataArray(codes.astype(np.int32), "NIFTI_INTENT_LABEL")
    return _gifti(array, side, labels)


def metric_gifti(values: Array, side: str) -> bytes:
    """Encode one hemisphere's values."""
    return _gifti(nib.gifti.GiftiDataArray(values.astype(np.float32)), side, None)


def _gifti(
    array: nib.gifti.GiftiDataArray, side: str, labels: nib.gifti.GiftiLabelTable | None
) -> bytes:
    meta = nib.gifti.GiftiMetaData(AnatomicalStructurePrimary=_STRUCTURES[side])
    return bytes(nib.gifti.GiftiImage(darrays=[array], meta=meta, labeltable=labels).to_bytes())


def dlabel(atlas: Atlas, codes: Array, table: LabelTable) -> bytes:
    """Encode one code for each region on a CIFTI atlas's brain models."""
    assert atlas.dense is not None
    models, own = atlas.dense
    entries = {code: (name, (*colour, 1.0)) for code, (name, colour) in table.items()}
    axis = nib.cifti2.LabelAxis(["labels"], [{0: ("???", (1.0, 1.0, 1.0, 0.0))} | entries])
    image = nib.Cifti2Image(
        spread(codes, atlas.nodes_of(own))[None].astype(np.float32), (axis, models)
    )
    image.nifti_header.set_intent("ConnDenseLabel", name="ConnDenseLabel")
    return bytes(image.to_bytes())
