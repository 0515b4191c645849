"""The one join of regions by name, for matrices, atlases and finished analyses alike."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from glen_bids.arrays import Array, count_nodes, pairs, positions
from glen_bids.errors import InputError, listing

_SIDES = {"l": "L", "lh": "L", "left": "L", "r": "R", "rh": "R", "right": "R"}
_OPPOSITES = {"l": "r", "lh": "rh", "left": "right", "r": "l", "rh": "lh", "right": "left"}


def side_of(name: str) -> str | None:
    """Return "L" or "R" for a name that states one hemisphere.

    >>> side_of("Precentral_L"), side_of("7Networks_RH_Vis_1"), side_of("Vermis_3")
    ('L', 'R', None)
    """
    sides = {_SIDES[word] for word in _words(name) if word in _SIDES}
    return sides.pop() if len(sides) == 1 else None


def mirrored(name: str) -> str:
    """Swap left and right in a name.

    >>> mirrored("Precentral_L"), mirrored("Right insula")
    ('Precentral_R', 'Left insula')
    """

    def swap(found: re.Match[str]) -> str:
        word = found[0]
        other = _OPPOSITES.get(word.casefold(), word)
        if other == word or word.islower():
            return other
        return other.upper() if word.isupper() else other.capitalize()

    return re.sub(r"[^\W_]+", swap, name)


def numbers_of(names: Sequence[str]) -> list[int] | None:
    """Return the numbers in names that only count regions, such as 'ROI_1' or '2001'."""
    pattern = r"(?i)#?(?:v|var|x|roi|node|region|parcel|col|column|mean)?[ _.-]?(\d{1,9})(?:\.0+)?"
    found = [re.fullmatch(pattern, name) for name in names]
    return [int(each[1]) for each in found if each] if all(found) else None


def locate(wanted: Sequence[str], names: Sequence[str]) -> Array:
    """Return where each wanted region stands among ``names``, or -1 if not in exactly one place.

    Letter case, punctuation and how the hemisphere is written make no difference.

    >>> locate(["left insula", "Cuneus R", "Vermis"], ["Cuneus_R", "Insula_L"])
    array([ 1,  0, -1])
    """
    if list(wanted) == list(names):
        return np.arange(len(names))
    exact, loose = _unique(list(names)), _unique([_key(name) for name in names])
    return np.array([exact.get(name, loose.get(_key(name), -1)) for name in wanted], int)


def join_regions(
    names: Sequence[str], wanted: Sequence[str], source: object, target: object, remedy: str = ""
) -> Array:
    """Return the position among ``names`` of each wanted region, refusing any that has none.

    ``source`` and ``target`` say whose the two lists are, and ``remedy`` is the way out, for the
    message. Regions that share a name can be joined only where both lists are in one order.
    """
    if len(names) == len(wanted) and list(map(_key, names)) == list(map(_key, wanted)):
        exact = locate(wanted, names)
        return exact if len(set(exact) - {-1}) == len(names) else np.arange(len(names))
    order = locate(wanted, names)
    taken = Counter(order.tolist())
    if odd := [name for name, k in zip(wanted, order, strict=True) if k < 0 or taken[k] > 1]:
        raise InputError(
            f"{source} and {target} name different regions: the first has no single match for "
            f"{listing(odd, 4)}. {remedy or 'Use one atlas for both.'}"
        )
    return order


def join_edges(
    edges: Array, names: Sequence[str], wanted: Sequence[str], source: object, target: object
) -> Array:
    """Put (..., edges) values over the regions ``names`` into the order of ``wanted``.

    ``wanted`` may leave regions out. Values that are in that order already are not copied.
    """
    if list(names) == list(wanted):
        return edges
    return take_regions(edges, join_regions(names, wanted, source, target))


def take_regions(edges: Array, order: Array) -> Array:
    """Return the (..., edges) values among the regions at these positions, in this order."""
    n_nodes = count_nodes(edges.shape[-1])
    if np.array_equal(order, np.arange(n_nodes)):
        return edges
    return edges.take(positions(np.sort(order[pairs(len(order))]), n_nodes), axis=-1)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def _key(name: str) -> str:
    """Reduce a name to its letters, its numbers and its hemisphere."""
    side = side_of(name)
    words = [word for word in _words(name) if not (side and word in _SIDES)]
    # Numbers stay apart, or area 1_1 would be area 11.
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words)) + (side or "")


def _unique(keys: list[str]) -> dict[str, int]:
    counts = Counter(keys)
    return {key: position for position, key in enumerate(keys) if counts[key] == 1}
