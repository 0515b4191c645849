"""Parametric p-values of single edges, safe when groups differ in spread."""

import numpy as np
from scipy import sparse, special

from glen_bids.arrays import Array, column_chunks
from glen_bids.inference.edges.model import EdgeModel
from glen_bids.options.inference import ModelOptions


def edge_p_values(model: EdgeModel, options: ModelOptions) -> Array:
    """Return two-sided p-values, NaN where an edge is not tested.

    Where unequal variances could mislead the usual test, each is the larger of that test's p-value
    and a sandwich test's.
    """
    design, p = model.design, model.distribution.p(model.observed)
    scans = np.bincount(design.person)
    constant = design.rank == 1 and np.ptp(np.abs(design.tested)) < 1e-9 and scans.max() == 1
    if design.scheme == "permute" or constant or options.variance == "equal":
        return p
    for chunk in column_chunks((len(design.person) * design.rank, len(p))):
        p[chunk] = np.maximum(p[chunk], _sandwich_p(model, model.residuals[:, chunk]))
    return p


def _sandwich_p(model: EdgeModel, residuals: Array) -> Array:
    """Test with each person's own variance (HC2), and Satterthwaite's degrees of freedom."""
    design = model.design
    tested = design.tested.astype(np.float32)
    leverage = (design.tested**2).sum(axis=1) + (design.nuisance**2).sum(axis=1)
    scaled = (design.tested / np.sqrt((1 - leverage).clip(1e-6))[:, None]).astype(np.float32)
    effects = tested.T @ residuals
    errors = residuals - tested @ effects
    parts = scaled.T[:, :, None] * errors
    if design.n_people < len(design.person):
        rows = np.arange(len(design.person))
        by_person = sparse.csr_array((np.ones(len(rows)), (design.person, rows)))
        parts = np.stack([by_person @ part for part in parts])
    covariance = np.einsum("aie,bie->eab", parts, parts).astype(float)
    shares = np.einsum("aie,aie->ie", parts, parts)
    total = np.trace(covariance, axis1=1, axis2=2).clip(1e-30)
    numerator_df = total**2 / (covariance**2).sum(axis=(1, 2)).clip(1e-60)
    planned = np.bincount(design.person, (design.tested**2).sum(axis=1))
    planned_df = planned.sum() ** 2 / (planned**2).sum() * design.df / len(design.person)
    found_df = 3 * total**2 / np.einsum("ie,ie->e", shares, shares).clip(1e-30) - 2
    df = np.minimum(planned_df, found_df).clip(1)
    return np.asarray(special.fdtrc(numerator_df.clip(1), df, (effects**2).sum(axis=0) / total))
