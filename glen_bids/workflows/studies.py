"""Assemble a study from matrices or time series that come from anywhere."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glen_bids.arrays import Array
from glen_bids.atlas.regions import Atlas
from glen_bids.columns import FRAMES, ID
from glen_bids.connectome.correlation import fisher_z
from glen_bids.errors import InputError
from glen_bids.options.data import AtlasOptions, MatrixOptions
from glen_bids.readers.matrices import Expected, Stack, read_stack, stack_of
from glen_bids.readers.participants import id_columns, join_people, read_participants, with_ids
from glen_bids.study import Study
from glen_bids.workers import Workers
from glen_bids.workflows.regions import Given


def from_matrices(
    path: Path,
    table_path: Path,
    options: MatrixOptions,
    atlas_options: AtlasOptions,
    workers: Workers,
) -> Study:
    """Read matrices from anywhere. People are matched by id wherever the matrices have ids."""
    table = read_participants(table_path)
    given = Given.from_options(options, atlas_options)
    own = (
        table_path,
        options.labels,
        options.coordinates,
        *(given.atlas.files if given.atlas else ()),
    )
    expected = Expected(table, given.n_regions, [each for each in own if each])
    stack = load_matrices(path, options, workers, expected)
    study = _study(stack, table, table_path, given)
    sheet = table.attrs["sheet"]
    return replace(
        study,
        sources=[each.absolute().as_uri() for each in (*stack.sources, table_path)],
        notes=([f"Read the sheet {sheet!r} of {table_path.name}."] if sheet else []) + study.notes,
    )


def from_arrays(
    matrices: Any,
    participants: pd.DataFrame,
    atlas: Atlas | None = None,
    options: MatrixOptions | None = None,
    workers: Workers | None = None,
) -> Study:
    """Make a study of what a Python caller has. The rows keep the order of the matrices.

    ``matrices`` is anything that `load_matrices` reads. A dict or a path with ids is matched to
    ``participants`` by id, and anything else by order.
    """
    if not isinstance(participants, pd.DataFrame):
        raise InputError(f"participants must be a DataFrame; got {type(participants).__name__}.")
    table, options = with_ids(participants), options or MatrixOptions()
    with _as_keywords():
        given = Given.read(options, atlas)
        stack = load_matrices(matrices, options, workers, Expected(table, given.n_regions))
        return _study(stack, table, "participants", given)


def load_matrices(
    matrices: Any,
    options: MatrixOptions | None = None,
    workers: Workers | None = None,
    expected: Expected | None = None,
) -> Stack:
    """Read matrices into (scans, edges) values, with the names of regions and scans if any.

    ``matrices`` is the path of a folder or file; a (scans, n, n) array; (scans, k) vectors as
    nilearn's vectorize gives them; or a list, dict or array of matrices or region time series,
    which may be DataFrames. No participants table is needed. The caller's arrays are not changed.
    """
    options, expected = options or MatrixOptions(), expected or Expected()
    if isinstance(matrices, str | PathLike):
        stack = read_stack(Path(matrices), options, expected, workers or Workers(1))
    else:
        with _as_keywords():
            stack = stack_of(matrices, options, expected)
    if options.symmetrise:  # CONN's directed measures are no correlations, so they are not z.
        notes = [*stack.notes, "Averaged the two directions of each edge."]
        stack = replace(stack, notes=notes, kind=None if stack.kind == "fisher-z" else stack.kind)
    if options.fisher_z and stack.kind == "fisher-z":
        return replace(stack, notes=[*stack.notes, "The values are Fisher's z already."])
    if options.fisher_z:
        to_fisher_z(stack.edges, stack.sources[0] if stack.sources else "matrices")
        return replace(stack, kind="fisher-z")
    return stack


def _study(stack: Stack, table: pd.DataFrame, table_name: object, given: Given) -> Study:
    options = given.options
    if options.id_column and ID not in stack.scans:
        raise InputError(f"The matrices have no ids to match with {options.id_column}.")
    column = stack.id_column or next(iter(id_columns(table, options.id_column)), None)
    joined = join_people(stack.scans, table, table_name, column)
    atlas = given.describe(stack.n_nodes, stack.names, stack.coordinates, stack.reordered)
    return Study(
        edges=stack.edges,
        table=joined.rows,
        atlas=atlas,
        quality=stack.scans.filter([FRAMES]),
        exclusions=joined.absent,
        sources=[each.absolute().as_uri() for each in stack.sources],
        fisher_z=options.fisher_z,
        identity={"fisher_z": options.fisher_z},
        notes=[*stack.notes, *joined.notes, *atlas.notes],
        kind=stack.kind,
    )


@contextmanager
def _as_keywords() -> Iterator[None]:
    """Spell the flags in a message as the keywords that a Python caller has."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"--([a-z-]+)", lambda flag: flag[1].replace("-", "_"), str(error))
        raise InputError(message) from None


def to_fisher_z(edges: Array, source: object) -> None:
    """Apply Fisher's z in place, refusing values that are not correlations."""
    if max(np.fmax.reduce(edges, axis=None), -np.fmin.reduce(edges, axis=None)) > 1.0001:
        raise InputError(f"Fisher's z needs correlations, but there are values beyond 1: {source}")
    fisher_z(edges)
