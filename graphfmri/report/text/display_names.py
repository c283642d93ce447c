"""The names that tables and figures show. The CSV files keep those of the config."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from graphfmri.config.variants import STAGES, TRAINING_SIZE_KEY, Variant, as_text
from graphfmri.data.table.columns import is_number, label_key
from graphfmri.errors import InputError, suggest
from graphfmri.inference.summary import covariates_alone_name
from graphfmri.methods.models.model import Model
from graphfmri.plan.plan import Plan

_ABBREVIATIONS = {
    name: name.upper() for name in ("svm", "mlp", "cpm", "sgwt", "aal", "basc", "msdl")
}
_SPELT_OUT = _ABBREVIATIONS | {
    "combat": "ComBat",
    "difumo": "DiFuMo",
    "weighted_sgwt": "weighted SGWT",
}


def class_name(name: str, target: str | None) -> str:
    """Return a class's name. A bare number says nothing, so `1` of `group` becomes `group 1`."""
    return f"{target} {name}" if is_number(name) else name


@dataclass(frozen=True, eq=False)
class Labels:
    """The name to show for each thing in a plan: the config's `labels` first, and else our own."""

    plan: Plan

    def for_name(self, name: str) -> str | None:
        """Return the user's label for this name, if the config has one."""
        return self._users_labels.get(label_key(name))

    def for_value(self, key: str, text: str) -> str | None:
        """Return the user's label for this value of a config key, if the config has one.

        A value that is also a class, such as 1, takes only the label of `subband=1`.
        """
        label = self.for_name(_with_option(key, text))
        if label:
            return label
        class_keys = [label_key(name) for name in self.plan.classes or ()]
        return None if label_key(text) in class_keys else self.for_name(text)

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
        return self.for_name(key) or _option(key).replace("_", " ").capitalize()

    def variant(self, name: str, without: str = "") -> str:
        """Return what sets a variant apart from the others, as in `Tangent, SVM, pca 5`.

        `without` is an axis to leave out. Any other name, such as a control's, stays as it is.
        """
        users_label = self.for_name(name)
        if name not in self._variants:
            return users_label or name
        if users_label and not without:
            return users_label
        axes = self._axes_to_name(self._variants[name], without)
        text = ", ".join(self._phrase(key, value, name) for key, value in axes.items())
        return text[0].upper() + text[1:]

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
    def _users_labels(self) -> dict[str, str]:
        return {label_key(name): text for name, text in self.plan.config.settings.labels.items()}

    @cached_property
    def _variants(self) -> dict[str, Variant]:
        return {variant.name: variant for variant in self.plan.config.variants}

    def _axes_to_name(self, variant: Variant, without: str) -> dict[str, str]:
        """Return the variant's axes, after its features and model if they alone say too little."""
        axes = {key: text for key, text in variant.axes_in_use.items() if key != without}
        is_incomplete = not axes or len(axes) < len(variant.axes)
        names_a_method = "features" in axes or "model" in axes
        stands_alone = not self.plan.config.is_whole
        if stands_alone or (is_incomplete and not names_a_method):
            methods = {stage: as_text(variant.value(stage)) for stage in ("features", "model")}
            return methods | axes
        return axes

    def _phrase(self, key: str, text: str, variant_name: str) -> str:
        """Return one axis's value in words: `SVM` for `model: svm`, `pca 5` for `model.pca: 5`."""
        users_label = self.for_value(key, text)
        if users_label:
            return users_label
        word = _SPELT_OUT.get(text, text)
        if key in STAGES or key == "model.harmonize":
            # A file's name, such as my_atlas.nii, keeps its underscores.
            return word if "." in word else word.replace("_", " ")
        if key == "model.centre":
            return f"centred by {text}"
        if key == TRAINING_SIZE_KEY:
            return f"{text} training subjects"
        if key == "graph.subband":
            band = self.plan.subband(self.plan.arm(variant_name))
            if band:
                return band
        option = (self.for_name(key) or _option(key)).replace("_", " ")
        return option if text == "true" else f"{option} {word}"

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
                names += [text, _with_option(key, text)]
        return names


def _option(key: str) -> str:
    """Return a key's last part: `subband` of `graph.subband`."""
    return key.split(".")[-1]


def _with_option(key: str, text: str) -> str:
    return f"{_option(key)}={text}"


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
