"""The trials of one analysis, whose tasks may be of different paradigms."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd

from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Battery:
    """Each part was read on its own, with one paradigm and scale. One id is one person in every part."""

    parts: tuple[Trials, ...]

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(task for part in self.parts for task in part.tasks)

    @property
    def participants(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(who for part in self.parts for who in part.participants))

    @property
    def covariates(self) -> pd.DataFrame:
        return pd.concat(part.covariates for part in self.parts).groupby(level=0, sort=False).first()

    def by_task(self) -> dict[str, Trials]:
        return {task: part.select(task=task) for part in self.parts for task in part.tasks}

    def part_with(self, task: str) -> Trials:
        return next(part for part in self.parts if task in part.tasks)

    def prefix(self, part: Trials) -> str:
        """What starts a sentence about one part, if there are several."""
        return f"{listing(part.tasks)}: " if len(self.parts) > 1 else ""

    def strangers(self) -> list[Trials]:
        """The parts that share nobody with any other."""
        if len(self.parts) == 1:
            return []
        parts_done = pd.Series([who for part in self.parts for who in part.participants]).value_counts()
        return [part for part in self.parts if parts_done[list(part.participants)].max() == 1]


@contextmanager
def prefixed_errors(prefix: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from error.__cause__
