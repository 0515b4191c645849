"""Formulas, tables and options as users give them."""

from dataclasses import replace

import numpy as np
import pytest
from simulate import run, study

from glen_bids import InputError, fit, glen
from glen_bids.matrices import check_size

MATRICES, TABLE = study(n_nodes=12, edges={(0, 1), (0, 2), (1, 2)})


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("grop", {}, "no column 'grop'. Did you mean 'group'"),
        ("group + age + months", {}, "collinear: age, months"),
        ("group", {"test": "age"}, "one term of the model"),
        ("group", {"reference": "healthy"}, "one of control, patient"),
        ("group + same", {}, "same is 1.0 for everyone"),
        ("group:age", {}, "needs .* in the model too"),
        ("y ~ group", {}, "just the right side"),
        ("group + stray", {}, r"'forty' \(row sub-04\) of the column 'stray'"),
        ("site", {"tail": "lower"}, "no direction"),
        ("group", {"method": "tfce"}, "method must be one of"),
        ("group", {"threshold": 2.5}, "belongs to the method nbs"),
        ("group", {"n_permutations": 0}, "n_permutations must be a whole number"),
        ("group", {"n_permutations": 10**9}, "n_permutations must be a whole number"),
        ("group", {"permutations": 5}, "Unknown option permutations"),
        ("group", {"edge_test": "binary"}, "0 and 1 only"),
        ("group", {"organisation": True}, "belongs to the method paper"),
    ],
)
def test_one_message_names_the_cause(model, options, message):
    stray = TABLE["age"].astype(str).mask(TABLE.index == 3, "forty")
    table = TABLE.assign(months=12 * TABLE["age"], same=1, stray=stray)
    with pytest.raises(InputError, match=message):
        run(MATRICES, table, model, **options)


@pytest.mark.parametrize(
    "term",
    ["open('{}', 'w')", "I(open('{}', 'w'))", "{{open('{}', 'w')}}", "log(age, open('{}', 'w'))"],
)
def test_a_formula_cannot_run_code(term, tmp_path):
    with pytest.raises(InputError):
        run(MATRICES, TABLE, "group + " + term.format(tmp_path / "made"))
    assert not (tmp_path / "made").exists()


def test_unusual_column_names():
    table = TABLE.rename(columns={"age": "âge (years)"})
    expected = run(MATRICES, TABLE, "group + age").t
    assert run(MATRICES, table, "Group + `âge (years)`").t == pytest.approx(expected)


def test_motion_joins_the_model_unless_told():
    table = TABLE.assign(mean_fd=np.random.default_rng(0).random(40))
    result = run(MATRICES, table)
    assert "adjusting for head motion (mean_fd)" in result.summary()
    assert result.t == pytest.approx(run(MATRICES, table, "group + mean_fd").t)
    assert run(MATRICES, table, no_motion_covariate=True).t == pytest.approx(run(MATRICES, TABLE).t)


def test_people_without_a_covariate_are_listed():
    result = run(MATRICES, TABLE.assign(age=TABLE["age"].mask(TABLE.index == 5)), "group + age")
    assert result.design.excluded == {5: "no value for age"}
    without = run(np.delete(MATRICES, 5, 0), TABLE.drop(5), "group + age")
    assert result.t == pytest.approx(without.t)


def test_missing_and_constant_edges():
    matrices = MATRICES.copy()
    matrices[:15, 11, :] = matrices[:15, :, 11] = np.nan
    matrices[:2, 9, 10] = matrices[:2, 10, 9] = np.nan
    matrices[:, 7, 8] = matrices[:, 8, 7] = 0
    result = run(matrices, TABLE)
    assert np.isnan(result.t[11, :11]).all()
    assert np.isnan(result.t[7, 8])
    assert np.isfinite(result.t[9, 10])
    assert "12 edges were not tested" in result.summary()
    assert "1 edge was tested with some values missing" in result.summary()


@pytest.mark.parametrize(
    ("matrices", "message"),
    [
        (MATRICES[1:], "39 matrices and 40 rows"),
        (MATRICES.reshape(40, -1), r"shape \(subjects, n, n\)"),
        (MATRICES + np.tri(12), "not symmetric"),
        (np.ones_like(MATRICES), "No edge can be tested"),
    ],
)
def test_bad_matrices(matrices, message):
    with pytest.raises(InputError, match=message):
        glen(matrices, TABLE, "group")


def test_the_diagonal_is_ignored_and_the_input_untouched():
    matrices = MATRICES.copy()
    matrices[:, range(12), range(12)] = np.inf
    matrices.flags.writeable = False
    assert run(matrices, TABLE).summary() == run(MATRICES, TABLE).summary()


@pytest.mark.parametrize(
    ("size", "message"), [((10, 6000), "past the limit"), ((400_000, 5000), "GB of memory")]
)
def test_too_large(size, message):
    with pytest.raises(InputError, match=message):
        check_size(*size)


def test_frames_in_step_with_the_term_are_mentioned_or_for_shrunk_matrices_refused():
    table = TABLE.assign(n_frames_kept=np.repeat([100, 156], 20))
    fitted = fit(MATRICES, table, "group", n_permutations=9, n_resamples=0)
    assert "frames kept change in step" in fitted.describe().summary()
    with pytest.raises(InputError, match="shrunk by an amount"):
        replace(fitted, study=replace(fitted.study, shrunk=True)).describe()
