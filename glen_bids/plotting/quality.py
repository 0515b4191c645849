"""Figures that show whether motion or lost data could explain a finding."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from glen_bids import palette
from glen_bids.analysis import Analysis
from glen_bids.arrays import Array, pairs, to_edges
from glen_bids.atlas.regions import Atlas
from glen_bids.columns import MOTION, with_usual_names
from glen_bids.errors import InputError
from glen_bids.matrices import flatten_stack
from glen_bids.passes import column_correlations
from glen_bids.plotting.canvas import Box, Panel, compose
from glen_bids.plotting.people import people_panel
from glen_bids.plotting.subnetworks import AtlasLike, resolve
from glen_bids.workers import Workers

_COVERAGE = "Coverage", "Mean share of a region", "The share of each region that was usable."
_FREEDOM = (
    "Denoising",
    "Degrees of freedom lost",
    "The degrees of freedom lost to censoring, filtering and regression.",
)


def plot_motion(
    result: Analysis,
    matrices: ArrayLike | None = None,
    mean_fd: ArrayLike | None = None,
    atlas: AtlasLike = None,
) -> Figure:
    """Draw motion against the tested term, QC-FC, and QC-FC's dependence on distance.

    ``matrices`` and ``mean_fd`` have an entry for each row of the participants table. Without
    them, the result's own motion and QC-FC are drawn.
    """
    rows, qc_fc = result.design.rows, None
    motion = motion_of(result) if mean_fd is None else np.asarray(mean_fd, float)[rows]
    if matrices is not None and (known := np.isfinite(motion)).any():
        qc_fc = column_correlations(flatten_stack(matrices)[rows[known]], motion[known], Workers())
    if not (panels := motion_panels(result, resolve(atlas, result), motion, qc_fc)):
        raise InputError("Head motion is not known or does not vary. Give matrices and mean_fd.")
    return compose(panels)


def plot_coverage(
    result: Analysis, coverage: ArrayLike, degrees_of_freedom_lost: ArrayLike
) -> Figure:
    """Draw two values, given for each row of the participants table, against the tested term."""
    design, given = result.design, {_COVERAGE: coverage, _FREEDOM: degrees_of_freedom_lost}
    analysed = {words: np.asarray(values, float)[design.rows] for words, values in given.items()}
    return compose([people_panel(design, values, *words) for words, values in analysed.items()])


def motion_of(result: Analysis) -> Array:
    """Return the (analysed rows,) mean framewise displacement, NaN where it is not known."""
    study, rows = result.study, result.design.rows
    whole = [table.iloc[rows] for table in (study.table, study.quality) if table.size]
    for table in map(with_usual_names, [*whole, result.design.table]):
        if MOTION in table:
            motion = pd.to_numeric(table[MOTION], errors="coerce").to_numpy(float)
            return np.where(motion >= 0, motion, np.nan)
    return np.full(len(rows), np.nan)


def motion_panels(
    result: Analysis, atlas: Atlas, motion: Array, qc_fc: Array | None = None
) -> list[Panel]:
    """Show what is known of (analysed rows,) motion and its (edges,) trace in the matrices."""
    panels = []
    if _varies(motion) and result.design.term != MOTION:
        words = "Head motion", "Mean FD (mm)", "Each scan's mean framewise displacement (FD)."
        panels.append(people_panel(result.design, motion, *words))
    if qc_fc is None and result.motion_map is not None:
        qc_fc = to_edges(result.motion_map)
    if qc_fc is None or not _varies(qc_fc):
        return panels
    panels.append(_qc_fc(qc_fc[np.isfinite(qc_fc)]))
    if (points := atlas.coordinates) is not None:
        first, second = pairs(len(points)).T
        lengths = np.sqrt(sum((axis[first] - axis[second]) ** 2 for axis in points.T))
        if _varies(lengths[known := np.isfinite(lengths + qc_fc)]):
            panels.append(_by_distance(lengths[known], qc_fc[known]))
    return panels


def coverage_panels(result: Analysis) -> list[Panel]:
    """Show the coverage and the degrees of freedom lost, where they differ between scans."""
    columns = ["mean_coverage", "n_frames", "degrees_of_freedom"]
    quality = result.study.quality.reset_index(drop=True).reindex(
        result.design.rows, columns=columns
    )
    coverage, frames, left = quality.to_numpy(float).T
    given = {_COVERAGE: coverage, _FREEDOM: frames - left}
    return [
        people_panel(result.design, own, *words) for words, own in given.items() if _varies(own)
    ]


def _varies(values: Array) -> bool:
    known = values[np.isfinite(values)]
    return bool(len(known) and np.ptp(known) > 1e-6)


def _qc_fc(qc_fc: Array) -> Panel:
    def draw(box: Box) -> None:
        axes = box.inset(0.6, 0.04, 0.1, 0.4).axes(xlabel="QC-FC (r)", ylabel="Edges")
        axes.stairs(*np.histogram(qc_fc, 40), fill=True, color=palette.rgb(palette.NEUTRAL, 0.5))
        axes.axvline(0, color="k", lw=0.6)

    caption = (
        f"QC-FC, each edge's correlation with motion (median |r| = {np.median(np.abs(qc_fc)):.2f})."
        " If it is not centred on zero, motion remains in the matrices."
    )
    return Panel("Motion in the edges", caption, 2.3, 2.0, draw)


def _by_distance(lengths: Array, qc_fc: Array) -> Panel:
    def draw(box: Box) -> None:
        axes = box.inset(0.6, 0.04, 0.1, 0.4).axes(xlabel="Distance (mm)", ylabel="QC-FC (r)")
        counts, x, y = np.histogram2d(lengths, qc_fc, 30)
        extent = x[0], x[-1], y[0], y[-1]
        axes.imshow(
            counts.T, "Greys", aspect="auto", interpolation="none", origin="lower", extent=extent
        )
        axes.axhline(0, color="k", lw=0.6)

    rho = np.corrcoef(pd.DataFrame({"x": lengths, "y": qc_fc}).rank().T)[0, 1]
    caption = (
        f"QC-FC against an edge's length (Spearman's rho = {rho:.2f}), darker where there are more "
        "edges. Motion tends to make it fall with distance."
    )
    return Panel("By distance", caption, 2.3, 2.0, draw)
