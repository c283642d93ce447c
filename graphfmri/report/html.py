"""`report.html`: one page that needs nothing else, and its figures as files."""

from base64 import b64encode

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from graphfmri.config.document import to_yaml
from graphfmri.planning.plan import Analysis
from graphfmri.report.figures.details import kernel_exhibits, prediction_exhibits, quality_exhibits
from graphfmri.report.figures.drawing import Section, house_style, render
from graphfmri.report.figures.graph_signals import graph_section
from graphfmri.report.figures.patterns import pattern_section
from graphfmri.report.figures.scores import curve_exhibits, score_exhibits, site_exhibits
from graphfmri.report.finding import finding
from graphfmri.report.formats import Tables
from graphfmri.report.labels import Labels
from graphfmri.report.methods_text import citations, methods_paragraph
from graphfmri.runtime.executor import Executor

_UNTOUCHED = "No sample was left out, cropped or censored, and no region was flat or missing."


def report_files(
    analysis: Analysis, tables: Tables, quality: pd.DataFrame, executor: Executor
) -> dict[str, bytes]:
    summary, labels = analysis.summary, Labels(analysis.plan)
    with house_style():
        patterns, maps = pattern_section(analysis, executor)
        graph, graph_files = graph_section(analysis, executor.cache)
        details = [*prediction_exhibits(summary.leader, labels), *site_exhibits(summary, labels)]
        sections = [
            Section("Is it real?", [*score_exhibits(summary, labels), *curve_exhibits(analysis)]),
            Section("Predictions", [*details, *kernel_exhibits(summary.ranked, labels)]),
            patterns,
            graph,
            Section(
                "Data quality", list(quality_exhibits(quality)), analysis.plan.notes or [_UNTOUCHED]
            ),
        ]
        texts = methods_paragraph(analysis, bool(maps)), citations(analysis, bool(maps))
        return (
            maps | graph_files | page_files(analysis, finding(analysis), tables, sections, *texts)
        )


def page_files(
    analysis: Analysis,
    opening: str,
    tables: Tables,
    sections: list[Section],
    methods: str,
    cited: list[str],
) -> dict[str, bytes]:
    files = {
        f"figures/{exhibit.name}.{extension}": content
        for section in sections
        for exhibit in section.exhibits
        for extension, content in render(exhibit.figure).items()
    }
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
        config=to_yaml(analysis.plan.config.resolved),
    )
    return {**files, "report.html": page.encode()}
