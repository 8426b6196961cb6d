"""What all results share: read-only tables, and printing in a terminal and a notebook."""

import html
import textwrap
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from bayes_dl.data.text import printable
from bayes_dl.errors import Issue, ResultWarning, Severity, merged, notes_of, warnings_of

MOST_ROWS = 70


class Immutable:
    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"A {type(self).__name__} cannot be changed.")
        super().__setattr__(name, value)


class Printable(Immutable):
    def _sections(self) -> Iterable[str | pd.DataFrame]:
        raise NotImplementedError

    def _shown(self) -> list[str | pd.DataFrame]:
        return [section for section in self._sections() if len(section)]

    def __repr__(self) -> str:
        return "\n\n".join(
            textwrap.fill(printable(section), 110, subsequent_indent="  ")
            if isinstance(section, str)
            else as_text(section)
            for section in self._shown()
        )

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{html.escape(section)}</p>"
            if isinstance(section, str)
            else _rounded(section).to_html(index=False, max_rows=MOST_ROWS, border=0)
            for section in self._shown()
        )


def _column(values: pd.Series) -> pd.Series:
    """Text, with as many decimals throughout as the column's typical size needs."""
    if not pd.api.types.is_float_dtype(values):
        return values.astype(object).map(lambda value: "" if pd.isna(value) else printable(value))
    sizes = values.dropna().abs()
    typical = sizes.median() if len(sizes) else 0
    decimals = 0 if sizes.mod(1).eq(0).all() else 1 if typical >= 10 else 2 if typical >= 2 else 3
    return values.map(lambda v: "" if pd.isna(v) else f"{v:.2g}" if abs(v) >= 1e7 else f"{v:z.{decimals}f}")


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    return table.apply(_column).rename(columns=printable)


def as_text(table: pd.DataFrame) -> str:
    return str(_rounded(table).to_string(index=False, max_rows=MOST_ROWS))


def _as_issue(issue: Issue | str) -> Issue:  # BRIDGE
    return issue if isinstance(issue, Issue) else Issue("other", Severity.WARNING, issue)


class Result(Printable):
    """Named tables, and the issues that go with them."""

    def __init__(self, tables: Mapping[str, pd.DataFrame], issues: Iterable[Issue | str] = ()) -> None:
        self._tables = dict(tables)
        self._issues = merged(_as_issue(issue) for issue in issues)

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


def table(name: str, doc: str) -> Any:
    """A property that gives a copy of one of a result's tables, empty if it does not apply."""
    return property(lambda self: self._table(name), doc=doc)


def flagged(messages: Iterable[str]) -> list[str]:
    return [f"Warning: {message}" for message in messages]


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(printable(message), ResultWarning, stacklevel=3)


def draw(figure: str, *tables: pd.DataFrame, **options: Any) -> Any:
    from bayes_dl import plots  # imports matplotlib

    return getattr(plots, figure)(*tables, **options)
