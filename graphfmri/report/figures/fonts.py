"""Labels in any script: Matplotlib's own font first, and then whichever installed one has them."""

import contextlib
import unicodedata
from functools import cache

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, findfont, findSystemFonts, fontManager, get_font
from matplotlib.text import Text

from graphfmri.errors import list_with_dots

NO_FONT = "No installed font has"
"""What a caption says before the letters that are missing from its figure."""
_USUAL_FAMILY = "DejaVu Sans"
"""It comes with Matplotlib, and has Latin, Greek, Cyrillic, Hebrew and Arabic."""
_PLACEHOLDER_FAMILIES = ("Last Resort", "LastResort", ".LastResort", "Adobe Blank")
"""These claim every letter, and draw a box or nothing for it."""
_FIRST_VERSION_THAT_JOINS_LETTERS = (3, 11)
_MOST_LETTERS_NAMED = 8


def choose_fonts(figure: Figure) -> str:
    """Give the figure's texts the fonts that they need.

    Return a space and a remark for its caption if they still cannot be drawn well, or else nothing.
    """
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    letters = {letter for text in texts for letter in text.get_text() if letter.isprintable()}
    missing = letters - _letters_in(findfont(_USUAL_FAMILY), letters)
    if missing:
        families, missing = _fallback_families(frozenset(missing))
        for text in texts:
            text.set_fontfamily([*text.get_fontfamily(), *families])
    if missing:
        return (
            f" {NO_FONT} {list_with_dots(sorted(missing), _MOST_LETTERS_NAMED)}, so the picture "
            "shows boxes in their place. Install a font for that script, such as one of the Noto "
            "family, or give other `labels`, and run again."
        )
    joins_letters = matplotlib.__version_info__[:2] >= _FIRST_VERSION_THAT_JOINS_LETTERS
    if not joins_letters and any(_is_joined_or_reordered(letter) for letter in letters):
        return (
            " Some labels need Matplotlib 3.11 or later to have their letters joined and ordered."
        )
    return ""


@cache
def _fallback_families(letters: frozenset[str]) -> tuple[list[str], set[str]]:
    """Return a few installed families that have these letters, and the letters that none has."""
    _register_new_fonts()
    coverage = {}
    for font in sorted(fontManager.ttflist, key=_distance_from_regular):
        is_usable = font.style == "normal" and not font.name.startswith(_PLACEHOLDER_FAMILIES)
        if is_usable and font.name not in coverage:
            with contextlib.suppress(OSError, RuntimeError):  # it was deleted, or is damaged
                coverage[font.name] = _letters_in(font.fname, letters)

    families = []
    missing = set(letters)
    for family in sorted(coverage, key=lambda name: (-len(coverage[name]), name)):
        if coverage[family] & missing:
            families.append(family)
            missing -= coverage[family]
    return families, missing


def _distance_from_regular(font: FontEntry) -> float:
    """Return 0 for a family's regular face, which is the one drawn. Others may lack letters."""
    by_weight = fontManager.score_weight("normal", font.weight)
    return by_weight + fontManager.score_stretch("normal", font.stretch)


@cache
def _register_new_fonts() -> None:
    """Tell Matplotlib of the fonts that were installed after it made its list, which it keeps."""
    known = {font.fname for font in fontManager.ttflist}
    for path in sorted(set(findSystemFonts()) - known):
        with contextlib.suppress(OSError, RuntimeError, ValueError):  # such as a font of bitmaps
            fontManager.addfont(path)


def _letters_in(path: str, letters: frozenset[str] | set[str]) -> set[str]:
    """Return those of the letters that the font in this file has."""
    font = get_font(path)
    return {letter for letter in letters if font.get_char_index(ord(letter))}


def _is_joined_or_reordered(letter: str) -> bool:
    """True of Arabic and Hebrew, and of the vowel signs of Hindi; not of Greek or Chinese."""
    return unicodedata.bidirectional(letter) in ("R", "AL") or unicodedata.category(letter) == "Mc"
