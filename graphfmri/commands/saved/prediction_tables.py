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
from graphfmri.report.text.number_formats import score_of
from graphfmri.report.text.wording import describe_partial, describe_uninformative


def prediction_tables(training: Training, study: Study, entry: Entry, scoring: Scoring) -> Tables:
    """Return the scores of the model's `entry`: beside the controls, by class and by site."""
    (outcome,) = entry.outcomes
    has_one_class = entry.n_classes and not np.ptp(outcome.targets)
    if has_one_class:
        metrics = [METRICS["accuracy"]]
    else:
        headline = headline_metric(outcome.targets[:, 0], entry.n_classes)
        metrics = usual_metrics(headline, entry.metrics)
    classes = [class_name(name, training.target) for name in training.classes or ()]

    rows = []
    for scored in [entry, *scoring.controls]:
        split = scored.splits[0]  # `test`, or `cv` for a control that was cross-validated
        rows.append([scored.name, *(score_of(scored, split, metric) for metric in metrics)])
    headings = ["Model", *(metric.label for metric in metrics)]
    tables = [
        Table("Scores on the new data, with 95% intervals", headings, rows, 1),
        class_table(entry, "test", classes, "Scores by class") if classes else None,
        site_table(entry, "test", classes, metrics, "Scores by site"),
    ]

    title = training.name
    if training.simulated or study.simulated:
        title += " (SIMULATED DATA)"
    return Tables(
        title,
        _lead(study, entry, scoring),
        [table for table in tables if table],
        [*_notes(entry, scoring), *study.notes, *scoring.notes],
    )


def _lead(study: Study, entry: Entry, scoring: Scoring) -> list[str]:
    """Return the sentences above the tables."""
    (outcome,) = entry.outcomes
    samples = counted(len(outcome.samples), "sample")
    subjects = counted(len(set(outcome.subjects)), "subject")
    lead = [
        f"New data: {study.description}; {samples} from {subjects}. Target: {study.target_name}.",
        *study.exclusions,
        *describe_partial(entry, "test"),
    ]
    if scoring.ties:
        tied = [f"{tie.nuisance.name} (explains {tie.share:.0%} of it)" for tie in scoring.ties]
        lead.append(
            f"Tied to the target in these data: {', '.join(tied)}. The model removes only what it "
            "learnt to remove in training, so part of its score may come from that."
        )
    return lead


def _notes(entry: Entry, scoring: Scoring) -> list[str]:
    """Return the sentences on how to read the tables."""
    notes = ["Intervals are approximate, with the subject as the unit."]
    is_scored_within_sites = len(entry.pooled["test"][0].fold_rows) > 1
    if is_scored_within_sites:
        notes.append("AUC and correlations are taken within the sites.")
    if any(not control.is_constant for control in scoring.controls):
        notes.append("What is named `alone` is cross-validated within the new data.")
    notes += describe_uninformative(scoring.controls)
    if entry.n_classes:
        notes.append("PPV and NPV hold only where the classes are as common as in these data.")
    return notes
