"""Make sure that an output folder's matrices are those of the dataset that a command names."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glen_bids import names
from glen_bids.errors import InputError, listing
from glen_bids.readers import fmriprep
from glen_bids.readers.derivatives import Found, Scan
from glen_bids.readers.sources import SOURCE, linked_source, state_of
from glen_bids.readers.text import read_json

_ENOUGH_PEOPLE, _MOST_RUNS = 3, 20
_SAME_MOTION = 0.1
"""Preprocessing a scan anew moves its mean FD by less than this share; people differ by more."""


def check_same_study(output: Path, root: Path) -> None:
    """Refuse to replace one study's subjects with another's that have the same ids.

    One unchanged run shows that the study is the same. With none, it is taken to have been
    preprocessed anew if it lies where it did, and its people moved as they did: a container
    mounts every study at one path.
    """
    changed: list[tuple[str, dict[str, Any]]] = []
    for folder in (path for path in output.glob("sub-*") if (root / path.name).is_dir()):
        for path in fmriprep.functional_files(folder):
            if path.name.endswith("_qc.json"):
                if (state := state_of(mark := read_json(path), root)) == "same":
                    return
                if state == "changed":
                    changed.append((folder.name, mark))
    if not (subjects := sorted({subject for subject, _ in changed})):
        return
    if (link := linked_source(output)) in (None, root.resolve().as_uri()):
        known = (_moved_alike(mark, root) for _, mark in changed[:_MOST_RUNS])
        alike = [each for each in known if each is not None]
        if len(subjects) < _ENOUGH_PEOPLE or 2 * sum(alike) >= len(alike):
            return
    raise InputError(
        f"{output} holds {listing(subjects, 3)} of another study ({link or 'unnamed'}): none of "
        f"their runs is in {root} as it was read. Choose a new output folder. If this is the same "
        "study preprocessed anew, deleting the output's sub-* folders will also do."
    )


def _moved_alike(mark: dict[str, Any], root: Path) -> bool | None:
    table, before = root / mark["Sources"][-1].removeprefix(SOURCE), mark["Quality"].get("mean_fd")
    if before is None or table.suffix != ".tsv":
        return None
    try:
        now = pd.read_csv(table, sep="\t")["framewise_displacement"].astype(float).mean()
    except OSError, ValueError, KeyError:  # The run itself will fail, and say why.
        return None
    return bool(np.isclose(now, before, rtol=_SAME_MOTION, atol=0))


def source_of(bids_dir: Path, output: Path, table: Path | None) -> Path | None:
    """Return the fMRIPrep folder to check an output's matrices against, if there is one.

    With no images to compare, the matrices are trusted only where they were made, or where the
    user has named the participants ``table``, so that nothing is read from ``bids_dir``.
    """
    try:
        return fmriprep.find_root(bids_dir.absolute())
    except InputError as error:
        link = f"{linked_source(output)}/"
        if table or link.startswith(f"{bids_dir.resolve().as_uri()}/"):
            return None
        raise InputError(
            f"The matrices in {output} cannot be shown to be this study's. {error} If they are, "
            "name the study's table with --participants."
        ) from None


def current_matrices(
    found: Found, source: Path | None, output: Path
) -> tuple[list[Scan], list[tuple[Scan, str]]]:
    """Return the matrices whose runs are still in ``source``, and each unused run with why."""
    marks = {scan.path: read_json(scan.path) for scan in found.marks}
    marks = {path: mark for path, mark in marks.items() if "Quality" in mark}
    gone = _runs_gone(marks, source, output) if source else set()
    unused, current = [], []
    for scan in (scan for scan in found.marks if scan.path in marks):
        if scan.path in gone:
            unused.append((scan, "no longer in the dataset"))
        elif (verdict := marks[scan.path]["Quality"])["status"] != "used":
            unused.append((scan, verdict["reason"]))
    lost = {path.name.replace("_qc.json", "_relmat.tsv") for path in gone}
    for scan in (scan for scan in found.matrices if scan.path.name not in lost):
        uris = read_json(scan.path.with_suffix(".json")).get("Sources", []) if lost else []
        combined = {uri.rpartition("/")[2] for uri in uris}
        if combined & lost and combined - lost:
            raise InputError(
                f"{scan.path.name} includes a run that is no longer in {source}. Run the "
                "participant level again."
            )
        if not combined & lost:
            current.append(scan)
    if not current:
        raise InputError(f"None of the matrices in {output} is of a run that is still in {source}.")
    return current, unused


def _runs_gone(marks: dict[Path, dict[str, Any]], root: Path, output: Path) -> set[Path]:
    """Return the quality sidecars whose runs are no longer in ``root``; refuse if any changed."""
    states = {path: state_of(mark, root) for path, mark in marks.items()}
    changed = [path for path in states if states[path] == "changed"]
    gone = {path for path in states if states[path] == "gone"}
    read = [path for path in marks if "Sources" in marks[path]]  # A failed run names none.
    if (changed or gone) and all(states[path] in ("changed", "gone") for path in read):
        raise InputError(
            f"The matrices in {output} were not made from the data in {root}, but from "
            f"{linked_source(output) or 'other data'} as it was then. Run the participant level on "
            "this dataset first, with an output folder of its own if it is another study."
        )
    if changed:
        runs = dict.fromkeys(names.run_name(names.parse(path.name)) for path in changed)
        raise InputError(
            f"{listing(runs, 4)} changed in {root} after the participant level ran. Run it again."
        )
    return gone
