"""Between stages 3 and 4: the members of a pool, cleaned apart, become one dataset."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.pooled import MEMBER
from graphfmri.data.study.clean import Cleaning, refuse_series_options
from graphfmri.data.study.pool.pooled_sites import PooledSites, member_site_columns, pooled_sites
from graphfmri.data.study.pool.pooled_table import SUBJECT, in_member, pooled_samples
from graphfmri.data.study.read import Reading
from graphfmri.data.study.samples.people import require_own_ids
from graphfmri.data.study.samples.targets import require_target_column
from graphfmri.data.study.scans.runs import CleanedRun, Cleaner
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import Sample, remaining, table_of
from graphfmri.data.table.columns import as_labels, as_numbers, label_key
from graphfmri.errors import InputError, Problems

_MOST_VALUES_NAMED = 5


def join_members(
    selection: Selection, readings: Sequence[Reading], cleanings: Sequence[Cleaning]
) -> tuple[Selection, Reading, Cleaning]:
    """Return the records of stages 1 to 3 as a plain dataset would have them.

    `readings` and `cleanings` are those of `selection.members`, in order and on the same regions.
    """
    if readings[0].kind != "series":
        refuse_series_options(selection.dataset, readings[0].kind)
    samples, sites = _samples_as_one(selection, cleanings)
    selection = _with_settled_sites(selection, sites)
    if selection.use == "required":
        # Stage 4 applies the rest of the pool's filter. Here it only shows which values count.
        wanted = selection.row_filter.after_reading(samples)
        _require_like_targets(remaining(wanted), selection.dataset)

    files, runs = _renumbered(readings, cleanings)
    notes = [
        in_member(name) + note
        for name, reading in zip(selection.members, readings, strict=True)
        for note in reading.notes
    ]
    notes += _denoising_notes(dict(zip(selection.members, cleanings, strict=True)))
    # Cleaning has put each map into its sample, so the reading needs none.
    joined_reading = replace(readings[0], files=files, maps={}, notes=notes)
    return selection, joined_reading, Cleaning(samples, runs)


def _samples_as_one(
    selection: Selection, cleanings: Sequence[Cleaning]
) -> tuple[list[Sample], PooledSites]:
    """Return the samples that pass their member's filter, as the pool's; and the pool's sites."""
    pool = selection.dataset
    is_for_fitting = selection.use == "required"
    member_samples = {}
    site_columns = {}
    problems = Problems()
    for (name, member), cleaning in zip(selection.members.items(), cleanings, strict=True):
        with problems.collect(in_member(name)):
            member_samples[name] = member.row_filter.after_reading(cleaning.samples)
            site_columns[name] = member_site_columns(
                member_samples[name], member, pool.site, may_ask=is_for_fitting
            )
            if is_for_fitting:
                _require_target_and_ids(member_samples[name], member, site_columns[name])
    problems.raise_any()

    sites = pooled_sites(member_samples, site_columns, pool.site)
    samples = pooled_samples(member_samples, selection.members, pool.target, sites)
    samples = [replace(sample, position=position) for position, sample in enumerate(samples)]
    return selection.row_filter.with_listed_target_recoded(samples), sites


def _require_target_and_ids(samples: list[Sample], member: Selection, sites: list[str]) -> None:
    """Refuse a member without its target, or whose `sites` may each have their own numbering."""
    require_target_column(table_of(samples), member.dataset, member.listing.table_name)
    if not isinstance(member.dataset.subject, list):  # a list is the answer to that question
        require_own_ids(remaining(samples), sites, member.subject)


def _with_settled_sites(selection: Selection, sites: PooledSites) -> Selection:
    """Return the selection with its sites and ids stated, so that stage 5 asks about neither."""
    stated = {"site": sites.names[0] if sites.names else "none", "subject": [SUBJECT]}
    return replace(
        selection,
        dataset=selection.dataset.model_copy(update=stated),
        listing=replace(selection.listing, sites=tuple(sites.names)),
    )


def _renumbered(
    readings: Sequence[Reading], cleanings: Sequence[Cleaning]
) -> tuple[dict[int, Cleaner], dict[int, CleanedRun]]:
    """Return all members' files and runs under new numbers, since each member counts from 0.

    From here on, a number only says which run belongs to which file.
    """
    files: dict[int, Cleaner] = {}
    runs: dict[int, CleanedRun] = {}
    for reading, cleaning in zip(readings, cleanings, strict=True):
        new_numbers = {old: new for new, old in enumerate(reading.files, start=len(files))}
        files |= {new_numbers[old]: file for old, file in reading.files.items()}
        runs |= {new_numbers[old]: run for old, run in cleaning.runs.items()}
    return files, runs


def _require_like_targets(samples: Sequence[Sample], pool: Dataset) -> None:
    """Refuse two members that each have a class which the other lacks.

    Refused: 1 and 2 beside 0 and 1, which would be three classes or a quantity. Accepted: patients
    alone beside patients and controls; and other ages in each member.
    """
    by_member = table_of(samples).groupby(MEMBER, sort=False)
    values = {name: as_labels(rows[pool.target])[1] for name, rows in by_member}
    if pool.problem == "regression":
        return

    def are_classes(distinct: list[str]) -> bool:
        are_text = as_numbers(distinct) is None
        return are_text or len(distinct) <= 2 or pool.problem == "classification"

    for first, second in combinations(values, 2):
        first_keys = set(map(label_key, values[first]))
        second_keys = set(map(label_key, values[second]))
        are_nested = first_keys <= second_keys or second_keys <= first_keys
        if not are_nested and (are_classes(values[first]) or are_classes(values[second])):
            in_first = ", ".join(values[first][:_MOST_VALUES_NAMED])
            in_second = ", ".join(values[second][:_MOST_VALUES_NAMED])
            raise InputError(
                f"The target is {in_first} in '{first}', but {in_second} in '{second}'. Give them "
                "the same names with `recode` in each member, as in `recode: {1: patient, 2: "
                "control}`, or keep the shared ones with `where`."
            )


def _denoising_notes(cleanings: dict[str, Cleaning]) -> list[str]:
    """Return a note if the members are denoised differently. Within one, that is an error."""
    strategies = {
        name: cleaned.run.denoising
        for name, cleaning in cleanings.items()
        for cleaned in cleaning.runs.values()
    }
    if len(set(strategies.values())) <= 1:
        return []
    listed = ", ".join(f"'{name}' by {strategy}" for name, strategy in strategies.items())
    return [f"The members are denoised differently: {listed}. `denoise` can make them alike."]
