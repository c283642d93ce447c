"""The class behind each `model.method`. Any other name is one of scikit-learn's classes."""

from graphfmri.methods.models.model import Model
from graphfmri.options import Registry

MODELS: Registry[Model] = Registry(
    "graphfmri.methods.models",
    svm="svm.Svm",
    functional_trees="functional_trees.FunctionalTrees",
    mlp="mlp.Mlp",
    logistic="logistic.Logistic",
    ridge="ridge.Ridge",
    cpm="cpm.Cpm",
    lasso="lasso.Lasso",
    linear="linear.Linear",
)
