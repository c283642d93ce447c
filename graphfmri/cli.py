"""The commands: parse, call, print. Anything heavy is imported inside a command."""

import atexit
import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import graphfmri
from graphfmri.errors import InputError, RunError
from graphfmri.runtime.stopping import stopping_cleanly

if TYPE_CHECKING:
    from graphfmri.report.results import Explained, Results

_MOST_PROBLEMS = 40

app = typer.Typer(
    help="Decode brain states from connectivity graphs and graph wavelets, from one YAML file.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Config = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The result folder; by default under results/.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, such as model.C=1."),
]
Jobs = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Worker processes; by default one per core.")
]
Variant = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Which one, as named in the tables or the CSV files."),
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read nor keep stage results.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of a Dask scheduler.")
]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"graphfmri {graphfmri.__version__}")
        raise typer.Exit


@app.callback()
def before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    config: Config,
    out: Out = None,
    changes: Set = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Run every variant, print the finding and write the result folder."""
    options = _shared(out, changes, jobs, no_cache, scheduler)
    _show(graphfmri.run(config, **options))


@app.command()
def sweep(
    config: Config,
    over: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B", help="An axis to add; by default the kernels."),
    ] = None,
    out: Out = None,
    changes: Set = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Rank variants, and score the choice among them without optimism."""
    options = _shared(out, changes, jobs, no_cache, scheduler)
    _show(graphfmri.sweep(config, over=over or (), **options))


@app.command()
def check(config: Config, changes: Set = None, jobs: Jobs = None) -> None:
    """Read every input, report all problems and print the plan."""
    print(graphfmri.check(config, set=changes or (), jobs=jobs))


@app.command()
def init(
    path: Annotated[
        Path | None, typer.Argument(metavar="[PATH]", help="A folder, a table or a .mat file.")
    ] = None,
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help="A shipped example, such as brain_decoding.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The config to write.")] = None,
) -> None:
    """Write a commented config: an example, or a draft for your data."""
    from graphfmri.commands.init.starting import write_config

    written = write_config(path, example, out)
    print(written)
    for line in written.read_text(encoding="utf-8").splitlines():
        if ": ???" in line or "To be mended" in line:
            _tell(f"Left for you: {line.strip(' #')}")
    _tell(f"Read it, then: graphfmri check {written} && graphfmri run {written}")


@app.command()
def explain(
    config: Config,
    variant: Variant = None,
    out: Out = None,
    changes: Set = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Test which edges, regions and networks go with the target."""
    options = _shared(out, changes, jobs, no_cache, scheduler)
    _show(graphfmri.explain(config, variant=variant, **options))


@app.command()
def features(
    config: Config,
    variant: Variant = None,
    out: Out = None,
    changes: Set = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Export one variant's features as a matrix with named columns."""
    options = _shared(out, changes, jobs, no_cache, scheduler)
    print(graphfmri.export_features(config, variant=variant, **options))


@app.command()
def fit(
    config: Config,
    variant: Variant = None,
    with_training_data: Annotated[
        bool,
        typer.Option("--with-training-data", help="Allow a model that holds participants' rows."),
    ] = False,
    out: Out = None,
    changes: Set = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Fit one variant on all rows outside the hold-out, and save it."""
    options = _shared(out, changes, jobs, no_cache, scheduler)
    print(graphfmri.fit(config, variant=variant, with_training_data=with_training_data, **options))


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.graphfmri file.")],
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A scan, a sample table or a config.")
    ],
    out: Out = None,
    changes: Set = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Apply a saved model to new data, and score it if they have the target."""
    options = _shared(out, changes, jobs, no_cache, scheduler)
    predictions = graphfmri.predict(model, data, **options)
    if "brief" in predictions.attrs:
        print(predictions.attrs["brief"], end="", flush=True)
        _tell("\nAll tables and notes are in table.md, beside predictions.csv.")
    else:
        shown = predictions.drop(columns="variant").dropna(axis="columns", how="all")
        print(shown.to_string(index=False, max_rows=60, max_cols=8))


@app.command()
def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete it. Downloads stay.")] = False,
    older_than: Annotated[
        float | None,
        typer.Option(min=0, metavar="DAYS", help="Delete what was last used longer ago."),
    ] = None,
    max_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Delete the least recently used down to, say, 20GB."),
    ] = None,
) -> None:
    """Show what the cache of stage results holds, prune it, or clear it."""
    from graphfmri.commands.cache_command import prune_and_describe

    for line in prune_and_describe(clear=clear, older_than=older_than, max_size=max_size):
        print(line)


@app.command()
def schema() -> None:
    """Print the JSON Schema of configs, for editors."""
    from graphfmri.config.reference import json_schema

    print(json_schema(), end="")


def _shared(
    out: Path | None,
    changes: list[str] | None,
    jobs: int | None,
    no_cache: bool,
    scheduler: str | None,
) -> dict[str, object]:
    """Return the options that most commands have, as keywords of the Python functions."""
    return {
        "out": out,
        "set": changes or (),
        "jobs": jobs,
        "cache": not no_cache,
        "scheduler": scheduler,
    }


def _show(results: "Results | Explained") -> None:
    """Print the answer, and say where the rest is."""
    print(results.brief, end="", flush=True)
    assert results.folder is not None
    has_report = (results.folder / "report.html").exists()
    report = ", and the figures in report.html" if has_report else ""
    _tell(f"\nWrote {results.folder}. All tables and notes are in table.md{report}.")


def _tell(message: str) -> None:
    print(message, file=sys.stderr)


def main() -> None:
    """Run the command line. It exits with 2 for a wrong input, and with 1 if the machine fails."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    atexit.register(gc.freeze)  # or Python searches all its modules for garbage as it ends
    try:
        with stopping_cleanly():
            app(prog_name="graphfmri")
    except InputError as error:
        is_check = sys.argv[1:2] == ["check"]
        shown = error.problems if is_check else error.problems[:_MOST_PROBLEMS]
        for problem in shown:
            _tell(f"Error: {problem}")
        n_hidden = len(error.problems) - len(shown)
        if n_hidden:
            _tell(f"There are {n_hidden} more problems; `graphfmri check` lists them all.")
        sys.exit(2)
    except (RunError, MemoryError, OSError) as error:
        _tell(f"Error: {str(error) or 'out of memory. Run again with fewer --jobs.'}")
        sys.exit(1)
