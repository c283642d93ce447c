"""The tests of features, made in chunks, against the plain way on whole matrices."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.stats import false_discovery_control

from graphfmri.inference import connected_sets, effects, robust_t
from graphfmri.inference.contrasts import contrast
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.validation.design.exchangeability import Exchangeability

N_ROWS = 30
N_NODES = 9
N_DRAWS = 40
THRESHOLD = 1.2
ROWS = np.arange(N_ROWS)
NETWORKS = np.array([2, 0, 1, 0, 2, 2, 1, 0, 0])


def in_tiny_chunks(monkeypatch):
    monkeypatch.setattr(effects, "_MOST_FEATURES_IN_A_CHUNK", 4)
    monkeypatch.setattr(effects, "_NODES_IN_A_ROUND", 17 * N_NODES)
    monkeypatch.setattr(robust_t, "_VALUES_AT_ONCE", 1)
    monkeypatch.setattr(robust_t, "_FEWEST_DRAWS_AT_ONCE", 7)
    monkeypatch.setattr(connected_sets, "_MOST_WAITING_EDGES", 20)


def largest_set(t, first, second):
    """The most edges in one set of one draw, (n_layers, n_edges), by a search of each graph."""
    sizes = [0]
    for kept in np.concatenate([t > THRESHOLD, t < -THRESHOLD]) & (first != second):
        graph = np.zeros((N_NODES, N_NODES))
        graph[first[kept], second[kept]] = 1
        labels = connected_components(graph, directed=False)[1]
        sizes.extend(np.bincount(labels[first[kept]]))
    return max(sizes)


def p_values(observed, largest):
    return (1 + (largest >= observed[..., None]).sum(axis=-1)) / (1 + len(largest))


@pytest.mark.parametrize("tiny", [False, True], ids=["whole", "tiny"])
@pytest.mark.parametrize("of", ["edges", "nodes"])
def test_every_p_value_is_that_of_all_draws_held_at_once(monkeypatch, of, tiny):
    random = np.random.default_rng(0)
    layout = FeatureLayout(of, ["slow", "fast"], diagonal=of == "edges")
    first, second = layout.ends(N_NODES)
    y = random.normal(size=N_ROWS)
    features = random.normal(size=(N_ROWS, 2 * len(first)))
    features += np.outer(y, random.uniform(-0.3, 0.6, features.shape[1]))
    sites = ROWS % 2
    scheme = Exchangeability.across_people(
        y, has_classes=False, people=ROWS, units=ROWS, strata=sites, unit_name="subject"
    )
    model = contrast(y, random.normal(size=(N_ROWS, 1)), sites, scheme, N_DRAWS, seed=0)

    residuals = model.residuals(features)
    t = model.t_values(residuals).reshape(2, -1)
    nulls = [np.vstack(list(tiles)).reshape(-1, *t.shape) for tiles in model.nulls(residuals)]
    if tiny:
        in_tiny_chunks(monkeypatch)
    found = effects.measure_effects(
        lambda chunk: features[:, chunk], [model], layout, N_NODES, NETWORKS, THRESHOLD
    )

    np.testing.assert_allclose(found.t[0], t)
    counts = (first != second) | (of == "nodes")
    means = features.reshape(N_ROWS, 2, -1)[:, :, counts].mean(axis=2)
    np.testing.assert_allclose(found.global_t[0], model.t_values(model.residuals(means)))
    pair_of_feature = np.sort([NETWORKS[first], NETWORKS[second]], axis=0).T
    in_pair = (pair_of_feature == found.pairs[:, None]).all(axis=2) & counts
    assert in_pair.sum() == counts.sum()
    averaging = in_pair.T / in_pair.sum(axis=1)
    np.testing.assert_allclose(found.pair_t[0], t @ averaging)
    set_sizes = np.bincount(found.component.ravel())[1:]
    assert set_sizes.max(initial=0) == largest_set(t, first, second)

    single = []
    of_sets = []
    of_pairs = []
    uncorrected = [found.p_value[0]]
    for drawn in nulls:
        single.append(p_values(np.abs(t), np.abs(drawn).max(axis=(1, 2))))
        largest_sets = np.array([largest_set(draw, first, second) for draw in drawn])
        of_sets.append(p_values(set_sizes, largest_sets))
        pair_t = np.concatenate([t[None], drawn]) @ averaging
        z = np.abs(pair_t - pair_t.mean(axis=0)) / pair_t.std(axis=0)
        of_pairs.append(p_values(z[0], z[1:].max(axis=(1, 2))))
        pooled = (np.abs(drawn).ravel() >= np.abs(t)[..., None] * (1 - 1e-4)).mean(axis=-1)
        uncorrected.append(np.where(np.abs(t) > 2, pooled, 0))
    np.testing.assert_allclose(found.p_familywise[0], np.max(single, axis=0))
    np.testing.assert_allclose(found.component_p, np.max(of_sets, axis=0))
    np.testing.assert_allclose(found.pair_p[0], np.max(of_pairs, axis=0))
    rates = false_discovery_control(np.max(uncorrected, axis=0), axis=None)
    np.testing.assert_allclose(found.p_fdr.ravel(), rates)


def test_draws_that_repeat_the_data_tie_with_them_in_single_precision(monkeypatch):
    """Of the flips of 6 people, those of none or of all give the observed |t| again."""
    in_tiny_chunks(monkeypatch)
    people = np.arange(12) // 2
    y = np.arange(12) % 2.0
    scheme = Exchangeability.across_people(
        y, has_classes=True, people=people, units=people, strata=0 * people, unit_name="subject"
    )
    model = contrast(y, np.empty((12, 0)), 0 * people, scheme, n_draws=300, seed=0)
    n_repeats = (np.abs(model.signs.sum(axis=1)) == 6).sum()
    assert (1 + n_repeats) / 301 > model.smallest_p_value
    for seed in range(20):
        feature = (6 * y + np.random.default_rng(seed).normal(size=12))[:, None]
        found = effects.measure_effects(
            lambda chunk, feature=feature: feature[:, chunk],
            [model],
            FeatureLayout("nodes", [""]),
            n_nodes=1,
            networks=np.empty(0, int),
            threshold=3,
        )
        assert found.p_familywise.item() == pytest.approx((1 + n_repeats) / 301)
