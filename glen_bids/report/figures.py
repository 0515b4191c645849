"""Choose the report's figures, and draw each of them once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glen_bids import palette
from glen_bids.analysis import Analysis
from glen_bids.atlas import cortex
from glen_bids.inference.results import MAX_SUBNETWORKS, Subnetwork
from glen_bids.plotting import canvas, evidence, overview, quality
from glen_bids.plotting.circle import circle_panel
from glen_bids.plotting.matrices import matrix_panels
from glen_bids.plotting.subnetworks import Drawn

_CLOUD_POINTS = 2562
"""The vertices of fsaverage4, with which the finer mesh starts."""


@dataclass(frozen=True)
class Drawing:
    """A figure in each of its formats, with its caption and its width in inches."""

    formats: dict[str, bytes]
    caption: str
    width: float


def draw_figures(result: Analysis) -> dict[str, Drawing]:
    """Return the figures by name. The overview is for a journal, and so is a PDF too."""
    drawings = {}
    for name, panels in _choose(result).items():
        figure = canvas.compose(panels)
        formats = {"svg": canvas.as_svg(figure)}
        if name == "overview":
            formats["pdf"] = canvas.as_pdf(figure)
        drawings[name] = Drawing(formats, canvas.caption(panels), figure.get_figwidth())
    return drawings


def _choose(result: Analysis) -> dict[str, list[canvas.Panel]]:
    atlas, first = result.atlas, overview.overview_panels(result, result.atlas)
    chosen = {"overview": list(first.values())}
    for k, found in enumerate(result.significant[:MAX_SUBNETWORKS]):
        if k:
            chosen[f"subnetwork{k + 1}"] = list(
                overview.subnetwork_panels(result, atlas, k).values()
            )
        if len(found.edges) > 1:
            chosen[f"circle{k + 1}"] = [circle_panel(result, found, atlas)]
        crowded = len(evidence.effects_of(result.sites, k)) > overview.MOST_BLOCKS
        if crowded and (forest := evidence.forest_panel(result, k)):
            chosen[f"forest{k + 1}"] = [forest]
    if "matrix" not in first or len(result.significant) > 1:
        chosen["matrix"] = matrix_panels(result, atlas)
    if result.nulls and "null" not in first:
        chosen["null"] = [evidence.null_panel(result)]
    chosen["motion"] = quality.motion_panels(result, atlas, quality.motion_of(result))
    chosen["coverage"] = quality.coverage_panels(result)
    return {name: panels for name, panels in chosen.items() if panels}


def view_of(result: Analysis, found: Subnetwork) -> dict[str, Any] | None:
    """Return what the page needs to turn a subnetwork in three dimensions, if it has a place."""
    points = result.atlas.coordinates
    if points is None or not np.isfinite(points[found.nodes]).all():
        return None
    whole, drawn = np.array(cloud(result) or points), Drawn.of(result, found)
    centre = (np.nanmin(whole, axis=0) + np.nanmax(whole, axis=0)) / 2
    reach = np.nanmax(np.linalg.norm(np.vstack([whole, points[found.nodes]]) - centre, axis=1))
    return {
        "points": points[found.nodes].round(2).tolist(),
        "names": [result.atlas.names[node] for node in found.nodes],
        "edges": np.searchsorted(found.nodes, drawn.edges).tolist(),
        "colours": drawn.colours,
        "ink": palette.INK,
        "centre": centre.round(2).tolist(),
        "reach": round(float(reach), 2) or 1,
    }


def cloud(result: Analysis) -> list[list[int]]:
    """Return points on the cortex to draw behind those views, if the atlas is in its space."""
    if not (result.significant and cortex.in_mni(result.atlas)):
        return []
    points = np.vstack([mesh.pial[:_CLOUD_POINTS] for mesh in cortex.fsaverage().values()])
    return list(points.round().astype(int).tolist())
