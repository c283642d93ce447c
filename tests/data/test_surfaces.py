"""Scans and atlases on the surface."""

import shutil
import tracemalloc

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import yaml
from nibabel import cifti2

import graphfmri
from graphfmri.commands.init.drafting import draft_config
from graphfmri.data.brain.atlases import load_atlas
from graphfmri.data.brain.domain import Voxels
from graphfmri.data.brain.geometry.point_averages import average_points
from graphfmri.data.brain.parcellation import Parcellation
from graphfmri.errors import InputError
from tests.data import surface_builders as build
from tests.data.builders import (
    AFFINE,
    load,
    noise,
    slab_labels,
    write_fmriprep,
    write_image,
    write_study,
    write_table,
    write_tsv,
)
from tests.data.surface_builders import BOTH, NAMES, cortex, painted, thalamus

RUNS = [np.float32(noise(seed)) for seed in range(4)]
UNUSED = {"target": "unused"}


def atlas_of(atlas, **options):
    return load_atlas(Parcellation.model_validate({"atlas": atlas, **options}))


def series_of(study):
    return [stored.load().series for stored in study.stored]


def one_scan(executor, path, atlas, nodes=None, **section):
    call = UNUSED | ({"nodes": nodes} if nodes else {})
    return load(executor, atlas, call, source="files", pattern=path, **section)


@pytest.fixture
def dlabel(tmp_path):
    return atlas_of(build.write_dlabel(tmp_path / "atlas.dlabel.nii"))


@pytest.mark.parametrize("name", ["hemi-{}.func.gii", "{}.mgz", "{}.mgh", "{}.func.gii"])
@pytest.mark.parametrize("listed", ["both", "left", "pattern"])
def test_two_hemispheres_are_one_sample(name, listed, tmp_path, executor):
    pairs = [
        build.write_halves(tmp_path, f"p{n}_{name}", painted(run)) for n, run in enumerate(RUNS)
    ]
    atlas = atlas_of(build.write_annots(tmp_path))
    if listed == "pattern":
        pattern = tmp_path / ("{subject}_" + name.format("{hemi}"))
        study = load(executor, atlas, UNUSED, source="files", pattern=pattern)
    else:
        rows = [(n, path) for n, pair in enumerate(pairs) for path in pair[::-1]]
        people, files = zip(*(rows if listed == "both" else rows[1::2]), strict=True)
        path = write_table(tmp_path, files, subject=people, group=np.array(people) % 2)
        study = load(executor, atlas, path=path, target="group")
    assert study.domain.names == NAMES
    np.testing.assert_allclose(series_of(study), RUNS, atol=1e-7)
    assert {str(path) for pair in pairs for path in pair} <= set(study.input_hashes)


def test_the_atlass_own_names_cannot_be_moved_to_other_regions(tmp_path):
    files = build.write_annots(tmp_path)
    table = tmp_path / "names.tsv"
    assert atlas_of(files, names=write_tsv(table, {"name": NAMES})).names == NAMES
    with pytest.raises(InputError, match="'R_a' at the index 1, but in the atlas that region is 4"):
        atlas_of(files, names=write_tsv(table, {"name": NAMES[3:] + NAMES[:3]}))
    with pytest.raises(InputError, match="given as both hemispheres"):
        atlas_of(files | {"right": files["left"]})


def test_a_column_pairs_files_whose_names_say_nothing(tmp_path, executor, dlabel):
    halves = [half for run in RUNS for half in np.hsplit(painted(run), 2)[::-1]]
    files = [build.write_gifti(tmp_path / f"{n}.gii", half) for n, half in enumerate(halves)]
    people = np.arange(8) // 2
    columns = {"subject": people, "group": people % 2, "Hemi": ["right", "l"] * 4}
    study = load(executor, dlabel, path=write_table(tmp_path, files, **columns), target="group")
    np.testing.assert_allclose(series_of(study), RUNS, atol=1e-7)

    columns["group"][0] = 1
    with pytest.raises(InputError, match="no row gives the other"):
        load(executor, dlabel, path=write_table(tmp_path, files, **columns), target="group")


def test_regional_halves_are_joined_but_the_side_of_a_lesion_is_not(tmp_path, executor):
    for number, run in enumerate(RUNS):
        for side, half in zip("LR", np.hsplit(run, 2), strict=True):
            write_tsv(tmp_path / f"p{number}_{side}.tsv", pd.DataFrame(half, columns=list("abc")))
    study = load(executor, None, UNUSED, source="files", pattern=tmp_path / "{subject}_{hemi}.tsv")
    assert study.domain.names == NAMES
    np.testing.assert_allclose(series_of(study), RUNS, atol=1e-6)

    path = write_study(tmp_path / "stroke", RUNS, hemi=list("LRRL"))
    for target in ("group", "hemi"):
        assert len(load(executor, path=path, target=target, regions=6).samples) == 4


def test_points_are_matched_by_structure_and_number(tmp_path, executor):
    """The scan lacks the wall, lists the rest in another order, and has its x axis reversed."""
    voxels = [(0, 1, 2), (1, 1, 2), (3, 0, 0)]
    random = np.random.default_rng(0)
    labels = np.append(BOTH, [7, 7, 8])
    columns = cortex("left") + cortex("right") + thalamus(voxels)
    names = [*NAMES, "x", "y"]
    atlas = atlas_of(build.write_dlabel(tmp_path / "a.dlabel.nii", labels, names, columns))
    values = np.float32(random.normal(size=(30, len(labels))))
    left, right = (random.permutation(np.arange(12, 40)) for _ in range(2))
    flip = np.array([[-1, 0, 0, 3], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    flipped = thalamus([(3 - i, j, k) for i, j, k in voxels], AFFINE @ flip)
    order = np.concatenate([[80, 81, 82], right + 40, left])
    columns = flipped + cortex("right", right) + cortex("left", left)
    path = build.write_cifti(tmp_path / "run.dtseries.nii", values[:, order], columns)

    study = one_scan(executor, path, atlas)
    expected = [values[:, order[labels[order] == n]].mean(axis=1) for n in range(1, 9)]
    np.testing.assert_allclose(series_of(study)[0].T, expected, atol=1e-6)
    assert study.trs == [2]


def test_averages_leave_out_what_holds_no_data_whatever_the_chunks():
    random = np.random.default_rng(0)
    values = random.normal(size=(200, 9))
    nodes = random.integers(0, 6, 200)
    values[random.random(values.shape) < 0.05] = np.nan
    values[:20] = 0
    values[20:30] = np.nan
    values[nodes == 5] = 0
    used = np.where(np.nan_to_num(values).any(axis=1, keepdims=True), values, np.nan)
    expected = pd.DataFrame(used).groupby(nodes).mean().loc[1:].T
    for count in (1, 7, 200):
        means, _ = average_points(np.array_split(values, count), nodes, 5)
        np.testing.assert_allclose(means, expected)


def test_a_dense_run_is_read_in_pieces(tmp_path, executor):
    columns = cortex("left", size=5000) + cortex("right", size=5000)
    labels = np.arange(10_000) % 6 + 1
    atlas = atlas_of(build.write_dlabel(tmp_path / "a.dlabel.nii", labels, NAMES, columns))
    run = np.float32(noise(0, 1200))
    path = build.write_cifti(tmp_path / "run.dtseries.nii", painted(run, labels), columns)
    average_points([np.ones((1, 1), np.float32)], np.ones(1, int), 1)  # compiles it
    tracemalloc.start()
    study = one_scan(executor, path, atlas)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 3
    np.testing.assert_allclose(series_of(study)[0], run, atol=1e-6)


def test_files_that_do_not_fit_are_refused(tmp_path, executor, dlabel):
    values = painted(RUNS[0])

    def refused(path, message, atlas=dlabel):
        with pytest.raises(InputError, match=message):
            one_scan(executor, path, atlas)

    half = build.write_cifti(tmp_path / "half.dtseries.nii", values[:, :40], cortex("left"))
    refused(half, "lacks the right hemisphere")
    left, right = build.write_halves(tmp_path, "small.{}.func.gii", values[:, 2:])
    refused(left, "mesh of 39 vertices, and the atlas on one of 40")
    build.write_gifti(right, values[:5, 40:])
    refused(left, "has 40 volumes, but .* has 5")
    build.write_gifti(right, values[:, 40:], AnatomicalStructurePrimary="CortexLeft")
    refused(left, "by its header it is the left one")
    right.unlink()
    refused(left, "lacks its right hemisphere: small.R.func.gii is missing")
    refused(shutil.copy(left, tmp_path / "run.func.gii"), "holds one hemisphere")
    whole = build.write_cifti(tmp_path / "space-fsLR_run.dtseries.nii", values)
    refused(whole, r"on the surface, so `parcellation.atlas` must be too", None)
    refused(whole, "must be too", atlas_of(write_image(tmp_path / "a.nii", slab_labels(6))))
    other = atlas_of(build.write_dlabel(tmp_path / "fsaverage.dlabel.nii"))
    refused(whole, "on the mesh fsLR, but the atlas is on fsaverage", other)
    refused(write_image(tmp_path / "map.nii", slab_labels(6)), "an atlas of voxels")
    whole.write_bytes(whole.read_bytes()[:-100])
    refused(whole, "ends early")
    annots = build.write_annots(tmp_path)
    with pytest.raises(InputError, match="is the right hemisphere"):
        atlas_of({"left": annots["right"], "right": annots["left"]})


def test_a_file_of_maps_is_no_series_and_is_joined_by_its_names(tmp_path, executor, dlabel):
    maps = np.float32(noise(0, 4))
    rows = cifti2.ScalarAxis([f"p{n}_thickness" for n in (3, 2, 1, 0)])
    path = build.write_cifti(tmp_path / "all.dscalar.nii", painted(maps[::-1]), rows=rows)
    with pytest.raises(InputError, match="holds 4 maps.*dataset.variable"):
        one_scan(executor, path, dlabel)
    for variable in ("p1_thickness", "3"):
        (stored,) = one_scan(executor, path, dlabel, variable=variable).stored
        np.testing.assert_allclose(stored.load().signal, maps[1], atol=1e-7)

    table = write_tsv(tmp_path / "t.tsv", {"subject": ["p0", "p1", "p2", "p3"], "y": list("abab")})
    for file in (path, build.write_halves(tmp_path, "{}.all.mgh", painted(maps))[1]):
        study = load(executor, dlabel, path=table, maps=file, target="y")
        np.testing.assert_allclose([s.load().signal for s in study.stored], maps, atol=1e-7)


@pytest.mark.parametrize("space", ["fsLR", "fsaverage5"])
def test_fmriprep_surfaces_are_denoised_and_cut_like_its_volumes(space, tmp_path):
    runs = {f"sub-{n}_task-a": np.float32(noise(n, 120) + 100) for n in range(6)}
    root = tmp_path / "derivatives"
    write_fmriprep(root, runs, slab_labels(6))
    build.write_fmriprep_surfaces(root, runs)
    events = {"onset": [0, 60, 120, 180], "duration": 50, "trial_type": list("abab")}
    write_tsv(root / "task-a_events.tsv", events)

    def predictions(atlas, **where):
        dataset = {"source": "bids", "path": root, "events": {"lag": 0}, "where": where}
        config = {"dataset": dataset, "parcellation": {"atlas": atlas}, "features": "direct"}
        return graphfmri.run(config | {"model": "ridge"}, write=False, jobs=1).predictions.score

    expected = predictions(write_image(tmp_path / "atlas.nii", slab_labels(6)))
    atlas = build.write_annots(tmp_path)
    np.testing.assert_allclose(predictions(atlas, space=space), expected, atol=1e-6)
    with pytest.raises(InputError, match="several versions, by `space`"):
        predictions(atlas)


@pytest.mark.parametrize("layout", ["fmriprep", "cifti", "gifti", "mgh"])
def test_init_drafts_surfaces(layout, tmp_path):
    folder = tmp_path / "study"
    runs = {f"sub-0{n}_task-a": noise(n, 90) for n in range(8)}
    people = {"participant_id": [name[:6] for name in runs], "diagnosis": list("ab" * 4)}
    write_tsv(folder / "participants.tsv", people)
    build.write_dlabel(folder / "atlas.dlabel.nii")
    if layout == "fmriprep":
        build.write_fmriprep_surfaces(folder, runs)
    for name, run in runs.items():
        if layout == "cifti":
            build.write_cifti(folder / f"{name}.dtseries.nii", painted(run))
        elif layout != "fmriprep":
            pattern = name + ".{}.func.gii" if layout == "gifti" else "{}." + f"{name}.mgz"
            build.write_halves(folder, pattern, painted(run))
    config = tmp_path / "study.yaml"
    config.write_text(draft_config(folder, tmp_path))
    assert yaml.safe_load(config.read_text())["dataset"]["target"] == "diagnosis"
    plan = graphfmri.check(config, jobs=1)
    assert "8 samples" in plan
    assert "6 regions" in plan


@pytest.mark.parametrize("features", ["regions", "voxels"])
@pytest.mark.parametrize("ending", ["dscalar.nii", "{}.func.gii", "{}.mgz"])
def test_maps_come_back_in_the_format_of_the_input(ending, features, tmp_path):
    maps = painted(noise(0, 20) + np.outer(np.arange(20) % 2, [0, 0, 0, 0, 6, 0]))
    for n, values in enumerate(maps[:, None]):
        if "{}" in ending:
            build.write_halves(tmp_path, f"{n}.{ending}", values)
        else:
            build.write_cifti(tmp_path / f"{n}.{ending}", values, rows=cifti2.ScalarAxis(["beta"]))
    sides = ("L", "R") if "gii" in ending else ("lh", "rh")
    table = write_table(tmp_path, [f"{n}.{ending.format(sides[0])}" for n in range(20)])
    config = {"dataset": {"source": "table", "path": table, "target": "group"}, "model": "ridge"}
    config |= {"parcellation": {"atlas": build.write_annots(tmp_path)}, "features": features}
    folder = graphfmri.run(config, out=tmp_path / "out", jobs=1).folder

    names = dict.fromkeys(f"1_{features}_ridge_pattern.{ending.format(side)}" for side in sides)
    images = [nib.load(next((folder / "maps").glob(f"*{n.split('ridge')[1]}"))) for n in names]
    pattern = np.hstack(
        [(i.agg_data() if "gii" in ending else i.get_fdata()).ravel() for i in images]
    )
    if ending == "dscalar.nii" and features == "voxels":
        assert images[0].header.get_axis(1).vertex.tolist() == [*range(10, 40)] * 2
        pattern = np.insert(pattern, [0] * 10 + [30] * 10, 0)
    assert set(BOTH[pattern > 0.8 * pattern.max()]) == {5} and not pattern[BOTH == 0].any()

    model = graphfmri.fit(config, out=tmp_path / "model", jobs=1)
    scan = tmp_path / f"1.{ending.format(sides[1])}"
    predictions = graphfmri.predict(model, scan, write=False, jobs=1)
    assert predictions.y_pred.tolist() == ["b"]


def test_vertices_need_no_atlas_and_keep_the_subcortex(tmp_path, executor):
    columns = cortex("left", np.arange(10, 40)) + cortex("right") + thalamus([(0, 1, 2)])
    values = np.float32(noise(0, 1, 71))
    path = build.write_cifti(tmp_path / "m.dscalar.nii", values, columns, cifti2.ScalarAxis(["a"]))
    study = one_scan(executor, path, None, Voxels)
    assert [study.domain.names[at] for at in (0, 30, 70)] == ["L_10", "R_0", "0_1_2"]
    np.testing.assert_array_equal(study.stored[0].load().signal, values[0])


@pytest.fixture
def real(real_data):
    return real_data / "surfaces"


def pair(folder, name, sides="LR"):
    return {"left": folder / name.format(sides[0]), "right": folder / name.format(sides[1])}


def test_workbench_parcellates_alike(real, executor, tmp_path):
    name = "Conte69.MyelinAndCorrThickness.32k_fs_LR"
    by_workbench = nib.load(real.parent / "formats" / f"{name}.ptseries.nii")
    names = by_workbench.header.get_axis(1).name.tolist()
    expected = by_workbench.get_fdata()
    table = write_tsv(tmp_path / "t.tsv", {"subject": ["myelin", "thickness"]})

    def averages(**options):
        atlas = atlas_of(real / "Conte69.parcellations_VGD11b.32k_fs_LR.dlabel.nii", **options)
        study = load(executor, atlas, UNUSED, path=table, maps=real / f"{name}.dtseries.nii")
        return study, [stored.load().signal for stored in study.stored]

    study, signals = averages()
    assert ["MEDIAL.WALL", *study.domain.names] == names
    assert "Labels of the atlas that are no regions: MEDIAL.WALL." in study.notes
    np.testing.assert_allclose(signals, expected[:, 1:], rtol=0, atol=1e-6)
    renamed = {"index": [1, *study.domain.labels], "name": ["rim", *names[1:]]}
    _, signals = averages(names=write_tsv(tmp_path / "names.tsv", renamed))
    np.testing.assert_allclose(signals, expected, rtol=0, atol=1e-6)


def test_real_maps_on_fslr(real, executor):
    files = pair(real, "Glasser_2016.32k.{}.label.gii")
    atlas = atlas_of(files)
    left, right = (nib.load(path).agg_data() for path in files.values())
    labels = np.concatenate([left, np.where(right, right + 180, 0)])
    assert [atlas.names[0], atlas.names[180], len(atlas)] == ["L_V1_ROI", "R_V1_ROI", 360]

    def means(values):
        is_residue = np.abs(values) < 1e-7 * np.quantile(np.abs(values[values != 0]), 0.99)
        return pd.Series(np.where(is_residue, np.nan, values)).groupby(labels).mean()[1:]

    maps = pair(real, "neurovault_map_100259.{}.func.gii")
    (stored,) = one_scan(executor, maps["left"], atlas).stored
    values = np.concatenate([nib.load(path).agg_data() for path in maps.values()])
    np.testing.assert_allclose(stored.load().signal, means(values), atol=1e-5)

    # Its pixdim is 0, which some versions of nibabel refuse.
    (stored,) = one_scan(executor, real / "fs_LR.32k.LR.thickness.dscalar.nii", atlas).stored
    thickness = stored.load().signal
    assert 1.5 < thickness.min() < thickness.max() < 4.5
    assert np.corrcoef(thickness[:180], thickness[180:])[0, 1] > 0.9
    assert atlas.names[thickness.argmin()][2:] in ("3a_ROI", "3b_ROI", "V1_ROI")


def test_a_real_run_on_a_coarser_fsaverage(real, executor, tmp_path):
    annots = pair(real, "{}.Schaefer2018_200Parcels_7Networks_order.annot", ("lh", "rh"))
    runs = pair(real, "rest.fsaverage5.{}.mgz", ("lh", "rh"))
    atlas = atlas_of(annots)
    study = one_scan(executor, runs["left"], atlas)
    expected = []
    for side in runs:
        values = nib.load(runs[side]).get_fdata().squeeze()
        labels = nib.freesurfer.read_annot(annots[side])[0][:10242] * values.any(axis=1)
        expected += [values[labels == label].mean(axis=0) for label in range(1, 101)]
    np.testing.assert_allclose(series_of(study)[0].T, expected, atol=1e-9)
    assert any("taken to be on fsaverage5" in note for note in study.notes)
    assert len(study.domain.network_names) == 7
    centres = pd.read_csv(graphfmri.__path__[0] + "/data/sources/regions/schaefer200.tsv", sep="\t")
    assert np.median(np.linalg.norm(atlas.coordinates - centres[list("xyz")], axis=1)) < 6

    shutil.copy(runs["left"], tmp_path / "rh.mgz")
    shutil.copy(runs["right"], tmp_path / "lh.mgz")
    with pytest.raises(InputError, match="Left and right are swapped"):
        one_scan(executor, tmp_path / "lh.mgz", atlas)
    glasser = atlas_of(pair(real, "Glasser_2016.32k.{}.label.gii"))
    with pytest.raises(InputError, match="10,242 vertices, and the atlas on one of 32,492"):
        one_scan(executor, runs["left"], glasser)


def test_real_series_painted_on_a_surface_predict_like_the_table(real, tmp_path):
    files = pair(real, "Glasser_2016.32k.{}.label.gii")
    left, right = (nib.load(path).agg_data() for path in files.values())
    labels = np.concatenate([left, np.where(right, right + 180, 0)])
    columns = (cortex("left", size=32492) + cortex("right", size=32492))[labels > 0]
    runs = [np.float32(np.load(path)) for path in sorted((real.parent / "hcp/rest").iterdir())[:6]]
    runs = [(run if run.shape[1] == 360 else run.T)[:40] for run in runs]
    names = [f"{number}.dtseries.nii" for number in range(6)]
    for name, run in zip(names, runs, strict=True):
        build.write_cifti(tmp_path / name, painted(run, labels[labels > 0]), columns)

    def scores(table):
        config = {"dataset": {"source": "table", "path": table, "target": "group"}}
        config |= {"parcellation": {"atlas": files}, "features": "logarithm", "model": "ridge"}
        return graphfmri.run(config, write=False, jobs=1).predictions.score

    plain = scores(write_study(tmp_path / "plain", runs))
    np.testing.assert_allclose(scores(write_table(tmp_path, names)), plain, atol=1e-9)
