"""Figures that show whether motion or lost data could explain a finding."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy import stats
from scipy.spatial.distance import pdist

from glen_bids import palette
from glen_bids.analysis import Analysis
from glen_bids.arrays import Array, column_correlations
from glen_bids.matrices import flatten_stack
from glen_bids.plotting.canvas import AtlasLike, against_term, new_figure, resolve


def plot_motion(
    result: Analysis, matrices: ArrayLike, mean_fd: ArrayLike, atlas: AtlasLike = None
) -> Figure:
    """Draw motion against the tested term, QC-FC, and QC-FC's dependence on distance.

    ``matrices`` and ``mean_fd`` have an entry for each row of the participants table.
    """
    return motion_figure(result, flatten_stack(matrices), np.asarray(mean_fd, float), atlas)


def motion_figure(result: Analysis, edges: Array, motion: Array, atlas: AtlasLike) -> Figure:
    """Do the work of `plot_motion` on (rows, edges) values."""
    points, rows = resolve(atlas, result).coordinates, result.design.rows
    figure, axes = new_figure(10, 3.2, 2 + (points is not None))
    against_term(axes[0], result, motion[rows], "Mean framewise displacement (mm)")
    rows = rows[np.isfinite(motion[rows])]
    qc_fc = column_correlations(edges[rows], motion[rows])
    known = np.isfinite(qc_fc)
    axes[1].hist(qc_fc[known], 50, color=palette.NEUTRAL)
    axes[1].axvline(0, color="black", linewidth=0.8)
    axes[1].set(xlabel="QC-FC: an edge's correlation with motion", ylabel="Edges")
    axes[1].set_title(f"Median |r| = {np.median(np.abs(qc_fc[known])):.2f}", size=10)
    if points is not None:
        distances = pdist(points)
        known &= np.isfinite(distances)
        axes[2].hexbin(distances[known], qc_fc[known], gridsize=35, cmap="Greys", rasterized=True)
        axes[2].set(xlabel="Distance between regions (mm)", ylabel="QC-FC")
        rho = stats.spearmanr(distances[known], qc_fc[known]).statistic
        axes[2].set_title(f"Spearman's rho = {rho:.2f}", size=10)
    return figure


def plot_coverage(
    result: Analysis, coverage: ArrayLike, degrees_of_freedom_lost: ArrayLike
) -> Figure:
    """Draw two figures, given for each row of the participants table, against the tested term."""
    figure, axes = new_figure(10, 3.2, 2)
    labels = ("Mean coverage of regions", "Degrees of freedom lost")
    for each, values, label in zip(axes, (coverage, degrees_of_freedom_lost), labels, strict=True):
        against_term(each, result, np.asarray(values, float)[result.design.rows], label)
    return figure
