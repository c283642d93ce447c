"""`graphfmri predict`: new data, prepared exactly as the training data were, or refused."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphfmri.arrays import Array
from graphfmri.commands.saved.cautions import are_seen, cautions, uncorrected
from graphfmri.commands.saved.chunked_scores import chunks_of_people, scores_in_chunks
from graphfmri.commands.saved.likeness import differences
from graphfmri.commands.saved.model_file import SavedModel, Training
from graphfmri.commands.saved.new_data import study_for
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.study.samples.covariate_coding import typed_columns
from graphfmri.data.study.samples.missing import refuse_likely_codes
from graphfmri.data.study.samples.nuisance import site_labels
from graphfmri.data.study.study import Study
from graphfmri.data.table.columns import is_number, optional_column
from graphfmri.errors import InputError, Problems
from graphfmri.methods.features.activity import require_means
from graphfmri.methods.features.features import extract
from graphfmri.methods.graph.group_graph import common_tr
from graphfmri.methods.preparation import prepare_features, prepare_table
from graphfmri.numerics.series.subbands import band_in_hz, format_band
from graphfmri.plan.centrable import describe_lone_subjects
from graphfmri.plan.checks import require_known_diagonal
from graphfmri.runtime.executor import Executor

_COPIES_OF_A_CHUNK = 5  # at most, while the steps transform it
_TR_TOLERANCE = 1.001


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a saved model says of each sample of a new study."""

    study: Study
    scores: Array
    """(n_samples,), or (n_samples, n_outputs) for more than two classes."""
    baseline_effects: Array | None
    """(n_samples, n_coded) m(z) less the training mean, where the model removes something."""


def predict_study(saved: SavedModel, dataset: Dataset, executor: Executor, seed: int) -> Prediction:
    """Return the model's scores for a dataset from `dataset_for`, with notes on what is unusual."""
    training = saved.training
    study = study_for(saved, dataset, executor, seed)
    _require_like_training(saved, study)

    table = prepare_table(
        study,
        coding=training.coding,
        nuisance=training.nuisance,
        within_people=True,  # a step that was fitted without the column ignores it
        combat_sites=_combat_sites(training, study),
        centres_people=bool(saved.model.centre),
        find_site_column=partial(_site_column, training, study),
    )
    own_graphs = saved.builder.options.sample_graphs(study, executor)
    if own_graphs:
        study = replace(
            study,
            notes=[*study.notes, *own_graphs.remarks],
            input_hashes=study.input_hashes | own_graphs.hashes,
        )
    features = prepare_features(
        study,
        saved.method,
        saved.builder,
        blank_regions=training.blank_regions,
        own_graphs=own_graphs,
    )
    chunks = chunks_of_people(study.subjects, features.row_size)
    chunk_bytes = 8 * max(map(len, chunks)) * features.row_size
    executor.workers_for(_COPIES_OF_A_CHUNK * chunk_bytes, "Predicting one person's samples")
    (stored,) = extract([features], executor)

    notes = [*study.notes, *cautions(saved, study), *uncorrected(saved, study, table)]
    is_new = ~are_seen(saved, study)
    if is_new.any():
        new_rows = (stored.take(rows[is_new[rows]]) for rows in chunks)
        notes += differences(saved.typical, new_rows, study.subjects[is_new])
    return Prediction(
        study=replace(study, notes=notes),
        scores=scores_in_chunks(saved, stored, table, chunks),
        baseline_effects=saved.baseline_effects(table),
    )


def _require_like_training(saved: SavedModel, study: Study) -> None:
    """Refuse a study that cannot be prepared as the training data were, with every reason."""
    problems = Problems()
    problems.add(*_mismatches(saved.training, study))
    with problems.collect():
        _require_covariates(saved.training, study)
    with problems.collect():
        require_known_diagonal(saved.method, study)
    with problems.collect():
        _require_band(saved, study)
    if saved.model.centre and (lone := describe_lone_subjects(study)):
        problems.add(
            "The model takes each person's mean from their samples (`centre: subject`), so it "
            f"needs several of everyone at once, but {lone}. Give it a sample table with all of a "
            "person's conditions under one `subject`."
        )
    if saved.method.reads == "signal":
        with problems.collect():
            require_means(saved.method, study)
    problems.raise_any()


def _mismatches(training: Training, study: Study) -> Iterator[str]:
    if study.kind != training.kind:
        yield f"The model takes a {training.kind} for each sample, not a {study.kind}."
    elif training.dataset["combine"] and training.varies_within and study.target_name is None:
        yield (
            f"The model joins the runs of a person that share their '{training.target}'. Add that "
            "column; any placeholder that groups the runs will do."
        )
    elif not study.denoising <= set(training.denoising):
        yield (
            f"The training data were denoised by '{', '.join(training.denoising)}', but these "
            f"would be by '{', '.join(sorted(study.denoising))}'. Give them like confounds."
        )


def _require_covariates(training: Training, study: Study) -> None:
    """Refuse a table that lacks one of the model's covariates, or has a code like 999 in one."""
    absent = [name for name in training.coding if not optional_column(study.table, name)]
    if absent:
        raise InputError(
            f"The model needs the covariates {', '.join(absent)}. Give it a sample table with "
            "those columns, even for one scan; `dataset.rename` can name them."
        )
    columns = typed_columns(study.table, training.coding)
    for name, levels in training.coding.items():
        if levels is None:
            refuse_likely_codes(columns[name], name, study.dataset.missing)


def _require_band(saved: SavedModel, study: Study) -> None:
    """Refuse scans that are sampled too slowly for the highest frequency that the model uses."""
    builder = saved.builder
    if builder.tr is None:
        return
    fastest_subband = 1 if saved.method.n_subbands else builder.options.subband or 1
    _, highest_hz = band_in_hz(fastest_subband, builder.tr)
    longest_allowed = 0.5 / highest_hz  # Nyquist
    tr = common_tr(study, "dataset")
    if tr > longest_allowed * _TR_TOLERANCE:
        raise InputError(
            f"The model uses {format_band(fastest_subband, builder.tr)}, which a TR of {tr:g} s "
            f"cannot give: it needs a TR of at most {longest_allowed:g} s."
        )


def _combat_sites(training: Training, study: Study) -> Array:
    """Return (n_samples,) the sites for ComBat, which can estimate those that training lacked."""
    if study.dataset.site and study.sites:
        column: str | None = study.sites[0]
    elif study.dataset.site == "none":
        column = None
    else:
        column = _site_column(training, study, training.site_column or "")
    if column:
        return site_labels(study.table[column])
    if study.sites:  # under their column's name, so that they are new to the model
        return np.char.add(f"{study.sites[0]} ", site_labels(study.table[study.sites[0]]))
    return np.full(len(study.samples), "")


def _site_column(training: Training, study: Study, name: str) -> str | None:
    """Return the new table's column for the model's column of sites called `name`, if it has one.

    Another column stands in if `dataset.site` says so, or if it has the model's sites by name: a
    `SITE_ID` of NYU is the model's `site` NYU, but a `batch` of 1 is not its `site` 1.
    """
    column = optional_column(study.table, name)
    if column or not study.sites:
        return column
    shared = set(site_labels(study.table[study.sites[0]])) & set(training.sites)
    shares_names = name == training.site_column and not all(map(is_number, shared))
    return study.sites[0] if study.dataset.site or shares_names else None
