"""`report.html`: one page that needs nothing else, and its figures and maps as files."""

from base64 import b64encode
from collections.abc import Iterator

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from graphfmri.config.document import to_yaml
from graphfmri.inference.relevance import Relevance, relevance
from graphfmri.planning.plan import Analysis
from graphfmri.report.brain_figures import relevance_exhibit
from graphfmri.report.detail_figures import kernel_exhibits, prediction_exhibit, quality_exhibits
from graphfmri.report.drawing import Exhibit, house_style, render
from graphfmri.report.formats import Tables, as_csv, file_name
from graphfmri.report.map_files import map_frame, map_images
from graphfmri.report.methods_text import citations, methods_paragraph
from graphfmri.report.score_figures import score_exhibits
from graphfmri.runtime.executor import Executor

MOST_MAPS = 2


def report_files(
    analysis: Analysis, tables: Tables, quality: pd.DataFrame, executor: Executor
) -> dict[str, bytes]:
    summary, files = analysis.summary, {}
    best = summary.ranked[0]
    assert best.arm is not None
    with house_style():
        maps: list[Exhibit] = []
        for found in _leading_relevances(analysis, executor):
            name, frame = file_name(f"{len(maps) + 1}_{found.arm.name}"), map_frame(found)
            maps.append(relevance_exhibit(found, frame, f"map_{name}"))
            files[f"maps/{name}.csv"] = as_csv(frame).encode()
            if volume := found.arm.study.domain.volume:
                for kind, image in map_images(found, volume).items():
                    files[f"maps/{name}_{kind}.nii.gz"] = image
        sections = {
            "Is it real?": list(score_exhibits(summary, analysis.plan.config)),
            "Best variant": [prediction_exhibit(best, best.arm), *kernel_exhibits(summary.ranked)],
            "What the model found": maps,
            "Data quality": list(quality_exhibits(quality)),
        }
        for exhibit in (exhibit for exhibits in sections.values() for exhibit in exhibits):
            for extension, content in render(exhibit.figure).items():
                files[f"figures/{exhibit.name}.{extension}"] = content

    environment = Environment(
        loader=PackageLoader("graphfmri.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = environment.get_template("report.html.jinja").render(
        document=tables,
        sections=sections,
        image=lambda exhibit: b64encode(files[f"figures/{exhibit.name}.png"]).decode(),
        notes=analysis.plan.notes,
        n_left_out=int((quality["left_out"] != "").sum()),
        methods=methods_paragraph(analysis, bool(maps)),
        citations=citations(analysis, bool(maps)),
        config=to_yaml(analysis.plan.config.resolved),
    )
    return {**files, "report.html": page.encode()}


def _leading_relevances(analysis: Analysis, executor: Executor) -> Iterator[Relevance]:
    """The best linear variants whose features have a place in the brain, one for each method."""
    methods: set[str] = set()
    for entry in analysis.summary.ranked:
        arm = entry.arm
        if len(methods) == MOST_MAPS:
            return
        if arm is None or arm.features.method.method in methods:
            continue
        if found := relevance(arm, entry.outcomes, executor):
            methods.add(arm.features.method.method)
            yield found
