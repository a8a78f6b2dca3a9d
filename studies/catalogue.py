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

If a method does not apply to a cell, the study leaves it out of that cell and says why.
`coverlab list NAME` prints a method's entry. In a formula of the form "estimate ± z × standard
error", z is the (1 + level)/2 quantile of the standard normal distribution, and t is the same
quantile of Student's distribution. Φ is the standard normal distribution function.

- **Accuracy** is the rate at which the miss rate of one tail converges to its nominal value, in
  regular problems. The error is of order 1/√n for a first-order method, and 1/n for a second-order
  method.
- A method respects **transformations** if its interval for g(θ) is g applied to its interval for θ,
  for every increasing function g. For `bca` this is only approximately true, because a nonlinear
  function changes the jackknife estimate of the acceleration slightly.
- A method respects the **range** if its limits are always possible values of the estimand. Under a
  scheme that recentres the replicates (`moving_block`, `m_out_of_n`, `subsampling`), the limits of
  any method can be out of range.
- **Cost** is the maximum number of samples and resamples that one replication evaluates, with the
  default options and {RESAMPLES:,} `resamples`. Methods with the same `scheme` and `resamples`
  share their replicates. [The double bootstrap](double-bootstrap.md) evaluates far fewer than its
  maximum. Nested standard errors multiply the cost of `bootstrap_t` by `inner` + 1.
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
    # A docstring is plain text, in which t* must not start Markdown emphasis.
    lines = [f"## {definition.name}", definition.doc.replace("*", r"\*")]
    if definition.options:
        lines.append(f"Options: {', '.join(map(option_text, definition.options.values()))}.")
    if need := definition.build().rule.needs:
        only = "the scheme `iid`" if need is Need.IID else f"a scheme that provides {need.value}"
        lines.append(f"This method needs {only}.")
    return "\n\n".join(lines)


def page():
    methods = Catalogue().own("method").values()
    table = [table_row(COLUMNS), table_row(["---"] * 5 + ["---:"]), *map(summary, methods)]
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(table), *map(section, methods)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
