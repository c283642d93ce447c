"""The equations of ridge in one training set, solved one product with the features at a time.

Let P residualise on the constant and the covariates, within the training rows. Ridge on the
residualised features then solves (P K P + αI) a = P y, where K is the Gram matrix of the features
as they are stored. So centring and covariates cost one projection of each vector.

A test row's prediction is its entry of K a, residualised with the same fit. That is linear in a, so
the solver can build it from the products that it is given anyway, and a need not be kept.
"""

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.projection import Projection
from graphfmri.numerics.solvers.krylov import Lanczos

# A system has converged once its error is below the first share of the predictions' SD. Where
# those hardly vary, the second share of the target's SD will do: single precision gives no more.
_TOLERANCE = 1.5e-4
ROUNDING = 1e-6


class RidgeSystem:
    """One training set's ridge regression, for every penalty and coded target.

    Its vectors span all of the study's rows, and are 0 outside the training rows. The caller
    multiplies `vectors` by K and hands the products to `advance`, until it has `converged`.
    """

    def __init__(
        self,
        projections: list[Projection],
        *,
        test: Array,
        coded: Array,
        alphas: Array,
        keeps_duals: bool,
    ) -> None:
        """Set up the equations for the `coded` targets, (n_coded, n_rows).

        An outer fold has one projection. An inner fold has that one and then its own, as on the
        exact route. The last projection's rows are those to train on. `test`, (n_test,), are the
        rows to predict, and `keeps_duals` asks for the solution a as well.
        """
        self._projections = projections
        self._keeps_duals = keeps_duals
        self.test = test
        train = projections[-1].train
        self.n_train = len(train)
        self.means = coded[:, train].mean(axis=1)  # (n_coded,)
        is_training = np.isin(np.arange(coded.shape[1]), train)

        def project(vectors: Array) -> Array:
            return _residuals(projections[-1], vectors) * is_training

        self._solver = Lanczos(coded, alphas, project)
        self._target_sds = self.errors  # before any step, the error is the residualised target

    @property
    def vectors(self) -> Array:
        """(n_coded, n_rows) what to multiply by K next."""
        return self._solver.vectors

    def advance(self, products: Array) -> None:
        """Take one step, given the `products`, (n_coded, n_rows), of K with the `vectors`."""
        for projection in self._projections:
            products = _residuals(projection, products)
        tracked = products[:, self.test]
        if self._keeps_duals:
            tracked = np.hstack([tracked, self.vectors])
        self._solver.advance(products, tracked)

    @property
    def has_started(self) -> bool:
        return self._solver.n_steps > 0

    @property
    def predictions(self) -> Array:
        """(n_alphas, n_test, n_coded), without the intercept."""
        return self._solver.solutions[..., : len(self.test)].swapaxes(1, 2)

    @property
    def duals(self) -> Array:
        """(n_alphas, n_coded, n_rows) the solution a, if it was asked for."""
        return self._solver.solutions[..., len(self.test) :]

    @property
    def errors(self) -> Array:
        """(n_alphas, n_coded) a bound on the root mean square error of the training rows' fit.

        With the equations' residual r, that error is K (K + αI)⁻¹ r, which is no longer than r.
        """
        return self._solver.residuals / np.sqrt(self.n_train)

    @property
    def converged(self) -> Array:
        """(n_alphas,) whether the error is small beside the predictions, for every coded target."""
        # One wild test row must not loosen the fit for the others. So the predictions' SD counts
        # as at most twice their median size, and at most the target's SD.
        squares = self.predictions**2
        sds = np.sqrt(np.minimum(squares.mean(axis=1), 4 * np.median(squares, axis=1)))
        limits = np.clip(
            _TOLERANCE * sds, ROUNDING * self._target_sds, _TOLERANCE * self._target_sds
        )
        return (self.errors <= limits).all(axis=1)


def _residuals(projection: Projection, vectors: Array) -> Array:
    """Return (k, n_rows) each of k vectors less its fit to the training rows, in all rows."""
    return vectors - projection.fitted(vectors[:, projection.train].T).T
