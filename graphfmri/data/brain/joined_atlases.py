"""Several atlases as one, such as the cortex of one and the subcortex of another."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from graphfmri.data.brain.domain import NO_NETWORK, Domain
from graphfmri.data.brain.geometry.composites import Joined
from graphfmri.data.table.columns import is_number, label_key
from graphfmri.errors import InputError, list_with_count

_LEAST_SHARE_KEPT = 0.25
"""With less, what is left of a region is a rim that does not deserve its name."""
_REGIONS_NAMED = 4


def joined_atlas(parts: list[Domain], titles: list[str]) -> Domain:
    """Return the parts' regions in turn, with labels that count from 1.

    `titles` are what messages call the parts. Either all have voxels, or none has.
    """
    if len(set(titles)) < len(titles):
        titles = [f"{title}{number}" for number, title in enumerate(titles, 1)]
    require_one_space(parts, titles, "parcellation.join")
    remarks = [remark for part in parts for remark in part.remarks]
    volume = None
    if parts[0].volume:
        volume = Joined(tuple(part.volume for part in parts if part.volume))
        remarks += _check_overlaps(volume, parts, titles)

    names = _distinct_names(parts, titles)
    aliases = [alias for part in parts for alias in part.aliases or part.names]
    coordinates = np.vstack(
        [
            np.full((len(part), 3), np.nan) if part.coordinates is None else part.coordinates
            for part in parts
        ]
    )
    networks = [name for part in parts for name in part.networks or [NO_NETWORK] * len(part)]
    return Domain(
        names=names,
        labels=np.arange(1, len(names) + 1),
        coordinates=None if np.isnan(coordinates).all() else coordinates,
        volume=volume,
        space=next((part.space for part in parts if part.space), None),
        aliases=aliases if aliases != names and len(set(aliases)) == len(aliases) else None,
        networks=networks if any(part.networks for part in parts) else None,
        networks_from=next((part.networks_from for part in parts if part.networks_from), None),
        remarks=tuple(remarks),
        has_two_orders=any(part.has_two_orders for part in parts),
    )


def _distinct_names(parts: list[Domain], titles: list[str]) -> list[str]:
    """Return all names, after their part's title if they are numbers or one of them clashes."""
    keys_by_part = [set(map(label_key, part.names)) for part in parts]
    n_parts_with = Counter(key for keys in keys_by_part for key in keys)
    names = []
    for part, keys, title in zip(parts, keys_by_part, titles, strict=True):
        needs_title = all(map(is_number, keys)) or any(n_parts_with[key] > 1 for key in keys)
        names += [f"{title}_{name}" if needs_title else name for name in part.names]
    return names


def require_one_space(atlases: list[Domain], titles: list[str], key: str) -> None:
    """Refuse atlases that are known to be in different spaces. MNI152's versions count as one."""
    pairs = zip(atlases, titles, strict=True)
    stated = [(atlas.space, title) for atlas, title in pairs if atlas.space]
    for (space, title), (other_space, other_title) in pairwise(stated):
        are_both_adult_mni = space.startswith("MNI152") and other_space.startswith("MNI152")
        if space != other_space and not are_both_adult_mni:
            raise InputError(
                f"`{key}`: {title} is in the space {space}, and {other_title} in {other_space}. "
                "Give both in the space of the images."
            )


def _check_overlaps(volume: Joined, parts: list[Domain], titles: list[str]) -> Iterator[str]:
    """Yield a remark for each part that gives up voxels, or refuse one that loses its regions."""
    is_taken = np.zeros(volume.nodes.shape, np.uint8)
    for regions, part, title in zip(volume.parts, parts, titles, strict=True):
        extraction = regions.on_image(is_taken.shape, volume.affine)
        kept, lost = extraction.overlaps(is_taken, n_codes=2).T
        is_taken[np.unravel_index(extraction.voxels, is_taken.shape, order="F")] = 1
        if not lost.any():
            continue
        shares = lost / np.where(lost > 0, kept + lost, 1)
        swallowed = [part.names[node] for node in np.flatnonzero(shares > 1 - _LEAST_SHARE_KEPT)]
        if swallowed:
            raise InputError(
                f"`parcellation.join`: earlier parts cover over {1 - _LEAST_SHARE_KEPT:.0%} of "
                f"these regions of {title}: {list_with_count(swallowed, _REGIONS_NAMED)}. A voxel "
                "goes to the first part that has it. Put the smaller regions first, or join "
                "atlases of different structures."
            )
        yield (
            f"{title} leaves {lost.sum() / (kept + lost).sum():.1%} of itself to earlier parts of "
            f"the join. Its region '{part.names[shares.argmax()]}' loses most: {shares.max():.0%}."
        )
