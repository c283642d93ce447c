"""One pipeline, ready to be cross-validated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from graphfmri.config.variants import Variant
from graphfmri.features.extraction import FeatureSource
from graphfmri.features.recipe import Recipe
from graphfmri.models.model import Model
from graphfmri.models.space import COLUMNS_AT_ONCE
from graphfmri.runtime.cache import key_of
from graphfmri.study.study import Study
from graphfmri.validation.covariates import Coding, Covariates, encode
from graphfmri.validation.design import Design


@dataclass(frozen=True, eq=False)
class Arm:
    """A variant, or one of its controls: a shuffled graph, or the covariates alone."""

    role: Literal["variant", "shuffle", "covariates"]
    name: str
    variant: Variant
    study: Study
    design: Design
    source: FeatureSource
    model: Model
    coding: Coding

    @property
    def recipe(self) -> Recipe:
        return self.source.recipe

    @cached_property
    def covariates(self) -> Covariates:
        return encode(self.study.table, self.coding)

    @cached_property
    def data_key(self) -> str:
        """Arms with the same key share the label-free work of each fold."""
        return key_of(self.source.key, self.covariates.values, self.covariates.indicators)

    @cached_property
    def key(self) -> str:
        """Scaling and covariates count by what they come to, not by how they were spelt."""
        options = self.model.options.model_dump(exclude={"scale", "covariates", "categorical"})
        return key_of(self.data_key, options, self.model.n_classes)

    @cached_property
    def is_tuned(self) -> bool:
        weighting = self.recipe.weighting
        several = len(self.recipe.embeddings()) > 1 or (weighting and len(weighting.profiles) > 1)
        return bool(several) or self.model.is_tuned

    def describe_choice(self, candidate: int, value: float) -> dict[str, Any]:
        """The hyperparameters behind a fold's `candidate` and `value`, by name."""
        weighting = self.recipe.weighting
        embedding, profile = divmod(candidate, len(weighting.profiles) if weighting else 1)
        choice = {**self.model.describe(value), **self.recipe.describe_embedding(embedding)}
        if weighting:
            weights = zip(weighting.names, weighting.profiles[profile], strict=True)
            choice.update({f"weight {name}": float(weight) for name, weight in weights})
        return choice

    @property
    def explicit_bytes(self) -> int:
        """`fold_bytes` where the whole feature matrix is needed, as for a saved model."""
        n_rows = len(self.study.samples)
        return self.fold_bytes + 4 * 8 * n_rows * self.recipe.n_features(n_rows)

    @cached_property
    def fold_bytes(self) -> int:
        """An estimate of one fold's peak memory."""
        recipe, options = self.recipe, self.model.options
        n_rows, n_columns = self.design.targets.shape
        n_features = recipe.n_features(n_rows)
        values = 3 * n_rows * min(n_features, COLUMNS_AT_ONCE)
        values += 16 * n_rows * min(n_columns, self.model.columns_per_task)
        by_gram = self.model.sees_only_distances or options.pca
        if by_gram and (n_features > n_rows or options.method == "svm"):
            values += (8 + len(recipe.weighting.names if recipe.weighting else ())) * n_rows**2
        if not by_gram or options.select or options.method == "linear":
            values += 5 * n_rows * n_features
        if (embeddings := recipe.embeddings()) != [None] and not recipe.embedding_is_fixed:
            values += n_rows * len(embeddings) * n_features
            values += (
                0 if recipe.options.method == "dissimilarity" else 4 * n_rows * recipe.row_size
            )
        return 8 * int(values)
