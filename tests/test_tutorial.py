"""The tutorial shows what its commands really print. `python -m benchmarks.tutorial` updates it."""

import re

import pytest

from benchmarks import tutorial

DECIMAL = r"[-+]?\d+\.\d+"
ABOUT_THE_MACHINE = re.compile(r"^(Memory|Disk|Time): .*|\d+ MB", re.MULTILINE)


def words_and_decimals(page):
    text = ABOUT_THE_MACHINE.sub("", page)
    return re.sub(DECIMAL, "", text).split(), [float(each) for each in re.findall(DECIMAL, text)]


def test_the_tutorial_can_be_followed_and_prints_what_it_shows(real_data, tmp_path):
    page = tutorial.PAGE.read_text(encoding="utf-8")
    shown_words, shown_decimals = words_and_decimals(page)
    words, decimals = words_and_decimals(tutorial.followed(page, tmp_path))
    assert words == shown_words
    assert decimals == pytest.approx(shown_decimals, abs=0.011)  # for the last digit
    for figures in tutorial.FIGURES.values():
        assert all((tmp_path / figure).is_file() for figure in figures)
