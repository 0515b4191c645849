"""The columns of a participants table that mean something to the program, however spelled."""

import re
from collections.abc import Iterable

ID, SESSION, RUN, TASK = "participant_id", "session", "run", "task"
MOTION, FRAMES = "mean_fd", "n_frames_kept"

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
        *("numretainedvolumes", "retainedvolumes", "nframes", "numframes", "nvolumes"),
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
