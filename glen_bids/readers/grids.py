"""A rectangle of numbers in a text file or workbook, with the names on its edges."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glen_bids.arrays import Array
from glen_bids.errors import InputError
from glen_bids.matrices import check_limits
from glen_bids.readers.text import is_number, read_table, split, trimmed

_MAX_TITLES = 30


@dataclass(frozen=True)
class Grid:
    """One scan's matrix or time series, as it was stored.

    Attributes
    ----------
    values
        (rows, columns) numbers.
    columns, rows
        The names along each side, where there are any.
    coordinates, kind
        The regions' (n, 3) positions, and what the values are, where the file says.
    """

    values: Array
    columns: list[str] | None = None
    rows: list[str] | None = None
    coordinates: Array | None = None
    kind: str | None = None


def read_text_grid(path: Path) -> Grid:
    """Read numbers with or without a header and row names. An empty triangle is NaN."""
    table = read_table(path)
    separator = table.separator
    lines = {number: line.rstrip(" ") for number, line in table.lines.items()}
    filled = [number for number, line in lines.items() if line.strip(' \t,;|"')]
    if len(filled) < 2:
        raise InputError(f"{path} holds no matrix.")
    last = split(lines[filled[-1]], separator)
    check_limits(1, min(len(filled), len(last)) - 1, path)
    top = {number: split(lines[number], separator) for number in filled[:2]}
    for number in filled[2:_MAX_TITLES]:
        if not all(map(_is_text, top.values())):
            break
        top[number] = split(lines[number], separator)
    header, start = _header(top, last, len(filled))
    body = {number: line for number, line in lines.items() if number > start}

    sides = None
    if _has_margin(header, [lines[number] for number in filled if number > start], separator):
        body = {number: body[number] for number in filled if number > start}
        parts = {number: _first_cell(line, separator) for number, line in body.items()}
        sides = [name for name, _ in parts.values()]
        body = {number: rest for number, (_, rest) in parts.items()}
        if header and (not header[0] or len(header) >= len(last)):
            header = header[1:]  # R writes no cell above the row names; others do.
    columns = trimmed([cell.lstrip("# ") for cell in header]) if header else None
    values = _numbers(body, separator, path, columns, sides)
    if columns and len(columns) != values.shape[1]:
        raise InputError(
            f"The header of {path} has {len(columns)} names, and its rows {values.shape[1]} values."
        )
    return Grid(values, columns, sides)


def _is_text(cells: list[str]) -> bool:
    """Whether a row is a title or a header, rather than numbers after at most a name."""
    filled = [cell for cell in cells if cell]
    rest = filled[1:] or filled
    return sum(not is_number(cell) for cell in rest) > len(rest) / 3


def _as_float(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _codes(cells: list[str]) -> Array | None:
    """Return the cells as numbers, if they are whole and all differ, as codes of regions do."""
    numbers = np.array(list(map(_as_float, cells)))
    whole = np.isfinite(numbers).all() and not (numbers % 1).any()
    return numbers if whole and len(set(numbers)) == len(cells) > 2 else None


def _header(top: dict[int, list[str]], last: list[str], count: int) -> tuple[list[str] | None, int]:
    """Return the header's cells, if there is one, and the row number after which numbers start."""
    texts = [number for number, cells in top.items() if _is_text(cells)]
    first = next((number for number in top if number not in texts), max(top))
    texts = [number for number in texts if number < first]
    width = max(len(trimmed(last)), len(trimmed(top[first])))
    if wide := [number for number in texts if sum(map(bool, top[number])) >= max(width - 1, 2)]:
        # Of several such rows, one of units or networks repeats itself and the names do not.
        return max((top[number] for number in wide[::-1]), key=lambda row: len(set(row))), wide[-1]
    cells = trimmed(top[first]) or [""]
    cornered = not (cells[0] and is_number(cells[0]))
    codes = _codes(cells[1:])
    if codes is not None and (cornered or _codes(cells) is not None):
        fractions = (np.nan_to_num(list(map(_as_float, last[1:])), posinf=0, neginf=0) % 1).any()
        if (
            fractions
            or (len(codes) > 3 and (np.diff(codes) > 0).all())
            or (count - len(texts) == width + 1)
            or (len(cells) < width)
            or is_number(cells[0]) != is_number(last[0])
        ):
            return top[first], first
    return None, max(texts, default=0)


def _first_cell(line: str, separator: str | None) -> tuple[str, str]:
    """Split a line into its first cell and the rest."""
    if separator:
        cell = re.match(rf' *(?:"(?:[^"]|"")*" *|[^{separator}]*)', line)
    else:
        cell = re.match(r'\s*(?:"[^"]*"|\S*)', line)
    end = cell.end() if cell else 0
    return split(line[:end], separator)[0], line[end + 1 :]


def _has_margin(header: list[str] | None, lines: list[str], separator: str | None) -> bool:
    """Whether the first column names or counts the rows."""
    cells = [_first_cell(line, separator)[0] for line in lines]
    if sum(not is_number(cell) for cell in cells) > len(cells) / 2:
        return not all(re.match(r"[-+(]?\d+\.\d+\b", cell) for cell in cells)  # Values, mistyped.
    width = max(len(trimmed(split(line, separator))) for line in lines[:1] + lines[-1:])
    if (codes := _codes(cells)) is not None:
        above = _codes(trimmed(header)[-len(codes) :]) if header else None
        if len(cells) == width - 1 or (above is not None and set(above) == set(codes)):
            return True
    steps = np.diff(np.nan_to_num(list(map(_as_float, cells)), posinf=0, neginf=0))
    return bool(len(steps) > 3 and steps[0] > 0 and np.allclose(steps, steps[0]))


def _numbers(
    lines: dict[int, str],
    separator: str | None,
    path: Path,
    columns: list[str] | None,
    sides: list[str] | None,
) -> Array:
    """Return the (rows, columns) values of lines that hold only numbers and empty cells."""
    if not any(line.strip() for line in lines.values()):
        raise InputError(f"{path} holds no matrix.")
    if all(line.strip() for line in lines.values()):
        try:
            return np.loadtxt(
                list(lines.values()), delimiter=separator, quotechar='"', comments=None, ndmin=2
            )
        except ValueError:  # Empty cells, decimal commas or a fault: take the slow way.
            pass
    rows = {number: split(line, separator) for number, line in lines.items()}
    width = max(map(len, rows.values()))
    check_limits(1, min(len(rows), width) - 2, path)
    shifted = _is_packed_upper_triangle(rows, path)
    values, filled = np.full((len(rows), width), np.nan), np.zeros((len(rows), width), bool)
    for i, (number, cells) in enumerate(rows.items()):
        place = slice(width - len(cells), None) if shifted else slice(len(cells))
        values[i, place], filled[i, place] = _row(cells, number, path), list(map(bool, cells))
    named = columns or sides
    if named and not filled[:, len(named) :].any() and len(rows) == len(named):
        # With a row for each name, cells that were never written are the empty triangle.
        lacking = max(len(named) - width, 0)
        if not lacking or (lacking == 1 and (shifted or not filled[0].any())):
            padding = (lacking, 0) if shifted else (0, lacking)
            return np.pad(values, [(0, 0), padding], constant_values=np.nan)[:, : len(named)]
    return _without_padding(values, filled, columns, bool(sides), path)


def _row(cells: list[str], number: int, path: Path) -> list[float]:
    values = list(map(_as_float, cells))
    for j in np.flatnonzero(np.isnan(values)):
        if not is_number(cells[j]):
            raise InputError(
                f"Row {number} of {path} holds {cells[j]!r} in place {j + 1}, and needs a number."
            )
    return values


def _is_packed_upper_triangle(rows: dict[int, list[str]], path: Path) -> bool:
    """Whether each row is one cell shorter than the last. Refuse rows of any other odd length."""
    lengths = {number: len(cells) for number, cells in rows.items() if any(cells)}
    steps = set(np.diff(list(lengths.values())).tolist())
    if steps <= {0} or steps in ({1}, {-1}):
        return steps == {-1}
    usual = int(np.median(list(lengths.values())))
    odd = next(number for number, length in lengths.items() if length != usual)
    raise InputError(f"Row {odd} of {path} has {lengths[odd]} values, not {usual}.")


def _without_padding(
    values: Array, filled: Array, columns: list[str] | None, named_rows: bool, path: Path
) -> Array:
    """Drop empty rows and columns, except those that a square matrix needs.

    A lost region is an empty row and column, as are the ends of a triangle without its diagonal.
    """
    used_rows, used_columns = np.flatnonzero(filled.any(axis=1)), np.flatnonzero(filled.any(axis=0))
    if not len(used_rows):
        raise InputError(f"{path} holds no matrix.")
    if values.shape[0] == values.shape[1] > len(used_rows) and not columns:
        return values
    inner = slice(used_columns[0], used_columns[-1] + 1)
    kept = slice(None) if named_rows else used_rows
    tight, shape = values[kept, inner], filled[kept, inner]
    if tight.shape[0] == tight.shape[1]:
        for upper in (False, True):
            triangle = np.tri(len(tight), dtype=bool)
            if np.array_equal(shape, triangle.T if upper else triangle):
                lacking = len(columns) > len(tight) if columns else _lacks_diagonal(tight, path)
                padding = [(0, 1), (1, 0)] if upper else [(1, 0), (0, 1)]
                return np.pad(tight, padding, constant_values=np.nan) if lacking else tight
    if columns and len(columns) <= values.shape[1] and not filled[:, len(columns) :].any():
        return values[kept, : len(columns)]
    block = values[used_rows[0] : used_rows[-1] + 1, inner]
    return block if block.shape[0] == block.shape[1] and not named_rows else tight


def _lacks_diagonal(triangle: Array, path: Path) -> bool:
    """Whether the longest diagonal of a triangle holds edges, and not regions with themselves."""
    diagonal = np.diag(triangle)
    own = diagonal[np.isfinite(diagonal) & (diagonal != 0)]
    sizes = np.abs(np.nan_to_num(triangle, posinf=0))
    # As in a covariance matrix, where no edge passes the geometric mean of its regions' variances.
    bounding = (diagonal > 0).all() and (sizes**2 <= np.outer(diagonal, diagonal) * 1.001).all()
    if np.allclose(own, own[:1], rtol=1e-3) or bounding:
        return False
    if sizes.max() > 5:
        raise InputError(
            f"{path} holds one triangle, and whether that includes the diagonal cannot be told. "
            "Save the whole square, or head its columns with the regions' names."
        )
    return True
