"""Load an atlas by name, from the user's files or from memory, refusing one in the wrong space."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from glen_bids import names
from glen_bids.atlas import cortex
from glen_bids.atlas.networks import with_networks
from glen_bids.atlas.regions import AXES, Atlas
from glen_bids.errors import InputError, listing
from glen_bids.options.data import AtlasOptions
from glen_bids.readers import templateflow
from glen_bids.readers.images import load
from glen_bids.readers.label_images import from_dense, from_volume, read_label_image, stem_of
from glen_bids.readers.labels import read_label_table
from glen_bids.readers.text import read_json

DEFAULT = "AAL90"
DEFAULT_SPACE = "MNI152NLin6Asym"
SHIPPED = {"AAL90": (90, None), "AAL116": (116, None), "AAL90Spheres": (90, 10.0)}
"""Each shipped atlas's number of regions, and the radius of its spheres in mm."""
_ADULT_MNI = ("MNI152", "MNIColin27", "MNI305")
_AAL = "tpl-MNIColin27/anat/tpl-MNIColin27_atlas-AAL_res-1_dseg"
_CITED: dict[str, dict[str, Any]] = {
    "AAL(90|116)": {"Citation": "Tzourio-Mazoyer et al., 2002"},
    r"Schaefer\d": {
        "Name": "Schaefer",
        "License": "MIT",
        "Citation": "Schaefer et al., 2018",
        "ReferencesAndLinks": [
            "Schaefer A et al. (2018). Local-global parcellation of the human cerebral cortex from "
            "intrinsic functional connectivity MRI. Cerebral Cortex 28:3095-3114."
        ],
    },
    "HO(CPA|SPA)": {
        "Name": "Harvard-Oxford",
        "Citation": "Desikan et al., 2006",
        "ReferencesAndLinks": [
            "Desikan RS et al. (2006). An automated labeling system for subdividing the human "
            "cerebral cortex on MRI scans into gyral based regions of interest. NeuroImage "
            "31:968-980."
        ],
    },
}
"""Citations of atlases whose files may come without one, by the start of their names."""


class WrongSpaceError(InputError):
    """An atlas that is sound, but not for data in this space or format."""


def as_atlas(thing: Any) -> Atlas:
    """Return the atlas that a Python caller means.

    ``thing`` is what ``--atlas`` takes, a nibabel label image, or a DataFrame with a row for each
    region: ``name``, and optionally ``network`` and the MNI coordinates ``x``, ``y``, ``z``.
    """
    if isinstance(thing, Atlas):
        return thing
    if isinstance(thing, str | Path):
        return with_positions(load_atlas(str(thing), AtlasOptions(), None))
    if isinstance(thing, pd.DataFrame):
        return _from_frame(thing)
    if isinstance(thing, nib.Cifti2Image):
        dense = _completed(from_dense(thing, None, "The atlas"), "custom")
        return with_positions(replace(dense, space="fsLR"))
    if isinstance(thing, nib.spatialimages.SpatialImage):
        atlas = _completed(from_volume(thing, None, "The atlas"), "custom")
        return replace(atlas, space=DEFAULT_SPACE)
    raise InputError(
        "atlas must be a name, a path, a label image or a DataFrame with the column 'name'; got "
        f"{type(thing).__name__}."
    )


def _from_frame(frame: pd.DataFrame) -> Atlas:
    frame = frame.rename(columns=lambda column: str(column).casefold()).reset_index(drop=True)
    if "name" not in frame or frame["name"].isna().any():
        raise InputError(
            f"The atlas needs a 'name' for every region. Its columns are {listing(frame)}."
        )
    regions = Atlas.from_names(list(map(str, frame["name"]))).regions
    atlas = _completed(Atlas("", regions.join(frame.filter(["network", "lobe"]))), "custom")
    if not (axes := [axis for axis in AXES if axis in frame]):
        return atlas
    points = frame[axes].apply(pd.to_numeric, errors="coerce")
    if axes != AXES or (points.isna() & frame[axes].notna()).any(axis=None):
        raise InputError("The atlas's x, y and z must all be there, as numbers in mm.")
    return cortex.with_coordinates(atlas, points.to_numpy(float), DEFAULT_SPACE)


def is_file(spec: str) -> bool:
    """Whether an atlas is given by its path, rather than its name."""
    return bool(re.search(r"(?i)\.(nii|nii\.gz|gii)$", spec))


def check_options(options: AtlasOptions) -> None:
    """Refuse a table or a space that no atlas would use."""
    if all(map(_shipped_name, options.atlas)) and (options.atlas_labels or options.atlas_space):
        raise InputError(
            "--atlas-labels and --atlas-space describe a label image. Name it with --atlas."
        )


def load_atlas(
    spec: str, options: AtlasOptions, space: str | None, kind: str | None = None
) -> Atlas:
    """Load an atlas for data in a space and format; None accepts the atlas's own."""
    template, own_space = names.parse_space(space or "").get("space"), None
    if name := _shipped_name(spec):
        atlas = _aal(name, space or DEFAULT_SPACE)
    elif is_file(spec):
        own_space = stated_space(spec, options).get("space")
        atlas = read_atlas(Path(spec), options.atlas_labels)
    elif path := templateflow.find_atlas(spec, template, kind):
        templateflow.fetch(path)
        atlas = read_atlas(path, options.atlas_labels)
        own_space = stated_space(str(path), AtlasOptions())["space"]
    else:
        raise WrongSpaceError(
            f"The atlas {spec!r} is not {listing(SHIPPED)} or a label image, and TemplateFlow has "
            f"none of that name for {space or 'any space'}. To see its atlases, run: "
            f"templateflow ls {template or DEFAULT_SPACE} --suffix dseg"
        )
    if own_space in templateflow.FSAVERAGE:
        atlas, own_space = _on_fsaverage(atlas, own_space, template)
    formats = {"volume": atlas.volume, "cifti": atlas.dense, "gifti": atlas.surfaces or None}
    if kind and formats[kind] is None:
        raise WrongSpaceError(
            f"The atlas {atlas.name} does not fit {kind} data in the space {space}."
        )
    if space and own_space and own_space != template:
        raise WrongSpaceError(f"The atlas {atlas.name} is in the space {own_space}, not {space}.")
    if space and not own_space and kind == "volume" and not space.startswith(_ADULT_MNI):
        raise WrongSpaceError(
            f"The atlas {atlas.name} is taken to be in adult MNI space, not {space}. For an atlas "
            "of your own, name its space with --atlas-space."
        )
    used = space or own_space or (DEFAULT_SPACE if atlas.volume else "fsLR")
    # A shipped atlas stays one object, so that a process resamples and paints it only once.
    return atlas if atlas.space == used else replace(atlas, space=used)


def stated_space(spec: str, options: AtlasOptions) -> names.Entities:
    """Return the ``space`` and ``cohort`` that the user or a file's name gives to an atlas."""
    entities = names.parse(Path(spec).name) if is_file(spec) else {}
    text = options.atlas_space or entities.get("space") or entities.get("tpl") or ""
    stated = entities | names.parse_space(text)
    if stated.get("space") == "fsaverage":  # TemplateFlow tells its meshes apart by den-.
        meshes = {density: name for name, (density, _) in templateflow.FSAVERAGE.items()}
        stated["space"] = meshes.get(stated.get("den", ""), "fsaverage")
    return {key: stated[key] for key in ("space", "cohort") if key in stated}


def _on_fsaverage(atlas: Atlas, stated: str, wanted: str | None) -> tuple[Atlas, str]:
    """Cut an atlas down to a coarser fsaverage mesh, which is the start of every finer one."""
    meshes = {count: name for name, (_, count) in templateflow.FSAVERAGE.items()}
    if (size := len(atlas.surfaces.get("L", ()))) not in meshes:
        return atlas, stated
    if wanted in templateflow.FSAVERAGE and (count := templateflow.FSAVERAGE[wanted][1]) < size:
        surfaces = {side: codes[:count] for side, codes in atlas.surfaces.items()}
        return replace(atlas, surfaces=surfaces), wanted
    return atlas, stated if wanted == stated else meshes[size]


def _shipped_name(spec: str) -> str | None:
    return ({name.casefold(): name for name in SHIPPED} | {"aal": DEFAULT}).get(spec.casefold())


def _shipped(name: str) -> Path:
    package = Path(__file__).parents[1]
    # A wheel holds the folder inside the package, and a checkout beside it.
    folder = package / "atlases" if (package / "atlases").is_dir() else package.parent / "atlases"
    return folder / name


@cache
def _aal(name: str, space: str) -> Atlas:
    atlas, (count, radius) = read_atlas(_shipped(f"{_AAL}.nii.gz")), SHIPPED[name]
    description = read_json(_shipped("atlas-AAL_description.json"))
    regions = atlas.regions[:count]
    return replace(
        atlas,
        name=name,
        space=space,
        regions=regions,
        radius=radius,
        description=description,
        files=(),
    )


@cache
def _aal_groups() -> pd.DataFrame:
    return read_label_table(_shipped(f"{_AAL}.tsv")).set_index("name")[["network", "lobe"]]


def read_atlas(path: Path, table: Path | None = None) -> Atlas:
    """Read a label image, a CIFTI dlabel, or a left label GIfTI with the right beside it."""
    atlas = _completed(read_label_image(path, table), name_of(path))
    entities = names.parse(path.name)
    beside = path.with_name(f"tpl-{entities.get('tpl')}_atlas-{entities.get('atlas')}_dseg.json")
    own = read_json(beside)
    kept = {
        key: own[key] for key in ("Name", "License", "Authors", "ReferencesAndLinks") if key in own
    }
    return replace(atlas, description=kept | atlas.description)


def from_table(table: Path, name: str) -> Atlas:
    """Make an atlas that has names and networks, but no geometry."""
    return _completed(Atlas("", read_label_table(table).filter(["index", "name", "network"])), name)


def _completed(atlas: Atlas, name: str) -> Atlas:
    """Give an atlas its name and citation, and its regions distinct names and their networks."""
    if len(atlas.regions) < 2:
        raise InputError(f"The atlas {name} needs at least two regions.")
    regions = atlas.regions.copy()
    for column in [each for each in ("hemi", "index") if each in regions]:
        marks = "_" + regions[column].fillna("").astype(str)
        repeated = regions["name"].duplicated(keep=False)
        regions["name"] = regions["name"].mask(repeated, regions["name"] + marks)
    # Any copy of AAL gets the networks, unless it has groups of its own other than our lobes.
    aal = _aal_groups().reindex(regions["name"]).set_axis(regions.index)
    lobes = regions.get("network", regions.get("lobe", aal["lobe"]))
    if aal["lobe"].notna().all() and list(lobes) == list(aal["lobe"]):
        regions = regions.assign(network=aal["network"], lobe=aal["lobe"])
    columns = ["index", "name", "network", "lobe", *AXES]
    cited = next((entry for start, entry in _CITED.items() if re.match(start, name)), {})
    return replace(
        atlas, name=name, regions=with_networks(regions).filter(columns), description=dict(cited)
    )


def name_of(spec: str | Path) -> str:
    """Return the label that an atlas, given by its path or its name, gets in file names.

    >>> name_of("tpl-fsaverage_hemi-L_den-10k_atlas-Yeo2011_seg-7n_dseg.label.gii")
    'Yeo2011x7n'
    >>> name_of("Schaefer2018:400Parcels7Networks"), name_of("aal")
    ('Schaefer400x7', 'AAL90')
    """
    if not is_file(str(spec)):
        name, _, variant = str(spec).partition(":")
        return _shipped_name(name) or names.atlas_label(name, variant)
    entities = names.parse(Path(spec).name)
    if "atlas" in entities:
        return names.atlas_label(entities["atlas"], names.variant_of(entities))
    return names.atlas_label(stem_of(Path(spec)))


def with_positions(atlas: Atlas) -> Atlas:
    """Give a surface atlas its regions' centres where a mesh is at hand, and else say why not."""
    if atlas.coordinates is not None or not atlas.surfaces:
        return atlas
    sizes = {len(codes) for codes in atlas.surfaces.values()}
    if atlas.space != "fsLR" or sizes != {cortex.N_FSLR_VERTICES}:
        atlas, remedy = (
            cortex.with_surface_centres(atlas),
            "they are known on fsaverage and 32k fsLR",
        )
    elif files := templateflow.fslr_midthickness():
        meshes = {side: np.asarray(load(path).agg_data("pointset")) for side, path in files.items()}
        return cortex.with_mesh_centres(atlas, meshes)
    else:
        remedy = "to add them, run: templateflow get fsLR --density 32k --suffix midthickness"
    if atlas.coordinates is not None:
        return atlas
    note = f"The regions have no coordinates, so they are not drawn on a brain; {remedy}."
    return replace(atlas, notes=(*atlas.notes, note))
