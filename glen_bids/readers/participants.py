"""Participants tables as people save them, and the one join of their rows to scans."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from glen_bids.columns import (
    FRAMES,
    ID,
    RUN,
    SCAN,
    SCAN_COLUMNS,
    SESSION,
    TASK,
    column_for,
    natural,
    plain_cells,
    spellings_of,
    with_usual_names,
)
from glen_bids.errors import InputError, listing
from glen_bids.inference.design.variables import find_column, level_key
from glen_bids.names import bare
from glen_bids.readers.text import is_number, read_json, read_table, trimmed

_TITLE_LINES = 30
_PREFIXES = {ID: "sub", SESSION: "ses", TASK: "task", RUN: "run"}


@dataclass(frozen=True)
class Joined:
    """A row of the table for each scan; the table's rows that have none; how they were joined."""

    rows: pd.DataFrame
    absent: pd.DataFrame
    notes: list[str]


def read_participants(path: Path) -> pd.DataFrame:
    """Read a table as text cells, indexed by the row numbers that an editor shows.

    Its id column, if it has one, is renamed participant_id. Columns with ``Levels`` in its JSON
    sidecar are categorical. ``attrs["sheet"]`` names the sheet of a workbook that has several.
    """
    source = read_table(path)
    rows = source.rows()
    if len(rows) < 2:
        raise InputError(f"{path} needs a header row and a row for each participant.")
    first = _header_row(rows, path)
    header = trimmed(rows[first])
    body = {number: row for number, row in rows.items() if number > first and row != rows[first]}
    if not body:
        raise InputError(f"{path} needs a header row and a row for each participant.")
    if source.separator is None and len(header) == 1:  # One column, whose cells may have spaces.
        body = {number: [" ".join(row)] for number, row in body.items()}
    for number, row in body.items():
        if len(trimmed(row)) > len(header) or len(row) < len(header):
            raise InputError(
                f"Row {number} of {path} has {len(row)} cells and the header has {len(header)}. "
                "Look for a stray or missing separator."
            )
    header[0] = header[0].lstrip("# ") or header[0]
    table = pd.DataFrame([row[: len(header)] for row in body.values()], list(body), header, str)
    table = table.loc[:, table.columns != ""]
    if twice := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise InputError(f"{path} has two columns named {listing(twice)}. Rename one.")
    table = _with_levels(table.apply(plain_cells), path.with_suffix(".json"))
    if (column := column_for(ID, table.columns)) and table[column].isna().any():
        raise InputError(f"Row {table[column].isna().idxmax()} of {path} has no {column}.")
    table = with_ids(table)
    table.attrs["sheet"] = source.sheet
    return table


def with_ids(table: pd.DataFrame) -> pd.DataFrame:
    """Give the columns of ids, motion and frames kept their usual names. Ids may be the index."""
    table = table.rename(columns=str)
    if spellings_of(ID, table.index.names):
        table = table.reset_index(drop=set(table.index.names) <= set(table.columns))
    return with_usual_names(table.rename(columns={column_for(ID, table.columns): ID}))


def _header_row(rows: dict[int, list[str]], path: Path) -> int:
    """Return the number of the first row that names an id column, or is as wide as most are."""
    top = list(rows)[:_TITLE_LINES]
    width = Counter(len(trimmed(row)) for row in rows.values()).most_common(1)[0][0]
    wide = [number for number in top if len(trimmed(rows[number])) >= width]
    first = ([number for number in wide if column_for(ID, rows[number])] or wide or top)[0]
    if all(map(is_number, rows[first])):
        raise InputError(
            f"{path} has no header: its {len(rows)} rows hold only numbers, like a design matrix "
            "for NBS. A participants table starts with a row of column names, and has one column "
            "for each variable, with no intercept: for two groups, 'group' above a line such as "
            "'patient' or 'control' for each matrix. Then give --model group."
        )
    return first


def _with_levels(table: pd.DataFrame, sidecar: Path) -> pd.DataFrame:
    """Make a column categorical where the sidecar lists most of its values as levels."""
    for name, entry in read_json(sidecar).items():
        levels = entry.get("Levels") if isinstance(entry, dict) else None
        if name in table and isinstance(levels, dict | list) and not column_for(ID, [name]):
            held = table[name].dropna().unique()
            listed = set(map(level_key, levels))
            if 2 * sum(level_key(each) in listed for each in held) > len(held):
                order = sorted(held, key=lambda each: natural(level_key(each)))
                table[name] = table[name].astype(pd.CategoricalDtype(order))
    return table


def id_columns(table: pd.DataFrame, asked: str | None) -> list[str]:
    """List the columns in which to look for the ids of scans."""
    return [find_column(asked, table)] if asked and table.size else spellings_of(ID, table.columns)


def count_found(ids: Iterable[str], listed: pd.Series) -> int:
    """Count the different ids that a column holds."""
    theirs, ours = _keys(listed, pd.Series(list(ids), dtype=object), "sub")
    return len(set(theirs) & set(ours))


def join_people(
    scans: pd.DataFrame, table: pd.DataFrame, path: object, column: str | None = None
) -> Joined:
    """Give each scan its row of the table: by id where the scans have ids, and else by order.

    ``scans`` has whatever is known from the files, such as participant_id, session and mean_fd.
    The table's own columns take precedence. ``column`` is the one that holds the scans' ids.
    """
    if ID not in scans:
        if len(table) != len(scans):
            raise InputError(
                f"There are {len(scans)} matrices and {len(table)} rows in {path}. The matrices "
                "have no ids, so give one row for each, in the same order."
            )
        note = "The matrices have no ids, so they were matched to the participants' rows by order."
        return Joined(_completed(table.reset_index(drop=True), scans), _absent(table[:0]), [note])

    column = column or ID
    if column not in table:
        raise InputError(
            f"{path} has no participant_id column to match the matrices by. It has: "
            f"{listing(table.columns)}.{_other_column(scans[ID], table)}"
        )
    theirs, ours = _scan_keys(scans, table, column)
    used = theirs.isin(ours).to_numpy()
    repeated = len(table[used].drop_duplicates()) > theirs[used].nunique()
    in_order = theirs[used].tolist() == ours[ours.isin(theirs)].tolist() and not _told_apart(scans)
    if repeated and not in_order:
        _refuse_repeats(table[used], theirs[used], column, path)
    labels = scans[ID].astype(str)
    for meaning in _shared(scans, table):
        labels = labels + f" {meaning} " + scans[meaning].astype(str)
    if lost := sorted(set(labels[~ours.isin(theirs)]), key=natural):
        raise InputError(
            f"{path} has no row for {listing(lost)}. Add a row for each, with n/a for what is not "
            f"known, or leave their matrices out.{_other_column(scans[ID], table)}"
        )
    if repeated:
        rows, notes = table[used], ["Each person's scans were matched to their rows by order."]
    else:
        once = ~theirs.duplicated().to_numpy()
        rows, notes = table[once].iloc[pd.Index(theirs[once]).get_indexer(ours)], []
    rows = rows.reset_index(drop=True)
    if column == ID or ID not in rows:
        rows[ID] = scans[ID]
    for meaning in _shared(scans, table):
        name = column_for(meaning, table.columns)
        known = rows[name].astype(object).fillna(scans[meaning].astype(object))
        rows[name] = known.astype("category") if meaning == SESSION else known
    absent = table[~used].rename(columns={} if ID in table else {column: ID})
    return Joined(_completed(rows, scans), _absent(absent), notes)


def _shared(scans: pd.DataFrame, table: pd.DataFrame) -> list[str]:
    """List what both the files and the table tell a person's scans apart by."""
    return [each for each in (SESSION, TASK, RUN) if each in scans and column_for(each, table)]


def _told_apart(scans: pd.DataFrame) -> bool:
    """Whether files name their sessions or runs, and so are in no order that the user chose."""
    return any(each in scans for each in (SESSION, TASK, RUN))


def _scan_keys(
    scans: pd.DataFrame, table: pd.DataFrame, column: str
) -> tuple[pd.Series, pd.Series]:
    """Return a key for each row and each scan. A row without a session is for any of them."""
    theirs, ours = _keys(table[column], scans[ID], "sub")
    for meaning in _shared(scans, table):
        cells = table[column_for(meaning, table.columns)]
        listed, scanned = _keys(cells, scans[meaning], _PREFIXES[meaning])
        for_any = set(theirs[cells.isna()]) - set(theirs[cells.notna()])
        theirs = theirs.where(theirs.isin(for_any), theirs + "/" + listed)
        ours = ours.where(ours.isin(for_any), ours + "/" + scanned)
    return theirs, ours


def _keys(listed: pd.Series, scanned: pd.Series, prefix: str) -> tuple[pd.Series, pd.Series]:
    """Make ids comparable, forgiving letter case and lost zeros wherever no two then collide."""
    keys = [
        ids.astype(object).fillna("").map(lambda each: bare(each, prefix)).astype(str)
        for ids in (listed, scanned)
    ]
    for forgive in (str.casefold, lambda key: re.sub(r"^0*(\d+)(\.0)?$", r"\1", key)):
        looser = [ids.map(forgive).astype(str) for ids in keys]
        if all(new.nunique() == old.nunique() for new, old in zip(looser, keys, strict=True)):
            keys = looser
    return keys[0], keys[1]


def _other_column(ids: pd.Series, table: pd.DataFrame) -> str:
    """Advise a column that holds more of the ids than the id column does."""
    counts = {name: count_found(ids, table[name]) for name in table}
    best = max(counts, key=counts.__getitem__)
    better = counts[best] > max(counts.get(ID, 0), ids.nunique() / 2)
    advice = f" Its column {best} holds these ids. To match by it, give --id-column {best}."
    return advice if better else ""


def _refuse_repeats(table: pd.DataFrame, keys: pd.Series, column: str, path: object) -> NoReturn:
    different = keys[~table.duplicated().to_numpy()]
    rows = table[(keys == different[different.duplicated()].iloc[0]).to_numpy()]
    raise InputError(
        f"Rows {listing(rows.index)} of {path} are all for {rows[column].iloc[0]}. Keep one row "
        "for each participant, or for each session with a session column. The matrices then need "
        "sessions too, as 'ses-' in file names or a variable session beside the ids, or else "
        "must be in the order of the rows."
    )


def _completed(rows: pd.DataFrame, scans: pd.DataFrame) -> pd.DataFrame:
    """Add what only the scans know, and see to it that each scan has a name of its own."""
    lower = {name: name.casefold() for name in rows if name.casefold() in (SESSION, TASK, RUN)}
    rows = rows.rename(columns={old: new for old, new in lower.items() if new not in rows})
    own = {str(column).casefold() for column in rows}
    rows = rows.join(scans[[column for column in scans if column not in own]])
    if FRAMES in scans:  # Frames that were counted are surer than frames that were typed.
        rows[FRAMES] = scans[FRAMES].where(scans[FRAMES].notna(), rows[FRAMES])
    if (session := column_for(SESSION, rows.columns)) and SESSION not in rows:
        rows[SESSION] = rows[session]
    if ID in rows and rows.filter(SCAN_COLUMNS).duplicated().any():
        rows[SCAN] = rows.groupby(ID).cumcount() + 1
    return rows


def _absent(rows: pd.DataFrame) -> pd.DataFrame:
    """List rows that have no matrix, as exclusions."""
    named = rows.rename(columns={column_for(each, rows.columns): each for each in (SESSION, RUN)})
    scans = named.filter([ID, SESSION, RUN]).astype(object).drop_duplicates()
    if scans.empty:
        return pd.DataFrame(columns=[ID, "reason"], dtype=object)
    return scans.assign(reason="no matrix").reset_index(drop=True)


def add_sessions(table: pd.DataFrame, root: Path) -> pd.DataFrame:
    """Give a BIDS participants table a row for each session, for those with a sessions file."""
    files = sorted(root.glob("sub-*/sub-*_sessions.tsv"))
    if not files or ID not in table or column_for(SESSION, table.columns):
        return table
    parts = [read_participants(path).assign(**{ID: path.parent.name}) for path in files]
    sessions = _with_levels(pd.concat(parts, ignore_index=True), root / "sessions.json")
    people, owners = _keys(table[ID], sessions[ID], "sub")
    joined = table.assign(_key=people).merge(
        sessions.drop(columns=ID).assign(_key=owners), "left", "_key", suffixes=("_person", "")
    )
    # A session's own value comes first; someone without a sessions file keeps the table's.
    alone = ~joined.pop("_key").isin(owners)
    for column in table.columns.intersection(sessions.columns).drop(ID):
        values = np.where(alone, joined.pop(f"{column}_person"), joined[column])
        coded = table[column].dtype == "category"
        joined[column] = pd.Series(values).astype("category" if coded else "str")
    return joined
