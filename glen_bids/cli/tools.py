"""The `glen` command: demo, test, detect and replicate."""

import argparse
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glen_bids.cli import bids_app, terminal
from glen_bids.cli.parser import add_options, new_parser
from glen_bids.options import commands, data
from glen_bids.options.inference import SearchOptions, Settings
from glen_bids.options.schema import Options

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
    from glen_bids.workflows.studies import from_matrices
    from glen_bids.writers.dataset import check_output

    reading, atlas = data.MatrixOptions.pick(values), data.AtlasOptions.pick(values)
    check_output(values["out"], values["matrices"])
    with terminal.working(data.Resources.pick(values)) as workers:
        study = from_matrices(values["matrices"], values["participants"], reading, atlas, workers)
        reporting = data.Reporting.pick(values)
        finished = run_group(study, values["out"], settings, reporting, values["command"], workers)
    terminal.show_finding(finished)
    return 0


def _detect(values: Values) -> int:
    """Find subnetworks in a ready matrix of p-values or weights. They get no p_value."""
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
    for number, each in enumerate(detection.subnetworks[:10], 1):
        shuffled = f", p_organisation = {each.p_organisation:.3g}" if each.p_organisation else ""
        size = f"{len(each.nodes)} regions, {len(each.edges)} edges"
        print(f"Subnetwork {number} ({each.shape}, {size}): T = {each.statistic:.1f}{shuffled}.")
    print(f"Tables: {place.folder}")
    return 0


def _replicate(values: Values) -> int:
    """Compare two finished analyses, and test the first's subnetworks in the second's subjects."""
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
    shared = tables["overlap"].query("n_regions_shared > 0").sort_values("p_overlap")
    for row in shared.head(10).itertuples():
        print(
            f"Subnetwork {row.first} of the first study and {row.second} of the second share "
            f"{row.n_regions_shared} regions (chance {row.p_overlap:.2g}, positive agreement "
            f"{row.region_agreement:.2f}){', in opposite directions' * row.opposite}."
        )
    if shared.empty:
        print("The two studies have no subnetworks that share a region.")
    for row in tables["confirmation"].itertuples() if "confirmation" in tables else ():
        verdict = "confirmed" if row.significant else "not confirmed"
        print(
            f"Subnetwork {row.subnetwork} is {verdict} in the second study (p = {row.p_value:.3g})."
        )
    print(f"Tables: {place.folder}")
    return 0


_OUT = {"out": "Folder for the outputs."}
_ANALYSIS = "An output folder with one analysis, or an analysis's own folder or subnetworks.tsv."
TOOLS = {
    "demo": Tool(_demo, _OUT),
    "test": Tool(
        _test,
        {
            "matrices": "A folder of matrices named by participant, or a .npy, .npz or .mat file.",
            "participants": "The participants table.",
            **_OUT,
        },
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
