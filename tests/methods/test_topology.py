"""Graph measures equal bctpy's, are defined on any graph, and reach every command."""

import bct
import numpy as np
import pandas as pd
import pytest

import graphfmri
from graphfmri.config.loading import load_config
from graphfmri.data.study.stored import Signals
from graphfmri.errors import InputError
from graphfmri.methods.features.topology import MEASURES, Topology
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.graph.graph_methods import (
    Correlation,
    Covariance,
    Kalofolias,
    PartialCorrelation,
)
from graphfmri.numerics.graphs.laplacian import as_weights
from graphfmri.numerics.graphs.node_measures import NodeMeasures
from graphfmri.pipeline import make_plan
from graphfmri.report.text.methods.statements import References
from tests.cases import analyse, coupled_series, ring, score, series_study
from tests.data.builders import write_tsv

N_REGIONS = 18
NETWORKS = np.arange(N_REGIONS) % 3


def by_bctpy(weights, networks=NETWORKS):
    """(5, n_regions) the measures, in the order of `MEASURES`."""
    lengths = bct.invert(weights)
    distances, _ = bct.distance_wei(lengths)
    np.fill_diagonal(distances, np.inf)
    with np.errstate(invalid="ignore"):
        participation = bct.participation_coef(weights, networks + 1)
    return np.array(
        [
            bct.strengths_und(weights),
            bct.clustering_coef_wu(weights),
            (1 / distances).sum(axis=1) / (len(weights) - 1),
            bct.betweenness_wei(lengths),
            participation,
        ]
    )


def measured(options, **sample):
    builder = GraphBuilder(N_REGIONS, options, networks=NETWORKS)
    return Topology().row(Signals(**sample), builder).reshape(len(MEASURES), N_REGIONS)


def series_with_a_flat_region():
    random = np.random.default_rng(0)
    shared = random.normal(size=(90, 3)) @ random.normal(size=(3, N_REGIONS))
    series = shared + random.normal(size=shared.shape)
    series[:, 4] = 0
    return {"series": series, "kept": np.ones(len(series), bool)}


@pytest.mark.parametrize(
    "options",
    [
        Correlation(),
        Correlation(negative="absolute"),
        Correlation(threshold=0.5),
        Correlation(density=0.08),
        Correlation(density=0.3, binary=True),
        Correlation(knn=2, binary=True),
        Covariance(),
        PartialCorrelation(),
        Kalofolias(degree=4),
    ],
    ids=lambda options: str(options.model_dump(exclude_defaults=True) or options.method),
)
def test_every_measure_equals_bctpys(options):
    sample = series_with_a_flat_region()
    unsigned = {} if options.negative == "absolute" else {"negative": "zero"}
    weights = GraphBuilder(N_REGIONS, options.model_copy(update=unsigned)).graph(Signals(**sample))
    found = measured(options, **sample)
    np.testing.assert_allclose(found, by_bctpy(weights), atol=1e-10)
    assert found.any(axis=1).all()
    assert not found[:, 4].any()
    assert found[2].mean() == pytest.approx(bct.efficiency_wei(weights))


def test_density_is_of_positive_edges_as_in_bctpy():
    sample = series_with_a_flat_region()
    correlations = as_weights(Correlation().measure(sample["series"]))
    assert correlations.min() < -0.7
    edges = (bct.threshold_proportional(correlations, 0.2) > 0).astype(float)
    found = measured(Correlation(density=0.2, binary=True), **sample)
    np.testing.assert_allclose(found, by_bctpy(edges), atol=1e-10)


@pytest.mark.parametrize("weight", [1, 0.3, 7e9, 1e-11])
def test_equally_short_paths_share_their_pair_in_any_unit(weight):
    """A grid has very many ties."""
    rows, columns = np.divmod(np.arange(30), 6)
    grid = (abs(rows - rows[:, None]) + abs(columns - columns[:, None]) == 1).astype(float)
    graph = NodeMeasures(weight * grid)
    np.testing.assert_allclose(graph.betweenness(), bct.betweenness_bin(grid))
    assert graph.efficiency().mean() / weight == pytest.approx(bct.efficiency_bin(grid))


def test_paths_that_differ_by_rounding_are_tied():
    """From 0 to 2, 1/10 + 1/5 and 3/20 + 3/20 differ in the last digit. All else is symmetric."""
    square = np.zeros((4, 4))
    square[[0, 1, 0, 3], [1, 2, 3, 2]] = 10, 5, 20 / 3, 20 / 3
    assert 1 / square[0, 1] + 1 / square[1, 2] != 1 / square[0, 3] + 1 / square[3, 2]
    np.testing.assert_allclose(NodeMeasures(square + square.T).betweenness(), [2, 1, 0, 1])


@pytest.mark.parametrize("weight", [0, -1])
def test_a_graph_without_edges_has_zeros(weight):
    assert not measured(Correlation(), matrix=np.full((N_REGIONS, N_REGIONS), float(weight))).any()


@pytest.mark.parametrize(("bridge", "counts_as"), [(1e-9, 1e-9), (1e-17, 0)])
def test_two_pieces_with_a_very_weak_bridge(bridge, counts_as):
    pieces = np.kron(np.eye(2), ring(N_REGIONS // 2))
    joint = np.zeros_like(pieces)
    joint[[0, -1], [-1, 0]] = 1
    found = measured(Correlation(), matrix=pieces + bridge * joint)
    np.testing.assert_allclose(found, by_bctpy(pieces + counts_as * joint), atol=1e-10)


def study_with_networks(folder, networks="aaaabbbb", **columns):
    names = write_tsv(folder / "regions.tsv", {"name": list("ABCDEFGH"), "network": list(networks)})
    config = series_study(folder, coupled_series(n_subjects=12, coupling=2), **columns)
    return config | {"features": "topology", "parcellation": {"names": str(names)}}


def exported(config, folder):
    graphfmri.export_features(config, out=folder, jobs=1)
    return np.load(folder / "features.npy"), pd.read_csv(folder / "columns.csv")


def test_exported_measures_are_named_and_follow_the_networks(tmp_path):
    first_scan = coupled_series(n_subjects=12, coupling=2)[0]
    weights = as_weights(np.corrcoef(first_scan.T)).clip(min=0)
    for networks in ("aaaabbbb", "abababcc"):  # the second must not find the first in the cache
        rows, columns = exported(study_with_networks(tmp_path, networks), tmp_path / networks)
        assert columns.layer.tolist() == np.repeat(MEASURES, 8).tolist()
        codes = np.unique(list(networks), return_inverse=True)[1]
        np.testing.assert_allclose(rows[0], by_bctpy(weights, codes).ravel(), atol=1e-5)


def test_a_persons_own_graph_is_measured(tmp_path):
    for row in range(24):
        np.save(tmp_path / f"graph{row}.npy", 1000 * ring(8, seed=row))
    config = study_with_networks(tmp_path, wiring=[f"graph{row}.npy" for row in range(24)])
    rows, _ = exported(config | {"graph": {"method": "file", "column": "wiring"}}, tmp_path / "out")
    np.testing.assert_allclose(rows[5], by_bctpy(1000 * ring(8, 5), np.arange(8) // 4).ravel())


def test_a_list_of_measures_is_one_variant_and_densities_are_several(tmp_path):
    features = {"method": "topology", "measures": ["efficiency", "strength"]}
    config = series_study(tmp_path, coupled_series(coupling=2))
    results = analyse(config, features=features, graph={"density": [0.2, 0.5]})
    assert results.scores.variant.nunique() == 2
    assert score(results, "auc", "density=0.2,topology,ridge") > 0.9


@pytest.mark.parametrize("measures", [[], ["modularity"]])
def test_unknown_measures_are_refused(tmp_path, measures):
    config = series_study(tmp_path) | {"features": {"method": "topology", "measures": measures}}
    with pytest.raises(InputError, match="betweenness"):
        load_config(config)


def test_participation_needs_networks(tmp_path, executor):
    config = series_study(tmp_path) | {"features": "topology"}
    (arm,) = make_plan(load_config(config), executor).variants
    assert arm.features.layout.layers == list(MEASURES[:4])
    words = str(arm.features.method.in_words(arm.features.builder, References().cite))
    assert "Onnela" in words
    assert "Guimer" not in words
    with pytest.raises(InputError, match="needs regions in at least two networks"):
        analyse(config, features={"method": "topology", "measures": "participation"})


def test_explain_finds_the_coupled_regions_and_cites_the_measures(tmp_path):
    config = study_with_networks(tmp_path) | {"permutations": 99, "cv": {"folds": 3}}
    effects = graphfmri.explain(config | {"report": False}, out=tmp_path / "out", jobs=1).effects
    strengths = effects[effects.layer == "strength"]
    assert set(strengths.nlargest(2, "t").region) == {"A", "B"}
    assert (strengths.nlargest(2, "t").p_familywise <= 0.05).all()


def test_a_saved_model_carries_its_networks(tmp_path):
    config = study_with_networks(tmp_path, part=["train"] * 18 + ["test"] * 6)
    config["cv"] = {"folds": 2, "holdout": {"part": "test"}}
    expected = analyse(config).predictions.query("split == 'test'")
    model = graphfmri.fit(config, out=tmp_path / "out", jobs=1)
    del config["parcellation"]
    found = graphfmri.predict(model, config, jobs=1, write=False)
    np.testing.assert_allclose(found.score[18:], expected.score, atol=1e-6)
