"""Tables for a reader: plain headings, numbers without exponents, and every column explained."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glen_bids import wording
from glen_bids.analysis import Analysis
from glen_bids.inference.results import MAX_SUBNETWORKS, tabulate
from glen_bids.options.methods import METHODS
from glen_bids.plotting.evidence import effects_of
from glen_bids.report.sentences import pair_text
from glen_bids.writers.columns import BY_TABLE, MEANINGS
from glen_bids.writers.tables import region_table

MOST_ROWS = 2000
_HEADINGS = {
    "p_value": "p",
    "p_alone": "p alone",
    "n_edges": "edges",
    "n_regions": "regions",
    "n_subnetworks": "subnetworks",
    "n": "people",
    "participant_id": "participant",
    "mean_fd": "mean FD",
    "n_frames_kept": "frames kept",
}
_MEANINGS = MEANINGS | {
    "direction": "Which way connectivity goes",
    "shape": "How the edges are laid out: in a community, for one, all the regions are joined",
    "strength": "The sum of the squares of t, or of F, over those edges",
    "significant": "Whether p is at most alpha",
    "effect_size": "The standardised effect in held-out people, with its 95% interval",
    "holds": "Whether at least half of the effect is left; blank where that says nothing",
}
_CHECKS = (
    "'Low motion' is the half of the people who moved least. 'Score and' rows correlate the score "
    "with a measure of quality, among people alike in the tested term. The 'map' row compares the "
    "edges' effects with motion's effects on them. For those, near zero is good"
)


@dataclass(frozen=True)
class Link:
    """A cell that leads to another page."""

    text: str
    address: str


@dataclass(frozen=True)
class Table:
    """Rows of text and links under headings, what the headings mean, and the rows not shown."""

    headings: list[str]
    rows: list[list[str | Link]]
    meanings: dict[str, str]
    n_omitted: int

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(cls, frame: pd.DataFrame, meanings: Mapping[str, str] | None = None) -> Table:
        """Format a table, without its empty columns. ``meanings`` add to the usual ones."""
        frame, known = frame.dropna(axis=1, how="all"), {**_MEANINGS, **(meanings or {})}
        names = {name: _HEADINGS.get(name, name.replace("_", " ")) for name in frame}
        rows = [
            [_cell(name, value) for name, value in zip(names, row, strict=True)]
            for row in frame[:MOST_ROWS].itertuples(index=False)
        ]
        explained = {heading: known[name] for name, heading in names.items() if known.get(name)}
        return cls(list(names.values()), rows, explained, max(len(frame) - MOST_ROWS, 0))


def _cell(column: str, value: Any) -> str | Link:
    if isinstance(value, Link):
        return value
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, Real) or column == "index":
        return str(value)
    return (wording.p_text if column.startswith("p_") else wording.number_text)(float(value))


def with_intervals(table: pd.DataFrame, paired: bool = False) -> pd.DataFrame:
    """Put each effect's measure, size and interval into one cell."""
    if "effect_size" not in table:
        return table

    def text(row: Any) -> str | None:
        if pd.isna(row.effect_size):
            return None
        size = f"{wording.measure_name(row.effect_measure, paired)} = {row.effect_size:z.2f}"
        interval = f" ({row.effect_low:z.2f} to {row.effect_high:z.2f})"
        return size + ("" if pd.isna(row.effect_low) else interval)

    parts = ["effect_low", "effect_high", "effect_measure", "effect_naive"]
    cells = list(map(text, table.itertuples()))
    return table.assign(effect_size=cells).drop(columns=parts, errors="ignore")


def subnetworks(result: Analysis) -> Table:
    """List the subnetworks that were tested."""
    entry, shown = METHODS[result.settings.method], result.subnetworks[: 2 * MAX_SUBNETWORKS]
    table = with_intervals(tabulate(shown), result.design.within)
    table["direction"] = [wording.direction(result.design, each.direction) for each in shown]
    meanings = {"statistic": entry.statistic if result.recipe else ""}
    if entry.edgewise:
        meanings["p_value"] = f"The {entry.corrected} among its edges"
    return replace(Table.of(table, meanings), n_omitted=len(result.subnetworks) - len(shown))


def members(result: Analysis, position: int) -> Table:
    """List one subnetwork's regions, the strongest first."""
    table = region_table([result.subnetworks[position]], result.atlas)
    table = table.filter(["index", "name", "network", "x", "y", "z", "degree", "role", "stability"])
    table = table.round(dict.fromkeys("xyz", 0))
    table["strength"] = result.subnetworks[position].strengths(result.t)
    return Table.of(table.sort_values("strength", ascending=False, kind="stable"))


def regions(result: Analysis) -> Table:
    """List every region's own test, the strongest first."""
    table = result.regions
    table = table.sort_values("statistic", ascending=False, kind="stable") if len(table) else table
    return Table.of(table, BY_TABLE["regiontests"])


def systems(result: Analysis) -> Table:
    """List every pair of networks, the strongest first."""
    if len(table := result.systems) < 2:
        return Table.of(pd.DataFrame())
    means = {name: f"mean ({name[5:]})" for name in table if name.startswith("mean_")}
    shown = table.filter(["n_edges", "statistic", "p_value", "effect", *means]).rename(
        columns=means
    )
    names = map(pair_text, table["network_1"], table["network_2"], strict=True)
    shown.insert(0, "systems", list(names))
    meanings = BY_TABLE["systems"] | dict.fromkeys(means.values(), BY_TABLE["means"]["mean"])
    if result.design.rank == 1:
        meanings["effect"] += f". Above zero is {wording.direction(result.design, 1)}"
    return Table.of(shown.sort_values("statistic", ascending=False, kind="stable"), meanings)


def contrasts(result: Analysis) -> Table:
    """List the pairs of groups behind an F test."""
    return Table.of(result.contrasts, BY_TABLE["contrasts"] | {"group": "One group of the pair"})


def terms(result: Analysis) -> Table:
    """List the terms that were corrected together."""
    table = with_intervals(result.terms).filter(["term", "n", "p_value", "extent", "effect_size"])
    named = table.assign(term=table["term"].map(wording.term_text)) if len(table) else table
    return Table.of(named, BY_TABLE["terms"])


def checks(result: Analysis, position: int) -> Table:
    """List the checks of one subnetwork."""
    table = with_intervals(effects_of(result.robustness, position), result.design.within)
    return Table.of(table.drop(columns="subnetwork", errors="ignore"), {"check": _CHECKS})


def sites(result: Analysis, position: int) -> Table:
    """List one subnetwork's effect in each held-out block."""
    table = with_intervals(effects_of(result.sites, position), result.design.within)
    return Table.of(table.filter(["block", "n", "effect_size"]))


def sample(result: Analysis) -> Table:
    """Describe the sample as a paper's first table does, with a column for each group."""
    rows: dict[str, dict[str, Any]] = {}
    for row in result.sample.to_dict("records"):
        name = wording.term_text(row["variable"])
        name += "" if pd.isna(row["level"]) else f": {row['level']}"
        cell = wording.number_text(row["mean"] if pd.isna(row["count"]) else row["count"])
        cell += "" if pd.isna(row["sd"]) else f" ({wording.number_text(row['sd'])})"
        # A factor has one test, which stands beside its first level.
        first = all(own["of"] != row["variable"] for own in rows.values())
        test = {key: row[key] for key in ("test", "p_value") if first}
        # The space keeps a group from being taken for a column that has its name.
        rows.setdefault(name, {"of": row["variable"], "variable": name, **test})[
            f"{row['group']} "
        ] = cell
    table = pd.DataFrame(rows.values())
    groups = [name for name in table if name.endswith(" ")]
    meanings = {"variable": "Numbers are given as mean (SD), motion in mm, and levels as counts"}
    return Table.of(
        table.filter(["variable", *groups, "test", "p_value"]), meanings | BY_TABLE["sample"]
    )
