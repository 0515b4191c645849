"""A subnetwork on a circle, with its regions named."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from glen_bids import palette
from glen_bids.analysis import Analysis
from glen_bids.arrays import Array
from glen_bids.atlas.regions import Atlas
from glen_bids.inference.results import Subnetwork
from glen_bids.plotting.canvas import LINE, Box, Panel, compose, plain, shortened, widest
from glen_bids.plotting.subnetworks import AtlasLike, Drawn, pick, resolve, write_legend

_RADII = 1.0, 2.5
"""The smallest and largest circle, in inches."""


def plot_circle(result: Analysis, subnetwork: int = 0, atlas: AtlasLike = None) -> Figure:
    """Draw a subnetwork's regions on a circle, grouped by network."""
    return compose([circle_panel(result, pick(result, subnetwork), resolve(atlas, result))])


def circle_panel(result: Analysis, found: Subnetwork, atlas: Atlas) -> Panel:
    """Name as many regions as there is room for, those with most drawn edges first."""
    regions = atlas.regions.reset_index(drop=True).reindex(columns=["network"], fill_value="")
    groups = regions["network"].iloc[found.nodes].astype(str).fillna("").sort_values(kind="stable")
    slots = np.arange(len(groups)) + pd.factorize(groups)[0]
    count = slots[-1] + 1 + (groups.nunique() > 1)
    angles = pd.Series(2 * np.pi * slots / count, groups.index)
    radius = float(np.clip(count * LINE / (2 * np.pi), *_RADII))
    drawn = Drawn.of(result, found)
    degrees = np.bincount(drawn.edges.ravel(), minlength=len(regions))[angles.index]
    named = angles.iloc[_with_room(angles.to_numpy(), degrees, 0.98 * LINE / radius)]
    first = atlas.names[0].partition("_")[0] + "_"  # Such as Schaefer's "7Networks_".
    prefix = first if all(name.startswith(first) for name in atlas.names) else ""
    names = [shortened(atlas.names[node].removeprefix(prefix), 48) for node in named.index]
    rim, legend = radius + widest(names) + 0.16, drawn.legend(result)
    reach, foot = rim + (0.36 if groups.any() else 0), 0.06 + 1.2 * LINE * len(legend)

    def draw(box: Box) -> None:
        limits = {"xlim": (-reach, reach), "ylim": (-reach, reach), "aspect": "equal"}
        axes = box.inset(bottom=foot).axes(bare=True, **limits)
        points = pd.Series(radius * np.exp(1j * angles), angles.index)
        start, end = (points[each].to_numpy()[:, None] for each in drawn.edges.T)
        s = np.linspace(0, 1, 12)
        curves = (1 - s) ** 2 * start + s * (1 - s) * (start + end) / 2 + s**2 * end
        lines = list(np.stack([curves.real, curves.imag], axis=2))
        axes.add_collection(LineCollection(lines, colors=drawn.colours, lw=0.6, alpha=0.5))
        size = min(16, 1000 / len(angles))
        axes.scatter(np.real(points), np.imag(points), size, palette.INK, lw=0, zorder=3)
        for name, angle in zip(names, named, strict=True):
            turn, align = (180, "right") if np.cos(angle) < 0 else (0, "left")
            _write(axes, name, angle, radius + 0.07, turn, align)
        for k, (group, own) in enumerate(angles.groupby(groups) if groups.any() else ()):
            arc = np.linspace(own.min() - 0.4 * np.pi / count, own.max() + 0.4 * np.pi / count)
            axes.plot(rim * np.cos(arc), rim * np.sin(arc), color=palette.NEUTRAL, lw=1.5)
            # Neighbours' names take turns between two rings, as a small network's is wider than it.
            ring, turn = rim + 0.11 + LINE * (k % 2), -90 if own.mean() < np.pi else 90
            _write(axes, shortened(group, 24), own.mean(), ring, turn, "center", palette.NEUTRAL)
        write_legend(box, legend)

    caption = (
        f"The subnetwork's regions{', grouped by network' if groups.any() else ''}.{drawn.note}"
    )
    if len(named) < len(angles):
        caption += f" There is room to name {len(named)} of {len(angles)}; the table has them all."
    width = max(2 * reach, widest(shortened(text, 100) for text in legend) + 0.4)
    return Panel("Regions and edges", caption, width, 2 * reach + foot, draw)


def _with_room(angles: Array, priority: Array, gap: float) -> list[int]:
    chosen: list[int] = []
    for k in np.argsort(-priority, kind="stable"):
        if (np.cos(angles[chosen] - angles[k]) <= np.cos(gap)).all():
            chosen.append(int(k))
    return sorted(chosen)


def _write(
    axes: Axes, text: str, angle: float, radius: float, turn: int, align: str, colour: str = "k"
) -> None:
    where, rotation = (radius * np.cos(angle), radius * np.sin(angle)), np.degrees(angle) + turn
    axes.text(
        *where,
        plain(text),
        rotation=rotation,
        rotation_mode="anchor",
        ha=align,
        va="center",
        c=colour,
    )
