"""The tables of an analysis, and what their columns mean."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glen_bids.arrays import Array
from glen_bids.atlas.regions import AXES, Atlas
from glen_bids.inference.results import Result, Subnetwork
from glen_bids.report import sentences
from glen_bids.writers.dataset import COLUMNS
from glen_bids.writers.files import Files, as_columns, as_json, as_tsv
from glen_bids.writers.place import Place

_MEANINGS = COLUMNS | {
    "subnetwork": "Number of the subnetwork, strongest first",
    "direction": "1 for higher, -1 for lower, 0 for unsigned",
    "direction_in_words": "The direction, to follow 'connectivity is'",
    "shape": "How the edges are laid out",
    "n_regions": "Number of regions",
    "n_edges": "Number of edges",
    "statistic": "The method's score for the subnetwork",
    "p_value": "For the subnetwork as a whole, corrected for the whole search",
    "significant": "Whether the subnetwork's p_value is at most alpha",
    "p_organisation": "From shuffled edges; says only that strong edges are not scattered",
    "effect_size": "Standardised effect on the subnetwork's score, corrected for selection",
    "effect_low": "Lower end of the 95% interval",
    "effect_high": "Upper end of the 95% interval",
    "effect_naive": "The effect size without the correction, which overstates it",
    "effect_measure": "d (Cohen's), slope (standardised) or f (Cohen's)",
    "index": "The region's code in the atlas",
    "name": "The region's name",
    "degree": "The region's number of edges in the subnetwork",
    "role": "The region's part in the shape",
    "stability": "Share of bootstrap samples of people in which it stays in the subnetwork",
    "t": "The edge's statistic in the model: t, or F in an F test",
    "p_uncorrected": "The edge's own two-sided p-value",
    "p_corrected": "The edge's value under the method's correction",
    "local_fdr": "Probability that the edge is null, with one prior for all edges",
    "subnetwork_fdr": "The same, with separate priors inside and outside subnetworks",
    "n_missing": "Observations that lack the edge",
    "weight": "The edge's weight, -ln p",
    "reason": "Why it was left out",
    "round_1": "The largest score of each permutation, in the round that tested subnetwork 1",
}


def region_table(subnetworks: list[Subnetwork], atlas: Atlas) -> pd.DataFrame:
    """Return a row for each region of each subnetwork."""
    columns = ["subnetwork", "index", "name", *AXES, "degree", "role", "stability", "significant"]
    parts = [
        atlas.regions.iloc[each.nodes].assign(
            subnetwork=number,
            degree=np.bincount(each.edges.ravel())[each.nodes],
            role=[each.roles.get(node) for node in each.nodes],
            stability=np.nan if each.node_stability is None else each.node_stability,
            significant=each.significant,
        )
        for number, each in enumerate(subnetworks, 1)
    ]
    return (pd.concat(parts) if parts else pd.DataFrame()).reindex(columns=columns)


def edge_table(
    subnetworks: list[Subnetwork], atlas: Atlas, values: Mapping[str, Array]
) -> pd.DataFrame:
    """Return a row for each edge of each subnetwork, with a column for each n x n array."""
    sizes = [len(each.edges) for each in subnetworks]
    first, second = np.vstack([np.empty((0, 2), int), *(each.edges for each in subnetworks)]).T
    stability = [
        np.full(len(each.edges), np.nan) if each.edge_stability is None else each.edge_stability
        for each in subnetworks
    ]
    names = np.array(atlas.names)
    columns = {
        "subnetwork": np.repeat(np.arange(1, len(sizes) + 1), sizes),
        "index_1": atlas.codes[first],
        "index_2": atlas.codes[second],
        "name_1": names[first],
        "name_2": names[second],
        **{name: matrix[first, second] for name, matrix in values.items()},
        "stability": np.concatenate([[], *stability]),
        "significant": np.repeat([each.significant for each in subnetworks], sizes),
    }
    return pd.DataFrame(columns)


def result_tables(result: Result, atlas: Atlas, scans: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the tables by name. ``scans`` holds the columns that identify each input row."""
    design, found = result.design, result.subnetworks
    per_edge = {
        "t": result.t,
        "p_uncorrected": result.p,
        **({} if result.p_corrected is None else {"p_corrected": result.p_corrected}),
        "local_fdr": result.local_fdr,
        "subnetwork_fdr": result.subnetwork_fdr,
        "n_missing": result.n_missing,
    }
    words = [sentences.direction(design, each.direction) for each in found]
    analysed = scans.iloc[design.rows].reset_index(drop=True)
    scores = {f"subnetwork_{k}": each.scores for k, each in enumerate(result.significant, 1)}
    variables = design.table.drop(columns=list(analysed), errors="ignore").reset_index(drop=True)
    return {
        "subnetworks": result.table().assign(direction_in_words=words),
        "regions": region_table(found, atlas),
        "edges": edge_table(found, atlas, per_edge),
        "design": pd.concat([analysed, design.columns.reset_index(drop=True)], axis=1),
        "scores": pd.concat([analysed, variables, pd.DataFrame(scores)], axis=1),
        "null": pd.DataFrame(
            {f"round_{k}": pd.Series(v) for k, v in enumerate(result.nulls or [[]], 1)}
        ),
    }


def table_files(place: Place, tables: Mapping[str, pd.DataFrame], sidecar: dict[str, Any]) -> Files:
    """Encode tables, each with a sidecar that explains its columns."""
    files = {}
    for name, table in tables.items():
        meanings = {key: {"Description": _MEANINGS[key]} for key in table if key in _MEANINGS}
        files[place.file(f"{name}.json")] = as_json(meanings | sidecar)
        files[place.file(f"{name}.tsv")] = as_tsv(table)
    return files


def matrix_files(place: Place, result: Result, atlas: Atlas, sidecar: dict[str, Any]) -> Files:
    """Encode the statistics of every edge."""
    matrices = {
        "t": ("t", result.t),
        "p": ("p_uncorrected", result.p),
        "localfdr": ("local_fdr", result.local_fdr),
        "subnetworkfdr": ("subnetwork_fdr", result.subnetwork_fdr),
    }
    files = {}
    for stat, (column, matrix) in matrices.items():
        files[place.file("relmat.json", stat=stat)] = as_json(
            {"Description": _MEANINGS[column]} | sidecar
        )
        files[place.file("relmat.tsv", stat=stat)] = as_columns(matrix, atlas.names, margin=True)
    return files


def summary_fields(result: Result) -> dict[str, Any]:
    """Return the finding, for the sidecar of the subnetworks table."""
    design, level = result.design, result.global_effect
    untested = np.isnan(result.t)
    return {
        "Summary": sentences.describe(result),
        "TestedTerm": design.term,
        "TestedLevels": design.levels,
        "Covariates": design.covariates,
        "Null": design.scheme,
        "People": design.n_people,
        "DegreesOfFreedom": [design.rank, design.df],
        "GlobalEffect": {
            "statistic": level.statistic,
            "p_value": level.p_value,
            "direction": level.direction,
            "effect_size": level.effect.estimate,
        },
        "Nonrandomness": vars(result.nonrandomness) if result.nonrandomness else None,
        "EdgesNotTested": untested.sum() // 2,
        "EdgesWithMissingValues": ((result.n_missing > 0) & ~untested).sum() // 2,
    }
