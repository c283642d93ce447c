"""The one rule by which two lists of regions line up.

It serves files, atlases, tables of names, graphs, pooled members and saved models:

1. Names are matched as they are written, and then without what only spells them differently.
2. Numbers, such as `2001` or `ROI_7`, are matched with the other side's numbers or labels.
3. Position counts only where one side says nothing that the other could contradict.

Throughout, `wanted` has the order that the caller needs, such as an atlas's, and `given` is to be
put into it. An order has one position in `given` for each region of `wanted`, so that
`values[..., order]` lines up. For `wanted` of `V1, MT, PCC` and `given` of `MT, PCC, V1`, it is
2, 0, 1.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.region_names import PLACEHOLDER, Numbering, essences, numbering_of
from graphfmri.data.table.columns import label_key
from graphfmri.data.table.roles import REGION
from graphfmri.errors import InputError, list_with_count

_NAMES_SHOWN = 3
_SAME_NAMES = "Both need the same parcellation, with the same names."


@dataclass(frozen=True, eq=False)
class RegionMatch:
    """How one list of regions lines up with another."""

    order: Array
    """(n_regions,) for each wanted region, its position among the given ones."""
    by_position: bool = False
    """Whether neither names nor numbers confirm it."""

    @property
    def is_in_place(self) -> bool:
        """Whether both lists have the same order already."""
        return bool(np.array_equal(self.order, np.arange(len(self.order))))


def match_regions(
    wanted: Domain, given: Domain, what: str, against: str, remedy: str = _SAME_NAMES
) -> RegionMatch:
    """Return where each region of `wanted` is in `given`, or refuse with a few names of each.

    Messages call `given` by `what` and `wanted` by `against`. If regions were dropped from
    `wanted`, `given` may still have them.
    """
    if wanted.whole and len(given) == len(wanted.whole):
        match = match_regions(wanted.whole, given, what, against, remedy)
        return RegionMatch(match.order[wanted.kept], by_position=match.by_position)
    if len(given) != len(wanted):
        raise InputError(
            f"{what} has {len(given)} regions, but {against} has {len(wanted)}. Both need the "
            "same parcellation."
        )
    if wanted.named and wanted.spellings == given.spellings:
        return RegionMatch(np.arange(len(wanted)))

    order = _by_names(wanted, given)
    if order is not None:
        match = RegionMatch(order)
        # Each side's files were given the atlas's numbers by position, so one side's wrongly.
        if wanted.names == given.names and not match.is_in_place:
            raise InputError(
                f"{what} and {against} have their regions in different orders, and the atlas has "
                "no names to say which is its own. List them in its order as `parcellation.names`."
            )
        return match

    if _may_count_or_label(given, wanted):
        raise InputError(
            f"{what} numbers its regions from 1, but {against} does not have its labels in that "
            "order, so nothing says whether those numbers are labels or only count. Head the "
            f"regions with their names, such as {_quoted(wanted.names)}."
        )
    names_contradict = _names_contradict(wanted, given)
    order = _by_files_labels(wanted, given) if names_contradict else _by_numbers(wanted, given)
    if order is not None:
        return RegionMatch(order)

    if not names_contradict and not _numbers_contradict(wanted, given):
        _require_one_order(wanted, other=what)
        _require_one_order(given, other=against[0].upper() + against[1:])
        order = _by_position(wanted, given)
    if order is None:
        raise InputError(f"{_difference(wanted, given, what, against)} {remedy}")
    if _drop_different_regions(wanted, given):
        raise InputError(
            f"{what} and {against} have equally many regions, which are matched by position, but "
            "drop different ones. Give `drop_regions` once, for both."
        )
    return RegionMatch(order, by_position=True)


def unmatched_names(domain: Domain, other: Domain) -> list[str]:
    """Return the names of the regions of `domain` that `other` has under none of its spellings."""
    is_matched = np.zeros(len(domain), bool)
    for names, other_names in product(domain.spellings, other.spellings):
        if numbering_of(names) and _names_contradict(domain, other):
            continue  # an atlas's labels may agree where the files' names do not
        for keys, other_keys in _comparable_keys(names, other_names):
            other_key_set = set(other_keys)
            is_matched |= [key in other_key_set for key in keys]
    worded = _spellings_with_words(domain)
    shown_names = worded[0] if worded else domain.names
    return [name for name, matched in zip(shown_names, is_matched, strict=True) if not matched]


def _comparable_keys(
    names: list[str], other_names: list[str]
) -> list[tuple[Sequence[Hashable], Sequence[Hashable]]]:
    """Return both lists as they are written, and then as their essences if that is safe.

    One list may add words to all its names, as `Schaefer_LH_Vis_1` does to `LH_Vis_1`. Where each
    has words of its own, as in `LH_Vis_1` and `LH_Default_1`, they are other regions.
    """
    written = list(map(label_key, names))
    other_written = list(map(label_key, other_names))
    bare, common_words = essences(names)
    other_bare, other_common_words = essences(other_names)
    merges_names = len(set(bare)) < len(set(written))
    merges_other_names = len(set(other_bare)) < len(set(other_written))
    each_adds_words = common_words - other_common_words and other_common_words - common_words
    if merges_names or merges_other_names or each_adds_words:
        return [(written, other_written)]
    return [(written, other_written), (bare, other_bare)]


def _order_of(wanted: Sequence[Hashable], given: Sequence[Hashable]) -> Array | None:
    """Return each wanted key's position among the given ones, if they pair off one for one."""
    if list(wanted) == list(given):
        return np.arange(len(wanted))
    positions = {key: position for position, key in enumerate(given)}
    if len(positions) < len(given) or set(wanted) != set(given):
        return None
    return np.array([positions[key] for key in wanted])


def _by_names(wanted: Domain, given: Domain) -> Array | None:
    """Return the order in which the names agree, or None. Plain numbers do not count as names."""
    comparisons = [
        _comparable_keys(names, other_names)
        for names, other_names in product(
            _spellings_with_words(wanted), _spellings_with_words(given)
        )
    ]
    # All exact spellings come first: a saved model's aliases are its training files' very names.
    exact = [pairs[0] for pairs in comparisons]
    loose = [pair for pairs in comparisons for pair in pairs[1:]]
    orders = (_order_of(*pair) for pair in [*exact, *loose])
    return next((order for order in orders if order is not None), None)


def _spellings_with_words(domain: Domain) -> list[list[str]]:
    """Return its spellings that are more than numbers, or else those like `ROI_1`."""
    numberings = [(names, numbering_of(names)) for names in domain.spellings]
    real_names = [names for names, numbering in numberings if numbering is None]
    return real_names or [names for names, numbering in numberings if numbering and numbering.stem]


def _names_contradict(wanted: Domain, given: Domain) -> bool:
    """Return whether names that could not be matched are more than numbers on both sides.

    `ROI_1, ROI_2` says nothing against `V1, MT` or `Region 1, Region 2`. `Vis_1, Vis_2` speaks
    against `Default_1, Default_2`, and `V1, V2` against `MT, V1`.
    """
    for names, other_names in product(_spellings_with_words(wanted), _spellings_with_words(given)):
        numbering = numbering_of(names)
        other_numbering = numbering_of(other_names)
        if numbering and other_numbering:
            contradict = _stems_contradict(numbering.stem, other_numbering.stem)
        elif numbering or other_numbering:
            # A name that both have shows that the numbered ones are real names too.
            contradict = not set(map(label_key, names)).isdisjoint(map(label_key, other_names))
        else:
            contradict = True
        if contradict:
            return True
    return False


def _stems_contradict(stem: str, other: str) -> bool:
    """Return whether the words before two lists' numbers name different things.

    `vis` contradicts `default`. `roi` agrees with `region`, and R's `v` with anything.
    """
    if stem == other or PLACEHOLDER.fullmatch(stem) or PLACEHOLDER.fullmatch(other):
        return False
    return not (REGION.fullmatch(stem) and REGION.fullmatch(other))


def _numberings(domain: Domain) -> list[Numbering]:
    """Return the numbers that its regions go by: in their names, and as an atlas's labels."""
    numberings = list(filter(None, map(numbering_of, domain.spellings)))
    if domain.labels is not None:
        numberings.append(Numbering(domain.labels.tolist()))
    return numberings


def _may_count_or_label(given: Domain, atlas: Domain) -> bool:
    """Return whether a header of 1, 2, 3 meets an atlas that has those labels in another order.

    That holds for an atlas whose labels run 3, 1, 2, but not for 1, 2, 3 or 2001, 2002, 2101.
    """
    if atlas.labels is None or given.labels is not None:
        return False
    counting = list(range(1, len(atlas) + 1))
    labels = atlas.labels.tolist()
    is_permuted = labels != counting and sorted(labels) == counting
    return is_permuted and any(numbering.numbers == counting for numbering in _numberings(given))


def _by_numbers(wanted: Domain, given: Domain) -> Array | None:
    """Return the order in which the numbers agree, as those of `ROI_7` and the label 7, or None."""
    for wanted_numbering, given_numbering in product(_numberings(wanted), _numberings(given)):
        order = _order_of(wanted_numbering.numbers, given_numbering.numbers)
        if order is not None:
            return order
    return None


def _by_files_labels(wanted: Domain, given: Domain) -> Array | None:
    """Return the order of files that bear the same labels, though two tables named them apart.

    An atlas's 2001 and 2002 show that the regions are the same. Numbers that count do not.
    """
    wanted_numbering = numbering_of(wanted.aliases) if wanted.aliases else None
    given_numbering = numbering_of(given.aliases) if given.aliases else None
    if wanted_numbering is None or given_numbering is None or wanted_numbering.counts:
        return None
    return _order_of(wanted_numbering.numbers, given_numbering.numbers)


def _numbers_contradict(wanted: Domain, given: Domain) -> bool:
    """Return whether numbers that could not be matched are the labels of different regions.

    `1, 2, 3, 4` merely counts `2001, 2002, 2101, 2102`. Beside `1, 2, 3, 5` it is the same atlas
    with another region missing, unless `drop_regions` made that gap.
    """
    wanted_numbering = next(iter(_numberings(wanted)), None)
    given_numbering = next(iter(_numberings(given)), None)
    if wanted_numbering is None or given_numbering is None:
        return False
    if wanted_numbering.counts == given_numbering.counts:
        return not wanted_numbering.counts
    skips_numbers = given if wanted_numbering.counts else wanted
    n_shared = len(set(wanted_numbering.numbers) & set(given_numbering.numbers))
    return 2 * n_shared > len(wanted) and skips_numbers.whole is None


def _require_one_order(domain: Domain, other: str) -> None:
    """Refuse to match by position with regions whose order is only that of their first file.

    `other` is what the message calls the side that lacks the names.
    """
    if domain.order_is_arbitrary:
        raise InputError(
            f"{other} does not have the regions' names, and the files have them in different "
            "orders, so nothing says which of those it follows. Give it the names, or list them "
            "in its order as `parcellation.names`."
        )


def _by_position(wanted: Domain, given: Domain) -> Array | None:
    """Return the order that pairs first with first, or None if a side's first is in doubt."""
    in_place = np.arange(len(wanted))
    if not given.named:
        return in_place
    wanted_positions = _from_first_to_last(wanted)
    given_positions = _from_first_to_last(given)
    if wanted_positions is None or given_positions is None:
        return None if wanted.named else in_place
    wanted_ranks = np.argsort(wanted_positions)
    return given_positions[wanted_ranks]


def _from_first_to_last(domain: Domain) -> Array | None:
    """Return its regions' positions, sorted by their numbers where those count.

    `1, 10, 2, ...` was sorted as text. `2001, 10, 49` may or may not be in its atlas's order.
    """
    numbering = numbering_of(domain.names) if domain.named and domain.labels is None else None
    if numbering is None or numbering.ascends:
        return np.arange(len(domain))
    return np.argsort(numbering.numbers) if numbering.counts else None


def _drop_different_regions(wanted: Domain, given: Domain) -> bool:
    """Return whether both began with equally many regions, and kept different positions."""
    if not (wanted.whole and given.whole) or len(wanted.whole) != len(given.whole):
        return False
    return not np.array_equal(np.asarray(wanted.kept), np.asarray(given.kept))


def _difference(wanted: Domain, given: Domain, what: str, against: str) -> str:
    """Return a sentence with a few names of each side that the other lacks."""
    absent = unmatched_names(wanted, given)
    extra = unmatched_names(given, wanted)
    if not absent and not extra:
        return f"{what} repeats names, and has them in another order than {against}."
    if not absent:
        return f"{what} has {_quoted(extra)}, unlike {against}, which repeats a name."
    instead = f"has {_quoted(extra)} instead" if extra else "repeats a name"
    return f"{what} has no region {_quoted(absent)}, unlike {against}. It {instead}."


def _quoted(names: Sequence[str]) -> str:
    return list_with_count([f"'{name}'" for name in names], _NAMES_SHOWN)
