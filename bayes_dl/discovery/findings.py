"""A whole search: climb, fit the leaders in full, and test the winner where the search cannot flatter it."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.trials import Trials
from bayes_dl.discovery.climbing import (
    STANDARD_ERRORS,
    Bench,
    Candidate,
    Climb,
    Gain,
    by_evidence,
    simplest_of_best,
)
from bayes_dl.discovery.library import Library, bulk_of, size_of
from bayes_dl.discovery.screening import CAREFUL, FIRST_SIGMA, QUICK, Guess, Screening, ScreeningJob
from bayes_dl.engine.latent import natural
from bayes_dl.errors import Issue, Severity
from bayes_dl.evaluation.playing import play_like
from bayes_dl.inference.fitting import attempt
from bayes_dl.inference.options import FitOptions, model_issues
from bayes_dl.inference.record import FailedFit, FitRecord
from bayes_dl.inference.seeds import stream
from bayes_dl.modelling.runs import Runs, joined
from bayes_dl.modelling.task import UnknownSchedule
from bayes_dl.paradigms.tasks import get_task
from bayes_dl.stats.estimate import Estimate

# The samples on which models are scored. Each but the first has columns of its own in the table of parts.
SEARCHED = "searched"
SET_ASIDE = "set_aside"
OTHER_TASK = "other_task"

# About so many people are simulated for recovery.
SIMULATED = 300
# The least correlation of true and estimated values for each verdict.
RECOVERY = {"good": 0.7, "fair": 0.5, "poor": -math.inf}


@dataclass(frozen=True, eq=False)
class Plan:
    """What to search, and where to test the winner.

    Attributes:
        trials: Those of the people who are searched on.
        runs: The same, as arrays.
        tests: The runs of `SET_ASIDE` and of `OTHER_TASK`, where there are any.
        leaders: How many models are fitted in full.
    """

    library: Library
    trials: Trials
    runs: Runs
    tests: Mapping[str, Runs]
    max_parameters: float
    leaders: int


class Findings(NamedTuple):
    """A search's winner, its full fit if one was made, and the tables that `bayes_dl.search` describes."""

    winner: Candidate
    fit: FitRecord | None
    tables: dict[str, pd.DataFrame]
    issues: list[Issue]


def conduct(plan: Plan, bench: Bench) -> Findings:
    climb = Climb(plan.library, plan.runs, plan.max_parameters, bench)
    winner = climb.run()
    leaders = list(dict.fromkeys([winner, *climb.contenders]))[: plan.leaders]
    issues: list[Issue] = []
    fits = _full_fits(leaders, plan.trials, bench, issues)
    evidence = _full_evidence(fits, issues)
    if winner in evidence:
        confirmed = simplest_of_best({leader: estimate.value for leader, estimate in evidence.items()})
        if confirmed is not winner:
            winner = confirmed
            climb.try_without_each_part(winner)
    of_winner = fits[winner].issues if winner in fits else model_issues(winner.definition, plan.trials)
    issues += [replace(issue, models=(winner.definition.name,)) for issue in of_winner]

    start = climb.tried[plan.library.start]
    fallbacks = climb.fallbacks(winner)
    shown = _distinct([winner, *leaders, start])
    compared = _distinct([*shown, *filter(None, fallbacks)])
    samples = {SEARCHED: _Sample(plan.runs, {each.definition.name: each.screening for each in compared})}
    for name, runs in plan.tests.items():
        samples[name] = _tested(compared, name, runs, bench, issues)
    issues += _unconfirmed(samples.get(SET_ASIDE), winner, start)
    tables = {
        "search": _models_table(climb, winner, evidence),
        "parts": _parts_table(winner, fallbacks, samples),
        "confirmation": _confirmation_table(winner, shown, samples),
        "recovery": _recovery_table(winner, plan, bench, issues),
    }
    return Findings(winner, fits.get(winner), tables, [*climb.issues, *issues])


def _distinct(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Keep the first screening of each model."""
    firsts: dict[str, Candidate] = {}
    for candidate in candidates:
        firsts.setdefault(candidate.definition.name, candidate)
    return list(firsts.values())


# The leaders.


def _full_fits(
    leaders: Sequence[Candidate], trials: Trials, bench: Bench, issues: list[Issue]
) -> dict[Candidate, FitRecord]:
    options = FitOptions(seed=bench.seed)
    problems = {leader: options.problem(leader.definition, trials) for leader in leaders}
    kept = {leader: bench.store.fit(problem) for leader, problem in problems.items() if bench.store}
    fits = {leader: record for leader, record in kept.items() if record is not None}
    left = [leader for leader in leaders if leader not in fits]
    stage = f"fitting the {len(leaders)} best in full"
    bench.report(stage, 0)
    with closing(
        bench.workers.as_finished(attempt, [problems[each] for each in left], len(left))
    ) as finished:
        for index, outcome in finished:
            if isinstance(outcome, FailedFit):
                issues.append(replace(outcome.issue, models=(left[index].definition.name,)))
                continue
            assert isinstance(outcome, FitRecord)
            fits[left[index]] = outcome
            if bench.store:
                bench.store.keep_fit(outcome)
            bench.report(stage, len(fits) / len(leaders))
    return {leader: fits[leader] for leader in leaders if leader in fits}


def _full_evidence(fits: Mapping[Candidate, FitRecord], issues: list[Issue]) -> dict[Candidate, Estimate]:
    """Return the evidence of the fits that have one to rely on."""
    found = {}
    for leader, record in fits.items():
        estimate = record.log_evidence
        if record.converged and estimate is not None and math.isfinite(estimate.value):
            found[leader] = estimate
        else:
            text = "Its full fit gave no evidence to rely on, so only its screening ranks it."
            issues.append(
                Issue("leader_only_screened", Severity.NOTE, text, models=(leader.definition.name,))
            )
    return found


def _models_table(climb: Climb, winner: Candidate, full: Mapping[Candidate, Estimate]) -> pd.DataFrame:
    in_full = {leader.recipe: estimate for leader, estimate in full.items()}
    others = by_evidence(each for each in climb.tried.values() if each.recipe != winner.recipe)
    rows = []
    for candidate in (winner, *others):
        behind = winner.gain_over(candidate)
        estimate = in_full.get(candidate.recipe, Estimate(math.nan))
        row = {
            "model": candidate.definition.name,
            "parameters": size_of(candidate.recipe),
            "step": candidate.step,
            "screening": candidate.effort.name,
            "log_evidence": candidate.log_evidence,
            "delta": behind.value,
            "se": behind.se,
            "full_log_evidence": estimate.value,
            "full_mcse": estimate.mcse,
            "within_limit": size_of(candidate.recipe) <= climb.max_parameters,
        }
        rows.append(row)
    return pd.DataFrame(rows)


# Other people, and another task.


class _Sample(NamedTuple):
    """Some people's runs, and how well each model does on them, by its name."""

    runs: Runs
    screenings: Mapping[str, Screening]

    def gain(self, model: Candidate, over: Candidate | None) -> Gain:
        """Return the gain for each person. It is NaN if either model has no score."""
        own = self.screenings.get(model.definition.name)
        other = self.screenings.get(over.definition.name) if over else None
        if own is None or other is None:
            return Gain(math.nan, math.nan)
        total = Gain.of(own.log_evidence - other.log_evidence, own.scores - other.scores)
        return Gain(total.value / len(self.runs), total.se / len(self.runs))


def _tested(models: Sequence[Candidate], name: str, runs: Runs, bench: Bench, issues: list[Issue]) -> _Sample:
    """Predict the people set aside from the searched people's population. Another task gets its own."""
    jobs = []
    for model in models:
        sigma = model.screening.sigma
        if name == OTHER_TASK:
            # A narrow population would take many rounds to move to where this task's is.
            sigma = np.maximum(sigma, FIRST_SIGMA)
        guess = Guess.of_population(model.screening.mu, sigma, len(runs))
        efforts = (QUICK, CAREFUL)
        jobs.append(
            ScreeningJob(model.definition, runs, guess, efforts, bench.seed, frozen=name == SET_ASIDE)
        )
    screenings = {}
    for model, result in zip(models, bench.screen(jobs, "testing the winner"), strict=True):
        if isinstance(result, FailedFit):
            issues.append(replace(result.issue, models=(model.definition.name,)))
        else:
            screenings[model.definition.name] = result
    return _Sample(runs, screenings)


def _unconfirmed(aside: _Sample | None, winner: Candidate, start: Candidate) -> list[Issue]:
    if winner.recipe == start.recipe:
        return []
    if aside is None:
        text = "Nobody was set aside, and a search flatters its winner. Test it on other people."
        return [Issue("winner_untested", Severity.WARNING, text)]
    gain = aside.gain(winner, start)
    # A winner that is simpler than the first model need only be no worse.
    is_simpler = bulk_of(winner.recipe) < bulk_of(start.recipe)
    if gain.value > (-STANDARD_ERRORS if is_simpler else STANDARD_ERRORS) * gain.se:
        return []
    how = "worse" if is_simpler else "not clearly better"
    text = (
        f"On the people set aside, the winner is {how} than the model that the search started from. Do not "
        "report it as the better model before more people confirm it."
    )
    return [Issue("winner_not_confirmed", Severity.SERIOUS, text)]


def _parts_table(
    winner: Candidate, fallbacks: Sequence[Candidate | None], samples: Mapping[str, _Sample]
) -> pd.DataFrame:
    rows = []
    for part, fallback in zip(winner.recipe, fallbacks, strict=True):
        kept = fallback.recipe if fallback else winner.recipe
        rivals = [other.name for other in kept if other not in winner.recipe]
        dependents = [other.name for other in winner.recipe if other not in kept and other is not part]
        row: dict[str, object] = {
            "part": part.name,
            "role": part.role,
            "meaning": part.title,
            "parameters": size_of((part,)),
            "instead_of": rivals[0] if rivals else "",
            "together_with": ", ".join(dependents),
        }
        for name, sample in samples.items():
            prefix = "" if name == SEARCHED else f"{name}_"
            gain = sample.gain(winner, fallback)
            row[f"{prefix}gain"] = gain.value
            row[f"{prefix}se"] = gain.se
        rows.append(row)
    return pd.DataFrame(rows)


def _confirmation_table(
    winner: Candidate, models: Sequence[Candidate], samples: Mapping[str, _Sample]
) -> pd.DataFrame:
    rows = []
    for name, sample in samples.items():
        people = len(sample.runs)
        for model in models:
            screening = sample.screenings.get(model.definition.name)
            behind = sample.gain(winner, model)
            row = {
                "sample": name,
                "people": people,
                "model": model.definition.name,
                "score": screening.log_evidence / people if screening else math.nan,
                "chance": sample.runs.chance_loglik.mean(),
                "delta": behind.value,
                "se": behind.se,
            }
            rows.append(row)
    return pd.DataFrame(rows)


# Recovery.


def _recovery_table(winner: Candidate, plan: Plan, bench: Bench, issues: list[Issue]) -> pd.DataFrame:
    """Simulate people from the winner's population on the study's own task, and estimate them afresh."""
    definition = winner.definition
    parameters = list(definition.parameters.values())
    true = winner.screening
    rng = stream(bench.seed, "recovery")
    people = plan.runs.take(rng.permutation(len(plan.runs))[:SIMULATED])
    shape = (len(parameters), round(SIMULATED / len(people)), len(people))
    eta = true.mu[:, None, None] + true.sigma[:, None, None] * rng.standard_normal(shape)
    try:
        task = get_task(plan.trials)
    except UnknownSchedule as error:
        text = f"Whether the winner's parameters can be recovered was not checked. {error}"
        issues.append(Issue("recovery_not_checked", Severity.WARNING, text))
        return pd.DataFrame()
    runs = joined([each.runs for each in play_like(definition, natural(parameters, eta), task, people, rng)])
    job = ScreeningJob(definition, runs, Guess.of_prior(definition, len(runs)), (QUICK, CAREFUL), bench.seed)
    (found,) = bench.screen([job], "recovering its parameters")
    if isinstance(found, FailedFit):
        issues.append(replace(found.issue, models=(definition.name,)))
        return pd.DataFrame()

    correlations = _correlations(eta.reshape(len(eta), -1), found.means.T)
    return pd.DataFrame(
        {
            "parameter": list(definition.parameters),
            "meaning": [parameter.meaning for parameter in parameters],
            "median": natural(parameters, true.mu[:, None])[:, 0],
            "recovered_median": natural(parameters, found.mu[:, None])[:, 0],
            "sigma": true.sigma,
            "correlation": correlations,
            "se": (1 - correlations**2) / math.sqrt(len(runs) - 1),
            "recovery": [next(word for word, least in RECOVERY.items() if r >= least) for r in correlations],
        }
    )


def _correlations(true: Array, estimated: Array) -> Array:
    return np.array([np.corrcoef(own, found)[0, 1] for own, found in zip(true, estimated, strict=True)])
