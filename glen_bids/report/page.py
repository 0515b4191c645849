"""The group report: one page that needs no other file."""

from pathlib import Path
from typing import Any

from glen_bids import wording
from glen_bids.analysis import Analysis
from glen_bids.inference.results import MAX_SUBNETWORKS
from glen_bids.options.methods import METHODS
from glen_bids.report import figures, people, sentences, tables
from glen_bids.report.answers import answers
from glen_bids.report.html import render
from glen_bids.report.methods import methods_text
from glen_bids.writers.files import Files
from glen_bids.writers.place import Place


def report_files(result: Analysis, place: Place) -> Files:
    """Return the report and its figures."""
    drawings, path = figures.draw_figures(result), place.file("report.html")
    paths = {
        (name, kind): place.folder / "figures" / place.file(f"figure.{kind}", desc=name).name
        for name, drawing in drawings.items()
        for kind in drawing.formats
    }
    term = wording.term_text(result.design.term)
    page = render(
        "group.html",
        title="Connectivity against zero" if term == "Intercept" else f"Connectivity and {term}",
        result=result,
        drawings=drawings,
        paths=paths,
        **_findings(result),
        **_background(result, path),
    )
    encoded = {paths[name, kind]: drawings[name].formats[kind] for name, kind in paths}
    return {path: page.encode(), **encoded}


def _findings(result: Analysis) -> dict[str, Any]:
    sections = [
        {
            "size": sentences.size(found),
            "sentence": sentences.subnetwork(result, k + 1, found),
            "members": tables.members(result, k),
            "checks": tables.checks(result, k),
            "sites": tables.sites(result, k),
            "doubts": sentences.doubts(found),
            "view": figures.view_of(result, found),
        }
        for k, found in enumerate(result.significant[:MAX_SUBNETWORKS])
    ]
    first = answers(result)
    said = {line for lines in first.values() for line in lines}
    return {
        "answers": first,
        "places": [line for line in sentences.places(result) if line not in said],
        "checks": sentences.checks(result),
        "edgewise": METHODS[result.settings.method].edgewise,
        "sections": sections,
        "cloud": figures.cloud(result),
        "terms": tables.terms(result),
        "systems": tables.systems(result),
        "regions": tables.regions(result),
        "contrasts": tables.contrasts(result),
        "tested": tables.subnetworks(result),
    }


def _background(result: Analysis, report: Path) -> dict[str, Any]:
    flagged, quality = people.quality(result, report)
    paragraphs, references = methods_text(result)
    return {
        "flow": people.Flow.of(result),
        "sample": tables.sample(result),
        "exclusions": people.exclusions(result, report),
        "flagged": flagged,
        "quality": quality,
        "notes": [*sentences.missing(result), *sentences.reading(result)],
        "paragraphs": paragraphs,
        "references": references,
    }
