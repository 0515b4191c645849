"""The one permutation loop, and p-values from its null."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.design.model import Design
from glen_bids.options.inference import SearchOptions
from glen_bids.workers import Workers

BATCH = 64
_TIE = 2e-5
"""Null values this close below an observed one, as a share of it, are ties up to rounding."""


@dataclass(frozen=True)
class Shuffles:
    """A batch of rearrangements of the observations: an order and signs for each."""

    order: Array
    signs: Array

    @classmethod
    def none(cls, design: Design) -> Shuffles:
        """Return the arrangement that was observed."""
        count = len(design.person)
        return cls(np.arange(count)[None], np.ones((1, count), np.float32))

    @classmethod
    def draw(cls, design: Design, rng: np.random.Generator, size: int) -> Shuffles:
        """Permute people within blocks, or flip the signs of whole people."""
        count = len(design.person)
        order = np.tile(np.arange(count), (size, 1))
        if design.scheme == "flip":
            flips = rng.integers(2, size=(size, design.n_people)).astype(np.float32)
            return cls(order, 1 - 2 * flips[:, design.person])
        for block in np.unique(design.block):
            members = np.flatnonzero(design.block == block)
            order[:, members] = rng.permuted(np.tile(members, (size, 1)), axis=1)
        return cls(order, np.ones((size, count), np.float32))

    def apply(self, columns: Array) -> Array:
        """Rearrange the rows of a matrix. The result is (batch, columns, observations)."""
        moved = columns.T.astype(np.float32).take(self.order, axis=1) * self.signs
        return np.ascontiguousarray(moved.transpose(1, 0, 2))


Summary = Callable[[Shuffles], Array]
"""Returns one row of null statistics for each rearrangement."""
Draw = Callable[[np.random.Generator, int], Array]


@dataclass(frozen=True)
class Permuter:
    """Draws the null distribution of any summary of the data."""

    design: Design
    n_permutations: int
    seed: int
    workers: Workers

    def __call__(
        self, summary: Summary, task: str, first: int = 0, stop: int | None = None
    ) -> Array:
        """Return the summary of permutations ``first`` to ``stop``: all, unless told."""
        stop = min(stop or self.n_permutations, self.n_permutations)
        draw = partial(_summarise, summary, self.design)
        return in_batches(draw, range(first, stop), self.seed, self.workers, task)

    def maxima(self, summary: Summary) -> Array:
        """Return the null of one statistic. With both schemes, it gives the larger p of the two."""
        null = self(summary, "Permutations")
        if self.design.scheme != "both":
            return null
        flipped = replace(self, design=replace(self.design, scheme="flip"))(summary, "Sign flips")
        # The values keep the order of the flips, which other terms of the same run share.
        larger = np.maximum(np.sort(null), np.sort(flipped))
        return np.asarray(larger[np.argsort(np.argsort(flipped, kind="stable"))])


def shuffle_edges(
    score: Callable[[Array], Array], weights: Array, options: SearchOptions, workers: Workers
) -> Array:
    """Return the null of a batch score when weights are shuffled among the edges."""
    draw = partial(_score_shuffled, score, weights)
    return in_batches(draw, range(options.n_permutations), options.seed, workers, "Shuffling edges")


def in_batches(draw: Draw, span: range, seed: int, workers: Workers, task: str) -> Array:
    """Make the draws in a span, a batch at a time.

    Each batch has a random stream of its own, so the result does not depend on who computes it.
    """
    batches = [(seed, start, min(BATCH, span.stop - start)) for start in span[::BATCH]]
    return np.concatenate(workers.map(_draw_batch, draw, batches, task))


def _draw_batch(draw: Draw, batch: tuple[int, int, int]) -> Array:
    seed, start, size = batch
    return draw(np.random.default_rng([seed, start]), size)


def _summarise(summary: Summary, design: Design, rng: np.random.Generator, size: int) -> Array:
    return summary(Shuffles.draw(design, rng, size))


def _score_shuffled(
    score: Callable[[Array], Array], weights: Array, rng: np.random.Generator, size: int
) -> Array:
    return score(np.array([rng.permutation(weights) for _ in range(size)]))


def p_values(observed: Array | float, null: Array) -> Array:
    """Return (1 + b) / (1 + M), where b of the M null values are at or above the observed."""
    below = np.searchsorted(np.sort(null), observed - _TIE * np.abs(observed))
    return np.asarray((1 + len(null) - below) / (1 + len(null)))


Correction = Callable[[Array], Array]
"""Turns the p-values of one test into p-values that allow for the others of a run."""


def uncorrected(p: Array) -> Array:
    """Leave the p-values of a run's only test as they are."""
    return p


def joint_correction(nulls: list[Array]) -> Correction:
    """Return the min-p correction (Westfall and Young) for tests that share their rearrangements.

    A p-value becomes the share of rearrangements in which any test had one as small. Tests that
    have no null get Bonferroni's correction.
    """
    if len(nulls) == 1:
        return uncorrected
    if not all(map(len, nulls)):
        return lambda p: np.minimum(len(nulls) * p, 1)
    # Each null value is ranked as an observed one is: against the others, counting itself.
    least: Array = np.min([p_values(each, each) - 1 / (1 + len(each)) for each in nulls], axis=0)
    return lambda p: np.maximum(p, p_values(-p, -least))
