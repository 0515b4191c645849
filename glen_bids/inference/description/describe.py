"""Describe a finding: which way and how much, in whom, and whether it holds."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from glen_bids.arrays import Array, positions, to_matrix
from glen_bids.columns import FRAMES, MOTION, with_usual_names
from glen_bids.inference.analysis import Cohort, Tested
from glen_bids.inference.description import sets
from glen_bids.inference.description.means import change, in_own_unit, means_table
from glen_bids.inference.description.record import Comparison, Statistics
from glen_bids.inference.description.sample import group_labels, sample_table
from glen_bids.inference.design.variables import numbers_in
from glen_bids.inference.edges.local_fdr import local_fdr
from glen_bids.inference.edges.parametric import edge_p_values
from glen_bids.inference.followup.crossfit import contrast_of
from glen_bids.inference.followup.evaluation import Evaluation, evaluate
from glen_bids.inference.followup.robustness import Checks
from glen_bids.inference.followup.scorer import Scorer
from glen_bids.inference.method import Method
from glen_bids.inference.paper.nonrandomness import assess_nonrandomness
from glen_bids.inference.problem import Problem
from glen_bids.inference.results import MAX_SUBNETWORKS, GlobalEffect, Subnetwork
from glen_bids.inference.scores import assess_scores, effect_size, observe, score_statistics
from glen_bids.passes import column_correlations

_MAX_GROUP_MATRICES = 12


def describe(tested: Tested, cohort: Cohort) -> Statistics:
    """Work out all that an analysis of one term reports."""
    method, finding, problem = tested.method, tested.finding, tested.method.problem
    design, settings = problem.design, method.settings
    with cohort.workers.limits():
        significant = [
            _with_means(problem, each, k < MAX_SUBNETWORKS)
            for k, each in enumerate(finding.significant)
        ]
        quality = _quality(cohort.table, design.rows)
        checks, followed = Checks.of(design, quality), Evaluation(significant[:MAX_SUBNETWORKS])
        if settings.n_resamples:
            followed = evaluate(method, followed.subnetworks, checks)
        significant[:MAX_SUBNETWORKS] = followed.subnetworks
        parts = {each.name: getattr(followed, each.name) for each in fields(followed)}
        parts["subnetworks"] = [
            _portable(method, each)
            for each in significant + finding.subnetworks[len(significant) :]
        ]
        shown = method.model.design if method.transform else problem.model.design
        return Statistics(
            **{each.name: getattr(finding, each.name) for each in fields(finding)} | parts,
            **_edge_statistics(problem, significant),
            p_corrected=None if finding.edge_p is None else to_matrix(finding.edge_p, 1),
            global_effect=_global_effect(tested),
            nonrandomness=assess_nonrandomness(problem) if settings.nonrandomness else None,
            design=Comparison.of(shown),
            settings=settings,
            kind=problem.connectomes.kind,
            group_means=_group_means(problem),
            regions=sets.region_tests(tested, cohort.regions),
            systems=sets.system_tests(tested, cohort.regions),
            contrasts=sets.contrast_tests(tested),
            sample=sample_table(design, quality),
            motion_p=checks.motion_p,
            motion_map=_motion_map(problem, checks.quality),
            recipe=method.sets.transform.recipe,
            left_out_regions=np.setdiff1d(problem.connectomes.nodes, method.sets.transform.nodes),
            scorer=Scorer.of(method, significant),
        )


def _quality(table: pd.DataFrame, rows: Array) -> pd.DataFrame:
    """Return the analysed rows' motion and frames kept, as far as they are known."""
    known = with_usual_names(table).filter([MOTION, FRAMES]).iloc[rows].reset_index(drop=True)
    numbers = pd.DataFrame({name: numbers_in(known[name]) for name in known}, known.index)
    return numbers.where(numbers >= 0).dropna(axis=1, how="all")


def _edge_statistics(problem: Problem, significant: list[Subnetwork]) -> dict[str, Any]:
    model, design = problem.model, problem.design
    p = edge_p_values(model, problem.settings)
    inside = [positions(each.edges, model.n_nodes) for each in significant]
    plain, informed = local_fdr(p, model.observed, inside)
    effect = None
    if design.rank == 1 and problem.settings.edge_test != "wilcoxon":
        raw = in_own_unit(design, model.effects(design.tested.T)[0])
        effect = to_matrix(np.where(model.tested, raw, np.nan))
    return {
        "t": to_matrix(model.observed if design.rank == 1 else model.observed**2),
        "p": to_matrix(p, 1),
        "local_fdr": to_matrix(plain, 1),
        "subnetwork_fdr": to_matrix(informed, 1),
        "n_missing": to_matrix(model.n_missing),
        "effect": effect,
    }


def _with_means(problem: Problem, found: Subnetwork, in_full: bool) -> Subnetwork:
    """Add each row's mean over a subnetwork and, ``in_full``, each group's in r."""
    data, design = problem.connectomes, problem.design
    where, groups = positions(found.edges, data.n_nodes), np.full(data.edges.shape[1], -1)
    groups[where] = 0
    found = replace(found, scores=data.means(groups)[:, 0])
    if not in_full:
        return found
    # Fisher's z stretches strong correlations, so a slight lean there can be none in r.
    if found.direction * change(design, data.means(groups, "r"))[0] < 0:
        found = replace(found, direction=0)
    parts = {"all": found.edges}
    if design.rank == 1 and not found.direction:
        t = problem.model.observed[where]
        parts = {"higher": found.edges[t > 0], "lower": found.edges[t < 0]}
    parts = {name: edges for name, edges in parts.items() if len(edges)}
    return replace(found, means=means_table(problem, parts or {"all": found.edges}))


def _portable(method: Method, found: Subnetwork) -> Subnetwork:
    """Add what another study needs to test a subnetwork or to compare it with its own."""
    model, design = method.problem.model, method.problem.design
    t = np.nan_to_num(model.observed[positions(found.edges, model.n_nodes)])
    weights = None
    if method.transform:
        regressor = design.tested @ contrast_of(method, found)
        weights = method.model.effects(regressor[None], method.positions(found.edges))[0]
        weights /= max(float(np.linalg.norm(weights)), 1e-30)
    return replace(
        found,
        levels=design.levels,
        signs=np.sign(t) if design.rank == 1 else None,
        weights=weights,
    )


def _global_effect(tested: Tested) -> GlobalEffect:
    problem, p_value = tested.method.problem, tested.finding.mean_p
    model, design = problem.model, problem.design
    mean = observe(design, problem.connectomes.means(model.tested - 1, "z"))
    [statistic] = score_statistics(design, mean)
    if p_value is None:
        permute = problem.permuter(model.design)
        [p_value] = tested.correct(assess_scores(mean, np.array([problem.tail]), permute)[1])
    signed, edges = design.rank == 1, np.argwhere(np.triu(to_matrix(model.tested)))
    return GlobalEffect(
        statistic=float(statistic if signed else statistic**2),
        p_value=float(p_value),
        direction=int(np.sign(statistic)) if signed else 0,
        effect=effect_size(design, mean[:, 0]),
        means=means_table(problem, {"all": edges}),
    )


def _group_means(problem: Problem) -> dict[str, Array]:
    data, design = problem.connectomes, problem.design
    factors = design.table[list(design.sample.term)].select_dtypes("category")
    codes, names = pd.factorize(group_labels(factors), sort=True)
    if len(names) > _MAX_GROUP_MATRICES:
        return {}
    means = data.edge_means(codes == np.arange(len(names))[:, None], "r")
    diagonal = 0 if data.kind == "other" else 1
    return {name: to_matrix(own, diagonal) for name, own in zip(names, means, strict=True)}


def _motion_map(problem: Problem, quality: pd.DataFrame) -> Array | None:
    if MOTION not in quality:
        return None
    edges, motion = problem.connectomes.edges, quality[MOTION].to_numpy()
    return to_matrix(column_correlations(edges, motion, problem.workers), np.nan)
