"""`report.html`: one page that needs nothing else, and its figures as files."""

from base64 import b64encode

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from graphfmri.config.document import to_yaml
from graphfmri.plan.plan import Analysis
from graphfmri.report.anonymous import anonymous_config, anonymous_notes
from graphfmri.report.figures.detail_figures import (
    kernel_exhibits,
    prediction_exhibits,
    quality_exhibits,
)
from graphfmri.report.figures.drawing import Section, at_no_cost, house_style, render
from graphfmri.report.figures.graph_figures import graph_section
from graphfmri.report.figures.pattern_figures import add_patterns
from graphfmri.report.figures.score_figures import curve_exhibits, score_exhibits, site_exhibits
from graphfmri.report.tables.table_formats import Tables
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.finding import finding
from graphfmri.report.text.methods_text import citations, methods_paragraph
from graphfmri.runtime.executor import Executor


def report_files(
    analysis: Analysis, tables: Tables, quality: pd.DataFrame, executor: Executor
) -> dict[str, bytes]:
    summary, labels = analysis.summary, Labels(analysis.plan)
    with house_style():
        scores = Section("Is it real?", [])
        scores.draw(score_exhibits(summary, labels), curve_exhibits(analysis))
        predictions = Section("Predictions", [])
        predictions.draw(
            prediction_exhibits(summary.leader, labels),
            site_exhibits(summary, labels),
            kernel_exhibits(summary.ranked, labels),
        )
        patterns = Section("What the model found", [])
        maps: dict[str, bytes] = {}
        with at_no_cost("The model's map", patterns.paragraphs):
            maps = add_patterns(patterns, analysis, executor)
        graph = Section("The graph", [])
        graph_files: dict[str, bytes] = {}
        with at_no_cost("The graph", graph.paragraphs):
            graph, graph_files = graph_section(analysis, executor.cache)
        data = Section("Data quality", [], anonymous_notes(analysis.plan))
        data.draw(quality_exhibits(quality))
        page = page_files(
            analysis,
            opening=finding(analysis),
            tables=tables,
            sections=[scores, predictions, patterns, graph, data],
            methods=methods_paragraph(analysis, with_maps=bool(maps)),
            cited=citations(analysis, with_maps=bool(maps)),
        )
    return maps | graph_files | page


def page_files(
    analysis: Analysis,
    opening: str,
    tables: Tables,
    sections: list[Section],
    methods: str,
    cited: list[str],
) -> dict[str, bytes]:
    """The page, and each figure as PNG and SVG, by their names in the result folder."""
    files: dict[str, bytes] = {}
    for section in sections:
        for exhibit in section.exhibits:
            with at_no_cost(f"The figure '{exhibit.title}'", section.paragraphs):
                rendered = render(exhibit.figure)
                files |= {f"figures/{exhibit.name}.{kind}": data for kind, data in rendered.items()}
        section.exhibits[:] = [e for e in section.exhibits if f"figures/{e.name}.png" in files]
    environment = Environment(
        loader=PackageLoader("graphfmri.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = environment.get_template("report.html.jinja").render(
        opening=opening,
        document=tables,
        sections=[section for section in sections if section.exhibits or section.paragraphs],
        image=lambda exhibit: b64encode(files[f"figures/{exhibit.name}.png"]).decode(),
        methods=methods,
        citations=cited,
        config=to_yaml(anonymous_config(analysis.plan.config.resolved)),
    )
    return {**files, "report.html": page.encode()}
