"""The `names` of a table or figure. Only in these names does `$...$` mark a formula.

Before a name is put into a longer text, the dollar signs around its formulas are replaced by
`MARK`.
"""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from coverlab.core.options import spell
from coverlab.errors import InputError
from coverlab.spec.entries import is_list

MARK = "\ufdd0"  # Unicode reserves this character for a program's internal use
_FORMULA = re.compile(r"\$([^$]+)\$")


def read_names(given: Any) -> dict[str, str]:
    """Check the mapping that a user gave."""
    if not isinstance(given, Mapping):
        raise InputError("`names` must map factors, measures or labels to text, as in {n: size}.")
    names = {}
    for key, value in given.items():
        if value is None or isinstance(value, Mapping) or is_list(value):
            raise InputError(f"the name for {key} must be text. Put it in quotes.")
        names[spell(key)] = text = spell(value)
        if re.search(r"[\x00-\x1f]", text):
            raise InputError(
                f"the name for {key} contains a control character, such as the tab that \\t "
                "produces in double quotes. In YAML, write '$\\tau$' in single quotes; in Python, "
                "use a raw string."
            )
        list(parts_of(marked(text)))
    return names


def marked(name: str) -> str:
    return _FORMULA.sub(rf"{MARK}\1{MARK}", name)


def as_typed(text: str) -> str:
    return text.replace(MARK, "$")


def parts_of(text: str) -> Iterator[tuple[str, bool]]:
    """Yield the parts of a marked text, each with a flag that is true for a formula."""
    for place, part in enumerate(text.split(MARK)):
        if place % 2:
            _check_formula(part)
        yield part, bool(place % 2)


def as_mathtext(formula: str) -> str:
    """Rewrite a formula for Matplotlib, which does not support two common LaTeX abbreviations."""
    return "${}$".format(re.sub(r"(\\[lg]e)(?![A-Za-z])", r"\1q", formula))


@functools.cache
def _check_formula(formula: str) -> None:
    """Allow only formulas that both LaTeX and Matplotlib can typeset, and no other commands."""
    from matplotlib.mathtext import MathTextParser  # slow to import

    try:
        if special := re.search(r"(?<!\\)[%#&]|\^\^", formula):
            raise ValueError(f"{special[0]} needs a backslash")
        MathTextParser("path").parse(as_mathtext(formula))
    except ValueError as error:
        cause = re.sub(r"^\w+Exception: |\s*\(at char.*", "", str(error).splitlines()[-1])
        raise InputError(
            f"the formula ${formula}$ cannot be read ({cause}). Use only the subset of LaTeX that "
            "Matplotlib's mathtext supports."
        ) from None
