"""The class behind each `model.method`. Any other name is one of scikit-learn's classes."""

from graphfmri.methods.models.model import Model
from graphfmri.options import registry

MODELS: dict[str, type[Model]] = registry(
    "graphfmri.methods.models",
    "method",
    "svm.Svm",
    "functional_trees.FunctionalTrees",
    "mlp.Mlp",
    "logistic.Logistic",
    "ridge.Ridge",
    "cpm.Cpm",
    "lasso.Lasso",
    "linear.Linear",
)
