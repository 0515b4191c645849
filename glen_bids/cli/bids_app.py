"""The `glen-bids` command."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glen_bids.cli import terminal
from glen_bids.cli.parser import add_options, new_parser
from glen_bids.options import commands, data
from glen_bids.options.inference import Settings

if TYPE_CHECKING:
    from glen_bids.workflows.extraction import Outcome
    from glen_bids.workflows.group import Finished


def build_parser() -> argparse.ArgumentParser:
    """Return the command's parser."""
    parser = new_parser("glen-bids", "Find the brain subnetworks tied to a phenotype.")
    for name in ("bids_dir", "output_dir"):
        parser.add_argument(name, type=Path, help=commands.LOCATIONS[name])
    parser.add_argument(
        "analysis_level", choices=commands.LEVELS, help=commands.LOCATIONS["analysis_level"]
    )
    add_options(parser, commands.BIDS_APP)
    return parser


def main(args: Sequence[str] | None = None) -> int:
    """Run one level, and return the exit status."""
    words = list(sys.argv[1:] if args is None else args)
    values = vars(build_parser().parse_args(words))

    def run() -> int:
        if values["analysis_level"] == "participant":
            return terminal.show_outcomes(participant(values))
        group(values, shlex.join(["glen-bids", *words]))
        return 0

    return terminal.guarded(run)


def participant(values: dict[str, Any]) -> list["Outcome"]:
    """Run the participant level on the values of the command's arguments."""
    from glen_bids.workflows.participant import run_participant

    with terminal.working(data.Resources.pick(values)) as workers:
        return run_participant(
            values["bids_dir"],
            values["output_dir"],
            data.Selection.pick(values),
            data.AtlasOptions.pick(values),
            data.Extraction.pick(values),
            workers,
        )


def group(values: dict[str, Any], command: str) -> list["Finished"]:
    """Run the group level for each atlas, and say what it finds."""
    settings, selection = Settings.pick(values), data.Selection.pick(values)

    from glen_bids.workflows.derivatives import from_derivatives
    from glen_bids.workflows.group import run_group
    from glen_bids.writers.dataset import check_output

    source, output, table = values["bids_dir"], values["output_dir"], values.get("participants")
    check_output(output, source)
    reporting, finished = data.Reporting.pick(values), []
    for atlas in values.get("atlas") or [None]:
        with terminal.working(data.Resources.pick(values)) as workers:
            study = from_derivatives(source, output, table, selection, atlas, workers)
            finished.append(run_group(study, output, settings, reporting, command, workers))
        terminal.show_finding(finished[-1])
    return finished
