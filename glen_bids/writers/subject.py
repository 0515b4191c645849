"""A subject's files: what each is called, and what it holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from glen_bids import names
from glen_bids.arrays import Array
from glen_bids.atlas.regions import Atlas
from glen_bids.writers.dataset import matrix_fields
from glen_bids.writers.files import Files, as_columns, as_json, as_tsv


@dataclass(frozen=True)
class RunOutputs:
    """The outputs of one run, atlas and strategy. The quality sidecar marks them as finished."""

    output: Path
    entities: names.Entities
    atlas: Atlas
    desc: str
    statistic: str

    def path(self, ending: str, **changes: str | None) -> Path:
        """Return the path of one of the files."""
        own = {**self.entities, "atlas": self.atlas.name, "desc": self.desc}
        folder = [f"{key}-{own[key]}" for key in ("sub", "ses") if key in own]
        return self.output.joinpath(*folder, "func", names.build(own, ending, **changes))

    @property
    def mark(self) -> Path:
        """The quality sidecar."""
        return self.path("qc.json", stat=self.statistic)

    @property
    def matrix(self) -> Path:
        """The run's own matrix."""
        return self.path("relmat.tsv", stat=self.statistic)

    @property
    def combined(self) -> Path:
        """The matrix that it shares with the runs that differ only in run- and dir-."""
        return self.path("relmat.tsv", stat=self.statistic, run=None, dir=None)

    @property
    def series(self) -> Path:
        """The denoised time series."""
        return self.path("timeseries.tsv", stat="mean")

    @property
    def coverage(self) -> Path:
        """The share of each region that was usable."""
        return self.path("bold.tsv", stat="coverage", desc=None)

    @property
    def page(self) -> Path:
        """The run's part of the subject's page."""
        folder = self.output / f"sub-{self.entities['sub']}" / "figures"
        return folder / self.path("bold.html", stat=self.statistic).name

    @property
    def results(self) -> list[Path]:
        """The files that exist only if the run was used."""
        return with_sidecars(self.matrix, self.series)

    def data_files(
        self, signals: Array, coverage: Array, matrix: Array, sidecar: dict[str, Any]
    ) -> Files:
        """Encode the time series, the coverage and the matrix."""
        regions = self.atlas.names
        shared = {key: sidecar[key] for key in ("Sources", "FormatVersion", "Versions")}
        return {
            self.series.with_suffix(".json"): as_json(sidecar),
            self.series: as_columns(signals, regions),
            self.coverage.with_suffix(".json"): as_json(shared),
            self.coverage: as_tsv(pd.DataFrame({"Node": regions, "coverage": coverage})),
            **self.matrix_files(self.matrix, matrix, sidecar),
        }

    def matrix_files(self, path: Path, matrix: Array, sidecar: dict[str, Any]) -> Files:
        """Encode the run's matrix or the combined one, after its sidecar."""
        fields = matrix_fields(self.output, self.atlas, self.statistic, valid_diagonal=True)
        return {
            path.with_suffix(".json"): as_json(fields | sidecar),
            path: as_columns(matrix, self.atlas.names, margin=True),
        }

    def quality_files(self, figures: dict[str, Any], sidecar: dict[str, Any]) -> Files:
        """Encode the quality row, with the mark last."""
        row = pd.DataFrame([{"participant_id": f"sub-{self.entities['sub']}", **figures}])
        return {
            self.mark.with_suffix(".tsv"): as_tsv(row),
            self.mark: as_json(sidecar | {"Quality": figures}),
        }


def with_sidecars(*tables: Path) -> list[Path]:
    """List each table and its sidecar."""
    return [path for table in tables for path in (table, table.with_suffix(".json"))]
