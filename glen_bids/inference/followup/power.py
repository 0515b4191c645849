"""How many people the next study needs, to discover an effect afresh or to confirm a finding.

Each family's score is its null score plus a shift. For sums of evidence the shift grows in
proportion to the people, and for mean connectivity as their root. The pilot gives each shift
without bias, since evidence has mean 0 under the null and the subnetwork's is measured in
held-out people. So the pilot's noise is not counted as signal, and no size is out of reach.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from glen_bids.arrays import Array
from glen_bids.inference.adaptive.calibration import FAMILIES
from glen_bids.inference.adaptive.method import Adaptive
from glen_bids.inference.design.permutation import Shuffles
from glen_bids.inference.followup.crossfit import INFLATION, Folds, fold_scores
from glen_bids.inference.results import Finding
from glen_bids.inference.scores import score_statistics

_DRAWS = 400
_HALVINGS = 10
_PLAUSIBLE_SHIFTS = 3.0
"""An effect's shift, in null SDs, has a prior density of one over this."""
_EDGES, _MEAN, _SUBNETWORK = (FAMILIES.index(each) for each in ("edges", "mean", "subnetwork"))
_EXTRA_VARIANCE = 4.0
"""An effect b adds 4 b^2 to the variance of an edge's evidence, in units of the noise."""


@dataclass(frozen=True, eq=False, repr=False)
class Power:
    """The chance of success at each size.

    Attributes
    ----------
    table
        A row for each ``n``, the people in all groups together. ``discovery`` is the chance that
        the default method finds an effect, and ``confirmation`` that a one-sided test of the
        pilot's first subnetwork is significant. Each has ``_low`` and ``_high``, which bound an 80%
        interval for the pilot's own uncertainty.
    pilot_p, pilot_size
        The pilot's p-value, and its number of people. The former is None for a planted effect.
    sentences
        The result in words.
    """

    table: pd.DataFrame
    pilot_p: float | None
    pilot_size: int
    sentences: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join([*self.sentences, self.table.round(2).to_string(index=False)])


@dataclass(frozen=True)
class Pilot:
    """What a pilot says about an effect's strength, at its own size.

    Attributes
    ----------
    shifts, errors
        (4,) estimates and standard errors: the summed evidence of all edges and of the best
        subnetwork in null SDs of that sum, then t of mean connectivity and of the held-out score.
    searched
        The null mean and SD of the searched subnetwork's statistic, in the same unit as its shift.
    sharing
        (2,) what one unit of each of the first two shifts adds to the variance of its score.
    null, handicaps
        The default method's null scores of each family, and the handicaps that are in them.
    """

    shifts: Array
    errors: Array
    searched: tuple[float, float]
    sharing: Array
    null: Array
    handicaps: Array
    n_people: int
    df: int

    @classmethod
    def of(cls, method: Adaptive, finding: Finding) -> Pilot:
        """Measure the pilot."""
        sets, design = method.sets, method.problem.design
        null = method.problem.follow_up().permuter()(sets.statistics, "Permutations")
        observed = sets.statistics(Shuffles.none(design))[0]
        spread = null.std(axis=0).clip(1e-30)
        # One edge's evidence has the variance 2 rank, so a subnetwork's statistic has too.
        unit = np.sqrt(2 * design.rank)
        inside, size, t = _held_out(method, finding)
        shifts = np.array(
            [
                (observed[_EDGES] - null[:, _EDGES].mean()) / spread[_EDGES],
                inside / unit,
                observed[_MEAN] / np.sqrt(np.mean(null[:, _MEAN] ** 2) / design.rank + 1e-30),
                t,
            ]
        )
        # Dependence makes the edges count as fewer: as many as would give that sum its spread.
        count = (unit * sets.evidence.model.tested.sum() / spread[_EDGES]) ** 2
        sharing = _EXTRA_VARIANCE / (unit * np.sqrt([count, size]))
        errors = np.sqrt([*(1 + sharing * shifts[:2].clip(0)), 1, 2 if t < 3 else INFLATION])
        searched = null[:, _SUBNETWORK].mean() / unit, spread[_SUBNETWORK] / unit
        tests, handicaps = method.set_tests, sets.handicaps
        return cls(
            shifts, errors, searched, sharing, tests.null, handicaps, design.n_people, design.df
        )

    @classmethod
    def averaged(cls, pilots: list[Pilot]) -> Pilot:
        """Pool several plantings of one effect in the same people."""
        first, shifts = pilots[0], np.mean([each.shifts for each in pilots], axis=0)
        errors = np.std([each.shifts for each in pilots], axis=0, ddof=1) / np.sqrt(len(pilots))
        return cls(shifts, errors, *[getattr(first, name) for name in list(vars(first))[2:]])

    def curve(self, sizes: Array, alpha: float, rng: np.random.Generator) -> pd.DataFrame:
        """Average the power over the strengths that the pilot allows.

        Beforehand no effect is as likely as some, so that a pilot of noise promises little.
        """
        errors = self.errors.clip(1e-9)
        below = special.ndtr(-self.shifts / errors)
        none = np.exp(-((self.shifts.clip(0) / errors) ** 2) / 2) / (errors * np.sqrt(2 * np.pi))
        none /= none + (1 - below) / _PLAUSIBLE_SHIFTS
        # An effect that all edges together show is in the subnetwork's score too, however faintly.
        none[3] = min(none[0], none[3])
        quantiles = (
            ((np.arange(_DRAWS)[:, None] + 0.5) / _DRAWS - none) / (1 - none + 1e-12)
        ).clip(0)
        draws = self.shifts + errors * special.ndtri(
            (below + (1 - below) * quantiles).clip(0, 1 - 1e-12)
        )
        draws = draws.clip(0) * (quantiles > 0)
        # A family that is within chance of nothing adds nothing to the first.
        draws[:, 1:3] *= self.shifts[1:3] > 2 * self.errors[1:3]
        null = self.null[:1000]
        critical, noise = (
            np.quantile(null.max(axis=1), 1 - alpha),
            rng.standard_normal((3, len(null))),
        )
        rows = []
        for n in sizes:
            # The covariates take a share of a small study, and their number stays the same.
            growth = max(n - self.n_people + self.df, 0) / self.df
            found = np.array([self._found(own, growth, null, noise, critical) for own in draws])
            confirmed = special.ndtr(draws[:, 3] * np.sqrt(growth) + special.ndtri(alpha))
            rows.append([n, *_summary(found), *_summary(confirmed)])
        names = [
            f"{k}{end}" for k in ("discovery", "confirmation") for end in ("", "_low", "_high")
        ]
        return pd.DataFrame(rows, columns=["n", *names])

    def _found(
        self, own: Array, growth: float, null: Array, noise: Array, critical: float
    ) -> float:
        edges, inside = own[:2] * growth
        everywhere = null[:, _EDGES] + edges + np.sqrt(self.sharing[0] * edges) * noise[0]
        planted = inside + np.sqrt(1 + self.sharing[1] * inside) * noise[1]
        subnetwork = (planted - self.searched[0]) / self.searched[1] - self.handicaps[_SUBNETWORK]
        size = np.abs(own[2] * np.sqrt(growth) + noise[2]) if own[2] else 0
        mean = (size - np.sqrt(2 / np.pi)) / np.sqrt(1 - 2 / np.pi) - self.handicaps[_MEAN]
        best = np.maximum(np.maximum(everywhere, subnetwork), mean)
        return float(np.mean(np.maximum(best, null[:, 1:].max(axis=1)) > critical))


def _held_out(method: Adaptive, finding: Finding) -> tuple[float, float, float]:
    """Return the best subnetwork's evidence over root m, its m, and the t of its score.

    The first is found in one half of the people and measured in the other, then doubled.
    """
    design, found = method.problem.design, finding.subnetworks[:1]
    if not found:
        return 0.0, 1.0, 0.0
    rng = np.random.default_rng([method.settings.seed, 3])
    folds = [Folds.of_people(design, rng) for _ in range(_HALVINGS)]
    halves = np.array([each.training[::2].min(axis=0) for each in folds])
    halves = np.vstack([halves, 1 - halves])
    evidence = method.sets.evidence.maps(Folds(design, 1 - halves).regressors())[1]
    sums, sizes = [], []
    for options, own in zip(method.redraw(halves, found), evidence, strict=True):
        where = method.sets.positions(options[0].edges) if options else np.empty(0, int)
        sums.append(own[where].sum() / np.sqrt(max(len(where), 1)))
        sizes.append(max(len(where), 1))
    # Averaging the scores themselves would make a better score than the one that is confirmed.
    scores = [each.held_out(fold_scores(method, found, each), design.nuisance) for each in folds]
    t = score_statistics(design, design.adjust(np.hstack(scores))).mean() * np.sqrt(design.rank)
    return 2 * float(np.mean(sums)), float(np.mean(sizes)), float(t)


def _summary(chances: Array) -> list[float]:
    return [float(chances.mean()), *np.quantile(chances, [0.1, 0.9]).tolist()]
