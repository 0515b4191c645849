"""Edge maps with the connectome's global level taken out, and the noise that regions share.

Nothing here depends on which person has which value of the tested term, except through the
regressors that are passed in. The observed map and every null map are made in the same way.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glen_bids.arrays import Array, column_chunks, to_matrix
from glen_bids.inference.compiled import kernel
from glen_bids.inference.design.bases import orthonormal, span, weighted_basis
from glen_bids.inference.design.permutation import BATCH, Shuffles
from glen_bids.inference.edges.model import EdgeModel

_NOISE_MAPS = 256
_SPREAD_DOUBT, _LOADING_DOUBT = 2.0, 0.2
"""Spreads and loadings are estimates, so removing a shift leaves noise that permuted maps lack.
Its variance, as a share of the usual, is taken to be these multiples of the squared shifts."""
_AMOUNTS = 49
_CHANCE = 2.5
"""The level may differ by this many standard errors either way, whatever shift hides it."""
_ALWAYS_PLAUSIBLE = 0.9
_LEAST_RELIABILITY = 0.125
"""A shift along the loading of over about 1.5 SD is believed only if the map resembles the loading.

Otherwise a strong subnetwork, which moves the level by itself, would be explained away.
"""
_WEIGHT_RANGE = 10


class Maps(NamedTuple):
    """(rank, edges) statistics, and a factor of at most 1 that discounts them for a large shift."""

    values: Array
    trust: float


@dataclass(frozen=True)
class Background:
    """A weighted fit of the active edges, relative to the connectome as a whole.

    Attributes
    ----------
    weights
        The inverse of each observation's noise variance, pooled over the edges.
    nuisance, level
        The covariates' basis and the global level, on rows scaled by root weights.
    energy
        Each edge's weighted sum of squares about the covariates.
    loading
        How strongly each edge follows the level.
    flat
        The map of a shift that is equal on every edge.
    """

    residuals: Array
    active: Array
    weights: Array
    tested: Array
    nuisance: Array
    level: Array
    energy: Array
    loading: Array
    flat: Array

    @classmethod
    def fit(cls, model: EdgeModel, active: Array) -> "Background":
        """Fit the background of the edges that a mask marks as active."""
        design, mask = model.design, active.astype(np.float32)
        weights = _weights(model, mask)
        roots = np.sqrt(weights)
        nuisance = span(design.nuisance * roots[:, None])
        level = roots * (model.residuals @ mask)
        level -= nuisance @ (nuisance.T @ level)
        level /= max(float(np.linalg.norm(level)), 1e-30)
        raw = np.divide(1, model.lengths, out=np.zeros(len(mask)), where=active)
        return cls(
            residuals=model.residuals,
            active=mask,
            weights=weights,
            tested=design.tested,
            nuisance=nuisance,
            level=level,
            energy=_energy(model.residuals, roots, nuisance),
            loading=((level * roots).astype(np.float32) @ model.residuals) * mask,
            flat=(raw / raw.max()).astype(np.float32),
        )

    def shuffled(self, shuffles: Shuffles) -> list[Maps]:
        """Return the maps for each rearrangement of the tested columns."""
        # Weights stay with their people, so without covariates a permutation test remains exact.
        columns = shuffles.apply(self.tested).mT * np.sqrt(self.weights)[:, None]
        return self._maps(self._adjusted(columns))

    def reweighted(self, counts: Array) -> Maps:
        """Return the maps when each observation is counted ``counts`` times."""
        tested = self.tested * np.sqrt(self.weights)[:, None]
        basis = weighted_basis(tested, self.nuisance, counts) * np.sqrt(counts)[:, None]
        return self._maps(orthonormal(basis)[None])[0]

    def noise_maps(self, most: int) -> Iterator[Array]:
        """Yield maps that ignore the tested term: one an observation, or ``most`` mixtures."""
        count = len(self.weights)
        rng = np.random.default_rng(0)
        probes = np.eye(count) if count <= most else rng.standard_normal((most, count))
        for start in range(0, len(probes), BATCH):
            for each in self._maps(self._adjusted(probes[start : start + BATCH, :, None])):
                yield each.values[0]

    def node_covariance(self) -> Array:
        """Return how alike two regions' noise is across their edges, scaled to a mean of 1."""
        total = np.zeros((1, 1))
        for noise in self.noise_maps(_NOISE_MAPS):
            matrix = to_matrix(noise)
            total = total + matrix @ matrix.T
        return np.asarray(total / max(np.diag(total).mean(), 1e-30))

    def _adjusted(self, columns: Array) -> Array:
        return orthonormal(columns - self.nuisance @ (self.nuisance.T @ columns))

    def _maps(self, bases: Array) -> list[Maps]:
        rows = (bases.mT * np.sqrt(self.weights)).astype(np.float32).reshape(-1, bases.shape[1])
        maps = (rows @ self.residuals).reshape(len(bases), bases.shape[2], -1)
        shared = (self.level @ bases).astype(np.float32)
        chance = _CHANCE / np.sqrt(len(self.weights))
        trust = _subtract(maps, shared, self.active, self.energy, self.loading, self.flat, chance)
        return [Maps(*each) for each in zip(maps, trust.tolist(), strict=True)]


def _weights(model: EdgeModel, mask: Array) -> Array:
    """Weight each observation by its precision, judged about its own global level."""
    design = model.design
    squares = np.zeros(len(design.person))
    for chunk in column_chunks(model.residuals.shape):
        squares += np.square(model.residuals[:, chunk]) @ mask[chunk]
    squares -= (model.residuals @ mask) ** 2 / mask.sum()
    # A residual is a share `free` of its own observation; the rest is mixed in from the others.
    free = 1 - (design.nuisance**2).sum(axis=1)
    typical = max(squares.sum() / free.sum(), 1e-30)
    excess = (squares / typical - free) * free**2 / (free**4 + 0.01)
    return np.asarray(1 / (1 + excess).clip(1 / _WEIGHT_RANGE**0.5, _WEIGHT_RANGE**2))


def _energy(residuals: Array, roots: Array, nuisance: Array) -> Array:
    energy = np.empty(residuals.shape[1], np.float32)
    weights, basis = (each.astype(np.float32) for each in (roots**2, nuisance.T * roots))
    for chunk in column_chunks(residuals.shape):
        part = residuals[:, chunk]
        energy[chunk] = weights @ np.square(part) - np.square(basis @ part).sum(axis=0)
    return energy.clip(1e-6)


@kernel
def _subtract(
    maps: Array,
    shared: Array,
    active: Array,
    energy: Array,
    loading: Array,
    flat: Array,
    chance: float,
) -> Array:
    """Studentise each map and take three global patterns out of it, in place.

    They are a shift that is equal in standard units, one that is equal in raw units, and the
    loading. Spreads and loadings are first freed of the map's own regressors, or they would hold
    the effect itself. A flat shift needs none of the loading removed; a shift along it needs all
    that the level's regression gives. The loading's noise comes along, so each amount between the
    two is judged, and the map returned, after scaling back to the noise that it had (total least
    squares).
    """
    count, doubt = active.sum(), np.zeros(len(maps))
    for b in range(len(maps)):
        own, left = loading.copy(), energy.copy()
        for k in range(maps.shape[1]):
            _take(own, maps[b, k], shared[b, k])
            left -= maps[b, k] * maps[b, k]
        scale = active / np.sqrt(np.maximum(left, np.float32(0.01) * energy))
        own *= scale
        raw = flat * scale
        raw *= np.float32(count / np.dot(raw, active))
        raw -= active
        breadth, mean_loading = max(np.dot(raw, raw), 1e-6), np.dot(own, active) / count
        _take(own, active, mean_loading)
        _take(own, raw, np.dot(own, raw) / breadth)
        length, noise = max(np.dot(own, own), 1e-20), max(1 - np.sum(shared[b] ** 2), 1e-6)
        for k in range(maps.shape[1]):
            values = maps[b, k]
            values *= scale
            shift = np.dot(values, active) / count
            _take(values, active, shift)
            # A raw shift shows in the mean. Any more of its pattern is an effect on steady edges.
            margin, fitted = chance * abs(mean_loading), np.dot(values, raw) / breadth
            _take(values, raw, min(max(fitted, min(shift, 0) - margin), max(shift, 0) + margin))
            whole, overlap = shared[b, k] / noise, np.dot(values, own)
            resemblance = np.sign(whole) * overlap / length / _LEAST_RELIABILITY
            most = min(abs(whole), max(_ALWAYS_PLAUSIBLE, resemblance))
            amounts = np.copysign(1, whole) * np.linspace(-chance, max(most, chance), _AMOUNTS)
            unexplained = np.dot(values, values) - 2 * amounts * overlap + amounts**2 * length
            amount = amounts[np.argmin(unexplained / (1 + amounts**2 * noise))]
            _take(values, own, amount)
            values *= np.float32(1 / np.sqrt(1 + amount**2 * noise))
            doubt[b] += _SPREAD_DOUBT * shift**2 + _LOADING_DOUBT * amount**2
    return 1 / np.sqrt(1 + doubt)


@kernel
def _take(values: Array, pattern: Array, amount: float) -> None:
    for e in range(len(values)):
        values[e] -= np.float32(amount) * pattern[e]
