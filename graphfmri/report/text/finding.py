"""The result in a few plain sentences."""

from graphfmri.errors import counted
from graphfmri.inference.chance import SIGNIFICANT, Verdict, chance_level, verdict
from graphfmri.inference.scores import Score
from graphfmri.inference.summary import Summary
from graphfmri.plan.plan import Analysis
from graphfmri.report.text import added_value_text, number_formats, wording
from graphfmri.report.text.display_names import Labels
from graphfmri.validation.arm import Arm


def finding(analysis: Analysis) -> str:
    """Return the report's opening: the leader's score, and whether that is better than chance.

    It speaks of the hold-out if there is one.
    """
    summary = analysis.summary
    labels = Labels(analysis.plan)
    leader = summary.leader
    metric = summary.headline
    split = summary.reported_split
    score = _with_interval(leader.scores[split, metric.name])
    chance = number_formats.number_with_unit(
        chance_level(leader, metric, summary.controls[0], split), metric
    )
    proviso = ", given what is removed," if leader.pooled[split][0].is_partial else ""
    sentences = [
        f"In {_task(labels)}, {_scorer(summary, labels)} had a "
        f"{wording.SPLIT_NAMES[split].lower()} {score}, where chance{proviso} is {chance}.",
        _describe_verdict(verdict(leader, summary, metric, split), analysis),
    ]
    for other_metric in summary.tested_metrics[1:]:
        sentences.append(f"It had a {_with_interval(leader.scores[split, other_metric.name])}.")
        sentences.append(_describe_verdict(verdict(leader, summary, other_metric, split), analysis))
    if any(arm.centring for arm in _arms_behind_the_leader(summary)):
        sentences.append("Scores are relative to the same person's other samples.")
    return " ".join([*sentences, *describe_added_value(summary)])


def describe_added_value(summary: Summary) -> list[str]:
    """Return the sentences on whether the features add to the covariates; none without those."""
    sentences = list(added_value_text.answer(summary, summary.reported_split))
    kept = _kept_nuisances(summary)
    if sentences and kept:
        sentences.append(f"Any gain may come from {' or '.join(kept)}, which was not removed.")
    return sentences


def _task(labels: Labels) -> str:
    classes = labels.classes
    if not classes:
        return f"predicting {labels.target}"
    if len(classes) == 2:
        return f"telling {classes[1]} from {classes[0]}"
    return f"telling {len(classes)} classes apart"


def _scorer(summary: Summary, labels: Labels) -> str:
    """Return what had the score: the choice among variants, the best one, or the only one."""
    if summary.selected:
        return f"choosing among {counted(len(summary.eligible), 'variant')}"
    name = labels.variant(summary.leader.name)
    n_contenders = len(summary.contenders)
    if n_contenders == 1:
        return f"the model ({name})"
    variants = "corrected variants" if n_contenders < len(summary.variants) else "variants"
    return f"the best of {n_contenders} {variants} ({name})"


def _with_interval(score: Score) -> str:
    """Return words such as `accuracy of 81.0% (95% interval 70.2 to 88.9)`."""
    metric = score.metric
    low, high = (number_formats.number(bound, metric, like=score.value) for bound in score.interval)
    value = number_formats.number_with_unit(score.value, metric)
    return f"{metric.in_sentence} of {value} (95% interval {low} to {high})"


def _describe_verdict(result: Verdict, analysis: Analysis) -> str:
    """Return the sentence that says whether a score beats chance, with the gravest caveat."""
    summary = analysis.summary
    design = analysis.plan.design
    is_best_of_several = len(summary.variants) > 1 and not summary.selected
    basis = _basis(result, is_best_of_several)
    if not result.beats_chance:
        if result.by_permutations and design.smallest_p_value > SIGNIFICANT:
            units = counted(design.n_units, design.unit_name)
            return f"{units} are too few for any p-value to reach {SIGNIFICANT} ({basis})."
        return f"That cannot be told from chance ({basis})."
    better = f"That is better than chance ({basis})"
    kept = _kept_nuisances(summary)
    if kept:
        return f"{better}, but may come from {' or '.join(kept)}, which was not removed."
    if is_best_of_several and "test" not in summary.leader.splits:
        return f"{better}, though the best of several scores is optimistic."
    return f"{better}."


def _basis(result: Verdict, is_best_of_several: bool) -> str:
    """Return what a verdict rests on, such as `family-wise p = 0.012`."""
    if not result.by_permutations:
        return f"by the interval of {result.metric.in_sentence}; no permutation test was run"
    name = "family-wise p" if is_best_of_several else "p"
    value = number_formats.p_value(result.p_value)
    if value.startswith("<"):
        return f"{name} < {value.removeprefix('<')}"
    return f"{name} = {value}"


def _arms_behind_the_leader(summary: Summary) -> list[Arm]:
    """Return the leader's own arm, or all those that `selected` chose among."""
    entries = summary.eligible if summary.selected else [summary.leader]
    return [entry.arm for entry in entries if entry.arm]


def _kept_nuisances(summary: Summary) -> list[str]:
    """Return the names of the tied nuisances left in any variant behind the leader's score."""
    designs = [arm.design for arm in _arms_behind_the_leader(summary)]
    return list(dict.fromkeys(nuisance.name for design in designs for nuisance in design.kept))
