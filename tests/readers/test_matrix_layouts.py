"""Matrices and time series as people keep them, read straight into a study."""

import re
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nilearn.connectome import sym_matrix_to_vec
from scipy import sparse
from scipy.io import savemat

from glen_bids import InputError
from glen_bids.arrays import to_edges
from glen_bids.atlas.regions import Atlas
from glen_bids.columns import scan_names
from glen_bids.matrices import flatten
from glen_bids.options.data import AtlasOptions, MatrixOptions
from glen_bids.options.inference import Settings
from glen_bids.readers.matrices import read_files
from glen_bids.readers.matrix_files import read_matrix
from glen_bids.readers.participants import read_participants
from glen_bids.workers import Workers
from glen_bids.workflows.group import describe_all, fit_study
from glen_bids.workflows.studies import from_arrays, from_matrices, load_matrices

RNG = np.random.default_rng(0)
NAMES = [f"{area}_{side}" for area in ("Insula", "Cuneus", "Angular", "Heschl") for side in "LR"]
SERIES = RNG.normal(size=(10, 30, 3)) @ RNG.normal(size=(3, 8)) + RNG.normal(size=(10, 30, 8))
R = np.array([np.corrcoef(each.T) for each in SERIES]).round(12)
EDGES = np.array(list(map(to_edges, R)))
IDS = [f"sub-{k:02d}" for k in range(1, 11)]
TABLE = pd.DataFrame({"participant_id": IDS, "group": np.resize(["a", "b"], 10)})
ATLAS = Atlas.from_names(NAMES, "Mine")


def read(folder, source="m", table=TABLE, **options):
    table.to_csv(folder / "p.csv", index=False)
    reading = MatrixOptions(**options)
    return from_matrices(folder / source, folder / "p.csv", reading, AtlasOptions(), Workers(1))


def write(folder, name, arrays=R):
    for k, values in enumerate(arrays, 1):
        path = folder / "m" / name.format(k=k, group=TABLE["group"][k - 1])
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(values, pd.DataFrame):
            values.to_csv(path)
        elif isinstance(values, dict):
            savemat(path, values)
        elif path.suffix == ".npy":
            np.save(path, values)
        else:
            np.savetxt(path, values)


def check(study):
    """Assert that each person has their own values, whatever the order."""
    ids = study.table["participant_id"].astype(str)
    people = [int(re.search(r"\d\d?$", each)[0]) - 1 for each in ids]
    assert sorted(people) == list(range(10))
    assert study.edges == pytest.approx(EDGES[people], abs=1e-6)
    assert study.table["group"].tolist() == TABLE["group"][people].tolist()


def labelled(k, order=range(8), names=NAMES):
    return pd.DataFrame(R[k], names, names).iloc[list(order), list(order)]


@pytest.mark.parametrize(
    "name",
    [
        "{group}/sub-{k:02d}.txt",
        "sub-{k:02d}/func/connectome.txt",
        "{k}/aal2.txt",
        "resultsROI_Subject{k:03d}_Condition001.txt",
        "{group}site_{k:07d}_rois_aal.1D",
        "sub-{k:02d}-corr.npy",
    ],
)
def test_the_id_may_be_anywhere_in_the_path(tmp_path, name):
    write(tmp_path, name)
    (tmp_path / "m/._sub-01.txt").write_bytes(b"\0\5\26\7")
    (tmp_path / "m/notes.txt").write_text("Made in May.")
    check(read(tmp_path, table=TABLE[::-1]))


def test_a_file_without_a_row_is_not_given_to_someone_else(tmp_path):
    write(tmp_path, "Subject{k:03d}_Condition001.txt")
    with pytest.raises(InputError, match="no row for 010"):
        read(tmp_path, table=TABLE[:9])


@pytest.mark.parametrize(
    ("wanted", "other"),
    [
        ("sub-{k:02d}_run-1_stat-r.txt", "sub-{k:02d}_run-1_stat-p.txt"),
        ("sub-{k:02d}_run-1_desc-a.txt", "sub-{k:02d}_run-2_desc-b.txt"),
        ("ROICorrelation_{k:03d}.txt", "ROICorrelation_FisherZ_{k:03d}.txt"),
        ("gsr/sub-{k:02d}.txt", "nogsr/sub-{k:02d}.txt"),
    ],
)
def test_kinds_are_never_pooled_and_the_advised_pattern_works(tmp_path, wanted, other):
    write(tmp_path, wanted)
    write(tmp_path, other, R / 2)
    with pytest.raises(InputError, match="different kinds") as caught:
        read(tmp_path)
    patterns = re.findall("--pattern '(.*?)'", str(caught.value))
    sums = sorted(abs(read(tmp_path, pattern=each).edges).sum() for each in patterns)
    assert sums == pytest.approx([abs(EDGES).sum() / 2, abs(EDGES).sum()])


def test_a_backup_and_other_files_are_passed_over(tmp_path):
    write(tmp_path, "sub-{k:02d}_corr.txt")
    write(tmp_path, "old/sub-{k:02d}_corr.txt", R / 2)
    write(tmp_path, "sub-{k:02d}_motion.txt", SERIES[:, :, :6])
    check(study := read(tmp_path))
    assert "and not old/sub-01_corr.txt" in study.notes[0]


def test_a_column_of_file_names(tmp_path):
    write(tmp_path, "scan{k}x.txt", R[::-1])
    table = TABLE.assign(
        participant_id=[f"P{k}" for k in range(101, 111)],
        file=[f"scan{k}x" for k in range(10, 0, -1)],
    )
    with pytest.raises(InputError, match="--id-column file"):
        read(tmp_path, table=table)
    check(read(tmp_path, table=table, id_column="file"))


def test_sessions_in_plain_names_and_a_missing_one(tmp_path):
    write(tmp_path, "{k}_pre.txt")
    write(tmp_path, "{k}_post.txt", R[:9] / 2)
    table = pd.concat([TABLE.assign(session="pre"), TABLE.assign(session="post")])
    study = read(tmp_path, table=table)
    assert study.edges[study.table["session"] == "pre"] == pytest.approx(EDGES, abs=1e-6)
    assert study.exclusions.to_numpy().tolist() == [["sub-10", "post", "no matrix"]]
    assert scan_names(study.exclusions) == ["sub-10 session post"]


def test_repeated_ids_in_one_file(tmp_path):
    ids, sessions = np.repeat(IDS[:5], 2), np.resize(["1st", "2nd"], 10)
    table = pd.DataFrame({"participant_id": ids, "session": sessions})
    np.savez(tmp_path / "m.npz", r=R, participant_id=ids)
    assert read(tmp_path, "m.npz", table).table["session"].tolist() == sessions.tolist()
    with pytest.raises(InputError, match="variable session"):
        read(tmp_path, "m.npz", table[::-1])
    np.savez(tmp_path / "m.npz", r=R, participant_id=ids, session=sessions)
    assert read(tmp_path, "m.npz", table[::-1]).table["session"].tolist() == sessions.tolist()


def cells(arrays):
    held = np.empty(len(arrays), object)
    held[:] = list(arrays)
    return held


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("m.npz", {"r": R, "subject_id": IDS}),
        ("m.npz", dict(zip(IDS, R, strict=True))),
        ("m.npz", {"r": R, "who": IDS, "order": np.arange(50, 60)}),
        ("m.npz", {"r": R, "participant_id": np.array(IDS, object)}),
        ("m.npz", {"series": cells([*SERIES[:9], np.tile(SERIES[9], (2, 1))]), "ID": IDS}),
        ("m.npz", {"series": np.vstack(SERIES), "offsets": np.arange(11) * 30, "ID": IDS}),
        ("m.mat", {"C": cells(R), "subjects": cells(IDS), "coords": 5}),
        ("m.mat", {"C": cells(list(map(sparse.csc_array, R))), "id": np.arange(1.0, 11)}),
        ("m.mat", {"study": {"fc": R.T, "SubjID": IDS}}),
        ("m.mat", {"signals": SERIES.transpose(1, 2, 0), "ids": IDS}),
    ],
)
def test_ids_in_one_file(tmp_path, name, variables):
    if name == "m.mat":
        savemat(tmp_path / name, variables, do_compression=True)
    else:
        np.savez(tmp_path / name, **variables)
    check(read(tmp_path, name, TABLE[::-1]))


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_saved_objects_are_never_run(tmp_path):
    np.savez(tmp_path / "m.npz", r=R, participant_id=cells([Payload(tmp_path / "made")]))
    with pytest.raises(InputError, match="holds objects"):
        read(tmp_path, "m.npz")
    assert not (tmp_path / "made").exists()


def test_matching_by_order_is_said(tmp_path):
    np.save(tmp_path / "m.npy", R)
    assert "by order" in read(tmp_path, "m.npy").notes[0]


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0)])
def test_a_cube_of_triangles(axes):
    assert load_matrices(np.triu(R[:8], 1).transpose(axes)).edges == pytest.approx(EDGES[:8])


@pytest.mark.parametrize(
    ("shape", "message"), [((9, 6000, 6000), "past the limit"), ((10**5, 900, 900), "of memory")]
)
def test_an_archive_is_refused_from_its_header(tmp_path, shape, message):
    with zipfile.ZipFile(tmp_path / "m.npz", "w") as archive, archive.open("r.npy", "w") as stream:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream, header)
    with pytest.raises(InputError, match=message):
        read(tmp_path, "m.npz")


def test_a_matlab_file_is_sized_up_before_it_is_unpacked(tmp_path, monkeypatch):
    savemat(tmp_path / "m.mat", {"C": cells(np.zeros((3, 900, 900)))}, do_compression=True)
    monkeypatch.setattr("glen_bids.matrices.free_memory", lambda: 10**7)
    with pytest.raises(InputError, match=r"Reading .* GB of memory"):
        read(tmp_path, "m.mat")
    savemat(tmp_path / "m.mat", {"C": sparse.eye_array(9000, format="csc")})
    with pytest.raises(InputError, match="past the limit"):
        read(tmp_path, "m.mat")


def test_conn(tmp_path):
    z, names = np.arctanh(R - np.eye(8)), cells(NAMES)
    targets = cells(["Grey Matter", *NAMES])
    wide = np.pad(z, [(0, 0), (0, 0), (1, 0)])
    files = [{"Z": each, "names": names, "names2": targets} for each in wide]
    write(tmp_path, "resultsROI_Subject{k:03d}_Condition001.mat", files)
    savemat(tmp_path / "m/resultsROI_Condition001.mat", files[0] | {"Z": wide.transpose(1, 2, 0)})
    sources = np.array([(wide[:, k], names, targets) for k in range(8)], "O,O,O")
    sources.dtype.names = ("y", "names", "names2")
    savemat(tmp_path / "ROI.mat", {"ROI": sources})
    for source in ("m", "m/resultsROI_Condition001.mat", "ROI.mat"):
        study = read(tmp_path, source, fisher_z=True)
        assert study.edges == pytest.approx(np.arctanh(EDGES), abs=1e-6)
        assert (study.kind, study.atlas.names) == ("fisher-z", NAMES)


def test_qsirecon_names_each_atlas(tmp_path):
    labels = {"atlas_A_region_labels": list("abcdefgh"), "atlas_B_region_labels": NAMES}
    files = [labels | {"atlas_A_count": r / 2, "atlas_B_count": r} for r in R]
    write(tmp_path, "sub-{k:02d}_connectivity.mat", files)
    check(study := read(tmp_path, variable="atlas_B_count"))
    assert study.atlas.names == NAMES


def test_directed_matrices_are_averaged_only_when_asked():
    skew = np.tri(8, k=-1) / 10 - np.tri(8, k=-1).T / 10
    with pytest.raises(InputError, match="symmetrise"):
        load_matrices(R + skew)
    assert load_matrices(R + skew, MatrixOptions(symmetrise=True)).edges == pytest.approx(EDGES)
    printed = (R + skew / 250).round(3)
    assert load_matrices(printed).edges == pytest.approx(EDGES, abs=1e-3)


def test_derivatives_advise_no_flag_of_glen_test(tmp_path):
    np.savetxt(tmp_path / "m.tsv", R[0] + np.tri(8))
    with pytest.raises(InputError, match=r"not symmetric.* can be analysed\.$"):
        read_files([tmp_path / "m.tsv"], None, Workers(1))


def triangle(part, keep, ragged):
    rows = pd.DataFrame(R[0]).where(part(np.ones((8, 8)), keep) > 0)
    text = rows.to_csv(header=False, index=False)
    return "\n".join(line.strip(",") for line in text.splitlines()) if ragged else text


@pytest.mark.parametrize(
    "text",
    [
        *(
            triangle(part, keep, ragged)
            for part, keep in ((np.tril, 0), (np.tril, -1), (np.triu, 0), (np.triu, 1))
            for ragged in (False, True)
        ),
        labelled(0).where(np.tri(8, k=-1) > 0).to_csv(),
        labelled(0).where(np.tri(8, k=-1) > 0).to_csv(index=False),
        labelled(0).mask(np.eye(8) > 0).to_csv(header=False, index=False, na_rep="#N/A"),
        labelled(0).to_csv(sep=" ", index_label=False),
        "Study of 2021, final\n\n" + labelled(0).to_csv().replace("\n", ",\n"),
        labelled(0, names=[7, 3, 12, 5, 9, 1, 20, 4]).to_csv(index=False),
        labelled(0, names=[7, 3, 12, 5, 9, 1, 20, 4]).to_csv(index_label="0"),
        labelled(0).iloc[::-1].to_csv(),
    ],
    ids=lambda text: "",
)
def test_text_matrices_keep_their_regions(tmp_path, text):
    (tmp_path / "m.csv").write_text(text)
    assert flatten(read_matrix(tmp_path / "m.csv")[0], "") == pytest.approx(EDGES[0])


@pytest.mark.parametrize("lost", [0, 3, 7])
@pytest.mark.parametrize("labels", [False, True])
def test_a_lost_region_keeps_its_place(tmp_path, lost, labels):
    frame = labelled(0)
    frame.iloc[lost] = frame.iloc[:, lost] = np.nan
    frame.to_csv(tmp_path / "m.csv", header=labels, index=labels)
    assert read_matrix(tmp_path / "m.csv")[0] == pytest.approx(frame.to_numpy(), nan_ok=True)


@pytest.mark.parametrize("ending", ["1D", "npy", "csv"])
@pytest.mark.parametrize("turned", [False, True])
def test_time_series(tmp_path, ending, turned):
    series = [np.vstack([each, np.zeros((k, 8))]) for k, each in enumerate(SERIES)]
    series = [pd.DataFrame(each, columns=NAMES) for each in series] if ending == "csv" else series
    write(tmp_path, "sub-{k:02d}." + ending, [each.T if turned else each for each in series])
    check(study := read(tmp_path))
    assert (study.kind, set(study.table["n_frames_kept"])) == ("correlation", {30})
    assert (study.atlas.names == NAMES) == (ending == "csv")


@pytest.mark.parametrize("turned", [False, True])
def test_more_regions_than_frames(turned):
    rng = np.random.default_rng(1)
    series = rng.normal(size=(6, 30, 3)) @ rng.normal(size=(3, 40)) + rng.normal(size=(6, 30, 40))
    stack = load_matrices(series.transpose(0, 2, 1) if turned else series)
    assert stack.edges[0] == pytest.approx(to_edges(np.corrcoef(series[0].T)))
    with pytest.raises(InputError, match="either side could be the regions"):
        load_matrices(rng.normal(size=(6, 30, 40)))


def test_a_matrix_that_lost_a_row_is_no_time_series(tmp_path):
    write(tmp_path, "sub-{k:02d}.txt", [np.corrcoef(each)[:-1] for each in SERIES])
    with pytest.raises(InputError, match="must be a square matrix"):
        read(tmp_path)


@pytest.mark.parametrize("discard", [False, True])
@pytest.mark.parametrize("matrices", [R, np.array([np.cov(each.T) for each in SERIES])])
def test_nilearns_vectors(matrices, discard):
    study = from_arrays(sym_matrix_to_vec(matrices, discard), TABLE)
    assert study.edges == pytest.approx(np.array(list(map(to_edges, matrices))))


def test_a_frame_of_vectors_is_matched_by_its_ids():
    check(from_arrays(pd.DataFrame(sym_matrix_to_vec(R), IDS), TABLE[::-1]))


def test_a_row_of_units_is_not_the_header(tmp_path):
    lines = pd.DataFrame(SERIES[0], columns=NAMES).to_csv(index=False).splitlines()
    (tmp_path / "t.csv").write_text("\n".join([lines[0], ",".join(["a.u."] * 8), *lines[1:]]))
    assert load_matrices(tmp_path / "t.csv").names == NAMES


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*'01,,;\t \n\n\n"#a-.\f', "0.5", "n/a", "id"]), max_size=60))
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("".join(pieces))
    with suppress(InputError):
        assert load_matrices(path).edges.ndim == 2
    with suppress(InputError):
        assert read_participants(path).columns.is_unique


def test_vectors_that_may_be_in_another_order_are_refused():
    tangent = sym_matrix_to_vec(R - R.mean(axis=0) + RNG.normal(size=(10, 8, 1)) * np.eye(8) / 99)
    for vectors in (EDGES, tangent):
        with pytest.raises(InputError, match="edge_order"):
            from_arrays(vectors, TABLE)
    assert from_arrays(tangent, TABLE, ATLAS).edges == pytest.approx(EDGES - EDGES.mean(axis=0))


def test_an_atlas_is_joined_by_name_or_code():
    spelled = [f"{'left' if name[-1] == 'L' else 'right'} {name[:-2].lower()}" for name in NAMES]
    order = [5, 2, 7, 0, 1, 6, 4, 3]
    for names in (spelled, [f"ROI_{k + 1}" for k in range(8)]):
        study = from_arrays([labelled(k, order, names) for k in range(10)], TABLE, ATLAS)
        assert study.atlas.names == [NAMES[k] for k in order]


def test_other_names_are_never_replaced_by_position(tmp_path):
    frames = [labelled(k, names=list("abcdefgh")) for k in range(10)]
    with pytest.raises(InputError, match="ignore_names"):
        from_arrays(frames, TABLE, ATLAS)
    assert from_arrays(frames, TABLE, ATLAS, MatrixOptions(ignore_names=True)).atlas.names == NAMES
    with pytest.raises(InputError, match="names its regions and Matrix 0"):
        from_arrays([R[0], *frames[1:]], TABLE)
    write(tmp_path, "sub-{k:02d}.csv", [labelled(k) for k in range(10)])
    (tmp_path / "labels.txt").write_text("\n".join(NAMES[::-1]))
    np.savetxt(tmp_path / "xyz.txt", (points := RNG.uniform(-1, 1, (8, 3)))[::-1])
    study = read(tmp_path, labels=tmp_path / "labels.txt", coordinates=tmp_path / "xyz.txt")
    assert study.atlas.names == NAMES
    assert study.atlas.coordinates == pytest.approx(points)


def test_coordinates_that_contradict_the_names(tmp_path):
    points = np.column_stack([np.resize([30, -30], 8), np.arange(8) * 9, np.zeros(8)])
    np.savez(tmp_path / "m.npz", r=R, labels=NAMES, coords=points, participant_id=IDS)
    assert "8 of 8 regions in the other hemisphere" in read(tmp_path, "m.npz").notes[0]
    by_name, by_place = (
        read(tmp_path, "m.npz", sides_from=each).atlas for each in ("names", "coordinates")
    )
    assert (by_name.names[0], by_name.coordinates[0, 0]) == ("Insula_L", -30)
    assert (by_place.names[0], by_place.coordinates[0, 0]) == ("Insula_R", 30)
    np.savez(tmp_path / "m.npz", r=R, labels=NAMES, coords=points[[1, 0, *range(2, 8)]])
    assert read(tmp_path, "m.npz").atlas.coordinates is None


def named_result(study):
    options = Settings(model="group", method="maxt", n_permutations=49, n_resamples=0)
    cohort = fit_study(study, options, Workers(1))
    [result] = describe_all(cohort.test(options), cohort, study)
    names = study.atlas.names
    return [pd.DataFrame(v, names, names).loc[NAMES, NAMES] for v in (result.t, result.p_corrected)]


@settings(max_examples=8, derandomize=True, deadline=None)
@given(
    st.permutations(range(10)),
    st.permutations(range(10)),
    st.lists(st.permutations(range(8)), min_size=10, max_size=10),
)
def test_no_order_changes_a_named_result(tmp_path_factory, scans, rows, regions):
    folder = tmp_path_factory.mktemp("orders")
    (folder / "m").mkdir()
    for place, k in enumerate(scans):
        labelled(k, regions[k]).to_csv(folder / f"m/{'abcdefghij'[place]}_{IDS[k]}.csv")
    frames = {IDS[k]: labelled(k, regions[k]) for k in scans}
    expected = named_result(from_arrays(R, TABLE, ATLAS))
    for study in (read(folder, table=TABLE.iloc[rows]), from_arrays(frames, TABLE.iloc[rows])):
        for found, wanted in zip(named_result(study), expected, strict=True):
            pd.testing.assert_frame_equal(found, wanted, atol=1e-4)
