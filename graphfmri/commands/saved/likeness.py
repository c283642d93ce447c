"""Whether new data look like those that a model was trained on."""

from collections.abc import Iterable, Iterator

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.steps.standardise import centred

_MEDIAN_SIZE_OF_A_NORMAL = 0.6745  # the median of |z| for a standard normal z
_NOTABLE_SHIFT = 0.15  # SDs, besides chance; ABIDE's sites differ by 0.3 and more
_FAR = 3.5  # times the usual distance from the mean; scans with much motion reach 3


def differences(typical: Arrays, chunks: Iterable[Array], subjects: Array) -> Iterator[str]:
    """Yield a sentence if the new rows differ from the training rows by more than chance would.

    `typical` is the saved model's, and the `chunks`, each (n_in_chunk, n_features), are the rows
    before any step. Single samples may lie far out, as with the wrong unit; or all may be shifted
    alike, as at a new site.
    """
    if "spreads" not in typical:
        return
    varies = typical["spreads"] > 0
    if not varies.any():
        return
    n_samples = len(subjects)
    n_features = varies.sum()

    # Medians over the features, since one that hardly varied in training would swamp the rest.
    # Both are scaled so that standard normal values give 1.
    median_sizes = []
    sums = np.zeros(n_features)
    for rows in chunks:
        z = centred(rows.compress(varies, axis=1), typical["means"][varies])
        z /= typical["spreads"][varies]
        sums += z.sum(axis=0)
        median_sizes.append(np.median(np.abs(z), axis=1))
    distances = np.concatenate(median_sizes) / _MEDIAN_SIZE_OF_A_NORMAL
    shift = float(np.median(np.abs(sums / n_samples)) / _MEDIAN_SIZE_OF_A_NORMAL)

    far_limit = _FAR * np.sqrt(1 + 8 / n_features)  # the median of a few features is noisy
    n_far = int((distances > far_limit).sum())
    # The standard error of a difference between two means, in SDs.
    shift_by_chance = np.sqrt(1 / len(set(subjects)) + 1 / typical["count"])
    if n_far:
        yield (
            f"{n_far} of {n_samples} samples look unlike the training data: they lie up to "
            f"{distances.max():.1f} times as far from the training mean as those do. Check their "
            "units, preprocessing and order of regions."
        )
    elif shift > np.hypot(_NOTABLE_SHIFT, 1.5 * shift_by_chance):
        yield (
            f"These data look unlike the training data: the mean of a typical feature differs by "
            f"{shift:.1f} SD, where {shift_by_chance:.1f} is expected by chance. That can "
            "shift all the predictions alike."
        )
