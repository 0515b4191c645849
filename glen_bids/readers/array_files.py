"""The variables of NumPy and MATLAB files, sized up from their headers and never run as code."""

import pickle
import struct
import warnings
import zlib
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from glen_bids.arrays import count_nodes
from glen_bids.errors import InputError
from glen_bids.matrices import check_limits, check_memory
from glen_bids.readers.text import require

BINARY = (".npy", ".npz", ".mat")

_COMPRESSED = 15
"""The type of a compressed variable in a MATLAB file before version 7.3."""


def read_variables(path: Path) -> dict[str, Any]:
    """Return a file's variables. A field of a MATLAB struct is named as in 'ROI.y'.

    A cell array or an array of objects is a list, and a sparse array is made full.
    """
    require(path)
    readers = {".npy": _read_npy, ".npz": _read_npz, ".mat": _read_mat}
    try:
        return readers[path.suffix.lower()](path)
    except InputError, PermissionError, MemoryError:
        raise
    except Exception as error:  # Each format's library has errors of its own for a damaged file.
        raise InputError(f"{path} cannot be read as a {path.suffix} file: {error}") from None


def _check_shape(shape: tuple[int, ...], path: Path) -> None:
    """Refuse an array that would be too many matrices, or too large ones, however it is read."""
    sizes = sorted(shape)
    if len(sizes) == 3 and sizes[1] in (sizes[0], sizes[2]):
        check_limits(prod(sizes) // max(sizes[1] ** 2, 1), sizes[1], path)
    elif len(sizes) == 2 and sizes[0] == sizes[1]:
        check_limits(1, sizes[0], path)
    elif len(sizes) == 2:
        check_limits(1, count_nodes(shape[1]) - 1, path)


def _header(stream: IO[bytes], path: Path) -> tuple[int, bool]:
    """Read a .npy header, and return the array's bytes and whether it holds objects."""
    old = npy.read_magic(stream) == (1, 0)
    shape, _, kind = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    _check_shape(shape, path)
    return prod(shape) * kind.itemsize, kind.hasobject


def _read_npy(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream:
        if _header(stream, path)[1]:
            check_memory(2 * path.stat().st_size, f"Reading {path}")
            return {path.stem: _rebuilt(_InertUnpickler(stream).load())}
    return {path.stem: np.load(path, mmap_mode="r")}


def _read_npz(path: Path) -> dict[str, Any]:
    with ZipFile(path) as archive:
        members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
        needed = 0
        for member in members:
            with archive.open(member) as stream:
                needed += max(_header(stream, path)[0], member.file_size)
        check_memory(needed, f"Reading {path}")
        variables = {}
        for member in members:
            with archive.open(member) as stream:
                if _header(stream, path)[1]:
                    value = _rebuilt(_InertUnpickler(stream).load())
                else:
                    stream.seek(0)
                    value = npy.read_array(stream)
            variables[member.filename.removesuffix(".npy")] = value
    return variables


class _Record:
    """Stands in for every class and function that a pickle names, and only keeps what it gets."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    """Reads an array of objects, as ids from pandas are saved, without calling what it names."""

    def find_class(self, module: str, name: str) -> type[_Record]:
        if module.split(".")[0] != "numpy":
            raise ValueError(f"it holds objects of {module}; save text and numbers only.")
        return _Record


def _rebuilt(item: Any) -> Any:
    """Turn the record of a pickled NumPy array or scalar into a list, an array or a scalar."""
    if not isinstance(item, _Record):
        return item
    _, shape, kind, fortran, content = item.state or (
        1,
        (),
        item.arguments[0],
        0,
        item.arguments[1],
    )
    if isinstance(content, list):
        return list(map(_rebuilt, content))
    values = np.frombuffer(content, np.dtype(kind.state[1] + kind.arguments[0]))
    return values.reshape(shape, order="F" if fortran else "C")[()]


def _read_mat(path: Path) -> dict[str, Any]:
    from pymatreader import read_mat
    from scipy.io.matlab import matfile_version, whosmat

    version = matfile_version(path)[0]
    if version == 2:
        sizes = _hdf5_sizes(path)
    else:
        for _, shape, _ in whosmat(path):
            _check_shape(shape, path)
        sizes = list(_unpacked_sizes(path)) if version == 1 else [path.stat().st_size]
    check_memory(sum(sizes), f"Reading {path}")
    with warnings.catch_warnings(action="ignore"):  # About MATLAB objects, which are not used.
        return dict(_fields(read_mat(path), "", path))


def _hdf5_sizes(path: Path) -> list[int]:
    import h5py

    sizes = []

    def note(_: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            _check_shape(item.shape[::-1], path)
            sizes.append(item.nbytes)

    with h5py.File(path, "r") as file:
        file.visititems(note)
    return sizes


def _unpacked_sizes(path: Path) -> Iterator[int]:
    """Yield each variable's bytes from its tag, which unlike its shape covers cells and structs."""
    with path.open("rb") as stream:
        tag = struct.Struct("<II" if stream.read(128).endswith(b"IM") else ">II")
        while len(start := stream.read(tag.size)) == tag.size:
            kind, size = tag.unpack(start)
            end = stream.tell() + size
            if kind == _COMPRESSED:
                size = tag.unpack(zlib.decompressobj().decompress(stream.read(1024), tag.size))[1]
            yield size
            stream.seek(end)


def _fields(content: dict[str, Any], prefix: str, path: Path) -> Iterator[tuple[str, Any]]:
    for name, value in content.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.", path)
        elif not name.startswith("__"):
            cells = value if isinstance(value, list) else [value]
            if thin := [cell.shape for cell in cells if sparse.issparse(cell)]:
                _check_shape(max(thin), path)
                check_memory(8 * sum(map(prod, thin)), f"Reading {path}")
                cells = [cell.toarray() if sparse.issparse(cell) else cell for cell in cells]
            yield prefix + name, cells if isinstance(value, list) else cells[0]
