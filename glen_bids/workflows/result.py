"""What an analysis returns to a Python caller."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from html import escape
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from glen_bids.analysis import Analysis
from glen_bids.arrays import Array
from glen_bids.errors import InputError
from glen_bids.options import keywords
from glen_bids.options.data import MatrixOptions, Reporting
from glen_bids.options.schema import takes_options
from glen_bids.report import sentences
from glen_bids.workers import Workers
from glen_bids.workflows.saving import save_analysis
from glen_bids.workflows.scoring import score_matrices
from glen_bids.writers.tables import edge_table, region_table, subnetwork_table

_SHOWN = ["subnetwork", "n_regions", "n_edges", "networks", "direction", "p_value", "effect_size"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Analysis):
    """A finished analysis of one term. Printing it gives the finding in sentences."""

    @classmethod
    def of(cls, analysis: Any, **more: Any) -> Self:
        """Take over the fields of some statistics, or of an analysis."""
        return cls(**{each.name: getattr(analysis, each.name) for each in fields(analysis)} | more)

    def summary(self) -> str:
        """Return the finding in plain sentences."""
        return "\n".join(sentences.describe(self))

    def table(self) -> pd.DataFrame:
        """Return a row for each subnetwork, with the names of its networks and regions."""
        return subnetwork_table(self)

    def region_table(self) -> pd.DataFrame:
        """Return a row for each region of each subnetwork."""
        return region_table(self.subnetworks, self.atlas)

    def edge_table(self) -> pd.DataFrame:
        """Return a row for each edge of each subnetwork."""
        return edge_table(
            self.subnetworks, self.atlas, {"F" if self.design.rank > 1 else "t": self.t}
        )

    @takes_options(Reporting)
    def save(self, folder: str | Path, **options: Unpack[keywords.Reporting]) -> Path:
        """Write the tables, overlays and report as the commands do, and return their folder.

        Parameters
        ----------
        folder
            The output folder. The analysis gets a folder of its own under ``group/``.
        """
        return save_analysis(self, Path(folder), Reporting.from_keywords(**options)).place.folder

    @takes_options(MatrixOptions)
    def score(
        self, matrices: Any, *, n_jobs: int = -1, **options: Unpack[keywords.MatrixOptions]
    ) -> Array:
        """Score people who had no part in the analysis.

        Parameters
        ----------
        matrices
            Like those analysed, in any form that `glen_bids.glen` takes. Regions that have names
            are joined by name.
        n_jobs
            Cores to use; -1 is all.

        Returns
        -------
        ndarray
            (people, significant subnetworks) scores that rise with the tested term.
        """
        if self.scorer is None:
            raise InputError("This analysis has no weights to score people with.")
        reading = MatrixOptions.from_keywords(**options)
        return np.asarray(score_matrices(self, matrices, reading, Workers(n_jobs))[0])

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        lines = self.summary().splitlines()
        count = 3 + min(len(self.significant), 3)
        rest = f"<details><summary>More</summary>{_paragraphs(lines[count:])}</details>"
        return _paragraphs(lines[:count]) + rest + _html(self.table().filter(_SHOWN).head(10))


@dataclass(frozen=True, eq=False, repr=False)
class Results(Mapping[str, Result]):
    """The analyses of several terms, by term. Every p-value is corrected for all of them."""

    results: list[Result]

    @property
    def p_value(self) -> float:
        """Whether connectivity is related to any of the terms."""
        return min(each.p_value for each in self.results)

    def table(self) -> pd.DataFrame:
        """Return a row for each term."""
        return self.results[0].terms

    def summary(self) -> str:
        """Return each term's finding in plain sentences."""
        return "\n\n".join(each.summary() for each in self.results)

    @takes_options(Reporting)
    def save(self, folder: str | Path, **options: Unpack[keywords.Reporting]) -> list[Path]:
        """Write each term's analysis, and return their folders.

        Parameters
        ----------
        folder
            The output folder.
        """
        return [each.save(folder, **options) for each in self.results]

    def __getitem__(self, term: str) -> Result:
        return {each.design.term: each for each in self.results}[term]

    def __iter__(self) -> Iterator[str]:
        return (each.design.term for each in self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return _html(self.table())


def _paragraphs(lines: list[str]) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def _html(table: pd.DataFrame) -> str:
    return str(table.to_html(index=False, na_rep="", float_format="%.3g"))
