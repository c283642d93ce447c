"""When one candidate in one fold is solved well enough.

A weak penalty takes many more steps than a strong one, and is seldom the best. So the inner folds
go on only until it is certain which penalty wins, and the outer fold until that one has converged.
"""

from dataclasses import dataclass, field

import numpy as np

from graphfmri.arrays import Array
from graphfmri.methods.models.ridge import Ridge
from graphfmri.validation.deciding import Candidate
from graphfmri.validation.fold_targets import FoldTargets
from graphfmri.validation.iterative.ridge_system import ROUNDING, RidgeSystem
from graphfmri.validation.tuning import InnerScores, inner_results

# Errors of size e could move a mean squared loss L by 2 e √L, if they lined up with the held-out
# rows' own errors. They hardly do, so this stands for the 2.
_LOSS_PER_ERROR = 0.1


@dataclass(eq=False)
class PenaltyPath:
    """One list of steps in one fold, solved for all penalties until the best one is certain."""

    model: Ridge
    targets: FoldTargets
    grid: Array
    """(n_alphas,) the penalties."""
    weights: Array
    """(n_features,) the w in K = X diag(w) Xᵀ, which stands for all the steps' scaling."""
    fills: Array
    """(n_features,) what stands for a missing value in X."""
    outer: RidgeSystem
    inner: list[RidgeSystem]
    """One for each inner fold; none if nothing needs them."""
    has_features: bool
    _chosen: Array | None = field(init=False, default=None)
    """The places in the grid at which the outer fold must converge; None while that is in doubt."""

    def __post_init__(self) -> None:
        if not self.inner:
            self._chosen = np.arange(len(self.grid))

    def unfinished(self) -> list[RidgeSystem]:
        """Return the systems that need another step."""
        if not self.outer.has_started:
            return [self.outer, *self.inner]
        if self._chosen is None:
            self._chosen = self._certain_choice()
        if self._chosen is None:
            return [self.outer, *self.inner]
        return [] if self.outer.converged[self._chosen].all() else [self.outer]

    def as_candidate(self) -> Candidate:
        """Return the finished path in the form that `decide` takes."""
        return Candidate(
            grid=np.tile(self.grid[:, None], self.targets.n_targets),
            inner_scores=self._inner_scores,
            scores=self._outer_scores,
            has_features=self.has_features,
        )

    def _outer_scores(self, target_indices: Array, grid_rows: Array) -> Array:
        """Return `Candidate.scores`, in which each training row has the training rows' mean.

        Only that mean is used, and it is the intercept, since the features are centred.
        """
        outer = self.outer
        unequal = self.targets.priors.unequal
        over_grid = self.model.scores(outer.predictions, outer.means, unequal)
        test_scores = np.moveaxis(over_grid[grid_rows, :, target_indices], 0, 1)
        intercepts = self.model.scores(np.zeros_like(outer.means), outer.means, unequal)
        training_scores = np.repeat(intercepts[None, target_indices], self.targets.n_train, axis=0)
        return np.concatenate([training_scores, test_scores])

    def _inner_scores(self) -> InnerScores:
        unequal = self.targets.inner_unequal
        return (
            self.model.scores(system.predictions, system.means, unequal) for system in self.inner
        )

    def _certain_choice(self) -> Array | None:
        """Return (n_targets,) the best penalty's place in the grid, or None while it is in doubt.

        The solver's errors bound how far each penalty's loss can still move. The best is certain
        once it has converged, and every other lies above it by more than both can move. All of
        the grid counts, since the loss can rise and then fall again.
        """
        converged = np.all([system.converged for system in self.inner], axis=0)
        if not converged.any():
            return None
        n_alphas = len(self.grid)
        losses = inner_results(self._inner_scores(), self.targets, n_alphas).criteria
        best = losses.argmin(axis=0)
        least_losses = losses.min(axis=0)

        # (n_alphas, n_targets) the largest error of any inner fold and output.
        errors = np.max([system.errors for system in self.inner], axis=0)
        errors = errors.reshape(n_alphas, self.targets.n_targets, -1).max(axis=2)
        if self.model.n_classes > 2:  # the loss is then a share of wrong decisions
            movements = errors
            negligible = ROUNDING
        else:
            movements = _LOSS_PER_ERROR * errors * np.sqrt(least_losses)
            negligible = ROUNDING * least_losses

        doubts = movements + np.take_along_axis(movements, best[None], axis=0)
        # Two losses that can no longer move are settled too, even if they tie.
        cannot_win = (losses - least_losses > doubts) | (doubts <= negligible)
        is_best = np.arange(n_alphas)[:, None] == best
        is_settled = np.where(is_best, converged[:, None], cannot_win)
        return best if is_settled.all() else None
