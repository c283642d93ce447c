"""A fold's Gram matrices, kept in the cache for when it is fitted again for its map.

With 120 scans of 1000 regions, the matrix takes 0.1 MB, and making it means reading 480 MB of
features through all steps. It is kept only where it is as small as that beside the features. A
fold that finds none computes the very same one.
"""

from graphfmri.arrays import Array
from graphfmri.methods.steps.space import Space
from graphfmri.methods.steps.step import Steps, before_reductions
from graphfmri.runtime.cache import key_of
from graphfmri.validation.arm import Arm
from graphfmri.validation.exact.fold import FoldData

_STAGE = "grams"
_MOST_OF_THE_DISK = 0.01  # that all folds' matrices may take, as a share of the features


def keeps_grams(arm: Arm) -> bool:
    """Return whether the arm has a map, whose folds would spend their time on Gram matrices."""
    workload = arm.workload
    has_map = arm.role == "variant" and arm.only_features is None and arm.model.is_linear
    if not has_map or workload.n_shared_grams:
        return False
    if any(step.uses_target for step in before_reductions(arm.candidates[0])):
        return False
    n_columns = len(arm.design.folds) * workload.n_rows  # of all folds' matrices side by side
    return n_columns <= _MOST_OF_THE_DISK * workload.n_unreduced_features


def save_grams(data: FoldData, steps: Steps, y: Array) -> None:
    """Store the Gram matrices that fitting these steps in the outer fold has left, if any."""
    space, key = _space_and_key(data, steps, y)
    known = {str(len(grams)): grams for grams in space.known_grams}
    if known:
        data.rows.cache.save(_STAGE, key, known)


def recall_grams(data: FoldData, steps: Steps, y: Array) -> None:
    """Hand the outer fold what `save_grams` stored, if the cache still has it."""
    space, key = _space_and_key(data, steps, y)
    for grams in (data.rows.cache.load(_STAGE, key) or {}).values():
        space.remember_grams(grams)


def _space_and_key(data: FoldData, steps: Steps, y: Array) -> tuple[Space, str]:
    unreduced = before_reductions(steps)
    step_keys = [step.key for step in unreduced]
    key = key_of(data.rows.keys, data.table, data.fold.train, data.fold.test, step_keys)
    return data.outer(unreduced, y)[-1].space.plain, key
