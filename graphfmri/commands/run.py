"""`graphfmri run` and `graphfmri sweep`: cross-validate every variant, and write the results."""

from pathlib import Path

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

    analysis = validate_plan(plan, executor)
    tables = make_tables(analysis)
    frames = result_frames(analysis)

    files = result_files(frames, tables, config) if folder else {}
    if folder and config.settings.report:
        from graphfmri.report.html import report_files  # Matplotlib is slow to import

        files |= report_files(analysis, tables, frames["quality"], executor)
    record = provenance_of(  # after the report, since it counts the tasks that ran
        "run",
        config,
        executor,
        plan.inputs,
        axes=config.axes,
        classes=plan.classes,
        notes=plan.notes,
        citations=citations(analysis),
    )
    if folder:
        write_results(folder, files, record, config)
    return Results(**frames, table=as_text(tables), provenance=record, folder=folder)
