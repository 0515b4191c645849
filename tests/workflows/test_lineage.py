"""The group level knows whose matrices it reads, and each level applies or refuses each option."""

import json
import shutil
import subprocess
import sys

import pytest
from datasets import app, contents, only, sidecar, tiny_atlas, tiny_run, tiny_study

import glen_bids
from glen_bids import InputError
from glen_bids.cli.bids_app import build_parser
from glen_bids.cli.descriptor import descriptor
from glen_bids.workers import Workers
from glen_bids.workflows.derivatives import from_derivatives


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lineage")
    glen_bids.participant(tiny_study(folder / "in", 4), folder / "out", atlas=tiny_atlas(folder))
    return folder


@pytest.fixture
def copy(made, tmp_path):
    """The study and its outputs elsewhere, with new times on the study's files."""
    shutil.copytree(made / "in", tmp_path / "in", copy_function=shutil.copy)
    shutil.copytree(made / "out", tmp_path / "out")
    return tmp_path / "in", tmp_path / "out"


def study(source, out, **values):
    return from_derivatives(source, out, values, None, Workers(1))


def test_a_moved_study_is_the_same_study(made, copy):
    outcomes = glen_bids.participant(*copy, atlas=made / "tiny.nii.gz")
    assert {each.status for each in outcomes} == {"current"}
    read = study(*copy)
    assert read.table["n_frames_kept"].astype(int).tolist() == [45] * 4
    assert read.quality["page"][0] == copy[1] / "sub-01.html"
    assert "6 regions of the atlas tiny, denoised with the strategy 'simple'" in read.notes[0]


@pytest.mark.parametrize("mounted_alike", [False, True])
def test_another_study_with_the_same_ids_is_refused(made, copy, mounted_alike):
    source, out = copy
    if mounted_alike:
        glen_bids.participant(*copy, atlas=made / "tiny.nii.gz", participant_label="01")
    tiny_study(source, 4, seed=1)
    before = contents(out)
    with pytest.raises(InputError, match="were not made from the data in"):
        study(source, out)
    with pytest.raises(InputError, match="of another study"):
        glen_bids.participant(source, out, atlas=made / "tiny.nii.gz")
    assert contents(out) == before


def test_a_table_alone_does_not_show_whose_matrices_they_are(copy):
    for folder in copy[0].glob("sub-*"):
        shutil.rmtree(folder)
    with pytest.raises(InputError, match="cannot be shown to be this study's"):
        study(*copy)
    assert len(study(*copy, participants=copy[0] / "participants.tsv").edges) == 4


def test_removed_and_reprocessed_subjects(made, copy):
    shutil.rmtree(copy[0] / "sub-04")
    read = study(*copy)
    assert len(read.edges) == 3
    assert read.exclusions["reason"].tolist() == ["no longer in the dataset"]
    tiny_run(copy[0], "sub-02_task-rest", seed=1)
    with pytest.raises(InputError, match="sub-02_task-rest changed"):
        study(*copy)
    glen_bids.participant(*copy, atlas=made / "tiny.nii.gz", participant_label="02")
    assert (study(*copy).edges == read.edges).all(axis=1).tolist() == [True, False, True]


def test_copies_and_backups_never_win(made, tmp_path):
    source, other = tmp_path / "in", tiny_run(tmp_path / "other", seed=1).parents[1]
    folder = tiny_run(source).parent
    for place in ("sub-01_old", "sub-01/backup", "sub-01/backup_2/ses-1", "sub-01old"):
        shutil.copytree(other, source / place)
    for path in other.glob("func/*"):
        for name in (f"old_{path.name}", f"._{path.name}", path.name.replace("rest", "rest_bak")):
            shutil.copy(path, folder / name)
    glen_bids.participant(source, tmp_path / "out", atlas=made / "tiny.nii.gz")
    ours, clean = (only(each, "sub-01_*_relmat.tsv") for each in (tmp_path / "out", made / "out"))
    assert ours.read_bytes() == clean.read_bytes()


def test_an_atlas_that_has_changed_since_is_refused(made, tmp_path):
    atlas, folders = tiny_atlas(tmp_path), (made / "in", made / "out")
    assert from_derivatives(*folders, {}, str(atlas), Workers(1)).atlas.names[0] == "region1"
    (tmp_path / "tiny.tsv").write_text("".join(f"{k}\tother{k}\n" for k in range(1, 7)))
    with pytest.raises(InputError, match="were not made with"):
        from_derivatives(*folders, {}, str(atlas), Workers(1))


def test_backups_in_the_output_are_no_scans(copy):
    shutil.copytree(copy[1] / "sub-01", copy[1] / "sub-01_old")
    matrix = only(copy[1] / "sub-02", "*_relmat.tsv")
    matrix.with_name(f"._{matrix.name}").write_bytes(b"\0\5")
    assert len(study(*copy).edges) == 4


def test_the_group_level_applies_or_refuses_the_participant_levels_options(made):
    folders = made / "in", made / "out"
    motion = study(*folders).quality["mean_fd"]
    stricter = study(*folders, max_mean_fd=motion.median())
    assert stricter.quality["mean_fd"].tolist() == motion[motion < motion.median()].tolist()
    assert stricter.exclusions["reason"].str.startswith("too much motion").tolist() == [True] * 2
    defaults = {each["id"]: each.get("default-value") for each in descriptor()["inputs"]}
    assert len(study(*folders, **defaults | {"min_dof": 10}).edges) == 4
    for values, message in (
        ({"max_mean_fd": 0.001}, "leave out every matrix"),
        ({"max_mean_fd": 2}, "cannot bring them back"),
        ({"band_pass": (0.01, 0.1)}, "--band-pass acts at the participant level"),
    ):
        with pytest.raises(InputError, match=message):
            study(*folders, **values)
    with pytest.raises(InputError, match="Only the group level uses --model"):
        glen_bids.participant(*folders, model="age", alpha=0.05)


def test_the_flags_of_wrappers(made, capsys):
    flags = "--skip_bids_validator --n_cpus 1 --nthreads 2 --mem_mb 8000 -w work --task-id rest -vv"
    values = vars(build_parser().parse_args(["a", "b", "participant", *flags.split()]))
    assert (values["nprocs"], values["task"]) == (2, ["rest"])
    assert (
        app(made / "in", made / "out", "participant", flags, "--atlas", made / "tiny.nii.gz") == 0
    )
    assert "Up to date: sub-04_task-rest" in capsys.readouterr().out


def test_a_rerun_with_nothing_to_do_loads_no_heavy_library(made, copy):
    atlas = str(made / "tiny.nii.gz")
    glen_bids.participant(*copy, atlas=atlas)
    code = (
        "import sys, glen_bids; done = glen_bids.participant(*sys.argv[1:3], atlas=sys.argv[3])\n"
    )
    code += "print(*(each.status for each in done), *sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, *copy, atlas], text=True).split()
    assert printed[:4] == ["current"] * 4
    assert not {"nilearn", "bids", "scipy.stats", "numba", "nipype", "templateflow"} & set(printed)
    tiny_run(copy[0], "sub-01_task-rest_run-2")
    assert [each.status for each in glen_bids.participant(*copy, atlas=atlas)].count("done") == 1


def test_a_matrix_sidecar_has_bep017s_fields(made):
    fields = sidecar(made / "out/sub-01", "*_relmat.json")
    assert (fields["Directed"], fields["StorageFormat"]) == (False, "Full")
    nodes = made / "out" / fields["NodeFiles"][0].removeprefix("bids::")
    reference = json.loads(nodes.with_suffix(".json").read_text())["SpatialReference"]
    assert reference.startswith("https://")
