"""The result in two plain sentences."""

from graphfmri.inference.chance import Verdict, chance_level, verdict
from graphfmri.planning.plan import Analysis
from graphfmri.report import wording
from graphfmri.report.labels import Labels


def finding(analysis: Analysis) -> str:
    summary, labels = analysis.summary, Labels(analysis.plan)
    entry, metric, classes = summary.leader, summary.headline, labels.classes
    split = "test" if "test" in entry.splits else "cv"
    score, several = entry.scores[split, metric.name], len(summary.variants)
    task = f"predicting {labels.target}"
    if classes:
        task = (
            f"telling {classes[1]} from {classes[0]}"
            if len(classes) == 2
            else f"telling {len(classes)} classes apart"
        )
    who = f"the model ({labels.variant(entry.name)})"
    if entry is summary.selected:
        who = f"choosing among {several} variants"
    elif (count := len(summary.contenders)) > 1:
        who = (
            f"the best of {count} {'corrected ' * (count < several)}variants "
            f"({labels.variant(entry.name)})"
        )
    low, high = (wording.number(bound, metric, score.value) for bound in score.interval)
    chance = wording.figure(chance_level(entry, metric, summary.controls[0], split), metric)
    return (
        f"In {task}, {who} had a {'hold-out' if split == 'test' else 'cross-validated'} "
        f"{metric.in_sentence} of {wording.figure(score.value, metric)} (95% interval {low} to "
        f"{high}), where chance is {chance}. {_judged(verdict(entry, summary, split), analysis)}"
    )


def _judged(found: Verdict, analysis: Analysis) -> str:
    summary = analysis.summary
    picked = len(summary.variants) > 1 and not summary.selected
    basis = f"by the interval of {found.metric.in_sentence}; no permutation test was run"
    if found.by_permutations:
        basis = f"{'family-wise ' * picked}p = {wording.p_value(found.p_value)}".replace(
            "= <", "< "
        )
    if not found.beats_chance:
        return f"That cannot be told from chance ({basis})."
    better = f"That is better than chance ({basis})"
    design = summary.leader.arm.design if summary.leader.arm else analysis.plan.design
    if kept := [tie.nuisance.name for tie in design.ties if tie.nuisance.kept_by]:
        return f"{better}, but may come from {' or '.join(kept)}, which was not removed."
    if picked and "test" not in summary.leader.splits:
        return f"{better}, though the best of several scores is optimistic."
    return f"{better}."
