"""The record of what we wrote. No other file is ever replaced or removed.

A file is ours while it holds bytes whose digest is on record, so one that the user has edited is
theirs. Records lie in one hidden folder, and so outlive a subject's or an analysis's own.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from glen_bids.errors import InputError, listing
from glen_bids.readers.text import read_json
from glen_bids.writers.files import as_json, commit, holds, sweep

FOLDER = ".glen_bids"
Digests = dict[Path, list[str]]


def digest(content: bytes | memoryview) -> str:
    """Return a short digest of some bytes."""
    return hashlib.sha256(content).hexdigest()[:16]


@dataclass(frozen=True)
class Record:
    """The files of one subject, analysis or atlas in an output folder.

    Jobs that run at once have different subjects or analyses, and so different records.
    """

    output: Path
    name: str

    @property
    def path(self) -> Path:
        """Where the record is kept."""
        return self.output / FOLDER / f"{self.name}.json"

    def read(self) -> Digests:
        """Return the digests that each file may have: two where a job was killed as it wrote."""
        return {self.output / name: known for name, known in read_json(self.path).items()}

    def not_ours(self, paths: Iterable[Path]) -> list[Path]:
        """List those of the paths that hold something that we did not write."""
        known = self.read()
        return [
            path
            for path in paths
            if os.path.lexists(path)
            and not (path.is_file() and digest(path.read_bytes()) in known.get(path, ()))
        ]

    def write(self, files: Mapping[Path, bytes], stale: Iterable[Path] = ()) -> None:
        """Put files in place together and remove ``stale`` ones, or refuse if any is not ours."""
        stale = [path for path in stale if path not in files]
        if theirs := self._in_the_way(files) + self.not_ours(stale):
            raise InputError(
                f"{listing(theirs, 3)} would have to be replaced, but was edited or put there by "
                "someone else. Move or delete it, or choose another output folder."
            )
        with self._recording(files, stale):
            commit(files, stale)

    def offer(self, files: Mapping[Path, bytes]) -> list[str]:
        """Write files that the user is free to make their own. Say which they have."""
        theirs = self._in_the_way(files)
        free = {path: content for path, content in files.items() if path not in theirs}
        with self._recording(free, []):
            for path in free:  # One by one, so that jobs that run at once never miss any.
                commit({path: free[path]})
        return [f"{path.name} has been edited, so it was left as it is." for path in theirs]

    def discard(self) -> None:
        """Remove every file that is still ours."""
        theirs = self.not_ours(known := self.read())
        commit({}, stale=[*(path for path in known if path not in theirs), self.path])

    def adopt(self, paths: Iterable[Path]) -> None:
        """Start the record with files that are known to be ours, from before there were records."""
        self._save({path: [digest(path.read_bytes())] for path in paths})

    @contextmanager
    def _recording(self, files: Mapping[Path, bytes], stale: list[Path]) -> Iterator[None]:
        """Keep both old and new bytes on record while files change, as the job may be killed."""
        before = self.read()
        new = {path: [digest(content)] for path, content in files.items()}
        self._save(before | {path: sorted({*before.get(path, ()), *new[path]}) for path in new})
        yield
        self._save({path: known for path, known in (before | new).items() if path not in stale})
        sweep([*files, self.path])

    def _in_the_way(self, files: Mapping[Path, bytes]) -> list[Path]:
        return self.not_ours(path for path, content in files.items() if not holds(path, content))

    def _save(self, known: Digests) -> None:
        if known or self.path.exists():
            named = {
                path.relative_to(self.output).as_posix(): known[path] for path in sorted(known)
            }
            with suppress(FileNotFoundError):  # Another job has saved a shared record, and swept.
                commit({self.path: as_json(named)})
