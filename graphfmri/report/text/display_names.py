"""The names that tables and figures show. The CSV files keep those of the config."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from graphfmri.config.shown_names import ShownNames, option_of, with_option
from graphfmri.config.variants import STAGES, Variant, as_text
from graphfmri.data.table.columns import is_number, label_key
from graphfmri.errors import InputError, suggest
from graphfmri.inference.summary import covariates_alone_name
from graphfmri.methods.models.model import Model
from graphfmri.plan.plan import Plan


def class_name(name: str, target: str | None) -> str:
    """Return a class's name. A bare number says nothing, so `1` of `group` becomes `group 1`."""
    return f"{target} {name}" if is_number(name) else name


@dataclass(frozen=True, eq=False)
class Labels:
    """The name to show for each thing in a plan: the config's `labels` first, and else our own."""

    plan: Plan

    @cached_property
    def shown_names(self) -> ShownNames:
        """The variants' names, with what only the data can tell: the classes, and bands in Hz."""
        plan = self.plan
        bands = {arm.name: band for arm in plan.variants if (band := plan.subband(arm))}
        return ShownNames(plan.config.all_variants, plan.config.settings, plan.classes or (), bands)

    def for_name(self, name: str) -> str | None:
        """Return the user's label for this name, if the config has one."""
        return self.shown_names.users_label(name)

    def for_value(self, key: str, text: str) -> str | None:
        """Return the user's label for this value of a config key, if the config has one."""
        return self.shown_names.users_label_of_value(key, text)

    @cached_property
    def target(self) -> str:
        name = str(self.plan.studies[0].target_name)
        return self.for_name(name) or name

    @cached_property
    def classes(self) -> list[str]:
        """In the order of the plan's classes; empty for a quantity."""
        from_dataset = self.plan.studies[0].class_labels
        return [
            self.for_name(name)
            or from_dataset.get(label_key(name))
            or class_name(name, self.target)
            for name in self.plan.classes or ()
        ]

    def of_class(self, name: str) -> str:
        """Return the name to show for one of the plan's classes."""
        return self.classes[(self.plan.classes or []).index(name)]

    def heading(self, key: str) -> str:
        """Return a config key as a column's heading: `graph.subband` gives `Subband`."""
        return self.for_name(key) or option_of(key).replace("_", " ").capitalize()

    def variant(self, name: str, without: str = "") -> str:
        """Return the one name that readers see for a variant, such as `Tangent, SVM, PCA 5`.

        `without` is an axis to leave out. Any other name, such as a control's, stays as it is.
        """
        if name in self._variants:
            return self.shown_names.name(self._variants[name], without)
        # Covariates that predict otherwise in some variants are named after the first of those.
        control, _, variant = name.rpartition(") for ")
        if variant in self._variants:
            return f"{self.variant(control + ')')} for '{self.variant(variant)}'"
        return self.for_name(name) or name

    def notes_on_unused(self) -> Iterator[str]:
        """Yield a note on each label that names nothing. Refuse one name for two classes."""
        if len(set(self.classes)) < len(self.classes):
            raise InputError(
                "labels: two classes have one name. To merge them, use `dataset.recode`."
            )
        config = self.plan.config
        if not config.is_whole:  # a label may be for a variant that was not picked
            return
        names = self._names_that_take_a_label()
        known_keys = {label_key(name) for name in names}
        for name in config.settings.labels:
            if label_key(name) not in known_keys:
                yield f"labels: nothing is called '{name}'. {suggest(name, names)}"

    @cached_property
    def _variants(self) -> dict[str, Variant]:
        return {variant.name: variant for variant in self.plan.config.variants}

    def _names_that_take_a_label(self) -> list[str]:
        plan = self.plan
        names = [*(plan.classes or ()), str(plan.studies[0].target_name)]
        names += [*STAGES, *plan.config.axes]
        names += [arm.name for arm in plan.arms]
        names += [covariates_alone_name(arm.removed) for arm in plan.variants if arm.coding]
        names += ["majority class", "training mean", "selected"]
        for variant in plan.config.variants:
            names += [as_text(variant.value(stage)) for stage in STAGES]
            for key, text in variant.axes.items():
                names += [text, with_option(key, text)]
        return names


def output_meanings(model: Model, classes: list[str] | None, target: str) -> list[str]:
    """Return what a positive value speaks for, in each output of a linear model.

    Examples are `faces over houses`, `faces over the others` and `higher age`.
    """
    if not classes:
        return [f"higher {target}"]
    return [
        f"{positive} over {'the others' if against is None else against}"
        for positive, against in model.outputs(classes)
    ]
