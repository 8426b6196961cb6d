"""Progress bars for long work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from bayes_dl.data.text import printable

# (stage, share of it done)
type Report = Callable[[str, float], None]


def silent(stage: str, share: float) -> None:
    """A report that shows nothing."""


def say(text: str) -> None:
    """Print a line of news on standard error, above any bar. Users' text in it is shown, never obeyed."""
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr)


@contextmanager
def progress_bar(title: str, show: bool) -> Iterator[Report]:
    """Show a bar on standard error, or in the notebook, that disappears when the work is done."""
    if not show:
        yield silent
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    with Progress(*columns, console=console, transient=True, disable=not live, refresh_per_second=4) as bar:
        # The total is never quite reached, because a finished task's clock stops.
        task = bar.add_task(printable(title), total=1.001)
        yield lambda stage, share: bar.update(
            task, description=printable(f"{title}: {stage}"), completed=share
        )


@contextmanager
def advancing(title: str, stage: str, show: bool, total: float = 1) -> Iterator[Callable[[float], None]]:
    """Show the same bar, for work that says how much more it has done."""
    done = 0.0
    with progress_bar(title, show) as report:

        def advance(more: float) -> None:
            nonlocal done
            done += more
            report(stage, done / total)

        yield advance
