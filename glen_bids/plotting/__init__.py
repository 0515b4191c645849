"""Every figure of the report, as a function that takes a result and returns a matplotlib figure.

``subnetwork`` counts from 0, as in ``result.subnetworks``. ``atlas`` is a name or path, as for the
commands, or an (n, 3) array of MNI coordinates.
"""

from glen_bids.plotting.brains import plot_glass_brain, plot_surface
from glen_bids.plotting.charts import plot_circle, plot_matrix, plot_null, plot_scores
from glen_bids.plotting.quality import plot_coverage, plot_motion

__all__ = [
    "plot_circle",
    "plot_coverage",
    "plot_glass_brain",
    "plot_matrix",
    "plot_motion",
    "plot_null",
    "plot_scores",
    "plot_surface",
]
