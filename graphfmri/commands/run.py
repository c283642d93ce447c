"""`graphfmri run` and `graphfmri sweep`: cross-validate every variant, and write the results."""

from functools import partial
from pathlib import Path

from graphfmri.commands.finished_output import Output, cached_output
from graphfmri.commands.output import write_results
from graphfmri.config.loading import Config
from graphfmri.pipeline import validate_plan
from graphfmri.plan.inputs import Inputs
from graphfmri.plan.plan import Plan
from graphfmri.report.frames import result_frames
from graphfmri.report.result_folder import require_no_inputs
from graphfmri.report.results import Results
from graphfmri.report.tables.brief import make_brief
from graphfmri.report.tables.score_tables import make_tables
from graphfmri.report.tables.table_formats import as_text, as_wrapped_text
from graphfmri.report.text.methods_text import citations
from graphfmri.report.writing import provenance_of, result_files
from graphfmri.runtime.executor import Executor

_RESULT_FILES = (
    "config.yaml",
    "table.md",
    "table.tex",
    "scores.csv",
    "controls.csv",
    "comparisons.csv",
    "predictions.csv",
    "folds.csv",
    "quality.csv",
    "classes.csv",
    "sites.csv",
    "added_value.csv",
)
"""An input with one of these names in the result folder is refused before any work is done."""


def run_config(config: Config, executor: Executor, folder: Path | None) -> Results:
    """Return the results of every variant, and write them if there is a folder."""
    inputs = Inputs.of(config, executor)
    make = partial(_output, executor=executor, folder=folder)
    output = cached_output(config, inputs, ("run", folder is not None), make)
    record = provenance_of("run", config, executor, inputs, **output.facts)
    if folder:
        write_results(folder, output.files, record, config)
    return Results(
        **output.frames, table=output.table, brief=output.brief, provenance=record, folder=folder
    )


def _output(plan: Plan, executor: Executor, folder: Path | None) -> Output:
    """Return the frames and tables of the cross-validated plan, and a folder's files."""
    config = plan.config
    if folder:
        require_no_inputs(folder, _RESULT_FILES, [config.document.name, *plan.inputs.hashes])
    analysis = validate_plan(plan, executor)
    tables = make_tables(analysis)
    frames = result_frames(analysis)

    files = result_files(frames, tables, config) if folder else {}
    is_complete = True
    if folder and config.settings.report:
        from graphfmri.report.html import has_all_figures, report_files

        files |= report_files(analysis, tables, executor)
        is_complete = has_all_figures(files)
    facts = {
        "axes": config.axes,
        "classes": plan.classes,
        "notes": plan.notes,
        "citations": citations(analysis),
    }
    brief = as_wrapped_text(make_brief(analysis))
    return Output(frames, as_text(tables), brief, files, facts, is_complete)
