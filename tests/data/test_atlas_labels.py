"""Which labels of an atlas become regions, and in what order."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel import gifti
from numpy.testing import assert_allclose

import graphfmri
from graphfmri import InputError
from graphfmri.data.brain import surface_atlases
from graphfmri.data.brain.atlases import load_atlas
from graphfmri.data.brain.geometry.label_volumes import looks_like_intensities
from graphfmri.data.brain.parcellation import Parcellation
from graphfmri.methods.graph.connectomes import ConnectomeReader
from tests.cases import ring
from tests.data import surface_builders as build
from tests.data.builders import load, noise, slab_labels, write_image, write_table, write_tsv
from tests.data.surface_builders import LABELS, NAMES, cortex, painted

RUN = np.float32(noise(0))
RIGHT_FIRST = {"left": np.where(LABELS, LABELS + 3, 0), "right": LABELS}
KEYS = dict(enumerate(["???", *NAMES[3:], *NAMES[:3]]))


def atlas_of(atlas, **options):
    return load_atlas(Parcellation.model_validate({"atlas": atlas, **options}))


def read_one(executor, path, atlas):
    return load(executor, atlas, {"target": "unused"}, source="files", pattern=path)


def write_label_gifti(path, labels, names):
    table = gifti.GiftiLabelTable()
    for key, name in names.items():
        table.labels.append(gifti.GiftiLabel(key, 0, 0, 0, 1))
        table.labels[-1].label = name
    array = gifti.GiftiDataArray(np.int32(labels), "label")
    gifti.GiftiImage(labeltable=table, darrays=[array]).to_filename(path)
    return path


def right_first(folder, form):
    """An atlas whose labels 1 to 3 are on the right, and 4 to 6 on the left."""
    names = list(KEYS.values())[1:]
    if form == "one dlabel":
        return build.write_dlabel(
            folder / "a.dlabel.nii", np.hstack([*RIGHT_FIRST.values()]), names
        )
    files = {}
    for side, labels in RIGHT_FIRST.items():
        if form == "two dlabels":  # without the medial wall, as HCP's are
            path = folder / f"a.{side[0].upper()}.dlabel.nii"
            vertices = np.flatnonzero(labels)
            files[side] = build.write_dlabel(path, labels[vertices], names, cortex(side, vertices))
        else:
            files[side] = write_label_gifti(folder / f"a.{side[0].upper()}.label.gii", labels, KEYS)
    return files


@pytest.mark.parametrize("form", ["two giftis", "two dlabels", "one dlabel"])
def test_left_comes_first_though_the_labels_begin_on_the_right(form, tmp_path, executor):
    files = right_first(tmp_path, form)
    scan = build.write_cifti(tmp_path / "run.dtseries.nii", painted(RUN))
    study = read_one(executor, scan, atlas_of(files))
    assert study.domain.names == NAMES
    assert_allclose(study.stored[0].load().series, RUN, atol=1e-7)
    assert any("here they come first" in note for note in study.notes)

    reader = ConnectomeReader(study.domain, None, False)
    np.save(tmp_path / "graph.npy", ring(6))
    assert_allclose(reader.read(tmp_path / "graph.npy").weights, ring(6))
    with pytest.raises(InputError, match="whether those numbers are labels or only count"):
        reader.read(write_tsv(tmp_path / "graph.tsv", pd.DataFrame(ring(6), columns=range(1, 7))))

    plain = [name.replace("_", "-area-") for name in NAMES]
    for columns in ({"name": plain}, {"name": plain[3:] + plain[:3]}):
        assert atlas_of(files, names=write_tsv(tmp_path / "n.tsv", columns)).names == plain
    renamed = {"index": range(1, 7), "name": ["L_x", "L_y", "L_z", "R_x", "R_y", "R_z"]}
    with pytest.raises(InputError, match="'R_x' at the index 4, .* that label is on the left"):
        atlas_of(files, names=write_tsv(tmp_path / "n.tsv", renamed))


def test_unnamed_columns_may_be_in_workbenchs_order_or_in_ours(tmp_path, executor):
    np.save(tmp_path / "run.npy", RUN)
    with pytest.raises(InputError, match="nothing says which come first in the file"):
        read_one(executor, tmp_path / "run.npy", atlas_of(right_first(tmp_path, "one dlabel")))


def test_a_model_keeps_the_order_that_it_was_fitted_in(tmp_path, monkeypatch):
    scans = [
        build.write_cifti(tmp_path / f"{seed}.dtseries.nii", painted(noise(seed)))
        for seed in range(10)
    ]
    data = {"dataset": {"source": "table", "path": write_table(tmp_path, scans), "target": "group"}}
    config = data | {"features": "direct", "model": "ridge", "cv": {"folds": 2}}
    config["parcellation"] = {"atlas": right_first(tmp_path, "two giftis")}
    with monkeypatch.context() as patch:
        patch.setattr(surface_atlases, "_left_before_right", lambda regions, *_: regions)
        models = [graphfmri.fit(config, out=tmp_path / "by_label", jobs=1)]
    models.append(graphfmri.fit(config, out=tmp_path / "left_first", jobs=1))
    scores = [graphfmri.predict(model, data, jobs=1, write=False).score for model in models]
    assert_allclose(*scores, atol=1e-6)


def test_a_dlabel_of_the_wrong_hemisphere_is_refused(tmp_path):
    left = build.write_dlabel(tmp_path / "one.dlabel.nii", LABELS, NAMES, cortex("right"))
    right = build.write_dlabel(tmp_path / "two.dlabel.nii", LABELS, NAMES, cortex("left"))
    with pytest.raises(InputError, match="given as the left hemisphere, but labels the right"):
        atlas_of({"left": left, "right": right})


@pytest.mark.parametrize("first", ["cuneus", "unknown", "???", "Unlabeled", "label-00"])
def test_the_first_entry_of_an_annotation_is_a_region_by_its_name(first, tmp_path, executor):
    labels = LABELS - 1  # the first ten vertices have no entry
    colours = np.column_stack([np.arange(1, 4), np.zeros((3, 3), int)])
    files = {"left": tmp_path / "lh.a.annot", "right": tmp_path / "rh.a.annot"}
    for path in files.values():
        nib.freesurfer.write_annot(path, labels, colours, [first, "b", "c"])
    scan = build.write_halves(tmp_path, "{}.mgh", painted(RUN))[0]
    study = read_one(executor, scan, atlas_of(files))
    regions = [0, 1, 2, 3, 4, 5] if first == "cuneus" else [1, 2, 4, 5]
    names = [f"{side}_{name}" for side in "LR" for name in (first, "b", "c")]
    assert study.domain.names == [names[region] for region in regions]
    assert_allclose(study.stored[0].load().series, RUN[:, regions], atol=1e-7)


def test_a_wall_is_no_part_of_the_other_sides_region_with_its_label(tmp_path, executor):
    left = {4: "medial_wall", 1: "L_a", 2: "L_b", 3: "L_c"}
    files = {
        "left": write_label_gifti(tmp_path / "L.label.gii", np.where(LABELS, LABELS, 4), left),
        "right": write_label_gifti(
            tmp_path / "R.label.gii", RIGHT_FIRST["left"], dict(enumerate(NAMES[3:], 4))
        ),
    }
    values = painted(RUN)
    values[:, :10] = 50
    study = read_one(
        executor, build.write_cifti(tmp_path / "a.dtseries.nii", values), atlas_of(files)
    )
    assert_allclose(study.stored[0].load().series, RUN, atol=1e-7)


@pytest.mark.parametrize("rows", ["in order", "shuffled", "some"])
def test_node_indices_place_the_rows_and_are_no_volume(rows, tmp_path, executor):
    shuffled = np.random.default_rng(0).permutation(build.MESH)
    vertices = {"in order": np.sort(shuffled), "shuffled": shuffled, "some": shuffled[:30]}[rows]
    for side, half in zip("LR", np.hsplit(painted(RUN), 2), strict=True):
        arrays = [gifti.GiftiDataArray(np.int32(vertices), "node index")]
        arrays += [gifti.GiftiDataArray(volume[vertices]) for volume in half]
        gifti.GiftiImage(darrays=arrays).to_filename(tmp_path / f"run.{side}.func.gii")
    atlas = atlas_of(build.write_annots(tmp_path))
    if rows == "some":
        with pytest.raises(InputError, match="only some of its mesh's vertices"):
            read_one(executor, tmp_path / "run.L.func.gii", atlas)
    else:
        study = read_one(executor, tmp_path / "run.L.func.gii", atlas)
        assert_allclose(study.stored[0].load().series, RUN, atol=1e-7)


def test_percentages_are_no_labels(tmp_path):
    squared_distance = ((np.indices((16, 16, 16)) - 7.4) ** 2).sum(axis=0)
    percent = np.int16(np.rint(100 / (1 + squared_distance / 9) ** 2))
    with pytest.raises(InputError, match=r"atlas\.nii is not a label image"):
        atlas_of(write_image(tmp_path / "atlas.nii", percent))


def test_small_and_untidy_atlases_are_labels():
    cubes = np.arange(1, 65).reshape(4, 4, 4)
    scattered = np.random.default_rng(0).integers(0, 12, (8, 8, 8))
    for labels in (slab_labels(30), cubes, np.kron(cubes, np.ones((2, 2, 2), int)), scattered):
        assert not looks_like_intensities(labels)


def test_real_atlases_are_told_from_real_probabilities(real_data):
    for name in ("aal116", "schaefer200", "Tian_Subcortex_S1_3T_2009cAsym"):
        labels = nib.load(real_data / "atlases" / f"{name}.nii.gz").get_fdata().astype(int)
        assert not looks_like_intensities(labels)
        assert not looks_like_intensities(labels[::3, ::3, ::3])
    maps = np.asarray(nib.load(real_data / "atlases/difumo64_3mm.nii.gz").dataobj[..., :4])
    for weights in np.moveaxis(maps, 3, 0):
        assert looks_like_intensities(np.rint(100 * weights / weights.max()).astype(int))


def test_a_real_atlas_renumbered_from_the_right_is_the_same_atlas(real_data, tmp_path):
    files = {
        s: real_data / f"surfaces/Glasser_2016.32k.{s[0].upper()}.label.gii" for s in RIGHT_FIRST
    }
    left = nib.load(files["left"])
    names = {key + 180: name for key, name in left.labeltable.get_labels_as_dict().items() if key}
    labels = np.where(left.agg_data(), left.agg_data() + 180, 0)
    moved = files | {"left": write_label_gifti(tmp_path / "L.label.gii", labels, names)}
    table = real_data / "hcp/glasser360_regions.tsv"
    expected = atlas_of(files, names=table)
    atlas = atlas_of(moved, names=table)
    assert (atlas.names, atlas.networks) == (expected.names, expected.networks)
    assert np.array_equal(atlas.surface.nodes, expected.surface.nodes)


@pytest.mark.parametrize(
    ("dim", "message"),
    [
        ([3, 32767, 32767, 32767, 1, 1], "the limit is"),
        ([5, 5, 4, 4, 32767, 32767], "the limit is"),
        ([3, 200, 200, 200, 1, 1], "it ends in volume 1"),
    ],
)
def test_an_image_that_claims_an_absurd_size(dim, message, tmp_path):
    path = write_image(tmp_path / "atlas.nii", slab_labels(3))
    with path.open("r+b") as file:
        file.seek(40)  # where the header keeps `dim`
        file.write(np.int16(dim).tobytes())
    with pytest.raises(InputError, match=rf"atlas\.nii .*{message}"):
        atlas_of(path)
