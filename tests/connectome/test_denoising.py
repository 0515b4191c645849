import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn import signal
from nilearn.interfaces.fmriprep import load_confounds_strategy

from glen_bids import InputError
from glen_bids.connectome.denoise import denoise
from glen_bids.connectome.strategies import make_plan
from glen_bids.options.data import Extraction
from glen_bids.simulation.demo import simulate_confounds

TABLE = simulate_confounds(np.random.default_rng(0), 200)
SIGNALS = np.random.default_rng(1).standard_normal((200, 4))


def plan(name="simple", table=TABLE, **options):
    return make_plan(name, table, {}, 2.0, Extraction(**options))


@pytest.mark.filterwarnings("ignore:::nilearn", "ignore::FutureWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("version", ["v1.5.3", "v20.1.0", "v21.0.2", "v23.1.2", "v24.1.1"])
@pytest.mark.parametrize("name", ["simple", "scrubbing", "compcor"])
@pytest.mark.parametrize("global_signal", [False, True])
def test_the_columns_and_frames_are_nilearns(data, tmp_path, version, name, global_signal):
    source = min(data.glob(f"fmriprep/{version}*/**/*confounds*.tsv"))
    for ending in (".tsv", ".json"):
        shutil.copy(
            source.with_suffix(ending), tmp_path / f"sub-1_desc-confounds_timeseries{ending}"
        )
    (image := tmp_path / "sub-1_space-X_desc-preproc_bold.nii.gz").touch()
    extra = {"global_signal": "basic"} if global_signal else {}
    theirs, kept = load_confounds_strategy(str(image), name, **extra)
    table, metadata = (
        pd.read_csv(source, sep="\t"),
        json.loads(source.with_suffix(".json").read_text()),
    )
    ours = make_plan(name, table, metadata, 2.0, Extraction(confounds=tuple(extra)))
    assert set(ours.regressors) == set(theirs)
    assert np.flatnonzero(ours.kept).tolist() == list(range(len(table)) if kept is None else kept)


def test_regression_equals_nilearns():
    chosen = plan()
    theirs = signal.clean(SIGNALS, confounds=chosen.regressors, detrend=False, standardize=None)
    assert np.corrcoef(denoise(SIGNALS, chosen).T) == pytest.approx(np.corrcoef(theirs.T))


@given(st.integers(0, 1000), st.sampled_from([None, (0.01, 0.1), (0, 0.1), (0.01, 0)]))
def test_censored_frames_have_no_say(seed, band):
    rng = np.random.default_rng(seed)
    table = TABLE.assign(framewise_displacement=1.0 * (rng.random(200) < 0.1))
    first = plan("scrubbing", table, band_pass=band)
    spoiled, other = SIGNALS.copy(), table.copy()
    spoiled[~first.kept] = 1e6 * rng.standard_normal(((~first.kept).sum(), 4))
    other.loc[~first.kept, "global_signal"] = 1e6
    results = [
        denoise(values, plan("scrubbing", own, band_pass=band, confounds=("global_signal",)))
        for values, own in ((SIGNALS, table), (spoiled, other))
    ]
    np.testing.assert_array_equal(*results)
    assert np.isnan(results[0][~first.kept]).all()


def test_the_papers_recipe():
    chosen, time = plan("paper"), 2.0 * np.arange(200)
    assert len(chosen.regressors.columns) == 8
    waves = np.sin(2 * np.pi * np.outer(time, [0.05, 0.2])) + time[:, None] / 100
    assert denoise(waves, chosen)[20:-20].std(axis=0) == pytest.approx([0.7, 0], abs=0.06)


def test_named_columns():
    assert list(plan("none", confounds=("csf", "rot_x_derivative1")).regressors) == [
        "csf",
        "rot_x_derivative1",
    ]
    with pytest.raises(InputError, match=r"no column 'white_mater'.*white_matter"):
        plan(confounds=("white_mater",))


def test_degrees_of_freedom():
    assert plan().degrees_of_freedom == 200 - 24 - 2 - 3 - 1
    assert plan("none", band_pass=(0, 0.125)).degrees_of_freedom == 99
