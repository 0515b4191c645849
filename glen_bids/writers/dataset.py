"""The files at the root of a derivative dataset, and the atlas as it was used."""

import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from glen_bids import __version__, names
from glen_bids.atlas.regions import Atlas
from glen_bids.errors import InputError
from glen_bids.writers.files import Files, as_json, as_nifti, as_tsv, check_writable, commit, sweep
from glen_bids.writers.images import LabelTable, dlabel, label_gifti, paint, spread

NAME = "glen_bids"
FORMAT_VERSION = 1
COLUMNS = {
    "x": "Left to right position of the region's centre, in mm",
    "y": "Back to front position of the region's centre, in mm",
    "z": "Bottom to top position of the region's centre, in mm",
    "network": "The network that the region belongs to",
    "lobe": "The lobe that the region lies in",
}
_IGNORED = (
    *("/group", "figures", "*.html", "*_dseg.dlabel.nii"),
    *("*_timeseries.*", "*_relmat.*", "*_stat-coverage_bold.*", "*_qc.*"),
)
_README = """\
Connectivity matrices and tested subnetworks, written by glen_bids.

sub-*/   each run's region time series, coverage, matrix and quality figures
group/   one folder for each analysis; start with its report.html
tpl-*/   the atlas as it was used, and the significant subnetworks as label images

A p-value belongs to a subnetwork as a whole, not to any one of its edges or regions.
"""


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse an output folder that is an input, or that holds another program's dataset."""
    check_writable(output)
    for source in inputs:
        inside = output.resolve().is_relative_to(source.resolve())
        if inside and output.resolve().relative_to(source.resolve()).parts[:1] != ("derivatives",):
            raise InputError(
                f"The output folder {output} is in the input {source}, which is never written to. "
                "Choose a folder outside it, or under its derivatives/."
            )
    description = output / "dataset_description.json"
    if description.exists():
        if f'"{NAME}"' not in description.read_text(errors="replace"):
            raise InputError(f"{output} holds another dataset. Choose a new output folder.")
    elif (output / "README").exists() and (output / "README").read_text(
        errors="replace"
    ) != _README:
        raise InputError(f"{output} has a README that would be replaced. Choose a new folder.")


def write_root(output: Path, atlases: list[Atlas], source: Path | None = None) -> None:
    """Write the shared files. Jobs that run at once write the same bytes, each file atomically."""
    path = output / "dataset_description.json"
    links = json.loads(path.read_bytes()).get("DatasetLinks", {}) if path.exists() else {}
    if source:
        links["source"] = source.resolve().as_uri()
    description = {
        "Name": "glen_bids derivatives",
        "BIDSVersion": "1.11.1",
        "DatasetType": "derivative",
        "Authors": ["The source data's authors", "The glen_bids developers (software)"],
        "GeneratedBy": [{"Name": NAME, "Version": __version__}],
        "DatasetLinks": links or None,
    }
    files = {
        path: as_json(description),
        output / "README": _README.encode(),
        output / ".bidsignore": "\n".join([*_IGNORED, ""]).encode(),
    }
    for atlas in atlases:
        files |= _atlas_files(output, atlas)
    for each, content in files.items():
        commit({each: content})
    sweep(files)


def _atlas_files(output: Path, atlas: Atlas) -> Files:
    if not atlas.space:
        return {}
    description = {"Name": atlas.name, "License": "As stated by the atlas's authors"}
    description |= atlas.description
    files = {output / f"atlas-{atlas.name}_description.json": as_json(description)}
    entities = {"tpl": atlas.space, "atlas": atlas.name}
    folder = output / f"tpl-{atlas.space}" / "anat"
    numbers = atlas.codes
    if atlas.volume:
        files[folder / names.build(entities, "dseg.nii.gz")] = as_nifti(paint(atlas, numbers))
    elif atlas.dense:
        files[folder / names.build(entities, "dseg.dlabel.nii")] = dlabel(
            atlas, numbers, _table(atlas)
        )
    else:
        for side, codes in atlas.surfaces.items():
            path = folder / names.build(entities, "dseg.label.gii", hemi=side)
            files[path] = label_gifti(spread(numbers, atlas.nodes_of(codes)), _table(atlas), side)
    sidecar: dict[str, Any] = {
        column: {"Description": text} for column, text in COLUMNS.items() if column in atlas.regions
    }
    sidecar |= {"Description": f"The atlas {atlas.name}", "SpatialReference": atlas.space}
    files[folder / names.build(entities, "dseg.json")] = as_json(
        sidecar | {"SphereRadius": atlas.radius}
    )
    files[folder / names.build(entities, "dseg.tsv")] = as_tsv(atlas.regions)
    return files


def _table(atlas: Atlas) -> LabelTable:
    colours = np.random.default_rng(0).random((len(atlas.codes), 3)).round(3).tolist()
    return dict(zip(atlas.codes.tolist(), zip(atlas.names, colours, strict=True), strict=True))


def provenance() -> dict[str, Any]:
    """Return what every sidecar says about the software."""
    libraries = ("numpy", "scipy", "pandas", "numba", "nibabel", "nilearn")
    versions = {NAME: __version__, "python": platform.python_version()}
    return {
        "FormatVersion": FORMAT_VERSION,
        "Versions": versions | {k: _version(k) for k in libraries},
    }


_version = cache(version)
