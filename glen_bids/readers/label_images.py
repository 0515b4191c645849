"""Read a label image, a CIFTI dlabel or a pair of label GIfTIs, with the table that names it."""

import re
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from glen_bids import names
from glen_bids.arrays import Array
from glen_bids.atlas.join import side_of
from glen_bids.atlas.regions import AXES, CORTEX, Atlas, centroids
from glen_bids.errors import InputError
from glen_bids.readers.images import check_orientation, load, reading
from glen_bids.readers.labels import fit_table, is_background, read_label_table
from glen_bids.readers.text import require

_TABLES = (".tsv", ".csv", ".txt", ".xml", ".xlsx", ".lut")


def read_label_image(path: Path, table: Path | None = None) -> Atlas:
    """Read an atlas's geometry and regions. Of two GIfTIs, ``path`` is the left."""
    require(path)
    if not path.name.endswith((".dlabel.nii", ".gii")):  # Those carry their own names.
        table = table or table_beside(path)
    regions = read_label_table(table) if table else None
    source = f"{path} and {table}" if table else path
    if path.name.endswith(".dlabel.nii"):
        atlas = _dense(path, regions, source)
    elif path.suffix == ".gii":
        atlas = _surfaces(path, regions, source)
    else:
        with reading(path):
            atlas = from_volume(load(path), regions, source)
    return replace(atlas, files=(path, *atlas.files, *filter(None, [table])))


def stem_of(path: Path) -> str:
    """Return an image's name without its extensions."""
    return re.sub(r"(?i)(\.dlabel|\.label)?\.(nii|nii\.gz|gii)$", "", path.name)


def table_beside(path: Path) -> Path | None:
    """Find the table named as an image is, or else the closest that it inherits as in BIDS."""
    stem = stem_of(path)
    # Schaefer's and FSL's tables serve every resolution and threshold.
    shared = re.sub(r"_FSLMNI152_\dmm|-maxprob-thr\d+-\dmm", "", stem)
    for name in (stem, f"{stem}.nii", shared):
        for extension in _TABLES:
            if (table := path.with_name(name + extension)).exists():
                return table
    own = names.parse(path.name).items()
    inherited = [
        (len(theirs), table)
        for table in path.parent.glob("[!.]*_dseg.*")
        if table.suffix in _TABLES
        and (theirs := names.parse(table.name)).keys() & {"atlas", "seg", "desc"}
        and theirs.items() <= own
    ]
    return max(inherited)[1] if inherited else None


def from_volume(image: Any, table: pd.DataFrame | None, source: object) -> Atlas:
    """Make an atlas of a label image in memory. With no table, its codes are its names."""
    check_orientation(image, source)
    values = np.nan_to_num(np.squeeze(np.asarray(image.dataobj)))
    where = np.flatnonzero((flat := values.ravel("F")) != 0)
    codes = np.rint(flat[where], dtype=float).astype(np.int32)
    if values.ndim != 3 or np.abs(flat[where] - codes).max(initial=0) > 1e-3:
        raise InputError(f"{source} is not a label image: it must be 3D and hold whole numbers.")
    regions, notes = _regions(table, {}, codes, source)
    voxels = np.transpose(np.unravel_index(where, values.shape, order="F"))
    centres = nib.affines.apply_affine(image.affine, centroids(codes, voxels, regions["index"]))
    regions = regions.assign(**dict(zip(AXES, centres.T.round(2), strict=True)))
    labels = values if values.dtype.kind in "ui" else np.rint(values).astype(np.int32)
    volume = nib.Nifti1Image(labels, image.affine, dtype=labels.dtype)
    return Atlas("", regions, volume=volume, notes=tuple(notes))


def from_dense(image: Any, table: pd.DataFrame | None, source: object) -> Atlas:
    """Make an atlas of a CIFTI dlabel in memory."""
    labels, axis = image.header.get_axis(0), image.header.get_axis(1)
    if not isinstance(labels, nib.cifti2.LabelAxis):
        raise InputError(f"{source} is a CIFTI file, but not a dlabel.")
    codes, surfaces = np.rint(image.get_fdata()[0]).astype(np.int32), {}
    for side, structure in CORTEX.items():
        if structure in axis.nvertices:
            surfaces[side] = np.zeros(axis.nvertices[structure], np.int32)
            surfaces[side][axis.vertex[axis.name == structure]] = codes[axis.name == structure]
    own = {code: name for code, (name, _) in labels.label[0].items()}
    if table is not None:
        # XCP-D's tables number the matrix's rows, and find each in the dlabel by its name there.
        titles = table.get("cifti_label", table["name"]).fillna(table["name"])
        coded = titles.map({name: code for code, name in own.items()})
        if coded.notna().all() and coded.is_unique:
            table = table.filter(["name", "network", "lobe", "hemi"]).assign(
                index=coded.astype(int)
            )
    regions, notes = _regions(table, own, codes, source)
    return Atlas("", regions, surfaces=surfaces, dense=(axis, codes), notes=tuple(notes))


def _dense(path: Path, table: pd.DataFrame | None, source: object) -> Atlas:
    with reading(path):
        # Workbench writes zero voxel sizes, which nibabel refuses though CIFTI does not use them.
        content = path.read_bytes()
        header = nib.Nifti2Header(content[:540], check=False)
        header["pixdim"][1:] = 1
        image = nib.Cifti2Image.from_stream(BytesIO(header.binaryblock + content[540:]))
        return from_dense(image, table, source)


def _surfaces(path: Path, table: pd.DataFrame | None, source: object) -> Atlas:
    right = path.with_name(
        re.sub(r"(hemi-|\.)L\b|(hemi-)L(?=_)", r"\1\2R", path.name).replace("lh.", "rh.")
    )
    if right == path:
        raise InputError(
            f"Give the left hemisphere's file (hemi-L), with the right beside it: {path}"
        )
    images = {"L": load(path), "R": load(right)}
    own = {side: image.labeltable.get_labels_as_dict() for side, image in images.items()}
    codes = {}
    for side, image in images.items():
        values = np.rint(image.darrays[0].data).astype(np.int32).clip(0)
        titles = pd.Series({code: name for code, name in own[side].items() if name}, dtype=str)
        codes[side] = np.where(np.isin(values, titles.index[is_background(titles)]), 0, values)
    if not np.intersect1d(codes["L"], codes["R"]).any():
        regions, notes = _regions(table, own["L"] | own["R"], np.hstack([*codes.values()]), source)
        return Atlas("", regions, surfaces=codes, notes=tuple(notes), files=(right,))
    # Each side numbers its own regions, so the right's are moved past the left's.
    offset, parts, notes = int(codes["L"].max()), [], []
    for side in codes:
        part, said = _regions(_one_side(table, side, codes[side]), own[side], codes[side], source)
        parts.append(part.assign(name=part["name"] + f"_{side}"))
        notes += said
    codes["R"] = np.where(codes["R"], codes["R"] + offset, 0)
    parts[1]["index"] += offset
    regions = pd.concat(parts, ignore_index=True)
    return Atlas("", regions, surfaces=codes, notes=tuple(dict.fromkeys(notes)), files=(right,))


def _one_side(table: pd.DataFrame | None, side: str, codes: Array) -> pd.DataFrame | None:
    """Take a hemisphere's rows from a table of both, with the codes of that hemisphere's file."""
    if table is None:
        return None
    sides = table.get("hemi", table["name"]).fillna("").map(side_of)
    if not {"L", "R"} <= set(sides):
        return table
    rows = table[(sides == side) & ~is_background(table["name"])]
    # Tables that number on through both sides, or by colour, still keep each side's order.
    fits = "index" in rows and np.isin(codes[codes > 0], rows["index"]).all()
    return rows if fits else rows.drop(columns="index", errors="ignore")


def _regions(
    table: pd.DataFrame | None, own: dict[int, str], codes: Array, source: object
) -> tuple[pd.DataFrame, list[str]]:
    """Name an image's codes from a table, or else by its ``own`` names or the codes themselves."""
    used = np.sort(pd.unique(codes[codes > 0]))
    if table is not None:
        return fit_table(table, used, source)
    titles = [own.get(code) or str(code) for code in used.tolist()]
    notes = [] if own else ["The atlas has no table of names, so regions are named by their codes."]
    return pd.DataFrame({"index": used, "name": pd.Series(titles, dtype=str)}), notes
