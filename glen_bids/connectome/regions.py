"""Region means of a run, taken one frame at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from glen_bids.arrays import Array

MIN_COVERAGE = 0.5
_LEAST_FILLED = 0.8


@dataclass(frozen=True)
class Membership:
    """Which positions of a flattened frame belong to which node.

    ``sizes`` counts each node's voxels, including those outside the image.
    """

    positions: Array
    nodes: Array
    sizes: Array

    @classmethod
    def from_nodes(cls, nodes: Array, sizes: Array) -> Membership:
        """Build from the node at each position, -1 for none."""
        positions = np.flatnonzero(nodes >= 0)
        return cls(positions, nodes[positions], sizes)


def region_means(
    frames: Callable[[], Iterable[Array]], members: Sequence[Membership], mask: Array, kept: Array
) -> list[tuple[Array, Array]]:
    """Return (frames, regions) means and each region's coverage, for each atlas.

    A voxel counts if it is in the mask, and is finite and varies over the kept frames. A region
    with under half of its voxels counting is NaN, and so is every frame that is not kept or
    is blank: of one value throughout, or with many more zeros than the run's other frames.
    """
    bounds = np.cumsum([0, *(len(each.sizes) for each in members)])
    positions = np.concatenate([each.positions for each in members])
    nodes = np.concatenate([each.nodes + bounds[k] for k, each in enumerate(members)])
    order = np.flatnonzero(mask[positions])
    order = order[np.argsort(nodes[order], kind="stable")]
    positions, nodes = positions[order], nodes[order]

    sums, varying, broken, filled = _stream(frames(), positions, nodes, bounds[-1], kept)
    # Both faults are rare enough to read the run again.
    if (blank := kept & (filled < _LEAST_FILLED * np.quantile(filled[kept], 0.9))).any():
        kept = kept & ~blank
        sums, varying, broken, _ = _stream(frames(), positions, nodes, bounds[-1], kept)
    if (varying & broken).any():  # Finite in some frames only.
        positions, nodes = positions[~broken], nodes[~broken]
        sums, varying, _, _ = _stream(frames(), positions, nodes, bounds[-1], kept)
    counts = np.bincount(nodes[varying], minlength=bounds[-1])
    coverage = counts / np.concatenate([each.sizes for each in members]).clip(1)
    means = sums / np.where(coverage >= MIN_COVERAGE, counts, np.nan)
    return list(zip(np.hsplit(means, bounds[1:-1]), np.split(coverage, bounds[1:-1]), strict=True))


def _stream(
    frames: Iterable[Array], positions: Array, nodes: Array, n_nodes: int, kept: Array
) -> tuple[Array, Array, Array, Array]:
    """Return the (frames, nodes) sums of varying voxels, and three things that reveal faults.

    They are which voxels vary, which are ever not finite, and how many each frame has a value in.
    """
    filled = np.zeros(len(kept), int)
    present, starts = np.unique(nodes, return_index=True)
    sums = np.full((len(kept), n_nodes), np.nan)
    broken, constant = np.zeros(len(nodes), bool), np.arange(len(nodes))
    first = None
    for number, frame in enumerate(frames):
        if not kept[number] or not len(nodes):
            continue
        values = frame.take(positions)
        filled[number] = np.count_nonzero(values != 0)
        if not (finite := np.isfinite(values)).all():
            broken |= ~finite
            values[~finite] = 0
        if values[0] == values[-1] and (values == values[0]).all():
            filled[number] = 0
        first = values if first is None else first
        constant = constant[values[constant] == first[constant]]
        sums[number, present] = np.add.reduceat(values, starts, dtype=float)
    if first is not None:
        sums -= np.bincount(nodes[constant], first[constant], n_nodes)
    varying = np.ones(len(nodes), bool)
    varying[constant] = False
    return sums, varying, broken, filled
