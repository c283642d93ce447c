"""The study that a saved model is applied to: read with the model's options, on its regions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphfmri.commands.saved.model_file import SavedModel
from graphfmri.config.document import Document
from graphfmri.config.loading import ConfigSource, load_dataset
from graphfmri.config.sections import validate
from graphfmri.config.variants import as_text
from graphfmri.data.brain.domain import Domain
from graphfmri.data.formats.regional_files import read_grid
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import SUBJECT_COLUMNS, Context
from graphfmri.data.sources.pooled import INHERITED, PooledSource
from graphfmri.data.study.building import build_study, select
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import Study
from graphfmri.data.table.cells import read_rows
from graphfmri.data.table.columns import column_key
from graphfmri.data.table.tables import TABLE_SUFFIXES
from graphfmri.errors import InputError, counted
from graphfmri.options import Options
from graphfmri.runtime.executor import Executor

_ROWS_THAT_MAY_BE_A_HEADER = 20
_FIRST_FORMAT_WITH_SCALED_RUNS = 3


def dataset_for(
    saved: SavedModel, data: ConfigSource, changes: Sequence[str]
) -> tuple[Dataset, int]:
    """Return the dataset that `data` names, with the model's way of making samples; and its seed.

    `data` is a config, a sample table, one scan or a pattern of scans. `changes` are `--set`'s.
    """
    if isinstance(data, str | Path) and Path(data).suffix.lower() not in (".yaml", ".yml"):
        if _is_sample_table(Path(data)):
            data = {"dataset": {"source": "table", "path": str(data)}}
        else:
            data = {"dataset": {"source": "files", "pattern": str(data)}}
    requested, seed = load_dataset(data, changes)

    imposed = dict(saved.training.dataset)
    trained_recode = imposed.pop("recode", {})  # new data may spell their labels another way
    options = imposed | {
        "problem": None,
        "positive": None,
        "target": requested.target if "target" in requested.model_fields_set else None,
        "recode": requested.recode or trained_recode,
    }
    if isinstance(requested, PooledSource):
        inherited = {option: value for option, value in imposed.items() if option in INHERITED}
        options["datasets"] = {
            name: _like_training(member, saved, inherited)
            for name, member in requested.datasets.items()
        }
    dataset = _like_training(requested, saved, options)

    # A config's `length: shortest` became a number in the model, so the two cannot be compared.
    for option in sorted(requested.model_fields_set & set(imposed) - {"length"}):
        written = getattr(requested, option)
        trained = getattr(dataset, option)
        if _contradicts(written, trained):
            raise InputError(
                f"dataset.{option} is {as_text(written)}, but the model was trained "
                f"with {as_text(trained)}. Remove it: the model's own is applied."
            )
    return dataset, seed


def _contradicts(written: object, trained: object) -> bool:
    """Return whether the user wrote another value than the model's own. Defaults do not count."""
    if isinstance(written, Options) and isinstance(trained, Options):
        keys = written.model_fields_set
        return any(getattr(written, key) != getattr(trained, key) for key in keys)
    return written is not None and written != trained


def _like_training(requested: Dataset, saved: SavedModel, options: dict[str, Any]) -> Dataset:
    """Return the dataset with these options, and with the kind of data that the model takes."""
    trained_kind = saved.training.kind
    requested_kind = "matrix" if requested.holds_matrices else requested.kind
    if requested_kind and requested_kind != trained_kind:
        raise InputError(
            f"The model takes a {trained_kind} for each sample, not a {requested.kind}."
        )
    values = requested.model_dump(mode="json") | options
    if trained_kind != "matrix":  # only the user knows whether their matrices are r or z
        values["kind"] = trained_kind
    return validate(type(requested), values, ("dataset",), Document({}, "the model", Path.cwd()))


def _is_sample_table(path: Path) -> bool:
    """Return whether a path is a table of samples, and not one scan or a pattern of scans.

    A table: a CSV with a column `file` or `subject`. A scan: a CSV of numbers, or `sub-*.nii.gz`.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Draft a config for it with `graphfmri init`.")
    is_pattern = "{" in str(path) or "*" in str(path)
    if not (path.exists() or is_pattern):
        raise InputError(f"{path} does not exist. Correct the path.")
    if path.suffix.lower() not in TABLE_SUFFIXES or not path.exists():
        return False
    rows, _ = read_rows(path)
    headings = {column_key(cell) for row in rows[:_ROWS_THAT_MAY_BE_A_HEADER] for cell in row.cells}
    if headings & {"file", *SUBJECT_COLUMNS}:
        return True
    try:
        read_grid(path)
    except InputError:
        return True  # the reader of tables will say what it lacks
    return False


def study_for(saved: SavedModel, dataset: Dataset, executor: Executor, seed: int) -> Study:
    """Return the dataset as a study on the model's regions, by the same stages as in training.

    If the model dropped some regions, the new files may or may not still have them.
    """
    domain = saved.domain
    context = Context(executor.cache, seed, on_surface=domain.surface is not None)
    try:
        selection = _selection(dataset, saved.training.target, context)
        atlas = domain if _serves_as_atlas(domain, selection) else None
        if atlas:  # it has no dropped regions, and it says how many there are
            on_atlas = selection.dataset.model_copy(update={"regions": None, "drop_regions": []})
            selection = replace(selection, dataset=on_atlas)
        return build_study(
            selection,
            atlas,
            executor,
            nodes=type(domain),
            matching=saved.training.matching,
            onto=domain,
            for_early_model=saved.format < _FIRST_FORMAT_WITH_SCALED_RUNS,
        )
    except InputError as error:
        nodes = counted(len(domain), domain.noun)
        expected = f"The model takes a {saved.training.kind} of {nodes} for each sample."
        raise InputError(*error.problems, expected) from None


def _serves_as_atlas(domain: Domain, selection: Selection) -> bool:
    """Return whether the files are read on the model's own atlas.

    Images must be. Regional files cannot be once regions are dropped, as they may have more.
    """
    if not (domain.volume or domain.surface):
        return False
    drops_regions = domain.whole or selection.dataset.drop_regions
    return not drops_regions or any(part.images for part in selection.parts)


def _selection(dataset: Dataset, trained_target: str | None, context: Context) -> Selection:
    """Return the dataset's rows, with the model's target if they have it, or else their own."""
    selection = select(dataset.model_copy(update={"target": trained_target}), context, "optional")
    if selection.listed_target or not dataset.target:
        return selection
    with_own_target = select(dataset, context, "optional")
    return with_own_target if with_own_target.listed_target else selection
