import numpy as np
import pytest
from datasets import aal, only, read, tool
from matplotlib.figure import Figure
from simulate import clique, plant, run, study

from glen_bids import plotting

OPTIONS = "--n-permutations 99 --n-resamples 2"


def report(tmp_path, matrices, table, *flags):
    np.save(tmp_path / "m.npy", matrices)
    table.to_csv(tmp_path / "p.csv", index=False)
    assert (
        tool("test", tmp_path / "m.npy", tmp_path / "p.csv", tmp_path / "out", OPTIONS, *flags) == 0
    )
    return only(tmp_path, "*_report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--model group --method fdr", "false discovery rate"),
        ("--model group --method paper --tune", "chosen by likelihood"),
        ("--model site --method nbs", "No subnetwork is significant"),
        ("--model 'group * age' --test group:age --method tfnbs", "threshold-free"),
        ("--model 1 --method maxt", "against zero"),
    ],
)
def test_without_coordinates_or_motion(tmp_path, flags, words):
    page = report(tmp_path, *study(), flags)
    assert words in page
    assert "Head motion is not known" in page
    assert "<canvas" not in page


def test_subnetworks_that_share_regions_and_lie_deep(tmp_path):
    matrices, table = study(edges=clique(range(70, 80)), n_nodes=90)
    matrices = plant(matrices, clique([*range(8), 70]), 1.5 * (table["group"] == "patient"))
    page = report(tmp_path, matrices, table, "--model group --atlas AAL90")
    assert "Not on the surface: Caudate_L" in page
    assert len(list(tmp_path.glob("**/*seg-subnetwork[12]_*.nii.gz"))) == 2


def test_more_than_ten_subnetworks(tmp_path):
    edges = set().union(*(clique(range(k, k + 4)) for k in range(0, 48, 4)))
    page = report(tmp_path, *study(edges=edges, d=4, n_nodes=60), "--model group --method maxt")
    assert page.count("<h2>Subnetwork") == 10
    assert "more are listed in the tables" in page


def test_users_text_stays_text(tmp_path):
    names = [
        "<script>alert(1)</script>",
        "=1+1",
        "$\\bad{$",
        "@SUM(A1)",
        *map("r{}".format, range(26)),
    ]
    (tmp_path / "names.txt").write_text("\n".join(names))
    matrices, table = study()
    table["group"] = table["group"].replace({"patient": "<b>ill</b>"})
    page = report(tmp_path, matrices, table, "--model group --labels", tmp_path / "names.txt")
    assert "<script>alert" not in page
    assert "<b>ill" not in page
    assert "&lt;b&gt;ill" in page
    assert read(tmp_path, "*_regions.tsv")["name"][[1, 3]].tolist() == ["'=1+1", "'@SUM(A1)"]
    assert "<b>" not in run(matrices, table)._repr_html_()


def test_every_figure_is_a_function():
    matrices, table = study(n_nodes=90)
    result, per_person = run(matrices, table), np.linspace(0.1, 1, 40)
    extra = {
        "plot_motion": (matrices, per_person, aal().coordinates),
        "plot_coverage": (per_person, per_person),
    }
    for name in plotting.__all__:
        assert isinstance(getattr(plotting, name)(result, *extra.get(name, ())), Figure)
    drawn = plotting.plot_scores(result).axes[0].collections[0].get_offsets()[:, 1]
    assert np.asarray(drawn) == pytest.approx(result.significant[0].scores[:20])
