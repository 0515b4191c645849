"""Assemble a study from the matrices of a BIDS derivative dataset."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
import pandas as pd

from glen_bids import names
from glen_bids.arrays import Array, count_nodes, to_edges, to_matrix
from glen_bids.atlas.regions import Atlas
from glen_bids.columns import ID
from glen_bids.connectome.correlation import correlate
from glen_bids.connectome.quality import reason_to_exclude
from glen_bids.errors import InputError, listing
from glen_bids.matrices import check_size
from glen_bids.options.data import AtlasOptions, Extraction, Limits, ParticipantsFile, Selection
from glen_bids.readers import atlases, derivatives, fmriprep, matrices, participants, postprocessors
from glen_bids.readers.derivatives import Scan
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
from glen_bids.workflows import lineage
from glen_bids.workflows.studies import fit_atlas, to_fisher_z, without_matrix

_FIGURE_OF = {
    "max_mean_fd": "mean_fd",
    "min_seconds": "seconds_kept",
    "min_dof": "degrees_of_freedom",
}
"""The quality figure that each limit is on."""
_SLIGHT_SHRINKAGE = 0.01


def from_derivatives(
    bids_dir: Path, output: Path, values: Mapping[str, Any], atlas: str | None, workers: Workers
) -> Study:
    """Read another program's matrices in ``bids_dir``, or else the participant level's.

    ``values`` are the options that were given, and ``atlas`` is the one of them to read.
    """
    require(bids_dir)
    selection, table_path = Selection.pick(values), ParticipantsFile.pick(values).participants
    root = _find_root(bids_dir, output)
    found = derivatives.find_matrices(root, selection, atlases.name_of(atlas) if atlas else None)
    inside = root.resolve() == output.resolve()
    checked = inside and found.marks and bids_dir != output
    source = lineage.source_of(bids_dir, output, table_path) if checked else None
    current, unused = lineage.current_matrices(found, source, output)
    by_run = fmriprep.read_filters(selection).keys() & {"run", "direction"}
    scans = derivatives.one_for_each_scan(current, bool(found.marks) and not by_run)
    sidecars = derivatives.read_sidecars(scans)
    made: dict[str, Any] = sidecars[0] | {"Root": root, "GeneratedBy": fmriprep.generator(root)}
    _check_settings(values, made.get("Settings"), root)

    figures = [
        (own.get("Quality") or postprocessors.quality_of(scan)) | _page(root, scan)
        for scan, own in zip(scans, sidecars, strict=True)
    ]
    reasons = _reasons(values, figures, made.get("Settings", {}))
    unused += [(scan, reason) for scan, reason in zip(scans, reasons, strict=True) if reason]
    kept = [k for k, reason in enumerate(reasons) if not reason]
    scans, quality = (
        [scans[k] for k in kept],
        pd.DataFrame([figures[k] for k in kept], range(len(kept))),
    )

    table_path = table_path or find_table(bids_dir)
    table = participants.add_sessions(participants.read_participants(table_path), table_path.parent)
    edges, regions, files, frames = _read_edges(root, scans, workers)
    if frames:
        quality["n_frames_kept"] = frames
    known = matrices.scans_table([scan.entities for scan in scans], files)
    rows, absent = participants.match(
        known.join(quality.filter(["mean_fd", "n_frames_kept"])), table, table_path
    )
    to_fisher_z(edges, files[0])
    first = scans[0].entities
    given = AtlasOptions.pick({**values, "atlas": atlas})
    fitted = _find_atlas(root, first, given, regions, count_nodes(edges.shape[1]), made)
    tasks = sorted({scan.entities["task"] for scan in scans if "task" in scan.entities})
    chosen = {key: getattr(selection, key) for key in ("participant_label", "session_label")}
    return Study(
        edges=edges,
        table=rows,
        atlas=fitted,
        quality=quality,
        exclusions=_exclusions(unused, [] if selection.participant_label else absent),
        sources=_uris(files, root, output),
        fisher_z=True,
        identity={
            "denoise": first.get("desc"),
            "space": first.get("space"),
            **{key: value for key, value in made.get("Settings", {}).items() if key != "denoise"},
            **{
                key: values[key]
                for key in _FIGURE_OF
                if any(reasons) and values.get(key) is not None
            },
            **{key: sorted(labels) for key, labels in chosen.items()},
        },
        task=names.label(" ".join(tasks)) if tasks else None,
        origin=made | {"Selection": selection.record() | {"atlas": first.get("atlas", "custom")}},
        notes=[_describe(first, fitted, made, recomputed=bool(frames)), *fitted.notes],
    )


def _find_root(bids_dir: Path, output: Path) -> Path:
    places = (bids_dir, output, bids_dir / "xcp_d")
    if root := next(filter(derivatives.has_matrices, places), None):
        return root
    inner = sorted([*bids_dir.glob("derivatives/*"), *bids_dir.glob("derivatives/*/xcp_d")])
    if len(nested := list(filter(derivatives.has_matrices, inner))) > 1:
        raise InputError(f"Several folders hold matrices. Give one of {listing(nested)}.")
    return nested[0] if nested else output


def _page(root: Path, scan: Scan) -> dict[str, Path]:
    page = root.absolute() / f"sub-{scan.entities['sub']}.html"
    return {"page": page} if page.exists() else {}


def _check_settings(values: Mapping[str, Any], made: dict[str, Any] | None, root: Path) -> None:
    """Refuse an option of the participant level, unless the matrices were made with just that."""
    for option, value in Extraction.pick(values).changed():
        own = (made or {}).get(option.name)
        if option.name == "confounds" and own and values.get("global_signal"):
            own = own if "global_signal" in value else own[:-1]
        if json.loads(json.dumps(value)) != own:
            raise InputError(
                f"{option.flag} acts at the participant level, and the matrices in {root} were not "
                "made with this value. Run that level with it, or leave it out here."
            )


def _reasons(
    values: Mapping[str, Any], figures: list[dict[str, Any]], made: dict[str, Any]
) -> list[str]:
    """Say for each matrix why the limits that were given leave it out, or '' if they do not."""
    limits, options = Limits.pick(values), Limits.describe()
    given = [each for each in options if values.get(each.name) is not None]
    for option in (each for each, _ in limits.changed()):
        value, before = values[option.name], made.get(option.name)
        if (
            not all(np.isfinite(each.get(_FIGURE_OF[option.name], np.nan)) for each in figures)
            and value != before
        ):
            raise InputError(
                f"{option.flag} cannot be applied, as {_FIGURE_OF[option.name]} is not known for "
                "every matrix. Leave it out, and choose people with --participant-label."
            )
        if before is not None and (
            value > before if option.name.startswith("max") else value < before
        ):
            raise InputError(
                f"The participant level left out runs at {option.flag} {before:g}, and {value:g} "
                "cannot bring them back. Run that level again with it, or leave it out here."
            )
    unasked = {_FIGURE_OF[each.name] for each in options if each not in given}
    reasons = [
        reason_to_exclude({key: own[key] for key in own.keys() - unasked}, limits)
        for own in figures
    ]
    if all(reasons):
        raise InputError(f"The limits leave out every matrix; the first for {reasons[0]}.")
    return reasons


def _read_edges(
    root: Path, scans: list[Scan], workers: Workers
) -> tuple[Array, list[str] | None, list[Path], list[int]]:
    """Return (scans, edges) correlations, the regions' names and the files that they came from.

    giga_connectome shrinks a matrix the more, the fewer frames it kept, which alone makes groups
    differ. Its matrices are computed again from its time series, whose lengths come last.
    """
    files, series = (
        [scan.path for scan in scans],
        [postprocessors.series_of(scan) for scan in scans],
    )
    shrunk = postprocessors.is_shrunk(root, scans[0])
    missing = [path for path in series if shrunk and not path.exists() and not path.is_symlink()]
    if shrunk and not missing:
        edges, frames = _from_series(series)
        return edges, None, series, frames
    edges, regions = matrices.read_files(files, None, workers)
    if shrunk and any(_most_shrinkage(row) > _SLIGHT_SHRINKAGE for row in edges):
        raise InputError(
            "giga_connectome's matrices are shrunk by an amount that follows the frames kept, "
            "which alone can make groups differ, so they are computed again from its time series. "
            f"But {len(missing)} of those are missing, such as {missing[0]}. Put them beside the "
            "matrices."
        )
    return edges, regions and [postprocessors.without_hash(name) for name in regions], files, []


def _from_series(files: list[Path]) -> tuple[Array, list[int]]:
    n_nodes, frames = postprocessors.read_series(files[0]).shape[1], []
    check_size(len(files), n_nodes)
    edges = np.empty((len(files), n_nodes * (n_nodes - 1) // 2), np.float32)
    for k, path in enumerate(files):
        signals = postprocessors.read_series(path)
        if signals.shape[1] != n_nodes or len(signals) < 3:
            raise InputError(
                f"{path} has {len(signals)} frames of {signals.shape[1]} regions, and {files[0]} "
                f"has {n_nodes} regions. Each needs the same regions, and three frames or more."
            )
        edges[k] = to_edges(correlate(signals))
        frames.append(len(signals))
    return edges, frames


def _most_shrinkage(edges: Array) -> float:
    """Shrinking by s gives (1 - s) R + s I, none of whose eigenvalues is below s."""
    matrix = np.nan_to_num(to_matrix(edges.astype(float)))
    np.fill_diagonal(matrix, 1)
    return float(np.linalg.eigvalsh(matrix)[0])


def _find_atlas(
    root: Path,
    entities: names.Entities,
    given: AtlasOptions,
    regions: list[str] | None,
    n_nodes: int,
    made: dict[str, Any],
) -> Atlas:
    """Describe the matrices' regions: by the atlas that was named, or the dataset's own."""
    name, space = entities.get("atlas", "custom"), entities.get("space")
    spec, ours = next(iter(given.atlas), ""), "AtlasChecksum" in made
    if ours and (atlases.is_file(spec) or given.atlas_labels):
        named = atlases.load_atlas(spec, given, space)
        if named.checksum != made["AtlasChecksum"]:
            raise InputError(
                f"The matrices in {root} were not made with {spec} as it reads now. Run the "
                "participant level again."
            )
    elif not ours and (atlases.is_file(spec) or ":" in spec):
        named = atlases.load_atlas(
            spec, given, space if atlases.is_file(spec) else space or GIGA_SPACE
        )
        return atlases.with_positions(fit_atlas(named, regions, n_nodes, name))
    try:
        known = stored_atlas(root, name, entities) or atlas_at_hand(name, space)
        atlas, cause = fit_atlas(known, regions, n_nodes, name), f"{root} does not hold its image"
    except InputError as error:  # The test needs no geometry.
        atlas, cause = fit_atlas(None, regions, n_nodes, name), str(error).rstrip(".")
    if atlas.volume or atlas.surfaces or atlas.dense:
        return atlases.with_positions(atlas)
    note = (
        f"The atlas {atlas.name} gives no coordinates or overlays here: {cause}. To add them, give "
        f"--atlas {templateflow_spec(name) or 'with the path of its image'}."
    )
    return replace(atlas, notes=(note,))


def _describe(
    entities: names.Entities, atlas: Atlas, made: dict[str, Any], recomputed: bool
) -> str:
    """Name the denoising and the atlas in a sentence."""
    desc, settings = entities.get("desc", "").removeprefix("denoise"), made.get("Settings")
    if settings:
        added = f" and {listing(settings['confounds'])}" if settings["confounds"] else ""
        band = (
            ", filtered to {:g} to {:g} Hz".format(*settings["band_pass"])
            if settings.get("band_pass")
            else ""
        )
        denoising = f"denoised with the strategy '{settings['denoise']}'{added}{band}"
    else:
        program = " ".join(str(made["GeneratedBy"].get(key) or "") for key in ("Name", "Version"))
        denoising = f"as denoised by {program.strip() or 'another program'}"
        denoising += f" ({desc})" if desc else ""
    measure = "partial" if entities.get("stat") == names.STATISTICS["partial"] else "Pearson"
    cited = f" ({atlas.description['Citation']})" if "Citation" in atlas.description else ""
    again = ", computed again from its time series without shrinkage" if recomputed else ""
    return (
        f"The matrices are {measure} correlations among {len(atlas.codes)} regions of the atlas "
        f"{atlas.name}{cited}, {denoising}{again}."
    )


def _exclusions(unused: list[tuple[Scan, str]], absent: list[str]) -> pd.DataFrame:
    rows = [
        (f"sub-{scan.entities['sub']}", names.run_name(scan.entities), why) for scan, why in unused
    ]
    explained = {names.bare(row[0], "sub") for row in rows}
    absent = [each for each in absent if names.bare(each, "sub") not in explained]
    return pd.concat([pd.DataFrame(rows, columns=[ID, "scan", "reason"]), without_matrix(absent)])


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
