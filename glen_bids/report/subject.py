"""A subject's page. Its pictures are plain bitmaps, so that drawing costs next to nothing."""

from io import BytesIO
from itertools import islice
from typing import Any

import numpy as np
from nibabel import orientations
from PIL import Image

from glen_bids import names, palette
from glen_bids.arrays import Array
from glen_bids.connectome.regions import Membership
from glen_bids.connectome.strategies import Plan
from glen_bids.readers.images import Bold
from glen_bids.report.html import inline, render
from glen_bids.writers.subject import RunOutputs

_SLICE_HEIGHT = 220
_OUTLINE = (0, 158, 115)
_STATISTICS = {
    names.STATISTICS["pearson"]: "Pearson correlation",
    names.STATISTICS["partial"]: "partial correlation",
}


def subject_page(subject: str, sections: list[str], failures: list[str]) -> str:
    """Join the sections of a subject's runs, after any failures that have no section."""
    return render("subject.html", title=subject, sections=sections, failures=failures)


def run_section(
    outputs: RunOutputs, figures: dict[str, Any], notes: list[str], pictures: dict[str, Any]
) -> str:
    """Say what became of one run under one atlas and strategy, with whatever could be drawn."""
    run = names.build(outputs.entities, sub=None)
    heading = f"{run}: {outputs.atlas.name}, {outputs.desc}, {_STATISTICS[outputs.statistic]}"
    return render("run.html", heading=heading, figures=figures, notes=notes, pictures=pictures)


def input_pictures(
    bold: Bold, members: Membership, plan: Plan, motion: Array, thresholds: dict[str, float]
) -> dict[str, Any]:
    """Draw the atlas over a run's image, and its motion against some named thresholds in mm."""
    highest = np.nan_to_num(motion).max()
    shown = {name: value for name, value in thresholds.items() if value <= max(1, 2 * highest)}
    top = 1.1 * max(0.1, highest, *shown.values())
    return {
        "slices": _png(_slices(bold, members, int(plan.kept.argmax()))) if bold.grid else None,
        "motion": [(k + 0.5, 1 - mm / top) for k, mm in enumerate(motion) if np.isfinite(mm)],
        "thresholds": [(name, mm, 1 - mm / top) for name, mm in shown.items()],
        "top": top,
        "censored": np.flatnonzero(~plan.kept),
    }


def result_pictures(means: Array, signals: Array, plan: Plan, matrix: Array) -> dict[str, Any]:
    """Draw a run's (frames, regions) signals before and after denoising, and its matrix."""

    def carpet(values: Array) -> str:
        kept = values[plan.kept]
        scores = (values - kept.mean(axis=0)) / kept.std(axis=0).clip(1e-12)
        return _png(_diverging(scores.T / 2.5))

    return {"before": carpet(means), "after": carpet(signals), "matrix": _png(_diverging(matrix))}


def _diverging(values: Array) -> Array:
    stops = np.array(
        [palette.rgb(palette.DIRECTIONS[-1]), (1, 1, 1), palette.rgb(palette.DIRECTIONS[1])]
    )
    colours = np.stack([np.interp(values, [-1, 0, 1], channel) for channel in stops.T], axis=-1)
    return np.asarray(255 * np.nan_to_num(colours, nan=0.6))


def _slices(bold: Bold, members: Membership, number: int) -> Array:
    """Cut one volume three ways, with the left on the left, and outline the regions."""
    assert bold.grid is not None
    shape, affine = bold.grid
    nodes = np.full(len(bold.mask), -1)
    nodes[members.positions] = members.nodes
    frame = next(islice(bold.frames(), number, None))
    first = np.nan_to_num(frame.astype(float)) * bold.scaling[0] + bold.scaling[1]
    grey = (255 * first / max(np.quantile(first[bold.mask], 0.99), 1e-12)).clip(0, 255)
    turn = orientations.io_orientation(affine)
    grey, nodes = (
        orientations.apply_orientation(v.reshape(shape, order="F"), turn) for v in (grey, nodes)
    )
    panels = []
    for axis, share in enumerate((0.4, 0.5, 0.5)):
        image, labels = (np.rot90(v.take(int(share * v.shape[axis]), axis)) for v in (grey, nodes))
        zoom = _SLICE_HEIGHT / len(image)
        pixels = np.ix_(
            *((np.arange(round(size * zoom)) / zoom).astype(int) for size in image.shape)
        )
        labels = labels[pixels]
        border = (labels != np.roll(labels, 1, 0)) | (labels != np.roll(labels, 1, 1))
        panels.append(np.where(border[..., None], _OUTLINE, image[pixels][..., None]))
    return np.hstack(panels)


def _png(pixels: Array) -> str:
    stream = BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(stream, "PNG", compress_level=1)
    return inline(stream.getvalue(), "png")
