"""Tables of region codes, names and coordinates."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from glen_bids.arrays import Array
from glen_bids.atlas.regions import AXES
from glen_bids.errors import InputError, listing
from glen_bids.readers.text import is_number, read_rows, read_text

_CODE_NAMES = ("index", "id", "code", "roi label", "value", "label")
_NAME_NAMES = ("name", "label", "roi name", "region", "label_name")


def read_label_table(path: Path) -> pd.DataFrame:
    """Read ``index``, ``name`` and perhaps ``network`` from BIDS, SPM, FSL or FreeSurfer tables."""
    rows = _xml_rows(path) if path.suffix.lower() == ".xml" else read_rows(path)
    rows = [[re.sub(r"^(\d+)\.0+$", r"\1", cell) for cell in row] for row in rows]
    whole = [[bool(re.fullmatch(r"\d+", cell)) for cell in row] for row in rows]
    start = next((k for k, row in enumerate(whole) if any(row) and len(row) > 1), None)
    if start is None:
        raise InputError(
            f"{path} needs a code and a name for each region, such as '1 Precentral_L'."
        )
    header = [cell.casefold() for cell in rows[start - 1]] if start else []
    body = _frame(rows[start:])
    numeric = [k for k in body if body[k].str.fullmatch(r"\d+").all()]
    worded = [k for k in body if body[k].notna().all() and k not in numeric]
    code = _column(header, _CODE_NAMES, numeric, numeric[:1])
    # SPM's table has an abbreviation, the name, then the code; most have the name after the code.
    beside = [k for k in worded if code is not None and k > code][:1] or worded[-1:]
    name = _column(header, _NAME_NAMES, [k for k in body if k != code], beside)
    if code is None or name is None or not body[name].fillna("").astype(bool).all():
        raise InputError(f"Every row of {path} needs a whole-number code and a name.")
    table = pd.DataFrame({"index": body[code].astype(int), "name": body[name]})
    if (network := _column(header, ("network", "lobe", "network_label"), worded, [])) is not None:
        table["network"] = body[network]
    if table["index"].duplicated().any():
        twice = listing(table["index"][table["index"].duplicated()])
        raise InputError(f"{path} lists the code {twice} twice.")
    return table[table["index"] != 0].reset_index(drop=True)


def read_names(path: Path) -> list[str]:
    """Read region names: one a line, or a table of codes and names."""
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    if path.suffix.lower() == ".xml" or all(re.match(r"\d+[\s,;]", line) for line in lines[1:]):
        return list(read_label_table(path)["name"])
    return lines


def read_coordinates(path: Path) -> Array:
    """Read x, y and z: from columns with those names, or the first three that hold numbers."""
    rows = read_rows(path)
    start = next((k for k, row in enumerate(rows) if sum(map(is_number, row)) >= 3), len(rows))
    header = [cell.casefold() for cell in rows[start - 1]] if start else []
    body = _frame(rows[start:]).fillna("?")
    numeric = [k for k in body if body[k].map(is_number).all() and body[k].any()]
    if set(AXES) <= set(header):
        numeric = [header.index(axis) for axis in AXES if header.index(axis) in numeric]
    elif len(numeric) > 3 and path.suffix != ".node":
        raise InputError(
            f"{path} has {len(numeric)} columns of numbers. Head three of them x, y, z."
        )
    if len(numeric) < 3:
        raise InputError(f"{path} needs x, y and z in mm on each line.")
    cells = body[numeric[:3]].replace(",", ".", regex=True)
    return np.asarray(cells.apply(pd.to_numeric, errors="coerce"), float)


def _frame(rows: list[list[str]]) -> pd.DataFrame:
    return pd.DataFrame([dict(enumerate(row)) for row in rows])


def _xml_rows(path: Path) -> list[list[str]]:
    try:
        labels = list(ElementTree.fromstring(read_text(path).encode()).iter("label"))
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not valid XML: {error}.") from None
    return [[each.findtext("index", ""), each.findtext("name", "")] for each in labels]


def _column(
    header: list[str], names: tuple[str, ...], allowed: list[int], otherwise: list[int]
) -> int | None:
    named = [header.index(name) for name in names if name in header]
    return next(iter([k for k in named if k in allowed] or otherwise), None)
