"""What the page says, for designs and inputs of each kind."""

import html
import re
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from datasets import app, only, read, tiny_atlas, tiny_run
from simulate import clique, people, run, study

import glen_bids
from glen_bids.report import figures, tables
from glen_bids.report.page import report_files
from glen_bids.writers.place import Place


@pytest.fixture
def undrawn(monkeypatch):
    """Choose the figures and write their captions, but skip the drawing."""
    monkeypatch.setattr(figures.canvas, "compose", lambda panels: figures.canvas.Figure())
    for name in ("as_svg", "as_pdf"):
        monkeypatch.setattr(figures.canvas, name, lambda figure: b"")


def page_of(result, folder):
    place = Place(folder, "m", None, "custom")
    return report_files(result, place)[place.file("report.html")].decode()


def text_of(page):
    shown = re.sub(r"<(script|style)>.*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)
    return " ".join(html.unescape(shown).split())


def figures_in(page):
    return set(re.findall(r'<figure id="(\w+)"', page))


@pytest.mark.usefixtures("undrawn")
def test_only_what_was_run_is_shown(tmp_path):
    page = page_of(run(*study(), method="fdr"), tmp_path)
    text = text_of(page)
    assert figures_in(page) & {"overview", "null", "motion", "coverage"} == {"overview"}
    assert "<canvas" not in page
    for absent in ("null distribution", "tability", "Left out, and why", "To repeat"):
        assert absent not in text
    for present in ("lower in patient than in control", "Head motion is not known", "overstates"):
        assert present in text


@pytest.mark.usefixtures("undrawn")
def test_a_null_result_asks_no_further(tmp_path):
    text = text_of(page_of(run(*study(d=0), "site", method="nbs"), tmp_path))
    assert "Connectivity is not significantly related to site" in text
    assert not re.search("Where is it|How large is it|Will it hold", text)


@pytest.mark.usefixtures("undrawn")
def test_more_than_ten_subnetworks(tmp_path):
    edges = set().union(*(clique(range(k, k + 4)) for k in range(0, 48, 4)))
    page = page_of(run(*study(edges=edges, d=4, n_nodes=60), method="maxt"), tmp_path)
    assert page.count('<details class="subnetwork">') == 10
    assert "2 more are listed in the tables" in page


def test_users_text_stays_text_and_a_rerun_is_the_same(tmp_path):
    names = [
        "<script>alert(1)</script>",
        "=1+1",
        "$\\bad{$",
        "@SUM(A1)",
        *map("r{}".format, range(26)),
    ]
    atlas = pd.DataFrame({"name": names, "network": ["<i>$\\a{$", "b", "c"] * 10})
    matrices, table = study()
    table["group"] = table["group"].replace({"patient": "x<b>$\\ill{$</b>"})
    result = run(matrices, table, atlas=atlas, method="maxt")
    folder = result.save(tmp_path)
    page = only(folder, "*_report.html").read_text()
    assert not re.search("<script>alert|<b>|<i>", page)
    assert "&lt;b&gt;$\\ill{$" in page
    assert "$\\bad{$" in only(folder, "*circle1*.svg").read_text()
    assert read(folder, "*_regions.tsv")["name"][[1, 3]].tolist() == ["'=1+1", "'@SUM(A1)"]
    assert "<b>" not in result._repr_html_()
    for name, drawing in figures.draw_figures(result).items():
        for kind, content in drawing.formats.items():
            assert only(folder, f"*-{name}_figure.{kind}").read_bytes() == content


@pytest.mark.usefixtures("undrawn")
def test_a_result_that_was_read_back(tmp_path):
    matrices, table = study()
    table["mean_fd"] = np.random.default_rng(0).uniform(0.1, 0.3, 40)
    result = run(matrices, table, blocks="site", n_resamples=2)
    loaded = glen_bids.load(result.save(tmp_path, no_report=True))
    before, after = (page_of(each, tmp_path) for each in (result, loaded))
    assert figures_in(after) == figures_in(before) >= {"motion", "null"}
    assert text_of(after).split("Methods and how")[1] == text_of(before).split("Methods and how")[1]
    # The first format has no recipe, and its default method was another.
    text = text_of(page_of(replace(loaded, recipe=None, regions=pd.DataFrame()), tmp_path))
    assert "An earlier release" in text
    assert "Archakov" not in text


@pytest.mark.usefixtures("undrawn")
def test_the_flow_counts_everyone_and_links_to_their_pages(tmp_path):
    source, out, table = tmp_path / "in", tmp_path / "out", people(20)

    def cut(image):
        values = image.get_fdata()
        values[10:] = 0
        return nib.Nifti1Image(values, image.affine)

    for k, name in enumerate(table["participant_id"][:-1]):
        path = tiny_run(source, f"{name}_task-rest", **({"spoil": cut} if k == 10 else {}))
        confounds = only(path.parent, "*confounds*.tsv")
        moved = read(path.parent, "*confounds*.tsv").assign(
            framewise_displacement=0.9 if k < 5 else 0.1 + k / 1000
        )
        moved.to_csv(confounds, sep="\t", index=False)
    table.loc[[6, 15], "age"] = np.nan
    table.to_csv(source / "participants.tsv", sep="\t", index=False, na_rep="n/a")
    common = ["--atlas", tiny_atlas(tmp_path), "--nprocs 1"]
    assert app(source, out, "participant --atlas-space MNI152NLin6Asym", *common) == 0
    model = "--model group+age --method maxt --n-permutations 19 --n-resamples 0 --max-mean-fd 0.4"
    assert app(source, out, "group", model, *common) == 0

    report = only(out, "*_report.html")
    page = report.read_text()
    text = text_of(page)
    assert re.search("20 found → 8 left out .*too much motion: 5.* → 12 analysed", text)
    assert "displacement was above 0.4 mm" in text
    flagged = page.split('id="flagged"')[1].split("</table>")[0]
    back = report.relative_to(out).as_posix()
    assert re.findall('href="(.*?)"', flagged) == [f"../../sub-11.html#{back}"]
    assert "region6" in flagged
    assert f'href="../../sub-01.html#{back}"' in page


def test_cells_read_as_words_and_plain_numbers():
    frame = pd.DataFrame(
        {"statistic": [14217.3, 0.00004321], "holds": [True, None], "index": [1001, 2], "x": np.nan}
    )
    assert tables.Table.of(frame).rows == [["14,217", "yes", "1001"], ["0.0000432", "", "2"]]
    assert tables.Table.of(pd.DataFrame({"n": range(tables.MOST_ROWS + 3)})).n_omitted == 3


def test_the_sample_table_has_a_column_for_each_group():
    matrices, table = study()
    shown = tables.sample(run(matrices, table, "group + age", method="fdr"))
    ages = table.groupby("group")["age"].agg(["mean", "std"])
    assert shown.rows[0][:3] == ["n", "20", "20"]
    assert shown.rows[1][:3] == ["age", *(f"{m:.3g} ({s:.3g})" for m, s in ages.to_numpy())]
