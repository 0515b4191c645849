"""The methods paragraph, written from the settings that ran."""

from glen_bids import wording
from glen_bids.analysis import Analysis
from glen_bids.connectome.strategies import STRATEGIES
from glen_bids.report.html import render
from glen_bids.study import Study

REFERENCES = {
    "Baggio": "Baggio HC et al. (2018). Statistical inference in brain graphs using threshold-free "
    "network-based statistics. Human Brain Mapping 39:2289-2302.",
    "Benjamini": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate. Journal of "
    "the Royal Statistical Society B 57:289-300.",
    "Chen": "Chen S, Wu Q, Hong LE (2019). Graph combinatorics based group-level "
    "network inference.",
    "Esteban": "Esteban O et al. (2019). fMRIPrep: a robust preprocessing pipeline for functional "
    "MRI. Nature Methods 16:111-116.",
    "Freedman": "Freedman D, Lane D (1983). A nonstochastic interpretation of reported "
    "significance levels. Journal of Business and Economic Statistics 1:292-298.",
    "Tzourio-Mazoyer": "Tzourio-Mazoyer N et al. (2002). Automated anatomical labeling of "
    "activations in SPM. NeuroImage 15:273-289.",
    "Zalesky": "Zalesky A, Fornito A, Bullmore ET (2010). Network-based statistic: identifying "
    "differences in brain networks. NeuroImage 53:1197-1207.",
}


def methods_text(result: Analysis, study: Study) -> tuple[str, list[str]]:
    """Return the paragraph and the references that it cites."""
    made = study.origin.get("Settings") if "AtlasChecksum" in study.origin else None
    text = render(
        "methods.txt",
        settings=result.settings,
        design=result.design,
        study=study,
        made=made,
        strategy=STRATEGIES[made["denoise"]] if made else None,
        covariates=wording.joined(list(result.design.covariates)),
        any_missing=result.n_missing.any(),
        resampled=any(each.effect for each in result.significant),
    )
    cited = [entry for name, entry in REFERENCES.items() if f"({name}" in text]
    if "(Tzourio-Mazoyer" not in text:
        cited += study.atlas.description.get("ReferencesAndLinks", [])
    return " ".join(text.split()), cited
