"""A design whose training sets are cut to one size, for a learning curve."""

from dataclasses import replace

import numpy as np

from graphfmri.arrays import Array, generator
from graphfmri.data.study.study import Study
from graphfmri.errors import InputError, plural
from graphfmri.numerics.groups import first_rows
from graphfmri.validation.design.cv_methods import CrossValidation
from graphfmri.validation.design.design import Design
from graphfmri.validation.design.folds import Fold, inner_folds


def with_training_size(design: Design, study: Study, cv: CrossValidation) -> Design:
    """Return the design with each training set cut to `cv.training_subjects`, if that is set.

    The test rows and the permutations stay. Each fold draws its own subjects, and a smaller set
    lies within every larger one. Under `within_subject`, the size counts runs.
    """
    size = cv.training_size
    if size is None:
        return design
    subjects = design.units if cv.within_subject else study.subjects
    noun = plural(design.unit_name if cv.within_subject else "subject")
    fewest = min(len(set(subjects[fold.train])) for fold in design.folds)
    if size > fewest:
        raise InputError(
            f"cv.training_subjects has {size}, but a fold trains on only {fewest} {noun}. Lower "
            "it, or write `all`."
        )
    n_classes = len(study.classes or ())

    def cut(fold: Fold) -> Fold:
        train = _draw_training_rows(fold, design, subjects, size=size, has_classes=n_classes > 0)
        n_labels = len(np.unique(design.targets[train, 0]))
        n_units = len(set(design.units[train]))
        if n_labels < max(n_classes, 2) or n_units < 2:
            raise InputError(f"cv.training_subjects: {size} {noun} are too few for every class.")
        inner = inner_folds(design.units[train], cv, generator(fold.seed, "inner"))
        return replace(fold, train=train, inner=inner)

    folds = [cut(fold) for fold in design.folds]
    return replace(design, folds=folds, final=cut(design.final), uncut=design)


def _draw_training_rows(
    fold: Fold, design: Design, subjects: Array, *, size: int, has_classes: bool
) -> Array:
    """Return the rows of as many whole training units as hold at most `size` of the `subjects`.

    The units are put in one order, whatever the size, and taken from its start. In any start, each
    class has its share, and so, more roughly, has each site.
    """
    _, first, unit_of_row = np.unique(
        design.units[fold.train], return_index=True, return_inverse=True
    )
    row_of_unit = fold.train[first]

    random = generator(fold.seed, "training subjects")
    order = random.permutation(len(row_of_unit))
    order = _interleaved(order, design.sites[row_of_unit], random)
    if has_classes:
        order = _interleaved(order, design.targets[row_of_unit, 0], random)

    # A family counts for each of its subjects.
    subjects_in_unit = np.bincount(unit_of_row[first_rows(subjects[fold.train])])
    taken = order[np.cumsum(subjects_in_unit[order]) <= size]
    return fold.train[np.isin(unit_of_row, taken)]


def _interleaved(order: Array, groups: Array, random: np.random.Generator) -> Array:
    """Return `order` rearranged so that any start of it has each group in about its share.

    Each group's units keep their order, and are spaced evenly between 0 and 1. Groups a a a a and
    b b give a b a a b a, for example. A random offset decides which group leads.
    """
    places = np.empty(len(order))
    for group in np.unique(groups):
        in_group = groups[order] == group
        group_size = in_group.sum()
        offset = random.uniform(0.25, 0.75)
        places[in_group] = (np.arange(group_size) + offset) / group_size
    return order[np.argsort(places, kind="stable")]
