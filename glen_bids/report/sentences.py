"""Say what an analysis found, in plain words."""

import numpy as np
import pandas as pd

from glen_bids.analysis import Analysis
from glen_bids.arrays import to_edges
from glen_bids.columns import MOTION
from glen_bids.inference.description.record import Comparison
from glen_bids.inference.description.sets import MAX_GROUPS
from glen_bids.inference.results import MAX_SUBNETWORKS, Prediction, Subnetwork
from glen_bids.options.methods import METHODS
from glen_bids.wording import (
    counted,
    direction,
    effect_text,
    joined,
    level_names,
    means_text,
    p_text,
    term_text,
)

_NAMED = 3
"""How many regions, networks or pairs of networks a sentence names."""
_KINDS = {
    "correlation": "Pearson correlations",
    "fisher-z": "Fisher's z of correlations",
    "other": "something other than correlations",
}
_DOUBTS = {
    "no covariates": "without the covariates",
    "low motion": "in the half of the people who moved least",
    "adjusted for motion": "after adjusting for head motion",
}
_FRAMES = {
    "in step": "The frames kept change in step with the term, so they cannot be adjusted for.",
    "incomplete": "The frames kept are not known for everyone, so they are not adjusted for.",
    "too few": "There are too few people to adjust for the frames kept as well.",
}


def describe(result: Analysis) -> list[str]:
    """Return who was compared, what was found, whether it holds, and how the input was read."""
    if result.stored_summary:
        return list(result.stored_summary)
    parts = (answer, subnetworks, places, checks, gaps, reading)
    return [comparison(result.design), *(line for part in parts for line in part(result))]


def comparison(design: Comparison) -> str:
    """Say who was compared, and with what held fixed."""
    people, repeated = f"{design.n_people} people", len(design.rows) > design.n_people
    if repeated:
        how = "compared within each person" if design.within else "averaged for each person"
        people += f" ({len(design.rows)} scans, {how})"
    if design.levels:
        counts = design.table[design.term].value_counts(sort=False)
        sizes = zip(level_names(design), counts, strict=True)
        groups = [f"{name} ({f'{n} scans' if repeated else f'n = {n}'})" for name, n in sizes]
        text = f"Compared {joined([*groups[1:], groups[0]])} in {people}"
    elif design.term == "Intercept":
        text = f"Tested connectivity against zero in {people}"
    else:
        how = ", as a slope," if len(design.factors) == design.rank == 1 else ""
        text = f"Tested the association with {term_text(design.term)}{how} in {people}"
    if design.rank > 1:
        text += ", by an F test"
    names = [
        f"head motion ({MOTION})"
        if name == MOTION
        else f"{term_text(name)} (its numbers read as codes)"
        if name in design.as_factors
        else term_text(name)
        for name in design.covariates
    ]
    return f"{text}, adjusting for {joined(names)}." if names else f"{text}, with no covariates."


def answer(result: Analysis) -> list[str]:
    """Say whether there is an effect, and whether it is focal or widespread."""
    settings, design = result.settings, result.design
    subject = "Connectivity"
    if settings.regions:
        targets = f" to {joined(list(settings.targets))}" if settings.targets else ""
        subject += f" {'from' if targets else 'of'} {joined(list(settings.regions))}{targets}"
    figure = f"{METHODS[settings.method].corrected} = {p_text(result.p_value)}"
    if len(result.terms):
        figure += f", over {len(result.terms)} terms"
    relation = f"related to {term_text(design.term)}"
    if settings.tail != "both":
        relation = direction(design, 1 if settings.tail == "higher" else -1)
        figure = f"one-sided, {figure}"
    elif design.term == "Intercept":
        relation = "different from zero"
    if result.extent == "none":
        return [f"{subject} is not significantly {relation} ({figure})."]
    covered = len({node for each in result.significant for node in each.nodes})
    among = f"{covered} of the {len(result.t)} regions"
    if settings.method != "adaptive":
        extent = f"The effect is {result.extent}: the significant edges touch {among}."
    elif result.extent == "focal":
        extent = f"The effect is focal: it lies in {among}, with none found among the rest."
    elif settings.regions:
        extent = "The effect is widespread over those edges."
    else:
        extent = "The effect is widespread: no small set of regions accounts for it."
    return [f"{subject} is {relation} ({figure}).", extent]


def subnetworks(result: Analysis) -> list[str]:
    """Report each significant subnetwork."""
    significant = result.significant
    lines = [subnetwork(result, k, each) for k, each in enumerate(significant[:MAX_SUBNETWORKS], 1)]
    if len(significant) > MAX_SUBNETWORKS:
        lines.append(f"{len(significant) - MAX_SUBNETWORKS} more are listed in the tables.")
    if not significant:
        nearest = [f" (nearest: {corrected_p(result, each)})" for each in result.subnetworks[:1]]
        lines.append(f"No subnetwork is significant{''.join(nearest)}.")
    return lines


def subnetwork(result: Analysis, number: int, found: Subnetwork) -> str:
    """Say where one subnetwork is, which way and how much it changes, and if that is in doubt."""
    figures = [] if found.p_alone is not None else [corrected_p(result, found)]
    if found.p_organisation is not None:
        figures.append(f"p_organisation = {p_text(found.p_organisation)}")
    if found.effect:
        effect = effect_text(found.effect, result.design.within)
        figures.append(f"its score in held-out people: {effect}")
    text = f"Subnetwork {number} ({size(found)}){whereabouts(result, found)}: "
    text += change(result, found) + (f" ({'; '.join(figures)})." if figures else ".")
    return " ".join([text, *peak(result, found), *doubts(found)])


def size(found: Subnetwork) -> str:
    """Give a subnetwork's shape and size."""
    return f"{found.shape}, {len(found.nodes)} regions, {counted(len(found.edges), 'edge')}"


def peak(result: Analysis, found: Subnetwork) -> list[str]:
    """Say how far the peak of a widespread effect stands out, if the subnetwork is one."""
    if found.p_alone is None or result.settings.regions:
        return []
    return [f"This is where the effect is strongest{_standing_out(found)}."]


def doubts(found: Subnetwork) -> list[str]:
    """Name the checks that a subnetwork fails, if any."""
    failed = [_DOUBTS[each] for each in found.doubts]
    return [f"It does not survive {joined(failed)}."] if failed else []


def _standing_out(found: Subnetwork) -> str:
    alone = f"; by itself it has a corrected p of {p_text(found.p_alone or 0)}"
    if found.concentration is None:
        return alone
    if found.concentration <= 1:
        return f" in this sample, but in held-out people it does not stand out{alone}"
    times = f"{found.concentration:.1f} times the average edge's evidence"
    return f": in held-out people its edges have {times}{alone}"


def whereabouts(result: Analysis, found: Subnetwork) -> str:
    """Name a subnetwork's main networks and leading regions, in words that follow its size."""
    text = ""
    if len(shares := found.network_shares(result.atlas.regions)):
        main = shares[shares.cumsum() - shares < 0.6][:_NAMED]
        amount = "all" if main.sum() > 0.999 else "mostly" if main.sum() > 0.5 else "partly"
        text = f", {amount} {joined(list(map(str, main.index)))}"
    leading = found.leaders(result.t)[:_NAMED]
    return f"{text}, led by {_regions_text([result.atlas.names[node] for node in leading])}"


def _regions_text(names: list[str]) -> str:
    numbered = all(name.isdigit() for name in names)
    return f"region{'s' if len(names) > 1 else ''} {joined(names)}" if numbered else joined(names)


def change(result: Analysis, found: Subnetwork) -> str:
    """Say which way a subnetwork's connectivity goes, with each group's mean."""
    design, parts = result.design, []
    if found.means is None:
        return f"connectivity is {direction(design, found.direction)}"
    for part, rows in found.means.groupby("part", sort=False):
        sign = {"higher": 1, "lower": -1}.get(part, found.direction)
        edges = "" if part == "all" else f" on {counted(rows['n_edges'].iloc[0], 'edge')}"
        parts.append(f"{direction(design, sign)}{edges}, with {_means(result, rows)}")
    return f"connectivity is {'; and '.join(parts)}"


def places(result: Analysis) -> list[str]:
    """Report mean connectivity, the systems, the regions and the pairs of groups."""
    parts = (systems, regions, contrasts, gathering)
    return [global_effect(result), *(line for part in parts for line in part(result))]


def systems(result: Analysis) -> list[str]:
    """Name the pairs of brain systems that show the effect."""
    if result.extent == "none" or not len(result.systems):
        return []
    passed = result.systems[result.systems["p_value"] <= result.settings.alpha]
    rows = passed.nlargest(_NAMED, "statistic").itertuples()
    names = [f"{pair_text(r.network_1, r.network_2)} (p = {p_text(r.p_value)})" for r in rows]
    count = f"{len(passed)} of {len(result.systems)} pairs of brain systems"
    return [_showing(count, names, len(passed)) or "No pair of systems shows the effect alone."]


def regions(result: Analysis) -> list[str]:
    """Name the regions that show the effect."""
    if result.extent == "none" or not len(result.regions):
        return []
    passed = result.regions[result.regions["p_value"] <= result.settings.alpha]
    names = list(map(str, passed.nlargest(_NAMED, "statistic")["name"]))
    count = f"{len(passed)} of {result.regions['p_value'].notna().sum()} regions"
    named = [_regions_text(names)] if names else []
    return [_showing(count, named, len(passed)) or "No single region shows the effect alone."]


def contrasts(result: Analysis) -> list[str]:
    """Say which pairs of groups differ, after an F test."""
    if len(result.contrasts):
        pairs = [
            f"{row.group} and {row.reference} {'differ' if row.significant else 'do not differ'} "
            f"significantly (p = {p_text(row.p_value)})"
            for row in result.contrasts.itertuples()
        ]
        if result.contrasts["significant"].all():
            largest = p_text(result.contrasts["p_value"].max())
            pairs = [f"all {len(pairs)} differ significantly (largest p = {largest})"]
        return [f"Of the pairs of groups, corrected together: {'; '.join(pairs)}."]
    if result.extent != "none" and len(result.design.levels) > MAX_GROUPS:
        return ["The groups are too many to test every pair; compare names two of them."]
    return []


def gathering(result: Analysis) -> list[str]:
    """Report the test of nonrandomness, if it was asked for."""
    if not (tested := result.nonrandomness):
        return []
    return [f"Test that associated edges gather on some regions: p = {p_text(tested.p_value)}."]


def pair_text(first: str, second: str) -> str:
    """Name a pair of networks."""
    return f"within {first}" if first == second else f"{first} with {second}"


def _showing(count: str, names: list[str], total: int) -> str:
    link = ", most clearly " if total > _NAMED else ": "
    return f"After correction, the effect shows in {count}{link}{joined(names)}." if names else ""


def global_effect(result: Analysis) -> str:
    """Report the test of mean connectivity."""
    found, design = result.global_effect, result.design
    p = f"p = {p_text(found.p_value)}"
    p = f"corrected {p}" if result.settings.method == "adaptive" else f"{p} in a test of its own"
    figures = f"{'t' if design.rank == 1 else 'F'} = {found.statistic:z.2f}, {p}"
    subject = "The mean of the chosen edges" if result.settings.regions else "Overall connectivity"
    if found.p_value > result.settings.alpha:
        return f"{subject} shows no significant shift ({figures})."
    means = "" if found.means is None else f", with {_means(result, found.means)}"
    return f"{subject} is {direction(design, found.direction)}{means} ({figures})."


def checks(result: Analysis) -> list[str]:
    """Say how well the pattern predicts, whether the blocks agree, and if motion is related."""
    term, lines = term_text(result.design.term), []
    if result.prediction and result.design.term != "Intercept":
        text = f"In held-out people the whole pattern predicts {term} with "
        text += _prediction_text(result.prediction)
        if result.block_prediction:
            block = term_text(result.settings.blocks or "block")
            text += f"; in a held-out {block}, with {_prediction_text(result.block_prediction)}"
        lines.append(f"{text}.")
    for number, rows in result.sites.groupby("subnetwork") if len(result.sites) else ():
        sign = result.significant[number - 1].direction or 1
        same, p = (rows["effect_size"] * sign > 0).sum(), rows["p_heterogeneity"].iloc[0]
        lines.append(
            f"Found without each {term_text(result.settings.blocks or 'block')} in turn, "
            f"subnetwork {number} goes the same way in {same} of {len(rows)}"
            + (f" (heterogeneity p = {p_text(p)})." if np.isfinite(p) else ".")
        )
    if result.motion_p is not None and result.motion_p <= 0.05:
        lines.append(f"Head motion is related to {term} (p = {p_text(result.motion_p)}).")
    return lines


def _prediction_text(found: Prediction) -> str:
    return f"{found.measure} = {found.estimate:z.2f} (95% CI {found.low:z.2f} to {found.high:z.2f})"


def gaps(result: Analysis) -> list[str]:
    """Count the people, regions and edges that were left out or filled in."""
    if not len(reasons := result.exclusions["reason"]):
        return missing(result)
    parts = [f"{count} ({reason})" for reason, count in count_reasons(reasons).items()]
    total = len(reasons) + len(result.design.rows)
    return [f"Left out {len(reasons)} of {total}: {joined(parts)}.", *missing(result)]


def missing(result: Analysis) -> list[str]:
    """Count the regions and edges that were left out or filled in."""
    lines = []
    if len(result.left_out_regions):
        names = [result.atlas.names[node] for node in result.left_out_regions]
        names = [*names[:6], f"{len(names) - 6} more"] if len(names) > 7 else names
        lines.append(
            f"Left {_regions_text(names)} out of the matrix logarithm and its tests, for being "
            "lost too often or in step with the tested term."
        )
    untested = np.isnan(result.t).sum() // 2
    if untested and result.settings.regions:
        lines.append(f"Tested {counted(np.isfinite(to_edges(result.t)).sum(), 'edge')}.")
    elif untested:
        lines.append(f"{_edges_were(untested)} not tested, being constant or too often missing.")
    if count := int(((result.n_missing > 0) & ~np.isnan(result.t)).sum()) // 2:
        lines.append(f"{_edges_were(count)} tested with some values missing.")
    if result.design.frames in _FRAMES:
        lines.append(_FRAMES[result.design.frames])
    if result.nulls and np.mean(result.nulls[0] == 0) > 0.95:
        lines.append(
            "Almost no permutation gave any subnetwork, so the null is nearly all zeros and even "
            "a tiny one is significant. Try a lower threshold."
        )
    return lines


def count_reasons(reasons: pd.Series) -> pd.Series:
    """Count the reasons for leaving out. Those that differ only in their figures are one."""
    return reasons.astype(str).str.replace(r": .*", "", regex=True).value_counts(sort=False)


def reading(result: Analysis) -> list[str]:
    """Say what the values were taken to be, and how the input was read."""
    text = f"The values were taken as {_KINDS[result.kind]}"
    if result.recipe and result.settings.method == "adaptive":
        if result.recipe.shrinkage is not None:
            text += ", and their matrix logarithm was tested"
        elif result.recipe.roots:
            text += ", and being like counts their square roots were tested"
    return [f"{text}.", *result.study.notes]


def _means(result: Analysis, rows: pd.DataFrame) -> str:
    return means_text(rows.set_index("group")["mean"], result.design, result.kind)


def _edges_were(count: int) -> str:
    return "1 edge was" if count == 1 else f"{count} edges were"


def corrected_p(result: Analysis, found: Subnetwork) -> str:
    """Give a subnetwork's p-value under the name that its method has for it."""
    return f"{METHODS[result.settings.method].corrected} = {p_text(found.p_value or 0)}"
