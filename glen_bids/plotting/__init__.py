"""Every figure of the report, as a function that takes a result and returns a matplotlib figure.

``subnetwork`` counts from 0, as in ``result.subnetworks``. ``atlas`` is a name or path, as for the
commands, or an (n, 3) array of MNI coordinates; unless it is given, it is the result's own.
"""

from glen_bids.plotting.brains import plot_glass_brain, plot_regions, plot_surface
from glen_bids.plotting.circle import plot_circle
from glen_bids.plotting.evidence import plot_forest, plot_null
from glen_bids.plotting.matrices import plot_matrix, plot_systems
from glen_bids.plotting.overview import plot_overview
from glen_bids.plotting.people import plot_scores
from glen_bids.plotting.power import plot_power
from glen_bids.plotting.quality import plot_coverage, plot_motion

__all__ = [
    "plot_circle",
    "plot_coverage",
    "plot_forest",
    "plot_glass_brain",
    "plot_matrix",
    "plot_motion",
    "plot_null",
    "plot_overview",
    "plot_power",
    "plot_regions",
    "plot_scores",
    "plot_surface",
    "plot_systems",
]
