"""Figures that need no brain: matrices, nulls, circles and scores."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from glen_bids import palette
from glen_bids.analysis import Analysis
from glen_bids.errors import InputError
from glen_bids.plotting.canvas import (
    AtlasLike,
    against_term,
    new_figure,
    plain,
    resolve,
    strongest_edges,
)

_MOST_LABELS = 120
_MOST_OUTLINES = 10


def plot_matrix(result: Analysis) -> Figure:
    """Draw the edge statistics in atlas order, and reordered with the subnetworks outlined."""
    found, signed = result.significant[:_MOST_OUTLINES], result.design.rank == 1
    members = [
        node for each in found for node in sorted(each.nodes, key=lambda n: each.roles.get(n, ""))
    ]
    order = pd.unique(np.array([*members, *range(len(result.t))]))
    position = np.argsort(order)
    ends = (
        [palette.DIRECTIONS[-1], "white", palette.DIRECTIONS[1]]
        if signed
        else ["white", palette.DIRECTIONS[0]]
    )
    colours = mpl.colors.LinearSegmentedColormap.from_list("effect", ends).with_extremes(
        bad=palette.FAINT
    )
    top = np.nanquantile(np.abs(result.t), 0.995) or 1

    figure, axes = new_figure(10, 4.6, 2)
    views = {"Atlas order": result.t, "Subnetworks first": result.t[np.ix_(order, order)]}
    for each, (title, values) in zip(axes, views.items(), strict=True):
        image = each.imshow(
            values, cmap=colours, vmin=-top * signed, vmax=top, interpolation="none"
        )
        each.set(title=title, xlabel="Region", ylabel="Region")
    for number, subnetwork in enumerate(found, 1):
        low, high = position[subnetwork.nodes].min() - 0.5, position[subnetwork.nodes].max() + 0.5
        axes[1].add_patch(Rectangle((low, low), high - low, high - low, fill=False, linewidth=1.2))
        axes[1].annotate(
            f" {number}", (high, high), va="top", fontweight="bold", annotation_clip=False
        )
    figure.colorbar(image, ax=axes, label="Edge statistic, " + ("t" if signed else "F"), shrink=0.8)
    return figure


def plot_null(result: Analysis) -> Figure:
    """Draw the null distribution of the largest score, with the observed scores marked."""
    if not result.nulls:
        raise InputError(f"The method {result.settings.method} has no permutation null.")
    figure, [axes] = new_figure(7, 3.2)
    bins = np.histogram_bin_edges(np.concatenate(result.nulls), 50)
    axes.hist(result.nulls[0], bins.tolist(), color=palette.FAINT, label="Permutations")
    for number, later in enumerate(result.nulls[1 : len(result.significant)]):
        label = None if number else "Other rounds"
        axes.hist(later, bins.tolist(), histtype="step", color=palette.NEUTRAL, label=label)
    for number, each in enumerate(result.subnetworks[:_MOST_OUTLINES], 1):
        style = "-" if each.significant else ":"
        axes.axvline(each.statistic, color=palette.DIRECTIONS[each.direction], linestyle=style)
        axes.text(
            each.statistic, 1.01, str(number), ha="center", transform=axes.get_xaxis_transform()
        )
    axes.set(xlabel="Largest score in the search", ylabel="Permutations")
    axes.legend(frameon=False)
    return figure


def plot_scores(result: Analysis, subnetwork: int = 0) -> Figure:
    """Draw each person's mean over a significant subnetwork, against the tested term."""
    if (scores := result.subnetworks[subnetwork].scores) is None:
        raise InputError("Only significant subnetworks have scores.")
    figure, [axes] = new_figure(4.5, 4.5)
    against_term(axes, result, scores, "Mean connectivity in the subnetwork")
    return figure


def plot_circle(result: Analysis, subnetwork: int = 0, atlas: AtlasLike = None) -> Figure:
    """Draw a subnetwork's regions on a circle, grouped by lobe or network."""
    found, regions = result.subnetworks[subnetwork], resolve(atlas, result).regions
    groups = regions.get("network", pd.Series("", regions.index)).iloc[found.nodes]
    groups = groups.fillna("").sort_values(kind="stable")
    slots = np.arange(len(groups)) + pd.factorize(groups)[0]
    angles = pd.Series(2 * np.pi * slots / (slots[-1] + 1 + (groups.nunique() > 1)), groups.index)
    points = pd.Series(np.exp(1j * angles), groups.index)
    colour = palette.DIRECTIONS[found.direction]

    figure = Figure(figsize=(6.5, 6.5))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-2.1, 2.1), ylim=(-2.1, 2.1), aspect="equal")
    axes.set_axis_off()
    starts, ends = (points[each].to_numpy()[:, None] for each in strongest_edges(result, found).T)
    along = np.linspace(0, 1, 12)
    curves = (1 - along) ** 2 * starts + along * (1 - along) * (starts + ends) / 2 + along**2 * ends
    lines = list(np.stack([curves.real, curves.imag], axis=2))
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.7, alpha=0.45))
    axes.scatter(
        np.cos(angles), np.sin(angles), s=min(30, 1500 / len(angles)), color=colour, zorder=3
    )

    def write(text: str, angle: float, radius: float, turn: float, align: str, size: float) -> None:
        where = radius * np.cos(angle), radius * np.sin(angle)
        axes.text(
            *where,
            plain(text),
            rotation=turn,
            rotation_mode="anchor",
            ha=align,
            va="center",
            size=size,
        )

    for node, angle in angles.items() if len(angles) <= _MOST_LABELS else ():
        left = np.cos(angle) < 0
        name = regions["name"][node]
        name = name if len(name) <= 22 else "\N{HORIZONTAL ELLIPSIS}" + name[-21:]
        write(name, angle, 1.06, np.degrees(angle) + 180 * left, "right" if left else "left", 7)
    for group, own in angles.groupby(groups) if groups.any() else ():
        arc = np.linspace(own.min() - 0.03, own.max() + 0.03)
        axes.plot(1.9 * np.cos(arc), 1.9 * np.sin(arc), color=palette.NEUTRAL, linewidth=2)
        middle = own.mean()
        write(group, middle, 2.0, np.degrees(middle) - 90 * np.sign(np.sin(middle)), "center", 9)
    return figure
