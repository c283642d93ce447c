"""What a fold leaves behind, and the outcomes that need no fitting of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.model import constant_decision
from graphfmri.validation.design.design import Design

# The arrays of a `FoldOutcome`, by their first axes.
_BY_ROW = ("samples", "subjects", "units", "sites")
_BY_ROW_AND_TARGET = ("targets", "decisions", "baselines", "class_scores")
_BY_TARGET = (
    "offsets",
    "inner_sds",
    "inner_losses",
    "explained_shares",
    "class_offsets",
    "mean_signs",
)


@dataclass(frozen=True, eq=False)
class FoldOutcome:
    """The test rows of one fold. Target 0 is the true one, and the others are permutations."""

    split: str
    """`cv`, or `test` for the hold-out."""
    repeat: int
    index: int
    samples: Array
    """(n_test,) each row's `Sample.position`."""
    subjects: Array
    """(n_test,) by name."""
    units: Array
    """(n_test,) by name."""
    sites: Array
    """(n_test,) each row's site by name, or an empty text."""
    targets: Array
    """(n_test, n_targets) class indices, or a quantity."""
    decisions: Array
    """(n_test, n_targets) the prediction, the score of two classes, or the class of more."""
    offsets: Array
    """(n_targets,) the training rows' mean decision, or the training mean of a quantity."""
    inner_sds: Array
    """(n_targets,) the SD of the scores on the inner folds, or 1 if none were fitted."""
    inner_losses: Array
    """(n_targets,) the loss on the inner folds, or NaN if none were fitted."""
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
    """The index into `Arm.candidates` that was chosen for the true target."""
    value: float = np.nan
    """The value of the model's hyperparameter that was chosen with it."""
    choice: dict[str, Any] = field(default_factory=dict)
    """Both of those by name, for `folds.csv`."""
    is_tuned: bool = False
    has_features: bool = True
    """False if no feature varies among the training rows."""
    converged: bool = True
    stacked: "Stacked | None" = None
    """With covariates, what they predict of the same rows, without and with the model's scores."""

    @classmethod
    def of(cls, decided: Arrays, **facts: Any) -> "FoldOutcome":
        """Return the outcome of the arrays from `decide`. `facts` are the fields that it lacks."""
        has_class_scores = "class_scores" in decided
        return cls(
            decisions=decided["decisions"],
            offsets=decided["offset"],
            inner_sds=decided["inner_sd"],
            inner_losses=decided["inner_loss"],
            explained_shares=decided.get("explained_share", np.zeros(len(decided["offset"]))),
            baselines=decided.get("baselines"),
            class_scores=decided["class_scores"].swapaxes(1, 2) if has_class_scores else None,
            class_offsets=decided["class_offsets"].T if has_class_scores else None,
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
        return self.inner_sds if self.is_tuned else np.ones_like(self.inner_sds)

    @property
    def baselines_or_means(self) -> Array:
        """(n_test, n_targets) the `baselines`, or the training mean where nothing is removed."""
        if self.baselines is not None:
            return self.baselines
        means = self.offsets if self.mean_signs is None else self.mean_signs
        return np.broadcast_to(means, self.decisions.shape)

    def truth_only(self) -> "FoldOutcome":
        """Return the outcome without its permutations."""
        by_row = {name: array[:, :1] for name, array in self._arrays(_BY_ROW_AND_TARGET).items()}
        by_target = {name: array[:1] for name, array in self._arrays(_BY_TARGET).items()}
        return replace(self, **by_row, **by_target)

    def take(self, rows: Array) -> "FoldOutcome":
        """Return the outcome of only some of its test rows."""
        arrays = self._arrays((*_BY_ROW, *_BY_ROW_AND_TARGET))
        taken = {name: array[rows] for name, array in arrays.items()}
        return replace(self, **taken, stacked=self.stacked.take(rows) if self.stacked else None)

    def predicting(self, decision: float) -> "FoldOutcome":
        """Return the outcome, for the true target, of giving every row this decision."""
        truth = self.truth_only()
        return replace(
            truth,
            decisions=np.full_like(truth.decisions, decision),
            offsets=np.array([decision]),
            explained_shares=np.zeros(1),
            baselines=None,
            class_scores=None if truth.class_scores is None else np.zeros_like(truth.class_scores),
            choice={},
            converged=True,
            stacked=None,
        )

    def _arrays(self, names: Sequence[str]) -> dict[str, Any]:
        """Return those of the named arrays that it has."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


@dataclass(frozen=True, eq=False)
class Stacked:
    """What `stacking.py` predicts of a fold's test rows, for the true target."""

    covariates_alone: FoldOutcome
    with_features: FoldOutcome
    added: Array
    """(n_test, n_coded) β s, which is what the features add to m(z)."""
    residuals: Array
    """(n_test, n_coded) the coded target, less what z predicts with its curves and interactions."""

    def take(self, rows: Array) -> "Stacked":
        """Return the predictions of only some of its test rows."""
        return Stacked(
            covariates_alone=self.covariates_alone.take(rows),
            with_features=self.with_features.take(rows),
            added=self.added[rows],
            residuals=self.residuals[rows],
        )


def constant_outcomes(
    like: Sequence[FoldOutcome], design: Design, n_classes: int
) -> list[FoldOutcome]:
    """Return the outcomes of predicting each training set's mean, or the study's majority class.

    `like` are any arm's outcomes in the design's folds. With classes of equal size, a fold's own
    majority would always be a class that it did not leave out.
    """
    outcomes = []
    for outcome, fold in zip(like, design.folds, strict=True):
        rows = design.available if n_classes else fold.train
        outcomes.append(outcome.predicting(constant_decision(design.targets[rows, 0], n_classes)))
    return outcomes


def selected_outcomes(variants: dict[str, list[FoldOutcome]]) -> list[FoldOutcome] | None:
    """Return, in each fold, the outcome of the variant that did best on its inner folds.

    Each permutation chooses for itself, so that a test allows for the choice. The result is None
    if the variants do not share their folds, and has no permutations if their rows differ.
    """
    if len({len(outcomes) for outcomes in variants.values()}) > 1:
        return None
    rivals_by_fold = list(zip(*variants.values(), strict=True))
    if not all(_test_the_same_units(rivals) for rivals in rivals_by_fold):
        return None
    have_same_rows = all(_have_the_same_targets(rivals) for rivals in rivals_by_fold)

    names = list(variants)
    selected = []
    for rivals in rivals_by_fold:
        winners = np.argmin([rival.inner_losses for rival in rivals], axis=0)  # (n_targets,)
        true_winner = winners[0]
        # Choosing a variant is tuning, even among variants that are not tuned themselves.
        outcome = replace(rivals[true_winner], choice={"chosen": names[true_winner]}, is_tuned=True)
        if have_same_rows:
            selected.append(replace(outcome, **_arrays_of_winners(rivals, winners)))
        else:  # as with windows of several lengths
            selected.append(outcome.truth_only())
    return selected


def _test_the_same_units(rivals: Sequence[FoldOutcome]) -> bool:
    return all(set(rival.units) == set(rivals[0].units) for rival in rivals)


def _have_the_same_targets(rivals: Sequence[FoldOutcome]) -> bool:
    return all(np.array_equal(rival.targets, rivals[0].targets) for rival in rivals)


def _arrays_of_winners(rivals: Sequence[FoldOutcome], winners: Array) -> dict[str, Any]:
    """Return the arrays by target, each target's part from its own winner among the `rivals`."""
    if any(rival.baselines is not None for rival in rivals):
        # A variant that removes nothing has the training mean for its baseline.
        rivals = [replace(rival, baselines=rival.baselines_or_means) for rival in rivals]
    of_first = rivals[0]._arrays((*_BY_ROW_AND_TARGET, *_BY_TARGET))
    arrays = {name: array.copy() for name, array in of_first.items()}
    for index, rival in enumerate(rivals):
        won = winners == index
        for name, array in arrays.items():
            if name in _BY_TARGET:
                array[won] = getattr(rival, name)[won]
            else:
                array[:, won] = getattr(rival, name)[:, won]
    return arrays
