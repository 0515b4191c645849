"""Arrays in text, NumPy and MATLAB files."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from glen_bids.arrays import Array
from glen_bids.errors import InputError, listing
from glen_bids.readers.text import is_number, read_table, require, split

TEXT = (".csv", ".tsv", ".txt", ".edge", ".1d")
BINARY = (".npy", ".npz", ".mat")


def read_variables(path: Path) -> dict[str, Any]:
    """Return the named arrays of a NumPy or MATLAB file. Nothing in it is run as code."""
    require(path)
    try:
        if path.suffix.lower() == ".npy":
            return {path.stem: np.load(path, mmap_mode="r")}
        if path.suffix.lower() == ".npz":
            with np.load(path) as archive:
                return dict(archive)
        from pymatreader import read_mat

        with warnings.catch_warnings(action="ignore"):  # About MATLAB objects, which are not used.
            return {name: value for name, value in read_mat(path).items() if name[:2] != "__"}
    except Exception as error:  # Each format's library has errors of its own for a damaged file.
        if isinstance(error, PermissionError | MemoryError):
            raise
        raise InputError(f"{path} cannot be read as a {path.suffix} file: {error}") from None


def choose_array(variables: dict[str, Any], name: str | None, path: Path) -> Array:
    """Return the named array, or the only one that could hold connectivity."""
    arrays = {
        key: value
        for key, value in variables.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim >= 2
    }
    for known in [name] if name else ["Z", "edges"]:
        if known in arrays:
            return arrays[known]
    most = max((value.ndim for value in arrays.values()), default=0)
    likely = [value for value in arrays.values() if value.ndim == most and min(value.shape) > 3]
    if not name and (len(arrays) == 1 or len(likely) == 1):
        return (likely or list(arrays.values()))[0]
    held = listing(f"{key} {value.shape}" for key, value in arrays.items()) or "no matrices"
    raise InputError(f"{path} holds {held}. Name the array to read with --variable.")


def read_matrix(path: Path, variable: str | None = None) -> tuple[Array, list[str] | None]:
    """Read one matrix, and its regions' names if it has them."""
    if path.suffix.lower() in BINARY:
        return np.array(choose_array(read_variables(path), variable, path)), None
    lines, separator = _table_lines(path)
    last = split(lines[-1], separator)
    first, width = split(lines[0], separator), len(last)
    worded = sum(not is_number(cell) for cell in first[1:]) > len(first) / 3
    header = worded or len(lines) == width + 1 or (len(lines) == width and _are_codes(first, width))
    margin = not is_number(last[0]) or width == len(lines) - header + 1
    body = lines[header:]
    names = first[-(width - margin) :] if header else None
    if margin:
        sides = [split(line[: _first_cell_end(line, separator)], separator)[0] for line in body]
        body = [line[_first_cell_end(line, separator) + 1 :] for line in body]
        if names and sides != names and sorted(sides) == sorted(names):
            body, sides = [body[sides.index(name)] for name in names], names
        names = names or sides
    return _numbers(body, separator, path), names


def _table_lines(path: Path) -> tuple[list[str], str | None]:
    """Return a matrix's lines without titles, blanks and trailing separators, and its separator."""
    table = read_table(path)
    lines = [line.rstrip(" ") for line in table.lines.values() if line.strip(" \t,;")]
    if len(lines) < 2:
        raise InputError(f"{path} holds no matrix.")
    separator = table.separator
    while len(lines) > 2:
        first = split(lines[0], separator)
        if sum(map(bool, first)) > 1 or is_number(first[0]):
            break
        lines = lines[1:]
    # A lower triangle whose other cells are empty ends in separators too, but in more of them.
    trailing = separator and all(line.endswith(separator) for line in lines)
    if trailing and not all(line.endswith(2 * str(separator)) for line in lines[-2:]):
        lines = [line[:-1] for line in lines]
    return lines, separator


def _are_codes(first: list[str], width: int) -> bool:
    """Whether a first row of numbers heads the columns, rather than lacks its diagonal cell."""
    codes = first[-(width - 1) :]
    if len(codes) < width - 1 or not all(cell.isdecimal() for cell in codes):
        return False
    rising = bool((np.diff(list(map(int, codes))) > 0).all())
    return len(first) < width or not is_number(first[0]) or (not first[0] and rising)


def _first_cell_end(line: str, separator: str | None) -> int:
    cell = re.match(rf' *("[^"]*"|[^{separator or " "}]*)', line)
    return cell.end() if cell else 0


def _numbers(lines: list[str], separator: str | None, path: Path) -> Array:
    try:
        return np.loadtxt(lines, delimiter=separator, quotechar='"', comments=None, ndmin=2)
    except ValueError:  # Missing values, decimal commas or a fault: take the slow way.
        pass
    rows = [split(line, separator) for line in lines]
    values = np.full((len(rows), max(map(len, rows))), np.nan)
    lengths = [len(row) for row in rows]
    if lengths not in ([lengths[0]] * len(rows), list(range(1, len(rows) + 1))):
        odd = next(k for k, length in enumerate(lengths) if length != lengths[0])
        raise InputError(f"Row {odd + 1} of {path} has {lengths[odd]} values, not {lengths[0]}.")
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            try:
                values[i, j] = float(cell.replace(",", "."))
            except ValueError:
                if not is_number(cell):
                    raise InputError(
                        f"Row {i + 1}, column {j + 1} of the matrix in {path} holds {cell!r}, "
                        "which is not a number."
                    ) from None
    return values
