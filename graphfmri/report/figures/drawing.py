"""The look that all figures share, and their files."""

import io
import logging
import math
import sys
import textwrap
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from graphfmri.arrays import Array
from graphfmri.report.tables.table_formats import one_line

WIDTH = 3.5  # inches: one column of a journal
BLUE = "#0072b2"
ORANGE = "#d55e00"
GREY = "#777777"
LIGHT_GREY = "#c4c4c4"
PURPLE = "#7b3294"
PALETTE = (
    BLUE,
    ORANGE,
    "#009e73",
    "#cc79a7",
    "#e6b400",
    "#56b4e9",
    PURPLE,
    "#222222",
    "#8c510a",
    "#a6d854",
    "#e7298a",
    "#999999",
    "#01665e",
    "#fdb863",
    "#b2abd2",
    "#b2182b",
    "#80cdc1",
)
"""For curves and networks: enough for Yeo's 17."""
BLUE_TO_RED = matplotlib.colormaps["RdBu_r"].with_extremes(bad="white")
"""For signed maps. NaN is white."""
REFERENCE_LINE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 0.7}
"""The style of a line at chance, or at no difference."""
NOT_DRAWN = "could not be drawn"
"""What the page says of a figure that failed."""
_DOTS_PER_INCH = 300  # what journals ask for

# The parts of a legend, in inches.
_LETTER_WIDTH = 0.052
_KEY_WIDTH = 0.3  # a line or a patch, and the gaps around it
_LEGEND_ROW_HEIGHT = 0.135

Box = tuple[float, float, float, float]
"""Left, bottom, width and height, as shares of the figure."""


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A figure with its caption."""

    name: str
    """The stem of its files in `figures/`."""
    title: str
    caption: str
    figure: Figure


@dataclass(frozen=True, eq=False)
class Section:
    """A part of the report: a heading, paragraphs and then figures. An empty one is not shown."""

    title: str
    exhibits: list[Exhibit] = field(default_factory=list)
    paragraphs: list[str] = field(default_factory=list)

    def draw(self, *sources: Iterable[Exhibit]) -> "Section":
        """Add each generator's exhibits, up to its first failure, and return the section."""
        for exhibits in sources:
            with surviving_failure(f"A figure of '{self.title}'", self.paragraphs):
                self.exhibits.extend(exhibits)
        return self


@contextmanager
def surviving_failure(what: str, paragraphs: list[str]) -> Iterator[None]:
    """Tell of a failure to draw, in the terminal and in the `paragraphs`, and go on.

    The scores may have taken hours, and no figure is worth losing them.
    """
    try:
        yield
    except Exception as error:  # Matplotlib and nilearn raise errors of many kinds
        sentence = f"{what} {NOT_DRAWN}"
        print(one_line(f"{sentence} ({type(error).__name__}: {error})."), file=sys.stderr)
        paragraphs.append(f"{sentence}. The tables are not affected.")


@contextmanager
def house_style() -> Iterator[None]:
    """Set Matplotlib's defaults within the block. Figures must be made and rendered inside it."""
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
    # A user's own settings are left out, so that the same results give the same files.
    with matplotlib.style.context(style, after_reset=True), _quiet_about_fonts():
        yield


@contextmanager
def _quiet_about_fonts() -> Iterator[None]:
    """Keep Matplotlib from warning of each missing letter, and of each fallback font's weight."""
    logger = logging.getLogger("matplotlib.font_manager")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # `choose_fonts` tells of it
            yield
    finally:
        logger.setLevel(level)


def canvas(height: float, width: float = WIDTH) -> Figure:
    """Return an empty figure of this size in inches, which makes room for its own labels."""
    return Figure((width, height), layout="constrained")


def add_legend(figure: Figure, keys: dict[str, Artist] | None = None) -> None:
    """Put a legend above a `canvas`, in as many columns as fit, and make the figure taller for it.

    It has each label that was given to an artist, once, and then any further `keys`.
    """
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    entries |= keys or {}
    widths = [_KEY_WIDTH + _LETTER_WIDTH * _width_in_letters(label) for label in entries]

    def fits(n_columns: int) -> bool:
        columns = np.array_split(widths, n_columns)  # as Matplotlib fills them
        return sum(column.max() for column in columns) <= figure.get_figwidth()

    n_columns = max(filter(fits, range(1, len(widths) + 1)), default=1)
    n_rows = math.ceil(len(widths) / n_columns)
    figure.set_figheight(figure.get_figheight() + 0.08 + _LEGEND_ROW_HEIGHT * n_rows)
    figure.legend(
        entries.values(),
        entries.keys(),
        loc="outside upper center",
        ncols=math.ceil(len(widths) / n_rows),
        fontsize=6.5,
        handlelength=1.5,
        handletextpad=0.5,
        columnspacing=1,
    )


def _width_in_letters(text: str) -> int:
    """Return the text's length, with a Chinese, Japanese or Korean letter counted twice."""
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in text)


def short(text: object, most: int = 72) -> str:
    """Return the text on one line of at most `most` characters.

    The middle is cut out, since long names often differ only at their ends.
    """
    line = one_line(str(text))
    if len(line) <= most:
        return line
    n_first = most // 2
    n_last = n_first - 1  # the ellipsis takes one
    return f"{line[:n_first]}…{line[-n_last:]}"


def wrapped(text: str, width: int = 24) -> str:
    """Return the text in lines of at most `width` characters, shortened to about three of them."""
    most = 3 * width - 6  # breaking between words leaves some of each line unused
    return "\n".join(textwrap.wrap(short(text, most), width))


def bin_edges(values: Array, count: int) -> Array:
    """Return (count + 1,) edges of equal bins, also for values that are equal but for rounding."""
    low = values.min()
    high = values.max()
    magnitude = max(abs(low), abs(high)) or 1
    all_equal = high - low <= 1e-9 * magnitude
    margin = 0.01 * magnitude if all_equal else 0
    return np.linspace(low - margin, high + margin, count + 1)


def colour(index: int) -> str:
    """Return a colour of the palette, which starts again after its last."""
    return PALETTE[index % len(PALETTE)]


def centred_on(centre: float, values: Array, quantile: float = 1) -> CenteredNorm:
    """Return a symmetric colour scale that reaches this quantile of the distances from `centre`."""
    distances = np.abs(values[np.isfinite(values)] - centre)
    reach = np.quantile(distances, quantile) if len(distances) else 0
    return CenteredNorm(vcenter=centre, halfrange=reach or 1)


def render(figure: Figure) -> dict[str, bytes]:
    """Return the figure's PNG and SVG files, by extension. They are the same on every run."""
    # The layout is most of the cost. `savefig` would redo it for each file, and draw twice.
    layout = figure.get_layout_engine()
    if layout:
        FigureCanvasAgg(figure)  # which keeps the sizes of texts, once measured
        figure.set_dpi(_DOTS_PER_INCH)
        layout.execute(figure)
        figure.set_layout_engine(None)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DOTS_PER_INCH, pil_kwargs={"compress_level": 3})
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=_DOTS_PER_INCH, metadata={"Date": None})
    return {"png": png.getvalue(), "svg": svg.getvalue()}
