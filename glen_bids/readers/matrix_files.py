"""Which variables of a file are its matrices, and which name their regions and people."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from glen_bids.arrays import Array
from glen_bids.atlas.join import join_regions
from glen_bids.columns import ID
from glen_bids.errors import InputError, listing
from glen_bids.readers.array_files import BINARY, read_variables
from glen_bids.readers.grids import Grid, read_text_grid
from glen_bids.readers.scans import square

TEXT = (".csv", ".tsv", ".txt", ".edge", ".1d")

_NAMES = re.compile(r"(?i)(labels?|names?|regions|rois|nodes)$")
_COORDINATES = re.compile(r"(?i)(^|[._])(coords|coordinates|xyz|cog)$")


@dataclass(frozen=True)
class Content:
    """The matrices or time series of a NumPy or MATLAB file, and its other variables.

    ``values`` is one array, or a list with a 2-D array for each scan.
    """

    values: Array | list[Array]
    name: str = ""
    variables: dict[str, Any] = field(default_factory=dict)
    kind: str | None = None

    def vectors(self, length: int) -> dict[str, list[str]]:
        """Return, as text, the variables that have one word or whole number for each of so many."""
        found = {name: _words(value) for name, value in self.variables.items()}
        return {name: words for name, words in found.items() if len(words) == length}

    def names(self, n_nodes: int) -> list[str] | None:
        """Return the regions' names. QSIRecon has some for each atlas, named like its matrices."""
        found = {key: words for key, words in self.vectors(n_nodes).items() if _NAMES.search(key)}
        # Class labels for as many people as there are regions repeat, as names seldom do.
        keys = [key for key, words in found.items() if len(set(words)) > n_nodes / 2]
        keys.sort(key=lambda key: -len(os.path.commonprefix([key, self.name])))  # noqa: RUF071
        return found[keys[0]] if keys else None

    def coordinates(self, n_nodes: int) -> Array | None:
        """Return the regions' (n, 3) positions."""
        for key in filter(_COORDINATES.search, self.variables):
            try:
                points = np.asarray(self.variables[key], float)
            except TypeError, ValueError:
                continue
            if points.shape in ((n_nodes, 3), (3, n_nodes)):
                return points if points.shape[1] == 3 else points.T
        return None


def read_content(path: Path, variable: str | None) -> Content:
    """Read the named array of a file, or the only one that could hold connectivity."""
    variables = read_variables(path)
    if variable in (None, "ROI", "ROI.y") and isinstance(variables.get("ROI.y"), list):
        return _conn_second_level(variables, path)
    arrays = {key: value for key, value in variables.items() if len(_shape(value)) >= 2}
    chosen = [key for key in ([variable] if variable else ["Z", "edges"]) if key in arrays]
    if not chosen and not variable and _are_people(variables, path):
        named = not all(key.startswith("arr_") for key in variables)  # NumPy's names for unnamed.
        return Content(list(variables.values()), variables={ID: list(variables)} if named else {})
    if not chosen and not variable:
        most = max((len(_shape(value)) for value in arrays.values()), default=0)
        likely = [key for key, v in arrays.items() if len(_shape(v)) == most and min(_shape(v)) > 3]
        chosen = likely if len(likely) == 1 else list(arrays) if len(arrays) == 1 else []
    if not chosen:
        held = listing(f"{key} {_shape(value)}" for key, value in arrays.items())
        if not held:
            raise InputError(f"{path} holds no matrices. It has: {listing(variables)}.")
        raise InputError(f"{path} holds {held}. Name the array to read with --variable.")
    name = chosen[0]
    if name == "Z" and "names2" in variables:
        return _conn(arrays[name], variables, path)
    values = arrays[name]
    if _are_offsets(variables.get("offsets"), values):
        values = np.split(values, variables["offsets"][1:-1])
    return Content(values, name, variables)


def read_grid(path: Path, variable: str | None = None) -> Grid:
    """Read the matrix or time series of one scan."""
    if path.suffix.lower() not in BINARY:
        return read_text_grid(path)
    content = read_content(path, variable)
    if len(shape := _shape(content.values)) != 2:
        raise InputError(f"{path} must hold one matrix; it holds an array of shape {shape}.")
    n_rows, n_columns = shape
    points = content.coordinates(n_columns)
    return Grid(
        np.array(content.values),
        content.names(n_columns),
        content.names(n_rows),
        content.coordinates(n_rows) if points is None else points,
        content.kind,
    )


def read_matrix(path: Path, variable: str | None = None) -> tuple[Array, list[str] | None]:
    """Read one (n, n) matrix, and its regions' names if it has them."""
    return square(read_grid(path, variable), str(path))


def _shape(value: Any) -> tuple[int, ...]:
    """Return the shape of an array of numbers or a list of 2-D ones; nothing for anything else."""
    if isinstance(value, list):
        shapes = list(map(_shape, value))
        return (len(value), *shapes[0]) if {len(each) for each in shapes} == {2} else ()
    return value.shape if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" else ()


def _words(value: Any) -> list[str]:
    """Return a vector of words or whole numbers as text; nothing for anything else."""
    if isinstance(value, np.ndarray) and value.size == max(value.shape, default=0):
        value = value.ravel().tolist()
    if not isinstance(value, list):
        return []
    words = []
    for item in value:
        if isinstance(item, bytes):
            words.append(item.decode(errors="replace").strip())
        elif isinstance(item, str):
            words.append(item.strip())
        elif isinstance(item, int | float | np.number) and float(item).is_integer():
            words.append(str(int(item)))
        else:
            return []
    return words


def _are_people(variables: dict[str, Any], path: Path) -> bool:
    """Whether an .npz file has an array for each scan, under names that are numbered like ids."""
    numbered = all(re.search(r"\d", key) and len(_shape(v)) == 2 for key, v in variables.items())
    return path.suffix.lower() == ".npz" and len(variables) > 3 and numbered


def _are_offsets(offsets: Any, values: Array | list[Array]) -> bool:
    """Whether a vector says where each scan starts in time series that lie end to end."""
    if len(_shape(offsets)) != 1 or len(_shape(values)) != 2 or offsets.dtype.kind not in "iu":
        return False
    return len(offsets) > 1 and (offsets[0], offsets[-1]) == (0, len(values))


def _conn(z: Array, variables: dict[str, Any], path: Path) -> Content:
    """Cut CONN's (sources, targets) or (sources, targets, subjects) values down to the sources."""
    sources, targets = (_words(variables.get(key)) for key in ("names", "names2"))
    order = np.arange(len(z))
    if (len(sources), len(targets)) == z.shape[:2] and sources != targets[: len(z)]:
        order = join_regions(targets, sources, f"The targets of {path}", "its sources")
    elif z.shape[1] < len(z):
        raise InputError(f"{path} has {len(z)} sources and only {z.shape[1]} targets.")
    own: dict[str, Any] = {key: variables[key] for key in ("names", "xyz") if key in variables}
    if isinstance(points := own.get("xyz"), list) and len(points) == z.shape[1]:
        own["xyz"] = [points[k] for k in order]
    values = z[:, order] if z.ndim == 2 else list(np.moveaxis(z[:, order], 2, 0))
    return Content(values, "Z", own, "fisher-z")


def _conn_second_level(variables: dict[str, Any], path: Path) -> Content:
    """Read CONN's ROI.mat, where each source has (subjects, targets) values and all the names."""
    sources = variables["ROI.y"]
    if len(_shape(sources)) != 3 or len({each.shape for each in sources}) > 1:
        raise InputError(
            f"{path} holds several conditions, or sources that differ in their targets. Use the "
            "first level's resultsROI files."
        )
    shared = {
        key: variables[f"ROI.{field}"][0]
        for key, field in (("names", "names"), ("names2", "names2"), ("xyz", "xyz2"))
        if isinstance(variables.get(f"ROI.{field}"), list)
    }
    return _conn(np.transpose(sources, (0, 2, 1)), shared, path)
