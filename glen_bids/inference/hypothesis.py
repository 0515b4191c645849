"""A prior hypothesis: the edges among some regions, or from them to others."""

import difflib

import numpy as np
import pandas as pd

from glen_bids.arrays import Array, to_edges
from glen_bids.atlas.join import locate
from glen_bids.errors import InputError, listing
from glen_bids.options.inference import Settings


def chosen_edges(regions: pd.DataFrame, settings: Settings) -> Array:
    """Mark the (edges,) to test, given each region's ``name`` and perhaps ``network``."""
    everyone = np.ones(len(regions), bool)
    first = _members(settings.regions, regions) if settings.regions else everyone
    second = _members(settings.targets, regions) if settings.targets else first
    if settings.regions and not settings.targets and first.sum() == 1:
        second = everyone  # One region has no edge to itself, so it can only be a seed.
    chosen = to_edges(np.outer(first, second) | np.outer(second, first))
    if not chosen.any():
        raise InputError("No edge joins the regions to the targets. Name another region.")
    return chosen


def network_codes(regions: pd.DataFrame) -> tuple[Array, list[str]]:
    """Return each region's network as a number from 0, and the names. Without any there is one."""
    if "network" not in regions or regions["network"].nunique() < 2:
        return np.zeros(len(regions), int), []
    codes, names = pd.factorize(regions["network"].fillna("other").astype(str), sort=True)
    return np.asarray(codes), list(names)


def _members(words: tuple[str, ...], regions: pd.DataFrame) -> Array:
    """Mark the regions that are named, or whose network or lobe is."""
    names, members = list(map(str, regions["name"])), np.zeros(len(regions), bool)
    groupings = regions.filter(["network", "lobe"]).fillna("").astype(str)
    groups = list(pd.unique(groupings.to_numpy().ravel("F")))
    for word in words:
        [node], [group] = locate([word], names), locate([word], groups)
        sides = locate([f"{word} L", f"{word} R"], names)
        if word.casefold() == "all":
            members[:] = True
        elif node >= 0:
            members[node] = True
        elif group >= 0:
            holds = groupings == groups[group]
            members |= holds[holds.any().idxmax()].to_numpy()
        elif (sides >= 0).all():
            members[sides] = True
        else:
            close = difflib.get_close_matches(word, [*groups, *names], 3, 0.5)
            hint = f" The nearest are {listing(close)}." if close else ""
            known = f"networks {listing(groups)}" if groups else f"regions {listing(names, 4)}"
            raise InputError(f"No region or network is called {word!r}.{hint} There are: {known}.")
    return members
