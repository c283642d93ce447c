"""The model behind each `model.method`."""

from graphfmri.config import stages
from graphfmri.models import linear, nonlinear, svm
from graphfmri.models.model import Model

MODELS: dict[str, type[Model]] = {
    "svm": svm.Svm,
    "functional_trees": nonlinear.Trees,
    "mlp": nonlinear.Mlp,
    "logistic": linear.Logistic,
    "ridge": linear.Ridge,
    "lasso": linear.Lasso,
    "linear": linear.LeastSquares,
}


def make_model(options: stages.Model, n_classes: int, seed: int = 0) -> Model:
    return MODELS.get(options.method, nonlinear.NamedEstimator)(options, n_classes, seed)
