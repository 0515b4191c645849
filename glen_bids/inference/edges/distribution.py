"""The distribution of an edge's statistic under the null, and tables that make it quick."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from glen_bids.arrays import Array
from glen_bids.inference.compiled import kernel

_STEPS = 128
_REACH = 32
"""Tables hold this many steps a unit, up to this statistic, and go on from there in a line."""


@dataclass(frozen=True)
class Distribution:
    """A t or F distribution, or for score tests the normal or chi-squared one.

    A statistic is t (or z) when ``rank`` is 1, and otherwise the root of F (or of chi2 / rank).
    """

    rank: int
    df: int
    score: bool = False

    def p(self, statistics: Array) -> Array:
        """Return two-sided p-values."""
        squares = np.square(statistics, dtype=float)
        if self.score:
            return np.asarray(special.chdtrc(self.rank, self.rank * squares))
        return np.asarray(special.fdtrc(self.rank, self.df, squares))

    @cached_property
    def weight_table(self) -> Array:
        """The weight -ln p at each step of the statistic, for `look_up`."""
        grid = np.arange(_STEPS * _REACH + 1) / _STEPS
        with np.errstate(divide="ignore"):
            weights = -np.log(self.p(grid))
        return np.asarray(weights[np.isfinite(weights)], np.float32)

    def weights(self, statistics: Array) -> Array:
        """Return -ln p for each statistic."""
        flat = statistics.astype(np.float32, copy=False).ravel()
        return look_up(flat, self.weight_table).reshape(statistics.shape)


@kernel
def look_up(statistics: Array, table: Array) -> Array:
    """Interpolate a table at each statistic's absolute value."""
    values = np.empty(len(statistics), np.float32)
    last = np.float32(len(table) - 2)
    for e in range(len(statistics)):
        position = abs(statistics[e]) * np.float32(_STEPS)
        step = np.uint32(min(position, last))
        low = table[step]
        values[e] = low + (position - np.float32(step)) * (table[step + np.uint32(1)] - low)
    return values
