"""What became of each run, and the receipts that let a rerun see at once that nothing has changed.

A receipt lists the size and time of all that a subject's outputs rest on. It saves only time:
without one, each run is checked against its own sidecar.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from glen_bids.readers.text import read_json
from glen_bids.writers.files import as_json, commit, sweep
from glen_bids.writers.record import FOLDER, Record, digest


@dataclass(frozen=True)
class Outcome:
    """What became of a run.

    Attributes
    ----------
    run
        Its entities, such as ``sub-01_task-rest``.
    status, reason
        "done", "current" (up to date already), "excluded" or "failed", and why for the last two.
    files
        The time series, matrices and page that it has a part in.
    notes
        Sentences on anything unusual in how it was read.
    """

    run: str
    status: str
    reason: str = ""
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()


def times_of(paths: Iterable[Path]) -> dict[str, list[int] | None]:
    """Return each path's size and time. A folder's time changes when a file is added to it."""
    return {
        str(path): [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else None
        for path in paths
    }


def _receipt(output: Path, subject: str) -> Path:
    return output / FOLDER / f"{subject}_receipt.json"


def save_receipt(
    output: Path, basis: dict[str, Any], outcomes: list[Outcome], records: list[Record]
) -> None:
    """Note how a subject's runs ended, and the state of its record and then of the shared ones.

    ``basis`` holds the ``request``, the ``space`` that was chosen and the `times_of` ``inputs``.
    """
    if any(each.status == "failed" for each in outcomes):
        return
    ended = [
        asdict(each)
        | {"status": "current" if each.status == "done" else each.status}
        | {"files": [file.relative_to(output) for file in each.files]}
        for each in outcomes
    ]
    states = {record.name: _state(record) for record in records}
    path = _receipt(output, records[0].name)
    commit({path: as_json(basis | {"records": states, "outcomes": ended})})
    sweep([path])


def _state(record: Record) -> str:
    """Digest what a record lists and which of that exists. Any write changes the record first."""
    listed = [(path.name, known, path.exists()) for path, known in record.read().items()]
    return digest(repr(listed).encode())


def outcomes_if_current(output: Path, subjects: list[str], request: str) -> list[Outcome] | None:
    """Return the outcomes of an earlier run of this request, if nothing has changed since."""
    state = cache(lambda name: _state(Record(output, name)))
    outcomes, spaces = [], set()
    for subject in subjects:
        receipt = read_json(_receipt(output, subject))
        if receipt.get("request") != request:
            return None
        if times_of(map(Path, receipt["inputs"])) != receipt["inputs"]:
            return None
        if any(state(name) != then for name, then in receipt["records"].items()):
            return None
        spaces.add(receipt["space"])
        for each in receipt["outcomes"]:
            files = tuple(output / name for name in each["files"])
            outcomes.append(Outcome(**each | {"files": files, "notes": tuple(each["notes"])}))
    return outcomes if len(spaces) == 1 else None
