"""Text in a figure: as it was typed, and cut to fit."""

import functools
import textwrap
from collections.abc import Iterable

from matplotlib import font_manager
from matplotlib.textpath import text_to_path

POINTS = 8


@functools.cache
def _font() -> font_manager.FontProperties:
    return font_manager.FontProperties(family=["DejaVu Sans"], size=POINTS)


def literal(text: str, width: int = 40, lines: int = 1) -> str:
    """Return the user's text so that it is drawn as typed, within `lines` lines of `width`.

    Longer text loses its middle, since labels often differ only at the end. A character that
    the font lacks is written as its code point.
    """
    font = font_manager.get_font(font_manager.findfont(_font()))
    text = "".join(x if font.get_char_index(ord(x)) else f"[U+{ord(x):04X}]" for x in text)
    text = text.replace(" = ", "\xa0=\xa0")  # "n = 20" stays on one line
    wrapped, keep = textwrap.wrap(text, width), width * lines // 2
    while len(wrapped) > lines:
        keep -= 1
        wrapped = textwrap.wrap(f"{text[:keep]}…{text[-keep:]}", width)
    return "\n".join(wrapped).replace("$", r"\$")


def inches_of(texts: Iterable[str]) -> float:
    """Return the width of the widest text."""
    measure = text_to_path.get_text_width_height_descent
    return max(measure(text, _font(), ismath=False)[0] for text in texts) / 72
