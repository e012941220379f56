"""The colours, names and fonts that all pictures share."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, findfont, fontManager, get_font

from torchspot.io.atomic import atomic_path

USUAL_FONT = "DejaVu Sans"

BLUE = "#0072b2"
# Errors take the warm colours, so that they stand out.
COLOURS = {
    "true, matched": "#9aa5b1",
    "true, missed": "#e69f00",
    "detected, matched": BLUE,
    "detected, false": "#d5281b",
}


def curve_name(label: str, actor: str | None) -> str:
    """Name a label's curve or event for the reader."""
    return label if actor is None else f"{label} ({actor})"


def verbatim(*texts: str) -> dict[str, Any]:
    """Return the text properties with which matplotlib shows a user's words as they are."""
    return {"parse_math": False, "family": [*rcParams["font.family"], font_for(texts).name]}


def save_figure(figure: Figure, path: Path, dpi: int = 100) -> None:
    """Write a figure whole, in the format of the path's ending."""
    with atomic_path(path) as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The boxes in the picture say it.
        figure.savefig(temporary, dpi=dpi)


def font_for(texts: Iterable[str]) -> FontEntry:
    """Return the usual font if it has every character, else the installed one that has most."""
    codes = {ord(character) for text in texts for character in text}

    def lacking(font: FontEntry) -> int:
        glyphs = get_font(font.fname)
        return sum(not glyphs.get_char_index(code) for code in codes)

    usual = FontEntry(findfont(USUAL_FONT), name=USUAL_FONT)
    installed = (
        font
        for font in fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400)
        and not font.name.startswith("Last Resort")  # It has a box for every character.
        and Path(font.fname).exists()  # The list is a cache.
    )
    return min([usual, *installed], key=lacking) if lacking(usual) else usual
