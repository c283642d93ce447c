"""`graphfmri predict`: new data, prepared exactly as the training data were, or refused."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.config.document import Document
from graphfmri.config.loading import ConfigSource, load_dataset
from graphfmri.config.sections import validate
from graphfmri.config.variants import as_text
from graphfmri.connectivity.group import common_tr
from graphfmri.errors import InputError, Problems
from graphfmri.features.activity import require_means
from graphfmri.features.features import Features, extract
from graphfmri.io.arrays import read_grid
from graphfmri.io.cells import read_rows
from graphfmri.io.columns import column_key, optional_column
from graphfmri.io.tables import TABLE_SUFFIXES
from graphfmri.planning.checks import require_known_diagonal
from graphfmri.runtime.executor import Executor
from graphfmri.saved.model_file import HASH_LENGTH, SavedModel
from graphfmri.signals.subbands import band_in_hz, format_band
from graphfmri.sources.dataset import Dataset
from graphfmri.sources.listing import SUBJECT_COLUMNS, Context
from graphfmri.steps.covariates import PERSON, RemoveCovariates, regressors
from graphfmri.steps.space import SampleTable
from graphfmri.study.building import build_study
from graphfmri.study.covariates import typed_columns
from graphfmri.study.layout import region_order
from graphfmri.study.missing import refuse_likely_codes
from graphfmri.study.nuisance import absences, acquisition, site_labels
from graphfmri.study.stage1_select import select
from graphfmri.study.stored import rearranged
from graphfmri.study.study import Study


def dataset_for(
    saved: SavedModel, data: ConfigSource, changes: Sequence[str]
) -> tuple[Dataset, int]:
    """A scan, a table or a config's dataset, made into samples the model's way; and its seed."""
    if isinstance(data, str | Path) and Path(data).suffix.lower() not in (".yaml", ".yml"):
        key = "path" if _is_sample_table(Path(data)) else "pattern"
        data = {"dataset": {"source": "table" if key == "path" else "files", key: str(data)}}
    (given, seed), training = load_dataset(data, changes), saved.training
    values = {**given.model_dump(mode="json"), **training.dataset, "target": training.target}
    values.update(problem=None, positive=None)
    if training.kind != "matrix":  # only the user knows whether their matrices are r or z
        values["kind"] = training.kind
    if saved.domain.volume is None and not given.regions:
        values["regions"] = len(saved.domain)
    dataset = validate(type(given), values, ("dataset",), Document({}, "the model", Path.cwd()))
    for option in sorted(given.model_fields_set & set(training.dataset) - {"length"}):
        if getattr(given, option) not in (None, getattr(dataset, option)):
            raise InputError(
                f"dataset.{option} is {as_text(getattr(given, option))}, but the model was trained "
                f"with {as_text(getattr(dataset, option))}. Remove it: the model's own is applied."
            )
    return dataset, seed


def _is_sample_table(path: Path) -> bool:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Draft a config for it with `graphfmri init`.")
    if not (path.exists() or {"{", "*"} & set(str(path))):
        raise InputError(f"{path} does not exist. Correct the path.")
    if path.suffix.lower() not in TABLE_SUFFIXES or not path.exists():
        return False
    naming = {"file", *SUBJECT_COLUMNS}
    if any(naming & set(map(column_key, row.cells)) for row in read_rows(path)[0][:20]):
        return True
    try:
        read_grid(path)
    except InputError:
        return True  # and its own message will say what it lacks
    return False


def predict_study(
    saved: SavedModel, dataset: Dataset, executor: Executor, seed: int
) -> tuple[Study, Array]:
    """The new samples, and the decision for each."""
    training, domain = saved.training, saved.domain
    try:
        selection = select(dataset, Context(executor.cache, seed), "optional")
        atlas = domain if domain.volume else None
        study = build_study(selection, atlas, executor, type(domain), matching=training.matching)
    except InputError as error:
        expected = (
            f"The model takes a {training.kind} of {len(domain)} {domain.noun}s for each sample."
        )
        raise InputError(*error.problems, expected) from None

    problems = Problems()
    problems.add(*_mismatches(saved, study))
    with problems.collect():
        order = region_order(domain, study.domain, "The data", "the model")
    with problems.collect():
        table = typed_columns(study.table, training.coding)
        for name in (name for name, levels in training.coding.items() if levels is None):
            refuse_likely_codes(table[name], name, dataset.missing)
    with problems.collect():
        require_known_diagonal(saved.method, study)
    with problems.collect():
        _require_band(saved, study)
    if saved.method.reads == "signal":
        with problems.collect():
            require_means(saved.method, study)
    problems.raise_any()
    table |= _nuisance_columns(saved, study, order) | {PERSON: study.subjects}

    samples = rearranged(study.stored, order, training.blank_regions)
    (rows,) = extract([Features(saved.method, saved.graphs, samples)], executor)
    decisions = saved.decide(rows.take(np.arange(len(samples))), table)
    return replace(
        study, notes=[*study.notes, *_cautions(saved, study), *_uncorrected(saved, table)]
    ), decisions


def _mismatches(saved: SavedModel, study: Study) -> Iterator[str]:
    training = saved.training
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


def _nuisance_columns(saved: SavedModel, study: Study, order: Array) -> SampleTable:
    wanted = saved.training.nuisance
    regions = dict(enumerate(order.tolist())) if wanted and saved.domain.keeps_series else {}
    measured = acquisition(study.samples) | absences(study.samples, regions)
    columns = {name: measured[name] for name in wanted if name in measured}
    for site in set(wanted) - set(columns):
        column = optional_column(study.table, site, *(study.sites if study.dataset.site else ()))
        unknown = np.full(len(study.samples), "")
        columns[site] = site_labels(study.table[column]) if column else unknown
    return columns


def _uncorrected(saved: SavedModel, table: SampleTable) -> Iterator[str]:
    for state in (state for name, state in saved.steps if name == RemoveCovariates.name):
        unknown = np.isnan(regressors(state, table))
        for name in dict.fromkeys(state["covariates"].tolist()):
            if count := int(unknown[:, state["covariates"] == name].any(axis=1).sum()):
                yield (
                    f"In {count} samples '{name.strip('()')}' is missing or new, and counts as "
                    "the training average."
                )


def _require_band(saved: SavedModel, study: Study) -> None:
    graphs = saved.graphs
    if graphs.tr is None:
        return
    subband = 1 if saved.method.subbands else graphs.options.subband or 1
    longest, limit = common_tr(study, "dataset"), 0.5 / band_in_hz(subband, graphs.tr)[1]
    if longest > limit * 1.001:
        raise InputError(
            f"The model uses {format_band(subband, graphs.tr)}, which a TR of {longest:g} s "
            f"cannot give: it needs a TR of at most {limit:g} s."
        )


def _cautions(saved: SavedModel, study: Study) -> Iterator[str]:
    fewest, most = saved.training.volumes
    if unlike := int(((study.volumes < 0.8 * fewest) | (study.volumes > 1.25 * most)).sum()):
        yield (
            f"{unlike} samples are much shorter or longer than the {fewest} to {most} volumes that "
            "the model was trained on, which can shift their predictions."
        )
    trained_on = set(saved.training.scans)
    if seen := sum(any(s[:HASH_LENGTH] in trained_on for s in new.scans) for new in study.samples):
        yield f"The model was trained on {seen} of these samples, which are no test of it."
    if len(classes := saved.training.classes or []) == 2:
        yield f"Scores are positive for {classes[-1]}."
    if saved.training.simulated:
        yield "This model was trained on simulated data."
