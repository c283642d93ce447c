"""ComBat: each site's mean and variance of every feature, shrunk towards those of all features.

It follows the parametric method of Johnson et al. (2007), and never sees the target. A feature of
a row at site i is modelled as

    x = mean + covariates · slopes + σ (shift_i + scale_i · noise),

where σ is the feature's SD within sites. Harmonising sets each shift to 0 and each scale to 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.steps.covariates import centred_regressors, regressor_coding, regressors
from graphfmri.methods.steps.fold_view import FoldView, SampleTable
from graphfmri.methods.steps.standardise import centred, observed_means
from graphfmri.methods.steps.step import Step
from graphfmri.numerics.groups import centred_within, group_codes, one_hot
from graphfmri.numerics.projection import Projection
from graphfmri.options import Citation

SITE = "(site)"
"""The table's column of each sample's site. A row with an empty text is left as it is."""
SUBJECT = "(subject)"
"""The table's column of who each sample is, for counting a new site's people, and for centring.

`covariates.PERSON` is a second key for the same values. That one is also a switch, which changes
how covariates are regressed out, so ComBat cannot ask for it.
"""
FEWEST_AT_A_NEW_SITE = 10
"""People. The mean of fewer says too much of themselves, and too little of their site."""
CITATIONS = (
    Citation(
        short="Johnson et al. 2007",
        full="Johnson WE, Li C, Rabinovic A (2007). Adjusting batch effects in microarray "
        "expression data using empirical Bayes methods. Biostatistics 8, 118-127.",
    ),
    Citation(
        short="Fortin et al. 2017",
        full="Fortin JP et al. (2017). Harmonization of multi-site diffusion tensor imaging data. "
        "NeuroImage 161, 149-170.",
    ),
)
_CONVERGED = 1e-4  # a relative change; neuroCombat's rule, so that the two agree
_NO_VARIANCE = 1e-20  # in units of σ², in which a real variance is near 1


@dataclass(frozen=True, eq=False)
class Combat(Step):
    """Give every site the same mean and variance in each feature.

    The effects of `covariates` stay in the features. A site that training never saw is estimated
    from its own rows if it has enough people, and is otherwise left as it is.

    Its state is the arrays of `regressor_coding`, and:

    - `centres`, (n_regressors,), and `means`, (n_features,): the training means.
    - `slopes`, (n_regressors, n_features), fitted within sites.
    - `spreads`, (n_features,): σ, or 0 for a feature that is constant within sites.
    - `sites`, (n_sites,), with their `shifts` and `scales`, each (n_sites, n_features).
    """

    name = "combat"
    refit_in_inner_folds = True
    covariates: tuple[str, ...]

    def in_fold(self, view: FoldView) -> FoldView:
        # An inner fold's space still has the outer test rows, which must not help to estimate a
        # new site. So their sites are blanked while this step is fitted and applied.
        sites = view.table[SITE]
        is_in_view = np.isin(np.arange(len(sites)), np.concatenate([view.train, view.test]))
        blanked = view.table | {SITE: np.where(is_in_view, sites, "")}
        harmonised = super().in_fold(replace(view, table=blanked))
        return replace(harmonised, table=view.table)

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        n_features = rows.shape[1]
        sites = fitted_sites(table[SITE])
        used = np.isin(table[SITE], sites)
        site_of_row = table[SITE][used]
        is_at_site = one_hot(site_of_row).T  # (n_sites, n_used)
        sizes = is_at_site.sum(axis=1)
        averaging = is_at_site / sizes[:, None]

        # Take off the means and the covariates' effects. The slopes are fitted within sites, so
        # that they take up no difference between sites.
        covariate_table = {name: table[name] for name in self.covariates}  # without `PERSON`
        coding = regressor_coding(covariate_table, self.covariates)
        values = regressors(coding, table)[used]
        centres = observed_means(values)
        design = centred(values, centres)
        means = observed_means(rows[used])
        deviations = centred(rows[used], means)
        slopes = np.zeros((len(centres), n_features))
        if used.any():
            within_sites = centred_within(design + centres, group_codes(site_of_row))
            slopes = Projection.fit(within_sites).slopes(deviations)
        deviations -= design @ slopes

        # Take off each site's mean. What is left gives σ, and each site's variance.
        site_means = averaging @ deviations
        deviations -= is_at_site.T @ site_means
        squares = np.square(deviations, out=deviations)
        site_variances = averaging @ squares
        variances = squares.mean(axis=0) if used.any() else np.zeros(n_features)
        varies = exceeds_rounding(variances, means**2 + variances)
        sds = np.sqrt(np.where(varies, variances, 0))

        units = np.where(varies, sds, 1)
        shifts = np.empty((len(sites), n_features))
        scales = np.empty((len(sites), n_features))
        for index, size in enumerate(sizes):
            shifts[index], scales[index] = _shifts_and_scales(
                means=site_means[index] / units,
                variances=site_variances[index] / units**2,
                n_rows=size,
                varies=varies,
            )
        return coding | {
            "centres": centres,
            "means": means,
            "slopes": slopes,
            "spreads": sds,
            "sites": sites,
            "shifts": shifts,
            "scales": scales,
        }

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        expected = _expected(state, table)
        deviations = rows - expected
        sds = state["spreads"]

        effects = {
            site: (state["shifts"][index], state["scales"][index])
            for index, site in enumerate(state["sites"])
        }
        for site in estimated_sites(table, state["sites"]):
            effects[site] = _effects_of_a_new_site([deviations[table[SITE] == site]], sds)

        for site, (shifts, scales) in effects.items():
            is_at_site = table[SITE] == site
            deviations[is_at_site] = (deviations[is_at_site] - shifts * sds) / scales
        deviations += expected
        return deviations


def fitted_sites(labels: Array) -> Array:
    """Return the sorted sites that have at least two of these rows, and so a variance."""
    sites, sizes = np.unique(labels, return_counts=True)
    return sites[(sizes > 1) & (sites != "")]


def estimated_sites(table: SampleTable, fitted: Array) -> list[str]:
    """Return the sites that are not among the `fitted`, but have enough people to be estimated."""
    new_sites = sorted(set(table[SITE].tolist()) - {"", *fitted})

    def n_people(site: str) -> int:
        return len(set(table[SUBJECT][table[SITE] == site]))

    return [site for site in new_sites if n_people(site) >= FEWEST_AT_A_NEW_SITE]


def with_new_site(state: Arrays, site: str, chunks: Iterable[tuple[Array, SampleTable]]) -> Arrays:
    """Return the state with one more site, estimated as `transform` would from all its rows.

    Each of the `chunks` is some of those rows, (n_in_chunk, n_features), with their table.
    """
    deviations = (rows - _expected(state, table) for rows, table in chunks)
    shifts, scales = _effects_of_a_new_site(deviations, state["spreads"])
    return state | {
        "sites": np.append(state["sites"], site),
        "shifts": np.vstack([state["shifts"], shifts]),
        "scales": np.vstack([state["scales"], scales]),
    }


def _expected(state: Arrays, table: SampleTable) -> Array:
    """Return (n_rows, n_features) what the means and the covariates predict, at any site."""
    expected = centred_regressors(state, table) @ state["slopes"]
    expected += state["means"]
    return expected


def _effects_of_a_new_site(deviations: Iterable[Array], sds: Array) -> tuple[Array, Array]:
    """Return a site's shifts and scales, from chunks of its rows' deviations from what is expected.

    Joining a values with b others, whose mean is d higher, adds d² a b / (a + b) to their sums of
    squares (Chan et al. 1983). A missing value counts as the site's mean.
    """
    varies = sds > 0
    n_rows = 0
    counts = np.zeros(len(sds))
    means = np.zeros(len(sds))
    squares = np.zeros(len(sds))
    for chunk in deviations:
        standardised = chunk / np.where(varies, sds, 1)
        chunk_counts = np.isfinite(standardised).sum(axis=0)
        chunk_means = observed_means(standardised)
        chunk_share = chunk_counts / np.maximum(counts + chunk_counts, 1)  # b / (a + b)
        gaps = chunk_means - means  # d
        squares += (centred(standardised, chunk_means) ** 2).sum(axis=0)
        squares += gaps**2 * counts * chunk_share
        means += gaps * chunk_share
        counts += chunk_counts
        n_rows += len(chunk)
    return _shifts_and_scales(means, squares / n_rows, n_rows=n_rows, varies=varies)


def _shifts_and_scales(
    means: Array, variances: Array, n_rows: int, varies: Array
) -> tuple[Array, Array]:
    """Return a site's shifts and scales, each (n_features,), from its moments in units of σ.

    A feature that does not vary gets 0 and 1, and has no say in the priors.
    """
    shifts = np.zeros(len(means))
    squared_scales = np.ones(len(means))
    if varies.any():
        shifts[varies], squared_scales[varies] = _shrunk(means[varies], variances[varies], n_rows)
    return shifts, np.sqrt(squared_scales)


def _shrunk(means: Array, variances: Array, n_rows: int) -> tuple[Array, Array]:
    """Return the empirical Bayes estimates of a site's means and variances, each (n_features,).

    The priors are fitted to the moments of all features' estimates: a normal one for the means,
    with mean m and variance τ², and an inverse gamma for the variances, with shape λ and scale θ.
    A feature's posterior mean γ and variance δ² depend on each other, so they are iterated:

        γ = (n τ² mean + δ² m) / (n τ² + δ²)
        δ² = (Σ (x − γ)² / 2 + θ) / (n / 2 + λ − 1)
    """
    unbiased = np.where(variances > _NO_VARIANCE, variances * n_rows / (n_rows - 1), 1)
    if len(means) < 2 or unbiased.var() < _NO_VARIANCE or means.var() < _NO_VARIANCE:
        return means, unbiased  # no prior can be fitted, as with a single site

    prior_mean = means.mean()  # m
    data_weight = n_rows * means.var(ddof=1)  # n τ²
    prior_shape = 2 + unbiased.mean() ** 2 / unbiased.var(ddof=1)  # λ
    prior_scale = unbiased.mean() * (prior_shape - 1)  # θ

    gamma = means
    delta2 = unbiased
    change = np.inf
    while change > _CONVERGED:
        new_gamma = (data_weight * means + delta2 * prior_mean) / (data_weight + delta2)
        sums_of_squares = n_rows * (variances + (means - new_gamma) ** 2)
        new_delta2 = (sums_of_squares / 2 + prior_scale) / (n_rows / 2 + prior_shape - 1)
        # neuroCombat divides by γ with its sign, so that only positive ones count.
        gamma_changes = np.abs(new_gamma - gamma) / np.where(gamma > 0, gamma, np.inf)
        delta2_changes = np.abs(new_delta2 - delta2) / delta2
        change = max(gamma_changes.max(), delta2_changes.max())
        gamma = new_gamma
        delta2 = new_delta2
    return gamma, delta2
