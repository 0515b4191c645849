import subprocess
import sys
from pathlib import Path

import pytest
from datasets import only, sidecar, tiny_atlas, tiny_study
from nipype import Node
from traits.api import TraitError

from glen_bids.interfaces import GlenGroup, GlenParticipant

SCRIPT = """
import sys
from glen_bids.interfaces import init_glen_wf
atlas = sys.argv[1]
quick = dict(method="maxt", n_permutations=19, n_resamples=0, no_report=True)
workflow = init_glen_wf("in", "out", model="group", no_motion_covariate=True, atlas=atlas, **quick)
workflow.base_dir = "work"
workflow.config["execution"]["poll_sleep_duration"] = 0.05
workflow.run("MultiProc", {"n_procs": 2})
"""


def test_inputs_are_typed():
    for wrong in ({"method": "tfce"}, {"n_permutations": "many"}, {"participants": "absent.tsv"}):
        with pytest.raises(TraitError):
            GlenGroup(**wrong)


def test_the_interfaces_return_real_files_and_notice_one_that_is_deleted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = {"bids_dir": tiny_study(tmp_path / "in", 6), "output_dir": "out"}
    first = GlenParticipant(
        **folders, band_pass=[0, 0.2], denoise="none", atlas=str(tiny_atlas(tmp_path))
    )
    second = GlenGroup(**folders, model="group", n_permutations=99, n_resamples=0)
    participant, group = (
        Node(each, f"n{k}", base_dir="work") for k, each in enumerate((first, second))
    )
    made = participant.run().outputs
    assert len(made.matrices) == len(made.timeseries) == len(made.reports) == 6
    found = group.run().outputs
    assert Path(found.report) == only(tmp_path, "*_report.html")
    assert sidecar(tmp_path, "*_subnetworks.json")["Command"].endswith("--n-permutations 99")
    for node, path in ((group, Path(found.edges)), (participant, Path(made.timeseries[0]))):
        assert not node.interface.always_run
        path.unlink()
        node.run()
        assert path.exists()


def test_the_workflow_is_cached_until_its_files_change(tmp_path):
    tiny_study(tmp_path / "in", 5)
    command = [sys.executable, "-c", SCRIPT, tiny_atlas(tmp_path)]

    def run():
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        results = [
            *tmp_path.glob("work/*/participant/mapflow/*/result_*"),
            *tmp_path.glob("work/*/group/result_*"),
        ]
        return {path.parent.name: path.stat().st_mtime_ns for path in results}

    first = run()
    assert len(first) == 6
    table = tmp_path / "in/participants.tsv"
    table.write_text(table.read_text().replace("patient", "ill"))
    only(tmp_path / "in/sub-02", "*.tsv").touch()
    only(tmp_path / "out/sub-04", "*_relmat.tsv").unlink()
    again = {name for name, stamp in run().items() if stamp != first[name]}
    assert again == {"_participant1", "_participant3", "group"}
    assert sidecar(tmp_path, "*OtherTable_subnetworks.json")["TestedLevels"] == ["control", "ill"]
