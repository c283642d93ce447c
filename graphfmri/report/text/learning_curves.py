"""How the score depends on the number of training subjects, within the sizes that were tried."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from graphfmri.config.variants import SIZE
from graphfmri.inference.chance import SIGNIFICANT
from graphfmri.inference.statistics import compare
from graphfmri.inference.summary import Entry
from graphfmri.plan.plan import Analysis
from graphfmri.report.text import wording
from graphfmri.report.text.display_names import Labels

_MOST_CURVES = 5


def curves(analysis: Analysis) -> dict[str, dict[int, Entry]]:
    """The best few variants, each with its entry at every size, smallest first."""
    plan, labels = analysis.plan, Labels(analysis.plan)
    found: dict[str, dict[int, Entry]] = defaultdict(dict)
    for entry in analysis.summary.ranked if SIZE in plan.config.axes else ():
        arm = plan.arm(entry.name)
        counted = arm.design.units if plan.config.cv.within_subject else arm.study.subjects
        sizes = [len(set(counted[fold.train])) for fold in arm.design.folds if fold.split == "cv"]
        found[labels.variant(entry.name, without=SIZE)][round(float(np.mean(sizes)))] = entry
    several = [name for name in found if len(found[name]) > 1][:_MOST_CURVES]
    return {name: dict(sorted(found[name].items())) for name in several}


def describe_curves(analysis: Analysis) -> Iterator[str]:
    metric = analysis.summary.headline
    for name, curve in curves(analysis).items():
        sizes, scores = list(curve), [entry.scores["cv", metric.name] for entry in curve.values()]
        step = compare(scores[-1], scores[-2])
        change = wording.difference(step, metric, scores[-1].value)
        meaning = "which cannot be told from no change"
        if step.p_value <= SIGNIFICANT:
            meaning = (
                "so it was still improving"
                if metric.sign * step.difference > 0
                else "so it got worse"
            )
        yield (
            f"Learning curve ({name}): {metric.in_sentence} went from "
            f"{wording.figure(scores[0].value, metric)} with {sizes[0]} training subjects to "
            f"{wording.figure(scores[-1].value, metric)} with {sizes[-1]}. The last step, from "
            f"{sizes[-2]}, gave {change}, {meaning}. This says nothing of larger studies."
        )
