"""Functional trees as a model.

`tree_estimators.py` fits them. It needs scikit-learn and Numba, which are slow to import.
"""

from typing import Annotated, Literal

from pydantic import Field

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.model import Model
from graphfmri.options import Citation, Cite, Count, Phrase, Setting, phrase

_GAMA = Citation(
    short="Gama 2004",
    full="Gama J (2004). Functional trees. Machine Learning 55, 219-250.",
)


class FunctionalTrees(Model):
    """Functional trees, boosted by resampling."""

    problems = ("classification",)
    method: Literal["functional_trees"] = "functional_trees"
    trees: Annotated[int, Field(ge=1, le=10_000)] = 21
    """Rounds of boosting; 1 is a single tree on all rows."""
    min_leaf: Count = 5
    """The fewest rows on either side of a split."""

    def in_words(self, cite: Cite) -> Phrase:
        boosting = Setting("boosted by resampling for {} rounds", self.trees)
        return phrase(
            "functional trees",
            f"functional trees {cite(_GAMA)},",
            boosting if self.trees > 1 else Setting("{}", "a single one without boosting"),
            ", with",
            Setting("at least {} samples in a leaf", self.min_leaf),
        )

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        from graphfmri.methods.models.tree_estimators import (
            BoostedFunctionalTrees,
            FunctionalTreeClassifier,
        )

        if self.trees == 1:
            classifier = FunctionalTreeClassifier(min_leaf=self.min_leaf)
        else:
            classifier = BoostedFunctionalTrees(
                trees=self.trees, min_leaf=self.min_leaf, random_state=self._seed
            )
        classifier.fit(X, y)
        return classifier.forest_ | {"classes": classifier.classes_}

    def decide(self, state: Arrays, X: Array) -> Array:
        from graphfmri.numerics.solvers.tree_growing import forest_probabilities

        # Less one half, so that of two classes the second wins where its score is positive.
        return self._scores_from_outputs(forest_probabilities(state, X) - 0.5, state["classes"])
