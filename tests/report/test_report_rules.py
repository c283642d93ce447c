"""The small rules behind tables and figures, each with a case that it takes and one it leaves."""

import io

import numpy as np
import pandas as pd
import pytest

from graphfmri.data.brain.domain import Domain
from graphfmri.inference.metrics import METRICS
from graphfmri.report.anonymous import anonymous_config
from graphfmri.report.figures.brain_map import BrainMap, region_name
from graphfmri.report.figures.brain_views import is_in_mni
from graphfmri.report.tables import csv_format, table_formats
from graphfmri.report.text import number_formats


def one_cell(text):
    table = table_formats.Table("Caption", ["Name"], [[text]], n_labels=1)
    return table_formats.Tables("Title", [], [table])


@pytest.mark.parametrize(
    ("text", "written"),
    [("=1+1", "'=1+1"), ("@name", "'@name"), ("'=1", "''=1"), ("-0.5", "-0.5"), ("'a", "'a")],
)
def test_only_formulas_are_defused_and_every_cell_comes_back(text, written):
    csv = csv_format.as_csv(pd.DataFrame({"name": [text]}))
    cell = pd.read_csv(io.BytesIO(csv), dtype=str)["name"].item()
    assert cell == written
    assert csv_format.from_csv_cell(cell) == text


@pytest.mark.parametrize("rows_at_once", [3, 100])
def test_csv_files_are_those_of_pandas(monkeypatch, rows_at_once):
    monkeypatch.setattr(csv_format, "_ROWS_AT_ONCE", rows_at_once)
    numbers = [0.1, -0.0, np.nan, np.inf, -np.inf, 1 / 3, 250]
    frame = pd.DataFrame(
        {
            "double": numbers,
            "single": np.float32(numbers),
            "whole": range(-3, 4),
            "optional": pd.array([1, None, 2, 1, None, 3, 4], dtype="Int64"),
            "flag": np.arange(7) > 2,
            'a "b", c': ["x,y", 'say "no"', "two\nlines", "", None, "null", " é "],
            "mixed": [1, 1.0, True, None, [1, 2], "text", -np.inf],
            "day": pd.date_range("2020-01-01", periods=7),
        }
    )
    for part in (frame, frame[["double"]], frame[:0]):
        assert csv_format.as_csv(part).decode() == part.to_csv(index=False, lineterminator="\n")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numbers_of_any_size_come_back_exactly_from_csv(dtype):
    numbers = (np.random.default_rng(0).normal(size=600) * np.logspace(-35, 35, 600)).astype(dtype)
    _, *cells = csv_format.as_csv(pd.DataFrame({"x": numbers})).split()
    np.testing.assert_array_equal(np.array([float(cell) for cell in cells], dtype), numbers)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("mean_fd", "mean_fd"),
        ("_a_ #1", r"\_a\_ \#1"),
        ("[0.1, 0.2]", "[0.1, 0.2]"),
        ("[a](b)", r"[a\](b)"),
    ],
)
def test_markdown_escapes_only_what_would_be_markup(text, written):
    assert f"| {written} |" in table_formats.as_markdown(one_cell(text))


def test_latex_keeps_accents_and_spells_out_what_it_has_no_glyph_for():
    assert "é{[}U+8111{]}" in table_formats.as_latex(one_cell("é脑"))


@pytest.mark.parametrize(
    ("metric", "value", "text"),
    [
        ("accuracy", 0.81, "81.0"),
        ("pearson", -0.0001, "0.000"),
        ("rmse", 12.3456, "12.35"),
        ("rmse", 12345.6, "12346"),
        ("rmse", 1.23456e-7, "1.235e-07"),
        ("auc", np.nan, "n/a"),
    ],
)
def test_a_score_gets_the_digits_of_its_metric(metric, value, text):
    assert number_formats.number(value, METRICS[metric]) == text


def test_a_shown_config_loses_lists_of_people_but_no_other_lists():
    swept = {"dataset.where.subject": ["a", "b"], "dataset.target": ["age", "sex"]}
    assert anonymous_config(swept) == swept | {"dataset.where.subject": "2 values"}


@pytest.mark.parametrize(
    ("back", "front", "space", "fits"),
    [
        (-95, 60, None, True),
        (-40, 25, None, False),
        (-40, 25, "MNI152", True),
        (20, 180, "MNI152", False),
    ],
)
def test_the_mni_outline_is_drawn_only_around_nodes_that_fit_it(back, front, space, fits):
    coordinates = np.array([[0, back, 0], [0, front, 0], [np.nan, np.nan, np.nan]])
    assert is_in_mni(Domain(["a", "b", "c"], coordinates=coordinates, space=space)) == fits


@pytest.mark.parametrize(("mean", "centre"), [(1, 1), (0.3, 0)])
def test_a_map_is_centred_only_if_its_mean_would_swamp_it(mean, centre):
    values = mean + np.array([1.0, -1, 1, -1, 1, -1])
    brain_map = BrainMap(Domain.of_file(None, 6), values, quantity="t", subject="")
    assert brain_map.centre == centre
    np.testing.assert_allclose(brain_map.highlights, values - centre)


def test_regions_are_shown_without_their_prefix_and_numbers_get_a_noun():
    domain = Domain(["7Networks_LH_Vis_1", "3"])
    assert [region_name(domain, node) for node in (0, 1)] == ["LH Vis 1", "Region 3"]
