"""What `graphfmri check` prints."""

import numpy as np

from graphfmri.errors import counted
from graphfmri.planning.plan import Plan
from graphfmri.report import wording
from graphfmri.report.formats import Table, Tables, as_text
from graphfmri.runtime.executor import WORKER_BYTES, Executor
from graphfmri.runtime.resources import available_memory, format_bytes
from graphfmri.study.study import Study

_FEW_VALUES = 8


def describe_plan(plan: Plan, executor: Executor) -> str:
    rows = []
    for arm in plan.variants:
        bands, n_features = plan.bands(arm), arm.n_features(len(arm.design.folds[0].train))
        rows.append(
            [arm.name, "; ".join(bands) or "all", f"{n_features:,}", format_bytes(arm.fold_bytes)]
        )

    task_bytes = max(arm.fold_bytes for arm in plan.arms)
    workers = executor.workers_for(task_bytes, "Cross-validation")
    stored = {
        a.features.keys: 8 * len(a.study.samples) * a.features.row_size for a in plan.variants
    }
    notes = plan.notes + [text for arm in plan.variants for text in plan.footnotes(arm)]
    if count := plan.config.settings.permutations:
        notes.append(f"{count} permutations: {plan.design.scheme}.")
    peak = WORKER_BYTES + workers * (task_bytes + WORKER_BYTES)
    notes.append(
        f"Expected memory: {format_bytes(peak)} with "
        f"{counted(workers, 'worker')}, of {format_bytes(available_memory())} available. "
        f"Features take about {format_bytes(sum(stored.values()))} of disk in the cache."
    )
    table = Table(
        counted(len(rows), "variant"), ["Variant", "Bands", "Features", "Memory"], rows, 2
    )
    lead = wording.describe_study(plan)
    lead.insert(1, _describe_problem(plan.studies[0]))
    title = f"{plan.config.settings.name}: no problems found"
    return as_text(Tables(title, lead, [table], list(dict.fromkeys(notes)))).rstrip()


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
