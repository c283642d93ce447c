"""How a solver says that it stopped short."""


class ConvergenceWarning(UserWarning):
    """A solver reached its limit of iterations.

    It has the name of scikit-learn's warning, so that one check finds both without importing that.
    """
