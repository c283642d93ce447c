"""Whether new data look like those that a model was trained on."""

from collections.abc import Iterator

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.steps.standardise import centred

_SHIFTED = 0.15  # SDs, besides chance; ABIDE's sites differ by 0.3 and more
_FAR = 3.5  # times the usual distance from the mean; scans with much motion reach 3


def differences(typical: Arrays, rows: Array, subjects: Array) -> Iterator[str]:
    """Sentences on how the features differ, beyond what chance would give."""
    if not typical or not (varying := typical["spreads"] > 0).any():
        return
    z = centred(rows[:, varying], typical["means"][varying]) / typical["spreads"][varying]
    # Medians, since a feature that hardly varied in training would swamp the rest.
    distances = np.median(np.abs(z), axis=1) / 0.6745
    shift = float(np.median(np.abs(z.mean(axis=0))) / 0.6745)
    by_chance = np.sqrt(1 / len(set(subjects)) + 1 / typical["count"])
    if far := int((distances > _FAR * np.sqrt(1 + 8 / z.shape[1])).sum()):
        yield (
            f"{far} of {len(z)} samples look unlike the training data: they lie up to "
            f"{distances.max():.1f} times as far from the training mean as those do. Check their "
            "units, preprocessing and order of regions."
        )
    elif shift > np.hypot(_SHIFTED, 1.5 * by_chance):
        yield (
            f"These data look unlike the training data: the mean of a typical feature differs by "
            f"{shift:.1f} SD, where {by_chance:.1f} is expected by chance. That can "
            "shift all the predictions alike."
        )
