"""One round of the adaptive method: its candidates, and their test against one null."""

from dataclasses import dataclass, replace

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.adaptive.background import Background, Maps
from glen_bids.inference.adaptive.lens import DIFFUSE, FAMILIES, Lens
from glen_bids.inference.design.permutation import Shuffles, p_values
from glen_bids.inference.edges.model import EdgeModel

_MAX_CONTRASTS = 3
_BROAD_SHARE = 0.35
_HEAD_START = 0.5
"""Six compact families compete with one diffuse one, which this gives about a third of alpha."""


@dataclass(frozen=True)
class Candidate:
    """The best shape of one family and direction."""

    family: int
    sign: int
    score: float
    mask: Array
    values: Array
    sharp: Array
    p_value: float = 1.0


@dataclass(frozen=True)
class Round:
    """The search over the edges that earlier rounds left.

    ``searched`` marks the directions (rows) and families (columns) that take part.
    """

    background: Background
    lens: Lens
    searched: Array

    @classmethod
    def prepare(cls, model: EdgeModel, active: Array, searched: Array) -> "Round":
        """Fit the background and the filters to the active edges."""
        background = Background.fit(model, active)
        lens = Lens.fit(background.node_covariance(), background.active, background.noise_maps(8))
        return cls(background, lens, searched)

    def null(self, shuffles: Shuffles) -> Array:
        """Return each family's best score under each rearrangement."""
        scores = [
            [self.lens.scores(*each, maps.trust) for each in self._contrasts(maps.values)]
            for maps in self.background.shuffled(shuffles)
        ]
        return np.asarray((np.array(scores) * self.searched).max(axis=(1, 2)))

    def candidates(self, maps: Maps) -> list[Candidate]:
        """Return the shapes behind those scores, for one arrangement."""
        found = []
        for values, sharp in self._contrasts(maps.values):
            scores, masks = self.lens.candidates(values, sharp, maps.trust)
            for row, family in np.argwhere(self.searched & (scores > 0)).tolist():
                if masks[row][family].any():
                    score, mask = scores[row, family], masks[row][family]
                    found.append(Candidate(family, 1 - 2 * row, score, mask, values, sharp))
        return found

    def best_fitting(self, candidates: list[Candidate]) -> Candidate:
        """Choose the extent: the compact shape that explains the map best, else a diffuse one."""
        diffuse = [each.mask.sum() for each in candidates if each.family == DIFFUSE]

        def stands_alone(each: Candidate) -> bool:
            # A shape as broad as a diffuse effect is only a part of it, unless it explains much.
            if 2 * each.mask.sum() < min(diffuse, default=np.inf):
                return True
            excess = float(each.values @ each.sharp) - self.lens.usual_energy
            return self.lens.explained(each.mask, each.sharp) > _BROAD_SHARE * excess

        if compact := [c for c in candidates if c.family != DIFFUSE and stands_alone(c)]:
            return max(compact, key=lambda c: self.lens.evidence(c.mask, c.family, c.sharp))
        return max((c for c in candidates if c.family == DIFFUSE), key=lambda each: each.score)

    def _contrasts(self, maps: Array) -> list[tuple[Array, Array]]:
        """Pair each signed map with its sharpened form. An F test has its strongest contrasts."""
        if len(maps) == 1:
            return [(maps[0], self.lens.sharpen(maps[0]))]
        sharp = np.array([self.lens.sharpen(each) for each in maps])
        axes = np.linalg.eigh(sharp @ sharp.T)[1].T[::-1][:_MAX_CONTRASTS]
        return [(axis @ maps, axis @ sharp) for axis in axes]


def calibrate(candidates: list[Candidate], pool: Array) -> tuple[list[Candidate], Array]:
    """Put all families on one scale. Returns the tested candidates and the null of the largest.

    ``pool`` holds each family's observed score in its first row and the null scores below, so the
    observed is standardised like any other row and the test stays exact.
    """
    centre, upper = np.quantile(pool, [0.5, 0.9], axis=0)
    spread = np.maximum(upper - centre, 0.2 * pool.std(axis=0)) + 1e-12
    spread[FAMILIES.index("component")] += 1  # In a small graph its null is nearly always zero.
    centre[DIFFUSE] -= _HEAD_START * spread[DIFFUSE]
    null = ((pool[1:] - centre) / spread).max(axis=1)
    scores = np.array(
        [(each.score - centre[each.family]) / spread[each.family] for each in candidates]
    )
    tested = zip(candidates, scores.tolist(), p_values(scores, null).tolist(), strict=True)
    return [replace(each, score=score, p_value=p) for each, score, p in tested], null
