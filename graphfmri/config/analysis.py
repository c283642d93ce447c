"""Schema of the `cv` and `table` sections, and of the config's plain keys."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, NonNegativeInt, model_validator

from graphfmri.limits import MAX_PERMUTATIONS
from graphfmri.options import Names, Options, by_name

Metric = Literal["accuracy", "balanced_accuracy", "auc", "rmse", "mse", "r2", "pearson"]
Repeats = Annotated[int, Field(ge=1, le=1000)]


class CrossValidation(Options):
    """Options of every method. A subject is never on both sides of a split."""

    method: str
    inner: Annotated[int, Field(ge=2)] | Literal["leave_one_subject_out"] = 5
    """The folds inside each training set on which hyperparameters are chosen."""
    holdout: dict[str, Names] = Field(default_factory=dict)
    """Rows kept out of cross-validation and scored once, as `{column: value}`."""
    group: str | None = None
    """The column that `leave_one_group_out` and `within_subject` split by."""
    within_subject: bool = False
    """Make `group` (runs, say) the unit of splits and statistics, in place of the subject."""

    @model_validator(mode="after")
    def _group_is_used(self) -> Self:
        needed = self.within_subject or self.method == "leave_one_group_out"
        if needed and not self.group:
            raise ValueError("add `group`, the column to split by, such as site or run")
        if self.group and not needed:
            raise ValueError("`group` needs `method: leave_one_group_out` or `within_subject`")
        if self.within_subject and self.method == "leave_one_subject_out":
            raise ValueError("with `within_subject`, use `method: leave_one_group_out`")
        return self


class KFold(CrossValidation):
    """Folds of whole subjects, stratified if each has one class and each fold has two or more."""

    method: Literal["kfold"] = "kfold"
    folds: Annotated[int, Field(ge=2)] = 10
    """At most one for each subject."""
    repeats: Repeats = 1
    """Draw the folds this many times."""


class LeaveOneSubjectOut(CrossValidation):
    """One fold for each subject."""

    method: Literal["leave_one_subject_out"] = "leave_one_subject_out"


class LeaveOneGroupOut(CrossValidation):
    """One fold for each value of `group`."""

    method: Literal["leave_one_group_out"] = "leave_one_group_out"


class SingleSplit(CrossValidation):
    """One random split of the subjects."""

    method: Literal["split"] = "split"
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of subjects to test on."""
    repeats: Repeats = 1
    """Draw the split this many times."""


CROSS_VALIDATIONS = by_name("method", KFold, LeaveOneSubjectOut, LeaveOneGroupOut, SingleSplit)


class TableLayout(Options):
    """How the scores are laid out."""

    rows: Names = Field(default_factory=list)
    """Config keys, such as `graph.subband`, that label the rows. Any other axis is added."""
    columns: Names = Field(default_factory=list)
    """Config keys whose values become columns."""
    metrics: list[Metric] = Field(default_factory=list)
    """The scores to show; otherwise the usual ones for the problem."""

    @model_validator(mode="before")
    @classmethod
    def _one_metric(cls, values: object) -> object:
        if isinstance(values, dict) and isinstance(values.get("metrics"), str):
            return {**values, "metrics": [values["metrics"]]}
        return values


class Settings(Options):
    """The keys beside the stages."""

    name: Annotated[str, Field(min_length=1)]
    """Heads the table and names the result folder; otherwise the config's file name."""
    seed: Annotated[NonNegativeInt, Field(lt=2**32)] = 0
    """The same config and seed give the same predictions."""
    exclude: list[dict[str, JsonValue]] = Field(default_factory=list)
    """Variants to skip, each as `{key: value or list}`."""
    baseline: dict[str, JsonValue] | str | None = None
    """The variant that the others are compared with, by its name or as in `exclude`."""
    permutations: Annotated[int, Field(ge=0, le=MAX_PERMUTATIONS)] = 0
    """Label permutations for p-values. Tuning is repeated in each."""
    over: dict[str, Annotated[list[JsonValue], Field(min_length=1)]] = Field(default_factory=dict)
    """More axes as `{key: [values]}`, as `sweep --over` adds them; it can also vary the dataset."""
    selected: bool = False
    """Rank the variants and add `selected`, as `sweep` does."""
    report: bool = True
    """Write `report.html` and its figures."""
    table: TableLayout = TableLayout()
    """See below."""
