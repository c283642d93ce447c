"""The config's plain keys, and its `table` and `explain` sections."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, NonNegativeInt, PositiveFloat, model_validator

from graphfmri.limits import MAX_PERMUTATIONS
from graphfmri.options import Names, Options

MetricName = Literal[
    "accuracy", "balanced_accuracy", "auc", "sensitivity", "specificity", "ppv", "npv",
    "rmse", "mse", "r2", "pearson", "mae", "spearman",
    "pearson_within",
]  # fmt: skip
"""The names in `inference.metrics.METRICS`, written out so that the schema can list them."""


class TableLayout(Options):
    """How the scores are laid out."""

    rows: Names = Field(default_factory=list)
    """Config keys, such as `graph.subband`, that each get a column on the left, with any other
    axis after them. Without `rows` or `columns`, one column has the variants' names."""
    columns: Names = Field(default_factory=list)
    """Config keys whose values become columns."""
    metrics: list[MetricName] = Field(default_factory=list)
    """The scores to show and test; otherwise the usual ones for the problem. The first ranks the
    variants and is drawn."""

    @model_validator(mode="before")
    @classmethod
    def _one_metric(cls, values: object) -> object:
        """Accept `metrics: auc` for `metrics: [auc]`."""
        if isinstance(values, dict) and isinstance(values.get("metrics"), str):
            return {**values, "metrics": [values["metrics"]]}
        return values


class ExplainOptions(Options):
    """What `graphfmri explain` tests."""

    threshold: PositiveFloat = 3.0
    """Edges whose t is past this, on either side, form the connected sets."""
    classes: Names = Field(default_factory=list)
    """The classes to test, each against the others; otherwise all, or the positive one of two."""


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
    """Label permutations for p-values. Tuning is repeated in each. `explain` takes 1000 for 0."""
    over: dict[str, Annotated[list[JsonValue], Field(min_length=1)]] = Field(default_factory=dict)
    """More axes as `{key: [values]}`, as `sweep --over` adds them; it can also vary the dataset."""
    selected: bool = False
    """Rank the variants and add `selected`, as `sweep` does."""
    report: bool = True
    """Write `report.html` and its figures."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Names to show in tables and figures, for variants, keys, their values, classes or the
    target, as `{direct: Edges, graph.subband: Band, 1: autism}`."""
    explain: ExplainOptions = ExplainOptions()
    """See below."""
    table: TableLayout = TableLayout()
    """See below."""
