"""The stages of a study in order. Each takes the earlier ones' results and returns a new record."""

from graphfmri.errors import Problems
from graphfmri.runtime.executor import Executor
from graphfmri.study.domain import Domain
from graphfmri.study.stage1_select import Selection
from graphfmri.study.stage2_read import read
from graphfmri.study.stage3_clean import clean
from graphfmri.study.stage4_cut import Holdout, cut
from graphfmri.study.stage5_assemble import assemble
from graphfmri.study.study import Matching, Study


def build_study(
    selection: Selection,
    atlas: Domain | None,
    executor: Executor,
    nodes: type[Domain] = Domain,
    holdout: Holdout | None = None,
    matching: Matching | None = None,
) -> Study:
    """Stages 2 to 5, or one `InputError` with the problems of all files."""
    problems = Problems(selection.problems)
    with problems.collect():
        domain = nodes.for_scans(list(selection.scans.values()), atlas)
        reading = read(selection, domain, executor, problems)
        cleaning = clean(selection, reading, executor, problems)
    problems.raise_any()
    cutting = cut(selection, cleaning, holdout or {}, matching)
    return assemble(selection, reading, cleaning, cutting, executor)
