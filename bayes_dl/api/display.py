"""What all results share: read-only tables, and printing in a terminal and a notebook."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from bayes_dl.data.text import printable
from bayes_dl.display.blocks import Block, Paragraph, TextTable
from bayes_dl.display.numbers import rounded
from bayes_dl.display.text import MOST_ROWS, as_text
from bayes_dl.errors import Issue, ResultWarning, merged, notes_of, warnings_of
from bayes_dl.evaluation.tables import TABLES

# A string stands for a paragraph, and a DataFrame for a table with its numbers rounded.
type Shown = Block | str | pd.DataFrame


class Printable:
    """An object that cannot be changed, and shows the same blocks in a terminal and in a notebook."""

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"A {type(self).__name__} cannot be changed.")
        super().__setattr__(name, value)

    def _sections(self) -> Iterable[Shown]:
        """Give what is shown, in order. Whatever is empty is left out."""
        raise NotImplementedError

    def _blocks(self) -> list[Block]:
        blocks = map(_as_block, self._sections())
        return [block for block in blocks if not _is_empty(block)]

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        from bayes_dl.display.html import as_html  # imports jinja2, which only a notebook needs

        return str(as_html(self._blocks(), most_rows=MOST_ROWS))


def _as_block(shown: Shown) -> Block:
    if isinstance(shown, str):
        return Paragraph(shown)
    if isinstance(shown, pd.DataFrame):
        return TextTable("", rounded(shown))
    return shown


def _is_empty(block: Block) -> bool:
    return block.cells.empty if isinstance(block, TextTable) else not str(block)


class Result(Printable):
    """Named tables, and the issues that go with them."""

    def __init__(self, tables: Mapping[str, pd.DataFrame], issues: Iterable[Issue] = ()) -> None:
        self._tables = dict(tables)
        self._issues = merged(issues)

    @property
    def issues(self) -> tuple[Issue, ...]:
        """Every finding about these results, the most severe first."""
        return self._issues

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided or assumed on the way to these results."""
        return notes_of(self._issues)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What to read before trusting these results."""
        return warnings_of(self._issues)

    def _table(self, name: str) -> pd.DataFrame:
        return self._tables[name].copy() if name in self._tables else pd.DataFrame()


def table(name: str, doc: str | None = None) -> Any:
    """Make a property that gives a copy of one of a result's tables, which is empty if it does not apply.

    Args:
        doc: By default the caption with which the table is declared.
    """
    return property(lambda self: self._table(name), doc=doc or TABLES[name].caption)


def flagged(messages: Iterable[str]) -> list[str]:
    """Mark each message as a warning, for printing."""
    return [f"Warning: {message}" for message in messages]


def warn(messages: Iterable[str]) -> None:
    """Raise each message as a warning, at the line that called the public function."""
    for message in messages:
        warnings.warn(printable(message), ResultWarning, stacklevel=3)
