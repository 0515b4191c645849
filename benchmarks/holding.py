"""Whether a finding holds: prediction, effect sizes and the check for motion."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from cohorts import cohort, draw_scenario, phenotype, planted, split
from harness import ONE_CORE, analysed, arguments, fitted, repeat, settings_for, show
from nilearn.connectome import ConnectivityMeasure
from sklearn.base import BaseEstimator
from sklearn.linear_model import RidgeCV

from glen_bids.arrays import to_matrix
from glen_bids.inference.adaptive.surroundings import unsearched
from glen_bids.inference.design.model import build_design
from glen_bids.inference.followup.crossfit import Folds, first_rows
from glen_bids.inference.followup.prediction import assess_prediction, pattern_scores
from glen_bids.inference.scores import effect_size, observe
from glen_bids.options.inference import ModelOptions


class Given(BaseEstimator):
    """Hands nilearn a ready matrix, shrunk as little as keeps it positive definite."""

    def fit(self, matrix):
        sizes, axes = np.linalg.eigh(matrix)
        self.covariance_ = (axes * (0.9 * sizes.clip(0) + 0.1)) @ axes.T
        return self


def tangent_ridge(sample, folds):
    """Fit the tangent space, the covariates and a ridge with its own penalty within each fold."""
    design = folds.design
    matrices = [to_matrix(np.tanh(row, dtype=float), 1) for row in sample.edges[first_rows(design)]]
    scores = np.zeros((*folds.training.shape, 1))
    for own, training in zip(scores, folds.training > 0, strict=True):
        measure = ConnectivityMeasure(
            Given(), kind="tangent", vectorize=True, discard_diagonal=True
        )
        edges = measure.fit([m for m, k in zip(matrices, training, strict=True) if k]).transform(
            matrices
        )
        both = np.column_stack([design.tested, edges])
        both -= (
            design.nuisance @ np.linalg.lstsq(design.nuisance[training], both[training], 1e-8)[0]
        )
        ridge = RidgeCV(np.geomspace(0.1, 1e4, 11)).fit(both[training, 1:], both[training, 0])
        own[:, 0] = ridge.predict(both[:, 1:])
    return folds.held_out(scores, design.nuisance)


def prediction(args):
    rng, rows = np.random.default_rng(args.seed), {}
    for name, blocks in (("ABIDE autism", "site"), ("CNI age", None)):
        sample = phenotype(name)
        start = time.perf_counter()
        with ONE_CORE.limits():
            [problem] = fitted(sample).problems(settings_for(sample, rng, blocks=blocks))
            design = problem.design
            folds = Folds.of_people(design, rng)
            if blocks:
                folds = Folds.by(design, design.blocks.cat.codes.to_numpy()[first_rows(design)])
            ours = pattern_scores(unsearched(problem).evidence.model, folds, ONE_CORE)
            middle = time.perf_counter()
            theirs = tangent_ridge(sample, folds)
        times = middle - start, time.perf_counter() - middle
        sizes = [assess_prediction(design, each, "").estimate for each in (ours, theirs)]
        rows[name] = [*sizes, *times, times[1] / times[0]]
    columns = ["ours", "tangent ridge", "seconds", "its seconds", "times faster"]
    show("Out-of-site AUC, and out-of-fold r", pd.DataFrame(rows, columns).T, 3)


def shuffled(rng, name):
    sample = split(phenotype(name), rng, 120)[0]
    term = sample.model.split()[0]
    sample.table[term] = rng.permutation(sample.table[term].to_numpy())
    [problem] = fitted(sample).problems(settings_for(sample, rng))
    with ONE_CORE.limits():
        folds = Folds.of_people(problem.design, rng)
        scores = pattern_scores(unsearched(problem).evidence.model, folds, ONE_CORE)
    found = assess_prediction(problem.design, scores, "")
    return [found.estimate, found.low <= (0.5 if found.measure == "AUC" else 0) <= found.high]


def chance(args):
    names, args = ["ABIDE autism", "CNI age"], _with_draws(args, 3)
    rows = [repeat(shuffled, args, name).mean(axis=0) for name in names]
    table = pd.DataFrame(rows, names, ["estimate", "covers chance"])
    show(f"Shuffled labels, 120 people, {args.draws} draws", table, 3)


def effect(rng, name):
    """Compare with the effect on the found score in all the other children."""
    scenario, rows = draw_scenario(name, rng), rng.permutation(457)
    result = analysed(planted(scenario, rng, rows[:60]), rng, n_resamples=10)
    if not result.significant:
        return [0, *[np.nan] * 4]
    others, found = planted(scenario, rng, rows[60:]), result.significant[0]
    design = build_design(others.table, ModelOptions(model=others.model))
    scores = observe(design, result.scorer(others.edges, None, ONE_CORE)[:, :1])[:, 0]
    true, sign = effect_size(design, scores).estimate, found.direction or 1
    own = found.effect
    return [
        1,
        true,
        sign * own.estimate - true,
        sign * own.naive - true,
        own.low <= sign * true <= own.high,
    ]


def effects(args):
    names = ["weaker module", "stronger module", "coupling", "noisy regions", "new signal"]
    rows = [np.nanmean(repeat(effect, args, name), axis=0) for name in names]
    table = pd.DataFrame(rows, names, ["found", "true d", "bias", "naive bias", "coverage"])
    show(f"Effect sizes, 30 v 30, {args.draws} draws", table)


def flagged(rng, name):
    """Analyse ABIDE without motion as a covariate: its autism effect, or movers against others."""
    people = cohort("ABIDE")
    if name == "autism":
        sample = replace(split(people, rng, 600)[0], model="group + age + sex + site")
    else:
        sample = replace(split(people, rng, 300)[0], model="label + group + age + sex + site")
        noise = rng.standard_normal(300) if name == "movers, loosely" else 0
        rank = (np.log(sample.table["mean_fd"]) / 0.7 + noise).rank()
        sample.table["label"] = (rank > 150).astype(int)
    found = analysed(sample, rng, n_resamples=10, no_motion_covariate=True).significant
    return [bool(found), bool(found[0].doubts) if found else np.nan]


def motion(args):
    names, args = ["movers", "movers, loosely", "autism"], _with_draws(args, 0.4)
    rows = [np.nanmean(repeat(flagged, args, name), axis=0) for name in names]
    show(f"Motion, {args.draws} draws", pd.DataFrame(rows, names, ["found", "flagged"]))


def _with_draws(args, factor):
    return type(args)(**vars(args) | {"draws": round(args.draws * factor)})


def main():
    parts = {each.__name__: each for each in (prediction, chance, effects, motion)}
    args = arguments(__doc__, 100, parts=parts)
    for part in args.parts:
        parts[part](args)


if __name__ == "__main__":
    main()
