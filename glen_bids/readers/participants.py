"""Participants tables as people save them, and matching their rows to scans."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd

from glen_bids.columns import MISSING
from glen_bids.errors import InputError, listing
from glen_bids.names import bare
from glen_bids.readers.text import read_table, trimmed

ID, SESSION = "participant_id", "session"
_ID_NAMES = ("participantid", "subjectid", "subid", "participant", "subject", "sub", "id")
_SESSION_NAMES = ("sessionid", "session", "ses")
_TITLE_LINES = 30


def read_participants(path: Path) -> pd.DataFrame:
    """Read a table as text cells, indexed by the row numbers that an editor shows.

    Its id column, if it has one, is renamed participant_id.
    """
    rows = read_table(path).rows()
    if len(rows) < 2:
        raise InputError(f"{path} needs a header row and a row for each participant.")
    top = list(rows)[:_TITLE_LINES]
    width = Counter(len(trimmed(row)) for row in rows.values()).most_common(1)[0][0]
    named = [number for number in top if _find(rows[number], _ID_NAMES) is not None]
    first = (named or [number for number in top if len(trimmed(rows[number])) >= width] or top)[0]
    header = trimmed(rows[first])
    body = {number: row for number, row in rows.items() if number > first and row != rows[first]}
    for number, row in body.items():
        if len(trimmed(row)) > len(header) or len(row) < len(header):
            raise InputError(
                f"Row {number} of {path} has {len(row)} cells and the header has {len(header)}. "
                "Look for a stray or missing separator."
            )
    table = pd.DataFrame([row[: len(header)] for row in body.values()], list(body), header, str)
    table = table.loc[:, table.columns != ""]
    if twice := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise InputError(f"{path} has two columns named {listing(twice)}. Rename one.")
    table = table.apply(_clean)
    if (column := _find(list(table.columns), _ID_NAMES)) is not None:
        table = table.rename(columns={column: ID})
        if table[ID].isna().any():
            raise InputError(f"Row {table[ID].isna().idxmax()} of {path} has no {column}.")
    return table.rename(columns={_find(list(table.columns), ("meanfd",)): "mean_fd"})


def _find(columns: list[str], names: tuple[str, ...]) -> str | None:
    plain = {re.sub(r"[\W_]", "", column).casefold(): column for column in columns}
    return next((plain[name] for name in names if name in plain), None)


def _clean(column: pd.Series) -> pd.Series:
    """Mark what is missing, and read decimal commas and thousands where just one reading fits."""
    column = column.mask(column.str.casefold().isin(MISSING))
    known = column.dropna()
    if not known.str.contains("[, ]").any():
        return column
    readings = [
        column.str.replace(f"[{grouping}]", "", regex=True).str.replace(point, ".")
        for grouping, point in ((", ", "."), (". ", ","))
        if known.str.fullmatch(
            rf"[-+]?(\d+|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)([{point}]\d+)?([eE][-+]?\d+)?"
        ).all()
    ]
    return readings[0] if readings and readings[0].equals(readings[-1]) else column


def match(scans: pd.DataFrame, table: pd.DataFrame, path: Path) -> tuple[pd.DataFrame, list[str]]:
    """Give each scan its row of the table. Also list the table's people who have no scan.

    ``scans`` has participant_id, and whatever else is known from the files, such as session and
    mean_fd. The table's own columns take precedence.
    """
    if ID not in table:
        raise InputError(
            f"{path} has no participant_id column to match the matrices by. "
            f"It has: {listing(table.columns)}."
        )
    theirs, ours = _keys(table[ID], scans[ID], "sub")
    absent = sorted(set(table[ID][~theirs.isin(ours)]))
    labels, session = scans[ID], _find(list(table.columns), _SESSION_NAMES)
    if session and SESSION in scans:
        listed, scanned = _keys(table[session].fillna(""), scans[SESSION].astype(str), "ses")
        theirs, ours = theirs + "/" + listed, ours + "/" + scanned
        labels = labels + " session " + scans[SESSION].astype(str)
        table = table.assign(**{session: table[session].astype("category")})
    repeated = theirs.duplicated(keep=False) & theirs.isin(ours)
    if repeated.any() and len(table[repeated].drop_duplicates()) > theirs[repeated].nunique():
        rows = table.index[theirs == theirs[repeated].iloc[0]]
        raise InputError(
            f"Rows {listing(rows)} of {path} are all for {table[ID][rows[0]]}. Keep one row for "
            "each participant, or for each session with a session column and 'ses-' in the "
            "file names."
        )
    if lost := sorted(set(labels[~ours.isin(theirs)])):
        raise InputError(
            f"{path} has no row for {listing(lost)}. Add a row for each, with n/a for what is not "
            "known, or leave their matrices out (--participant-label)."
        )
    rows = table.set_axis(theirs)[~theirs.duplicated().to_numpy()].loc[ours].reset_index(drop=True)
    rows[ID] = scans[ID]
    own = {str(column).casefold() for column in rows}
    return rows.join(scans[[column for column in scans if column not in own]]), absent


def _keys(listed: pd.Series, scanned: pd.Series, prefix: str) -> tuple[pd.Series, pd.Series]:
    """Make ids comparable, forgiving letter case and lost zeros wherever no two then collide."""
    keys = [ids.map(lambda each: bare(each, prefix)).astype(str) for ids in (listed, scanned)]
    for forgive in (str.casefold, lambda key: re.sub(r"^0*(\d+)(\.0)?$", r"\1", key)):
        looser = [ids.map(forgive) for ids in keys]
        if all(new.nunique() == old.nunique() for new, old in zip(looser, keys, strict=True)):
            keys = looser
    return keys[0], keys[1]


def add_sessions(table: pd.DataFrame, root: Path) -> pd.DataFrame:
    """Give a BIDS participants table a row for each session, where sessions files exist."""
    files = sorted(root.glob("sub-*/sub-*_sessions.tsv"))
    if not files or ID not in table or _find(list(table.columns), _SESSION_NAMES):
        return table
    parts = [read_participants(path).assign(**{ID: path.parent.name}) for path in files]
    sessions = pd.concat(parts, ignore_index=True)
    if not table[ID].isin(sessions[ID]).all():
        return table
    shared = [column for column in sessions if column in table and column != ID]
    return table.drop(columns=shared).merge(sessions, on=ID)
