"""`draws`: a saved fit for those who work in R or a spreadsheet."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bayes_dl.errors import InputError, count


def draws(
    fit: Annotated[Path, Argument(help="A saved fit, such as one in a results folder's fits/.")],
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    draws: Annotated[int | None, Option(help="The most to keep. Default: a million rows' worth.")] = None,
) -> None:
    """Write a fit's posterior draws as a tidy CSV file."""
    from bayes_dl.api.fits import load
    from bayes_dl.data.text import write_csv

    if out.suffix.lower() != ".csv":
        raise InputError(f"--out must end in .csv, so that it cannot replace a fit. It is {str(out)!r}.")
    table = load(fit).to_frame(draws=draws)
    write_csv(table, out)
    print(f"Wrote {count(table['draw'].nunique(), 'draw')} in {count(len(table), 'row')} to {out}")
