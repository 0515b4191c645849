"""`glen score`: apply a finished analysis to another cohort."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glen_bids.analysis import Analysis
from glen_bids.arrays import Array
from glen_bids.atlas.join import join_edges, numbers_of
from glen_bids.columns import ID, SCAN_COLUMNS
from glen_bids.errors import InputError
from glen_bids.inference.edges.kinds import screen_matrices
from glen_bids.options.data import MatrixOptions
from glen_bids.passes import copy_rows
from glen_bids.readers import labels
from glen_bids.readers.analyses import read_analysis
from glen_bids.readers.matrices import Expected
from glen_bids.workers import Workers
from glen_bids.workflows.studies import load_matrices
from glen_bids.writers.dataset import check_output, provenance, write_root
from glen_bids.writers.files import as_tsv
from glen_bids.writers.place import Place
from glen_bids.writers.record import digest
from glen_bids.writers.tables import table_files


def score_matrices(
    analysis: Analysis, matrices: Any, reading: MatrixOptions, workers: Workers
) -> tuple[Array, pd.DataFrame]:
    """Return (scans, subnetworks) scores, NaN for a broken matrix, and whose they are."""
    assert analysis.scorer is not None
    names = analysis.atlas.names
    stack = load_matrices(matrices, reading, workers, Expected(None, len(names)))
    own = labels.read_names(reading.labels) if reading.labels and not stack.names else stack.names
    edges = in_order_of(stack.edges, own, stack.n_nodes, names)
    scorer = analysis.scorer
    if analysis.study.fisher_z:  # The analysis was given r, whatever it made of it.
        scorer = replace(scorer, beyond_one=True)
    screened = screen_matrices(edges, "other", workers)
    # A broken matrix must have no say in what the others are taken for.
    usable = np.setdiff1d(np.arange(len(edges)), list(screened.unusable))
    scores = np.full((len(edges), scorer.weights.shape[0]), np.nan)
    scores[usable] = scorer(copy_rows(screened.edges, workers, usable), stack.kind, workers)
    return scores, stack.scans.filter(SCAN_COLUMNS)


def in_order_of(edges: Array, own: list[str] | None, n_nodes: int, wanted: list[str]) -> Array:
    """Put (rows, edges) values into an analysis's order of regions: by name, if both have names."""
    if own and not numbers_of(own) and not numbers_of(wanted):
        return join_edges(edges, own, wanted, "The matrices", "the analysis")
    if own and sorted(own) == sorted(wanted):
        return join_edges(edges, own, wanted, "The matrices", "the analysis")
    if n_nodes != len(wanted):
        raise InputError(
            f"The matrices have {n_nodes} regions, and the analysis has {len(wanted)}."
        )
    return edges


def run_score(
    path: Path, matrices: Path, output: Path, reading: MatrixOptions, workers: Workers
) -> tuple[pd.DataFrame, Path]:
    """Score the matrices, and return the table and its file."""
    check_output(output, matrices)
    analysis = read_analysis(path)
    if not analysis.significant:
        raise InputError(f"The analysis in {path} has no significant subnetwork to score.")
    scores, scans = score_matrices(analysis, matrices, reading, workers)
    scans = scans if ID in scans else pd.DataFrame({"row": range(1, len(scores) + 1)})
    columns = {f"subnetwork_{k}": own for k, own in enumerate(scores.T, 1)}
    table = scans.reset_index(drop=True).assign(**columns)
    write_root(output, [])
    name, identity = f"scores {analysis.design.term}", {"data": digest(as_tsv(table))}
    place = Place.claim(output, name, identity, None, analysis.atlas.name)
    sidecar = {
        "Description": f"Scores that rise with {analysis.design.term}",
        "TestedLevels": analysis.design.levels,
        "Sources": [each.absolute().as_uri() for each in (path, matrices)],
        **provenance(),
    }
    place.write(table_files(place, {"scores": table}, sidecar), place.file("scores.tsv"))
    return table, place.file("scores.tsv")
