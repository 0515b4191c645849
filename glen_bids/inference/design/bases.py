"""Orthonormal bases, and the reduction of repeated scans to independent observations."""

import numpy as np
from scipy import linalg, sparse

from glen_bids.arrays import Array


def span(columns: Array) -> Array:
    """Return an orthonormal basis for columns whose lengths are near 1, or zero."""
    left, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(left[:, sizes > 1e-8])


def orthonormal(columns: Array) -> Array:
    """Return the orthonormal columns nearest to those given, for one matrix or a stack."""
    sizes, axes = np.linalg.eigh(columns.mT @ columns)
    inverse_root = (axes / np.sqrt(sizes.clip(1e-10))[..., None, :]) @ axes.mT
    return np.asarray(columns @ inverse_root)


def weighted_basis(tested: Array, nuisance: Array, weights: Array) -> Array:
    """Return the tested basis of weighted least squares, for rows scaled by root weights."""
    roots = np.sqrt(weights)[:, None]
    others = span(nuisance * roots)
    return orthonormal(tested * roots - others @ (others.T @ (tested * roots)))


def varies_within(person: Array, columns: Array) -> Array:
    """Mark the rows that differ from their person's first."""
    first = np.unique(person, return_index=True)[1]
    return np.asarray((columns != columns[first][person]).any(axis=1))


def person_means(person: Array) -> tuple[sparse.csr_array, Array]:
    """Return the matrix that averages each person's rows, and whose each result is."""
    weights = 1 / np.bincount(person)[person]
    means = sparse.csr_array((weights, (person, np.arange(len(person)))))
    return means, np.arange(means.shape[0])


def person_contrasts(person: Array) -> tuple[sparse.csr_array, Array]:
    """Replace each person's k rows by k - 1 orthonormal contrasts, as a fixed effect would."""
    counts = np.bincount(person)
    blocks = {count: sparse.coo_array(linalg.helmert(count)) for count in set(counts)}
    helmert = sparse.block_diag([blocks[count] for count in counts], format="csr")
    by_person = sparse.eye_array(len(person), format="csr")[np.argsort(person, kind="stable")]
    contrasts = sparse.csr_array(helmert @ by_person)
    contrasts.eliminate_zeros()
    return contrasts, np.repeat(np.arange(len(counts)), counts - 1)


def counted_regressors(tested: Array, nuisance: Array, counts: Array) -> Array:
    """Return (samples, rank, observations) regressors for (samples, observations) counts.

    The covariates are fitted within each sample, and whoever counts 0 times has no say.
    """
    roots = np.sqrt(counts)[:, :, None]
    bases = np.array([weighted_basis(tested, nuisance, each) for each in counts])
    return np.asarray((bases * roots).mT)
