"""A fold's training targets, with all that follows from them alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.methods.models.model import Model
from graphfmri.validation.baseline import Baseline, without_baseline
from graphfmri.validation.design.folds import Fold

# The boundary is moved only if the largest class is more than this many times the smallest, as
# with 70 and 30 rows. With 55 and 45, the mean score is near enough to the midpoint.
_CLEARLY_UNEQUAL = 1.5


@dataclass(frozen=True, eq=False)
class Priors:
    """How equal priors are brought about, for each target.

    Where the classes differ in size, a model takes its training rows' mean score for the boundary.
    That is right for a weak effect. A strong one puts the mean inside the larger class, so the
    boundary is moved to midway between the classes' scores on the inner folds. Scores on the
    training rows themselves would overstate that gap.
    """

    unequal: Array
    """(n_targets,) whether the classes differ in size, and the model is to make up for that."""
    weights: Array
    """(n_train, n_targets) weights that sum to 1, with which every class weighs the same."""
    midpoints: Array | None
    """(n_train, n_targets, n_outputs) weights with which the rows' scores sum to that midpoint.
    They are 0 for a target whose boundary stays, and None if every target's does."""

    @classmethod
    def of(cls, model: Model, targets: Array) -> "Priors":
        """Return the priors of a model's training `targets`, (n_train, n_targets)."""
        n_train, n_targets = targets.shape
        if not model.n_classes:
            no_weights = np.empty((n_train, 0))
            return cls(unequal=np.zeros(n_targets, bool), weights=no_weights, midpoints=None)

        classes = targets.astype(int)
        # (n_classes, n_targets). A permutation can leave a class out of the training rows.
        sizes = np.array([(classes == code).sum(axis=0) for code in range(model.n_classes)])
        is_present = sizes > 0
        largest = sizes.max(axis=0)
        smallest = np.where(is_present, sizes, n_train).min(axis=0)
        unequal = (largest > smallest) & (model.priors == "equal")
        # Each row's weight in the mean of its own class.
        weights_in_class = 1 / np.take_along_axis(sizes, classes, axis=0)

        is_moved = unequal & (largest > _CLEARLY_UNEQUAL * smallest) & is_present.all(axis=0)
        mix_of_classes = model.midpoints() if is_moved.any() else None
        midpoints = None
        if mix_of_classes is not None:
            midpoints = mix_of_classes[classes] * np.where(is_moved, weights_in_class, 0)[..., None]
        weights = weights_in_class / weights_in_class.sum(axis=0)
        return cls(unequal=unequal, weights=weights, midpoints=midpoints)


@dataclass(frozen=True, eq=False)
class FoldTargets:
    """The true target of a fold's training rows, and its permutations. No test row's is here."""

    model: Model
    fold: Fold
    values: Array
    """(n_train, n_targets) class indices, or a quantity."""
    baseline: Baseline | None
    """None where nothing is removed from the features."""

    @classmethod
    def of(cls, model: Model, fold: Fold, values: Array, regressors: Array | None) -> "FoldTargets":
        """Return the targets with their baseline, if anything is removed.

        `regressors`, (n_train + n_test, n_regressors), are what is removed, training rows first.
        """
        baseline = None if regressors is None else Baseline.fit(regressors, values, model.n_classes)
        return cls(model=model, fold=fold, values=values, baseline=baseline)

    @property
    def n_train(self) -> int:
        return self.values.shape[0]

    @property
    def n_targets(self) -> int:
        return self.values.shape[1]

    @cached_property
    def priors(self) -> Priors:
        return Priors.of(self.model, self.values)

    @cached_property
    def to_fit(self) -> Array:
        """(n_train, n_targets) what the model is fitted to."""
        projection = self.baseline.projection if self.baseline else None
        return without_baseline(self.values, projection, self.model.n_classes)

    @property
    def corrects_classes(self) -> bool:
        """Whether class scores get a share ρ of the baseline, which the inner folds estimate."""
        return self.baseline is not None and self.model.n_classes > 0

    @property
    def needs_inner_folds(self) -> bool:
        """Whether the inner folds are fitted even if there is nothing to tune."""
        return self.corrects_classes or self.priors.midpoints is not None

    @property
    def inner_unequal(self) -> Array:
        """(n_targets,) where the classes' shares must not count in the inner folds.

        An inner training set's shares move against those of its held-out rows. Left in the scores,
        they would make ρ negative wherever the model has learnt little.
        """
        return self.priors.unequal | self.corrects_classes

    @cached_property
    def inner_means(self) -> Array:
        """(n_train, n_targets) the mean of `to_fit` outside each row's inner fold."""
        means = np.empty_like(self.to_fit)
        total = self.to_fit.sum(axis=0)
        for rows in self.fold.inner_rows:
            means[rows] = (total - self.to_fit[rows].sum(axis=0)) / (self.n_train - len(rows))
        return means

    @cached_property
    def inner_residuals(self) -> Array:
        """(n_train, n_targets, n_coded) y − m(z), with m fitted without each row's inner fold."""
        assert self.baseline is not None
        return self.baseline.inner_residuals(self.fold.inner_rows)

    @cached_property
    def inner_truth(self) -> Array:
        """(n_train, n_targets) what a perfect model would give each row in its inner fold."""
        if self.baseline is None or self.model.n_classes:
            return self.values
        # The inner model was fitted to a quantity without its baseline, but with its mean.
        return self.inner_means + self.inner_residuals[..., 0]
