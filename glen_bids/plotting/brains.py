"""A subnetwork on the brain."""

import matplotlib as mpl
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from glen_bids import palette
from glen_bids.analysis import Analysis
from glen_bids.atlas import cortex
from glen_bids.atlas.regions import Atlas
from glen_bids.errors import InputError
from glen_bids.inference.results import Subnetwork
from glen_bids.plotting.canvas import AtlasLike, resolve, strongest_edges

_VIEWS = (
    ("L", -1, "Left, lateral"),
    ("L", 1, "Left, medial"),
    ("R", -1, "Right, medial"),
    ("R", 1, "Right, lateral"),
)
"""Each view's hemisphere, the side of the x axis that it is seen from, and its title."""


def plot_glass_brain(result: Analysis, subnetwork: int = 0, atlas: AtlasLike = "AAL90") -> Figure:
    """Draw a subnetwork's edges through a transparent brain. Node area shows degree."""
    from nilearn.plotting import plot_glass_brain as outline

    found, known = result.subnetworks[subnetwork], resolve(atlas, result)
    if (points := known.coordinates) is None:
        raise InputError(f"The atlas {known.name} has no coordinates.")
    colour, edges = palette.DIRECTIONS[found.direction], strongest_edges(result, found)
    degrees = np.bincount(found.edges.ravel())[found.nodes]
    figure = Figure(figsize=(10, 3.5))
    display = outline(None, display_mode="ortho", figure=figure, colorbar=False)
    # One collection a view draws far faster than nilearn's line for each edge.
    for view, plane in {"x": [1, 2], "y": [0, 2], "z": [0, 1]}.items():
        axes, flat = display.axes[view].ax, points[:, plane]
        lines = mpl.collections.LineCollection(
            list(flat[edges]), colors=colour, linewidths=0.7, alpha=0.4
        )
        axes.add_collection(lines, autolim=False)
        sizes = 10 + 50 * degrees / degrees.max()
        axes.scatter(*flat[found.nodes].T, s=sizes, color=colour, edgecolors="white", zorder=1000)
    return figure


def plot_surface(result: Analysis, subnetwork: int = 0, atlas: AtlasLike = "AAL90") -> Figure:
    """Draw a subnetwork's regions on the inflated cortex. Depth of colour shows degree."""
    found, known = result.subnetworks[subnetwork], resolve(atlas, result)
    if not (sides := cortex.vertex_nodes(known)):
        raise InputError(f"The atlas {known.name} cannot be placed on the fsaverage surface.")
    degrees = np.bincount(found.edges.ravel(), minlength=len(known.codes) + 1)
    ends = [palette.rgb(palette.DIRECTIONS[found.direction], lightness) for lightness in (0.65, 0)]
    colours = mpl.cm.ScalarMappable(
        mpl.colors.Normalize(0, degrees.max()),
        mpl.colors.LinearSegmentedColormap.from_list("degree", ends),
    )
    figure = Figure(figsize=(10, 2.2))
    for k, (side, seen_from, title) in enumerate(_VIEWS):
        mesh = cortex.fsaverage()[side]
        corners = mesh.inflated[mesh.faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        facing = seen_from * normals[:, 0] / np.linalg.norm(normals, axis=1)
        order = np.argsort(seen_from * corners[:, :, 0].mean(axis=1))
        order = order[facing[order] > 0]
        values = np.median(degrees[sides[side]][mesh.faces[order]], axis=1)[:, None]
        grey = np.where(mesh.sulci[mesh.faces[order]].mean(axis=1) > 0, 0.82, 0.93)[:, None]
        shades = np.where(values > 0, colours.to_rgba(values[:, 0])[:, :3], grey)
        shades *= 0.65 + 0.35 * facing[order, None]
        axes = figure.add_axes((0.23 * k, 0, 0.22, 0.88), aspect="equal", title=title)
        outlines = corners[order][:, :, 1:] * [seen_from, 1]
        axes.add_collection(
            PolyCollection(
                outlines, facecolors=shades, linewidths=0, antialiaseds=False, rasterized=True
            )
        )
        axes.autoscale_view()
        axes.set_axis_off()
    figure.colorbar(colours, cax=figure.add_axes((0.93, 0.15, 0.012, 0.65)), label="Edges")
    return figure


def off_surface(found: Subnetwork, atlas: Atlas) -> list[str]:
    """Name a subnetwork's regions that the surface does not show."""
    shown = np.concatenate(list(cortex.vertex_nodes(atlas).values()))
    return [atlas.names[node] for node in np.setdiff1d(found.nodes, shown)]
