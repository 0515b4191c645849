"""Find the preprocessed runs of an fMRIPrep dataset, and the files that go with each."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glen_bids import names
from glen_bids.errors import InputError, listing
from glen_bids.names import ACQUISITION, Entities
from glen_bids.options.data import Selection
from glen_bids.readers.text import read_json, require

FORMATS = {".nii.gz": "volume", ".nii": "volume", ".dtseries.nii": "cifti", ".func.gii": "gifti"}
_PREFERRED_SPACES = ("MNI152NLin6Asym", "MNI152NLin2009cAsym")
AROMA = "smoothAROMAnonaggr"
_ANY, _ABSENT = ("*", "<Query.ANY: 2>"), (None, "<Query.NONE: 1>")
"""How filter files say so, by hand and as fMRIPrep writes them back."""


@dataclass(frozen=True)
class Run:
    """One run in one space. ``images`` holds one file, or a left and a right GIfTI."""

    entities: Entities
    format: str
    images: tuple[Path, ...]
    sidecars: tuple[Path, ...]
    mask: Path | None
    confounds: Path | None

    @property
    def name(self) -> str:
        """The run's acquisition entities, for messages."""
        return names.run_name(self.entities)

    @property
    def sources(self) -> list[Path]:
        """The data files that its outputs are made from."""
        return [*self.images, *filter(None, (self.mask, self.confounds))]


def find_root(bids_dir: Path) -> Path:
    """Return the folder that holds fMRIPrep's subject folders."""
    require(bids_dir)
    nested = sorted(bids_dir.glob("derivatives/*"))
    nested = [each for path in nested for each in (path, path / "fmriprep")]
    for candidates in ([bids_dir / "fmriprep", bids_dir / "derivatives"], nested, [bids_dir]):
        if len(found := [path for path in candidates if _is_preprocessed(path)]) == 1:
            return found[0]
        if found and not _is_preprocessed(bids_dir):
            raise InputError(f"Several fMRIPrep folders were found; name one of {listing(found)}.")
    if any(bids_dir.glob("**/sub-*_bold_space-*_preproc.nii*")):
        raise InputError(f"{bids_dir} is from fMRIPrep before 1.2. Run a newer fMRIPrep.")
    for parent in list(bids_dir.absolute().parents)[:3]:
        if bids_dir.name.startswith(("sub-", "ses-", "func")) and _is_preprocessed(parent):
            raise InputError(f"{bids_dir} is inside the fMRIPrep folder. Give {parent} instead.")
    raise InputError(
        f"{bids_dir} holds no fMRIPrep output (sub-*/func/*_desc-preproc_bold.nii.gz), neither "
        "itself nor under derivatives/. Give the folder that fMRIPrep wrote; it must have run with "
        "--level full, as 'minimal' writes no BOLD in a standard space."
    )


def _subject_folders(root: Path) -> Iterator[str]:
    with os.scandir(root) as entries:
        yield from (
            each.name for each in entries if names.is_folder(each.name, "sub") and each.is_dir()
        )


def functional_folders(subject: Path) -> list[Path]:
    """List a subject's func/ folders: its own and its sessions', but no copy or backup."""
    sessions = [path for path in sorted(subject.glob("ses-*")) if names.is_folder(path.name, "ses")]
    return [path / "func" for path in (subject, *sessions) if (path / "func").is_dir()]


def functional_files(subject: Path) -> list[Path]:
    """List the files in those folders that have a BIDS name, for this subject and session."""
    files = []
    for folder in functional_folders(subject):
        start = re.escape("_".join([subject.name, *folder.parent.relative_to(subject).parts]))
        pattern = re.compile(start + r"(_[a-z]+-[^_\s]+)*_[a-zA-Z0-9]+(\.[a-z0-9]+)+")
        files += sorted(path for path in folder.iterdir() if pattern.fullmatch(path.name))
    return files


def _is_preprocessed(root: Path) -> bool:
    """Look at a few subjects only, so that the size of the dataset does not matter."""
    if not root.is_dir():
        return False
    made_by = generator(root).get("Name", "").casefold()
    if made_by.startswith(("xcp", "glen", "giga", "mriqc")):
        return False
    for number, folder in enumerate(_subject_folders(root)):
        for path in functional_files(root / folder):
            if re.search(rf"(_desc-(preproc|{AROMA})|_space-fs.*)_bold\.", path.name):
                return True
        if number > 50 and "prep" not in made_by:
            break
    return False


def generator(root: Path) -> dict[str, Any]:
    """Return the Name and Version of the program that wrote a dataset, where they are stated."""
    description = read_json(root / "dataset_description.json")
    stated = description.get("GeneratedBy") or description.get("PipelineDescription") or {}
    first = stated[0] if isinstance(stated, list) else stated
    return first if isinstance(first, dict) else {}


def find_subjects(root: Path, labels: tuple[str, ...]) -> list[str]:
    """Return the subject folders that were asked for, or all."""
    if not labels:
        return sorted(_subject_folders(root))
    asked = list(dict.fromkeys(f"sub-{names.bare(label, 'sub')}" for label in labels))
    if absent := [name for name in asked if "/" in name or not (root / name).is_dir()]:
        known = listing(sorted(_subject_folders(root)), 6)
        raise InputError(f"{root} has no {listing(absent)}. It has {known}.")
    return asked


def read_filter_file(path: Path | None) -> dict[str, Any]:
    """Return a filter file's 'bold' entry. Each value is '*', or a list with None for absent."""
    if not path:
        return {}
    require(path)
    content = read_json(path)
    entry = content.get("bold", {k: v for k, v in content.items() if not isinstance(v, dict)})
    if not isinstance(entry, dict):
        raise InputError(f"The 'bold' entry of {path} must be a JSON object.")
    filters: dict[str, Any] = {}
    for key, value in entry.items():
        values = value if isinstance(value, list) else [value]
        # These choose among raw files, and fMRIPrep's output is named without regard to them.
        raw = key in ("datatype", "suffix", "extension", "echo", "part")
        if not raw and "<Query.OPTIONAL: 3>" not in values:
            some = [None if each in _ABSENT else each for each in values]
            filters[key] = "*" if any(each in _ANY for each in values) else some
    return filters


def read_filters(selection: Selection) -> dict[str, Any]:
    """Return a pybids query from the options and the filter file."""
    filters = read_filter_file(selection.bids_filter_file)
    space = names.parse_space(selection.space or "")
    filters |= {key: [space[key]] for key in ("cohort", "res", "den") if key in space}
    for key, prefix, values in (
        ("task", "task", selection.task),
        ("session", "ses", selection.session_label),
    ):
        if values:
            filters[key] = [names.bare(value, prefix) for value in values]
    return filters


def find_runs(query: tuple[Path, dict[str, Any], str], subject: str) -> list[Run]:
    """Index one subject, and list its runs in every space that passes the filters."""
    from bids import BIDSLayout, BIDSLayoutIndexer
    from bids.layout import Query

    root, filters, desc = query
    indexer = BIDSLayoutIndexer(validate=False, index_metadata=False)
    layout = BIDSLayout(
        root / subject, validate=False, config=["bids", "derivatives"], indexer=indexer
    )
    # pybids does not index cohort-, and takes res-2 and res-02 for different things.
    later = {key: filters[key] for key in filters if key in ("cohort", "res", "resolution")}
    asked = {
        {"density": "den"}.get(key, key): (
            Query.ANY if values == "*" else [Query.NONE if v is None else v for v in values]
        )
        for key, values in filters.items()
        if key not in later
    }
    try:
        files = layout.get(**asked, suffix="bold", extension=list(FORMATS))
        found = {Path(each.path): FORMATS[each.entities["extension"]] for each in files}
    except (ValueError, TypeError) as error:
        raise InputError(f"The filter file cannot be used: {error}") from None
    finally:  # pybids leaves its database open.
        layout.session.close()
        layout.connection_manager.engine.dispose()
    own, runs = {path: names.parse(path.name) for path in functional_files(root / subject)}, []
    for indexed, kind in found.items():
        path = root / subject / indexed.relative_to(layout.root)
        if path not in own or not names.matches(entities := own[path], later):
            continue
        wanted = desc if kind == "volume" or desc == AROMA else None
        if entities.get("desc", wanted if wanted is None else "") not in (wanted, desc):
            continue
        # A single echo is never the combined run, and the right hemisphere goes with the left.
        skipped = entities.get("hemi") == "R" or entities.get("part", "mag") != "mag"
        if not skipped and not ("echo" in entities and "space" not in entities):
            runs.append(_gather(root, path, kind, own))
    return runs


def _gather(root: Path, path: Path, kind: str, files: dict[Path, Entities]) -> Run:
    """Name a run's companions exactly, never by resemblance."""
    entities = files[path]

    def first(pattern: str, *keys: str) -> Path | None:
        fitting = [
            other
            for other, theirs in files.items()
            if re.search(pattern, other.name)
            and all(theirs.get(key) == entities.get(key) for key in keys)
        ]
        return min(fitting, key=lambda other: len(files[other].keys() - entities), default=None)

    # Multi-echo runs share one table, which some versions named after the first echo.
    table, run = r"_desc-confounds_(timeseries|regressors)\.tsv$", ACQUISITION[:-2]
    confounds = first(table, *ACQUISITION) or first(table, *run)
    mask = first(r"_desc-brain_mask\.nii(\.gz)?$", *ACQUISITION, "space", "cohort", "res")
    right = [path.with_name(path.name.replace("hemi-L", "hemi-R"))] if kind == "gifti" else []
    stem = path.name.split(".")[0]
    sidecars = [path.with_name(stem + ending) for ending in (".json", ".dtseries.json")]
    sidecars += filter(None, [first(r"_desc-preproc_bold\.json$", *ACQUISITION)])
    sidecars = list(dict.fromkeys([*sidecars, *_inherited(root, path, entities)]))
    own = {key: value for key, value in entities.items() if key not in ("desc", "hemi")}
    return Run(
        own, kind, (path, *right), tuple(sidecars), mask if kind == "volume" else None, confounds
    )


def _inherited(root: Path, path: Path, entities: Entities) -> list[Path]:
    """List the sidecars that apply to an image by BIDS's inheritance, the closest first."""
    return [
        sidecar
        for folder in path.parents[: len(path.relative_to(root).parts)]
        for sidecar in sorted(folder.glob("*bold.json"), key=lambda each: -len(each.name))
        if re.fullmatch(r"([a-z]+-[^_]+_)*bold\.json", sidecar.name)
        and names.parse(sidecar.name).items() <= entities.items()
    ]


def spaces_by_preference(runs: list[Run]) -> list[tuple[str, str]]:
    """List the (space, format) pairs on offer: first those that AAL suits best."""
    offered = {(run.entities["space"], run.format) for run in runs if "space" in run.entities}
    rank = {space: k for k, space in enumerate(_PREFERRED_SPACES)}
    return sorted(offered, key=lambda pair: (rank.get(pair[0], len(rank)), pair))


def one_of_each(runs: list[Run], space: str, kind: str) -> tuple[list[Run], list[str]]:
    """Choose one resolution of each run in a space. Also name the runs that are not in it."""

    def preference(run: Run) -> tuple[bool, str, int, str]:
        grid = run.entities.get("res", run.entities.get("den", ""))
        return grid not in ("2", "02", "91k"), grid, len(run.entities), run.images[0].name

    chosen: dict[str, Run] = {}
    for run in sorted(runs, key=preference):
        if (run.entities.get("space"), run.format) == (space, kind):
            chosen.setdefault(run.name, run)
    lacking = {run.name for run in runs} - set(chosen)
    return [chosen[name] for name in sorted(chosen)], sorted(lacking)


def gaps(run: Run, needs_confounds: bool) -> list[str]:
    """Say which of a run's files are missing."""
    found = []
    if needs_confounds and not run.confounds:
        found.append(
            f"no confounds table ({run.name}_desc-confounds_timeseries.tsv) lies beside it"
        )
    for path in run.sources:
        try:
            require(path)
        except InputError as error:
            found.append(str(error))
    return found
