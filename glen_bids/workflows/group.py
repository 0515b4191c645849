"""The group level: test a study, and write its tables, overlays and report."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from glen_bids.columns import ID, SCAN_COLUMNS
from glen_bids.inference.analysis import analyse
from glen_bids.inference.results import Result
from glen_bids.options.data import Reporting
from glen_bids.options.inference import Settings
from glen_bids.study import Study
from glen_bids.workers import Workers
from glen_bids.writers import tables
from glen_bids.writers.dataset import provenance, write_root
from glen_bids.writers.overlays import overlay_files
from glen_bids.writers.place import Place, identify


@dataclass(frozen=True)
class Finished:
    """A written analysis."""

    result: Result
    place: Place
    exclusions: pd.DataFrame
    files: list[Path]


def run_group(
    study: Study,
    output: Path,
    settings: Settings,
    reporting: Reporting,
    command: str,
    workers: Workers,
) -> Finished:
    """Analyse a study. Nothing is written until every output has been computed."""
    result = analyse(study.edges, study.table, settings, workers)

    scans = study.table.filter(SCAN_COLUMNS)
    scans = scans if ID in scans else scans.assign(row=range(1, len(scans) + 1))
    dropped = scans.iloc[list(result.design.excluded)].assign(
        reason=list(result.design.excluded.values())
    )
    exclusions = pd.concat([dropped, study.exclusions], ignore_index=True)

    name = f"{settings.model} {settings.method * (settings.method != 'adaptive')}"
    identity = {"analysis": settings.record(), "study": identify(study)}
    root = study.origin.get("Root", output)
    foreign = root.resolve() != output.resolve()
    if foreign or not study.origin:
        write_root(output, [study.atlas], root if foreign else None)
    place = Place.claim(
        output, reporting.model_name or name, identity, study.task, study.atlas.name
    )
    main = place.file("subnetworks.tsv")
    sidecar = {
        "Sources": [f"bids::{main.relative_to(output).as_posix()}"],
        "Settings": result.settings.record(),
        **provenance(),
    }
    summary = {
        **tables.summary_fields(result),
        "Command": command,
        "FisherZ": study.fisher_z,
        "ParticipantSettings": study.origin.get("Settings"),
        "Selection": study.origin.get("Selection"),
        "Regions": study.atlas.names,
        "RegionCodes": study.atlas.codes,
        "Sources": study.sources,
    }
    named = tables.result_tables(result, study.atlas, scans) | {"exclusions": exclusions}
    files = tables.table_files(place, {"subnetworks": named.pop("subnetworks")}, sidecar | summary)
    files |= tables.table_files(place, named, sidecar)
    files |= tables.matrix_files(place, result, study.atlas, sidecar)
    files |= overlay_files(place, study.atlas, result.significant, result.t, sidecar)
    if not reporting.no_report:
        from glen_bids.report.page import group_report

        page, figures = group_report(result, study, exclusions, command)
        files[place.file("report.html")] = page.encode()
        for label, svg in figures.items():
            files[place.folder / "figures" / place.file("figure.svg", desc=label).name] = svg
    place.write(files, main)
    return Finished(result, place, exclusions, list(files))
