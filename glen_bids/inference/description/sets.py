"""The tables of regions, of brain systems, and of the pairs of groups behind an F test."""

import numpy as np
import pandas as pd

from glen_bids.arrays import Array, pairs
from glen_bids.inference.analysis import Tested, run_tests
from glen_bids.inference.description.means import change, fitted_means
from glen_bids.inference.design.model import pairwise
from glen_bids.inference.hypothesis import network_codes

MAX_GROUPS = 6
"""With more groups than this, their pairs are too many to test."""


def region_tests(tested: Tested, regions: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each region, with NaN for one that was not tested."""
    tests, nodes = tested.method.set_tests, tested.method.sets.transform.nodes
    p = np.maximum(tested.correct(np.nan_to_num(tests.region_p, nan=1)), tested.finding.p_value)
    p = _outside(tested, p, np.isin(nodes, _found_edges(tested)))
    columns = {"statistic": tests.regions, "p_value": np.where(np.isnan(tests.regions), np.nan, p)}
    named = regions.reindex(columns=["index", "name", "network"]).reset_index(drop=True)
    return named.join(pd.DataFrame(columns, nodes))


def system_tests(tested: Tested, regions: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each pair of networks that has a tested edge."""
    method, (codes, names) = tested.method, network_codes(regions)
    columns = ["network_1", "network_2", "n_edges", "statistic", "p_value", "effect", "direction"]
    if not names:
        return pd.DataFrame(columns=columns)
    data, design, tests = method.problem.connectomes, method.problem.design, method.set_tests
    first, second = np.triu_indices(method.sets.networks.max() + 1)
    number = np.full((len(names), len(names)), -1)
    number[first, second] = number[second, first] = np.arange(len(first))
    ends = pairs(data.n_nodes)
    inside = method.problem.model.tested & np.isin(ends, method.sets.transform.nodes).all(axis=1)
    groups = np.where(inside, number[tuple(codes[ends].T)], -1)
    counts = np.bincount(groups[inside], minlength=len(first))
    kept = np.flatnonzero((counts > 0) & np.isfinite(tests.systems))
    means = data.means(groups, "r")[:, kept]
    effects = change(design, means)
    holding = np.isin(kept, number[tuple(codes[_found_edges(tested)].T)])
    p = _outside(tested, tested.correct(tests.system_p[kept]), holding)
    values = (
        *(np.array(names)[each[kept]] for each in (first, second)),
        *(counts[kept], tests.systems[kept], p, effects),
        np.sign(effects).astype(int) if design.rank == 1 else 0,
    )
    table = pd.DataFrame(dict(zip(columns, values, strict=True)))
    return table.join(fitted_means(design, means).T.add_prefix("mean_"))


def _found_edges(tested: Tested) -> Array:
    return np.vstack([np.empty((0, 2), int), *(each.edges for each in tested.finding.significant)])


def _outside(tested: Tested, p: Array, inside: Array) -> Array:
    """Hold what lies outside a focal effect to the test of the other regions alone.

    The transform spreads a strong change a little onto other edges, which that test does not see.
    """
    return np.where(inside, p, np.maximum(p, tested.finding.rest_p or 0))


def contrast_tests(tested: Tested) -> pd.DataFrame:
    """Run the method on each pair of groups, if their F test is significant."""
    problem, finding = tested.method.problem, tested.finding
    if finding.extent == "none" or not 2 < len(problem.design.levels) <= MAX_GROUPS:
        return pd.DataFrame()
    designs = pairwise(problem.design)
    rows = []
    for design, pair in zip(designs, run_tests(list(map(problem.follow_up, designs))), strict=True):
        p_value = max(float(tested.correct(np.array(pair.finding.p_value))), finding.p_value)
        significant = pair.finding.extent != "none" and p_value <= max(
            problem.settings.alpha, finding.p_value
        )
        reference, other = design.levels
        row = {"group": other, "reference": reference, "p_value": p_value}
        rows.append(row | {"significant": significant})
    return pd.DataFrame(rows)
