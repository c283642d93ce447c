"""The rearrangements of the target keep every person whole."""

import numpy as np
import pytest
from scipy import stats

from graphfmri.numerics.groups import group_means, is_constant_within
from graphfmri.validation.design.exchangeability import Exchangeability


def scheme(target, people, families=None, strata=None, has_classes=True):
    people = np.asarray(people)
    return Exchangeability.across_people(
        np.asarray(target, float),
        has_classes,
        people=people,
        units=people if families is None else np.asarray(families),
        strata=np.zeros(len(people)) if strata is None else np.asarray(strata),
        unit_name="subject" if families is None else "family",
    )


def drawn(exchangeability, count=200):
    targets = exchangeability.targets(count, seed=0)
    assert (targets[:, 0] == exchangeability.target).all()
    return targets[:, 1:]


def across_runs(target, people, runs, series=None):
    return Exchangeability.across_runs(
        np.asarray(target, float),
        True,
        people=people,
        runs=runs,
        series=np.arange(len(runs)) if series is None else series,
        strata=np.zeros(len(runs)),
        unit_name="run",
    )


def test_people_with_one_label_swap_it_inside_their_stratum():
    people = np.array([0, 0, 1, 2, 2, 2, 3, 4, 5, 5])
    exchangeability = scheme(people, people, strata=people // 3, has_classes=False)
    for target in drawn(exchangeability).T:
        assert is_constant_within(target, people)
        assert set(target[:6]) == {0, 1, 2}
    assert exchangeability.describe(["site"]) == "labels permuted between subjects of the same site"


def test_every_permutation_is_equally_likely():
    targets = drawn(scheme(range(4), range(4), has_classes=False), 4800)
    counts = np.unique(targets, axis=1, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.01


def test_two_conditions_are_swapped_for_all_of_a_persons_rows_or_for_none():
    people = np.repeat(range(6), 5)
    y = np.tile([0, 1, 1, 0, 0], 6)
    exchangeability = scheme(y, people)
    changed = drawn(exchangeability) != y[:, None]
    assert all(is_constant_within(column, people) for column in changed.T)
    assert changed.mean() == pytest.approx(0.5, abs=0.05)
    assert exchangeability.describe([]) == "whole classes swapped at random within each subject"


def test_more_classes_trade_names_within_each_person():
    people = np.repeat(range(4), 6)
    y = np.tile([0, 1, 2], 8)
    targets = drawn(scheme(y, people))
    for target in targets.T:
        assert is_constant_within(target, 3 * people + y)
        assert (np.sort(target.reshape(4, 6)) == [0, 0, 1, 1, 2, 2]).all()
    assert len(np.unique(targets[:3], axis=1).T) == 6


def test_a_quantity_is_reflected_about_each_persons_mean_and_the_means_are_swapped():
    people = np.repeat(range(8), 4)
    y = np.random.default_rng(0).normal(size=32) + people
    means = group_means(y, people)
    targets = drawn(scheme(y, people, has_classes=False))
    for target in targets.T:
        new_means = group_means(target, people)
        np.testing.assert_allclose(np.sort(new_means), np.sort(means))
        signs = ((target - new_means[people]) / (y - means[people])).round(6)
        assert set(signs) <= {-1, 1}
        assert is_constant_within(signs, people)
    assert len(set(group_means(targets, people)[0].round(6))) == 8


@pytest.mark.parametrize("classes", [[0, 1, 2, 3], [0, 2, 1, 3]], ids=["by group", "by task"])
def test_classes_that_cross_a_group_with_a_task_are_permuted_alike_in_any_order(classes):
    people = np.repeat(range(10), 2)
    task = np.tile([0, 1], 10)
    exchangeability = scheme(np.array(classes)[2 * (people % 2) + task], people)
    targets = drawn(exchangeability, 400)
    pairs = {frozenset(pair) for pair in targets.T.reshape(-1, 2)}
    assert pairs == {frozenset(classes[:2]), frozenset(classes[2:])}
    np.testing.assert_allclose(np.bincount(targets[0].astype(int)) / 400, 0.25, atol=0.07)
    assert exchangeability.lies_within_people


def test_age_over_two_visits_lies_between_people():
    people = np.repeat(range(8), 2)
    assert not scheme(
        10.0 * people + np.arange(16) % 2, people, has_classes=False
    ).lies_within_people


def test_a_family_flips_together_and_keeps_who_agrees_with_whom():
    people = np.repeat(range(8), 2)
    y = np.tile([0, 1], 8)
    changed = drawn(scheme(y, people, families=people // 2)) != y[:, None]
    assert all(is_constant_within(column, people // 2) for column in changed.T)

    y = np.array([0, 0, 1, 1, 0, 1, 1, 0, 1])
    siblings = scheme(y, range(9), families=np.arange(9) // 2)
    targets = drawn(siblings)
    assert ((targets[0:8:2] == targets[1:8:2]).T == [True, True, False, False]).all()
    assert targets.std(axis=1).all()
    assert not siblings.lies_within_people


def test_within_subjects_a_runs_label_stays_with_its_person():
    people = np.repeat([0, 1], 8)
    runs = np.tile(np.arange(8) // 2, 2)
    y = (runs < 1 + 2 * people) * 1
    for target in drawn(across_runs(y, people, runs)).T:
        assert is_constant_within(target, 4 * people + runs)
        assert np.bincount(people, target).tolist() == [2, 6]


@pytest.mark.parametrize(("n_runs", "flips_runs"), [(8, True), (4, False)])
def test_one_persons_runs_are_flipped_unless_they_are_too_few(n_runs, flips_runs):
    runs = np.arange(n_runs * 12) // 12
    series = np.arange(n_runs * 12) // 2
    y = series % 2
    targets = drawn(across_runs(y, np.zeros(len(y)), runs, series))
    assert all(is_constant_within(target, series) for target in targets.T)
    assert (group_means(targets, runs) == 0.5).all()
    changed = targets != y[:, None]
    assert all(is_constant_within(column, runs) for column in changed.T) == flips_runs


@pytest.mark.parametrize("has_classes", [True, False])
@pytest.mark.parametrize("n_people", [4, 5, 7])
def test_the_smallest_p_value_counts_flipping_everyone_as_the_truth(n_people, has_classes):
    exchangeability = scheme(
        np.tile([0, 1], n_people), np.repeat(range(n_people), 2), has_classes=has_classes
    )
    assert exchangeability.smallest_p_value(exchangeability.targets(8000, 0)) == pytest.approx(
        2 / 2**n_people, rel=0.25
    )
