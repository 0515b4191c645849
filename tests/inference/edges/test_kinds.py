"""What the values are taken for, and what becomes of broken matrices."""

import numpy as np
import pytest
from nilearn.connectome import ConnectivityMeasure
from simulate import cohort, edges_of, run
from sklearn.covariance import EmpiricalCovariance

from glen_bids import InputError
from glen_bids.arrays import to_edges
from glen_bids.inference.edges.kinds import screen_matrices
from glen_bids.simulation.signals import signals_like
from glen_bids.workers import Workers

R, TABLE = cohort(amount=1.5)
Z = np.arctanh(R * (1 - np.eye(30)))


def measured(kind):
    return ConnectivityMeasure(EmpiricalCovariance(), kind=kind).fit_transform(
        list(map(signals_like, R))
    )


KINDS = {
    "r": (lambda: R, "correlation"),
    "rounded r": (lambda: R.round(2), "correlation"),
    "z": (lambda: Z, "fisher-z"),
    "partial": (lambda: measured("partial correlation"), "other"),
    "tangent": (lambda: measured("tangent"), "other"),
    "counts": (lambda: np.rint(100 * R**2), "other"),
    "binary": (lambda: R > 0.1, "other"),
    "dense binary": (lambda: R[:, :4, :4] > -0.2, "other"),
    "thresholded": (lambda: R * (R > 0.25), "other"),
}


@pytest.mark.parametrize("name", KINDS)
def test_the_kind_is_worked_out(name):
    make, kind = KINDS[name]
    assert (
        screen_matrices(np.array([to_edges(each) for each in make()], "f"), None, Workers()).kind
        == kind
    )


def test_r_and_z_give_one_result():
    of_r, of_z = run(R, TABLE), run(Z, TABLE)
    assert (of_r.kind, of_z.kind, of_r.p_value) == ("correlation", "fisher-z", of_z.p_value)
    [one], [other] = of_r.significant, of_z.significant
    assert edges_of(one) == edges_of(other)
    assert one.means["mean"].tolist() == pytest.approx(other.means["mean"].tolist(), abs=1e-5)
    assert of_r.regions["statistic"].tolist() == pytest.approx(
        of_z.regions["statistic"].tolist(), abs=1e-3
    )
    assert of_r.score(R, n_jobs=1) == pytest.approx(of_z.score(Z, n_jobs=1), abs=1e-4)


def test_the_summary_says_what_was_tested():
    assert "Pearson correlations, and their matrix logarithm" in run(R, TABLE).summary()
    assert "logarithm" not in run(R, TABLE, matrix_kind="other").summary()
    assert "square roots" in run(KINDS["counts"][0](), TABLE).summary()
    assert "square roots" not in run(R > 0.1, TABLE, edge_test="binary").summary()
    with pytest.raises(InputError, match="not correlations"):
        run(3 * R, TABLE, matrix_kind="correlation")


def test_a_scaled_matrix_is_left_out_and_listed():
    scaled = R.copy()
    scaled[3] *= 1000
    result, without = run(scaled, TABLE), run(np.delete(R, 3, 0), TABLE.drop(3))
    assert result.exclusions["participant_id"].tolist() == ["sub-04"]
    assert (result.kind, result.p_value) == ("correlation", without.p_value)
    assert result.t == pytest.approx(without.t)
    scaled[:15] = 1000 * R[:15]
    with pytest.raises(InputError, match="another unit"):
        run(scaled, TABLE)


@pytest.mark.parametrize("method", ["adaptive", "nbs"])
def test_a_region_of_zeros_is_lost_and_no_finding(method):
    matrices = cohort(amount=0)[0]
    matrices[32:, 7] = matrices[32:, :, 7] = 0
    result = run(matrices, TABLE, method=method)
    assert result.extent == "none"
    assert (np.delete(result.n_missing[7], 7) == 8).all()


def test_zeros_among_counts_are_values():
    counts = KINDS["counts"][0]()
    counts[32:, 7] = counts[32:, :, 7] = 0
    assert not run(counts, TABLE).n_missing.any()


def test_methods_without_a_logarithm_need_no_third_region():
    assert edges_of(run(R[:, :2, :2], TABLE, method="maxt").significant[0]) == {(0, 1)}
    with pytest.raises(InputError, match="Use the method maxt"):
        run(R[:, :2, :2], TABLE)
