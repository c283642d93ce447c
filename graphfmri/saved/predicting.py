"""`graphfmri predict`: new data, prepared exactly as the training data were, or refused."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from graphfmri.arrays import Array
from graphfmri.config.document import Document
from graphfmri.config.loading import ConfigSource, load_dataset
from graphfmri.config.sections import validate
from graphfmri.config.variants import as_text
from graphfmri.connectivity.group import common_tr
from graphfmri.errors import InputError, Problems, counted
from graphfmri.features.activity import require_means
from graphfmri.features.features import Features, extract
from graphfmri.io.arrays import read_grid
from graphfmri.io.cells import read_rows
from graphfmri.io.columns import column_key, is_number, optional_column
from graphfmri.io.tables import TABLE_SUFFIXES
from graphfmri.options import Options
from graphfmri.planning.checks import require_known_diagonal
from graphfmri.runtime.executor import Executor
from graphfmri.saved.cautions import are_seen, cautions, uncorrected
from graphfmri.saved.likeness import differences
from graphfmri.saved.model_file import SavedModel
from graphfmri.signals.subbands import band_in_hz, format_band
from graphfmri.sources.dataset import Dataset
from graphfmri.sources.listing import SUBJECT_COLUMNS, Context
from graphfmri.sources.pooled import INHERITED, PooledSource
from graphfmri.steps.combat import SITE, SUBJECT
from graphfmri.steps.covariates import PERSON
from graphfmri.steps.space import SampleTable
from graphfmri.study.building import build_study, select
from graphfmri.study.covariates import typed_columns
from graphfmri.study.missing import refuse_likely_codes
from graphfmri.study.nuisance import absences, acquisition, site_labels
from graphfmri.study.stage1_select import Selection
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
    own = {option: value for option, value in training.dataset.items() if option != "recode"}
    values = {**given.model_dump(mode="json"), **own, "problem": None, "positive": None}
    values["target"] = given.target if "target" in given.model_fields_set else None
    values["recode"] = given.recode or training.dataset.get("recode", {})
    if isinstance(given, PooledSource):
        values["datasets"] = {
            name: _like_training(member, saved, {k: v for k, v in own.items() if k in INHERITED})
            for name, member in given.datasets.items()
        }
    dataset = _like_training(given, saved, values)
    for option in sorted(given.model_fields_set & set(own) - {"length"}):
        if _contradicts(getattr(given, option), getattr(dataset, option)):
            raise InputError(
                f"dataset.{option} is {as_text(getattr(given, option))}, but the model was trained "
                f"with {as_text(getattr(dataset, option))}. Remove it: the model's own is applied."
            )
    return dataset, seed


def _contradicts(given: object, trained: object) -> bool:
    """Whether the user wrote another value than the model's own. Defaults do not count."""
    if isinstance(given, Options) and isinstance(trained, Options):
        return any(getattr(given, key) != getattr(trained, key) for key in given.model_fields_set)
    return given is not None and given != trained


def _like_training(given: Dataset, saved: SavedModel, changes: dict[str, Any]) -> Dataset:
    values = given.model_dump(mode="json") | changes
    if given.kind and saved.training.kind != ("matrix" if given.holds_matrices else given.kind):
        raise InputError(
            f"The model takes a {saved.training.kind} for each sample, not a {given.kind}."
        )
    if saved.training.kind != "matrix":  # only the user knows whether their matrices are r or z
        values["kind"] = saved.training.kind
    return validate(type(given), values, ("dataset",), Document({}, "the model", Path.cwd()))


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


@dataclass(frozen=True, eq=False)
class Prediction:
    study: Study
    scores: Array
    """The model's, for each sample."""
    baseline_effects: Array | None
    """(n_samples, n_coded) m(z) less the training mean, where the model removes something."""


def _study(saved: SavedModel, dataset: Dataset, executor: Executor, seed: int) -> Study:
    """On the model's regions. If it dropped some, the data may or may not still have them."""
    domain, training, errors = saved.domain, saved.training, []
    context = Context(executor.cache, seed, on_surface=domain.surface is not None)
    for count in dict.fromkeys(
        [len(domain.whole or domain), len(domain), *[0] * bool(dataset.drop_regions)]
    ):
        try:
            selection = _selected(dataset, training.target, context)
            parts = list(selection.members.values()) or [selection]
            unchanged = not (domain.whole or dataset.drop_regions)
            has_atlas = domain.volume or domain.surface
            atlas = domain if has_atlas and (unchanged or any(p.images for p in parts)) else None
            regions = dataset.regions or (count + len(dataset.drop_regions) if count else None)
            changes: dict[str, Any] = (
                {"regions": None, "drop_regions": []} if atlas else {"regions": regions}
            )
            selection = replace(selection, dataset=selection.dataset.model_copy(update=changes))
            return build_study(
                selection,
                atlas,
                executor,
                type(domain),
                None,
                training.matching,
                domain,
                for_early_model=saved.format < 3,
            )
        except InputError as error:
            errors.append(error)
    expected = (
        f"The model takes a {training.kind} of {counted(len(domain), domain.noun)} for each sample."
    )
    raise InputError(*errors[-1 if dataset.drop_regions else 0].problems, expected)


def _selected(dataset: Dataset, target: str | None, context: Context) -> Selection:
    """With the model's target if the data have a column of that name, or else with their own."""
    selection = select(dataset.model_copy(update={"target": target}), context, "optional")
    if selection.listed_target or not dataset.target:
        return selection
    own = select(dataset, context, "optional")
    return own if own.listed_target else selection


def predict_study(saved: SavedModel, dataset: Dataset, executor: Executor, seed: int) -> Prediction:
    training, study = saved.training, _study(saved, dataset, executor, seed)
    problems = Problems()
    problems.add(*_mismatches(saved, study))
    with problems.collect():
        if absent := [name for name in training.coding if not optional_column(study.table, name)]:
            raise InputError(
                f"The model needs the covariates {', '.join(absent)}. Give it a sample table with "
                "those columns, even for one scan; `dataset.rename` can name them."
            )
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
    table |= _nuisance_columns(saved, study) | {PERSON: study.subjects, SUBJECT: study.subjects}
    table[SITE] = _sites(saved, study)

    samples = rearranged(study.stored, np.arange(len(saved.domain)), training.blank_regions)
    if own := saved.graphs.options.given_to_each(study, executor):
        samples = own.given_to(samples)
        study = replace(study, notes=[*study.notes, *own.remarks])
        study = replace(study, input_hashes=study.input_hashes | own.hashes)
    features = Features(saved.method, saved.graphs, samples)
    executor.workers_for(5 * 8 * len(samples) * features.row_size, "Predicting")
    (stored,) = extract([features], executor)
    rows = stored.take(np.arange(len(samples)))
    notes = [*study.notes, *cautions(saved, study), *uncorrected(saved, study, table)]
    if (new := ~are_seen(saved, study)).any():
        notes += differences(saved.typical, rows[new], study.subjects[new])
    return Prediction(
        replace(study, notes=notes), saved.scores(rows, table), saved.baseline_effects(table)
    )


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


def _sites(saved: SavedModel, study: Study) -> Array:
    """Each sample's site for ComBat, which can also estimate sites that the model does not know."""
    named = "" if study.dataset.site == "none" else saved.training.site_column or ""
    column = (
        study.sites[0] if study.dataset.site and study.sites else _site_column(saved, study, named)
    )
    if column:
        return site_labels(study.table[column])
    if study.sites:  # under their column's name, so that they are new to the model
        return np.char.add(f"{study.sites[0]} ", site_labels(study.table[study.sites[0]]))
    return np.full(len(study.samples), "")


def _site_column(saved: SavedModel, study: Study, name: str) -> str | None:
    """The new table's column for the model's column of sites called `name`, if it has one.

    Another column stands in if `dataset.site` says so, or if it has the model's sites by name: a
    `SITE_ID` of NYU is the model's `site` NYU, but a `batch` of 1 is not its `site` 1.
    """
    column = optional_column(study.table, name)
    if column or not study.sites:
        return column
    shared = set(site_labels(study.table[study.sites[0]])) & set(saved.training.sites)
    has_names = name == saved.training.site_column and not all(map(is_number, shared))
    return study.sites[0] if study.dataset.site or has_names else None


def _nuisance_columns(saved: SavedModel, study: Study) -> SampleTable:
    wanted = saved.training.nuisance
    regions = range(len(saved.domain)) if wanted and saved.domain.keeps_series else ()
    measured = acquisition(study.samples) | absences(study.samples, regions)
    columns = {name: measured[name] for name in wanted if name in measured}
    for site in set(wanted) - set(columns):
        column = _site_column(saved, study, site)
        unknown = np.full(len(study.samples), "")
        columns[site] = site_labels(study.table[column]) if column else unknown
    return columns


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
