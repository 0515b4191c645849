"""What a group analysis knows about its data, apart from the statistics."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from glen_bids.arrays import Array
from glen_bids.atlas.regions import Atlas


@dataclass(frozen=True)
class Study:
    """Matrices matched to people and regions.

    Attributes
    ----------
    edges, table, quality
        A row for each matrix: its values, its row of the participants table, its quality figures.
    exclusions
        The people and runs that have no matrix, with the reason.
    origin
        What a sidecar says about how the matrices were made.
    identity
        What tells this study's data from another's in the same output folder.
    notes
        Sentences on how the input was read, for the summary.
    kind
        What the values are, "correlation" or "fisher-z", where the reader knows.
    shrunk
        Whether each matrix is shrunk by an amount that follows its frames kept.
    """

    edges: Array
    table: pd.DataFrame
    atlas: Atlas
    quality: pd.DataFrame
    exclusions: pd.DataFrame
    sources: list[str]
    fisher_z: bool
    identity: dict[str, Any]
    task: str | None = None
    origin: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    kind: str | None = None
    shrunk: bool = False
