"""The result in a few plain sentences."""

from graphfmri.errors import counted
from graphfmri.inference.chance import SIGNIFICANT, Verdict, chance_level, verdict
from graphfmri.inference.statistics import Score
from graphfmri.plan.plan import Analysis
from graphfmri.report.text import wording
from graphfmri.report.text.display_names import Labels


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
        who = f"choosing among {counted(len(summary.eligible), 'variant')}"
    elif (count := len(summary.contenders)) > 1:
        who = (
            f"the best of {count} {'corrected ' * (count < several)}variants "
            f"({labels.variant(entry.name)})"
        )
    chance = wording.figure(chance_level(entry, metric, summary.controls[0], split), metric)
    is_partial = entry.pooled[split][0].is_partial
    sentences = [
        f"In {task}, {who} had a {'hold-out' if split == 'test' else 'cross-validated'} "
        f"{_with_interval(score)}, where chance{', given what is removed,' * is_partial} is "
        f"{chance}.",
        _judged(verdict(entry, summary, metric, split), analysis),
    ]
    for within in summary.tested[1:]:
        sentences.append(f"It had a {_with_interval(entry.scores[split, within.name])}.")
        sentences.append(_judged(verdict(entry, summary, within, split), analysis))
    return " ".join(sentences)


def _with_interval(score: Score) -> str:
    metric = score.metric
    low, high = (wording.number(bound, metric, score.value) for bound in score.interval)
    value = wording.figure(score.value, metric)
    return f"{metric.in_sentence} of {value} (95% interval {low} to {high})"


def _judged(found: Verdict, analysis: Analysis) -> str:
    summary = analysis.summary
    design = analysis.plan.design
    picked = len(summary.variants) > 1 and not summary.selected
    basis = f"by the interval of {found.metric.in_sentence}; no permutation test was run"
    if found.by_permutations:
        basis = f"{'family-wise ' * picked}p = {wording.p_value(found.p_value)}".replace(
            "= <", "< "
        )
    if found.by_permutations and not found.beats_chance and design.smallest_p_value > SIGNIFICANT:
        units = counted(design.n_units, design.unit_name)
        return f"{units} are too few for any p-value to reach {SIGNIFICANT} ({basis})."
    if not found.beats_chance:
        return f"That cannot be told from chance ({basis})."
    better = f"That is better than chance ({basis})"
    behind = summary.eligible if summary.selected else [summary.leader]
    designs = [entry.arm.design for entry in behind if entry.arm]
    if kept := dict.fromkeys(nuisance.name for design in designs for nuisance in design.kept):
        return f"{better}, but may come from {' or '.join(kept)}, which was not removed."
    if picked and "test" not in summary.leader.splits:
        return f"{better}, though the best of several scores is optimistic."
    return f"{better}."
