"""Nothing in a header is taken on trust."""

import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.spatial.transform import Rotation

from graphfmri.data.brain.atlases import load_atlas
from graphfmri.data.brain.parcellation import Parcellation
from graphfmri.errors import InputError
from tests.data.builders import (
    AFFINE,
    load,
    noise,
    paint,
    region_averages,
    slab_labels,
    write_basc,
    write_fmriprep,
    write_image,
    write_json,
    write_table,
    write_tsv,
)

LABELS = slab_labels(6)
UNUSED = {"target": "unused"}


def study_of(executor, atlas, *files, **options):
    return load(executor, atlas, path=write_table(files[0].parent, files), call=UNUSED, **options)


def test_an_image_without_an_orientation_is_refused(tmp_path, atlas):
    values = paint(noise(0)[0], LABELS)
    nib.Nifti1Image(values, None).to_filename(tmp_path / "map.nii")
    nib.AnalyzeImage(values, AFFINE).to_filename(tmp_path / "old.img")
    for name in ("map.nii", "old.img"):
        with pytest.raises(InputError, match=f"{name} has no orientation"):
            region_averages(tmp_path / name, atlas)


@pytest.mark.parametrize("image_class", [nib.Nifti1Pair, nib.Spm2AnalyzeImage])
@pytest.mark.parametrize("name", ["con.img", "con.hdr"])
def test_img_and_hdr(tmp_path, executor, atlas, name, image_class):
    for values in noise(0, 2):  # the second must not come from the cache
        image_class(paint(values, LABELS), AFFINE).to_filename(tmp_path / name)
        assert_allclose(study_of(executor, atlas, tmp_path / name).stored[0].load().signal, values)


def test_a_fifth_dimension_needs_a_choice(tmp_path, executor, atlas):
    image = nib.Nifti1Image(paint(noise(0, 3), LABELS)[:, :, :, None], AFFINE)
    labels = b'<AFNI_atr atr_name="BRICK_LABS" >\n "Full_Fstat~face#0_Coef~face#0_Tstat"'
    image.header.extensions.append(nib.nifti1.Nifti1Extension("afni", labels))
    image.to_filename(path := tmp_path / "stats.nii.gz")
    with pytest.raises(InputError, match=r"`dataset\.variable`: Full_Fstat, face#0_Coef"):
        study_of(executor, atlas, path)
    for variable in (2, "face#0_Coef"):
        study = study_of(executor, atlas, path, variable=variable)
        assert_allclose(study.stored[0].load().signal, noise(0)[1])


def test_uneven_volume_times_are_refused(tmp_path, executor, atlas):
    path = write_image(tmp_path / "a_bold.nii", paint(noise(0), LABELS), tr=10)
    write_json(tmp_path / "a_bold.json", VolumeTiming=[10 * (n // 4) + n % 4 for n in range(40)])
    write_tsv(tmp_path / "a_events.tsv", {"onset": [0], "duration": 9, "trial_type": "x"})
    for options in ({}, {"tr": 2, "events": {}}):
        with pytest.raises(InputError, match="not evenly spaced"):
            study_of(executor, atlas, path, **options)
    write_json(tmp_path / "a_bold.json", VolumeTiming=list(range(0, 120, 3)))
    assert study_of(executor, atlas, path).trs == [3]


@pytest.mark.parametrize(("step", "tr"), [(720, 0.72), (0.002, None), (50, None), (1e5, None)])
def test_an_implausible_tr_is_not_used(tmp_path, executor, atlas, step, tr):
    models = [nib.cifti2.BrainModelAxis.from_surface([n], 6, "CortexLeft") for n in range(6)]
    parcels = nib.cifti2.ParcelsAxis.from_brain_models(list(zip("abcdef", models, strict=True)))
    cifti = nib.Cifti2Image(noise(0), (nib.cifti2.SeriesAxis(0, step, 40), parcels))
    cifti.to_filename(tmp_path / "a.ptseries.nii")
    image = write_image(tmp_path / "b.nii", paint(noise(1), LABELS), tr=step)
    study = study_of(executor, atlas, tmp_path / "a.ptseries.nii", image)
    assert [sample.tr for sample in study.samples] == [tr, tr]
    write_json(tmp_path / "b.json", RepetitionTime=step)
    with pytest.raises(InputError, match="RepetitionTime gives a TR of"):
        study_of(executor, atlas, image)
    assert study_of(executor, atlas, image, tr=2).trs == [2]


def test_a_childs_template_needs_its_own_atlas(tmp_path, data, executor):
    runs = {f"sub-{n}_task-rest": noise(n, 60) for n in range(2)}
    write_fmriprep(tmp_path / "out", runs, LABELS, spaces=["MNIPediatricAsym_cohort-2"])
    section = {"source": "bids", "path": tmp_path / "out", "call": UNUSED}
    write_basc(data, LABELS, 122, "sym")
    with pytest.raises(InputError, match="MNIPediatricAsym, but the atlas is for the adult"):
        load(executor, load_atlas(Parcellation(atlas="basc", resolution=122)), **section)
    childs_atlas = write_image(tmp_path / "tpl-MNIPediatricAsym_dseg.nii", LABELS)
    study = load(executor, load_atlas(Parcellation(atlas=childs_atlas)), **section)
    assert (len(study.samples), study.notes) == (2, [])


@pytest.fixture(scope="module")
def schaefer(real_data):
    return load_atlas(Parcellation(atlas=real_data / "atlases/schaefer200.nii.gz"))


@pytest.fixture(scope="module")
def heat(real_data):
    return nib.load(real_data / "heat_maps/heat_sub_01.nii.gz")


class TestRealBrain:
    def test_moved_or_turned_it_is_refused(self, tmp_path, executor, schaefer, heat):
        moves = [nib.affines.from_matvec(np.eye(3), 20 * axis) for axis in np.eye(3)]
        turns = [Rotation.from_euler(axis, 20, degrees=True).as_matrix() for axis in "xyz"]
        moves += map(nib.affines.from_matvec, turns)
        files = [
            write_image(tmp_path / f"{n}.nii", heat.get_fdata(dtype="f4"), move @ heat.affine)
            for n, move in enumerate(moves)
        ]
        with pytest.raises(InputError, match=r"off by about 20 mm.* 6 have this problem"):
            study_of(executor, schaefer, *files)

    def test_slabs_and_generous_masks_are_fine(self, tmp_path, executor, schaefer, heat):
        brain = heat.get_fdata() != 0
        _, y, z = np.indices(heat.shape)
        generous = ndimage.binary_dilation(brain, iterations=3)
        masks = [brain, brain & (z > 35), brain & (abs(z - y / 2 - 10) < 14), z + y / 3 > 30]
        masks += [generous & (z + y / 3 > 35)]
        files = [
            write_image(tmp_path / f"{n}.nii", np.float32((1 + n) * mask), heat.affine)
            for n, mask in enumerate(masks)
        ]
        study = study_of(executor, schaefer, *files)
        assert_allclose([np.nanmean(s.load().signal) for s in study.stored], range(1, 6))
