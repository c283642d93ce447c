"""A fold's chosen pipeline as explicit arrays: to apply to new people, or to look inside."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from graphfmri.arrays import Array, Arrays
from graphfmri.features.recipe import Recipe
from graphfmri.models.adjustment import Adjustment, adjust, covariate_design, filled, observed_means
from graphfmri.models.model import Model
from graphfmri.validation.covariates import Covariates
from graphfmri.validation.fold import FoldData, outer_split


@dataclass(frozen=True, eq=False)
class Predictor:
    """From adjusted features to decisions: weighting, selection, PCA and the model."""

    columns: Array
    factors: Array
    axes: Array | None
    state: Arrays

    def decide(self, model: Model, adjusted: Array) -> Array:
        features = adjusted[:, self.columns] * self.factors
        return model.decide(self.state, features if self.axes is None else features @ self.axes)

    def linear_weights(self, n_features: int) -> Array:
        """(n_features, n_outputs) on the adjusted features, for a linear model."""
        coefficients = self.state["coefficients"]
        if self.axes is not None:
            coefficients = self.axes @ coefficients
        weights = np.zeros((n_features, coefficients.shape[1]))
        weights[self.columns] = coefficients * self.factors[:, None]
        return weights


def fit_predictor(
    data: FoldData, model: Model, y: Array, candidate: int, value: float
) -> Predictor:
    """From the very arrays that cross-validation fits on, so that the two agree."""
    split = outer_split(data, data.candidates[candidate], model, y[:, None])
    factors = split.space.column_factors
    columns = np.arange(len(factors)) if split.selected is None else split.selected
    axes = split.columns[0].T @ split.components[0] / split.eigenvalues if split.pca else None
    return Predictor(columns, factors[columns], axes, model.fit(split.features[0], y, value))


@dataclass(frozen=True, eq=False)
class Preparation:
    """From a recipe's rows to adjusted features."""

    embedding_index: int
    embedding_state: Arrays
    row_means: Array
    covariate_means: Array
    adjustment: Adjustment

    def apply(self, recipe: Recipe, rows: Array, covariates: Covariates) -> Array:
        embedding = recipe.embeddings()[self.embedding_index]
        if embedding is not None:
            for name, value in self.embedding_state.items():
                setattr(embedding, name, value if value.ndim else value.item())
            rows = embedding.transform(filled(rows, self.row_means))
        design = covariate_design(covariates.values, self.covariate_means, covariates.indicators)
        return self.adjustment.apply(rows, design)


def fit_preparation(
    recipe: Recipe, embedding_index: int, rows: Array, covariates: Covariates
) -> Preparation:
    """`rows` and `covariates` are the training rows'."""
    embedding: Any = recipe.embeddings()[embedding_index]
    row_means, state = observed_means(rows), {}
    if embedding is not None:
        embedding = clone(embedding)
        rows = embedding.fit_transform(filled(rows, row_means))
        learnt = {name: value for name, value in vars(embedding).items() if name.endswith("_")}
        state = {name: np.asarray(value) for name, value in learnt.items()}
    means = observed_means(covariates.values)
    design = covariate_design(covariates.values, means, covariates.indicators)
    adjustment = adjust(rows, design, len(rows), recipe.scales_features)[1]
    return Preparation(embedding_index, state, row_means, means, adjustment)
