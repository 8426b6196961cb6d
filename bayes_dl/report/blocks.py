"""What a report is made of. All text in these records is plain: each output format escapes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""


@dataclass(frozen=True)
class Bullets:
    """With `alert`, the list stands out as a caution."""

    lead: str
    items: Sequence[str | Paragraph]
    alert: bool = False


@dataclass(frozen=True, eq=False)
class TextTable:
    """Cells as text.

    Attributes:
        labels: How many columns, from the left, hold words and not numbers.
        file: The name under which it is exported, together with the other tables of that name.
        folded: Whether the page shows it only on request.
        printed: Whether a folded table is opened on paper.
    """

    title: str
    cells: pd.DataFrame
    labels: int = 1
    note: str = ""
    file: str = ""
    folded: bool = False
    printed: bool = True


@dataclass(frozen=True, eq=False)
class Chart:
    """A panel for each part, drawn by a function of `bayes_dl.plots`. `height` is a panel's, in inches."""

    name: str
    caption: str
    draw: Callable[..., Any]
    parts: Sequence[pd.DataFrame]
    height: float = 2.5


type Block = Paragraph | Bullets | TextTable | Chart


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]
