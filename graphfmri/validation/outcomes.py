"""What a fold leaves behind, and the outcomes that need no fitting of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.model import constant_decision
from graphfmri.validation.design.design import Design

_BY_ROW_AND_TARGET = ("targets", "decisions", "baselines", "class_scores")
_BY_TARGET = (
    "offsets",
    "spreads",
    "inner_losses",
    "explained_shares",
    "class_offsets",
    "mean_signs",
)


@dataclass(frozen=True, eq=False)
class FoldOutcome:
    """The test rows of one fold. Target 0 is the true one, and the others are permutations."""

    split: str
    repeat: int
    index: int
    samples: Array
    subjects: Array
    units: Array
    sites: Array
    """Each row's site by name, or an empty text."""
    targets: Array
    """(n_test, n_targets)"""
    decisions: Array
    """(n_test, n_targets)"""
    offsets: Array
    """(n_targets,) the training rows' mean decision, or the training mean of a quantity."""
    spreads: Array
    """(n_targets,) the SD of the scores on the inner folds, or 1 if none were fitted."""
    inner_losses: Array
    """(n_targets,)"""
    explained_shares: Array
    """(n_targets,) the share of the target's variance that goes with what is removed."""
    baselines: Array | None = None
    """(n_test, n_targets) what is removed predicts this by itself. None if nothing is removed, and
    for more than two classes."""
    class_scores: Array | None = None
    """(n_test, n_targets, n_classes) for more than two classes, less the `class_offsets`."""
    class_offsets: Array | None = None
    """(n_targets, n_classes) what the classes' shares of the training rows add to their scores."""
    mean_signs: Array | None = None
    """(n_targets,) for two classes, the training rows' mean with the classes coded as ±1."""
    candidate: int = 0
    value: float = np.nan
    choice: dict[str, Any] = field(default_factory=dict)
    is_tuned: bool = False
    has_features: bool = True
    converged: bool = True

    @classmethod
    def of(cls, decided: Arrays, **facts: Any) -> "FoldOutcome":
        """From the arrays that `decide` returns. `facts` are the fields that it cannot know."""
        several = "class_scores" in decided
        return cls(
            decisions=decided["decisions"],
            offsets=decided["offset"],
            spreads=decided["spread"],
            inner_losses=decided["inner_loss"],
            explained_shares=decided.get("explained_share", np.zeros(len(decided["offset"]))),
            baselines=decided.get("baselines"),
            class_scores=decided["class_scores"].swapaxes(1, 2) if several else None,
            class_offsets=decided["class_offsets"].T if several else None,
            mean_signs=decided.get("mean_sign"),
            candidate=int(decided["candidate"][0]),
            value=float(decided["value"][0]),
            has_features=bool(decided["has_features"][0]),
            **facts,
        )

    @property
    def scales(self) -> Array:
        """(n_targets,) what to divide its scores by before they are pooled with other folds'.

        Leaving out a row that fits badly makes tuning choose a weaker penalty, and so larger scores
        for that very row. Pooled as they are, tuned scores would lie below chance.
        """
        return self.spreads if self.is_tuned else np.ones_like(self.spreads)

    @property
    def baselines_or_means(self) -> Array:
        """(n_test, n_targets) the `baselines`, or the training mean where nothing is removed."""
        if self.baselines is not None:
            return self.baselines
        means = self.offsets if self.mean_signs is None else self.mean_signs
        return np.broadcast_to(means, self.decisions.shape)

    def truth_only(self) -> "FoldOutcome":
        """The same without the permutations."""
        by_row = {name: array[:, :1] for name, array in self._arrays(_BY_ROW_AND_TARGET).items()}
        by_target = {name: array[:1] for name, array in self._arrays(_BY_TARGET).items()}
        return replace(self, **by_row, **by_target)

    def take(self, rows: Array) -> "FoldOutcome":
        """The same with only some of its rows."""
        arrays = self._arrays(("samples", "subjects", "units", "sites", *_BY_ROW_AND_TARGET))
        return replace(self, **{name: array[rows] for name, array in arrays.items()})

    def predicting(self, decision: float) -> "FoldOutcome":
        """The outcome of giving every row this decision."""
        truth = self.truth_only()
        return replace(
            truth,
            decisions=np.full_like(truth.decisions, decision),
            offsets=np.array([decision]),
            explained_shares=np.zeros(1),
            baselines=None,
            class_scores=None if truth.class_scores is None else 0 * truth.class_scores,
            choice={},
            converged=True,
        )

    def _arrays(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


def constant_outcomes(
    like: Sequence[FoldOutcome], design: Design, n_classes: int
) -> list[FoldOutcome]:
    """Predicting each training set's mean, or the study's majority class, on the same folds.

    A fold's own majority would always be the class that it did not leave out.
    """
    outcomes = []
    for outcome, fold in zip(like, design.folds, strict=True):
        rows = design.available if n_classes else fold.train
        outcomes.append(outcome.predicting(constant_decision(design.targets[rows, 0], n_classes)))
    return outcomes


def selected_outcomes(variants: dict[str, list[FoldOutcome]]) -> list[FoldOutcome] | None:
    """In each fold and for each permutation, the variant that did best on the inner folds.

    None if the variants do not share their folds.
    """
    if len({len(outcomes) for outcomes in variants.values()}) > 1:
        return None
    names, folds = list(variants), list(zip(*variants.values(), strict=True))
    if any(set(o.units) != set(fold[0].units) for fold in folds for o in fold):
        return None
    same_rows = all(np.array_equal(o.targets, fold[0].targets) for fold in folds for o in fold)
    selected = []
    for fold in folds:
        winners = np.argmin([outcome.inner_losses for outcome in fold], axis=0)
        # Choosing a variant is tuning, even among variants that are not tuned themselves.
        winner = replace(fold[winners[0]], choice={"chosen": names[winners[0]]}, is_tuned=True)
        if same_rows:
            selected.append(_with_winners(winner, fold, winners))
        else:  # as with windows of several lengths
            selected.append(winner.truth_only())
    return selected


def _with_winners(base: FoldOutcome, fold: Sequence[FoldOutcome], winners: Array) -> FoldOutcome:
    """`base` with each target's arrays from its own winner among the variants of the `fold`."""
    if any(outcome.baselines is not None for outcome in fold):
        fold = [replace(outcome, baselines=outcome.baselines_or_means) for outcome in fold]
    picked = {
        name: array.copy()
        for name, array in fold[0]._arrays((*_BY_ROW_AND_TARGET, *_BY_TARGET)).items()
    }
    for index, outcome in enumerate(fold):
        won = winners == index
        for name, array in picked.items():
            if name in _BY_TARGET:
                array[won] = getattr(outcome, name)[won]
            else:
                array[:, won] = getattr(outcome, name)[:, won]
    return replace(base, **picked)
