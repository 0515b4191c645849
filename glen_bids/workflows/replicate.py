"""`glen replicate`: whether a second study finds the first one's subnetworks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from glen_bids.atlas.join import join_regions, numbers_of
from glen_bids.errors import InputError
from glen_bids.inference.followup.replication import compare, confirm_in
from glen_bids.inference.results import Subnetwork
from glen_bids.options.data import AtlasOptions, MatrixOptions
from glen_bids.options.inference import Settings
from glen_bids.readers.analyses import Stored
from glen_bids.readers.derivatives import has_matrices
from glen_bids.study import Study
from glen_bids.workers import Workers
from glen_bids.workflows import derivatives, studies
from glen_bids.workflows.group import fit_study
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
    first, second = map(Stored.find, paths)
    regions = second.sidecar["Regions"]
    tables = {"overlap": compare(_as_in(first, regions), _claims(second), len(regions))}
    if bool(matrices) != bool(participants):
        raise InputError("A direct test needs both --matrices and --participants.")
    if matrices and participants:
        if not second.has_model:
            raise InputError(
                f"{second.path} has no model. Make it with glen test or the group level."
            )
        study = _second_study(second, matrices, participants, reading, workers)
        named = study.atlas.names if not numbers_of(study.atlas.names) else regions
        if len(named) != len(study.atlas.names):
            raise InputError(
                f"{matrices} does not have the {len(regions)} regions of the analyses."
            )
        settings = replace(Settings.pick(second.sidecar["Settings"]), regions=(), targets=())
        problems = fit_study(study, settings, workers).problems(settings)
        term = second.sidecar["TestedTerm"]
        problem = next((each for each in problems if each.design.term == term), problems[0])
        with workers.limits():
            tables["confirmation"] = confirm_in(_as_in(first, named), problem)

    sources = [path.absolute().as_uri() for path in (first.path, second.path, matrices) if path]
    write_root(output, [])
    compared = [path.read_bytes() for path in (first.path, second.path)]
    content = b"".join([*compared, *map(as_tsv, tables.values())])
    place = Place.claim(output, "replication", {"data": digest(content)}, None, "")
    files = table_files(place, tables, {"Sources": sources, **provenance()})
    place.write(files, place.file("overlap.tsv"))
    return tables, place


def _claims(stored: Stored) -> list[Subnetwork]:
    """Return an analysis's significant subnetworks; all, from `glen detect`."""
    return [each for each in stored.subnetworks() if each.significant or not stored.has_model]


def _as_in(stored: Stored, regions: list[str]) -> list[Subnetwork]:
    """Express an analysis's subnetworks in another order of regions."""
    order = join_regions(regions, stored.sidecar["Regions"], "The second study", "the first")
    return [replace(each, edges=np.sort(order[each.edges])) for each in _claims(stored)]


def _second_study(
    second: Stored, matrices: Path, participants: Path, reading: MatrixOptions, workers: Workers
) -> Study:
    if matrices.is_dir() and has_matrices(matrices):
        chosen = second.sidecar.get("Selection", {})
        values = chosen | {"participants": participants}
        return derivatives.from_derivatives(
            matrices, matrices, values, chosen.get("atlas"), workers
        )
    reading = replace(reading, fisher_z=reading.fisher_z or second.sidecar["FisherZ"])
    return studies.from_matrices(matrices, participants, reading, AtlasOptions(), workers)
