"""What the site, the acquisition and the covariates say of the target, in one training set.

Call those z, and let m(z) be the least-squares fit of the target y on z and a constant, with
classes coded as ±1. Once z is regressed out of the features, they can only tell y − m(z). So the
model's score s is put back on the target's scale:

- A quantity is predicted as m(z) + s.
- Classes are decided on s + ρ m(z). Adding all of m(z) would decode the site. Adding none would
  leave a patient at a site of patients on the boundary, since s averages ρ (y − m(z)), where ρ says
  how much the model really knows. With ρ m(z) added, the score averages ρ y at every site. The
  inner folds estimate ρ, which is near 0 if there is nothing to decode.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.methods.models.model import coded_targets
from graphfmri.numerics.projection import Projection


def without_baseline(targets: Array, projection: Projection | None, n_classes: int) -> Array:
    """Return what a model is fitted to, shaped like `targets`: (n_train,) or (n_train, n_targets).

    A quantity loses what the projection's regressors explain, and keeps its mean. Classes stay.
    """
    if projection is None or n_classes:
        return targets
    adjusted = projection.residuals(targets) + targets.mean(axis=0)
    if targets.ndim == 2:
        # Products of matrices round differently from those of vectors, and a tree chooses between
        # equal splits by the last digit. The true target's fit must not depend on its company.
        adjusted[:, 0] = without_baseline(targets[:, 0].copy(), projection, n_classes)
    return adjusted


def explained_share(effects: Array, variances: Array) -> Array:
    """Return how much m(z) varies among some rows, as a share of the target's training variance.

    `effects`, (n_rows, ..., n_coded), are m(z) less the training mean. `variances`, (..., n_coded),
    are those of the coded target, and the result is (...). Rows of sites that training never saw
    give 0, since they all count as the average site.
    """
    explained = (effects**2).sum(axis=0).sum(axis=-1) / max(len(effects), 1)
    total = variances.sum(axis=-1)
    return explained / np.where(total > 0, total, np.inf)


@dataclass(frozen=True, eq=False)
class Baseline:
    """m(z) for each of a fold's targets: the true one and its permutations."""

    projection: Projection
    """The regression on z. Its rows are the fold's training rows, and then its test rows."""
    coded: Array
    """(n_train, n_targets, n_coded) the targets. `n_coded` is 1, or that of over 2 classes."""

    @classmethod
    def fit(cls, regressors: Array, targets: Array, n_classes: int) -> "Baseline":
        """Return the baseline of the training rows' `targets`, (n_train, n_targets).

        `regressors`, (n_train + n_test, n_regressors), are z in the training and the test rows.
        """
        projection = Projection.fit(regressors, train=np.arange(len(targets)))
        return cls(projection, coded_targets(targets, n_classes))

    @cached_property
    def means(self) -> Array:
        """(n_targets, n_coded) the training mean, which is m(z) at the average z."""
        return self.coded.mean(axis=0)

    @cached_property
    def effects(self) -> Array:
        """(n_train + n_test, n_targets, n_coded) m(z) less the training mean."""
        fitted = self.projection.fitted(self._coded_matrix)
        return fitted.reshape(-1, *self.means.shape) - self.means

    @property
    def test_effects(self) -> Array:
        """(n_test, n_targets, n_coded) the `effects` in the test rows."""
        n_train = len(self.coded)
        return self.effects[n_train:]

    @property
    def explained_share(self) -> Array:
        """(n_targets,) the share of each target's variance that m(z) explains in the test rows."""
        return explained_share(self.test_effects, self.coded.var(axis=0))

    def inner_residuals(self, inner_rows: list[Array]) -> Array:
        """Return (n_train, n_targets, n_coded) y − m(z), m fitted outside each row's inner fold."""
        # An inner fold starts from the outer fold's residuals, as its features do.
        residuals = self.projection.residuals(self._coded_matrix)
        inner_residuals = np.empty_like(residuals)
        for test in inner_rows:
            train = np.delete(self.projection.train, test)
            refitted = self.projection.refitted(train)
            inner_residuals[test] = residuals[test] - refitted.fitted(residuals[train], test)
        return inner_residuals.reshape(self.coded.shape)

    @property
    def _coded_matrix(self) -> Array:
        """(n_train, n_targets × n_coded) the form that a projection takes."""
        return self.coded.reshape(len(self.coded), -1)
