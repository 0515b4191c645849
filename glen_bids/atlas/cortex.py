"""Where an atlas's regions lie on the fsaverage5 cortex, and geometry for bare coordinates."""

from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from glen_bids.arrays import Array
from glen_bids.atlas.networks import NOT_CORTEX
from glen_bids.atlas.regions import AXES, Atlas, centroids, spheres

N_VERTICES = 10_242
N_FSLR_VERTICES = 32_492
_DEPTHS = (0.5, 0.75, 0.25, 1.0, 0.0, -0.5, 1.5)
"""Where a vertex looks for its region, in order: 0 is the white surface and 1 the pial."""
_MARKER_RADIUS = 6.0


@dataclass(frozen=True)
class Hemisphere:
    """The meshes of one hemisphere, which share their faces."""

    white: Array
    pial: Array
    inflated: Array
    faces: Array
    sulci: Array


def nilearn_file(name: str) -> Path:
    """Return the path of data that ships with nilearn, whose import takes over a second."""
    spec = find_spec("nilearn")
    assert spec is not None
    return Path(str(spec.origin)).parent / name


@cache
def fsaverage() -> dict[str, Hemisphere]:
    """Load the fsaverage5 meshes that ship with nilearn."""
    folder = nilearn_file("datasets/data/fsaverage5")

    def read(name: str, part: str) -> Any:
        image: Any = nib.load(folder / f"{name}_{part}.gii.gz")
        return image.agg_data()

    meshes = {}
    for side, part in (("L", "left"), ("R", "right")):
        (pial, faces), sulci = read("pial", part), read("sulc", part)
        meshes[side] = Hemisphere(read("white", part)[0], pial, read("infl", part)[0], faces, sulci)
    return meshes


@cache
def vertex_nodes(atlas: Atlas) -> dict[str, Array]:
    """Return the node at each fsaverage5 vertex, -1 for none. Empty if that cannot be known."""
    if atlas.surfaces and (atlas.space or "").startswith("fsaverage"):
        # Each fsaverage mesh starts with the vertices of the coarser ones.
        nested = {side: codes[:N_VERTICES] for side, codes in atlas.surfaces.items()}
        return {k: atlas.nodes_of(codes) for k, codes in nested.items() if len(codes) == N_VERTICES}
    if atlas.volume is None or not in_mni(atlas):
        return {}
    codes, inverse = np.asarray(atlas.volume.dataobj), np.linalg.inv(atlas.volume.affine)
    found = {}
    for side, mesh in fsaverage().items():
        # A vertex on the medial wall must not take the other hemisphere's region.
        across = np.append(atlas.regions["x"] * (1 if side == "L" else -1) > 2, False)
        nodes = np.full(N_VERTICES, -1)
        for depth in _DEPTHS:
            points = nib.affines.apply_affine(
                inverse, mesh.white + depth * (mesh.pial - mesh.white)
            )
            voxels = np.rint(points).astype(int)
            seen = atlas.nodes_of(codes[tuple(voxels.clip(0, np.subtract(codes.shape, 1)).T)])
            inside = ((voxels >= 0) & (voxels < codes.shape)).all(axis=1)
            nodes = np.where((nodes < 0) & inside & ~across[seen], seen, nodes)
        # The mesh closes over the thalamus and its neighbours, but they are not cortex.
        deep = atlas.regions["name"].str.contains("|".join(NOT_CORTEX.values()), case=False)
        found[side] = np.where(np.append(deep, False)[nodes], -1, nodes)
    return found


def in_mni(atlas: Atlas) -> bool:
    """Whether the atlas's coordinates can be drawn on the standard adult brain."""
    standard = (atlas.space or "").startswith(("MNI152", "MNIColin", "MNI305", "fsaverage", "fsLR"))
    return standard and atlas.coordinates is not None


def with_coordinates(atlas: Atlas, coordinates: Array, space: str) -> Atlas:
    """Give an atlas positions, and if it has no geometry a small ball at each to paint."""
    regions = atlas.regions.assign(**dict(zip(AXES, coordinates.T, strict=True)))
    if atlas.volume or atlas.surfaces:
        return replace(atlas, regions=regions)
    affine = nib.affines.from_matvec(2 * np.eye(3), [-90, -126, -72])
    codes, nearest = np.zeros((91, 109, 91), np.int32), np.full((91, 109, 91), np.inf)
    balls = spheres(coordinates, _MARKER_RADIUS, affine)
    for code, centre, ball in zip(atlas.codes, coordinates, balls, strict=True):
        ball = ball[((ball >= 0) & (ball < codes.shape)).all(axis=1)]
        distances = np.linalg.norm(nib.affines.apply_affine(affine, ball) - centre, axis=1)
        closer = distances < nearest[tuple(ball.T)]
        codes[tuple(ball[closer].T)], nearest[tuple(ball[closer].T)] = code, distances[closer]
    return replace(atlas, regions=regions, space=space, volume=nib.Nifti1Image(codes, affine))


def with_surface_centres(atlas: Atlas) -> Atlas:
    """Give an atlas on fsaverage the centres of its regions."""
    if atlas.coordinates is not None or len(nodes := vertex_nodes(atlas)) < 2:
        return atlas
    points = np.vstack([fsaverage()[side].pial for side in nodes])
    centres = centroids(np.concatenate(list(nodes.values())), points, np.arange(len(atlas.codes)))
    return with_coordinates(atlas, centres, "fsaverage")


def with_mesh_centres(atlas: Atlas, meshes: dict[str, Array]) -> Atlas:
    """Give a surface atlas its regions' centres, from each side's (vertices, 3) positions."""
    codes, points = list(atlas.surfaces.values()), [meshes[side] for side in atlas.surfaces]
    if atlas.dense and (deep := atlas.dense[0].volume_mask).any():
        axis, own = atlas.dense
        codes.append(own[deep])
        points.append(nib.affines.apply_affine(axis.affine, axis.voxel[deep]))
    centres = centroids(np.concatenate(codes), np.vstack(points), atlas.codes)
    return with_coordinates(atlas, centres.round(2), atlas.space or "")
