"""Decimal marks, thousands separators, comments and missing values, in tables and matrices."""

import csv

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from graphfmri.data.formats.regional_files import read_grid
from graphfmri.data.table.columns import as_numbers, find_column
from graphfmri.data.table.numerals import looks_like_a_number
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError
from tests.cases import analyse, map_study
from tests.data.builders import noise

NAMES = ["V1", "V2", "PCC", "insula"]


def write_cells(path, rows, delimiter):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def as_table(path):
    table = read_table(path, NAMES)
    columns = [as_numbers(table[find_column(table, name, "test")]) for name in table]
    if any(column is None for column in columns):
        raise InputError("a column is not of numbers")
    return np.column_stack(columns)


def as_matrix(path):
    return read_grid(path).values


def unless_refused(reader, path):
    try:
        return reader(path)
    except InputError:
        return None


def spelt(value, decimals, decimal_mark, separator):
    marks = str.maketrans({".": decimal_mark, ",": separator})
    return f"{value:,.{decimals}f}".translate(marks)


def test_the_same_cells_give_the_same_numbers_as_a_table_and_as_a_matrix(tmp_path):
    random = np.random.default_rng(0)
    notations = [(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\xa0")]
    n_read = 0
    for _ in range(400):
        decimal_mark, separator = notations[random.integers(len(notations))]
        delimiter = random.choice(["\t", ";", ","] if decimal_mark == "." else ["\t", ";"])
        decimals = random.integers(0, 5)
        sizes = 10 ** random.uniform(2, random.uniform(3.5, 8), (30, 4))
        values = (sizes * random.choice([1, 1, -1], sizes.shape)).round(decimals)
        cells = [
            [spelt(value, decimals, decimal_mark, separator) for value in row] for row in values
        ]
        row, column = random.integers(values.shape)
        cells[row][column] = random.choice(["n/a", "NA", "NaN", "", ".", "#DIV/0!", "-9999"])
        values[row, column] = np.nan
        rows = [NAMES, *cells]
        if random.random() < 0.5:
            rows.insert(random.integers(len(rows)), ["# checked by AB", "twice"])
        path = write_cells(tmp_path / "cells.txt", rows, delimiter)

        table = unless_refused(as_table, path)
        matrix = unless_refused(as_matrix, path)
        if table is None or matrix is None:
            assert table is None and matrix is None
            assert separator and not decimals  # which alone leaves the mark's meaning open
        else:
            assert_array_equal(table, matrix)
            assert_allclose(matrix, values, rtol=1e-15)
            n_read += 1
    assert n_read > 350


@pytest.mark.parametrize("reader", [as_table, as_matrix])
@pytest.mark.parametrize(
    ("delimiter", "cells", "beside", "expected"),
    [
        ("\t", ["987", "12,345", "1,234,567"], "7", [987, 12345, 1234567]),
        (",", ["987", "12,345", "1,050"], "0.5", [987, 12345, 1050]),
        (";", ["987", "12.345", "1.050"], "1.234,5", [987, 12345, 1050]),
        (";", ["987", "12 345", "1 050,5"], "7", [987, 12345, 1050.5]),
        (";", ["987", "12,345", "1,050"], "0,5", [987, 12.345, 1.05]),
        (";", ["3", "12,345", "1,050"], "7", [3, 12.345, 1.05]),
        ("\t", ["3", "12.345", "1.050"], "7", [3, 12.345, 1.05]),
        (",", ["987", "12.345", "1.050"], "7", [987, 12.345, 1.05]),
        (" ", ["987,5", "612,345", "1,050"], "613,456", [987.5, 612.345, 1.05]),
        ("\t", ["987", "12,345", "1,050"], "7", "ambiguous"),
        ("\t", ["987", "12.345", "1.050"], "7", "ambiguous"),
        (";", ["987", "12,345", "1,050"], "7", "ambiguous"),
        (";", ["987", "12.345", "1.050"], "0,5", "ambiguous"),
        (" ", ["612,345", "612,346", "612,344"], "613,456", "ambiguous"),
        ("\t", ["11.5", "12,5", "9.25"], "7", "both commas and points"),
    ],
)
def test_a_mark_is_read_where_the_file_settles_it(
    tmp_path, reader, delimiter, cells, beside, expected
):
    rows = [NAMES[:2], *([cell, beside] for cell in cells)]
    path = write_cells(tmp_path / "cells.txt", rows, delimiter)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=rf"cells\.txt, line \d: '.*{expected}"):
            reader(path)
    else:
        assert reader(path)[:, 0].tolist() == expected


def test_a_header_of_region_numbers_casts_no_doubt_on_three_decimals(tmp_path):
    values = np.random.default_rng(0).uniform(400, 900, (8, 120)).round(3)
    header = "\t".join(map(str, range(1, 121)))
    np.savetxt(tmp_path / "run.tsv", values, "%.3f", "\t", header=header, comments="")
    assert_array_equal(as_matrix(tmp_path / "run.tsv"), values)


def test_a_workbooks_numbers_are_never_in_doubt(tmp_path):
    book = openpyxl.Workbook()
    for row in [NAMES[:2], [987, "2,5"], [12.345, "3,5"], [1.125, 4]]:
        book.active.append(row)
    book.save(tmp_path / "cells.xlsx")
    for reader in (as_table, as_matrix):
        assert reader(tmp_path / "cells.xlsx").tolist() == [[987, 2.5], [12.345, 3.5], [1.125, 4]]


def test_ids_with_separators_or_hashes_keep_their_rows(tmp_path):
    ids = ["1,001", "#12", "1,003", "A7"]
    rows = [["subject", *NAMES[:2]], *([name, 9 - n, 3 * n] for n, name in enumerate(ids))]
    path = write_cells(tmp_path / "cells.tsv", rows, "\t")
    table = read_table(path)
    assert table[find_column(table, "subject", "test")].tolist() == ids
    assert read_grid(path).row_names == ids


@pytest.mark.parametrize("delimiter", [" ", ","])
def test_numpys_commented_header_names_the_columns(tmp_path, delimiter):
    values = np.random.default_rng(0).normal(size=(5, 4))
    np.savetxt(tmp_path / "cells.txt", values, delimiter=delimiter, header=delimiter.join(NAMES))
    assert list(read_table(tmp_path / "cells.txt")) == NAMES
    assert_array_equal(as_table(tmp_path / "cells.txt"), values)
    assert read_grid(tmp_path / "cells.txt").column_names == NAMES


def test_names_with_underscores_are_no_numbers(tmp_path):
    rows = [["2_1", "1_3", "2_3"], [5, 80, 2], [71, 3, 40]]
    grid = read_grid(write_cells(tmp_path / "edges.csv", rows, ","))
    assert grid.column_names == rows[0]
    assert grid.values.tolist() == rows[1:]


def test_what_a_person_would_read_as_a_number():
    quantities = ["12", "12,5", "1 234", "12 y", "45yrs.", "<5", "≥ 90", "89+", "25%", "$1,200"]
    assert all(map(looks_like_a_number, [*quantities, "24.1 kg/m²", "-1.5e3", "(3.2)", "3.2-"]))
    assert not any(map(looks_like_a_number, ["site1", "22-25", "2024-03-01", "left", "", "1_2"]))


def test_a_column_without_a_heading_can_be_kept(tmp_path):
    (tmp_path / "pandas.csv").write_text(",name\n1,PCC\n0,V1\n")
    (tmp_path / "r.csv").write_text("name\n2,PCC\n1,V1\n".replace(",", " "))
    assert list(read_table(tmp_path / "pandas.csv")) == ["name"]
    assert read_table(tmp_path / "pandas.csv", unnamed="n")["n"].tolist() == ["1", "0"]
    assert read_table(tmp_path / "r.csv", ["name"], unnamed="n")["n"].tolist() == ["2", "1"]


@pytest.mark.parametrize(
    ("last_rows", "n_rows"),
    [
        ([["Total", 64, "7.5"]], 4),
        ([["Mean", 16, "1.9"], ["SD", 11, "1.5"]], 4),
        ([["sum", 41, "0.5"]], 5),
    ],
)
def test_rows_that_sum_up_the_others_are_no_data(tmp_path, last_rows, n_rows):
    rows = [["name", "V1", "V2"], ["a", 30, 0.25], ["b", 4, 3.5], ["c", 19, 1], ["d", 11, 2.75]]
    path = write_cells(tmp_path / "cells.csv", rows + last_rows, ",")
    assert len(read_table(path)) == len(as_matrix(path)) == n_rows


def test_a_single_column_keeps_the_spaces_in_its_cells(tmp_path):
    names = ["Left Inferior Frontal Gyrus", "Right Inferior Frontal Gyrus", "Brainstem"]
    (tmp_path / "regions.tsv").write_text("\n".join(["name", *names]))
    assert read_table(tmp_path / "regions.tsv", ["name"])["name"].tolist() == names


class TestConnectomes:
    UPPER = np.triu(np.random.default_rng(0).choice([640, 1205, 23_480], (6, 6)), 1)
    COUNTS = UPPER + UPPER.T

    def predictions(self, folder, name):
        config = map_study(folder, noise(0, 12), y=[0, 1] * 6)
        graph = {"method": "file", "path": str(folder / name)}
        return analyse(config, features="sgwt", graph=graph, cv={"folds": 3}).predictions

    def test_thousands_are_read_or_asked_about(self, tmp_path):
        write_cells(tmp_path / "a.tsv", [[f"{n:,}" for n in row] for row in self.COUNTS], "\t")
        with pytest.raises(InputError, match=r"a\.tsv, line \d: '\d+,\d+' is ambiguous"):
            self.predictions(tmp_path, "a.tsv")
        write_cells(tmp_path / "b.tsv", [[f"{n:,.1f}" for n in row] for row in self.COUNTS], "\t")
        assert_array_equal(as_matrix(tmp_path / "b.tsv"), self.COUNTS)

    def test_a_file_without_an_extension_is_text(self, tmp_path):
        np.save(tmp_path / "counts.npy", self.COUNTS)
        for name in ("fdt_network_matrix", "counts_0.25"):
            np.savetxt(tmp_path / name, self.COUNTS, "%d ")
            assert_array_equal(as_matrix(tmp_path / name), self.COUNTS)
        expected = self.predictions(tmp_path, "counts.npy")
        assert self.predictions(tmp_path, "fdt_network_matrix").equals(expected)


@pytest.mark.parametrize("cell", ["²", "½", "1_2"])
def test_what_only_a_lenient_parser_takes_for_a_number_is_refused(tmp_path, cell):
    path = tmp_path / "scan.tsv"
    path.write_text("0.5\t1.5\t2.5\n" * 4 + f"0.25\t{cell}\t0.75\n" + "0.1\t0.2\t0.3\n" * 4)
    with pytest.raises(InputError, match=f"line 5: '{cell}' is not a number"):
        read_grid(path)
