"""Score an edge map's candidates in the light of the noise that regions share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from glen_bids.arrays import Array, pairs, to_edges, to_matrix
from glen_bids.inference.adaptive.shapes import best_shapes
from glen_bids.inference.comparison.components import components
from glen_bids.inference.compiled import kernel

FAMILIES = ("hub", "community", "bipartite", "community", "bipartite", "component", "diffuse")
DIFFUSE = len(FAMILIES) - 1
LAMBDAS = (0.5, 0.65)
_SEEDS = 4
_SHARPEN, _SMOOTH, _FLOOR = -0.5, 0.4, 0.03
"""Powers of the node covariance, and what is added to its eigenvalues first."""
_MOST_NOISE = 1.2
"""A map is scaled by its own spread, so that a broad effect is not taken for compact ones, but
only up to this multiple of the usual spread, so that a large subnetwork does not hide itself."""
_MOST_ENERGY = 12.0
"""No edge adds more than this many typical shares to the diffuse score."""
_COMPONENT_CUT = 3.0
_DIFFUSE_CUT = 1.2
"""Both cuts are in standard deviations of the map that they apply to."""


@dataclass(frozen=True)
class Lens:
    """Filters that sharpen and smooth a map on both of its sides."""

    precision: Array
    squared: Array
    smoother: Array
    shrinks: Array
    active: Array
    most_noise: float = np.inf
    usual_energy: float = 0.0

    @classmethod
    def fit(cls, covariance: Array, active: Array, noise_maps: Iterable[Array]) -> "Lens":
        """Build the filters from the node covariance. A few maps of pure noise set the scale."""
        sizes, axes = np.linalg.eigh(covariance)
        sizes = sizes.clip(0) + _FLOOR
        precision, smoother = (
            ((axes * sizes**power) @ axes.T).astype(np.float32) for power in (_SHARPEN, _SMOOTH)
        )
        counts = np.arange(len(sizes) + 2).clip(1)
        shrinks = np.array([counts ** (0.5 - each) for each in LAMBDAS], np.float32)
        lens = cls(precision, precision**2, smoother, shrinks, active)
        views = [(each, lens.sharpen(each)) for each in noise_maps]
        noise = np.mean([lens.noise(sharp) for _, sharp in views])
        energy = np.median([values @ sharp for values, sharp in views])
        return replace(lens, most_noise=_MOST_NOISE * float(noise), usual_energy=float(energy))

    def sharpen(self, values: Array) -> Array:
        """Return the map with most of the shared noise removed."""
        return _filter(values, self.precision, self.active)

    def scores(self, values: Array, sharp: Array, trust: float) -> Array:
        """Return the best score of each family, for increases (row 0) and decreases."""
        return self._search(values, sharp, trust)[0]

    def candidates(
        self, values: Array, sharp: Array, trust: float
    ) -> tuple[Array, list[list[Array]]]:
        """Return the scores, and beside each the mask of its edges."""
        scores, sides, unit, smooth = self._search(values, sharp, trust)
        n_nodes, masks = len(self.precision), []
        for row, sign in enumerate((np.float32(1), np.float32(-1))):
            shapes = [to_edges(np.outer(a, b) + np.outer(b, a) > 0) for a, b in sides[row]]
            labels, sizes = components(sign * unit, n_nodes, _COMPONENT_CUT, True)
            joined = labels[pairs(n_nodes)[:, 0]] == sizes.argmax()
            shapes.append(joined & (sign * unit > _COMPONENT_CUT))
            shapes.append(sign * smooth > _DIFFUSE_CUT)
            masks.append([mask & (self.active > 0) for mask in shapes])
        return scores, masks

    def explained(self, mask: Array, sharp: Array) -> float:
        """Return the energy of the map that one effect on a shape's edges accounts for."""
        shape = mask.astype(np.float32)
        return float((sharp @ shape) ** 2 / (self.sharpen(shape) @ shape))

    def evidence(self, mask: Array, family: int, sharp: Array) -> float:
        """Return twice the log likelihood that a shape gains, less the cost of naming it."""
        gain, n_nodes = self.explained(mask, sharp) / self.noise(sharp) ** 2, len(self.precision)
        if FAMILIES[family] == "component":
            return float(gain - 2 * _log_choose(len(mask), mask.sum()))
        size = to_matrix(mask).any(axis=0).sum()
        sides = size * np.log(2) * (FAMILIES[family] == "bipartite")
        return float(gain - 2 * (_log_choose(n_nodes, size) + sides))

    def noise(self, sharp: Array) -> float:
        """Return a sharpened map's own spread, as far as that can be noise."""
        return min(_spread(sharp, self.active), self.most_noise)

    def _search(
        self, values: Array, sharp: Array, trust: float
    ) -> tuple[Array, Array, Array, Array]:
        smooth = _filter(values, self.smoother, self.active)
        smooth /= np.float32(_spread(smooth, self.active))
        unit = sharp / np.float32(self.noise(sharp) / trust)
        scores, sides = _search(
            values, sharp, unit, smooth, self.precision, self.squared, self.shrinks
        )
        scores[:, DIFFUSE] *= trust**2
        return scores, sides, unit, smooth


def _log_choose(total: float, count: float) -> float:
    return float(gammaln(total + 1) - gammaln(count + 1) - gammaln(total - count + 1))


@kernel
def _spread(values: Array, active: Array) -> float:
    total = count = np.float32(0)
    for e in range(len(values)):
        total += abs(values[e])
        count += active[e]
    return float(max(np.sqrt(np.pi / 2) * total / count, 1e-20))


@kernel
def _unfold(values: Array, n_nodes: int) -> Array:
    matrix = np.empty((n_nodes, n_nodes), np.float32)
    edge = 0
    for i in range(n_nodes):
        matrix[i, i] = 0
        row, right, below = values[edge:], matrix[i, i + 1 :], matrix[i + 1 :, i]
        for k in range(len(right)):
            right[k] = below[k] = row[k]
        edge += len(right)
    return matrix


@kernel
def _filter(values: Array, side: Array, active: Array) -> Array:
    matrix = np.dot(np.dot(side, _unfold(values, len(side))), side)
    filtered = np.empty_like(values)
    edge = 0
    for i in range(len(side)):
        right, row, mask = matrix[i, i + 1 :], filtered[edge:], active[edge:]
        for k in range(len(right)):
            row[k] = right[k] * mask[k]
        edge += len(right)
    return filtered


@kernel
def _search(
    values: Array,
    sharp: Array,
    unit: Array,
    smooth: Array,
    precision: Array,
    squared: Array,
    shrinks: Array,
) -> tuple[Array, Array]:
    n_nodes = len(precision)
    most = np.float32(_MOST_ENERGY * np.dot(values, sharp) / len(values))
    scores = np.empty((2, DIFFUSE + 1))
    sides = np.empty((2, DIFFUSE - 1, 2, n_nodes), np.float32)
    for row, sign in enumerate((np.float32(1), np.float32(-1))):
        signed = sign * unit
        fits, best = best_shapes(_unfold(signed, n_nodes), precision, squared, shrinks, _SEEDS)
        scores[row, : DIFFUSE - 1], sides[row] = fits, best
        scores[row, DIFFUSE - 1] = components(signed, n_nodes, _COMPONENT_CUT, True)[1].max()
        energy = np.float32(0)
        for e in range(len(values)):
            inside = (sign * values[e] > 0) & (sign * smooth[e] > _DIFFUSE_CUT)
            energy += min(values[e] * sharp[e], most) * inside
        scores[row, DIFFUSE] = energy
    return scores, sides
