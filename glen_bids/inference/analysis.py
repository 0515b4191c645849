"""A whole analysis, from matrices and a table to tested subnetworks."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from glen_bids.arrays import Array, positions, to_matrix
from glen_bids.errors import InputError
from glen_bids.inference.adaptive.method import Adaptive
from glen_bids.inference.comparison.edgewise import FDR, TFNBS, LocalFDR, MaxT
from glen_bids.inference.comparison.nbs import NBS
from glen_bids.inference.design.model import Design, build_design
from glen_bids.inference.design.permutation import Permuter
from glen_bids.inference.edges.local_fdr import local_fdr
from glen_bids.inference.edges.model import EdgeModel, fit_edges
from glen_bids.inference.edges.parametric import edge_p_values
from glen_bids.inference.followup.resampling import resample
from glen_bids.inference.method import Method
from glen_bids.inference.paper.method import Paper
from glen_bids.inference.paper.nonrandomness import assess_nonrandomness
from glen_bids.inference.results import Result, Subnetwork
from glen_bids.inference.scores import assess_global_level
from glen_bids.matrices import flatten_stack
from glen_bids.options.inference import ModelOptions, Settings
from glen_bids.workers import Workers

METHODS: dict[str, type[Method]] = {
    "adaptive": Adaptive,
    "paper": Paper,
    "nbs": NBS,
    "tfnbs": TFNBS,
    "maxt": MaxT,
    "fdr": FDR,
    "localfdr": LocalFDR,
}


def glen(
    matrices: ArrayLike,
    participants: pd.DataFrame,
    model: str,
    test: str | None = None,
    *,
    n_jobs: int = -1,
    scheduler: str | None = None,
    **options: Any,
) -> Result:
    """Find the subnetworks that are tied to a term of a model.

    Parameters
    ----------
    matrices
        (subjects, n, n) symmetric matrices, used as given. The diagonal is ignored and NaN is
        missing.
    participants
        One row for each matrix, in the same order. Rows with one ``participant_id`` are one person.
    model
        A formula over the table's columns, such as ``"group + age"``.
    test
        The term to test; the first unless told.
    n_jobs
        Cores to use; -1 is all. The result does not depend on it.
    scheduler
        Address of a Dask scheduler, to run there instead.
    **options
        The analysis options of the commands, with underscores: ``method``, ``n_permutations``,
        ``seed``, ``reference``, ``threshold`` and so on.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> noise = np.random.default_rng(0).normal(size=(40, 30, 30))
    >>> matrices = noise + noise.transpose(0, 2, 1)
    >>> matrices[20:, :6, :6] -= 2
    >>> people = pd.DataFrame({"group": ["control"] * 20 + ["patient"] * 20})
    >>> glen(matrices, people, "group", n_permutations=199).significant[0].nodes
    array([0, 1, 2, 3, 4, 5])
    """
    settings = Settings.from_keywords(model=model, test=test, **options)
    return analyse(flatten_stack(matrices), participants, settings, Workers(n_jobs, scheduler))


def analyse(
    edges: Array, participants: pd.DataFrame, settings: Settings, workers: Workers
) -> Result:
    """Run an analysis on (rows, edges) values."""
    with workers.limits():
        design = design_for(edges, participants, settings)
        if design.rank > 1 and settings.tail != "both":
            raise InputError(
                f"{design.term} has an F test, which has no direction. Leave out tail."
            )
        model = fit_edges(edges, design, settings.edge_test, workers)
        design = model.design
        permute = Permuter(design, settings.n_permutations, settings.seed, workers)
        method = METHODS[settings.method](model, settings)
        finding = method.run(permute)

        passed = [each for each in finding.subnetworks if (each.p_value or 0) <= method.level]
        others = finding.subnetworks[len(passed) :]
        significant = [
            replace(each, significant=True, scores=_scores(edges, model, each))
            for each in resample(method, method.shaped(passed), workers)
        ]
        p = edge_p_values(model, settings)
        inside = [positions(each.edges, model.n_nodes) for each in significant]
        plain, informed = local_fdr(p, model.observed, inside)
        return Result(
            subnetworks=significant + others,
            global_effect=assess_global_level(model, permute),
            t=to_matrix(model.observed if design.rank == 1 else model.observed**2),
            p=to_matrix(p, 1),
            p_corrected=None if finding.edge_p is None else to_matrix(finding.edge_p, 1),
            local_fdr=to_matrix(plain, 1),
            subnetwork_fdr=to_matrix(informed, 1),
            n_missing=to_matrix(model.n_missing),
            nulls=finding.nulls,
            nonrandomness=assess_nonrandomness(model, permute) if settings.nonrandomness else None,
            design=design,
            settings=method.settings,
        )


def design_for(edges: Array, participants: pd.DataFrame, options: ModelOptions) -> Design:
    """Build the design, leaving out rows that lack most of the edges that others have."""
    if not isinstance(participants, pd.DataFrame):
        raise InputError(f"participants must be a DataFrame; got {type(participants).__name__}.")
    if len(edges) != len(participants):
        raise InputError(
            f"There are {len(edges)} matrices and {len(participants)} rows of participants. "
            "Give one row for each matrix, in the same order."
        )
    present = np.array([np.count_nonzero(np.isfinite(row) & (row != 0)) for row in edges])
    finite = np.array([np.count_nonzero(np.isfinite(row)) for row in edges])
    unusable = dict.fromkeys(
        np.flatnonzero(finite < np.median(finite) / 2).tolist(), "most edges are missing"
    )
    if np.median(present) > 0.99 * np.median(finite):
        unusable = (
            dict.fromkeys(np.flatnonzero(present == 0).tolist(), "the matrix is empty") | unusable
        )
    return build_design(participants, options, unusable)


def _scores(edges: Array, model: EdgeModel, subnetwork: Subnetwork) -> Array:
    """Average each analysed row over a subnetwork, with the edge's mean for a missing value."""
    values = edges[np.ix_(model.design.rows, positions(subnetwork.edges, model.n_nodes))]
    known = np.isfinite(values)
    means = np.mean(values, axis=0, where=known, dtype=float)
    total = np.sum(values, axis=1, where=known, dtype=float) + np.einsum("ie,e->i", ~known, means)
    return np.asarray(total / len(means))
