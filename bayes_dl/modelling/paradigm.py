"""A paradigm: which columns a trial has, and in which order they happen."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Literal, Self

from bayes_dl.errors import InputError, listing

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
    scores_first_trial: ClassVar[bool] = True
    # What sentences and tables call one of the things chosen between.
    option_word: ClassVar[str] = "option"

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
