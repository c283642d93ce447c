"""What `graphfmri check` prints."""

import shutil
from collections.abc import Iterator

import numpy as np

from graphfmri.data.study.study import Study
from graphfmri.errors import counted
from graphfmri.plan.needs import WHAT_SCALES, Needs, needs_of
from graphfmri.plan.plan import Plan
from graphfmri.report.tables.table_formats import Table, Tables, as_text
from graphfmri.report.text import wording
from graphfmri.runtime.executor import Executor
from graphfmri.runtime.resources import available_memory, format_bytes, format_seconds

_FEW_VALUES, _MANY_SAMPLES, _SLOW = 8, 2000, 3600


def describe_plan(plan: Plan, executor: Executor) -> str:
    needs, rows = needs_of(plan.arms, executor, plan.config.draws), []
    for arm in plan.variants:
        bands, n_features = plan.bands(arm), arm.n_features(len(arm.design.folds[0].train))
        route = "iterative" if arm.workload.is_iterative else "exact"
        memory = format_bytes(arm.fold_bytes)
        rows.append([arm.name, "; ".join(bands) or "all", route, f"{n_features:,}", memory])
    notes = plan.notes + [text for arm in plan.variants for text in plan.footnotes(arm)]
    if count := plan.config.settings.permutations:
        notes.append(f"{count} permutations: {plan.design.scheme}.")
    notes += _describe_needs(needs, plan, executor)
    heads = ["Variant", "Bands", "Route", "Features", "Memory of a task"]
    table = Table(counted(len(rows), "variant"), heads, rows, 3)
    lead = wording.describe_study(plan)
    lead.insert(1, _describe_problem(plan.studies[0]))
    title = f"{plan.config.settings.name}: no problems found"
    return as_text(Tables(title, lead, [table], list(dict.fromkeys(notes)))).rstrip()


def _describe_needs(needs: Needs, plan: Plan, executor: Executor) -> Iterator[str]:
    yield (
        f"Memory: up to {format_bytes(needs.peak_bytes)} with {counted(needs.workers, 'worker')}, "
        f"of {format_bytes(available_memory())} available."
    )
    free = shutil.disk_usage(executor.cache.root).free
    yield (
        f"Disk: about {format_bytes(needs.disk_bytes)} in the cache besides the data that are now "
        f"there, of {format_bytes(free)} free."
    )
    yield f"Time: very roughly {format_seconds(needs.seconds)}, if nothing was fitted before."
    for arm in plan.variants:
        work = arm.workload
        if work.n_rows > _MANY_SAMPLES and work.cost.seconds > _SLOW and not work.can_iterate:
            yield f"'{arm.name}' is slow with so many samples. {WHAT_SCALES}"


def _describe_problem(study: Study) -> str:
    if study.classes:
        return f"Problem: classification of {len(study.classes)} classes."
    values, counts = np.unique(np.asarray(study.target), return_counts=True)
    if len(values) > _FEW_VALUES:
        return f"Problem: regression. The target runs from {values[0]:g} to {values[-1]:g}."
    listed = ", ".join(
        f"{value:g} ({count} times)" for value, count in zip(values, counts, strict=True)
    )
    return (
        f"Problem: regression, on the values {listed}. If these are classes, set "
        "`dataset.problem: classification`."
    )
