"""What the drawings of a subnetwork share: its regions, the edges shown, and their colours."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from glen_bids import palette, wording
from glen_bids.analysis import Analysis
from glen_bids.arrays import Array
from glen_bids.atlas import cortex
from glen_bids.atlas.regions import Atlas
from glen_bids.errors import InputError
from glen_bids.inference.results import Subnetwork
from glen_bids.options.data import AtlasOptions
from glen_bids.plotting.canvas import Box, plain, shortened
from glen_bids.readers.atlases import DEFAULT_SPACE, load_atlas

AtlasLike = Atlas | str | Path | Array | None
MOST_EDGES = 300
"""Drawings of a larger subnetwork show its strongest edges."""


def resolve(atlas: AtlasLike, result: Analysis) -> Atlas:
    """Return the regions of a result, from whatever describes them; None is its own atlas."""
    n_nodes = len(result.t)
    if atlas is None:
        return result.atlas
    if isinstance(atlas, str | Path):
        atlas = load_atlas(str(atlas), AtlasOptions(), None)
    count = len(atlas.codes if isinstance(atlas, Atlas) else atlas)
    if count != n_nodes:
        raise InputError(f"The atlas has {count} regions and the result has {n_nodes}.")
    if isinstance(atlas, Atlas):
        return atlas
    bare = Atlas(result.atlas.name, result.atlas.regions)
    return cortex.with_coordinates(bare, np.asarray(atlas, float), DEFAULT_SPACE)


def pick(result: Analysis, subnetwork: int) -> Subnetwork:
    """Return a subnetwork by its position from 0."""
    if not -len(result.subnetworks) <= subnetwork < len(result.subnetworks):
        count = wording.counted(len(result.subnetworks), "subnetwork")
        raise InputError(f"There is no subnetwork {subnetwork}: the result has {count}, from 0.")
    return result.subnetworks[subnetwork]


@dataclass(frozen=True)
class Drawn:
    """The (k, 2) edges that are shown of a subnetwork, the strongest last.

    With them come their (k,) signs, and their (k,) strengths from 0 to 1.
    """

    edges: Array
    signs: Array
    strengths: Array
    note: str

    @classmethod
    def of(cls, result: Analysis, found: Subnetwork) -> Drawn:
        """Choose the edges."""
        t = np.nan_to_num(result.t[*found.edges.T])
        order = np.argsort(np.abs(t), kind="stable")[-MOST_EDGES:]
        signs = np.sign(t[order]) if result.design.rank == 1 else np.zeros(len(order))
        note = f" The {MOST_EDGES} strongest edges are drawn." if len(t) > MOST_EDGES else ""
        sizes = t[order] ** 2 if result.design.rank == 1 else t[order]
        return cls(found.edges[order], signs.astype(int), sizes / (sizes.max() or 1), note)

    @property
    def colours(self) -> list[str]:
        """Each edge's colour."""
        return [palette.DIRECTIONS[sign] for sign in self.signs]

    def legend(self, result: Analysis) -> dict[str, dict[str, Any]]:
        """Return the meaning of each colour that is used, with its line's style."""
        words = {sign: wording.direction(result.design, sign) for sign in np.unique(self.signs)}
        return {text: {"color": palette.DIRECTIONS[sign], "lw": 2} for sign, text in words.items()}


def write_legend(box: Box, entries: dict[str, dict[str, Any]], columns: int = 1) -> None:
    """Explain some styles of line or marker, at the foot of a box."""
    handles = [Line2D([], [], **style) for style in entries.values()]
    labels = [plain(shortened(text, 100)) for text in entries]
    spacing = {"borderaxespad": 0, "labelspacing": 0.25, "handlelength": 1.4, "columnspacing": 1.2}
    box.axes(bare=True).legend(handles, labels, loc="lower center", ncols=columns, **spacing)
