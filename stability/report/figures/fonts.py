"""Fonts for names in scripts that Matplotlib's own font lacks, such as Chinese."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import matplotlib
from matplotlib import font_manager

from stability.errors import listing


def families_for(texts: Iterable[str]) -> list[str]:
    """The font families in force, and then installed ones for any characters that those lack."""
    families = list(matplotlib.rcParams["font.family"])
    missing = {character for text in texts for character in text if character.isprintable()}
    for family in families:
        found = font_manager.findfont(font_manager.FontProperties(family=[family]))
        missing -= _drawn_by(found, missing)
    for file in _installed() if missing else ():
        # Matplotlib cannot open some fonts, such as those of coloured emoji.
        with suppress(RuntimeError, OSError):
            if drawn := _drawn_by(file, missing):
                font_manager.fontManager.addfont(file)
                families.append(font_manager.get_font(file).family_name)
                if not (missing := missing - drawn):
                    break
    if missing:
        warnings.warn(
            f"No installed font has {listing(sorted(missing), 5)}, so PDF and PNG figures show "
            "boxes there. Install a font for that script, such as one of the Noto family, and "
            "draw them again. The web page and SVG files are not affected.",
            stacklevel=2,
        )
    return families


def _drawn_by(file: str, characters: set[str]) -> set[str]:
    font = font_manager.get_font(file)
    # A last-resort font has a box for every character.
    if font.family_name.replace(" ", "").lstrip(".").startswith("LastResort"):
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}


@cache
def _installed() -> list[str]:
    """Matplotlib's own list is cached on disk, and would miss a font that was just installed."""
    return sorted(font_manager.findSystemFonts())
