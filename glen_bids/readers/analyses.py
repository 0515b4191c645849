"""Read back a finished analysis, in any format that a release has written.

Format 1 has no overall p-value, no tests of regions or systems and no weights. Its F values are
in a matrix named t.
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glen_bids import names
from glen_bids.analysis import Analysis
from glen_bids.arrays import Array, positions
from glen_bids.atlas.regions import Atlas
from glen_bids.columns import ID, SCAN_COLUMNS
from glen_bids.errors import InputError, listing
from glen_bids.inference.adaptive.search import size_limit
from glen_bids.inference.description.record import Comparison
from glen_bids.inference.edges.transform import Recipe, Transform
from glen_bids.inference.followup.scorer import Scorer
from glen_bids.inference.paper.detection import Detection
from glen_bids.inference.results import Effect, GlobalEffect, Nonrandomness, Prediction, Subnetwork
from glen_bids.options.inference import Settings
from glen_bids.readers.stored_atlases import stored_atlas
from glen_bids.readers.text import read_json, require, unguarded
from glen_bids.study import Study

_MAIN = "_subnetworks.tsv"
_TEXT = (*SCAN_COLUMNS, "name", "name_1", "name_2", "group", "reference", "block", "level", "role")
_ROW_NAMES = [*SCAN_COLUMNS, "row"]


def find_analyses(path: Path, ending: str = _MAIN) -> list[Path]:
    """List the main tables in an output folder or in one analysis's folder."""
    require(path)
    if path.name.endswith(ending):
        return [path]
    starts = ("", "model-*/", "group/model-*/")
    return [each for start in starts for each in sorted(path.glob(f"{start}[!.]*{ending}"))]


def read_analysis(path: Path) -> Analysis:
    """Read the one analysis of a model that a path stands for."""
    if not (stored := Stored.find(path)).has_model:
        raise InputError(f"{stored.path} has no model. Make it with glen test or the group level.")
    return stored.analysis()


def read_replication(path: Path) -> dict[str, pd.DataFrame]:
    """Read the tables of `glen replicate`, if that is all that a path holds."""
    if find_analyses(path) or len(found := find_analyses(path, "_overlap.tsv")) != 1:
        return {}
    files = sorted(found[0].parent.glob("*.tsv"))
    return {each.stem.rpartition("_")[2]: _read_table(each) for each in files}


@dataclass(frozen=True)
class Stored:
    """The files of one analysis, by their subnetworks table and its sidecar."""

    path: Path
    sidecar: dict[str, Any]

    @classmethod
    def find(cls, path: Path) -> Stored:
        """Open the analysis that a subnetworks table, or a folder with just one, stands for."""
        if len(found := find_analyses(path)) != 1:
            held = f"several analyses. Name one of {listing(found)}" if found else ""
            raise InputError(f"{path} holds {held or 'no finished analysis'}.")
        sidecar = read_json(found[0].with_suffix(".json"))
        if sidecar.get("FormatVersion", 1) > names.FORMAT_VERSION:
            raise InputError(f"{found[0]} is from a later release. Upgrade glen_bids to read it.")
        if "RegionCodes" not in sidecar:
            raise InputError(f"The analysis {found[0]} lacks its sidecar. Run it again.")
        return cls(found[0], sidecar)

    @property
    def has_model(self) -> bool:
        """Whether people were compared, as they are not in `glen detect`."""
        return "TestedTerm" in self.sidecar

    @property
    def entities(self) -> names.Entities:
        """The task, atlas and model in the files' names."""
        return names.parse(self.path.name)

    def file(self, ending: str) -> Path:
        """Return the path of another of its files."""
        return self.path.with_name(f"{self.path.name.removesuffix(_MAIN)}_{ending}")

    def table(self, name: str, needed: bool = False) -> pd.DataFrame:
        """Read one of its tables. One that is absent is empty, unless it is needed."""
        if not (path := self.file(f"{name}.tsv")).exists():
            if needed:
                raise InputError(f"The analysis is incomplete: {path} is missing. Run it again.")
            return pd.DataFrame()
        return _read_table(path, self.sidecar.get("Factors", {}) if name == "scores" else ())

    def detection(self) -> Detection:
        """Return the blocks that `glen detect` found."""
        tested = self.sidecar.get("Nonrandomness")
        return Detection(self.subnetworks(), Nonrandomness(**tested) if tested else None)

    def subnetworks(self) -> list[Subnetwork]:
        """Return every subnetwork with all that was stored of it."""
        rows, edges, regions = (self.table(n, True) for n in ("subnetworks", "edges", "regions"))
        extra = {name: self.table(name) for name in ("scores", "means", "robustness")}
        try:
            return [self._subnetwork(row, edges, regions, extra) for _, row in rows.iterrows()]
        except (KeyError, ValueError) as error:
            raise InputError(f"The analysis {self.path} is incomplete ({error}).") from None

    def _subnetwork(
        self, row: pd.Series, edges: pd.DataFrame, regions: pd.DataFrame, extra: dict[str, Any]
    ) -> Subnetwork:
        def own(table: pd.DataFrame) -> pd.DataFrame:
            return table[table["subnetwork"] == row["subnetwork"]] if len(table) else table

        def column(table: pd.DataFrame, name: str) -> Array | None:
            return table[name].to_numpy() if name in table and table[name].notna().any() else None

        nodes, known = pd.Index(self.sidecar["RegionCodes"]), row.dropna()
        edges, regions, means, checks = map(
            own, (edges, regions, extra["means"], extra["robustness"])
        )
        parts = [
            known.get(f"effect_{part}") for part in ("measure", "size", "low", "high", "naive")
        ]
        t = column(edges, "t") if self.sidecar.get("DegreesOfFreedom", [2])[0] == 1 else None
        roles = zip(nodes.get_indexer(regions["index"]).tolist(), regions["role"], strict=True)
        return Subnetwork(
            np.column_stack([nodes.get_indexer(edges[end]) for end in ("index_1", "index_2")]),
            int(row["direction"]),
            row["shape"],
            float(row["statistic"]),
            significant=bool(known.get("significant", False)),
            **{k: known.get(k) for k in ("p_value", "p_alone", "p_organisation", "concentration")},
            effect=Effect(*parts) if parts[0] else None,
            means=means.drop(columns="subnetwork").reset_index(drop=True) if len(means) else None,
            roles={node: role for node, role in roles if isinstance(role, str)},
            scores=column(extra["scores"], f"subnetwork_{row['subnetwork']}"),
            edge_stability=column(edges, "stability"),
            node_stability=column(regions, "stability"),
            doubts=tuple(checks["check"][checks["holds"].eq(False)]) if len(checks) else (),
            levels=tuple(self.sidecar.get("TestedLevels", ())),
            signs=None if t is None else np.sign(np.nan_to_num(t)),
            weights=column(edges, "score_weight"),
        )

    def analysis(self) -> Analysis:
        """Return an analysis of a model, with whatever was stored."""
        sidecar, found, design = self.sidecar, self.subnetworks(), self._design()
        significant, n_nodes = [each for each in found if each.significant], len(sidecar["Regions"])
        covered = len({node for each in significant for node in each.nodes})
        extent = "widespread" if covered > size_limit(n_nodes) else "focal" if covered else "none"
        kind = sidecar.get("MatrixKind", "fisher-z" if sidecar["FisherZ"] else "other")
        t, missing = self._matrix("t"), self._matrix("nmissing")
        study, nulls = self._study(design), self.table("null")
        records: dict[str, Any] = {
            name: record(**sidecar[key]) if sidecar.get(key) else None
            for name, key, record in (
                ("prediction", "Prediction", Prediction),
                ("block_prediction", "BlockPrediction", Prediction),
                ("nonrandomness", "Nonrandomness", Nonrandomness),
                ("recipe", "Transform", Recipe),
            )
        }
        tables = ("systems", "contrasts", "sample", "robustness", "sites", "terms")
        return Analysis(
            p_value=sidecar["p_value"]
            if isinstance(sidecar.get("p_value"), float)
            else min((each.p_value or 0 for each in found), default=1.0),
            extent=sidecar.get("extent", extent),
            rest_p=sidecar.get("RestP"),
            subnetworks=found,
            nulls=[own.dropna().to_numpy() for _, own in nulls.items() if own.notna().any()],
            global_effect=self._global_effect(),
            t=self._needed("F") if t is None else t,
            p=self._needed("p"),
            local_fdr=self._needed("localfdr"),
            subnetwork_fdr=self._needed("subnetworkfdr"),
            n_missing=(np.zeros((n_nodes, n_nodes)) if missing is None else missing).astype(int),
            p_corrected=self._corrected(found),
            effect=self._matrix("effect"),
            motion_map=self._matrix("qcfc"),
            group_means={
                read_json(path.with_suffix(".json"))["Group"]: _read_matrix(path)
                for path in sorted(self.path.parent.glob(self.file("stat-mean_*relmat.tsv").name))
            },
            design=design,
            settings=Settings.pick(sidecar["Settings"]),
            kind=kind,
            regions=self.table("regiontests"),
            held_out=self.table("heldout").drop(columns=_ROW_NAMES, errors="ignore"),
            motion_p=sidecar.get("MotionP"),
            left_out_regions=np.flatnonzero(
                np.isin(sidecar["Regions"], sidecar.get("RegionsLeftOut", []))
            ),
            scorer=self._scorer(significant, kind),
            study=study,
            command=sidecar.get("Command", ""),
            stored_summary=tuple(sidecar["Summary"]),
            **records,
            **{name: self.table(name) for name in tables},
        )

    def _matrix(self, stat: str) -> Array | None:
        path = self.file(f"stat-{stat}_relmat.tsv")
        return _read_matrix(path) if path.exists() else None

    def _corrected(self, found: list[Subnetwork]) -> Array | None:
        """Return the corrected values. Format 1 has only those of the subnetworks' edges."""
        matrix, edges = self._matrix("pcorrected"), self.table("edges")
        if matrix is None and found and "p_corrected" in edges:
            matrix = np.full((len(self.sidecar["Regions"]),) * 2, np.nan)
            first, second = np.vstack([each.edges for each in found]).T
            matrix[first, second] = matrix[second, first] = edges["p_corrected"]
        return matrix

    def _needed(self, stat: str) -> Array:
        require(path := self.file(f"stat-{stat}_relmat.tsv"))
        return _read_matrix(path)

    def _global_effect(self) -> GlobalEffect:
        own, means = self.sidecar["GlobalEffect"], self.table("means")
        parts = [own.get(f"effect_{part}", np.nan) for part in ("size", "low", "high", "size")]
        means = means[means["subnetwork"].isna()].drop(columns="subnetwork") if len(means) else None
        effect = Effect(own.get("effect_measure", "d"), *parts)
        return GlobalEffect(own["statistic"], own["p_value"], own["direction"], effect, means)

    def _design(self) -> Comparison:
        sidecar, scores = self.sidecar, self.table("scores", True)
        term, levels = sidecar["TestedTerm"], tuple(sidecar["TestedLevels"])
        used = {
            part for each in (term, *sidecar["Covariates"]) for part in (each, *each.split(":"))
        }
        table = scores[[name for name in scores if name in used]].copy()
        factors = sidecar.get("Factors", {term: levels} if levels else {})
        for name, values in table.items():
            if name in factors or not pd.api.types.is_numeric_dtype(values):
                text = values.astype(str)
                table[name] = pd.Categorical(text, factors.get(name, sorted(text.unique())))
        excluded = {int(row): why for row, why in sidecar.get("RowsLeftOut", {}).items()}
        rows = np.setdiff1d(np.arange(len(scores) + len(excluded)), list(excluded))
        people = scores[ID] if ID in scores else pd.Series(rows)
        blocks = [name for name in table if name == f"C({sidecar['Settings'].get('blocks')})"]
        varies = term in table and table[term].groupby(people).nunique().max() > 1
        return Comparison(
            term=term,
            levels=levels,
            covariates=tuple(sidecar["Covariates"]),
            table=table,
            columns=self.table("design", True).drop(columns=_ROW_NAMES, errors="ignore"),
            rows=rows,
            excluded=excluded,
            people=people,
            n_people=sidecar["People"],
            blocks=table[blocks[0]] if blocks else None,
            rank=sidecar["DegreesOfFreedom"][0],
            df=sidecar["DegreesOfFreedom"][1],
            within=sidecar.get("WithinPeople", bool(varies)),
            scheme=sidecar["Null"],
            as_factors=tuple(sidecar.get("CovariatesReadAsCodes", ())),
            frames=sidecar.get("FramesKept"),
        )

    def _study(self, design: Comparison) -> Study:
        sidecar, exclusions = self.sidecar, self.table("exclusions", True)
        # The rows that the model left out come first among the exclusions.
        dropped = exclusions[: len(design.excluded)].set_axis(list(design.excluded))
        analysed = self.table("scores").set_axis(design.rows)
        columns = [name for name in analysed if name in SCAN_COLUMNS]
        table = pd.concat([analysed[columns], dropped.filter(columns)]).sort_index()
        return Study(
            edges=np.empty((len(table), 0)),
            table=table,
            atlas=self.atlas(),
            quality=self.table("quality").drop(columns=_ROW_NAMES, errors="ignore"),
            exclusions=exclusions[len(design.excluded) :],
            sources=sidecar.get("Sources", []),
            fisher_z=sidecar["FisherZ"],
            identity={"denoise": sidecar.get("Denoising"), "stored": self.path.read_text("utf-8")},
            task=self.entities.get("task"),
            notes=sidecar.get("Notes", []),
        )

    def atlas(self) -> Atlas:
        """Return the analysis's regions, with their geometry if the dataset still holds it."""
        name, space = self.entities.get("atlas", "custom"), self.sidecar.get("AtlasSpace")
        regions = pd.DataFrame(
            {"index": self.sidecar["RegionCodes"], "name": self.sidecar["Regions"]}
        )
        root = self.path.absolute().parent.parent.parent
        whole = stored_atlas(root, name, {"space": space} if space else {})
        if whole and sorted(whole.codes) == sorted(regions["index"]):
            ordered = whole.regions.iloc[whole.nodes_of(regions["index"].to_numpy())]
            if list(ordered["name"]) == self.sidecar["Regions"]:
                own = {each.name: getattr(whole, each.name) for each in fields(whole)}
                return Atlas(**own | {"regions": ordered.reset_index(drop=True)})
        networks = self.table("regiontests").filter(["network"]).dropna(axis=1, how="all")
        return Atlas(name, regions.join(networks))

    def _scorer(self, significant: list[Subnetwork], kind: str) -> Scorer:
        n_nodes = len(self.sidecar["Regions"])
        if (path := self.file("scorer.npz")).exists():
            with np.load(path) as stored:
                roots, even, whiten, beyond_one = stored["steps"].tolist()
                recipe = Recipe(roots, even, next(iter(stored["shrinkage"].tolist()), None), whiten)
                centre, (mean, regions) = stored["centre"], stored["whitening"].tolist()
                parts = stored["nodes"], centre, float(stored["distance"]), (mean, regions)
                transform = Transform(recipe, kind, *parts, float(stored["discount"]))
                entries = stored["weights"], tuple(stored["where"])
            weights = sparse.csr_array(entries, (len(significant), len(centre)))
            return Scorer(transform, weights, beyond_one)
        # Without weights, a score is the mean over the edges, turned to rise with the term.
        centre = np.zeros(n_nodes * (n_nodes - 1) // 2, np.float32)
        means = sparse.lil_array((len(significant), len(centre)))
        for k, each in enumerate(significant):
            signs = each.direction or (1 if each.signs is None else each.signs)
            means[k, positions(each.edges, n_nodes)] = signs / len(each.edges)
        return Scorer(Transform(Recipe(), kind, np.arange(n_nodes), centre), means.tocsr(), False)


def _read_table(path: Path, factors: Any = ()) -> pd.DataFrame:
    text = dict.fromkeys((*_TEXT, *factors), str)
    if path.name.endswith(("_scores.tsv", "_design.tsv", "_heldout.tsv")):
        text = dict.fromkeys((*SCAN_COLUMNS, *factors), str)  # The other names are the user's.
    try:
        table = pd.read_csv(
            path, sep="\t", dtype=text, na_values=["n/a"], keep_default_na=False, quoting=3
        )
    except ValueError as error:
        raise InputError(f"{path} cannot be read as a table: {error}") from None
    for name in table.select_dtypes("str"):
        table[name] = table[name].map(unguarded, na_action="ignore")
    return table.rename(columns=unguarded)


def _read_matrix(path: Path) -> Array:
    return np.asarray(pd.read_csv(path, sep="\t", na_values="n/a", quoting=3).iloc[:, 1:], float)
