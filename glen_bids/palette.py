"""Colours, from Okabe and Ito's colour-blind-safe set. Each has one meaning throughout."""

DIRECTIONS = {1: "#D55E00", -1: "#0072B2", 0: "#CC79A7"}
"""Higher, lower, and no direction."""
INK = "#1A1A1A"
NEUTRAL = "#6B6B6B"
FAINT = "#D9D9D9"


def rgb(colour: str, lightness: float = 0) -> tuple[float, float, float]:
    """Return red, green and blue from 0 to 1, mixed with a share of white."""
    red, green, blue = (int(colour[k : k + 2], 16) / 255 * (1 - lightness) for k in (1, 3, 5))
    return red + lightness, green + lightness, blue + lightness
