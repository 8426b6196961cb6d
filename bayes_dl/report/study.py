"""Everything that a report is made from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from weakref import WeakKeyDictionary

import pandas as pd

from bayes_dl.data.battery import Battery
from bayes_dl.data.formula import Formula
from bayes_dl.data.trials import DEFAULT_TASK
from bayes_dl.display.rows import leading, like, ranked, with_scoring
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import Issue, Severity, merged


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """An analysis's results, and what it was asked to do.

    Attributes:
        tables: By the names of their CSV files.
        models: By label.
        issues: Every finding about the data, the fits, their comparison and the folder, notes included.
        samplers: The sampler of each method that was asked for, from the simplest method up.
        priors: The name of the set of priors.
        draws: By method, each fit's draws per chain.
        warm_ups: Likewise the steps of warm-up, which are discarded.
        covariates: The columns about people that the analysis used or the user asked for. Reports are sent
            round, so no other column of the data may appear in one.
        factors: Those of the covariates that the formula takes as groups.
        simulated: Whether the data are simulated.

    The other attributes are the options of `analyze`.
    """

    tables: Mapping[str, pd.DataFrame]
    battery: Battery
    models: Mapping[str, Definition]
    issues: Sequence[Issue] = ()
    samplers: Mapping[str, str | None]
    priors: str = "default"
    draws: Mapping[str, Sequence[int]] = field(default_factory=dict)
    warm_ups: Mapping[str, Sequence[int]] = field(default_factory=dict)
    covariates: Collection[str] = ()
    factors: Collection[str] = ()
    seed: int
    versions: Mapping[str, str]
    simulated: bool = False
    by: str | None = None
    formula: Formula = None
    joint: str | None = None
    population: str = "independent"
    spread: Formula = None

    def __getitem__(self, name: str) -> pd.DataFrame:
        """Return a table, which is empty if the analysis has none."""
        return self._labelled_tables.get(name, pd.DataFrame())

    @cached_property
    def _labelled_tables(self) -> dict[str, pd.DataFrame]:
        return {
            name: with_scoring(table, self.tables.get("comparison")) for name, table in self.tables.items()
        }

    def valued(self, name: str, column: str) -> pd.DataFrame:
        """Return the rows of a table that have a result in this column."""
        table = self[name]
        return table.dropna(subset=column) if len(table) else table

    def named(self, model: str, parameter: str) -> str:
        """Write 'loss aversion (lambda)'. A parameter without a meaning keeps just its name."""
        known = self.models[model].parameters.get(parameter)
        return f"{known.meaning} ({parameter})" if known and known.meaning else parameter

    @property
    def of_choices_alone(self) -> bool:
        """Whether no model explains anything else, such as response times or ratings."""
        return all(definition.scored is None for definition in self.models.values())

    @property
    def methods(self) -> list[str]:
        """The methods that were asked for. The last is the most complete."""
        return list(self.samplers)

    @property
    def people(self) -> pd.DataFrame:
        """A row for each participant, with only the covariates that may be shown."""
        everything = self.battery.covariates
        return everything[[name for name in everything if name in self.covariates or name == self.by]]

    @cached_property
    def comparisons(self) -> list[pd.DataFrame]:
        """For each group and task, the comparison by the most complete method that gave a result."""
        return leading(self["comparison"], "value", "group", "task")

    @cached_property
    def _winners(self) -> list[pd.Series]:
        return [ranked(rows).iloc[0] for rows in self.comparisons]

    def of_best(self, table: pd.DataFrame) -> list[pd.DataFrame]:
        """Return a table's rows for the model that ranks first in each comparison."""
        found = (like(table, winner, "task", "method", "model") for winner in self._winners)
        return [rows for rows in found if len(rows)]

    def notes(self, *, about_data: bool) -> list[Issue]:
        """Return what was decided or assumed, either in reading the data or after that."""
        return [issue for issue in self._issues(about_data) if issue.severity == Severity.NOTE]

    def warnings(self, *, about_data: bool) -> list[Issue]:
        """Return the warnings on the data, or all the others. The most severe come first."""
        return [issue for issue in self._issues(about_data) if issue.severity != Severity.NOTE]

    def _issues(self, about_data: bool) -> tuple[Issue, ...]:
        codes_of_data = {issue.code for part in self.battery.parts for issue in part.issues}
        # Files that name no task get a placeholder, which is no use at the start of a sentence.
        return merged(
            replace(issue, task=None) if issue.task == DEFAULT_TASK else issue
            for issue in self.issues
            if (issue.code in codes_of_data) == about_data
        )


def once_per_study[T](decide: Callable[[Study], T]) -> Callable[[Study], T]:
    """Remember a verdict for as long as its study lives, since the page and the terminal both need it."""
    known: WeakKeyDictionary[Study, T] = WeakKeyDictionary()

    @wraps(decide)
    def remembered(study: Study) -> T:
        if study not in known:
            known[study] = decide(study)
        return known[study]

    return remembered
