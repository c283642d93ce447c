"""Series on a structural graph: `spectrum`, `decoupling`, smooth modes and the order of regions."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
from nigsp.operations import laplacian, metrics, timeseries
from nilearn.datasets import fetch_surf_fsaverage
from scipy.stats import zscore

import graphfmri
from graphfmri.data.brain.domain import Domain
from graphfmri.errors import InputError
from graphfmri.methods.graph.connectomes import ConnectomeReader
from graphfmri.numerics.graphs import mantel, modes
from tests.data.builders import noise, slab_labels, write_image, write_study, write_tsv


def random_graph(seed, n=24):
    """Return (n, n) weights of which most are weak, as in a connectome."""
    weights = np.triu(np.random.default_rng(seed).random((n, n)) ** 6, 1)
    return weights + weights.T


def nigsp_modes(graph):
    graph = (graph + graph.T) / 2 * (1 - np.eye(len(graph)))
    return laplacian.decomposition(laplacian.symmetric_normalised_laplacian(graph))[1]


def nigsp_index(series, graph, cutoff):
    parts = timeseries.graph_filter(timeseries.normalise_ts(series.T), nigsp_modes(graph), cutoff)
    return metrics.sdi(parts[1])


def config_of(table, graph, features, **dataset):
    dataset = {"source": "table", "path": table, **dataset}
    return {"dataset": dataset, "graph": graph, "features": features, "model": "ridge"}


def exported(config, tmp_path):
    """Return (n_samples, n_features) the config's features."""
    return np.load(graphfmri.export_features(config, out=tmp_path / "x", jobs=1) / "features.npy")


@pytest.fixture
def hcp(real_data):
    return real_data / "hcp"


def hcp_series(hcp):
    runs = [np.load(hcp / file) for file in pd.read_csv(hcp / "rest.tsv", sep="\t").file]
    return [(run if run.shape[1] == 360 else run.T).astype(float) for run in runs]


@pytest.mark.parametrize("cutoff", [21, 150])
def test_decoupling_equals_nigsp(cutoff, hcp, tmp_path):
    path = hcp / "structure_glasser360.npy"
    features = {"method": "decoupling", "cutoff": cutoff}
    config = config_of(hcp / "rest.tsv", {"method": "file", "path": path}, features, regions=360)
    expected = [nigsp_index(series, np.load(path), cutoff) for series in hcp_series(hcp)]
    np.testing.assert_allclose(exported(config, tmp_path), expected, rtol=0, atol=1e-6)


def test_each_person_has_their_own_asymmetric_graph(real_data, tmp_path):
    folder = real_data / "own_graphs"
    graph = {"method": "file", "column": "graph"}
    table = pd.read_csv(folder / "samples.tsv", sep="\t")
    runs = [scipy.io.loadmat(folder / name)["tc"].T for name in table.file]
    graphs = [scipy.io.loadmat(folder / name)["sc"].astype(float) for name in table.graph]

    def export(features):
        return exported(config_of(folder / "samples.tsv", graph, features, regions=94), tmp_path)

    expected = [nigsp_index(*pair, 12) for pair in zip(runs, graphs, strict=True)]
    np.testing.assert_allclose(export({"method": "decoupling", "cutoff": 12}), expected, atol=1e-6)
    energy = [
        ((zscore(x) @ nigsp_modes(g)) ** 2).mean(0) for x, g in zip(runs, graphs, strict=True)
    ]
    np.testing.assert_allclose(export("spectrum"), np.log(energy), atol=1e-6)


@pytest.mark.parametrize("graph_for_each", [False, True])
def test_the_cutoff_halves_the_energy_of_the_training_rows_alone(graph_for_each, tmp_path):
    graphs = [random_graph(seed if graph_for_each else 0) for seed in range(16)]
    # The 12 training runs have most of their energy in smooth modes, and the 4 others in rough.
    decay = np.arange(1, 25.0) ** np.repeat([[-0.3], [2]], [12, 4], axis=0)
    runs = [noise(n, 80, 24) * decay[n] @ nigsp_modes(g).T for n, g in enumerate(graphs)]
    for number, weights in enumerate(graphs):
        np.save(tmp_path / f"g{number}.npy", weights)
    columns = {"sc": [f"g{n}.npy" for n in range(16)], "part": ["train"] * 12 + ["test"] * 4}
    if graph_for_each:
        graph = {"method": "file", "column": "sc"}
    else:
        graph = {"method": "file", "path": tmp_path / "g0.npy"}
    table = write_study(tmp_path, runs, **columns)
    config = config_of(table, graph, "decoupling", target="group", regions=24)
    config["cv"] = {"folds": 3, "holdout": {"part": "test"}}
    energy = sum(((zscore(runs[n]) @ nigsp_modes(graphs[n])) ** 2).mean(axis=0) for n in range(12))
    cutoff = int(np.searchsorted(energy.cumsum(), energy.sum() / 2)) + 1

    def held_out(changes):
        predictions = graphfmri.run(config | changes, write=False, jobs=1).predictions
        return predictions.query("split == 'test'").score

    fixed = held_out({"features": {"method": "decoupling", "cutoff": cutoff}})
    np.testing.assert_allclose(held_out({}), fixed, atol=1e-9)
    model = graphfmri.fit(config, out=tmp_path / "model", jobs=1)
    new = graphfmri.predict(model, table, write=False, jobs=1)
    np.testing.assert_allclose(new.score[12:], fixed, atol=1e-9)
    with pytest.raises(InputError, match="learnt from several samples"):
        exported(config, tmp_path)


def test_pieces_have_their_own_modes_and_isolated_regions_none():
    graph = np.zeros((25, 25))
    graph[1:9, 1:9] = random_graph(0, 8)
    graph[9:, 9:] = random_graph(1, 16)
    vectors = modes.connected_modes(graph, "normalized")
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(24), atol=1e-12)
    assert not vectors[0].any()  # the isolated region
    assert not vectors[:9, 0].any()  # the first mode lies on the larger piece,
    assert not vectors[9:, 1].any()  # and the second on the smaller

    series = noise(0, 60, 25)
    series[:, 20] = 0
    index = modes.decoupling_index(modes.correlations_of(series), vectors[:, :6])
    assert np.flatnonzero(np.isnan(index)).tolist() == [0, 20]
    order = np.random.default_rng(0).permutation(25)
    shuffled = modes.connected_modes(graph[np.ix_(order, order)], "normalized")[:, :6]
    again = modes.decoupling_index(modes.correlations_of(series[:, order]), shuffled)
    np.testing.assert_allclose(again, index[order])


def test_smoothness_is_in_deviations_over_shuffles():
    graph = random_graph(0)
    random = np.random.default_rng(0)
    correlations = modes.correlations_of(
        noise(0, 50, 24) @ (np.eye(24) + graph / 9) + noise(1, 50, 1)
    )
    scaled = graph / np.sqrt(np.outer(graph.sum(0), graph.sum(0)))
    orders = (random.permutation(24) for _ in range(20_000))
    null = [np.vdot(scaled[np.ix_(order, order)], correlations) for order in orders]
    expected = (np.vdot(scaled, correlations) - np.mean(null)) / np.std(null)
    assert mantel.smoothness(graph, correlations).unshifted == pytest.approx(expected, rel=0.02)
    moved = mantel.smoothness(np.roll(graph, 5, (0, 1)), correlations)
    assert moved.shift == 5
    assert moved.shifted == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("data", ["rest", "task_maps"])
@pytest.mark.parametrize(
    ("order", "warning"),
    [
        (np.arange(360), None),
        (np.random.default_rng(0).permutation(360), "one order of regions"),
        (np.roll(np.arange(360), 1), "moved by 1 place"),
        (np.arange(360).reshape(2, -1).T.ravel(), "one order of regions"),
    ],
)
def test_another_order_of_regions_is_pointed_out(data, order, warning, hcp, tmp_path):
    np.save(tmp_path / "g.npy", np.load(hcp / "structure_glasser360.npy")[np.ix_(order, order)])
    graph = {"method": "file", "path": tmp_path / "g.npy"}
    if data == "rest":
        table = write_study(tmp_path, hcp_series(hcp))
        config = config_of(table, graph, "spectrum", target="group", regions=360)
    else:
        maps = {"maps": hcp / "task_maps.npy", "target": "task"}
        config = config_of(hcp / "task_maps.tsv", graph, "fourier", **maps)
    plan = " ".join(graphfmri.check(config, jobs=1).split())
    if warning:
        assert warning in plan
    else:
        assert "order of regions" not in plan


@pytest.mark.parametrize(
    ("form", "finding", "weights"),
    [
        (lambda w: w, (), lambda w: w),
        (np.triu, (), lambda w: w),
        (lambda w: np.triu(w) * 1.5 + np.tril(w) * 0.5, ("asymmetric",), lambda w: w),
        (np.log, ("counts",), lambda w: np.log(np.maximum(w, 1))),
        (lambda w: np.log(w / 1e5), ("shares",), lambda w: w / 1e5),
        (lambda w: np.tanh(w / 5e3 - 0.01), ("signed",), lambda w: np.tanh(w / 5e3 - 0.01)),
    ],
)
def test_connectomes_as_they_are_saved(form, finding, weights, tmp_path):
    counts = np.ceil(1e4 * random_graph(0)) * (random_graph(1) > 0.01)
    counts[0, 1] = counts[1, 0] = 0.5
    with np.errstate(divide="ignore"):
        np.savetxt(tmp_path / "sc.csv", form(counts), delimiter=",")
    reader = ConnectomeReader(Domain([""] * 24, named=False), variable=None, finds_logarithms=True)
    connectome = reader.read(tmp_path / "sc.csv")
    assert connectome.findings == finding
    np.testing.assert_allclose(connectome.weights, weights(counts))


@pytest.mark.parametrize("are_lengths", [False, True])
def test_lengths_for_strengths_are_pointed_out_also_in_an_export(are_lengths, tmp_path, capsys):
    centres = 30 * noise(0, 24, 3)
    lengths = np.linalg.norm(centres[:, None] - centres, axis=2)
    np.save(
        tmp_path / "g.npy", (lengths if are_lengths else np.exp(-lengths / 30)) * (lengths < 70)
    )
    names = {"name": [f"r{n}" for n in range(24)], **dict(zip("xyz", centres.T, strict=True))}
    graph = {"method": "file", "path": tmp_path / "g.npy"}
    config = config_of(write_study(tmp_path, noise(1, 6, 24)), graph, "fourier", target="group")
    config["parcellation"] = {"names": write_tsv(tmp_path / "names.tsv", names)}
    exported(config, tmp_path)
    assert ("as fibre lengths do" in capsys.readouterr().err) == are_lengths


def test_distance_and_smooth_modes(tmp_path):
    """Regions on a line, whose smoothest modes are a constant and a ramp."""
    names = {"name": list("abcdefgh"), "x": 10 * np.arange(8), "y": 0, "z": 0}
    maps = noise(0, 6, 8)
    table = write_study(tmp_path, maps)
    config = config_of(table, "distance", {"method": "fourier", "modes": 2}, target="group")
    with pytest.raises(InputError, match="needs every region's position"):
        exported(config, tmp_path)
    config["parcellation"] = {"names": write_tsv(tmp_path / "names.tsv", names)}
    weights = np.exp(-np.abs(np.arange(8) - np.arange(8)[:, None]))
    vectors = np.linalg.eigh(np.diag(weights.sum(axis=0)) - weights)[1]
    np.testing.assert_allclose(np.abs(exported(config, tmp_path)), np.abs(maps @ vectors[:, :2]))
    config["features"]["modes"] = 9
    with pytest.raises(InputError, match="features.modes is 9, but the graph has 8"):
        exported(config, tmp_path)


@pytest.mark.parametrize(("features", "place"), [("spectrum", "mode 4"), ("decoupling", "7")])
def test_explain_finds_a_planted_mode_or_region(features, place, tmp_path):
    graph = random_graph(0)
    vectors = nigsp_modes(graph)
    runs = []
    for n in range(30):
        run = noise(n, 200, 24) * np.arange(1, 25) ** -0.8 @ vectors.T
        planted = 0.3 * vectors[:, 3] if features == "spectrum" else 0.3 * np.eye(24)[6]
        if n % 2 == 1:
            run += noise(100 + n, 200, 1) * planted
        runs.append(run)
    np.save(tmp_path / "g.npy", graph)
    graph = {"method": "file", "path": tmp_path / "g.npy"}
    config = config_of(write_study(tmp_path, runs), graph, features, target="group", regions=24)
    effects = graphfmri.explain(config, out=tmp_path / "explained", jobs=1).effects
    top = effects.loc[effects.t.idxmax()]
    assert top.region == place
    assert top.p_familywise < 0.01
    folder = graphfmri.run(config, out=tmp_path / "run", jobs=1).folder
    energy = pd.read_csv(folder / "maps/graph_spectrum.csv").energy
    expected = np.mean([((zscore(run) @ vectors) ** 2).mean(axis=0) for run in runs], axis=0)
    np.testing.assert_allclose(energy, expected, rtol=1e-6)


@pytest.mark.parametrize("atlas", ["none", "volume", "surface", "mesh"])
def test_the_report_draws_modes_and_decoupling(atlas, real_data, tmp_path):
    """SONG's regions as dots, as voxels, on fsaverage, and on a mesh that is given."""
    annot = "surfaces/{}h.Schaefer2018_200Parcels_7Networks_order.annot"
    annots = {side: real_data / annot.format(side[0]) for side in ("left", "right")}
    meshes = {side: fetch_surf_fsaverage()[f"pial_{side}"] for side in annots}
    volume = write_image(tmp_path / "atlas.nii", slab_labels(200))
    config = {
        "dataset": {"source": "song", "length": 60},
        "graph": {"method": "file", "path": real_data / "hcp/structure_schaefer200.csv"},
        "features": "decoupling",
        "model": {"method": "mlp", "pca": 2},  # it has no maps to draw
        "cv": {"folds": 2},
    } | {
        "none": {},
        "volume": {"parcellation": {"atlas": volume}},
        "surface": {"parcellation": {"atlas": annots}},
        "mesh": {"parcellation": {"atlas": annots, "mesh": meshes}},
    }[atlas]
    results = graphfmri.run(config, out=tmp_path / "out", jobs=1)
    figures = {path.stem for path in (results.folder / "figures").iterdir()}
    assert {"graph_spectrum", "graph_modes", "decoupling_brain"} <= figures
    assert "taken for logarithms of counts" in (results.folder / "report.html").read_text()
    if atlas != "volume":  # Preti and Van De Ville found sensory cortex the most coupled
        index = pd.read_csv(results.folder / "maps/decoupling.csv").groupby("network").decoupling
        assert index.mean()[["Vis", "SomMot"]].max() < index.mean()[["Default", "Limbic"]].min()
