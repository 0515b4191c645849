"""One subject's work at the participant level: each run, then the runs combined."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from glen_bids import __version__, names
from glen_bids.arrays import Array
from glen_bids.atlas.regions import Atlas
from glen_bids.connectome import placement, quality
from glen_bids.connectome.correlation import combine, correlate
from glen_bids.connectome.denoise import denoise
from glen_bids.connectome.regions import MIN_COVERAGE, Membership, region_means
from glen_bids.connectome.strategies import GLOBAL_SIGNAL, STRATEGIES, Plan, make_plan
from glen_bids.errors import InputError, listing
from glen_bids.options.data import Extraction, Limits
from glen_bids.readers import fmriprep, images
from glen_bids.readers.fmriprep import Run
from glen_bids.readers.matrix_files import read_matrix
from glen_bids.readers.sources import SOURCE, is_unchanged, stamps_of, state_of
from glen_bids.readers.text import read_json
from glen_bids.report.subject import input_pictures, result_pictures, run_section, subject_page
from glen_bids.workflows.outcomes import Outcome
from glen_bids.writers.dataset import provenance
from glen_bids.writers.files import Files, as_json, sweep
from glen_bids.writers.record import Record, digest
from glen_bids.writers.subject import RunOutputs, with_sidecars
from glen_bids.writers.unrecorded import subject_record

_SUMMED = ("n_frames", "n_frames_kept", "seconds_kept", "n_regressors", "degrees_of_freedom")


@dataclass(frozen=True)
class Job:
    """What is the same for every subject."""

    root: Path
    output: Path
    atlases: list[Atlas]
    strategy: str
    connectivity: str
    options: Extraction
    limits: Limits

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that decides a matrix, besides the atlas and the run."""
        record = self.options.record() | self.limits.record()
        return {"denoise": self.strategy, "connectivity": self.connectivity, **record}

    @property
    def thresholds(self) -> dict[str, float]:
        """The limits on motion in mm, by what a subject's page calls them."""
        limits = {"limit for the mean": self.limits.max_mean_fd}
        if STRATEGIES[self.strategy].scrubs:
            limits["limit for a frame"] = self.options.fd_threshold
        return limits

    @property
    def needs_confounds(self) -> bool:
        """Whether a run cannot do without its confounds table."""
        return self.strategy != "none" or bool(self.options.confounds)

    def outputs(self, run: Run) -> list[RunOutputs]:
        """Name a run's outputs for each atlas."""
        ending = "GSR" if GLOBAL_SIGNAL in self.options.confounds else ""
        desc = names.label(self.strategy) + ending
        statistic = names.STATISTICS[self.connectivity]
        return [
            RunOutputs(self.output, run.entities, each, desc, statistic) for each in self.atlases
        ]


def process_subject(job: Job, runs: list[Run]) -> list[Outcome]:
    """Bring one subject's outputs up to date. A bad run costs only that run."""
    subject = f"sub-{runs[0].entities['sub']}"
    record, outcomes, failures = subject_record(job.output, subject), [], []
    groups = defaultdict(list)
    for k, run in enumerate(runs):
        try:
            outcomes.append(_process_run(job, run, record))
        except InputError as error:  # Its earlier outputs stand, so no section tells of this.
            outcomes.append(Outcome(run.name, "failed", str(error)))
            failures.append(f"{run.name}: {error}")
        for outputs in job.outputs(run):
            groups[outputs.combined].append((k, outputs))
    for path, members in groups.items():
        try:
            if [outputs.matrix for _, outputs in members] != [path]:
                _combine(path, [outputs for _, outputs in members], record)
        except InputError as error:
            first = members[0][0]
            outcomes[first] = Outcome(runs[first].name, "failed", str(error))
    sections = sorted((job.output / subject / "figures").glob(f"{subject}_*_bold.html"))
    page = subject_page(
        subject, [path.read_text("utf-8", "replace") for path in sections], failures
    )
    edited = record.offer({(report := job.output / f"{subject}.html"): page.encode()})
    sweep(list((job.output / subject).rglob("*")))
    for k, run in enumerate(runs):
        made = [path for own in job.outputs(run) for path in (own.series, own.matrix, own.combined)]
        files = (*filter(Path.exists, made), report)
        outcomes[k] = replace(outcomes[k], files=files, notes=(*outcomes[k].notes, *edited))
    return outcomes


def _process_run(job: Job, run: Run, record: Record) -> Outcome:
    every, gaps = job.outputs(run), "; ".join(fmriprep.gaps(run, job.needs_confounds))
    due = [each for each in every if not _is_current(job, run, each, fetched=not gaps)]
    made = [read_json(each.mark) for each in due if each.matrix.exists()]
    if gaps and any(state_of(mark, job.root) != "changed" for mark in made):
        raise InputError(gaps)  # What cannot be made again is not thrown away.
    try:
        if gaps and due:
            raise InputError(gaps)
        files = _extract(job, run, due) if due else []
    except (InputError, PermissionError) as error:
        figures = {"status": "failed", "reason": str(error)}
        files = [
            {each.page: run_section(each, figures, [], {}).encode()}
            | each.quality_files(figures, provenance())
            for each in due
        ]
    for outputs, new in zip(due, files, strict=True):
        record.write(new, stale=[*with_sidecars(outputs.combined), *outputs.results])
    marks = [read_json(each.mark) for each in every]
    notes = tuple(dict.fromkeys(note for mark in marks for note in mark.get("Notes", ())))
    if unused := [mark["Quality"] for mark in marks if mark["Quality"]["status"] != "used"]:
        return Outcome(run.name, unused[0]["status"], unused[0]["reason"], notes=notes)
    return Outcome(run.name, "done" if due else "current", notes=notes)


def _fingerprint(job: Job, atlas: Atlas, version: str = __version__) -> str:
    return digest(as_json({"version": version, "settings": job.settings, "atlas": atlas.checksum}))


def _is_current(job: Job, run: Run, outputs: RunOutputs, fetched: bool) -> bool:
    """Whether the outputs are whole and made from these inputs and settings.

    Where the inputs are not all ``fetched`` (DataLad has dropped them since), neither their
    absence nor a new version outdates anything.
    """
    mark = read_json(outputs.mark)
    version = __version__ if fetched else mark.get("Versions", {}).get("glen_bids")
    if mark.get("Fingerprint") != _fingerprint(job, outputs.atlas, version):
        return False
    stamps, present = mark["Inputs"], [p for p in (*run.sources, *run.sidecars) if p.exists()]
    if fetched and stamps.keys() != {path.name for path in present}:
        return False
    if not all(is_unchanged(path, stamps.get(path.name), fetched) for path in present):
        return False
    files = [outputs.mark.with_suffix(".tsv")]
    if mark["Quality"]["status"] == "used":
        files += [outputs.page, *outputs.results, *with_sidecars(outputs.coverage)]
    return all(path.exists() for path in files)


@dataclass(frozen=True)
class _Scan:
    """A run that has been read, with what is the same for every atlas."""

    run: Run
    bold: images.Bold
    plan: Plan
    motion: Array
    notes: list[str]
    stamps: dict[str, Any]


def _extract(job: Job, run: Run, due: list[RunOutputs]) -> list[Files]:
    """Compute a run's files for the atlases that are due, in one pass over its image."""
    stamps, bold = stamps_of([*run.sources, *run.sidecars]), images.open_bold(run)
    table, metadata = images.read_confounds(run, bold.n_frames)
    plan = make_plan(job.strategy, table, metadata, images.repetition_time(run), job.options)
    members = [_place(each.atlas, bold) for each in due]
    # Coverage is shown even for a run with next to no frames left.
    read = plan.kept if plan.kept.sum() > 2 else np.ones_like(plan.kept)
    extracted = region_means(bold.frames, members, bold.mask, read)

    notes = []
    if bold.header_tr is not None and not np.isclose(bold.header_tr, plan.repetition_time, 0.01):
        notes.append(
            f"The image's header gives a TR of {bold.header_tr:g} s, and its sidecar "
            f"{plan.repetition_time:g} s. The sidecar's was used."
        )
    filled = np.isfinite(np.hstack([means for means, _ in extracted])).any(axis=1)
    if filled.any() and (blank := read & ~filled).any():
        plan = replace(plan, kept=plan.kept & ~blank)
        notes.append(f"Blank volumes were censored: {listing(np.flatnonzero(blank) + 1)}.")
    scan = _Scan(run, bold, plan, quality.displacement(table), notes, stamps)
    return [
        _run_files(job, scan, outputs, own, *found)
        for outputs, own, found in zip(due, members, extracted, strict=True)
    ]


def _run_files(
    job: Job, scan: _Scan, outputs: RunOutputs, members: Membership, means: Array, coverage: Array
) -> Files:
    """Denoise one atlas's (frames, regions) means unless the run is unfit, and encode it all."""
    bold, plan, atlas, partial = scan.bold, scan.plan, outputs.atlas, job.connectivity == "partial"
    figures = quality.run_figures(plan, scan.motion)
    reason = quality.reason_to_exclude(figures, job.limits, len(atlas.codes) if partial else 0)
    lost = coverage < MIN_COVERAGE
    if not reason:
        signals = denoise(means * bold.scaling[0] + bold.scaling[1], plan)
        matrix = correlate(signals[plan.kept], partial)
        if (lost := np.isnan(np.diag(matrix))).all():
            raise InputError(f"{scan.run.images[0]} has no varying signal in the atlas's regions.")
    verdict = {"status": "excluded", "reason": reason} if reason else {"status": "used"}
    figures = verdict | figures | quality.lost_figures(atlas.names, lost)
    figures |= {"mean_coverage": coverage.mean(), "min_coverage": coverage.min()}
    if scan.run.mask:
        figures["mask_overlap"] = quality.mask_overlap(members, bold.mask)

    sidecar = _sidecar(job, scan.run, atlas, plan) | {"Notes": scan.notes or None}
    pictures, files = input_pictures(bold, members, plan, scan.motion, job.thresholds), {}
    if not reason:
        pictures |= result_pictures(means, signals, plan, matrix)
        files = outputs.data_files(signals, coverage, matrix, sidecar | {"Quality": figures})
    files[outputs.page] = run_section(outputs, figures, scan.notes, pictures).encode()
    mark = sidecar | {"Fingerprint": _fingerprint(job, atlas), "Inputs": scan.stamps}
    return files | outputs.quality_files(figures, mark)


def _place(atlas: Atlas, bold: images.Bold) -> Membership:
    if bold.grid:
        members = placement.on_grid(atlas, *bold.grid)
        placement.check_overlap(atlas, members, bold.mask)
        return members
    if bold.vertices:
        return placement.on_vertices(atlas, bold.vertices)
    assert bold.grayordinates is not None
    return placement.on_grayordinates(atlas, bold.grayordinates)


def _sidecar(job: Job, run: Run, atlas: Atlas, plan: Plan) -> dict[str, Any]:
    return {
        "Sources": [SOURCE + path.relative_to(job.root).as_posix() for path in run.sources],
        "Settings": job.settings,
        "AtlasChecksum": atlas.checksum,
        "RepetitionTime": plan.repetition_time,
        "Regressors": list(plan.regressors),
        "CensoredFrames": np.flatnonzero(~plan.kept),
        "PreprocessedBy": fmriprep.generator(job.root) or None,
        **provenance(),
    }


def _combine(path: Path, members: list[RunOutputs], record: Record) -> None:
    """Average the usable runs as they were written, so that a rerun gives the same bytes."""
    used = [each for each in members if each.mark.exists() and each.matrix.exists()]
    sources = [f"bids::{each.matrix.relative_to(each.output).as_posix()}" for each in used]
    if not used:
        record.write({}, stale=with_sidecars(path))
        return
    # A run that is redone takes the combined matrix away, so one that is here is current.
    if path.exists() and read_json(path.with_suffix(".json")).get("Sources") == sources:
        return
    sidecars = [read_json(each.mark) for each in used]
    runs = [each["Quality"] for each in sidecars]
    frames = [each["n_frames_kept"] for each in runs]
    matrix = combine([read_matrix(each.matrix)[0] for each in used], frames)
    figures = {key: sum(each[key] for each in runs) for key in _SUMMED}
    for key in ("mean_fd", "mean_coverage"):
        if all(key in each for each in runs):
            figures[key] = np.average([each[key] for each in runs], weights=frames)
    for key in ("min_coverage", "mask_overlap"):  # One bad run must not hide behind the others.
        if all(key in each for each in runs):
            figures[key] = min(each[key] for each in runs)
    figures |= quality.lost_figures(used[0].atlas.names, np.isnan(np.diag(matrix)))
    made = {key: sidecars[0].get(key) for key in ("Settings", "AtlasChecksum", "PreprocessedBy")}
    sidecar = {"Sources": sources, **made, "Quality": figures, **provenance()}
    record.write(used[0].matrix_files(path, matrix, sidecar))
