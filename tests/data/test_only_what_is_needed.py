"""What is not used is not read, and what claims an absurd size or depth is refused."""

import io
import struct
import tracemalloc
import zipfile
from contextlib import contextmanager

import h5py
import numpy as np
import openpyxl
import pytest
from numpy.lib import format as npy
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from graphfmri.data.formats.regional_files import read_grid
from graphfmri.data.formats.stacks import Stack
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError
from tests.data.builders import load, noise, write_table

SERIES = noise(0)
MESH = sparse.eye(91282, format="csc")


@contextmanager
def within_megabytes(limit):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit * 1e6
    finally:
        tracemalloc.stop()


@contextmanager
def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        yield file
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def add_sparse(file, name, matrix):
    group = file.create_group(name)
    group.attrs["MATLAB_sparse"] = np.uint64(matrix.shape[0])
    group.update(data=matrix.data, ir=matrix.indices.astype("u8"), jc=matrix.indptr.astype("u8"))


def npy_claiming(shape):
    content = io.BytesIO()
    npy.write_array_header_1_0(content, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return content.getvalue() + bytes(64)


def v5_array(array_class, shape, content):
    """Return an array named `x`, as the MAT-file format lays it out.

    The class 1 is a cell array, 4 is text and 6 is double. Each element begins with its type and
    length: 14 is an array, 6 its flags, 5 its shape, 1 its name, and 9 its doubles.
    """
    description = struct.pack("<4I2I2i", 6, 8, array_class, 0, 5, 8, *shape)
    element = description + struct.pack("<HH4s", 1, 1, b"x") + content
    return struct.pack("<II", 14, len(element)) + element


def write_v5(path, array):
    path.write_bytes(b"MATLAB 5.0 MAT-file".ljust(124) + b"\x00\x01IM" + array)


def test_a_format_in_a_workbooks_last_row_adds_no_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["subject", "age"], ["a", 31.5], [], ["b", 40]]:
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.00"
    book.save(tmp_path / "people.xlsx")
    with within_megabytes(20):
        table = read_table(tmp_path / "people.xlsx")
    assert table.to_dict() == {"subject": {2: "a", 4: "b"}, "age": {2: "31.5", 4: "40"}}


def test_an_empty_row_within_a_workbooks_series_is_still_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in [*SERIES[:5].tolist(), [], [], *SERIES[5:].tolist()]:
        book.active.append(row)
    book.save(tmp_path / "run.xlsx")
    with pytest.raises(InputError, match="line 6: the row is empty"):
        read_grid(tmp_path / "run.xlsx")


@pytest.mark.parametrize("mesh", [MESH, {"left": MESH}, np.array([MESH, MESH], object)])
def test_an_unused_sparse_array_stays_sparse(tmp_path, executor, mesh):
    savemat(tmp_path / "run.mat", {"mesh": mesh, "ts": SERIES}, do_compression=True)
    table = write_table(tmp_path, ["run.mat"])
    study = load(executor, path=table, variable="ts", regions=6, call={"target": "unused"})
    assert_array_equal(study.stored[0].load().series, SERIES)


def test_an_unused_dense_array_is_not_read(tmp_path):
    arrays = {"voxels": np.zeros((1000, 2000)), "ts": SERIES}
    savemat(tmp_path / "run.mat", arrays)
    np.savez(tmp_path / "run.npz", **arrays, settings={"tr": 2})
    for name in ("run.mat", "run.npz"):
        with within_megabytes(8):
            assert_array_equal(read_grid(tmp_path / name, "ts").values, SERIES)


def test_matlab_73_reads_a_sparse_array_only_when_it_is_chosen(tmp_path):
    graph = sparse.random(7, 5, 0.4, format="csc", random_state=0)
    with matlab_73(tmp_path / "run.mat") as file:
        add_sparse(file, "graph", graph)
        add_sparse(file, "mesh", MESH)
        file.create_dataset("voxels", (10**6, 10**6), "f8", chunks=True)
    assert_array_equal(read_grid(tmp_path / "run.mat", "graph").values, graph.toarray())
    for name in ("mesh", "voxels"):
        with pytest.raises(
            InputError, match=rf"run\.mat claims .*'{name}'.*limit is 5,000,000,000"
        ):
            read_grid(tmp_path / "run.mat", name)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((10**6, 10**6), "claims .* the limit is"), ((3000, 3000), "cannot be read .* ends before")],
)
def test_a_numpy_header_that_claims_too_much(tmp_path, shape, message):
    (tmp_path / "run.npy").write_bytes(npy_claiming(shape))
    with zipfile.ZipFile(tmp_path / "run.npz", "w") as archive:
        archive.writestr("ts.npy", npy_claiming(shape))
    for name in ("run.npy", "run.npz"):
        with pytest.raises(InputError, match=f"{name} {message}"), within_megabytes(8):
            read_grid(tmp_path / name)


def test_an_array_within_the_limit_but_not_the_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "500")
    savemat(tmp_path / "graph.mat", {"graph": sparse.eye(20_000, format="csc")})
    with pytest.raises(InputError, match=r"graph\.mat claims .* need 3\.2 GB of memory"):
        read_grid(tmp_path / "graph.mat")


@pytest.mark.parametrize(
    ("array_class", "message"),
    [(6, "limit is 5,000,000,000"), (4, "limit is 5,000,000,000"), (1, "limit is 1,000,000")],
    ids=["numbers", "text", "cells"],
)
def test_a_matlab_5_array_that_claims_too_much(tmp_path, array_class, message):
    write_v5(tmp_path / "run.mat", v5_array(array_class, (10**6, 10**6), struct.pack("<II", 9, 0)))
    with pytest.raises(InputError, match=rf"run\.mat claims .* {message}"):
        read_grid(tmp_path / "run.mat")


@pytest.mark.parametrize("depth", [5, 5000])
def test_matlab_5_cells_within_cells(tmp_path, depth):
    array = v5_array(6, (1, 2), struct.pack("<II2d", 9, 16, 1.5, -2))
    for _ in range(depth):
        array = v5_array(1, (1, 1), array)
    write_v5(tmp_path / "run.mat", array)
    if depth == 5:
        assert read_grid(tmp_path / "run.mat").values.tolist() == [[1.5, -2]]
    else:
        with pytest.raises(InputError, match=r"run\.mat has .* past the limit of 32"):
            read_grid(tmp_path / "run.mat")


def test_a_matlab_5_cell_with_a_wrong_flag_does_not_crash_the_reader(tmp_path):
    numbers = struct.pack("<II2d", 9, 16, 1.5, -2)
    said_to_be_complex = v5_array(0x806, (1, 2), numbers)
    cells = v5_array(1, (1, 2), said_to_be_complex + v5_array(6, (1, 2), numbers))
    write_v5(tmp_path / "run.mat", cells)
    with pytest.raises(InputError, match=r"run\.mat cannot be read .* wrong type"):
        read_grid(tmp_path / "run.mat")


def test_matlab_73_cells_that_hold_themselves_or_multiply(tmp_path):
    with matlab_73(tmp_path / "circle.mat") as file:
        cell = file.create_dataset("x", (1, 1), h5py.ref_dtype)
        cell[0, 0] = cell.ref
    with pytest.raises(InputError, match=r"circle\.mat has .* past the limit of 32"):
        read_grid(tmp_path / "circle.mat")

    with matlab_73(tmp_path / "tree.mat") as file:
        inner = file.create_dataset("#refs#/leaf", data=SERIES)
        for name in [*(f"#refs#/{level}" for level in range(25)), "x"]:
            inner = file.create_dataset(name, data=[[inner.ref] * 4], dtype=h5py.ref_dtype)
    with pytest.raises(InputError, match=r"tree\.mat claims .* limit is 1,000,000"):
        Stack.read(tmp_path / "tree.mat", None)
