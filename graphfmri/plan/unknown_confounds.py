"""Samples that lack a covariate or their head motion, and so cannot be corrected for it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.study.samples.nuisance import MOTION
from graphfmri.errors import InputError, counted
from graphfmri.methods.models.model import coded_targets
from graphfmri.methods.steps.covariates import RemoveCovariates
from graphfmri.numerics.projection import Projection
from graphfmri.validation.arm import Arm

MOST_LEFT_CONFOUNDED = 0.02
"""A share of the target's variance. Much more, and studies with no effect are significant."""


@dataclass(frozen=True)
class Gap:
    """A confound that is removed, but that some samples have no value of."""

    column: str
    """The confound's name in `dataset.where`."""
    n_samples: int
    """How many samples have no value."""
    left_confounded: float
    """The share of the target's variance that goes with it in those samples."""
    remedy: str


def gaps(arm: Arm) -> Iterator[Gap]:
    """Yield a record for each covariate, and for removed motion, that some samples lack."""
    for name in [*arm.coding, MOTION]:
        if name not in arm.table:
            continue
        values = arm.table[name]
        holds_labels = values.dtype.kind == "U"
        is_unknown = values == "" if holds_labels else np.isnan(values)
        if not is_unknown.any():
            continue
        column = "mean_fd" if name == MOTION else name
        if holds_labels:
            kept = f"[{', '.join(arm.coding[name] or ())}]"
        else:
            kept = f"{{min: {np.floor(np.nanmin(values)):g}}}"
        remedy = f"leave them out with `dataset.where: {{{column}: {kept}}}`"
        if name == MOTION:
            remedy += ". `dataset.nuisance: {keep: [motion]}` runs it without any correction"
        rows = arm.design.available
        # The tie is taken to be as strong where the confound is unknown as where it is known.
        tied_share = _tied_share(arm, name, rows[~is_unknown[rows]])
        yield Gap(
            column=column,
            n_samples=int(is_unknown.sum()),
            left_confounded=float(is_unknown[rows].mean() * tied_share),
            remedy=remedy,
        )


def require_known_confounds(arm: Arm) -> None:
    """Refuse missing values that leave a confound in the features, which tables call removed."""
    for gap in gaps(arm):
        if gap.left_confounded > MOST_LEFT_CONFOUNDED:
            raise InputError(
                f"`{gap.column}` is tied to the target, but is unknown in "
                f"{counted(gap.n_samples, 'sample')}. It cannot be removed from those, and a model "
                f"could decode it there. Fill it in, or {gap.remedy}."
            )


def _tied_share(arm: Arm, name: str, rows: Array) -> float:
    """Return the adjusted share of the target's variance that one column explains in these rows."""
    if len(rows) < 3:
        return 0
    regressors = RemoveCovariates((name,), curved=arm.nuisance_columns).design(arm.table, rows)[
        rows
    ]
    coded = coded_targets(arm.design.targets[rows, :1], arm.model.n_classes)[:, 0]
    return float(Projection.fit(regressors).adjusted_r2(coded).mean())
