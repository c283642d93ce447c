"""The look that all figures share, and their files."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib
from matplotlib.figure import Figure

from graphfmri.report.formats import Table, one_line

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"
WIDTH = 7.2  # inches: a journal's full page


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A figure with its caption, and perhaps a table under it."""

    name: str
    title: str
    caption: str
    figure: Figure
    table: Table | None = None


@contextmanager
def house_style() -> Iterator[None]:
    style = {
        "font.size": 8,
        "axes.titlesize": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "text.parse_math": False,  # a label may hold dollar signs
        "svg.fonttype": "none",  # text stays editable
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def canvas(height: float, width: float = WIDTH) -> Figure:
    return Figure((width, height), layout="constrained")


def short(text: object, most: int = 72) -> str:
    line = one_line(str(text))
    return line if len(line) <= most else f"{line[: most // 2]}…{line[-(most // 2 - 1) :]}"


def render(figure: Figure) -> dict[str, bytes]:
    """The figure by file extension."""
    png, svg = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=200, pil_kwargs={"compress_level": 3})
    figure.set_layout_engine(None)  # the layout is done, and is most of the cost
    figure.savefig(svg, format="svg", dpi=300, metadata={"Date": None})
    return {"png": png.getvalue(), "svg": svg.getvalue()}
