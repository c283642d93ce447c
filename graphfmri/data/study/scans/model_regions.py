"""How many regions the files have that a saved model is applied to."""

from collections.abc import Callable

from graphfmri.data.brain.domain import Domain
from graphfmri.data.sources.dataset import Dataset


def regions_for_model(
    model_regions: Domain, dataset: Dataset, n_files_with: Callable[[int], int]
) -> int | None:
    """Return the number of regions to expect in each file, or None to leave that to the files.

    If the model dropped 2 of 100 regions, new files may have 100 or 98, plus any that their own
    `drop_regions` lists. The count that more files have is taken. Files of 100 x 98 values fit
    both, and so settle nothing.
    """
    n_to_drop = len(dataset.drop_regions)
    with_dropped = len(model_regions.whole or model_regions) + n_to_drop
    without_dropped = len(model_regions) + n_to_drop
    n_with = n_files_with(with_dropped)
    n_without = n_files_with(without_dropped)
    if n_with == n_without == 0:
        # The files are refused either way, but `drop_regions` may be what is wrong.
        return None if n_to_drop else without_dropped
    if n_with == n_without and with_dropped != without_dropped:
        return None
    return with_dropped if n_with > n_without else without_dropped
