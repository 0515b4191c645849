"""An atlas: a table of regions, and which voxels or vertices belong to each."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from glen_bids.arrays import Array

AXES = ["x", "y", "z"]
CORTEX = {"L": "CIFTI_STRUCTURE_CORTEX_LEFT", "R": "CIFTI_STRUCTURE_CORTEX_RIGHT"}


@dataclass(frozen=True, eq=False)
class Atlas:
    """Regions and, where it is known, their geometry.

    Attributes
    ----------
    regions
        One row for each node: ``index`` (its code), ``name``, and where known ``x``, ``y``, ``z``,
        ``network`` and ``lobe``.
    volume
        A label image.
    radius
        If set, signals come from spheres of this many mm about the regions' coordinates.
    surfaces
        Each hemisphere's code for every vertex.
    dense
        For a CIFTI atlas, its brain models and the code of each.
    notes, files
        Sentences on how it was read, and the user's files that it was read from.
    """

    name: str
    regions: pd.DataFrame
    space: str | None = None
    volume: nib.Nifti1Image | None = None
    radius: float | None = None
    surfaces: dict[str, Array] = field(default_factory=dict)
    dense: tuple[nib.cifti2.BrainModelAxis, Array] | None = None
    description: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    @classmethod
    def from_names(cls, names: list[str], name: str = "custom") -> Atlas:
        """Make an atlas that has no geometry."""
        return cls(name, pd.DataFrame({"index": range(1, len(names) + 1), "name": names}))

    @property
    def names(self) -> list[str]:
        """The regions' names."""
        return list(self.regions["name"])

    @property
    def codes(self) -> Array:
        """The regions' codes in the label image."""
        return np.asarray(self.regions["index"])

    @property
    def coordinates(self) -> Array | None:
        """(regions, 3) positions in mm, NaN for a region without voxels. None if none is known."""
        known = self.regions.reindex(columns=AXES).to_numpy(float)
        return known if np.isfinite(known).any() else None

    @cached_property
    def checksum(self) -> str:
        """A digest that changes when the regions or their geometry do."""
        digest = hashlib.sha256(repr((self.names, self.codes.tolist(), self.radius)).encode())
        volume = [self.volume.affine, self.volume.dataobj] if self.volume else []
        for array in (*volume, *self.surfaces.values(), *(self.dense or ())[1:]):
            digest.update(np.asarray(array).tobytes("F"))
        return digest.hexdigest()[:16]

    def nodes_of(self, codes: Array) -> Array:
        """Turn region codes into node positions, with -1 for any other code."""
        return np.asarray(pd.Index(self.codes).get_indexer(codes.ravel())).reshape(codes.shape)


def centroids(codes: Array, points: Array, wanted: Array) -> Array:
    """Return the mean of the (k, 3) points that carry each wanted code."""
    nodes = pd.Index(wanted).get_indexer(codes) + 1
    sums = [np.bincount(nodes, axis, len(wanted) + 1) for axis in (None, *points.T)]
    return np.asarray((sums[1:] / np.where(sums[0], sums[0], np.nan)).T[1:])


def spheres(centres: Array, radius: float, affine: Array) -> list[Array]:
    """List, for each centre, the (k, 3) voxel indices within the radius, on or off the grid."""
    inverse = np.linalg.inv(affine)
    reach = np.ceil(radius * np.linalg.norm(inverse[:3, :3], axis=1)).astype(int) + 1
    offsets = np.argwhere(np.ones(2 * reach + 1)) - reach
    found = []
    for centre in centres:
        if np.isnan(centre).any():
            found.append(offsets[:0])
            continue
        near = offsets + np.rint(nib.affines.apply_affine(inverse, centre)).astype(int)
        distances = np.linalg.norm(nib.affines.apply_affine(affine, near) - centre, axis=1)
        found.append(near[distances <= max(radius, distances.min())])
    return found
