"""The memory that `explain` will take, which `check` states and `explain` makes sure of."""

from dataclasses import replace

from graphfmri.commands.explain.lesions import lesion_arms
from graphfmri.inference.effects import USUAL_DRAWS, bytes_for_tests
from graphfmri.methods.steps.step import before_reductions, widths
from graphfmri.plan.needs import peak_bytes
from graphfmri.plan.plan import Plan
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm

_BYTES_OF_A_LISTED_FEATURE = 650  # for one class: its results, its line of `effects.csv`, its map


def bytes_to_test(arm: Arm, n_tested: int, n_draws: int) -> int:
    """Return the memory of testing the arm's features for `n_tested` classes, and listing them."""
    layout = arm.features.layout
    assert layout is not None
    n_rows = len(arm.design.available)
    n_features = layout.count(len(arm.places))
    of_tests = bytes_for_tests(
        n_rows=n_rows,
        layout=layout,
        n_nodes=len(arm.places),
        n_networks=len(arm.places.network_names),
        n_contrasts=n_tested,
        n_draws=n_draws,
    )
    # An embedding, or ComBat, is fitted to the whole matrix.
    steps = before_reductions(arm.plain_candidates[0])
    sizes = widths(steps, n_rows, arm.features.row_size)
    of_steps = sum(step.memory(n_rows, size) for step, size in zip(steps, sizes, strict=False))
    return max(of_steps + of_tests, _BYTES_OF_A_LISTED_FEATURE * n_tested * n_features)


def bytes_to_explain(plan: Plan, executor: Executor) -> int | None:
    """Return the peak of all processes while the variant with the most features is explained.

    It is None if no variant's features have a place in the brain.
    """
    placed = [arm for arm in plan.variants if arm.features.layout]
    if not placed:
        return None
    arm = max(placed, key=lambda arm: arm.workload.n_rows * arm.n_features(arm.workload.n_rows))
    # Permutations are for the tests. No fold fits them.
    arm = replace(arm, design=replace(arm.design, targets=arm.design.targets[:, :1]))
    settings = plan.config.settings
    n_classes = plan.n_classes
    n_tested = len(settings.explain.classes) or (n_classes if n_classes > 2 else 1)
    of_tests = bytes_to_test(arm, n_tested, n_draws=settings.permutations or USUAL_DRAWS)
    arms = [arm, *(lesion.arm for lesion in lesion_arms(arm))]
    # While the results are listed, idle workers have not returned all the memory of their tasks.
    kept_by_workers = executor.jobs * arm.features.task_bytes if executor.jobs > 1 else 0
    return peak_bytes(arms, executor, plan.config.draws, in_command=of_tests + kept_by_workers)
