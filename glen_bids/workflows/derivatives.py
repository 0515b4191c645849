"""Assemble a study from the matrices of a BIDS derivative dataset."""

import re
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pandas as pd

from glen_bids import names
from glen_bids.arrays import count_nodes
from glen_bids.atlas import cortex
from glen_bids.columns import ID
from glen_bids.errors import InputError
from glen_bids.options.data import Selection
from glen_bids.readers import atlases, derivatives, fmriprep, matrices, participants
from glen_bids.readers.text import read_json, require
from glen_bids.study import Study
from glen_bids.workers import Workers
from glen_bids.workflows.studies import fit_atlas, to_fisher_z, without_matrix


def from_derivatives(
    bids_dir: Path,
    output: Path,
    table_path: Path | None,
    selection: Selection,
    atlas_name: str | None,
    workers: Workers,
) -> Study:
    """Read another program's matrices in ``bids_dir``, or else the participant level's."""
    require(bids_dir)
    nested = [
        path for path in sorted(bids_dir.glob("derivatives/*")) if derivatives.has_matrices(path)
    ]
    roots = [bids_dir, output, *nested[: len(nested) == 1]]
    root = next((path for path in roots if derivatives.has_matrices(path)), output)
    if atlas_name and re.search(r"\.(nii|gz|gii)$", atlas_name):
        atlas_name = atlases.name_of(Path(atlas_name))
    found = derivatives.find_matrices(root, selection, atlas_name)
    table_path = table_path or find_table(bids_dir)
    table = participants.add_sessions(participants.read_participants(table_path), table_path.parent)
    scans = matrices.scans_table(found.entities, found.files).join(
        found.quality.filter(["mean_fd"])
    )
    rows, absent = participants.match(scans, table, table_path)

    edges, regions = matrices.read_files(found.files, None, workers)
    to_fisher_z(edges, found.files[0])
    first = found.entities[0]
    name = first.get("atlas", "custom")
    stored = derivatives.stored_atlas(root, name, first.get("space"))
    atlas = fit_atlas(stored, regions, count_nodes(edges.shape[1]), name)
    exclusions = found.unused
    if not selection.participant_label:
        explained = {names.bare(each, "sub") for each in exclusions[ID]}
        absent = [each for each in absent if names.bare(each, "sub") not in explained]
        exclusions = pd.concat([exclusions, without_matrix(absent)])
    dataset = "" if root.resolve() == output.resolve() else "source"
    tasks = sorted({each["task"] for each in found.entities if "task" in each})
    return Study(
        edges=edges,
        table=rows,
        atlas=cortex.with_surface_centres(atlas),
        quality=found.quality,
        exclusions=exclusions,
        sources=[f"bids:{dataset}:{path.relative_to(root).as_posix()}" for path in found.files],
        fisher_z=True,
        identity={
            "denoise": first.get("desc"),
            "space": first.get("space"),
            "settings": found.sidecar.get("Settings", {}) | {"denoise": first.get("desc")},
        },
        task=names.label(" ".join(tasks)) if tasks else None,
        origin={
            "Root": root,
            "GeneratedBy": fmriprep.generator(root),
            "Selection": selection.record() | {"atlas": name},
            **found.sidecar,
        },
    )


def find_table(bids_dir: Path) -> Path:
    """Look in the dataset, in the raw dataset around it, and in the one that it links to."""
    folder = bids_dir.absolute()
    around = [path.parent for path in (folder, *folder.parents[:2]) if path.name == "derivatives"]
    link = read_json(folder / "dataset_description.json").get("DatasetLinks", {}).get("raw", "")
    linked = [folder / url2pathname(urlsplit(link).path)] * bool(link)
    inside = [folder / "fmriprep", folder / "derivatives/fmriprep", folder / "sourcedata/raw"]
    for place in (folder, *around, *linked, *inside):
        if (path := place / "participants.tsv").exists() or path.is_symlink():
            return path
    raise InputError(
        f"No participants.tsv was found in {bids_dir} or in a dataset around it. "
        "Name the table with --participants."
    )
