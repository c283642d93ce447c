"""Each feature's mean and variance in a fold, from which the iterative route fits its steps.

That route never transforms the stored features. It needs only steps that centre a feature, regress
covariates out of it or multiply it by a number, and such a step's state follows from these moments.
"""

from dataclasses import dataclass, replace

from graphfmri.arrays import Array
from graphfmri.methods.steps.fold_view import SampleTable


@dataclass(frozen=True, eq=False)
class Moments:
    """The moments of a fold's training rows, after some steps."""

    table: SampleTable
    """The training rows' columns, each (n_train,)."""
    means: Array
    """(n_features,)"""
    variances: Array
    """(n_features,) exactly 0 where a feature varies only by rounding."""
    slopes: Array
    """(n_regressors, n_features) of the stored features, on what `RemoveCovariates` removes."""
    residual_variances: Array
    """(n_features,) what that regression leaves of the stored features' variances."""
    factors: Array
    """(n_features,) what the steps so far have multiplied the features by."""

    def centred_and_scaled(self, factors: Array) -> "Moments":
        """Return the moments of the features once centred, and multiplied by `factors`."""
        return replace(
            self,
            means=0 * self.means,
            variances=self.variances * factors**2,
            factors=self.factors * factors,
        )
