"""Mean connectivity in each group, or along a slope, with the covariates held fixed."""

from functools import reduce
from itertools import product

import numpy as np
import pandas as pd

from glen_bids.arrays import Array, positions
from glen_bids.inference.design.formula import encode
from glen_bids.inference.design.model import Design
from glen_bids.inference.problem import Problem
from glen_bids.inference.scores import observe

_CURVE = (0.1, 0.5, 0.9)
"""The quantiles at which a spline is described."""


def fitted_means(design: Design, values: Array) -> pd.DataFrame:
    """Return the model's means of (analysed rows, k) values, as a (groups, k) table.

    A group is a level of the tested factor, or a tested number one standard deviation below and
    above its mean but within its range, or a low, a middle and a high value on a spline. An
    interaction has every combination, with its last factor changing fastest.
    """
    columns, reducer = design.columns.to_numpy(), design.reducer[:, design.rows]
    columns = columns / np.linalg.norm(columns, axis=0).clip(1e-30)
    reduced = reducer @ columns
    # What differs only between people is not seen within them, and is fitted to what is left.
    unseen = np.linalg.norm(reduced, axis=0) < 1e-8
    slopes = np.linalg.lstsq(reduced, reducer @ values, rcond=1e-8)[0]
    slopes[unseen] = np.linalg.lstsq(columns[:, unseen], values - columns @ slopes)[0]
    related = design.columns.columns.isin(design.term_columns)
    fitted = columns[:, related] @ slopes[related]
    fitted += values.mean(axis=0) - fitted.mean(axis=0)

    codings = [_coding(design, factor) for factor in design.sample.term]
    rows = reduce(_crossed, (own for own, _, _ in codings), np.ones((len(values), 1)))
    grid = reduce(_every_pair, (own for _, own, _ in codings), np.ones((1, 1)))
    labels = [", ".join(each) or "everyone" for each in product(*(own for _, _, own in codings))]
    return pd.DataFrame(grid @ np.linalg.lstsq(rows, fitted)[0], pd.Index(labels, name="group"))


def change(design: Design, values: Array) -> Array:
    """Return the (k,) effects on (analysed rows, k) values, in their own unit.

    That is a difference between two groups, or the change for one standard deviation of a number.
    An F test has the range of its groups' means.
    """
    if design.rank > 1:
        return np.asarray(np.ptp(fitted_means(design, values), axis=0))
    return np.asarray(in_own_unit(design, design.tested[:, 0] @ observe(design, values)))


def in_own_unit(design: Design, projections: Array) -> Array:
    """Turn projections on the tested column into a difference, or a change for one SD."""
    return projections * (design.spread or 1) / design.unit


def means_table(problem: Problem, parts: dict[str, Array]) -> pd.DataFrame:
    """Tabulate each group's mean over some named sets of (k, 2) edges, in r where that can be."""
    data = problem.connectomes
    groups = np.full(data.edges.shape[1], -1)
    for number, edges in enumerate(parts.values()):
        groups[positions(edges, data.n_nodes)] = number
    means = fitted_means(problem.design, data.means(groups, "r"))
    return pd.DataFrame(
        [
            {"part": part, "n_edges": len(edges), "group": group, "mean": mean}
            for number, (part, edges) in enumerate(parts.items())
            for group, mean in means[number].items()
        ]
    )


def _coding(design: Design, factor: str) -> tuple[Array, Array, list[str]]:
    """Return columns that span a factor, the same for its groups, and the groups' names."""
    values, variable = design.table[factor], design.sample.variables[factor]
    if variable.categorical:
        levels = list(map(str, values.cat.categories))
        named = all(len(level) > 1 and level[0].isalpha() for level in levels)
        named &= "True" not in levels
        labels = [level if named else f"{factor} {level}" for level in levels]
        return np.eye(len(levels))[values.cat.codes], np.eye(len(levels)), labels
    columns = np.column_stack([np.ones(len(values)), encode(variable)[0]])
    if variable.spline:
        points = np.unique(np.quantile(np.unique(values), _CURVE, method="nearest"))
        rows = (values.to_numpy() == points[:, None]).argmax(axis=1)
        return columns, columns[rows], _at(variable.column, points)
    points = np.clip(values.mean() + np.array([-1, 1]) * values.std(), values.min(), values.max())
    columns[:, 1] /= values.std()
    return columns, np.c_[[1, 1], (points - values.mean()) / values.std()], _at(factor, points)


def _at(name: str, points: Array) -> list[str]:
    """Name rising values with three digits, or with as many as tell them apart."""
    needed = np.log10(np.abs(points).max() / np.diff(points).min())
    digits = max(3, int(np.ceil(needed)) + 1)
    return [f"{name} {np.format_float_positional(x, digits, False, False, '-')}" for x in points]


def _every_pair(left: Array, right: Array) -> Array:
    return np.kron(left, right)


def _crossed(left: Array, right: Array) -> Array:
    return np.asarray((left[:, :, None] * right[:, None, :]).reshape(len(left), -1))
