"""The methods text as files to paste from: for Word, for LaTeX, and its references for BibTeX."""

import io
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bayes_dl.data.text import printable
from bayes_dl.display.blocks import Block, Citation, Equations, Prose, References, Span, TextTable
from bayes_dl.display.maths import Maths
from bayes_dl.modelling.citations import Work
from bayes_dl.report.export import as_latex, latex

PREAMBLE = r"""% Paste from between \begin{document} and \end{document}, and load these packages.
\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=25mm]{geometry}
\usepackage{amsmath,booktabs,adjustbox,url}
\usepackage[round]{natbib}
\begin{document}
\section*{Methods}"""
ENDING = r"""\bibliographystyle{plainnat}
\bibliography{references}
\end{document}
"""


def manuscript_files(blocks: Sequence[Block]) -> dict[str, bytes]:
    """Write the blocks of the methods section, by the names of their files."""
    works = [work for block in blocks if isinstance(block, References) for work in block.works]
    return {
        "methods/methods.docx": word_document(blocks),
        "methods/methods.tex": latex_document(blocks).encode(),
        "methods/references.bib": "\n".join(map(bibtex, works)).encode(),
    }


def bibtex(work: Work) -> str:
    """Write a work's entry. Its title is in double braces, so that no style lowers the case of a name."""
    kind = (
        "article" if work.journal else "incollection" if work.book else "book" if work.publisher else "misc"
    )
    fields = {
        "author": " and ".join(map(as_latex, work.authors)),
        "year": str(work.year),
        "title": f"{{{as_latex(work.title)}}}",
        "journal": as_latex(work.journal),
        "booktitle": as_latex(work.book),
        "editor": " and ".join(map(as_latex, work.editors)),
        "publisher": as_latex(work.publisher),
        "volume": as_latex(work.volume),
        "number": as_latex(work.number),
        "pages": as_latex(work.pages).replace("-", "--"),
        "doi": work.doi,
    }
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@{kind}{{{work.key},\n{lines}}}\n"


def latex_document(blocks: Iterable[Block]) -> str:
    """Write a whole document, whose citations BibTeX fills in."""
    return "\n\n".join([PREAMBLE, *(piece for block in blocks for piece in _latex_pieces(block)), ENDING])


def _latex_pieces(block: Block) -> Iterator[str]:
    match block:
        case Prose():
            lead = rf"\paragraph{{{as_latex(block.lead)}}} " if block.lead else ""
            yield lead + "".join(map(_latex_span, block.spans)).strip()
        case Equations():
            title = rf"\paragraph{{{as_latex(block.title)}}}"
            yield "\n".join([title, latex_equations(block), *_latex_pieces(block.key)])
        case TextTable():
            yield latex([block]).strip()


def latex_equations(equations: Equations) -> str:
    """Write equations as a display for the package amsmath."""
    rows = [
        rf"&\text{{{'' if position else heading}}}\quad && {row.latex}"
        for heading, own in equations.stages.items()
        for position, row in enumerate(own)
    ]
    return "\n".join([r"\begin{alignat*}{2}", " \\\\\n".join(rows), r"\end{alignat*}"])


def _latex_span(span: Span) -> str:
    match span:
        case Maths():
            return f"${span.latex}$"
        case Citation():
            return rf" \citep{{{','.join(work.key for work in span.works)}}}" if span.works else ""
    return as_latex(span)


def word_document(blocks: Iterable[Block]) -> bytes:
    """Write a document whose equations Word can edit."""
    import docx  # slow to import

    document = docx.Document()
    document.core_properties.author = ""
    document.core_properties.comments = ""
    document.add_heading("Methods", 1)
    for block in blocks:
        _add_block(document, block)
    file = io.BytesIO()
    document.save(file)
    return _undated(file)


def _add_block(document: Any, block: Block) -> None:
    match block:
        case Prose():
            paragraph = document.add_paragraph()
            if block.lead:
                paragraph.add_run(f"{block.lead} ").bold = True
            for span in block.spans:
                if isinstance(span, Maths):
                    _add_maths(paragraph, "oMath", span.word)
                else:
                    paragraph.add_run(printable(span))
        case Equations():
            document.add_heading(printable(block.title), 2)
            on_the_left = '<m:oMathParaPr><m:jc m:val="left"/></m:oMathParaPr>'
            for heading, rows in block.stages.items():
                document.add_paragraph().add_run(heading).italic = True
                for row in rows:
                    _add_maths(
                        document.add_paragraph(), "oMathPara", f"{on_the_left}<m:oMath>{row.word}</m:oMath>"
                    )
            _add_block(document, block.key)
        case TextTable():
            document.add_heading(printable(block.title), 2)
            table = document.add_table(0, block.cells.shape[1], style="Table Grid")
            for texts in [block.cells.columns, *block.cells.to_numpy()]:
                for cell, text in zip(table.add_row().cells, texts, strict=True):
                    cell.text = printable(text)
            document.add_paragraph(printable(block.note))
        case References():
            document.add_heading("References", 2)
            for work in block.works:
                paragraph = document.add_paragraph()
                for text, is_italic in zip(work.entry_parts, (False, True, False), strict=True):
                    paragraph.add_run(printable(text)).italic = is_italic


def _add_maths(paragraph: Any, tag: str, markup: str) -> None:
    """python-docx has no call for equations, so their markup goes into the paragraph's element."""
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    paragraph._p.append(parse_xml(f"<m:{tag} {nsdecls('m')}>{markup}</m:{tag}>"))


def _undated(archive: io.BytesIO) -> bytes:
    """Take the time of writing out of a zip archive, so that the same results give the same bytes."""
    file = io.BytesIO()
    with zipfile.ZipFile(archive) as dated, zipfile.ZipFile(file, "w") as undated:
        for name in dated.namelist():
            undated.writestr(zipfile.ZipInfo(name), dated.read(name), zipfile.ZIP_DEFLATED)
    return file.getvalue()
