"""Blocks as plain text, for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator

from bayes_dl.data.text import printable
from bayes_dl.display.blocks import Block, Bullets, Chart, Equations, Paragraph, Prose, References, TextTable
from bayes_dl.display.numbers import MINUS

LINE_WIDTH = 110
# A longer table of a result is shown by its two ends.
MOST_ROWS = 70


def as_text(blocks: Iterable[Block]) -> str:
    """Render blocks with an empty line between them. A terminal cannot show charts, so they are left out."""
    text = "\n\n".join(piece for block in blocks for piece in _pieces(block) if piece)
    # A number that is copied from a terminal must be one that a program can read.
    return text.replace(MINUS, "-")


def _pieces(block: Block) -> Iterator[str]:
    match block:
        case Paragraph() | Prose():
            yield _wrapped(block)
        case Bullets():
            yield _wrapped(f"{block.heading}:")
            yield from map(_wrapped, block.items)
        case TextTable():
            grid = block.cells.map(printable).rename(columns=printable)
            yield _wrapped(block.title)
            yield grid.to_string(index=False, max_rows=MOST_ROWS)
            yield _wrapped(block.note)
        case Equations():
            yield _wrapped(block.title)
            yield "\n".join(_equation_lines(block))
            yield _wrapped(block.key)
        case References():
            yield "\n".join(map(_wrapped, block.works))
        case Chart():
            return


def _equation_lines(equations: Equations) -> Iterator[str]:
    width = max(map(len, equations.stages)) + 2
    for heading, rows in equations.stages.items():
        for position, row in enumerate(rows):
            yield ("" if position else heading).ljust(width) + printable(row)


def _wrapped(text: object) -> str:
    return textwrap.fill(printable(text), LINE_WIDTH, subsequent_indent="  ")
