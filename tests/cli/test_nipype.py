import subprocess
import sys
from pathlib import Path

import pytest
from datasets import only, sidecar, write_dataset
from traits.api import TraitError

from glen_bids.interfaces import GlenGroup, GlenParticipant

SCRIPT = """
from glen_bids.interfaces import init_glen_wf
workflow = init_glen_wf("in", "out", model="group", n_permutations=99, no_report=True)
workflow.base_dir = "work"
workflow.config["execution"]["poll_sleep_duration"] = 0.2
workflow.run("MultiProc", {"n_procs": 2})
"""


def test_inputs_are_typed():
    for wrong in ({"method": "tfce"}, {"n_permutations": "many"}, {"participants": "absent.tsv"}):
        with pytest.raises(TraitError):
            GlenGroup(**wrong)


def test_the_interfaces_return_real_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = {"bids_dir": write_dataset(tmp_path / "in"), "output_dir": "out"}
    made = GlenParticipant(**folders, band_pass=[0, 0.2], atlas="AAL116").run().outputs
    assert len(made.matrices) == len(made.timeseries) == len(made.reports) == 12
    found = GlenGroup(**folders, model="group", n_permutations=99, n_resamples=0).run().outputs
    assert Path(found.report) == only(tmp_path, "*_report.html")
    assert any(path.endswith("statmap.nii.gz") for path in found.overlays)
    assert sidecar(tmp_path, "*_subnetworks.json")["Command"].endswith("--n-permutations 99")


def test_the_workflow_is_cached_until_its_files_change(tmp_path):
    write_dataset(tmp_path / "in", 8)

    def run():
        subprocess.run(
            [sys.executable, "-c", SCRIPT], cwd=tmp_path, check=True, capture_output=True
        )
        results = [
            *tmp_path.glob("work/*/participant/mapflow/*/result_*"),
            *tmp_path.glob("work/*/group/result_*"),
        ]
        return {path.parent.name: path.stat().st_mtime_ns for path in results}

    first = run()
    assert len(first) == 9
    assert run() == first
    table = tmp_path / "in/participants.tsv"
    table.write_text(table.read_text().replace("patient", "ill"))
    only(tmp_path / "in/sub-02", "*.tsv").touch()
    assert {name for name, stamp in run().items() if stamp != first[name]} == {
        "_participant1",
        "group",
    }
    assert sidecar(tmp_path, "*_subnetworks.json")["TestedLevels"] == ["control", "ill"]
