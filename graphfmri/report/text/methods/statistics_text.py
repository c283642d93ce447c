"""The metrics, their intervals, and each test that ran."""

from collections.abc import Iterator

from graphfmri.errors import list_in_words, plural
from graphfmri.inference.entry import Entry
from graphfmri.inference.estimates import FEWEST_SITES
from graphfmri.inference.metrics import METRICS, Metric
from graphfmri.inference.scores import CV_VARIANCE_INFLATION
from graphfmri.inference.summary import Summary
from graphfmri.options import Setting
from graphfmri.plan.plan import Analysis, Plan
from graphfmri.report.text import pooling
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.methods.alternatives import Alternatives
from graphfmri.report.text.methods.models_text import error_in_words
from graphfmri.report.text.methods.statements import Statement, choice, quoted, so_many, unit_noun
from graphfmri.report.text.wording import n_sites_left_out
from graphfmri.validation.arm import Arm

_METRICS_IN_WORDS = {
    "auc": "the area under the ROC curve (AUC)",
    "ppv": "the positive predictive value",
    "npv": "the negative predictive value",
    "rmse": "the root mean squared error",
    "mse": "the mean squared error",
    "mae": "the mean absolute error",
    "pearson": "Pearson's r",
    "spearman": "Spearman's ρ",
    "pearson_within": "Pearson's r within subjects",
}
_ADDED_VALUE = (
    "To test whether the features added to the covariates, we compared two predictions on the same "
    "folds: a least-squares fit of the target on all the confounds, and that fit plus the model's "
    "score. The score was first adjusted for nonlinear effects of the covariates, and its weight "
    "was estimated on the inner folds{classes}. We took the larger p-value of two paired t-tests, "
    "one of the gain (on a square-root scale) and one of the association between the weighted "
    "score and the residual target."
)


def describe_scores(analysis: Analysis) -> Iterator[str]:
    """Yield sentences on the metrics and their intervals."""
    plan = analysis.plan
    summary = analysis.summary
    metrics = (_metric_in_words(metric) for metric in summary.metrics)
    over = "draws" if plan.config.draws > 1 else "repeats"
    averaged = f", averaged over the {over}" if len(summary.variants[0].pooled["cv"]) > 1 else ""
    yield f"We report {list_in_words(metrics)} of the test predictions{averaged}."
    yield from _describe_pooling(summary)
    yield _describe_intervals(plan, summary)


def describe_tests(analysis: Analysis, alternatives: Alternatives) -> Iterator[str]:
    """Yield sentences on the tests of the scores, and on the controls."""
    plan = analysis.plan
    summary = analysis.summary
    yield from _describe_permutations(plan)
    yield from _describe_comparisons(analysis, alternatives)
    if any(entry.covariates_alone for entry in summary.variants):
        classes = "; classes were then decided by linear discriminant analysis"
        yield _ADDED_VALUE.format(classes=classes if plan.n_classes else "")
    controls = [entry.name for entry in summary.controls if entry.arm]
    if controls:
        sources = list_in_words([f"from {name}" for name in controls])
        role = "controls" if len(controls) > 1 else "a control"
        yield f"As {role}, we predicted the target by ridge regression {sources}."


def describe_shuffles(arm: Arm) -> Iterator[Statement]:
    """Yield the control on an arm's graph, if it has one."""
    n_shuffles = arm.features.builder.options.shuffles
    if n_shuffles:
        yield choice(
            "shuffled graphs",
            "to test whether the graph mattered, we repeated each analysis that used it on",
            Setting("{} copies", n_shuffles),
            "of the graph whose regions were shuffled, and ranked the real graph among them",
        )


def _metric_in_words(metric: Metric) -> str:
    return _METRICS_IN_WORDS.get(metric.name, metric.in_sentence)


def _describe_pooling(summary: Summary) -> Iterator[str]:
    """Yield how AUC and correlations were taken, as they are not those of the raw predictions."""
    entry = summary.variants[0]
    shows_auc = METRICS["auc"] in summary.metrics
    if not (shows_auc or any(metric.scale == "correlation" for metric in summary.metrics)):
        return
    subject = "AUC was" if shows_auc else "Correlations were"
    if shows_auc and entry.n_classes > 2:
        yield "AUC was the mean over the classes, each against the others."
    over_folds = pooling.over_folds(entry, shows_auc)
    if over_folds:
        yield f"{subject} {_in_words(over_folds, entry)}."
    if pooling.is_hold_out_scored_by_site(entry):
        yield f"{subject} taken within each site of the hold-out set."


def _in_words(over_folds: pooling.OverFolds, entry: Entry) -> str:
    if over_folds == "in_each_fold":
        needed = pooling.classes_that_a_fold_needs(entry)
        return f"computed within each fold that had {needed}, and averaged"
    if over_folds == "within_groups":
        return "taken within the groups that were left out"
    is_partial = entry.pooled["cv"][0].is_partial
    output = "decision score" if entry.n_classes else "prediction"
    centre = "the confounds' fit" if is_partial else "its fold's training mean"
    return (
        f"pooled over the folds, after subtracting from each {output} {centre} and, for a tuned "
        "model, dividing by the standard deviation of its outputs on the inner folds"
    )


def _unit_of_errors(plan: Plan) -> str:
    """Return what the standard errors take as independent, such as `subject`."""
    return "draw" if plan.config.draws > 1 else unit_noun(plan.design.unit_name)


def _describe_intervals(plan: Plan, summary: Summary) -> str:
    entry = summary.variants[0]
    unit = _unit_of_errors(plan)
    text = "Approximate 95% confidence intervals "
    if n_sites_left_out(summary) >= FEWEST_SITES:
        text += f"were the wider of those over {plural(unit)} and over sites"
    else:
        text += f"took the {unit} as the unit"
    if plan.config.draws == 1 and len(entry.on("cv")) > 1:
        text += (
            f", with the cross-validated variance multiplied by {CV_VARIANCE_INFLATION} to "
            "allow for overlapping training sets"
        )
    if plan.n_classes and any(arm.regression for arm in plan.variants):
        text += ", and were widened for the share of the class that the confounds explained"
    return f"{text}."


def _describe_permutations(plan: Plan) -> Iterator[str]:
    n_permutations = plan.config.settings.permutations
    if not n_permutations:
        return
    are_repeated = plan.config.cv.n_repeats > 1 or plan.config.draws > 1
    first = "draw" if plan.config.draws > 1 else "repeat"
    folds = f" of the first {first}" if are_repeated else ""
    tuning = ", with tuning repeated in each" if any(arm.is_tuned for arm in plan.variants) else ""
    yield (
        f"We tested the studentised scores{folds} against {so_many(n_permutations, 'permutation')} "
        f"of the target ({plan.design.scheme}){tuning}."
    )
    if len(plan.variants) > 1:
        yield "Family-wise p-values compared each variant with the best one in each permutation."


def _describe_comparisons(analysis: Analysis, alternatives: Alternatives) -> Iterator[str]:
    plan = analysis.plan
    summary = analysis.summary
    if summary.selected and len(summary.eligible) > 1:
        n_eligible = len(summary.eligible)
        among = f"the {n_eligible} variants"
        if n_eligible < len(summary.variants):
            among = f"the {n_eligible} variants that left in the fewest confounds"
        yield (
            f"We also evaluated a nested procedure that chose in each training set, among {among}, "
            f"the one with the lowest {error_in_words(plan.n_classes)} on the inner folds."
        )
    baseline = summary.baseline_variant
    if baseline and len(summary.entries) > 1:
        name = quoted(Labels(plan).variant(baseline.name))
        choices = alternatives.of_variant(summary.variants.index(baseline))
        which = f"the variant with {choices} ({name})" if choices else f"the variant {name}"
        units = plural(_unit_of_errors(plan))
        tests = f"the other with it by a paired t-test over {units}"
        if len(summary.entries) > 2:
            tests = f"the others with it by paired t-tests over {units}, with Holm's correction"
        yield f"We took {which} as the baseline, and compared {tests}."
        yield from _describe_chance_in_comparisons(summary)


def _describe_chance_in_comparisons(summary: Summary) -> Iterator[str]:
    """Yield the rules by which a paired p-value can exceed that of the plain t-test."""
    has_hold_out = summary.reported_split == "test"
    not_errors = [metric for metric in summary.metrics if not metric.measures_error]
    if not_errors:
        yield (
            f"In such a comparison of {_named_again(not_errors)}, a score below chance was "
            "treated as equal to chance."
        )
    errors = [metric for metric in summary.metrics if metric.measures_error]
    if errors and has_hold_out:
        yield (
            f"In a comparison of {_named_again(errors)} on the hold-out set, a score worse than "
            "chance was treated as equal to chance."
        )
    open_to_bias = [metric for metric in summary.metrics if metric.rewards_bias]
    if open_to_bias and has_hold_out:
        yield (
            f"On the hold-out set, a difference in {_named_again(open_to_bias)} was significant "
            "only if at least one of the two models also had an AUC significantly above 0.5."
        )


def _named_again(metrics: list[Metric]) -> str:
    """Return words such as `accuracy or AUC`. `describe_scores` has spelt out AUC by then."""
    names = ("AUC" if metric.name == "auc" else _metric_in_words(metric) for metric in metrics)
    return list_in_words(names, "or")
