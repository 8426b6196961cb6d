"""`search`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bayes_dl as bdl
from bayes_dl.cli import options as o


@o.reads_trials()
def search(
    files: o.Files,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="A folder for the results. The same command carries on from it."),
    ] = None,
    confirm: Annotated[
        str | None,
        Option(metavar="TASK|FILE", help="Another task to test the winner on: its name, or a file."),
    ] = None,
    start: Annotated[
        str | None,
        Option(metavar="MODEL", help="The first model: a name, a card, or parts as in PU,DEL,TIC."),
    ] = None,
    parts: Annotated[
        str | None, Option(metavar="NAME,...", help="The built-in parts to try. Default: all.")
    ] = None,
    rules: Annotated[
        list[str] | None, Option(metavar="FILE.py:NAME", help="A rule of your own to try too; repeat.")
    ] = None,
    max_parameters: Annotated[
        int | None, Option(metavar="N", help="The most that the winner may have.")
    ] = None,
    set_aside: Annotated[
        str | None, Option(metavar="SHARE|ID,...", help="Who is kept out of the search. Default: a third.")
    ] = None,
    leaders: Annotated[int, Option(metavar="N", help="How many of the best models are fitted in full.")] = 3,
    *,
    reading: dict[str, Any],
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Search a library of parts for the best model of gambling, bandit or reversal data."""
    from bayes_dl.data.text import printable

    trials = bdl.read(o.source_of(files), **reading)
    other_task: Any = confirm
    if confirm is not None and confirm not in trials.tasks and Path(confirm).exists():
        # Those who are left out of the first task need not be in the other.
        other_task = bdl.read(confirm, **{key: value for key, value in reading.items() if key != "exclude"})
    is_list = start is not None and "," in start and not Path(start).exists()
    result = bdl.search(
        trials,
        confirm=other_task,
        start=_items(start) if is_list else start,
        parts=_items(parts),
        rules=rules or (),
        max_parameters=max_parameters,
        set_aside=_share_or_ids(set_aside),
        leaders=leaders,
        out=out,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
    )
    print(result, result.model, sep="\n\n")
    if out is not None:
        print(printable(f"The tables, the figure and the winner's card are in {out}."))


def _items(text: str | None) -> list[str] | None:
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def _share_or_ids(text: str | None) -> Any:
    if text is None:
        return 1 / 3
    try:
        return float(text)
    except ValueError:
        return _items(text)
