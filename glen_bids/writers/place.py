"""Where an analysis goes, such that no other analysis is overwritten."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glen_bids import __version__, names
from glen_bids.arrays import Array
from glen_bids.atlas.regions import Atlas
from glen_bids.errors import InputError
from glen_bids.readers.text import read_json
from glen_bids.storage import hold
from glen_bids.study import Study
from glen_bids.writers.files import Files, as_json
from glen_bids.writers.record import Record, digest

_CONTENT = ("data", "table", "regions")
"""The keys of an identity that hold digests, and so cannot say how two analyses differ."""
_SELF_EXPLANATORY = ("method", "denoise", "connectivity", "space", "tail")
_MOST_WORDS = 3


def content_of(values: Array, atlas: Atlas, *tables: pd.DataFrame) -> dict[str, str]:
    """Digest what an analysis reads, wherever it was read from."""
    return {
        "data": digest(np.ascontiguousarray(hold(values)).data),
        "table": digest("".join(table.to_csv(index=False) for table in tables).encode()),
        "regions": digest((atlas.checksum + atlas.regions.to_csv(index=False)).encode()),
    }


def identify(study: Study) -> dict[str, Any]:
    """Return what tells a study from every other: its content, and the choices that made it."""
    content = content_of(study.edges, study.atlas, study.table, study.exclusions)
    return {**study.identity, **content}


@dataclass(frozen=True)
class Place:
    """The folder and name of one analysis of one task and atlas."""

    output: Path
    model: str
    task: str | None
    atlas: str

    @classmethod
    def claim(
        cls, output: Path, name: str, identity: Mapping[str, Any], task: str | None, atlas: str
    ) -> Place:
        """Take the place of this very analysis if it has one, or else a free one.

        ``identity`` holds the settings, and the content from `identify` or `content_of`. Where
        another analysis has ``name``, words for what differs from it are added.
        """
        own = json.loads(as_json(dict(_leaves(identity)) | {"version": __version__}))
        first = cls(output, names.label(name), task, atlas)
        for folder in sorted(output.glob(f"group/model-{first.model}*")):
            place = replace(first, model=folder.name.removeprefix("model-"))
            if _identity_in(place._claim) == own and place._is_unedited():
                return place
        others = [first._claim, *sorted(first.folder.glob(".*_identity.json"))]
        words = _difference(own, next(filter(None, map(_identity_in, others)), {}))
        places = (replace(first, model=first.model + ending) for ending in _endings(words, own))
        return next(place for place in places if place._take(own))

    @property
    def folder(self) -> Path:
        """The folder of the tables and the report."""
        return self.output / "group" / f"model-{self.model}"

    @property
    def prefix(self) -> str:
        """How every file name in the folder starts."""
        return names.build({"task": self.task, "atlas": self.atlas, "model": self.model})

    def file(self, ending: str, **entities: str) -> Path:
        """Return the path of a file in the folder."""
        return self.folder / f"{self.prefix}_{names.build(entities, ending)}"

    def write(self, files: Files, mark: Path) -> None:
        """Write the analysis's files, with ``mark`` last.

        What an earlier run left here, such as a report, is of the same analysis and so stays.
        """
        self._record.write({path: files[path] for path in sorted(files, key=mark.__eq__)})

    @property
    def _claim(self) -> Path:
        return self.folder / f".{self.prefix}_identity.json"

    @property
    def _record(self) -> Record:
        return Record(self.output, self.prefix)

    def _is_unedited(self) -> bool:
        recorded = self._record.read() or self.folder.glob(f"{self.prefix}_*")
        return not self._record.not_ours(recorded)

    def _take(self, identity: dict[str, Any]) -> bool:
        """Claim this place if it is free. One analysis of several atlases or tasks has one folder.

        Creating the claim succeeds for one job only, so jobs that run at once cannot share it.
        """
        neighbours = [_identity_in(path) for path in self.folder.glob(".*_identity.json")]
        akin = [set(_differing(identity, other)) <= set(_CONTENT) for other in neighbours]
        if not all(akin) or (not akin and any(self.folder.glob("*"))):
            return False
        wanted = (self.task, self.atlas or None, self.model)
        overlays = [
            path
            for path in self.output.glob(f"tpl-*/*/tpl-*_desc-{self.model}_dseg.*")
            if tuple(map(names.parse(path.name).get, ("task", "atlas", "desc"))) == wanted
        ]
        if any(self.folder.glob(f"{self.prefix}_*")) or self._record.not_ours(overlays):
            return False
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with self._claim.open("xb") as stream:
                stream.write(as_json(identity))
        except FileExistsError:
            return False
        except OSError:
            self._claim.unlink(missing_ok=True)
            raise
        self._record.discard()  # The overlays of an analysis whose folder has been deleted.
        return True


def _identity_in(path: Path) -> dict[str, Any]:
    try:
        return read_json(path)
    except InputError:  # Another job is writing it, or was killed as it did.
        return {}


def _leaves(identity: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in identity.items():
        yield from _leaves(value) if isinstance(value, Mapping) else [(key, value)]


def _differing(own: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [key for key in own | other if own.get(key) != other.get(key)]


def _difference(own: dict[str, Any], other: dict[str, Any]) -> str:
    """Say in a label how an analysis differs from another.

    >>> _difference({"alpha": 0.01, "denoise": "paper", "data": "a"}, {"denoise": "simple"})
    'Alpha0p01Paper'
    >>> _difference({"data": "a", "table": "a"}, {"data": "a", "table": "b"})
    'OtherTable'
    """
    if not other:
        return "New"
    keys = _differing(own, other)
    # Another version has other settings too, and other settings give other content.
    settings = ["version"] if "version" in keys else [key for key in keys if key not in _CONTENT]
    words = [_in_words(key, own.get(key)) for key in settings[:_MOST_WORDS]]
    content = [f"other {key}" for key in keys[:1]] or ["rerun"]
    return names.label(" ".join(["x", *(words or content)]))[1:]


def _in_words(key: str, value: Any) -> str:
    if value is True:
        return key
    if value is False or value in (None, "", []):
        return f"with {key[3:]}" if key.startswith("no_") else f"no {key}"
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    if len(text) > 20:
        return f"other {key}"
    text = text.replace(".", "" if key == "version" else "p")
    return text if key in _SELF_EXPLANATORY else f"{key} {text}"


def _endings(words: str, identity: dict[str, Any]) -> Iterator[str]:
    """Yield ever more particular endings for a name that may be taken."""
    yield from ("", words)
    yield (particular := f"{words}Id{digest(as_json(identity))[:6]}")
    yield from (f"{particular}Rerun{number}" for number in count(1))
