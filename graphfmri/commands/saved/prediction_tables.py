"""The tables of `predict`, where the new data have the target."""

from dataclasses import replace

import numpy as np

from graphfmri.commands.saved.model_file import Training
from graphfmri.commands.saved.scoring import Scoring
from graphfmri.data.study.study import Study
from graphfmri.errors import counted, list_in_words
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import METRICS, Metric, headline_metric, usual_metrics
from graphfmri.report.tables.part_tables import class_table, site_table
from graphfmri.report.tables.table_formats import Table, Tables
from graphfmri.report.text import wording
from graphfmri.report.text.display_names import class_name
from graphfmri.report.text.number_formats import in_sentence, number_with_unit, score_of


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
        name = "Saved model" if scored is entry else scored.name
        rows.append([name, *(score_of(scored, split, metric) for metric in metrics)])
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
        title=title,
        finding=[_finding(entry, scoring, metrics[0])],
        lead=_lead(study, entry, scoring),
        tables=[table for table in tables if table],
        notes=[*_notes(training, entry, scoring), *study.notes, *scoring.notes],
    )


def prediction_brief(tables: Tables, scoring: Scoring) -> Tables:
    """Return what the terminal shows of `prediction_tables`.

    It lacks the notes on the data, which go to standard error whether or not anything is scored.
    """
    return replace(tables, tables=tables.tables[:1], notes=_notes_on_controls(scoring))


def _finding(entry: Entry, scoring: Scoring, metric: Metric) -> str:
    """Return the model's score, beside that of a constant prediction if there is one."""
    key = ("test", metric.name)
    text = f"On the new data, the saved model had a test {in_sentence(entry.scores[key])}."
    for control in scoring.controls:
        if control.is_constant:
            score = number_with_unit(control.scores[key].value, metric)
            text += f" Always predicting the {control.name} gives {score}."
    return text


def _lead(study: Study, entry: Entry, scoring: Scoring) -> list[str]:
    """Return the sentences above the tables."""
    (outcome,) = entry.outcomes
    samples = counted(len(outcome.samples), "sample")
    subjects = counted(len(set(outcome.subjects)), "subject")
    lead = [
        f"New data: {study.description}; {samples} from {subjects}. Target: {study.target_name}.",
        *study.exclusions,
        *(remark.text() for remark in wording.describe_partial(entry)),
    ]
    if scoring.ties:
        tied = [f"{tie.nuisance.name} explains {tie.share:.0%}" for tie in scoring.ties]
        lead.append(
            f"In these data, {list_in_words(tied)} of the target's variance. The model removes "
            "only what it learnt to remove in training, so part of its score may come from that."
        )
    return lead


def _notes_on_controls(scoring: Scoring) -> list[str]:
    notes = []
    if any(not control.is_constant for control in scoring.controls):
        notes.append(
            "A row named 'alone' predicts from those columns without the scans, and is "
            "cross-validated within the new data."
        )
    return [*notes, *wording.describe_uninformative(scoring.controls)]


def _notes(training: Training, entry: Entry, scoring: Scoring) -> list[str]:
    """Return the sentences on how to read the tables."""
    notes = [wording.describe_unit_of_intervals("subject")]
    is_scored_within_sites = len(entry.pooled["test"][0].fold_rows) > 1
    if is_scored_within_sites:
        notes.append("AUC and correlations were computed within the sites.")
    notes += _notes_on_controls(scoring)
    if entry.n_classes:
        notes.append(wording.ON_PREDICTIVE_VALUES)
    notes.append(f"In the CSV files, the saved model is called {training.variant}.")
    return notes
