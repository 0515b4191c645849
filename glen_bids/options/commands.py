"""Which options each command takes."""

from glen_bids.options import data, inference
from glen_bids.options.schema import Options

Groups = tuple[type[Options], ...]

ANALYSIS: Groups = (
    inference.ModelOptions,
    inference.MethodOptions,
    inference.SearchOptions,
    data.Reporting,
)
PARTICIPANT: Groups = (
    data.Selection,
    data.AtlasOptions,
    data.Extraction,
    data.Limits,
    data.Resources,
)
GROUP: Groups = (
    data.Selection,
    data.AtlasOptions,
    data.Limits,
    data.ParticipantsFile,
    *ANALYSIS,
    data.Resources,
)
BIDS_APP: Groups = tuple(dict.fromkeys((*PARTICIPANT[:-1], *GROUP, data.Conventions)))

LOCATIONS = {
    "bids_dir": "fMRIPrep's output, or a BIDS dataset that holds it under derivatives/. At the "
    "group level, also the output of XCP-D or giga_connectome.",
    "output_dir": "Folder for the derivatives; the same for both levels.",
    "analysis_level": "participant makes each subject's matrix; group tests them.",
}
LEVELS = ("participant", "group")
