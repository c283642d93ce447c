"""Reading a file's tail in one call must give what reading every cell gives."""

import numpy as np
import pytest

from graphfmri.data.formats import text_matrices
from graphfmri.data.formats.plain_tails import read_head_and_tail
from graphfmri.errors import InputError

N_ROWS = 30
HEADS = [
    [],
    [["V1", "MT", "PCC", "S1"]],
    [["#10", "#11", "#12", "#49"]],
    [["10", "11", "12", "49"]],
    [["time", "a", "b", "c"]],
    [["subject", "a", "b", "c"]],
    [["a", "b", "c"]],
    [["Run 1"], [""], ["a", "b", "c", "d"]],
    [["# made by a tool"], ['"a"', '"b"', '"c"', '"d']],
]
NOTATIONS = ["{:.6f}", "{:.18e}", "{:.3f}", "{:.0f}", "{:g}"]
ODD_CELLS = [
    "n/a",
    "",
    "-9999",
    "nan",
    "1,5",
    ".5",
    "+1",
    "1e999",
    "true",
    "1 2",
    "[1]",
    "007",
    "²",
]


def random_text(random):
    values = random.normal(size=(N_ROWS, 4)) * random.choice([1, 1, 100])
    if random.random() < 0.15:
        values[:, 0] = np.arange(N_ROWS) * random.choice([1, 0.72])
    elif random.random() < 0.15:
        values = 1 + np.abs(values) % 8  # with three decimals, these could be thousands
    notation = random.choice(NOTATIONS)
    rows = [[notation.format(value) for value in row] for row in values]
    for _ in range(random.poisson(0.4)):
        row = rows[random.choice([0, 3, 4, 5, 17, N_ROWS - 1])]
        row[random.integers(4)] = random.choice(ODD_CELLS)
    if random.random() < 0.15:
        odd_rows = [[""], ["1.5"] * 3, ["1.5"] * 5, ["# pause"], ["mean", "0.1", "0.2", "0.3"]]
        rows.insert(random.choice([1, 5, 20, N_ROWS]), odd_rows[random.integers(len(odd_rows))])
    delimiter = random.choice(["\t", ",", ";", " "])
    lines = [delimiter.join(row) for row in HEADS[random.integers(len(HEADS))] + rows]
    return random.choice(["\n", "\r\n"]).join(lines) + random.choice(["", "\n", "\n\n"])


def outcome(path):
    try:
        grid = text_matrices.read_text_grid(path)
    except InputError as error:
        return str(error)
    return vars(grid) | {"values": grid.values + 0.0}  # JSON has no −0 among whole numbers


def test_untidy_files_give_the_same_grid_or_message_either_way(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    paths = [tmp_path / f"{number}.txt" for number in range(600)]
    for path in paths:
        path.write_bytes(random_text(random).encode())
    quick = [outcome(path) for path in paths]
    monkeypatch.setattr(text_matrices, "read_head_and_tail", lambda path: None)
    for path, found in zip(paths, quick, strict=True):
        np.testing.assert_equal(found, outcome(path), err_msg=path.read_text())


@pytest.mark.parametrize("delimiter", ["\t", ",", " "])
def test_a_plain_file_is_read_to_the_last_digit_without_its_cells(tmp_path, monkeypatch, delimiter):
    values = np.random.default_rng(0).normal(size=(N_ROWS, 5)) * np.logspace(-200, 200, 5)
    np.savetxt(tmp_path / "scan.txt", values, delimiter=delimiter)
    assert len(read_head_and_tail(tmp_path / "scan.txt").tail) == N_ROWS - 6
    monkeypatch.delattr(text_matrices, "read_rows")
    np.testing.assert_array_equal(
        text_matrices.read_text_grid(tmp_path / "scan.txt").values, values
    )
