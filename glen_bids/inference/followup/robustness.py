"""Whether a finding holds without its covariates, among people who kept still, and at each site."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from glen_bids.arrays import Array
from glen_bids.columns import FRAMES, MOTION
from glen_bids.errors import InputError
from glen_bids.inference.design.bases import orthonormal, span
from glen_bids.inference.design.model import Design, rebuild
from glen_bids.inference.followup.crossfit import first_rows, on_rows
from glen_bids.inference.results import Effect
from glen_bids.inference.scores import effect_size, observe, score_statistics, standardised

COLUMNS = ["check", "n", "effect_size", "effect_low", "effect_high", "effect_measure", "holds"]
_HALF = 0.5
"""An effect fails a check if less than this share of it is left."""


@dataclass(frozen=True)
class Checks:
    """The designs that the findings are measured in again.

    Attributes
    ----------
    bare
        The design without covariates, if it has any.
    still
        That of the half of the people who moved least; None if it cannot be fitted.
    quality
        (analysed rows, k) motion and frames kept, as far as they are known and vary.
    motion_p
        The p-value of the tested term's relation to motion, if that is known.
    """

    design: Design
    bare: Design | None
    still: Design | None
    quality: pd.DataFrame
    motion_p: float | None

    @classmethod
    def of(cls, design: Design, quality: pd.DataFrame) -> Checks:
        """Prepare the designs."""
        quality = quality.loc[:, (quality.nunique() > 1) & (quality.notna().mean() > _HALF)]
        quality = quality.drop(columns=list(design.sample.term), errors="ignore")
        quality = quality.fillna(quality.median())
        bare = still = motion_p = None
        with suppress(InputError):
            bare = rebuild(design, covariates=False)
        # Everyone's motion differs from zero, which says nothing about a one-sample test.
        if MOTION in quality and design.sample.term:
            plain = bare or design
            t = score_statistics(plain, observe(plain, quality[[MOTION]].to_numpy()))[0]
            motion_p = float(special.fdtrc(plain.rank, plain.df, t**2))
            own = quality[MOTION].groupby(design.people.to_numpy()).transform("mean").to_numpy()
            with suppress(InputError):
                still = rebuild(design, dict.fromkeys(design.rows[own > np.median(own)], "motion"))
        has_covariates = bare is not None and bare.nuisance.shape != design.nuisance.shape
        return cls(design, bare if has_covariates else None, still, quality, motion_p)

    def table(self, scores: Array, unadjusted: Array, sign: int, inflation: float) -> pd.DataFrame:
        """Return a row for each check of one finding, from its (observations,) held-out scores.

        The scores rise with the tested term; ``sign`` turns them the way that connectivity goes.
        """
        design, adjusted = self.design, self.design.adjust(scores)
        whole = effect_size(design, adjusted, inflation)
        rows = [_row("everyone", design.n_people, whole, sign, None)]

        def measure(check: str, other: Design | None, values: Array, may_fail: bool) -> None:
            effect = effect_size(other, values, inflation) if other else None
            holds = effect is not None and effect.estimate >= _HALF * whole.estimate
            # With no effect to start from, there is no share to be left.
            verdict = holds if may_fail and whole.estimate > 0 else None
            if effect is None and may_fail:
                verdict = False
            rows.append(_row(check, other.n_people if other else 0, effect, sign, verdict))

        if self.bare:
            measure("no covariates", self.bare, self.bare.adjust(unadjusted), True)
        if self.motion_p is not None:
            # Where motion has nothing to do with the term, a weak half is chance and no warning.
            related = self.motion_p <= 0.05
            measure("low motion", self.still, self._in_still(scores), related)
            if MOTION not in design.covariates:
                moved = self._with_motion()
                measure("adjusted for motion", moved, (moved or design).adjust(scores), related)
        for name, check in ((MOTION, "score and motion"), (FRAMES, "score and frames kept")):
            if name in self.quality:
                rows.append(self._relation(check, name, sign * unadjusted))
        return pd.DataFrame(rows, columns=COLUMNS)

    def motion_regressor(self) -> Array | None:
        """Return (observations,) motion less the tested term, for a map of what motion does."""
        if MOTION not in self.quality:
            return None
        return self._beside_term(self._observed(MOTION))

    def _observed(self, name: str) -> Array:
        return np.asarray(self.design.reducer[:, self.design.rows] @ self.quality[name].to_numpy())

    def _beside_term(self, values: Array) -> Array:
        plain = self.bare or self.design
        return np.asarray(plain.adjust(values) - plain.tested @ (plain.tested.T @ values))

    def _in_still(self, scores: Array) -> Array:
        if self.still is None:
            return scores
        rows = on_rows(self.design, scores[:, None])[np.isin(self.design.rows, self.still.rows)]
        return np.asarray(observe(self.still, rows)[:, 0])

    def _with_motion(self) -> Design | None:
        design, motion = self.design, self.design.adjust(self._observed(MOTION))
        added = span(motion[:, None] / max(float(np.linalg.norm(motion)), 1e-30))
        tested = design.tested - added @ (added.T @ design.tested)
        if (left := np.linalg.norm(tested, axis=0).min()) < 1e-6 or design.df < 2:
            return None
        nuisance = np.column_stack([design.nuisance, added])
        return replace(
            design, tested=orthonormal(tested), nuisance=nuisance, unit=design.unit * float(left)
        )

    def _relation(self, check: str, name: str, scores: Array) -> list[object]:
        """Correlate a score with a quality figure among people alike in the tested term."""
        first, second = self._beside_term(scores), self._beside_term(self._observed(name))
        r = first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-30)
        reach = 1.96 / np.sqrt(max((self.bare or self.design).df - 2, 1))
        sizes = np.tanh(np.arctanh(r * (1 - 1e-12)) + np.array([0, -reach, reach]))
        return [check, self.design.n_people, *sizes, "r", None]


def block_effects(design: Design, scores: Array, sign: int) -> pd.DataFrame:
    """Return the effect in each block, from (observations,) scores that were found without it.

    All blocks share one residual spread. ``p_heterogeneity`` is from Cochran's Q.
    """
    assert design.blocks is not None
    blocks = design.blocks.iloc[first_rows(design)].to_numpy()
    scores = design.adjust(scores)
    along = design.tested.T @ scores
    # An F test has no sign, so each block is measured on the contrast that they all follow.
    regressor = design.tested @ (
        along / np.linalg.norm(along).clip(1e-30) if design.rank > 1 else [1]
    )
    parts = pd.DataFrame({"xy": regressor * scores, "xx": regressor**2, "n": design.person})
    sums = parts.groupby(blocks).agg({"xy": "sum", "xx": "sum", "n": "nunique"})
    sums = sums[sums["xx"] > 1e-3 / len(scores)]
    slopes, df = sums["xy"] / sums["xx"], max(design.df + 1 - len(sums), 1)
    sd = np.sqrt(max(scores @ scores - slopes @ sums["xy"], 1e-30) / df)
    spread = sums["xx"] @ (slopes - sums["xy"].sum() / sums["xx"].sum()) ** 2 / sd**2
    reach = special.stdtrit(df, 0.975) / np.sqrt(sums["xx"])
    columns = {
        f"effect_{name}": standardised(design, (sign * slopes / sd + step * reach).to_numpy())[1]
        for name, step in (("size", 0), ("low", -1), ("high", 1))
    }
    p = special.fdtrc(len(sums) - 1, df, spread / (len(sums) - 1)) if len(sums) > 1 else np.nan
    table = pd.DataFrame({"block": sums.index, "n": sums["n"].to_numpy(), **columns})
    return table.assign(effect_measure=standardised(design, np.zeros(1))[0], p_heterogeneity=p)


def oriented(effect: Effect, sign: int) -> Effect:
    """Turn an effect on a score that rises with the term the way that connectivity goes."""
    if sign >= 0:
        return effect
    return Effect(effect.measure, -effect.estimate, -effect.high, -effect.low, -effect.naive)


def _row(check: str, n: int, effect: Effect | None, sign: int, holds: bool | None) -> list[object]:
    if effect is None:
        return [check, n, np.nan, np.nan, np.nan, None, holds]
    effect = oriented(effect, sign)
    return [check, n, effect.estimate, effect.low, effect.high, effect.measure, holds]
