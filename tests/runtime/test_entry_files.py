import numpy as np
import pytest

from graphfmri.runtime.entry_files import read_entry, write_entry

MATRIX = np.arange(12.0).reshape(3, 4)
ARRAYS = {
    "rows": MATRIX,
    "columns": np.asfortranarray(MATRIX),
    "every other": MATRIX[:, ::2],
    "flags": np.array([True, False, True]),
    "number": np.array(2.5, np.float32),
    "text": np.array(["größe", ""]),
    "nothing": np.empty((0, 3), int),
}


def written(path, arrays):
    with path.open("wb") as file:
        write_entry(file, arrays)
    return path


def test_arrays_come_back_as_from_numpy_s_own_archive(tmp_path):
    np.savez(tmp_path / "archive.npz", **ARRAYS)
    loaded = read_entry(written(tmp_path / "entry", ARRAYS))
    with np.load(tmp_path / "archive.npz") as expected:
        assert list(loaded) == list(expected)
        for name, array in loaded.items():
            np.testing.assert_array_equal(array, expected[name], strict=True)
            assert array.flags.f_contiguous == expected[name].flags.f_contiguous
            assert array.flags.writeable and array.flags.aligned


def test_any_changed_byte_or_lost_end_is_noticed(tmp_path):
    path = written(tmp_path / "entry", {"flags": ARRAYS["flags"], "number": ARRAYS["number"]})
    whole = path.read_bytes()
    for position in range(len(whole)):
        changed = bytearray(whole)
        changed[position] ^= 1
        for damaged in (changed, whole[:position]):
            path.write_bytes(damaged)
            assert read_entry(path) is None


def test_python_objects_are_refused(tmp_path):
    with pytest.raises(TypeError, match="Python objects"):
        written(tmp_path / "entry", {"objects": np.array([{}])})


def test_keeping_a_small_array_does_not_keep_the_large_one_beside_it(tmp_path):
    path = written(tmp_path / "entry", {"series": np.ones(100_000), "regions": np.arange(5)})
    owner = read_entry(path)["regions"]
    while owner.base is not None:
        owner = owner.base
    assert owner.nbytes < 1000
