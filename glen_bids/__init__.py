"""Find the brain subnetworks tied to a phenotype.

Names are imported on first use, so that the commands can print their help at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glen_bids.errors import InputError

if TYPE_CHECKING:
    from glen_bids import plotting
    from glen_bids.atlas.regions import Atlas
    from glen_bids.inference.description.record import Comparison
    from glen_bids.inference.followup.power import Power
    from glen_bids.inference.followup.replication import compare
    from glen_bids.inference.paper.detection import Detection, Partition, detect, find_subnetworks
    from glen_bids.inference.results import (
        Effect,
        Finding,
        GlobalEffect,
        Nonrandomness,
        Prediction,
        Subnetwork,
    )
    from glen_bids.workflows.api import Fit, confirm, fit, glen, load
    from glen_bids.workflows.bids_app import group, participant
    from glen_bids.workflows.outcomes import Outcome
    from glen_bids.workflows.power import power
    from glen_bids.workflows.result import Result, Results

__version__ = "0.2.0"
__all__ = [
    "Atlas",
    "Comparison",
    "Detection",
    "Effect",
    "Finding",
    "Fit",
    "GlobalEffect",
    "InputError",
    "Nonrandomness",
    "Outcome",
    "Partition",
    "Power",
    "Prediction",
    "Result",
    "Results",
    "Subnetwork",
    "compare",
    "confirm",
    "detect",
    "find_subnetworks",
    "fit",
    "glen",
    "group",
    "load",
    "participant",
    "plotting",
    "power",
]

_HOMES = {
    "atlas.regions": "Atlas",
    "inference.description.record": "Comparison",
    "inference.followup.power": "Power",
    "inference.followup.replication": "compare",
    "inference.paper.detection": "Detection Partition detect find_subnetworks",
    "inference.results": "Effect Finding GlobalEffect Nonrandomness Prediction Subnetwork",
    "workflows.api": "Fit confirm fit glen load",
    "workflows.bids_app": "group participant",
    "workflows.outcomes": "Outcome",
    "workflows.power": "power",
    "workflows.result": "Result Results",
}


def __getattr__(name: str) -> Any:
    if name == "plotting":
        return import_module("glen_bids.plotting")
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"glen_bids.{module}"), name)
    raise AttributeError(f"module 'glen_bids' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
