import json
import os
import subprocess
import sys
from pathlib import Path

from datasets import sidecar, write_dataset

from glen_bids.cli.bids_app import build_parser
from glen_bids.cli.descriptor import descriptor

FOLDER = Path(__file__).parents[2] / "boutiques"


def test_the_committed_descriptor_is_current():
    assert json.loads((FOLDER / "glen-bids.json").read_text()) == descriptor()


def test_it_has_every_argument_of_the_parser():
    arguments = vars(build_parser().parse_args(["a", "b", "group"]))
    assert {each["id"] for each in descriptor()["inputs"]} == set(arguments)


def test_both_example_invocations(tmp_path):
    table = write_dataset(tmp_path / "demo/fmriprep", 8) / "participants.tsv"
    table.write_text(table.read_text().replace("group", "diagnosis"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for level in ("participant", "group"):
        invocation = json.loads((FOLDER / f"{level}.json").read_text())
        invocation |= {"no_report": True, "n_resamples": 0} if level == "group" else {}
        (tmp_path / "invocation.json").write_text(json.dumps(invocation))
        command = ["bosh", "exec", "launch", FOLDER / "glen-bids.json", "invocation.json"]
        command += ["--no-container", "--skip-data-collection"]
        subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "HOME": str(tmp_path)},
            check=True,
        )
    made = sidecar(tmp_path, "*_subnetworks.json")
    assert made["Settings"]["model"] == "diagnosis + age + sex"
    assert made["ParticipantSettings"]["band_pass"] == [0.01, 0.2]
