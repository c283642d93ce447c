"""The look that all figures share, and their files."""

import io
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from graphfmri.arrays import Array
from graphfmri.report.tables.table_formats import one_line

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"
WIDTH = 3.5  # inches: one column of a journal
PALETTE = (
    *(BLUE, ORANGE, "#009e73", "#cc79a7", "#e6b400", "#56b4e9", "#7b3294", "#222222", "#8c510a"),
    *("#a6d854", "#e7298a", "#999999", "#01665e", "#fdb863", "#b2abd2", "#b2182b", "#80cdc1"),
)


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A figure with its caption."""

    name: str
    title: str
    caption: str
    figure: Figure


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    exhibits: list[Exhibit]
    paragraphs: list[str] = field(default_factory=list)

    def draw(self, *sources: Iterable[Exhibit]) -> "Section":
        """Add the exhibits of some generators, as far as they can be drawn. Returns the section."""
        for exhibits in sources:
            with at_no_cost(f"A figure of '{self.title}'", self.paragraphs):
                self.exhibits.extend(exhibits)
        return self


@contextmanager
def at_no_cost(what: str, paragraphs: list[str] | None = None) -> Iterator[None]:
    """Tell of a failure to draw, in the terminal and in the `paragraphs`, and go on.

    The scores may have taken hours, and no figure is worth losing them.
    """
    try:
        yield
    except Exception as error:  # Matplotlib and nilearn raise errors of many kinds
        sentence = f"{what} could not be drawn"
        print(one_line(f"{sentence} ({type(error).__name__}: {error})."), file=sys.stderr)
        if paragraphs is not None:
            paragraphs.append(f"{sentence}. The tables are not affected.")


@contextmanager
def house_style() -> Iterator[None]:
    style = {
        "font.size": 7,
        "axes.titlesize": 7.5,
        "axes.linewidth": 0.6,
        "xtick.major.width": 0.6,
        "ytick.major.width": 0.6,
        "svg.hashsalt": "graphfmri",  # or else its ids are random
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


def wrapped(text: str, width: int = 24) -> str:
    """On at most three lines."""
    return "\n".join(textwrap.wrap(short(text, 3 * width - 6), width))


def bin_edges(values: Array, count: int) -> Array:
    """The edges of a histogram's bins, also for values that are equal but for rounding."""
    low, high = values.min(), values.max()
    size = max(abs(low), abs(high)) or 1
    margin = 0.01 * size if high - low <= 1e-9 * size else 0
    return np.linspace(low - margin, high + margin, count + 1)


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def render(figure: Figure) -> dict[str, bytes]:
    """The figure by file extension."""
    png, svg = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=300, pil_kwargs={"compress_level": 3})
    figure.set_layout_engine(None)  # the layout is done, and is most of the cost
    figure.savefig(svg, format="svg", dpi=300, metadata={"Date": None})
    return {"png": png.getvalue(), "svg": svg.getvalue()}
