"""What XCP-D and giga_connectome keep beside their matrices: motion, frames and time series."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from glen_bids import names
from glen_bids.arrays import Array
from glen_bids.columns import FRAMES, MOTION
from glen_bids.errors import InputError
from glen_bids.names import ACQUISITION
from glen_bids.readers import fmriprep
from glen_bids.readers.derivatives import Scan
from glen_bids.readers.text import read_json, require

_MEAN_FD = ["mean_fd", "meanFD", "MeanFramewiseDisplacement"]
_TRACE = "framewise_displacement"


def without_hash(name: str) -> str:
    """Drop the hash of its settings that XCP-D's multiverse layout adds to every column."""
    return re.sub(r"_hash-[0-9a-zA-Z+]+$", "", name)


def quality_of(scan: Scan) -> dict[str, float]:
    """Return ``mean_fd`` and ``n_frames_kept`` over a matrix's runs, as far as they are known."""
    files = _siblings(scan)
    rows = [_read(path) for path in _of_runs(scan, files, ("_qc.tsv", "_qc.csv"))]
    sidecars = map(read_json, _of_runs(scan, files, ("_timeseries.json",)))
    motion = [table[key].mean() for table in rows for key in _MEAN_FD if key in table]
    motion += [each[key] for each in sidecars for key in _MEAN_FD if each.get(key) is not None]
    if not motion:
        traces = map(_read, _of_runs(scan, files, ("_motion.tsv",)))
        motion = [table[_TRACE].mean() for table in traces if _TRACE in table]
    frames = [
        table["num_retained_volumes"].sum() for table in rows if "num_retained_volumes" in table
    ]
    if shortened := re.fullmatch(r"(\d+)volumes", scan.entities.get("desc", "")):
        frames = [int(shortened[1])]
    if not frames:
        outliers = map(_read, _of_runs(scan, files, ("_outliers.tsv",)))
        frames = [(table[_TRACE] == 0).sum() for table in outliers if _TRACE in table]
    figures = {MOTION: float(np.mean(motion))} if motion else {}
    return figures | ({FRAMES: int(sum(frames))} if frames else {})


def _siblings(scan: Scan) -> list[Path]:
    subject = scan.path.parents[2 if "ses" in scan.entities else 1]
    return [path for path in fmriprep.functional_files(subject) if path.parent == scan.path.parent]


def _of_runs(scan: Scan, files: list[Path], endings: tuple[str, ...]) -> list[Path]:
    """Pick a matrix's own file of some kind, or else one for each of the runs that it combines."""
    own = names.parse(scan.path.name)
    by_run: dict[str, Path] = {}
    # Only giga_connectome's sidecars have the matrix's desc, which there is the strategy.
    shared = ["hash", "space", "cohort", *(["desc"] if endings[0].endswith(".json") else [])]
    for path in (path for path in files if path.name.endswith(endings)):
        theirs = names.parse(path.name)
        keys = [key for key in ACQUISITION if key in own or key not in ("run", "dir")]
        keys += [key for key in shared if key in own and key in theirs]
        if all(theirs.get(key) == own.get(key) for key in keys):
            by_run.setdefault(names.run_name(theirs), path)
    whole = by_run.get(names.run_name(own))
    return [whole] if whole else list(by_run.values())


def _read(path: Path) -> pd.DataFrame:
    require(path)
    try:
        table = pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",")
    except ValueError as error:
        raise InputError(f"{path} cannot be read as a table: {error}") from None
    return table.rename(columns=without_hash).apply(pd.to_numeric, errors="coerce")


def is_shrunk(root: Path, scan: Scan) -> bool:
    """Whether a matrix is giga_connectome's, which uses nilearn's Ledoit-Wolf estimate."""
    made_by = str(fmriprep.generator(root).get("Name", "")).casefold()
    return made_by.startswith("giga") or "_meas-PearsonCorrelation_desc-denoise" in scan.path.name


def series_of(scan: Scan) -> Path:
    """Return the path of the time series that giga_connectome made a matrix from."""
    name = scan.path.name.replace("_relmat.", "_timeseries.")
    paths = [scan.path.with_name(each) for each in (name, re.sub("_meas-[^_]+", "", name))]
    return paths[0] if paths[0].exists() else paths[1]


def read_series(path: Path) -> Array:
    """Read (frames, regions) signals under a header, without frames that are wholly missing."""
    require(path)
    try:
        return np.asarray(pd.read_csv(path, sep="\t", dtype=float).dropna(how="all"))
    except ValueError as error:
        raise InputError(f"{path} cannot be read as time series: {error}") from None
