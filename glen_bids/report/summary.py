"""The page and the lines that set several analyses side by side."""

from urllib.parse import quote

import pandas as pd

from glen_bids.options.data import Extraction, Limits
from glen_bids.options.inference import Settings
from glen_bids.report.html import render
from glen_bids.report.tables import Link, Table, with_intervals
from glen_bids.wording import joined, p_text, term_text
from glen_bids.writers.columns import MEANINGS

_MEANINGS = {
    "analysis": "How the names of its files start",
    "atlas": "The atlas",
    "task": "The task",
    "space": "The space of the atlas",
    "covariates": "The terms that were adjusted for",
    "release": "The release of glen_bids. In 0.1.0, p is that of the best subnetwork",
    "p_value": "Whether connectivity is related to the term, corrected within this analysis only",
    "n_subnetworks": "Number of significant subnetworks",
    "n_regions": "Number of regions in subnetwork 1",
    "n_edges": "Number of edges in subnetwork 1",
    "direction_in_words": "Which way connectivity goes in subnetwork 1",
    "effect_size": "The standardised effect on subnetwork 1, in held-out people",
    "fails": "The checks that subnetwork 1 does not survive",
    "link": "The report, or without one the table of subnetworks, from this folder",
}
_FOUND = ["term", "n", "p_value", "extent", "n_subnetworks", "effect_size", "fails"]
_WHERE = ["n_regions", "n_edges", "direction_in_words", "networks", "leading_regions"]


def meanings(table: pd.DataFrame) -> dict[str, str]:
    """Explain the table's columns. That of an option is its help."""
    options = [each for group in (Extraction, Limits, Settings) for each in group.describe()]
    known = MEANINGS | {each.name: each.help.rstrip(".") for each in options} | _MEANINGS
    return {name: known[name] for name in table if name in known}


def lines(table: pd.DataFrame, differing: list[str]) -> list[str]:
    """Say what each analysis found, and in what the analyses differ."""
    found = [
        f"{row['analysis']}: not tested"
        if pd.isna(row.get("p_value"))
        else f"{row['analysis']}: {row['extent']} (p = {p_text(row['p_value'])}, n = {row['n']})"
        for row in table.to_dict("records")
    ]
    return [*found, f"They differ in {joined(differing)}."] if differing else found


def page(
    table: pd.DataFrame, differing: list[str], shared: dict[str, str], unread: list[str]
) -> str:
    """Return a page with the findings, their places, and the choices behind them."""
    known = meanings(table) | {"analysis": "Links to its report, or to its table if it has none"}
    names = table["analysis"].str.replace(r"(^|_)\w+?-", " ", regex=True).str.strip()
    links = [Link(name, quote(link)) for name, link in zip(names, table["link"], strict=True)]
    shown = with_intervals(table).assign(analysis=links)
    tested = table.reindex(columns=["term", "extent"]).dropna()
    counts = [
        f"An effect of {term_text(term)} was found in {(own != 'none').sum()} of {len(own)}."
        for term, own in tested.groupby("term", sort=False)["extent"]
    ]
    located = shown[shown.reindex(columns=["n_edges"])["n_edges"].notna()]
    return render(
        "summary.html",
        title="Analyses side by side",
        counts=counts,
        differing=joined([name.replace("_", " ") for name in differing]),
        unread=unread,
        findings=Table.of(shown.filter(["analysis", *_FOUND]), known),
        choices=Table.of(shown.filter(["analysis", *differing]), known),
        places=Table.of(located.filter(["analysis", *_WHERE]), known),
        shared=Table.of(pd.DataFrame(shared.items(), columns=["choice", "value"])),
    )
