"""Encode an analysis: tables, matrices, the weights of its scores, and the main sidecar."""

from dataclasses import asdict
from io import BytesIO
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
import pandas as pd

from glen_bids import names
from glen_bids.analysis import Analysis
from glen_bids.arrays import Array
from glen_bids.inference.followup.scorer import Scorer
from glen_bids.options.methods import METHODS
from glen_bids.writers.columns import MEANINGS
from glen_bids.writers.dataset import matrix_fields
from glen_bids.writers.files import Files, as_columns, as_json
from glen_bids.writers.place import Place
from glen_bids.writers.tables import table_files


def analysis_files(
    place: Place,
    result: Analysis,
    tables: dict[str, pd.DataFrame],
    sidecar: dict[str, Any],
    summary: list[str],
) -> Files:
    """Encode all that `readers.analyses` reads back."""
    main = sidecar | {"Summary": summary} | _finding(result) | _study(result)
    main["statistic"] = {"Description": METHODS[result.settings.method].statistic}
    others = {name: table for name, table in tables.items() if name != "subnetworks"}
    files = table_files(place, {"subnetworks": tables["subnetworks"]}, main)
    files |= table_files(place, others, sidecar) | _matrix_files(place, result, sidecar)
    if result.scorer and result.significant:
        files[place.file("scorer.npz")] = _scorer_file(result.scorer)
    return files


def _finding(result: Analysis) -> dict[str, Any]:
    design, overall, untested = result.design, result.global_effect, np.isnan(result.t)
    return {
        "p_value": result.p_value,
        "extent": result.extent,
        "RestP": result.rest_p,
        "MatrixKind": result.kind,
        "Transform": asdict(result.recipe) if result.recipe else None,
        "TestedTerm": design.term,
        "TestedLevels": design.levels,
        "Covariates": design.covariates,
        "Factors": {
            name: list(map(str, values.cat.categories))
            for name, values in design.table.select_dtypes("category").items()
        },
        "CovariatesReadAsCodes": design.as_factors,
        "FramesKept": design.frames,
        "Null": design.scheme,
        "People": design.n_people,
        "WithinPeople": design.within,
        "DegreesOfFreedom": [design.rank, design.df],
        "RowsLeftOut": design.excluded,
        "GlobalEffect": {
            "statistic": overall.statistic,
            "p_value": overall.p_value,
            "direction": overall.direction,
            "effect_size": overall.effect.estimate,
            **{
                f"effect_{part}": getattr(overall.effect, part)
                for part in ("low", "high", "measure")
                if getattr(overall.effect, part) == getattr(overall.effect, part)
            },
        },
        "Prediction": asdict(result.prediction) if result.prediction else None,
        "BlockPrediction": asdict(result.block_prediction) if result.block_prediction else None,
        "MotionP": result.motion_p,
        "Nonrandomness": asdict(result.nonrandomness) if result.nonrandomness else None,
        "EdgesNotTested": untested.sum() // 2,
        "EdgesWithMissingValues": ((result.n_missing > 0) & ~untested).sum() // 2,
        "RegionsLeftOut": [result.atlas.names[node] for node in result.left_out_regions],
    }


def _study(result: Analysis) -> dict[str, Any]:
    study = result.study
    return {
        "Command": result.command or None,
        "FisherZ": study.fisher_z,
        "ParticipantSettings": study.origin.get("Settings"),
        "Selection": study.origin.get("Selection"),
        "Denoising": study.identity.get("denoise"),
        "Notes": study.notes,
        "AtlasSpace": study.atlas.space,
        "Regions": study.atlas.names,
        "RegionCodes": study.atlas.codes,
        "Sources": study.sources,
    }


def _matrix_files(place: Place, result: Analysis, sidecar: dict[str, Any]) -> Files:
    statistic = "F" if result.design.rank > 1 else "t"
    matrices: dict[str, tuple[str, Array | None]] = {
        statistic: (MEANINGS[statistic], result.t),
        "p": (MEANINGS["p_uncorrected"], result.p),
        "pcorrected": (MEANINGS["p_corrected"], result.p_corrected),
        "localfdr": (MEANINGS["local_fdr"], result.local_fdr),
        "subnetworkfdr": (MEANINGS["subnetwork_fdr"], result.subnetwork_fdr),
        "effect": (MEANINGS["effect"], result.effect),
        "nmissing": (MEANINGS["n_missing"], result.n_missing if result.n_missing.any() else None),
        "qcfc": ("The edge's correlation with head motion", result.motion_map),
    }
    files = {}

    def add(matrix: Array, described: dict[str, Any], **entities: str) -> None:
        positive = bool(np.nan_to_num(matrix).min() >= 0)
        fields = matrix_fields(place.output, result.atlas, entities["stat"], positive)
        files[place.file("relmat.json", **entities)] = as_json(described | fields | sidecar)
        files[place.file("relmat.tsv", **entities)] = as_columns(matrix, result.atlas.names, True)

    for stat, (meaning, matrix) in matrices.items():
        if matrix is not None:
            add(matrix, {"Description": meaning}, stat=stat)
    labels = [names.label(group) for group in result.group_means]
    meaning = "The group's mean matrix, unadjusted; in Pearson's r where values are correlations"
    for k, (group, matrix) in enumerate(result.group_means.items()):
        alike = [each.casefold() for each in labels].count(labels[k].casefold()) > 1
        desc = f"{labels[k]}{k + 1}" if alike else labels[k]
        add(matrix, {"Description": meaning, "Group": group}, stat="mean", desc=desc)
    return files


def _scorer_file(scorer: Scorer) -> bytes:
    """Encode the arrays as `numpy.savez` does, but without the time, so a rerun is the same."""
    transform, weights, stream = scorer.transform, scorer.weights.tocoo(), BytesIO()
    recipe = transform.recipe
    arrays: dict[str, Any] = {
        "steps": [recipe.roots, recipe.even, recipe.whiten, scorer.beyond_one],
        "shrinkage": [] if recipe.shrinkage is None else [recipe.shrinkage],
        **{name: getattr(transform, name) for name in ("nodes", "centre", "distance", "whitening")},
        "discount": transform.discount,
        "weights": weights.data,
        "where": weights.coords,
    }
    with ZipFile(stream, "w") as archive:
        for name, values in arrays.items():
            with archive.open(ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, np.asarray(values))
    return stream.getvalue()
