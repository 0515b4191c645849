"""The tables of an analysis."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glen_bids.analysis import Analysis
from glen_bids.arrays import Array
from glen_bids.atlas.regions import AXES, Atlas
from glen_bids.inference.description.record import Statistics
from glen_bids.inference.results import Subnetwork, tabulate
from glen_bids.writers.columns import BY_TABLE, MEANINGS
from glen_bids.writers.files import Files, as_json, as_tsv
from glen_bids.writers.place import Place

_LEADING = 3


def subnetwork_table(result: Analysis) -> pd.DataFrame:
    """Return a row for each subnetwork, with its leading regions and any networks."""
    found, atlas = result.subnetworks, result.atlas
    table, names = tabulate(found), np.array(atlas.names)
    if "network" in atlas.regions and atlas.regions["network"].notna().any():
        table["networks"] = [", ".join(each.network_shares(atlas.regions).index) for each in found]
    leading = [", ".join(names[each.leaders(result.t)[:_LEADING]]) for each in found]
    return table.assign(leading_regions=leading)


def finding_row(result: Statistics) -> dict[str, Any]:
    """Sum up an analysis in one row, to stand beside others."""
    first = tabulate(result.significant[:1]).filter(regex="^(n_|direction|effect_(?!naive))")
    return {
        "term": result.design.term,
        "n": result.design.n_people,
        "p_value": result.p_value,
        "extent": result.extent,
        "n_subnetworks": len(result.significant),
        **{name: first[name][0] for name in first if len(first)},
    }


def region_table(subnetworks: list[Subnetwork], atlas: Atlas) -> pd.DataFrame:
    """Return a row for each region of each subnetwork."""
    columns = ["subnetwork", "index", "name", *AXES, "degree", "role", "stability", "significant"]
    columns += ["network"] if "network" in atlas.regions else []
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

    def gathered(name: str) -> Array:
        parts = [getattr(each, name) for each in subnetworks]
        filled = (np.full(k, np.nan) if v is None else v for v, k in zip(parts, sizes, strict=True))
        return np.concatenate([[], *filled])

    names = np.array(atlas.names)
    columns = {
        "subnetwork": np.repeat(np.arange(1, len(sizes) + 1), sizes),
        "index_1": atlas.codes[first],
        "index_2": atlas.codes[second],
        "name_1": names[first],
        "name_2": names[second],
        **{name: matrix[first, second] for name, matrix in values.items()},
        "stability": gathered("edge_stability"),
        "significant": np.repeat([each.significant for each in subnetworks], sizes),
    }
    if any(each.weights is not None for each in subnetworks):
        columns["score_weight"] = gathered("weights")
    return pd.DataFrame(columns)


def result_tables(result: Analysis) -> dict[str, pd.DataFrame]:
    """Return the tables by name. Those that do not apply are left out."""
    design, found, atlas = result.design, result.subnetworks, result.atlas
    per_edge = {
        "F" if design.rank > 1 else "t": result.t,
        "effect": result.effect,
        "p_uncorrected": result.p,
        "p_corrected": result.p_corrected,
        "local_fdr": result.local_fdr,
        "subnetwork_fdr": result.subnetwork_fdr,
        "n_missing": result.n_missing,
    }
    analysed = result.scans.iloc[design.rows].reset_index(drop=True)
    scores = {f"subnetwork_{k}": each.scores for k, each in enumerate(result.significant, 1)}
    variables = design.table.drop(columns=list(analysed), errors="ignore").reset_index(drop=True)
    described: list[Any] = [*enumerate(found, 1), (None, result.global_effect)]
    means = [each.means.assign(subnetwork=k) for k, each in described if each.means is not None]
    quality = (
        result.study.quality.reset_index(drop=True)
        .drop(columns="page", errors="ignore")
        .drop(columns=list(analysed), errors="ignore")
    )
    optional = {
        "regiontests": result.regions,
        "means": pd.concat(means) if means else pd.DataFrame(),
        "heldout": analysed.join(result.held_out) if result.held_out.size else pd.DataFrame(),
        "quality": result.scans.join(quality) if quality.size else pd.DataFrame(),
        **{
            name: getattr(result, name)
            for name in ("systems", "contrasts", "sample", "sites", "terms")
        },
    }
    return {
        "subnetworks": subnetwork_table(result),
        "regions": region_table(found, atlas),
        "edges": edge_table(found, atlas, {k: v for k, v in per_edge.items() if v is not None}),
        "design": pd.concat([analysed, design.columns.reset_index(drop=True)], axis=1),
        "scores": pd.concat([analysed, variables, pd.DataFrame(scores)], axis=1),
        "null": pd.DataFrame(
            {f"round_{k}": pd.Series(v) for k, v in enumerate(result.nulls or [[]], 1)}
        ),
        "exclusions": result.exclusions,
        **({"robustness": result.robustness} if len(result.robustness.columns) else {}),
        **{name: table for name, table in optional.items() if len(table)},
    }


def table_files(place: Place, tables: Mapping[str, pd.DataFrame], sidecar: dict[str, Any]) -> Files:
    """Encode tables, each with a sidecar that explains its columns."""
    files = {}
    for name, table in tables.items():
        # These tables' other columns have the user's names.
        known = {} if name in ("design", "scores") else MEANINGS | BY_TABLE.get(name, {})
        meanings = {key: {"Description": known[key]} for key in table if key in known}
        files[place.file(f"{name}.json")] = as_json(meanings | sidecar)
        files[place.file(f"{name}.tsv")] = as_tsv(table)
    return files
