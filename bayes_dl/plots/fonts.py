"""A font from the system for names that matplotlib's own cannot draw, such as Chinese, Japanese or Korean.

The font is given to each label by its file. So matplotlib's settings and its list of fonts stay as they are,
and a font that was installed after matplotlib made that list is found too.
"""

from functools import cache

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.ft2font import FT2Font, StyleFlags
from matplotlib.text import Text

# Plain sans-serif faces, which match the other labels: those of Linux, macOS and Windows.
PREFERRED = ("Noto Sans", "Hiragino Sans", "Apple SD Gothic", "Microsoft YaHei", "Malgun Gothic", "Yu Gothic")
# This has a box for every character, and so would seem to cover any name.
PLACEHOLDER = "lastresort"


def cover_scripts(artist: Artist) -> None:
    """Change the font of each label that the present one cannot draw, if the system has one that can."""
    for text in artist.findobj(Text):
        if text.get_text().isascii():
            continue
        characters = frozenset("".join(text.get_text().split()))
        own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        lacking = frozenset(c for c in characters if not own.get_char_index(ord(c)))
        path = _font_for(lacking, characters) if lacking else None
        if path:
            text.get_fontproperties().set_file(path)


@cache
def _font_for(lacking: frozenset[str], characters: frozenset[str]) -> str | None:
    """Of the fonts with any of the lacking characters, find the one that draws most of the whole label."""
    covered = {}
    for path in _system_fonts():
        font = FT2Font(path)
        found = {c for c in characters if font.get_char_index(ord(c))}
        if lacking & found:
            covered[path] = len(found)
        if found == characters:
            return path
    return max(covered, key=covered.__getitem__, default=None)


@cache
def _system_fonts() -> list[str]:
    """List the files of the system's fonts, the most suitable first."""
    order = {}
    for path in font_manager.findSystemFonts():
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):  # unreadable, or a format that matplotlib cannot draw
            continue
        if font.scalable and PLACEHOLDER not in font.family_name.lower().replace(" ", ""):
            styled = font.style_flags != StyleFlags.NORMAL
            unusual = font.style_name not in ("Regular", "Book", "W3")
            order[path] = (styled, not font.family_name.startswith(PREFERRED), unusual, path)
    return sorted(order, key=order.__getitem__)
