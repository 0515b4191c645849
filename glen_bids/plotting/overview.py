"""The figure for a journal: as many of brain, systems, scores and effects as a result has."""

from matplotlib.figure import Figure

from glen_bids.analysis import Analysis
from glen_bids.atlas import cortex
from glen_bids.atlas.regions import Atlas
from glen_bids.plotting import brains
from glen_bids.plotting.canvas import Panel, compose
from glen_bids.plotting.evidence import effects_of, forest_panel, null_panel
from glen_bids.plotting.matrices import matrix_panels, systems_panel
from glen_bids.plotting.people import scores_panel
from glen_bids.plotting.subnetworks import AtlasLike, resolve

MOST_BLOCKS = 30
"""More blocks than this need a forest plot of their own."""


def plot_overview(result: Analysis, atlas: AtlasLike = None) -> Figure:
    """Draw the whole result, with its first subnetwork, in one figure that is 183 mm wide."""
    return compose(list(overview_panels(result, resolve(atlas, result)).values()))


def overview_panels(result: Analysis, atlas: Atlas) -> dict[str, Panel]:
    """Return the overview's panels by name."""
    # Subnetwork 1 is only the peak of a widespread effect, so the cortex shows all of the effect.
    broad = result.extent == "widespread" and len(brains.significant_regions(result)) > 0
    panels = _on_brain(result, atlas, 0, surface=not broad) if result.significant else {}
    if broad and cortex.vertex_nodes(atlas):
        panels["regions"] = brains.regions_panel(result, atlas)
    if len(result.systems) > 1:
        panels["systems"] = systems_panel(result)
    elif not panels:
        panels["matrix"] = matrix_panels(result, atlas)[0]
    if result.significant:
        return panels | _sizes(result, 0)
    return panels | ({"null": null_panel(result)} if result.nulls else {})


def subnetwork_panels(result: Analysis, atlas: Atlas, position: int) -> dict[str, Panel]:
    """Return the panels that are about one significant subnetwork."""
    return _on_brain(result, atlas, position, surface=True) | _sizes(result, position)


def _on_brain(result: Analysis, atlas: Atlas, position: int, surface: bool) -> dict[str, Panel]:
    found, panels = result.subnetworks[position], {}
    if cortex.in_mni(atlas):
        panels["glass"] = brains.glass_panel(result, found, atlas)
    if surface and cortex.vertex_nodes(atlas):
        panels["surface"] = brains.surface_panel(result, found, atlas)
    return panels


def _sizes(result: Analysis, position: int) -> dict[str, Panel]:
    forest = forest_panel(result, position, len(effects_of(result.sites, position)) <= MOST_BLOCKS)
    return {"scores": scores_panel(result, position)} | ({"forest": forest} if forest else {})
