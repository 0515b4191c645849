"""A study's matrices, from a folder with a file for each scan or from one file with them all."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glen_bids import names
from glen_bids.arrays import Array, count_nodes, pairs, positions
from glen_bids.errors import InputError, listing
from glen_bids.matrices import check_size, flatten, flatten_stack
from glen_bids.options.data import MatrixOptions
from glen_bids.readers.matrix_files import BINARY, TEXT, choose_array, read_matrix, read_variables
from glen_bids.readers.participants import ID, SESSION
from glen_bids.readers.text import require
from glen_bids.workers import Workers

_FILES_A_JOB = 200
_PARALLEL_BYTES = 2e8


@dataclass(frozen=True)
class Stack:
    """(scans, edges) values, with what their files say about the scans and the regions."""

    edges: Array
    scans: pd.DataFrame
    sources: list[Path]
    names: list[str] | None = None
    coordinates: Array | None = None


def read_stack(
    path: Path, options: MatrixOptions, ignore: Sequence[Path], workers: Workers
) -> Stack:
    """Read a folder or a file. ``ignore`` lists files in the folder that are not matrices."""
    require(path)
    if not path.is_dir():
        if path.suffix.lower() not in BINARY:
            raise InputError(f"{path} must be a folder of matrices, or end in {listing(BINARY)}.")
        return _from_one_file(path, options)
    skipped = {each.resolve() for each in ignore}
    files = [
        each
        for each in sorted(path.iterdir(), key=_natural)
        if each.suffix.lower() in (*TEXT, *BINARY)
        and not each.name.casefold().startswith((".", "~", "readme", "participants"))
        and each.resolve() not in skipped
    ]
    files = [each for each in files if re.match("(?i)sub-", each.name)] or files
    if not files:
        raise InputError(f"{path} holds no matrices, such as sub-01.csv.")
    entities = [names.parse(re.sub("(?i)^sub-", "sub-", each.name)) for each in files]
    scans = scans_table(entities, files)
    whole = np.array(["run" not in each for each in entities])
    if (twice := scans.duplicated(keep=False) & whole).any():
        raise InputError(
            f"{listing((files[k].name for k in np.flatnonzero(twice)), 2)} are for the same scan. "
            "Keep one matrix for each participant and session in the folder."
        )
    edges, regions = read_files(files, options.variable, workers)
    return Stack(edges, scans, files, regions)


def scans_table(entities: list[names.Entities], files: list[Path]) -> pd.DataFrame:
    """Tabulate whose scan each file is, with its session and task where files differ in those."""
    ids = [
        f"sub-{each['sub']}" if "sub" in each else file.stem
        for each, file in zip(entities, files, strict=True)
    ]
    table = pd.DataFrame({ID: ids})
    for column, key in ((SESSION, "ses"), ("task", "task")):
        values = [each.get(key, "") for each in entities]
        if len(set(values)) > 1 or (key == "ses" and any(values)):
            table[column] = pd.Categorical(values)
    return table


def read_files(
    files: list[Path], variable: str | None, workers: Workers
) -> tuple[Array, list[str] | None]:
    """Read one matrix from each file, joining regions by name where they have names."""
    matrix, regions = read_matrix(files[0], variable)
    check_size(len(files), len(matrix))
    edges = np.empty((len(files), len(flatten(matrix, str(files[0])))), np.float32)
    shared = (files[0], variable, regions, len(matrix))
    size = files[0].stat().st_size
    step = int(np.clip(_PARALLEL_BYTES / 20 // size, 1, _FILES_A_JOB))
    jobs = [files[start : start + step] for start in range(0, len(files), step)]
    # Starting processes pays only for a large study.
    readers = Workers(
        workers.n_jobs if size * len(files) > _PARALLEL_BYTES else 1, None, workers.progress
    )
    for number, part in enumerate(
        readers.stream(_read_some, shared, jobs, "Reading", processes=True)
    ):
        edges[number * step : number * step + len(part)] = part
    return edges, regions


def _read_some(shared: tuple[Path, str | None, list[str] | None, int], files: list[Path]) -> Array:
    first, variable, regions, n_nodes = shared
    rows = []
    for path in files:
        matrix, own = read_matrix(path, variable)
        values = flatten(matrix, str(path))
        if len(matrix) != n_nodes:
            raise InputError(
                f"{path} has {len(matrix)} regions and {first} has {n_nodes}. All matrices must "
                "come from one atlas, with n/a for a region that is lost."
            )
        if own and regions and own != regions:
            if sorted(own) != sorted(regions) or len(set(own)) < n_nodes:
                odd = listing(sorted(set(own) ^ set(regions)) or own, 4)
                raise InputError(
                    f"{path} and {first} name different regions ({odd}). All matrices must come "
                    "from one atlas."
                )
            order = pd.Index(own).get_indexer(regions)
            values = values[positions(np.sort(order[pairs(n_nodes)]), n_nodes)]
        rows.append(values)
    return np.array(rows, np.float32)


def _natural(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]


def _from_one_file(path: Path, options: MatrixOptions) -> Stack:
    variables = read_variables(path)
    array = choose_array(variables, options.variable, path)
    regions = _words(variables.get("labels", variables.get("names")))
    if array.ndim == 2:
        edges = _from_flat(array, options.edge_order, path)
    elif "names2" in variables and array.ndim == 3:  # CONN: sources, then further targets.
        edges = flatten_stack(np.moveaxis(array[:, : len(array)], 2, 0))
    else:
        stack = _subjects_first(array)
        mapped = isinstance(array, np.memmap) and stack is array
        edges = flatten_stack(stack, _in_pieces(path, array) if mapped else None)
    n_nodes = count_nodes(edges.shape[1])
    scans = pd.DataFrame(index=range(len(edges)))
    if ids := _words(variables.get(ID)):
        if len(ids) != len(edges):
            raise InputError(f"{path} holds {len(edges)} matrices and {len(ids)} participant ids.")
        scans[ID] = ids
    points = np.asarray(variables.get("coords", variables.get("xyz", []))[:n_nodes], float)
    return Stack(
        edges,
        scans,
        [path],
        regions if regions and len(regions) == n_nodes else None,
        points if points.shape == (n_nodes, 3) else None,
    )


def _in_pieces(path: Path, array: Array) -> Iterator[Array]:
    """Map a .npy file anew for every few matrices, so that those before leave memory."""
    step = max(1, int(_PARALLEL_BYTES // array[0].nbytes))
    for start in range(0, len(array), step):
        yield from np.asarray(np.load(path, mmap_mode="r")[start : start + step])


def _words(values: Any) -> list[str] | None:
    return None if values is None else np.ravel(values).astype(str).tolist()


def _subjects_first(array: Array) -> Array:
    if array.ndim == 3 and array.shape[0] == array.shape[1]:
        square = array.shape[1] == array.shape[2]
        if not (square and np.allclose(array[0], array[0].T, atol=1e-5, equal_nan=True)):
            return np.moveaxis(array, 2, 0)
    return array


def _from_flat(array: Array, order: str | None, path: Path) -> Array:
    n_nodes = count_nodes(array.shape[1])
    if n_nodes * (n_nodes - 1) // 2 != array.shape[1]:
        raise InputError(
            f"{path} holds an array of shape {array.shape}. It must be (subjects, n, n), "
            "(n, n, subjects), or (subjects, n(n - 1) / 2)."
        )
    if not order:
        raise InputError(
            f"{path} holds flattened matrices, whose order cannot be told from the numbers. Give "
            "--edge-order upper (NumPy's triu_indices, squareform) or lower (nilearn's vectorize)."
        )
    check_size(len(array), n_nodes)
    if order == "upper":
        return np.array(array, np.float32)
    first, second = pairs(n_nodes).T
    return np.asarray(array.take(second * (second - 1) // 2 + first, axis=1), np.float32)
