"""The files at the root of a derivative dataset, and the atlas as it was used."""

import platform
from functools import cache, lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from glen_bids import __version__, names
from glen_bids.atlas.regions import Atlas
from glen_bids.errors import InputError
from glen_bids.readers.sources import linked_source
from glen_bids.readers.templateflow import FSAVERAGE
from glen_bids.writers.files import Files, as_json, as_nifti, as_tsv, check_writable, holds
from glen_bids.writers.images import LabelTable, dlabel, label_gifti, paint, spread
from glen_bids.writers.record import FOLDER, Record
from glen_bids.writers.unrecorded import shared_record

NAME = "glen_bids"
COLUMNS = {
    "x": "Left to right position of the region's centre, in mm",
    "y": "Back to front position of the region's centre, in mm",
    "z": "Bottom to top position of the region's centre, in mm",
    "network": "The network that the region belongs to",
    "lobe": "The lobe that the region lies in",
}
_DESCRIPTION = "dataset_description.json"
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
    description = output / _DESCRIPTION
    ours = (output / FOLDER).is_dir() or not description.exists()
    if not ours and f'"{NAME}"' not in description.read_text(errors="replace"):
        raise InputError(f"{output} holds another dataset. Choose a new output folder.")


def write_root(
    output: Path, atlases: list[Atlas], source: Path | None = None, renew: bool = False
) -> list[str]:
    """Write the shared files, and say which of an atlas's were left because they are edited.

    Subjects' files rest on the stored atlases and on the link to ``source``, so only the
    participant level may ``renew`` those. Jobs that run at once write the same bytes.
    """
    path, record = output / _DESCRIPTION, Record(output, "dataset")
    link = linked_source(output)
    if not record.path.exists() and path.exists() and holds(path, _description(link, "0.1.0")):
        record.adopt([path])
    if source and (renew or not link):
        link = source.resolve().as_uri()
    record.offer(
        {
            path: _description(link, __version__),
            output / "README": _README.encode(),
            output / ".bidsignore": "\n".join([*_IGNORED, ""]).encode(),
        }
    )
    edited = []
    for atlas in atlases:
        if not atlas.space or (not renew and _atlas_path(output, atlas, "dseg.tsv").exists()):
            continue
        files = _atlas_files(output, atlas)
        name = names.build({"tpl": atlas.space, "atlas": atlas.name})
        edited += shared_record(output, name, list(files)).offer(files)
    return edited


def _description(link: str | None, release: str) -> bytes:
    description = {
        "Name": "glen_bids derivatives",
        "BIDSVersion": "1.11.1",
        "DatasetType": "derivative",
        "Authors": ["The source data's authors", "The glen_bids developers (software)"],
        "GeneratedBy": [{"Name": NAME, "Version": release}],
        "DatasetLinks": {"source": link} if link else None,
    }
    return as_json(description)


def _atlas_path(output: Path, atlas: Atlas, ending: str, **more: str) -> Path:
    name = names.build({"tpl": atlas.space, "atlas": atlas.name}, ending, **more)
    return output / f"tpl-{atlas.space}" / "anat" / name


@lru_cache(maxsize=4)
def _atlas_files(output: Path, atlas: Atlas) -> Files:
    description: dict[str, Any] = {
        "Name": atlas.name,
        "License": "As stated by the atlas's authors",
    }
    description |= atlas.description | {"Notes": list(atlas.notes) or None}
    files = {output / f"atlas-{atlas.name}_description.json": as_json(description)}
    path, numbers = partial(_atlas_path, output, atlas), atlas.codes
    if atlas.volume:
        files[path("dseg.nii.gz")] = as_nifti(paint(atlas, numbers))
    elif atlas.dense:
        files[path("dseg.dlabel.nii")] = dlabel(atlas, numbers, _table(atlas))
    else:
        for side, codes in atlas.surfaces.items():
            labels = label_gifti(spread(numbers, atlas.nodes_of(codes)), _table(atlas), side)
            files[path("dseg.label.gii", hemi=side)] = labels
    sidecar: dict[str, Any] = {
        column: {"Description": text} for column, text in COLUMNS.items() if column in atlas.regions
    }
    sidecar |= {
        "Description": f"The atlas {atlas.name}",
        "SpatialReference": spatial_reference(atlas.space or ""),
        "SphereRadius": atlas.radius,
    }
    files[path("dseg.json")] = as_json(sidecar)
    files[path("dseg.tsv")] = as_tsv(atlas.regions)
    return files


def spatial_reference(space: str) -> str:
    """Return the URI of a template, which BIDS asks for as SpatialReference in place of a name."""
    template = "fsaverage" if space in FSAVERAGE else names.parse_space(space)["space"]
    return f"https://github.com/templateflow/tpl-{template}"


def matrix_fields(
    output: Path,
    atlas: Atlas,
    measure: str,
    non_negative: bool = False,
    valid_diagonal: bool = False,
) -> dict[str, Any]:
    """Return what BEP017 asks of the sidecar of a full, symmetric matrix of ``measure``."""
    table = _atlas_path(output, atlas, "dseg.tsv").relative_to(output)
    return {
        "NodeFiles": [f"bids::{table.as_posix()}"] if atlas.space else None,
        "RelationshipMeasure": measure,
        "Weighted": True,
        "Directed": False,
        "ValidDiagonal": valid_diagonal,
        "StorageFormat": "Full",
        "NonNegative": non_negative,
        "Software": f"{NAME} {__version__}",
    }


def _table(atlas: Atlas) -> LabelTable:
    colours = np.random.default_rng(0).random((len(atlas.codes), 3)).round(3).tolist()
    return dict(zip(atlas.codes.tolist(), zip(atlas.names, colours, strict=True), strict=True))


def provenance() -> dict[str, Any]:
    """Return what every sidecar says about the software."""
    libraries = ("numpy", "scipy", "pandas", "numba", "nibabel", "nilearn")
    versions = {NAME: __version__, "python": platform.python_version()}
    return {
        "FormatVersion": names.FORMAT_VERSION,
        "Versions": versions | {k: _version(k) for k in libraries},
    }


_version = cache(version)
