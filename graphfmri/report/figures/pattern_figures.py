"""What the best linear variants rely on, where they beat chance."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import counted
from graphfmri.inference.chance import verdict
from graphfmri.inference.entry import Entry
from graphfmri.inference.relevance import Relevance, relevance
from graphfmri.inference.summary import Summary
from graphfmri.plan.plan import Analysis
from graphfmri.report.figures.brain_map import BrainMap
from graphfmri.report.figures.captions import ON_SPLIT, why_this_variant
from graphfmri.report.figures.drawing import Exhibit, Section
from graphfmri.report.figures.map_figures import map_exhibits
from graphfmri.report.figures.matrix_figures import overview
from graphfmri.report.map_files import map_frame, map_images
from graphfmri.report.tables.csv_format import as_csv
from graphfmri.report.text.display_names import Labels, output_meanings
from graphfmri.runtime.executor import Executor

_MOST_MAPS = 2  # each refits several folds
_MOST_OVERVIEW_ROWS = 40
_READING = (
    "A map shows the model's pattern: how strongly each feature goes with its predictions. That is "
    "a description and no test: `graphfmri explain` tests edges, regions and networks. A map's "
    "file also has the model's weights."
)


def add_patterns(section: Section, analysis: Analysis, executor: Executor) -> dict[str, bytes]:
    """Fill the section with the leading variants' patterns, and return the files of `maps/`."""
    summary = analysis.summary
    split = summary.reported_split
    labels = Labels(analysis.plan)
    files = {}
    for number, (entry, maps) in enumerate(_best_with_maps(analysis, executor), 1):
        name = f"map_{number}"
        files[f"maps/{name}.csv"] = as_csv(map_frame(maps))
        files |= map_images(maps, f"maps/{name}")
        paragraph = _describe_map(number, entry, maps, summary, labels)
        verdicts = [verdict(entry, summary, metric, split) for metric in summary.tested_metrics]
        if any(result.beats_chance for result in verdicts):
            section.draw(
                replace(exhibit, title=f"Map {number}: {exhibit.title.lower()}")
                for exhibit in _pattern_exhibits(maps, name, labels)
            )
        else:
            paragraph += (
                f" This variant cannot be told from chance {ON_SPLIT[split]}, so its map is not "
                "drawn: noise gives a pattern too."
            )
        section.paragraphs.append(paragraph)
    if section.exhibits:
        section.paragraphs.insert(0, _READING)
    if not files:
        section.paragraphs.append("Maps need a linear model on edges, regions, voxels or modes.")
    return files


def _describe_map(
    number: int, entry: Entry, maps: Relevance, summary: Summary, labels: Labels
) -> str:
    """Return the sentences that tell a map's file, its variant, and why that one has a map."""
    text = (
        f"Map {number}, in maps/map_{number}.csv, is of '{labels.variant(entry.name)}' (in the CSV "
        f"files, {entry.name}), from {counted(maps.n_folds, 'training set')} of the "
        "cross-validation."
    )
    if number > 1:
        return f"{text} It is the best linear variant with other features, for comparison."
    return text + why_this_variant(entry, summary, labels, having="a map")


def _best_with_maps(analysis: Analysis, executor: Executor) -> Iterator[tuple[Entry, Relevance]]:
    """Yield the best linear variants whose features have a place, one for each feature method."""
    mapped_methods: set[str] = set()
    for entry in analysis.summary.contenders:
        if len(mapped_methods) == _MOST_MAPS:
            return
        arm = entry.arm
        if arm is None or arm.features.method.method in mapped_methods:
            continue
        maps = relevance(arm, entry.outcomes, executor)
        if maps:
            mapped_methods.add(arm.features.method.method)
            yield entry, maps


def _pattern_exhibits(maps: Relevance, name: str, labels: Labels) -> Iterator[Exhibit]:
    """Yield an overview of the outputs or layers, and then the strongest single map in full.

    With several outputs, the overview has a row for each, all in the strongest map's layer. With
    one output, it has a row for each layer.
    """
    arm = maps.arm
    variant = labels.variant(arm.name)
    layers = maps.layout.layers
    outputs = output_meanings(arm.model, labels.classes, labels.target)
    squares = maps.values["pattern"] ** 2
    strengths = squares.reshape(len(outputs), len(layers), -1).sum(axis=2)
    best_output, best_layer = divmod(int(strengths.argmax()), len(layers))
    in_layer = ""
    if len(layers) > 1:
        in_layer = f" in {layers[best_layer]}, the strongest of {len(layers)}"

    def brain_map(values: Array, output: int) -> BrainMap:
        subject = f"The pattern of '{variant}'{in_layer}. {_meaning_of_positive(outputs[output])}"
        if len(outputs) > 1:
            subject += f" That is the strongest of the model's {len(outputs)} patterns."
        return BrainMap(
            arm.places,
            _without_diagonal(values),
            quantity="pattern",
            subject=subject,
            positive=outputs[output],
        )

    rows = {}
    if len(outputs) > 1:
        # A class against all the others needs only its name. An SVM's pairs need both.
        row_names = [
            output.positive if output.against is None else meaning
            for output, meaning in zip(arm.model.outputs(labels.classes), outputs, strict=True)
        ]
        strongest_outputs = np.argsort(-strengths.max(axis=1))[:_MOST_OVERVIEW_ROWS]
        for output in np.sort(strongest_outputs):
            values = maps.located("pattern", output)[best_layer]
            rows[row_names[output]] = brain_map(values, output)
        strongest = rows[row_names[best_output]]
        overview_subject = (
            f"The pattern of '{variant}'{in_layer}. Where a row is positive, a higher feature "
            "speaks for that row's class."
        )
    else:
        for layer, values in enumerate(maps.located("pattern")):
            rows[layers[layer]] = brain_map(values, output=0)
        strongest = rows[layers[best_layer]]
        overview_subject = f"The pattern of '{variant}'. {_meaning_of_positive(outputs[0])}"

    # A single map of edges needs no overview, since its own figures have one by network.
    if len(arm.places.network_names) > 1 and (len(rows) > 1 or not strongest.of_edges):
        yield overview(rows, name, overview_subject)
    yield from map_exhibits(strongest, name)


def _meaning_of_positive(output: str) -> str:
    return f"Where it is positive, a higher feature speaks for {output}."


def _without_diagonal(values: Array) -> Array:
    """Return a map with NaN on its diagonal, which is no edge. A map of nodes stays as it is."""
    if values.ndim == 1:
        return values
    return np.where(np.eye(len(values), dtype=bool), np.nan, values)
