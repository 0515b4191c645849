"""One subject's work at the participant level: each run, then the runs combined."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from glen_bids import __version__, names
from glen_bids.atlas.regions import Atlas
from glen_bids.connectome import placement, quality
from glen_bids.connectome.correlation import combine, correlate
from glen_bids.connectome.denoise import denoise
from glen_bids.connectome.regions import Membership, region_means
from glen_bids.connectome.strategies import GLOBAL_SIGNAL, Plan, make_plan
from glen_bids.errors import InputError
from glen_bids.options.data import Extraction
from glen_bids.readers import fmriprep, images
from glen_bids.readers.fmriprep import Run
from glen_bids.readers.matrix_files import read_matrix
from glen_bids.readers.text import read_json
from glen_bids.report.subject import run_section, subject_page
from glen_bids.writers.dataset import provenance
from glen_bids.writers.files import Files, as_json, commit, sweep
from glen_bids.writers.subject import RunOutputs, matrix_files, with_sidecars


@dataclass(frozen=True)
class Outcome:
    """What became of a run: "done", "current", "excluded" or "failed", and why.

    ``files`` are the time series, matrices and page that it has a part in.
    """

    run: str
    status: str
    reason: str = ""
    files: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Job:
    """What is the same for every subject."""

    root: Path
    output: Path
    atlases: list[Atlas]
    strategy: str
    connectivity: str
    options: Extraction

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that decides a matrix, besides the atlas and the run."""
        record = self.options.record()
        record.pop("bids_filter_file", None)
        return {"denoise": self.strategy, "connectivity": self.connectivity, **record}

    @property
    def needs_confounds(self) -> bool:
        """Whether a run cannot do without its confounds table."""
        return self.strategy != "none" or bool(self.options.confounds)

    def outputs(self, run: Run) -> list[RunOutputs]:
        """Name a run's outputs for each atlas."""
        desc = names.label(self.strategy) + "GSR" * (GLOBAL_SIGNAL in self.options.confounds)
        statistic = names.STATISTICS[self.connectivity]
        return [
            RunOutputs(self.output, run.entities, each, desc, statistic) for each in self.atlases
        ]


def process_subject(job: Job, runs: list[Run]) -> list[Outcome]:
    """Bring one subject's outputs up to date. A bad run costs only that run."""
    subject = f"sub-{runs[0].entities['sub']}"
    outcomes = [_process_run(job, run) for run in runs]
    groups = defaultdict(list)
    for outputs in (each for run in runs for each in job.outputs(run)):
        groups[outputs.combined].append(outputs)
    for path, members in groups.items():
        if [each.matrix for each in members] != [path]:
            _combine(path, members)
    sections = sorted((job.output / subject / "figures").glob("*_bold.html"))
    notes = [f"{each.run}: {each.reason}" for each in outcomes if each.reason]
    page = subject_page(subject, [path.read_text("utf-8") for path in sections], notes)
    commit({(report := job.output / f"{subject}.html"): page.encode()})
    sweep(list((job.output / subject).rglob("*")))
    for k, run in enumerate(runs):
        made = [path for own in job.outputs(run) for path in (own.series, own.matrix, own.combined)]
        outcomes[k] = replace(outcomes[k], files=(*filter(Path.exists, made), report))
    return outcomes


def _process_run(job: Job, run: Run) -> Outcome:
    every = due = job.outputs(run)
    try:
        if gaps := fmriprep.gaps(run, job.needs_confounds):
            if all(_is_current(job, run, each, fetched=False) for each in every):
                return Outcome(run.name, "current")
            raise InputError("; ".join(gaps))
        due = [each for each in every if not _is_current(job, run, each)]
        files = _extract(job, run, due) if due else []
    except (InputError, PermissionError) as error:
        figures = {"status": "failed", "reason": str(error)}
        files = [each.quality_files(figures, provenance()) for each in due]
    for outputs, new in zip(due, files, strict=True):
        commit(new, stale=[*with_sidecars(outputs.combined), *outputs.results])
    verdicts = [read_json(each.mark)["Quality"] for each in every]
    if unused := [each for each in verdicts if each["status"] != "used"]:
        return Outcome(run.name, unused[0]["status"], unused[0]["reason"])
    return Outcome(run.name, "done" if due else "current")


def _fingerprint(job: Job, atlas: Atlas) -> str:
    content = {"version": __version__, "settings": job.settings, "atlas": atlas.checksum}
    return hashlib.sha256(as_json(content)).hexdigest()[:16]


def _stamps(run: Run) -> dict[str, list[int]]:
    present = [path for path in (*run.sources, *run.sidecars) if path.exists()]
    return {path.name: [path.stat().st_size, path.stat().st_mtime_ns] for path in present}


def _is_current(job: Job, run: Run, outputs: RunOutputs, fetched: bool = True) -> bool:
    """Whether the outputs are whole and made from these inputs and settings.

    Inputs that are not ``fetched`` (DataLad has dropped them since) do not outdate anything.
    """
    mark = read_json(outputs.mark)
    stamps, now = mark.get("Inputs", {}), _stamps(run)
    if mark.get("Fingerprint") != _fingerprint(job, outputs.atlas):
        return False
    if not (now == stamps if fetched else all(stamps.get(name) == now[name] for name in now)):
        return False
    if mark["Quality"]["status"] != "used":
        return True
    files = [*outputs.results, *with_sidecars(outputs.coverage), outputs.mark.with_suffix(".tsv")]
    return all(path.exists() for path in files)


def _extract(job: Job, run: Run, due: list[RunOutputs]) -> list[Files]:
    """Compute a run's files for the atlases that are due, in one pass over its image."""
    stamps, bold = _stamps(run), images.open_bold(run)
    table, metadata = images.read_confounds(run, bold.n_frames)
    plan = make_plan(job.strategy, table, metadata, images.repetition_time(run), job.options)
    motion = quality.displacement(table)
    figures = quality.run_figures(plan, motion)
    partial = job.connectivity == "partial"
    reasons = [
        quality.reason_to_exclude(figures, job.options, partial * len(each.atlas.codes))
        for each in due
    ]
    members = [_place(each.atlas, bold) for each in due]
    extracted = [] if all(reasons) else region_means(bold.frames, members, bold.mask, plan.kept)

    files = []
    for k, (outputs, reason) in enumerate(zip(due, reasons, strict=True)):
        sidecar = _sidecar(job, run, outputs.atlas, plan)
        own, data = {"status": "excluded", "reason": reason, **figures}, {}
        if not reason:
            means, coverage = extracted[k]
            signals = denoise(means * bold.scaling[0] + bold.scaling[1], plan)
            matrix = correlate(signals[plan.kept], partial)
            if np.isnan(matrix).all():
                raise InputError(f"{run.images[0]} has no varying signal in the atlas's regions.")
            lost = {
                "n_regions_lost": int(np.isnan(np.diag(matrix)).sum()),
                "mean_coverage": coverage.mean(),
            }
            own = {"status": "used", **figures, **lost}
            data = outputs.data_files(signals, coverage, matrix, sidecar | {"Quality": own})
            section = run_section(
                outputs.matrix.stem, own, bold, members[k], plan, motion, signals, matrix
            )
            data[outputs.page] = section.encode()
        mark = sidecar | {"Fingerprint": _fingerprint(job, outputs.atlas), "Inputs": stamps}
        files.append(data | outputs.quality_files(own, mark))
    return files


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
        "Sources": [f"bids:source:{path.relative_to(job.root).as_posix()}" for path in run.sources],
        "Settings": job.settings,
        "AtlasChecksum": atlas.checksum,
        "RepetitionTime": plan.repetition_time,
        "Regressors": list(plan.regressors),
        "CensoredFrames": np.flatnonzero(~plan.kept),
        "PreprocessedBy": fmriprep.generator(job.root) or None,
        **provenance(),
    }


def _combine(path: Path, members: list[RunOutputs]) -> None:
    """Average the usable runs as they were written, so that a rerun gives the same bytes."""
    used = [each for each in members if read_json(each.mark)["Quality"]["status"] == "used"]
    if not used:
        commit({}, stale=with_sidecars(path))
        return
    sidecars = [read_json(each.matrix.with_suffix(".json")) for each in used]
    runs = [each["Quality"] for each in sidecars]
    frames = [each["n_frames_kept"] for each in runs]
    matrix = combine([read_matrix(each.matrix)[0] for each in used], frames)
    sums = ("n_frames", "n_frames_kept", "seconds_kept", "n_regressors", "degrees_of_freedom")
    figures = {key: sum(each[key] for each in runs) for key in sums}
    for key in ("mean_fd", "mean_coverage"):
        if all(key in each for each in runs):
            figures[key] = np.average([each[key] for each in runs], weights=frames)
    figures["n_regions_lost"] = np.isnan(np.diag(matrix)).sum()
    sources = [f"bids::{each.matrix.relative_to(each.output).as_posix()}" for each in used]
    shared = {key: sidecars[0].get(key) for key in ("Settings", "AtlasChecksum", "PreprocessedBy")}
    sidecar = {"Sources": sources, **shared, "Quality": figures, **provenance()}
    commit(matrix_files(path, matrix, used[0].atlas.names, sidecar))
