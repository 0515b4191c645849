"""The `glen` command: what there is besides the two levels."""

import argparse
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glen_bids.cli import bids_app, terminal
from glen_bids.cli.parser import add_options, new_parser
from glen_bids.options import commands, data
from glen_bids.options.inference import Planning, SearchOptions, Settings
from glen_bids.options.schema import Options

if TYPE_CHECKING:
    from glen_bids.study import Study
    from glen_bids.workers import Workers

Values = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    """A subcommand. Its function's docstring is its help."""

    run: Callable[[Values], int]
    paths: dict[str, str]
    options: tuple[type[Options], ...] = ()


def _demo(values: Values) -> int:
    """Make a small fMRIPrep dataset with a known subnetwork, and run both levels on it."""
    from glen_bids.simulation.demo import PLANTED, make_dataset

    source, output = values["out"] / "fmriprep", values["out"] / "glen"
    resources = data.Resources.pick(values)
    with terminal.working(resources) as workers:
        make_dataset(source, workers)
    print(f"Simulated {source}, with {len(PLANTED)} regions less connected in patients.")
    model = ["--model", "diagnosis + age + sex", "--reference", "control"]
    for level in (["participant"], ["group", *model]):
        words = [str(source), str(output), *level, *resources.arguments()]
        print("$", shlex.join(["glen-bids", *words]), flush=True)
        if status := bids_app.main(words):
            return status
    return 0


def _test(values: Values) -> int:
    """Run the group level on matrices from anywhere."""
    settings = Settings.pick(values)

    from glen_bids.workflows.group import run_group

    with terminal.working(data.Resources.pick(values)) as workers:
        study, reporting = _study(values, workers), data.Reporting.pick(values)
        finished = run_group(study, values["out"], settings, reporting, values["command"], workers)
    for each in finished:
        terminal.show_finding(each)
    terminal.show_terms(finished)
    return 0


def _detect(values: Values) -> int:
    """Find subnetworks in a ready matrix of p-values or weights. They get no p_value."""
    from glen_bids.inference.results import MAX_SUBNETWORKS
    from glen_bids.workflows.detect import run_detect

    with terminal.working(data.Resources.pick(values)) as workers:
        detection, place, reading = run_detect(
            values["weights"],
            values["out"],
            data.WeightOptions.pick(values),
            data.MatrixOptions.pick(values),
            data.AtlasOptions.pick(values),
            SearchOptions.pick(values),
            workers,
        )
    print(
        reading, f"Found {len(detection.subnetworks)} subnetworks; without subjects none is tested."
    )
    for number, each in enumerate(detection.subnetworks[:MAX_SUBNETWORKS], 1):
        shuffled = f", p_organisation = {each.p_organisation:.3g}" if each.p_organisation else ""
        size = f"{len(each.nodes)} regions, {len(each.edges)} edges"
        print(f"Subnetwork {number} ({each.shape}, {size}): T = {each.statistic:.1f}{shuffled}.")
    print(f"Tables: {place.folder}")
    return 0


def _replicate(values: Values) -> int:
    """Compare two finished analyses, and test the first's subnetworks in the second's subjects."""
    from glen_bids.report.replication import replication
    from glen_bids.workflows.replicate import run_replicate

    with terminal.working(data.Resources.pick(values)) as workers:
        tables, place = run_replicate(
            (values["first"], values["second"]),
            values["out"],
            values["matrices"],
            values["participants"],
            data.MatrixOptions.pick(values),
            workers,
        )
    print(*replication(tables), sep="\n")
    print(f"Tables: {place.folder}")
    return 0


def _score(values: Values) -> int:
    """Score people who had no part in a finished analysis on its significant subnetworks."""
    from glen_bids.workflows.scoring import run_score

    paths = values["analysis"], values["matrices"], values["out"]
    with terminal.working(data.Resources.pick(values)) as workers:
        table, path = run_score(*paths, data.MatrixOptions.pick(values), workers)
    broken = table.filter(like="subnetwork_").isna().all(axis=1).sum()
    unscored = f"; {broken} are broken and have n/a" if broken else ""
    print(f"Scored {len(table)} matrices{unscored}.\nTable: {path}")
    return 0


def _power(values: Values) -> int:
    """Estimate from a pilot how many people are needed to discover an effect, and to confirm it."""
    settings, planning = Settings.pick(values), Planning.pick(values)

    from glen_bids.workflows.power import run_power

    with terminal.working(data.Resources.pick(values)) as workers:
        study = _study(values, workers)
        planned, place = run_power(study, values["out"], settings, planning, workers)
    print(f"{planned}\nTable and curve: {place.folder}")
    return 0


def _summarise(values: Values) -> int:
    """Set all the analyses in an output folder side by side, as a table and a page."""
    from glen_bids.workflows.summarise import run_summarise

    summary = run_summarise(values["out"])
    print(*summary.lines, f"Table: {summary.table}", f"Page: {summary.page}", sep="\n")
    return 0


def _study(values: Values, workers: Workers) -> Study:
    from glen_bids.workflows.studies import from_matrices
    from glen_bids.writers.dataset import check_output

    reading, atlas = data.MatrixOptions.pick(values), data.AtlasOptions.pick(values)
    check_output(values["out"], values["matrices"])
    return from_matrices(values["matrices"], values["participants"], reading, atlas, workers)


_MATRICES = "Matrices or time series: a folder with a file a scan, or a .npy, .npz or .mat file."
_STUDY = {"matrices": _MATRICES, "participants": "The participants table."}
_OUT = {"out": "Folder for the outputs."}
_ANALYSIS = "An output folder with one analysis, or an analysis's own folder or subnetworks.tsv."
TOOLS = {
    "demo": Tool(_demo, _OUT),
    "test": Tool(
        _test,
        _STUDY | _OUT,
        (*commands.ANALYSIS, data.MatrixOptions, data.AtlasOptions),
    ),
    "detect": Tool(
        _detect,
        {"weights": "One matrix, as text, .npy, .npz or .mat.", **_OUT},
        (data.WeightOptions, SearchOptions, data.MatrixOptions, data.AtlasOptions),
    ),
    "replicate": Tool(
        _replicate,
        {"first": _ANALYSIS, "second": _ANALYSIS, **_OUT},
        (data.SecondStudy, data.ParticipantsFile, data.MatrixOptions),
    ),
    "score": Tool(
        _score, {"analysis": _ANALYSIS, "matrices": _MATRICES, **_OUT}, (data.MatrixOptions,)
    ),
    "power": Tool(
        _power,
        _STUDY | _OUT,
        (Planning, *commands.ANALYSIS[:-1], data.MatrixOptions, data.AtlasOptions),
    ),
    "summarise": Tool(_summarise, {"out": "An output folder with finished analyses."}),
}


def build_parser() -> argparse.ArgumentParser:
    """Return the command's parser."""
    parser = new_parser(
        "glen", "Find subnetworks tied to a phenotype. For fMRIPrep data, see glen-bids."
    )
    choices = parser.add_subparsers(dest="tool", required=True)
    for name, tool in TOOLS.items():
        own = choices.add_parser(name, help=tool.run.__doc__, description=tool.run.__doc__)
        for path, text in tool.paths.items():
            own.add_argument(path, type=Path, help=text)
        add_options(own, (*tool.options, data.Resources))
    return parser


def main(args: Sequence[str] | None = None) -> int:
    """Run a subcommand, and return the exit status."""
    words = list(sys.argv[1:] if args is None else args)
    values = vars(build_parser().parse_args(words)) | {"command": shlex.join(["glen", *words])}
    return terminal.guarded(lambda: TOOLS[values["tool"]].run(values))
