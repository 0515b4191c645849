"""Text, JSON and tables of cells, with errors that name the file."""

import csv
import json
import re
import unicodedata
import warnings
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from bs4.dammit import UnicodeDammit

from glen_bids.columns import MISSING
from glen_bids.errors import InputError
from glen_bids.matrices import check_memory

MAX_TEXT_BYTES = 2**30
MAX_WORKBOOK_BYTES = 2**27
MAX_WORKBOOK_CELLS = 10_000_000
WORKBOOKS = (".xlsx", ".xlsm")

_ENCODINGS = ["utf-8", "windows-1252"]
"""Tried in this order where no byte order mark tells the encoding."""
_SAMPLED_LINES = 12
_COVER_LINES = 3
_QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*(?:""[^"]*)*"(?![^\s,;|])')


@dataclass(frozen=True)
class Table:
    """The lines of a table, without comments, by the row numbers that an editor shows.

    ``separator`` is None for runs of spaces. ``sheet`` names the sheet that was read, in a
    workbook that has several.
    """

    lines: dict[int, str]
    separator: str | None
    sheet: str | None = None

    def rows(self) -> dict[int, list[str]]:
        """Return the cells of each row that is not empty."""
        rows = {number: split(line, self.separator) for number, line in self.lines.items()}
        return {number: row for number, row in rows.items() if any(row)}


def require(path: Path) -> None:
    """Refuse a path that leads nowhere."""
    if path.is_symlink() and not path.exists():
        raise InputError(f"{path} is a link to content that is not here. Run: datalad get {path}")
    if not path.exists():
        raise InputError(f"{path} does not exist.")


def read_text(path: Path) -> str:
    """Read a table's text, with one spelling for characters that have several."""
    return normalised(_read(path))


def normalised(text: str) -> str:
    """Turn typographic digits, spaces, accents, minus signs and line ends into the plain ones."""
    plain = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return plain.replace("\r\n", "\n").replace("\r", "\n")


def _read(path: Path) -> str:
    require(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder, and a file is needed.")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is past the limit of 1 GB for a text file.")
    check_memory(3 * path.stat().st_size, f"Reading {path}")
    text = UnicodeDammit(path.read_bytes(), user_encodings=_ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save a table as .csv, .tsv or .xlsx.")
    return text


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object. A file that is absent is empty."""
    if not path.exists():
        return {}
    try:
        content = json.loads(_read(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a JSON object.")
    return content


def read_rows(path: Path) -> list[list[str]]:
    """Read the stripped cells of a text file or workbook, without empty rows and comments."""
    return list(read_table(path).rows().values())


def read_table(path: Path) -> Table:
    """Read a text file, or the sheet at which a workbook opens, and find its separator."""
    if path.suffix.lower() in WORKBOOKS:
        lines, sheet = _read_sheet(path)
        return Table(_without_comments(lines, "\t"), "\t", sheet)
    text = read_text(path)
    if '"' in text:  # A quoted cell may run over several lines.
        text = _QUOTED.sub(lambda cell: cell[0].replace("\n", " "), text)
    lines = {
        number: line
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip(" ") and not line.startswith("sep=")
    }
    if any(len(line) > csv.field_size_limit() * 8 for line in lines.values()):
        raise InputError(f"{path} has a line of over a million characters, so it is no table.")
    separator = _separator(_sample(lines))
    return Table(_without_comments(lines, separator), separator)


def _read_sheet(path: Path) -> tuple[dict[int, str], str | None]:
    """Return a sheet's rows as lines with tabs, and its name if it is one of several.

    It is the sheet at which the workbook opens, unless that is only a cover of a few lines.
    """
    import openpyxl

    require(path)
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise _too_large(path)
        with (
            warnings.catch_warnings(action="ignore"),  # About styles, which are not used.
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            sheet, rows = book.active, _cells_of(book.active, path)
            others = [s for s in book.worksheets if s.sheet_state == "visible" and s is not sheet]
            if len(rows) <= _COVER_LINES:
                tables = [(s, r) for s in others if len(r := _cells_of(s, path)) > _COVER_LINES]
                sheet, rows = tables[0] if len(tables) == 1 else (sheet, rows)
    except InputError, PermissionError:
        raise
    except Exception as error:  # The zip, XML and workbook layers each have errors of their own.
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from None
    width = max(map(len, rows.values()), default=0)
    if width * len(rows) > MAX_WORKBOOK_CELLS:
        raise _too_large(path)
    return {
        number: "\t".join(_quoted(normalised(cell)) for cell in row) + "\t" * (width - len(row))
        for number, row in rows.items()
    }, sheet.title if others else None


def _cells_of(sheet: Any, path: Path) -> dict[int, list[str]]:
    sheet.reset_dimensions()  # Otherwise one stray cell pads every row out to itself.
    rows, n_cells = {}, 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if (n_cells := n_cells + len(values) + 1) > MAX_WORKBOOK_CELLS:
            raise _too_large(path)
        cells = ["" if value is None else " ".join(str(value).split()) for value in values]
        if any(cells):
            rows[number] = trimmed(cells)
    return rows


def _too_large(path: Path) -> InputError:
    return InputError(
        f"{path} is past the limit for a workbook: {MAX_WORKBOOK_BYTES // 2**20} MB unpacked, "
        f"and {MAX_WORKBOOK_CELLS:,} cells. Save its table as .csv."
    )


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if '"' in cell else cell


def _is_remark(line: str) -> bool:
    start = line.lstrip(" ")[:4].casefold()
    return start.startswith("#") and start != "#n/a"


def _sample(lines: dict[int, str]) -> list[str]:
    """Return lines from all over a table, without comments and the content of quoted cells."""
    plain = [line for line in lines.values() if not _is_remark(line)] or list(lines.values())
    chosen = plain[:: max(1, len(plain) // _SAMPLED_LINES)]
    return [_QUOTED.sub("q", line) if '"' in line else line for line in chosen]


def _separator(sample: list[str]) -> str | None:
    """Choose the mark that most lines have, and that gives most of them one number of cells."""

    def agreement(mark: str | None) -> int:
        widths = Counter(line.count(mark) if mark else len(line.split()) - 1 for line in sample)
        return max((count for width, count in widths.items() if width), default=0)

    marks: list[str | None] = [
        mark for mark in "\t;|," if 2 * sum(mark in line for line in sample) >= max(len(sample), 1)
    ]
    if marks == ["\t"] and 2 * agreement("\t") <= len(sample):
        marks.append(None)  # Columns may be lined up with tabs and spaces together.
    return max(marks, key=agreement, default=None)


def _without_comments(lines: dict[int, str], separator: str | None) -> dict[int, str]:
    """Drop lines that start with '#', but not a row of the table's width, such as AFNI's header."""
    remarks = {number: split(line, separator) for number, line in lines.items() if _is_remark(line)}
    if not remarks:
        return lines
    widths = Counter(len(split(line, separator)) for line in _sample(lines))
    width = widths.most_common(1)[0][0]

    def is_row(cells: list[str]) -> bool:
        marked = separator is not None or all(cell.startswith("#") for cell in cells)
        return marked and len(cells) == width and any(cells[1:])

    return {n: line for n, line in lines.items() if n not in remarks or is_row(remarks[n])}


def split(line: str, separator: str | None) -> list[str]:
    """Split a line into stripped cells."""
    if '"' not in line:
        cells = line.split(separator)
    else:
        text = line if separator else line.replace("\t", " ").strip()
        try:
            cells = next(csv.reader([text], delimiter=separator or " ", skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"The line that starts {line[:40]!r} is no row: {error}.") from None
    stripped = [cell.strip() for cell in cells] or [""]
    return [unguarded(cell) for cell in stripped] if "'" in line else stripped


def trimmed(cells: list[str]) -> list[str]:
    """Drop the empty cells at the end of a row."""
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]


def unguarded(cell: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from reading a cell as a formula."""
    return cell[1:] if re.match("'[=+@-]", cell) else cell


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, with a decimal point or comma, or is missing."""
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return cell.casefold() in MISSING
    return True
