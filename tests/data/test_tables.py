"""Tables of samples: however they were saved, and what their columns select and predict."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from graphfmri.data.table.columns import as_labels, as_numbers, find_column, matches
from graphfmri.errors import InputError
from tests.data.builders import load, noise, write_study, write_table, write_tsv

CLEAN = "file,subject,score\nscan0.npy,007,1.5\nscan1.npy,008,-2.25\nscan2.npy,009,3\n"
GERMAN = "file;subject;score\nscan0.npy;007;1,5\nscan1.npy;008;-2,25\nscan2.npy;009;3\n"


def maps(count):
    return list(noise(0, count))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        "\ufeff" + GERMAN.replace("\n", "\r\n"),
        "sep=;\n" + GERMAN,
        "Pain study, 2024;;\n;;\n" + GERMAN.replace("\nscan1", "\n;;\nscan1") + ";;\n\n",
        "Exported:,today\n" + CLEAN,
        GERMAN.replace(";", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , ").replace("\n", ",\n"),
        CLEAN.replace("file,subject,score", "File,Participant ID,SCORE"),
        CLEAN.replace("scan", ".\\scan"),
    ],
)
def test_a_table_saved_another_way_gives_the_clean_result(tmp_path, executor, text):
    write_study(tmp_path, maps(3))
    (tmp_path / "saved.csv").write_bytes(text.encode())
    study = load(executor, path=tmp_path / "saved.csv", target="score")
    assert study.subjects.tolist() == ["007", "008", "009"]
    assert study.target.tolist() == [1.5, -2.25, 3]
    assert_array_equal([sample.load().signal for sample in study.stored], maps(3))


def test_an_excel_workbook_with_a_title(tmp_path, executor):
    write_study(tmp_path, maps(3))
    rows = [["My study", None, None], [None] * 3, ["file", "subject", "score"]]
    rows += [[f"scan{n}.npy", 101 + n, n / 4] for n in range(3)]
    pd.DataFrame(rows).to_excel(tmp_path / "samples.xlsx", header=False, index=False)
    study = load(executor, path=tmp_path / "samples.xlsx", target="score")
    assert study.subjects.tolist() == ["101", "102", "103"]
    assert study.target.tolist() == [0, 0.25, 0.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1.5", "1,5").encode(), "line 2: 4 cells under a header of 3"),
        (CLEAN.replace("-2.25", "?").encode(), r"line 3: `score` is '\?'"),
        (CLEAN.replace("1.5", '"1,234"').encode(), "line 2: '1,234' is ambiguous"),
        (GERMAN.replace("1,5", "12 34,5").encode(), "line 2: `score` is '12 34,5'"),
        (CLEAN.replace("008", "").encode(), "line 3: `subject` is empty"),
        (CLEAN.replace("subject", "person").encode(), "name it as `dataset.subject`"),
        (CLEAN.replace("score", "scores").encode(), "Did you mean 'scores'"),
        (CLEAN.replace("score", "Subject").encode(), "two columns are named"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        (b"", "has no rows"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_place(tmp_path, executor, content, message):
    write_study(tmp_path, maps(3))
    (tmp_path / "saved.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"saved\.csv.*{message}"):
        load(executor, path=tmp_path / "saved.csv", target="score")


def test_spellings_of_one_person_or_class_are_one(tmp_path, executor):
    subjects = ["007", "sub-007", "101.0", "101", "NA", "NA"]
    groups = ["Rest", "film", "rest ", "FILM", "rest", "film"]
    study = load(
        executor,
        path=write_study(tmp_path, maps(6), subject=subjects, group=groups),
        target="group",
    )
    assert study.subjects.tolist() == ["007", "007", "101.0", "101.0", "NA", "NA"]
    assert study.classes == ["film", "Rest"]
    assert study.target.tolist() == [1, 0, 1, 0, 1, 0]


def test_rows_without_a_target_are_left_out_counted_and_not_read(tmp_path, executor):
    path = write_study(tmp_path, maps(6), group=["a", "n/a", "", "NA", "-9999", "b"])
    (tmp_path / "scan1.npy").unlink()
    study = load(executor, path=path, target="group")
    assert study.positions.tolist() == [0, 5]
    assert (study.quality["left_out"] == "no value for `group`").sum() == 4
    assert "Left out 4 samples" in study.notes[0]


def test_where_sets_the_positions_and_refuses_a_misspelt_value(tmp_path, executor):
    path = write_study(tmp_path, maps(4), site=["Essen", "Bochum", "Bochum", "bochum"])
    study = load(executor, path=path, target="group", where={"SITE": "BOCHUM"})
    assert (study.subjects.tolist(), study.positions.tolist()) == (["p1", "p2", "p3"], [0, 1, 2])
    with pytest.raises(InputError, match="Did you mean 'Essen'"):
        load(executor, path=path, target="group", where={"site": ["Bochum", "Esen"]})


def test_the_problem_is_inferred_and_the_positive_class_comes_last(tmp_path, executor):
    path = write_study(tmp_path, maps(4), dx=[1, 2, "1.0", 2], level=[10, 9, 2, 2])
    assert load(executor, path=path, target="dx").classes == ["1", "2"]
    flipped = load(executor, path=path, target="dx", positive=1)
    assert (flipped.classes, flipped.target.tolist()) == (["2", "1"], [1, 0, 1, 0])
    assert load(executor, path=path, target="level").classes is None
    assert load(executor, path=path, target="level", problem="classification").classes == [
        "2",
        "9",
        "10",
    ]


@pytest.mark.parametrize("column", [None, ["a", "n/a", "b"], ["a", "a", "a"]])
def test_an_optional_target_that_cannot_be_scored_drops_no_row(tmp_path, executor, column):
    path = write_study(tmp_path, maps(3), **({"label": column} if column else {}))
    study = load(executor, path=path, target="label", call={"target": "optional"})
    assert study.target is None
    assert len(study.stored) == 3
    assert ("label" in study.table) == (column is not None)


def test_the_same_data_twice_is_an_error_unless_nothing_is_predicted(tmp_path, executor):
    write_study(tmp_path, [noise(0), noise(1)])
    np.savetxt(tmp_path / "copy.txt", noise(0).T)
    path = write_table(tmp_path, ["scan0.npy", "scan1.npy", "copy.txt", "scan1.npy"])
    with pytest.raises(InputError) as raised:
        load(executor, path=path, target="group", regions=6)
    first, second = raised.value.problems
    assert "line 2" in first and "line 4" in first and "leak" in first
    assert "line 3" in second and "line 5" in second
    study = load(executor, path=path, regions=6, call={"target": "unused"})
    assert "counts twice" in study.notes[-1]


def test_all_problems_are_reported_in_one_pass(tmp_path, executor):
    path = write_study(
        tmp_path, [*map(noise, range(4)), noise(4, n_regions=5)], tr=[2, 2, 2, 2000, 2]
    )
    (tmp_path / "scan0.npy").unlink()
    (tmp_path / "scan1.npy").write_bytes((tmp_path / "scan1.npy").read_bytes()[:200])
    with pytest.raises(InputError) as raised:
        load(executor, path=path, target="grup", regions=6)
    for expected in (
        "'group'",
        "scan0.npy does not exist",
        "scan1.npy cannot",
        "'2000'",
        "has 5 regions",
    ):
        assert sum(expected in problem for problem in raised.value.problems) == 1


class TestMaps:
    def study(self, tmp_path, executor, matrix):
        table = write_tsv(tmp_path / "t.tsv", {"subject": ["a", "b", "c"], "y": [1, 2, 4]})
        return load(executor, path=table, maps=write_tsv(tmp_path / "m.tsv", matrix), target="y")

    @pytest.mark.parametrize("transposed", [False, True])
    def test_a_region_without_data_stays_missing(self, tmp_path, executor, transposed):
        values = noise(0, 3)
        values[1, 2] = np.nan
        study = self.study(tmp_path, executor, values.T if transposed else values)
        assert_array_equal([sample.load().signal for sample in study.stored], values)
        assert study.quality["missing_regions"].tolist() == [0, 1, 0]

    def test_only_a_region_that_every_sample_lacks_is_named(self, tmp_path, executor):
        values = noise(0, 3)
        values[1, 0] = np.nan
        values[:, 2] = np.nan
        columns = {f"area_{letter}": values[:, n] for n, letter in enumerate("uvwxyz")}
        study = self.study(tmp_path, executor, columns)
        assert "No sample has a signal in 'area_w'." in study.notes

    @pytest.mark.parametrize(
        ("matrix", "message"),
        [
            (noise(0, 4), "4 rows of 6 values"),
            (noise(0, 2)[[0, 1, 0]], "line 2 and .*line 4 hold the same data"),
            (
                {"r1": [0.1, 0.2, 0.4], "r2": [0.5, 0.1, 0.3], "y": [1, 1, 4]},
                "`y` in another order",
            ),
            ({"id": list("xyz"), "r1": [0.1, 0.2, 0.4], "r2": [0.5, 0.1, 0.3]}, "none of its ids"),
        ],
    )
    def test_maps_that_do_not_fit_the_table(self, tmp_path, executor, matrix, message):
        with pytest.raises(InputError, match=message):
            self.study(tmp_path, executor, matrix)


def test_column_helpers():
    values = pd.Series(["sub-007", " Rest", "1.0", None, "70"], dtype=object)
    assert matches(values, ["007", "rest", "1"]).tolist() == [True, True, True, False, False]
    assert_array_equal(as_numbers(["1e3", None, "n/a", "-.5"]), [1000, np.nan, np.nan, -0.5])
    assert as_numbers(["1", "one"]) is None
    codes, names = as_labels(["run10", None, "Run2", "run2"])
    assert (codes.tolist(), names) == ([1, -1, 0, 0], ["Run2", "run10"])
    assert find_column(pd.DataFrame(columns=["Mean FD"]), "mean_fd", "covariates") == "Mean FD"
