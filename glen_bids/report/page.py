"""The group report: one page that needs no other file."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from glen_bids import palette
from glen_bids.analysis import Analysis
from glen_bids.atlas import cortex
from glen_bids.columns import MOTION
from glen_bids.inference.results import MAX_SUBNETWORKS as MOST
from glen_bids.inference.results import tabulate
from glen_bids.plotting import brains, charts, quality
from glen_bids.plotting.canvas import MOST_EDGES, as_svg, strongest_edges
from glen_bids.report import sentences
from glen_bids.report.html import inline, render
from glen_bids.report.methods import methods_text
from glen_bids.study import Study
from glen_bids.writers.files import Files
from glen_bids.writers.place import Place
from glen_bids.writers.tables import region_table

_MOST_EXCLUSIONS = 500


def report_files(result: Analysis, place: Place) -> Files:
    """Return the report and its figures."""
    page, figures = group_report(result, result.study, result.exclusions, result.command)
    files = {place.file("report.html"): page.encode()}
    for label, svg in figures.items():
        files[place.folder / "figures" / place.file("figure.svg", desc=label).name] = svg
    return files


def group_report(
    result: Analysis, study: Study, exclusions: pd.DataFrame, command: str
) -> tuple[str, dict[str, bytes]]:
    """Return the page, and each of its figures as SVG by name."""
    figures = {name: as_svg(figure) for name, figure in _figures(result, study).items()}
    regions = region_table(result.significant[:MOST], study.atlas)
    paragraph, references = methods_text(result, study)
    on_brain = cortex.in_mni(study.atlas) and bool(result.significant)
    cloud = (
        [mesh.pial[: cortex.N_VERTICES // 4] for mesh in cortex.fsaverage().values()]
        if on_brain
        else []
    )
    page = render(
        "group.html",
        title=f"Subnetworks tied to {result.design.term}",
        result=result,
        finding=sentences.describe(result),
        sections=[
            _section(result, study, k, regions) for k in range(len(result.significant[:MOST]))
        ],
        images={name: inline(svg, "svg+xml") for name, svg in figures.items()},
        cloud=np.vstack(cloud).round().astype(int).tolist() if cloud else [],
        most_edges=MOST_EDGES,
        n_excluded=len(exclusions),
        exclusions=exclusions[:_MOST_EXCLUSIONS].dropna(axis=1, how="all"),
        tested=tabulate(result.subnetworks)[: 2 * MOST].filter(regex="^(?!effect_)"),
        paragraph=paragraph,
        references=references,
        command=command,
    )
    return page, figures


def _figures(result: Analysis, study: Study) -> dict[str, Figure]:
    atlas, figures = study.atlas, {}
    for k in range(len(result.significant[:MOST])):
        if cortex.in_mni(atlas):
            figures[f"glass{k + 1}"] = brains.plot_glass_brain(result, k, atlas)
        if cortex.vertex_nodes(atlas):
            figures[f"surface{k + 1}"] = brains.plot_surface(result, k, atlas)
        figures[f"circle{k + 1}"] = charts.plot_circle(result, k, atlas)
        figures[f"scores{k + 1}"] = charts.plot_scores(result, k)
    figures["matrix"] = charts.plot_matrix(result)
    if result.nulls:
        figures["null"] = charts.plot_null(result)
    motion = pd.to_numeric(study.table.reindex(columns=[MOTION])[MOTION], errors="coerce")
    if motion.iloc[result.design.rows].nunique() > 1:
        figures["motion"] = quality.motion_figure(
            result, study.edges, motion.to_numpy(float), atlas
        )
    if "mean_coverage" in study.quality:
        lost = study.quality["n_frames"] - study.quality["degrees_of_freedom"]
        figures["coverage"] = quality.plot_coverage(result, study.quality["mean_coverage"], lost)
    return figures


def _section(
    result: Analysis, study: Study, position: int, regions: pd.DataFrame
) -> dict[str, Any]:
    found, atlas = result.subnetworks[position], study.atlas
    own = regions[regions["subnetwork"] == position + 1].drop(columns=["subnetwork", "significant"])
    view = None
    if atlas.coordinates is not None:
        view = {
            "points": np.nan_to_num(atlas.coordinates[found.nodes]).round(1).tolist(),
            "names": list(own["name"]),
            "edges": np.searchsorted(found.nodes, strongest_edges(result, found)).tolist(),
            "colour": palette.DIRECTIONS[found.direction],
        }
    return {
        "found": found,
        "sentence": sentences.subnetwork(result, position + 1, found),
        "regions": own.dropna(axis=1, how="all").sort_values(
            "degree", ascending=False, kind="stable"
        ),
        "hidden": brains.off_surface(found, atlas) if cortex.vertex_nodes(atlas) else [],
        "view": view,
    }
