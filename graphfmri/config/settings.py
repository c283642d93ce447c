"""The config's plain keys, and its `table` section."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, NonNegativeInt, model_validator

from graphfmri.limits import MAX_PERMUTATIONS
from graphfmri.options import Names, Options

MetricName = Literal["accuracy", "balanced_accuracy", "auc", "rmse", "mse", "r2", "pearson"]


class TableLayout(Options):
    """How the scores are laid out."""

    rows: Names = Field(default_factory=list)
    """Config keys, such as `graph.subband`, that label the rows. Any other axis is added."""
    columns: Names = Field(default_factory=list)
    """Config keys whose values become columns."""
    metrics: list[MetricName] = Field(default_factory=list)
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
