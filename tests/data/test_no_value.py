"""Codes, zeros and residue that stand for no value."""

import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphfmri
from graphfmri.data.brain.atlases import load_atlas
from graphfmri.data.brain.parcellation import Parcellation
from graphfmri.data.formats.nifti import read_mask
from graphfmri.data.formats.regional_files import read_grid
from graphfmri.errors import InputError
from tests.cases import analyse, map_study, series_study
from tests.data.builders import (
    AFFINE,
    load,
    noise,
    paint,
    region_averages,
    slab_labels,
    write_image,
    write_study,
)

LABELS = slab_labels(6)


def target_of(folder, executor, values, **options):
    """Return the classes or numbers that are left of a target with these cells."""
    path = write_study(folder, list(noise(0, len(values))), y=values)
    study = load(executor, path=path, target="y", **options)
    if study.classes:
        return [study.classes[code] for code in study.target]
    return study.target.tolist()


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([1, 2] * 3, 999),
        ([1, 2] * 3, -1),
        ([0, 1] * 3, 9),
        ([85, 100, 131] * 2, -999),
        ([0, 7, 22] * 2, -99),
        ([21.5, 30, 44] * 2, 99.0),
        (["patient", "control"] * 3, "None"),
        (["patient", "control"] * 3, "?"),
    ],
)
def test_a_likely_code_is_asked_about(tmp_path, executor, values, code):
    with pytest.raises(InputError, match=r"in 2 of 8 samples.*`dataset\.missing: \["):
        target_of(tmp_path, executor, [code, *values, code])
    without_code = target_of(tmp_path, executor, [code, *values, code], missing=[code])
    assert without_code == target_of(tmp_path, executor, values)
    assert len(target_of(tmp_path, executor, [code, *values, code], missing=[])) == 8


@pytest.mark.parametrize(
    "values",
    [[-1, 1], [-1, 0, 1], [80, 99, 120], [1, 5, 9], [420, 999, 730], [7, 8, 9], ["none", "drug"]],
)
def test_real_values_are_not_asked_about(tmp_path, executor, values):
    assert len(target_of(tmp_path, executor, values * 2)) == 2 * len(values)


def test_a_full_stop_is_missing_in_any_column(tmp_path, executor):
    assert target_of(tmp_path, executor, ["a", ".", "b", "a"]) == ["a", "b", "a"]
    assert target_of(tmp_path, executor, [1.5, ".", 2, 3]) == [1.5, 2, 3]


def test_a_code_in_a_covariate_is_a_missing_value(tmp_path):
    def config(code):
        study = map_study(
            tmp_path / str(code), noise(0, 20), y=[0, 1] * 10, iq=[code, *range(90, 109)]
        )
        return study | {"model": {"method": "ridge", "covariates": "iq"}}

    coded = config(-999)
    with pytest.raises(InputError, match="`iq` is -999 in 1 of 20"):
        analyse(coded)
    coded["dataset"]["missing"] = -999
    assert analyse(coded).predictions.equals(analyse(config("NA")).predictions)


def test_check_shows_numbered_classes_that_would_be_a_regression(tmp_path):
    plan = graphfmri.check(map_study(tmp_path, noise(0, 12), y=[1, 2, 3] * 4), jobs=1)
    assert "regression, on the values 1 (4 times), 2 (4 times), 3" in " ".join(plan.split())


def test_a_point_that_may_separate_thousands_is_ambiguous_where_it_is_used(tmp_path, executor):
    write_study(tmp_path, list(noise(0, 3)))
    rows = ["file;subject;rt;age", "scan0.npy;1;980;20", "scan1.npy;2;1.234;30", "scan2.npy;3;7;45"]
    path = tmp_path / "t.csv"
    path.write_text("\n".join(rows))
    assert load(executor, path=path, target="age").target.tolist() == [20, 30, 45]
    with pytest.raises(InputError, match=r"line 3: '1\.234' is ambiguous.*1,234 or 1234"):
        load(executor, path=path, target="rt")
    path.write_text("\n".join(rows).replace(";7;", ";0.5;"))
    assert load(executor, path=path, target="rt").target.tolist() == [980, 1.234, 0.5]
    path.write_text("a;b;c\n980;1.234;975\n1.002;990;1.100\n")
    with pytest.raises(InputError, match="is ambiguous"):
        read_grid(path)


def test_rows_of_zeros_are_censored_like_rows_of_nan(tmp_path):
    random = np.random.default_rng(0)
    censored = random.random((20, 80, 1)) < np.resize([0.1, 0.2], 20)[:, None, None]
    series = random.normal(size=(20, 80, 8))

    def results_with(blank):
        config = series_study(tmp_path / str(blank), np.where(censored, blank, series))
        return analyse(config, graph="covariance")

    zeros = results_with(0)
    nans = results_with(np.nan)
    assert zeros.predictions.equals(nans.predictions)
    assert zeros.quality["censored_volumes"].sum() > 100


def test_a_run_that_is_cut_short_is_left_out_by_name(tmp_path, executor):
    path = write_study(tmp_path, [noise(seed, 200 if seed else 4) for seed in range(5)])
    study = load(executor, path=path, target="group", regions=6)
    assert study.volumes.tolist() == [200] * 4
    assert "scan0.npy" in study.notes[0]
    assert len(load(executor, path=path, target="group", regions=6, min_volumes=4).samples) == 5


@pytest.mark.parametrize("residue", ["scaled integers", "resampling"])
def test_residue_is_background_in_images_and_masks(tmp_path, atlas, residue):
    values = paint(2 + noise(0)[0], LABELS)
    values[:, 1, 1] = 0
    values[0, 0, 0] = -3.3
    inside = values != 0
    if residue == "resampling":
        write_image(tmp_path / "map.nii", values + 1e-12 * noise(1, 8, 16).reshape(values.shape))
    else:
        nib.Nifti1Image(values, AFFINE, dtype="i2").to_filename(tmp_path / "map.nii")
    assert nib.load(tmp_path / "map.nii").get_fdata().all()
    assert_allclose(region_averages(tmp_path / "map.nii", atlas), [2 + noise(0)[0]], atol=1e-3)
    assert_array_equal(read_mask(tmp_path / "map.nii", values.shape, AFFINE), inside)


def test_labels_in_scaled_integers(tmp_path):
    labels = np.array([0.0, 17, 53, 1003, 2035])[slab_labels(4)]
    nib.Nifti1Image(labels, AFFINE, dtype="i2").to_filename(tmp_path / "atlas.nii")
    atlas = load_atlas(Parcellation(atlas=tmp_path / "atlas.nii"))
    assert atlas.labels.tolist() == [17, 53, 1003, 2035]
    nib.Nifti1Image(labels, AFFINE, dtype="u1").to_filename(tmp_path / "atlas.nii")
    with pytest.raises(InputError, match="too coarsely"):
        load_atlas(Parcellation(atlas=tmp_path / "atlas.nii"))


def test_a_diagonal_that_is_not_one_is_asked_about(tmp_path):
    matrices = np.array([np.corrcoef(noise(seed, 150).T) for seed in range(20)])
    odd = matrices - np.resize([0.2, 0.5], 20)[:, None, None] * np.eye(6)

    def config(saved, kind):
        study = series_study(tmp_path / kind, saved)
        study["dataset"]["kind"] = kind
        return study | {"graph": "dataset", "features": "logarithm"}

    with pytest.raises(InputError, match="Are these covariances"):
        analyse(config(odd, "matrix"))
    clean = analyse(config(matrices, "matrix")).predictions
    assert_allclose(analyse(config(odd, "correlation")).predictions.score, clean.score)
    as_given = analyse(config(odd, "covariance")).predictions
    assert (as_given.y_pred == as_given.y_true).all()


AGES = [23, 25, 31, 34, 38, 41, 47, 52, 58, 60]


def test_a_lone_negative_number_is_asked_about(tmp_path, executor):
    with pytest.raises(InputError, match=r"is -4 in 1 of 11 samples.* `dataset.missing: \[-4\]`"):
        target_of(tmp_path, executor, [*AGES, -4])
    assert target_of(tmp_path, executor, [*AGES, -4], missing=["-4"]) == AGES
    assert target_of(tmp_path, executor, [*AGES, -4], missing=[]) == [*AGES, -4]


def test_a_zero_far_below_all_other_values_is_asked_about(tmp_path, executor):
    scores = [*range(95, 125, 2), 0]
    with pytest.raises(InputError, match="is 0 in 1 of 16 samples and otherwise at least 95"):
        target_of(tmp_path, executor, scores)
    assert target_of(tmp_path, executor, scores, missing=[]) == scores


@pytest.mark.parametrize(
    "values",
    [[-2, 0, 1, 2, 3, 5, 8], [-4, -3, -2, *AGES], [-3.7, *AGES], [0, *range(2, 40, 3)]],
    ids=["changes", "several", "fraction", "scores down to zero"],
)
def test_real_negative_numbers_and_zeros_are_kept(tmp_path, executor, values):
    assert target_of(tmp_path, executor, values) == values
