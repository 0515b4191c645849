"""Read a derivative dataset's correlations, undoing the shrinkage of giga_connectome's.

Ledoit-Wolf shrinks a matrix the more, the fewer frames were kept, which alone makes groups differ.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from glen_bids.arrays import Array, to_edges, to_matrix
from glen_bids.columns import FRAMES
from glen_bids.connectome.correlation import correlate
from glen_bids.errors import InputError
from glen_bids.matrices import empty_edges
from glen_bids.readers import matrices, postprocessors
from glen_bids.readers.derivatives import Scan
from glen_bids.workers import Workers

_SLIGHT_SHRINKAGE = 0.01


@dataclass(frozen=True)
class Correlations:
    """(scans, edges) values and their files. ``frames`` is known where they were computed here."""

    edges: Array
    files: list[Path]
    regions: list[str] | None = None
    frames: list[int] | None = None
    notes: list[str] = field(default_factory=list)
    shrunk: bool = False


def read_correlations(
    root: Path, scans: list[Scan], frames_adjusted: bool, workers: Workers
) -> Correlations:
    """Read the scans' matrices, or in place of shrunk ones their time series.

    Without those, shrunk matrices are used only if the model has the ``frames_adjusted`` for.
    """
    shrunk = postprocessors.is_shrunk(root, scans[0])
    series = [postprocessors.series_of(scan) for scan in scans if shrunk]
    missing = [path for path in series if not path.exists() and not path.is_symlink()]
    if shrunk and not missing:
        return _from_series(series)
    files, notes = [scan.path for scan in scans], []
    edges, regions = matrices.read_files(files, None, workers)
    if shrunk and frames_adjusted:
        notes.append("Without their time series, the matrices stay shrunk by the frames kept.")
    elif shrunk and any(_most_shrinkage(row) > _SLIGHT_SHRINKAGE for row in edges):
        raise InputError(
            "giga_connectome's matrices are shrunk by an amount that follows the frames kept, "
            "which alone can make groups differ, so they are computed again from its time series. "
            f"But {len(missing)} of those are missing, such as {missing[0]}. Put them beside the "
            f"matrices, or give the participants table a column {FRAMES} to adjust for."
        )
    plain = [postprocessors.without_hash(name) for name in regions] if regions else None
    return Correlations(edges, files, plain, notes=notes, shrunk=shrunk and frames_adjusted)


def _from_series(files: list[Path]) -> Correlations:
    n_nodes, frames = postprocessors.read_series(files[0]).shape[1], []
    edges = empty_edges(len(files), n_nodes, np.dtype(np.float32))
    for k, path in enumerate(files):
        signals = postprocessors.read_series(path)
        if signals.shape[1] != n_nodes or len(signals) < 3:
            raise InputError(
                f"{path} has {len(signals)} frames of {signals.shape[1]} regions, and {files[0]} "
                f"has {n_nodes} regions. Each needs the same regions, and three frames or more."
            )
        edges[k] = to_edges(correlate(signals))
        frames.append(len(signals))
    note = "They were computed again from the time series, without shrinkage."
    return Correlations(edges, files, frames=frames, notes=[note])


def _most_shrinkage(edges: Array) -> float:
    """Shrinking by s gives (1 - s) R + s I, none of whose eigenvalues is below s."""
    matrix = np.nan_to_num(to_matrix(edges.astype(float)))
    np.fill_diagonal(matrix, 1)
    return float(np.linalg.eigvalsh(matrix)[0])
