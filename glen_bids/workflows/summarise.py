"""`glen summarise`: all the analyses in a folder, side by side."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from glen_bids import wording
from glen_bids.analysis import Analysis
from glen_bids.errors import InputError
from glen_bids.options.data import Extraction, Limits
from glen_bids.options.methods import METHODS
from glen_bids.readers.analyses import Stored, find_analyses
from glen_bids.report import summary
from glen_bids.writers.dataset import check_output, provenance
from glen_bids.writers.files import as_json, as_tsv
from glen_bids.writers.record import Record
from glen_bids.writers.tables import finding_row, subnetwork_table

_ALWAYS = ("model", "method", "atlas")
"""The choices that have a column even where all analyses agree on them."""


@dataclass(frozen=True)
class Summary:
    """A line on each analysis, and the files that were written."""

    lines: list[str]
    table: Path
    page: Path


def run_summarise(output: Path) -> Summary:
    """Write a table and a page with a row for each analysis, and a column for what differs."""
    if output.resolve().name == "group" and find_analyses(output):
        output = output.resolve().parent
    if not (paths := find_analyses(output)):
        raise InputError(f"{output} holds no finished analysis. Give the output folder of one.")
    if not paths[0].is_relative_to(folder := output / "group"):
        raise InputError(f"{output} is not an output folder. Give the one that holds group/.")
    check_output(output)
    findings, choices, unread = [], [], []
    for path in paths:
        try:
            stored = Stored.find(path)
            result = stored.analysis() if stored.has_model else None
        except InputError as error:  # One broken analysis must not hide the others.
            unread.append(f"Not shown: {error}")
            continue
        findings.append(_finding(stored, result, folder))
        choices.append(_choices(stored, result))
    if not findings:
        raise InputError(f"No analysis in {output} can be read. {unread[0]}")

    found, made = pd.DataFrame(findings).convert_dtypes(), pd.DataFrame(choices, dtype=object)
    differing = [name for name in made if made[name].nunique() > 1]
    shown = made.filter(list(dict.fromkeys([*_ALWAYS, *differing])))
    table = pd.concat([found[["analysis"]], shown, found.drop(columns="analysis")], axis=1)
    shared = {name: own.dropna().iloc[0] for name, own in made.items() if own.nunique() == 1}
    meanings = {name: {"Description": text} for name, text in summary.meanings(table).items()}
    sources = [f"bids::{path.relative_to(output).as_posix()}" for path in paths]
    sidecar = meanings | {"Differing": differing, "Shared": shared, "Sources": sources}
    files = {
        folder / "summary.html": summary.page(table, differing, shared, unread).encode(),
        folder / "summary.json": as_json(sidecar | provenance()),
        folder / "summary.tsv": as_tsv(table),
    }
    Record(output, "summary").write(files)
    lines = [*summary.lines(table, differing), *unread]
    return Summary(lines, folder / "summary.tsv", folder / "summary.html")


def _finding(stored: Stored, result: Analysis | None, folder: Path) -> dict[str, Any]:
    """Sum up what was found. Without people, as in `glen detect`, nothing was tested."""
    report = stored.file("report.html")
    row: dict[str, Any] = {"analysis": stored.path.name.rpartition("_")[0]}
    if result:
        row |= finding_row(result)
        for first in result.significant[:1]:
            row["direction_in_words"] = wording.direction(result.design, first.direction)
            row |= (
                subnetwork_table(result).filter(["networks", "leading_regions"]).iloc[0].to_dict()
            )
            row["fails"] = ", ".join(first.doubts) or None
    linked = report if report.exists() else stored.path
    return row | {"link": linked.relative_to(folder).as_posix()}


def _choices(stored: Stored, result: Analysis | None) -> dict[str, str]:
    """Return every choice that bears on an analysis, as text."""
    sidecar = stored.sidecar
    choices: dict[str, Any] = {"method": "detect"}
    if result:
        own = METHODS[result.settings.method].options
        others = {name for entry in METHODS.values() for name in entry.options} - set(own)
        choices = {k: v for k, v in asdict(result.settings).items() if k not in others}
        choices["covariates"] = [wording.term_text(each) for each in result.design.covariates]
    if extraction := sidecar.get("ParticipantSettings"):
        # An option that an earlier release lacked had no effect there.
        choices = asdict(Extraction()) | asdict(Limits()) | extraction | choices
    selection = sidecar.get("Selection", {})
    named = {
        "atlas": stored.entities.get("atlas"),
        "task": stored.entities.get("task"),
        "space": sidecar.get("AtlasSpace"),
        "denoise": choices.get("denoise", sidecar.get("Denoising")),
        "release": sidecar.get("Versions", {}).get("glen_bids"),
        **{name: selection.get(name) for name in ("participant_label", "session_label")},
    }
    known = {name: value for name, value in named.items() if value is not None}
    return {name: _as_text(value) for name, value in (choices | known).items()}


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(_as_text, value)) or "none"
    if isinstance(value, float):
        return f"{value:g}"
    return "none" if value in (None, "") else str(value)
