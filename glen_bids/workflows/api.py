"""The analysis as Python callers see it: in one call, or as fit, test and describe."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from glen_bids.errors import InputError
from glen_bids.inference.analysis import Cohort, Tested
from glen_bids.inference.followup.replication import confirm_in
from glen_bids.inference.paper.detection import Detection
from glen_bids.inference.results import Finding, Subnetwork
from glen_bids.options import keywords
from glen_bids.options.data import MatrixOptions
from glen_bids.options.inference import Settings
from glen_bids.options.schema import refuse_unknown, takes_options
from glen_bids.readers import analyses
from glen_bids.readers.atlases import as_atlas
from glen_bids.study import Study
from glen_bids.workers import Workers
from glen_bids.workflows.group import describe_all, fit_study
from glen_bids.workflows.result import Result, Results
from glen_bids.workflows.studies import from_arrays

Terms = str | Sequence[str] | None


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Matrices that are read, screened and joined to their people, ready for many tests.

    Each call is corrected for its own terms only. Give several terms to one call to correct them
    together.
    """

    study: Study
    cohort: Cohort
    settings: Settings
    _latest: dict[Settings, list[Tested]] = field(default_factory=dict)

    @takes_options(Settings, without=("test",))
    def test(
        self, test: Terms = None, **options: Unpack[keywords.Changes]
    ) -> Finding | dict[str, Finding]:
        """Run only the test: the p-value, the extent and the subnetworks, and nothing else.

        Parameters
        ----------
        test
            The term to test; the first unless told. Several give a dictionary, by term.
        """
        found = {each.method.problem.design.term: each.finding for each in self._run(test, options)}
        return found if len(found) > 1 else found.popitem()[1]

    @takes_options(Settings, without=("test",))
    def describe(self, test: Terms = None, **options: Unpack[keywords.Changes]) -> Result | Results:
        """Return the whole result, using the last test again if it was the same.

        Parameters
        ----------
        test
            The term to test; the first unless told. Several give `Results`.
        """
        results = describe_all(self._run(test, options), self.cohort, self.study)
        return Results(results) if len(results) > 1 else results[0]

    def _run(self, test: Terms, options: Any) -> list[Tested]:
        refuse_unknown(options, [Settings])
        if options.get("matrix_kind", self.settings.matrix_kind) != self.settings.matrix_kind:
            raise InputError("matrix_kind belongs to the fit. Give it to glen_bids.fit.")
        settings = replace(self.settings, **options | ({"test": test} if test else {}))
        if settings not in self._latest:
            self._latest.clear()
            self._latest[settings] = self.cohort.test(settings)
        return self._latest[settings]


@takes_options(Settings, MatrixOptions, without=("model", "test"))
def fit(
    matrices: Any,
    participants: pd.DataFrame,
    model: str,
    *,
    atlas: Any = None,
    n_jobs: int = -1,
    scheduler: str | None = None,
    **options: Unpack[keywords.Analysis],
) -> Fit:
    """Read and check the matrices once, to test several terms or contrasts in them.

    Parameters
    ----------
    matrices, participants, model, atlas, n_jobs, scheduler
        As for `glen`. The options are the defaults of every test.
    """
    refuse_unknown(options, [Settings, MatrixOptions])
    settings, workers = Settings.pick({**options, "model": model}), Workers(n_jobs, scheduler)
    known = None if atlas is None else as_atlas(atlas)
    study = from_arrays(matrices, participants, known, MatrixOptions.pick(options), workers)
    return Fit(study, fit_study(study, settings, workers), settings)


@takes_options(Settings, MatrixOptions, without=("model", "test"))
def glen(
    matrices: Any,
    participants: pd.DataFrame,
    model: str,
    test: Terms = None,
    *,
    atlas: Any = None,
    n_jobs: int = -1,
    scheduler: str | None = None,
    **options: Unpack[keywords.Analysis],
) -> Any:
    """Test whether connectivity is related to a term of a model, and find where.

    Parameters
    ----------
    matrices
        (people, n, n) symmetric matrices, whose diagonal is ignored and where NaN is missing. Or
        nilearn's vectorised connectomes, labelled DataFrames, region time series, or a path.
    participants
        One row for each matrix, in the same order. Rows with one ``participant_id`` are one person.
    model
        A formula over the table's columns, such as ``"group + age"``.
    test
        The term to test; the first unless told. Several are corrected together.
    atlas
        What ``--atlas`` takes, a label image, or a DataFrame with ``name`` and optionally
        ``network``, ``x``, ``y`` and ``z``.
    n_jobs
        Cores to use; -1 is all. The result does not depend on it.
    scheduler
        Address of a Dask scheduler, to run there instead.

    Returns
    -------
    Result
        Or `Results`, for several terms.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> signals = np.random.default_rng(0).normal(size=(40, 30, 150))
    >>> signals[20:, 1:7] += 0.7 * signals[20:, 1:7].mean(axis=1, keepdims=True)
    >>> matrices = [np.corrcoef(each) for each in signals]
    >>> people = pd.DataFrame({"group": ["control"] * 20 + ["patient"] * 20})
    >>> result = glen(matrices, people, "group", n_permutations=199)
    >>> result.p_value, result.extent, result.significant[0].nodes
    (0.005, 'focal', array([1, 2, 3, 4, 5, 6]))
    """
    fitted = fit(
        matrices, participants, model, atlas=atlas, n_jobs=n_jobs, scheduler=scheduler, **options
    )
    return fitted.describe(test)


@takes_options(Settings, MatrixOptions, without=("model", "test"))
def confirm(
    subnetworks: Sequence[Subnetwork],
    matrices: Any,
    participants: pd.DataFrame,
    model: str,
    test: str | None = None,
    *,
    n_jobs: int = -1,
    **options: Unpack[keywords.Analysis],
) -> pd.DataFrame:
    """Test subnetworks that were found elsewhere, each in its own direction, in new people.

    Groups are matched by name, whichever is the reference here.

    Parameters
    ----------
    subnetworks
        Such as ``result.significant``.
    matrices, participants, model, test, n_jobs
        As for `glen`, with the regions in the same order.

    Returns
    -------
    DataFrame
        A row for each subnetwork. ``p_value`` is corrected for their number. The effect size needs
        no correction, as these people did not choose the edges.
    """
    fitted = fit(matrices, participants, model, n_jobs=n_jobs, **options)
    first, *others = fitted.cohort.problems(replace(fitted.settings, test=(test,) if test else ()))
    if others:
        raise InputError("Subnetworks are confirmed for one term at a time.")
    with first.workers.limits():
        return confirm_in(subnetworks, first)


def load(folder: str | Path) -> Result | Detection | dict[str, pd.DataFrame]:
    """Read back an analysis that a command or `Result.save` wrote, in any release.

    Parameters
    ----------
    folder
        An output folder with one analysis, an analysis's own folder, or its ``subnetworks.tsv``.

    Returns
    -------
    Result
        With whatever was stored. What ``glen detect`` wrote is a `Detection`, and what
        ``glen replicate`` wrote is its tables by name.
    """
    if tables := analyses.read_replication(Path(folder)):
        return tables
    stored = analyses.Stored.find(Path(folder))
    return Result.of(stored.analysis()) if stored.has_model else stored.detection()
