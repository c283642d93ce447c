"""`graphfmri explain`, from its config to its result folder."""

from pathlib import Path

from graphfmri.commands.explain.explain_frames import explain_frames
from graphfmri.commands.explain.explain_text import ExplainText
from graphfmri.commands.explain.explanation import (
    Explanation,
    tests_of,
    validate_with_lesions,
)
from graphfmri.commands.output import tell, write_results
from graphfmri.commands.run import plan_for_tables
from graphfmri.config.loading import Config
from graphfmri.inference.effects import USUAL_DRAWS
from graphfmri.report.results import Explained
from graphfmri.report.tables.table_formats import as_text
from graphfmri.report.writing import provenance_of, result_files
from graphfmri.runtime.executor import Executor


def explain_config(
    config: Config, executor: Executor, folder: Path | None, *, permutations: int
) -> Explained:
    """Return the tests and lesions of a config's only variant, and write them if there is a folder.

    `permutations` are for the tests of features; 0 stands for the usual number.
    """
    plan = plan_for_tables(config, executor)
    tell(*plan.notes)
    tests = tests_of(plan, permutations or USUAL_DRAWS, executor)
    analysis, lesions = validate_with_lesions(plan, executor)
    explanation = Explanation(analysis, tests, lesions)

    text = ExplainText(explanation, explain_frames(explanation))
    tables = text.tables()
    if folder:
        arm = explanation.arm
        files = result_files(text.frames | {"quality": arm.study.quality}, tables, config)
        if config.settings.report:
            # Matplotlib is slow to import.
            from graphfmri.commands.explain.explain_html import explain_files

            files |= explain_files(text, tables)
        record = provenance_of(
            "explain", config, executor, plan.inputs, variant=arm.name, notes=plan.notes
        )
        write_results(folder, files, record, config)
    return Explained(**text.frames, table=as_text(tables), folder=folder)
