"""Write docs/reference/methods.md from the registry of methods."""

from pathlib import Path

from coverlab.core.options import REQUIRED, spell
from coverlab.schemes.base import Need
from coverlab.spec.catalogue import Catalogue

PAGE = Path(__file__).parent.parent / "docs" / "reference" / "methods.md"
RESAMPLES = 1999

INTRODUCTION = f"""\
# Methods

<!-- Written by `python studies/catalogue.py` from the methods' docstrings. Do not edit. -->

A study leaves a method out of the cells where it does not apply, and says why.
`coverlab list NAME` prints a method's entry.

- **Accuracy** is how fast one tail's miss rate nears its nominal value, in regular problems:
  first order as 1/√n, second order as 1/n.
- A method respects **transformations** if its interval for an increasing function of the estimand
  is that function of its interval. For `bca` that is nearly so, since a function that is not linear
  changes the jackknife's acceleration a little.
- It respects the **range** if no limit can be an impossible value. A scheme that recentres the
  replicates (`moving_block`, `m_out_of_n`, `subsampling`) can move any limit out of range.
- **Cost** is the most samples and resamples that one replication evaluates, with default options
  and {RESAMPLES:,} `resamples`. Methods with the same `scheme` and `resamples` share their
  replicates. [The double bootstrap](double-bootstrap.md) evaluates far fewer than its most, and
  nested standard errors multiply the cost of `bootstrap_t` by `inner` + 1.
"""
COLUMNS = ["method", "applies to", "accuracy", "transformations", "range", "cost"]


def table_row(cells):
    return f"| {' | '.join(cells)} |"


def summary(definition):
    method = definition.build()
    facts, name = method.rule.facts, definition.name
    if method.rule.resampling:
        method = definition.build(resamples=method.resamples or RESAMPLES)
    respects = (facts.respects_transformations, facts.respects_range)
    answers = ["yes" if each else "no" for each in respects]
    link = f"[`{name}`](#{name})"
    inner = method.options["inner"] if method.is_nested else 0
    passes = 1 + (method.resamples or 0) * (1 + inner)
    return table_row([link, facts.applies_to, facts.accuracy, *answers, f"{passes:,}"])


def option_text(option):
    details = [" or ".join(option.choices)] if option.choices else []
    if option.default is not None and option.default is not REQUIRED:
        details.append(f"default {spell(getattr(option.default, 'name', option.default))}")
    return f"`{option.name}`" + (f" ({'; '.join(details)})" if details else "")


def section(definition):
    # A docstring is plain text, in which t* must not start an emphasis.
    lines = [f"## {definition.name}", definition.doc.replace("*", r"\*")]
    if definition.options:
        lines.append(f"Options: {', '.join(map(option_text, definition.options.values()))}.")
    if need := definition.build().rule.needs:
        only = "is `iid`" if need is Need.IID else f"gives {need.value}"
        lines.append(f"It needs a scheme that {only}.")
    return "\n\n".join(lines)


def page():
    methods = Catalogue().own("method").values()
    table = [table_row(COLUMNS), table_row(["---"] * 5 + ["---:"]), *map(summary, methods)]
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(table), *map(section, methods)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
