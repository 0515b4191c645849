"""The group level: fit, test and describe a study, and then save what was found."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from glen_bids.columns import FRAMES
from glen_bids.errors import InputError
from glen_bids.inference.analysis import Cohort, Tested
from glen_bids.inference.description.describe import describe
from glen_bids.options.data import Reporting
from glen_bids.options.inference import Settings
from glen_bids.study import Study
from glen_bids.workers import Workers
from glen_bids.workflows.result import Result
from glen_bids.workflows.saving import save_analysis
from glen_bids.writers.place import Place
from glen_bids.writers.tables import finding_row


@dataclass(frozen=True)
class Finished:
    """A written analysis."""

    result: Result
    place: Place
    files: list[Path]


def fit_study(study: Study, settings: Settings, workers: Workers) -> Cohort:
    """Screen a study's matrices, ready for any test."""
    kind = settings.matrix_kind or study.kind
    if study.fisher_z and kind == "correlation":
        kind = "fisher-z"  # They were correlations when the user gave them.
    return Cohort.of(study.edges, study.table, study.atlas.regions, kind, workers)


def describe_all(
    tested: list[Tested], cohort: Cohort, study: Study, command: str = ""
) -> list[Result]:
    """Describe each tested term, and where there are several give all one table of them."""
    design = tested[0].method.problem.design
    if study.shrunk and design.frames in ("in step", "incomplete", "too few"):
        raise InputError(
            f"The matrices are shrunk by an amount that follows the frames kept ({FRAMES}), and "
            "that cannot be adjusted for here. Put their time series beside them."
        )
    described = [describe(each, cohort) for each in tested]
    terms = pd.DataFrame(map(finding_row, described) if len(described) > 1 else [])
    return [Result.of(each, study=study, terms=terms, command=command) for each in described]


def run_group(
    study: Study,
    output: Path,
    settings: Settings,
    reporting: Reporting,
    command: str,
    workers: Workers,
) -> list[Finished]:
    """Analyse a study, and write a folder for each tested term once all are analysed."""
    cohort = fit_study(study, settings, workers)
    results = describe_all(cohort.test(settings), cohort, study, command)
    saved = [save_analysis(each, output, reporting) for each in results]
    return [Finished(one, own.place, own.files) for one, own in zip(results, saved, strict=True)]
