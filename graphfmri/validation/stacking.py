"""Two predictions of a fold's test rows: from the covariates alone, and with the features too.

Let z be all that is removed from the features, and m(z) the baseline of `baseline.py`.

- Alone, the prediction is m(z).
- With the features, it is m(z) + β s. Here s is the model's score, less whatever curves and
  interactions in z predict of that score, and β is the slope of the target on s, but at least 0.

Both the curves and β are fitted to the scores that the inner folds gave the training rows. Scores
on rows that the model has seen would overstate β.

The curves matter because only a straight line in each covariate is removed from the features. If
the target and the scans both follow age along a bend, the model learns that bend, and the scans
would seem to add what age already says. With the curves taken out of s, neither side gets it.

Classes are coded as ±1, and are then decided by linear discriminant analysis of those fitted
values. Taking the largest fitted value instead would never choose the middle one of three classes
that follow age (Hastie, Tibshirani and Friedman 2009, section 4.2).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.models.model import Model, coded_targets
from graphfmri.methods.steps.covariates import RemoveCovariates, regressor_coding
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.step import rows_of_table
from graphfmri.numerics.curves import CurvedFit, pairs_between, with_curves
from graphfmri.numerics.groups import centred_within
from graphfmri.numerics.projection import Projection
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.outcomes import FoldOutcome, Stacked

_PEOPLE_PER_CURVE_TERM = 10
"""Each term takes about 1 / n_people of a real effect with it, so this loses a tenth at most."""
_FEWEST_CURVE_TERMS = 2
_FEWEST_UNITS_TO_CENTRE = 2
"""In an inner fold. Taking off the mean of one person would leave nothing of how people differ."""
_FARTHEST_SCORE = 2
"""A test row's s is held to so many times the largest of the inner folds. A Lasso can keep hardly
a feature there and many in the outer fold, whose scores a large β would then blow up."""
_LEAST_VARIANCE = 1e-6
"""Of fitted ±1 within a class, so that classes which are parted perfectly get finite scores."""
_LOG_PRIOR_IF_ABSENT = -1e12  # of a class that training lacks, which is never chosen


@dataclass(frozen=True, eq=False)
class Stack:
    """The covariates' fit in one fold, to which any model's scores can be added."""

    fold: Fold
    y: Array
    """(n_train,) the training rows' true target."""
    n_classes: int
    n_units: int
    """The number of people or families in training."""
    effects: Array
    """(n_train + n_test, n_coded) m(z) less the training mean."""
    curves: CurvedFit
    """The regression on z with its curves and interactions, on the same rows."""

    @classmethod
    def fit(
        cls,
        regression: RemoveCovariates,
        table: SampleTable,
        fold: Fold,
        *,
        y: Array,
        n_classes: int,
        n_units: int,
    ) -> "Stack":
        """Return the fit to the training rows' target `y`, of `n_units` people or families.

        The `table` is that of the whole study.
        """
        train = np.arange(len(y))
        fold_table = rows_of_table(table, np.concatenate([fold.train, fold.test]))
        regressors = regression.design(fold_table, train)
        coded = coded_targets(y[:, None], n_classes)[:, 0]
        straight = Projection.fit(regressors, train)
        effects = straight.fitted(coded - coded.mean(axis=0))
        # A covariate can be the same in both classes, as age is in a person's two conditions.
        effects *= exceeds_rounding(effects[train].var(axis=0), (coded**2).mean(axis=0))

        # A covariate that varies within people has more values to go by than there are people.
        n_independent = max(n_units, len(np.unique(regressors[train], axis=0)))
        n_terms = max(n_independent // _PEOPLE_PER_CURVE_TERM, _FEWEST_CURVE_TERMS)
        if n_classes == 2 and regressors.shape[1] > 1:
            # m(z) gets a curve of its own, since a class's probability bends along it.
            regressors = np.hstack([regressors, effects])
        pairs = _interacting_pairs(regression, rows_of_table(fold_table, train))
        curved = Projection.fit(with_curves(regressors, len(y), pairs, most=n_terms), train)
        curves = CurvedFit.of(straight, curved)
        return cls(fold, y, n_classes=n_classes, n_units=n_units, effects=effects, curves=curves)

    def alone(self, like: FoldOutcome, model: Model) -> FoldOutcome:
        """Return the outcome of the covariates alone, for the test rows of the outcome `like`."""
        return self._outcome(self.effects, like, model)

    def added_to(self, outcome: FoldOutcome, decided: Arrays, model: Model) -> FoldOutcome:
        """Return the model's `outcome` with both predictions, from the arrays of `decide`."""
        scores = self._scores_beyond_covariates(decided, model)
        in_training = scores[: len(self.y)]
        # s is orthogonal to z in the training rows, so its slope needs no allowance for m(z).
        sum_of_squares = (in_training**2).sum()
        slope = (in_training * self._coded).sum() / sum_of_squares if sum_of_squares else 0.0
        added = max(slope, 0) * scores

        # The test rows' targets are only compared with what is already fitted.
        test_rows = slice(len(self.y), None)
        truth = coded_targets(outcome.targets[:, :1], self.n_classes)[:, 0]
        stacked = Stacked(
            covariates_alone=self.alone(outcome, model),
            with_features=self._outcome(self.effects + added, outcome, model),
            added=added[test_rows],
            residuals=self.curves.residuals(np.vstack([self._coded, truth]))[test_rows],
        )
        return replace(outcome, stacked=stacked)

    @cached_property
    def _coded(self) -> Array:
        """(n_train, n_coded)"""
        return coded_targets(self.y[:, None], self.n_classes)[:, 0]

    def _scores_beyond_covariates(self, decided: Arrays, model: Model) -> Array:
        """Return (n_train + n_test, n_coded) s: from the inner folds, and then the outer one."""
        inner = decided["inner_scores"][..., 0]
        test = decided["test_scores"][..., 0]
        # A linear model's mean on its training rows is its intercept. Any other model's says more
        # of how closely it fits them than of where new rows will lie.
        centre = decided["training_score"][..., 0] if model.is_linear else inner.mean(axis=0)
        scores = np.vstack([self._without_intercepts(inner), test - centre])
        if self.n_classes > 2:
            scores = model.class_scores(scores)

        beyond = self.curves.residuals(scores)
        limit = _FARTHEST_SCORE * np.abs(beyond[: len(self.y)]).max()
        return np.clip(beyond, -limit, limit)

    def _without_intercepts(self, inner: Array) -> Array:
        """Return the `inner` folds' scores, (n_train, n_outputs), centred.

        An inner model's own intercept moves against the rows that it did not see, so it must go.
        """
        if self.n_units >= _FEWEST_UNITS_TO_CENTRE * self.fold.n_inner:
            return centred_within(inner, self.fold.inner)
        scores = inner.copy()
        if not self.n_classes:  # the classes' shares are already kept out of the inner folds
            to_fit = self._coded - self.effects[: len(self.y)]
            for rows in self.fold.inner_rows:
                scores[rows] -= np.delete(to_fit, rows).mean()
        return scores - scores.mean(axis=0)

    def _outcome(self, fitted: Array, like: FoldOutcome, model: Model) -> FoldOutcome:
        """Return the outcome of `fitted` values less their mean, (n_train + n_test, n_coded)."""
        n_train = len(self.y)
        # Nothing is removed from this prediction, so its scores are of the whole target.
        blank = replace(like.predicting(0.0), is_tuned=False)
        if not self.n_classes:
            mean = self.y.mean()
            return replace(blank, decisions=mean + fitted[n_train:], offsets=np.array([mean]))

        log_likelihoods = _log_likelihoods(fitted, self.y, self.n_classes)
        shares = np.bincount(self.y.astype(int), minlength=self.n_classes) / n_train
        priors = np.where(shares > 0, 1, 0) if model.priors == "equal" else shares
        log_priors = np.full(self.n_classes, _LOG_PRIOR_IF_ABSENT)
        log_priors[shares > 0] = np.log(priors[shares > 0])
        log_posteriors = log_likelihoods + log_priors
        if self.n_classes == 2:
            log_odds = log_posteriors[:, 1:] - log_posteriors[:, :1]
            offsets = log_odds[:n_train].mean(axis=0)
            return replace(blank, decisions=log_odds[n_train:], offsets=offsets)
        # Rows are ranked without the priors, which differ from fold to fold.
        of_test_rows = log_likelihoods[n_train:]
        relative = of_test_rows - np.logaddexp.reduce(of_test_rows, axis=1, keepdims=True)
        return replace(
            blank,
            decisions=log_posteriors[n_train:].argmax(axis=1, keepdims=True).astype(float),
            class_scores=relative[:, None],
        )


def _interacting_pairs(regression: RemoveCovariates, table: SampleTable) -> list[tuple[int, int]]:
    """Return the pairs of regressors that come from two covariates that the user named."""
    coding = regressor_coding(table, regression.covariates, regression.curved)
    covariates = coding["covariates"]
    # A covariate's levels add up to 1, so the products with its first would repeat the others.
    is_first_level = np.zeros(len(covariates), bool)
    is_first_level[np.unique(covariates, return_index=True)[1]] = True
    is_first_level &= coding["levels"] != ""
    is_named = ~np.isin(covariates, regression.curved)
    return pairs_between(covariates, among=is_named & ~is_first_level)


def _log_likelihoods(values: Array, y: Array, n_classes: int) -> Array:
    """Return (n_rows, n_classes) linear discriminants of the `values`, (n_rows, n_coded).

    The first rows are the training rows, of the classes `y`. With the classes' means μ and their
    pooled covariance Σ, a row x gets (x − μ / 2)ᵀ Σ⁻¹ μ: its log likelihood, up to a constant.
    """
    training = values[: len(y)]
    is_in_class = y[:, None] == np.arange(n_classes)
    means = is_in_class.T @ training / np.maximum(is_in_class.sum(axis=0), 1)[:, None]
    deviations = training - means[y.astype(int)]
    covariance = deviations.T @ deviations / len(y) + _LEAST_VARIANCE * np.eye(values.shape[1])
    weights = np.linalg.solve(covariance, means.T)  # (n_coded, n_classes)
    return values @ weights - (means.T * weights).sum(axis=0) / 2
