"""The tables of `predict`, where the new data have the target."""

import numpy as np

from graphfmri.commands.saved.model_file import Training
from graphfmri.commands.saved.scoring import Scoring
from graphfmri.data.study.study import Study
from graphfmri.errors import counted
from graphfmri.inference.metrics import METRICS, headline_metric, usual_metrics
from graphfmri.inference.summary import Entry
from graphfmri.report.tables.part_tables import class_table, site_table
from graphfmri.report.tables.table_formats import Table, Tables
from graphfmri.report.text.display_names import class_name
from graphfmri.report.text.wording import describe_partial, describe_uninformative, score_of


def prediction_tables(training: Training, study: Study, entry: Entry, scoring: Scoring) -> Tables:
    (outcome,), pooled = entry.outcomes, entry.pooled["test"][0]
    metrics = usual_metrics(headline_metric(outcome.targets[:, 0], entry.n_classes), entry.metrics)
    if entry.n_classes and not np.ptp(outcome.targets):
        metrics = [METRICS["accuracy"]]
    classes = [class_name(name, training.target) for name in training.classes or ()]
    rows = [
        [own.name, *(score_of(own, own.splits[0], m) for m in metrics)]
        for own in [entry, *scoring.controls]
    ]
    tables = [
        Table(
            "Scores on the new data, with 95% intervals",
            ["Model", *(m.label for m in metrics)],
            rows,
            1,
        ),
        class_table(entry, "test", classes, "Scores by class") if classes else None,
        site_table(entry, "test", classes, metrics, "Scores by site"),
    ]
    sizes = (
        f"{counted(len(outcome.samples), 'sample')} from "
        f"{counted(len(set(outcome.subjects)), 'subject')}"
    )
    lead = [
        f"New data: {study.description}; {sizes}. Target: {study.target_name}.",
        *study.exclusions,
        *describe_partial(entry, "test"),
    ]
    if tied := [f"{tie.nuisance.name} (explains {tie.share:.0%} of it)" for tie in scoring.ties]:
        lead.append(
            f"Tied to the target in these data: {', '.join(tied)}. The model removes only what it "
            "learnt to remove in training, so part of its score may come from that."
        )
    notes = ["Intervals are approximate, with the subject as the unit."]
    if len(pooled.fold_rows) > 1:
        notes.append("AUC and correlations are taken within the sites.")
    if any(control.arm for control in scoring.controls):
        notes.append("What is named `alone` is cross-validated within the new data.")
    notes += describe_uninformative(scoring.controls)
    if classes:
        notes.append("PPV and NPV hold only where the classes are as common as in these data.")
    title = training.name + " (SIMULATED DATA)" * (training.simulated or study.simulated)
    return Tables(title, lead, list(filter(None, tables)), [*notes, *study.notes, *scoring.notes])
