"""Tables of region codes, names and coordinates."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from statistics import median_low
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from glen_bids.arrays import Array
from glen_bids.atlas.join import side_of
from glen_bids.atlas.regions import AXES
from glen_bids.columns import MISSING
from glen_bids.errors import InputError, listing
from glen_bids.readers.text import is_number, read_table, read_text, trimmed

_HEADS = {
    "index": ("index", "id", "code", "roi label", "roi id", "label id", "value", "label", "number"),
    "name": ("name", "label", "roi name", "region", "label name", "region name", "roi", "labels"),
    "network": ("network", "network label", "network name", "system", "community", "community yeo"),
    "lobe": ("lobe",),
    "hemi": ("hemi", "hemisphere"),
    "cifti_label": ("cifti label", "label 7network"),
}
"""What each column may be headed, best first."""
_NOT_CODES = {*AXES, "r", "g", "b", "a", "red", "green", "blue", "alpha", "opacity"}
_OTHER_CODES = "codes:"
"""Starts the name of each further column that could hold the codes."""
_BACKGROUND = (
    r"(?i)background|unknown|medial.?wall|clear.?label|un(?:label|defined|assigned|classified)"
    r"|^(?:none|null|bg|air|outside|empty|n/?a|nan|\?+|0|)$"
)


def read_label_table(path: Path) -> pd.DataFrame:
    """Read a BIDS, SPM, FSL, ITK-SNAP, MRtrix or FreeSurfer table, or a list of names or codes.

    The result has ``name``, and where the file has them ``index``, ``network``, ``lobe``,
    ``hemi`` and ``cifti_label``. `fit_table` then checks it against an image.
    """
    header, body = _xml_cells(path) if path.suffix.lower() == ".xml" else _label_cells(path)
    whole = [k for k in body if body[k].str.fullmatch(r"\d{1,9}").all()]
    groups = {
        each: _headed(header, each, body.columns, [])
        for each in _HEADS
        if each not in ("index", "name")
    }
    worded = [k for k in body if not body[k].map(is_number).all() and k not in groups.values()]
    if header:
        codes = [k for k in whole if header[k] not in _NOT_CODES]
    else:  # A code is followed by colours or coordinates, which come in threes or more.
        codes = whole[:1] if len(whole) > 3 or len(body.columns) - len(worded) > 3 else whole
    code = _headed(header, "index", whole, codes[:1])
    _check_codes(body, _headed(header, "index", body.columns, [] if whole else [0]), path)
    # SPM's table has an abbreviation, the name, then the code; most have the name after the code.
    beside = worded[:1] if code is None else [k for k in worded if k > code][:1] or worded[-1:]
    name = _headed(header, "name", [k for k in body if k != code], beside or codes[:1])
    if name is None or (code is None and not header and len(body.columns) > len(worded)):
        raise InputError(f"Every row of {path} needs a whole-number code and a name.")
    table = pd.DataFrame({"name": body[name]})
    for k in codes if code is None else [code, *(k for k in codes if k != code)]:
        head = header[k] if header else f"column {k + 1}"
        table[_OTHER_CODES + head] = body[k].astype(int)
    if code is not None:
        table["index"] = body[code].astype(int)
    for column, k in groups.items():
        if k is not None:
            table[column] = body[k].mask(body[k].str.casefold().isin(MISSING))
    if (blank := (table["name"] == "") & (table.get("index", 1) != 0)).any():
        raise InputError(f"Region {blank.argmax() + 1} of {path} has no name. Give it one.")
    return table


def _check_codes(body: pd.DataFrame, column: int | None, path: Path) -> None:
    """Refuse a column of codes with a spoilt cell, or its rows would be taken in their order."""
    if column is None or column not in body:
        return
    if (good := body[column].str.isdecimal()).mean() > 0.5 and not good.all():
        row = " ".join(body[~good].iloc[0]).strip()
        raise InputError(f"The row {row!r} of {path} needs a whole number as its code.")


def fit_table(table: pd.DataFrame, codes: Array, source: object) -> tuple[pd.DataFrame, list[str]]:
    """Return the regions that a table gives to an image's codes, and notes on how it was read.

    ``codes`` are the image's, in rising order and without 0. ``source`` names the two files for
    messages. A table may leave regions out or list empty ones, but must not be another image's.
    """
    table, notes = _with_index(table, codes, source), []
    table = table.drop(columns=[each for each in table if each.startswith(_OTHER_CODES)])
    zero = table["index"] == 0
    if (zero & ~is_background(table["name"])).any():
        if np.isin(codes, table["index"]).all() or not np.isin(codes, table["index"] + 1).all():
            raise InputError(
                f"{source}: the table gives the code 0 to {table['name'][zero].iloc[0]}, but 0 is "
                "the image's background. Delete that row if it is no region; if the table counts "
                "from 0, add 1 to every code."
            )
        table["index"] += 1
        notes.append("The atlas's table counts from 0 and its image from 1, so 1 was added to it.")
    # MRtrix lists a code again for each other name that FreeSurfer has given the region.
    table = table[table["index"] != 0].drop_duplicates(["index", "name"])
    if (twice := table["index"].duplicated()).any():
        raise InputError(
            f"{source}: the table lists the code {listing(table['index'][twice])} twice."
        )
    present, unnamed = table["index"].isin(codes), np.setdiff1d(codes, table["index"])
    if len(unnamed) and not present.all():
        raise InputError(
            f"{source}: the image holds the codes {listing(unnamed)}, which the table lacks. "
            "Give the image's own table with --atlas-labels."
        )
    if len(unnamed):
        notes.append(
            f"The atlas's table names {len(table)} of its image's {len(codes)} regions; the "
            "others were not used."
        )
    if present.mean() < 0.5:  # A table for many images, such as FreeSurferColorLUT.txt.
        table = table[present]
    return table.reset_index(drop=True), notes


def _with_index(table: pd.DataFrame, codes: Array, source: object) -> pd.DataFrame:
    """Decide which numbers are the image's codes, where a table has none or several columns."""
    if "index" not in table:
        table = _without_background(table)
        if len(table) != len(codes):
            raise InputError(
                f"{source}: the table has {len(table)} names and no codes, and the image has "
                f"{len(codes)} regions. Give each name its code, such as '1 Precentral_L'."
            )
        return table.assign(index=codes)
    offered = {
        head.removeprefix(_OTHER_CODES): set(table[head]) - {0}
        for head in table
        if head.startswith(_OTHER_CODES)
    }
    held = set(codes.tolist())
    if exact := [head for head, own in offered.items() if own == held]:
        return table.assign(index=table[_OTHER_CODES + exact[0]])
    fitting = [head for head, own in offered.items() if own <= held and len(own) >= len(table) - 1]
    sides = [side_of(head) for head in fitting]
    if {"L", "R"} <= set(sides):
        halves = [
            table.assign(index=table[_OTHER_CODES + head], name=table["name"] + f"_{side}")
            for head, side in zip(fitting, sides, strict=True)
            if side
        ]
        return pd.concat(halves).sort_values("index", kind="stable", ignore_index=True)
    if len({frozenset(offered[head]) for head in fitting}) > 1 and not held <= set(table["index"]):
        raise InputError(
            f"{source}: the table has several columns of codes ({listing(fitting)}), each for a "
            "part of the image. Give every region a row of its own, with one code."
        )
    return table.copy()


def is_background(names: pd.Series) -> pd.Series:
    """Mark the names that label tables give to what is no region."""
    return names.str.contains(_BACKGROUND)


def _without_background(table: pd.DataFrame) -> pd.DataFrame:
    if "index" in table:
        return table[(table["index"] != 0) | ~is_background(table["name"])]
    return table[1:] if is_background(table["name"]).iloc[0] else table


def read_names(path: Path) -> list[str]:
    """Read region names in their order, from anything that `read_label_table` reads."""
    table = _without_background(read_label_table(path))
    return list((table.drop_duplicates(["index", "name"]) if "index" in table else table)["name"])


def read_coordinates(path: Path) -> Array:
    """Read (regions, 3) positions: from columns headed x, y, z, or the only three of numbers."""
    rows = _rows(path)
    # A row of dashes under the header gives units, where n/a stands for a lost region.
    filled = [[cell for cell in row if cell.strip("-") and is_number(cell)] for row in rows]
    start = next((k for k, cells in enumerate(filled) if len(cells) >= 2), len(rows))
    body = _frame(rows[start:], "?")
    numeric = [k for k in body if body[k].map(is_number).all() and body[k].any()]
    above = [[set(_words(cell).split()) for cell in row] for row in rows[:start]]
    heads = next((row for row in reversed(above) if set(AXES) <= set().union(*row)), [])
    headed = [[k for k, head in enumerate(heads) if axis in head] for axis in AXES]
    if all(len(each) == 1 for each in headed):
        # R heads no column of row names, so its header is one cell short.
        numeric = [k + max(len(body.columns) - len(heads), 0) for [k] in headed]
    elif len(numeric) > 3 and path.suffix != ".node":
        raise InputError(
            f"{path} has {len(numeric)} columns of numbers. Head three of them x, y, z."
        )
    cells = body.reindex(columns=numeric[:3], fill_value="?")
    if len(numeric) < 3 or cells.empty or not cells.map(is_number).all(axis=None):
        odd = next((row for row in rows[start:] if sum(map(is_number, row)) < 3), None)
        raise InputError(
            f"{path} needs x, y and z in mm on each line"
            + (f"; one line is {' '.join(odd)!r}." if odd else ".")
        )
    return np.asarray(
        cells.replace(",", ".", regex=True).apply(pd.to_numeric, errors="coerce"), float
    )


def _frame(rows: list[list[str]], filler: str) -> pd.DataFrame:
    width = max(map(len, rows), default=0)
    return pd.DataFrame([row + [filler] * (width - len(row)) for row in rows])


def _words(cell: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", cell.casefold()))


def _rows(path: Path) -> list[list[str]]:
    if not (rows := [trimmed(row) for row in read_table(path).rows().values()]):
        raise InputError(f"{path} is empty.")
    return rows


def _plain_code(cell: str) -> str:
    """Write as an integer a whole number that a program saved as 7.0 or 7.000e+00."""
    if not re.fullmatch(r"(?i)\d+([.,]0+|([.,]\d+)?e\+\d\d)", cell):
        return cell
    return str(int(value)) if (value := float(cell.replace(",", "."))).is_integer() else cell


def _label_cells(path: Path) -> tuple[list[str], pd.DataFrame]:
    """Return a label table's header, which is empty if it has none, and its other rows."""
    table = read_table(path)
    rows = [list(map(_plain_code, row)) for row in _rows(path)]
    known = {head for heads in _HEADS.values() for head in heads} | {"names", "regions"}
    coded = [k for k, row in enumerate(rows) if row[0].isdecimal() or row[-1].isdecimal()]
    coded = (
        [k for k, row in enumerate(rows) if any(map(str.isdecimal, row))]
        if table.separator
        else coded
    )
    is_coded = len(coded) > len(rows) / 2
    if is_coded and not table.separator:  # Names such as 'ROI 1' are no codes.
        firsts = [rows[k][0] for k in coded]
        is_coded = any(map(str.isdecimal, firsts)) or len(set(firsts)) == len(firsts)
    if is_coded:
        start = coded[0]
        # What stands above the code 2 and is no header must be the first region, spoilt.
        if start and rows[start][0] == "2" and not known & set(map(_words, rows[start - 1])):
            start -= 1 if len(rows[start - 1]) == len(rows[start]) else 0
    else:
        heads = [k for k, row in enumerate(rows[:5]) if known & set(map(_words, row))]
        spaced = not table.separator
        heads = [k for k in heads if not spaced or known >= set(map(_words, rows[k]))]
        start = heads[0] + 1 if heads else 0
    header = [_words(cell) for cell in rows[start - 1]] if start else []
    rows = rows[start:]
    if not rows:
        raise InputError(f"{path} lists no regions.")
    width = max(map(len, rows))
    if len(header) == width - 1 > 0 and table.separator and all(len(row) == width for row in rows):
        header = ["", *header]  # R heads no column of row names.
    if not is_coded and len(header) < 2 and table.separator != "\t":
        mark = f"{table.separator or ''} "
        rows = [[mark.join(filter(None, row))] for row in rows]
    elif is_coded and not table.separator and len(header) != width:
        rows = _with_whole_names(rows)
    body = _frame(rows, "")
    if not known & set(header) and len(header) != len(body.columns):
        header = []  # It was a title.
    return (header + [""] * len(body.columns) if header else []), body


def _with_whole_names(rows: list[list[str]]) -> list[list[str]]:
    """Join again the names that were split at their spaces, as in '1 Left Frontal Pole'."""
    if not all(row[0].isdecimal() and len(row) > 1 for row in rows):
        return rows
    first_words = {row[0]: row[1] for row in rows}.values()
    distinct = len(set(first_words)) > 0.9 * len(first_words)
    if all(map(is_number, first_words)) or (distinct and len(set(map(len, rows))) == 1):
        return rows
    # Numbers that end most rows are colours, unless they alone tell 'Parcel 1' from 'Parcel 2'.
    counts = [len(list(takewhile(is_number, row[:1:-1]))) for row in rows]
    usual = median_low(counts) if distinct or min(counts) >= 3 else 0
    ends = [len(row) - min(count, usual) for row, count in zip(rows, counts, strict=True)]
    return [[row[0], " ".join(row[1:end]), *row[end:]] for row, end in zip(rows, ends, strict=True)]


def _xml_cells(path: Path) -> tuple[list[str], pd.DataFrame]:
    """Read SPM's layout, where code and name are elements, or FSL's, with an attribute and text."""
    try:
        atlas = ElementTree.fromstring(read_text(path).lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not valid XML: {error}.") from None
    rows = [
        (each.get("index") or each.findtext("index", ""), each.findtext("name") or each.text or "")
        for each in atlas.iter("label")
    ]
    if not rows or not all(code.strip().isdecimal() for code, _ in rows):
        raise InputError(f"{path} needs a <label> with an index and a name for each region.")
    # A probabilistic atlas numbers its volumes from 0, and its label image holds that number + 1.
    first = atlas.findtext("header/type", "").strip().casefold() in (
        "probabilistic",
        "probabalistic",
    )
    offset = 1 if first and min(int(code) for code, _ in rows) == 0 else 0
    cells = [(str(int(code) + offset), name.strip()) for code, name in rows]
    return ["index", "name"], pd.DataFrame(cells)


def _headed(
    header: list[str], column: str, allowed: Iterable[int], otherwise: Sequence[int]
) -> int | None:
    """Return the position of a column by its head, or else the first of ``otherwise``."""
    named = [header.index(head) for head in _HEADS[column] if head in header]
    return next(iter([k for k in named if k in allowed] or otherwise), None)
