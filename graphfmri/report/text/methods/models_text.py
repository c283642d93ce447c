"""A variant's scaling, reductions and model, and how it was tuned."""

from collections.abc import Iterator

from graphfmri.options import Cite, Setting
from graphfmri.report.text.methods.statements import AND, DEPENDING, Lead, Statement, choice, fact
from graphfmri.validation.arm import Arm
from graphfmri.validation.fold_targets import Priors

_THEN = Lead(one="we", several=f"{DEPENDING} we", joint=", then")
_MODELS = Lead(one="the model was", several="we compared {} models:", conjunction="and")


def describe_model(arm: Arm, cite: Cite) -> Iterator[Statement]:
    """Yield the last steps before the model, and then the model."""
    model = arm.model
    if arm.is_scaled:
        yield choice("scaling", "we z-scored the features", name="z-scoring")
    else:
        yield choice("scaling", "we centred the features without scaling them", name="no z-scoring")
    if model.select:
        count = Setting("{} features", model.select)
        best = "with the highest univariate F-statistic"
        yield choice("feature selection", "kept the", count, best, lead=_THEN)
    if model.pca:
        components = (
            Setting("{} principal components", model.pca)
            if model.pca > 1
            else "principal component"
        )
        yield choice("PCA", "kept their first", components, lead=_THEN)

    yield Statement(model.in_words(cite), topic="model", lead=_MODELS, is_main=True)
    if arm.is_tuned:
        yield fact(f"tuning minimised the {_criterion(arm)}")
    if model.n_classes:
        yield from _describe_priors(arm)
    if arm.workload.is_iterative:
        yield fact("ridge was solved by conjugate gradients, in single precision")


def error_in_words(n_classes: int) -> str:
    """Return the name of the inner folds' loss, by which variants can be compared."""
    return "class-balanced error rate" if n_classes else "mean squared error"


def _criterion(arm: Arm) -> str:
    model = arm.model
    if model.n_classes == 2 and model.smooth_loss_name:
        return f"class-balanced {model.smooth_loss_name}"
    return error_in_words(model.n_classes)


def was_reweighted(arm: Arm) -> bool:
    """Return whether any training set had classes of unequal size, and made up for that."""
    true_targets = arm.design.targets[:, :1]
    return any(
        Priors.of(arm.model, true_targets[fold.train]).unequal[0] for fold in arm.design.folds
    )


def _describe_priors(arm: Arm) -> Iterator[Statement]:
    model = arm.model
    lead = AND if arm.is_tuned else Lead()  # it continues the sentence on tuning
    if model.priors == "training":
        clause = "the classes' priors were their shares of the training samples"
        yield choice("priors", clause, name="training priors", lead=lead)
    else:
        yield choice("priors", "the classes had equal priors", name="equal priors", lead=lead)
    if not model.is_linear and (arm.regression or was_reweighted(arm)):
        also = " and in what was regressed out" if arm.regression else ""
        yield fact(
            "the model's scores were averaged over fits to training subsets whose classes were "
            f"balanced in number{also}"
        )
