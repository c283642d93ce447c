"""A person's conditions get the same blocks."""

import numpy as np
import pytest
from scipy.signal import detrend

import graphfmri
from graphfmri import InputError
from graphfmri.numerics.series.blocks import matched_blocks
from tests.data.builders import load, noise, write_study, write_tsv


def whole(*sizes):
    """Return the masks of blocks of these sizes, in which nothing is censored."""
    return [np.ones(size, bool) for size in sizes]


@pytest.mark.parametrize("seed", range(30))
def test_pieces_are_equally_many_pair_up_in_usable_length_and_never_overlap(seed):
    random = np.random.default_rng(seed)

    def censored_blocks():
        """Return the masks of 1 to 8 blocks, each with at least one usable volume."""
        sizes = random.integers(0, 90, random.integers(1, 9))
        return [np.append(random.random(size) > 0.2, True) for size in sizes]

    samples = [censored_blocks() for _ in range(3)]
    sizes = []
    for blocks, pieces in zip(samples, matched_blocks(samples), strict=True):
        sizes.append([blocks[index][start:stop].sum() for index, start, stop in pieces])
        volumes = [
            (index, volume) for index, start, stop in pieces for volume in range(start, stop)
        ]
        assert len(set(volumes)) == len(volumes)
    assert sizes[0] == sizes[1] == sizes[2]
    assert min(sizes[0]) > 0


def test_blocks_are_taken_from_all_over_the_run_and_the_longest_first():
    many, _ = matched_blocks([whole(10, 6, 6, 10, 10, 6, 10, 10), whole(10, 10, 10, 10)])
    assert many == [(0, 0, 10), (3, 0, 10), (4, 0, 10), (6, 0, 10)]


def test_one_long_block_is_divided_with_gaps_and_not_thrown_away():
    short, long = matched_blocks([whole(10, 10, 10, 10), whole(200)])
    assert len(short) == 4
    assert long == [(0, start, start + 10) for start in (0, 52, 104, 156)]


@pytest.mark.parametrize(
    ("length", "volumes"), [("match", [20, 20]), ("shortest", [20, 20]), ("keep", [20, 60])]
)
def test_each_piece_is_detrended_on_its_own(tmp_path, executor, length, volumes):
    events = {"onset": [0, 10, 40, 50], "duration": [10, 30] * 2, "trial_type": ["a", "b"] * 2}
    write_tsv(tmp_path / "scan0_events.tsv", events)
    path = write_study(tmp_path, [noise(0, 80)], events=["scan0_events.tsv"])
    study = load(executor, path=path, tr=1, regions=6, events={"lag": 0}, length=length)
    assert study.volumes.tolist() == volumes
    size = volumes[1] // 2
    expected = [detrend(noise(0, 80)[start : start + size], axis=0) for start in (10, 50)]
    np.testing.assert_allclose(study.stored[1].load().series, np.vstack(expected), atol=1e-12)


def test_combined_runs_are_matched_too(tmp_path, executor):
    runs = [noise(0, 30), noise(1, 30), noise(2, 100)]
    path = write_study(tmp_path, runs, subject=["x"] * 3, group=list("aab"))
    study = load(executor, path=path, regions=6, target="group", combine="subject")
    assert [(sample.volumes, sample.joins) for sample in study.samples] == [(60, 1), (60, 1)]


def test_a_block_that_the_runs_end_cut_short_is_not_matched():
    assert matched_blocks([whole(30, 30, 3), whole(30, 30)]) == [[(0, 0, 30), (1, 0, 30)]] * 2


def test_blocks_too_short_for_any_graph_are_refused(tmp_path):
    write_tsv(
        tmp_path / "events.tsv", {"onset": [0, 30], "duration": [30, 2], "trial_type": list("ab")}
    )
    path = write_study(tmp_path, [noise(seed) for seed in range(4)], events=["events.tsv"] * 4)
    dataset = {"source": "table", "path": path, "tr": 1, "regions": 6, "events": {"lag": 0}}
    with pytest.raises(InputError, match="every graph would be empty"):
        graphfmri.check({"dataset": dataset, "features": "direct", "model": "ridge"}, jobs=1)
