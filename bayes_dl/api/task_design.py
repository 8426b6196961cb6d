"""A better task: searching for one, and scoring several side by side."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bayes_dl import plots
from bayes_dl.api.display import Result, flagged, table, warn
from bayes_dl.api.labelled import by_label
from bayes_dl.api.truth import (
    check_same_responses,
    groups_of,
    issues_of_pilots,
    people_of,
    sources_of,
    task_of,
)
from bayes_dl.errors import InputError, Issue, Severity, joined, listing, unknown, warnings_of
from bayes_dl.evaluation.cohorts import check_size, whole_number
from bayes_dl.evaluation.people import People, columns_of
from bayes_dl.inference.progress import advancing
from bayes_dl.inference.seeds import resolve_seed, stream
from bayes_dl.modelling.paradigm import MAX_OPTIONS
from bayes_dl.modelling.task import Task
from bayes_dl.paradigms.tasks import TaskSource, get_task
from bayes_dl.prospective import task_search
from bayes_dl.prospective.posteriors import roughness_issues
from bayes_dl.prospective.task_space import Limits, space_like

FEWEST_CANDIDATES = 48
MOST_CANDIDATES = 100_000
FEWEST_SIMULATED = 100


class TaskDesign(Result):
    """Tasks scored on simulated people whom no search has seen."""

    rivals = table("rivals", "As `table`, under each rival model.")
    separation = table("separation", "With `separate`: the share of people assigned rightly, by task.")
    table = table("explained", "By task and parameter: the share of variance `explained`, and its `se`.")

    def __init__(
        self, task: Task, tables: Mapping[str, pd.DataFrame], issues: Iterable[Issue], about: str
    ) -> None:
        super().__init__(tables, issues)
        self._task = task
        self._about = about

    @property
    def task(self) -> Task:
        """The task that the search found. Without a search, the best of those given."""
        return self._task

    def plot(self, *, ax: Any = None) -> Any:
        """Draw what each task explains of each parameter, under each model. Returns matplotlib axes."""
        return plots.design(pd.concat([self.table, self.rivals]), ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        yield self._about
        if len(self.separation):
            yield "The share of people whom each task classifies correctly:"
            yield self.separation
        yield "How well each task measures each parameter, from 0 to 1 (standard error in brackets):"
        rows = pd.concat([self.table, self.rivals])
        cells = rows.assign(cell=rows["explained"].map("{:z.2f}".format) + rows["se"].map(" ({:.2f})".format))
        wide = cells.pivot_table("cell", ["model", "parameter"], "task", "first", sort=False)
        yield wide.rename_axis(columns=None).reset_index(allow_duplicates=True)
        yield f"The result's `task` is the one called {self.task!r}."
        yield from flagged(self.warnings)


def _listed(given: Any) -> list[Any]:
    """Return an option that may be absent, one thing or several as a list. A dict is one thing: a task."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def _separating_goal(compared: Sequence[People], measure: Any) -> task_search.Goal:
    if len(compared) < 2 or measure is not None:
        raise InputError("separate takes two or more fits or models, or a factor, and no measure.")
    return lambda task, size, rng: float(task_search.separation(compared, task, size, rng).expected)


def _measuring_goal(compared: Sequence[People], measured: Sequence[str]) -> task_search.Goal:
    people, *others = compared
    if others:
        raise InputError("measure takes one fit or model. Give the others as rivals, or all as separate.")
    for name in measured:
        if name not in people.names:
            raise unknown("parameter", name, people.names)
    rows = np.isin(people.names, measured)
    return lambda task, size, rng: float(task_search.explained(people, task, size, rng).expected[rows].mean())


def _check_effort(candidates: int, options: int | None, simulated: int, tasks: Sequence[Task]) -> None:
    if not FEWEST_CANDIDATES <= candidates <= MOST_CANDIDATES:
        raise InputError(
            f"candidates must be from {FEWEST_CANDIDATES} to {MOST_CANDIDATES:,}, not {candidates}."
        )
    if options is not None and options > MAX_OPTIONS:
        raise InputError(f"A task has at most {MAX_OPTIONS} options, not {options}.")
    check_size(simulated, max(task.n_trials for task in tasks))


def _explained_table(
    tasks: Mapping[str, Task],
    models: Mapping[str, People],
    simulated: int,
    seed: int,
    advance: Callable[[float], None],
) -> tuple[pd.DataFrame, list[Issue]]:
    """Score every task under every model. A model's people are the same on each task."""
    blocks = []
    issues = []
    for name, task in tasks.items():
        for label, people in models.items():
            score = task_search.explained(people, task, simulated, stream(seed, "design", "score", label))
            blocks.append({"task": name, "parameter": people.names, "score": score, "model": label})
            issues += roughness_issues([score.rough], f"{label} on {name}")
            advance(1)
    return task_search.EXPLAINED.from_blocks(blocks).reset_index(drop=True), issues


def _separation_table(
    tasks: Mapping[str, Task],
    compared: Sequence[People],
    simulated: int,
    seed: int,
    advance: Callable[[float], None],
) -> pd.DataFrame:
    rows = []
    for name, task in tasks.items():
        score = task_search.separation(compared, task, simulated, stream(seed, "design", "apart"))
        rows.append({"task": name, "score": score})
        advance(1)
    return task_search.SEPARATION.from_rows(rows)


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
    seed = resolve_seed(seed)
    separating = separate is not None
    by_factor = isinstance(separate, str)
    by_fits = separating and not by_factor
    if (source is None) != by_fits:
        raise InputError(
            "Give a fit or a model to design for, or else the fits to tell apart as separate=[...]."
        )
    sources = sources_of(separate if by_fits else source)
    others = sources_of(rivals) if rivals else {}
    others = {f"{label} (rival)" if label in sources else label: rival for label, rival in others.items()}

    given = _listed(tasks)
    searching = like is not None or not given
    if searching:
        given.insert(0, task_of(sources) if like is None else like)
    elif any(value is not None for value in (options, limits, round_to, good)):
        raise InputError("Limits are for a search. Give like, the task that it starts from.")
    scored = [get_task(task, n_trials=n_trials) for task in given]
    candidates = whole_number("candidates", candidates)
    simulated = whole_number("simulated", simulated, FEWEST_SIMULATED)
    options = None if options is None else whole_number("options", options, 2)
    _check_effort(candidates, options, simulated, scored)

    people = people_of(sources | others, population, scored[0])
    own = groups_of(source, separate, scored[0]) if by_factor else {label: people[label] for label in sources}
    everyone = own | {label: people[label] for label in others}
    for task in scored:
        for each in everyone.values():
            each.definition.layout(task.paradigm)
    if separating:
        check_same_responses({label: each.definition for label, each in own.items()}, scored[0])
    compared = list(own.values())
    if searching and (columns := columns_of(each.definition for each in everyone.values())):
        raise InputError(
            f"Parameters vary with {listing(sorted(columns))} here, and a search does not place conditions. "
            "Search for a model without that term, or score given tasks with tasks=."
        )
    measured = _listed(measure) or compared[0].names
    goal = _separating_goal(compared, measure) if separating else _measuring_goal(compared, measured)

    with threadpool_limits(1):
        if searching:
            wanted = Limits(options, limits, round_to, [str(name) for name in _listed(good)])
            space = space_like(scored[0], compared[0], wanted, stream(seed, "design", "like"))
            with advancing("design", "searching", progress) as advance:
                scored.insert(0, task_search.search(space, goal, candidates, seed, advance))
        named = by_label(scored, lambda task: task, lambda task: task.name, "task", number_repeats=True)
        scores_per_task = len(everyone) + int(separating)
        with advancing("design", "scoring", progress, len(named) * scores_per_task) as advance:
            rows, rough = _explained_table(named, everyone, simulated, seed, advance)
            is_own = rows["model"].isin(list(own))
            tables = {
                "explained": rows[is_own].reset_index(drop=True),
                "rivals": rows[~is_own].reset_index(drop=True),
            }
            if separating:
                tables["separation"] = _separation_table(named, compared, simulated, seed, advance)

    if separating:
        merit = tables["separation"].set_index("task")["correct"]
        aim = f"The aim is to tell {joined(own)} apart"
    else:
        counted = rows[is_own & rows["parameter"].isin(measured)]
        merit = counted.groupby("task", sort=False)["explained"].mean()
        aim = f"The aim is to measure {joined(measured)} of {listing(own)}, in {compared[0].origin}"
    best = str(merit.idxmax())

    issues = issues_of_pilots(sources | others) + rough
    if searching and named[best] is not scored[0]:
        text = f"The search found nothing better than {best}. Widen the limits, or try more candidates."
        issues.append(Issue("no_better_task", Severity.WARNING, text))
    warn(warnings_of(issues))
    about = f"{aim}. The scores are from {simulated:,} simulated people (seed {seed})."
    return TaskDesign(scored[0] if searching else named[best], tables, issues, about)
