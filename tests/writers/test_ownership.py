"""No command removes or overwrites a file that it did not write, or one that was edited since."""

import json
import os
import shutil
from contextlib import suppress

import pytest
from datasets import contents, only, tiny_atlas, tiny_study
from hypothesis import example, given, settings
from hypothesis import strategies as st

import glen_bids
from glen_bids import InputError
from glen_bids.writers.place import Place

TEST = {"model": "group", "method": "maxt", "n_permutations": 19, "n_resamples": 0}
TEST |= {"no_report": True, "no_motion_covariate": True, "nprocs": 1}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ownership")
    source, atlas = tiny_study(folder / "in", 6), tiny_atlas(folder)
    glen_bids.participant(source, folder / "out", atlas=atlas)
    glen_bids.group(source, folder / "out", **TEST)
    return source, folder / "out", atlas


@pytest.fixture
def out(made, tmp_path):
    return shutil.copytree(made[1], tmp_path / "out")


def folders(out):
    return sorted(path.name.removeprefix("model-groupMaxt") for path in out.glob("group/*"))


CHANGES = [{"min_dof": 11}, {"max_mean_fd": 0.001}, {"denoise": "none"}, {}]


@settings(max_examples=5)
@example(picks=list(range(200)), change=CHANGES[0])
@given(picks=st.lists(st.integers(0, 200), min_size=4), change=st.sampled_from(CHANGES))
def test_the_users_files_survive_both_levels(made, tmp_path_factory, picks, change):
    out = shutil.copytree(made[1], tmp_path_factory.mktemp("edited") / "out")
    ours = sorted(path for path in out.rglob("[!.]*.*") if ".glen_bids" not in path.parts)
    ours = [
        out / "README",
        out / ".bidsignore",
        *(p for p in ours if "sub-0" not in p.name or "sub-01" in p.name),
    ]
    theirs = {}
    for path in (ours[k % len(ours)] for k in picks):
        theirs[path] = path.read_bytes() + b"\n"
        theirs[path.with_name(f"{path.stem}_annotated.xlsx")] = b"mine"
        theirs[path.parent / "kept" / path.name] = path.read_bytes()
    for path, content in theirs.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    with suppress(InputError):
        glen_bids.group(made[0], out, **TEST)
    with suppress(InputError):
        glen_bids.participant(made[0], out, atlas=made[2], participant_label="01", **change)
    assert {path: path.read_bytes() for path in theirs} == theirs


def test_an_edited_matrix_fails_its_run_by_name(made, out):
    matrix = only(out / "sub-01", "*_relmat.tsv")
    matrix.write_text(matrix.read_text() + "\n")
    with pytest.raises(InputError, match=f"{matrix.name} would have to be replaced"):
        glen_bids.participant(made[0], out, atlas=made[2], participant_label="01", min_dof=11)


def test_an_analysis_is_known_by_content_and_named_for_what_differs(made, out, tmp_path):
    table = shutil.copy(made[0] / "participants.tsv", tmp_path / "elsewhere.tsv")
    glen_bids.group(made[0], out, **TEST, participants=table)
    assert folders(out) == [""]
    before = contents(out / "group")
    table.write_text(table.read_text().replace("patient", "ill"))
    for options in ({"participants": table}, {"seed": 1}, {"seed": 1}):
        glen_bids.group(made[0], out, **TEST, **options)
    assert before.items() <= contents(out / "group").items()
    only(out / "group/model-groupMaxt", "*_edges.tsv").write_text("edited")
    for _ in range(2):
        glen_bids.group(made[0], out, **TEST)
    assert folders(out) == ["", "OtherTable", "Rerun", "Seed1"]


def test_a_repeat_keeps_what_it_does_not_write_and_a_deleted_folder_frees_its_name(tmp_path):
    def write(identity, *endings):
        place = Place.claim(tmp_path, "m", identity, "rest", "A")
        files = {place.file(ending): b"x" for ending in endings}
        place.write(files, place.file(endings[0]))
        return place

    place = write({"data": "a"}, "subnetworks.tsv", "report.html")
    overlay = tmp_path / "tpl-S/func/tpl-S_task-rest_atlas-A_seg-subnetworks_desc-m_dseg.nii.gz"
    place.write({overlay: b"x"}, overlay)
    assert write({"data": "a"}, "subnetworks.tsv").file("report.html").exists()
    assert Place.claim(tmp_path, "m", {"data": "b"}, "rest", "B").folder == place.folder
    shutil.rmtree(place.folder)
    assert write({"data": "b"}, "subnetworks.tsv") == place
    assert not overlay.exists()


def test_a_folder_from_before_records_works_at_both_levels(made, out):
    shutil.rmtree(out / ".glen_bids")
    claim = only(out, ".*_identity.json")
    claim.rename(claim.with_name(".analysis-0123456789abcdef")).write_text("")
    for path in out.glob("sub-*/func/*_qc.json"):
        mark = json.loads(path.read_text())
        mark["Inputs"] = {name: stamp[:2] for name, stamp in mark["Inputs"].items()}
        path.write_text(json.dumps(mark | {"Fingerprint": "older"}))
    edited = only(out / "sub-02", "*_timeseries.tsv")
    edited.write_text("mine")
    os.utime(edited, (later := edited.stat().st_mtime + 60, later))
    before = contents(out / "group")
    glen_bids.group(made[0], out, **TEST)
    assert before.items() < contents(out / "group").items()
    [outcome] = glen_bids.participant(
        made[0], out, atlas=made[2], participant_label="01", min_dof=11
    )
    assert (outcome.status, outcome.notes) == ("done", ())
    with pytest.raises(InputError, match="was edited"):
        glen_bids.participant(made[0], out, atlas=made[2], participant_label="02")
    assert edited.read_text() == "mine"
