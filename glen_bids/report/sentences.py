"""Say what an analysis found, in plain words."""

import numpy as np

from glen_bids.columns import MOTION
from glen_bids.inference.design.model import Design
from glen_bids.inference.results import Effect, Result, Subnetwork

_MOST_LISTED = 10
_MEASURES = {"d": "d", "f": "Cohen's f", "slope": "standardised slope"}
_CORRECTED = {"fdr": "smallest q", "localfdr": "smallest local fdr"}


def describe(result: Result) -> list[str]:
    """Return who was compared, the global effect, and each significant subnetwork."""
    lines = [comparison(result.design), global_effect(result)]
    significant = result.significant
    lines += [subnetwork(result, k, each) for k, each in enumerate(significant[:_MOST_LISTED], 1)]
    if len(significant) > _MOST_LISTED:
        lines.append(f"{len(significant) - _MOST_LISTED} more are listed in the tables.")
    if not significant:
        nearest = [f" (nearest: {_p_text(result, each)})" for each in result.subnetworks[:1]]
        lines.append(f"No subnetwork is significant{''.join(nearest)}.")
    if tested := result.nonrandomness:
        lines.append(
            f"Test that associated edges gather on some regions: p = {p_text(tested.p_value)}."
        )
    return lines + gaps(result)


def comparison(design: Design) -> str:
    """Say who was compared, and with what held fixed."""
    people = f"{design.n_people} people"
    if len(design.rows) > design.n_people:
        how = "compared within each person" if design.within else "averaged for each person"
        people += f" ({len(design.rows)} scans, {how})"
    if design.levels:
        counts = design.table[design.term].value_counts(sort=False)
        sizes = zip(_level_names(design), counts, strict=True)
        unit = "scans" if len(design.rows) > design.n_people else "n"
        groups = [f"{name} ({unit} = {count})" for name, count in sizes]
        text = f"Compared {joined([*groups[1:], groups[0]])} in {people}"
    elif design.term == "Intercept":
        text = f"Tested connectivity against zero in {people}"
    else:
        text = f"Tested the association with {design.term} in {people}"
    names = [f"head motion ({MOTION})" if name == MOTION else name for name in design.covariates]
    return f"{text}, adjusting for {joined(names)}." if names else f"{text}, with no covariates."


def direction(design: Design, sign: int) -> str:
    """Put a direction into words that follow 'connectivity is'."""
    word = "higher" if sign > 0 else "lower"
    if sign == 0:
        return f"related to {design.term}" + (", in both directions" if design.rank == 1 else "")
    if design.levels:
        reference, other = _level_names(design)
        return f"{word} in {other} than in {reference}"
    if design.term == "Intercept":
        return f"{word} than zero"
    if design.term in design.table:
        return f"{word} at higher {design.term}"
    steps = [
        "from {} to {}".format(*design.table[name].cat.categories)
        if design.table[name].dtype == "category"
        else f"with rising {name}"
        for name in design.term.split(":")
    ]
    return f"such that its change {steps[-1]} goes {word} {joined(steps[:-1])}"


def global_effect(result: Result) -> str:
    """Report the test of overall connectivity."""
    found, design = result.global_effect, result.design
    name = "t" if design.rank == 1 else "F"
    figures = f"{name} = {found.statistic:.2f}, p = {p_text(found.p_value)}"
    if found.p_value <= result.settings.alpha:
        return f"Overall connectivity is {direction(design, found.direction)} ({figures})."
    return f"Overall connectivity shows no significant effect ({figures})."


def subnetwork(result: Result, number: int, found: Subnetwork) -> str:
    """Report one subnetwork."""
    edges = f"{len(found.edges)} edge{'s' * (len(found.edges) > 1)}"
    figures = [_p_text(result, found)]
    if found.effect:
        figures.append(effect_text(found.effect))
    if found.p_organisation is not None:
        figures.append(f"p_organisation = {p_text(found.p_organisation)}")
    return (
        f"Subnetwork {number} ({found.shape}, {len(found.nodes)} regions, {edges}): connectivity "
        f"is {direction(result.design, found.direction)} ({'; '.join(figures)})."
    )


def gaps(result: Result) -> list[str]:
    """Count the rows and edges that were left out or filled in."""
    lines = []
    if count := len(result.design.excluded):
        reasons = joined(sorted(set(result.design.excluded.values())))
        lines.append(f"Left out {count} of {count + len(result.design.rows)} matrices: {reasons}.")
    if count := np.isnan(result.t).sum() // 2:
        lines.append(f"{_edges_were(count)} not tested, being constant or too often missing.")
    if count := ((result.n_missing > 0) & ~np.isnan(result.t)).sum() // 2:
        lines.append(f"{_edges_were(count)} tested with some values missing.")
    return lines


def effect_text(effect: Effect) -> str:
    """Format an effect size with its interval."""
    interval = f"95% CI {effect.low:.2f} to {effect.high:.2f}"
    return f"{_MEASURES[effect.measure]} = {effect.estimate:.2f}, {interval}"


def p_text(p: float) -> str:
    """Format a p-value to three significant digits."""
    return f"{p:.2e}" if 0 < p < 1e-5 else np.format_float_positional(p, 3, False, False, "-")


def joined(items: list[str]) -> str:
    """Join words with commas and a last 'and'."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _edges_were(count: int) -> str:
    return "1 edge was" if count == 1 else f"{count} edges were"


def _p_text(result: Result, found: Subnetwork) -> str:
    name = _CORRECTED.get(result.settings.method, "corrected p")
    return f"{name} = {p_text(found.p_value or 0)}"


def _level_names(design: Design) -> list[str]:
    """Name levels alone where they are words, and with their column where they are codes."""
    words = all(len(level) > 1 and level[0].isalpha() for level in design.levels)
    words &= "True" not in design.levels
    return [level if words else f"{design.term} {level}" for level in design.levels]
