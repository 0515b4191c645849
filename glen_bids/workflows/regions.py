"""Describe the regions of matrices with the atlas, labels and coordinates that the user gave."""

from dataclasses import dataclass, replace

import numpy as np

from glen_bids.arrays import Array
from glen_bids.atlas import cortex
from glen_bids.atlas.join import join_regions, mirrored, numbers_of, side_of
from glen_bids.atlas.regions import AXES, Atlas
from glen_bids.errors import InputError, listing
from glen_bids.options.data import AtlasOptions, MatrixOptions
from glen_bids.readers import atlases, labels

_BY_POSITION = "If the matrices are in its order all the same, give --ignore-names."
_MIDLINE = 2
"""Within this many mm of x = 0, a centre is on neither side."""
_FLIPPED = 0.9
"""With this share of regions on the wrong side, the axis is reversed; with fewer, the order."""


@dataclass(frozen=True)
class Given:
    """What the user gave about the regions, apart from the matrices."""

    options: MatrixOptions
    atlas: Atlas | None = None
    labels: Atlas | None = None
    coordinates: Array | None = None
    space: str | None = None

    @classmethod
    def read(cls, options: MatrixOptions, atlas: Atlas | None, space: str | None = None) -> Given:
        """Read the files that the options name."""
        listed = None
        if options.labels:
            listed = Atlas.from_names(labels.read_names(options.labels), str(options.labels))
        points = labels.read_coordinates(options.coordinates) if options.coordinates else None
        return cls(options, atlas, listed, points, space)

    @classmethod
    def from_options(cls, options: MatrixOptions, chosen: AtlasOptions) -> Given:
        """Read the atlas too."""
        if len(chosen.atlas) > 1:
            raise InputError(f"The matrices have one atlas; got {listing(chosen.atlas)}.")
        atlas = atlases.load_atlas(chosen.atlas[0], chosen, None) if chosen.atlas else None
        return cls.read(options, atlas, chosen.atlas_space)

    @property
    def n_regions(self) -> int | None:
        """How many regions the matrices are expected to have."""
        if known := self.labels or self.atlas:
            return len(known.codes)
        return None if self.coordinates is None else len(self.coordinates)

    def describe(
        self,
        n_nodes: int,
        names: list[str] | None,
        stored: Array | None = None,
        reordered: bool = False,
    ) -> Atlas:
        """Return the atlas of matrices with these names and ``stored`` coordinates, in their order.

        A list of coordinates is in the order of the labels, or without labels of the matrices.
        """
        points = self.coordinates
        if points is not None:
            expected = len(self.labels.codes) if self.labels else n_nodes
            _check_count(self.options.coordinates, len(points), expected)
        if self.labels:
            listed = fit_atlas(self.labels, names, n_nodes, "", _BY_POSITION)
            names, points = listed.names, None if points is None else points[listed.codes - 1]
        elif points is not None and reordered:
            raise InputError(
                "The matrices have their regions in different orders, so the coordinates could "
                "be in any. Give its regions' names with --labels."
            )
        remedy = (
            "Leave out --labels, if the matrices are in its order." if self.labels else _BY_POSITION
        )
        atlas = fit_atlas(self.atlas, names, n_nodes, "custom", remedy)
        if points is None and atlas.coordinates is None:
            points = stored
        if points is None and not (atlas.volume or atlas.surfaces or atlas.dense):
            points = atlas.coordinates
            atlas = replace(atlas, regions=atlas.regions.drop(columns=AXES, errors="ignore"))
        if points is None:
            return cortex.with_surface_centres(atlas)
        return self._placed(atlas, points)

    def _placed(self, atlas: Atlas, points: Array) -> Atlas:
        """Give an atlas coordinates, never with most regions across from where their names say."""
        sides = np.array([{"L": -1, "R": 1}.get(side_of(name) or "", 0) for name in atlas.names])
        agreement = (sides * np.sign(points[:, 0]))[np.abs(points[:, 0]) > _MIDLINE]
        space = self.space or atlas.space or atlases.DEFAULT_SPACE
        if agreement.sum() >= 0:
            return cortex.with_coordinates(atlas, points, space)
        note = (
            f"The coordinates put {(agreement < 0).sum()} of {np.count_nonzero(agreement)} regions "
            "in the other hemisphere than their names do"
        )
        flipped = (agreement < 0).sum() >= _FLIPPED * np.count_nonzero(agreement)
        if self.options.sides_from == "coordinates":
            regions = atlas.regions.assign(name=list(map(mirrored, atlas.names)))
            atlas = cortex.with_coordinates(replace(atlas, regions=regions), points, space)
            note += ", so left and right were swapped in the names."
        elif flipped:
            atlas = cortex.with_coordinates(atlas, points * [-1, 1, 1], space)
            note += (
                ", as when x runs from right to left, so they were mirrored. If it is the names "
                "that are wrong, give --sides-from coordinates."
            )
        else:
            note += ", so they were not used. Check that both are in one order."
        return replace(atlas, notes=(*atlas.notes, note))


def fit_atlas(
    atlas: Atlas | None, regions: list[str] | None, n_nodes: int, name: str, remedy: str = ""
) -> Atlas:
    """Put an atlas's regions in the matrices' order: by name or code, wherever they have those.

    Without an atlas, make one called ``name``. ``remedy`` is the way out if names do not match.
    """
    numbers = numbers_of(regions) if regions else None
    if not atlas:
        return Atlas.from_names(regions or [str(k + 1) for k in range(n_nodes)], name)
    source = f"The atlas {atlas.name}"
    if regions and (numbers is None or set(regions) <= set(atlas.names)):
        order = join_regions(atlas.names, regions, source, "the matrices", remedy)
    else:
        _check_count(source, len(atlas.codes), n_nodes)
        order = _by_number(atlas, numbers or list(range(n_nodes)), source)
    return replace(atlas, regions=atlas.regions.iloc[order].reset_index(drop=True))


def _by_number(atlas: Atlas, numbers: list[int], source: str) -> Array:
    """Return the atlas's row for each number: its code, or else a count of the rows."""
    if set(numbers) == set(atlas.codes):
        return atlas.nodes_of(np.array(numbers))
    if len(set(numbers)) < len(numbers):
        raise InputError(f"The matrices give two regions one number, so {source} cannot name them.")
    return np.argsort(np.argsort(numbers))


def _check_count(what: object, count: int, n_nodes: int) -> None:
    if count != n_nodes:
        raise InputError(f"{what} has {count} regions, and the matrices have {n_nodes}.")
