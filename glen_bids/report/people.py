"""Who was analysed: the flow from found to analysed, and each scan's quality."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from glen_bids import names
from glen_bids.analysis import Analysis
from glen_bids.columns import FRAMES, ID, MOTION, SCAN, scan_names
from glen_bids.report.sentences import count_reasons
from glen_bids.report.tables import Link, Table

_FAR = 3.5
"""A scan stands out this many robust standard deviations from the cohort's median."""
_FLAGS = {
    MOTION: (1, 0.1, "much motion"),
    "min_coverage": (-1, 0.1, "low coverage"),
    "mask_overlap": (-1, 0.02, "atlas outside the brain mask"),
    "n_regions_lost": (1, 0.5, "lost regions"),
}
"""For each figure: which way is worse, the least gap that matters, and what it is called."""
_MEANINGS = {
    SCAN: "Links to the subject's own page, where there is one",
    "stands_out_for": f"What is over {_FAR} robust standard deviations worse than the median",
    MOTION: "Mean framewise displacement, in mm",
    FRAMES: "Frames left after censoring",
    "mean_coverage": "The usable share of a region, averaged over regions",
    "min_coverage": "The usable share of the worst region",
    "mask_overlap": "The share of the atlas in the brain mask; low in a cut or shifted image",
    "lost_regions": "Regions with too little usable signal",
}


@dataclass(frozen=True)
class Flow:
    """People found, left out for each reason and analysed, and analysed people's lost scans."""

    found: int
    reasons: dict[str, int]
    analysed: int
    scans_left_out: int

    @classmethod
    def of(cls, result: Analysis) -> Flow:
        """Count each person once, under the reason of their first scan."""
        gone, analysed = result.exclusions, result.design.n_people
        others = 0
        if ID in gone and ID in result.scans:
            kept = {_subject(each) for each in result.scans[ID].iloc[result.design.rows]}
            people = gone[ID].map(_subject)
            others = int(people.isin(kept).sum())
            gone = gone[~people.isin(kept) & ~people.duplicated()]
        return cls(analysed + len(gone), count_reasons(gone["reason"]).to_dict(), analysed, others)


def exclusions(result: Analysis, report: Path) -> Table:
    """List what was left out, and why."""
    gone = result.exclusions
    table = pd.DataFrame({SCAN: _linked(result, gone, report), "reason": gone["reason"]})
    return Table.of(table, _MEANINGS)


def quality(result: Analysis, report: Path) -> tuple[Table, Table]:
    """List the analysed scans that stand out, and all of them."""
    rows = result.design.rows
    figures = result.study.quality.reset_index(drop=True).reindex(rows)
    if (shown := figures.filter(list(_MEANINGS)).replace("", None)).empty:
        return Table.of(pd.DataFrame()), Table.of(pd.DataFrame())
    marks = pd.DataFrame(index=figures.index)
    for name, (worse, least, words) in _FLAGS.items():
        if name in figures:
            gaps = worse * (figures[name] - figures[name].median())
            marks[words] = gaps > max(least, _FAR * 1.4826 * gaps.abs().median())
    flags = [", ".join(marks.columns[row]) or None for row in marks.to_numpy(bool)]
    scans = _linked(result, result.scans.iloc[rows], report)
    table = pd.DataFrame({SCAN: scans, "stands_out_for": flags}, figures.index).join(shown)
    return Table.of(table.dropna(subset="stands_out_for"), _MEANINGS), Table.of(table, _MEANINGS)


def _subject(label: object) -> str:
    return f"sub-{names.bare(str(label), 'sub')}"


def _linked(result: Analysis, scans: pd.DataFrame, report: Path) -> list[str | Link]:
    """Name scans, with a link to each subject's page that can lead back to the report."""
    labels = scan_names(scans) if ID in scans else [f"row {k}" for k in scans.iloc[:, 0]]
    if ID not in scans or (root := result.study.origin.get("Root")) is None:
        return list(labels)
    root, report = root.resolve(), report.resolve()
    back = f"#{report.relative_to(root).as_posix()}" if report.is_relative_to(root) else ""
    pages = [root / f"{_subject(each)}.html" for each in scans[ID]]
    return [
        Link(label, relative_address(page, report.parent) + back) if page.is_file() else label
        for label, page in zip(labels, pages, strict=True)
    ]


def relative_address(page: Path, folder: Path) -> str:
    """Return the address of a file from a page in some folder."""
    return quote(Path(os.path.relpath(page, folder)).as_posix())
