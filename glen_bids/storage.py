"""Room for (rows, edges) tables: in memory, or for the largest in a temporary file.

An analysis has three such tables and works on one at a time. A mapped file lets the system take
the others' memory back, so a large cohort needs room for one.
"""

import mmap
import os
import shutil
import sys
import tempfile
from math import prod
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import psutil
from numpy.typing import DTypeLike

from glen_bids.arrays import Array

_MAX_IN_MEMORY = 1.1e9
"""Three tables of this many bytes, and all else, fit in 4 GB."""
_mapped: WeakValueDictionary[int, mmap.mmap] = WeakValueDictionary()


def goes_to_disk(size: int, count: int = 1) -> bool:
    """Whether tables of ``size`` bytes are large, and the temporary folder has room for some."""
    if size <= _MAX_IN_MEMORY or sys.platform != "linux":
        return False
    folder = Path(tempfile.gettempdir()).resolve()
    kinds = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    kind = next((kinds[each] for each in (folder, *folder.parents) if each in kinds), None)
    return kind not in ("tmpfs", "ramfs") and shutil.disk_usage(folder).free > count * size


def new_table(shape: tuple[int, ...], kind: DTypeLike = np.float32) -> Array:
    """Return a table to fill. Its file, if it has one, has no name and goes when the table does."""
    if not goes_to_disk(size := prod(shape) * np.dtype(kind).itemsize):
        return np.empty(shape, kind)
    with tempfile.TemporaryFile() as file:
        # Reserved now, as a mapped file that finds the disk full kills the process.
        os.posix_fallocate(file.fileno(), 0, size)
        pages = mmap.mmap(file.fileno(), size)
    pages.madvise(mmap.MADV_HUGEPAGE)
    _mapped[id(pages)] = pages
    return hold(np.frombuffer(pages, kind).reshape(shape))


def hold(table: Array) -> Array:
    """Return a table that is about to be used, and let every other one on disk leave memory.

    They keep their values, and come back when they are read.
    """
    for reference in _mapped.valuerefs():
        pages = reference()
        if pages is not None and not np.may_share_memory(table, np.frombuffer(pages, np.uint8)):
            pages.madvise(mmap.MADV_DONTNEED)
    return table
