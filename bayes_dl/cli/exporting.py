"""`draws` and `regressors`: what a saved fit holds, for those who work in other programs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import bayes_dl as bdl
from bayes_dl.cli import options as o
from bayes_dl.errors import InputError, count

if TYPE_CHECKING:
    from bayes_dl.data.trials import Trials

SavedFit = Annotated[Path, Argument(help="A saved fit, such as one in a results folder's fits/.")]


def draws(
    fit: SavedFit,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    draws: Annotated[int | None, Option(help="The most to keep. Default: a million rows' worth.")] = None,
) -> None:
    """Write a fit's posterior draws as a tidy CSV file."""
    from bayes_dl.data.text import write_csv

    if out.suffix.lower() != ".csv":
        raise InputError(f"--out must end in .csv, so that it cannot replace a fit. It is {str(out)!r}.")
    table = bdl.load(fit).to_frame(draws=draws)
    write_csv(table, out)
    print(f"Wrote {count(table['draw'].nunique(), 'draw')} in {count(len(table), 'row')} to {out}")


@o.reads_trials("paradigm")
def regressors(
    fit: SavedFit,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the events files.")],
    data: Annotated[
        list[str] | None,
        Option(
            metavar="FILE", help="The files that were fitted; repeat. Default: the results folder's trials."
        ),
    ] = None,
    onset: Annotated[
        list[str] | None,
        Option(
            metavar="[TYPE=]COLUMN", help="The column of onsets, or one for each trial type. Default: onset."
        ),
    ] = None,
    duration: Annotated[
        str | None, Option(metavar="COLUMN|SECONDS", help="Default: the column duration, or without one 0.")
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Write each person's trial-by-trial values and prediction errors as BIDS events files.

    A saved fit holds no onsets. They come from its results folder, or from the files given with --data.
    """
    from bayes_dl.api.fits import Fit

    if reading and not data:
        raise InputError(
            f"--{next(iter(reading)).replace('_', '-')} says how to read files. Give those with --data."
        )
    saved = bdl.load(fit)
    if not isinstance(saved, Fit):
        raise InputError("A mixture has no one value on a trial. Give the fit of one of its models.")
    if data:
        as_fitted: dict[str, Any] = {"paradigm": saved.trials.paradigm, "scale": saved.trials.scale}
        trials = bdl.read(o.source_of(data), **as_fitted | reading)
    else:
        trials = _trials_beside(fit, saved.trials)
    paths = saved.write_events(out, onset=_onsets(onset), duration=_duration(duration), trials=trials)
    print(f"Wrote {count(len(paths), 'events file')} to {out}")


def _trials_beside(fit: Path, fitted: "Trials") -> "Trials":
    """Find the trials, with all their columns, in the results folder whose fits/ holds this fit."""
    from bayes_dl.inference.storage import load_trials

    for path in sorted(fit.resolve().parent.parent.glob("trials*.nc")):
        trials = load_trials(path)
        if set(fitted.tasks) <= set(trials.tasks):
            return trials
    raise InputError(f"{fit} is in no results folder, so its onsets are unknown. Give the files with --data.")


def _onsets(texts: list[str] | None) -> str | dict[str, str]:
    """Read 'onset', or 'choice=cue_onset,outcome=feedback_onset'."""
    if not texts:
        return "onset"
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    return o.pairs("--onset", texts, "TYPE=COLUMN")


def _duration(text: str | None) -> str | float | None:
    """A number is seconds, and anything else a column."""
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
