"""How many people, and how many trials."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bayes_dl.api.display import Result, draw, flagged, table, warn
from bayes_dl.api.planned_people import labelled, people_of, task_of
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.evaluation.cohorts import check_size, whole_number
from bayes_dl.inference.progress import advancing
from bayes_dl.inference.seeds import settle_seed, stream
from bayes_dl.paradigms.tasks import TaskSource, get_task
from bayes_dl.prospective.people import People
from bayes_dl.prospective.posteriors import BATCH
from bayes_dl.prospective.power import (
    FEWEST_BATCHES,
    STUDIES,
    Study,
    effect_power,
    latent_effect,
    model_power,
)

SIZES = (10, 20, 30, 50, 75, 100, 150, 200)
FEWEST_PEOPLE, MOST_PEOPLE = 5, 100_000
EFFECT_SCALES = ("latent", "natural")
FINDING = {
    "groups": "a difference between two groups of n each",
    "slope": "a slope, per SD of a covariate, in n people",
    "visits": "a change between two visits of n people",
}


class Power(Result):
    """The chance that a planned study succeeds."""

    table = table(
        "power", "A row for each `n`, `n_trials`, and parameter or true model: `power` and its `se`."
    )

    def __init__(self, rows: pd.DataFrame, warnings: Iterable[str], about: str) -> None:
        super().__init__({"power": rows}, warnings)
        self._about = about

    def plot(self, *, ax: Any = None) -> Any:
        """Power against the number of people. Returns matplotlib axes."""
        return draw("power", self.table, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        return [self._about, self.table, *flagged(self.warnings)]


def _numbers(name: str, given: Any, lowest: int) -> list[int]:
    values = list(given) if pd.api.types.is_list_like(given) else [given]
    if not values:
        raise InputError(f"Give {name} at least one number.")
    return sorted({whole_number(name, value, lowest) for value in values})


def _study(people: People, kind: str, effect: Any, scale: str, retest: float | None) -> Study:
    if kind not in STUDIES:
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
    if retest is not None and (kind != "visits" or not isinstance(retest, Real) or not -1 < retest < 1):
        raise InputError('retest is a correlation above -1 and below 1, and goes with study="visits".')
    sizes = np.array([effect.get(name, 0) for name in people.names], dtype=float)
    return Study(kind, latent_effect(people, sizes) if scale == "natural" else sizes, retest)


def power(
    source: Any,
    *,
    effect: Mapping[str, float] | None = None,
    n: int | Iterable[int] = SIZES,
    task: TaskSource | None = None,
    n_trials: int | Iterable[int] | None = None,
    study: str = "groups",
    effect_scale: str = "latent",
    retest: float | None = None,
    population: Any = None,
    simulated: int = 5000,
    seed: int | None = None,
    progress: bool = True,
) -> Power:
    """The chance of finding an effect, or of picking the true model, by number of people and of trials.

    An effect is found if a hierarchical fit's 95% interval for it excludes 0 on the right side. A model is
    picked if its `individual` fit has the highest evidence.

    Args:
        source: A hierarchical fit, or a model with `population`. Several, in a list or by label, are rivals.
        effect: By parameter: the difference, the slope per SD, or the change. All are present at once.
        n: Numbers of people; for two groups, in each.
        task: Anything that `get_task` accepts. By default the fit's own, or the paradigm's standard one.
        n_trials: Lengths of the task. By default its own.
        study: "groups", "slope" or "visits".
        effect_scale: "latent", or "natural" for a difference of medians in the parameter's own units.
        retest: For visits, the correlation of people's true values. A correlated joint fit has its own.
        population: Each parameter's latent (mu, sigma), or a dict of those by model.
        simulated: People simulated for each length. More make `se` smaller.
    """
    sources, sizes, seed = labelled(source), _numbers("n", n, FEWEST_PEOPLE), settle_seed(seed)
    if sizes[-1] > MOST_PEOPLE:
        raise InputError(f"n can be at most {MOST_PEOPLE:,}, not {sizes[-1]:,}.")
    schedule = task_of(sources) if task is None else get_task(task)
    lengths = _numbers("n_trials", schedule.n_trials if n_trials is None else n_trials, 2)
    tasks = [get_task(schedule, n_trials=length) for length in lengths]
    check_size(whole_number("simulated", simulated, FEWEST_BATCHES * BATCH), lengths[-1])
    candidates, warnings = people_of(sources, population, schedule)
    (label, people), *rivals = candidates.items()
    if not rivals:
        plan = _study(people, study, effect, effect_scale, retest)
        about = f"The chance of finding {FINDING[study]}, with {label} and {people.origin}"
    elif effect is not None or retest is not None or study != STUDIES[0]:
        raise InputError("The power for an effect takes one model. With several, leave out effect and study.")
    elif len({each.definition.program for each in candidates.values()}) < len(candidates):
        raise InputError(
            f"Of {listing(candidates)}, two are the same model. For groups, give one and effect."
        )
    else:
        about = f"The chance that a study of n people picks the true model among {listing(candidates)}"

    tables = []
    with advancing("power", "simulating", progress, len(tasks)) as advance, threadpool_limits(1):
        for each in tasks:
            rng = stream(seed, "power", each.n_trials)
            if rivals:
                rows, doubts = model_power(candidates, each, sizes, simulated, rng, advance)
            else:
                rows, doubts = effect_power(people, plan, each, sizes, simulated, rng, advance)
                rows = [row for row in rows if row["parameter"] in (effect or ())]
            tables.append(pd.DataFrame(rows).assign(n_trials=each.n_trials))
            warnings += doubts
    warn(warnings)
    about += f", on {schedule.name}. Simulated with seed {seed}{'' if rivals else '; effects are latent'}."
    return Power(pd.concat(tables, ignore_index=True), warnings, about)
