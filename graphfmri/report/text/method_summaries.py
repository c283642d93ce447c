"""Each method that ran in a phrase, with its options and its authors, for the methods paragraph."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from graphfmri.config.variants import Variant, as_text
from graphfmri.methods.steps import combat

_NOT_LISTED = {
    "method",
    "data",
    "subband",
    "wavelet",
    "boundary",
    "shuffles",
    "covariates",
    "categorical",
    "scale",
    "priors",
    "harmonize",
    "centre",
    "measures",
}
"""The options of matters that have their own sentence in the paragraph."""
_SWITCHED_OFF = {"none", "false", "keep", "0"}
_WORDS_FOR_AUTO = {"cutoff": "at half the training energy", "negative": "auto"}
"""For any other option, `auto` means that it was tuned."""


def summarise_stage(variants: list[Variant], stage: str) -> list[str]:
    """Return a phrase for each method that the variants use for `graph`, `features` or `model`.

    Its form is `METHOD, SUMMARY (OPTIONS; AUTHORS)`, as in
    `ridge, least squares with a squared penalty (alpha tuned)`.
    """
    uses_by_method: dict[str, list[Any]] = defaultdict(list)
    for variant in variants:
        options = getattr(variant, stage)
        if options:
            uses_by_method[options.method].append(options)
    return [_summarise_method(method, uses) for method, uses in uses_by_method.items()]


def _summarise_method(method: str, uses: list[Any]) -> str:
    """Return one method's phrase. `uses` holds its options in each variant that has it."""
    settings = ", ".join(_describe_options(uses))
    authors = dict.fromkeys(
        citation.short
        for options in uses
        for citation in options.cites()
        if citation not in combat.CITATIONS  # ComBat's own sentence cites those
    )
    details = [settings, *authors] if settings else list(authors)
    phrase = f"{method}, {uses[0].summary()}"
    return f"{phrase} ({'; '.join(details)})" if details else phrase


def _describe_options(uses: list[Any]) -> Iterator[str]:
    """Yield each option that did something, with all its values, as in `pca 5 or 10`."""
    for name in type(uses[0]).model_fields:
        values = list(dict.fromkeys(as_text(getattr(options, name)) for options in uses))
        if name in _NOT_LISTED or set(values) <= _SWITCHED_OFF:
            continue
        if name == "selection" and not any(options.prototypes for options in uses):
            continue  # it says how prototypes are picked
        if name == "negative" and values == ["auto"]:
            continue
        for_auto = _WORDS_FOR_AUTO.get(name, "tuned")
        words = [for_auto if value == "auto" else value for value in values]
        yield f"{name} {' or '.join(words)}"
