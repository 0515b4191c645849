"""The figures show the result's own numbers, in the right places."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from datasets import aal
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from simulate import clique, plant, run, study

from glen_bids import InputError, palette, plotting
from glen_bids.plotting import brains, canvas, matrices, overview

DEEP = [0, 2, 4, 6, 8, 10, 70, 76]
"""Left frontal regions of AAL, and the left caudate and thalamus."""


@pytest.fixture(scope="module")
def unnamed():
    stack, table = study(edges=clique(DEEP), n_nodes=90, d=-2)
    return stack, run(stack, table, method="maxt")


@pytest.fixture(scope="module")
def placed():
    stack, table = study(edges=clique(DEEP[:5]), n_nodes=90, d=-2.5)
    stack = plant(stack, clique(DEEP[4:]), 2.5 * (table["group"] == "patient"))
    options = {"atlas": "AAL90", "blocks": "site", "n_resamples": 2, "n_permutations": 39}
    return run(stack, table, **options)


def test_the_calls_of_the_first_release(unnamed):
    (stack, result), each = unnamed, np.linspace(0.1, 1, 40)
    made = [
        plotting.plot_glass_brain(result),
        plotting.plot_glass_brain(result, subnetwork=0, atlas=aal().coordinates),
        plotting.plot_surface(result),
        plotting.plot_circle(result, 0, "AAL90"),
        plotting.plot_matrix(result),
        plotting.plot_null(result),
        plotting.plot_motion(result, stack, each, aal().coordinates),
        plotting.plot_coverage(result, each, each),
    ]
    assert all(isinstance(figure, Figure) for figure in made)
    drawn = plotting.plot_scores(result).axes[0].collections[0].get_offsets()[:, 1]
    assert np.asarray(drawn) == pytest.approx(result.significant[0].scores[:20])


@pytest.mark.parametrize(
    "name",
    ["plot_systems", "plot_forest", "plot_motion"],
)
def test_a_figure_with_nothing_to_show_says_why(unnamed, name):
    with pytest.raises(InputError):
        getattr(plotting, name)(unnamed[1])


def test_edges_have_their_own_sign_and_deep_regions_are_shown(placed):
    found = replace(placed.significant[0], edges=np.array(sorted(clique(DEEP))), direction=0)
    axes = plotting.plot_glass_brain(replace(placed, subnetworks=[found])).axes[2]
    [lines] = [each for each in axes.collections if isinstance(each, LineCollection)]
    node_at = {tuple(point): k for k, point in enumerate(aal().coordinates[:, :2])}
    t = np.array([placed.t[node_at[tuple(a)], node_at[tuple(b)]] for a, b in lines.get_segments()])
    signs = np.sign(t)
    assert np.corrcoef(t**2, lines.get_linewidth())[0, 1] == pytest.approx(1)
    assert set(signs) == {-1, 1}
    colours = [to_hex(colour).upper() for colour in lines.get_colors()]
    assert colours == [palette.DIRECTIONS[sign] for sign in signs]
    assert sum(len(each.get_offsets()) for each in axes.collections[2:]) == len(found.nodes)
    assert "Caudate_L, Thalamus_L" in brains.surface_panel(placed, found, placed.atlas).caption


def test_left_regions_are_painted_on_the_left_at_300_dpi(unnamed):
    figure = plotting.plot_surface(unnamed[1])
    views = [axes.images[0].get_array() for axes in figure.axes[:4]]
    painted = [np.argwhere(np.ptp(view, axis=2) > 20) for view in views]
    assert [len(each) > 0 for each in painted] == [True, True, False, False]
    assert painted[0][:, 1].mean() < views[0].shape[1] / 2  # From the left, the front is left.
    inches = figure.axes[0].get_position().width * figure.get_figwidth()
    assert views[0].shape[1] / inches >= 299.5


@pytest.mark.parametrize("view", ["side", "back", "top"])
def test_the_glass_brain_fits_the_cortex(view):
    outline = np.vstack([path.vertices for path in brains._outline(view)[0]])
    meshes = brains.cortex.fsaverage().values()
    points = np.vstack([mesh.pial for mesh in meshes])[:, brains._GLASS[view][0]]
    assert outline.max(axis=0) == pytest.approx(points.max(axis=0), abs=10)
    assert outline[:, 0].min() == pytest.approx(points[:, 0].min(), abs=10)


def test_the_heat_map_marks_the_significant_systems(placed):
    table, axes = placed.systems, plotting.plot_systems(placed).axes[0]
    names = sorted({*table["network_1"], *table["network_2"]})
    marked = {frozenset(names[int(k) - 1] for k in xy) for xy in axes.collections[0].get_offsets()}
    passed = table.query("p_value <= 0.05")[["network_1", "network_2"]]
    assert marked == set(map(frozenset, passed.to_numpy())) != set()


def test_scores_and_forest_are_the_held_out_ones(placed):
    drawn = plotting.plot_scores(placed).axes[0].collections[0].get_offsets()[:, 1]
    assert abs(np.corrcoef(drawn, placed.held_out["subnetwork_1"][:20])[0, 1]) == pytest.approx(1)
    squares = plotting.plot_forest(placed).axes[0].collections[-1].get_offsets()[:, 0]
    assert list(squares) == list(placed.sites.query("subnetwork == 1")["effect_size"])


def test_no_text_of_the_overview_is_cut_or_overprinted(placed):
    assert list(overview.overview_panels(placed, placed.atlas))[2:] == [
        "systems",
        "scores",
        "forest",
    ]
    figure = plotting.plot_overview(placed)
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [
        each.get_window_extent(renderer).padded(-1) for each in figure.texts if each.get_text()
    ]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)


def test_an_outline_holds_just_its_subnetwork():
    edges = clique(range(4)) | clique(range(20, 26))
    result = run(*study(edges=edges, d=4), method="maxt")
    figure = canvas.compose(matrices.matrix_panels(result, result.atlas)[1:])
    sizes = [patch.get_width() for patch in figure.axes[0].patches]
    assert sizes == [len(each.nodes) for each in result.significant]
    assert plotting.plot_matrix(result).axes[0].get_xlim() == (0.5, 30.5)


def test_paired_scans_are_joined():
    stack, table = study(d=-2)
    table["participant_id"] = pd.concat([table["participant_id"][:20]] * 2).to_numpy()
    result = run(stack, table.assign(session=table["group"]), method="maxt")
    lines = plotting.plot_scores(result).axes[0].collections[-1].get_segments()
    assert np.array(lines)[:, :, 1] == pytest.approx(result.significant[0].scores.reshape(2, 20).T)


@given(st.lists(st.floats(0, 10), min_size=1, max_size=10))
def test_labels_are_spread_in_order_and_in_bounds(wanted):
    places = canvas.spread(np.sort(wanted), 1, 10)
    assert (np.diff(places) > 1 - 1e-9).all()
    assert -1e-9 <= places[0] <= places[-1] <= 10 + 1e-9
