"""The comparison of frozen outputs notices what it should, and nothing else."""

import pytest

from benchmarks import frozen_cases
from benchmarks.frozen_outputs import differences, freeze, outputs_of, read_frozen

FROZEN = {"scores.csv": "metric,value\nauc,0.75\n", "table.md": "The AUC is 0.750.\n"}


def test_a_case_gives_the_same_outputs_in_another_folder(tmp_path):
    freeze(outputs_of(frozen_cases.surfaces), tmp_path / "frozen")
    frozen = read_frozen(tmp_path / "frozen")
    assert "cross-validation" in frozen["results/study/report.html"]
    assert not list(differences(frozen, outputs_of(frozen_cases.surfaces)))


def test_a_change_in_the_last_digits_is_no_difference():
    rounded = FROZEN | {"scores.csv": "metric,value\nauc,0.7500000000001\n"}
    assert not list(differences(FROZEN, rounded))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("scores.csv", "metric,value\nauc,0.75000001\n"),
        ("scores.csv", "metric,value\nauc,\n"),
        ("scores.csv", "metric,value\nppv,0.75\n"),
        ("scores.csv", "metric,value\n"),
        ("table.md", "The AUC was 0.750.\n"),
        ("table.md", "The AUC is 0.75.\n"),
        ("sites.csv", ""),
    ],
)
def test_any_other_change_is_told_with_its_file(name, text):
    (difference,) = differences(FROZEN, FROZEN | {name: text})
    assert name in difference
