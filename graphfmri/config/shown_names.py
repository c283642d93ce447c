"""The name of each variant that readers see, such as `SGWT, meyer kernel`.

The CSV files have the config's own names instead, such as `sgwt,kernel=meyer,ridge`, which
`variants.py` makes. A shown name has a phrase for each key that tells the variants apart. The
phrases are kept by column, so that a table which spreads them over several columns still reads as
the name.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from graphfmri.config.settings import Settings
from graphfmri.config.variants import STAGES, TRAINING_SIZE_KEY, Variant, as_text
from graphfmri.data.table.columns import is_number, label_key

_METHODS = ("features", "model")
_AXES_WITH_A_COLUMN = ("graph.subband", "features.kernel", TRAINING_SIZE_KEY)
"""With those of `dataset`. Any other option is written into the column of its stage."""
_ALWAYS_NAMED = (
    "graph.subband",
    "model.centre",
    "model.covariates",
    "model.harmonize",
    TRAINING_SIZE_KEY,
)
"""With those of `dataset`. They change what a score means, and not only how it is reached."""
_BAND_IN_HERTZ = re.compile(r" \([^()]* Hz\)", re.IGNORECASE)

_SPELT_OUT = {
    **{name: name.upper() for name in ("svm", "mlp", "cpm", "sgwt", "aal", "basc", "msdl")},
    "combat": "ComBat",
    "difumo": "DiFuMo",
    "fourier": "Fourier",
    "kalofolias": "Kalofolias",
    "weighted_sgwt": "weighted SGWT",
}
_PHRASE_OF_A_VALUE = {
    ("dataset.nuisance", "auto"): "confounds removed",
    ("dataset.nuisance", "keep"): "confounds kept",
    ("graph", "file"): "graph from a file",
    ("graph.data", "training"): "training set's graph",
    ("model.scale", "true"): "scaled",
    ("model.scale", "false"): "not scaled",
}
_PHRASE_OF_A_KEY = {
    "graph": "{} graph",
    "graph.path": "{}",
    "graph.wavelet": "{} wavelet",
    "features.filters": "{} filters",
    "features.kernel": "{} kernel",
    "features.laplacian": "{} Laplacian",
    "features.modes": "{} modes",
    "model.centre": "centred by {}",
    "model.harmonize": "{}",
    "model.pca": "PCA {}",
    TRAINING_SIZE_KEY: "{} training subjects",
}
_PHRASE_IF_UNSET = {
    "graph.binary": "weighted",
    "graph.data": "no group graph",
    "graph.subband": "all frequencies",
    "features.modes": "all modes",
    "model.centre": "not centred",
    "model.harmonize": "no ComBat",
    "model.pca": "no PCA",
    "model.scale": "usual scaling",
    "model.select": "all features",
    TRAINING_SIZE_KEY: "all training subjects",
}


@dataclass(frozen=True, eq=False)
class ShownNames:
    """The names of one config's variants, and the user's `labels` that they are made with."""

    variants: Sequence[Variant]
    """All of the config's, so that a name stays the same when one variant is picked."""
    settings: Settings
    classes: Collection[str] = ()
    bands: Mapping[str, str] = field(default_factory=dict)
    """By a variant's name in the config, its subband in Hz. Only the data can tell that."""

    def users_label(self, name: str) -> str | None:
        """Return the label that the config has for this name, if it has one."""
        return self._users_labels.get(label_key(name))

    def users_label_of_value(self, key: str, text: str) -> str | None:
        """Return the label that the config has for this value of a key, if it has one.

        A value that is also a class, such as 1, takes only the label of `subband=1`.
        """
        label = self.users_label(with_option(key, text))
        if label:
            return label
        is_a_class = label_key(text) in {label_key(name) for name in self.classes}
        return None if is_a_class else self.users_label(text)

    def name(self, variant: Variant, without: str = "") -> str:
        """Return a variant's name. `without` is an axis to leave out of it."""
        if without:
            return _joined(self._phrases(variant, without))
        return self.users_label(variant.name) or _joined(self.cells[variant.name])

    @cached_property
    def cells(self) -> dict[str, dict[str, str]]:
        """By a variant's name in the config, its words in each of the `columns` that has any.

        Variants that would read alike, as when two values have one label, get that name added.
        """
        cells = {variant.name: self._phrases(variant) for variant in self.variants}
        counts = Counter(_joined(phrases).casefold() for phrases in cells.values())
        for name, phrases in cells.items():
            if counts[_joined(phrases).casefold()] > 1:
                first_column = next(iter(phrases))
                phrases[first_column] += f" ({name})"
        return cells

    @cached_property
    def columns(self) -> list[str]:
        """The keys that head the parts of a name: `table.rows`, any others, and `table.columns`."""
        return list(dict.fromkeys(self._column_of(key) for key in self._named_keys))

    @cached_property
    def _users_labels(self) -> dict[str, str]:
        return {label_key(name): text for name, text in self.settings.labels.items()}

    @property
    def _listed_keys(self) -> list[str]:
        return [*self.settings.table.rows, *self.settings.table.columns]

    def _column_of(self, key: str) -> str:
        if key in self._listed_keys or key in _AXES_WITH_A_COLUMN or key.startswith("dataset."):
            return key
        return _stage(key)

    @cached_property
    def _named_keys(self) -> list[str]:
        """The keys that names have a phrase for, in order. A lone variant has its two methods."""
        layout = self.settings.table
        stages = [*STAGES, "cv"]
        axes = [axis for axis in self.variants[0].axes if self._is_worth_naming(axis)]
        axes.sort(key=lambda axis: (stages.index(_stage(axis)), "." in axis))  # a method goes first
        if len(self.variants) == 1:
            axes = [*_METHODS, *axes]
        keys = list(dict.fromkeys([*self._listed_keys, *axes]))

        def place(key: str) -> int:
            column = self._column_of(key)
            if column in layout.columns:
                return len(layout.rows) + 1 + layout.columns.index(column)
            return layout.rows.index(column) if column in layout.rows else len(layout.rows)

        return sorted(keys, key=place)

    def _is_worth_naming(self, axis: str) -> bool:
        """Return False for an option that the methods imply, as if only `linear` has `select`."""
        if axis in STAGES or axis in _ALWAYS_NAMED or axis.startswith("dataset."):
            return True
        texts_by_methods = defaultdict(set)
        for variant in self.variants:
            if _has_option(variant, axis):
                methods = tuple(variant.axes.get(stage) for stage in STAGES)
                texts_by_methods[methods].add(variant.axes[axis])
        is_implied = all(len(texts) == 1 for texts in texts_by_methods.values())
        texts = set().union(*texts_by_methods.values())
        return not is_implied or any(self.users_label_of_value(axis, text) for text in texts)

    def _phrases(self, variant: Variant, without: str = "") -> dict[str, str]:
        """Return the variant's words by column, with a capital at the start of the first.

        An option that is unset is passed over, unless it heads a column or nothing else is left.
        """
        keys = [key for key in self._named_keys if key != without]
        texts = {key: _text(variant, key) for key in keys if _has_option(variant, key)}
        if any(texts.values()):
            texts = {key: text for key, text in texts.items() if text or key in self._listed_keys}
        if not texts:
            texts = {key: _text(variant, key) for key in _METHODS}

        by_column = defaultdict(list)
        for key, text in texts.items():
            by_column[self._column_of(key)].append(self._phrase(variant, key, text))
        phrases = {column: ", ".join(words) for column, words in by_column.items()}
        first_column = next(iter(phrases))
        phrases[first_column] = _capitalised(phrases[first_column])
        return phrases

    def _phrase(self, variant: Variant, key: str, text: str) -> str:
        """Return one key's value in words: `SVM` for `model: svm`, `knn 5` for `graph.knn: 5`."""
        option = self._option_in_words(key)
        if not text:
            return _PHRASE_IF_UNSET.get(key, f"no {option}")
        phrase = self.users_label_of_value(key, text) or _PHRASE_OF_A_VALUE.get((key, text))
        if phrase:
            return phrase
        word = _SPELT_OUT.get(text, text)
        is_a_method = key in STAGES or key == "features.kernel"
        if is_a_method and "." not in word:  # a file's name keeps its underscores
            word = word.replace("_", " ")
        if key == "graph.subband" and variant.name in self.bands:
            word += f" ({self.bands[variant.name]})"

        if key in _PHRASE_OF_A_KEY and (key in STAGES or not self.users_label(key)):
            return _PHRASE_OF_A_KEY[key].format(word)
        if key in STAGES:
            return word
        return option if text == "true" else f"{option} {word}"

    def _option_in_words(self, key: str) -> str:
        """Return `shrinkage`, or `graph shrinkage` if the features' shrinkage is named as well."""
        is_ambiguous = sum(option_of(other) == option_of(key) for other in self._named_keys) > 1
        words = key.replace(".", " ") if is_ambiguous else option_of(key)
        return self.users_label(key) or words.replace("_", " ")


def variants_shown_as(name: str, variants: Sequence[Variant], settings: Settings) -> list[Variant]:
    """Return the variants with this shown name, in any letter case, with or without a band in Hz.

    No data have been read yet, so a label such as `1: autism` may be that of a class or of an
    option's value. Both readings are tried.
    """

    def spelling(text: str) -> str:
        return _BAND_IN_HERTZ.sub("", text).replace(" ", "").casefold()

    numbers = [key for key in settings.labels if is_number(key)]
    for classes in (numbers, []):
        names = ShownNames(variants, settings, classes)
        matching = [each for each in variants if spelling(names.name(each)) == spelling(name)]
        if matching:
            return matching
    return []


def option_of(key: str) -> str:
    """Return a key's last part: `subband` of `graph.subband`."""
    return key.split(".")[-1]


def with_option(key: str, text: str) -> str:
    """Return a value as `labels` can single it out: `subband=1`."""
    return f"{option_of(key)}={text}"


def _stage(key: str) -> str:
    return key.split(".")[0]


def _has_option(variant: Variant, key: str) -> bool:
    """Return whether the key applies to the variant: `regions` has no graph, and ridge no `C`."""
    stage, *path = key.split(".")
    options = getattr(variant, stage)
    return options is not None and (not path or path[0] in type(options).model_fields)


def _text(variant: Variant, key: str) -> str:
    """Return the variant's value of a key as text, which is empty if that is unset or off."""
    if key in variant.axes:
        return variant.axes_in_use.get(key, "")
    value = variant.value(key)
    return "" if value is None else as_text(value)


def _capitalised(phrase: str) -> str:
    """Return the phrase with a capital, unless it starts with a word such as `fMRI` or `sc.npy`."""
    first_word = re.split(r"[ ,']", phrase)[0]
    is_plain = first_word.isalpha() and first_word.islower()
    return phrase[0].upper() + phrase[1:] if is_plain else phrase


def _joined(phrases: dict[str, str]) -> str:
    return ", ".join(phrases.values())
