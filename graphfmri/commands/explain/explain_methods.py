"""How `explain` tested the features, in words for a paper's methods, and the references."""

from collections.abc import Iterator

from graphfmri.commands.explain.explanation import Explanation
from graphfmri.errors import counted, plural
from graphfmri.numerics.groups import is_constant_within

_ROBUST_ERRORS = (
    "Bell RM, McCaffrey DF (2002). Bias reduction in standard errors for linear regression with "
    "multi-stage samples. Survey Methodology 28, 169-181."
)
_WILD_BOOTSTRAP = (
    "Cameron AC, Gelbach JB, Miller DL (2008). Bootstrap-based improvements for inference with "
    "clustered errors. Review of Economics and Statistics 90, 414-427."
)
_PERMUTED_RESIDUALS = (
    "Freedman D, Lane D (1983). A nonstochastic interpretation of reported significance levels. "
    "Journal of Business and Economic Statistics 1, 292-298."
)
_CONNECTED_SETS = (
    "Zalesky A, Fornito A, Bullmore ET (2010). Network-based statistic: identifying differences in "
    "brain networks. NeuroImage 53, 1197-1207."
)
_NETWORK_MEANS = (
    "Noble S, Scheinost D (2020). The constrained network-based statistic: a new level of "
    "inference for neuroimaging. MICCAI."
)


def methods_of_tests(explanation: Explanation) -> str:
    """Return a paragraph on the linear model, its nulls, and each correction that was used."""
    sentences = [
        *describe_design(explanation),
        f"Family-wise p-values of single {plural(explanation.noun)} compare with the largest |t| "
        "of each draw. The false discovery rate is Benjamini and Hochberg's, on p-values from the "
        "t distribution or from all features' draws together, whichever was larger.",
    ]
    if explanation.of_edges:
        sentences.append(
            f"Connected sets of edges with |t| above {explanation.tests.threshold:g}, each sign "
            "apart, were compared with the largest of each draw (Zalesky et al. 2010)."
        )
    if _tests_networks(explanation):
        sentences.append(
            "Mean t values by network were standardised by their own nulls, and compared with "
            "the largest of each draw (Noble and Scheinost 2020)."
        )
    return " ".join(sentences)


def references_of_tests(explanation: Explanation) -> list[str]:
    """Return the references that `methods_of_tests` cites."""
    cited = [_ROBUST_ERRORS, _WILD_BOOTSTRAP]
    if _permutes_residuals(explanation):
        cited.append(_PERMUTED_RESIDUALS)
    if explanation.of_edges:
        cited.append(_CONNECTED_SETS)
    if _tests_networks(explanation):
        cited.append(_NETWORK_MEANS)
    return cited


def describe_design(explanation: Explanation) -> Iterator[str]:
    """Yield the sentences that the methods share with the notes under the tables."""
    yield from _describe_model(explanation)
    yield from _describe_nulls(explanation)
    yield from _describe_features(explanation)


def _describe_model(explanation: Explanation) -> Iterator[str]:
    """Yield sentences on what was fitted to each feature, and on what counted as independent."""
    contrast = explanation.tests.contrasts.contrasts[0]
    scheme = explanation.tests.contrasts.exchangeability
    removed = explanation.arm.removed
    unit = scheme.unit_name
    person = "subject" if scheme.nests is None else unit  # a run, under `within_subject`
    adjusted_for = f", beside {', '.join(removed)}" if removed else ""
    within = f", with each {person}'s own mean removed" if scheme.lies_within_people else ""
    yield (
        f"A linear model was fitted to each feature{adjusted_for}{within}. Its t has a robust "
        f"standard error with the {unit} as the unit (Bell and McCaffrey 2002), and "
        f"{contrast.degrees_of_freedom:.3g} degrees of freedom."
    )
    n_cells = len(contrast.tested)
    n_rows = len(contrast.cells)
    if n_cells < n_rows:
        yield "Samples that are not independent were averaged first."
    if not (scheme.lies_within_people or is_constant_within(scheme.target, scheme.people)):
        yield f"The target varies little within each {person}, and that part was not tested."


def _describe_nulls(explanation: Explanation) -> Iterator[str]:
    tests = explanation.tests
    unit = tests.contrasts.exchangeability.unit_name
    yield (
        "The null was a wild bootstrap (Cameron et al. 2008), which flipped the sign of each "
        f"{unit}'s residuals at random, {tests.permutations} times."
    )
    if _permutes_residuals(explanation):
        has_strata = explanation.arm.design.dealt.nuisance_strata.any()
        alike = " of like site and acquisition" if has_strata else ""
        yield (
            f"The residuals were also permuted as often between {plural(unit)}{alike} "
            "(Freedman and Lane 1983), and the larger p-value counts."
        )


def _describe_features(explanation: Explanation) -> Iterator[str]:
    """Yield sentences on missing regions, harmonisation, and any confound that was left in."""
    arm = explanation.arm
    if explanation.tests.share_lacking.any():
        yield (
            "Where a sample lacks a region, its edges count as 0 and its activity as the "
            "others' mean, which weakens those tests. What most samples lack is not tested."
        )
    if arm.harmonisation:
        yield "The features were first harmonised by ComBat, without the target."
    kept = [nuisance.name for nuisance in arm.design.kept]
    if kept:
        yield f"Tied to the target, but NOT removed: {', '.join(kept)}."
    n_blank = len(arm.design.blank_regions)
    if n_blank:
        verb = "was" if n_blank == 1 else "were"
        yield f"{counted(n_blank, 'region')} that some samples lack {verb} left out."


def _tests_networks(explanation: Explanation) -> bool:
    return len(explanation.tests.effects.pairs) > 0


def _permutes_residuals(explanation: Explanation) -> bool:
    return explanation.tests.contrasts.contrasts[0].orders is not None
