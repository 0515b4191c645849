"""Label tables, the images that they must fit, and atlases from Python and TemplateFlow."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from runpy import run_path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glen_bids import InputError
from glen_bids.atlas import cortex
from glen_bids.options.data import AtlasOptions
from glen_bids.readers import templateflow
from glen_bids.readers.atlases import as_atlas, load_atlas, read_atlas
from glen_bids.readers.labels import fit_table, read_coordinates, read_label_table, read_names
from glen_bids.writers.images import label_gifti

NAMES = ["Low_L", "Low_R", "Top_L", "Top_R"]
SPACE = "MNI152NLin6Asym"


def image(codes=(1, 2, 3, 4)):
    return nib.Nifti1Image(
        np.resize(np.int16([0, *codes]), (len(codes) + 1, 1, 1)).repeat(2, 1).repeat(2, 2),
        np.eye(4),
    )


def lines(pattern, first=1):
    return "".join(pattern.format(k=k, name=name) + "\n" for k, name in enumerate(NAMES, first))


def fsl(kind, first):
    labels = lines('<label index="{k}" x="1" y="1" z="1">{name}</label>', first)
    return f"<atlas><header><type>{kind}</type></header><data>{labels}</data></atlas>"


TABLES = {
    "bids.tsv": "index\tname\n" + lines("{k}\t{name}"),
    "from0.tsv": "index\tname\n" + lines("{k}\t{name}", 0),
    "background.csv": "0,Background\n" + lines("{k},{name}"),
    "savetxt.txt": lines("{k}.000e+00 {name}"),
    "names.txt": lines("{name}"),
    "headed.txt": "name\n" + lines("{name}"),
    "freesurfer.txt": "#No. Label R G B A\n0 Unknown 0 0 0 0\n" + lines("{k}  {name}  9 {k} 0 0"),
    "mrtrix.txt": "# Table\n" + lines("{k} {name} ctx-{name} 9 8 7 255") + "4 Top_R old 9 8 7 255",
    "snap.txt": '0 0 0 0 0 0 0 "Clear Label"\n' + lines('{k} 255 0 0 1 1 1 "{name}"'),
    "rows.csv": '"","name","code"\n' + lines('"1{k}","{name}",{k}'),
    "probabilistic.xml": fsl("Probabilistic", 0),
    "label.xml": fsl("Label", 1),
}


def atlas_of(folder, name, text, codes=(1, 2, 3, 4)):
    nib.save(image(codes), folder / "mine.nii.gz")
    (folder / name).write_text(text)
    return read_atlas(folder / "mine.nii.gz", folder / name)


@pytest.mark.parametrize("name", TABLES)
def test_each_layout_names_the_same_regions(tmp_path, name):
    atlas = atlas_of(tmp_path, name, TABLES[name])
    assert dict(zip(atlas.names, atlas.coordinates[:, 0], strict=True)) == dict(
        zip(NAMES, [1, 2, 3, 4], strict=True)
    )
    assert read_names(tmp_path / name) == NAMES
    assert any("counts from 0" in note for note in atlas.notes) == (name == "from0.tsv")


def test_a_workbook(tmp_path):
    pd.DataFrame({"ID": [1, 2, 3, 4], "Label": NAMES}).to_excel(tmp_path / "t.xlsx", index=False)
    assert read_names(tmp_path / "t.xlsx") == NAMES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("region,left,right\nLow,1,2\nTop,3,4\n", NAMES),
        ("1\n2\n3\n4\n", ["1", "2", "3", "4"]),
        (
            "1 Left Pole\n2 Right Pole\n3 Left Area 4\n4 Vermis\n",
            ["Left Pole", "Right Pole", "Left Area 4", "Vermis"],
        ),
        ("ROI 1\nROI 2\nROI 3\nROI 4\n", ["ROI 1", "ROI 2", "ROI 3", "ROI 4"]),
        ("3\tTop_L\n1\tLow_L\n", ["Top_L", "Low_L"]),
        ("".join(f"{k} n{k}\n" for k in range(1, 30)), ["n1", "n2", "n3", "n4"]),
    ],
)
def test_other_tables(tmp_path, text, expected):
    assert atlas_of(tmp_path, "t.txt", text).names == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\ta\n1\tb\n2\tc\n", "gives the code 0 to a"),
        ("0\ta\n1\tb\n2\tc\n3\td\n4\te\n", "gives the code 0 to a"),
        ("name,one,two\nLow,1,2\nTop,3,4\n", "several columns of codes"),
        ("1\ta\n2\tb\n9\tc\n", "holds the codes 3, 4"),
        ("n/a,a\n2,b\n3,c\n4,d\n", "row 'n/a a'"),
        ("index,name\n4,a\nx3,b\n2,c\n1,d\n", "row 'x3 b'"),
        ("a\nb\nc\n", "3 names and no codes"),
    ],
)
def test_a_table_that_fits_only_in_part(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        atlas_of(tmp_path, "t.txt", text)


@given(st.lists(st.integers(1, 9000), min_size=2, max_size=8, unique=True))
def test_the_order_of_rows_never_changes_a_name(codes):
    table = pd.DataFrame({"index": codes, "name": [f"r{code}" for code in codes]})
    regions, notes = fit_table(table, np.sort(codes), "t")
    assert (regions.to_dict("list"), notes) == (table.to_dict("list"), [])


def test_coordinates_by_their_heads(tmp_path):
    (tmp_path / "c.csv").write_text("id;MNI y;MNI x;MNI z\n1;2,5;-1;3\n2;5;4;6\n")
    assert read_coordinates(tmp_path / "c.csv").tolist() == [[-1, 2.5, 3], [4, 5, 6]]


def test_a_first_region_without_coordinates_keeps_its_row(tmp_path):
    (tmp_path / "c.csv").write_text("name,x,y,z\na,n/a,n/a,n/a\nb,4,5,6\n")
    assert np.isnan(read_coordinates(tmp_path / "c.csv")[:, 0]).tolist() == [True, False]


def test_atlases_from_python():
    assert as_atlas(image((7, 40))).names == ["7", "40"]
    frame = pd.DataFrame(
        {"name": ["a", "b"], "network": ["Vis", None], "x": [-9, 9], "y": 0, "z": 0}
    )
    atlas = as_atlas(frame)
    assert atlas.regions["network"].tolist() == ["visual", "other"]
    assert atlas.coordinates[:, 0].tolist() == [-9, 9]
    assert as_atlas(frame[["name"]]).coordinates is None
    for wrong in (frame.drop(columns="name"), frame.drop(columns="z"), 3):
        with pytest.raises(InputError):
            as_atlas(wrong)


def test_aal_has_yeos_networks_even_as_format_1_stored_it():
    regions = as_atlas("AAL116").regions
    networks = regions.set_index("name")["network"]
    assert networks[["Cingulum_Post_L", "Lingual_R", "Thalamus_L", "Vermis_3"]].tolist() == [
        *("default", "visual", "subcortex", "cerebellum")
    ]
    assert networks.nunique() == 9
    stored = pd.DataFrame({"name": regions["name"], "network": regions["lobe"]})
    assert as_atlas(stored).regions["network"].tolist() == networks.tolist()
    assert set(as_atlas(stored.assign(network="mine")).regions["network"]) == {"mine"}


@pytest.mark.parametrize("fault", ["no valid orientation", "disagree on left and right"])
def test_an_image_that_does_not_say_where_left_is(fault):
    broken = image()
    if "disagree" in fault:
        broken.header.set_qform(np.diag([-1, 1, 1, 1]), 1)
    else:
        broken.header.set_sform(None, 0)
    with pytest.raises(InputError, match=fault):
        as_atlas(broken)


def test_a_dlabels_table_is_joined_by_name_where_it_can_be(tmp_path):
    axis = nib.cifti2.BrainModelAxis.from_surface([0, 1], 2, "CortexLeft")
    labels = nib.cifti2.LabelAxis(["a"], [{1: ("R_V1", (0, 0, 0, 1)), 2: ("L_V1", (0, 0, 0, 1))}])
    nib.save(nib.Cifti2Image(np.float32([[1, 2]]), (labels, axis)), tmp_path / "a.dlabel.nii")
    (tmp_path / "t.tsv").write_text("index\tlabel\tcifti_label\n1\tLeft\tL_V1\n2\tRight\tR_V1\n")
    atlas = read_atlas(tmp_path / "a.dlabel.nii", tmp_path / "t.tsv")
    assert (atlas.names, atlas.codes.tolist()) == (["Left", "Right"], [2, 1])


def test_the_meshes_are_nilearns():
    from nilearn.datasets import load_fsaverage

    theirs = load_fsaverage()["white_matter"].parts["right"].coordinates
    assert (cortex.fsaverage()["R"].white == theirs).all()


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "tf"))
    monkeypatch.setenv("TEMPLATEFLOW_AUTOUPDATE", "off")
    for template in (SPACE, "fsaverage"):
        (tmp_path / f"tf/tpl-{template}").mkdir(parents=True)
    (tmp_path / f"tf/tpl-{SPACE}/template_description.json").write_text("{}")
    return tmp_path / "tf"


def test_a_missing_atlas_is_fetched_or_the_command_is_given(home, tmp_path, monkeypatch):
    name = f"tpl-{SPACE}/tpl-{SPACE}_res-02_atlas-HOCPA_desc-th25_dseg.nii.gz"
    (home / name).touch()
    (home / f"tpl-{SPACE}/tpl-{SPACE}_atlas-HOCPA_dseg.tsv").write_text(TABLES["from0.tsv"])
    with pytest.raises(InputError, match=f"templateflow get {SPACE} --resolution 2 --atlas HOCPA"):
        load_atlas("HOCPA:th25", AtlasOptions(), SPACE, "volume")

    (tmp_path / "served" / name).parent.mkdir(parents=True)
    nib.save(image(), tmp_path / "served" / name)
    client, handler = (
        templateflow._client(),
        partial(SimpleHTTPRequestHandler, directory=tmp_path / "served"),
    )
    monkeypatch.setattr(templateflow, "_client", lambda: client)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        client.cache.config.s3_root = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.handle_request, daemon=True).start()
        atlas = load_atlas("HOCPA:th25", AtlasOptions(), SPACE, "volume")
    assert (atlas.name, atlas.names) == ("HOCPAth25", NAMES)
    assert atlas.description["Citation"] == "Desikan et al., 2006"


def test_variants_and_densities_on_fsaverage(home):
    for seg in (7, 17):
        table = {1: ("FreeSurfer_Defined_Medial_Wall", (0, 0, 0))}
        table |= {k + 1: (f"n{k}", (0, 0, 0)) for k in range(1, seg + 1)}
        for side in "LR":
            name = f"tpl-fsaverage_hemi-{side}_den-41k_atlas-Yeo2011_seg-{seg}n_dseg.label.gii"
            codes = np.arange(40_962) % (seg + 1) + 1
            (home / "tpl-fsaverage" / name).write_bytes(label_gifti(codes, table, side))
    seven, more = (
        load_atlas(f"Yeo2011:{k}n", AtlasOptions(), "fsaverage5", "gifti") for k in (7, 17)
    )
    assert (seven.name, len(seven.names), more.name, len(more.names)) == (
        "Yeo2011x7n",
        14,
        "Yeo2011x17n",
        34,
    )
    assert (len(seven.surfaces["R"]), seven.names[7]) == (10_242, "n1_R")
    with pytest.raises(InputError, match="Name one of Yeo2011:17n, Yeo2011:7n"):
        load_atlas("Yeo2011", AtlasOptions(), "fsaverage5", "gifti")


def test_templateflows_default_home(tmp_path, monkeypatch):
    templateflow._client()
    from templateflow.conf.env import get_templateflow_home

    monkeypatch.delenv("TEMPLATEFLOW_HOME")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert templateflow.home() == get_templateflow_home()


def test_aals_networks_are_those_that_the_script_gives(data):

    script = run_path(str(Path(__file__).parents[2] / "atlases/assign_networks.py"))
    made = script["assign"](next(data.glob("atlases/Schaefer2018_400*.nii.gz")))
    assert made["network"].tolist() == read_label_table(script["TABLE"])["network"].tolist()
