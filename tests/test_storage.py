import sys
import tempfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from simulate import cohort

import glen_bids
from glen_bids import storage
from glen_bids.errors import InputError
from glen_bids.matrices import check_size

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Tables go to disk on Linux only")


def mount(monkeypatch, folder, kind="ext4", free=10**12):
    """Make a folder the temporary one, on a file system of some kind."""
    mounts = [SimpleNamespace(mountpoint=str(folder), fstype=kind)]
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free))


def test_a_table_on_disk_keeps_its_values_and_leaves_no_file(tmp_path, monkeypatch):
    mount(monkeypatch, tmp_path)
    monkeypatch.setattr(storage, "_MAX_IN_MEMORY", 0)
    first = storage.new_table((300, 500))
    first[:] = values = np.random.default_rng(0).random(first.shape, np.float32)
    storage.new_table((300, 500)).fill(7)
    assert not first.flags.owndata
    assert not list(tmp_path.iterdir())
    np.testing.assert_array_equal(first, values)


def test_an_analysis_on_disk_is_the_one_in_memory(tmp_path, monkeypatch):
    matrices, table = cohort()
    expected = glen_bids.glen(matrices, table, "group + age", n_permutations=199)
    mount(monkeypatch, tmp_path)
    monkeypatch.setattr(storage, "_MAX_IN_MEMORY", 0)
    found = glen_bids.glen(matrices, table, "group + age", n_permutations=199)
    assert expected.extent == "focal"
    assert found.summary() == expected.summary()
    pd.testing.assert_frame_equal(found.regions, expected.regions)


@pytest.mark.parametrize("unfit", [{"kind": "tmpfs"}, {"free": 5 * 10**9}])
def test_a_large_cohort_needs_less_memory_only_with_room_on_a_disk(tmp_path, monkeypatch, unfit):
    monkeypatch.setattr("glen_bids.matrices.free_memory", lambda: 4 * 10**9)
    mount(monkeypatch, tmp_path)
    check_size(1000, 1000)
    mount(monkeypatch, tmp_path, **unfit)
    with pytest.raises(InputError, match="GB of memory"):
        check_size(1000, 1000)
