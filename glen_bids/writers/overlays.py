"""Significant subnetworks as files for brain viewers."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glen_bids import names, palette
from glen_bids.arrays import Array
from glen_bids.atlas.cortex import vertex_nodes
from glen_bids.atlas.regions import Atlas
from glen_bids.inference.results import MAX_SUBNETWORKS, Subnetwork
from glen_bids.writers.dataset import spatial_reference
from glen_bids.writers.files import Files, as_json, as_nifti, as_tsv
from glen_bids.writers.images import LabelTable, dlabel, label_gifti, metric_gifti, paint, spread
from glen_bids.writers.place import Place


def overlay_files(
    place: Place,
    atlas: Atlas,
    subnetworks: list[Subnetwork],
    values: Array,
    sidecar: dict[str, Any],
) -> Files:
    """Return label images, statistic maps and BrainNet files. ``values`` is n x n."""
    if not subnetworks:
        return {}
    numbered = dict(enumerate(subnetworks, 1))
    files = _labels(place, atlas, "subnetworks", numbered, sidecar)
    # A voxel holds one label, the strongest subnetwork's, so those that overlap need a file each.
    overlap = np.bincount(np.concatenate([each.nodes for each in subnetworks])).max() > 1
    for number, each in list(numbered.items())[:MAX_SUBNETWORKS]:
        if overlap:
            files |= _labels(place, atlas, f"subnetwork{number}", {number: each}, sidecar)
        files |= _brainnet(place, atlas, number, each, values)

    member = _adjacency(np.vstack([each.edges for each in subnetworks]), len(values))
    means = np.where(member, values, 0).sum(axis=1) / member.sum(axis=1).clip(1)
    if atlas.volume:
        files[place.file("statmap.nii.gz")] = as_nifti(paint(atlas, means))
    for side, nodes in _surfaces(atlas)[1].items():
        files[place.file("statmap.func.gii", hemi=side)] = metric_gifti(spread(means, nodes), side)
    if atlas.space:
        meaning = "Each region's mean edge statistic over its edges in the subnetworks"
        files[place.file("statmap.json")] = as_json({"Description": meaning} | sidecar)
    return files


def _surfaces(atlas: Atlas) -> tuple[str, dict[str, Array]]:
    """Return the surface template that overlays use, and the node at each of its vertices."""
    if atlas.surfaces and atlas.space:
        return atlas.space, {side: atlas.nodes_of(codes) for side, codes in atlas.surfaces.items()}
    return "fsaverage", vertex_nodes(atlas)


def _labels(
    place: Place,
    atlas: Atlas,
    seg: str,
    subnetworks: dict[int, Subnetwork],
    sidecar: dict[str, Any],
) -> Files:
    codes = np.zeros(len(atlas.codes), int)
    table: LabelTable = {}
    for number, each in reversed(subnetworks.items()):
        codes[each.nodes] = number
        colour = palette.rgb(palette.DIRECTIONS[each.direction], 0.7 * (1 - 1 / number))
        table = {number: (f"subnetwork {number}", colour)} | table
    rows = pd.DataFrame({"index": list(table), "name": [name for name, _ in table.values()]})
    files: Files = {}

    def path(template: str, ending: str, folder: str = "anat", **more: str) -> Path:
        entities = {"tpl": template, "task": place.task, "atlas": atlas.name, "seg": seg}
        name = names.build(entities, ending, desc=place.model, **more)
        return place.output / f"tpl-{template}" / folder / name

    def add(image: Path, content: bytes, **described: str) -> None:
        stem = image.name.split(".")[0]
        described["Description"] = "The regions of each subnetwork, under its number"
        described["SpatialReference"] = spatial_reference(names.parse(stem)["tpl"])
        files[image] = content
        files[image.with_name(f"{stem}.tsv")] = as_tsv(rows)
        files[image.with_name(f"{stem}.json")] = as_json(sidecar | described)

    if atlas.volume and atlas.space:
        add(
            path(atlas.space, "dseg.nii.gz", "func" if place.task else "anat"),
            as_nifti(paint(atlas, codes)),
        )
    template, sides = _surfaces(atlas)
    for side, nodes in sides.items():
        density = f"{len(nodes) / 1000:.0f}k"
        image = path(template, "dseg.label.gii", hemi=side, den=density)
        add(image, label_gifti(spread(codes, nodes), table, side), Density=f"{len(nodes)} vertices")
    if atlas.dense:
        files[path(template, "dseg.dlabel.nii")] = dlabel(atlas, codes, table)
    return files


def _adjacency(edges: Array, n_nodes: int) -> Array:
    member = np.zeros((n_nodes, n_nodes), bool)
    member[tuple(edges.T)] = True
    return member | member.T


def _brainnet(place: Place, atlas: Atlas, number: int, found: Subnetwork, values: Array) -> Files:
    """BrainNet Viewer's files: x, y, z, colour, size and label of each node, and their matrix."""
    if atlas.coordinates is None:
        return {}
    nodes, member = found.nodes, _adjacency(found.edges, len(values))
    lines = [
        "{:.2f}\t{:.2f}\t{:.2f}\t".format(*atlas.coordinates[node])
        + f"1\t{member[node].sum()}\t{'_'.join(atlas.names[node].split())}\n"
        for node in nodes
    ]
    rows = np.where(member, values, 0)[np.ix_(nodes, nodes)].tolist()
    matrix = "".join("\t".join(f"{value:.4g}" for value in row) + "\n" for row in rows)
    return {
        place.file("brainnet.node", desc=f"subnetwork{number}"): "".join(lines).encode(),
        place.file("brainnet.edge", desc=f"subnetwork{number}"): matrix.encode(),
    }
