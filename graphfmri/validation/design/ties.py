"""Which nuisances are tied to the target. The hold-out has no say in that.

A nuisance is the site, motion or a fact of the acquisition. It is *tied* if it predicts the target,
since a model could then score by recognising the nuisance. The test is a partial F-test, between
people and within them. The search goes in this order:

1. Each column of sites, alone.
2. Each other nuisance, given the tied sites.
3. Each that remains, given all that is removed so far, and then given the untied sites too. Motion
   can go with the diagnosis inside every site, and yet be swamped by the sites' differences.

Missing a tie lets a confound through, whereas a false one costs only a little power. So the search
is lenient, and is not corrected for the number of nuisances. A nuisance that all but determines
the target is refused, since removing it would leave nothing to predict.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np
import scipy

from graphfmri.arrays import Array
from graphfmri.data.study.samples.nuisance import Nuisance, nuisances
from graphfmri.data.study.study import Study
from graphfmri.errors import ConfoundedError
from graphfmri.methods.steps.covariates import RemoveCovariates
from graphfmri.numerics.groups import centred_within, group_codes, group_means, one_hot
from graphfmri.numerics.projection import Projection

# A tie is a p-value below the first, or below the second if the nuisance explains a sizeable share
# of the target's variance. Small studies would otherwise miss a correlation of 0.3.
_SIGNIFICANT = 0.05
_SUGGESTIVE = 0.1
_SIZEABLE = 0.09

# The shares of the target's variance at which nuisances are refused.
_DETERMINED_BY_A_LINE = 0.8  # by one nuisance
_DETERMINED_BY_A_CURVE = 0.95  # a monotone one, which in 40 people gains about 0.1 by chance
_DETERMINED_TOGETHER = 0.9  # by all that are removed

_NEGLIGIBLE = 0.05  # a level that holds less of the target's variance is not tested
_ROUNDING = 1e-12  # a smaller share of a variance is nothing


@dataclass(frozen=True, eq=False)
class Tie:
    """A nuisance that predicts the target."""

    nuisance: Nuisance
    share: float
    """The adjusted share of the target's variance that it explains alone."""


class _Level(NamedTuple):
    """Between people, or within them."""

    part_of: Callable[[Array], Array]
    """Gives the part of some values, (n_series, n), that lies at this level."""
    degrees_of_freedom: int


class TieFinder:
    """Tests a study's nuisances against its target, outside the hold-out.

    The windows of one series are not independent, so they are averaged into one row first.
    """

    def __init__(self, study: Study) -> None:
        self._study = study
        self._available = ~study.held_out
        _, first_row_of_series, self._series_of_row = np.unique(
            study.origins[self._available], return_index=True, return_inverse=True
        )
        self._person_of_series = group_codes(study.subjects[self._available][first_row_of_series])

        target = np.asarray(study.target, float)[self._available]
        coded = one_hot(target) if len(study.classes or ()) > 2 else target[:, None]
        self._target = group_means(coded, self._series_of_row)  # (n_series, n_coded)

    def ties(self) -> list[Tie]:
        """Return the ties, sites first, or refuse if those to be removed determine the target."""
        tied = self._tied_nuisances()
        self._refuse_determining([nuisance for nuisance in tied if not nuisance.kept_by])
        ties = []
        for nuisance in tied:
            shares = self._explained_shares(self._regressors([nuisance]))
            ties.append(Tie(nuisance, share=float(shares.mean())))
        return ties

    def predicted_target(self, predictors: Sequence[Nuisance]) -> Array:
        """Return (n_available,) what these nuisances predict for each row outside the hold-out.

        Of more than two classes, it is the probability of the one that they predict best.
        """
        fitted = Projection.fit(self._regressors(predictors)).fitted(self._target)
        best_predicted = fitted.var(axis=0).argmax()
        return fitted[self._series_of_row, best_predicted]

    def _tied_nuisances(self) -> list[Nuisance]:
        """Return the result of the search that the module's docstring describes."""
        varying = nuisances(self._study)
        sites = [nuisance for nuisance in varying if nuisance.is_site]
        acquisition = [nuisance for nuisance in varying if not nuisance.is_site]

        tied_sites = [site for site in sites if self._is_tied(site, controls=[])]
        tied = tied_sites + [
            nuisance for nuisance in acquisition if self._is_tied(nuisance, controls=tied_sites)
        ]

        # A tie can hide behind another tie, or behind the differences between sites.
        for nuisance in acquisition:
            if nuisance in tied:
                continue
            removed = [other for other in tied if not other.kept_by]
            untied_sites = [site for site in sites if site not in tied]
            if removed and self._is_tied(nuisance, controls=removed):
                tied = [*tied, nuisance]
            elif untied_sites and self._is_tied(nuisance, controls=[*untied_sites, *removed]):
                # It shows only within sites, so it can only be removed together with them.
                tied = [*untied_sites, *tied, nuisance]

        # A person who moved more has all samples cropped further. Unless length is fitted too,
        # censoring takes over its effect between people, and is miscorrected within them.
        if any(nuisance.name == "censoring" for nuisance in tied):
            tied += [other for other in acquisition if other.name == "length" and other not in tied]
        return tied

    def _is_tied(self, nuisance: Nuisance, controls: Sequence[Nuisance]) -> bool:
        """Return whether the nuisance predicts the target beyond `controls`, at either level."""
        control_regressors = self._regressors(controls)
        tests = self._tests_of(nuisance)
        total_variance = self._target.var(axis=0).sum()
        for level in self._levels():
            target = level.part_of(self._target)
            if target.var(axis=0).sum() < _NEGLIGIBLE * total_variance:
                continue
            controls_at_level = level.part_of(control_regressors)
            for regressors, n_tests in tests:
                share, p_value = _partial_f_test(
                    target,
                    tested=level.part_of(regressors),
                    controls=controls_at_level,
                    degrees_of_freedom=level.degrees_of_freedom,
                )
                threshold = _SUGGESTIVE if share >= _SIZEABLE else _SIGNIFICANT
                if p_value * n_tests < threshold:
                    return True
        return False

    def _tests_of(self, nuisance: Nuisance) -> list[tuple[Array, int]]:
        """Return the sets of regressors to test, each with the number of tests to correct it for.

        The first has all the nuisance's regressors. Those would dilute a plain slope on one of
        them, so each numeric column is also tested alone, as a straight line.
        """
        tests = [(self._regressors([nuisance]), 1)]
        if not nuisance.is_site:
            lines = self._regressors([nuisance], curved=False)
            tests += [(line[:, None], lines.shape[1]) for line in lines.T]
        return tests

    def _levels(self) -> list[_Level]:
        people = self._person_of_series
        n_people = people.max() + 1
        between = _Level(partial(group_means, groups=people), n_people - 1)
        within = _Level(partial(centred_within, groups=people), len(people) - n_people)
        return [between, within]

    def _refuse_determining(self, removed: list[Nuisance]) -> None:
        """Refuse nuisances that, alone or together, all but determine the target or a class.

        Two sites with 20% and 80% of patients are accepted. With 0% and 100% they are refused.
        """
        for nuisance in removed:
            lines = self._regressors([nuisance], curved=False)
            by_line = self._explained_shares(lines).max()
            by_curve = 0 if nuisance.is_site else _monotone_share(lines[:, 0], self._target)
            if by_line >= _DETERMINED_BY_A_LINE or by_curve >= _DETERMINED_BY_A_CURVE:
                self._refuse([nuisance], share=max(by_line, by_curve))
        if removed:
            together = self._explained_shares(self._regressors(removed)).max()
            if together >= _DETERMINED_TOGETHER:
                self._refuse(removed, share=together)

    def _refuse(self, determining: list[Nuisance], share: float) -> NoReturn:
        names = " with ".join(nuisance.name for nuisance in determining)
        keys = ", ".join(dict.fromkeys(nuisance.key for nuisance in determining))
        raise ConfoundedError(
            f"{names} predicts the target by itself ({share:.0%} of the variance of "
            f"'{self._study.target_name}'), so a score could come from either. "
            f"{determining[0].remedy}. `dataset.nuisance: {{keep: [{keys}]}}` runs it anyway."
        )

    def _explained_shares(self, regressors: Array) -> Array:
        """Return (n_coded,) the adjusted R² of each coded target on the regressors."""
        return Projection.fit(regressors).adjusted_r2(self._target)

    def _regressors(self, predictors: Sequence[Nuisance], curved: bool = True) -> Array:
        """Return (n_series, n_regressors) the nuisances, coded as a fold codes them for removal.

        A `curved` number may get two slopes, one below its median and one above.
        """
        table = {
            name: column[self._available]
            for nuisance in predictors
            for name, column in nuisance.columns.items()
        }
        if not table:
            return np.empty((len(self._target), 0))
        names = tuple(table)
        step = RemoveCovariates(names, curved=names if curved else ())
        all_rows = np.arange(len(self._series_of_row))
        return group_means(step.design(table, all_rows), self._series_of_row)


def _partial_f_test(
    target: Array, *, tested: Array, controls: Array, degrees_of_freedom: int
) -> tuple[float, float]:
    """Return the adjusted share of variance that `tested` adds to `controls`, and its p-value.

    With the residual variances of the smaller and the larger regression,

        F = (smaller / larger − 1) × df_residual / df_added.

    Of a `target`, (n_rows, n_coded), with several classes, the share is their mean. The p-value is
    that of the best predicted class, times their number (Bonferroni). `degrees_of_freedom` are
    those that are left after the mean.
    """
    smaller = Projection.fit(controls)
    larger = Projection.fit(np.hstack([controls, tested]))
    df_added = larger.rank - smaller.rank
    df_residual = degrees_of_freedom - (larger.rank - 1)

    variances_before = smaller.residuals(target).var(axis=0)
    variances_after = larger.residuals(target).var(axis=0)
    is_unexplained = variances_before > _ROUNDING * target.var(axis=0).max()
    if df_added < 1 or df_residual < 1 or not is_unexplained.any():
        return 0, 1

    ratios = variances_after[is_unexplained] / variances_before[is_unexplained]
    best_ratio = max(ratios.min(), _ROUNDING)
    f_statistic = max(1 / best_ratio - 1, 0) * df_residual / df_added
    p_value = scipy.special.fdtrc(df_added, df_residual, f_statistic) * target.shape[1]
    share = 1 - ratios.mean() * (df_residual + df_added) / df_residual
    return share, float(p_value)


def _monotone_share(values: Array, target: Array) -> float:
    """Return the largest share of a coded target that a rising or falling curve explains.

    `values` is (n_rows,) and `target` (n_rows, n_coded). The share is 1 where a threshold parts the
    classes, even if a straight line fits them badly.
    """
    # Values that differ only by rounding are one point of the curve.
    largest = np.abs(values).max() or 1
    points = group_codes((values / largest).round(12))
    n_at_point = np.bincount(points)
    shares = []
    for y in target.T:
        means = group_means(y, points)
        for is_rising in (True, False):
            curve = scipy.optimize.isotonic_regression(
                means, weights=n_at_point, increasing=is_rising
            ).x
            shares.append(1 - (y - curve[points]).var() / y.var())
    return float(max(shares))
