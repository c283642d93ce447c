"""A fold's features by a few numbers for each feature, which is all that some steps need."""

from dataclasses import dataclass, replace

from graphfmri.arrays import Array
from graphfmri.methods.steps.space import SampleTable


@dataclass(frozen=True, eq=False)
class Moments:
    """Of the training rows, after some steps. Each array has a last axis of features."""

    table: SampleTable
    means: Array
    variances: Array
    """0 where only rounding varies."""
    slopes: Array
    """On the regressors that a step is to remove."""
    residual_variances: Array
    factors: Array
    """What the steps so far have multiplied the features by."""

    def times(self, factors: Array) -> "Moments":
        """Once they are centred, and multiplied by these."""
        variances, factors = self.variances * factors**2, self.factors * factors
        return replace(self, means=0 * self.means, variances=variances, factors=factors)
