"""What the best linear variants rely on, where they beat chance."""

from collections.abc import Iterator

import numpy as np

from graphfmri.inference.chance import beats_chance
from graphfmri.inference.relevance import Relevance, relevance
from graphfmri.inference.summary import Entry
from graphfmri.plan.plan import Analysis
from graphfmri.report.figures.brain_figures import map_exhibits
from graphfmri.report.figures.brain_map import BrainMap
from graphfmri.report.figures.drawing import Exhibit, Section
from graphfmri.report.figures.matrix_figures import overview
from graphfmri.report.map_files import map_frame, map_images
from graphfmri.report.tables.table_formats import as_csv, file_name
from graphfmri.report.text.display_names import Labels
from graphfmri.runtime.executor import Executor

MOST_MAPS, _MOST_OVERVIEW_ROWS = 2, 40
_READING = (
    "A pattern shows how each feature goes with the model's decision. It is a description and no "
    "test: `graphfmri explain` tests edges, regions and networks. The values are in maps/, with "
    "the model's weights."
)


def add_patterns(section: Section, analysis: Analysis, executor: Executor) -> dict[str, bytes]:
    """Fill the section with the leading variants' patterns, and return the files of `maps/`."""
    labels = Labels(analysis.plan)
    files = {}
    for number, (entry, found) in enumerate(_leading(analysis, executor), 1):
        name = file_name(f"{number}_{entry.name}")
        files[f"maps/{name}.csv"] = as_csv(map_frame(found)).encode()
        files |= map_images(found, f"maps/{name}")
        if beats_chance(entry, analysis.summary):
            section.draw(_exhibits(found, f"map_{name}", labels))
        else:
            section.paragraphs.append(
                f"{labels.variant(entry.name)} cannot be told from chance, so its map is not "
                "drawn: noise gives a pattern too."
            )
    if section.exhibits:
        section.paragraphs.insert(0, _READING)
    if not files:
        section.paragraphs.append("Maps need a linear model on edges, regions, voxels or modes.")
    return files


def _leading(analysis: Analysis, executor: Executor) -> Iterator[tuple[Entry, Relevance]]:
    """The best linear variants whose features have a place in the brain, one for each method."""
    methods: set[str] = set()
    for entry in analysis.summary.contenders:
        arm = entry.arm
        if len(methods) == MOST_MAPS:
            return
        if arm is None or arm.features.method.method in methods:
            continue
        if found := relevance(arm, entry.outcomes, executor):
            methods.add(arm.features.method.method)
            yield entry, found


def _exhibits(found: Relevance, name: str, labels: Labels) -> Iterator[Exhibit]:
    """An overview of all classes, bands or scales, and the strongest of them in full."""
    arm, layers, maps = found.arm, found.layout.layers, {}
    outputs = arm.model.outputs(labels.classes) if labels.classes else [f"higher {labels.target}"]
    variant, domain = labels.variant(arm.name), arm.places
    strengths = (found.values["pattern"] ** 2).reshape(len(outputs), len(layers), -1).sum(axis=2)
    best = np.unravel_index(strengths.argmax(), strengths.shape)
    for output in np.sort(np.argsort(-strengths.max(axis=1))[:_MOST_OVERVIEW_ROWS]):
        for layer, values in enumerate(found.located("pattern", output)):
            if len(outputs) > 1 and layer != best[1]:
                continue
            if values.ndim == 2:
                values = np.where(np.eye(len(values), dtype=bool), np.nan, values)
            within = f" ({layers[layer]})" * (len(layers) > 1)
            subject = f"{variant}: the pattern{within}; positive speaks for {outputs[output]}."
            row = (
                outputs[output].removesuffix(" over the others")
                if len(outputs) > 1
                else layers[layer]
            )
            maps[row] = BrainMap(domain, values, "pattern", subject)
            if (output, layer) == best:
                strongest = maps[row]
    if len(domain.network_names) > 1 and (len(maps) > 1 or not strongest.of_edges):
        sign = f"; positive speaks for {outputs[0]}" * (len(outputs) == 1)
        yield overview(maps, name, f"{variant}: the pattern{sign}.")
    yield from map_exhibits(strongest, name)
