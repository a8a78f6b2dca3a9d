"""A table of plain text, and documents of tables in each form: text, Markdown and LaTeX."""

import itertools
import re
import sys
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from rich.cells import cell_len

from coverlab.spec.names import as_typed, parts_of

_GAP = "  "
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|#$~&!]|(?<![^\W_])_|_(?![^\W_])")
_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,amssymb,array,booktabs,graphicx,longtable}
\begin{document}"""
_GREEK = {
    char: name.capitalize() if char.isupper() else name
    for char in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for name in [unicodedata.name(char).split()[-1].lower().replace("lamda", "lambda")]
}
_MATH = _GREEK | {"±": "pm", "×": "times", "÷": "div", "≤": "leq", "≥": "geq", "≠": "neq"}
_MATH |= {"≈": "approx", "∞": "infty", "→": "to", "√": "surd"}


@dataclass(frozen=True)
class Table:
    """Every string is plain text, except for marked formulas. Each format escapes it as needed."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)  # never wrapped, and not written to files
    text_columns: tuple[int, ...] = (0,)  # aligned left; the others contain numbers
    spanners: list[list[str]] = field(default_factory=list)  # lines above the header

    @property
    def aligned_rows(self) -> list[list[str]]:
        """The rows, with spaces after numbers so that their decimal points line up."""
        columns = enumerate(zip(*self.rows, strict=True))
        aligned = (x if i in self.text_columns else _aligned(x) for i, x in columns)
        return list(map(list, zip(*aligned, strict=True)))

    def spans(self, depth: int) -> list[tuple[str, range]]:
        """Return the texts of one of the `spanners`, each with the columns that it spans."""
        paths = list(zip(*self.spanners[: depth + 1], strict=True))
        runs = (list(run) for _, run in itertools.groupby(range(len(paths)), paths.__getitem__))
        return [(paths[run[0]][-1], range(run[0], run[-1] + 1)) for run in runs]


def _aligned(texts: Sequence[str]) -> list[str]:
    tails = [len(re.sub(r"^[^.±]*", "", text)) for text in texts]
    longest = max(tails)
    return [
        x if x == "-" else x + " " * (longest - tail) for x, tail in zip(texts, tails, strict=True)
    ]


def wrap(text: str, width: int) -> str:
    return textwrap.fill(text, width, subsequent_indent="  ", break_on_hyphens=False)


def as_text(table: Table, width: int = 80) -> str:
    """Lay a table out in columns. A label too long for its column gets a line of its own."""
    lines = [table.header, *table.aligned_rows]
    widths = [max(cell_len(line[i]) for line in lines) for i in range(len(table.header))]
    spans = [table.spans(depth) for depth in range(len(table.spanners))]
    for text, columns in itertools.chain(*spans):
        widths[columns[-1]] += max(cell_len(text) + 2 * bool(text) - _width_of(columns, widths), 0)
    room = width - sum(widths[1:]) - len(_GAP) * (len(widths) - 1)
    if room > 0 and 0 in table.text_columns:  # otherwise the table is too wide in any case
        widths[0] = max((cell_len(x[0]) for x in lines if cell_len(x[0]) <= room), default=0)

    def laid_out(line: list[str]) -> str:
        alone = cell_len(line[0]) > widths[0]
        cells = [
            _padded("" if alone and i == 0 else text, widths[i], i in table.text_columns)
            for i, text in enumerate(line)
        ]
        return (wrap(line[0], width) + "\n" if alone else "") + _GAP.join(cells).rstrip()

    above = [
        _GAP.join(
            (text and f" {text} ").center(_width_of(x, widths), "-" if text else " ")
            for text, x in each
        )
        for each in spans
    ]
    rule = "-" * _width_of(range(len(widths)), widths)
    body = [*above, laid_out(lines[0]), rule, *map(laid_out, lines[1:])] if table.rows else []
    notes = (wrap(note, width) for note in table.notes)
    return as_typed("\n".join([wrap(table.title, width), *body, *notes, *table.commands]))


def _width_of(columns: range, widths: list[int]) -> int:
    return sum(widths[i] for i in columns) + len(_GAP) * (len(columns) - 1)


def _padded(text: str, width: int, left: bool) -> str:
    padding = " " * (width - cell_len(text))
    return text + padding if left else padding + text


def _formula(formula: str) -> str:
    """Write a formula in ASCII for pdflatex, without a `|`, which would end a Markdown cell."""
    names = _MATH | {"|": "vert"}
    spelled = (f"\\{names[x]} " if x in names else x for x in formula.replace(r"\|", r"\Vert "))
    return f"${''.join(spelled).strip()}$"


def markdown_text(text: str) -> str:
    """Escape text so that Markdown shows it as it is, at the start of a line too."""
    escaped = "".join(
        _formula(part) if is_formula else _MARKDOWN_SPECIAL.sub(r"\\\g<0>", part)
        for part, is_formula in parts_of(text)
    )
    return re.sub(r"^(\d*)([-+]|(?<=\d)[.)])(?=\s|$)", r"\1\\\2", escaped)


def as_markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    alignment = [":--" if i in table.text_columns else "--:" for i in range(len(table.header))]
    names = [", ".join(filter(None, x)) for x in zip(*table.spanners, table.header, strict=True)]
    header, *rows = (line([markdown_text(x) for x in row]) for row in [names, *table.rows])
    blocks = [
        f"## {markdown_text(table.title)}",
        "\n".join([header, line(alignment), *rows]) if rows else "",
        "\n".join(f"- {markdown_text(note)}" for note in table.notes),
    ]
    return "\n\n".join(filter(None, blocks))


_SPELLINGS = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # or LaTeX reads an argument of a preceding \\
    **{char: f"$\\{name}$" for char, name in _MATH.items()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "`": r"\textasciigrave{}",
    "−": "$-$",
}
_KNOWN = re.compile(r"(?![ĦħĸĿŀŉŦŧ])[ -~¡-žȘ-ț–—‘’“”…€]")  # what the T1 encoding can set
_LONG_LABEL = 24  # characters; a longer one wraps
_WIDEST = 80  # characters that always fit across a page
_MOST_IN_A_FLOAT = 40  # rows and notes
_FLOATS_AT_ONCE = 12  # LaTeX can queue only a limited number


def latex_text(text: str) -> str:
    """Escape text. A character that pdflatex has no glyph for is written as its code point."""
    parts = parts_of(text)
    return "".join(_formula(x) if is_formula else _escaped(x) for x, is_formula in parts)


def _escaped(text: str) -> str:
    spelled = "".join(
        _SPELLINGS.get(char) or (char if _KNOWN.match(char) else f"{{[}}U+{ord(char):04X}{{]}}")
        for char in unicodedata.normalize("NFC", text)
    )
    return re.sub(r"([-,'])(?=\1)", r"\1{}", spelled)  # no ligatures: -- is two hyphens


def as_latex(table: Table) -> str:
    """Return a booktabs table: a float to paste into a paper, or a longtable if it must break."""
    caption, columns = f"\\caption{{{latex_text(table.title)}}}", _columns(table)
    head = [
        r"\toprule",
        *_spanners(table),
        _line(table.header, range(len(table.header))),
        r"\midrule",
    ]
    body = [*(_line(row, table.text_columns) for row in table.aligned_rows), r"\bottomrule"]
    notes = f"{{\\footnotesize\\raggedright {' '.join(map(latex_text, table.notes))}\\par}}"
    if len(table.rows) + len(table.notes) > _MOST_IN_A_FLOAT:
        start = [r"\clearpage{\small", f"\\begin{{longtable}}{{{columns}}}", caption + r"\\"]
        heads = [*head, r"\endfirsthead", *head, r"\endhead"]
        return "\n".join([*start, *heads, *body, r"\end{longtable}}", notes])
    start = [r"\begin{table}[htbp]", r"\centering\small", caption, r"\smallskip"]
    tabular = [f"\\begin{{tabular}}{{{columns}}}", *head, *body, r"\end{tabular}"]
    if _characters(table) > _WIDEST:  # shrink it to the page, if LaTeX finds that it is too wide
        shrunk = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        tabular = [shrunk, *tabular, "}"]
    return "\n".join([*start, *tabular, r"\par\smallskip", notes, r"\end{table}"])


def _characters(table: Table) -> int:
    """Return how wide a table is as plain text."""
    bare = replace(table, title="", notes=[], commands=[])
    return max(map(len, as_text(bare, width=sys.maxsize).splitlines()), default=0)


def _spanners(table: Table) -> Iterator[str]:
    for spans in map(table.spans, range(len(table.spanners))):
        cells = (f"\\multicolumn{{{len(x)}}}{{c}}{{{latex_text(text)}}}" for text, x in spans)
        yield " & ".join(cells) + r" \\"
        yield "".join(f"\\cmidrule(lr){{{x.start + 1}-{x.stop}}}" for text, x in spans if text)


def _columns(table: Table) -> str:
    kinds = ["l" if i in table.text_columns else "r" for i in range(len(table.header))]
    if any(len(row[0]) > _LONG_LABEL for row in table.rows):
        kinds[0] = r">{\raggedright\arraybackslash}p{4.2cm}"
    return "".join(kinds)


def _line(cells: list[str], text_columns: Sequence[int]) -> str:
    texts = (
        cell if i in text_columns else re.sub(r"-(?=[\di])", "−", cell).replace("inf", "∞")
        for i, cell in enumerate(cells)
    )
    padded = (
        re.sub(" +$", lambda x: f"\\phantom{{{'0' * len(x[0])}}}", latex_text(x)) for x in texts
    )
    return " & ".join(padded) + r" \\"


@dataclass(frozen=True)
class Document:
    title: str
    legend: list[str]  # paragraphs on how to read the tables
    tables: list[Table]

    def text(self, width: int = 80) -> str:
        blocks = (as_text(table, width) for table in self.tables)
        legend = (wrap(each, width) for each in self.legend)
        return "\n\n".join([wrap(self.title, width), *blocks, *legend]) + "\n"

    def markdown(self) -> str:
        title, legend = f"# {markdown_text(self.title)}", map(markdown_text, self.legend)
        return "\n\n".join([title, *legend, *map(as_markdown, self.tables)]) + "\n"

    def latex(self) -> str:
        title, legend = f"\\section*{{{latex_text(self.title)}}}", map(latex_text, self.legend)
        blocks = [_PREAMBLE, title, *legend]
        for number, table in enumerate(self.tables, 1):
            blocks.append(as_latex(table))
            if number % _FLOATS_AT_ONCE == 0:
                blocks.append(r"\clearpage")
        return "\n\n".join([*blocks, r"\end{document}"]) + "\n"
