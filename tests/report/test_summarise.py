"""`glen summarise`."""

import json
import re
import shutil

import pytest
from datasets import contents, only, read, sidecar, tool
from simulate import run, study


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    out, data = tmp_path_factory.mktemp("summarise"), study(n_nodes=16)
    results = {name: run(*data, method=name, n_permutations=39) for name in ("adaptive", "maxt")}
    folders = {name: result.save(out, no_report=True) for name, result in results.items()}
    return out, results, folders


@pytest.fixture
def out(analysed, tmp_path):
    return shutil.copytree(analysed[0], tmp_path / "out")


def test_a_row_for_each_analysis_and_a_column_for_what_differs(analysed, out):
    assert tool("summarise", out) == 0
    table = read(out, "summary.tsv").set_index("method")
    expected = {name: result.p_value for name, result in analysed[1].items()}
    assert table["p_value"].to_dict() == pytest.approx(expected)
    assert sidecar(out / "group", "summary.json")["Differing"] == ["method"]
    assert set(table) <= set(sidecar(out / "group", "summary.json"))
    assert "seed" not in table
    links = re.findall('<a href="(.*?)"', only(out, "summary.html").read_text())
    assert len(set(links)) == 2
    assert all((out / "group" / link).is_file() for link in links)
    before = contents(out)
    assert tool("summarise", out / "group") == 0
    assert contents(out) == before


def test_old_and_broken_analyses(analysed, out, capsys):
    old, broken = (out / "group" / folder.name for folder in analysed[2].values())
    path = only(old, "*_subnetworks.json")
    new = ("p_value", "extent", "MatrixKind", "Transform", "Factors", "RowsLeftOut")
    record = {key: value for key, value in json.loads(path.read_text()).items() if key not in new}
    path.write_text(json.dumps(record | {"FormatVersion": 1}))
    only(broken, "*_edges.tsv").unlink()
    assert tool("summarise", out) == 0
    assert read(out, "summary.tsv")["method"].tolist() == ["adaptive"]
    assert "edges.tsv is missing" in capsys.readouterr().out
    assert "edges.tsv is missing" in only(out, "summary.html").read_text()


def test_an_edited_table_and_an_empty_folder_are_refused(out, tmp_path):
    (out / "group/summary.tsv").write_text("mine")
    assert tool("summarise", out) != 0
    assert (out / "group/summary.tsv").read_text() == "mine"
    (tmp_path / "empty").mkdir()
    assert tool("summarise", tmp_path / "empty") != 0
    assert not any((tmp_path / "empty").iterdir())
