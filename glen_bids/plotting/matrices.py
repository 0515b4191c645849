"""Heat maps: of every edge, and of the pairs of brain systems."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from glen_bids import palette, wording
from glen_bids.analysis import Analysis
from glen_bids.arrays import Array
from glen_bids.atlas.regions import Atlas
from glen_bids.errors import InputError
from glen_bids.inference.results import MAX_SUBNETWORKS
from glen_bids.plotting import canvas
from glen_bids.plotting.canvas import LINE, WIDTH, Box, Panel, compose, shortened, widest
from glen_bids.plotting.subnetworks import AtlasLike, resolve

_SIDE = 2.15
_BAR = 0.52
"""The room for a colour bar under a heat map, in inches."""
_MOST_NAMES = 40
_MOST_PIXELS = 1000


def plot_matrix(result: Analysis, atlas: AtlasLike = None) -> Figure:
    """Draw the edge statistics by network, and those among each subnetwork's regions."""
    return compose(matrix_panels(result, resolve(atlas, result)))


def plot_systems(result: Analysis) -> Figure:
    """Draw the effect on each pair of networks, with the significant pairs marked."""
    if not len(result.systems):
        raise InputError("The result has no tests of systems, which need an atlas with networks.")
    return compose([systems_panel(result)])


def matrix_panels(result: Analysis, atlas: Atlas) -> list[Panel]:
    """Show all edges and, if there are any, the significant subnetworks."""
    signed = result.design.rank == 1
    colours = canvas.effect_colours(np.nanquantile(np.abs(result.t), 0.995), signed)
    unit = "t of each edge" if signed else "F of each edge"
    caption = f"The {unit} in the values as given.{_colours_text(result)}"
    caption += " Grey edges were not tested." if np.isnan(result.t).any() else ""
    panels = [_all_edges(result, atlas, colours, unit, caption)]
    return [*panels, _blocks(result, colours, unit)] if result.significant else panels


def _colours_text(result: Analysis) -> str:
    if result.design.rank > 1:
        return ""
    return f" Orange is {wording.direction(result.design, 1)}, and blue the opposite."


def _all_edges(
    result: Analysis, atlas: Atlas, colours: ScalarMappable, unit: str, caption: str
) -> Panel:
    groups = atlas.regions.reindex(columns=["network"])["network"].reset_index(drop=True)
    if not 1 < groups.nunique() <= _MOST_NAMES:
        few = len(groups) <= _MOST_NAMES and not all(name.isdigit() for name in atlas.names)
        groups = pd.Series(atlas.names if few else "", groups.index)
    codes, found = pd.factorize(groups.astype(str).fillna("other"), sort=groups.duplicated().any())
    order, names = np.argsort(codes, kind="stable"), [shortened(each, 28) for each in found]
    ends = np.cumsum(np.bincount(codes))
    margin = widest(names) + 0.16 if len(names) > 1 else 0.5
    side, foot = max(_SIDE, 1.05 * LINE * len(names)), margin if len(names) > 1 else 0.36

    def draw(box: Box) -> None:
        square = box.part(margin, 0, side, side)
        axes = _heat_map(square, result.t[np.ix_(order, order)], colours, bare=len(names) > 1)
        if len(names) == 1:
            label = "Region, by its row in the atlas"
            axes.set(xlabel=label, ylabel=label)
        else:
            _name_bands(square, names, ends / ends[-1])
            cuts = [[(0.5, end + 0.5), (ends[-1] + 0.5, end + 0.5)] for end in (0, *ends)]
            lines = [*np.array(cuts), *np.flip(cuts, axis=2)]
            axes.add_collection(
                LineCollection(lines, colors=palette.NEUTRAL, lw=0.4), autolim=False
            )
        square.part(side / 4, side + foot + 0.05, side / 2, 0.08).colour_bar(colours, unit)

    return Panel("All edges", caption, margin + side + 0.15, side + foot + _BAR, draw)


def _blocks(result: Analysis, colours: ScalarMappable, unit: str) -> Panel:
    """Give each subnetwork its own rows, so that an outline holds its regions and no others."""
    blocks: list[list[int]] = []
    for each in result.significant[:MAX_SUBNETWORKS]:
        if sum(map(len, blocks)) < len(result.t):
            blocks.append(sorted(each.nodes, key=lambda node: each.roles.get(node, "")))
    order, ends = np.concatenate(blocks), np.cumsum(list(map(len, blocks)))
    names = [f"{k}: {len(block)} regions" for k, block in enumerate(blocks, 1)]
    margin, side = widest(names) + 0.16, 2.2

    def draw(box: Box) -> None:
        square = box.part(margin, 0, side, side)
        axes = _heat_map(square, result.t[np.ix_(order, order)], colours, bare=True)
        _name_bands(square, names, ends / ends[-1], below=False)
        for end, size in zip(ends, map(len, blocks), strict=True):
            corner = (end - size + 0.5,) * 2
            axes.add_patch(Rectangle(corner, size, size, fill=False, lw=1, clip_on=False))
        square.part(side / 4, side + 0.12, side / 2, 0.08).colour_bar(colours, unit)

    caption = "The same among the regions of each numbered subnetwork, which are outlined."
    return Panel("Subnetworks", caption, margin + side + 0.08, side + 0.1 + _BAR, draw)


def _heat_map(box: Box, values: Array, colours: ScalarMappable, bare: bool) -> Axes:
    """Draw a square matrix whose rows are numbered from 1."""
    axes, step, end = box.axes(bare), -(-len(values) // _MOST_PIXELS), len(values) + 0.5
    pixels = colours.to_rgba(np.ma.masked_invalid(values[::step, ::step]), bytes=True)
    axes.imshow(pixels, interpolation="none", extent=(0.5, end, end, 0.5))
    return axes


def _name_bands(box: Box, names: list[str], ends: Array, below: bool = True) -> None:
    """Name bands of rows, and of columns, that end at some shares of a square's side."""
    middles = (ends - np.diff(ends, prepend=0) / 2) * box.width
    places = canvas.spread(middles - LINE / 2, LINE, box.width - LINE) + LINE / 2
    pointers = [[(-0.09, place), (-0.01, y)] for place, y in zip(places, middles, strict=True)]
    for name, place in zip(names, places, strict=True):
        box.text(-0.11, place, name, ha="right")
        if below:
            box.text(place, box.height + 0.11, name, rotation=90, ha="center", va="top")
    if below:
        pointers += [[(y, box.height - x) for x, y in pointer] for pointer in pointers]
    axes = box.axes(bare=True, xlim=(0, box.width), ylim=(box.height, 0))
    lines = LineCollection(pointers, colors=palette.NEUTRAL, lw=0.5, clip_on=False)
    axes.add_collection(lines, autolim=False)


def systems_panel(result: Analysis) -> Panel:
    """Show the lower triangle of the pairs of networks."""
    table, signed = result.systems, result.design.rank == 1
    ends = table[["network_1", "network_2"]].astype(str).to_numpy()
    networks, codes = np.unique(ends, return_inverse=True)
    column, row = np.sort(codes.reshape(-1, 2), axis=1).T
    effects = np.where(np.tri(len(networks)), np.nan, 0)
    effects[row, column] = table["effect"]
    passed = (table["p_value"] <= result.settings.alpha).to_numpy()
    colours = canvas.effect_colours(table["effect"].abs().max(), signed)
    names = [shortened(name, 28) for name in networks]
    margin = max(widest(names) + 0.16, 0.6)
    side = min(max(1.35, 1.25 * LINE * len(names)), WIDTH - margin - 0.1)
    named = LINE * len(names) <= side
    value = "mean value" if result.kind == "other" else "mean r"
    kind = "Difference in" if result.design.levels else "Effect on"
    unit = f"{kind if signed else 'Range of'} {value}"
    groups = [shortened(each, 14) for each in wording.level_names(result.design)]
    order = f"\n{groups[1]} \N{MINUS SIGN} {groups[0]}" if len(groups) == 2 else ""

    def draw(box: Box) -> None:
        square = box.part(margin, 0, side, side)
        axes = _heat_map(square, effects, colours, bare=True)
        size = min(14, (30 * side / len(names)) ** 2)
        axes.scatter(column[passed] + 1, row[passed] + 1, size, palette.INK, ec="w", lw=0.5)
        if named:
            _name_bands(square, names, np.arange(1, len(names) + 1) / len(names))
        bar = square.part(-0.25, side + margin + 0.04, side, 0.08)
        bar.colour_bar(colours, unit + order)
        key = f"\N{BLACK CIRCLE} p \N{LESS-THAN OR EQUAL TO} {result.settings.alpha:g}"
        square.text(side, LINE / 2, key if passed.any() else "", ha="right")

    slope = signed and not result.design.levels and result.design.term != "Intercept"
    caption = (
        f"The {unit[0].lower()}{unit[1:]} within and between networks"
        f"{', for one SD of a tested number' if slope else ''}.{_colours_text(result)} "
    )
    caption += (
        "A dot marks a pair that is significant after correction. That test sums evidence in both "
        "directions, so a pair can pass with little change in its mean."
        if passed.any()
        else "No pair is significant after correction."
    )
    caption += " Grey pairs were not tested." if np.isnan(effects).any() else ""
    if passed.any() and result.extent == "none":
        caption += " With no effect overall, take it only as a lead."
    return Panel("Brain systems", caption, margin + side + 0.12, side + margin + _BAR + LINE, draw)
