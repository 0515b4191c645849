"""A finding on the brain: through a glass brain, and on the cortex."""

import json
from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from glen_bids import palette
from glen_bids.analysis import Analysis
from glen_bids.arrays import Array
from glen_bids.atlas import cortex
from glen_bids.atlas.networks import NOT_CORTEX
from glen_bids.atlas.regions import Atlas
from glen_bids.errors import InputError
from glen_bids.inference.results import Subnetwork
from glen_bids.plotting.canvas import DPI, LINE, WIDTH, Box, Panel, compose, depths, widest
from glen_bids.plotting.subnetworks import AtlasLike, Drawn, pick, resolve, write_legend

_GLASS = {
    "side": ([1, 2], (0.38, 0.38), (-108, -70), "PA"),
    "back": ([0, 2], (0.39, 0.39), (-73, -73), "LR"),
    "top": ([0, 1], (0.36, 0.37), (-71, -107), "LR"),
}
"""For each of nilearn's outlines: the axes that it shows, the scale and shift by which nilearn
takes it to mm, and what lies to its left and right."""
_SURFACE = (
    ("L", -1, "L lateral"),
    ("L", 1, "L medial"),
    ("R", -1, "R medial"),
    ("R", 1, "R lateral"),
)
"""Each view's hemisphere, the side of the x axis that it is seen from, and its title."""
_MOST_NAMED = 8


def plot_glass_brain(result: Analysis, subnetwork: int = 0, atlas: AtlasLike = None) -> Figure:
    """Draw a subnetwork's edges through a transparent brain. Node area shows strength."""
    return compose([glass_panel(result, pick(result, subnetwork), _placed(atlas, result))])


def plot_surface(result: Analysis, subnetwork: int = 0, atlas: AtlasLike = None) -> Figure:
    """Draw a subnetwork's regions on the inflated cortex. Depth of colour shows strength."""
    return compose([surface_panel(result, pick(result, subnetwork), _placed(atlas, result))])


def plot_regions(result: Analysis, atlas: AtlasLike = None) -> Figure:
    """Draw the regions that are significant by themselves on the inflated cortex."""
    if not len(significant_regions(result)):
        raise InputError("No region is significant by itself.")
    return compose([regions_panel(result, _placed(atlas, result))])


def _placed(atlas: AtlasLike, result: Analysis) -> Atlas:
    """Resolve an atlas, taking 90 regions without names or positions to be AAL's."""
    own = result.atlas
    unnamed = own.coordinates is None and all(name.isdigit() for name in own.names)
    return resolve("AAL90" if atlas is None and unnamed and len(own.names) == 90 else atlas, result)


def glass_panel(result: Analysis, found: Subnetwork, atlas: Atlas) -> Panel:
    """Show a subnetwork from three sides."""
    if (points := atlas.coordinates) is None:
        raise InputError(f"The atlas {atlas.name} has no coordinates. Give one that has as atlas.")
    drawn, strength = Drawn.of(result, found), found.strengths(result.t)
    deep = atlas.regions["name"].str.contains("|".join(NOT_CORTEX.values()), case=False)
    deep |= atlas.regions.reindex(columns=["network"])["network"].isin(list(NOT_CORTEX))
    markers = np.where(deep.to_numpy()[found.nodes], "s", "o")
    dot: dict[str, Any] = {"color": palette.INK, "ls": "", "ms": 4}
    kinds = {"o": "region", "s": "subcortex or cerebellum"}
    legend = drawn.legend(result) | {kinds[m]: dot | {"marker": m} for m in np.unique(markers)}
    columns = len(legend) if sum(widest([text]) + 0.4 for text in legend) < WIDTH else 1
    foot = 0.06 + 1.2 * LINE * len(legend) / columns

    def draw(box: Box) -> None:
        for k, (view, (plane, _, _, ends)) in enumerate(_GLASS.items()):
            own = box.part(k * box.width / 3, 0, box.width / 3, box.height - foot)
            axes, flat = own.axes(bare=True, aspect="equal"), points[:, plane]
            paths, colours, widths = _outline(view)
            style: Any = {"edgecolors": colours, "linewidths": widths, "facecolors": "none"}
            outline = PathCollection(paths, **style, transform=axes.transData)
            axes.add_collection(outline, autolim=False)
            lines = LineCollection(list(flat[drawn.edges]), colors=drawn.colours)
            lines.set(linewidth=0.25 + 1.3 * drawn.strengths, alpha=0.3 + 0.6 * drawn.strengths)
            axes.add_collection(lines, autolim=False)
            for marker in np.unique(markers):
                sizes = 5 + 21 * strength[markers == marker] / (strength.max() or 1)
                x, y = flat[found.nodes[markers == marker]].T
                axes.scatter(x, y, sizes, palette.INK, marker=marker, ec="w", lw=0.4, zorder=3)
            corners = np.vstack([*(path.vertices for path in paths), flat[found.nodes]])
            low, high = np.nanmin(corners, axis=0) - 4, np.nanmax(corners, axis=0) + 4
            axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
            for side, letter in enumerate(ends):
                axes.text(side, 0.9, letter, ha="center", transform=axes.transAxes)
        write_legend(box, legend, columns)

    caption = (
        "The subnetwork from the side, behind and above (P posterior, A anterior, L left, R right)."
        " Each edge has the colour of its own sign. Thicker edges and larger nodes carry more of "
        f"the effect.{drawn.note}"
    )
    return Panel("Edges of the subnetwork", caption, WIDTH, 1.6 + foot, draw)


@cache
def _outline(view: str) -> tuple[list[Path], list[str], list[float]]:
    """Read one of nilearn's glass brains as a path for each style, with its colour and width."""
    _, scale, shift, _ = _GLASS[view]
    source = cortex.nilearn_file(f"plotting/glass_brain_files/brain_schematics_{view}.json")
    curves = {2: Path.LINETO, 3: Path.CURVE3, 4: Path.CURVE4}
    strokes: dict[tuple[str, float], tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
    for stroke in json.loads(source.read_bytes())["paths"]:
        vertices, codes = strokes[stroke["edgecolor"], stroke["linewidth"]]
        for first, *rest in (item["pts"] for item in stroke["items"]):
            start = [] if vertices[-1:] == [first] else [first]
            vertices += [*start, *rest]
            codes += [Path.MOVETO] * len(start) + [curves[1 + len(rest)]] * len(rest)
    paths = [Path(np.array(points) * scale + shift, codes) for points, codes in strokes.values()]
    return paths, [colour for colour, _ in strokes], [0.35 * width for _, width in strokes]


def surface_panel(result: Analysis, found: Subnetwork, atlas: Atlas) -> Panel:
    """Paint a subnetwork's regions by their strength."""
    statistic = ("t" if result.design.rank == 1 else "F") + "\N{SUPERSCRIPT TWO}"
    caption = f"Its regions on the inflated cortex, by the sum of {statistic} over their edges."
    words = "Regions of the subnetwork", caption, f"Sum of {statistic}"
    return _painted(atlas, found.nodes, found.strengths(result.t), found.direction, words)


def significant_regions(result: Analysis) -> Array:
    """Return the positions of the regions that are significant by themselves."""
    p = result.regions.reindex(columns=["p_value"])["p_value"]
    return np.flatnonzero(p <= result.settings.alpha)


def regions_panel(result: Analysis, atlas: Atlas) -> Panel:
    """Paint the regions that are significant by themselves by their evidence."""
    nodes = significant_regions(result)
    caption = (
        "Every region that is significant by itself after correction, by the evidence of all its "
        "edges in standard deviations (SD) of the null."
    )
    words = "Regions that show the effect", caption, "Evidence (SD)"
    return _painted(atlas, nodes, result.regions["statistic"].to_numpy()[nodes], 0, words)


def _painted(
    atlas: Atlas, nodes: Array, values: Array, direction: int, words: tuple[str, str, str]
) -> Panel:
    if not (sides := cortex.vertex_nodes(atlas)):
        raise InputError(f"The atlas {atlas.name} cannot be placed on the fsaverage surface.")
    title, caption, unit = words
    colours = ScalarMappable(Normalize(0, values.max()), depths(direction, 0.8))
    paint = np.full((len(atlas.codes) + 1, 3), np.nan)  # The last row is for no region.
    paint[nodes] = colours.to_rgba(values)[:, :3]
    hidden = [atlas.names[k] for k in np.setdiff1d(nodes, np.concatenate(list(sides.values())))]
    if len(hidden) > _MOST_NAMED:
        hidden[_MOST_NAMED - 1 :] = [f"{len(hidden) - _MOST_NAMED + 1} more"]
    caption += f" Not on the surface: {', '.join(hidden)}." if hidden else ""

    def draw(box: Box) -> None:
        width, height = (box.width - 0.8) / len(_SURFACE), box.height - LINE - 0.04
        for k, (side, seen_from, name) in enumerate(_SURFACE):
            if side in sides:
                size = round(DPI * width), round(DPI * height)
                pixels = _render(cortex.fsaverage()[side], paint[sides[side]], seen_from, size)
                own = box.part(k * width, 0, width, height)
                own.axes(bare=True).imshow(pixels, interpolation="none")
                own.text(width / 2, height + LINE / 2, name, ha="center")
        box.part(box.width - 0.72, 0.05, 0.08, height - 0.05).colour_bar(colours, unit)

    return Panel(title, caption, WIDTH, 1.15, draw)


def _render(mesh: cortex.Hemisphere, paint: Array, seen_from: int, size: tuple[int, int]) -> Array:
    """Return the (height, width, 3) pixels of a hemisphere with (vertices, 3) paint, NaN for none.

    Shading the triangles once, here, is many times faster than drawing each as a polygon.
    """
    corners = mesh.inflated[mesh.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    smooth = np.array([np.bincount(mesh.faces.ravel(), np.repeat(n, 3)) for n in normals.T])
    light = 0.6 + 0.4 * np.abs(smooth[0]) / np.linalg.norm(smooth, axis=0)
    grey = 0.89 - 0.06 * np.tanh(3 * mesh.sulci)
    shades = np.where(np.isnan(paint), grey[:, None], paint) * light[:, None]
    order = np.argsort(seen_from * corners[:, :, 0].sum(axis=1), kind="stable")
    faces = mesh.faces[order[seen_from * normals[order, 0] > 0]]
    flat = mesh.inflated[:, 1:] * [seen_from, 1]
    flat -= (flat.min(axis=0) + flat.max(axis=0)) / 2
    zoom = 0.96 * (size / np.ptp(flat, axis=0)).min()
    renderer: Any = RendererAgg(*size, DPI)
    opaque = np.column_stack([shades, np.ones(len(shades))])
    place = Affine2D().scale(zoom).translate(size[0] / 2, size[1] / 2)
    renderer.draw_gouraud_triangles(renderer.new_gc(), flat[faces], opaque[faces], place)
    pixels = np.asarray(renderer.buffer_rgba())
    return np.where(pixels[..., 3:] > 127, pixels[..., :3], np.uint8(255))
