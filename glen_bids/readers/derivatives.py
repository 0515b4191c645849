"""Matrices in BIDS derivatives: those of the participant level, XCP-D and giga_connectome."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glen_bids import names
from glen_bids.atlas.regions import Atlas
from glen_bids.columns import ID
from glen_bids.errors import InputError, listing
from glen_bids.names import ACQUISITION, Entities
from glen_bids.options.data import Selection
from glen_bids.readers.atlases import read_atlas
from glen_bids.readers.text import read_json, require

_PREFERRED = {"task": "rest", "atlas": "AAL90", "desc": "simple"}
_FLAGS = {"task": "--task", "atlas": "--atlas", "desc": "--denoise", "space": "--space"}
_OTHER_MOTION = ("mean_fd", "meanFD", "MeanFramewiseDisplacement")

Scan = tuple[Path, Entities]


@dataclass(frozen=True)
class Found:
    """The matrices of one analysis, and what their sidecars say.

    ``quality`` has a row for each matrix, and ``unused`` one for each run that gave none.
    """

    root: Path
    files: list[Path]
    entities: list[Entities]
    quality: pd.DataFrame
    unused: pd.DataFrame
    sidecar: dict[str, Any]


def has_matrices(root: Path) -> bool:
    """Whether a folder holds subjects' matrices."""
    patterns = (
        f"sub-*/{session}func/*_{end}mat.tsv"
        for session in ("", "ses-*/")
        for end in ("rel", "con")
    )
    return any(any(root.glob(pattern)) for pattern in patterns)


def find_matrices(root: Path, selection: Selection, atlas: str | None) -> Found:
    """Choose one kind of matrix for everyone, refusing to guess between several."""
    every = _list(root, selection)
    measure = names.STATISTICS[selection.connectivity]
    scans = [
        (path, entities)
        for path, entities in every
        if path.name.endswith(("relmat.tsv", "conmat.tsv"))
        and entities.get("stat", measure) == measure
    ]
    if not scans:
        raise InputError(
            f"{root} holds no {selection.connectivity} matrices for this selection. Run the "
            "participant level first, with the same output folder."
        )
    desc = selection.denoise or ""
    if selection.global_signal:
        desc = (desc or _PREFERRED["desc"]).removesuffix("GSR") + "GSR"
    asked = {
        "task": [names.bare(task, "task") for task in selection.task],
        "atlas": [atlas] if atlas else [],
        "desc": [desc] if desc else [],
        "space": [selection.space] if selection.space else [],
    }
    for key, values in asked.items():
        scans = _narrow(scans, key, values, root)
    kinds = {tuple(entities.get(key) for key in (*asked, "stat")) for _, entities in scans}
    marks = [
        (path, entities)
        for path, entities in every
        if path.name.endswith("_qc.json") and tuple(map(entities.get, (*asked, "stat"))) in kinds
    ]
    scans = _prefer_combined(scans, own=bool(marks))
    labels = {names.bare(label, "sub") for label in selection.participant_label}
    if absent := labels - {entities["sub"] for _, entities in scans + marks}:
        raise InputError(f"{root} has no such matrices for sub-{listing(sorted(absent))}.")
    sidecars = [read_json(path.with_suffix(".json")) for path, _ in scans]
    _refuse_mixed(scans, sidecars)
    figures = [
        own.get("Quality") or _foreign_quality(*scan)
        for scan, own in zip(scans, sidecars, strict=True)
    ]
    unused = [
        {ID: f"sub-{entities['sub']}", "scan": _run_name(entities), "reason": verdict["reason"]}
        for path, entities in marks
        if (verdict := read_json(path)["Quality"])["status"] != "used"
    ]
    return Found(
        root=root,
        files=[path for path, _ in scans],
        entities=[entities for _, entities in scans],
        quality=pd.DataFrame(figures, index=range(len(scans))),
        unused=pd.DataFrame(unused, columns=[ID, "scan", "reason"]),
        sidecar=sidecars[0],
    )


def _list(root: Path, selection: Selection) -> list[Scan]:
    subjects = {names.bare(label, "sub") for label in selection.participant_label}
    sessions = {names.bare(label, "ses") for label in selection.session_label}
    found = []
    for path in sorted([*root.glob("sub-*/func/sub-*"), *root.glob("sub-*/ses-*/func/sub-*")]):
        entities = names.parse(path.name)
        if (not subjects or entities["sub"] in subjects) and (
            not sessions or entities.get("ses") in sessions
        ):
            # Other programs say seg- for the atlas, and meas- or measure- for the statistic.
            for ours, theirs in (("atlas", "seg"), ("stat", "meas"), ("stat", "measure")):
                if theirs in entities:
                    value = entities.pop(theirs)
                    entities[ours] = value.lower() if ours == "stat" else value
            found.append((path, entities))
    return found


def _narrow(scans: list[Scan], key: str, asked: list[str], root: Path) -> list[Scan]:
    def plain(value: str) -> str:
        return names.label(value).casefold().removeprefix("denoise")

    present = sorted({entities.get(key, "") for _, entities in scans})
    if not asked and len(present) == 1:
        return scans
    wanted = asked or [_PREFERRED.get(key, "?")]
    chosen = [value for value in present if plain(value) in map(plain, wanted)]
    # An atlas may be named as it was at the participant level, without its parcellation.
    started = [value for value in present if plain(value).startswith(plain(wanted[0]))]
    if not chosen and key == "atlas" and asked and len(started) == 1:
        chosen = started
    if len(chosen) < len(wanted):
        problem = (
            f"no matrices for {key} {listing(asked)}" if asked else "several kinds of matrices"
        )
        raise InputError(
            f"{root} holds {problem}. Choose with {_FLAGS[key]} from: {listing(present)}."
        )
    return [(path, entities) for path, entities in scans if entities.get(key, "") in chosen]


def _run_name(entities: Entities, without: tuple[str, ...] = ()) -> str:
    return names.build({key: entities.get(key) for key in ACQUISITION if key not in without})


def _prefer_combined(scans: list[Scan], own: bool) -> list[Scan]:
    """Use the matrix of the runs combined. Where another program wrote none, use each run."""
    groups = defaultdict(list)
    for path, entities in scans:
        groups[_run_name(entities, without=("run", "dir"))].append((path, entities))
    chosen, unfinished = [], []
    for name, members in groups.items():
        whole = [scan for scan in members if not {"run", "dir"} & set(scan[1])]
        if len(whole) > 1:
            files = listing(path.name for path, _ in whole)
            raise InputError(f"{name} has several matrices ({files}). Remove all but one.")
        unfinished += [name] * (own and not whole)
        chosen += whole or members
    if unfinished:
        raise InputError(
            f"The participant level did not finish {listing(unfinished)}. Run it again."
        )
    return chosen


def _refuse_mixed(scans: list[Scan], sidecars: list[dict[str, Any]]) -> None:
    def made_with(sidecar: dict[str, Any]) -> dict[str, Any]:
        return {"atlas": sidecar.get("AtlasChecksum"), **sidecar.get("Settings", {})}

    first = made_with(sidecars[0])
    for (path, _), other in zip(scans, map(made_with, sidecars), strict=True):
        if keys := [key for key in first | other if first.get(key) != other.get(key)]:
            raise InputError(
                f"{path.name} and {scans[0][0].name} were made with different settings "
                f"({listing(keys)}). Run the participant level again for everyone, with one set."
            )


def _foreign_quality(path: Path, entities: Entities) -> dict[str, float]:
    """Average the mean FD that XCP-D or giga_connectome recorded for a matrix's runs."""
    values = []
    for other in sorted(path.parent.iterdir()):
        theirs = names.parse(other.name)
        if any(theirs.get(key) != entities[key] for key in ACQUISITION if key in entities):
            continue
        if other.name.endswith(("_qc.tsv", "_qc.csv")):
            require(other)
            table = pd.read_csv(other, sep="\t" if other.suffix == ".tsv" else ",")
            values += [table[key].mean() for key in _OTHER_MOTION if key in table]
        elif other.name.endswith("_timeseries.json"):
            values += [value for key, value in read_json(other).items() if key in _OTHER_MOTION]
    if not values:
        for other in path.parent.glob(f"{_run_name(entities)}*_motion.tsv"):
            values += (
                pd.read_csv(other, sep="\t").filter(["framewise_displacement"]).mean().tolist()
            )
    return {"mean_fd": float(np.mean(values))} if values else {}


def stored_atlas(root: Path, name: str, space: str | None) -> Atlas | None:
    """Load the atlas that a dataset keeps beside its matrices, if it does."""
    ours = root.glob(f"tpl-{space}/anat/tpl-{space}_*atlas-{name}_dseg.*")
    for path in [*sorted(ours), *sorted(root.glob(f"atlases/atlas-{name}/*_dseg.*"))]:
        entities = names.parse(path.name)
        own_space = entities.get("tpl", entities.get("space"))
        if path.suffix in (".tsv", ".json") or (space and own_space and own_space != space):
            continue
        atlas = read_atlas(path, next(path.parent.glob(f"*atlas-{name}_dseg.tsv"), None))
        description = read_json(root / f"atlas-{name}_description.json")
        return replace(atlas, name=name, space=own_space, description=description)
    return None
