"""The two levels of the BIDS app, for Python, nipype and the command alike.

Each level's libraries are imported when it runs, so that neither waits for the other's.
"""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from glen_bids.errors import InputError, listing
from glen_bids.options import commands, data, keywords
from glen_bids.options.inference import Settings
from glen_bids.options.schema import options_of, refuse_unknown, takes_options
from glen_bids.workers import Workers

if TYPE_CHECKING:
    from glen_bids.workflows.group import Finished
    from glen_bids.workflows.outcomes import Outcome
    from glen_bids.workflows.result import Result


@takes_options(*commands.PARTICIPANT)
def participant(
    bids_dir: str | Path, output_dir: str | Path, **options: Unpack[keywords.Participant]
) -> list[Outcome]:
    """Make each person's time series and matrix from fMRIPrep's output.

    Parameters
    ----------
    bids_dir
        fMRIPrep's output, or a BIDS dataset that holds it under ``derivatives/``.
    output_dir
        Folder for the derivatives.

    Returns
    -------
    list of Outcome
        What became of each run. If any failed, `InputError` is raised once the rest are done.
    """
    refuse_unknown(options, commands.BIDS_APP)
    outcomes = participant_level(Path(bids_dir), Path(output_dir), options, workers_for(options))
    if failed := [f"{each.run}: {each.reason}" for each in outcomes if each.status == "failed"]:
        raise InputError(f"Some runs failed. {listing(failed)}")
    return outcomes


@takes_options(*commands.GROUP)
def group(
    bids_dir: str | Path, output_dir: str | Path, **options: Unpack[keywords.Group]
) -> Result | list[Result]:
    """Test the participant level's matrices, or XCP-D's or giga_connectome's, and write it all.

    Parameters
    ----------
    bids_dir, output_dir
        As for `participant`. ``bids_dir`` may also be the output of XCP-D or giga_connectome.

    Returns
    -------
    Result
        The analysis, or a list with one for each atlas and term if several were named.
    """
    refuse_unknown(options, commands.BIDS_APP)
    finished = group_level(Path(bids_dir), Path(output_dir), options, workers_for(options))
    results = [each.result for each in finished]
    return results[0] if len(results) == 1 else results


def workers_for(values: Mapping[str, Any]) -> Workers:
    """Return the workers that the options ask for, with no progress shown."""
    resources = data.Resources.pick(values)
    return Workers(resources.nprocs or -1, resources.scheduler)


def participant_level(
    bids_dir: Path, output: Path, values: Mapping[str, Any], workers: Workers
) -> list[Outcome]:
    """Run the participant level, refusing the options that only the group level could apply."""
    others = options_of(group for group in commands.GROUP if group not in commands.PARTICIPANT)
    # A default is no request: Boutiques passes them all to both levels.
    if unused := [
        each.flag for each in others if values.get(each.name) not in (None, each.default)
    ]:
        raise InputError(f"Only the group level uses {listing(unused)}. Leave that out here.")

    from glen_bids.workflows.participant import run_participant

    return run_participant(bids_dir, output, values, workers)


def group_level(
    bids_dir: Path, output: Path, values: Mapping[str, Any], workers: Workers, command: str = ""
) -> Iterator[Finished]:
    """Run the group level for each atlas in turn. ``command`` is recorded as how to repeat it."""
    settings, reporting = Settings.pick(values), data.Reporting.pick(values)

    from glen_bids.readers.atlases import check_options
    from glen_bids.workflows.derivatives import from_derivatives
    from glen_bids.workflows.group import run_group
    from glen_bids.writers.dataset import check_output

    check_output(output, bids_dir)
    check_options(named := data.AtlasOptions.pick(values))
    command = command or _command(bids_dir, output, values)
    for atlas in dict.fromkeys(named.atlas) or [None]:
        study = from_derivatives(bids_dir, output, values, atlas, workers)
        yield from run_group(study, output, settings, reporting, command, workers)


def _command(bids_dir: Path, output: Path, values: Mapping[str, Any]) -> str:
    groups = [group for group in commands.GROUP if group is not data.Limits]
    words = [word for group in groups for word in group.pick(values).arguments()]
    for limit in data.Limits.describe():  # One that is given counts, even at its default.
        if values.get(limit.name) is not None:
            words += [limit.flag, str(values[limit.name])]
    return shlex.join(["glen-bids", str(bids_dir), str(output), "group", *words])
