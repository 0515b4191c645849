"""From each scan's matrix or time series to a row of edges, with the regions in one order."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from glen_bids.arrays import Array
from glen_bids.atlas.join import join_regions, numbers_of, take_regions
from glen_bids.connectome.correlation import correlate
from glen_bids.errors import InputError
from glen_bids.matrices import flatten, is_undirected
from glen_bids.options.data import SERIES, MatrixOptions
from glen_bids.readers.grids import Grid

SAMPLED_SCANS = 8
MIN_FRAMES = 10
MIN_REGIONS = 4

_COMPARED_LINES = 150
_ONE_ATLAS = "All matrices must come from one atlas, with n/a for a region that is lost."


@dataclass(frozen=True)
class Layout:
    """How all of a study's scans are read.

    ``frames_axis`` is the axis of time in time series, and None for matrices. ``names`` and
    ``n_nodes`` are those of the scan ``first``, whose order of regions the others take.
    """

    first: str
    n_nodes: int
    names: list[str] | None
    frames_axis: int | None
    options: MatrixOptions


def find_layout(
    sample: Mapping[str, Grid], options: MatrixOptions, n_regions: int | None = None
) -> Layout:
    """Work out a study's layout from a few scans. ``n_regions`` is the size of a given atlas."""
    first, grid = next(iter(sample.items()))
    shapes = [each.values.shape for each in sample.values()]
    oblong = any(rows != columns for rows, columns in shapes)
    axis = None
    if options.series:
        axis = SERIES.index(options.series)
    elif oblong and not any(_is_matrix_like(each.values) for each in sample.values()):
        axis = _frames_axis(sample, n_regions)
    values, names = square(grid, first, options) if axis is None else _series(grid, axis, options)
    return Layout(first, values.shape[1], names, axis, options)


def to_edges(grid: Grid, source: str, layout: Layout) -> tuple[Array, int, bool]:
    """Return a scan's edges, its frames (0 for a matrix), and whether its regions were moved."""
    frames = 0
    if layout.frames_axis is None:
        matrix, names = square(grid, source, layout.options)
    else:
        axis, shape = layout.frames_axis, grid.values.shape
        turned = shape[axis] == layout.n_nodes != shape[1 - axis]
        signals, names = _series(grid, 1 - axis if turned else axis, layout.options)
        matrix, frames = _correlations(signals, source)
    edges = flatten(matrix, source, layout.options.symmetrise)
    if len(matrix) != layout.n_nodes:
        raise InputError(
            f"{source} has {len(matrix)} regions and {layout.first} has {layout.n_nodes}. "
            + _ONE_ATLAS
        )
    if names == layout.names or (_only_counted(names) and _only_counted(layout.names)):
        if names and layout.names and numbers_of(names) != numbers_of(layout.names):
            _refuse_other_codes(names, source, layout)
        return edges, frames, False
    if not (names and layout.names):
        named, bare = (source, layout.first) if names else (layout.first, source)
        raise InputError(
            f"{named} names its regions and {bare} does not, so they cannot be joined by name. "
            "Name them in all. If all are in one order, give --ignore-names."
        )
    order = join_regions(names, layout.names, source, layout.first, _ONE_ATLAS)
    return take_regions(edges, order), frames, bool((np.diff(order) < 0).any())


def square(
    grid: Grid, source: str, options: MatrixOptions | None = None
) -> tuple[Array, list[str] | None]:
    """Return an (n, n) matrix with its rows in the order of its columns, and their names."""
    values, columns, rows = grid.values, grid.columns, grid.rows
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise InputError(f"{source} must be a square matrix; its shape is {values.shape}.")
    names = columns or rows
    if columns and rows and rows != columns:
        if bool(numbers_of(rows)) != bool(numbers_of(columns)):
            names = rows if numbers_of(columns) else columns
        elif not (_only_counted(rows) and _only_counted(columns)):
            remedy = "Give both the same names, or leave one out."
            values = values[
                join_regions(rows, columns, f"The rows of {source}", "its columns", remedy)
            ]
    return values, None if options and options.ignore_names else names


def _only_counted(names: list[str] | None) -> bool:
    """Whether names are absent or rising numbers, which say no more than the positions do."""
    numbers = numbers_of(names) if names else [0]
    return numbers is not None and bool((np.diff(numbers) > 0).all())


def _refuse_other_codes(names: list[str], source: str, layout: Layout) -> None:
    """Refuse rising codes that differ by more than where the count starts."""
    own, usual = (np.diff(numbers_of(each or []) or []) for each in (names, layout.names))
    if not np.array_equal(own, usual):
        join_regions(names, layout.names or [], source, layout.first, _ONE_ATLAS)


def _is_matrix_like(values: Array) -> bool:
    """Whether numbers are a matrix, perhaps with lines too many or too few, and no time series."""
    known = np.nan_to_num(values) != 0
    inner = values[known.any(axis=1)][:, known.any(axis=0)]
    size = min(inner.shape)
    if min(values.shape) < MIN_REGIONS or max(values.shape) < MIN_FRAMES:
        return True
    corners = (inner[:size, :size], inner[-size:, -size:])
    return any(map(is_undirected, corners))


def _frames_axis(sample: Mapping[str, Grid], n_regions: int | None) -> int:
    """Decide which axis of the first scan is time, from the strongest evidence that there is."""
    first, grid = next(iter(sample.items()))
    shape = grid.values.shape
    arrays = [each.values for each in sample.values()]
    if shape[0] == shape[1]:  # As many frames as regions: the other scans show the convention.
        return _frames_axis(dict(list(sample.items())[1:]), shape[0])
    worded = [_are_region_names(names) for names in (grid.columns, grid.rows)]
    if worded[0] != worded[1]:
        return worded.index(True)
    if n_regions in shape:
        return 1 - shape.index(n_regions)
    shared = [size for size in shape if all(size in each.shape for each in arrays)]
    if len(shared) == 1:
        axis = 1 - shape.index(shared[0])
        lengths = [each.size // shared[0] for each in arrays]
        # A few short axes that differ a little are lost regions, not scans of different lengths.
        lost = max(lengths) < shared[0] and min(lengths) > 0.8 * max(lengths)
        if not lost:
            return axis
    rows, columns = (min(each.shape[k] for each in arrays) for k in (0, 1))
    alike = [each if each.shape != shape[::-1] else each.T for each in arrays]
    by_rows = _reproducibility([each.T for each in alike], rows)
    by_columns = _reproducibility(alike, columns)
    if max(by_rows, by_columns) > max(0.15, 3 * min(by_rows, by_columns)):
        return int(by_rows > by_columns)
    if shape[0] > shape[1] or shape[1] >= 2 * shape[0]:
        return int(shape[1] > shape[0])
    raise InputError(
        f"{first} holds {shape[0]} x {shape[1]} values, which look like time series, but either "
        f"side could be the regions. Give --series {SERIES[0]} or --series {SERIES[1]}."
    )


def _are_region_names(names: list[str] | None) -> bool:
    """Whether names differ by more than a number, as those of frames do not."""
    return len({name.rstrip("0123456789.") for name in names or ()}) > 1


def _reproducibility(arrays: list[Array], n_columns: int) -> float:
    """Return how alike scans are in which of their columns correlate, given how far apart they are.

    Regions that go together do so in everyone. Frames go together only by their distance in time.
    """
    size = min(n_columns, _COMPARED_LINES)
    first, second = np.triu_indices(size, 1)
    lag = second - first
    patterns = []
    for values in arrays:
        known = np.nan_to_num(values[:, :size].astype(float), posinf=0, neginf=0)
        centred = known - known.mean(axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        unit = centred / np.linalg.norm(centred, axis=0).clip(1e-300)
        r = (unit.T @ unit)[first, second]
        pattern = r - (np.bincount(lag, r) / np.bincount(lag).clip(1))[lag]
        patterns.append(pattern / np.linalg.norm(pattern).clip(1e-300))
    products = np.array(patterns) @ np.transpose(patterns)
    return float(products[np.triu_indices(len(arrays), 1)].mean()) if len(arrays) > 1 else 0


def _series(grid: Grid, frames_axis: int, options: MatrixOptions) -> tuple[Array, list[str] | None]:
    """Return (frames, regions) signals, and the regions' names."""
    signals, names = (grid.values.T, grid.rows) if frames_axis else (grid.values, grid.columns)
    return signals, None if options.ignore_names else names


def _correlations(signals: Array, source: str) -> tuple[Array, int]:
    """Correlate the frames that were kept: censored ones are stored as missing, or as zeros."""
    if is_undirected(signals) and np.nan_to_num(signals).any():
        raise InputError(f"{source} holds a matrix, among time series. Choose one kind of file.")
    signals = np.where(np.isfinite(signals), signals, np.nan).astype(float)
    kept = signals[np.nan_to_num(signals).any(axis=1)]
    if len(kept) < MIN_FRAMES:
        # An empty matrix is left out of the analysis and listed, like any other.
        return np.full((signals.shape[1],) * 2, np.nan), len(kept)
    return correlate(kept), len(kept)
