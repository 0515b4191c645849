"""Follow a finding up: its effect in held-out people, its stability, and the checks of it."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from glen_bids.arrays import Array
from glen_bids.inference.followup import robustness
from glen_bids.inference.followup.crossfit import (
    Folds,
    contrast_of,
    edge_weights,
    first_rows,
    fold_scores,
    inflation,
    on_rows,
)
from glen_bids.inference.followup.prediction import assess_prediction, pattern_scores
from glen_bids.inference.followup.resampling import with_stability
from glen_bids.inference.followup.robustness import Checks, block_effects, oriented
from glen_bids.inference.method import Method
from glen_bids.inference.results import Prediction, Subnetwork
from glen_bids.inference.scores import effect_size

_MAX_BLOCKS = 100
EFFECT_FOLDS = 25
"""A finding made without a fold is a little worse than the real one, so the folds are small."""


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` adds to a finding. `description.record.Statistics` explains the parts."""

    subnetworks: list[Subnetwork]
    prediction: Prediction | None = None
    block_prediction: Prediction | None = None
    held_out: pd.DataFrame = field(default_factory=pd.DataFrame)
    robustness: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["subnetwork", *robustness.COLUMNS])
    )
    sites: pd.DataFrame = field(default_factory=pd.DataFrame)


def evaluate(method: Method, found: list[Subnetwork], checks: Checks) -> Evaluation:
    """Measure significant subnetworks, and the whole pattern, in people who did not choose them."""
    design, settings, model = method.problem.design, method.settings, method.pattern_model
    rng, workers = np.random.default_rng([settings.seed, 2]), method.problem.workers
    pattern = pattern_scores(model, Folds.of_people(design, rng), workers)
    names = ["pattern"] if design.rank == 1 else [f"pattern_{k + 1}" for k in range(design.rank)]
    evaluation = Evaluation(
        found,
        prediction=assess_prediction(design, pattern, "people"),
        held_out=pd.DataFrame(on_rows(design, pattern), columns=names),
    )
    if by_block := _by_block(method):
        scores = pattern_scores(model, by_block, workers)
        evaluation = replace(
            evaluation, block_prediction=assess_prediction(design, scores, "blocks")
        )
    if not found:
        return evaluation

    count = max(1, settings.n_resamples // (2 * EFFECT_FOLDS))
    repeats = [Folds.of_people(design, rng, EFFECT_FOLDS) for _ in range(count)]
    shared = method, found, (checks.bare or design).nuisance
    jobs = [*repeats, by_block] if by_block else repeats
    parts = workers.map(_held_out, shared, jobs, "Effect sizes")
    scores, unadjusted = np.mean(parts[: len(repeats)], axis=0)
    measured, tables, sites = [], [], []
    for k, each in enumerate(with_stability(method, found)):
        sign = each.direction or 1
        table = checks.table(scores[:, k], unadjusted[:, k], sign, inflation(each))
        table = pd.concat([table, _likeness_to_motion(method, each, checks)], ignore_index=True)
        tables.append(table.assign(subnetwork=k + 1))
        if by_block:
            sites.append(block_effects(design, parts[-1][0][:, k], sign).assign(subnetwork=k + 1))
        doubts = tuple(table["check"][table["holds"].eq(False)])
        measured.append(replace(_with_effect(method, each, scores[:, k]), doubts=doubts))
    own = {f"subnetwork_{k}": each for k, each in enumerate(on_rows(design, scores).T, 1)}
    return replace(
        evaluation,
        subnetworks=measured,
        held_out=evaluation.held_out.assign(**own),
        robustness=_stacked(tables),
        sites=_stacked(sites),
    )


def _by_block(method: Method) -> Folds | None:
    """Hold out each block in turn, where there are some and no person is in two."""
    design = method.problem.design
    if design.blocks is None or not 2 <= design.blocks.nunique() <= _MAX_BLOCKS:
        return None
    if design.blocks.groupby(design.people.to_numpy()).nunique().max() > 1:
        return None
    return Folds.by(design, design.blocks.cat.codes.to_numpy()[first_rows(design)])


def _held_out(shared: tuple[Method, list[Subnetwork], Array], folds: Folds) -> tuple[Array, Array]:
    """Return (observations, subnetworks) held-out scores, less the covariates and with them."""
    method, found, intercept = shared
    scores = fold_scores(method, found, folds)
    return folds.held_out(scores, folds.design.nuisance), folds.held_out(scores, intercept)


def _with_effect(method: Method, found: Subnetwork, scores: Array) -> Subnetwork:
    design = method.problem.design
    where, weights = edge_weights(method, found, design.tested @ contrast_of(method, found))
    naive = effect_size(design, design.adjust(method.model.scores(weights, where))).estimate
    effect = effect_size(design, design.adjust(scores), inflation(found))
    # The score is built to rise with the term, so an estimate below zero is noise about zero.
    effect = replace(
        effect, estimate=max(effect.estimate, 0), high=max(effect.high, 0), naive=naive
    )
    return replace(found, effect=oriented(effect, found.direction))


def _likeness_to_motion(method: Method, found: Subnetwork, checks: Checks) -> pd.DataFrame | None:
    """Compare the finding's map with that of motion among people alike in the tested term."""
    if (motion := checks.motion_regressor()) is None:
        return None
    model, where = method.model, method.positions(found.edges)
    effects = model.effects((model.design.tested @ contrast_of(method, found))[None], where)[0]
    explained = (motion @ model.design.nuisance) @ model.coefficients[:, where]
    of_motion = model.effects(motion[None], where)[0] + explained
    cosine = effects @ of_motion / max(np.linalg.norm(effects) * np.linalg.norm(of_motion), 1e-30)
    row = {"check": "map and motion's map", "n": model.design.n_people, "effect_size": cosine}
    return pd.DataFrame([row | {"effect_measure": "cosine"}])


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame()
    table = pd.concat(tables, ignore_index=True)
    return table[["subnetwork", *table.columns.drop("subnetwork")]]
