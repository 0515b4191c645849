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

if TYPE_CHECKING:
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

    return terminal.guarded(lambda: _run(values, shlex.join(["glen-bids", *words])))


def _run(values: dict[str, Any], command: str) -> int:
    from glen_bids.workflows.bids_app import group_level, participant_level

    folders, resources = (values["bids_dir"], values["output_dir"]), data.Resources.pick(values)
    if values["analysis_level"] == "participant":
        with terminal.working(resources) as workers:
            outcomes = participant_level(*folders, values, workers)
        return terminal.show_outcomes(outcomes, values["verbose"])
    analyses: list[Finished] = []
    try:
        with terminal.working(resources) as workers:
            analyses.extend(group_level(*folders, values, workers, command))
    finally:  # Of several atlases, those that were finished are shown even if a later one fails.
        for finished in analyses:
            terminal.show_finding(finished)
            if values["verbose"]:
                print(*finished.files, sep="\n")
    terminal.show_terms(analyses)
    return 0
