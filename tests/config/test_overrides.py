"""The values that `--over` lists."""

import pytest

from graphfmri.config.overrides import parse_assignment


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a,b", ["a", "b"]),
        ("[a,b]", ["a", "b"]),
        ("[a],[b]", [["a"], ["b"]]),
        ("[], [a, b]", [[], ["a", "b"]]),
        ("[[a],[b]]", [["a"], ["b"]]),
        ("[a],b", [["a"], "b"]),
    ],
)
def test_values_may_be_lists(text, values):
    assert parse_assignment(f"k={text}", "--over") == ("k", values)
