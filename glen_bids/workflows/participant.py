"""The participant level: from fMRIPrep's runs to a matrix for each person."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glen_bids import __version__, names
from glen_bids.atlas.regions import Atlas
from glen_bids.connectome.strategies import GLOBAL_SIGNAL
from glen_bids.errors import InputError, listing
from glen_bids.options.data import STRATEGIES, AtlasOptions, Extraction, Limits, Selection
from glen_bids.options.schema import Options
from glen_bids.readers import atlases, fmriprep
from glen_bids.readers.fmriprep import Run
from glen_bids.readers.label_images import table_beside
from glen_bids.workers import Workers
from glen_bids.workflows.lineage import check_same_study
from glen_bids.workflows.outcomes import Outcome, outcomes_if_current, save_receipt, times_of
from glen_bids.writers.dataset import check_output, write_root
from glen_bids.writers.files import as_json
from glen_bids.writers.record import Record, digest

if TYPE_CHECKING:
    from glen_bids.workflows.extraction import Job

_THREADS = 4
"""Decompression frees the GIL, so up to this many workers need no processes of their own."""


def run_participant(
    bids_dir: Path, output: Path, values: Mapping[str, Any], workers: Workers
) -> list[Outcome]:
    """Find the runs, check them, and extract each subject's matrices. ``values`` are options."""
    selection, atlas_options = Selection.pick(values), AtlasOptions.pick(values)
    options, limits = Extraction.pick(values), Limits.pick(values)
    strategy = selection.denoise or "simple"
    if strategy not in STRATEGIES:
        raise InputError(f"denoise must be one of {listing(STRATEGIES)}; got {strategy!r}.")
    if selection.global_signal and GLOBAL_SIGNAL not in options.confounds:
        options = replace(options, confounds=(*options.confounds, GLOBAL_SIGNAL))
    atlases.check_options(atlas_options)
    root = fmriprep.find_root(bids_dir.absolute())
    check_output(output, bids_dir, root)
    output = output.absolute()
    subjects = fmriprep.find_subjects(root, selection.participant_label)
    filters = fmriprep.read_filters(selection)
    everyone = replace(selection, participant_label=())
    request = _request(root, filters, atlas_options, everyone, options, limits)
    if (outcomes := outcomes_if_current(output, subjects, request)) is not None:
        return outcomes

    # nilearn takes over a second to load, which a rerun with nothing to do is spared.
    from glen_bids.workflows.extraction import Job, process_subject

    check_same_study(output, root)
    times = {subject: times_of(_watched(root / subject)) for subject in subjects}
    processes = workers.cores > _THREADS
    query = (root, filters, fmriprep.AROMA if strategy == "ica_aroma" else "preproc")
    indexer = workers if processes else replace(workers, n_jobs=1)
    offered = indexer.map(fmriprep.find_runs, query, subjects, "Indexing", processes)
    if not (every := [run for runs in offered for run in runs]):
        raise _nothing_found(root, subjects[0], *query[1:])

    space, kind, chosen = _choose_space(every, selection.space, atlas_options)
    job = Job(root, output, chosen, strategy, selection.connectivity, options, limits)
    work, ended = {}, {}
    for subject, runs in zip(subjects, offered, strict=True):
        usable, ended[subject] = _usable(runs, space, kind, atlas_options)
        if usable:
            work[subject] = usable
        elif not runs:
            status = "failed" if selection.participant_label else "excluded"
            ended[subject] = [Outcome(subject, status, "no run matches")]
    _check_files(job, [run for runs in work.values() for run in runs])

    notes = write_root(output, chosen, root, renew=True)
    notes += [note for atlas in chosen for note in atlas.notes]
    done = workers.map(process_subject, job, list(work.values()), "Subjects", processes)
    for subject, own in zip(work, done, strict=True):
        ended[subject] += [replace(each, notes=(*notes, *each.notes)) for each in own]

    shared = ["dataset", *(names.build({"tpl": space, "atlas": each.name}) for each in chosen)]
    for subject in subjects:
        read = [path for run in work.get(subject, []) for path in run.sidecars]
        read += [path.absolute() for atlas in chosen for path in atlas.files]
        basis = {"request": request, "space": space, "inputs": times_of(read) | times[subject]}
        records = [Record(output, name) for name in (subject, *shared)]
        save_receipt(output, basis, ended[subject], records)
    return [outcome for own in ended.values() for outcome in own]


def _request(root: Path, filters: dict[str, Any], atlas: AtlasOptions, *others: Options) -> str:
    """Digest all that was asked for, with the files that the asking leads to."""
    images = [Path(spec).absolute() for spec in atlas.atlas if atlases.is_file(spec)]
    asked = {
        "version": __version__,
        "root": root,
        "filters": filters,
        "options": [group.record() for group in (atlas, *others)],
        "atlases": [(path, atlas.atlas_labels or table_beside(path)) for path in images],
        "inherited": sorted(root.glob("*bold.json")),
    }
    return digest(as_json(asked))


def _watched(subject: Path) -> list[Path]:
    folders = fmriprep.functional_folders(subject)
    return [subject, *subject.glob("ses-*"), *folders, *fmriprep.functional_files(subject)]


def _usable(
    runs: list[Run], space: str, kind: str, options: AtlasOptions
) -> tuple[list[Run], list[Outcome]]:
    """Take one image of each run in the atlases' space and cohort, and fail those with none."""
    stated = [atlases.stated_space(spec, options) for spec in options.atlas]
    cohorts = sorted({each["cohort"] for each in stated if "cohort" in each})
    fitting = [
        run
        for run in runs
        if all(names.matches(run.entities, {"cohort": [each]}) for each in cohorts)
    ]
    usable = fmriprep.one_of_each(fitting, space, kind)[0]
    lacking = sorted({run.name for run in runs} - {run.name for run in usable})
    where = ":cohort-".join([space, *cohorts])
    return usable, [
        Outcome(name, "failed", f"no {kind} data in the space {where}") for name in lacking
    ]


def _check_files(job: Job, runs: list[Run]) -> None:
    """Stop before anything is written if no run can be used, listing every gap at once."""
    gaps = [(run, fmriprep.gaps(run, job.needs_confounds)) for run in runs]
    if not runs:
        raise InputError(
            "No run is in the atlas's cohort. Check --atlas-space against their names."
        )
    if all(found and not job.outputs(run)[0].mark.exists() for run, found in gaps):
        lines = "".join(f"\n  {run.name}: {gap}" for run, found in gaps for gap in found)
        raise InputError(f"No run has all its files:{lines}")


def _choose_space(
    runs: list[Run], asked: str | None, options: AtlasOptions
) -> tuple[str, str, list[Atlas]]:
    """Take the first space and format on offer in which every atlas can be used."""
    offered = fmriprep.spaces_by_preference(runs)
    spaces = listing(dict.fromkeys(space for space, _ in offered)) or "no standard space"
    problems = []
    for space, kind in offered:
        if asked and not names.same_template(asked, space):
            continue
        try:
            specs = dict.fromkeys(options.atlas or [atlases.DEFAULT])
            chosen = [atlases.load_atlas(spec, options, space, kind) for spec in specs]
        except atlases.WrongSpaceError as error:
            problems.append(str(error))
            continue
        if len({each.name for each in chosen}) < len(chosen):
            raise InputError("Two of the atlases would have the same name. Rename one's file.")
        return space, kind, chosen
    problem = problems[0] if problems else f"No run is in the space {asked or 'of the atlas'}."
    raise InputError(f"{problem} The runs are in: {spaces}.")


def _nothing_found(root: Path, subject: str, filters: dict[str, Any], desc: str) -> InputError:
    present = fmriprep.find_runs((root, {}, desc), subject)
    if not present and desc == fmriprep.AROMA:
        return InputError(
            f"ica_aroma needs the desc-{desc} images, and {root} has none. fMRIPrep wrote them "
            "with --use-aroma until 23.0. Choose another strategy."
        )
    runs = listing(dict.fromkeys(run.name for run in present), 6) or "no preprocessed run"
    wanted = listing(f"{key} {listing(values)}" for key, values in filters.items())
    return InputError(f"No run in {root} matches {wanted or 'the request'}. {subject} has {runs}.")
