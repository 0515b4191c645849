"""Filter and regress region signals so that censored frames have no say in the result."""

import numpy as np
from nilearn import signal

from glen_bids.arrays import Array
from glen_bids.connectome.strategies import Plan

_ORDER = 5


def denoise(signals: Array, plan: Plan) -> Array:
    """Return cleaned (frames, regions) signals, NaN in censored frames and lost regions.

    Censored ends are trimmed and gaps interpolated; signals and confounds are filtered alike; then
    the gaps are censored again and the confounds regressed out. `nilearn.signal.clean` alone would
    let some censored frames leak through its filter.
    """
    frames, covered = np.flatnonzero(plan.kept), np.isfinite(signals[plan.kept]).all(axis=0)
    cleaned = np.full(signals.shape, np.nan)
    if not covered.any():
        return cleaned
    both = np.column_stack([signals[:, covered], plan.regressors])[frames]
    if plan.high_pass or plan.low_pass:
        both = _filter(both, frames, plan)
    values, confounds = np.hsplit(both, [covered.sum()])
    confounds = confounds[:, np.ptp(confounds, axis=0) > 0]
    if confounds.size:
        confounds = (confounds - confounds.mean(axis=0)) / confounds.std(axis=0)
        values = signal.clean(
            values, confounds=confounds, detrend=False, standardize=None, filter=False, t_r=None
        )
    cleaned[frames[:, None], covered] = values
    return cleaned


def _filter(values: Array, frames: Array, plan: Plan) -> Array:
    every = np.arange(frames[0], frames[-1] + 1)
    filled = np.column_stack([np.interp(every, frames, column) for column in values.T])
    filtered = signal.butterworth(
        filled,
        1 / plan.repetition_time,
        low_pass=plan.low_pass or None,
        high_pass=plan.high_pass or None,
        order=_ORDER,
        padlen=None if len(every) > 6 * _ORDER + 3 else len(every) - 1,
    )
    return np.asarray(filtered[frames - frames[0]])
