"""A paradigm: which columns a trial has, and in which order they happen."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError, listing
from bayes_dl.modelling.behaviour import Picture, Summary, shares_by_block
from bayes_dl.modelling.task import Script, Task

if TYPE_CHECKING:
    import pandas as pd

    from bayes_dl.data.runs import Runs

MAX_OPTIONS = 12
# Every table of trials has these, so no paradigm may use them for a column of its own.
PLACE_COLUMNS = ("participant", "task", "session", "block", "afresh", "trial")


@dataclass(frozen=True)
class Column:
    """One thing that happens in a trial.

    Attributes:
        kind: What is "shown" to the person, a "choice" of theirs, or an "outcome" that follows one.
        labels: Its possible values, which models see as 0, 1, .... None for a number.
        amount: Whether it is a payoff, which is divided by the scale before a model sees it.
        given: The earlier columns whose values set it apart: a choice's baseline has shares for each of
            them, and an outcome has a schedule for each.
        aliases: Other names by which a model may ask for it.
    """

    kind: Literal["shown", "choice", "outcome"]
    labels: tuple[str, ...] | None = None
    _: KW_ONLY
    amount: bool = False
    given: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()

    @property
    def options(self) -> int:
        """How many values it has. 0 for a number."""
        return len(self.labels or ())


def numbered(options: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(1, options + 1))


def _labels(given: Any) -> tuple[str, ...]:
    if isinstance(given, str | bool) or not isinstance(given, int | Sequence):
        raise InputError(f"Give a number of options, or their labels in a list, not {given!r}.")
    if not 2 <= (given if isinstance(given, int) else len(given)) <= MAX_OPTIONS:
        raise InputError(f"A column of labels has 2 to {MAX_OPTIONS} of them, not {given!r}.")
    labels = numbered(given) if isinstance(given, int) else tuple(str(label).strip() for label in given)
    if len({label.casefold() for label in labels} - {""}) < len(labels):
        raise InputError(f"Labels must differ in more than case, and none may be empty: {given!r}.")
    return labels


@dataclass(frozen=True, repr=False)
class Paradigm:
    """A kind of experiment: the columns of one trial, in the order in which they happen.

        effort = Paradigm("effort", {
            "force": Paradigm.shown(),
            "accept": Paradigm.choice(["no", "yes"]),
            "reward": Paradigm.outcome(),
        })

    Args:
        name: What messages and reports call it.
        columns: By the name that files and models use.
        afresh: A column, such as "block", at each new value of which learning starts afresh.
    """

    name: str
    columns: Mapping[str, Column]
    _: KW_ONLY
    afresh: str | None = None

    # The same for every model, so that all models of one data set score the same choices.
    _scores_first_trial: ClassVar[bool] = True
    # What sentences and tables call one of the things chosen between.
    option_word: ClassVar[str] = "option"
    _picture: ClassVar[Picture] = Picture("Share of choices")
    # Its own names for the columns `level` and `series` in tables of behaviour, if it has released any.
    _table_names: ClassVar[Mapping[str, str]] = {}

    @staticmethod
    def shown(labels: int | Sequence[Any] | None = None) -> Column:
        """What is known before the next choice: a number, or one of these labels (1 to N for N)."""
        return Column("shown", None if labels is None else _labels(labels))

    @staticmethod
    def choice(labels: int | Sequence[Any]) -> Column:
        """A choice among these labels (1 to N for N). Models see them as 0, 1, ...."""
        return Column("choice", _labels(labels))

    @staticmethod
    def outcome(labels: int | Sequence[Any] | None = None) -> Column:
        """What follows a choice: a number, or one of these labels (1 to N for N)."""
        return Column("outcome", None if labels is None else _labels(labels), amount=labels is None)

    def __post_init__(self) -> None:
        columns = self.columns
        if not isinstance(columns, Mapping) or not all(isinstance(c, Column) for c in columns.values()):
            raise InputError(
                "A paradigm's columns are a dict, in time order, of Paradigm.shown(), Paradigm.choice(...) "
                "and Paradigm.outcome()."
            )
        for name in columns:
            if not isinstance(name, str) or not name.isidentifier() or name.casefold() in PLACE_COLUMNS:
                raise InputError(
                    f"A paradigm cannot call a column {name!r}. Use letters, digits and _, and none of "
                    f"{listing(PLACE_COLUMNS)}, which every paradigm has already."
                )
        kinds = [column.kind for column in columns.values()]
        if "choice" not in kinds:
            raise InputError(f"The paradigm {self.name} needs a Paradigm.choice(...) among its columns.")
        if "outcome" in kinds[: kinds.index("choice")]:
            raise InputError(
                f"The outcome {list(columns)[kinds.index('outcome')]!r} comes before any choice. List the "
                "columns in time order; what is known before the choice is Paradigm.shown()."
            )
        object.__setattr__(self, "columns", dict(columns))

    def task(self, play: Script, *, n_trials: int, name: str | None = None) -> Task:
        """A task of this paradigm, to simulate. `play(player, rng)` leads people through its trials.

        def play(player, rng):
            for _ in range(player.n_trials):
                accept = player.choose("accept", force=rng.uniform(0, 1, player.size))
                player.finish(reward=accept * rng.integers(5, size=player.size))
        """
        if not callable(play):
            raise InputError(f"A task is a function play(player, rng), not {play!r}.")
        return Task(name or self.name, self, n_trials, "your own task", play)

    def _inputs(self) -> Mapping[str, Column]:
        """The columns of one step, which is what models read and tasks give. By default, those of a row."""
        return self.columns

    def _steps(self, rows: "pd.DataFrame") -> "pd.DataFrame":
        """From played rows, with labels as positions, to steps. Each step keeps its row's index."""
        return rows

    def _rows(self, steps: "pd.DataFrame") -> "pd.DataFrame":
        """The inverse of `_steps`."""
        return steps

    def _behaviour(self, runs: "Runs", chosen: Mapping[str, Array], block: int) -> Summary:
        """What the paradigm's picture shows of each run.

        `chosen` has the choices to describe: the runs' own, or ones drawn one step ahead of that history.
        """
        name, column = next(iter(runs.layout.choices.items()))
        return shares_by_block(
            runs, {label: chosen[name] == i for i, label in enumerate(column.labels or ())}, block
        )

    @property
    def _choices(self) -> list[str]:
        """The columns in which an empty cell marks a missed trial."""
        return [name for name, column in self.columns.items() if column.kind == "choice"]

    def _with_options(self, options: int) -> Self:
        """The same with so many options in the first choice."""
        name = self._choices[0]
        column = replace(self.columns[name], labels=self._option_labels(options))
        return replace(self, columns={**self.columns, name: column})

    def _option_labels(self, options: int) -> tuple[str, ...]:
        return numbered(options)

    def _showing(self, shown: Mapping[str, Column]) -> Self:
        """The same with further columns that are known at the start of each trial."""
        if taken := [name for name in shown if name in self.columns]:
            raise InputError(f"The paradigm {self.name} has a column {taken[0]!r} already.")
        return replace(self, columns={**shown, **self.columns})

    def __repr__(self) -> str:
        columns = (
            f"{name} ({column.kind}: {listing(column.labels or ['a number'], MAX_OPTIONS)})"
            for name, column in self.columns.items()
        )
        return f"Paradigm {self.name}: {', then '.join(columns)}"
