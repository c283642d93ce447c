"""The report of `explain`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphfmri.commands.explain.explain_text import ExplainText
from graphfmri.commands.explain.explanation import Explanation
from graphfmri.inference.chance import SIGNIFICANT, beats_chance, chance_level
from graphfmri.report.anonymous import anonymous_notes
from graphfmri.report.figures.brain_figures import map_exhibits
from graphfmri.report.figures.brain_map import BrainMap
from graphfmri.report.figures.drawing import (
    BLUE,
    GREY,
    ORANGE,
    Exhibit,
    Section,
    at_no_cost,
    house_style,
)
from graphfmri.report.figures.matrix_figures import overview
from graphfmri.report.figures.score_figures import axis_label, forest, unit_of
from graphfmri.report.html import page_files
from graphfmri.report.map_files import image_files
from graphfmri.report.tables.table_formats import Tables, file_name
from graphfmri.report.text.methods_text import citations, methods_paragraph

_MOST_IN_FULL, _MOST_OVERVIEW_ROWS = 6, 40


def explain_files(text: ExplainText, tables: Tables) -> dict[str, bytes]:
    found, analysis = text.found, text.found.analysis
    with house_style():
        sections = [*_map_sections(text), Section("Lesions", []).draw(_lesion_exhibits(found))]
        methods = f"{methods_paragraph(analysis, validated=bool(found.lesions))} {text.methods()}"
        sections.append(Section("Data quality", [], anonymous_notes(analysis.plan)))
        tables = replace(tables, lead=tables.lead[1:])
        files = page_files(
            analysis,
            text.finding(),
            tables,
            sections,
            methods,
            sorted([*citations(analysis), *text.citations()]),
        )
    if not text.of_edges:
        tests, domain = found.tests, found.arm.places
        t = np.nan_to_num(tests.effects.t).reshape(-1, len(domain))
        survivors = tests.effects.p_familywise.reshape(t.shape) <= SIGNIFICANT
        names = [
            f"{c} {layer}".strip() for c in tests.contrasts.classes for layer in tests.layout.layers
        ]
        files |= image_files("maps/t", t, names, domain)
        files |= image_files("maps/t_corrected", t * survivors, names, domain)
    return files


def _map_sections(text: ExplainText) -> Iterator[Section]:
    """An overview by network, then in full the classes and layers with the most to show."""
    tests, domain = text.found.tests, text.found.arm.places
    effects = tests.effects
    strongest = np.nan_to_num(np.abs(effects.t)).max(axis=2)
    ranked = [
        np.unravel_index(at, strongest.shape)
        for at in np.argsort(-strongest, axis=None, kind="stable")
    ]
    maps = {
        at: _brain_map(text, int(at[0]), int(at[1])) for at in sorted(ranked[:_MOST_OVERVIEW_ROWS])
    }
    if len(domain.network_names) > 1 and (len(maps) > 1 or not text.of_edges):
        rows = dict(maps.values())
        one = len(tests.contrasts.classes) == 1
        subject = (
            f"Positive t: the feature {text.direction(tests.contrasts.classes[0])}."
            if one
            else "Each class against the others."
        )
        section = Section("Overview", [])
        with at_no_cost("The overview", section.paragraphs):
            section.exhibits.append(overview(rows, "effects", subject))
        yield section
    with_findings = [at for at in ranked if at in maps and _has_findings(maps[at][1])]
    for at in sorted(with_findings[:_MOST_IN_FULL]) or ranked[:1]:
        label, found = maps[at]
        name = (
            file_name(f"effects_{at[0] + 1}_{at[1] + 1}_{label}") if len(ranked) > 1 else "effects"
        )
        nothing = (
            []
            if with_findings
            else ["Nothing here survives correction: noise looks like this too."]
        )
        title = label if len(ranked) > 1 else "Effects"
        yield Section(title, [], nothing).draw(map_exhibits(found, name))
    if len(with_findings) > _MOST_IN_FULL:
        more = (
            f"Only the {_MOST_IN_FULL} strongest are drawn in full; `explain.classes` chooses "
            "classes. All are in effects.csv."
        )
        yield Section("The others", [], [more])


def _has_findings(found: BrainMap) -> bool:
    return bool(found.highlights.any() or np.any(found.pair_survivors))


def _brain_map(text: ExplainText, contrast: int, layer: int) -> tuple[str, BrainMap]:
    tests, domain, at = text.found.tests, text.found.arm.places, (contrast, layer)
    effects, one_layer = tests.effects, replace(tests.layout, layers=[""])
    in_sets = np.append(1, effects.component_p)[effects.component[at]] <= SIGNIFICANT
    t, survivors, in_sets = (
        one_layer.locate(1.0 * values)[0]
        for values in (effects.t[at], effects.p_familywise[at] <= SIGNIFICANT, in_sets)
    )
    pairs = np.zeros((len(domain.network_names),) * 2, bool)
    pairs[*effects.pairs.T] = effects.pair_p[at] <= SIGNIFICANT
    if text.of_edges:
        np.fill_diagonal(t, np.nan)
    name, layers = tests.contrasts.classes[contrast], tests.layout.layers
    parts = [text.labels.of_class(name)] if len(tests.contrasts.classes) > 1 else []
    parts += [layers[layer]] if len(layers) > 1 else []
    subject = (
        f"Positive t: the {text.noun}{f' ({layers[layer]})' * (len(layers) > 1)} "
        f"{text.direction(name)}."
    )
    marks = survivors > 0, in_sets > 0, (pairs | pairs.T) if text.of_edges else np.diag(pairs)
    return ", ".join(parts) or "t", BrainMap(domain, t, "t", subject, *marks)


def _lesion_exhibits(found: Explanation) -> Iterator[Exhibit]:
    summary = found.analysis.summary
    (whole,), metric = summary.variants, summary.headline
    if not (found.lesions and beats_chance(whole, summary)):
        return
    key, unit, names = ("cv", metric.name), unit_of(metric), list(found.lesions)
    figure, axes = forest(
        names, np.full((len(names), 3), np.nan), [GREY] * len(names), axis_label(metric)
    )
    figure.set_figheight(0.8 + 0.22 * len(names))
    for kind, shade, offset in (("alone", BLUE, -0.17), ("without", ORANGE, 0.17)):
        own = {n: e[kind].scores[key] for n, e in enumerate(found.lesions.values()) if kind in e}
        values, low, high = (
            unit * np.array([(s.value, *s.interval) for s in own.values()]).reshape(-1, 3).T
        )
        places = np.array(list(own)) + offset
        axes.hlines(places, low, high, shade, linewidth=1)
        axes.scatter(
            values, places, 10, shade, zorder=3, label="Alone" if kind == "alone" else "Without it"
        )
    axes.axvline(unit * whole.scores[key].value, color="black", linewidth=0.7, label="All networks")
    chance = chance_level(whole, metric, summary.controls[0])
    axes.axvline(unit * chance, color=GREY, linestyle="--", linewidth=0.7)
    figure.legend(loc="outside upper center", ncols=3, handlelength=1, columnspacing=1)
    caption = "Cross-validated scores with 95% intervals. The dashed line is chance."
    yield Exhibit("lesions", "Each network alone, and without it", caption, figure)
