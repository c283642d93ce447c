"""The robust t and its nulls, against the textbook's formulas on whole matrices."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from graphfmri.inference.contrasts import contrast
from graphfmri.numerics.groups import one_hot
from graphfmri.numerics.projection import Projection
from graphfmri.validation.design.exchangeability import Exchangeability

N_ROWS = 36
ROWS = np.arange(N_ROWS)
LAYOUTS = {
    # Each row's person, unit and site.
    "people": (ROWS, ROWS, 0 * ROWS),
    "people at sites": (ROWS, ROWS[::-1], ROWS // 12),
    "people who swap across sites": (ROWS, ROWS, ROWS // 12),
    "families at sites": (ROWS, ROWS // 3 + (ROWS > 19), ROWS // 10),
    "trials": (ROWS // 4, ROWS // 4, 0 * ROWS),
    "trials of twins": (ROWS // 3, ROWS // 6, 0 * ROWS),
}


def inverse_root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    return vectors / np.sqrt(np.where(values > 1e-9, values, np.inf)) @ vectors.T


def residual_maker(design):
    return np.eye(len(design)) - design @ np.linalg.pinv(design)


def restoring(design, units):
    """CR2's adjustment of every unit's residuals, as one matrix."""
    return inverse_root(residual_maker(design) * (units[:, None] == units))


def textbook_scores(design, units):
    """The weights on the rows that give the last slope, and each unit's share of its error."""
    slope = np.linalg.pinv(design)[-1]
    return slope, (one_hot(units).T * slope) @ restoring(design, units) @ residual_maker(design)


def textbook_t(features, design, units):
    slope, scores = textbook_scores(design, units)
    return slope @ features / np.linalg.norm(scores @ features, axis=0)


@pytest.mark.parametrize(
    ("two_groups", "n_covariates"), [(False, 0), (False, 3), (True, 0)], ids=["0", "3", "groups"]
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_t_its_degrees_of_freedom_and_both_nulls_follow_their_formulas(
    layout, two_groups, n_covariates
):
    people, units, sites = LAYOUTS[layout]
    random = np.random.default_rng(0)
    y = random.exponential(size=N_ROWS)
    if two_groups:  # for which the draws take a shortcut
        y = (ROWS % 3 == 1).astype(float)
    covariates = random.normal(size=(N_ROWS, n_covariates)) + y[:, None]
    features = random.normal(size=(N_ROWS, 5)) * (1 + y[:, None]) + sites[:, None]
    strata = 0 * sites if "across" in layout else sites
    scheme = Exchangeability.across_people(
        y, has_classes=False, people=people, units=units, strata=strata, unit_name="subject"
    )
    model = contrast(y, covariates, sites, scheme, n_draws=6, seed=0)
    if layout == "people":
        assert (model._mixing is not None) == two_groups

    in_cells = np.argsort(model.cells)
    removed = np.column_stack([one_hot(people if "trials" in layout else sites), covariates])
    removed = removed[in_cells]
    values = features[in_cells]
    design = np.column_stack([removed, y[in_cells]])
    residuals = model.residuals(features)
    np.testing.assert_allclose(model.t_values(residuals), textbook_t(values, design, model.units))
    scores = textbook_scores(design, model.units)[1]
    sizes = np.linalg.eigvalsh(scores @ scores.T)
    assert model.degrees_of_freedom == pytest.approx(sizes.sum() ** 2 / (sizes @ sizes))

    flipped, *permuted = (np.concatenate(list(chunks)) for chunks in model.nulls(residuals))
    null_residuals = residual_maker(removed) @ values
    restored = restoring(removed, model.units) @ null_residuals
    for signs, t in zip(model.signs, flipped, strict=True):
        expected = textbook_t(signs[model.units, None] * restored, design, model.units)
        np.testing.assert_allclose(t, expected, atol=1e-4)
    if not layout.startswith("people"):  # only units of one cell can be permuted
        assert not permuted
        return
    (permuted_t,) = permuted
    for order, t in zip(model.orders, permuted_t, strict=True):
        assert (strata[in_cells][order] == strata[in_cells]).all()
        np.testing.assert_allclose(
            t, textbook_t(null_residuals, design[order], model.units), atol=1e-4
        )


@pytest.mark.parametrize("unit", [1e-15, 1, 1e12])
def test_a_projection_equals_least_squares_in_any_unit_and_with_repeated_columns(unit):
    random = np.random.default_rng(0)
    regressors = np.column_stack([one_hot(ROWS % 3), random.normal(size=N_ROWS), 0 * ROWS + 0.1])
    values = random.normal(size=(N_ROWS, 4))
    train = ROWS[:25]
    projection = Projection.fit(regressors * [1, 1, 1, unit, 1], train)
    assert projection.rank == 4
    np.testing.assert_allclose(projection.basis.T @ projection.basis, np.eye(4), atol=1e-12)
    for fitted, rows in ((projection, train), (projection.refitted(train[5:]), train[5:])):
        expected = LinearRegression().fit(regressors[rows, :4], values[rows])
        np.testing.assert_allclose(fitted.fitted(values[rows]), expected.predict(regressors[:, :4]))
        np.testing.assert_allclose(fitted.slopes(values[rows])[3] * unit, expected.coef_[:, 3])
    assert not projection.residuals(regressors[train, 3:4] + 7).any()
