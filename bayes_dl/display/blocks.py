"""What a printed result or a report is made of. All text in these records is plain: renderers escape it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pandas as pd

from bayes_dl.display.maths import Maths
from bayes_dl.modelling.citations import Work


@dataclass(frozen=True)
class Paragraph:
    """Some sentences. The `lead` comes before them, and stands out where the format allows."""

    text: str
    lead: str = ""

    def __str__(self) -> str:
        return f"{self.lead} {self.text}".strip()


@dataclass(frozen=True)
class Citation:
    """Some works, as a sentence cites them. It brings its own brackets, and the space before them."""

    works: tuple[Work, ...]

    def __str__(self) -> str:
        return f" ({'; '.join(work.in_text for work in self.works)})" if self.works else ""


type Span = str | Maths | Citation


@dataclass(frozen=True)
class Prose:
    """A paragraph with symbols or citations in it, which each format writes in its own way."""

    spans: tuple[Span, ...]
    lead: str = ""

    @property
    def text(self) -> str:
        """The spans as plain text."""
        return "".join(map(str, self.spans)).strip()

    def __str__(self) -> str:
        return f"{self.lead} {self.text}".strip()


@dataclass(frozen=True, eq=False)
class Equations:
    """A model's equations: the lines under each heading, and the key to their symbols."""

    title: str
    stages: Mapping[str, Sequence[Maths]]
    key: Prose


@dataclass(frozen=True)
class References:
    """A list of works, in full."""

    works: Sequence[Work]


@dataclass(frozen=True)
class Bullets:
    """A list under a heading. An `alert` stands out as a caution. A `folded` one is shown on request."""

    heading: str
    items: Sequence[Paragraph]
    alert: bool = False
    folded: bool = False


@dataclass(frozen=True, eq=False)
class TextTable:
    """A table whose cells are already text.

    Attributes:
        labels: How many columns, from the left, hold words and not numbers.
        file: The name under which it is exported, together with the other tables of that name.
        folded: Whether the page shows it only on request.
        printed: Whether a folded table is opened on paper.
        highlighted: The positions, as (row, column), of the cells that stand out.
        term_columns: The positions of the columns that hold technical terms, which the page links.
    """

    title: str
    cells: pd.DataFrame
    _: KW_ONLY
    labels: int = 1
    note: str = ""
    file: str = ""
    folded: bool = False
    printed: bool = True
    highlighted: Collection[tuple[int, int]] = ()
    term_columns: Collection[int] = ()


@dataclass(frozen=True, eq=False)
class Chart:
    """A figure with a panel for each of its parts.

    Attributes:
        name: The name of its file.
        draw: A function of `bayes_dl.plots`, which is given one part at a time.
        titles: Those of the panels. Any may be empty.
        height: That of one panel's axes, in inches.
        same_scale: Whether panels of the same measure share their vertical scale.
    """

    name: str
    caption: str
    draw: Callable[..., Any]
    parts: Sequence[pd.DataFrame]
    titles: Sequence[str]
    height: float
    same_scale: bool = False


type Block = Paragraph | Prose | Bullets | TextTable | Chart | Equations | References


@dataclass(frozen=True)
class Section:
    """A titled part of a report. Links reach it by its `anchor`."""

    anchor: str
    title: str
    blocks: Sequence[Block]


def bullets(
    heading: str, items: Sequence[Paragraph | str], *, alert: bool = False, folded: bool = False
) -> list[Block]:
    """Return a list of these items as the only block, or no block if there are no items."""
    paragraphs = [Paragraph(item) if isinstance(item, str) else item for item in items]
    return [Bullets(heading, paragraphs, alert, folded)] if paragraphs else []


def introduced(text: str, blocks: Sequence[Block]) -> list[Block]:
    """Put an introduction before the blocks, if there are any."""
    return [Paragraph(text), *blocks] if blocks else []


def sentences(*texts: str) -> str:
    """Join the sentences that are not empty."""
    return " ".join(text for text in texts if text)
