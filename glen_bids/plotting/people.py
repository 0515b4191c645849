"""A value for each person, against the tested term."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from glen_bids import palette, wording
from glen_bids.analysis import Analysis
from glen_bids.arrays import Array
from glen_bids.errors import InputError
from glen_bids.inference.description.record import Comparison
from glen_bids.plotting.canvas import LINE, Box, Panel, compose, plain, shortened, widest
from glen_bids.plotting.subnetworks import pick

_MOST_POINTS = 2000
"""More points than this are drawn as one image."""
_UNITS = {"correlation": "Mean r", "fisher-z": "Mean Fisher's z", "other": "Mean value"}
_LEFT = 0.58


def plot_scores(result: Analysis, subnetwork: int = 0, held_out: bool = True) -> Figure:
    """Draw each person's score on a significant subnetwork, against the tested term.

    The scores are the ``held_out`` ones if the result has them, and else means over the edges.
    """
    return compose([scores_panel(result, subnetwork, held_out)])


def scores_panel(result: Analysis, position: int, held_out: bool = True) -> Panel:
    """Show the scores of the subnetwork at a position from 0."""
    found, column = pick(result, position), f"subnetwork_{position + 1}"
    if held_out and column in result.held_out:
        # Held-out scores rise with the term. Here they go the way that connectivity does.
        scores = result.held_out[column].to_numpy() * (found.direction or 1)
        scores, label = scores / (np.nanstd(scores) or 1), "Held-out score (SD)"
        less = "their own mean" if result.design.within else "the covariates"
        caption = f"Scores on edges and weights that were found without each person, less {less}."
    elif found.scores is not None:
        scores, label = found.scores, f"{_UNITS[result.kind]} of the edges"
        caption = (
            "Each scan's mean over the edges, unadjusted. The edges were chosen from these data, "
            "so this overstates the effect."
        )
    else:
        raise InputError("Only significant subnetworks have scores.")
    return people_panel(result.design, scores, "Scores", label, caption)


def people_panel(design: Comparison, values: Array, title: str, label: str, caption: str) -> Panel:
    """Show (analysed rows,) values by group, or against the tested number."""
    table = design.table[design.factors]
    grouped, numbers = table.select_dtypes("category"), table.select_dtypes("number")
    codes, names = np.zeros(len(values), int), ["everyone"]
    if grouped.size:
        levels = [wording.level_names(design, name) for name in grouped]
        cells = np.column_stack([own.cat.codes for _, own in grouped.items()])
        kinds, codes = np.unique(cells, axis=0, return_inverse=True)
        names = [", ".join(own[k] for own, k in zip(levels, kind, strict=True)) for kind in kinds]
    names = [shortened(name, 28) for name in names]
    width = 2.1 if numbers.size else _LEFT + 0.1 + max(1.1, 1.2 * LINE * len(names))
    known, paired = np.isfinite(values), design.within and design.people.duplicated().any()
    dots: dict[str, Any] = {"s": float(np.clip(600 / len(values), 3, 12)), "alpha": 0.6, "lw": 0}
    dots |= {"color": palette.NEUTRAL, "rasterized": len(values) > _MOST_POINTS}

    def draw(box: Box) -> None:
        room = (box.width - _LEFT - 0.1) / len(names)
        upright = not numbers.size and widest(names) > 0.95 * room
        foot = widest(names) + 0.15 if upright else 0.4
        box = box.part(0, 0, box.width, min(box.height, 2.2 + foot))
        axes = box.inset(_LEFT, 0.04, 0.1, foot).axes(ylabel=label)
        axes.locator_params("y", nbins=6)
        if numbers.size:
            x = numbers.iloc[:, 0].to_numpy(float)
            groups = {name: known & (codes == k) for k, name in enumerate(names)}
            # A term of one number with several degrees of freedom is a spline.
            _trends(axes, (x, values), groups, dots, 1 if grouped.size else min(design.rank, 3))
            axes.set_xlabel(plain(wording.term_text(numbers.columns[0])))
        else:
            # A person's scans share an offset, so that their lines do not cross by chance.
            person = pd.factorize(design.people)[0]
            x = codes + np.random.default_rng(0).uniform(-0.2, 0.2, len(values))[person]
            for k in np.unique(codes[known]):
                own = known & (codes == k)
                axes.scatter(x[own], values[own], **dots)
                axes.plot([k - 0.33, k + 0.33], [values[own].mean()] * 2, "k", lw=1.5)
            axes.set_xticks(range(len(names)), map(plain, names), rotation=90 if upright else 0)
            axes.set_xlim(-0.6, len(names) - 0.4)
        if paired:
            points = pd.DataFrame({"x": x, "y": values, "who": design.people.to_numpy()})[known]
            lines = [
                own.to_numpy() for _, own in points.sort_values("x").groupby("who")[["x", "y"]]
            ]
            style: Any = {"lw": 0.4, "alpha": 0.4, "rasterized": dots["rasterized"], "zorder": 0}
            axes.add_collection(LineCollection(lines, colors=palette.NEUTRAL, **style))

    caption += " Black lines are least-squares fits." if numbers.size else " Bars are means."
    caption += " Grey lines join a person's scans." if paired else ""
    return Panel(title, caption, width, 2.0 + (0 if numbers.size else widest(names) / 2), draw)


def _trends(
    axes: Axes,
    points: tuple[Array, Array],
    groups: dict[str, Array],
    dots: dict[str, Any],
    degree: int,
) -> None:
    x, y = points
    for k, (name, own) in enumerate(groups.items()):
        marker, dashes = "osv^D"[k % 5], ("-", "--", ":", "-.")[k % 4]
        axes.scatter(x[own], y[own], marker=marker, **dots)
        if len(np.unique(x[own])) > degree:
            fitted = np.polynomial.Polynomial.fit(x[own], y[own], degree).linspace(31)
            ends = marker if len(groups) > 1 else ""
            axes.plot(*fitted, "k", ls=dashes, marker=ends, markevery=30, ms=3, label=plain(name))
    if len(groups) > 1 and axes.lines:
        axes.legend(loc="upper left", borderaxespad=0, labelspacing=0.2)
