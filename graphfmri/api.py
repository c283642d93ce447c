"""The commands as Python functions. Each loads its config, and hands over to `commands/`.

A command is imported once its config has proved valid, so that a mistake is reported at once.
"""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from graphfmri.commands.output import PathLike, output_folder
from graphfmri.config.loading import ConfigSource, load_config
from graphfmri.report.results import Explained, Results
from graphfmri.runtime.executor import open_executor

_SECTIONS_OF_FEATURES = ("dataset", "parcellation", "graph", "features")


def run(
    config: ConfigSource,
    *,
    out: PathLike | None = None,
    set: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    write: bool = True,
) -> Results:
    """Run every variant of a config, which is a path or a mapping, and write the result folder.

    `set` holds `KEY=VALUE` texts, and the other arguments are the command's options too. With
    `write=False` no folder is written. Raises `InputError` for a wrong config or input.

    Examples
    --------
    >>> config = {"dataset": "simulated_blocks", "features": "direct", "model": "ridge"}
    >>> run(config, write=False).scores["metric"].tolist()
    ['accuracy', 'balanced_accuracy', 'auc', 'sensitivity', 'specificity', 'ppv', 'npv']
    """
    loaded = load_config(config, set)
    folder = output_folder(out, loaded.settings.name) if write else None

    from graphfmri.commands.run import run_config

    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        return run_config(loaded, executor, folder)


def sweep(
    config: ConfigSource,
    *,
    over: Sequence[str] = (),
    out: PathLike | None = None,
    set: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    write: bool = True,
) -> Results:
    """`run` with more axes, given as `KEY=A,B` texts, a ranking and the variant `selected`."""
    loaded = load_config(config, set, sweep=True, over=over)
    folder = output_folder(out, loaded.settings.name, "-sweep") if write else None

    from graphfmri.commands.run import run_config

    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        return run_config(loaded, executor, folder)


def check(config: ConfigSource, *, set: Sequence[str] = (), jobs: int | None = None) -> str:
    """Read every input and describe the plan, without fitting anything."""
    loaded = load_config(config, set)

    from graphfmri.commands.check import check_config

    with open_executor(jobs, progress=True) as executor:
        return check_config(loaded, executor)


def explain(
    config: ConfigSource,
    *,
    variant: str | None = None,
    out: PathLike | None = None,
    set: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    write: bool = True,
) -> Explained:
    """Test one variant's edges or regions and networks, and score it by network."""
    whole = load_config(config, set)
    loaded = whole.only(variant)
    folder = output_folder(out, loaded.settings.name, "-explain") if write else None

    from graphfmri.commands.explain.explain_command import explain_config

    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        return explain_config(loaded, executor, folder, permutations=whole.settings.permutations)


def export_features(
    config: ConfigSource,
    *,
    variant: str | None = None,
    out: PathLike | None = None,
    set: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
) -> Path:
    """Write one variant's matrix, with tables of its rows and columns. Returns the folder."""
    loaded = load_config(config, set).only(variant, _SECTIONS_OF_FEATURES)
    folder = output_folder(out, loaded.settings.name, "-features")

    from graphfmri.commands.export import export_config

    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        export_config(loaded, executor, folder)
    return folder


def fit(
    config: ConfigSource,
    *,
    variant: str | None = None,
    with_training_data: bool = False,
    out: PathLike | None = None,
    set: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
) -> Path:
    """Fit one variant on all rows outside the hold-out, and return the saved model's path."""
    loaded = load_config(config, set).only(variant)
    folder = output_folder(out, loaded.settings.name)

    from graphfmri.commands.saved.fitting import fit_config
    from graphfmri.commands.saved.model_file import FILE_NAME

    path = folder / FILE_NAME
    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        fit_config(loaded, executor, path, with_training_data=with_training_data)
    return path


def predict(
    model: PathLike,
    data: ConfigSource,
    *,
    out: PathLike | None = None,
    set: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    write: bool = True,
) -> pd.DataFrame:
    """Apply a saved model to a scan, a sample table, or to the dataset of a config.

    Where those have the target, `attrs` holds the `table` of scores as text.
    """
    from graphfmri.commands.saved.model_file import load_model
    from graphfmri.commands.saved.new_data import dataset_for

    saved = load_model(Path(model))
    folder = output_folder(out, saved.training.name, "-predict") if write else None
    dataset, seed = dataset_for(saved, data, set)

    from graphfmri.commands.saved.predict_command import predict_dataset

    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        return predict_dataset(saved, dataset, executor, folder, seed=seed)
