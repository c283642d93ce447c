"""NIfTI images and atlases of voxels: averages, grids, the TR, and the named atlases."""

import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import detrend
from scipy.stats import zscore

from graphfmri.data.brain.atlases import atlas_from_labels, load_atlas
from graphfmri.data.brain.domain import Domain, Voxels
from graphfmri.data.brain.parcellation import Parcellation
from graphfmri.errors import InputError, RunError
from tests.data.builders import (
    AFFINE,
    load,
    noise,
    paint,
    region_averages,
    slab_labels,
    write_basc,
    write_image,
    write_json,
    write_table,
    write_tsv,
)

LABELS = slab_labels(6)
UNUSED = {"target": "unused"}


def test_labels_may_be_floats_with_gaps_and_may_be_named(tmp_path, executor):
    image = write_image(tmp_path / "atlas.nii", np.float32([0, 1001, 1, 2])[slab_labels(3)])
    names = write_tsv(tmp_path / "names.tsv", {"index": [1001, 2, 1], "name": ["C", "B", "A"]})
    atlas = load_atlas(Parcellation(atlas=image, names=names))
    assert (atlas.labels.tolist(), atlas.names) == ([1, 2, 1001], ["A", "B", "C"])
    assert_allclose(atlas.coordinates, [[-6, -7.5, -7.5], [-3, -7.5, -7.5], [-9, -7.5, -7.5]])
    with pytest.raises(InputError, match="not a label image"):
        load_atlas(Parcellation(atlas=write_image(tmp_path / "soft.nii", LABELS / 4)))


def test_a_mask_removes_voxels_but_no_columns(tmp_path, executor):
    options = Parcellation(
        atlas=write_image(tmp_path / "atlas.nii", LABELS),
        mask=write_image(tmp_path / "mask.nii", np.uint8(LABELS != 2)),
    )
    image = write_image(tmp_path / "map.nii", paint(range(1, 7), LABELS))
    assert_array_equal(region_averages(image, load_atlas(options)), [[1, np.nan, 3, 4, 5, 6]])


def test_nan_and_the_zeros_outside_a_map_are_left_out(tmp_path, atlas):
    values = paint(range(1, 7), LABELS)
    values[1, 1, 1] = np.nan
    values[2, 1] = 0
    values[3] = 0
    means = region_averages(write_image(tmp_path / "map.nii.gz", values), atlas)
    assert_array_equal(means, [[1, 2, np.nan, 4, 5, 6]])


def test_a_zero_inside_a_voxels_series_counts(tmp_path, atlas):
    series = noise(0)
    series[5, 2] = 0
    assert_allclose(
        region_averages(write_image(tmp_path / "run.nii", paint(series, LABELS)), atlas), series
    )


def test_regions_lost_in_resampling_or_out_of_view_shift_nothing(tmp_path, atlas):
    coarse = AFFINE @ np.diag([2, 1, 1, 1])
    image = write_image(tmp_path / "map.nii", paint(range(1, 7), LABELS)[:6:2], coarse)
    assert_array_equal(region_averages(image, atlas), [[np.nan, 2, np.nan, 4, np.nan, np.nan]])


def test_scaled_big_endian_integers_and_a_flipped_axis(tmp_path, atlas):
    flipped = AFFINE @ [[-1, 0, 0, 7], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    image = nib.Nifti1Image(
        paint(100 + noise(0), LABELS)[::-1], flipped, nib.Nifti1Header(endianness=">")
    )
    image.set_data_dtype(np.int16)
    image.to_filename(tmp_path / "run.nii.gz")
    assert_allclose(region_averages(tmp_path / "run.nii.gz", atlas), 100 + noise(0), atol=0.01)


@pytest.mark.parametrize("name", ["run.nii", "run.nii.gz"])
def test_images_that_are_truncated_or_elsewhere_are_refused(tmp_path, atlas, name):
    path = write_image(tmp_path / name, paint(noise(0), LABELS))
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        region_averages(path, atlas)
    write_image(path, paint(noise(0), LABELS), AFFINE + 90 * np.eye(4, k=3))
    with pytest.raises(InputError, match="only 0% of the atlas"):
        region_averages(path, atlas)


@pytest.mark.parametrize(
    ("header", "sidecar", "table", "config", "expected"),
    [
        ((1, "sec"), 2, 3, 4, 4),
        ((1, "sec"), 2, 3, None, 3),
        ((1, "sec"), 2, None, None, 2),
        ((0.72, "sec"), None, None, None, 0.72),
        ((1500, "msec"), None, None, None, 1.5),
        ((1500, "unknown"), None, None, None, 1.5),
        ((1, "unknown"), None, None, None, None),
    ],
)
def test_where_the_tr_comes_from(
    tmp_path, executor, atlas, header, sidecar, table, config, expected
):
    write_image(tmp_path / "run.nii.gz", paint(noise(0), LABELS), AFFINE, *header)
    write_json(tmp_path / "run.json", RepetitionTime=sidecar)
    study = load(
        executor,
        atlas,
        path=write_table(tmp_path, ["run.nii.gz"], tr=[table]),
        tr=config,
        call=UNUSED,
    )
    assert study.samples[0].tr == expected


def test_voxels_keep_their_columns_on_another_grid(tmp_path, executor, atlas):
    values = np.random.default_rng(0).normal(size=LABELS.shape).astype(np.float32)
    call = {"nodes": Voxels, **UNUSED}
    path = write_table(tmp_path, [write_image(tmp_path / "a.nii", values)])
    first = load(executor, atlas, path=path, call=call)
    assert_array_equal(first.stored[0].load().signal, values[LABELS > 0])
    assert len(load(executor, path=path, call=call).domain.names) == values.size

    path = write_table(
        tmp_path, [write_image(tmp_path / "b.nii", values[1:], AFFINE + 3 * np.eye(4, k=3))]
    )
    second = load(executor, first.domain, path=path, call=call)
    assert second.domain.names == first.domain.names
    assert_array_equal(second.stored[0].load().signal, values[LABELS > 0])
    with pytest.raises(InputError, match="needs a `parcellation`"):
        load(executor, path=path, call=UNUSED)


def test_aal_has_the_90_regions_of_the_cerebrum(data, executor):
    folder = data / "aal_SPM12" / "aal" / "atlas"
    write_image(folder / "AAL.nii", np.int16([0, *range(2001, 2117)])[slab_labels(116)])
    rows = "".join(f"<label><index>{2001 + n}</index><name>R{n}</name></label>" for n in range(116))
    (folder / "AAL.xml").write_text(f"<atlas>{rows}</atlas>")
    assert load_atlas(Parcellation(atlas="aal")).names == [f"R{n}" for n in range(90)]


def test_schaefer_and_harvard_oxford_name_their_labels(data, executor):
    stem = data / "schaefer_2018" / "Schaefer2018_100Parcels_7Networks_order"
    write_image(stem.with_name(f"{stem.name}_FSLMNI152_2mm.nii.gz"), slab_labels(100))
    stem.with_suffix(".txt").write_text("".join(f"{n}\tP{n}\t1\t2\t3\t0\n" for n in range(1, 101)))
    schaefer = load_atlas(Parcellation(atlas="schaefer", resolution=100))
    assert schaefer.names == [f"P{n}" for n in range(1, 101)]

    folder = data / "fsl" / "data" / "atlases"
    write_image(
        folder / "HarvardOxford" / "HarvardOxford-cortl-maxprob-thr25-2mm.nii.gz", slab_labels(2)
    )
    rows = '<label index="0">Left Pole</label><label index="1">Right Pole</label>'
    (folder / "HarvardOxford-Cortical-Lateralized.xml").write_text(f"<atlas>{rows}</atlas>")
    harvard = load_atlas(Parcellation(atlas="harvard_oxford"))
    assert harvard.names == ["Left Pole", "Right Pole"]


def test_basc_is_read_in_place_or_reported_as_unreachable(data, executor):
    write_basc(data, np.int16([0, 1, 2, 1])[slab_labels(3)], resolution=7)
    atlas = load_atlas(Parcellation(atlas="basc", resolution=7, version="asym", split=True))
    assert atlas.names == ["1_1", "1_2", "2"]
    with pytest.raises(RunError, match="Cannot download the atlas basc"):
        load_atlas(Parcellation(atlas="basc", resolution=7))


def test_splitting_agrees_with_nilearn(real_data, executor):
    from nilearn.regions import connected_label_regions

    image = next(real_data.glob("basc*/*/*scale064.nii.gz"))
    atlas = load_atlas(Parcellation(atlas="basc", resolution=64, split=True))
    assert_array_equal(atlas.volume.nodes, connected_label_regions(image).get_fdata())
    assert len(load_atlas(Parcellation(atlas="basc", resolution=444, split=True)).names) == 521


def test_real_maps_agree_with_nilearns_resampling(real_data, executor):
    from nilearn.image import resample_to_img

    atlas = load_atlas(Parcellation(atlas="basc", resolution=122))
    study = load(executor, atlas, path=real_data / "heat_maps/samples.tsv", target="condition")
    image = nib.load(real_data / "heat_maps/heat_sub_01.nii.gz")
    labels = resample_to_img(
        next(real_data.glob("basc*/*/*122.nii.gz")), image, "nearest"
    ).get_fdata()
    values = image.get_fdata()
    expected = [values[(labels == label) & (values != 0)].mean() for label in range(1, 123)]
    assert_allclose(study.stored[0].load().signal, expected)


@pytest.mark.parametrize("voxelwise", [False, True])
def test_haxby_from_images_and_events(real_data, executor, voxelwise):
    folder = real_data / "haxby"
    image = nib.load(folder / "labels.nii.gz")
    labels = np.asarray(image.dataobj)
    study = load(
        executor,
        atlas_from_labels(labels, image.affine, {}),
        {"nodes": Voxels if voxelwise else Domain},
        source="files",
        pattern=folder / "run-{run}_bold.nii.gz",
        confounds_files=folder / "run-{run}_motion.txt",
        events={"lag": 5},
    )
    assert (len(study.stored), len(study.classes), len(set(study.subjects))) == (96, 8, 1)
    run = nib.load(folder / "run-01_bold.nii.gz").get_fdata()
    regions = [run[labels == label].mean(axis=0) for label in np.unique(labels)[1:]]
    series = np.transpose(run[labels > 0] if voxelwise else regions)
    design = np.column_stack([np.loadtxt(folder / "run-01_motion.txt"), np.ones(121)])
    residual = series - design @ np.linalg.lstsq(design, series)[0]
    sample = study.stored[0].load()
    assert study.classes[study.target[0]] == "scissors"
    assert_allclose(sample.signal, zscore(detrend(residual, axis=0))[8:17].mean(axis=0), atol=1e-5)
    assert (sample.series is None) == voxelwise


def test_a_named_atlas_is_known_by_its_content(data):
    for labels in (slab_labels(6), slab_labels(6)[::-1]):
        write_basc(data, labels, 7, "sym")
        assert_array_equal(
            load_atlas(Parcellation(atlas="basc", resolution=7)).volume.nodes, labels
        )
