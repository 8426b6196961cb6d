"""A better task: searching for one, and scoring several side by side."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bayes_dl.api.display import Result, draw, flagged, table, warn
from bayes_dl.api.planned_people import groups_of, labelled, people_of, task_of
from bayes_dl.data.runs import Layout
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.evaluation.cohorts import check_size, whole_number
from bayes_dl.inference.progress import advancing
from bayes_dl.inference.seeds import settle_seed, stream
from bayes_dl.modelling.paradigm import MAX_OPTIONS
from bayes_dl.modelling.task import Task
from bayes_dl.paradigms.tasks import TaskSource, get_task
from bayes_dl.prospective import task_search
from bayes_dl.prospective.people import People
from bayes_dl.prospective.posteriors import doubts
from bayes_dl.prospective.task_space import Limits, space_like

FEWEST_CANDIDATES, MOST_CANDIDATES, FEWEST_SIMULATED = 48, 100_000, 100


class TaskDesign(Result):
    """Tasks scored on simulated people whom no search has seen."""

    rivals = table("rivals", "As `table`, under each rival model.")
    separation = table("separation", "With `separate`: the share of people assigned rightly, by task.")
    table = table("explained", "By task and parameter: the share of variance `explained`, and its `se`.")

    def __init__(
        self, task: Task, tables: Mapping[str, pd.DataFrame], warnings: Iterable[str], about: str
    ) -> None:
        super().__init__(tables, warnings)
        self._task, self._about = task, about

    @property
    def task(self) -> Task:
        """The task that the search found. Without a search, the best of those given."""
        return self._task

    def plot(self, *, ax: Any = None) -> Any:
        """What each task explains of each parameter, under each model. Returns matplotlib axes."""
        return draw("design", pd.concat([self.table, self.rivals]), ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        yield self._about
        if len(self.separation):
            yield from ("The share of people assigned rightly:", self.separation)
        yield "The share of the variance between people that a task explains (standard error):"
        rows = pd.concat([self.table, self.rivals])
        cells = rows.assign(cell=rows["explained"].map("{:z.2f}".format) + rows["se"].map(" ({:.2f})".format))
        wide = cells.pivot_table("cell", ["model", "parameter"], "task", "first", sort=False)
        yield wide.rename_axis(columns=None).reset_index(allow_duplicates=True)
        yield from (f"Task {self.task!r}.", *flagged(self.warnings))


def _listed(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def _by_name(tasks: Sequence[Task]) -> dict[str, Task]:
    """Numbered where names repeat."""
    names = [task.name for task in tasks]
    return {
        f"{task.name} ({position})" if names.count(task.name) > 1 else task.name: task
        for position, task in enumerate(tasks, 1)
    }


def _goal(compared: Sequence[People], measure: Any, separating: bool) -> task_search.Goal:
    if separating:
        if len(compared) < 2 or measure is not None:
            raise InputError("separate takes two or more fits or models, or a factor, and no measure.")
        return lambda task, size, rng: float(task_search.separation(compared, task, size, rng).expected)
    people, *others = compared
    if others:
        raise InputError("measure takes one fit or model. Give the others as rivals, or all as separate.")
    for name in _listed(measure):
        if name not in people.names:
            raise unknown("parameter", name, people.names)
    rows = np.isin(people.names, _listed(measure) or people.names)
    return lambda task, size, rng: float(task_search.explained(people, task, size, rng).expected[rows].mean())


def design(
    source: Any = None,
    *,
    measure: str | Sequence[str] | None = None,
    separate: Any = None,
    like: TaskSource | None = None,
    tasks: Sequence[TaskSource] | None = None,
    rivals: Any = None,
    population: Any = None,
    n_trials: int | None = None,
    options: int | None = None,
    limits: Mapping[str, float | tuple[float, float]] | None = None,
    round_to: float | Mapping[str, float] | None = None,
    good: Sequence[str] | None = None,
    candidates: int = 480,
    simulated: int = 3000,
    seed: int | None = None,
    progress: bool = True,
) -> TaskDesign:
    """Search payoffs or offers for the task that best measures parameters, or separates models or groups.

    Args:
        source: A hierarchical fit, or a model with `population`.
        measure: The parameter, or parameters, to measure well. By default all.
        separate: In place of `source`, fits or models to tell apart; or with it, a factor of its formula.
        like: The task to start from, which sets whatever the limits leave open. By default the fit's own.
        tasks: Further tasks to score. Given without `like`, they are only scored, and nothing is searched.
        rivals: Other fits or models, under which every task is scored too.
        population: Each parameter's latent (mu, sigma), or a dict of those by model.
        n_trials: The length of every task.
        options: The number of decks or arms.
        limits: By column, the highest value or (lowest, highest): `{"gain": 2, "loss": 12.5}`.
        round_to: Every amount is a multiple of this. One number, or one by column.
        good: The options that must gain in the long run, and alone pay more than the average one.
        candidates: How many tasks the search tries.
        simulated: Fresh people for the final scores. More make `se` smaller.
    """
    by_factor, seed = isinstance(separate, str), settle_seed(seed)
    if (source is None) != (separate is not None and not by_factor):
        raise InputError(
            "Give a fit or a model to design for, or else the fits to tell apart as separate=[...]."
        )
    sources = labelled(separate if source is None else source)
    others = labelled(rivals) if rivals else {}
    others = {f"{label} (rival)" if label in sources else label: rival for label, rival in others.items()}
    given = _listed(tasks)
    searching = like is not None or not given
    if searching:
        given.insert(0, task_of(sources) if like is None else like)
    elif any(value is not None for value in (options, limits, round_to, good)):
        raise InputError("Limits are for a search. Give like, the task that it starts from.")
    scored = [get_task(task, n_trials=n_trials) for task in given]
    if not FEWEST_CANDIDATES <= whole_number("candidates", candidates) <= MOST_CANDIDATES:
        raise InputError(
            f"candidates must be from {FEWEST_CANDIDATES} to {MOST_CANDIDATES:,}, not {candidates}."
        )
    if options is not None and whole_number("options", options, 2) > MAX_OPTIONS:
        raise InputError(f"A task has at most {MAX_OPTIONS} options, not {options}.")
    check_size(whole_number("simulated", simulated, FEWEST_SIMULATED), max(task.n_trials for task in scored))

    everyone, warnings = people_of(sources | others, population, scored[0])
    own = (
        groups_of(source, separate, scored[0]) if by_factor else {label: everyone[label] for label in sources}
    )
    everyone = own | {label: everyone[label] for label in others}
    for task in scored:
        for people in everyone.values():
            people.definition.check_runs_on(Layout.of(task.paradigm))
    compared = list(own.values())
    goal = _goal(compared, measure, separate is not None)

    with threadpool_limits(1):
        if searching:
            wanted = Limits(options, limits, round_to, [str(name) for name in _listed(good)])
            space = space_like(scored[0], compared[0], wanted, stream(seed, "design", "like"))
            with advancing("design", "searching", progress) as advance:
                scored.insert(0, task_search.search(space, goal, candidates, seed, advance))
        named, explained, separation = _by_name(scored), [], []
        with advancing("design", "scoring", progress, len(named) * len(everyone)) as advance:
            for name, task in named.items():
                for label, people in everyone.items():
                    score = task_search.explained(
                        people, task, simulated, stream(seed, "design", "score", label)
                    )
                    columns = {"parameter": people.names, "explained": score.value, "se": score.se}
                    explained.append(pd.DataFrame({"task": name, **columns, "model": label}))
                    warnings += doubts([score.poor], f"{label} on {name}")
                    advance(1)
                if separate is not None:
                    score = task_search.separation(compared, task, simulated, stream(seed, "design", "apart"))
                    separation.append({"task": name, "correct": float(score.value), "se": float(score.se)})

    rows = pd.concat(explained, ignore_index=True)
    tables = {
        "explained": rows[rows["model"].isin(list(own))].reset_index(drop=True),
        "rivals": rows[~rows["model"].isin(list(own))].reset_index(drop=True),
        "separation": pd.DataFrame(separation),
    }
    if separation:
        merit, aim = tables["separation"].set_index("task")["correct"], f"To separate {listing(own)}"
    else:
        measured = _listed(measure) or compared[0].names
        merit = (
            tables["explained"][lambda own: own["parameter"].isin(measured)]
            .groupby("task", sort=False)["explained"]
            .mean()
        )
        aim = f"To measure {listing(measured)} of {listing(own)}, in {compared[0].origin}"
    best = str(merit.idxmax())
    if searching and best != merit.index[0]:
        warnings.append(
            f"The search found nothing better than {best}. Widen the limits, or try more candidates."
        )
    warn(warnings)
    task = scored[0] if searching else named[best]
    return TaskDesign(
        task, tables, warnings, f"{aim}. Scored on {simulated:,} simulated people, with seed {seed}."
    )
