"""Keys that say which data to take, or what they are, are followed or refused."""

from functools import partial

import numpy as np
import pytest
from nibabel import cifti2
from numpy.testing import assert_allclose

import graphfmri
from graphfmri import InputError
from graphfmri.data.brain.parcellation import Parcellation
from tests.cases import map_study, ring
from tests.data import surface_builders as build
from tests.data.builders import (
    load,
    noise,
    paint,
    slab_labels,
    write_image,
    write_study,
    write_table,
    write_tsv,
)

UNUSED = {"target": "unused"}
CONTRASTS = ["win", "loss", "win-loss"]
MAPS = np.float32([noise(seed, 3) for seed in range(4)])


def write_pscalar(path, values, names):
    points = build.cortex("left", size=6)
    parcels = [(name, points[at : at + 1]) for at, name in enumerate(build.NAMES)]
    columns = cifti2.ParcelsAxis.from_brain_models(parcels)
    return build.write_cifti(path, values, columns, cifti2.ScalarAxis(names))


def contrast_table(folder, maps=MAPS, names=CONTRASTS):
    """Write a `.pscalar.nii` of named contrasts for each person, and return their sample table."""
    files = [write_pscalar(folder / f"{n}.pscalar.nii", m, names) for n, m in enumerate(maps)]
    return write_table(folder, files)


def loaded(study, what):
    return [getattr(stored.load(), what) for stored in study.stored]


@pytest.mark.parametrize(("variable", "position"), [("win-loss", 2), ("win", 0), (2, 1)])
def test_variable_picks_a_map_of_a_pscalar(variable, position, tmp_path, executor):
    study = load(executor, call=UNUSED, path=contrast_table(tmp_path), variable=variable)
    assert (study.kind, study.domain.names) == ("map", build.NAMES)
    assert_allclose(loaded(study, "signal"), MAPS[:, position])


@pytest.mark.parametrize(("count", "variable"), [(3, None), (3, "draw"), (3, 4), (1, "loss")])
def test_maps_are_neither_averaged_nor_taken_for_another(count, variable, tmp_path, executor):
    path = contrast_table(tmp_path, MAPS[:, :count], CONTRASTS[:count])
    with pytest.raises(InputError, match=r"Say which to take as `dataset\.variable`.*\(win"):
        load(executor, call=UNUSED, path=path, variable=variable)


def test_a_pscalar_of_people_is_joined_by_their_ids(tmp_path, executor):
    maps = write_pscalar(
        tmp_path / "all.pscalar.nii", MAPS[0], ["p2_myelin", "p0_myelin", "p1_myelin"]
    )
    path = write_tsv(tmp_path / "people.tsv", {"subject": ["p0", "p1", "p2"]})
    study = load(executor, call=UNUSED, path=path, maps=maps)
    assert_allclose(loaded(study, "signal"), MAPS[0][[1, 2, 0]])


@pytest.mark.parametrize("form", ["npy", "tsv", "image", "rows", "volumes"])
def test_a_variable_with_nothing_to_pick_is_refused(form, tmp_path, executor, atlas):
    np.save(tmp_path / "a.npy", noise(0))
    write_tsv(tmp_path / "a.tsv", dict(zip("abcdef", noise(0).T, strict=True)))
    write_image(tmp_path / "a.nii", paint(noise(0), slab_labels(6)))
    people = write_tsv(tmp_path / "people.tsv", {"subject": range(40)})
    if form in ("rows", "volumes"):
        section = {"path": people, "maps": tmp_path / ("a.npy" if form == "rows" else "a.nii")}
    else:
        section = {"path": write_table(tmp_path, ["a.nii" if form == "image" else f"a.{form}"])}
    atlas = atlas if form in ("image", "volumes") else None
    with pytest.raises(InputError, match=r"`dataset\.variable` is 'ts', but no file"):
        load(executor, atlas, UNUSED, **section, variable="ts", regions=6)


def test_a_shared_variable_need_serve_only_one_member(tmp_path):
    members = {
        "a": {"source": "table", "path": contrast_table(tmp_path / "a")},
        "b": {"source": "table", "path": write_study(tmp_path / "b", noise(9, 4))},
    }
    dataset = {"source": "pooled", "datasets": members, "target": "group", "variable": "loss"}
    config = {"dataset": dataset, "features": "regions", "model": "ridge"}
    folder = graphfmri.export_features(config, out=tmp_path / "out", jobs=1)
    assert_allclose(np.load(folder / "features.npy"), [*MAPS[:, 1], *noise(9, 4)], atol=1e-6)
    members["b"]["variable"] = "win"
    with pytest.raises(InputError, match=r"In 'b': `dataset\.variable` is 'win'"):
        graphfmri.check(config, jobs=1)


def test_other_keys_with_nothing_to_choose_are_refused(tmp_path):
    config = map_study(tmp_path, noise(0, 20), ring(6), y=[0, 1] * 10) | {"features": "sgwt"}
    with pytest.raises(InputError, match=r"`graph\.variable` is 'sc', but .* a single matrix"):
        graphfmri.check(config, set=["graph.variable=sc"], jobs=1)
    with pytest.raises(InputError, match=r"`dataset\.triangle` is for rows of unnamed edges"):
        graphfmri.check(config, set=["dataset.triangle=lower"], jobs=1)
    with pytest.raises(ValueError, match="only basc has a version"):
        Parcellation(atlas="aal", version="asym")


CORRELATIONS = np.array([np.corrcoef((noise(n, 60, 8) @ noise(9, 8, 8)).T) for n in range(4)])
FISHER_Z = np.arctanh(CORRELATIONS * (1 - np.eye(8)))


@pytest.mark.parametrize(
    ("matrices", "kind", "message"),
    [
        (FISHER_Z * np.sqrt(57), "fisher_z", "which are no Fisher's z"),
        (FISHER_Z, "correlation", "which are no correlations"),
        (CORRELATIONS - 0.9 * np.eye(8), "covariance", "holds no variances"),
        (-CORRELATIONS, "covariance", "holds no variances"),
    ],
)
def test_values_that_the_stated_kind_cannot_have(matrices, kind, message, tmp_path, executor):
    path = write_study(tmp_path, matrices)
    with pytest.raises(InputError, match=rf"scan0\.npy\) holds .*{message}"):
        load(executor, call=UNUSED, path=path, kind=kind)
    assert_allclose(
        loaded(load(executor, call=UNUSED, path=path, kind="matrix"), "matrix"), matrices
    )


@pytest.mark.parametrize("diagonal", [0, 18.7, np.inf, np.nan])
def test_the_diagonal_of_fishers_z_may_be_anything(diagonal, tmp_path, executor):
    path = write_study(tmp_path, np.where(np.eye(8), diagonal, FISHER_Z))
    study = load(executor, call=UNUSED, path=path, kind="fisher_z")
    assert_allclose(loaded(study, "matrix"), CORRELATIONS)


def read_edges(folder, executor, matrices, pairs, **section):
    """Return the matrices as they are read back from a file with a row of these edges for each."""
    np.save(folder / "edges.npy", matrices[:, *pairs])
    path = write_tsv(folder / "people.tsv", {"subject": range(len(matrices))})
    study = load(executor, call=UNUSED, path=path, maps=folder / "edges.npy", **section)
    return loaded(study, "matrix")


WEAK = np.array([np.corrcoef(noise(n, 500, 8).T) for n in range(4)]) - np.eye(8)
HALVES = {"upper": np.triu_indices(8, 1), "lower": np.tril_indices(8, -1)}


@pytest.mark.parametrize("triangle", HALVES)
@pytest.mark.parametrize("matrices", [FISHER_Z * np.sqrt(57), WEAK], ids=["neither", "both"])
def test_edges_that_fit_neither_order_or_both_are_asked_about(
    triangle, matrices, tmp_path, executor
):
    read = partial(read_edges, tmp_path, executor, matrices, pairs=HALVES[triangle])
    with pytest.raises(InputError, match=r"edges\.npy: Nothing says .* `dataset\.triangle: upper`"):
        read(kind="matrix")
    assert_allclose(read(kind="matrix", triangle=triangle), matrices, atol=1e-12)


@pytest.mark.parametrize("triangle", HALVES)
def test_edges_that_are_possible_only_when_scrambled_are_not_scrambled(
    triangle, tmp_path, executor
):
    patterns = np.sign(noise(0, 4, 30))
    differences = -0.04 * (patterns[:, :, None] * patterns[:, None] - np.eye(30))
    pairs = np.triu_indices(30, 1) if triangle == "upper" else np.tril_indices(30, -1)
    with pytest.raises(InputError, match="Nothing says in which order"):
        read_edges(tmp_path, executor, differences, pairs, kind="matrix")


@pytest.mark.parametrize("pairs", [np.triu_indices(8), np.tril_indices(8)])
def test_a_diagonal_of_variances_is_no_further_region(pairs, tmp_path, executor):
    covariances = np.array([np.cov((noise(n, 60, 8) @ noise(9, 8, 8)).T) for n in range(4)])
    read = partial(read_edges, tmp_path, executor, covariances, pairs=pairs)
    with pytest.raises(InputError, match="9 regions without the diagonal, or 8 with it"):
        read(kind="matrix")
    assert_allclose(read(kind="matrix", regions=8), covariances)
    assert_allclose(read(kind="covariance"), covariances)
