"""The participant level's options at the group level: each is applied, confirmed or refused."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from glen_bids.columns import MOTION
from glen_bids.connectome.quality import reason_to_exclude
from glen_bids.connectome.strategies import GLOBAL_SIGNAL
from glen_bids.errors import InputError
from glen_bids.options.data import Extraction, Limits

_FIGURE_OF = {"max_mean_fd": MOTION, "min_seconds": "seconds_kept", "min_dof": "degrees_of_freedom"}
"""The quality figure that each limit is on."""


def check_extraction(values: Mapping[str, Any], made: dict[str, Any], root: Path) -> None:
    """Refuse an option of denoising, unless the matrices were ``made`` with just that value."""
    for option, value in Extraction.pick(values).changed():
        if option.name == "confounds" and values.get("global_signal"):
            value = list(dict.fromkeys([*value, GLOBAL_SIGNAL]))
        if json.loads(json.dumps(value)) != made.get(option.name):
            raise InputError(
                f"{option.flag} acts at the participant level, and the matrices in {root} were not "
                "made with this value. Run that level with it, or leave it out here."
            )


def given_limits(values: Mapping[str, Any]) -> dict[str, float]:
    """Return the limits that were given. At the group level, the others do not apply."""
    return {name: values[name] for name in _FIGURE_OF if values.get(name) is not None}


def reasons_to_leave_out(
    given: dict[str, float], figures: list[dict[str, Any]], made: dict[str, Any]
) -> list[str]:
    """Say for each matrix's quality figures why the ``given`` limits leave it out, or ''."""
    limits = Limits.pick(given)
    for option, value in limits.changed():
        figure, before = _FIGURE_OF[option.name], made.get(option.name, value)
        known = all(np.isfinite(each.get(figure, np.nan)) for each in figures)
        if not known and made.get(option.name) != value:
            raise InputError(
                f"{option.flag} cannot be applied, as {figure} is not known for every matrix. "
                "Leave it out, and choose people with --where or --participant-label."
            )
        if value > before if option.name.startswith("max") else value < before:
            raise InputError(
                f"The participant level left out runs at {option.flag} {before:g}, and {value:g} "
                "cannot bring them back. Run that level again with it, or leave it out here."
            )
    unasked = {figure for name, figure in _FIGURE_OF.items() if name not in given}
    asked = [{key: own[key] for key in own.keys() - unasked} for own in figures]
    if all(reasons := [reason_to_exclude(own, limits) for own in asked]):
        raise InputError(f"The limits leave out every matrix; the first for {reasons[0]}.")
    return reasons
