"""How many people, and how many trials."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bayes_dl import plots
from bayes_dl.api.display import Result, flagged, table, warn
from bayes_dl.api.truth import (
    check_same_responses,
    issues_of_pilots,
    models_with,
    people_of,
    sources_of,
    task_of,
    task_with,
)
from bayes_dl.data.formula import Formula
from bayes_dl.errors import InputError, Issue, listing, unknown, warnings_of
from bayes_dl.evaluation.cohorts import check_size, whole_number
from bayes_dl.evaluation.people import People
from bayes_dl.evaluation.table_spec import gather
from bayes_dl.inference.progress import advancing
from bayes_dl.inference.seeds import resolve_seed, stream
from bayes_dl.paradigms.tasks import TaskSource, get_task
from bayes_dl.prospective.posteriors import BATCH
from bayes_dl.prospective.power import (
    FEWEST_BATCHES,
    STUDIES,
    PlannedStudy,
    PowerSimulation,
    effect_power,
    latent_effect,
    model_power,
)

SIZES = (10, 20, 30, 50, 75, 100, 150, 200)
FEWEST_PEOPLE = 5
MOST_PEOPLE = 100_000
EFFECT_SCALES = ("latent", "natural")
FINDING = {
    "groups": "a difference between two groups of n people each",
    "slope": "the effect of a covariate, such as age, in n people",
    "visits": "a change between two visits of n people",
    "conditions": "the effect of a condition in n people",
}


class Power(Result):
    """The chance that a planned study succeeds."""

    table = table(
        "power", "A row for each `n`, `n_trials`, and parameter or true model: `power` and its `se`."
    )

    def __init__(self, rows: pd.DataFrame, issues: Iterable[Issue], about: str) -> None:
        super().__init__({"power": rows}, issues)
        self._about = about

    def plot(self, *, ax: Any = None) -> Any:
        """Draw power against the number of people. Returns matplotlib axes."""
        return plots.power(self.table, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        return [self._about, self.table, *flagged(self.warnings)]


def _numbers(name: str, given: Any, lowest: int) -> list[int]:
    values = list(given) if pd.api.types.is_list_like(given) else [given]
    if not values:
        raise InputError(f"Give {name} at least one number.")
    return sorted({whole_number(name, value, lowest) for value in values})


def _study(people: People, kind: str | None, effect: Any, scale: str, retest: float | None) -> PlannedStudy:
    if kind is not None and kind not in STUDIES:
        raise unknown("study", kind, STUDIES)
    if scale not in EFFECT_SCALES:
        raise unknown("effect_scale", scale, EFFECT_SCALES)
    if not isinstance(effect, Mapping) or not effect:
        raise InputError(
            f"Give the effect to look for, as in effect={{{people.names[0]!r}: 0.5}} (--effect "
            f"{people.names[0]}=0.5). Or give several models, for the chance of picking the true one."
        )
    for name, size in effect.items():
        if name not in people.names:
            raise unknown("parameter", name, people.names)
        if not isinstance(size, Real) or not math.isfinite(size):
            raise InputError(f"The effect on {name} must be a number, not {size!r}.")
    slopes = [slope.name for slope in people.definition.conditions.slopes if slope.name in people.names]
    on_slopes = [name for name in effect if name in slopes]
    kind = kind or ("conditions" if on_slopes else "groups")
    if kind == "conditions" and len(on_slopes) < len(effect):
        known = f"This model's are {listing(slopes)}." if slopes else "Give a formula, which adds them."
        raise InputError(
            f"An effect within runs is the mean of a slope. {known} For other effects, say which study it is."
        )
    if on_slopes and scale == "natural":
        raise InputError(
            f"{on_slopes[0]} is a difference on the latent scale, so give its effect on that scale."
        )
    if retest is not None and (kind != "visits" or not isinstance(retest, Real) or not -1 < retest < 1):
        raise InputError('retest is a correlation above -1 and below 1, and goes with study="visits".')
    sizes = np.array([effect.get(name, 0) for name in people.names], dtype=float)
    if scale == "natural":
        sizes = latent_effect(people, sizes)
    return PlannedStudy(kind, sizes, retest)


def power(
    source: Any,
    *,
    effect: Mapping[str, float] | None = None,
    n: int | Iterable[int] = SIZES,
    task: TaskSource | None = None,
    n_trials: int | Iterable[int] | None = None,
    study: str | None = None,
    effect_scale: str = "latent",
    retest: float | None = None,
    population: Any = None,
    formula: Formula | Mapping[str, Formula] = None,
    conditions: Mapping[str, Any] | None = None,
    simulated: int = 5000,
    seed: int | None = None,
    progress: bool = True,
) -> Power:
    """Give the chance of finding an effect, or of picking the true model, by numbers of people and trials.

    An effect is found if a hierarchical fit's 95% interval for it excludes 0 on the right side. A model is
    picked if its `individual` fit has the highest evidence.

    Args:
        source: A hierarchical fit, or a model with `population`. Several, in a list or by label, are rivals.
        effect: By parameter: the difference, the slope per SD, or the change. All are present at once.
        n: Numbers of people; for two groups, in each.
        task: Anything that `get_task` accepts. By default the fit's own, or the paradigm's standard one.
        n_trials: Lengths of the task. By default its own.
        study: "groups", "slope", "visits" or "conditions". The default is "groups", or "conditions" for an
            effect on a within-run slope, whose mean in the population it then replaces.
        effect_scale: "latent", or "natural" for a difference of medians in the parameter's own units.
        retest: For visits, the correlation of people's true values. A correlated joint fit has its own.
        population: Each parameter's latent (mu, sigma), or a dict of those by model.
        formula: For a model: the columns that move its parameters within a run, as for `recover`.
        conditions: Those columns' values on each trial, as for `simulate`.
        simulated: People simulated for each length. More make `se` smaller.
    """
    sources = sources_of(source)
    seed = resolve_seed(seed)
    sizes = _numbers("n", n, FEWEST_PEOPLE)
    if sizes[-1] > MOST_PEOPLE:
        raise InputError(f"n can be at most {MOST_PEOPLE:,}, not {sizes[-1]:,}.")
    schedule = task_with(task_of(sources) if task is None else task, conditions)
    lengths = _numbers("n_trials", schedule.n_trials if n_trials is None else n_trials, 2)
    tasks = [get_task(schedule, n_trials=length) for length in lengths]
    simulated = whole_number("simulated", simulated, FEWEST_BATCHES * BATCH)
    check_size(simulated, lengths[-1])
    candidates = people_of(sources, population, tasks[-1], formula)
    for each in tasks[:-1]:
        models_with(sources, each, formula)  # It refuses a length at which the conditions do not vary.
    setting = f"The task is {schedule.name}, and the seed {seed}."

    if len(candidates) == 1:
        label, people = next(iter(candidates.items()))
        planned = _study(people, study, effect, effect_scale, retest)
        if not planned.has_covariate:
            people = people.with_means(effect or {})
        compute = partial(effect_power, people, planned)
        about = (
            f"Power is the chance of finding {FINDING[planned.kind]}. It assumes that people follow {label}, "
            f"and come from {people.origin}. The effect is on the latent scale. {setting}"
        )
    else:
        if effect is not None or retest is not None or study not in (None, "groups"):
            raise InputError(
                "The power for an effect takes one model. With several, leave out effect and study."
            )
        if len({people.definition.program for people in candidates.values()}) < len(candidates):
            raise InputError(
                f"Of {listing(candidates)}, two are the same model. For groups, give one and effect."
            )
        check_same_responses({label: people.definition for label, people in candidates.items()}, schedule)
        compute = partial(model_power, candidates)
        about = (
            f"Power is the chance that a study of n people picks the true model among {listing(candidates)}. "
            f"{setting}"
        )

    results = []
    with advancing("power", "simulating", progress, len(tasks)) as advance, threadpool_limits(1):
        for each in tasks:
            rng = stream(seed, "power", each.n_trials)
            results.append(compute(PowerSimulation(each, sizes, simulated, rng, advance)))
    rows = gather(result.tables for result in results)["power"]
    if effect is not None:
        rows = rows[rows["parameter"].isin(list(effect))].reset_index(drop=True)
    issues = issues_of_pilots(sources) + [issue for result in results for issue in result.issues]
    warn(warnings_of(issues))
    return Power(rows, issues, about)
