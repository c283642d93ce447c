"""Which column is an id, an index, a time or a region, and which row is whose."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphfmri
from graphfmri.data.formats.regional_files import read_grid
from graphfmri.data.study.scans.confounds import Confounds
from graphfmri.errors import InputError
from tests.cases import analyse, map_study, write_config
from tests.data.builders import load, noise, write_study, write_table, write_tsv

NAMES = list("ABCDEF")
SERIES = noise(0)
MAPS = noise(1, 12)
SHUFFLE = np.random.default_rng(0).permutation(12)
UNUSED = {"target": "unused"}


def signals(study):
    return [sample.load().signal for sample in study.stored]


@pytest.mark.parametrize("position", [0, 3, 6])
@pytest.mark.parametrize(
    "labels",
    [
        {"time": 2.0 * np.arange(40)},
        {"Time (s)": (0.72 * np.arange(40)).round(1), "TR": 0.72},
        {"Unnamed: 0": range(40), "Unnamed: 0.1": range(5, 45), "X": range(1, 41)},
        {"subject": 1001, "run": 2, "volume": range(1, 41)},
        {"participant_id": "sub-01", "condition": ["rest", "task"] * 20},
    ],
    ids=lambda labels: "+".join(labels),
)
def test_labels_are_no_regions_wherever_they_stand(tmp_path, executor, labels, position):
    frame = pd.DataFrame(SERIES, columns=NAMES)
    for name, cells in labels.items():
        frame.insert(position, name, cells)
    files = [write_tsv(tmp_path / "run.tsv", frame)]
    study = load(executor, path=write_table(tmp_path, files), call=UNUSED)
    assert study.domain.names == NAMES
    assert_allclose(study.stored[0].load().series, SERIES)
    assert all(name in study.notes[0] for name in labels)


def test_volumes_that_the_times_skip_are_censored(tmp_path, executor):
    frame = pd.DataFrame(SERIES, columns=NAMES).assign(time=2 * np.arange(40))
    path = write_table(tmp_path, [write_tsv(tmp_path / "run.tsv", frame.drop([5, 20, 21]))])
    sample = load(executor, path=path, call=UNUSED).stored[0].load()
    assert np.flatnonzero(~sample.kept).tolist() == [5, 20, 21]
    assert_allclose(sample.series[22:], SERIES[22:])
    with pytest.raises(InputError, match="goes from 38 to 0, so the volumes are not evenly"):
        read_grid(write_tsv(tmp_path / "two.tsv", frame.assign(time=frame.time % 40)))


@pytest.mark.parametrize("header", [True, False])
def test_a_trend_as_first_confound_is_removed(tmp_path, executor, header):
    confounds = np.column_stack([np.arange(40), noise(1, 40, 1), np.ones(40)])
    frame = pd.DataFrame(confounds, columns=["time", "csf", "CSF"])
    frame.to_csv(tmp_path / "c.tsv", sep="\t", index=header, header=header)
    assert len(Confounds.read(tmp_path / "c.tsv").columns) == 3
    path = write_study(tmp_path, [SERIES + confounds[:, :1]], confounds=["c.tsv"])
    study = load(executor, path=path, regions=6, denoise={"columns": "all"}, call=UNUSED)
    series = study.stored[0].load().series
    expected = SERIES - confounds @ np.linalg.lstsq(confounds, SERIES)[0]
    assert_allclose(series - series.mean(axis=0), expected, atol=1e-9)


def test_one_run_in_two_atlases_is_not_read_as_time_by_time(tmp_path, executor):
    runs = [np.cumsum(noise(seed, 50, 20 + 10 * (seed % 2)), axis=0).T for seed in range(6)]
    with pytest.raises(InputError, match="nothing says which axis is time"):
        load(executor, path=write_study(tmp_path, runs), target="group")


class TestMaps:
    def study(self, folder, executor, maps, ids, **columns):
        maps.to_csv(folder / "maps.csv", index=maps.index.name == "")
        table = write_tsv(folder / "t.tsv", {"subject": ids, "y": [0, 1] * 6, **columns})
        return load(executor, path=table, maps=folder / "maps.csv", target="y")

    @pytest.mark.parametrize("position", [0, 6])
    @pytest.mark.parametrize("heading", ["subject", "ID", "participant_id"])
    @pytest.mark.parametrize(
        ("in_table", "in_maps"),
        [
            ("{}", "{}"),
            ("10{:02}", "10{:02}.0"),
            ("sub-{:02}", "{}"),
            ("1.{}", "1.{}"),
            ("Q{}", "q{}"),
        ],
    )
    def test_rows_are_joined_by_id(self, tmp_path, executor, in_table, in_maps, heading, position):
        maps = pd.DataFrame(MAPS, columns=NAMES)
        maps.insert(position, heading, [in_maps.format(n) for n in range(1, 13)])
        ids = [in_table.format(n) for n in range(1, 13)]
        study = self.study(tmp_path, executor, maps.iloc[SHUFFLE], ids)
        assert_allclose(signals(study), MAPS)

    def test_unnamed_ids_and_ids_as_the_header(self, tmp_path, executor):
        ids = [f"p{n}" for n in range(12)]
        maps = pd.DataFrame(MAPS, ids, NAMES).iloc[SHUFFLE]
        for saved in (maps, maps.T):
            assert_allclose(
                signals(self.study(tmp_path, executor, saved.rename_axis(""), ids)), MAPS
            )

    def test_several_columns_join_and_none_is_a_region(self, tmp_path, executor):
        ids = np.arange(12) // 2
        maps = pd.DataFrame(MAPS, columns=NAMES).assign(y=[0, 1] * 6, subject=ids)
        assert_allclose(signals(self.study(tmp_path, executor, maps.iloc[SHUFFLE], ids)), MAPS)
        with pytest.raises(InputError, match="does not tell all samples apart"):
            self.study(tmp_path, executor, maps.drop(columns="y").iloc[SHUFFLE], ids)

    def test_rows_of_other_people_are_unused_and_absent_ones_named(self, tmp_path, executor):
        maps = pd.DataFrame(MAPS, columns=NAMES).assign(subject=range(1, 13))
        study = self.study(tmp_path, executor, maps, range(12))
        assert_allclose(signals(study), MAPS[:11])
        assert study.quality["left_out"][0] == "no region has data"

    def test_where_only_values_could_decide_it_asks(self, tmp_path, executor):
        maps = pd.DataFrame(MAPS, columns=NAMES)
        with pytest.raises(InputError, match="whether those numbers are ids"):
            self.study(tmp_path, executor, maps.iloc[SHUFFLE].rename_axis(""), range(100, 112))
        with pytest.raises(InputError, match="whether those numbers are ids"):
            self.study(tmp_path, executor, maps.rename_axis(""), SHUFFLE)
        with pytest.raises(InputError, match="'dx' holds only whole numbers"):
            self.study(tmp_path, executor, maps.assign(dx=[0, 1] * 6), range(12))


def test_ids_with_a_decimal_point_are_one_person_each_everywhere(tmp_path):
    ids = [f"1.{n}" for n in range(1, 25)]
    config = map_study(tmp_path, noise(0, 24), subject=ids, y=[0, 1] * 12)
    path = write_config(tmp_path, config | {"cv": {"folds": 3, "holdout": {"subject": "HERE"}}})
    path.write_text(path.read_text().replace("HERE", "[1.1, 1.20]"))
    predictions = graphfmri.run(path, jobs=1, write=False).predictions
    assert predictions.query("split == 'test'").subject.tolist() == ["1.1", "1.20"]
    config["dataset"]["where"] = {"subject": ids[:9]}
    assert analyse(config, cv={"folds": 3, "group": "subject"}).predictions.subject.nunique() == 9


def test_ids_that_two_sites_use_are_asked_about(tmp_path):
    columns = {"subject": np.arange(24) % 12, "site": np.repeat(["A", "B"], 12), "y": [0, 1] * 12}
    config = map_study(tmp_path, noise(0, 24), **columns)
    with pytest.raises(InputError, match=r"Is '0' at the site 'A' the same.*\[site, subject\]"):
        analyse(config)
    for answer, people in [(["site", "subject"], 24), (["subject"], 12)]:
        results = analyse(config, dataset=config["dataset"] | {"subject": answer})
        assert results.predictions.subject.nunique() == people
    moved = map_study(tmp_path, noise(0, 24), **columns, session=np.repeat([1, 2], 12))
    assert analyse(moved).predictions.subject.nunique() == 12


class TestPhenotypes:
    def study(self, folder, executor, people, **options):
        write_study(folder, list(noise(0, 4)))
        table = write_tsv(folder / "people.tsv", people)
        section = {"source": "files", "pattern": folder / "scan{subject}.npy", "phenotypes": table}
        return load(executor, **section, subject="id", target="y", **options)

    def test_unused_and_repeated_rows_stop_nothing(self, tmp_path, executor):
        people = {"id": [0, 1, 2, 3, 3, "none", "none"], "y": [5, 6, 7, 8, 8, 1, 2], "n": range(7)}
        assert_array_equal(self.study(tmp_path, executor, people).target, [5, 6, 7, 8])

    def test_where_chooses_among_a_persons_rows(self, tmp_path, executor):
        people = {"id": [0, 1, 2, 3] * 2, "y": range(8), "visit": [1] * 4 + [2] * 4}
        study = self.study(tmp_path, executor, people, where={"visit": 2})
        assert_array_equal(study.target, [4, 5, 6, 7])
        with pytest.raises(InputError, match="lines 2 and 6: two rows for 0 differ in `y`"):
            self.study(tmp_path, executor, people)
