"""Find each scan's file in a folder, and work out from its path whose it is."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import median

from glen_bids import names
from glen_bids.columns import natural
from glen_bids.errors import InputError, listing
from glen_bids.readers.array_files import BINARY
from glen_bids.readers.matrix_files import TEXT
from glen_bids.readers.text import WORKBOOKS

Span = tuple[int, int]
Key = tuple[str, ...]

_PASSED_OVER = (".", "~", "__macosx", "readme", "participants")
_SUBJECT = re.compile(r"(?i)(?:^|[_/])sub-(?=([^/]+))")
_REPEAT = re.compile(
    r"(?i)(?:^|[_/])(ses|task|run|dir)-([^_./]+)|(?<![a-z])(ses|run)(?:sion)?[_-]?(\d+)"
)
_KIND_ENTITIES = ("stat", "meas", "desc", "atlas", "seg", "space", "res", "den")


@dataclass(frozen=True)
class ScanFile:
    """A file, and what its path says.

    Attributes
    ----------
    text
        The path from the folder.
    entities
        The session, task, run and direction, where the path has them.
    spans
        Where the path has the id, and then those entities.
    """

    text: str
    person: str
    entities: names.Entities
    spans: tuple[Span, ...]

    def masked(self, mark: str = "*") -> str:
        """Return the path as a pattern, with ``mark`` for the id and '*' for the entities."""
        pieces, end = [], 0
        for span in sorted(self.spans):
            pieces += [
                glob.escape(self.text[end : span[0]]),
                mark if span == self.spans[0] else "*",
            ]
            end = span[1]
        return "".join(pieces) + glob.escape(self.text[end:])

    @property
    def kind(self) -> Key:
        """The words of the file's name that do not say which scan it is."""
        words = re.findall(r"[^\W\d_]+", self.masked().rpartition("/")[2].casefold())
        return tuple(word for word in words if word not in ("ses", "session", "run", "dir"))


def list_files(root: Path, pattern: str | None, ignore: Iterable[Path]) -> list[str]:
    """List the paths, from the folder, of the files at any depth that may hold matrices."""
    skipped, seen, found = {each.resolve() for each in ignore}, set(), []
    names_skipped = {each.name for each in ignore}
    for place, folders, files in os.walk(root, followlinks=True):
        folder = Path(place)
        if folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(
            each for each in folders if not each.casefold().startswith(_PASSED_OVER[:3])
        )
        found += [
            (folder / name).relative_to(root).as_posix()
            for name in files
            if not name.casefold().startswith(_PASSED_OVER)
            and not (name in names_skipped and (folder / name).resolve() in skipped)
        ]
    chosen = sorted((text for text in found if not pattern or _fits(text, pattern)), key=natural)
    for endings in ((*TEXT, *BINARY), ("",) if pattern else WORKBOOKS):
        if files := [text for text in chosen if text.casefold().endswith(endings)]:
            return files
    sought = f"that fits {pattern!r}" if pattern else f"ending in {listing((*TEXT, *BINARY))}"
    raise InputError(
        f"{root} and its subfolders hold no file {sought}, such as sub-01.csv. "
        f"They hold: {listing(found, 4) or 'nothing'}. Name other files with --pattern."
    )


def _fits(text: str, pattern: str) -> bool:
    """Whether a pattern fits a path from any of its folders on."""
    pattern = pattern.replace("**/", "").removeprefix("./")
    parts = text.split("/")
    return fnmatchcase("/".join(parts[-pattern.count("/") - 1 :]), pattern)


def identify(
    files: Sequence[str], ids: Iterable[str], sessions: Iterable[str] = ()
) -> list[ScanFile]:
    """Say whose each file is, leaving out those that are nobody's.

    A BIDS name says so itself. In any other path the ``ids`` of the participants table are looked
    for, and its ``sessions`` too. If none is found, each file's name is taken for its id.
    """
    known = _by_key(ids, "sub")
    labelled = {text: found for text in files if (found := _bids_label(text, known))}
    people = labelled
    if not any(_key(person, "sub") in known for person, _ in labelled.values()):
        people = _search(files, known) or labelled or _by_name(files)
    visits = _by_key(sessions, "ses")
    return [_describe(text, *people[text], visits) for text in files if text in people]


def _tokens(text: str) -> list[tuple[str, Span]]:
    """Split text into words and numbers, without letter case and leading zeros."""
    found = re.finditer(r"[^\W\d_]+|\d+", text)
    return [(each[0].casefold().lstrip("0") or "0", each.span()) for each in found]


def _stem(text: str) -> str:
    suffix = Path(text).suffix
    return text.removesuffix(suffix) if suffix.lower() in (*TEXT, *BINARY, *WORKBOOKS) else text


def _key(value: str, prefix: str) -> Key:
    return tuple(word for word, _ in _tokens(_stem(names.bare(value, prefix)).removesuffix(".0")))


def _by_key(values: Iterable[str], prefix: str) -> dict[Key, list[str]]:
    keys = defaultdict(list)
    for value in dict.fromkeys(values):
        keys[_key(value, prefix)].append(value)
    return {key: found for key, found in keys.items() if key}


def _bids_label(text: str, known: Collection[Key]) -> tuple[str, Span] | None:
    """Return the id after 'sub-'. It ends at an underscore, unless the table's ids do not."""
    if not (found := list(_SUBJECT.finditer(text))):
        return None
    start, rest = found[-1].start(1), found[-1][1]
    ends = [each.start() for each in re.finditer(r"[-_. ]|$", _stem(rest))]
    listed = [end for end in ends if _key(rest[:end], "sub") in known]
    end = max(listed) if listed else len(re.split(r"[_.]", rest)[0])
    return f"sub-{rest[:end]}", (start, start + end)


def _by_name(files: Sequence[str]) -> dict[str, tuple[str, Span]]:
    """Take each file's name for its id, or its whole path where names repeat."""
    unique = len({text.rpartition("/")[2] for text in files}) == len(files)
    spans = {text: (text.rfind("/") + 1 if unique else 0, len(_stem(text))) for text in files}
    return {text: (text[slice(*span)], span) for text, span in spans.items()}


def _stretches(text: str, lengths: Iterable[int]) -> Iterator[tuple[Key, Span, Key]]:
    """Yield each run of a path's tokens that is as long as an id, its span and its neighbours."""
    tokens = _tokens(_stem(text))
    around = ["", *("0" if word.isdigit() else word for word, _ in tokens), ""]
    for length in lengths:
        for k in range(len(tokens) - length + 1):
            run = tokens[k : k + length]
            span = (run[0][1][0], run[-1][1][1])
            depth = str(text.count("/", span[1]))
            yield tuple(word for word, _ in run), span, (around[k], around[k + length + 1], depth)


def _search(files: Sequence[str], known: dict[Key, list[str]]) -> dict[str, tuple[str, Span]]:
    """Find the ids in paths such as Subject003_Condition001, where several numbers may be one.

    The id is at the place, told by its neighbours, where the most files have different ids.
    """
    lengths = sorted({len(key) for key in known})
    stretches = {text: list(_stretches(text, lengths)) for text in files}
    held: dict[Key, list[Key]] = defaultdict(list)
    for found in stretches.values():
        for key, _, place in found:
            if key in known:
                held[place].append(key)
    variety = {place: len(set(keys)) / len(keys) for place, keys in held.items()}
    settled = {place for place, keys in held.items() if len(set(keys)) > 1}
    best = {}
    for text, found in stretches.items():
        # At a place where other files have their ids, this one has too, even if the table lacks it.
        ranked = [
            ((variety[place], key in known, len(key)), key, span)
            for key, span, place in found
            if key in known or (place in settled and any(word.isdigit() for word in key))
        ]
        if ranked:
            rank, key, span = max(ranked)
            if len({other for equal, other, _ in ranked if equal == rank and other in known}) > 1:
                raise InputError(
                    f"{text} holds more than one participant's id. Add a column of file names to "
                    "the participants table, and name it with --id-column."
                )
            written = text[slice(*span)]
            best[text] = (rank[0], known[key][0] if len(known.get(key, ())) == 1 else written, span)
    usual = median([score for score, _, _ in best.values()] or [0])
    return {
        text: (person, span) for text, (score, person, span) in best.items() if score > usual / 4
    }


def _describe(text: str, person: str, span: Span, sessions: dict[Key, list[str]]) -> ScanFile:
    def apart(other: Span) -> bool:
        return all(other[1] <= start or end <= other[0] for start, end in spans)

    entities, spans = {}, [span]
    for found in _REPEAT.finditer(text):
        group = 2 if found[1] else 4
        if apart(found.span(group)):
            entities[found[group - 1].lower()] = found[group]
            spans.append(found.span(group))
    if "ses" not in entities:
        visits = [
            (len(key), sessions[key][0], place)
            for key, place, _ in _stretches(text, {len(key) for key in sessions})
            if key in sessions and apart(place)
        ]
        if len({name for length, name, _ in visits if length == max(visits)[0]}) == 1:
            _, entities["ses"], place = max(visits)
            spans.append(place)
    return ScanFile(text, person, entities, tuple(spans))


def of_one_kind(
    scans: list[ScanFile], root: Path, is_matrix: Callable[[Path], bool]
) -> list[ScanFile]:
    """Keep one file for each scan, all of one kind, or stop and say which patterns would do that.

    Files in the folder itself come before copies in its subfolders, and a square matrix before
    the other files of a scan.
    """
    top = [scan for scan in scans if "/" not in scan.text]
    if 2 * _count(top) >= _count(scans):
        scans = top
    if not (rivals := _rivals(scans)):
        return scans
    choices = dict(filter(None, (_pattern_for(rival, scans) for rival in rivals)))
    squares = [chosen for chosen in choices.values() if is_matrix(root / chosen[0].text)]
    if len(squares) == 1 and len(choices) == len(rivals):
        return squares[0]
    patterns = " or ".join(f"--pattern '{pattern}'" for pattern in list(choices)[:6])
    raise InputError(
        f"{root} holds files of different kinds, or several for the same scan: "
        f"{listing((rival.text for rival in rivals), 4)}. "
        + (f"Repeat the command with {patterns}. " if patterns else "")
        + "If they are repeated scans, tell them apart by ses- or run- in their names, or give the "
        "table a row for each, with a column of file names for --id-column."
    )


def _count(scans: Iterable[ScanFile]) -> int:
    return len({scan.person for scan in scans})


def _rivals(scans: list[ScanFile]) -> list[ScanFile]:
    """Return files that cannot be analysed together, one of each kind; none if all can."""
    by_person = defaultdict(list)
    for scan in scans:
        by_person[scan.person].append(scan)
    for own in by_person.values():
        repeats = Counter(tuple(sorted(scan.entities.items())) for scan in own)
        which, most = repeats.most_common(1)[0]
        if most > 1:
            return [scan for scan in own if tuple(sorted(scan.entities.items())) == which]
        if len(kinds := {scan.kind: scan for scan in own}) > 1:
            return list(kinds.values())
    stated = {
        tuple(map(names.parse(scan.text.rpartition("/")[2]).get, _KIND_ENTITIES)): scan
        for scan in scans
    }
    return list(stated.values()) if len(stated) > 1 else []


def _pattern_for(wanted: ScanFile, scans: list[ScanFile]) -> tuple[str, list[ScanFile]] | None:
    """Return a pattern that chooses files like this one for the most people, and those files."""
    whole, start = wanted.masked(), wanted.text[wanted.spans[0][0]]
    name = whole.rpartition("/")[2]
    narrow = wanted.masked("[0-9]*" if start.isdigit() else f"{start}*").rpartition("/")[2]
    tail = "*" + name.rpartition("*")[2] if "*" in name else name
    found = []
    for pattern in (tail, name, narrow, whole):
        chosen = [scan for scan in scans if _fits(scan.text, pattern)]
        if wanted in chosen and not _rivals(chosen):
            found.append((pattern, chosen))
    most = max(found, key=lambda each: _count(each[1]), default=None)
    return most if most and 2 * _count(most[1]) >= _count(scans) else None
