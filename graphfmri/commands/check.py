"""`graphfmri check`: what a run would do, and what it would take."""

import shutil
from collections.abc import Iterator

import numpy as np

from graphfmri.commands.explain.explain_needs import bytes_to_explain
from graphfmri.commands.output import tell
from graphfmri.config.loading import Config
from graphfmri.data.study.study import Study
from graphfmri.errors import InputError, counted
from graphfmri.pipeline import make_plan
from graphfmri.plan.needs import WHAT_SCALES, Needs, needs_of
from graphfmri.plan.plan import Plan
from graphfmri.report.tables.table_formats import Table, Tables, as_text
from graphfmri.report.tables.variant_columns import names_in_files
from graphfmri.report.text import wording
from graphfmri.report.text.display_names import Labels
from graphfmri.runtime.executor import Executor
from graphfmri.runtime.resources import available_memory, format_bytes, format_seconds

_MOST_VALUES_OF_CLASSES = 8  # a numeric target with so few values may be meant as classes
_MANY_SAMPLES = 2000
_SLOW_SECONDS = 3600


def check_config(config: Config, executor: Executor) -> str:
    """Return a description of the config's plan. Every input is read, and nothing is fitted."""
    plan = make_plan(config, executor)
    tell(*Labels(plan).notes_on_unused())
    needs = needs_of(plan.arms, executor, config.draws)

    lead = wording.describe_study(plan)
    lead.insert(1, _describe_problem(plan.studies[0]))
    lead.insert(0, "Nothing has been fitted yet. This is how a run will describe the study:")
    notes = plan.notes + [note for arm in plan.variants for note in plan.footnotes(arm)]
    if config.settings.permutations:
        notes.append(f"{config.settings.permutations} permutations: {plan.design.scheme}.")
    notes += _describe_needs(needs, plan, executor)
    title = f"{config.settings.name}: ready to run"
    tables = Tables(
        title,
        lead,
        [_variant_table(plan)],
        list(dict.fromkeys(notes)),
        appendix=[names_in_files(Labels(plan))],
    )
    return as_text(tables).rstrip()


def _variant_table(plan: Plan) -> Table:
    labels = Labels(plan)
    rows = []
    for arm in plan.variants:
        bands = "; ".join(plan.bands(arm)) or "all"
        n_features = arm.n_features(len(arm.design.folds[0].train))
        memory = format_bytes(arm.fold_bytes)
        rows.append(
            [labels.variant(arm.name), bands, arm.workload.cost.route, f"{n_features:,}", memory]
        )
    headings = ["Variant", "Bands", "Route", "Features", "Memory for a fold"]
    return Table(counted(len(rows), "variant"), headings, rows, 3)


def _describe_needs(needs: Needs, plan: Plan, executor: Executor) -> Iterator[str]:
    yield (
        f"Memory: up to {format_bytes(needs.peak_bytes)} with {counted(needs.workers, 'worker')}, "
        f"of {format_bytes(available_memory())} available.{_describe_explain(plan, executor)}"
    )
    free = shutil.disk_usage(executor.cache.root).free
    yield (
        f"Disk: about {format_bytes(needs.disk_bytes)} in the cache besides the data that are now "
        f"there, of {format_bytes(free)} free."
    )
    yield f"Time: very roughly {format_seconds(needs.seconds)}, if nothing was fitted before."
    for arm in plan.variants:
        workload = arm.workload
        is_slow = workload.n_rows > _MANY_SAMPLES and workload.cost.seconds > _SLOW_SECONDS
        if is_slow and not workload.can_iterate:
            yield f"'{Labels(plan).variant(arm.name)}' is slow with so many samples. {WHAT_SCALES}"


def _describe_explain(plan: Plan, executor: Executor) -> str:
    """Return a space and a sentence on the memory of `explain`, if any variant can be explained."""
    try:
        needed = bytes_to_explain(plan, executor)
    except InputError:  # which is no reason to refuse the run
        return " The lesions of `explain` would not fit."
    return f" `explain` needs up to {format_bytes(needed)}." if needed else ""


def _describe_problem(study: Study) -> str:
    if study.classes:
        return f"Problem: classification of {len(study.classes)} classes."
    values, counts = np.unique(np.asarray(study.target), return_counts=True)
    if len(values) > _MOST_VALUES_OF_CLASSES:
        return f"Problem: regression. The target runs from {values[0]:g} to {values[-1]:g}."
    listed = ", ".join(
        f"{value:g} ({count} times)" for value, count in zip(values, counts, strict=True)
    )
    return (
        f"Problem: regression, on the values {listed}. If these are classes, set "
        "`dataset.problem: classification`."
    )
