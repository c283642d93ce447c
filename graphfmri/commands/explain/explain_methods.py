"""The methods of a paper on what `explain` tested, and their references."""

from collections.abc import Iterator

from graphfmri.commands.explain.explanation import Explanation
from graphfmri.errors import list_in_words, plural
from graphfmri.methods.steps import combat
from graphfmri.methods.steps.step import before_reductions
from graphfmri.options import Citation, Cite
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.methods.confounds_text import (
    covariate_in_words,
    nuisance_in_words,
    nuisances_in_words,
)
from graphfmri.report.text.methods.statements import quoted, quoted_list, so_many, unit_noun
from graphfmri.report.text.methods.statistics_text import describe_scores
from graphfmri.report.text.methods.validation_text import describe_hold_out, describe_validation
from graphfmri.report.text.methods_text import Methods, MethodsWriter

_ROBUST_ERRORS = Citation(
    short="Bell and McCaffrey 2002",
    full="Bell RM, McCaffrey DF (2002). Bias reduction in standard errors for linear regression "
    "with multi-stage samples. Survey Methodology 28, 169-181.",
)
_WILD_BOOTSTRAP = Citation(
    short="Cameron et al. 2008",
    full="Cameron AC, Gelbach JB, Miller DL (2008). Bootstrap-based improvements for inference "
    "with clustered errors. Review of Economics and Statistics 90, 414-427.",
)
_PERMUTED_RESIDUALS = Citation(
    short="Freedman and Lane 1983",
    full="Freedman D, Lane D (1983). A nonstochastic interpretation of reported significance "
    "levels. Journal of Business and Economic Statistics 1, 292-298.",
)
_FALSE_DISCOVERIES = Citation(
    short="Benjamini and Hochberg 1995",
    full="Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. Journal of the Royal Statistical Society B 57, "
    "289-300.",
)
_CONNECTED_SETS = Citation(
    short="Zalesky et al. 2010",
    full="Zalesky A, Fornito A, Bullmore ET (2010). Network-based statistic: identifying "
    "differences in brain networks. NeuroImage 53, 1197-1207.",
)
_NETWORK_MEANS = Citation(
    short="Noble and Scheinost 2020",
    full="Noble S, Scheinost D (2020). The constrained network-based statistic: a new level of "
    "inference for neuroimaging. MICCAI, 458-468.",
)


def explain_methods(explanation: Explanation) -> Methods:
    """Return the methods: the data, the tests of features, and any lesions with their model."""
    analysis = explanation.analysis
    plan = analysis.plan
    writer = MethodsWriter(plan, with_models=bool(explanation.lesions))
    paragraphs = [
        *writer.data_and_graphs(),
        [
            *writer.features(),
            *describe_hold_out(plan),
            *_describe_tested_features(explanation, writer.cite),
        ],
        [
            *_describe_linear_model(explanation, writer.cite),
            *_describe_nulls(explanation, writer.cite),
            *_describe_p_values(explanation, writer.cite),
        ],
    ]
    if explanation.lesions:
        features = "edges that touch it" if explanation.of_edges else "features of its nodes"
        lesions = (
            f"To see what each of the {len(explanation.lesions)} networks contributed to "
            f"prediction, we trained a model on all features, on only the {features}, and on all "
            "but those."
        )
        paragraphs.append(
            [lesions, *writer.models(), *describe_validation(plan), *describe_scores(analysis)]
        )
    return writer.finish(*paragraphs)


def _describe_tested_features(explanation: Explanation, cite: Cite) -> Iterator[str]:
    """Yield how the features that were tested differ from those that a model would be given."""
    arm = explanation.arm
    if arm.study.held_out.any():
        yield "The tests of features did not use it."
    if len(arm.plain_candidates) > 1:
        steps = before_reductions(arm.plain_candidates[0])
        fixed = [f"{name} {value:g}" for step in steps for name, value in step.choice().items()]
        used = list_in_words(fixed) if fixed else "no weights"
        yield f"Nothing was tuned for the tests of features, which used {used}."
    if arm.harmonisation:
        yield (
            f"We first harmonised the features across sites ({quoted(arm.study.sites[0])}) with "
            f"ComBat {cite(*combat.CITATIONS)}, without the target."
        )
    if arm.design.blank_regions:
        regions = so_many(len(arm.design.blank_regions), "region")
        yield f"We left {regions} that some samples lacked out of all samples."
    if explanation.tests.share_lacking.any():
        yield (
            "Where a sample lacked a region, its edges counted as 0 and its activity as the other "
            "samples' mean; features that most samples lacked were not tested."
        )


def _describe_linear_model(explanation: Explanation, cite: Cite) -> Iterator[str]:
    """Yield what was fitted to each feature, and what counted as independent."""
    arm = explanation.arm
    tests = explanation.tests
    scheme = tests.contrasts.exchangeability
    unit = unit_noun(scheme.unit_name)
    person = "subject" if scheme.nests is None else unit  # a run, under `within_subject`

    text = "We tested each feature with a linear model of its association with the target"
    if arm.study.classes:
        labels = Labels(explanation.analysis.plan)
        classes = quoted_list(map(labels.of_class, tests.contrasts.classes))
        others = "the other class" if len(arm.study.classes) == 2 else "the other classes"
        each = "each of " if len(tests.contrasts.classes) > 1 else ""
        text += f", contrasting {each}{classes} with {others}"
    adjusted = [
        covariate_in_words(name, arm) if name in arm.coding else nuisance_in_words(name, arm.study)
        for name in arm.removed
    ]
    if adjusted:
        text += f", adjusted for {list_in_words(adjusted)}"
    if scheme.lies_within_people:
        text += f", after removing each {person}'s own mean"
    yield f"{text}."
    if arm.design.kept:
        yield f"We did not adjust for {nuisances_in_words(arm.design.kept, arm.study, 'or')}."
    if tests.averages_samples:
        yield "Samples that were not independent were averaged first."
    if tests.ignores_within_people:
        yield f"The target varied little within each {person}, and that part was not tested."
    degrees_of_freedom = tests.contrasts.contrasts[0].degrees_of_freedom
    yield (
        f"Each t value had a standard error that was robust to clustering by {unit} "
        f"{cite(_ROBUST_ERRORS)}, and {degrees_of_freedom:.3g} degrees of freedom."
    )


def _describe_nulls(explanation: Explanation, cite: Cite) -> Iterator[str]:
    tests = explanation.tests
    unit = unit_noun(tests.contrasts.exchangeability.unit_name)
    yield (
        f"The null distribution came from {so_many(tests.permutations, 'draw')} of a wild "
        f"bootstrap {cite(_WILD_BOOTSTRAP)}, which flipped the sign of each {unit}'s residuals at "
        "random."
    )
    if tests.permutes_residuals:
        has_strata = explanation.arm.design.dealt.nuisance_strata.any()
        alike = " of like site and acquisition" if has_strata else ""
        yield (
            f"We also permuted the residuals as often between {plural(unit)}{alike} "
            f"{cite(_PERMUTED_RESIDUALS)}, and report the larger of the two p-values."
        )


def _describe_p_values(explanation: Explanation, cite: Cite) -> Iterator[str]:
    """Yield each correction for the number of tests."""
    yield (
        f"Family-wise p-values compared each {explanation.noun}'s |t| with the largest of each "
        f"draw. We controlled the false discovery rate {cite(_FALSE_DISCOVERIES)} on p-values from "
        "the t distribution or from all features' draws together, whichever was larger."
    )
    if explanation.of_edges:
        yield (
            f"For the network-based statistic {cite(_CONNECTED_SETS)}, we compared each connected "
            f"set of edges with |t| above {explanation.tests.threshold:g} and of one sign with the "
            "largest of each draw."
        )
    if len(explanation.tests.effects.pairs):
        yield (
            "Mean t values by network were standardised by their own null distributions, and "
            f"compared with the largest of each draw {cite(_NETWORK_MEANS)}."
        )
