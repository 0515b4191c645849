"""Find the brain subnetworks tied to a phenotype.

Names are imported on first use, so that the commands can print their help at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glen_bids.errors import InputError

if TYPE_CHECKING:
    from glen_bids.inference.analysis import glen
    from glen_bids.inference.followup.replication import compare, confirm
    from glen_bids.inference.paper.detection import detect, find_subnetworks
    from glen_bids.inference.results import Result, Subnetwork
    from glen_bids.workflows.bids_app import group, participant
    from glen_bids.workflows.outcomes import Outcome

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Outcome",
    "Result",
    "Subnetwork",
    "compare",
    "confirm",
    "detect",
    "find_subnetworks",
    "glen",
    "group",
    "participant",
]

_HOMES = {
    "Outcome": "workflows.outcomes",
    "Result": "inference.results",
    "Subnetwork": "inference.results",
    "compare": "inference.followup.replication",
    "confirm": "inference.followup.replication",
    "detect": "inference.paper.detection",
    "find_subnetworks": "inference.paper.detection",
    "glen": "inference.analysis",
    "group": "workflows.bids_app",
    "participant": "workflows.bids_app",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'glen_bids' has no attribute {name!r}")
    return getattr(import_module(f"glen_bids.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
