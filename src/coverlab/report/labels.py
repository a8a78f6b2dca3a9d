"""Text in a figure: as it was typed, cut to fit, and never printed over other text."""

import functools
import itertools
import math
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator

from coverlab.spec.names import MARK, as_mathtext, parts_of

POINTS = 8
_SPACE = 0.05  # inches between two ticks' labels
_UPRIGHT = 0.12  # the width of a rotated label, in inches


@functools.cache
def _font() -> font_manager.FontProperties:
    return font_manager.FontProperties(family=["DejaVu Sans"], size=POINTS)


def literal(text: str, width: int = 40, lines: int = 1) -> str:
    """Return the user's text so that it is drawn as typed, within `lines` lines of `width`.

    Longer text loses its middle, since labels often differ only at the end. A character that
    is missing from the font is written as its code point.
    """
    font, formulas, spelled = font_manager.get_font(font_manager.findfont(_font())), {}, ""
    for place, (part, is_formula) in enumerate(parts_of(text), 1):
        if is_formula:  # a placeholder character keeps the formula on one line
            formulas[ord(MARK) + place] = as_mathtext(part)
            spelled += chr(ord(MARK) + place)
        else:
            spelled += "".join(
                x if font.get_char_index(ord(x)) else f"[U+{ord(x):04X}]" for x in part
            )
    text = spelled.replace(" = ", "\xa0=\xa0")  # "n = 20" stays on one line
    wrapped, keep = textwrap.wrap(text, width), width * lines // 2
    settings = text.split(", ")  # a line for each reads better than a break inside one
    if 1 < len(wrapped) == len(settings) and max(map(len, settings)) <= width:
        wrapped = settings
    while len(wrapped) > lines:
        keep -= 1
        wrapped = textwrap.wrap(f"{text[:keep]}…{text[-keep:]}", width)
    return "\n".join(wrapped).replace("$", r"\$").translate(formulas)


def literals(texts: Iterable[str], width: int = 40, lines: int = 1) -> list[str]:
    """Like `literal` for several labels. Different labels stay different when shortened."""
    texts, by_shortened = list(texts), defaultdict(list)
    for text in dict.fromkeys(texts):
        by_shortened[literal(text, width, lines)].append(text)
    shown: dict[str, str] = {}
    for cut, some in by_shortened.items():
        cuts = [literal(x, width, lines) for x in _distinct_parts(some)] if some[1:] else [cut]
        shown |= zip(some, cuts, strict=True)
    counts = Counter(shown.values())
    for number, (text, cut) in enumerate(shown.items(), 1):
        if counts[cut] > 1:
            shown[text] = literal(f"{number}: {text}", width, lines)
    return [shown[text] for text in texts]


def _distinct_parts(texts: list[str]) -> list[str]:
    """Remove the words that all the texts start or end with, except for the first word."""
    words = [re.findall(rf"{MARK}[^{MARK}]*{MARK}|[^\W_]+(?:[=.]\w+)*|.", text) for text in texts]
    start = _common_prefix_length(words)
    end = _common_prefix_length([each[start:][::-1] for each in words])
    opening = "".join(words[0][:start]) if start < 3 else f"{words[0][0]}…"
    return [opening + "".join(x[start : len(x) - end]) + "…" * bool(end) for x in words]


def _common_prefix_length(lists: list[list[str]]) -> int:
    """Return the number of leading items that all the lists share."""
    return len(list(itertools.takewhile(lambda x: len(set(x)) == 1, zip(*lists, strict=False))))


def inches_of(texts: Iterable[str]) -> float:
    """Return the width of the widest line of some texts from `literal`."""
    measure = text_to_path.get_text_width_height_descent
    lines = (line for text in texts for line in text.split("\n"))
    return max(measure(x, _font(), ismath="$" in x.replace(r"\$", ""))[0] for x in lines) / 72


def thin_ticks(figure: Figure) -> None:
    """Remove the ticks of x axes whose labels would touch the previous label, in any panel."""
    reached: dict[float, float] = defaultdict(lambda: -math.inf)  # by the height of a row of panels
    for panel in sorted(figure.axes, key=lambda each: each.get_position().x0):
        low, high = sorted(panel.get_xlim())
        ticks = zip(panel.get_xticks(), panel.get_xticklabels(), strict=False)
        shown = [(x, label) for x, label in ticks if low <= x <= high and label.get_text()]
        row, kept = panel.get_position().y0, []
        for x, label in sorted(
            shown, key=lambda each: each[0], reverse=bool(panel.xaxis_inverted())
        ):
            middle = panel.transData.transform((x, 1))[0] / figure.dpi
            width = _UPRIGHT if label.get_rotation() else inches_of([label.get_text()]) + _SPACE
            if middle - width / 2 >= reached[row]:
                kept.append(x)
                reached[row] = middle + width / 2
        if len(kept) < len(shown):
            panel.xaxis.set_major_locator(FixedLocator(kept))
