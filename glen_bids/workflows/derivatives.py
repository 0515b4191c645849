"""Assemble a study from the matrices of a BIDS derivative dataset."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pandas as pd

from glen_bids import names
from glen_bids.arrays import count_nodes
from glen_bids.atlas.regions import Atlas
from glen_bids.columns import FRAMES, ID, MOTION, SESSION
from glen_bids.errors import InputError, listing, without_advice
from glen_bids.options.data import AtlasOptions, ParticipantsFile, Selection
from glen_bids.readers import atlases, derivatives, fmriprep, matrices, participants, postprocessors
from glen_bids.readers.derivatives import Scan
from glen_bids.readers.label_images import table_beside
from glen_bids.readers.sources import linked_source
from glen_bids.readers.stored_atlases import (
    GIGA_SPACE,
    atlas_at_hand,
    stored_atlas,
    templateflow_spec,
)
from glen_bids.readers.text import read_json, require
from glen_bids.study import Study
from glen_bids.workers import Workers
from glen_bids.workflows import limits, lineage
from glen_bids.workflows.correlations import Correlations, read_correlations
from glen_bids.workflows.regions import fit_atlas
from glen_bids.workflows.studies import to_fisher_z
from glen_bids.writers.dataset import NAME

Unused = list[tuple[Scan, str]]
"""The runs and matrices that are left out, each with the reason."""


def from_derivatives(
    bids_dir: Path, output: Path, values: Mapping[str, Any], atlas: str | None, workers: Workers
) -> Study:
    """Read another program's matrices in ``bids_dir``, or else the participant level's.

    ``values`` are the options that were given, and ``atlas`` is the one of them to read.
    """
    require(bids_dir)
    selection, table_path = Selection.pick(values), ParticipantsFile.pick(values).participants
    root = _find_root(bids_dir, output)
    scans, unused = _choose(bids_dir, output, root, selection, atlas, table_path)
    sidecars = derivatives.read_sidecars(scans)
    made: dict[str, Any] = sidecars[0] | {"Root": root, "GeneratedBy": fmriprep.generator(root)}
    settings, given = made.get("Settings", {}), limits.given_limits(values)
    limits.check_extraction(values, settings, root)

    figures = [_figures(root, *each) for each in zip(scans, sidecars, strict=True)]
    reasons = limits.reasons_to_leave_out(given, figures, settings)
    unused += [(scan, reason) for scan, reason in zip(scans, reasons, strict=True) if reason]
    kept = [k for k, reason in enumerate(reasons) if not reason]
    scans = [scans[k] for k in kept]
    quality = pd.DataFrame([figures[k] for k in kept], index=range(len(kept)))

    table_path = table_path or find_table(bids_dir)
    table = participants.add_sessions(participants.read_participants(table_path), table_path.parent)
    adjusted = FRAMES in table and not values.get("no_frames_covariate")
    read = read_correlations(root, scans, adjusted, workers)
    to_fisher_z(read.edges, read.files[0])
    if read.frames:
        quality[FRAMES] = read.frames
    known = matrices.scans_table([scan.entities for scan in scans], read.files)
    with without_advice("--id-column"):
        joined = participants.join_people(
            known.join(quality.filter([MOTION, FRAMES])), table, table_path
        )

    first = scans[0].entities
    fitted = _find_atlas(root, first, AtlasOptions.pick({**values, "atlas": atlas}), read, made)
    tasks = sorted({scan.entities["task"] for scan in scans if "task" in scan.entities})
    choices = {
        "denoise": first.get("desc"),
        "space": first.get("space"),
        "subjects": sorted({names.bare(label, "sub") for label in selection.participant_label}),
        "sessions": sorted({names.bare(label, "ses") for label in selection.session_label}),
    }
    return Study(
        edges=read.edges,
        table=joined.rows,
        atlas=fitted,
        quality=quality,
        exclusions=_exclusions(unused, joined.absent, selection),
        sources=_uris(read.files, root, output),
        fisher_z=True,
        identity=settings | (given if any(reasons) else {}) | choices,
        task=names.label(" ".join(tasks)) if tasks else None,
        origin=made
        | {
            "Limits": given,
            "Selection": selection.record() | {"atlas": first.get("atlas", "custom")},
        },
        notes=[_describe(first, fitted, made), *read.notes, *fitted.notes, *joined.notes],
        kind="fisher-z" if selection.connectivity == "pearson" else "other",
        shrunk=read.shrunk,
    )


def _choose(
    bids_dir: Path,
    output: Path,
    root: Path,
    selection: Selection,
    atlas: str | None,
    table: Path | None,
) -> tuple[list[Scan], Unused]:
    """Return one matrix for each scan of the selection that is still in the dataset."""
    try:
        found = derivatives.find_matrices(root, selection, atlas and atlases.name_of(atlas))
    except InputError:
        # Another program's only atlas may be given its geometry by an image of any name.
        if not atlases.is_file(atlas or "") or fmriprep.generator(root).get("Name") == NAME:
            raise
        found = derivatives.find_matrices(root, selection, None)
    ours = found.marks and root.resolve() == output.resolve() != bids_dir.resolve()
    source = lineage.source_of(bids_dir, output, table) if ours else None
    current, unused = lineage.current_matrices(found, source, output)
    by_run = fmriprep.read_filters(selection).keys() & {"run", "direction"}
    return derivatives.one_for_each_scan(current, bool(found.marks) and not by_run), unused


def _find_root(bids_dir: Path, output: Path) -> Path:
    places = (bids_dir, output, bids_dir / "xcp_d")
    if root := next(filter(derivatives.has_matrices, places), None):
        return root
    inner = sorted([*bids_dir.glob("derivatives/*"), *bids_dir.glob("derivatives/*/xcp_d")])
    if len(nested := list(filter(derivatives.has_matrices, inner))) > 1:
        raise InputError(f"Several folders hold matrices. Give one of {listing(nested)}.")
    return nested[0] if nested else output


def _figures(root: Path, scan: Scan, sidecar: dict[str, Any]) -> dict[str, Any]:
    figures = sidecar.get("Quality") or postprocessors.quality_of(scan)
    page = root.absolute() / f"sub-{scan.entities['sub']}.html"
    return figures | {"page": page} if page.exists() else figures


def _find_atlas(
    root: Path,
    entities: names.Entities,
    given: AtlasOptions,
    read: Correlations,
    made: dict[str, Any],
) -> Atlas:
    """Describe the matrices' regions: by the atlas that was named, or the dataset's own."""
    name, space = entities.get("atlas", "custom"), entities.get("space")
    spec, n_nodes = next(iter(given.atlas), ""), count_nodes(read.edges.shape[1])
    if "AtlasChecksum" in made:
        _check_atlas(spec, given, space, made)
    elif atlases.is_file(spec) or ":" in spec:
        named = atlases.load_atlas(spec, given, space or (GIGA_SPACE if ":" in spec else None))
        return atlases.with_positions(fit_atlas(named, read.regions, n_nodes, name))
    try:
        known = stored_atlas(root, name, entities) or atlas_at_hand(name, space)
        atlas, cause = (
            fit_atlas(known, read.regions, n_nodes, name),
            f"{root} does not hold its image",
        )
    except InputError as error:  # The test needs no geometry.
        atlas, cause = fit_atlas(None, read.regions, n_nodes, name), str(error).rstrip(". ")
    if atlas.volume or atlas.surfaces or atlas.dense:
        return atlases.with_positions(atlas)
    note = (
        f"The atlas {atlas.name} gives no coordinates or overlays here: {cause}. To add them, give "
        f"--atlas {templateflow_spec(name) or 'with the path of its image'}."
    )
    return replace(atlas, notes=(note,))


def _check_atlas(spec: str, given: AtlasOptions, space: str | None, made: dict[str, Any]) -> None:
    """Refuse an atlas, by its table or its space, that our matrices were not made with."""
    if given.atlas_space and not names.same_template(given.atlas_space, space or ""):
        raise InputError(f"The matrices are in the space {space}. Leave out --atlas-space.")
    beside = atlases.is_file(spec) and Path(spec).exists() and table_beside(Path(spec))
    if (beside or given.atlas_labels) and (
        atlases.load_atlas(spec, given, space).checksum != made["AtlasChecksum"]
    ):
        raise InputError(
            f"The matrices in {made['Root']} were not made with {spec} and its table as they read "
            "now. Run the participant level again."
        )


def _describe(entities: names.Entities, atlas: Atlas, made: dict[str, Any]) -> str:
    """Name the denoising and the atlas in a sentence."""
    if settings := made.get("Settings"):
        denoising = f"denoised with the strategy '{settings['denoise']}'"
        if settings["confounds"]:
            denoising += f" and {listing(settings['confounds'])}"
        low, high = settings.get("band_pass") or (0, 0)
        cuts = [f"{word} {hz:g} Hz" for word, hz in (("above", low), ("below", high)) if hz]
        denoising += f", keeping frequencies {' and '.join(cuts)}" if cuts else ""
    else:
        program = " ".join(str(made["GeneratedBy"].get(key) or "") for key in ("Name", "Version"))
        denoising = f"as denoised by {program.strip() or 'another program'}"
        denoising += f" ({entities['desc'].removeprefix('denoise')})" if "desc" in entities else ""
    measure = "partial" if entities.get("stat") == names.STATISTICS["partial"] else "Pearson"
    cited = f" ({atlas.description['Citation']})" if "Citation" in atlas.description else ""
    return (
        f"The matrices are {measure} correlations among {len(atlas.codes)} regions of the atlas "
        f"{atlas.name}{cited}, {denoising}."
    )


def _exclusions(unused: Unused, absent: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    """List unused scans, then the table's rows that were asked for and have no other reason."""
    scans = [scan.entities for scan, _ in unused]
    explained = {(own["sub"], session) for own in scans for session in (own.get("ses"), None)}
    subjects = {names.bare(label, "sub") for label in selection.participant_label}
    sessions = {names.bare(label, "ses") for label in selection.session_label}

    def is_listed(row: dict[str, Any]) -> bool:
        subject = names.bare(row[ID], "sub")
        session = None if pd.isna(row.get(SESSION)) else names.bare(row[SESSION], "ses")
        asked = (not subjects or subject in subjects) and (
            not sessions or session in {*sessions, None}
        )
        return asked and (subject, session) not in explained

    rows = [
        (f"sub-{scan.entities['sub']}", names.run_name(scan.entities), why) for scan, why in unused
    ]
    listed = absent.loc[[is_listed(row) for row in absent.to_dict("records")]]
    return pd.concat(
        [pd.DataFrame(rows, columns=[ID, "scan", "reason"]), listed], ignore_index=True
    )


def _uris(files: list[Path], root: Path, output: Path) -> list[str]:
    """Name files by BIDS URIs, unless the output's one link is taken by another dataset."""
    inside = root.resolve() == output.resolve()
    if not inside and linked_source(output) not in (None, root.resolve().as_uri()):
        return [path.absolute().as_uri() for path in files]
    return [
        f"bids:{'' if inside else 'source'}:{path.relative_to(root).as_posix()}" for path in files
    ]


def find_table(bids_dir: Path) -> Path:
    """Look in the dataset, in the raw dataset around it, and in the one that it links to."""
    folder = bids_dir.absolute()
    around = [path.parent for path in (folder, *folder.parents[:2]) if path.name == "derivatives"]
    link = read_json(folder / "dataset_description.json").get("DatasetLinks", {}).get("raw", "")
    linked = [folder / url2pathname(urlsplit(link).path)] if link else []
    inside = [folder / "fmriprep", folder / "derivatives/fmriprep", folder / "sourcedata/raw"]
    for place in (folder, *around, *linked, *inside):
        if (path := place / "participants.tsv").exists() or path.is_symlink():
            return path
    raise InputError(
        f"No participants.tsv was found in {bids_dir} or in a dataset around it. "
        "Name the table with --participants."
    )
