"""Apply a finished analysis to people who had no part in it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from glen_bids.arrays import Array
from glen_bids.errors import InputError
from glen_bids.inference.edges.kinds import are_counts
from glen_bids.inference.edges.transform import Recipe, Transform
from glen_bids.inference.followup.crossfit import contrast_of, edge_weights
from glen_bids.inference.method import Method
from glen_bids.inference.results import Subnetwork
from glen_bids.passes import by_rows
from glen_bids.storage import hold
from glen_bids.workers import Workers

_MAX_Z = 19
"""Fisher's z of the largest number below 1 is 18.7."""


@dataclass(frozen=True)
class Scorer:
    """A transform, and the weights of each significant subnetwork on its result.

    Attributes
    ----------
    weights
        (subnetworks, transformed edges).
    beyond_one
        Whether every analysed matrix had a value above 1, so that one without is not Fisher's z.
    """

    transform: Transform
    weights: sparse.csr_array
    beyond_one: bool

    @classmethod
    def of(cls, method: Method, found: list[Subnetwork]) -> Scorer:
        """Weigh the subnetworks on everyone analysed."""
        data, tested = method.problem.connectomes, method.model.design.tested
        transform = method.transform or Transform(
            Recipe(), data.kind, np.arange(data.n_nodes), data.centre("z").astype(np.float32)
        )
        weights = sparse.lil_array((len(found), len(transform.centre)))
        for k, each in enumerate(found):
            where, own = edge_weights(method, each, tested @ contrast_of(method, each))
            weights[k, where] = own
        return cls(transform, weights.tocsr(), all(_exceeds_one(row) for row in hold(data.edges)))

    def __call__(self, edges: Array, kind: str | None, workers: Workers) -> Array:
        """Return (rows, subnetworks) scores of (rows, edges) values. The cohort's centre scores 0.

        ``kind`` may say whether correlations are r or Fisher's z. A missing edge adds nothing.
        """
        transform = self.transform
        if transform.kind != "other":
            if are_counts(edges) or np.fmax.reduce(edges, axis=None) > _MAX_Z:
                raise InputError(
                    "The analysis was of correlations, and these values are something else. "
                    "Score matrices that were made as the analysed ones were."
                )
            usual = "correlation" if self.beyond_one else transform.kind
            transform = replace(
                transform, kind=kind or ("fisher-z" if _exceeds_one(edges) else usual)
            )
        with workers.limits():
            values, centre = transform(edges, workers), transform.transformed_centre
        parts = by_rows(lambda rows: np.nan_to_num(rows - centre) @ self.weights.T, workers, values)
        return np.vstack(parts)


def _exceeds_one(values: Array) -> bool:
    return bool(np.fmax.reduce(values, axis=None) > 1.0001)
