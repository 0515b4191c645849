"""What the figures share: their size and style, their regions, and how they are saved."""

from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from glen_bids import palette
from glen_bids.analysis import Analysis
from glen_bids.arrays import Array
from glen_bids.atlas import cortex
from glen_bids.atlas.regions import Atlas
from glen_bids.errors import InputError
from glen_bids.inference.results import Subnetwork
from glen_bids.options.data import AtlasOptions
from glen_bids.readers.atlases import DEFAULT_SPACE, load_atlas

AtlasLike = Atlas | str | Path | Array | None
MOST_EDGES = 300
"""Drawings of a larger subnetwork show its strongest edges."""
_MOST_POINTS = 2000


def new_figure(width: float, height: float, columns: int = 1) -> tuple[Figure, list[Axes]]:
    """Make a figure with a row of plain axes."""
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = list(figure.subplots(1, columns, squeeze=False)[0])
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain(text: object) -> str:
    """Keep a user's text from being typeset as mathematics."""
    return str(text).replace("$", r"\$")


def resolve(atlas: AtlasLike, result: Analysis) -> Atlas:
    """Return the regions of a result, from whatever describes them."""
    n_nodes = len(result.t)
    if isinstance(atlas, str | Path):
        atlas = load_atlas(str(atlas), AtlasOptions(), None)
    elif not isinstance(atlas, Atlas):
        count = n_nodes if atlas is None else len(atlas)
        numbered = Atlas.from_names([str(k + 1) for k in range(count)])
        points = np.asarray(atlas)
        atlas = (
            numbered if atlas is None else cortex.with_coordinates(numbered, points, DEFAULT_SPACE)
        )
    if len(atlas.codes) != n_nodes:
        raise InputError(f"The atlas has {len(atlas.codes)} regions and the result has {n_nodes}.")
    return atlas


def strongest_edges(result: Analysis, found: Subnetwork) -> Array:
    """Return the edges that a drawing of a subnetwork shows."""
    sizes = np.abs(result.t[tuple(found.edges.T)])
    return np.asarray(found.edges[np.argsort(-sizes, kind="stable")[:MOST_EDGES]])


def against_term(axes: Axes, result: Analysis, values: Array, label: str) -> None:
    """Plot a value for each analysed row, by group or against the tested covariate."""
    design, rng = result.design, np.random.default_rng(0)
    table = design.table[[name for name in design.term.split(":") if name in design.table]]
    grouped = table.select_dtypes("category").astype(str)
    groups = np.asarray(
        grouped.agg(", ".join, axis=1) if grouped.size else ["everyone"] * len(values)
    )
    levels = list(design.levels) or sorted(set(groups))
    style: dict[str, Any] = {"s": 14, "alpha": 0.6, "linewidths": 0, "color": palette.NEUTRAL}
    style["rasterized"] = len(values) > _MOST_POINTS
    covariate = table.select_dtypes("number")
    for k, level in enumerate(levels):
        own = (groups == level) & np.isfinite(values)
        if covariate.size and own.sum() > 1:
            x = covariate.to_numpy()[own, 0]
            axes.scatter(x, values[own], marker="osv^D"[k % 5], **style)
            line = np.polynomial.Polynomial.fit(x, values[own], int(np.ptp(x) > 0))
            axes.plot(*line.linspace(2), "k", linestyle=["-", "--", ":"][k % 3], label=plain(level))
        elif own.any():
            axes.scatter(k + rng.uniform(-0.15, 0.15, own.sum()), values[own], **style)
            axes.hlines(values[own].mean(), k - 0.3, k + 0.3, color="black")
    if not covariate.size:
        axes.set_xticks(range(len(levels)), map(plain, levels), rotation=45 * (len(levels) > 4))
    elif len(levels) > 1:
        axes.legend(frameon=False)
    axes.set(xlabel=plain(covariate.columns[0] if covariate.size else design.term), ylabel=label)


def as_svg(figure: Figure) -> bytes:
    """Encode a figure, the same bytes every time, with its text left as text."""
    stream = BytesIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "glen"}):
        figure.savefig(stream, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    return stream.getvalue()
