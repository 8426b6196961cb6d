"""Tables as LaTeX and Markdown."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from bayes_dl.data.text import printable
from bayes_dl.display.blocks import TextTable
from bayes_dl.display.numbers import MINUS

_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_"},
        # BibTeX counts a brace even after a backslash.
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        # After a line break, these would be read as its options.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        MINUS: "$-$",
        "²": "$^2$",
        "→": r"$\rightarrow$",
        "†": r"\dag{}",
        "±": r"$\pm$",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
    }
)
_MARKDOWN = re.compile(r"[\\`*_\[\]|$~]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# A float cannot break across pages, so a longer table is cut into several.
ROWS_PER_FLOAT = 40


def as_latex(text: object) -> str:
    """Write plain text so that LaTeX and BibTeX take it as text."""
    return printable(text).translate(_LATEX)


def _as_markdown(text: object) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)


def _lines(table: TextTable, escape: Callable[[object], str], separator: str) -> list[str]:
    """Write the line of headings, and then each row."""
    rows: list[Iterable[object]] = [table.cells.columns, *table.cells.to_numpy()]
    return [separator.join(map(escape, row)) for row in rows]


def latex(tables: Sequence[TextTable]) -> str:
    """Write the tables as floats for a LaTeX document."""
    lines = [r"% Needs \usepackage{booktabs,adjustbox}"]
    for table in tables:
        heading, *rows = (rf"{line} \\" for line in _lines(table, as_latex, " & "))
        for start in range(0, len(rows), ROWS_PER_FLOAT):
            title = f"{table.title} (continued)" if start else table.title
            lines += ["", *_float(table, title, heading, rows[start : start + ROWS_PER_FLOAT])]
    return "\n".join(lines) + "\n"


def _float(table: TextTable, title: str, heading: str, rows: Sequence[str]) -> Iterator[str]:
    alignment = ("l" * table.labels).ljust(table.cells.shape[1], "r")
    yield r"\begin{table}"
    yield rf"\caption{{{as_latex(title)}}}"
    yield r"\begin{adjustbox}{max width=\linewidth}"
    yield rf"\begin{{tabular}}{{{alignment}}}"
    yield from (r"\toprule", heading, r"\midrule", *rows, r"\bottomrule")
    yield r"\end{tabular}"
    yield r"\end{adjustbox}"
    if table.note:
        yield rf"\par\smallskip{{\footnotesize {as_latex(table.note)}\par}}"
    yield r"\end{table}"


def markdown(tables: Sequence[TextTable]) -> str:
    """Write the tables as Markdown, each under its title."""
    paragraphs = []
    for table in tables:
        heading, *rows = _lines(table, _as_markdown, " | ")
        rule = " | ".join(":--" if i < table.labels else "--:" for i in range(table.cells.shape[1]))
        grid = "\n".join(f"| {line} |" for line in (heading, rule, *rows))
        paragraphs += [f"**{_as_markdown(table.title)}**", grid, _as_markdown(table.note)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
