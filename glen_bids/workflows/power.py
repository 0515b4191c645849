"""`glen power`: plan the next study from a pilot."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from glen_bids.arrays import Array, to_edges, to_matrix
from glen_bids.columns import ID
from glen_bids.errors import InputError
from glen_bids.inference.adaptive.method import Adaptive
from glen_bids.inference.analysis import Cohort
from glen_bids.inference.edges.kinds import in_unit
from glen_bids.inference.followup.power import Pilot, Power
from glen_bids.options import keywords
from glen_bids.options.data import MatrixOptions
from glen_bids.options.inference import Planning, Settings
from glen_bids.options.schema import refuse_unknown, takes_options
from glen_bids.readers.atlases import as_atlas
from glen_bids.simulation.signals import Scenario, personal_strengths, signals_like
from glen_bids.study import Study
from glen_bids.wording import p_text, term_text
from glen_bids.workers import Workers
from glen_bids.workflows.group import fit_study
from glen_bids.workflows.studies import from_arrays
from glen_bids.writers.dataset import provenance, write_root
from glen_bids.writers.place import Place, identify
from glen_bids.writers.tables import table_files

_PLANTINGS = 8
_ENOUGH = 0.8
_LARGEST = 100_000
_GROUP = "planted_group"


@takes_options(Planning, Settings, MatrixOptions, without=("model",))
def power(
    matrices: Any,
    participants: pd.DataFrame,
    model: str | None = None,
    *,
    atlas: Any = None,
    n_jobs: int = -1,
    **options: Unpack[keywords.Planning],
) -> Power:
    """Estimate from a pilot how many people the next study needs.

    Parameters
    ----------
    matrices, participants, atlas, n_jobs
        The pilot, as for `glen`.
    model
        As for `glen`. With ``plant``, it holds covariates only and may be left out.
    """
    refuse_unknown(options, [Planning, Settings, MatrixOptions])
    known, workers = None if atlas is None else as_atlas(atlas), Workers(n_jobs)
    study = from_arrays(matrices, participants, known, MatrixOptions.pick(options), workers)
    return plan(study, Settings.pick({**options, "model": model}), Planning.pick(options), workers)


def plan(study: Study, settings: Settings, planning: Planning, workers: Workers) -> Power:
    """Work out the power at each size, and put it into words."""
    if settings.method != "adaptive":
        raise InputError("Power is worked out for the default method only. Leave out method.")
    if not settings.model and not planning.plant:
        raise InputError("Give a model to estimate its effect, or plant to make one up.")
    settings = replace(settings, n_permutations=min(settings.n_permutations, 1999))
    cohort, rng = fit_study(study, settings, workers), np.random.default_rng([settings.seed, 4])
    if planning.plant:
        pilot, pilot_p, lines = _planted(cohort, settings, planning, rng)
    else:
        pilot, pilot_p, lines = _observed(cohort, settings)
    sizes = planning.sizes or np.rint(pilot.n_people * np.array([0.5, 1, 2, 4, 8])).astype(int)
    table = pilot.curve(np.unique(sizes), settings.alpha, rng)
    if pilot_p is None or pilot_p <= settings.alpha:
        grid = np.unique(np.geomspace(10, _LARGEST, 100).round().astype(int))
        lines += _needed(pilot.curve(grid, settings.alpha, rng))
    return Power(table, pilot_p, pilot.n_people, tuple(lines))


def _measure(cohort: Cohort, settings: Settings) -> tuple[Pilot, float, str]:
    first, *others = cohort.test(settings)
    if others:
        raise InputError("Power is worked out for one term at a time.")
    assert isinstance(first.method, Adaptive)
    with cohort.workers.limits():
        pilot = Pilot.of(first.method, first.finding)
    return pilot, first.finding.p_value, first.method.problem.design.term


def _observed(cohort: Cohort, settings: Settings) -> tuple[Pilot, float | None, list[str]]:
    pilot, p_value, term = _measure(cohort, settings)
    start = f"The pilot of {pilot.n_people} people shows"
    effect = f"effect of {term_text(term)} (corrected p = {p_text(p_value)})."
    if p_value <= settings.alpha:
        return pilot, p_value, [f"{start} an {effect}"]
    warning = (
        "There may be none, and then no size is enough. The figures hold only if there is one, "
        "and are too uncertain to plan on: use a larger pilot, or plant an effect."
    )
    return pilot, p_value, [f"{start} no significant {effect}", warning]


def _planted(
    cohort: Cohort, settings: Settings, planning: Planning, rng: np.random.Generator
) -> tuple[Pilot, float | None, list[str]]:
    """Strengthen a module's own signal in a random half of the people, several times over."""
    kind, table = cohort.matrices.kind, cohort.table
    if kind == "other":
        raise InputError("An effect can be planted only in correlations, or in time series.")
    usable = np.setdiff1d(np.arange(len(table)), list(cohort.matrices.unusable))
    edges, table = in_unit(cohort.matrices.edges[usable], kind, "r"), table.iloc[usable]
    mean = np.nan_to_num(np.nansum(edges, axis=0) / np.isfinite(edges).sum(axis=0).clip(1))
    size = min(planning.plant_regions, len(cohort.regions) // 2)
    people = pd.factorize(table[ID])[0] if ID in table else np.arange(len(table))
    settings = replace(settings, model=" + ".join(filter(None, [_GROUP, settings.model])))
    pilots, changes = [], []
    for _ in range(_PLANTINGS):
        scenario = Scenario.draw("stronger module", to_matrix(mean, 1), rng, size)
        has = rng.permutation(people.max() + 1) % 2
        strengths = (has * personal_strengths(planning.plant or 0, len(has), rng))[people]
        changed = np.array(
            [_with(*own, scenario, mean) for own in zip(edges, strengths, strict=True)]
        )
        inside = to_edges(np.outer(*[np.isin(np.arange(len(cohort.regions)), scenario.module)] * 2))
        changes.append(np.nanmean((changed - edges)[has[people] == 1][:, inside]))
        own = table.assign(**{_GROUP: has[people]})
        again = Cohort.of(changed, own, cohort.regions, "correlation", cohort.workers)
        pilots.append(_measure(again, settings)[0])
    line = (
        f"In half of the {pilots[0].n_people} people, {size} regions got {planning.plant:g} times "
        f"their own mean signal, which raises r among them by {np.mean(changes):.3f}."
    )
    return Pilot.averaged(pilots), None, [line]


def _with(row: Array, strength: float, scenario: Scenario, mean: Array) -> Array:
    signals = signals_like(to_matrix(np.where(np.isfinite(row), row, mean).astype(float), 1))
    changed = to_edges(np.corrcoef(scenario.apply(signals, strength, signals).T))
    return np.where(np.isfinite(row), changed, np.nan).astype(np.float32)


def _needed(curve: pd.DataFrame) -> list[str]:
    lines = []
    for column, aim in (
        ("discovery", "discover it afresh"),
        ("confirmation", "confirm this finding"),
    ):
        usual, fewest, most = (
            next((f"{n:,}" for n in curve["n"][curve[name] >= _ENOUGH]), f"over {_LARGEST:,}")
            for name in (column, f"{column}_high", f"{column}_low")
        )
        span = f" (the pilot allows {fewest} to {most})" if fewest != most else ""
        lines.append(
            f"To {aim} with a chance of {_ENOUGH:.0%} takes about {usual} people in all{span}."
        )
    return lines


def run_power(
    study: Study, output: Path, settings: Settings, planning: Planning, workers: Workers
) -> tuple[Power, Place]:
    """Plan the next study, and write the table and its curve."""
    from glen_bids.plotting.canvas import as_svg
    from glen_bids.plotting.power import plot_power

    planned = plan(study, settings, planning, workers)
    curve = as_svg(plot_power(planned))
    write_root(output, [])
    identity = {"analysis": settings.record() | planning.record(), "study": identify(study)}
    name = f"power {settings.model or ''}"
    place = Place.claim(output, name, identity, study.task, study.atlas.name)
    sidecar = {
        "Summary": planned.sentences,
        "PilotP": planned.pilot_p,
        "People": planned.pilot_size,
        "Settings": settings.record() | planning.record(),
        "Sources": study.sources,
        **provenance(),
    }
    files = table_files(place, {"power": planned.table}, sidecar)
    place.write(files | {place.file("power.svg"): curve}, place.file("power.tsv"))
    return planned, place
