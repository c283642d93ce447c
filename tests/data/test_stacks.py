"""Many samples in one file, and the files of CONN, AFNI and FSL."""

import h5py
import numpy as np
import pandas as pd
import pytest
from nilearn.connectome import sym_matrix_to_vec
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from scipy.sparse import csc_array
from scipy.spatial.distance import squareform

import graphfmri
from graphfmri.errors import InputError
from tests.cases import analyse, map_study, ring, series_study
from tests.data.builders import (
    load,
    noise,
    paint,
    slab_labels,
    write_image,
    write_table,
    write_tsv,
)

NAMES = list("ABCDEF")
SERIES = [noise(seed) @ noise(99, 6) for seed in range(8)]
MATRICES = np.array([np.corrcoef(series.T) for series in SERIES])
UNUSED = {"target": "unused"}


def cells(items, shape):
    """Return an array of objects, which `savemat` writes as a cell array."""
    array = np.empty(len(items), object)
    for position, item in enumerate(items):
        array[position] = item
    return array.reshape(shape)


def loaded(study, what):
    return [getattr(sample.load(), what) for sample in study.stored]


def table(folder, count=8, **columns):
    """Write a sample table of people p0, p1 and so on, with an alternating target `y`."""
    defaults = {"subject": [f"p{n}" for n in range(count)], "y": np.arange(count) % 2}
    return write_tsv(folder / "table.tsv", defaults | columns)


@pytest.mark.parametrize("count", [8, 6])
@pytest.mark.parametrize("axis", [0, 2])
def test_a_stack_of_matrices(tmp_path, executor, axis, count):
    savemat(tmp_path / "all.mat", {"fc": np.stack(MATRICES[:count], axis), "xyz": noise(0, 6, 3)})
    study = load(
        executor, path=table(tmp_path, count), maps=tmp_path / "all.mat", kind="matrix", target="y"
    )
    assert_allclose(loaded(study, "matrix"), MATRICES[:count])


@pytest.mark.parametrize("stack", [np.stack(SERIES, 2), np.stack(SERIES), cells(SERIES, (8, 1))])
def test_a_stack_is_joined_by_its_ids(tmp_path, executor, stack):
    ids = cells([f"p{n}" for n in range(7, -1, -1)], (1, 8))
    savemat(tmp_path / "all.mat", {"ts": stack, "subjects": ids, "roi_names": cells(NAMES, (6, 1))})
    study = load(executor, path=table(tmp_path, 5), maps=tmp_path / "all.mat", target="y")
    assert_array_equal(loaded(study, "series"), SERIES[:2:-1])
    assert study.domain.names == NAMES


def save_cells_v73(path, items):
    """Write 8 arrays as a 4 x 2 cell array `ts`, in the HDF5 layout of MATLAB's -v7.3."""
    with h5py.File(path, "w", userblock_size=512) as file:
        stored = [file.create_dataset(f"#refs#/{n}", data=a.T).ref for n, a in enumerate(items)]
        file["ts"] = np.array(stored, h5py.ref_dtype).reshape(4, 2).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize(
    "save",
    [
        lambda path: savemat(path, {"ts": cells(SERIES, (4, 2))}),
        lambda path: savemat(path, {"ts": np.stack(SERIES, -1).reshape(40, 6, 4, 2)}),
        lambda path: save_cells_v73(path, SERIES),
    ],
)
def test_people_by_conditions(tmp_path, executor, save):
    save(tmp_path / "all.mat")
    index = [f"{n // 2 + 1},{n % 2 + 1}" for n in range(8)]
    path = table(tmp_path, file="all.mat", index=index[::-1])
    assert_array_equal(
        loaded(load(executor, path=path, target="y", regions=6), "series"), SERIES[::-1]
    )


def test_an_axis_that_nothing_settles_is_asked_for(tmp_path, executor):
    np.save(tmp_path / "all.npy", np.stack(SERIES, -1))
    section = {"target": "y", "regions": 6}
    with pytest.raises(InputError, match=r"`3,:,:` or `:,3,:` or `:,:,3`") as raised:
        load(executor, path=table(tmp_path, 4, file="all.npy", index=range(1, 5)), **section)
    assert len(raised.value.problems) == 1
    path = table(tmp_path, 4, file="all.npy", index=[f":,:,{n}" for n in range(1, 5)])
    assert_array_equal(loaded(load(executor, path=path, **section), "series"), SERIES[:4])
    with pytest.raises(InputError, match="Count from 1"):
        load(executor, path=table(tmp_path, file="all.npy", index=range(8)), **section)


def test_a_saved_index_picks_nothing(tmp_path, executor):
    for n in range(2):
        np.save(tmp_path / f"{n}.npy", SERIES[n])
    path = table(tmp_path, 2, file=["0.npy", "1.npy"], index=[0, 1])
    assert_array_equal(
        loaded(load(executor, path=path, target="y", regions=6), "series"), SERIES[:2]
    )


class TestWholeStudy:
    def test_a_struct_array(self, tmp_path, executor):
        people = [(f"p{n}", SERIES[n][: 20 + 2 * n], "ab"[n % 2]) for n in range(8)]
        fields = [("id", object), ("ts", object), ("dx", object)]
        savemat(tmp_path / "all.mat", {"study": np.array(people, fields)})
        study = load(executor, path=tmp_path / "all.mat", subject="id", target="dx")
        assert (study.subjects[3], study.target.tolist()) == ("p3", [0, 1] * 4)
        assert_array_equal(study.stored[3].load().series, SERIES[3][:26])

    def test_a_cell_array_with_a_session_missing(self, tmp_path, executor):
        content = {"ts": cells([*SERIES[:7], np.empty((0, 0))], (4, 2)), "age": [20, 30, 40, 50]}
        savemat(tmp_path / "all.mat", content | {"drug": cells(["placebo", "lsd"], (1, 2))})
        study = load(executor, path=tmp_path / "all.mat", subject="row", target="drug", regions=6)
        assert_array_equal(loaded(study, "series"), SERIES[:7])
        assert study.table[["age", "drug"]].to_numpy().tolist()[3] == ["30", "lsd"]

    def test_an_array_for_each_group(self, tmp_path, executor):
        savemat(tmp_path / "all.mat", {"pat": MATRICES[:3].T, "con": MATRICES[3:].T})
        section = {"path": tmp_path / "all.mat", "target": "variable", "kind": "matrix"}
        with pytest.raises(InputError, match=r"several arrays \(pat, con\).*`dataset\.variables`"):
            load(executor, **section)
        study = load(executor, **section, variables=["pat", "con"], subject=["variable", "row"])
        assert (study.target.tolist(), len(set(study.subjects))) == ([1] * 3 + [0] * 5, 8)
        assert_allclose(loaded(study, "matrix"), MATRICES)

    def test_regions_by_people(self, tmp_path, executor):
        np.savez(tmp_path / "all.npz", X=noise(0, 8).T, subject=range(8), score=np.arange(8) / 2)
        study = load(executor, path=tmp_path / "all.npz", target="score")
        assert_array_equal(loaded(study, "signal"), noise(0, 8))
        assert_array_equal(study.target, np.arange(8) / 2)


def test_4d_betas_are_maps_with_their_own_masks(tmp_path, executor, atlas):
    betas = paint(noise(0, 8), slab_labels(6))
    betas[:, 1, :, ::2] = 0
    path = write_image(tmp_path / "betas.nii.gz", betas)
    study = load(executor, atlas, path=table(tmp_path), maps=path, target="y")
    assert_allclose(loaded(study, "signal"), noise(0, 8))
    study = load(executor, atlas, path=table(tmp_path, 2, file=path, index=[8, 3]), target="y")
    assert_allclose(loaded(study, "signal"), noise(0, 8)[[7, 2]])
    with pytest.raises(InputError, match="has 8 volumes, but .* lists 7 samples"):
        load(executor, atlas, path=table(tmp_path, 7), maps=path, target="y")


@pytest.mark.parametrize(
    "flatten",
    [
        lambda matrix: squareform(matrix, checks=False),
        lambda matrix: sym_matrix_to_vec(matrix, discard_diagonal=True),
        lambda matrix: matrix[np.triu_indices(len(matrix))],
        sym_matrix_to_vec,
        np.ravel,
    ],
)
def test_rows_of_edges_past_the_limit_on_regions(tmp_path, executor, flatten):
    matrices = [
        np.corrcoef((noise(n, 200, 9) @ noise(9, 9, 111) + noise(n, 200, 111)).T) for n in range(8)
    ]
    np.save(tmp_path / "edges.npy", list(map(flatten, matrices)))
    section = {"path": table(tmp_path), "maps": tmp_path / "edges.npy", "target": "y"}
    assert_allclose(loaded(load(executor, **section, kind="correlation"), "matrix"), matrices)
    with pytest.raises(InputError, match=r"If these are edges.*`dataset\.kind: matrix`"):
        load(executor, **section)


def test_edges_that_name_their_regions(tmp_path, executor):
    pairs = [(a, b) for b in range(6) for a in range(b)]
    edges = {f"{NAMES[a]}-{NAMES[b]}": MATRICES[:, a, b] for a, b in pairs}
    path = write_tsv(tmp_path / "edges.tsv", edges)
    study = load(executor, path=table(tmp_path), maps=path, target="y", kind="correlation")
    assert study.domain.names == NAMES
    assert_allclose(loaded(study, "matrix"), MATRICES)


def test_conn_series_without_its_tissues_and_covariates(tmp_path, executor):
    names = ["Grey Matter", "White Matter", *NAMES, "realignment", "pupil", "Effect of rest"]
    data = [
        noise(1, 40, 1),
        noise(2, 40, 16),
        *SERIES[0].T[:, :, None],
        noise(3),
        *noise(4).T[:2, :, None],
    ]
    xyz = [np.zeros(3)] * 8 + [np.full(3, np.nan)] * 3
    content = {"data": data, "d1data": data, "names": names, "xyz": xyz}
    content = {name: cells(items, (1, -1)) for name, items in content.items()}
    weights = cells([np.arange(40.0)[:, None] < 30, np.ones((40, 1))], (1, 2))
    savemat(tmp_path / "ROI_Subject001_Condition001.mat", content | {"conditionweights": weights})
    study = load(executor, source="files", pattern=tmp_path / "ROI_{subject}_C*.mat", call=UNUSED)
    sample = study.stored[0].load()
    assert study.domain.names == NAMES
    assert_array_equal(sample.series[sample.kept], SERIES[0][:30])


def test_conn_matrices_with_further_targets_and_two_directions(tmp_path, executor):
    z = np.where(np.eye(6), np.nan, noise(0, 6))
    content = {"names": cells(NAMES, (1, -1)), "names2": cells([*NAMES, "Grey Matter"], (1, -1))}
    savemat(tmp_path / "r.mat", content | {"Z": np.column_stack([z, np.ones(6)]), "SE": z})
    study = load(executor, path=write_table(tmp_path, ["r.mat"]), kind="fisher_z", call=UNUSED)
    assert_allclose(study.stored[0].load().matrix, np.where(np.eye(6), 1, np.tanh((z + z.T) / 2)))
    assert "Both directions are averaged" in study.notes[0]


@pytest.mark.parametrize(
    ("name", "variable"), [("a.netcc", None), ("a.txt", None), ("a.netcc", "FZ")]
)
def test_afni_matrices(tmp_path, executor, name, variable):
    lines = [
        "# 6  # Number of network ROIs",
        "# 2  # Number of netcc matrices",
        "# WITH_ROI_LABELS",
    ]
    lines += ["\t".join(f" {cell:>10} " for cell in row) for row in (NAMES, range(1, 7))]
    for title, matrix in [("CC", MATRICES[0]), ("FZ", np.arctanh(MATRICES[0].clip(max=0.9999)))]:
        lines += [f"# {title}", *("\t".join(f"{value:12.4f}" for value in row) for row in matrix)]
    (tmp_path / name).write_text("\n".join(lines))
    study = load(executor, path=write_table(tmp_path, [name]), variable=variable, call=UNUSED)
    assert study.domain.names == NAMES
    assert_allclose(study.stored[0].load().matrix, MATRICES[0], atol=1e-4)


@pytest.mark.parametrize("labelled", [False, True])
def test_afni_series(tmp_path, executor, labelled):
    frame = pd.DataFrame(SERIES[0].T, [2, 5, 7, 11, 12, 40])
    frame.to_csv(tmp_path / "a.netts", sep="\t", header=False, index=labelled)
    study = load(executor, path=write_table(tmp_path, ["a.netts"]), call=UNUSED)
    assert_allclose(study.stored[0].load().series, SERIES[0])


def test_fsl_timings_equal_an_events_table(tmp_path, executor):
    events = {
        "onset": [4, 50, 26],
        "duration": [12, 12, 20],
        "trial_type": ["2back", "2back", "0back"],
    }
    for person in ("01", "02"):
        np.save(tmp_path / f"{person}.npy", noise(int(person)))
        write_tsv(tmp_path / f"{person}_events.tsv", events)
        np.savetxt(tmp_path / f"s{person}_run1_2back.txt", [[4, 12, 1], [50, 12, 1]], "%g")
        np.savetxt(tmp_path / f"s{person}_run1_0back.txt", [[26, 20, 1], [70, 4, 0]], "%g")
    section = {"source": "files", "pattern": tmp_path / "{subject}.npy", "tr": 2, "regions": 6}
    expected = load(executor, **section, events={"lag": 0})
    study = load(
        executor, **section, events={"lag": 0}, events_files=tmp_path / "s{subject}_run1_*.txt"
    )
    assert [s.key for s in study.stored] == [s.key for s in expected.stored]
    assert study.table["trial_type"].tolist() == ["2back", "0back"] * 2
    one = tmp_path / "s{subject}_run1_2back.txt"
    study = load(
        executor, **section, events={"lag": 0, "gaps": "rest"}, events_files=one, length="keep"
    )
    assert (study.classes, study.volumes.tolist()) == (["2back", "rest"], [28, 12] * 2)


def test_a_graph_among_variables(tmp_path):
    config = map_study(tmp_path, noise(0, 20), ring(6), y=[0, 1] * 10) | {"features": "sgwt"}
    savemat(tmp_path / "c.mat", {"C": csc_array(ring(6)), "D": ring(6, seed=1)})
    graph = {"method": "file", "path": tmp_path / "c.mat"}
    with pytest.raises(InputError, match=r"Name one as `graph\.variable`"):
        analyse(config, graph=graph)
    assert analyse(config, graph=graph | {"variable": "C"}).predictions.equals(
        analyse(config).predictions
    )


@pytest.mark.parametrize("name", ["new.npy", "new.tsv", "new.mat"])
def test_one_bare_scan_is_predicted(tmp_path, name):
    model = graphfmri.fit(series_study(tmp_path), out=tmp_path / "out", jobs=1)
    expected = graphfmri.predict(model, tmp_path / "samples.tsv", jobs=1, write=False)
    series = np.load(tmp_path / "scan3.npy")
    np.save(tmp_path / "new.npy", series)
    np.savetxt(tmp_path / "new.tsv", series.T, delimiter="\t")
    savemat(tmp_path / "new.mat", {"ts": series})
    predicted = graphfmri.predict(model, tmp_path / name, jobs=1, write=False)
    assert predicted.subject.tolist() == ["new"]
    assert_allclose(predicted.score, expected.score[3:4])
