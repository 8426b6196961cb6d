"""Blocks as HTML, for a notebook and for the report's page."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from bayes_dl.data.text import printable
from bayes_dl.display.blocks import Block, Chart
from bayes_dl.display.maths import Maths


class Picture(NamedTuple):
    """A chart's image as a data address, and whether it takes the page's whole width."""

    address: str
    is_wide: bool


@cache
def templates(package: str) -> Environment:
    """Load a package's templates, in which every value stays text unless it is `Markup`."""
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )


def _unlinked(text: object) -> Markup:
    return escape(printable(text))


@cache
def _mathml(maths: Maths, *, display: bool = False) -> Markup:
    """Browsers set MathML themselves. Names in a formula have only letters and digits, so it is safe."""
    from latex2mathml.converter import convert  # slow to import, and most results have no formula

    return Markup(convert(rf"\displaystyle {maths.latex}" if display else maths.latex))


def as_html(
    blocks: Iterable[Block],
    *,
    linked: Callable[[object], Markup] = _unlinked,
    pictures: Mapping[Chart, Picture] | None = None,
    most_rows: int | None = None,
) -> Markup:
    """Render blocks as a fragment of a page.

    Args:
        linked: Turns plain text into HTML, and may link its technical terms.
        pictures: The image of every chart among the blocks.
        most_rows: A longer table is shown by its two ends.
    """
    template = templates("bayes_dl.display").get_template("blocks.html.j2")
    page = template.render(
        blocks=blocks, linked=linked, mathml=_mathml, pictures=pictures, most_rows=most_rows
    )
    return Markup(page)
