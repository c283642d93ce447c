"""How the score depends on the number of training subjects, within the sizes that were tried."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from graphfmri.config.variants import TRAINING_SIZE_KEY
from graphfmri.inference.comparisons import compare
from graphfmri.inference.entry import Entry
from graphfmri.inference.p_values import SIGNIFICANT
from graphfmri.plan.plan import Analysis, Plan
from graphfmri.report.text import number_formats
from graphfmri.report.text.display_names import Labels

_MOST_CURVES = 5

Curve = dict[int, Entry]
"""A variant's entry at each number of training subjects, smallest first."""


def curves(analysis: Analysis) -> dict[str, Curve]:
    """Return the curves of the best few variants, by the name to show. Most runs have none."""
    plan = analysis.plan
    if TRAINING_SIZE_KEY not in plan.config.axes:
        return {}
    labels = Labels(plan)
    by_name: dict[str, Curve] = defaultdict(dict)
    for entry in analysis.summary.ranked:
        name = labels.variant(entry.name, without=TRAINING_SIZE_KEY)
        by_name[name][_training_size(plan, entry.name)] = entry
    with_several_sizes = [name for name, curve in by_name.items() if len(curve) > 1]
    return {name: dict(sorted(by_name[name].items())) for name in with_several_sizes[:_MOST_CURVES]}


def _training_size(plan: Plan, variant_name: str) -> int:
    """Return the mean number of subjects in a training set; of units, if folds split people."""
    arm = plan.arm(variant_name)
    owners = arm.design.units if plan.config.cv.within_subject else arm.study.subjects
    sizes = [len(set(owners[fold.train])) for fold in arm.design.folds if fold.split == "cv"]
    return round(float(np.mean(sizes)))


def describe_curves(analysis: Analysis) -> Iterator[str]:
    """Yield for each curve its two ends, and a paired test of its last step."""
    metric = analysis.summary.headline
    for name, curve in curves(analysis).items():
        sizes = list(curve)
        scores = [entry.scores["cv", metric.name] for entry in curve.values()]
        last_step = compare(scores[-1], scores[-2])
        change = number_formats.difference_in_sentence(last_step, metric, like=scores[-1].value)
        is_significant = last_step.p_value <= SIGNIFICANT
        if not is_significant:
            meaning = "It did not change significantly"
        elif metric.sign * last_step.difference > 0:
            meaning = "It was still improving"
        else:
            meaning = "It got worse"
        first_score = number_formats.number_with_unit(scores[0].value, metric)
        last_score = number_formats.number_with_unit(scores[-1].value, metric)
        yield (
            f"For '{name}', cross-validated {metric.in_sentence} went from {first_score} with "
            f"{sizes[0]} training subjects to {last_score} with {sizes[-1]}. {meaning} from "
            f"{sizes[-2]} to {sizes[-1]} subjects ({change}). "
            "This says nothing of larger studies."
        )
