"""The names that tables and figures show. The CSV files keep those of the config."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from graphfmri.config.variants import SIZE, STAGES, Variant, as_text
from graphfmri.data.table.columns import is_number, label_key
from graphfmri.errors import InputError, suggest
from graphfmri.plan.plan import Plan

_ABBREVIATIONS = {name: name.upper() for name in ("svm", "mlp", "cpm", "sgwt", "aal", "basc")}
_SPELT_OUT = _ABBREVIATIONS | {"combat": "ComBat", "weighted_sgwt": "weighted SGWT"}


def class_name(name: str, target: str | None) -> str:
    """A bare number says nothing without its column."""
    return f"{target} {name}" if is_number(name) else name


@dataclass(frozen=True, eq=False)
class Labels:
    plan: Plan

    def unused(self) -> Iterator[str]:
        """Notes on names that change nothing."""
        plan, config = self.plan, self.plan.config
        known = [*(plan.classes or ()), str(plan.studies[0].target_name), *STAGES, *config.axes]
        known += [*(arm.name for arm in plan.arms), "majority class", "training mean", "selected"]
        for variant in config.variants:
            known += [as_text(variant.value(stage)) for stage in STAGES]
            known += [
                name for key, text in variant.axes.items() for name in (text, _part(key, text))
            ]
        if len(set(self.classes)) < len(self.classes):
            raise InputError(
                "labels: two classes have one name. To merge them, use `dataset.recode`."
            )
        for name in config.settings.labels:
            if config.is_whole and label_key(name) not in map(label_key, known):
                yield f"labels: nothing is called '{name}'. {suggest(name, known)}"

    @cached_property
    def _given(self) -> dict[str, str]:
        return {label_key(name): text for name, text in self.plan.config.settings.labels.items()}

    def given(self, name: str) -> str | None:
        return self._given.get(label_key(name))

    @cached_property
    def target(self) -> str:
        name = str(self.plan.studies[0].target_name)
        return self.given(name) or name

    @cached_property
    def classes(self) -> list[str]:
        known = self.plan.studies[0].class_labels
        return [
            self.given(name) or known.get(label_key(name)) or class_name(name, self.target)
            for name in self.plan.classes or ()
        ]

    def of_class(self, name: str) -> str:
        return self.classes[(self.plan.classes or []).index(name)]

    def heading(self, key: str) -> str:
        return self.given(key) or key.split(".")[-1].replace("_", " ").capitalize()

    def value(self, key: str, text: str) -> str | None:
        """A value that is also a class, such as 1, is named as `subband=1`."""
        is_class = label_key(text) in map(label_key, self.plan.classes or ())
        return self.given(_part(key, text)) or (None if is_class else self.given(text))

    def variant(self, name: str, without: str = "") -> str:
        """By what sets it apart from the others. Any other name, as of a control, stays."""
        if name not in self._variants or (self.given(name) and not without):
            return self.given(name) or name
        variant = self._variants[name]
        axes = {key: text for key, text in variant.telling_axes.items() if key != without}
        unclear = not axes or len(axes) < len(variant.axes)
        if not self.plan.config.is_whole or (unclear and not axes.keys() & {"features", "model"}):
            axes = {stage: as_text(variant.value(stage)) for stage in ("features", "model")} | axes
        text = ", ".join(self._setting(key, value, name) for key, value in axes.items())
        return text[0].upper() + text[1:]

    @cached_property
    def _variants(self) -> dict[str, Variant]:
        return {variant.name: variant for variant in self.plan.config.variants}

    def _setting(self, key: str, text: str, variant: str) -> str:
        if given := self.value(key, text):
            return given
        word, option = (
            _SPELT_OUT.get(text, text),
            (self.given(key) or key.split(".")[-1]).replace("_", " "),
        )
        if key in STAGES or key == "model.harmonize":
            return word if "." in word else word.replace("_", " ")
        if key == SIZE:
            return f"{text} training subjects"
        if key == "graph.subband" and (band := self.plan.subband(self.plan.arm(variant))):
            return band
        return option if text == "true" else f"{option} {word}"


def _part(key: str, text: str) -> str:
    return f"{key.split('.')[-1]}={text}"
