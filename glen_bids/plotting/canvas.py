"""Lay panels out on a journal's page, and save the figure.

Every panel knows its own size in inches, so nothing is drawn twice to find a layout.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from string import ascii_lowercase
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from glen_bids import palette
from glen_bids.arrays import Array

WIDTH = 7.2
"""Two columns of a journal, 183 mm, in inches."""
DPI = 300
FONT = 8
"""The size of all text but titles, in points."""
LINE = 1.15 * FONT / 72
"""The height of a line of text, in inches."""
_HEADING = 0.24
_LONGEST = 40
_STYLE: Any = {
    "font.size": FONT,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": FONT,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.0,
    "svg.fonttype": "none",
    "svg.hashsalt": "glen",
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Box:
    """A part of a figure, in inches from its top left corner."""

    figure: Figure
    left: float
    top: float
    width: float
    height: float

    def inset(self, left: float = 0, top: float = 0, right: float = 0, bottom: float = 0) -> Box:
        """Return what is left inside some margins."""
        return self.part(left, top, self.width - left - right, self.height - top - bottom)

    def part(self, left: float, top: float, width: float, height: float) -> Box:
        """Return a box that is placed from this one's corner."""
        return Box(self.figure, self.left + left, self.top + top, width, height)

    def axes(self, bare: bool = False, **properties: Any) -> Axes:
        """Fill the box with axes; ``bare`` ones have no lines or ticks."""
        size = self.figure.get_size_inches()
        corner = self.left, size[1] - self.top - self.height
        place = np.array([*corner, self.width, self.height]) / np.tile(size, 2)
        axes: Axes = self.figure.add_axes(tuple(place), **properties)
        if bare:
            axes.set_axis_off()
        else:
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(labelsize=FONT, length=2.5, width=0.6, pad=2)
            axes.locator_params(nbins=4)
        return axes

    def text(self, left: float, top: float, text: str, **properties: Any) -> None:
        """Write at a place in the box."""
        width, height = self.figure.get_size_inches()
        where = (self.left + left) / width, 1 - (self.top + top) / height
        self.figure.text(*where, plain(text), **{"va": "center", **properties})

    def colour_bar(self, colours: ScalarMappable, label: str) -> None:
        """Fill the box with a colour scale, which runs along its longer side."""
        low, high = colours.get_clim()
        ramp = colours.to_rgba(np.linspace(low, high, 128)[None], bytes=True)
        upright, axes = self.height > self.width, self.axes()
        ramp = ramp.transpose(1, 0, 2) if upright else ramp
        extent = (0, 1, low, high) if upright else (low, high, 0, 1)
        axes.imshow(ramp, extent=extent, origin="lower", aspect="auto", interpolation="none")
        scale, other = (axes.yaxis, axes.xaxis) if upright else (axes.xaxis, axes.yaxis)
        other.set_visible(False)
        scale.set_label_text(plain(label))
        axes.spines[:].set_visible(False)
        if upright:
            axes.yaxis.tick_right()
            axes.yaxis.set_label_position("right")


@dataclass(frozen=True)
class Panel:
    """A picture that can stand alone or beside others, with its least size in inches."""

    title: str
    caption: str
    width: float
    height: float
    draw: Callable[[Box], None]


def compose(panels: Sequence[Panel]) -> Figure:
    """Draw panels in rows, under their titles. Several are lettered and fill the page's width."""
    rows: list[list[Panel]] = [[]]
    for panel in panels:
        if rows[-1] and sum(each.width for each in rows[-1]) + panel.width > WIDTH:
            rows.append([])
        rows[-1].append(panel)
    heights = [_HEADING + max(each.height for each in row) for row in rows]
    width = max(WIDTH if len(panels) > 1 else 3.5, *(each.width for each in panels))
    letters = iter(ascii_lowercase if len(panels) > 1 else "")
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(width, sum(heights)))
        for k, row in enumerate(rows):
            left, stretch = 0.0, width / sum(each.width for each in row)
            for panel in row:
                box = Box(figure, left, sum(heights[:k]), panel.width * stretch, heights[k])
                title = f"{next(letters, '')}  {panel.title}".strip()
                # Bold titles would need a second font, which is slow to embed in a PDF.
                box.text(0.04, _HEADING / 2, title, size=FONT + 2)
                panel.draw(box.inset(top=_HEADING))
                left += box.width
    return figure


def caption(panels: Sequence[Panel]) -> str:
    """Join the panels' captions, lettered as `compose` letters them."""
    if len(panels) == 1:
        return panels[0].caption
    lettered = zip(ascii_lowercase, panels, strict=False)
    return " ".join(f"({letter}) {panel.caption}" for letter, panel in lettered)


def plain(text: object) -> str:
    """Keep a user's text from being typeset as mathematics."""
    return str(text).replace("$", r"\$")


def shortened(text: object, most: int = _LONGEST) -> str:
    """Take the middle out of a name that would crowd out the picture.

    >>> shortened("Frontal_Sup_Medial_L", 11)
    'Front…ial_L'
    """
    name, half = str(text), (most - 1) // 2
    return name if len(name) <= most else f"{name[:half]}\N{HORIZONTAL ELLIPSIS}{name[-half:]}"


def widest(texts: Iterable[str]) -> float:
    """Return the width of the longest of some lines of text, in inches."""
    return max((sum(map(_advance, text)) for text in texts), default=0.0)


@cache
def _advance(letter: str) -> float:
    font = FontProperties(family="DejaVu Sans", size=FONT)
    doubled, single = (
        text_to_path.get_text_width_height_descent(text, font, False)[0]
        for text in (f"|{letter}|", "||")
    )
    return float(doubled - single) / 72


def spread(wanted: Array, gap: float, end: float) -> Array:
    """Move rising positions from 0 to ``end`` until they are ``gap`` apart.

    >>> spread(np.array([1.0, 1.0, 9.0]), 2, 10).tolist()
    [0.5, 2.5, 9.0]
    """
    steps = gap * np.arange(len(wanted))
    forward = np.maximum.accumulate(wanted - steps)
    backward = np.minimum.accumulate((wanted - steps)[::-1])[::-1]
    room = end - steps[-1]
    return np.asarray((forward.clip(0, room) + backward.clip(0, room)) / 2 + steps)


def effect_colours(top: float, signed: bool) -> ScalarMappable:
    """Return the scale from lower to higher, or from nothing to an effect without direction."""
    ends = [palette.DIRECTIONS[-1], "white", palette.DIRECTIONS[1]]
    ramp = LinearSegmentedColormap.from_list("effect", ends) if signed else depths(0, 1)
    top = top if top > 0 else 1
    scale = Normalize(-top if signed else 0, top)
    return ScalarMappable(scale, ramp.with_extremes(bad=palette.FAINT))


def depths(direction: int, lightest: float) -> Colormap:
    """Return a direction's colour from a pale tint to a dark shade."""
    full = np.array(palette.rgb(palette.DIRECTIONS[direction]))
    stops = [palette.rgb(palette.DIRECTIONS[direction], lightest), tuple(full), tuple(0.6 * full)]
    return LinearSegmentedColormap.from_list("depth", list(zip((0, 0.65, 1), stops, strict=True)))


def as_svg(figure: Figure) -> bytes:
    """Encode a figure, the same bytes every time, with its text left as text."""
    return _encoded(figure, "svg", {"Date": None, "Creator": None})


def as_pdf(figure: Figure) -> bytes:
    """Encode a figure, the same bytes every time, with its fonts embedded."""
    return _encoded(figure, "pdf", {"CreationDate": None, "Creator": None})


def _encoded(figure: Figure, kind: str, metadata: dict[str, None]) -> bytes:
    stream = BytesIO()
    with mpl.rc_context(_STYLE):
        figure.savefig(stream, format=kind, dpi=DPI, metadata=metadata)
    return stream.getvalue()
