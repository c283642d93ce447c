"""`report.html`: one page that needs nothing else, and its figures as files."""

from base64 import b64encode
from dataclasses import replace

from jinja2 import Environment, PackageLoader, StrictUndefined

from graphfmri.config.document import to_yaml
from graphfmri.plan.plan import Analysis
from graphfmri.report.anonymous import anonymous_config, anonymous_notes
from graphfmri.report.figures.drawing import (
    NOT_DRAWN,
    Exhibit,
    Section,
    house_style,
    render,
    surviving_failure,
)
from graphfmri.report.figures.fonts import NO_FONT, choose_fonts
from graphfmri.report.figures.graph_figures import add_graph
from graphfmri.report.figures.kernel_figures import filter_exhibits, kernel_score_exhibits
from graphfmri.report.figures.null_figures import null_exhibits
from graphfmri.report.figures.pattern_figures import add_patterns
from graphfmri.report.figures.prediction_figures import prediction_exhibits
from graphfmri.report.figures.quality_figures import quality_exhibits
from graphfmri.report.figures.score_figures import curve_exhibits, score_exhibits, site_exhibits
from graphfmri.report.tables.table_formats import Tables
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.methods_text import Methods, methods_of
from graphfmri.runtime.executor import Executor


def report_files(analysis: Analysis, tables: Tables, executor: Executor) -> dict[str, bytes]:
    """Return a run's `report.html`, `figures/` and `maps/`, by their names in the result folder."""
    summary = analysis.summary
    labels = Labels(analysis.plan)
    with house_style():
        scores = Section("Is it real?")
        scores.draw(
            score_exhibits(summary, labels),
            null_exhibits(summary, labels),
            kernel_score_exhibits(summary, labels),
            curve_exhibits(analysis),
        )

        predictions = Section("Predictions")
        predictions.draw(prediction_exhibits(summary, labels), site_exhibits(summary, labels))

        patterns = Section("What the model found")
        pattern_files: dict[str, bytes] = {}
        with surviving_failure("The model's map", patterns.paragraphs):
            pattern_files = add_patterns(patterns, analysis, executor)

        graph = Section("The graph")
        graph_files: dict[str, bytes] = {}
        with surviving_failure("The graph", graph.paragraphs):
            graph_files = add_graph(graph, analysis, executor.cache)
        graph.draw(filter_exhibits(summary, labels))

        data_quality = Section("Data quality", paragraphs=anonymous_notes(analysis.plan))
        data_quality.draw(quality_exhibits(summary, labels))

        page_and_figures = page_files(
            analysis,
            opening=" ".join(tables.finding),
            tables=tables,
            sections=[scores, predictions, patterns, graph, data_quality],
            methods=methods_of(analysis, with_maps=bool(pattern_files)),
        )
    return pattern_files | graph_files | page_and_figures


def page_files(
    analysis: Analysis,
    opening: str,
    tables: Tables,
    sections: list[Section],
    methods: Methods,
) -> dict[str, bytes]:
    """Return the page, and each figure as PNG and SVG, by their names in the result folder."""
    files: dict[str, bytes] = {}
    for section in sections:
        files |= _render_section(section)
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
        image=lambda exhibit: b64encode(files[_figure_path(exhibit, "png")]).decode(),
        methods=methods,
        config=to_yaml(anonymous_config(analysis.plan.config.resolved)),
    )
    return {**files, "report.html": page.encode()}


def has_all_figures(files: dict[str, bytes]) -> bool:
    """Return whether the page among these files tells of no failed figure and no missing font."""
    return not any(words.encode() in files["report.html"] for words in (NOT_DRAWN, NO_FONT))


def _render_section(section: Section) -> dict[str, bytes]:
    """Return the files of its figures. One that fails leaves the section, with a sentence."""
    files = {}
    rendered = []
    for exhibit in section.exhibits:
        with surviving_failure(f"The figure '{exhibit.title}'", section.paragraphs):
            remark_on_fonts = choose_fonts(exhibit.figure)
            for extension, content in render(exhibit.figure).items():
                files[_figure_path(exhibit, extension)] = content
            rendered.append(replace(exhibit, caption=exhibit.caption + remark_on_fonts))
    section.exhibits[:] = rendered
    return files


def _figure_path(exhibit: Exhibit, extension: str) -> str:
    return f"figures/{exhibit.name}.{extension}"
