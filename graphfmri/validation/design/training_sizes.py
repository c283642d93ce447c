"""A design whose training sets are cut to one size, for a learning curve."""

from dataclasses import replace

import numpy as np

from graphfmri.arrays import Array, generator
from graphfmri.data.study.study import Study
from graphfmri.errors import InputError, plural
from graphfmri.validation.design.cv_methods import CrossValidation
from graphfmri.validation.design.design import Design
from graphfmri.validation.design.folds import Fold, inner_folds


def with_training_size(design: Design, study: Study, cv: CrossValidation) -> Design:
    """Each fold draws its own subjects, and a smaller set lies within every larger one."""
    if (size := cv.training_size) is None:
        return design
    counted = design.units if cv.within_subject else study.subjects
    noun = plural(design.unit_name if cv.within_subject else "subject")
    if size > (fewest := min(len(set(counted[fold.train])) for fold in design.folds)):
        raise InputError(
            f"cv.training_subjects has {size}, but a fold trains on only {fewest} {noun}. Lower "
            "it, or write `all`."
        )
    target = design.targets[:, 0]

    def limited(fold: Fold) -> Fold:
        rows = _drawn(fold, design, counted, size, bool(study.classes))
        too_few = np.unique(target[rows]).size < max(len(study.classes or ()), 2)
        if too_few or len(set(design.units[rows])) < 2:
            raise InputError(f"cv.training_subjects: {size} {noun} are too few for every class.")
        return replace(
            fold,
            train=rows,
            inner=inner_folds(design.units[rows], cv, generator(fold.seed, "inner")),
        )

    folds = list(map(limited, design.folds))
    return replace(design, folds=folds, final=limited(design.final), uncut=design)


def _drawn(fold: Fold, design: Design, counted: Array, size: int, classes: bool) -> Array:
    """Whole units, with each class and site in about its share."""
    _, first, unit_of = np.unique(design.units[fold.train], return_index=True, return_inverse=True)
    random, rows = generator(fold.seed, "training subjects"), fold.train[first]
    order = random.permutation(len(rows))
    order = _interleaved(order, design.sites[rows], random)
    if classes:
        order = _interleaved(order, design.targets[rows, 0], random)
    people = np.bincount(unit_of[np.unique(counted[fold.train], return_index=True)[1]])
    return fold.train[np.isin(unit_of, order[np.cumsum(people[order]) <= size])]


def _interleaved(order: Array, groups: Array, random: np.random.Generator) -> Array:
    """The same, rearranged so that any beginning of it has each group in about its share."""
    places = np.empty(len(order))
    for group in np.unique(groups):
        own = groups[order] == group
        places[own] = (np.arange(own.sum()) + random.uniform(0.25, 0.75)) / own.sum()
    return order[np.argsort(places, kind="stable")]
