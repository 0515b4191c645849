"""`glen detect`: subnetworks in one ready matrix."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from glen_bids.arrays import Array, to_matrix
from glen_bids.errors import InputError
from glen_bids.inference.paper.detection import Detection, detect_blocks
from glen_bids.inference.results import tabulate
from glen_bids.matrices import check_size, flatten
from glen_bids.options.data import AtlasOptions, MatrixOptions, WeightOptions
from glen_bids.options.inference import SearchOptions
from glen_bids.readers.array_files import BINARY, read_variables
from glen_bids.readers.matrix_files import read_grid
from glen_bids.readers.scans import square
from glen_bids.workers import Workers
from glen_bids.workflows.regions import Given
from glen_bids.writers import tables
from glen_bids.writers.dataset import check_output, provenance, write_root
from glen_bids.writers.overlays import overlay_files
from glen_bids.writers.place import Place, content_of


def run_detect(
    path: Path,
    output: Path,
    kind: WeightOptions,
    reading: MatrixOptions,
    atlas_options: AtlasOptions,
    search: SearchOptions,
    workers: Workers,
) -> tuple[Detection, Place, str]:
    """Find and write the blocks. Also say how the matrix was read."""
    check_output(output)
    for option, _ in reading.changed():
        if option.name in ("pattern", "id_column", "series", "edge_order", "fisher_z"):
            raise InputError(
                f"glen detect reads one square matrix as it is. Leave out {option.flag}."
            )
    variable = reading.variable or _screened_variable(path)
    grid = read_grid(path, variable)
    matrix, regions = square(grid, str(path), reading)
    check_size(1, len(matrix))
    values = flatten(matrix, str(path), reading.symmetrise).astype(float)
    held = kind.values or ("p" if np.nan_to_num(values).max() <= 1 else "logp")
    # A screened copy of -ln p, like plain weights, is not to be screened again.
    if held == "weights" or (
        variable and not reading.variable and search.screen == SearchOptions.screen
    ):
        search = replace(search, screen=1)
    weights = to_matrix(_from_p(values, path) if held == "p" else values)
    atlas = Given.from_options(reading, atlas_options).describe(
        len(weights), regions, grid.coordinates
    )
    detection = detect_blocks(weights, search, workers, logarithms=held != "weights")

    settings = search.record() | {"values": held, "variable": variable or ""}
    write_root(output, [atlas])
    place = Place.claim(output, path.stem, settings | content_of(weights, atlas), None, atlas.name)
    found = detection.subnetworks
    sidecar = {
        "Sources": [path.absolute().as_uri()],
        "Settings": settings,
        "Regions": atlas.names,
        "RegionCodes": atlas.codes,
        "Nonrandomness": vars(detection.nonrandomness) if detection.nonrandomness else None,
        **provenance(),
    }
    named = {
        "subnetworks": tabulate(found),
        "regions": tables.region_table(found, atlas),
        "edges": tables.edge_table(found, atlas, {"weight": weights}),
    }
    untested = ["p_value", "significant", "stability"]
    named = {name: table.drop(columns=untested, errors="ignore") for name, table in named.items()}
    files = tables.table_files(place, named, sidecar)
    files |= overlay_files(place, atlas, found, np.nan_to_num(weights), sidecar)
    place.write(files, place.file("subnetworks.tsv"))
    meaning = {"p": "p-values", "logp": "-ln p", "weights": "weights"}[held]
    return detection, place, " ".join([f"Read {variable or path.name} as {meaning}.", *atlas.notes])


def _screened_variable(path: Path) -> str | None:
    """Find W0 in a file that holds just a matrix W and its screened copy W0, as the paper's do."""
    held = sorted(read_variables(path)) if path.suffix.lower() in BINARY else []
    return held[1] if len(held) == 2 and held[1] == held[0] + "0" else None


def _from_p(p: Array, path: Path) -> Array:
    if (p < 0).any() or (p > 1).any():
        raise InputError(f"{path} holds values outside 0 to 1, so they are not p-values.")
    if (p == 0).mean() > 0.25 or not (p > 0).any():
        raise InputError(
            f"{(p == 0).mean():.0%} of {path} is zero, which cannot be p-values. If these are "
            "weights, add --values weights; if edges were masked, write them as NaN or 1."
        )
    # A p-value that was rounded to zero is at least as small as the smallest that was not.
    return np.asarray(-np.log(p.clip(p[p > 0].min())))
