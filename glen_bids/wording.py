"""Numbers, lists, terms and directions as they stand in a sentence."""

import re

import numpy as np
import pandas as pd

from glen_bids.columns import FRAMES, MOTION
from glen_bids.inference.description.record import Comparison
from glen_bids.inference.results import Effect

_MEASURES = {"d": "d", "f": "Cohen's f", "slope": "standardised slope"}
_VARIABLES = {MOTION: "head motion", FRAMES: "frames kept"}


def p_text(p: float) -> str:
    """Format a p-value to three significant digits."""
    return f"{p:.2e}" if 0 < p < 1e-5 else np.format_float_positional(p, 3, False, False, "-")


def joined(items: list[str]) -> str:
    """Join words with commas and a last 'and'."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    """Put a number before a noun, which is plural unless there is one."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def term_text(term: str) -> str:
    """Name a term of the model without the formula's notation.

    >>> term_text("C(site)"), term_text("group:age"), term_text("mean_fd")
    ('site', 'group by age', 'head motion')
    """
    parts = [re.sub(r"^(?:C|center|scale)\((.*)\)$", r"\1", part) for part in term.split(":")]
    parts = [re.sub(r"^(?:bs|spline)\(([^,)]*).*", r"a spline of \1", part) for part in parts]
    parts = [re.sub(r"^I\((.*?) ?\*\* ?2\)$", r"\1 squared", part) for part in parts]
    parts = [re.sub(r"^I\((.*?) ?\*\* ?3\)$", r"\1 cubed", part) for part in parts]
    return " by ".join(_VARIABLES.get(part, part).replace("`", "") for part in parts)


def level_names(design: Comparison, factor: str | None = None) -> list[str]:
    """Name levels alone where they are words, and with their column where they are codes."""
    levels = design.table[factor].cat.categories if factor else design.levels
    names = list(map(str, levels))
    words = all(len(name) > 1 and name[0].isalpha() for name in names) and "True" not in names
    return [name if words else f"{term_text(factor or design.term)} {name}" for name in names]


def direction(design: Comparison, sign: int) -> str:
    """Put a direction into words that follow 'connectivity is'."""
    word, term = "higher" if sign > 0 else "lower", term_text(design.term)
    if sign == 0:
        related = "different from zero" if design.term == "Intercept" else f"related to {term}"
        return f"{related}, in both directions" if design.rank == 1 else related
    if design.levels:
        reference, other = level_names(design)
        return f"{word} in {other} than in {reference}"
    if design.term == "Intercept":
        return f"{word} than zero"
    if len(design.factors) < 2:
        return f"{word} at higher {term}"
    return _interaction(design, sign)


def _interaction(design: Comparison, sign: int) -> str:
    """Say how the change along one factor, a number if there is one, depends on the others."""
    *others, along = sorted(design.factors, key=lambda name: not _is_factor(design.table[name]))
    step = f"with {term_text(along)}"
    if _is_factor(design.table[along]):
        step = "from {} to {}".format(*level_names(design, along))
    places = [
        "in {1} than in {0}".format(*level_names(design, name))
        if _is_factor(design.table[name])
        else f"at higher {term_text(name)}"
        for name in others
    ]
    change = "rising more, or falling less," if sign > 0 else "falling more, or rising less,"
    return f"{change} {step} {', and that more so '.join(places)}"


def _is_factor(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def means_text(means: pd.Series, design: Comparison, kind: str) -> str:
    """Give the groups' means, with enough digits to show how they differ."""
    name = "mean" if kind == "other" else "mean r"
    gap = max(np.ptp(means) if len(means) > 1 else abs(means.iloc[0]), 1e-6)
    digits = max(int(np.ceil(-np.log10(gap))) + 1, 0 if kind == "other" else 2)
    shown = {group: f"{mean:z.{digits}f}" for group, mean in means.items()}
    if len(shown) == 1:
        return f"{name} {shown.popitem()[1]}"
    where = "in" if any(_is_factor(design.table[each]) for each in design.factors) else "at"
    order = list(shown)[::-1] if len(design.levels) == 2 else list(shown)
    parts = [f"{shown[group]} {where} {group}" for group in order]
    text = f"{name} {'; '.join(parts) if len(design.factors) > 1 else joined(parts)}"
    if kind != "other" and len(means) == 2 and means.max() < 0:
        text += f", a {'weaker' if means.iloc[1] > means.iloc[0] else 'stronger'} anticorrelation"
    return text


def measure_name(measure: str, paired: bool = False) -> str:
    """Name a measure of effect size."""
    return "paired d_z" if paired and measure == "d" else _MEASURES.get(measure, measure)


def number_text(value: float) -> str:
    """Format a number to three significant digits, or as a whole one, and never with an exponent.

    >>> number_text(14217.3), number_text(0.000123456), number_text(2.0)
    ('14,217', '0.000123', '2')
    """
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(round(value, 9) + 0, 3, False, False, "-")


def effect_text(effect: Effect, paired: bool = False) -> str:
    """Format an effect size with its interval."""
    name = measure_name(effect.measure, paired)
    return f"{name} = {effect.estimate:z.2f}, 95% CI {effect.low:z.2f} to {effect.high:z.2f}"
