"""Which confounds each denoising strategy regresses out, and which frames it censors."""

import difflib
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glen_bids.arrays import Array
from glen_bids.errors import InputError, listing
from glen_bids.options.data import Extraction

_MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_TISSUE = ("csf", "white_matter")
GLOBAL_SIGNAL = "global_signal"
SHORTEST_STRETCH = 5


def _expanded(columns: tuple[str, ...]) -> tuple[str, ...]:
    endings = ("", "_derivative1", "_power2", "_derivative1_power2")
    return tuple(column + ending for column in columns for ending in endings)


@dataclass(frozen=True)
class Strategy:
    """A recipe. All but ``paper`` and ``none`` are nilearn's presets of the same name."""

    words: str
    columns: tuple[str, ...] = ()
    cosines: bool = True
    compcor: bool = False
    scrubs: bool = False
    detrends: bool = False
    low_pass: float = 0


STRATEGIES = {
    "simple": Strategy(
        "24 motion terms, the mean white matter and CSF signals",
        _expanded(_MOTION) + _TISSUE,
    ),
    "scrubbing": Strategy(
        "24 motion terms, 8 white matter and CSF terms",
        _expanded(_MOTION + _TISSUE),
        scrubs=True,
    ),
    "compcor": Strategy(
        "24 motion terms, anatomical CompCor components of the combined mask",
        _expanded(_MOTION),
        compcor=True,
    ),
    "ica_aroma": Strategy(
        "(after non-aggressive ICA-AROMA) the mean white matter and CSF signals",
        _TISSUE,
    ),
    "paper": Strategy(
        "6 motion terms, the mean white matter signal and a linear trend",
        (*_MOTION, "white_matter"),
        cosines=False,
        detrends=True,
        low_pass=0.1,
    ),
    "none": Strategy("", cosines=False),
}


@dataclass(frozen=True)
class Plan:
    """What denoising will do to one run. A cut-off of 0 means that side is not filtered."""

    regressors: pd.DataFrame
    kept: Array
    repetition_time: float
    high_pass: float
    low_pass: float

    @property
    def degrees_of_freedom(self) -> int:
        """Those left in the kept frames after filtering, regression and removing the mean."""
        nyquist = 0.5 / self.repetition_time
        band = ((self.low_pass or nyquist) - self.high_pass) / nyquist
        return int(self.kept.sum() * band) - len(self.regressors.columns) - 1


def make_plan(
    name: str,
    table: pd.DataFrame,
    metadata: dict[str, Any],
    repetition_time: float,
    options: Extraction,
) -> Plan:
    """Apply a strategy to a run's confounds table and its sidecar."""
    strategy, nyquist = STRATEGIES[name], 0.5 / repetition_time
    high_pass, low_pass = options.band_pass or (0, strategy.low_pass)
    if high_pass >= nyquist:
        raise InputError(f"band_pass starts above this run's Nyquist frequency, {nyquist:.3g} Hz.")
    names = [*strategy.columns, *options.confounds]
    if strategy.cosines and not high_pass:  # A high-pass filter does their work.
        names += [column for column in table if column.startswith("cosine")]
    if strategy.compcor:
        names += _combined_components(table, metadata)
    columns = {column: _column(table, column) for column in names}
    if strategy.detrends:
        columns["linear_trend"] = pd.Series(np.linspace(-1, 1, len(table)))
    kept = np.ones(len(table), bool) if name == "none" else _kept(table, strategy, options)
    regressors = pd.DataFrame(columns, index=table.index, dtype=float).bfill(limit=1)
    if broken := [each for each in regressors if not np.isfinite(regressors[each][kept]).all()]:
        raise InputError(f"The confounds table has missing values in {listing(broken, 4)}.")
    return Plan(regressors, kept, repetition_time, high_pass, low_pass if low_pass < nyquist else 0)


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    """Return a column, working out the expansions that fMRIPrep wrote only from 1.4."""
    if name in table:
        return pd.to_numeric(table[name], errors="coerce")
    if name.endswith("_power2"):
        return _column(table, name.removesuffix("_power2")) ** 2
    if name.endswith("_derivative1"):
        return _column(table, name.removesuffix("_derivative1")).diff()
    close = difflib.get_close_matches(name, table.columns, 3)
    hint = f" The nearest are {listing(close)}." if close else ""
    raise InputError(f"The confounds table has no column {name!r}.{hint}")


def _combined_components(table: pd.DataFrame, metadata: dict[str, Any]) -> list[str]:
    # Before fMRIPrep 1.4 there is no sidecar, and every component is from the combined mask.
    names = [
        column
        for column in table
        if re.fullmatch(r"a_comp_cor_?\d+", column)
        and metadata.get(column, {}).get("Mask", "combined") == "combined"
    ]
    if not names or (not metadata and len(names) > 6):
        raise InputError(
            "compcor needs a_comp_cor columns, and the confounds' JSON sidecar to tell their masks "
            "apart. Fetch the sidecar or choose another strategy."
        )
    return names


def _kept(table: pd.DataFrame, strategy: Strategy, options: Extraction) -> Array:
    steady = ~table.filter(like="non_steady_state_outlier").fillna(0).to_numpy(bool).any(axis=1)
    if not strategy.scrubs:
        return np.asarray(steady)
    moved = _column(table, "framewise_displacement") > options.fd_threshold
    moved |= _column(table, "std_dvars") > options.dvars_threshold
    stretch = moved.cumsum()
    long_enough = (~moved).groupby(stretch).transform("sum") >= SHORTEST_STRETCH
    return np.asarray(steady & ~moved & long_enough)
