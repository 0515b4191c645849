"""Choose the matrices of one analysis in BIDS derivatives: ours, XCP-D's or giga_connectome's."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glen_bids import names
from glen_bids.errors import InputError, listing
from glen_bids.names import ACQUISITION, Entities
from glen_bids.options.data import Selection
from glen_bids.readers import fmriprep
from glen_bids.readers.text import read_json

_PREFERRED = {"task": ["rest"], "atlas": ["AAL90"], "desc": ["simple", ""]}
"""What is taken where there are several. XCP-D's matrices of all frames have no desc."""
_FLAGS = {"task": "--task", "atlas": "--atlas", "desc": "--denoise", "space": "--space"}
_REPEATS = ("sub", "ses", "task", "acq", "dir", "run")
"""The entities that tell scans apart. Two files that agree in these are of one scan."""
_MATRICES = ("_relmat.tsv", "_conmat.tsv")


@dataclass(frozen=True)
class Scan:
    """A matrix or a quality sidecar, with its entities under our names for them."""

    path: Path
    entities: Entities


@dataclass(frozen=True)
class Found:
    """The matrices of one kind, and for our own the quality sidecar of each run."""

    matrices: list[Scan]
    marks: list[Scan]


def _subjects(root: Path) -> Iterator[Path]:
    return (path for path in root.glob("sub-*") if names.is_folder(path.name, "sub"))


def has_matrices(root: Path) -> bool:
    """Whether a folder holds subjects' matrices."""
    files = (path for subject in _subjects(root) for path in fmriprep.functional_files(subject))
    return any(path.name.endswith(_MATRICES) for path in files)


def find_matrices(root: Path, selection: Selection, atlas: str | None) -> Found:
    """Choose one kind of matrix for everyone, refusing to guess between several."""
    every, measure = _list(root, selection), names.STATISTICS[selection.connectivity]
    every = [scan for scan in every if scan.entities.get("stat", measure) == measure]
    if not (scans := [scan for scan in every if scan.path.name.endswith(_MATRICES)]):
        raise InputError(
            f"{root} holds no {selection.connectivity} matrices (sub-*/func/*_relmat.tsv) for this "
            "selection. Run the participant level first, with the same output folder."
        )
    desc = selection.denoise or ""
    if selection.global_signal:
        desc = re.sub(r"(?i)\+?gsr$", "", desc or _PREFERRED["desc"][0]) + "GSR"
    asked = {
        "task": [names.bare(task, "task") for task in selection.task],
        "atlas": [atlas] if atlas else [],
        "desc": [desc] if desc else [],
        "space": [selection.space] if selection.space else [],
    }
    for key, values in asked.items():
        scans = _narrow(scans, key, values, root)
    kinds = {tuple(map(scan.entities.get, asked)) for scan in scans}
    marks = [
        scan
        for scan in every
        if scan.path.name.endswith("_qc.json") and tuple(map(scan.entities.get, asked)) in kinds
    ]
    labels = {names.bare(label, "sub") for label in selection.participant_label}
    if absent := labels - {scan.entities["sub"] for scan in scans + marks}:
        raise InputError(f"{root} has no such matrices for sub-{listing(sorted(absent))}.")
    return Found(scans, marks)


def _list(root: Path, selection: Selection) -> list[Scan]:
    filters = fmriprep.read_filters(selection)
    if selection.task:  # Checked later, where the message can say which tasks there are.
        del filters["task"]
    filters.pop("desc", None)  # It names fMRIPrep's images, and here --denoise chooses.
    subjects = {f"sub-{names.bare(label, 'sub')}" for label in selection.participant_label}
    found = []
    for subject in sorted(
        path for path in _subjects(root) if path.name in subjects or not subjects
    ):
        for path in fmriprep.functional_files(subject):
            if not path.name.endswith((*_MATRICES, "_qc.json")):
                continue
            entities = names.parse(path.name)
            # Other programs say seg- for the atlas, and meas- or measure- for the statistic.
            for ours, theirs in (("atlas", "seg"), ("stat", "meas"), ("stat", "measure")):
                if theirs in entities and ours not in entities:
                    value = entities.pop(theirs)
                    entities[ours] = value.lower() if ours == "stat" else value
            if names.matches(entities, filters):
                found.append(Scan(path, entities))
    return found


def _narrow(scans: list[Scan], key: str, asked: list[str], root: Path) -> list[Scan]:
    def plain(value: str) -> str:
        if key == "space":
            value = names.parse_space(value).get("space", "")
        label = names.atlas_label(value) if key == "atlas" else names.label(value)
        return label.casefold().removeprefix("denoise")

    present = sorted({scan.entities.get(key, "") for scan in scans})
    # giga_connectome does not name its space, so it cannot be in the wrong one by name.
    if (not asked and len(present) == 1) or (key == "space" and present == [""]):
        return scans
    wanted = (
        asked
        or [value for value in _PREFERRED.get(key, []) if plain(value) in map(plain, present)][:1]
    )
    chosen = [value for value in present if value in wanted]
    if len(chosen) < len(wanted):
        chosen = [value for value in present if plain(value) in map(plain, wanted)]
    if not chosen and key == "atlas" and asked:
        # An atlas may be named as it was at the participant level, without its parcellation.
        start = plain(asked[0]).removesuffix("2018")
        started = [value for value in present if plain(value).startswith(start)]
        chosen = started if len(started) == 1 else []
    if not chosen or len(chosen) < len(wanted):
        problem = (
            f"no matrices for {key} {listing(asked)}" if asked else "several kinds of matrices"
        )
        choices = listing(filter(None, (each.removeprefix("denoise") for each in present)))
        remedy = f"Choose with {_FLAGS[key]} from: {choices}" if choices else f"They name no {key}"
        raise InputError(f"{root} holds {problem}. {remedy}.")
    return [scan for scan in scans if scan.entities.get(key, "") in chosen]


def one_for_each_scan(scans: list[Scan], must_be_combined: bool) -> list[Scan]:
    """Use the matrix of the runs combined, or where none was written each run's.

    Files of different kinds are refused, as they would be averaged like repeated scans.
    """
    _refuse_kinds(scans)
    groups = defaultdict(list)
    for scan in scans:
        groups[names.run_name(scan.entities, without=("run", "dir"))].append(scan)
    chosen, unfinished = [], []
    for name, members in groups.items():
        whole = [scan for scan in members if not {"run", "dir"} & set(scan.entities)]
        chosen += whole or members
        if must_be_combined and not whole:
            unfinished.append(name)
    if unfinished:
        raise InputError(
            f"The participant level did not finish {listing(unfinished)}. Run it again."
        )
    return chosen


def _refuse_kinds(scans: list[Scan]) -> None:
    """People may differ in how they were scanned or resampled, but not in any other entity."""
    personal = {*ACQUISITION, "space", "cohort", "res", "den"}
    first_of: dict[tuple[str | None, ...], Scan] = {}
    for scan in scans:
        twin = first_of.setdefault(tuple(map(scan.entities.get, _REPEATS)), scan)
        other, allowed = (scans[0], personal) if twin is scan else (twin, set())
        keys = sorted({key for key, _ in scan.entities.items() ^ other.entities.items()} - allowed)
        if keys:
            long = {short: name for name, short in names.SHORT.items()}.get(keys[0], keys[0])
            value = other.entities.get(keys[0]) or scan.entities[keys[0]]
            raise InputError(
                f"{other.path.name} and {scan.path.name} are different kinds of matrix. Choose one "
                f'with a --bids-filter-file that holds {{"bold": {{"{long}": "{value}"}}}}.'
            )
        if twin is not scan:
            raise InputError(f"{twin.path} and {scan.path.name} are of one scan. Remove one.")


def read_sidecars(scans: list[Scan]) -> list[dict[str, Any]]:
    """Read the matrices' sidecars, refusing matrices that were made with different settings."""

    def made_with(sidecar: dict[str, Any]) -> dict[str, Any]:
        return {"atlas": sidecar.get("AtlasChecksum"), **sidecar.get("Settings", {})}

    sidecars = [read_json(scan.path.with_suffix(".json")) for scan in scans]
    first = made_with(sidecars[0])
    for scan, other in zip(scans, map(made_with, sidecars), strict=True):
        if keys := [key for key in first | other if first.get(key) != other.get(key)]:
            raise InputError(
                f"{scan.path.name} and {scans[0].path.name} were made with different settings "
                f"({listing(keys)}). Run the participant level again for everyone, with one set."
            )
    return sidecars
