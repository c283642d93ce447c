"""Whether a saved model can be passed on without giving away anyone's data."""

from collections.abc import Iterator

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError, counted
from graphfmri.methods.steps.combat import SITE, fitted_sites
from graphfmri.methods.steps.covariates import regressor_coding
from graphfmri.methods.steps.step import rows_of_table
from graphfmri.numerics.groups import group_codes, group_means
from graphfmri.numerics.projection import Projection
from graphfmri.validation.arm import Arm

FEWEST_PEOPLE = 5
"""No array of a model is a statistic of fewer people, unless `fit` is told that it may be."""
_MOST_LEVERAGE = 0.95  # at 1, the fit at a person's covariates is exactly their own features
_CONSENT = "If those who get the file may see them, add --with-training-data."


def require_shareable(arm: Arm, with_training_data: bool) -> None:
    """Refuse a model that would hold ids, or without consent the data of a few participants."""
    _refuse_ids(arm)
    if with_training_data:
        return
    if arm.model.holds_rows or any(step.holds_rows for step in arm.candidates[0]):
        what = arm.model.method if arm.model.holds_rows else arm.features.method.method
        raise InputError(
            f"A saved model with `{what}` holds the training participants' own data. {_CONSENT} "
            "Otherwise use, for instance, `logarithm` with `ridge`."
        )
    people = group_codes(arm.study.subjects[arm.design.final.train])
    for description, rows in _groups_with_statistics(arm):
        n_people = len(set(people[rows]))
        if 0 < n_people < FEWEST_PEOPLE:
            raise InputError(
                f"A saved model would give away the data of {counted(n_people, 'subject')}: "
                f"{description}. It takes at least {FEWEST_PEOPLE} to hide each other. {_CONSENT} "
                "Otherwise leave those people out with `dataset.where`, or join them to others."
            )
    if arm.regression and _singles_out_someone(arm, people):
        raise InputError(
            f"One subject is so unlike the others in {', '.join(arm.removed)} that a saved model's "
            f"slopes would give away their data. {_CONSENT} Otherwise remove less."
        )


def _refuse_ids(arm: Arm) -> None:
    """Refuse a column whose labels the model stores, if it has one for over half of the people."""
    study = arm.study
    labelled = [name for name, levels in arm.coding.items() if levels]
    labelled += [
        name for name in study.sites if name in arm.nuisance_columns or name == study.sites[0]
    ]
    for name in labelled:
        if 2 * study.table[name].nunique() > len(set(study.subjects)):
            raise InputError(
                f"`{name}` has a value for about every person, and a saved model would hold those "
                "ids. Take it out of `covariates`, or set `dataset.site: none`."
            )


def _groups_with_statistics(arm: Arm) -> Iterator[tuple[str, Array]]:
    """Yield each group whose mean features follow from the arrays: its name and (n_train,) mask."""
    study = arm.study
    train = arm.design.final.train
    yield "all that it is trained on", np.ones(len(train), bool)
    for code, name in enumerate(study.classes or ()):
        yield f"the class '{name}'", arm.design.targets[train, 0] == code
    if arm.harmonisation:
        sites = arm.table[SITE][train]
        for site in fitted_sites(sites):
            yield f"the site '{site}'", sites == site
    if arm.regression:
        training = rows_of_table(arm.table, train)
        coding = regressor_coding(training, arm.regression.covariates, arm.regression.curved)
        regressors = arm.regression.design(arm.table, train)[train]
        for name, level, values in zip(
            coding["covariates"], coding["levels"], regressors.T, strict=True
        ):
            if level:
                yield f"those whose {name} is '{level}'", training[name] == level
            else:  # if nearly everyone has one value, the slope describes the few others
                distinct, counts = np.unique(values, return_counts=True)
                usual = distinct[counts.argmax()]
                yield f"those with an unusual value of '{name.strip('()')}'", values != usual
    # A region's mean is taken over those who have it.
    absent = [study.samples[row].absent for row in train]
    for region in sorted(frozenset().union(*absent) - set(arm.design.blank_regions)):
        has_region = np.array([region not in lacking for lacking in absent])
        yield f"those who have the region '{study.domain.names[region]}'", has_region


def _singles_out_someone(arm: Arm, people: Array) -> bool:
    """Return whether the fit at someone's covariates is nearly their own data.

    That can happen although every level has enough people, as for the only man at a site whose
    women all used another scanner. Their leverage, the diagonal of the hat matrix, is then near 1.
    """
    assert arm.regression is not None
    train = arm.design.final.train
    regressors = group_means(arm.regression.design(arm.table, train)[train], people)
    leverages = (Projection.fit(regressors).basis ** 2).sum(axis=1)
    return bool(leverages.max() > _MOST_LEVERAGE)
