"""Which nuisances are tied to the target. The hold-out has no say in that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import fdtrc

from graphfmri.arrays import Array
from graphfmri.data.study.samples.nuisance import Nuisance, nuisances
from graphfmri.data.study.study import Study
from graphfmri.errors import InputError
from graphfmri.methods.steps.covariates import RemoveCovariates
from graphfmri.numerics.groups import centred_within, group_codes, group_means, one_hot
from graphfmri.numerics.projection import Projection

_SIGNIFICANT, _SUGGESTIVE = 0.05, 0.1
_SIZEABLE = 0.09  # of the target's variance; small studies would miss such a correlation of 0.3
_LINEARLY_DETERMINED, _DETERMINED = 0.8, 0.9
_PARTED = 0.95  # a curve that is fitted to 40 people gains about 0.1 by chance
_NEGLIGIBLE = 0.05  # of the target's variance, between or within people


@dataclass(frozen=True, eq=False)
class Tie:
    nuisance: Nuisance
    share: float
    """Of the target's variance, which it explains alone."""


class TieFinder:
    """Tests between and within people, on one row for each series."""

    def __init__(self, study: Study) -> None:
        self.study, self.rows = study, ~study.held_out
        values = np.asarray(study.target, float)[self.rows]
        target = one_hot(values) if len(study.classes or ()) > 2 else values[:, None]
        _, first, self.cells = np.unique(
            study.origins[self.rows], return_index=True, return_inverse=True
        )
        self.people = np.unique(study.subjects[self.rows][first], return_inverse=True)[1]
        self.target = group_means(target, self.cells)

    def ties(self) -> list[Tie]:
        """Raises `InputError` if those to be removed leave nothing of the target."""
        found = nuisances(self.study)
        sites = [nuisance for nuisance in found if nuisance.is_site]
        tied = [site for site in sites if self._is_tied(site, [])]
        tied_sites, acquired = tied.copy(), [n for n in found if not n.is_site]
        tied += [nuisance for nuisance in acquired if self._is_tied(nuisance, tied_sites)]
        # A tie can hide behind the differences between sites, or behind another tie.
        for nuisance in acquired:
            removed = [other for other in tied if not other.kept_by]
            for needed in ([], [site for site in sites if site not in tied]):
                given = [*needed, *removed]
                if nuisance not in tied and given and self._is_tied(nuisance, given):
                    tied = [*needed, *tied, nuisance]
        # A person who moved more has all samples cropped further. Unless length is fitted too,
        # censoring takes over its effect between people, and is miscorrected within them.
        if any(nuisance.name == "censoring" for nuisance in tied):
            tied += [n for n in acquired if n.name == "length" and n not in tied]
        self._refuse_determining([nuisance for nuisance in tied if not nuisance.kept_by])
        return [
            Tie(nuisance, float(self._share(self._design([nuisance])).mean())) for nuisance in tied
        ]

    def expected(self, given: Sequence[Nuisance]) -> Array:
        """For each row outside the hold-out, the target that these nuisances would predict.

        Of more than two classes, it is the share of the one that they predict best.
        """
        fitted = Projection.fit(self._design(given)).fitted(self.target)
        return fitted[self.cells, fitted.var(axis=0).argmax()]

    def _is_tied(self, nuisance: Nuisance, given: Sequence[Nuisance]) -> bool:
        known, whole = self._design(given), self._design([nuisance])
        straight = self._design([] if nuisance.is_site else [nuisance], curved=False)
        single = [column[:, None] for column in straight.T]
        for level, freedom in self._levels():
            target, others = level(self.target), level(known)
            if target.var(axis=0).sum() < _NEGLIGIBLE * self.target.var(axis=0).sum():
                continue
            for design, n_tests in [(whole, 1), *((column, len(single)) for column in single)]:
                share, p_value = _partial_test(target, level(design), others, freedom)
                if p_value * n_tests < (_SUGGESTIVE if share >= _SIZEABLE else _SIGNIFICANT):
                    return True
        return False

    def _levels(self) -> list[tuple[Callable[[Array], Array], int]]:
        """The values between people and within them, each with its degrees of freedom."""

        def between(values: Array) -> Array:
            return group_means(values, self.people)

        def within(values: Array) -> Array:
            return centred_within(values, self.people)

        n_people = self.people.max() + 1
        return [(between, n_people - 1), (within, len(self.people) - n_people)]

    def _refuse_determining(self, removed: list[Nuisance]) -> None:
        for nuisance in removed:
            straight = self._design([nuisance], curved=False)
            share = self._share(straight).max()
            monotone = 0 if nuisance.is_site else _monotone_share(straight[:, 0], self.target)
            if share >= _LINEARLY_DETERMINED or monotone >= _PARTED:
                self._refuse([nuisance], max(share, monotone))
        if removed and (share := self._share(self._design(removed)).max()) >= _DETERMINED:
            self._refuse(removed, share)

    def _refuse(self, nuisances: list[Nuisance], share: float) -> None:
        names = " with ".join(nuisance.name for nuisance in nuisances)
        keys = ", ".join(dict.fromkeys(nuisance.key for nuisance in nuisances))
        raise InputError(
            f"{names} predicts the target by itself ({share:.0%} of the variance of "
            f"'{self.study.target_name}'), so a score could come from either. "
            f"{nuisances[0].remedy}. `dataset.nuisance: {{keep: [{keys}]}}` runs it anyway."
        )

    def _share(self, design: Array) -> Array:
        """Adjusted R² for each coded target."""
        return Projection.fit(design).adjusted_r2(self.target)

    def _design(self, given: Sequence[Nuisance], curved: bool = True) -> Array:
        table = {name: c[self.rows] for nuisance in given for name, c in nuisance.columns.items()}
        if not table:
            return np.empty((len(self.target), 0))
        step = RemoveCovariates(tuple(table), tuple(table) if curved else ())
        return group_means(step.design(table, np.arange(len(self.cells))), self.cells)


def _partial_test(target: Array, design: Array, given: Array, freedom: int) -> tuple[float, float]:
    """The adjusted share that `design` adds to `given`, and its F-test, for the likeliest class."""
    smaller = Projection.fit(given)
    larger = Projection.fit(np.hstack([given, design]))
    before = smaller.residuals(target)
    after = larger.residuals(target)
    added = larger.rank - smaller.rank
    left = freedom - (larger.rank - 1)
    varying = before.var(axis=0) > 1e-12 * target.var(axis=0).max()
    if added < 1 or left < 1 or not varying.any():
        return 0, 1
    ratios = after.var(axis=0)[varying] / before.var(axis=0)[varying]
    ratio = max(ratios.min(), 1e-12)
    p_value = fdtrc(added, left, max(1 / ratio - 1, 0) * left / added) * target.shape[1]
    return 1 - ratios.mean() * (left + added) / left, float(p_value)


def _monotone_share(values: Array, target: Array) -> float:
    """What the best rising or falling curve explains; 1 where a threshold parts the classes."""
    # Values that differ only by rounding are one point of the curve.
    points = group_codes((values / (np.abs(values).max() or 1)).round(12))
    shares = []
    for y in target.T:
        for rising in (True, False):
            means = group_means(y, points)
            curve = isotonic_regression(means, weights=np.bincount(points), increasing=rising).x
            shares.append(1 - (y - curve[points]).var() / y.var())
    return float(max(shares))
