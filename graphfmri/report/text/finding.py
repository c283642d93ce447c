"""The result in a few plain sentences. They speak of the hold-out, if there is one."""

from collections.abc import Iterator

from graphfmri.errors import counted, list_in_words
from graphfmri.inference.chance import Verdict, chance_level, verdict
from graphfmri.inference.metrics import Metric
from graphfmri.inference.p_values import SIGNIFICANT
from graphfmri.inference.summary import Summary
from graphfmri.plan.plan import Analysis
from graphfmri.report.text import added_value_text, number_formats, wording
from graphfmri.report.text.display_names import Labels
from graphfmri.validation.arm import Arm


def answers(analysis: Analysis) -> list[str]:
    """Return a short paragraph for each question that the config asks.

    The first is whether the leader beats chance. Then come what it adds to the covariates, the
    baseline variant, and shuffled graphs.
    """
    summary = analysis.summary
    labels = Labels(analysis.plan)
    paragraphs = [
        _against_chance(analysis, labels),
        _against_covariates(summary),
        _against_baseline(summary, labels),
        _against_shuffled_graphs(summary, labels),
    ]
    return [text for sentences in paragraphs if (text := " ".join(sentences))]


def _against_chance(analysis: Analysis, labels: Labels) -> Iterator[str]:
    summary = analysis.summary
    leader = summary.leader
    metric = summary.headline
    split = summary.reported_split
    score = number_formats.in_sentence(leader.scores[split, metric.name])
    level = chance_level(leader, metric, summary.controls[0], split)
    chance = number_formats.number_with_unit(level, metric)
    proviso = ", given the confounds," if leader.pooled[split][0].is_partial else ""
    yield (
        f"In {_task(labels)}, {_scorer(summary, labels)} had a "
        f"{wording.SPLIT_NAMES[split].lower()} {score}, where chance{proviso} is {chance}."
    )
    verdicts = [verdict(leader, summary, tested, split) for tested in summary.tested_metrics]
    for tested, result in zip(summary.tested_metrics, verdicts, strict=True):
        if tested is not metric:
            yield f"It had a {number_formats.in_sentence(leader.scores[split, tested.name])}."
        yield _describe_verdict(result, tested, analysis)
        if result.by_permutations and result.beats_chance and _includes_chance(summary, tested):
            yield (
                "The interval, a separate and rougher calculation, includes chance. So there is "
                "evidence of an effect, but it may be very small."
            )
    by_permutations = verdicts[0].by_permutations
    if not by_permutations:
        yield _describe_missing_test(analysis.plan.config.settings.permutations)

    beats_chance = any(result.beats_chance for result in verdicts)
    kept = _kept_nuisances(summary)
    if beats_chance and kept:
        yield f"But it may come from {_not_removed(kept)}."
    yield from _describe_choice(summary, labels, beats_chance, by_permutations)
    if any(arm.centring for arm in _arms_behind_the_leader(summary)):
        yield "Scores are relative to the same person's other samples."


def _includes_chance(summary: Summary, metric: Metric) -> bool:
    """Return whether the interval of the leader's score holds its chance level."""
    split = summary.reported_split
    low, high = summary.leader.scores[split, metric.name].interval
    return bool(low <= chance_level(summary.leader, metric, summary.controls[0], split) <= high)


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
        n_eligible = counted(len(summary.eligible), "variant")
        return f"the model chosen from {n_eligible} within each training set"
    name = labels.variant(summary.leader.name)
    n_contenders = len(summary.contenders)
    if len(summary.variants) == 1:
        return f"the model '{name}'"
    if n_contenders == len(summary.variants):
        return f"the best of {n_contenders} variants, '{name}',"
    confounds = "the most confounds" if _kept_nuisances(summary) else "the confounds"
    if n_contenders == 1:
        return f"the variant that removes {confounds}, '{name}',"
    return f"the best of the {n_contenders} variants that remove {confounds}, '{name}',"


def _describe_verdict(result: Verdict, asked: Metric, analysis: Analysis) -> str:
    """Return the sentence that says whether the score of the `asked` metric beats chance."""
    summary = analysis.summary
    design = analysis.plan.design
    answer = "is better than chance" if result.beats_chance else "cannot be told from chance"
    if not result.by_permutations:
        return f"That {answer}, judging by {_interval_behind(result, asked, summary)}."

    is_one_of_several = len(summary.variants) > 1 and not summary.selected
    name = "family-wise p" if is_one_of_several else "p"
    basis = number_formats.p_equals(result.p_value, name)
    if result.metric is not asked:
        basis += f" for {result.metric.in_sentence}"
    basis += f", {analysis.plan.config.settings.permutations} permutations"
    if not result.beats_chance and design.smallest_p_value > SIGNIFICANT:
        units = counted(design.n_units, design.unit_name)
        return (
            f"It could not be tested against chance: with {units}, no p-value can reach "
            f"{SIGNIFICANT} ({basis})."
        )
    return f"That {answer} ({basis})."


def _interval_behind(result: Verdict, asked: Metric, summary: Summary) -> str:
    """Return what a verdict without permutations rests on, which may be another metric."""
    split = summary.reported_split
    basis = "its interval"
    if result.metric is not asked:
        score = summary.leader.scores[split, result.metric.name]
        name = number_formats.name_in_sentence(result.metric)
        basis = f"the interval of its {name} ({number_formats.interval_in_sentence(score)})"
    if len(summary.variants) > 1 and not summary.selected and split == "cv":
        basis += f" and allowing for {len(summary.variants)} variants"
    return basis


def _describe_missing_test(n_permutations: int) -> str:
    if not n_permutations:
        return "No permutation test was run."
    return f"A permutation test needs {_too_few(n_permutations, 'permutation')}."


def _too_few(count: int, noun: str) -> str:
    """Return words such as `at least 19 permutations, and only 9 were run`."""
    verb = "was" if count == 1 else "were"
    return f"at least {counted(wording.FEWEST_DRAWS, noun)}, and only {count} {verb} run"


def _describe_choice(
    summary: Summary, labels: Labels, beats_chance: bool, by_permutations: bool
) -> Iterator[str]:
    """Yield what picking the best of several variants means for its score."""
    chosen = _chosen_for_the_holdout(summary)
    if chosen:
        name = labels.variant(chosen)
        yield f"The variant chosen for the hold-out, without seeing it, was '{name}'."
    elif summary.selected or len(summary.contenders) == 1:
        return
    elif summary.reported_split == "test":
        yield "The best variant was chosen by cross-validation, without the hold-out."
    elif beats_chance and by_permutations:
        yield "The test is corrected for picking the best. The score is not, and may be too high."
    elif beats_chance:
        yield "The score is not corrected for picking the best, and may be too high."


def _chosen_for_the_holdout(summary: Summary) -> str | None:
    """Return the name of the variant that `selected` took there, if there are both."""
    if summary.selected is None or summary.reported_split != "test":
        return None
    return str(summary.selected.on("test")[0].choice["chosen"])


def _against_covariates(summary: Summary) -> Iterator[str]:
    sentences = list(added_value_text.answer(summary, summary.reported_split))
    yield from sentences
    kept = _kept_nuisances(summary)
    if sentences and kept:
        yield f"Any gain may come from {_not_removed(kept)}."


def _against_baseline(summary: Summary, labels: Labels) -> Iterator[str]:
    """Yield whether the leader differs from the baseline variant; or the others, if it is that."""
    baseline = summary.baseline_variant
    if baseline is None or len(summary.entries) == 1:
        return
    leader = summary.leader
    if leader is baseline:
        yield f"'{labels.variant(baseline.name)}' is also the baseline."
        yield _others_against_baseline(summary)
        return
    if _chosen_for_the_holdout(summary) == baseline.name:
        yield f"The chosen variant, '{labels.variant(baseline.name)}', is also the baseline."
        return
    metric = summary.headline
    key = (summary.reported_split, metric.name)
    comparison, p_holm = leader.comparisons[key]
    difference = number_formats.difference_in_sentence(comparison, metric, leader.scores[key].value)
    test = number_formats.p_equals(p_holm, "Holm p")
    if len(summary.entries) > 2:
        test += f", corrected for {len(summary.entries) - 1} comparisons"
    figures = f"difference in {number_formats.name_in_sentence(metric)} {difference}; {test}"
    other = f"the baseline, '{labels.variant(baseline.name)}' ({figures})"
    subject = "The chosen model" if summary.selected else f"'{labels.variant(leader.name)}'"
    if not p_holm <= SIGNIFICANT:  # which is also so if it is NaN
        yield f"{subject} did not differ significantly from {other}. That does not make them equal."
        return
    outcome = "better" if metric.sign * comparison.difference > 0 else "worse"
    yield f"{subject} did {outcome} than {other}."
    if summary.reported_split == "test":
        yield "That holds for these two fitted models. Another training set could reverse it."


def _others_against_baseline(summary: Summary) -> str:
    metric = summary.headline
    key = (summary.reported_split, metric.name)
    tests = [entry.comparisons[key] for entry in summary.variants if entry.comparisons]
    gains = [metric.sign * test.difference for test, p_holm in tests if p_holm <= SIGNIFICANT]
    if not gains:
        return "No other variant differed significantly from it, which does not make them equal."
    counts = {"better": sum(gain > 0 for gain in gains), "worse": sum(gain < 0 for gain in gains)}
    if len(tests) == 1:
        outcome = f"The other variant did significantly {'better' if counts['better'] else 'worse'}"
    else:
        parts = [f"{count} did significantly {word}" for word, count in counts.items() if count]
        outcome = f"Of the {len(tests)} other variants, {list_in_words(parts)}"
    return f"{outcome} (Holm p ≤ {SIGNIFICANT})."


def _against_shuffled_graphs(summary: Summary, labels: Labels) -> Iterator[str]:
    """Yield whether the real graph matters, for the best variant that has shuffled ones."""
    shuffled = [entry for entry in summary.ranked if entry.shuffled]
    if not shuffled:
        return
    entry = next((entry for entry in shuffled if entry in summary.eligible), shuffled[0])
    metric = summary.headline
    split = summary.reported_split
    scores = entry.shuffled[split, metric.name]
    real = number_formats.number_with_unit(entry.scores[split, metric.name].value, metric)
    mean = number_formats.number_with_unit(scores.mean(), metric)
    name = number_formats.name_in_sentence(metric)
    whose = f"For '{labels.variant(entry.name)}', the"
    yield (
        f"{whose} {name} was {real} on the real graph, and {mean} on average on "
        f"{counted(len(scores), 'shuffled graph')}."
    )
    if len(scores) < wording.FEWEST_DRAWS:
        yield f"A test of that needs {_too_few(len(scores), 'shuffle')}."
        return
    p_value = entry.shuffle_p_value(metric, split)
    basis = number_formats.p_equals(p_value)
    if p_value > SIGNIFICANT:
        yield f"That does not show that the real graph matters ({basis})."
        return
    if len(shuffled) > 1 and split == "cv":
        basis += f", not corrected for picking the best of {len(shuffled)} variants"
    yield f"The real graph did significantly better ({basis})."


def _arms_behind_the_leader(summary: Summary) -> list[Arm]:
    """Return the leader's own arm, or all those that `selected` chose among."""
    entries = summary.eligible if summary.selected else [summary.leader]
    return [entry.arm for entry in entries if entry.arm]


def _kept_nuisances(summary: Summary) -> list[str]:
    """Return the names of the tied nuisances left in any variant behind the leader's score."""
    designs = [arm.design for arm in _arms_behind_the_leader(summary)]
    return list(dict.fromkeys(nuisance.name for design in designs for nuisance in design.kept))


def _not_removed(kept: list[str]) -> str:
    return f"{' or '.join(kept)}, which {'was' if len(kept) == 1 else 'were'} not removed"
