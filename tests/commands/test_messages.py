"""One cause is reported once, before the work, with advice that can be followed."""

import re
from pathlib import Path

import pytest

import graphfmri
from graphfmri import InputError
from graphfmri.config.sections import SECTIONS, option_names
from tests.cases import analyse, coupled_series, map_study, series_study
from tests.data.builders import noise, write_study


def test_one_wrong_axis_is_one_message(tmp_path):
    config = series_study(tmp_path, [noise(seed, 40 + seed) for seed in range(30)])
    config["dataset"]["regions"] = 7
    with pytest.raises(InputError) as raised:
        analyse(config)
    (problem,) = raised.value.problems
    assert re.search(
        r"scan0.npy\) has 6 regions.* 30 have this problem.*scan1.npy.*scan3.npy.$", problem
    )


def test_advice_on_a_graphs_data_names_its_own_key(tmp_path):
    rest = {"source": "table", "path": write_study(tmp_path / "rest", coupled_series(2))}
    config = map_study(tmp_path, noise(0, 20, 8), y=[0, 1] * 10)
    with pytest.raises(InputError, match=r"Set `graph\.data\.regions`"):
        analyse(config, graph={"data": rest}, features="sgwt")


def test_every_key_that_a_message_names_exists():
    sources = Path(graphfmri.__file__).parent.rglob("*.py")
    text = " ".join(path.read_text(encoding="utf-8") for path in sources)
    named = set(re.findall(rf"`({'|'.join(SECTIONS)})\.([a-z_]+)[`:]", text))
    assert len(named) > 20
    assert [(section, key) for section, key in named if key not in option_names(section)] == []


@pytest.mark.parametrize("out", ["samples.tsv", "samples.tsv/results", "x" * 300, "loop", "."])
def test_a_bad_out_is_refused_before_the_work(tmp_path, monkeypatch, out):
    config = series_study(tmp_path)
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    config["dataset"]["path"] = tmp_path / "folds.csv"
    (tmp_path / "folds.csv").write_bytes((tmp_path / "samples.tsv").read_bytes())
    monkeypatch.setattr("graphfmri.commands.run.validate_plan", None)
    with pytest.raises(InputError, match="Choose another --out"):
        graphfmri.run(config, out=tmp_path / out, jobs=1)
