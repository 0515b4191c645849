"""Which files are ours in a folder without records: release 0.1.0's, or a copy that lost them.

Files were written in batches, so one that is younger than its batch has been edited since.
"""

from pathlib import Path

from glen_bids import names
from glen_bids.writers.record import Record

_BATCH_SECONDS = 2


def subject_record(output: Path, subject: str) -> Record:
    """Return a subject's record, starting it with the files that are no younger than their run."""
    record = Record(output, subject)
    if record.path.exists():
        return record
    files = [path for path in (output / subject).rglob(f"{subject}_*") if path.is_file()]
    marks = [
        (names.parse(path.name).items(), path.stat().st_mtime)
        for path in files
        if path.name.endswith("_qc.json")
    ]

    def is_ours(path: Path) -> bool:
        own = {key: value for key, value in names.parse(path.name).items() if key != "stat"}
        finished = [time for entities, time in marks if own.items() <= entities]
        return bool(finished) and path.stat().st_mtime <= max(finished) + _BATCH_SECONDS

    record.adopt(filter(is_ours, [*files, *filter(Path.is_file, [output / f"{subject}.html"])]))
    return record


def shared_record(output: Path, name: str, paths: list[Path]) -> Record:
    """Return the record of files that were written together, such as an atlas's."""
    record = Record(output, name)
    if not record.path.exists():
        times = {path: path.stat().st_mtime for path in paths if path.is_file()}
        if len(times) == len(paths):
            record.adopt(
                path for path in times if times[path] <= min(times.values()) + _BATCH_SECONDS
            )
    return record
