"""`glen test`, `detect` and `replicate`, and other programs' derivatives."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from datasets import QUICK, SPACE, aal, app, matrix, only, read, sidecar, tool
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from simulate import clique, run, study

from glen_bids.arrays import to_edges
from glen_bids.matrices import flatten
from glen_bids.readers.matrix_files import read_matrix
from glen_bids.simulation.demo import PLANTED

MATRICES, TABLE = study(edges=clique(range(5)), d=-2.5, n_people=16, n_nodes=14)
NAMES = [f"area {letter}" for letter in "abcdefghijklmn"]
EXPECTED = pytest.approx(run(MATRICES, TABLE, method="fdr").t, abs=1e-4)


@pytest.fixture
def folder(tmp_path):
    TABLE.to_csv(tmp_path / "people.csv", index=False)
    (tmp_path / "in").mkdir()
    return tmp_path


def glen_test(folder, source="in", *flags):
    return tool(
        "test",
        folder / source,
        folder / "people.csv",
        folder / "out",
        "--model group",
        QUICK,
        *flags,
    )


def found_t(folder):
    return matrix(folder / "out", "*stat-t_relmat.tsv")


@settings(max_examples=200)
@given(
    st.sampled_from([",", "\t", " ", ";"]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([np.asarray, np.triu, np.tril]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([NAMES, range(14), range(2001, 2015)]),
)
def test_text_matrices(tmp_path_factory, separator, header, index, part, ending, names):
    path = tmp_path_factory.mktemp("text") / "m.csv"
    pd.DataFrame(part(MATRICES[0]), names, names).to_csv(
        path,
        sep=separator,
        header=header,
        index=index,
        lineterminator=ending,
        decimal="," if separator == ";" else ".",
    )
    values, found = read_matrix(path)
    assert flatten(values, "") == pytest.approx(to_edges(MATRICES[0]))
    assert found == (list(map(str, names)) if header or index else None)


@pytest.mark.parametrize("values", [MATRICES[0], (100 * np.abs(MATRICES[0])).round()])
def test_an_empty_diagonal_is_not_a_header(tmp_path, values):
    frame = pd.DataFrame(values).mask(np.eye(14) > 0)
    frame.to_csv(tmp_path / "m.csv", header=False, index=False, float_format="%g")
    assert to_edges(read_matrix(tmp_path / "m.csv")[0]) == pytest.approx(to_edges(values), 1e-5)


def test_a_folder_is_matched_by_id_and_regions_by_name(folder):
    for k, name in enumerate(TABLE["participant_id"]):
        order = np.roll(range(14), k)
        pd.DataFrame(MATRICES[k], NAMES, NAMES).iloc[order, order].to_csv(folder / f"in/{name}.csv")
    TABLE[::-1].to_csv(folder / "people.csv", index=False)
    assert glen_test(folder) == 0
    assert found_t(folder) == EXPECTED
    assert read(folder, "*_regions.tsv").query("significant")["name"].tolist() == NAMES[:5]


def test_matrices_from_different_atlases(folder, capsys):
    for k, name in enumerate(TABLE["participant_id"]):
        np.savetxt(folder / f"in/{name}.txt", MATRICES[k, : 14 - (k == 9), : 14 - (k == 9)])
    assert glen_test(folder) == 1
    assert "sub-10.txt has 13 regions" in capsys.readouterr().err
    assert not (folder / "out").exists()


@pytest.mark.parametrize(
    ("name", "write", "flags"),
    [
        ("m.npy", lambda p: np.save(p, MATRICES), ""),
        (
            "m.npz",
            lambda p: np.savez(
                p, z=MATRICES[::-1], participant_id=list(TABLE["participant_id"][::-1])
            ),
            "",
        ),
        (
            "m.npy",
            lambda p: np.save(p, MATRICES[:, *np.tril_indices(14, -1)]),
            "--edge-order lower",
        ),
        ("m.npy", lambda p: np.save(p, MATRICES[:, *np.triu_indices(14, 1)]), "--edge-order upper"),
        ("m.npy", lambda p: np.save(p, np.tanh(MATRICES)), "--fisher-z"),
        ("nbs.mat", lambda p: savemat(p, {"Mat": MATRICES.T}), ""),
        (
            "conn.mat",
            lambda p: savemat(
                p,
                {
                    "Z": np.pad(MATRICES.T, [(0, 0), (0, 2), (0, 0)]),
                    "names": np.array(NAMES, object),
                    "names2": np.array([*NAMES, "x", "y"], object),
                },
            ),
            "",
        ),
    ],
)
def test_one_file(folder, name, write, flags):
    write(folder / name)
    assert glen_test(folder, name, flags) == 0
    assert found_t(folder) == EXPECTED


def test_the_order_of_flattened_edges_is_never_guessed(folder, capsys):
    np.save(folder / "m.npy", MATRICES[:, *np.tril_indices(14, -1)])
    assert glen_test(folder, "m.npy") == 1
    assert "--edge-order" in capsys.readouterr().err


def test_the_nbs_toolboxs_files(data, tmp_path):
    given = data / "nbs_schizophrenia"
    flags = "--model group --method nbs --tail lower --variance equal --n-permutations 2000"
    files = ["--labels", given / "nodeLabels.txt", "--coordinates", given / "COG.txt"]
    assert (
        tool("test", given / "matrices.mat", given / "participants.tsv", tmp_path, flags, *files)
        == 0
    )
    assert read(tmp_path, "*_subnetworks.tsv").loc[0, ["n_edges", "n_regions"]].tolist() == [40, 29]
    assert np.asarray(nib.load(only(tmp_path, "*seg-subnetworks*.nii.gz")).dataobj).max() == 1


def test_matlab_73(data, tmp_path):
    pd.DataFrame({"group": np.repeat(["a", "b"], 30)}).to_csv(tmp_path / "people.csv", index=False)
    flags = "--variable datacomb_cor --edge-order upper --atlas AAL90"
    assert glen_test(tmp_path, data / "glen_paper/demo_v73.mat", flags) == 0
    assert read(tmp_path, "*_subnetworks.tsv").loc[0, ["shape", "n_edges"]].tolist() == [
        "bipartite",
        100,
    ]


def test_other_programs_derivatives(folder):
    motion = np.random.default_rng(0).random(16).round(3)
    (folder / "in/dataset_description.json").write_text(
        json.dumps({"GeneratedBy": [{"Name": "xcp_d"}]})
    )
    for k, name in enumerate(TABLE["participant_id"]):
        stem, r = (
            folder / f"in/{name}/func/{name}_task-rest_run-1",
            np.tanh(MATRICES[k]) + np.eye(14),
        )
        stem.parent.mkdir(parents=True)
        path = f"{stem}_space-{SPACE}_seg-Mine_stat-pearsoncorrelation_relmat.tsv"
        pd.DataFrame(r, NAMES, NAMES).to_csv(path, sep="\t", index_label="Node")
        quality = pd.DataFrame({"subject": [name], "mean_fd": motion[k]})
        quality.to_csv(f"{stem}_space-{SPACE}_desc-linc_qc.tsv", sep="\t", index=False)
    flags = ["--model group --participants", folder / "people.csv", QUICK]
    assert app(folder / "in", folder / "out", "group", *flags) == 0
    assert found_t(folder) == pytest.approx(run(MATRICES, TABLE.assign(mean_fd=motion)).t, abs=1e-4)


def test_detect_on_p_values(tmp_path):
    np.savetxt(tmp_path / "p.csv", run(MATRICES, TABLE).p, delimiter=",")
    assert (
        tool("detect", tmp_path / "p.csv", tmp_path / "out", "--organisation --n-permutations 99")
        == 0
    )
    table = read(tmp_path, "*_subnetworks.tsv")
    assert (table["n_regions"][0], table["p_organisation"][0]) == (5, 0.01)
    assert not {"p_value", "significant"} & set(table)


def test_detect_and_replicate_on_the_papers_files(data, tmp_path):
    for name in ("d1", "d2"):
        assert (
            tool("detect", data / f"glen_paper/data_{name}.mat", tmp_path / name, "--atlas AAL90")
            == 0
        )
    regions = read(tmp_path / "d2", "*_regions.tsv").query("subnetwork == 1")
    assert set(regions["name"]) == set(PLANTED) < set(aal().names)
    assert (
        tool("detect", data / "glen_paper/data_d2.mat", tmp_path / "raw", "--variable WnTest") == 0
    )
    assert tool("replicate", tmp_path / "d1", tmp_path / "d2", tmp_path / "both") == 0
    assert read(tmp_path / "both", "*_overlap.tsv")["p_overlap"].min() < 1e-3


def test_replication_with_the_other_reference_group(folder, capsys):
    for seed, reference in enumerate(["control", "patient"]):
        np.save(folder / f"{seed}.npy", study(seed, clique(range(5)), -2.5, 16, 14)[0])
        flags = [folder / str(seed), f"--model group --reference {reference}", QUICK]
        assert tool("test", folder / f"{seed}.npy", folder / "people.csv", *flags) == 0
    second = ["--matrices", folder / "1.npy", "--participants", folder / "people.csv"]
    assert tool("replicate", folder / "0", folder / "1", folder / "out", *second) == 0
    assert "Subnetwork 1 is confirmed" in capsys.readouterr().out
    assert read(folder, "*_overlap.tsv").loc[0, ["edge_agreement", "opposite"]].tolist() == [
        1,
        False,
    ]
    assert sidecar(folder / "out", "*_overlap.json")["FormatVersion"] == 2
