"""The outcomes that follow from those of the variants, without a fit of their own."""

import numpy as np

from graphfmri.validation.outcomes import FoldOutcome, selected_outcomes


def outcome(mark, inner_losses, units="abc", **fields):
    """Return a fold of a quantity whose decisions and offsets are `mark` + the target's index."""
    n_test = len(units)
    by_target = mark + np.arange(len(inner_losses), dtype=float)
    decided = {
        "decisions": np.tile(by_target, (n_test, 1)),
        "offset": by_target,
        "inner_sd": by_target,
        "inner_loss": np.array(inner_losses, float),
        "candidate": [0],
        "value": [mark],
        "has_features": [True],
    }
    names = np.array(list(units))
    return FoldOutcome.of(
        decided | fields,
        split="cv",
        repeat=0,
        index=0,
        samples=np.arange(n_test),
        subjects=names,
        units=names,
        sites=np.full(n_test, ""),
        targets=np.zeros((n_test, len(inner_losses))),
    )


def test_each_fold_and_each_permutation_takes_its_own_best_variant():
    variants = {
        "first": [outcome(10, [1, 5, 3]), outcome(30, [9, 1, 1])],
        "second": [outcome(20, [2, 4, 3]), outcome(40, [8, 2, 0])],
    }
    folds = selected_outcomes(variants)
    assert [fold.choice for fold in folds] == [{"chosen": "first"}, {"chosen": "second"}]
    for fold, expected in zip(folds, [[10, 21, 12], [40, 31, 42]], strict=True):
        assert fold.decisions.tolist() == [expected] * 3
        assert fold.offsets.tolist() == expected
        assert fold.scales.tolist() == expected
    assert variants["first"][0].decisions[0].tolist() == [10, 11, 12]


def test_a_winner_that_removes_nothing_has_the_training_mean_for_its_baseline():
    removing = outcome(20, [2, 1], baselines=np.full((3, 2), 7.0))
    (fold,) = selected_outcomes({"plain": [outcome(10, [1, 2])], "removing": [removing]})
    assert fold.baselines.tolist() == [[10, 7]] * 3


def test_variants_with_other_rows_of_the_same_units_are_chosen_among_without_permutations():
    variants = {"long": [outcome(10, [2, 1])], "short": [outcome(20, [1, 2], units="aabbcc")]}
    (fold,) = selected_outcomes(variants)
    assert fold.decisions.tolist() == [[20]] * 6


def test_variants_with_other_folds_are_not_chosen_among():
    folds = [outcome(10, [1])]
    assert selected_outcomes({"a": folds, "b": [outcome(20, [1], units="abd")]}) is None
    assert selected_outcomes({"a": folds, "b": 2 * folds}) is None
