"""`graphfmri explain`, from its config to its result folder."""

from functools import partial
from pathlib import Path

from graphfmri.commands.explain.explain_frames import explain_frames
from graphfmri.commands.explain.explain_text import ExplainText
from graphfmri.commands.explain.explanation import (
    Explanation,
    tests_of,
    validate_with_lesions,
)
from graphfmri.commands.finished_output import Output, cached_output
from graphfmri.commands.output import write_results
from graphfmri.config.loading import Config
from graphfmri.inference.effects import USUAL_DRAWS
from graphfmri.plan.inputs import Inputs
from graphfmri.plan.plan import Plan
from graphfmri.report.results import Explained
from graphfmri.report.tables.table_formats import as_text, as_wrapped_text
from graphfmri.report.writing import provenance_of, result_files
from graphfmri.runtime.executor import Executor


def explain_config(
    config: Config, executor: Executor, folder: Path | None, *, permutations: int
) -> Explained:
    """Return the tests and lesions of a config's only variant, and write them if there is a folder.

    `permutations` are for the tests of features; 0 stands for the usual number.
    """
    inputs = Inputs.of(config, executor)
    n_draws = permutations or USUAL_DRAWS
    with_files = folder is not None
    make = partial(_output, executor=executor, n_draws=n_draws, with_files=with_files)
    output = cached_output(config, inputs, ("explain", n_draws, with_files), make)
    if folder:
        record = provenance_of("explain", config, executor, inputs, **output.facts)
        write_results(folder, output.files, record, config)
    return Explained(**output.frames, table=output.table, brief=output.brief, folder=folder)


def _output(plan: Plan, executor: Executor, n_draws: int, with_files: bool) -> Output:
    """Return the frames and tables of the plan's tests and lesions, and its files if wanted."""
    tests = tests_of(plan, n_draws, executor)
    analysis, lesions = validate_with_lesions(plan, executor)
    explanation = Explanation(analysis, tests, lesions)

    text = ExplainText(explanation, explain_frames(explanation))
    tables = text.tables()
    arm = explanation.arm
    files = {}
    is_complete = True
    if with_files:
        files = result_files(text.frames | {"quality": arm.study.quality}, tables, plan.config)
    if with_files and plan.config.settings.report:
        from graphfmri.commands.explain.explain_html import explain_files
        from graphfmri.report.html import has_all_figures

        files |= explain_files(text, tables)
        is_complete = has_all_figures(files)
    facts = {"variant": arm.name, "notes": plan.notes}
    return Output(
        text.frames, as_text(tables), as_wrapped_text(text.brief()), files, facts, is_complete
    )
