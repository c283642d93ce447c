"""The columns on the left of a table, which say which variant a row is."""

from dataclasses import dataclass
from functools import cached_property

from graphfmri.config.variants import TRAINING_SIZE_KEY, Variant, as_text
from graphfmri.plan.plan import Plan
from graphfmri.report.text.display_names import Labels

ABSENT = "–"
"""The cell of an option that a variant lacks, or of a combination that did not run."""
_AXES_WITH_A_COLUMN = ("graph.subband", "features.kernel", TRAINING_SIZE_KEY)


@dataclass(frozen=True, eq=False)
class VariantColumns:
    """Which config keys get a column, and what each variant has in them."""

    plan: Plan
    labels: Labels

    @property
    def pivot_keys(self) -> list[str]:
        """The keys that `table.columns` puts across the top. A ranked table has none."""
        settings = self.plan.config.settings
        return [] if settings.selected else settings.table.columns

    @cached_property
    def keys(self) -> list[str]:
        """The keys with a column of their own. Other axes are written into their stage's column.

        So a sweep over `graph.subband` gets that column, and one over `model.pca` gets `model`.
        """
        config = self.plan.config
        keys = [*config.settings.table.rows, *config.settings.table.columns]
        if not config.axes and (len(config.variants) == 1 or not keys):
            keys += ["features", "model"]
        has_kernels = any(variant.value("features.kernel") for variant in config.variants)
        if has_kernels and not self.pivot_keys:
            keys += ["features", "graph", "features.kernel"]
        for axis in config.axes:
            if axis in _AXES_WITH_A_COLUMN or axis.startswith("dataset.") or axis in keys:
                keys.append(axis)
            else:
                stage = axis.split(".")[0]
                keys.append(stage)
        return list(dict.fromkeys(keys))

    def cell(self, variant_name: str, key: str) -> str:
        """Return a variant's value of the key, as in `ridge`, or `ridge, pca 5` if PCA is swept."""
        variant = self.plan.config.variant(variant_name)
        value = variant.value(key)
        text = variant.axes.get(key)
        if not text:
            text = ABSENT if value is None else as_text(value)
        users_label = self.labels.for_value(key, text)
        if key == "graph.subband" and not users_label:
            band = self.plan.subband(self.plan.arm(variant_name))
            if band:
                return f"{value} ({band})"
        return ", ".join([users_label or text, *self._swept_options(variant, stage=key)])

    def _swept_options(self, variant: Variant, stage: str) -> list[str]:
        """Return words for the stage's options that vary, but have no column of their own."""
        phrases = []
        for axis, text in variant.axes_in_use.items():
            axis_stage, _, option = axis.partition(".")
            if axis in self.keys or axis_stage != stage or not option:
                continue
            phrase = option.replace("_", " ") if text == "true" else f"{option} {text}"
            phrases.append(self.labels.for_value(axis, text) or phrase)
        return phrases
