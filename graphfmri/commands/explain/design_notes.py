"""The notes under `explain`'s tables on how the features were tested."""

from collections.abc import Iterator

from graphfmri.commands.explain.explanation import Explanation
from graphfmri.errors import counted, list_in_words, plural


def describe_design(explanation: Explanation) -> Iterator[str]:
    """Yield sentences on the linear model, its nulls and the features."""
    yield from _describe_model(explanation)
    yield from _describe_nulls(explanation)
    if explanation.arm.harmonisation:
        yield "The features were first harmonised by ComBat, without the target."
    yield from _describe_cautions(explanation)


def describe_design_briefly(explanation: Explanation) -> Iterator[str]:
    """Yield what the terminal says: what the tests allow for, and what limits them."""
    if explanation.arm.removed:
        yield f"The tests are adjusted for {list_in_words(explanation.arm.removed)}."
    if explanation.tests.contrasts.exchangeability.lies_within_people:
        yield f"The tests compare each {_person(explanation)}'s samples with each other."
    yield from _describe_cautions(explanation)


def _person(explanation: Explanation) -> str:
    """Return `subject`; or under `within_subject`, the word for a run."""
    scheme = explanation.tests.contrasts.exchangeability
    return "subject" if scheme.nests is None else scheme.unit_name


def _describe_model(explanation: Explanation) -> Iterator[str]:
    """Yield sentences on what was fitted to each feature, and on what counted as independent."""
    contrast = explanation.tests.contrasts.contrasts[0]
    scheme = explanation.tests.contrasts.exchangeability
    removed = explanation.arm.removed
    unit = scheme.unit_name
    person = _person(explanation)
    adjusted_for = f", adjusted for {list_in_words(removed)}" if removed else ""
    within = f", with each {person}'s own mean removed" if scheme.lies_within_people else ""
    yield (
        f"A linear model was fitted to each feature{adjusted_for}{within}. Its t has a robust "
        f"standard error with the {unit} as the unit (Bell and McCaffrey 2002), and "
        f"{contrast.degrees_of_freedom:.3g} degrees of freedom."
    )
    if explanation.tests.averages_samples:
        yield "Samples that are not independent were averaged first."


def _describe_nulls(explanation: Explanation) -> Iterator[str]:
    tests = explanation.tests
    unit = tests.contrasts.exchangeability.unit_name
    yield (
        "The null was a wild bootstrap (Cameron et al. 2008), which flipped the sign of each "
        f"{unit}'s residuals at random, {tests.permutations} times."
    )
    if explanation.tests.permutes_residuals:
        has_strata = explanation.arm.design.dealt.nuisance_strata.any()
        alike = " of like site and acquisition" if has_strata else ""
        yield (
            f"The residuals were also permuted as often between {plural(unit)}{alike} "
            "(Freedman and Lane 1983), and the larger p-value counts."
        )


def _describe_cautions(explanation: Explanation) -> Iterator[str]:
    """Yield sentences on any confound that was left in, and on what could not be tested."""
    arm = explanation.arm
    kept = [nuisance.name for nuisance in arm.design.kept]
    if kept:
        yield (
            f"The target is related to {list_in_words(kept)}, which the tests are NOT adjusted "
            "for. An effect may come from that and not from the brain."
        )
    if explanation.tests.ignores_within_people:
        person = _person(explanation)
        yield f"The target varies little within each {person}, and that part was not tested."
    if explanation.tests.share_lacking.any():
        yield (
            "Some regions have no signal in some samples. There they get edges of 0, or the "
            "average activity, which weakens their tests. A region that most samples lack is not "
            "tested."
        )
    n_blank = len(arm.design.blank_regions)
    if n_blank:
        verb = "was" if n_blank == 1 else "were"
        yield f"{counted(n_blank, 'region')} that some samples lack {verb} left out."
