"""Encode outputs, and put them in place so that nothing partial looks finished."""

import json
import os
import re
import uuid
import zlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from isal import igzip

from glen_bids.arrays import Array
from glen_bids.errors import InputError

Files = dict[Path, bytes]
_PARTIAL = ".partial"


def commit(files: Mapping[Path, bytes], stale: Iterable[Path] = ()) -> None:
    """Write files, replacing ``stale`` ones. The last file is the mark that all are finished.

    Everything is first written under hidden names, so a full disk costs nothing that was there.
    Then the old mark goes, and the new files are renamed in order. Unchanged files are left alone.
    Outputs come here through their `Record`, which first checks that they are ours to replace.
    """
    staged: dict[Path, Path] = {}
    changed = {path for path, content in files.items() if not holds(path, content)}
    outdated = [path for path in stale if path not in files]
    if files and (changed or outdated):
        changed.add(list(files)[-1])
    try:
        for path in (path for path in files if path in changed):
            path.parent.mkdir(parents=True, exist_ok=True)
            staged[path] = path.with_name(f".{_tag(path)}.{uuid.uuid4().hex}{_PARTIAL}")
            with staged[path].open("wb") as stream:
                stream.write(files[path])
    except BaseException as error:
        for temporary in staged.values():
            temporary.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    for path in [*list(staged)[1:][-1:], *outdated]:
        path.unlink(missing_ok=True)
    for path, temporary in staged.items():
        try:
            temporary.replace(path)
        except FileNotFoundError:  # Another job has written the same file, and swept.
            if not holds(path, files[path]):
                raise


def add_missing(files: Mapping[Path, bytes]) -> None:
    """Write those of the files that are not there, and leave the others as they are."""
    commit({path: content for path, content in files.items() if not os.path.lexists(path)})


def _tag(path: Path) -> str:
    return f"{zlib.crc32(path.name.encode()):08x}"


def holds(path: Path, content: bytes) -> bool:
    """Whether a file exists with just this content."""
    try:
        return path.stat().st_size == len(content) and path.read_bytes() == content
    except OSError:
        return False


def sweep(finished: Collection[Path]) -> None:
    """Remove the unfinished copies of some files that killed jobs have left beside them."""
    tags = {_tag(path) for path in finished}
    for folder in {path.parent for path in finished}:
        for path in folder.glob(f".*{_PARTIAL}"):
            if path.name.split(".")[1] in tags:
                path.unlink(missing_ok=True)


def check_writable(output: Path) -> None:
    """Refuse, before any work, an output folder that cannot be made or written to."""
    existing = next(path for path in (output, *output.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that can be written to. Choose another.")


def as_json(content: Mapping[str, Any]) -> bytes:
    """Encode a sidecar, leaving out what is None, as BIDS allows no nulls."""
    known = {key: value for key, value in content.items() if value is not None}
    return (json.dumps(known, indent=2, ensure_ascii=False, default=_plain) + "\n").encode()


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def guarded(text: str) -> str:
    """Keep a name on one line, and keep a spreadsheet from reading it as a formula."""
    text = re.sub(r"[\t\r\n]", " ", text).replace('"', "'")
    formula = re.match(r"\s*[=+@-]", text) and not re.fullmatch(r"[-+]?[\d.]+", text)
    return "'" + text if formula else text


def as_tsv(table: pd.DataFrame) -> bytes:
    """Encode a table, with n/a for what is missing."""
    safe = table.rename(columns=lambda name: guarded(str(name)))
    for position, kind in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            cells = safe.iloc[:, position].astype(object)
            safe.isetitem(position, cells.map(lambda c: guarded(c) if isinstance(c, str) else c))
    text = safe.to_csv(
        sep="\t", index=False, na_rep="n/a", float_format="%.8g", lineterminator="\n"
    )
    return str(text).encode()


def as_columns(values: Array, names: list[str], margin: bool = False) -> bytes:
    """Encode numbers with a column for each region, and if asked a first column Node."""
    header = [guarded(name) for name in names]
    pattern = "\t".join(["%.9g"] * len(names))
    lines = [(pattern % tuple(row)).replace("nan", "n/a") for row in values.tolist()]
    if margin:
        lines = [f"{name}\t{line}" for name, line in zip(header, lines, strict=True)]
        header = ["Node", *header]
    return "\n".join(["\t".join(header), *lines, ""]).encode()


def as_nifti(image: Any) -> bytes:
    """Encode a compressed image, the same bytes every time."""
    # On label images, higher levels are slower and no smaller.
    return bytes(igzip.compress(image.to_bytes(), compresslevel=1, mtime=0))
