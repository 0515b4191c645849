"""Write an analysis: its tables, matrices, overlays and report."""

from dataclasses import dataclass
from pathlib import Path

from glen_bids import wording
from glen_bids.analysis import Analysis
from glen_bids.options.data import Reporting
from glen_bids.report import sentences
from glen_bids.writers import tables
from glen_bids.writers.analysis import analysis_files
from glen_bids.writers.dataset import check_output, provenance, write_root
from glen_bids.writers.overlays import overlay_files
from glen_bids.writers.place import Place, identify


@dataclass(frozen=True)
class Saved:
    """Where an analysis was written, and its files."""

    place: Place
    files: list[Path]


def save_analysis(result: Analysis, output: Path, reporting: Reporting) -> Saved:
    """Claim a folder, encode everything, and then put all the files in place together."""
    check_output(output)
    study, settings = result.study, result.settings
    root = study.origin.get("Root", output)
    foreign = root.resolve() != output.resolve()
    if foreign or not study.origin:
        write_root(output, [study.atlas], root if foreign else None)
    term = result.design.term if len(result.terms) else ""
    method = "" if settings.method == "adaptive" else settings.method
    name = reporting.model_name or f"{settings.model} {method}"
    identity = {"analysis": settings.record(), "term": term or None, "study": identify(study)}
    place = Place.claim(output, f"{name} {term}", identity, study.task, study.atlas.name)

    main = place.file("subnetworks.tsv")
    sidecar = {
        "Sources": [f"bids::{main.relative_to(output).as_posix()}"],
        "Settings": settings.record(),
        **provenance(),
    }
    named = tables.result_tables(result)
    named["subnetworks"]["direction_in_words"] = [
        wording.direction(result.design, each.direction) for each in result.subnetworks
    ]
    files = analysis_files(place, result, named, sidecar, sentences.describe(result))
    files |= overlay_files(place, study.atlas, result.significant, result.t, sidecar)
    if not reporting.no_report:
        from glen_bids.report.page import report_files  # Drawing takes a second to load.

        files |= report_files(result, place)
    place.write(files, main)
    return Saved(place, list(files))
