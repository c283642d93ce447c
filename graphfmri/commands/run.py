"""`graphfmri run` and `graphfmri sweep`: cross-validate every variant, and write the results."""

from pathlib import Path

from graphfmri.commands.finished_output import Output, cached_output
from graphfmri.commands.output import tell, write_results
from graphfmri.config.loading import Config
from graphfmri.pipeline import make_plan, validate_plan
from graphfmri.plan.plan import Plan
from graphfmri.report.frames import result_frames
from graphfmri.report.result_folder import require_no_inputs
from graphfmri.report.results import Results
from graphfmri.report.tables.score_tables import make_tables
from graphfmri.report.tables.table_formats import as_text
from graphfmri.report.text.display_names import Labels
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


def plan_for_tables(config: Config, executor: Executor) -> Plan:
    """Return the config's plan, and tell the user of any `table.labels` that name nothing in it."""
    plan = make_plan(config, executor)
    tell(*Labels(plan).notes_on_unused())
    return plan


def run_config(config: Config, executor: Executor, folder: Path | None) -> Results:
    """Return the results of every variant, and write them if there is a folder."""
    plan = plan_for_tables(config, executor)
    if folder:
        require_no_inputs(folder, _RESULT_FILES, [config.document.name, *plan.inputs.hashes])
    tell(*plan.notes)

    with_files = folder is not None
    output = cached_output(plan, ("run", with_files), lambda: _output(plan, executor, with_files))
    record = provenance_of(  # after the output, since it counts the tasks that ran
        "run",
        config,
        executor,
        plan.inputs,
        axes=config.axes,
        classes=plan.classes,
        notes=plan.notes,
        **output.facts,
    )
    if folder:
        write_results(folder, output.files, record, config)
    return Results(**output.frames, table=output.table, provenance=record, folder=folder)


def _output(plan: Plan, executor: Executor, with_files: bool) -> Output:
    """Return the frames and tables of the cross-validated plan, and its files if wanted."""
    analysis = validate_plan(plan, executor)
    tables = make_tables(analysis)
    frames = result_frames(analysis)

    files = result_files(frames, tables, plan.config) if with_files else {}
    is_complete = True
    if with_files and plan.config.settings.report:
        from graphfmri.report.html import has_all_figures, report_files

        files |= report_files(analysis, tables, frames["quality"], executor)
        is_complete = has_all_figures(files)
    facts = {"citations": citations(analysis)}
    return Output(frames, as_text(tables), files, facts, is_complete)
