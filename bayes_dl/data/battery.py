"""The trials of one analysis, whose tasks may be of different paradigms."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd

from bayes_dl.data.design import level_label
from bayes_dl.data.findings import Finding
from bayes_dl.data.text import folded
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, Severity, listing

# Covariates that say who a person is, whatever the task.
_IDENTITY = re.compile(r"group|gr?p|diagnosis|dx|patient|cohort|sex|gender")
# A covariate on which two tasks agree for this share of people is taken to be the same one. An order or a
# version that is drawn anew for each task agrees for half of them.
_SAME_COVARIATE = 0.8
_MOST_LEVELS = 6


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
        """One row per participant. Where the parts disagree, it has the first one's value."""
        return pd.concat(part.covariates for part in self.parts).groupby(level=0, sort=False).first()

    def by_task(self) -> dict[str, Trials]:
        return {task: part.select(task=task) for part in self.parts for task in part.tasks}

    def part_with(self, task: str) -> Trials:
        return next(part for part in self.parts if task in part.tasks)

    def prefix(self, part: Trials) -> str:
        """Give what starts a sentence about one part, if there are several."""
        return f"{listing(part.tasks)}: " if len(self.parts) > 1 else ""

    def strangers(self) -> list[Trials]:
        """Give the parts that share nobody with any other."""
        if len(self.parts) == 1:
            return []
        parts_done = pd.Series([who for part in self.parts for who in part.participants]).value_counts()
        return [part for part in self.parts if parts_done[list(part.participants)].max() == 1]

    def disagreements(self, part: Trials) -> list[Finding]:
        """Find the people who are one thing in this part and another elsewhere, as control and patient."""
        found = []
        for name, other, pairs in self._shared_covariates(part):
            differing = _differing(pairs)
            is_factor = pairs.nunique().max() <= _MOST_LEVELS
            mostly_agree = len(pairs) >= 10 and len(differing) <= (1 - _SAME_COVARIATE) * len(pairs)
            if folded(name) == "age" and all(map(pd.api.types.is_numeric_dtype, pairs.dtypes)):
                has_aged = (differing["here"] - differing["there"]).abs() > 1
                found += _clashes(name, other, differing[has_aged], Severity.WARNING)
            elif _IDENTITY.fullmatch(folded(name)) and not _is_recoded(pairs):
                found += _clashes(name, other, differing, Severity.ERROR)
            elif is_factor and mostly_agree:
                found += _clashes(name, other, differing, Severity.WARNING)
        return found

    def require_agreement(self, names: Iterable[str]) -> None:
        """Refuse to group people by a covariate that puts someone in one group here and another there."""
        wanted = set(names)
        for part in self.parts:
            for name, other, pairs in self._shared_covariates(part):
                differing = _differing(pairs)
                is_factor = not pd.api.types.is_numeric_dtype(pairs["here"]) or pairs["here"].nunique() <= 2
                if name in wanted and is_factor and len(differing):
                    clash = _clashes(name, other, differing, Severity.ERROR)[0]
                    raise InputError(f"{self.prefix(part)}{clash.text}")

    def _shared_covariates(self, part: Trials) -> Iterator[tuple[str, Trials, pd.DataFrame]]:
        """Yield each covariate that another part has too, that part, and the values `here` and `there`."""
        own = part.covariates
        for other in self.parts:
            if other is part:
                continue
            theirs = other.covariates
            for name in own.columns.intersection(theirs.columns):
                yield name, other, pd.DataFrame({"here": own[name], "there": theirs[name]}).dropna()


def _differing(pairs: pd.DataFrame) -> pd.DataFrame:
    spelled = pairs.map(lambda value: folded(level_label(value)))
    return pairs[spelled["here"] != spelled["there"]]


def _is_recoded(pairs: pd.DataFrame) -> bool:
    """Whether the two only have other words for the same groups, as HC and control."""
    matches = pairs.drop_duplicates().map(lambda value: folded(level_label(value)))
    is_one_to_one = matches["here"].is_unique and matches["there"].is_unique
    return bool(is_one_to_one and not set(matches["here"]) & set(matches["there"]))


def _clashes(name: str, other: Trials, differing: pd.DataFrame, severity: Severity) -> list[Finding]:
    return [
        Finding(
            "covariates_disagree",
            severity,
            f"The {name} of {person} is {level_label(here)} here, but {level_label(there)} in "
            f"{listing(other.tasks)}. One id is one person in every task, so correct the files, or give "
            "different people different ids.",
            (str(person),),
            where=f"the {name} of {person}",
        )
        for person, here, there in differing.itertuples()
    ]


@contextmanager
def prefixed_errors(prefix: str) -> Iterator[None]:
    """Start the message of any `InputError` with this."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from error.__cause__
