import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from datasets import QUICK, app, contents, only, read, sidecar, write_dataset, write_run

GROUP = f"group --model group {QUICK}"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("faults") / "données de l'étude")


@pytest.fixture(scope="module")
def clean(source):
    out = source.with_name("résultats finaux")
    assert app(source, out, "participant") == app(source, out, GROUP) == 0
    return out


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def results(folder):
    """All files, less the one that names the folder in its command, and the record of that."""
    left_out = ("_subnetworks.json", "_model-group.json")
    return {k: v for k, v in contents(folder).items() if not k.endswith(left_out)}


def test_spaces_and_accents_in_paths(clean):
    assert read(clean, "*_regions.tsv").query("subnetwork == 1")["index"].tolist() == [
        *range(1, 11)
    ]


KILLED = """
import os, pathlib, sys
from glen_bids.cli.bids_app import main
replace, left = pathlib.Path.replace, [int(sys.argv[1])]
def dying(*paths):
    left[0] -= 1
    return replace(*paths) if left[0] else os._exit(9)
pathlib.Path.replace = dying
main(sys.argv[2:])
"""


@pytest.mark.parametrize(
    ("level", "renames"), [("participant", 3), ("participant", 33), (GROUP, 9)]
)
def test_a_rerun_after_a_kill_gives_the_clean_result(source, clean, out, level, renames):
    if level == GROUP:
        shutil.copytree(clean, out, ignore=shutil.ignore_patterns("group", "*seg-subnetwork*"))
    command = [sys.executable, "-c", KILLED, str(renames), source, out, *level.split()]
    assert subprocess.run(command, capture_output=True).returncode == 9
    assert not list(out.glob("**/*_subnetworks.tsv"))
    assert app(source, out, "participant") == app(source, out, GROUP) == 0
    assert results(out) == results(clean)


def test_a_full_disk_costs_nothing_that_was_there(source, clean, out, monkeypatch, capsys):
    shutil.copytree(clean, out)
    only(out, "*_null.tsv").unlink()
    before, real = contents(out), Path.open

    def full(path, mode="r", *args, **kwargs):
        if "w" in mode:
            real(path, mode).close()
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", full)
    for level in ("participant --min-dof 11", GROUP):
        assert app(source, out, level, "--nprocs 1") == 1
        assert "No space left on device" in capsys.readouterr().err
    assert contents(out) == before


def test_ctrl_c(source, clean, out):
    shutil.copytree(clean, out)
    command = [Path(sys.executable).with_name("glen-bids"), source, out, "group", "--model", "age"]
    with subprocess.Popen(
        [*command, "--n-permutations", "5000000"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if "Permutations" in line)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        try:
            message = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert (process.returncode, message) == (
        130,
        "Interrupted. What is finished is kept; run again to go on.\n",
    )
    assert contents(out) == contents(clean)


DAMAGE = {
    "truncated": (
        "*_bold.nii.gz",
        lambda content: content[: len(content) // 2],
        "truncated or corrupt",
    ),
    "empty": ("*_bold.nii.gz", lambda content: b"", "truncated or corrupt"),
    "bad checksum": ("*_bold.nii.gz", lambda c: c[:-8] + b"1234" + c[-4:], "truncated or corrupt"),
    "bad mask": ("*_mask.nii.gz", lambda content: content[:200], "truncated or corrupt"),
    "short table": (
        "*.tsv",
        lambda c: b"".join(c.splitlines(True)[:-3]),
        "67 rows, and its image has 70",
    ),
    "no TR": ("*.json", lambda content: b"{}", "RepetitionTime"),
    "TR in ms": ("*.json", lambda content: b'{"RepetitionTime": 2000}', "must be in seconds"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_run_costs_only_itself(tmp_path, out, capsys, kind):
    pattern, spoil, message = DAMAGE[kind]
    for k in (1, 2):
        write_run(tmp_path / "in", f"sub-01_task-rest_run-{k}")
    path = only(tmp_path / "in", f"*run-1{pattern}")
    path.write_bytes(spoil(path.read_bytes()))
    assert app(tmp_path / "in", out, "participant") == 1
    printed = capsys.readouterr()
    assert message in printed.err
    assert "1 done, 0 up to date, 0 left out, 1 failed" in printed.out
    assert (
        only(out, "*run-2*_relmat.tsv").read_bytes()
        == only(out, "*rest_space*_relmat.tsv").read_bytes()
    )


def test_matrices_made_with_different_settings(source, clean, out, capsys):
    shutil.copytree(clean, out)
    assert app(source, out, "participant --participant-label 03 --confounds std_dvars") == 0
    assert app(source, out, GROUP) == 1
    assert "different settings (confounds)" in capsys.readouterr().err


def test_the_global_signal_flag_chooses_its_matrices(source, clean, out):
    shutil.copytree(clean, out, ignore=shutil.ignore_patterns("group"))
    for level in ("participant", GROUP):
        assert app(source, out, level, "--denoise simple --global-signal") == 0
    assert "desc-simpleGSR" in sidecar(out, "*_subnetworks.json")["Sources"][0]


def test_two_analyses_in_one_folder(source, clean, out):
    shutil.copytree(clean, out)
    for flags in ("--seed 1", "--seed 1", "--method maxt"):
        assert app(source, out, GROUP, flags) == 0
    assert contents(clean).items() <= contents(out).items()
    assert sorted(path.name for path in out.glob("group/*")) == [
        "model-group",
        "model-groupMaxt",
        "model-groupSeed1",
    ]


def test_a_subject_missing_from_the_table(source, clean, out, tmp_path, capsys):
    shutil.copytree(clean, out)
    (tmp_path / "p.tsv").write_text(
        "".join((source / "participants.tsv").read_text().splitlines(True)[:-1])
    )
    assert app(source, out, GROUP, "--participants", tmp_path / "p.tsv") == 1
    assert "has no row for sub-12" in capsys.readouterr().err
    assert contents(out) == contents(clean)


def test_those_without_a_matrix_are_listed(source, clean, out):
    shutil.copytree(clean, out, ignore=shutil.ignore_patterns("sub-12*", "group"))
    assert app(source, out, GROUP) == 0
    assert read(out, "*_exclusions.tsv")[["participant_id", "reason"]].to_numpy().tolist() == [
        ["sub-12", "no matrix"]
    ]


def test_the_group_level_first(source, out, capsys):
    assert app(source, out, GROUP) == 1
    assert "Run the participant level first" in capsys.readouterr().err


def test_another_dataset_is_not_overwritten(source, out, capsys):
    out.mkdir()
    (out / "dataset_description.json").write_text(json.dumps({"Name": "raw"}))
    assert app(source, out, "participant") == 1
    assert "holds another dataset" in capsys.readouterr().err
