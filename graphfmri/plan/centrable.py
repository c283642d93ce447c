"""Whether a study can take `model.centre`.

Messages that start in lower case get the line of the config put before them.
"""

import numpy as np

from graphfmri.data.study.study import Study
from graphfmri.errors import InputError, counted, list_with_count
from graphfmri.methods.models.model import coded_targets
from graphfmri.numerics.groups import centred_within, first_rows, group_codes
from graphfmri.validation.arm import Arm
from graphfmri.validation.design.cv_methods import CrossValidation
from graphfmri.validation.design.design import exchangeability_among

_MOST_NAMED_SUBJECTS = 10
_NOTICEABLE_RATIO = 1.1  # of two variances; real people differ by more than that anyway
_NEGLIGIBLE_SHARE = 0.005  # of the target's variance, which could raise an AUC by about 0.03


def require_centrable(arm: Arm, cv: CrossValidation) -> None:
    """Refuse to centre where that would leak, or would remove most of the target."""
    if not arm.centring:
        return
    study = arm.study
    if len(set(study.subjects)) == 1:
        raise InputError(
            "`centre` adds nothing in a study of one person, since features are always centred on "
            "the training rows. Remove it."
        )
    if cv.within_subject:
        raise InputError(
            "`centre` would leak with `cv.within_subject`: a person's centred samples sum to 0, so "
            "those in training would give away those that are tested. Remove one of the two."
        )

    design = arm.design
    everyone = np.zeros(len(design.units))  # strata only say who may swap
    scheme = exchangeability_among(
        study, cv, design.available, design.units, everyone, design.unit_name
    )
    if not scheme.lies_within_people:
        if design.compares_within_people:
            reason = f"{1 - scheme.share_within_people:.0%} of its variance lies between people"
        else:
            reason = "each subject has one value of it"
        raise InputError(
            f"`centre` would remove what predicts '{study.target_name}', since {reason}. It is for "
            "conditions or ratings that vary within people. Remove it."
        )
    if lone := describe_lone_subjects(study):
        raise InputError(
            f"`centre` needs several samples of everyone, but {lone}. Leave them out of the sample "
            "table or with `dataset.where`, or remove `centre`."
        )
    if not arm.model.is_linear and _count_betrays_target(arm):
        raise InputError(
            f"with `centre`, {arm.model.method} could tell '{study.target_name}' from the number "
            "of a person's samples: the two go together, and fewer samples centre to smaller "
            "values. Use a linear model such as ridge, or equally many samples of everyone."
        )


def _count_betrays_target(arm: Arm) -> bool:
    """Return whether the size of centred noise goes with the target.

    Centring n samples leaves 1 − 1/n of their variance, which a model that is not linear can see.
    True of people with the classes AB among people with AAAB. False of AB among AABB, and of 25 to
    35 trials each.
    """
    rows = arm.design.available
    people = group_codes(arm.study.subjects[rows])
    counts = np.bincount(people)[people]
    variances = 1 - 1 / counts
    if variances.max() < _NOTICEABLE_RATIO * variances.min():
        return False
    coded = coded_targets(arm.design.targets[rows, :1], arm.model.n_classes)[:, 0]
    unexplained = centred_within(coded, group_codes(counts)).var(axis=0) / coded.var(axis=0)
    return bool(1 - unexplained.min() > _NEGLIGIBLE_SHARE)


def describe_lone_subjects(study: Study) -> str | None:
    """Return words such as `2 subjects have only one (s03, s17)`, or None if all have several.

    Centring would leave nothing of a lone sample. The windows of one series count as one, since
    they share their label.
    """
    subjects, n_series = np.unique(study.subjects[first_rows(study.origins)], return_counts=True)
    lone = subjects[n_series == 1].tolist()
    if not lone:
        return None
    have = "has" if len(lone) == 1 else "have"
    has_windows = n_series.sum() < len(study.samples)
    apart = " series of windows" if has_windows else ""
    names = list_with_count(lone, _MOST_NAMED_SUBJECTS)
    return f"{counted(len(lone), 'subject')} {have} only one{apart} ({names})"
