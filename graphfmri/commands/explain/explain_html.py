"""The report of `explain`: its page, its figures, and its maps as images."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.commands.explain.explain_methods import explain_methods
from graphfmri.commands.explain.explain_text import ExplainText
from graphfmri.commands.explain.explanation import Explanation
from graphfmri.inference.chance import beats_chance, chance_level
from graphfmri.inference.p_values import SIGNIFICANT
from graphfmri.report.anonymous import anonymous_notes
from graphfmri.report.figures.brain_map import BrainMap
from graphfmri.report.figures.drawing import (
    BLUE,
    ORANGE,
    REFERENCE_LINE,
    Exhibit,
    Section,
    add_legend,
    house_style,
    surviving_failure,
)
from graphfmri.report.figures.map_figures import map_exhibits
from graphfmri.report.figures.matrix_figures import overview
from graphfmri.report.figures.score_figures import (
    Mark,
    axis_label,
    axis_scale,
    chance_label,
    draw_intervals,
    forest,
    with_bounds,
)
from graphfmri.report.html import page_files
from graphfmri.report.map_files import image_files
from graphfmri.report.tables.table_formats import Tables
from graphfmri.report.text.number_formats import number_with_unit

_MOST_IN_FULL = 6  # maps that get a section of figures each
_MOST_OVERVIEW_ROWS = 40

# The figure of lesions has a row for each network. Its two scores lie above and below the middle.
_LESION_ROW_INCHES = 0.22
_LESION_MARKS = (
    # The lesion, its mark, and its offset in rows.
    ("alone", Mark("Only what touches it", BLUE), -0.17),
    ("without", Mark("All the rest", ORANGE), 0.17),
)


class _MapIndex(NamedTuple):
    """Which map of t is meant. It indexes the first two axes of the arrays of `Effects`."""

    contrast: int
    layer: int


def explain_files(text: ExplainText, tables: Tables) -> dict[str, bytes]:
    """Return the report's files, by their names in the result folder."""
    explanation = text.explanation
    analysis = explanation.analysis
    with house_style():
        sections = list(_map_sections(text))
        sections.append(Section("Lesions", []).draw(_lesion_exhibits(explanation)))
        sections.append(Section("Data quality", [], anonymous_notes(analysis.plan)))
        files = page_files(
            analysis,
            opening=text.finding(),
            tables=tables,
            sections=sections,
            methods=explain_methods(explanation),
        )
    if not explanation.of_edges:
        files |= _t_images(explanation)
    return files


def _t_images(explanation: Explanation) -> dict[str, bytes]:
    """Return images with a volume for each class and layer: all t, and those that survive."""
    tests = explanation.tests
    domain = explanation.arm.places
    t = np.nan_to_num(tests.effects.t).reshape(-1, len(domain))
    survives = tests.effects.p_familywise.reshape(t.shape) <= SIGNIFICANT
    names = [
        f"{class_name} {layer}".strip()
        for class_name in tests.contrasts.classes
        for layer in tests.layout.layers
    ]
    files = image_files("maps/t", t, names, domain)
    return files | image_files("maps/t_corrected", t * survives, names, domain)


def _map_sections(text: ExplainText) -> Iterator[Section]:
    """Yield an overview by network, and then in full the classes and layers with most to show."""
    explanation = text.explanation
    ranked = _strongest_first(explanation.tests.effects.t)
    maps = {index: _brain_map(text, index) for index in sorted(ranked[:_MOST_OVERVIEW_ROWS])}
    # The figures of a single map of edges already show its networks.
    is_one_matrix = explanation.of_edges and len(maps) == 1
    if len(explanation.arm.places.network_names) > 1 and not is_one_matrix:
        yield _overview_section(text, maps)

    with_findings = [index for index in ranked if index in maps and _has_findings(maps[index])]
    drawn = sorted(with_findings[:_MOST_IN_FULL]) if with_findings else ranked[:1]
    for index in drawn:
        title = "Effects"
        name = "effects"
        if len(ranked) > 1:
            title = _map_label(text, index)
            name = f"effects_{index.contrast + 1}_{index.layer + 1}"
        paragraphs = []
        if not with_findings:
            paragraphs.append("Nothing here survives correction: noise looks like this too.")
        yield Section(title, [], paragraphs).draw(map_exhibits(maps[index], name))
    if len(with_findings) > _MOST_IN_FULL:
        remark = (
            f"Only the {_MOST_IN_FULL} strongest are drawn in full; `explain.classes` chooses "
            "classes. All are in effects.csv."
        )
        yield Section("The others", [], [remark])


def _strongest_first(t: Array) -> list[_MapIndex]:
    """Return the maps of `t`, (n_contrasts, n_layers, n_places), in order of their largest |t|."""
    largest = np.nan_to_num(np.abs(t)).max(axis=2)
    indices = [_MapIndex(*index) for index in np.ndindex(largest.shape)]
    return sorted(indices, key=lambda index: -largest[index])


def _overview_section(text: ExplainText, maps: dict[_MapIndex, BrainMap]) -> Section:
    classes = text.explanation.tests.contrasts.classes
    if len(classes) == 1:
        subject = f"Positive t: the feature {text.direction(classes[0])}."
    else:
        subject = "Each class against the others."
    rows = {_map_label(text, index): brain_map for index, brain_map in maps.items()}
    section = Section("Overview", [])
    with surviving_failure("The overview", section.paragraphs):
        section.exhibits.append(overview(rows, "effects", subject))
    return section


def _has_findings(brain_map: BrainMap) -> bool:
    """Return whether any feature, connected set or network of the map survives correction."""
    return bool(brain_map.highlights.any() or np.any(brain_map.pair_survivors))


def _map_label(text: ExplainText, index: _MapIndex) -> str:
    """Return what tells a map from the others: its class, its layer, or both."""
    classes = text.explanation.tests.contrasts.classes
    layers = text.explanation.tests.layout.layers
    parts = []
    if len(classes) > 1:
        parts.append(text.labels.of_class(classes[index.contrast]))
    if len(layers) > 1:
        parts.append(layers[index.layer])
    return ", ".join(parts) or "t"


def _brain_map(text: ExplainText, index: _MapIndex) -> BrainMap:
    """Return one class's and layer's t, with marks on what survives correction."""
    explanation = text.explanation
    tests = explanation.tests
    effects = tests.effects
    one_layer = replace(tests.layout, layers=[""])

    def located(values: Array) -> Array:
        """Return (n_nodes,) or (n_nodes, n_nodes), from `values`, (n_places,)."""
        return one_layer.locate(values.astype(float))[0]

    t = located(effects.t[index])
    if explanation.of_edges:
        np.fill_diagonal(t, np.nan)
    # Sets are numbered from 1. Edges in none have the number 0, and get a p-value of 1.
    p_of_its_set = np.append(1, effects.component_p)[effects.component[index]]

    layers = tests.layout.layers
    in_layer = f" ({layers[index.layer]})" if len(layers) > 1 else ""
    direction = text.direction(tests.contrasts.classes[index.contrast])
    return BrainMap(
        domain=explanation.arm.places,
        values=t,
        quantity="t",
        subject=f"Positive t: the {explanation.noun}{in_layer} {direction}.",
        positive=direction.removeprefix("is "),
        survivors=located(effects.p_familywise[index] <= SIGNIFICANT) > 0,
        in_sets=located(p_of_its_set <= SIGNIFICANT) > 0,
        pair_survivors=_surviving_networks(explanation, index),
    )


def _surviving_networks(explanation: Explanation, index: _MapIndex) -> Array:
    """Return which survive correction: (n_networks, n_networks), or for nodes (n_networks,)."""
    effects = explanation.tests.effects
    n_networks = len(explanation.arm.places.network_names)
    first, second = effects.pairs.T
    survives = np.zeros((n_networks, n_networks), bool)
    survives[first, second] = effects.pair_p[index] <= SIGNIFICANT
    return survives | survives.T if explanation.of_edges else np.diag(survives)


def _lesion_exhibits(explanation: Explanation) -> Iterator[Exhibit]:
    """Yield the figure of the lesions' scores, if the whole model beats chance."""
    summary = explanation.analysis.summary
    (whole,) = summary.variants
    if not (explanation.lesions and beats_chance(whole, summary)):
        return
    metric = summary.headline
    key = ("cv", metric.name)
    factor = axis_scale(metric)
    figure, axes = forest(
        list(explanation.lesions), axis_label(metric), least_row_height=_LESION_ROW_INCHES
    )
    for mode, mark, offset in _LESION_MARKS:
        score_of_row = {
            row: entries[mode].scores[key]
            for row, entries in enumerate(explanation.lesions.values())
            if mode in entries
        }
        draw_intervals(
            axes,
            rows=with_bounds(score_of_row.values(), metric),
            marks=[mark] * len(score_of_row),
            heights=np.array(list(score_of_row)) + offset,
        )

    whole_value = whole.scores[key].value
    whole_label = f"All networks: {number_with_unit(whole_value, metric)}"
    chance = chance_level(whole, metric, constant=summary.controls[0])
    axes.axvline(factor * whole_value, color="black", linewidth=0.7, label=whole_label)
    axes.axvline(factor * chance, label=chance_label(chance, metric), **REFERENCE_LINE)
    add_legend(figure)
    caption = (
        f"Cross-validated {metric.in_sentence} with 95% intervals, when the model is trained again "
        "on one network's features alone, or on all the others."
    )
    caption += explanation.arm.places.network_remark
    yield Exhibit("lesions", "Each network alone, and without it", caption, figure)
