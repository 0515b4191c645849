"""`glen replicate`: whether a second study finds the first one's subnetworks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from glen_bids.errors import InputError, listing
from glen_bids.inference.followup.replication import compare, confirm_in
from glen_bids.inference.results import Subnetwork
from glen_bids.options.data import AtlasOptions, MatrixOptions
from glen_bids.options.inference import Settings
from glen_bids.readers.analyses import Analysis, read_analysis
from glen_bids.readers.derivatives import has_matrices
from glen_bids.study import Study
from glen_bids.workers import Workers
from glen_bids.workflows import derivatives, studies
from glen_bids.writers.dataset import check_output, provenance, write_root
from glen_bids.writers.files import as_tsv
from glen_bids.writers.place import Place
from glen_bids.writers.record import digest
from glen_bids.writers.tables import table_files


def run_replicate(
    paths: tuple[Path, Path],
    output: Path,
    matrices: Path | None,
    participants: Path | None,
    reading: MatrixOptions,
    workers: Workers,
) -> tuple[dict[str, pd.DataFrame], Place]:
    """Compare two analyses, and with the second's subjects test the first's subnetworks."""
    check_output(output)
    first, second = map(read_analysis, paths)
    regions = second.sidecar["Regions"]
    claimed = _as_in(first, regions, second)
    tables = {"overlap": compare(claimed, second.subnetworks, len(regions))}
    if bool(matrices) != bool(participants):
        raise InputError("A direct test needs both --matrices and --participants.")
    if matrices and participants:
        if "TestedTerm" not in second.sidecar:
            raise InputError(
                f"{second.table} has no model. Make it with glen test or the group level."
            )
        study = _second_study(second, matrices, participants, reading, workers)
        if not all(name.isdigit() for name in study.atlas.names):
            claimed = _as_in(first, study.atlas.names, second)
        elif len(study.atlas.names) != len(regions):
            raise InputError(
                f"{matrices} does not have the {len(regions)} regions of the analyses."
            )
        settings = Settings.pick(second.sidecar["Settings"])
        tables["confirmation"] = confirm_in(claimed, study.edges, study.table, settings, workers)

    sources = [path.absolute().as_uri() for path in (first.table, second.table, matrices) if path]
    write_root(output, [])
    compared = [path.read_bytes() for path in (first.table, second.table)]
    content = b"".join([*compared, *map(as_tsv, tables.values())])
    place = Place.claim(output, "replication", {"data": digest(content)}, None, "")
    files = table_files(place, tables, {"Sources": sources, **provenance()})
    place.write(files, place.file("overlap.tsv"))
    return tables, place


def _as_in(first: Analysis, regions: list[str], second: Analysis) -> list[Subnetwork]:
    """Express the first study's subnetworks in the second's region order and reference group."""
    own = first.sidecar["Regions"]
    order = np.arange(len(own))
    if own != regions:
        if sorted(own) != sorted(regions) or len(set(own)) < len(own):
            odd = listing(sorted(set(own) ^ set(regions)), 4)
            raise InputError(f"The two studies have different regions ({odd}). Use one atlas.")
        order = pd.Index(regions).get_indexer(own)
    levels = [
        [str(k).casefold() for k in each.sidecar.get("TestedLevels", [])]
        for each in (first, second)
    ]
    crossed = all(len(each) == 2 for each in levels) and (
        levels[0][0] == levels[1][1] or levels[0][1] == levels[1][0]
    )
    return [
        replace(
            each, edges=np.sort(order[each.edges]), direction=each.direction * (1 - 2 * crossed)
        )
        for each in first.subnetworks
    ]


def _second_study(
    second: Analysis, matrices: Path, participants: Path, reading: MatrixOptions, workers: Workers
) -> Study:
    if matrices.is_dir() and has_matrices(matrices):
        chosen = second.sidecar.get("Selection", {})
        values = chosen | {"participants": participants}
        return derivatives.from_derivatives(
            matrices, matrices, values, chosen.get("atlas"), workers
        )
    reading = replace(reading, fisher_z=reading.fisher_z or second.sidecar["FisherZ"])
    return studies.from_matrices(matrices, participants, reading, AtlasOptions(), workers)
