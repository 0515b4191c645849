"""Assemble a study from matrices that come from anywhere."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from glen_bids.arrays import Array, count_nodes
from glen_bids.atlas import cortex
from glen_bids.atlas.regions import Atlas
from glen_bids.connectome.correlation import fisher_z
from glen_bids.errors import InputError, listing
from glen_bids.options.data import AtlasOptions, MatrixOptions
from glen_bids.readers import atlases, labels, matrices, participants
from glen_bids.readers.participants import ID
from glen_bids.study import Study
from glen_bids.workers import Workers


def from_matrices(
    path: Path,
    table_path: Path,
    options: MatrixOptions,
    atlas_options: AtlasOptions,
    workers: Workers,
) -> Study:
    """Read matrices from anywhere. People are matched by id wherever the matrices have ids."""
    table = participants.read_participants(table_path)
    ignore = [each for each in (table_path, options.labels, options.coordinates) if each]
    stack = matrices.read_stack(path, options, ignore, workers)
    absent: list[str] = []
    if ID in stack.scans:
        table, absent = participants.match(stack.scans, table, table_path)
    elif len(table) != len(stack.edges):
        raise InputError(
            f"{path} holds {len(stack.edges)} matrices without ids, and {table_path} has "
            f"{len(table)} rows. Give one row for each matrix, in the same order."
        )
    if options.fisher_z:
        to_fisher_z(stack.edges, path)
    atlas = atlas_for(count_nodes(stack.edges.shape[1]), stack.names, options, atlas_options)
    if stack.coordinates is not None and atlas.coordinates is None:
        atlas = cortex.with_coordinates(atlas, stack.coordinates, atlases.DEFAULT_SPACE)
    return Study(
        edges=stack.edges,
        table=table.reset_index(drop=True),
        atlas=atlas,
        quality=pd.DataFrame(index=range(len(table))),
        exclusions=without_matrix(absent),
        sources=[each.absolute().as_uri() for each in (*stack.sources, table_path)],
        fisher_z=options.fisher_z,
        identity={"fisher_z": options.fisher_z},
    )


def atlas_for(
    n_nodes: int, regions: list[str] | None, options: MatrixOptions, given: AtlasOptions
) -> Atlas:
    """Describe the regions of matrices from anywhere, with all that the user gave."""
    if len(given.atlas) > 1:
        raise InputError(f"The matrices have one atlas; got {listing(given.atlas)}.")
    if options.labels:
        regions = labels.read_names(options.labels)
        regions = regions[regions[0].casefold() in ("name", "label", "region") :]
        _check_count(options.labels, len(regions), n_nodes)
    known = atlases.load_atlas(given.atlas[0], given, None) if given.atlas else None
    atlas = fit_atlas(known, regions, n_nodes, "custom")
    if options.coordinates:
        points = labels.read_coordinates(options.coordinates)
        _check_count(options.coordinates, len(points), n_nodes)
        return cortex.with_coordinates(atlas, points, given.atlas_space or atlases.DEFAULT_SPACE)
    return cortex.with_surface_centres(atlas)


def fit_atlas(atlas: Atlas | None, regions: list[str] | None, n_nodes: int, name: str) -> Atlas:
    """Put an atlas's regions in the matrices' order: by name where the names are its own."""
    numbers = [str(k) for k in range(1, n_nodes + 1)]
    if regions and all(re.fullmatch(r"(?i)(v|var|x|roi|node)?[ _]?\d+", each) for each in regions):
        regions = regions if not atlas or set(regions) == set(map(str, atlas.codes)) else None
        if atlas and regions:
            regions = [atlas.names[node] for node in atlas.nodes_of(np.array(regions, int))]
    if not atlas:
        return Atlas.from_names(regions or numbers, name)
    order = pd.Index([each.casefold() for each in atlas.names]).get_indexer_for(
        [each.casefold() for each in regions or []]
    )
    if len(set(order)) == len(order) == n_nodes and (order >= 0).all():
        return replace(atlas, regions=atlas.regions.iloc[order].reset_index(drop=True))
    _check_count(f"The atlas {atlas.name}", len(atlas.codes), n_nodes)
    if ((order >= 0) & (order != np.arange(len(order)))).any() and regions:
        odd = listing((regions[k] for k in np.flatnonzero(order < 0)), 4)
        raise InputError(f"The matrices are in another order than {atlas.name}, which lacks {odd}.")
    return atlas


def _check_count(what: object, count: int, n_nodes: int) -> None:
    if count != n_nodes:
        raise InputError(f"{what} has {count} regions, and the matrices have {n_nodes}.")


def to_fisher_z(edges: Array, source: Path) -> None:
    """Apply Fisher's z in place, refusing values that are not correlations."""
    if max(np.fmax.reduce(edges, axis=None), -np.fmin.reduce(edges, axis=None)) > 1.0001:
        raise InputError(f"Fisher's z needs correlations, but there are values beyond 1: {source}")
    fisher_z(edges)


def without_matrix(people: list[str]) -> pd.DataFrame:
    """List people who have a row and no matrix, as exclusions."""
    return pd.DataFrame({ID: people, "reason": ["no matrix"] * len(people)}, dtype=object)
