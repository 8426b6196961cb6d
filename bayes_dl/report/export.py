"""Tables as LaTeX and Markdown."""

import re
from collections.abc import Callable, Iterable, Sequence

from bayes_dl.data.text import printable
from bayes_dl.plots.wording import MINUS
from bayes_dl.report.blocks import TextTable

_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # After a line break, these would be read as its options.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
        **{MINUS: "$-$", "²": "$^2$", "→": r"$\rightarrow$", "†": r"\dag{}", "±": r"$\pm$"},
    }
)
_MARKDOWN = re.compile(r"[\\`*_\[\]|$~]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# A float cannot break across pages, so a longer table is cut into several.
ROWS_PER_FLOAT = 40


def _as_latex(text: object) -> str:
    return printable(text).translate(_LATEX)


def _as_markdown(text: object) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)


def _lines(table: TextTable, escape: Callable[[object], str], separator: str) -> list[str]:
    """The heading, then each row."""
    rows: list[Iterable[object]] = [table.cells.columns, *table.cells.to_numpy()]
    return [separator.join(map(escape, row)) for row in rows]


def latex(tables: Sequence[TextTable]) -> str:
    lines = [r"% Needs \usepackage{booktabs,adjustbox}"]
    for table in tables:
        heading, *rows = (rf"{line} \\" for line in _lines(table, _as_latex, " & "))
        alignment = ("l" * table.labels).ljust(table.cells.shape[1], "r")
        for start in range(0, len(rows), ROWS_PER_FLOAT):
            lines += [
                "",
                r"\begin{table}",
                rf"\caption{{{_as_latex(table.title)}{' (continued)' if start else ''}}}",
                r"\begin{adjustbox}{max width=\linewidth}",
                rf"\begin{{tabular}}{{{alignment}}}",
                *(r"\toprule", heading, r"\midrule", *rows[start : start + ROWS_PER_FLOAT], r"\bottomrule"),
                r"\end{tabular}",
                r"\end{adjustbox}",
                *([rf"\par\smallskip{{\footnotesize {_as_latex(table.note)}\par}}"] if table.note else []),
                r"\end{table}",
            ]
    return "\n".join(lines) + "\n"


def markdown(tables: Sequence[TextTable]) -> str:
    paragraphs = []
    for table in tables:
        heading, *rows = _lines(table, _as_markdown, " | ")
        rule = " | ".join(":--" if i < table.labels else "--:" for i in range(table.cells.shape[1]))
        grid = "\n".join(f"| {line} |" for line in (heading, rule, *rows))
        paragraphs += [f"**{_as_markdown(table.title)}**", grid, _as_markdown(table.note)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
