"""The columns of a participants table: their usual names, and how their cells are written."""

import re
from collections.abc import Iterable

import pandas as pd

ID, SESSION, RUN, TASK = "participant_id", "session", "run", "task"
MOTION, FRAMES = "mean_fd", "n_frames_kept"
SCAN = "scan"
"""Counts a person's rows, where nothing else tells them apart."""
SCAN_COLUMNS = (ID, SESSION, TASK, RUN, SCAN)
"""Together, those of these columns that a study has name each of its scans."""

MISSING = frozenset({"", "n/a", "na", "nan", "#n/a", "null", ".", "-", "<na>"})
"""What stands for a missing value in a cell, in lower case."""

_SPELLINGS = {
    ID: (
        *("participantid", "participantids", "subjectid", "subjectids", "subjid", "subid"),
        *("participant", "participants", "subject", "subjects", "subj", "sub", "id", "ids"),
        *("patientid", "srcsubjectid", "subjectkey", "scandirid", "eid"),
    ),
    SESSION: ("sessionid", "session", "sessions", "ses"),
    RUN: ("runid", "run"),
    TASK: ("task",),
    MOTION: ("meanfd", "fdmean", "funcmeanfd", "meanframewisedisplacement"),
    FRAMES: (
        *("nframeskept", "frameskept", "keptframes", "nkeptframes", "nvolumeskept", "volumeskept"),
        *(
            "numretainedvolumes",
            "retainedvolumes",
            "nretainedvolumes",
            "retainedframes",
            "framesretained",
        ),
    ),
}


def spellings_of(meaning: str, names: Iterable[object]) -> list[str]:
    """List the names that have a meaning such as `ID`, the most usual first.

    Letter case and punctuation make no difference: 'Subject ID' is 'subject_id'.
    """
    known = _SPELLINGS[meaning]
    plain = {str(name): re.sub(r"[\W_]", "", str(name)).casefold() for name in names}
    found = [name for name in plain if plain[name] in known]
    return sorted(found, key=lambda name: (name != meaning, known.index(plain[name])))


def column_for(meaning: str, names: Iterable[object]) -> str | None:
    """Return the name that most usually has this meaning, or None if there is none."""
    return next(iter(spellings_of(meaning, names)), None)


def with_usual_names(table: pd.DataFrame) -> pd.DataFrame:
    """Rename the columns of motion and of frames kept to `MOTION` and `FRAMES`."""
    return table.rename(columns={column_for(each, table): each for each in (MOTION, FRAMES)})


def scan_names(table: pd.DataFrame) -> list[str]:
    """Name each row by its id, or else its first column, and by what tells its scan apart."""
    names = []
    for row in table.to_dict("records"):
        who = str(row.get(ID, next(iter(row.values()))))
        parts = {key: str(row[key]) for key in SCAN_COLUMNS[1:] if pd.notna(row.get(key))}
        whole = parts.get(SCAN, "").startswith(f"{who}_")  # A run's BIDS name says it all.
        words = [who, *(f"{key} {value}" for key, value in parts.items() if value)]
        names.append(parts[SCAN] if whole else " ".join(words))
    return names


def natural(text: object) -> list[str]:
    """Return a key that sorts 'sub-2' before 'sub-10'."""
    parts = re.split(r"(\d+)", str(text))
    return [*(part.zfill(20) if part.isdigit() else part for part in parts), "", str(text)]


def plain_cells(column: pd.Series) -> pd.Series:
    """Mark what is missing in a column of text, and give its numbers a decimal point.

    Decimal commas and thousands are read only where just one reading fits the whole column.
    """
    missing = MISSING - {"-"} if (column == "+").any() else MISSING
    column = column.mask(column.str.casefold().isin(missing))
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
