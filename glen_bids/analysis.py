"""A finished analysis of one term: its statistics, and the study that they are about."""

from dataclasses import dataclass, field

import pandas as pd

from glen_bids.atlas.regions import Atlas
from glen_bids.columns import ID, SCAN_COLUMNS
from glen_bids.inference.description.record import Statistics
from glen_bids.study import Study


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Analysis(Statistics):
    """What the figures, the report and the writers are given.

    Attributes
    ----------
    study
        The people, the atlas and where the matrices came from.
    terms
        Where several terms were corrected together, a row for each; otherwise empty.
    command
        The command that repeats it, if a command made it.
    stored_summary
        For an analysis that was read back, the sentences that it was written with.
    """

    study: Study
    terms: pd.DataFrame = field(default_factory=pd.DataFrame)
    command: str = ""
    stored_summary: tuple[str, ...] = ()

    @property
    def atlas(self) -> Atlas:
        """The regions."""
        return self.study.atlas

    @property
    def scans(self) -> pd.DataFrame:
        """The columns that name each input row; its number from 1, in a table without ids."""
        scans = self.study.table.filter(SCAN_COLUMNS).reset_index(drop=True)
        return scans if ID in scans else scans.assign(row=range(1, len(scans) + 1))

    @property
    def exclusions(self) -> pd.DataFrame:
        """Everyone who was not analysed, with the reason: in the model, or before it."""
        excluded = self.design.excluded
        dropped = self.scans.iloc[list(excluded)].assign(reason=list(excluded.values()))
        return pd.concat([dropped, self.study.exclusions], ignore_index=True)
