"""Which columns say where a sample was scanned. Datasets, pools and `init` share this rule.

A missed site can pass for an effect, and a false one removes real signal. So a column needs both a
name with a word such as "site", and cells that are codes which people share. Where that leaves a
doubt that matters, the user is asked.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.table.columns import (
    as_labels,
    as_numbers,
    find_column,
    id_key,
    is_missing,
    label_key,
)
from graphfmri.errors import InputError

_PLACE = r"site|cent(?:re|er)"
_SITE_WORD = rf"(?:{_PLACE}|scanner|cohort)s?|batch(?:es)?"
_QUALIFIER = (
    r"ids?|names?|no|nr|num|number|code|label|key|index|idx|cat|factor|serial"
    r"|model|type|make|vendor|manufacturer"
)
# Only these are split off a word, since `composite` and `opposite` end in "site" too.
_JOINED_PREFIX = r"scan|scanning|study|imaging|mri?|fmri|acq|acquisition|test|testing|recruitment"
_JOINED_WORDS = re.compile(rf"({_JOINED_PREFIX})?({_SITE_WORD})({_QUALIFIER})?")
_AFTER_ACRONYM = re.compile(rf"(?<=[A-Z]{{2}})(?={_SITE_WORD})")  # as in `MRIsite`
# What DICOM headers and scan logs call them. A `lesion_location` is no site.
_SYNONYMS = {
    "scanner": re.compile(r"\b(device ?serial ?(number)?|station ?name)\b"),
    "site": re.compile(rf"\b({_JOINED_PREFIX}) ?(location|institution)\b|^institution(name)?\b"),
}
# Single letters and numbers are what merges and database exports add: `Site.x`, `site_id_l`.
_NAMING_WORD = re.compile(rf"{_SITE_WORD}|{_QUALIFIER}|[a-z]|\d+")
_PREPOSITIONS = frozenset({"in", "at", "to", "from", "by", "per", "since", "outside", "inside"})
_MOST_SITES_OF_ONE_PERSON = 10
"""So many sites with a single person are accepted in any study. Many more are ids or dates."""


def site_columns(
    table: pd.DataFrame,
    people: Sequence[str],
    stated: str | None,
    ignored: Collection[str | None] = (),
    may_ask: bool = True,
) -> list[str]:
    """Return the table's columns of sites, the finest first.

    `people` names each row's person, `stated` is `dataset.site`, and the `ignored` columns, such
    as the target, are never inferred to be sites. Without `may_ask`, a doubt is no error: that is
    for data on which nothing is fitted.
    """
    if stated:
        return [] if stated == "none" else [find_column(table, stated, "dataset.site")]
    candidates = [
        column
        for column in table.columns
        if column not in ignored and _may_name_sites(table, column, people)
    ]
    # `scanner_anxiety`, from 1 to 7, is a rating, but `site_of_scan`, from 1 to 7, is a site.
    doubtful = [
        column
        for column in candidates
        if not _is_plain_name(column) and as_numbers(table[column]) is not None
    ]
    certain = [
        find_column(table, name, "dataset.site") for name in candidates if name not in doubtful
    ]
    codes = {column: _site_codes(table[column]) for column in candidates}
    if may_ask:
        _refuse_indicators(table, codes)
        _refuse_doubtful(doubtful, certain, codes)
    return _finest_first({column: codes[column] for column in certain}, may_ask)


def is_named_for_a_site(table: pd.DataFrame, column: str) -> bool:
    """Return whether the name says "site" and no more, and the cells are codes.

    Accepted: `SITE_ID`, `site_id_l`, `Site.x`, `imaging_centre`, `scansite`, `scanner_model`.
    Refused: `composite_score`, `age_centered`, `time_in_scanner`, `scanner_anxiety`.
    """
    return _is_plain_name(column) and _holds_codes(table, column)


def _words(name: str) -> list[str]:
    """Return the name's lower-case words: `MRISiteID2` and `mrisiteid2` give mri, site, id, 2."""
    words = []
    spaced = _AFTER_ACRONYM.sub(" ", name)
    for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", spaced):
        joined = _JOINED_WORDS.fullmatch(word.casefold())
        words += [part for part in joined.groups() if part] if joined else [word.casefold()]
    phrase = " ".join(words)
    for word, synonyms in _SYNONYMS.items():
        phrase = synonyms.sub(word, phrase)
    return phrase.split()


def _site_word_position(words: list[str]) -> int | None:
    """Return the index of the first word such as "site" or "scanner", if there is one."""
    return next((index for index, word in enumerate(words) if re.fullmatch(_SITE_WORD, word)), None)


def _is_plain_name(column: str) -> bool:
    """Return whether no preposition precedes the name's word for a site, and no noun follows it.

    Accepted: `imaging_site_id`. Refused: `time_in_scanner` and `scanner_anxiety`.
    """
    words = _words(column)
    position = _site_word_position(words)
    if position is None or _PREPOSITIONS.intersection(words[:position]):
        return False
    return all(_NAMING_WORD.fullmatch(word) for word in words[position:])


def _holds_codes(table: pd.DataFrame, column: str) -> bool:
    """Return whether the cells are labels or whole numbers; or shared fractions under a bare name.

    Accepted: `site` or `site_id` of 1.1, 1.2 and 2.1. Refused: `distance_site` with the same.
    """
    numbers = as_numbers(table[column])
    if numbers is None or not np.nansum(numbers % 1):
        return True
    known = numbers[~np.isnan(numbers)]
    words = [word for word in _words(column) if not re.fullmatch(_JOINED_PREFIX, word)]
    is_bare_name = all(map(_NAMING_WORD.fullmatch, words))
    are_shared = 2 * len(np.unique(known)) <= len(known)
    return is_bare_name and are_shared


def _may_name_sites(table: pd.DataFrame, column: str, people: Sequence[str]) -> bool:
    """Return whether the name has the word, and the cells are codes that people share.

    Accepted: `site_of_scan`. Refused, by their cells: `site_subject_id`, `site_visit_date`.
    """
    words = _words(column)
    if _site_word_position(words) is None or not _holds_codes(table, column):
        return False
    if len(words) == 1:
        return True
    codes = _site_codes(table[column])
    is_known = codes >= 0
    n_people_by_site = pd.Series(list(people))[is_known].groupby(codes[is_known]).nunique()
    n_alone = int((n_people_by_site == 1).sum())
    return n_alone <= max(_MOST_SITES_OF_ONE_PERSON, n_people_by_site.sum() / 2)


def _site_codes(cells: pd.Series) -> Array:
    """Return (n_rows,) an integer for each site, and -1 where the cell is empty."""
    return as_labels(cells, lambda cell: id_key(label_key(cell)))[0]


def _determines(fine: Array, coarse: Array) -> bool:
    """Return whether `fine` tells `coarse` wherever that is known, as a site tells its vendor."""
    known = coarse >= 0
    pairs = set(zip(fine[known].tolist(), coarse[known].tolist(), strict=True))
    return len(pairs) == len(set(fine[known].tolist()))


def _subdivides(fine: Array, coarse: Array) -> bool:
    """Return whether `fine` tells `coarse` and more, as a site with two scanners is subdivided."""
    return _determines(fine, coarse) and not _determines(coarse, fine)


def _refuse_indicators(table: pd.DataFrame, codes: dict[str, Array]) -> None:
    """Refuse sites that have a column each, since choosing one would leave the others mixed.

    Refused: `site_NYU` and `site_USM` of 0 and 1, with people in neither. Accepted: the same beside
    a column `site` that tells them.
    """
    indicators = {}
    for column in codes:
        cells = [label_key(cell) for cell in table[column] if not is_missing(cell)]
        if set(cells) in ({"0", "1"}, {"false", "true"}):
            indicators[column] = codes[column] == 1
    if len(indicators) < 2:
        return
    is_marked = np.column_stack(list(indicators.values()))
    if is_marked.sum(axis=1).max() > 1:  # nobody is at two sites at once
        return
    # Those with no mark are at one more site, whose column was left out.
    marked_site = np.where(is_marked.any(axis=1), is_marked.argmax(axis=1), len(indicators))
    if not any(_determines(column_codes, marked_site) for column_codes in codes.values()):
        first, second, *_ = indicators
        raise InputError(
            f"{len(indicators)} columns, such as `{first}` and `{second}`, each mark one site. "
            "Add a column `site` with each sample's site. If they are no sites, set "
            "`dataset.site: none`."
        )


def _refuse_doubtful(doubtful: list[str], certain: list[str], codes: dict[str, Array]) -> None:
    """Ask about a doubtful column if it would be the finest. Any other is taken for a quantity."""
    for column in doubtful:
        varies = codes[column].max() > 0
        is_finer = all(_subdivides(codes[column], codes[other]) for other in certain)
        if varies and is_finer:
            raise InputError(
                f"Do the numbers in `{column}` name sites or scanners? If so, set `dataset.site: "
                f"{column}`. If not, set `dataset.site: {certain[0] if certain else 'none'}`."
            )


def _finest_first(codes: dict[str, Array], may_ask: bool) -> list[str]:
    """Return the columns without repetitions, led by one that no other subdivides.

    If several cross each other, as sites and batches may, it is the one that is called a site.
    """
    columns: list[str] = []
    for column in sorted(codes, key=lambda name: not _is_called_a_site(name)):
        if not any(_are_same_groups(codes[column], codes[other]) for other in columns):
            columns.append(column)

    def is_subdivided(column: str) -> bool:
        return any(_subdivides(codes[other], codes[column]) for other in columns)

    finest = [column for column in columns if not is_subdivided(column)] or columns
    choices = list(filter(_is_called_a_site, finest)) or finest
    if len(choices) > 1 and may_ask:
        raise InputError(
            f"`{choices[0]}` and `{choices[1]}` could both be the site, and neither subdivides the "
            f"other. Choose one, as in `dataset.site: {choices[0]}`. To remove the other too, list "
            "it under `model.covariates`."
        )
    return [*choices[:1], *(column for column in columns if column != choices[0])]


def _are_same_groups(first: Array, second: Array) -> bool:
    """Return whether two columns' codes divide the rows alike, whatever they call the groups."""
    n_pairs = len(set(zip(first.tolist(), second.tolist(), strict=True)))
    return n_pairs == len(set(first.tolist())) == len(set(second.tolist()))


def _is_called_a_site(column: str) -> bool:
    """Return whether it is plainly named for a site or centre, not a scanner, cohort or batch."""
    has_place = any(re.fullmatch(rf"({_PLACE})s?", word) for word in _words(column))
    return has_place and _is_plain_name(column)
