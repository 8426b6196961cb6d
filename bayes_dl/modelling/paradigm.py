"""A paradigm: the columns of a trial, and all that follows from the kind of experiment."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError, Issue, listing, unknown
from bayes_dl.modelling.behaviour import Picture, Statistics, Summary, means_table
from bayes_dl.modelling.card import usual_models
from bayes_dl.modelling.column import MAX_OPTIONS, PLACE_COLUMNS, Column, checked_labels, numbered
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.modelling.runs import Runs
from bayes_dl.modelling.task import Script, Task

__all__ = ["MAX_OPTIONS", "PLACE_COLUMNS", "Column", "ModelUse", "Observed", "Paradigm", "numbered"]

type Labels = int | Sequence[Any]
# Covariate -> level -> the participants at that level.
type Groups = Mapping[str, Mapping[str, Sequence[str]]]


class Observed(Protocol):
    """The `Trials` that `read` and `simulate` return, as a paradigm's methods see them."""

    @property
    def paradigm(self) -> "Paradigm": ...

    @property
    def scale(self) -> float: ...

    @property
    def tasks(self) -> tuple[str, ...]: ...

    @property
    def issues(self) -> tuple[Issue, ...]: ...

    @property
    def trial_columns(self) -> pd.DataFrame: ...

    @property
    def _net_only(self) -> frozenset[str]: ...

    def to_frame(self) -> pd.DataFrame: ...


class ModelUse(NamedTuple):
    """A model that is about to be fitted: its name, the columns that move its choices, and its parameters."""

    name: str
    columns: frozenset[str]
    parameters: Mapping[str, Parameter]


@dataclass(frozen=True, repr=False)
class Paradigm:
    """A kind of experiment: the columns of one trial, in the order in which they happen.

        effort = Paradigm("effort", {
            "cue": Paradigm.shown(["red", "blue"]),
            "force": Paradigm.shown(),
            "accept": Paradigm.choice(["no", "yes"], given="cue"),
            "reward": Paradigm.outcome(given=["cue", "accept"]),
        }, picture=Picture("Offers accepted", option="yes", by="force"))

    Subclass it to add checks, tasks or a picture that no `Picture` describes. The built-in paradigms are such
    subclasses, and use nothing but `bayes_dl.authoring`.

    Args:
        name: What messages and reports call it.
        columns: By the name that files and models use.
        afresh: A column, such as "block", at each new value of which learning starts afresh.
        deadline: The seconds that people had to respond, as `read` was told. It overrules a time column's.
        picture: What `behaviour` and the predictive check draw. By default, each option's share by block.

    Attributes:
        option_word: What sentences and tables call one of the things that are chosen between.
        scores_first_trial: Whether trial 1 counts. It is the same for every model, so that all models of
            one data set score the same choices.
        learns_from_missed_trials: Whether people see the outcome of a trial that they miss. Models then learn
            from it, and see its choice as -1.
        responds_on_cue: Whether people usually decide first and respond at a later cue, so that a very
            short response time is no sign of carelessness.
        any_number_of_options: Whether a task may have another number of options in the first choice.
        conventions: A subclass of `Conventions`, which says how labs' files name and code the columns.
        model_folder: The folder of built-in model cards that were written for it.
        captions: What the report says of each table of `statistics`, by the table's name.
        has_paper_tables: Whether the report lays out its results as the tables of Ahn et al. (2008).
    """

    name: str
    columns: Mapping[str, Column]
    _: KW_ONLY
    afresh: str | None = None
    deadline: float | None = None
    picture: Picture = field(default_factory=Picture)

    option_word: ClassVar[str] = "option"
    scores_first_trial: ClassVar[bool] = True
    learns_from_missed_trials: ClassVar[bool] = False
    responds_on_cue: ClassVar[bool] = False
    any_number_of_options: ClassVar[bool] = False
    conventions: ClassVar[type[Any] | None] = None
    model_folder: ClassVar[str | None] = None
    captions: ClassVar[Mapping[str, str]] = {
        "behaviour": "What people did: means over participants, with their standard errors."
    }
    has_paper_tables: ClassVar[bool] = False

    # Columns

    @staticmethod
    def shown(
        labels: Labels | None = None,
        *,
        amount: bool = False,
        low: float | None = None,
        high: float | None = None,
    ) -> Column:
        """What is known before the next choice: a number, or one of these labels (1 to N for N).

        An `amount` is a sum of money or points, which is divided by the trials' scale. `read` refuses a
        number below `low` or above `high`, such as a chance that is written in percent.
        """
        known = None if labels is None else checked_labels(labels)
        return Column("shown", known, amount=amount, **_checked_ends(low, high, "a column's range"))

    @staticmethod
    def choice(labels: Labels, *, given: str | Sequence[str] = ()) -> Column:
        """A choice among these labels (1 to N for N). Models see them as 0, 1, ....

        `given` names earlier columns of labels, such as a cue. The Bernoulli baseline then has shares of its
        own for each of their values.
        """
        return Column("choice", checked_labels(labels), given=_names(given))

    @staticmethod
    def outcome(
        labels: Labels | None = None, *, given: str | Sequence[str] = (), independent: bool = False
    ) -> Column:
        """What follows a choice: an amount, or one of these labels (1 to N for N).

        `given` names the earlier columns of labels on which it depends, such as the cue and the choice. Its
        schedule can then be inferred from observed trials, so that they can be simulated without a task.
        An `independent` outcome is the same whatever is chosen, so each person's own is simply replayed.
        """
        if independent and given:
            raise InputError("An outcome is either independent, or given other columns. Leave one out.")
        known = None if labels is None else checked_labels(labels)
        return Column("outcome", known, amount=labels is None, given=_names(given), independent=independent)

    @staticmethod
    def time(*, deadline: float | None = None) -> Column:
        """How long the choice just before it took, in seconds. Only models of response times score it.

        With a `deadline`, a missed trial is an omission, which such a model scores too.
        """
        return Column("time", deadline=_checked_deadline(deadline))

    @staticmethod
    def rating(low: float | None = None, high: float | None = None) -> Column:
        """A number that the person gives, on a scale from `low` to `high`. It may be empty on any trial."""
        return Column("rating", **_checked_ends(low, high, "a rating's scale"))

    def __post_init__(self) -> None:
        object.__setattr__(self, "deadline", _checked_deadline(self.deadline))
        _check_columns(self.name, self.columns)
        object.__setattr__(self, "columns", dict(self.columns))
        _check_given(self.step_columns())
        if not isinstance(self.picture, Picture):
            raise InputError(f"A paradigm's picture is a bayes_dl.Picture, not {self.picture!r}.")
        self.picture.check(self.step_columns())

    @property
    def learns(self) -> bool:
        """Whether the order of the trials matters. By default it does if anything follows a choice."""
        return any(column.kind == "outcome" for column in self.columns.values())

    @property
    def choice_columns(self) -> list[str]:
        """The columns in which an empty cell marks a missed trial."""
        return [name for name, column in self.columns.items() if column.kind == "choice"]

    def played_rows(self, frame: pd.DataFrame) -> pd.Series:
        """Mark the rows of `Trials.to_frame()` that are not missed trials."""
        return frame[self.choice_columns].notna().all(axis=1)

    def option_labels(self, options: int) -> tuple[str, ...]:
        """Return the labels that the first choice has if it has so many options."""
        return numbered(options)

    def with_options(self, options: int) -> Self:
        """Return the same paradigm with so many options in the first choice."""
        name = self.choice_columns[0]
        column = replace(self.columns[name], labels=self.option_labels(options))
        return replace(self, columns={**self.columns, name: column})

    def showing(self, shown: Mapping[str, Column]) -> Self:
        """Return the same paradigm with further columns that are known at the start of each trial."""
        for name in shown:
            if name in self.columns:
                raise InputError(f"The paradigm {self.name} has a column {name!r} already.")
        return replace(self, columns={**shown, **self.columns})

    # Steps. Override all three where a row of the file is not what a model sees, as a balloon is many pumps.

    @property
    def row_is_one_step(self) -> bool:
        """Whether each row is one step. If a row's choice is a number, it stands for several choices."""
        return all(self.columns[name].labels for name in self.choice_columns)

    def step_columns(self) -> Mapping[str, Column]:
        """Return the columns that models read and tasks give. By default they are those of a row."""
        return self.columns

    def to_steps(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Turn played rows, with labels as their positions, into steps. Each step keeps its row's index."""
        return rows

    def to_rows(self, steps: pd.DataFrame) -> pd.DataFrame:
        """Turn steps back into rows."""
        return steps

    # Checks

    def check(self, trials: Observed) -> Iterable[Issue]:
        """Yield what is wrong or unlikely in these trials. `read` calls it.

        An issue whose severity is "error" makes `read` refuse, unless its code is in `accept`. Any other
        stays with the trials, and with every result that is made from them.
        """
        return ()

    def check_model(self, model: ModelUse, trials: Observed) -> Iterable[Issue]:
        """Yield the ways in which a model does not suit these trials. An error makes `fit` refuse."""
        return ()

    # Models and tasks

    def usual_models(self) -> Sequence[Any]:
        """Return the models that are fitted when none are named."""
        return usual_models(self.model_folder) if self.model_folder else ()

    def task(
        self,
        play: Script,
        *,
        n_trials: int,
        name: str | None = None,
        description: str = "your own task",
        steps_per_trial: int = 1,
        open_ended: bool = False,
    ) -> Task:
        """Make a task of this paradigm, to simulate. `play(player, rng)` leads people through its trials.

            def play(player, rng):
                for _ in range(player.n_trials):
                    accept = player.choose("accept", force=rng.uniform(0, 1, player.size))
                    player.finish(reward=accept * rng.integers(5, size=player.size))

        Args:
            description: What reports say of its schedule.
            steps_per_trial: The most steps that one trial can take.
            open_ended: Whether doing well ends a run early.
        """
        if not callable(play):
            raise InputError(f"A task is a function play(player, rng), not {play!r}.")
        return Task(
            name or self.name,
            self,
            n_trials,
            description,
            play,
            steps_per_trial=steps_per_trial,
            open_ended=open_ended,
        )

    def tasks(self) -> Sequence[Task]:
        """Return the paradigm's tasks. The first is the standard one, for which the paradigm can stand."""
        return ()

    def infer_task(self, trials: Observed) -> Task | None:
        """Return the task that the trials came from, or None to have it inferred from the columns' `given`.

        Raises:
            UnknownSchedule: The trials do not show what the task would pay for other choices.
        """
        return None

    # Behaviour

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        """Return each run's value at each point of the picture, for observed and simulated runs alike.

        `chosen` has the choices to describe: the runs' own, or ones drawn one step ahead of that history.
        Only the trials of `runs.played` count, which for a picture of one condition are not all.
        """
        return self.picture.summary(runs, chosen, block)

    def kinds_of_response(self, runs: Runs, choice: str, chosen: Array) -> Mapping[str, Array]:
        """Mark each kind of response whose times are drawn apart, such as correct and wrong ones.

        `chosen` has the options taken in the column `choice`, as (run, trial). By default each is a kind.
        """
        labels = dict(runs.layout.columns)[choice].labels or ()
        return {label: chosen == option for option, label in enumerate(labels)}

    def statistics(
        self, trials: Observed, values: pd.DataFrame, block: int, groups: Groups, good: Iterable[str] | None
    ) -> Statistics:
        """Return the tables of one task's observed behaviour. By default that is the picture's means.

        `values` has what `behaviour` gave, with a row for each participant. `groups` and `good` are the
        options `by` and `good` of `bayes_dl.behaviour`.
        """
        if good is not None:
            raise InputError(f"The paradigm {self.name} has no good options to name.")
        table = means_table(trials.tasks[0], values).assign(**self.picture.titles(block))
        return Statistics({"behaviour": table})

    # Files

    def to_json(self) -> dict[str, Any]:
        """Describe the paradigm as plain data. Its code is not stored, only the names of its classes."""
        lineage = [kind for kind in type(self).__mro__ if issubclass(kind, Paradigm)]
        about = {
            "name": self.name,
            "classes": [class_label(kind) for kind in lineage],
            "afresh": self.afresh,
            "deadline": self.deadline,
            "steps": list(self.step_columns()),
            "scores_first_trial": self.scores_first_trial,
            "columns": {name: _stated(asdict(column)) for name, column in self.columns.items()},
            "drawn_by": next(class_label(kind) for kind in lineage if "behaviour" in vars(kind)),
            "picture": _stated(asdict(self.picture)),
        }
        return _stated(about)

    def __repr__(self) -> str:
        columns = (
            f"{name} ({column.kind}: {listing(column.labels or ['a number'], MAX_OPTIONS)})"
            for name, column in self.columns.items()
        )
        return f"Paradigm {self.name}: {', then '.join(columns)}"


def class_label(kind: type[Paradigm]) -> str:
    """Name a class in a file. A user's goes by its bare name, since its module depends on how it was run."""
    if kind.__module__.startswith("bayes_dl."):
        return f"bayes_dl.{kind.__name__}"
    return kind.__name__


def _stated(entries: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out what is absent, for which TOML has no value, and turn tuples into lists as JSON does."""
    present = {name: value for name, value in entries.items() if value not in (None, ())}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in present.items()}


def _checked_deadline(seconds: Any) -> float | None:
    if seconds is None:
        return None
    if isinstance(seconds, bool) or not isinstance(seconds, Real) or not 0 < float(seconds) < math.inf:
        raise InputError(f"A deadline is a positive number of seconds, not {seconds!r}.")
    return float(seconds)


def _checked_ends(low: Any, high: Any, what: str) -> dict[str, Any]:
    ends = {"low": low, "high": high}
    for end in ends.values():
        if end is not None and not (isinstance(end, Real) and math.isfinite(end)):
            raise InputError(f"An end of {what} is a number, or None if it is open, not {end!r}.")
    if low is not None and high is not None and low >= high:
        raise InputError(f"{what.capitalize()} runs from low to high, not from {low:g} to {high:g}.")
    return {name: None if end is None else float(end) for name, end in ends.items()}


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _check_columns(paradigm: str, columns: Mapping[str, Column]) -> None:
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
        raise InputError(f"The paradigm {paradigm} needs a Paradigm.choice(...) among its columns.")
    for name, kind, before in zip(columns, kinds, [None, *kinds], strict=False):
        if kind == "time" and before != "choice":
            raise InputError(f"The time {name!r} must come directly after the choice that took it.")
    if "outcome" in kinds[: kinds.index("choice")]:
        raise InputError(
            f"The outcome {list(columns)[kinds.index('outcome')]!r} comes before any choice. List the "
            "columns in time order; what is known before the choice is Paradigm.shown()."
        )


def _check_given(columns: Mapping[str, Column]) -> None:
    earlier: list[str] = []
    for name, column in columns.items():
        for other in column.given:
            if other not in earlier:
                raise InputError(
                    f"The column {name!r} can only be given earlier columns of labels. "
                    f"{unknown('such column', other, earlier)}"
                )
        if column.labels:
            earlier.append(name)
