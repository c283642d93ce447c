"""Whether a variant's options fit its study.

Messages that start in lower case get the line of the config put before them.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.sources.pooled import MEMBER, PooledSource
from graphfmri.data.study.pool.pooled_units import require_like_units
from graphfmri.data.study.samples.covariate_coding import Coding
from graphfmri.data.study.scans.runs import MIN_VOLUMES
from graphfmri.data.study.study import Study
from graphfmri.data.table.columns import column_key
from graphfmri.errors import ConfoundedError, InputError, suggest
from graphfmri.inference.metrics import metrics_for
from graphfmri.methods.features.activity import require_means
from graphfmri.methods.features.feature_method import FeatureMethod
from graphfmri.methods.models.model import Model, coded_targets
from graphfmri.numerics.projection import Projection
from graphfmri.validation.arm import Arm
from graphfmri.validation.design.folds import Fold

_MOST_FOLDS_TO_CHECK = 200
_NEGLIGIBLE_SHARE = 1e-9  # of the target's variance; less is rounding error
_MORE_ROWS = "Train on more subjects (see `cv.training_subjects` and `cv.folds`), or remove less."


def require_readable(method: FeatureMethod, study: Study) -> None:
    """Refuse features that cannot be computed from what the study's samples hold."""
    usable_kinds = {
        "graph": ("series", "map", "matrix"),
        "signal": ("series", "map"),
        "series": ("series",),
    }
    if study.kind not in usable_kinds[method.reads]:
        raise InputError(
            f"features '{method.method}' need each sample's {method.reads}, but each sample "
            f"here is a {study.kind}. Use {'direct' if study.kind == 'matrix' else 'regions'}."
        )
    require_known_diagonal(method, study)
    if method.reads == "signal":
        require_means(method, study)
    elif study.dataset.events:
        segments = [segment for sample in study.samples for segment in sample.segments]
        lengths = [stop - start for segment in segments for start, stop in segment.blocks]
        if all(length < MIN_VOLUMES for length in lengths):
            raise InputError(
                f"every block has under {MIN_VOLUMES} volumes, so every graph would be empty. Use "
                "`regions`. If one short block cropped the others, set dataset.min_volumes."
            )


def require_known_diagonal(method: FeatureMethod, study: Study) -> None:
    """Refuse to use a diagonal that may hold something else, such as each region's coverage."""
    odd = [sample for sample in study.samples if sample.has_odd_diagonal]
    if odd and method.needs_covariance and study.dataset.kind != "covariance":
        raise InputError(
            f"{odd[0].place} looks like correlations, but its diagonal is not 1, and features "
            f"'{method.method}' would use it. Are these covariances? If so, set `dataset.kind: "
            "covariance`. If not, `dataset.kind: correlation` ignores the diagonal."
        )


def require_solvable(model: Model, study: Study) -> None:
    """Refuse a model for the other kind of target, or one whose corrections cannot apply."""
    problem = "classification" if study.classes else "regression"
    if problem not in model.problem_types():
        raise InputError(
            f"{model.method} is for {model.problem_types()[0]}, but predicting "
            f"'{study.target_name}' is {problem}. Use ridge, svm or mlp, which do both, or set "
            "dataset.problem."
        )
    if model.harmonize and not study.sites:
        raise InputError("`harmonize` needs the column of sites. Name it as `dataset.site`.")
    if column_key(study.target_name or "") in map(column_key, model.covariates):
        raise InputError("the target cannot be a covariate: it would reach the test rows.")


def require_in_every_member(coding: Coding, study: Study) -> None:
    """Refuse a covariate that a pooled member lacks, or a number that it has in another unit."""
    if not isinstance(study.dataset, PooledSource):
        return
    for name, (member, rows) in product(coding, study.table.groupby(MEMBER)):
        if rows[name].isna().all():
            raise InputError(
                f"'{member}' has no values of the covariate '{name}'. If its column has another "
                f"name, set `rename: {{ITS_NAME: {name}}}` in that member."
            )
    numeric = [name for name, levels in coding.items() if levels is None]
    if study.target_name and study.classes is None:
        numeric.append(study.target_name)
    require_like_units(study.table, numeric, study.dataset.same_units)


def require_something_left(arm: Arm) -> None:
    """Refuse corrections that explain the whole target, of the study or of one training set.

    The model would be fitted to rounding errors, which can score anything.
    """
    if arm.regression is None:
        return
    design = arm.design
    if arm.coding and _are_determined(arm, design.available).any():
        within = " within people" if design.compares_within_people else ""
        raise ConfoundedError(
            f"the covariates ({', '.join(arm.coding)}) determine '{arm.study.target_name}'"
            f"{within}, so removing them leaves nothing to learn. Take out the one that follows "
            "the target."
        )
    # Only small training sets can be used up, or be determined by chance.
    smallest_first = sorted(design.folds, key=lambda fold: len(fold.train))
    for fold in smallest_first[:_MOST_FOLDS_TO_CHECK]:
        if _are_determined(arm, fold.train).all():
            raise ConfoundedError(
                f"removing {', '.join(arm.removed)} uses up all {len(fold.train)} training rows of "
                f"{_named(fold)}, so nothing is left to fit. {_MORE_ROWS}"
            )


def _are_determined(arm: Arm, rows: Array) -> Array:
    """Return (n_coded,) whether what is removed explains all of the target in these rows."""
    assert arm.regression is not None
    coded = coded_targets(arm.design.targets[rows, :1], arm.model.n_classes)[:, 0]
    regressors = arm.regression.design(arm.table, rows)[rows]
    residuals = Projection.fit(regressors).residuals(coded)
    return residuals.var(axis=0) <= _NEGLIGIBLE_SHARE * coded.var(axis=0)


def require_features(arm: Arm, fold: Fold, has_features: bool) -> None:
    """Refuse a variant whose features were all constant in a fold's training rows."""
    if has_features:
        return
    problem = (
        f"Nothing is left to fit: no feature of '{arm.name}' varies among the {len(fold.train)} "
        f"training rows of {_named(fold)}"
    )
    if arm.regression:
        raise InputError(f"{problem}, after removing {', '.join(arm.removed)}. {_MORE_ROWS}")
    raise InputError(f"{problem}. Check the data, and the graph's options.")


def _named(fold: Fold) -> str:
    return f"fold {fold.index}" if fold.split == "cv" else "the final model"


def require_metrics(names: Sequence[str], study: Study) -> None:
    """Refuse metrics that the target does not have, such as AUC for a quantity."""
    rows = ~study.held_out
    target = np.asarray(study.target)[rows]
    suited = metrics_for(len(study.classes or ()), target, study.subjects[rows])
    usable = [metric.name for metric in suited]
    absent = [name for name in names if name not in usable]
    if absent:
        raise InputError(f"this target has no {' or '.join(absent)}. {suggest('', usable)}")
