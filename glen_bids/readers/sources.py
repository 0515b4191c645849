"""Whether the files that a run's outputs were made from are still those of a dataset.

Files are known by content, so a dataset that was moved, copied or mounted elsewhere is the same.
"""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from glen_bids.errors import InputError
from glen_bids.readers.text import read_json

SOURCE = "bids:source:"
"""Starts the BIDS URI of a file in the dataset that was read."""
_WHOLE_BYTES = 2**23
_BLOCK_BYTES, _N_BLOCKS = 2**15, 64

Stamp = list[Any]
"""A file's size, time and digest. Release 0.1.0 kept the first two."""


def stamps_of(paths: Iterable[Path]) -> dict[str, Stamp]:
    """Stamp those of the files that have their content, by name."""
    return {
        path.name: [path.stat().st_size, path.stat().st_mtime_ns, _digest(path)]
        for path in paths
        if path.exists()
    }


def _digest(path: Path) -> str:
    """Digest a small file whole, and a large one by blocks. Gzip ends in a checksum of it all."""
    size, digest = path.stat().st_size, hashlib.sha256()
    last = max(size - _BLOCK_BYTES, 0)
    with path.open("rb") as stream:
        if path.suffix != ".gz" and size <= _WHOLE_BYTES:
            return hashlib.sha256(stream.read()).hexdigest()[:16]
        for block in [_N_BLOCKS] if path.suffix == ".gz" else range(_N_BLOCKS + 1):
            stream.seek(last * block // _N_BLOCKS)
            digest.update(stream.read(_BLOCK_BYTES))
    return digest.hexdigest()[:16]


def is_unchanged(path: Path, stamp: Stamp | None, certain: bool = False) -> bool:
    """Whether a file is the one that was stamped.

    To be ``certain``, a file whose digest does not cover all of it must also have kept its time.
    """
    now = path.stat()
    if not stamp or now.st_size != stamp[0]:
        return False
    if now.st_mtime_ns == stamp[1]:
        return True
    covered = len(stamp) > 2 and (path.suffix == ".gz" or now.st_size <= _WHOLE_BYTES)
    return (covered or not certain) and stamp[2:] in ([], [_digest(path)])


def state_of(mark: Mapping[str, Any], root: Path) -> Literal["same", "changed", "gone", "unknown"]:
    """Compare the data that a run's quality sidecar names with what is in ``root`` now."""
    paths = [root / uri.removeprefix(SOURCE) for uri in mark.get("Sources", [])]
    if paths and not os.path.lexists(paths[0]):
        return "gone"
    if not (present := [path for path in paths if path.exists()]):  # DataLad has dropped them.
        return "unknown"
    stamps = mark.get("Inputs", {})
    return "same" if all(is_unchanged(p, stamps.get(p.name)) for p in present) else "changed"


def linked_source(output: Path) -> str | None:
    """Return the URI of the dataset that an output folder was last made from."""
    try:
        links = read_json(output / "dataset_description.json").get("DatasetLinks")
    except InputError:  # The description is the user's to edit, and nothing rests on it.
        return None
    return links.get("source") if isinstance(links, dict) else None
