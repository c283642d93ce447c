"""ComBat: each site's mean and variance of every feature, shrunk towards those of all features.

It follows the parametric method of Johnson et al. (2007), and never sees the target.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.steps.covariates import centred_regressors, regressor_names, regressors
from graphfmri.methods.steps.space import FoldView, SampleTable
from graphfmri.methods.steps.standardise import centred, mean_squares, observed_means
from graphfmri.methods.steps.step import Step
from graphfmri.numerics.groups import centred_within, group_codes
from graphfmri.numerics.projection import Projection

SITE, SUBJECT = "(site)", "(subject)"
"""The columns that it needs."""
FEWEST_AT_A_NEW_SITE = 10
CITATIONS = (
    "Johnson WE, Li C, Rabinovic A (2007). Adjusting batch effects in microarray expression data "
    "using empirical Bayes methods. Biostatistics 8, 118-127.",
    "Fortin JP et al. (2017). Harmonization of multi-site diffusion tensor imaging data. "
    "NeuroImage 161, 149-170.",
)
_CONVERGED = 1e-4  # neuroCombat's rule, so that the two agree


@dataclass(frozen=True, eq=False)
class Combat(Step):
    """The effects of `covariates` stay in the features. A site that training never saw is
    estimated from its own rows if it has enough people, and is otherwise left as it is."""

    name = "combat"
    refit_in_inner_folds = True
    covariates: tuple[str, ...]

    def in_fold(self, view: FoldView) -> FoldView:
        """In an inner fold, the outer test rows must not help to estimate a new site."""
        seen = np.isin(np.arange(len(view.table[SITE])), np.concatenate([view.train, view.test]))
        table = view.table | {SITE: np.where(seen, view.table[SITE], "")}
        return replace(super().in_fold(replace(view, table=table)), table=view.table)

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        sites = fitted_sites(table[SITE])
        members = table[SITE] == sites[:, None]
        used, sizes = members.any(axis=0), members.sum(axis=1)
        names = regressor_names({c: table[c] for c in self.covariates}, self.covariates)
        values = regressors(names, table)[used]
        centres, means = observed_means(values), observed_means(rows[used])
        design, deviations = centred(values, centres), centred(rows[used], means)
        averaging = members[:, used] / sizes[:, None]
        slopes = np.zeros((len(centres), len(means)))
        if used.any():
            within_sites = centred_within(design + centres, group_codes(table[SITE][used]))
            slopes = Projection.fit(within_sites).slopes(deviations)
        deviations -= design @ slopes
        site_means = averaging @ deviations
        deviations -= members[:, used].T @ site_means
        deviations **= 2
        variances = deviations.mean(axis=0) if used.any() else np.zeros(len(means))
        varies = exceeds_rounding(variances, means**2 + variances)
        spreads = np.sqrt(np.where(varies, variances, 0))
        safe = np.where(varies, spreads, 1)
        found = [
            _site_effects(mean / safe, squares / safe**2, size, varies)
            for mean, squares, size in zip(site_means, averaging @ deviations, sizes, strict=True)
        ]
        effects: Array = np.array(found).reshape(len(sites), 2, len(means))
        state = {"centres": centres, "means": means, "slopes": slopes, "spreads": spreads}
        return names | state | {"sites": sites, "shifts": effects[:, 0], "scales": effects[:, 1]}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        expected = centred_regressors(state, table) @ state["slopes"]
        expected += state["means"]
        spreads, deviations = state["spreads"], rows - expected
        effects = dict(
            zip(state["sites"], zip(state["shifts"], state["scales"], strict=True), strict=True)
        )
        for site in estimated_sites(table, state["sites"]):
            own = deviations[table[SITE] == site] / np.where(spreads > 0, spreads, 1)
            means = observed_means(own)
            effects[site] = _site_effects(
                means, mean_squares(centred(own, means)), len(own), spreads > 0
            )
        for site, (shift, scale) in effects.items():
            own = table[SITE] == site
            deviations[own] = (deviations[own] - shift * spreads) / scale
        deviations += expected
        return deviations


def fitted_sites(labels: Array) -> Array:
    """One row has no variance."""
    sites, sizes = np.unique(labels, return_counts=True)
    return sites[(sizes > 1) & (sites != "")]


def estimated_sites(table: SampleTable, fitted: Array) -> list[str]:
    """The new ones that have enough people to be estimated from their own rows."""
    new = sorted(set(table[SITE].tolist()) - {"", *fitted})
    return [s for s in new if len(set(table[SUBJECT][table[SITE] == s])) >= FEWEST_AT_A_NEW_SITE]


def _site_effects(means: Array, variances: Array, size: int, varies: Array) -> tuple[Array, Array]:
    """A site's shift and scale, from the mean and variance of its standardised features."""
    shifts, scales = np.zeros(len(means)), np.ones(len(means))
    if varies.any():
        shifts[varies], scales[varies] = _posterior(means[varies], variances[varies], size)
    return shifts, np.sqrt(scales)


def _posterior(means: Array, variances: Array, size: int) -> tuple[Array, Array]:
    """With a normal prior on the means and an inverse gamma on the variances, fitted by moments."""
    shift, scale = means, np.where(variances > 1e-20, variances * size / (size - 1), 1)
    if len(means) < 2 or scale.var() < 1e-20 or means.var() < 1e-20:  # as with a single site
        return shift, scale
    certainty, typical = size * means.var(ddof=1), scale.mean()
    shape = 2 + typical**2 / scale.var(ddof=1)
    change = np.inf
    while change > _CONVERGED:
        new_shift = (certainty * means + scale * means.mean()) / (certainty + scale)
        squares = size * (variances + (means - new_shift) ** 2)
        new_scale = (squares / 2 + typical * (shape - 1)) / (size / 2 + shape - 1)
        moved = np.abs(new_shift - shift) / np.where(shift > 0, shift, np.inf)
        change = max(moved.max(), (np.abs(new_scale - scale) / scale).max())
        shift, scale = new_shift, new_scale
    return shift, scale
