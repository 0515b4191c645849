"""Effects that brains can have: changes to the regions' signals, not to their correlations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glen_bids.arrays import Array

STRENGTHS = {
    "weaker module": 0.45,
    "stronger module": 0.5,
    "coupling": 0.3,
    "noisy regions": 0.8,
    "new signal": 0.4,
    "global signal": 0.7,
}
"""Each scenario, with the strength that the benchmarks give it."""


@dataclass(frozen=True)
class Scenario:
    """A change to some regions' signals. ``other`` holds the second module of a coupling."""

    name: str
    module: Array
    other: Array

    @classmethod
    def draw(cls, name: str, mean: Array, rng: np.random.Generator, size: int = 14) -> Scenario:
        """Choose the regions, given the cohort's (n, n) mean correlations."""
        module, other = draw_module(mean, rng, size), np.empty(0, int)
        if name == "coupling":
            other = draw_module(mean, rng, 10, without=module)
        if name == "noisy regions":
            module = rng.choice(module, 4, replace=False)
        return cls(name, np.arange(len(mean)) if name == "global signal" else module, other)

    @property
    def changed(self) -> Array:
        """The regions whose signals change."""
        return np.union1d(self.module, self.other)

    def apply(self, signals: Array, strength: float, foreign: Array) -> Array:
        """Change standardised (frames, regions) signals. ``foreign`` are another person's."""
        changed, module = signals.copy(), self.module
        if self.name == "coupling":
            changed[:, module] += strength * _own(signals, self.other)
            changed[:, self.other] += strength * _own(signals, module)
        elif self.name.endswith("module"):
            sign = -1 if self.name == "weaker module" else 1
            changed[:, module] += sign * strength * _own(signals, module)
        else:
            count = len(module) if self.name == "noisy regions" else 1
            changed[:, module] += strength * np.resize(foreign, signals.shape)[:, :count]
        return changed


def draw_module(
    mean: Array, rng: np.random.Generator, size: int, without: Sequence[int] | Array = ()
) -> Array:
    """Return a random region and those most correlated with it."""
    free = np.setdiff1d(np.arange(len(mean)), without)
    return np.asarray(free[np.argsort(-mean[rng.choice(free), free], kind="stable")[:size]])


def personal_strengths(strength: float, count: int, rng: np.random.Generator) -> Array:
    """Let an effect differ between the people who have it."""
    return np.asarray(strength * (1 + 0.5 * rng.standard_normal(count)).clip(0))


def signals_like(correlations: Array) -> Array:
    """Return (2n, n) standardised signals that have exactly these (n, n) correlations."""
    sizes, axes = np.linalg.eigh(correlations)
    root = (axes * np.sqrt(len(sizes) * sizes.clip(0))).T
    return np.vstack([root, -root])


def _own(signals: Array, module: Array) -> Array:
    """Return a module's mean signal, with the person's global mean regressed out."""
    overall, mean = signals.mean(axis=1), signals[:, module].mean(axis=1)
    # Signals from which the global mean was regressed already have none left.
    share = overall @ mean / max(float(overall @ overall), 1e-9 * len(signals))
    return np.asarray(mean - share * overall)[:, None]
