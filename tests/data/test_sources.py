"""Downloads and simulators."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import MappingProxyType

import nilearn.datasets
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from graphfmri.data.sources import abide, neurovault, song
from graphfmri.data.sources.registry import SOURCES
from graphfmri.errors import RunError
from tests.data.builders import (
    load,
    noise,
    paint,
    slab_labels,
    write_adhd,
    write_development,
    write_image,
    write_json,
    write_neurovault,
)

LABELS = slab_labels(6)


@pytest.fixture
def server(tmp_path):
    """Yield the address at which the folder `served` can be downloaded."""
    httpd = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    )
    threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{httpd.server_port}/"
    httpd.shutdown()
    httpd.server_close()


@pytest.mark.parametrize(
    "section",
    [
        {"source": "table", "path": "a.tsv", "denoise": {"columns": "csf"}, "length": 100},
        {"source": "files", "pattern": "{subject}/a.npy", "events": {}},
        {"source": "bids", "path": "xcpd", "where": {"run": 1}},
        {"source": "neurovault", "collection": 1964},
        *({"source": name} for name in ("song", "abide", "adhd", "development_fmri")),
        *({"source": name} for name in ("simulated_blocks", "simulated_smooth")),
    ],
)
def test_options_survive_json(section):
    source = SOURCES[section["source"]]
    options = source.model_validate(section)
    assert source.model_validate(options.model_dump(mode="json")) == options


def test_song_is_downloaded_verified_and_then_read_in_place(
    tmp_path, data, executor, server, monkeypatch
):
    (tmp_path / "served/sub-001").mkdir(parents=True)
    lines = []
    for seed, name in enumerate(["sub-001/rest1.mat", "sub-001/sitcomep2.mat"]):
        savemat(tmp_path / "served" / name, {"ts": noise(seed)})
        checksum = hashlib.sha256((tmp_path / "served" / name).read_bytes()).hexdigest()
        lines.append(f"{name} sha256:{checksum}")
    (tmp_path / "checksums.txt").write_text("\n".join(lines))
    monkeypatch.setattr(song, "CHECKSUMS", tmp_path / "checksums.txt")
    monkeypatch.setattr(song, "BASE_URL", server)
    assert load(executor, source="song").table["condition"].tolist() == ["rest", "movie"]

    (tmp_path / "served/sub-001/rest1.mat").write_bytes(b"something else")
    assert_array_equal(load(executor, source="song").stored[0].load().series, noise(0))
    (data / "song/sub-001/rest1.mat").unlink()
    with pytest.raises(RunError, match=r"rest1\.mat.*SHA256"):
        load(executor, source="song")


def test_real_song(real_data, executor):
    study = load(executor, source="song", where={"subject": ["001", "002"]})
    assert study.classes == ["movie", "rest"]
    assert (study.volumes.tolist(), len(study.domain.names)) == ([600] * 4, 200)
    regions = pd.read_table(real_data / "atlases/schaefer200_regions.tsv")
    assert study.domain.names == regions["name"].tolist()
    assert study.domain.networks == regions["network"].tolist()


def test_real_abide(real_data, executor):
    study = load(executor, source="abide", where={"SITE_ID": ["NYU", "USM"]})
    assert (len(study.stored), len(study.domain.names), study.classes) == (239, 111, ["2", "1"])
    assert (study.quality["flat_regions"] > 0).sum() == 25
    assert set(study.trs) == {2}
    assert_array_equal(
        study.stored[0].load().series[:, 0], np.loadtxt(study.quality["file"][0])[:, 0]
    )


def test_exclusions_name_abides_classes_and_not_their_codes(real_data, executor):
    study = load(executor, source="abide", where={"SITE_ID": "PITT", "AGE_AT_SCAN": {"max": 25}})
    (sentence,) = study.exclusions
    assert sentence.endswith("3 of 24 'autism', 5 of 26 'control'.")


def test_every_abide_site_has_a_tr(real_data):
    table = pd.read_csv(next(real_data.glob("ABIDE_pcp/*.csv"))).query("FILE_ID != 'no_filename'")
    table["tr"] = list(map(abide.site_tr, table["SITE_ID"], table["FILE_ID"]))
    assert table["tr"].notna().all()
    assert set(table.query("SITE_ID == 'CMU'")["tr"]) == {1.5, 2}


def test_abide_downloads_only_the_chosen_people(tmp_path, data, executor, server, monkeypatch):
    people = pd.DataFrame(
        {
            "SUB_ID": [1, 2, 3, 4],
            "SITE_ID": ["KKI", "NYU", "KKI", "KKI"],
            "DX_GROUP": [1, 1, 2, -9999],
        }
    )
    people["FILE_ID"] = people["SITE_ID"] + "_000000" + people["SUB_ID"].astype(str)
    folder = tmp_path / "served/Outputs/cpac/nofilt_noglobal/rois_ho"
    folder.mkdir(parents=True)
    people.assign(func_mean_fd=0.25).to_csv(tmp_path / "served/Phenotypic_V1_0b_preprocessed1.csv")
    for seed, name in enumerate(people["FILE_ID"]):
        np.savetxt(folder / f"{name}_rois_ho.1D", noise(seed))
    monkeypatch.setattr(
        nilearn.datasets, "fetch_abide_pcp", partial(nilearn.datasets.fetch_abide_pcp, url=server)
    )
    study = load(executor, source="abide", where={"SITE_ID": "KKI"}, quality_checked=False)
    assert sorted(path.name[:11] for path in data.rglob("*.1D")) == ["KKI_0000001", "KKI_0000003"]
    assert (study.target.tolist(), study.trs.tolist()) == ([1, 0], [2.5, 2.5])
    assert study.quality["mean_fd"][0] == 0.25


def test_adhd_joins_by_id_and_takes_each_headers_tr(data, executor, atlas):
    write_adhd(data, [paint(noise(seed), LABELS) for seed in range(4)])
    study = load(executor, atlas, source="adhd", subjects=4)
    assert (study.target.tolist(), study.trs.tolist()) == ([0, 1, 0, 1], [2, 2.5, 2, 2.5])
    design = np.column_stack([noise(900, 40, 2), np.ones(40), np.arange(40)])
    expected = noise(0) - design @ np.linalg.lstsq(design, noise(0))[0]
    assert_allclose(study.stored[0].load().series, expected, atol=1e-10)
    assert {cleaned.run.without_global_signal for cleaned in study.runs.values()} == {False}
    for path in data.rglob("*_regressors.csv"):
        path.write_text(path.read_text().replace("csf", "global"))
    study = load(executor, atlas, source="adhd", subjects=4)
    assert "The global signal was regressed out." in study.notes
    with pytest.raises(RunError, match="Cannot download ADHD-200"):
        load(executor, atlas, source="adhd", subjects=5)


def test_development_fmri_writes_nothing_beside_the_data(data, executor, atlas):
    write_development(data, [paint(noise(seed), LABELS) for seed in range(3)])
    before = set(data.rglob("*"))
    study = load(executor, atlas, source="development_fmri", subjects=3)
    labels = {
        person: study.classes[code]
        for person, code in zip(study.subjects, study.target, strict=True)
    }
    assert labels == {"sub-pixar001": "child", "sub-pixar002": "child", "sub-pixar003": "adult"}
    assert set(study.trs) == {2}
    assert set(data.rglob("*")) == before


class TestNeurovault:
    """The collection counts an archive of results among its 5 images, and lists 4 on two pages."""

    SECTION = MappingProxyType(
        {"source": "neurovault", "collection": 1964, "subject": "SubjectID", "target": "Rating"}
    )

    @pytest.fixture
    def served(self, tmp_path, data, server, monkeypatch):
        monkeypatch.setattr(neurovault, "API", server)
        folder = tmp_path / "served/collections/1964"
        images = []
        for n, values in enumerate(noise(0, 4)):
            write_image(folder / f"{n}.nii.gz", paint(values, LABELS))
            address = f"{server}collections/1964/{n}.nii.gz"
            images.append({"id": 101 - n, "file": address, "SubjectID": n // 2, "Rating": n})
        write_json(folder / "index.html", id=1964, number_of_images=5)
        more = f"{server}collections/1964/images/more"
        write_json(folder / "images/index.html", results=images[:3], next=more)
        write_json(folder / "images/more", results=images[3:], next=None)
        return folder

    def test_its_pages_are_joined_and_sorted_by_id(self, served, executor, atlas):
        study = load(executor, atlas, **self.SECTION)
        assert study.target.tolist() == [3, 2, 1, 0]
        assert_allclose([sample.load().signal for sample in study.stored], noise(0, 4)[::-1])
        assert "only 4 of the study's 822 maps" in study.description

    def test_once_complete_it_needs_no_server(self, served, executor, atlas):
        first = load(executor, atlas, **self.SECTION)
        shutil.rmtree(served)
        assert load(executor, atlas, **self.SECTION).scans == first.scans

    def test_nilearns_partial_cache_is_not_taken_for_complete(self, data, executor, atlas):
        maps = [paint(values, LABELS) for values in noise(0, 4)]
        fields = [{"SubjectID": 101.0 + n // 2, "Rating": n, "tags": []} for n in range(4)]
        write_neurovault(data, 1964, maps, fields, downloaded=3)
        with pytest.raises(RunError, match="3 images are here"):
            load(executor, atlas, **self.SECTION)
        write_neurovault(data, 1964, maps, fields)
        assert load(executor, atlas, **self.SECTION).target.tolist() == [0, 1, 2, 3]


def test_simulated_blocks_follow_the_protocol(executor):
    study = load(executor, source="simulated_blocks", subjects=2, length="keep")
    assert study.simulated
    assert (study.classes, len(study.domain.names)) == (["movie", "rest"], 90)
    assert_allclose(study.volumes[:2], [9 * 50 / 1.1, (9 * 90 - 5) / 1.1], atol=2)


@pytest.mark.parametrize(("effect", "low", "high"), [(0, -0.03, 0.03), (1, 0.04, 0.3)])
def test_the_film_couples_the_sensory_networks(executor, effect, low, high):
    study = load(executor, source="simulated_blocks", regions=24, subjects=30, effect=effect)
    coupling = np.array([np.corrcoef(s.load().series.T)[:4, 4:8].mean() for s in study.stored])
    assert low < coupling[study.target == 0].mean() - coupling[study.target == 1].mean() < high


def test_simulated_smooth(executor):
    section = {"source": "simulated_smooth", "nodes": 30, "samples": 80, "noise": 0}
    study, again, other = (load(executor, call={"draw": draw}, **section) for draw in (0, 0, 1))
    signals = np.array([sample.load().signal for sample in study.stored])
    walk = study.graph / np.maximum(study.graph.sum(axis=1), 1)[:, None]
    unsmoothed = signals @ np.linalg.inv(np.eye(30) + walk)
    assert 0 < unsmoothed.min() < 0.01 and 0.99 < unsmoothed.max() < 1
    weights = np.linalg.lstsq(signals, np.exp(study.target))[0]
    assert_allclose(np.log(signals @ weights), study.target, atol=1e-7)
    assert again.scans == study.scans
    assert not np.array_equal(other.graph, study.graph)
    assert (len(set(study.subjects)), executor.cache.entries()) == (80, [])
