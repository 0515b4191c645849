"""Quality figures of a run, and the reasons for leaving it out."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from glen_bids.arrays import Array
from glen_bids.connectome.regions import Membership
from glen_bids.connectome.strategies import Plan
from glen_bids.options.data import Limits


def displacement(table: pd.DataFrame) -> Array:
    """Return framewise displacement, NaN where it is not known."""
    column = table.reindex(columns=["framewise_displacement"]).iloc[:, 0]
    return np.asarray(pd.to_numeric(column, errors="coerce"), float)


def run_figures(plan: Plan, motion: Array) -> dict[str, Any]:
    """Return the figures that are known before the image is read."""
    known = motion[np.isfinite(motion)]
    return {
        "n_frames": len(plan.kept),
        "n_frames_kept": int(plan.kept.sum()),
        "seconds_kept": float(plan.kept.sum() * plan.repetition_time),
        **({"mean_fd": float(known.mean()), "max_fd": float(known.max())} if len(known) else {}),
        "n_regressors": plan.regressors.shape[1],
        "degrees_of_freedom": plan.degrees_of_freedom,
    }


def reason_to_exclude(figures: dict[str, Any], limits: Limits, partial_of: int = 0) -> str:
    """Say why a run is unfit, or return ''. A partial correlation needs a frame for each region."""
    frames = f"{figures.get('n_frames_kept')} of {figures.get('n_frames', 'its')} frames kept"
    if (motion := figures.get("mean_fd", 0)) > limits.max_mean_fd:
        digits = next((n for n in range(2, 9) if round(motion, n) > limits.max_mean_fd), 9)
        return (
            f"too much motion: mean FD is {motion:.{digits}f} mm, and "
            f"{limits.max_mean_fd:g} is allowed"
        )
    if figures.get("seconds_kept", np.inf) < limits.min_seconds:
        return (
            f"too little data: {frames} ({figures['seconds_kept']:g} s), and "
            f"{limits.min_seconds:g} s are needed"
        )
    left, needed = figures.get("degrees_of_freedom", np.inf), limits.min_dof + partial_of
    if left < needed:
        purpose = " for partial correlation" if partial_of else ""
        return (
            f"too few degrees of freedom: {frames} leave {max(left, 0):g}, "
            f"and {needed} are needed{purpose}"
        )
    return ""


def lost_figures(regions: list[str], lost: Array) -> dict[str, Any]:
    """Count and name the regions that are marked as lost."""
    return {"n_regions_lost": int(lost.sum()), "lost_regions": ", ".join(compress(regions, lost))}


def mask_overlap(members: Membership, mask: Array) -> float:
    """Return the share of an atlas that lies in the brain mask. It falls if either is shifted."""
    return float(mask[members.positions].sum() / max(members.sizes.sum(), 1))
