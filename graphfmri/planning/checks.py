"""Whether a variant's options fit its study."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from graphfmri.errors import InputError, suggest
from graphfmri.features.activity import require_means
from graphfmri.features.method import FeatureMethod
from graphfmri.inference.metrics import metrics_for
from graphfmri.io.columns import column_key
from graphfmri.linalg import least_squares
from graphfmri.models.model import Model
from graphfmri.sources.pooled import MEMBER, PooledSource
from graphfmri.study.runs import MIN_VOLUMES
from graphfmri.study.study import Study
from graphfmri.validation.arm import Arm


def require_readable(method: FeatureMethod, study: Study) -> None:
    kinds = {"signal": ("series", "map"), "series": ("series",)}.get(method.reads, (study.kind,))
    if study.kind not in kinds:
        raise InputError(
            f"features '{method.method}' need each sample's {method.reads}, but each sample "
            f"here is a {study.kind}. Use {'direct' if study.kind == 'matrix' else 'regions'}."
        )
    require_known_diagonal(method, study)
    if method.reads == "signal":
        require_means(method, study)
    elif study.dataset.events:
        blocks = (
            block for s in study.samples for segment in s.segments for block in segment.blocks
        )
        if all(stop - start < MIN_VOLUMES for start, stop in blocks):
            raise InputError(
                f"every block has under {MIN_VOLUMES} volumes, so every graph would be empty. Use "
                "`regions`. If one short block cropped the others, set dataset.min_volumes."
            )


def require_known_diagonal(method: FeatureMethod, study: Study) -> None:
    """Some tools keep other things on the diagonal of correlations, such as a region's coverage."""
    odd = [sample for sample in study.samples if sample.has_odd_diagonal]
    if odd and method.needs_covariance and study.dataset.kind != "covariance":
        raise InputError(
            f"{odd[0].place} looks like correlations, but its diagonal is not 1, and features "
            f"'{method.method}' would use it. Are these covariances? If so, set `dataset.kind: "
            "covariance`. If not, `dataset.kind: correlation` ignores the diagonal."
        )


def require_solvable(model: Model, study: Study) -> None:
    problem = "classification" if study.classes else "regression"
    if problem not in model.solves():
        raise InputError(
            f"{model.method} is for {model.solves()[0]}, but predicting '{study.target_name}' is "
            f"{problem}. Use ridge, svm or mlp, which do both, or set dataset.problem."
        )
    if model.harmonize and not study.sites:
        raise InputError("`harmonize` needs the column of sites. Name it as `dataset.site`.")
    if column_key(study.target_name or "") in map(column_key, model.covariates):
        raise InputError("the target cannot be a covariate: it would reach the test rows.")


def require_in_every_member(names: Iterable[str], study: Study) -> None:
    """Or one member would silently go uncorrected."""
    if not isinstance(study.dataset, PooledSource):
        return
    for name, (member, rows) in product(names, study.table.groupby(MEMBER)):
        if rows[name].isna().all():
            raise InputError(
                f"'{member}' has no values of the covariate '{name}'. If its column has another "
                f"name, set `rename: {{ITS_NAME: {name}}}` in that member."
            )


def require_something_left(arm: Arm) -> None:
    """Or the model would be fitted to rounding errors."""
    if not (arm.coding and arm.regression):
        return
    rows = arm.design.available
    design, target = arm.regression.design(arm.table, rows)[rows], arm.design.targets[rows, :1]
    target = 1.0 * (target == np.unique(target)) if arm.study.classes else target
    target = target - target.mean(axis=0)
    left = target - design @ (least_squares(design) @ target)
    if (left.var(axis=0) < 1e-9 * target.var(axis=0)).any():
        within = " within people" if arm.design.compares_within_people else ""
        raise InputError(
            f"the covariates ({', '.join(arm.coding)}) determine '{arm.study.target_name}'"
            f"{within}, so removing them leaves nothing to learn. Take out the one that follows "
            "the target."
        )


def require_metrics(names: Sequence[str], study: Study) -> None:
    usable = [metric.name for metric in metrics_for(len(study.classes or ()))]
    if absent := [name for name in names if name not in usable]:
        raise InputError(f"this target has no {' or '.join(absent)}. {suggest('', usable)}")
