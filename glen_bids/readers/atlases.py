"""Load an atlas by name or from the user's files, refusing one in the wrong space."""

import os
import re
from dataclasses import replace
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from glen_bids import names
from glen_bids.arrays import Array
from glen_bids.atlas.regions import AXES, CORTEX, Atlas, centroids
from glen_bids.errors import InputError, listing
from glen_bids.options.data import AtlasOptions
from glen_bids.readers.images import load, reading
from glen_bids.readers.labels import read_label_table
from glen_bids.readers.text import read_json, require

DEFAULT = "AAL90"
DEFAULT_SPACE = "MNI152NLin6Asym"
SHIPPED = {"AAL90": (90, None), "AAL116": (116, None), "AAL90Spheres": (90, 10.0)}
"""Each shipped atlas's number of regions, and the radius of its spheres in mm."""
_ADULT_MNI = ("MNI152", "MNIColin27", "MNI305")
_USUAL_PARCELLATION = "400Parcels7Networks"


def load_atlas(
    spec: str, options: AtlasOptions, space: str | None, kind: str | None = None
) -> Atlas:
    """Load an atlas for data in a space and format; None accepts the atlas's own."""
    shipped = {name.casefold(): name for name in SHIPPED} | {"aal": DEFAULT}
    own_space = None
    if name := shipped.get(spec.casefold()):
        atlas = _aal(name)
    elif re.search(r"(?i)\.(nii|nii\.gz|gii)$", spec):
        entities = names.parse(Path(spec).name)
        own_space = options.atlas_space or entities.get("space") or entities.get("tpl")
        atlas = read_atlas(Path(spec), options.atlas_labels)
    else:
        atlas, own_space = _from_templateflow(spec, space)
    formats = {"volume": atlas.volume, "cifti": atlas.dense, "gifti": atlas.surfaces or None}
    if kind and formats[kind] is None:
        raise InputError(f"The atlas {atlas.name} does not fit {kind} data in the space {space}.")
    if space and own_space and own_space != space:
        raise InputError(f"The atlas {atlas.name} is in the space {own_space}, not {space}.")
    if space and not own_space and kind == "volume" and not space.startswith(_ADULT_MNI):
        raise InputError(
            f"The atlas {atlas.name} is taken to be in adult MNI space, not {space}. For an atlas "
            "of your own, name its space with --atlas-space."
        )
    return replace(atlas, space=space or own_space or (DEFAULT_SPACE if atlas.volume else "fsLR"))


@cache
def _aal(name: str) -> Atlas:
    package = Path(__file__).parents[1]
    # A wheel holds the folder inside the package, and a checkout beside it.
    folder = package / "atlases" if (package / "atlases").is_dir() else package.parent / "atlases"
    atlas = read_atlas(folder / "tpl-MNIColin27/anat/tpl-MNIColin27_atlas-AAL_res-1_dseg.nii.gz")
    count, radius = SHIPPED[name]
    description = read_json(folder / "atlas-AAL_description.json")
    regions = atlas.regions[:count]
    return replace(atlas, name=name, regions=regions, radius=radius, description=description)


def _from_templateflow(spec: str, space: str | None) -> tuple[Atlas, str]:
    """Look in the local TemplateFlow folder. Nothing is downloaded."""
    home = Path(os.environ.get("TEMPLATEFLOW_HOME") or Path.home() / ".cache" / "templateflow")
    name, _, desc = spec.partition(":")
    listed = [
        (path, entities)
        for path in sorted(home.glob(f"tpl-{space or '*'}/*_dseg.nii.gz"))
        if (entities := names.parse(path.name)).get("atlas", "").casefold() == name.casefold()
    ]
    variants = sorted({entities.get("desc", "") for _, entities in listed})
    desc = desc or (_USUAL_PARCELLATION if len(variants) > 1 else "".join(variants))
    listed = [each for each in listed if each[1].get("desc", "").casefold() == desc.casefold()]
    if variants and not listed:
        raise InputError(f"Name one of {listing(f'{name}:{each}' for each in variants)}.")
    # TemplateFlow keeps an empty file for everything that has not been fetched.
    fetched = [path for path, _ in listed if path.exists() and path.stat().st_size]
    if not fetched:
        raise InputError(
            f"The atlas {spec!r} is not {listing(SHIPPED)} or a label image, and {home} does not "
            f"hold it for {space or 'any space'}. To fetch a TemplateFlow atlas, run: "
            f"templateflow get {space or DEFAULT_SPACE} --atlas {name} --suffix dseg"
        )
    return read_atlas(fetched[0]), names.parse(fetched[0].name)["tpl"]


def read_atlas(path: Path, table: Path | None = None) -> Atlas:
    """Read a label image, a CIFTI dlabel, or a left label GIfTI with the right beside it."""
    require(path)
    regions = read_label_table(table) if table else None
    if path.name.endswith(".dlabel.nii"):
        atlas = _dense(path, regions)
    elif path.suffix == ".gii":
        atlas = _surfaces(path, regions)
    else:
        atlas = _volume(path, read_label_table(table or _table_beside(path)))
    if len(atlas.regions) < 2:
        raise InputError(f"{path} needs at least two regions.")
    regions = atlas.regions.copy()
    repeated = regions["name"].duplicated(keep=False)
    regions["name"] = regions["name"].mask(
        repeated, regions["name"] + "_" + regions["index"].astype(str)
    )
    networks = regions["name"].str.extract(r"^\d+Networks_[LR]H_([A-Za-z]+)")[0]
    if "network" not in regions and networks.notna().any():
        regions["network"] = networks.fillna("other")
    return replace(atlas, name=name_of(path), regions=regions)


def name_of(path: Path) -> str:
    """Return the label that an atlas file gets in file names."""
    entities = names.parse(path.name)
    if "atlas" in entities:
        return names.label(entities["atlas"] + entities.get("desc", ""))
    return names.label(_stem(path))


def _stem(path: Path) -> str:
    return re.sub(r"(?i)(\.dlabel|\.label)?\.(nii|nii\.gz|gii)$", "", path.name)


def _table_beside(path: Path) -> Path:
    stem = _stem(path)
    # Schaefer's and TemplateFlow's tables serve every resolution.
    stems = (stem, f"{stem}.nii", re.sub(r"_FSLMNI152_\dmm|_res-[^_]+", "", stem))
    shared = re.sub(r"(tpl|space|res)-[^_]+_", "", stem)
    for name in (*stems, shared):
        for extension in (".tsv", ".csv", ".txt", ".xml"):
            if (table := path.with_name(name + extension)).exists():
                return table
    raise InputError(f"No table of region names lies beside {path}. Give one with --atlas-labels.")


def _volume(path: Path, regions: pd.DataFrame) -> Atlas:
    with reading(path):
        image = load(path)
        values = np.nan_to_num(np.squeeze(np.asarray(image.dataobj)), copy=False)
    where = np.flatnonzero((flat := values.ravel("F")) != 0)
    codes = np.rint(flat[where], dtype=float).astype(np.int32)
    if values.ndim != 3 or np.abs(flat[where] - codes).max(initial=0) > 1e-3:
        raise InputError(f"{path} is not a label image: it must be 3D and hold whole numbers.")
    # A table may choose some of the image's regions, but must not be another image's.
    unknown = np.setdiff1d(pd.unique(codes), regions["index"]).tolist()
    if unknown and not np.isin(regions["index"], codes).all():
        raise InputError(f"{path} holds the codes {listing(unknown)}, which its table lacks.")
    voxels = np.transpose(np.unravel_index(where, values.shape, order="F"))
    centres = nib.affines.apply_affine(image.affine, centroids(codes, voxels, regions["index"]))
    labels = values if values.dtype.kind in "ui" else np.rint(values).astype(np.int32)
    volume = nib.Nifti1Image(labels, image.affine, dtype=labels.dtype)
    return Atlas(
        "", regions.assign(**dict(zip(AXES, centres.T.round(2), strict=True))), volume=volume
    )


def _dense(path: Path, regions: pd.DataFrame | None) -> Atlas:
    with reading(path):
        # Workbench writes zero voxel sizes, which nibabel refuses though CIFTI does not use them.
        content = path.read_bytes()
        header = nib.Nifti2Header(content[:540], check=False)
        header["pixdim"][1:] = 1
        stream = BytesIO(header.binaryblock + content[540:])
        image: Any = nib.Cifti2Image.from_stream(stream)
        codes = np.rint(image.get_fdata()[0]).astype(np.int32)
    axis, surfaces = image.header.get_axis(1), {}
    for side, structure in CORTEX.items():
        if structure in axis.nvertices:
            surfaces[side] = np.zeros(axis.nvertices[structure], np.int32)
            surfaces[side][axis.vertex[axis.name == structure]] = codes[axis.name == structure]
    if regions is None:
        known = {code: name for code, (name, _) in image.header.get_axis(0).label[0].items()}
        regions = _used(known, codes)
    return Atlas("", regions, surfaces=surfaces, dense=(axis, codes))


def _surfaces(path: Path, regions: pd.DataFrame | None) -> Atlas:
    right = path.with_name(
        re.sub(r"(hemi-|\.)L\b|(hemi-)L(?=_)", r"\1\2R", path.name).replace("lh.", "rh.")
    )
    if right == path:
        raise InputError(
            f"Give the left hemisphere's file (hemi-L), with the right beside it: {path}"
        )
    images = [load(path), load(right)]
    codes = [np.rint(image.darrays[0].data).astype(np.int32).clip(0) for image in images]
    tables = [image.labeltable.get_labels_as_dict() for image in images]
    if regions is None:
        parts = [_used(table, each) for table, each in zip(tables, codes, strict=True)]
        if parts[0]["index"].isin(parts[1]["index"]).any():  # Each side numbers its own regions.
            offset = codes[0].max()
            codes[1] = np.where(codes[1], codes[1] + offset, 0)
            parts[1]["index"] += offset
            for part, side in zip(parts, "LR", strict=True):
                part["name"] += f"_{side}"
        regions = pd.concat(parts, ignore_index=True)
    return Atlas("", regions, surfaces=dict(zip("LR", codes, strict=True)))


def _used(known: dict[int, str], codes: Array) -> pd.DataFrame:
    used = np.unique(codes[codes > 0]).tolist()
    return pd.DataFrame({"index": used, "name": [known.get(code) or str(code) for code in used]})
