"""The methods text, written from the record of what ran so that it cannot disagree with it."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from glen_bids import __version__
from glen_bids.analysis import Analysis
from glen_bids.arrays import to_edges
from glen_bids.atlas.regions import Atlas
from glen_bids.columns import FRAMES, with_usual_names
from glen_bids.connectome.regions import MIN_COVERAGE
from glen_bids.connectome.strategies import GLOBAL_SIGNAL, SHORTEST_STRETCH, STRATEGIES
from glen_bids.inference.edges.model import MIN_PRESENT
from glen_bids.inference.edges.transform import Recipe
from glen_bids.inference.followup.evaluation import EFFECT_FOLDS
from glen_bids.options.methods import METHODS
from glen_bids.report import sentences
from glen_bids.wording import counted, joined, level_names, term_text

_REFERENCES = {
    "Esteban": "Esteban O et al. (2019). fMRIPrep: a robust preprocessing pipeline for functional "
    "MRI. Nature Methods 16:111-116.",
    "Archakov": "Archakov I, Hansen PR (2021). A new parametrization of correlation matrices. "
    "Econometrica 89:1699-1715.",
    "Freedman": "Freedman D, Lane D (1983). A nonstochastic interpretation of reported "
    "significance levels. Journal of Business and Economic Statistics 1:292-298.",
}
_EDGE_TESTS = {
    "t": "a linear model",
    "wilcoxon": "a rank (Wilcoxon) test",
    "binary": "a score test for binary edges",
}
_SCHEMES = {"permute": "permutations", "flip": "random sign flips", "both": "permutations"}


def methods_text(result: Analysis) -> tuple[list[str], list[str]]:
    """Return paragraphs on the data, the model and the tests, and the works that they cite."""
    entry = METHODS[result.settings.method]
    parts = _data(result), _model(result), [*_method(result), *_follow_up(result)]
    paragraphs = [" ".join(filter(None, part)) for part in parts]
    cited = [work for name, work in _REFERENCES.items() if f"({name}" in " ".join(paragraphs)]
    of_atlas = result.atlas.description.get("ReferencesAndLinks", [])
    of_atlas = of_atlas if isinstance(of_atlas, list) else [of_atlas]
    return paragraphs, sorted({*cited, *entry.references, *map(str, of_atlas)})


def _data(result: Analysis) -> list[str]:
    study, regions = result.study, _regions(result.atlas)
    if "AtlasChecksum" in study.origin:
        lines = _extraction(study.origin, result.atlas)
    elif program := _program(study.origin.get("GeneratedBy")):
        lines = [f"Connectivity matrices of {regions} were taken from {program}."]
    else:
        lines = [f"Connectivity matrices of {regions} were analysed."]
    frames = [t[FRAMES] for t in (study.quality, with_usual_names(study.table)) if FRAMES in t]
    if frames and (kept := pd.to_numeric(frames[0].iloc[result.design.rows], "coerce")).any():
        span = f"{kept.min():.0f} to {kept.max():.0f} frames (median {kept.median():.0f})"
        span = span if kept.nunique() > 1 else f"{kept.max():.0f} frames"
        lines.append(f"Each analysed matrix rests on {span}.")
    return [*lines, "Correlations were transformed to Fisher's z." if study.fisher_z else ""]


def _program(record: dict[str, Any] | None) -> str:
    return " ".join(str(record[key]) for key in ("Name", "Version") if record and record.get(key))


def _regions(atlas: Atlas) -> str:
    count, citation = f"{len(atlas.codes)} regions", atlas.description.get("Citation")
    if atlas.name == "custom":
        return count
    return f"the {count} of the {atlas.name} atlas{f' ({citation})' if citation else ''}"


def _extraction(origin: dict[str, Any], atlas: Atlas) -> list[str]:
    made, lines = origin["Settings"], []
    strategy, program = STRATEGIES[made["denoise"]], _program(origin.get("PreprocessedBy"))
    if program.casefold().startswith("fmriprep"):
        lines.append(f"Functional data were preprocessed with {program} (Esteban et al., 2019).")
    spheres = f"spheres of radius {atlas.radius:g} mm at the centres of " if atlas.radius else ""
    lines.append(
        f"Mean time series were taken from {spheres}{_regions(atlas)} in the space {atlas.space}; "
        f"a region with under {MIN_COVERAGE:.0%} of its extent usable was treated as missing."
    )
    low, high = made.get("band_pass") or (0, strategy.low_pass)
    if cuts := [f"{word} {hz:g} Hz" for word, hz in (("above", low), ("below", high)) if hz]:
        lines.append(f"Signals and confounds were filtered alike to keep what is {joined(cuts)}.")
    added = ["the global signal" if each == GLOBAL_SIGNAL else each for each in made["confounds"]]
    drift = "cosine drift terms" if strategy.cosines and not low else ""
    terms = ", ".join(filter(None, [strategy.words, drift, *added]))
    lines.append(f"Nuisance regression removed {terms}." if terms else "No confounds were removed.")
    if strategy.scrubs:
        lines.append(
            f"Frames with framewise displacement above {made['fd_threshold']:g} mm or standardised "
            f"DVARS above {made['dvars_threshold']:g} were censored, as were stretches of under "
            f"{SHORTEST_STRETCH} frames between them."
        )
    limits = made | origin.get("Limits", {})
    measure = "partial" if made["connectivity"] == "partial" else "Pearson"
    return [
        *lines,
        f"Runs were left out if their mean framewise displacement was above "
        f"{limits['max_mean_fd']:g} mm, or if they kept under {limits['min_seconds']:g} s of data "
        f"or {limits['min_dof']:g} degrees of freedom.",
        f"Connectivity was the {measure} correlation, with runs weighted by their frames kept.",
    ]


def _model(result: Analysis) -> list[str]:
    design, settings = result.design, result.settings
    tested = f"The effect of {term_text(design.term)} on each edge was tested"
    if design.term == "Intercept":
        tested = "Each edge was tested against zero"
    people, repeated = f"{design.n_people} people", len(design.rows) > design.n_people
    if design.levels:
        sizes = zip(
            level_names(design), design.table[design.term].value_counts(sort=False), strict=True
        )
        unit = "{} scans" if repeated else "n = {}"
        people += f" ({'; '.join(f'{name}, {unit.format(count)}' for name, count in sizes)})"
    covariates = joined([term_text(name) for name in design.covariates])
    held = f"adjusting for {covariates}" if covariates else "with no covariates"
    lines = [f"{tested} in {people} by {_EDGE_TESTS[settings.edge_test]}, {held}."]
    if design.rank > 1:
        lines.append(
            f"The test was an F test with {design.rank} and {design.df} degrees of freedom."
        )
    elif settings.tail == "both":
        lines.append("Tests were two-sided.")
    else:
        lines.append(f"Tests were one-sided, for {settings.tail} connectivity only.")
    if repeated:
        how = "compared within each person" if design.within else "averaged for each person"
        lines.append(f"The {len(design.rows)} scans were {how}.")
    if settings.where:
        lines.append(f"The sample was restricted to {joined(list(settings.where))}.")
    if len(reasons := result.exclusions["reason"]):
        kinds = [f"{reason}, {count}" for reason, count in sentences.count_reasons(reasons).items()]
        total = len(reasons) + len(design.rows)
        lines.append(
            f"Of {total} scans or people, we left out {len(reasons)} ({'; '.join(kinds)})."
        )
    if settings.regions:
        edges = counted(np.isfinite(to_edges(result.t)).sum(), "edge")
        targets = f" to {joined(list(settings.targets))}" if settings.targets else ""
        lines.append(f"Only the {edges} of {joined(list(settings.regions))}{targets} were tested.")
    if result.n_missing.any():
        lines.append(
            f"Edges present in under {MIN_PRESENT:.0%} of the observations were not tested; other "
            "missing values were predicted from the covariates."
        )
    return lines


def _method(result: Analysis) -> list[str]:
    settings, entry = asdict(result.settings), METHODS[result.settings.method]
    if result.recipe is None:  # Every analysis records one, unless it is in the first format.
        return [
            f"An earlier release of glen_bids ran its method '{result.settings.method}', as that "
            "release's report describes."
        ]
    sentence = next((text for on, text in entry.variants.items() if settings[on]), entry.sentence)
    lines = _transform(result.recipe) if entry.transformed else []
    if entry.transformed and len(result.left_out_regions):
        lost = counted(len(result.left_out_regions), "region")
        lines.append(f"Left out of these steps, for being lost too often, were {lost}.")
    release = "glen_bids" if result.stored_summary else f"glen_bids {__version__}"
    lines += [f"With {release}, {sentence.format(**settings)}", *_null(result)]
    if len(result.terms):
        terms = joined([term_text(term) for term in result.terms["term"]])
        lines.append(f"P-values were also corrected over the terms {terms}.")
    if len(result.regions):
        sets = "Each region and each pair of networks" if len(result.systems) else "Each region"
        lines.append(
            f"{sets} was tested by the summed evidence of its edges, and corrected by the largest "
            "of its kind under the null."
        )
        if not entry.transformed and (steps := _transform(result.recipe)):
            lines += ["For those tests alone, the matrices were transformed.", *steps]
    if len(result.contrasts):
        lines.append("The pairs of groups were then compared likewise, and corrected together.")
    return lines


def _transform(recipe: Recipe) -> list[str]:
    steps = {
        "Square roots of the values were taken.": recipe.roots,
        "Each matrix was moved to a common distance from the cohort's centre.": recipe.even,
        f"Each correlation matrix was shrunk towards the identity by {recipe.shrinkage}, and its "
        "matrix logarithm was taken (Archakov and Hansen, 2021).": recipe.shrinkage is not None,
        "The variation shared by all edges, and by each region's, was whitened.": recipe.whiten,
        "The overall strength of each logarithm, which falls in shorter or noisier scans, was "
        "discounted.": recipe.discount,
    }
    return [text for text, taken in steps.items() if taken]


def _null(result: Analysis) -> list[str]:
    design, settings = result.design, result.settings
    if not result.nulls:
        return []
    what = "the residuals (Freedman and Lane, 1983)"
    if METHODS[settings.method].transformed:
        what = "the tested term" + (
            " after adjustment for the covariates" if design.covariates else ""
        )
    within = settings.blocks and design.scheme != "flip"
    where = f", within {term_text(settings.blocks or '')}" if within else ""
    first, *later = (f"{len(null):,} {_SCHEMES[design.scheme]}" for null in result.nulls)
    lines = [
        f"The family-wise error rate was held at {settings.alpha:g} by repeating the whole search "
        f"in {first} of {what}{where} (seed {settings.seed})."
    ]
    if design.scheme == "both":
        lines.append("The edges being skewed, as many sign flips were drawn and the larger p kept.")
    if later:
        lines.append(f"The regions that a subnetwork left were tested afresh, in {later[0]}.")
    return lines


def _follow_up(result: Analysis) -> list[str]:
    lines = []
    if any(each.effect for each in result.significant):
        lines.append(
            f"Effect sizes were measured in held-out people by cross-fitting in up to "
            f"{EFFECT_FOLDS} folds, and stability in "
            f"{result.settings.n_resamples} bootstrap samples of people."
        )
    if len(result.sites):
        block = term_text(result.settings.blocks or "block")
        lines.append(f"Each {block} was also held out in turn, and compared by Cochran's Q.")
    return lines
