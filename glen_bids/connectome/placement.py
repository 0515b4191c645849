"""Lay an atlas over the voxels or vertices of a run."""

from functools import lru_cache
from itertools import product

import nibabel as nib
import numpy as np
from nilearn.image import resample_img

from glen_bids.arrays import Array
from glen_bids.atlas.regions import Atlas, spheres
from glen_bids.connectome.regions import Membership
from glen_bids.errors import InputError

Shape = tuple[int, ...]


def on_grid(atlas: Atlas, shape: Shape, affine: Array) -> Membership:
    """Place a volume atlas on a grid, whose frames are flattened in Fortran order."""
    return _on_grid(atlas, shape, tuple(affine.ravel()))


@lru_cache(maxsize=8)
def _on_grid(atlas: Atlas, shape: Shape, numbers: tuple[float, ...]) -> Membership:
    affine = np.reshape(numbers, (4, 4))
    if atlas.radius:
        balls = spheres(atlas.regions[["x", "y", "z"]].to_numpy(), atlas.radius, affine)
        voxels = np.concatenate(balls)
        nodes = np.repeat(np.arange(len(balls)), [len(ball) for ball in balls])
    else:
        voxels, nodes = _resampled(atlas, affine)
    inside = ((voxels >= 0) & (voxels < shape)).all(axis=1)
    positions = np.ravel_multi_index(tuple(voxels[inside].T), shape, order="F")
    return Membership(positions, nodes[inside], np.bincount(nodes, minlength=len(atlas.regions)))


def _resampled(atlas: Atlas, affine: Array) -> tuple[Array, Array]:
    """Resample on the run's lattice, extended to hold the whole atlas, so lost voxels count."""
    assert atlas.volume is not None
    corners = list(product(*((0, size - 1) for size in atlas.volume.shape)))
    corners = nib.affines.apply_affine(np.linalg.inv(affine) @ atlas.volume.affine, corners)
    low, high = np.floor(np.min(corners, axis=0)), np.ceil(np.max(corners, axis=0))
    if np.prod(high - low + 1) > 2e8:
        raise InputError(f"The image's voxels are too small to be in the space of {atlas.name}.")
    shifted = affine @ nib.affines.from_matvec(np.eye(3), low)
    size = tuple((high - low + 1).astype(int).tolist())
    codes = np.asarray(resample_img(atlas.volume, shifted, size, interpolation="nearest").dataobj)
    voxels = np.argwhere(codes)
    nodes = atlas.nodes_of(codes[tuple(voxels.T)])
    return voxels[nodes >= 0] + low.astype(int), nodes[nodes >= 0]


def check_overlap(atlas: Atlas, members: Membership, mask: Array) -> None:
    """Refuse an atlas that lies mostly outside the brain, and leaves most of the brain bare."""
    shared = mask[members.positions].sum()
    if shared < members.sizes.sum() / 2 and (shared < mask.sum() / 2 or atlas.radius):
        raise InputError(
            f"Only {shared / max(members.sizes.sum(), 1):.0%} of the atlas {atlas.name} lies in "
            "the brain mask, so the two are not in one space. Check the atlas and the registration."
        )


def on_vertices(atlas: Atlas, counts: dict[str, int]) -> Membership:
    """Place a surface atlas on hemispheres with these vertex counts, laid end to end."""
    for hemisphere, count in counts.items():
        _check_mesh(atlas, len(atlas.surfaces.get(hemisphere, ())), count)
    nodes = atlas.nodes_of(np.concatenate([atlas.surfaces[side] for side in counts]))
    return Membership.from_nodes(
        nodes, np.bincount(nodes[nodes >= 0], minlength=len(atlas.regions))
    )


def on_grayordinates(atlas: Atlas, axis: nib.cifti2.BrainModelAxis) -> Membership:
    """Place a CIFTI atlas on a run's brain models, matching vertices and voxels by identity."""
    assert atlas.dense is not None
    own, codes = atlas.dense
    for structure in own.nvertices.keys() & axis.nvertices.keys():
        _check_mesh(atlas, own.nvertices[structure], axis.nvertices[structure])
    if (
        own.volume_mask.any()
        and axis.volume_mask.any()
        and not np.allclose(own.affine, axis.affine)
    ):
        raise InputError(f"The voxels of {atlas.name} are on another grid than the run's.")
    nodes = atlas.nodes_of(codes)
    lookup = dict(zip(_identities(own), nodes.tolist(), strict=True))
    placed = np.array([lookup.get(key, -1) for key in _identities(axis)])
    return Membership.from_nodes(
        placed, np.bincount(nodes[nodes >= 0], minlength=len(atlas.regions))
    )


def _identities(axis: nib.cifti2.BrainModelAxis) -> list[tuple[object, ...]]:
    structures = np.where(axis.surface_mask, axis.name, "")
    return list(zip(structures.tolist(), axis.vertex.tolist(), *axis.voxel.T.tolist(), strict=True))


def _check_mesh(atlas: Atlas, own: int, theirs: int) -> None:
    if own != theirs:
        raise InputError(
            f"The atlas {atlas.name} has {own} vertices in a hemisphere and the run has {theirs}, "
            "so they are not in one space. Use an atlas on the run's mesh."
        )
