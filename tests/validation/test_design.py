"""The folds and permutations of a design, on studies that are only a table."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from graphfmri import InputError
from graphfmri.numerics.groups import is_constant_within
from graphfmri.validation.design.cv_methods import (
    KFold,
    LeaveOneGroupOut,
    LeaveOneSubjectOut,
    SingleSplit,
)
from graphfmri.validation.design.design import make_design
from graphfmri.validation.design.training_sizes import with_training_size
from tests.validation.table_studies import sites_with, table_study

# Each method, with the column whose groups it must keep whole.
METHODS = {
    "k-fold": (KFold(folds=4, repeats=2), "subject"),
    "k-fold by family": (KFold(folds=4, group="family"), "family"),
    "one subject out": (LeaveOneSubjectOut(inner="leave_one_subject_out"), "subject"),
    "one family out": (LeaveOneGroupOut(group="family"), "family"),
    "one site out": (LeaveOneGroupOut(group="site"), "subject"),
    "split": (SingleSplit(repeats=3), "subject"),
    "split by family": (SingleSplit(group="family"), "family"),
}
TIED_SITES = [(45, 15), (10, 30), (20, 20)]


def design_of(study, cv, *, seed=0, n_permutations=30, **options):
    return make_design(study, cv, seed=seed, n_permutations=n_permutations, **options)


def cv_folds(design, repeat=0):
    return [fold for fold in design.folds if fold.split == "cv" and fold.repeat == repeat]


def rows_of_folds(folds):
    return [(fold.train.tolist(), fold.test.tolist(), fold.inner.tolist()) for fold in folds]


def random_table(seed):
    """Return the columns of 30 pairs of siblings at 3 sites, with 1 to 3 rows each, in any order.

    The site and motion go with the target, and the last 6 families are held out.
    """
    random = np.random.default_rng(seed)
    subject = random.permutation(np.repeat(range(60), random.integers(1, 4, 60)))
    family = subject // 2
    site = family % 3
    trait = random.normal(size=60)[subject] + 0.7 * site
    n_classes = (2, 3, 0)[seed % 3]
    y = trait
    if n_classes:
        y = np.digitize(trait, np.quantile(trait, np.arange(1, n_classes) / n_classes))
    return {
        "y": y,
        "n_classes": n_classes,
        "subject": subject,
        "family": family,
        "site": site,
        "motion": 1 + 0.1 * (trait + random.normal(size=len(subject))),
        "held_out": family >= 24,
    }


def assert_dealt_evenly(design, labels):
    """Every fold tests as many rows of each label as any other fold, give or take one."""
    counts = np.array(
        [np.bincount(labels[fold.test], minlength=labels.max() + 1) for fold in cv_folds(design)]
    )
    assert np.ptp(counts, axis=0).max() <= 1


def labels_stay_within(design, groups):
    """Return whether every permutation gives each group the labels that it truly has."""
    by_group = [np.sort(design.targets[groups == group], axis=0) for group in np.unique(groups)]
    return all((targets == targets[:, :1]).all() for targets in by_group)


def fold_of_each_row(design):
    folds = np.full(len(design.targets), -1)
    for fold in cv_folds(design):
        folds[fold.test] = fold.index
    return folds


# Who is tested when.


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", METHODS)
def test_no_unit_is_on_both_sides_of_an_outer_or_an_inner_fold(method, seed):
    cv, column = METHODS[method]
    table = random_table(seed)
    units = table[column]
    design = design_of(table_study(**table), cv, seed=seed)
    for fold in [*design.folds, design.final]:
        assert not set(units[fold.train]) & set(units[fold.test])
        assert is_constant_within(fold.inner, units[fold.train])
        n_inner = cv.inner if isinstance(cv.inner, int) else len(set(units[fold.train]))
        assert set(fold.inner) == set(range(n_inner))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", METHODS)
def test_each_repeat_tests_every_row_once_and_trains_on_all_others(method, seed):
    cv, _ = METHODS[method]
    table = random_table(seed)
    design = design_of(table_study(**table), cv, seed=seed)
    available = np.flatnonzero(~table["held_out"]).tolist()
    for repeat in range(cv.n_repeats):
        folds = cv_folds(design, repeat)
        for fold in folds:
            assert sorted([*fold.train, *fold.test]) == available
        if isinstance(cv, SingleSplit):
            assert len(folds) == 1
        else:
            assert sorted(np.concatenate([fold.test for fold in folds])) == available

    (of_hold_out,) = [fold for fold in design.folds if fold.split == "test"]
    assert of_hold_out.train.tolist() == available
    assert of_hold_out.test.tolist() == np.flatnonzero(table["held_out"]).tolist()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "class_sizes",
    [[(41, 12)], [(20, 13, 9)], TIED_SITES, [(21, 21), (13, 13), (9, 9)]],
    ids=["two classes", "three classes", "tied sites", "untied sites"],
)
def test_each_fold_has_its_share_of_every_site_and_class(class_sizes, seed):
    site, y = sites_with(*class_sizes)
    study = table_study(y, n_classes=len(class_sizes[0]), site=site)
    design = design_of(study, KFold(folds=5), seed=seed)
    assert_dealt_evenly(design, 3 * site + y)
    assert_dealt_evenly(design, site)
    assert_dealt_evenly(design, np.zeros_like(y))


def test_a_split_tests_its_share_of_each_class():
    _, y = sites_with((40, 10))
    design = design_of(table_study(y), SingleSplit(test_size=0.2, repeats=5))
    assert [np.bincount(y[fold.test]).tolist() for fold in design.folds] == [[8, 2]] * 5


def test_a_split_reaches_people_at_every_place_in_their_sites():
    """Every fifth person in order of site and class would be the middle one of each site."""
    site, y = sites_with(*[(4, 1), (1, 4)] * 6)
    design = design_of(table_study(y, site=site), SingleSplit(test_size=0.2, repeats=30))
    is_rare_at_site = y != site % 2
    assert any(is_rare_at_site[fold.test].any() for fold in design.folds)


def test_folds_follow_the_seed_and_the_repeat_and_not_the_order_of_rows():
    y = np.arange(30) % 2
    study = table_study(y)
    design = design_of(study, KFold(folds=3, repeats=2))
    first = rows_of_folds(cv_folds(design))
    assert first == rows_of_folds(design_of(study, KFold(folds=3), n_permutations=0).folds)
    assert first != rows_of_folds(design_of(study, KFold(folds=3), seed=1).folds)

    second = rows_of_folds(cv_folds(design, repeat=1))
    assert second != first
    from_second = design_of(study, KFold(folds=3), first_repeat=1)
    assert rows_of_folds(from_second.folds) == second
    assert from_second.targets.shape == (30, 1)

    order = np.random.default_rng(0).permutation(30)
    reordered = design_of(table_study(y[order], subject=order), KFold(folds=3))
    np.testing.assert_array_equal(fold_of_each_row(reordered), fold_of_each_row(design)[order])
    np.testing.assert_array_equal(reordered.targets, design.targets[order])


def test_inner_folds_do_not_depend_on_the_labels():
    designs = [
        design_of(table_study(y), LeaveOneSubjectOut())
        for y in (np.arange(24) % 2, np.arange(24) // 12)
    ]
    assert rows_of_folds(designs[0].folds) == rows_of_folds(designs[1].folds)


def test_a_study_of_the_same_people_gets_the_folds_of_another_and_keeps_its_own_ties():
    site, y = sites_with(*TIED_SITES)
    without_sites = design_of(table_study(y), KFold(folds=5))
    assert not labels_stay_within(without_sites, site)
    design = design_of(table_study(y, site=site), KFold(folds=5), like=without_sites)
    assert rows_of_folds(design.folds) == rows_of_folds(without_sites.folds)
    assert labels_stay_within(design, 5 * site + fold_of_each_row(design))


@pytest.mark.parametrize(("n_groups", "unit_name"), [(6, "subject"), (30, "ward")])
def test_groups_that_are_left_out_are_sites_if_few_and_else_families(n_groups, unit_name):
    ward = np.arange(60) * n_groups // 60
    design = design_of(table_study(np.arange(60) % 2, ward=ward), LeaveOneGroupOut(group="ward"))
    assert design.unit_name == unit_name
    assert design.leaves_out_sites == (unit_name == "subject")
    assert [len(set(ward[fold.test])) for fold in design.folds] == [1] * n_groups


def test_within_subjects_runs_are_tested_and_labels_stay_with_their_person():
    subject, run = np.divmod(np.arange(24), 6)
    y = run <= subject
    cv = LeaveOneGroupOut(group="run", within_subject=True)
    design = design_of(table_study(y, subject=subject, run=run), cv)
    np.testing.assert_array_equal(fold_of_each_row(design), run)
    assert labels_stay_within(design, subject)
    assert not labels_stay_within(design, run)


# What a permutation keeps.


@pytest.mark.parametrize(
    ("class_sizes", "cv", "shared"),
    [
        ([(20, 20)], KFold(folds=5), ["fold"]),
        ([(9, 9)], KFold(folds=10), []),
        ([(20, 20)], LeaveOneSubjectOut(), []),
        (TIED_SITES, KFold(folds=5), ["fold", "site"]),
        (TIED_SITES, KFold(folds=20), ["site"]),
        (TIED_SITES, LeaveOneSubjectOut(), ["site"]),
        ([(10, 10)] * 3, KFold(folds=10), ["fold", "site"]),
        ([(10, 10), (10, 10), (10, 9)], KFold(folds=10), ["fold"]),
        ([(10, 10)] * 3, LeaveOneGroupOut(group="site"), ["site"]),
    ],
    ids=str,
)
def test_labels_stay_within_what_the_scheme_names_and_within_nothing_else(class_sizes, cv, shared):
    site, y = sites_with(*class_sizes)
    design = design_of(table_study(y, site=site), cv)
    alike = f" of the same {' and '.join(shared)}" if shared else ""
    assert design.scheme == f"labels permuted between subjects{alike}"

    fold = fold_of_each_row(design)
    assert labels_stay_within(design, fold) == ("fold" in shared or cv.folds_are_groups)
    assert labels_stay_within(design, site) == ("site" in shared or len(class_sizes) == 1)
    # Inside those limits, anyone can get another label.
    assert (design.targets != design.targets[:, :1]).any(axis=1).all()


def test_permuted_targets_keep_the_tie_to_motion_unless_motion_is_left_in():
    random = np.random.default_rng(0)
    motion = random.uniform(0.1, 0.5, 200)
    y = motion + random.normal(0, 0.1, 200)

    def correlations(**options):
        design = design_of(table_study(y, n_classes=0, motion=motion, **options), KFold())
        return np.corrcoef(motion, design.targets.T)[0, 1:]

    true, *permuted = correlations()
    assert np.mean(permuted) == pytest.approx(true, abs=0.08)
    _, *permuted = correlations(keep=["motion"])
    assert np.mean(permuted) == pytest.approx(0, abs=0.08)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["k-fold", "one site out", "split"])
def test_a_person_keeps_one_label_and_none_passes_to_or_from_the_hold_out(method, seed):
    table = random_table(seed)
    design = design_of(table_study(**table), METHODS[method][0])
    np.testing.assert_array_equal(design.targets[:, 0], table["y"])
    assert all(is_constant_within(target, table["subject"]) for target in design.targets.T)

    by_person = pd.DataFrame(design.targets).groupby([table["held_out"], table["subject"]]).first()
    for _, people in by_person.groupby(level=0):
        labels = np.sort(people.to_numpy(), axis=0)
        assert (labels == labels[:, :1]).all()
    assert (design.targets != design.targets[:, :1])[table["held_out"]].any()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", METHODS)
def test_the_other_rows_get_the_design_that_they_would_without_the_hold_out(method, seed):
    cv, _ = METHODS[method]
    table = random_table(seed)
    held_out = table["held_out"]
    # Were they to count, these rows would add a site and undo the tie to motion.
    table["site"] = np.where(held_out, 9, table["site"])
    table["motion"] = np.where(held_out, 30 - 5 * table["y"], table["motion"])
    design = design_of(table_study(**table), cv)

    rest = {name: values[~held_out] for name, values in table.items() if name != "n_classes"}
    alone = design_of(table_study(**rest, n_classes=table["n_classes"]), cv)
    available = np.flatnonzero(~held_out)
    expected = [
        (available[train].tolist(), available[test].tolist(), inner)
        for train, test, inner in rows_of_folds(alone.folds)
    ]
    assert rows_of_folds(design.folds[:-1]) == expected
    np.testing.assert_array_equal(design.targets[available], alone.targets)
    assert design.scheme == alone.scheme
    assert alone.ties
    assert [tie.share for tie in design.ties] == [tie.share for tie in alone.ties]


# What is refused.

PAIRS = np.arange(12) // 2
ALTERNATING = np.arange(12) % 2


@pytest.mark.parametrize(
    ("table", "cv", "message"),
    [
        ({"y": [0, 1]}, KFold(), "at least 3 subjects, and there are 2"),
        ({"y": [0, 0, 0, 1]}, KFold(), "class 'b' of 'y' has 1 subject to train on"),
        (
            {"y": ALTERNATING, "subject": PAIRS, "held_out": np.arange(12) > 8},
            KFold(),
            "'p0004' is only partly in cv.holdout. A subject",
        ),
        (
            {"y": ALTERNATING, "family": PAIRS, "held_out": np.arange(12) > 8},
            KFold(group="family"),
            "'4' is only partly in cv.holdout. A family",
        ),
        (
            {"y": ALTERNATING, "subject": PAIRS, "run": ALTERNATING},
            KFold(group="run"),
            "'p0000' has several values of 'run'",
        ),
        (
            {"y": PAIRS % 2, "subject": [0] * 12, "origin": PAIRS, "run": np.arange(12) // 3},
            KFold(group="run", within_subject=True),
            "would split the windows of one series",
        ),
        (
            {"y": np.arange(12) // 6, "subject": np.arange(12) // 3, "run": np.arange(12) % 3},
            KFold(group="run", within_subject=True),
            "only need to recognise people",
        ),
        (
            {"y": ALTERNATING, "ward": [1] * 12},
            LeaveOneGroupOut(group="ward"),
            "nothing is left to train on",
        ),
        (
            {"y": ALTERNATING, "ward": ALTERNATING},
            LeaveOneGroupOut(group="ward"),
            "Fold 0 would train on a single subject or a single value",
        ),
    ],
)
def test_a_design_that_would_leak_or_learn_nothing_is_refused(table, cv, message):
    with pytest.raises(InputError, match=message):
        design_of(table_study(**table), cv)


# Learning curves.


def cut_to(size, study, design, **options):
    return with_training_size(design, study, KFold(training_subjects=[size], **options))


def test_smaller_training_sets_lie_within_larger_ones_and_are_tested_alike():
    site, y = sites_with((45, 15), (30, 10))
    subject = np.repeat(range(100), 2)
    study = table_study(y[subject], subject=subject, site=site[subject])
    whole = design_of(study, KFold(folds=5))
    assert cut_to("all", study, whole) is whole

    designs = {size: cut_to(size, study, whole) for size in (8, 20, 48, 80)}
    for size, design in designs.items():
        assert design.uncut is whole
        np.testing.assert_array_equal(design.targets, whole.targets)
        for fold in [*design.folds, design.final]:
            people = np.unique(subject[fold.train])
            assert len(people) == size
            assert len(fold.train) == 2 * size
            assert y[people].sum() == pytest.approx(size / 4, abs=1)
            assert site[people].sum() == pytest.approx(0.4 * size, abs=2)
            assert is_constant_within(fold.inner, subject[fold.train])
    for smaller, larger in pairwise([*designs.values(), whole]):
        for small_fold, large_fold in zip(smaller.folds, larger.folds, strict=True):
            assert set(small_fold.train) <= set(large_fold.train)
            np.testing.assert_array_equal(small_fold.test, large_fold.test)


def test_a_training_size_counts_subjects_and_keeps_families_whole():
    family = np.arange(60) // 3
    study = table_study(family % 2, family=family)
    design = cut_to(20, study, design_of(study, KFold(folds=4, group="family")), group="family")
    for fold in design.folds:
        assert np.unique(family[fold.train], return_counts=True)[1].tolist() == [3] * 6


@pytest.mark.parametrize(
    ("size", "message"),
    [(41, "has 41, but a fold trains on only 40 subjects"), (4, "too few for every class")],
)
def test_a_training_size_that_cannot_be_drawn_is_refused(size, message):
    study = table_study(sites_with((45, 5))[1])
    design = design_of(study, KFold(folds=5))
    with pytest.raises(InputError, match=message):
        cut_to(size, study, design)
