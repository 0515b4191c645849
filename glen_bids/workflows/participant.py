"""The participant level: from fMRIPrep's runs to a matrix for each person."""

from dataclasses import replace
from pathlib import Path

from glen_bids.atlas.regions import Atlas
from glen_bids.connectome.strategies import GLOBAL_SIGNAL
from glen_bids.errors import InputError, listing
from glen_bids.options.data import STRATEGIES, AtlasOptions, Extraction, Selection
from glen_bids.readers import atlases, fmriprep
from glen_bids.readers.fmriprep import Run
from glen_bids.workers import Workers
from glen_bids.workflows.extraction import Job, Outcome, process_subject
from glen_bids.writers.dataset import check_output, write_root

_THREADS = 4
"""Decompression frees the GIL, so up to this many workers need no processes of their own."""


def run_participant(
    bids_dir: Path,
    output: Path,
    selection: Selection,
    atlas_options: AtlasOptions,
    options: Extraction,
    workers: Workers,
) -> list[Outcome]:
    """Find the runs, check them, and extract each subject's matrices."""
    strategy = selection.denoise or "simple"
    if strategy not in STRATEGIES:
        raise InputError(f"denoise must be one of {listing(STRATEGIES)}; got {strategy!r}.")
    if selection.global_signal and GLOBAL_SIGNAL not in options.confounds:
        options = replace(options, confounds=(*options.confounds, GLOBAL_SIGNAL))
    root = fmriprep.find_root(bids_dir.absolute())
    check_output(output, bids_dir, root)
    subjects = fmriprep.find_subjects(root, selection.participant_label)
    filters = fmriprep.read_filters(selection, options.bids_filter_file)
    desc = fmriprep.AROMA if strategy == "ica_aroma" else "preproc"
    processes = workers.cores > _THREADS
    indexer = workers if processes else replace(workers, n_jobs=1)
    offered = indexer.map(
        fmriprep.find_runs, (root, filters, desc), subjects, "Indexing", processes
    )
    if not (every := [run for runs in offered for run in runs]):
        raise _nothing_found(root, subjects[0], filters, desc)

    space, kind, chosen = _choose_space(every, selection.space, atlas_options)
    job = Job(root, output.absolute(), chosen, strategy, selection.connectivity, options)
    work, outcomes = [], []
    for subject, runs in zip(subjects, offered, strict=True):
        usable, lacking = fmriprep.one_of_each(runs, space, kind)
        work += [usable] * bool(usable)
        outcomes += [
            Outcome(name, "failed", f"no {kind} data in the space {space}") for name in lacking
        ]
        if not runs:
            status = "failed" if selection.participant_label else "excluded"
            outcomes.append(Outcome(subject, status, "no run matches"))
    gaps = [(run, fmriprep.gaps(run, job.needs_confounds)) for runs in work for run in runs]
    if all(found and not job.outputs(run)[0].mark.exists() for run, found in gaps):
        lines = "".join(f"\n  {run.name}: {gap}" for run, found in gaps for gap in found)
        raise InputError(f"No run has all its files:{lines}")

    write_root(output, chosen, root, renew=True)
    for done in workers.map(process_subject, job, work, "Subjects", processes):
        outcomes += done
    return outcomes


def _choose_space(
    runs: list[Run], asked: str | None, options: AtlasOptions
) -> tuple[str, str, list[Atlas]]:
    """Take the first space and format on offer in which every atlas can be used."""
    offered = fmriprep.spaces_by_preference(runs)
    spaces = listing(dict.fromkeys(space for space, _ in offered)) or "no standard space"
    problems = []
    for space, kind in offered:
        if asked and asked.casefold() != space.casefold():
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


def _nothing_found(root: Path, subject: str, filters: dict[str, object], desc: str) -> InputError:
    present = fmriprep.find_runs((root, {}, desc), subject)
    if not present and desc == fmriprep.AROMA:
        return InputError(
            f"ica_aroma needs the desc-{desc} images, and {root} has none. fMRIPrep wrote them "
            "with --use-aroma until 23.0. Choose another strategy."
        )
    runs = listing(dict.fromkeys(run.name for run in present), 6) or "no preprocessed run"
    wanted = listing(f"{key} {value}" for key, value in filters.items())
    return InputError(f"No run in {root} matches {wanted or 'the request'}. {subject} has {runs}.")
