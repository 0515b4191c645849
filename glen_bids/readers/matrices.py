"""A study's matrices or time series: from a folder, from one file, or from Python."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glen_bids import names
from glen_bids.arrays import Array, count_nodes
from glen_bids.columns import FRAMES, ID, RUN, SESSION, TASK, column_for
from glen_bids.errors import InputError, listing, without_advice
from glen_bids.matrices import empty_edges, flatten_stack, is_undirected
from glen_bids.options.data import SERIES, MatrixOptions
from glen_bids.readers import folders, participants
from glen_bids.readers.array_files import BINARY
from glen_bids.readers.grids import Grid
from glen_bids.readers.matrix_files import Content, read_content, read_grid, read_matrix
from glen_bids.readers.scans import SAMPLED_SCANS, Layout, find_layout, to_edges
from glen_bids.readers.text import require
from glen_bids.readers.vectors import from_vectors
from glen_bids.workers import Workers

_FILES_A_JOB = 200
_PARALLEL_BYTES = 2e8


@dataclass(frozen=True)
class Stack:
    """(scans, edges) values, with what their source says about the scans and the regions.

    Attributes
    ----------
    scans
        A row for each scan, with its id, session, task, run and frames kept where those are known.
    names, coordinates
        Of the regions, in the order of the edges.
    kind, notes
        As in a `Study`.
    id_column
        The column of the participants table that the scans' ids were found in.
    reordered
        Whether the scans had their regions in different orders.
    """

    edges: Array
    scans: pd.DataFrame
    sources: list[Path] = field(default_factory=list)
    names: list[str] | None = None
    coordinates: Array | None = None
    kind: str | None = None
    notes: list[str] = field(default_factory=list)
    id_column: str | None = None
    reordered: bool = False

    @property
    def n_nodes(self) -> int:
        """The number of regions."""
        return count_nodes(self.edges.shape[1])


@dataclass(frozen=True)
class Expected:
    """What else was given, which settles how matrices are read.

    ``table`` is the participants table, ``n_regions`` the size of the atlas, and ``ignore`` lists
    files in the folder that are not matrices.
    """

    table: pd.DataFrame | None = None
    n_regions: int | None = None
    ignore: Sequence[Path] = ()


def read_stack(path: Path, options: MatrixOptions, expected: Expected, workers: Workers) -> Stack:
    """Read a folder with a file for each scan, or one file with them all."""
    require(path)
    if path.is_dir():
        return _from_folder(path, options, expected, workers)
    if options.pattern:
        raise InputError(f"--pattern chooses among the files of a folder, and {path} is a file.")
    if path.suffix.lower() not in BINARY:
        stack = _from_files([path], options, expected.n_regions, workers)
        return replace(stack, scans=stack.scans.assign(**{ID: path.stem}))
    content = read_content(path, options.variable)
    stack = _from_content(content, path, options, expected)
    return _with_ids(stack, content, path, options, expected)


def stack_of(matrices: Any, options: MatrixOptions, expected: Expected) -> Stack:
    """Read what a Python caller has: an array, or a list or dict of arrays or DataFrames."""
    if isinstance(matrices, Mapping):
        stack = stack_of(list(matrices.values()), options, expected)
        return replace(stack, scans=stack.scans.assign(**{ID: list(map(str, matrices))}))
    if isinstance(matrices, list | tuple | pd.Series | Iterator) or (
        isinstance(matrices, np.ndarray) and matrices.dtype == object
    ):
        grids = [_grid_of(each) for each in matrices]
        if {each.values.ndim for each in grids} == {2}:
            return _from_grids(grids, "Matrix", options, expected.n_regions)
        if len({each.values.shape for each in grids}) > 1:
            raise InputError("The matrices differ in size. All must have the same regions.")
        matrices = [each.values for each in grids]
    grid = _grid_of(matrices)
    if grid.values.ndim == 2 and is_undirected(grid.values):
        return _from_grids([grid], "Matrix", options, expected.n_regions)
    stack = _from_content(Content(grid.values), None, options, expected)
    # A DataFrame of flattened matrices may name its rows by the participants' ids.
    listed = None if expected.table is None else expected.table.get(ID)
    if grid.rows and listed is not None:
        counted = all(map(str.isdigit, grid.rows)) and not column_for(ID, matrices.index.names)
        if not counted and participants.count_found(grid.rows, listed):
            return replace(stack, scans=stack.scans.assign(**{ID: grid.rows}))
    return stack


def scans_table(entities: list[names.Entities], files: list[Path]) -> pd.DataFrame:
    """Tabulate whose scan each BIDS file is, with its session, and task and run if they differ."""
    pairs = zip(entities, files, strict=True)
    return _scans(
        [f"sub-{each['sub']}" if "sub" in each else f.stem for each, f in pairs], entities
    )


def read_files(
    files: list[Path], variable: str | None, workers: Workers
) -> tuple[Array, list[str] | None]:
    """Read (files, edges) values and the regions' names, by which the files are joined."""
    with without_advice("--symmetrise", "--ignore-names", "--series"):
        stack = _from_files(files, MatrixOptions(variable=variable), None, workers)
    return stack.edges, stack.names


def _scans(ids: list[str], entities: list[names.Entities]) -> pd.DataFrame:
    table = pd.DataFrame({ID: ids})
    for column, key in ((SESSION, "ses"), (TASK, "task"), (RUN, "run")):
        values = [each.get(key, "") for each in entities]
        if len(set(values)) > 1 or (key == "ses" and any(values)):
            table[column] = pd.Categorical(values)
    return table


def _from_folder(root: Path, options: MatrixOptions, expected: Expected, workers: Workers) -> Stack:
    files = folders.list_files(root, options.pattern, expected.ignore)
    table = pd.DataFrame() if expected.table is None else expected.table
    session = column_for(SESSION, table.columns)
    sessions = list(table[session].dropna().astype(str)) if session else []

    def found_by(column: str | None) -> list[folders.ScanFile]:
        return folders.identify(
            files, table[column].dropna().astype(str) if column else [], sessions
        )

    found = {
        column: found_by(column) for column in participants.id_columns(table, options.id_column)
    }
    column = max(
        found,
        key=lambda each: participants.count_found([s.person for s in found[each]], table[each]),
        default=None,
    )

    def is_matrix(path: Path) -> bool:
        try:
            return is_undirected(read_matrix(path, options.variable)[0])
        except InputError:
            return False

    chosen = folders.of_one_kind(found[column] if column else found_by(None), root, is_matrix)
    stack = _from_files([root / each.text for each in chosen], options, expected.n_regions, workers)
    scans = _scans([each.person for each in chosen], [each.entities for each in chosen])
    notes = list(stack.notes)
    if passed := sorted(set(files) - {each.text for each in chosen}):
        notes.append(
            f"Read {len(chosen)} files such as {chosen[0].text}, and not {listing(passed, 3)}."
        )
    if TASK in scans:
        notes.append(f"The files are of several tasks: {listing(scans[TASK].cat.categories)}.")
    return replace(stack, scans=scans.join(stack.scans), notes=notes, id_column=column)


def _sampled(count: int) -> list[int]:
    return sorted(set(np.linspace(0, count - 1, SAMPLED_SCANS).astype(int).tolist()))


def _from_files(
    files: list[Path], options: MatrixOptions, n_regions: int | None, workers: Workers
) -> Stack:
    first = read_grid(files[0], options.variable)
    sample = {str(files[0]): first}
    if not is_undirected(first.values):
        sample |= {
            str(files[k]): read_grid(files[k], options.variable) for k in _sampled(len(files))
        }
    layout = find_layout(sample, options, n_regions)
    size = max(files[0].stat().st_size, 1)
    step = int(np.clip(_PARALLEL_BYTES / 20 // size, 1, _FILES_A_JOB))
    jobs = [files[start : start + step] for start in range(0, len(files), step)]
    # Starting processes pays only for a large study.
    readers = Workers(
        workers.n_jobs if size * len(files) > _PARALLEL_BYTES else 1, None, workers.progress
    )
    parts = readers.stream(_read_some, layout, jobs, "Reading", processes=True)
    rows = (row for part in parts for row in part)
    return replace(_gathered(rows, len(files), layout, first, np.dtype(np.float32)), sources=files)


def _read_some(layout: Layout, files: list[Path]) -> list[tuple[Array, int, bool]]:
    rows = (to_edges(read_grid(path, layout.options.variable), str(path), layout) for path in files)
    return [(edges.astype(np.float32), frames, moved) for edges, frames, moved in rows]


def _from_grids(
    grids: list[Grid], label: str, options: MatrixOptions, n_regions: int | None
) -> Stack:
    labels = [f"{label} {row} (from 0)" for row in range(len(grids))]
    layout = find_layout({labels[k]: grids[k] for k in _sampled(len(grids))}, options, n_regions)
    rows = (to_edges(grid, name, layout) for name, grid in zip(labels, grids, strict=True))
    return _gathered(rows, len(grids), layout, grids[0], grids[0].values.dtype)


def _gathered(
    rows: Iterator[tuple[Array, int, bool]], count: int, layout: Layout, first: Grid, kind: Any
) -> Stack:
    """Collect each scan's edges, frames and whether its regions were moved."""
    edges = empty_edges(count, layout.n_nodes, kind)
    frames, moved = np.zeros(count, int), np.zeros(count, bool)
    for k, row in enumerate(rows):
        edges[k], frames[k], moved[k] = row
    points = first.coordinates
    stack = Stack(
        edges,
        pd.DataFrame(index=range(count)),
        names=layout.names,
        coordinates=points if points is not None and len(points) == layout.n_nodes else None,
        kind=first.kind,
        reordered=bool(moved.any()),
    )
    if layout.frames_axis is None:
        return stack
    lengths = " to ".join(map(str, dict.fromkeys([frames.min(), frames.max()])))
    note = (
        f"Read time series of {layout.n_nodes} regions and {lengths} frames "
        f"({SERIES[layout.frames_axis]}), and took Pearson's correlations."
    )
    return replace(stack, scans=pd.DataFrame({FRAMES: frames}), kind="correlation", notes=[note])


def _grid_of(item: Any) -> Grid:
    """Return the numbers of an array or DataFrame, and the labels that are not a plain count."""
    sides = [None, None]
    if isinstance(item, pd.DataFrame):
        if item.size and isinstance(item.iloc[0, 0], str):
            item = item.set_index(item.columns[0])
        sides = [None if each.equals(pd.RangeIndex(len(each))) else each for each in item.axes]
    try:
        values = item.toarray() if sparse.issparse(item) else np.asarray(item)
        values = values.astype(float) if values.dtype == object else values
    except TypeError, ValueError:
        raise InputError("The matrices must hold only numbers, in rows of one length.") from None
    if values.dtype.kind not in "biuf":
        raise InputError(f"The matrices must hold real numbers; they hold {values.dtype}.")
    rows, columns = (None if side is None else list(map(str, side)) for side in sides)
    return Grid(values, columns, rows)


def _from_content(
    content: Content, path: Path | None, options: MatrixOptions, expected: Expected
) -> Stack:
    """Read the array of a file, or with no ``path`` one from Python."""
    values, source = content.values, path or "matrices"
    if isinstance(values, np.ndarray) and values.ndim == 2:
        if not is_undirected(values):
            edges, order = from_vectors(
                values, options.edge_order, source, expected.n_regions, usual=path is None
            )
            told = order == options.edge_order
            notes = [] if told else [f"Read flattened matrices in the order {order}."]
            return Stack(edges, pd.DataFrame(index=range(len(edges))), notes=notes)
        values = values[None]
    if isinstance(values, np.ndarray):
        if values.ndim != 3 or not values.size:
            raise InputError(f"{source} must have the shape (subjects, n, n); got {values.shape}.")
        ordered = np.moveaxis(values, _scans_axis(values, path, options, expected), 0)
        if ordered.shape[1] == ordered.shape[2] and not options.series:
            mapped = path and isinstance(values, np.memmap) and ordered.strides == values.strides
            pieces = _in_pieces(path, values) if path and mapped else None
            edges = flatten_stack(ordered, pieces, options.symmetrise)
            return Stack(edges, pd.DataFrame(index=range(len(edges))))
        values = list(ordered)
    named = [size for size in values[0].shape if content.names(size)]
    n_regions = named[0] if len(named) == 1 else expected.n_regions
    label = f"{path}, scan" if path else "Matrix"
    return _from_grids(
        [Grid(each, kind=content.kind) for each in values], label, options, n_regions
    )


def _scans_axis(
    values: Array, path: Path | None, options: MatrixOptions, expected: Expected
) -> int:
    """Decide whether a 3-D array has its scans first, as NumPy's do, or last, as MATLAB's do."""
    first, middle, last = values.shape
    if not options.series and middle in (first, last):
        if first != last:
            return 0 if middle == last else 2
        for axis in (0, 2):
            if all(is_undirected(values.take(k, axis)) for k in (first // 2, first - 1)):
                return axis
    count = None if expected.table is None else len(expected.table)
    if (first == count) != (last == count):
        return 0 if first == count else 2
    return 2 if path and path.suffix.lower() == ".mat" else 0


def _in_pieces(path: Path, array: Array) -> Iterator[Array]:
    """Map a .npy file anew for every few matrices, so that those before leave memory."""
    step = max(1, int(_PARALLEL_BYTES // array[0].nbytes))
    for start in range(0, len(array), step):
        yield from np.asarray(np.load(path, mmap_mode="r")[start : start + step])


def _with_ids(
    stack: Stack, content: Content, path: Path, options: MatrixOptions, expected: Expected
) -> Stack:
    """Add what a file's other variables say about its scans and regions."""
    vectors = {
        key.rpartition(".")[2]: words for key, words in content.vectors(len(stack.edges)).items()
    }
    stated = column_for(ID, [key.rpartition(".")[2] for key in content.variables])
    if stated and stated not in vectors and len(stack.edges) > 1:
        raise InputError(
            f"{path} holds {len(stack.edges)} matrices, and its {stated} is not one id for each."
        )
    table = pd.DataFrame() if expected.table is None else expected.table
    # Under any other name, ids show by being those of the table.
    found = {
        (key, column): participants.count_found(vectors[key], table[column])
        for key in ([stated] if stated in vectors else vectors)
        for column in participants.id_columns(table, options.id_column)
    }
    key, column = max(found, key=found.__getitem__, default=(None, None))
    if stated not in vectors and key and column:
        enough = found[key, column] > max(3, min(len(stack.edges), table[column].nunique()) / 2)
        stated = key if enough else None
    scans, notes = stack.scans.copy(), list(stack.notes)
    if stated in vectors:
        scans[ID] = vectors[stated]
        for meaning in (SESSION, TASK, RUN):
            if name := column_for(meaning, vectors):
                scans[meaning] = pd.Categorical(vectors[name])
        if stated != ID:
            notes.append(f"Took the variable {stated} of {path.name} for the participants' ids.")
    return replace(
        stack,
        scans=scans,
        sources=[path],
        names=None if options.ignore_names else content.names(stack.n_nodes),
        coordinates=content.coordinates(stack.n_nodes),
        notes=notes,
        id_column=column,
    )
