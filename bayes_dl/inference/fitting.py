"""From a user's options to a checked problem, and from a problem to its fit."""

import platform
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from numbers import Integral

import numpy as np
import pandas as pd

from bayes_dl._version import __version__
from bayes_dl.data.design import Formula, build_design, has_within_terms
from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import settle_engine
from bayes_dl.engine.probe import probe
from bayes_dl.errors import InputError, count, listing, unknown
from bayes_dl.inference import by_person
from bayes_dl.inference.batches import Batch
from bayes_dl.inference.by_person import FAILED, each_person
from bayes_dl.inference.hierarchical import fit_hierarchical, sampling_task
from bayes_dl.inference.progress import Report, silent
from bayes_dl.inference.record import JOINTS, METHODS, POPULATIONS, FitRecord, Problem, Settings
from bayes_dl.inference.seeds import settle_seed
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.parameter import Priors
from bayes_dl.paradigms import part_of

# The first of each is the default.
SAMPLERS = {"mle": (), "individual": ("smc", "nuts"), "hierarchical": ("marginal", "nuts")}
FEWEST_DRAWS = 10
FEWEST_FOR_POPULATION = 3
MOST_VISITS = 4
# Parameters times tasks. The correlations grow as its square.
MOST_CORRELATED = 12
HERE = Workers(1)


def settle_method(method: str) -> str:
    if str(method).lower() not in METHODS:
        raise unknown("method", method, METHODS)
    return method.lower()


def require_nutpie() -> None:
    if find_spec("nutpie") is None:
        raise InputError(
            "NUTS needs nutpie, which is not installed: it has no wheels for Windows on ARM or Python 3.15. "
            "Leave out the sampler and engine options, since the default samplers do not need it."
        )


def needs_hierarchy(formula: Formula, joint: str | None, population: str, spread: Formula) -> bool:
    if population not in POPULATIONS:
        raise unknown("population", population, POPULATIONS)
    return population != POPULATIONS[0] or any(option is not None for option in (formula, joint, spread))


def settle_joint(joint: str | None, formula: Formula, trials: Trials) -> str | None:
    """A formula with terms within people asks for a joint model by itself."""
    if joint is not None and joint not in JOINTS:
        raise unknown("joint model", joint, JOINTS)
    if has_within_terms(formula):
        if joint == "shared":
            raise InputError(
                'With joint="shared" nothing differs between sessions, so they can have no effect.'
            )
        joint = "correlated"
    if joint is not None and not 2 <= len(trials.tasks) <= MOST_VISITS:
        raise InputError(
            f"A joint model, or a formula with session, needs two tasks or visits, or up to {MOST_VISITS}, "
            f"but the trials hold: {listing(trials.tasks)}."
        )
    return joint


def checked_problem(
    definition: Definition,
    trials: Trials,
    *,
    method: str,
    seed: int | None = None,
    priors: Priors = None,
    formula: Formula = None,
    joint: str | None = None,
    population: str = POPULATIONS[0],
    spread: Formula = None,
    engine: str = "fused",
    sampler: str | None = None,
    draws: int | None = None,
    tune: int | None = None,
) -> Problem:
    """Check everything that can be checked before the long work starts."""
    if not isinstance(trials, Trials):
        raise InputError(f"Expected trials from bayes_dl.read(...), not a {type(trials).__name__}.")
    method, definition = settle_method(method), definition.with_priors(priors)
    engine = settle_engine(engine)
    if sampler is not None and sampler not in SAMPLERS[method]:
        raise unknown(f"sampler for {method},", sampler, SAMPLERS[method])
    if sampler is None and method != "mle":
        # On the scan graph, the hierarchical model is sampled as PyMC users would sample it.
        sampler = "nuts" if (engine, method) == ("scan", "hierarchical") else SAMPLERS[method][0]
    if sampler == "nuts":
        require_nutpie()
    for name, value in {"draws": draws, "tune": tune}.items():
        if value is not None and not (isinstance(value, Integral) and value >= FEWEST_DRAWS):
            raise InputError(f"{name} must be a whole number from {FEWEST_DRAWS} up, not {value!r}.")
    if needs_hierarchy(formula, joint, population, spread) and method != "hierarchical":
        raise InputError(
            f'A formula, a joint model or a choice of population needs method="hierarchical", not {method!r}.'
        )
    joint = settle_joint(joint, formula, trials)
    if joint is None:
        runs_of(trials)
    rows = len(definition.parameters) * (len(trials.tasks) if joint == "correlated" else 1)
    if population == "correlated" and not 2 <= rows <= MOST_CORRELATED:
        raise InputError(
            f"A correlated population takes 2 to {MOST_CORRELATED} parameters, counting each once for each "
            f"task of a joint fit, but {definition.name} has {rows}."
        )

    label = "default" if priors is None else priors.lower() if isinstance(priors, str) else "custom"
    design = build_design(formula, trials, list(definition.parameters), spread)
    draws, tune = (None if value is None else int(value) for value in (draws, tune))
    problem = Problem(
        definition,
        trials,
        Settings(method, settle_seed(seed), engine, sampler, label, design, joint, draws, tune, population),
    )
    scored = np.array([runs.scorable for runs in problem.runs.values()])
    if not (scored.sum(axis=0) >= min(2, len(scored))).any():
        who = "did more than one of them" if joint else "has a choice that is scored"
        raise InputError(f"Nobody in {listing(trials.tasks)} {who}. Check the participant column.")
    for runs in problem.runs.values():
        if (impossible := probe(definition, runs)) and method == "hierarchical":
            raise InputError(
                f"Whatever its parameters, {definition.name} gives probability 0 to the choice of "
                f"{listing(impossible)}. Use a model that allows for it, or leave them out (--exclude)."
            )
    return problem


def solve(
    problem: Problem,
    workers: Workers = HERE,
    report: Report = silent,
    maxima: pd.Series | None = None,
    evidence: bool = True,
) -> FitRecord:
    """Fit. `maxima` are the participants' maximum log-likelihoods, where another fit has found them."""
    method, runs = problem.settings.method, next(iter(problem.runs.values()))
    if method == "hierarchical":
        with sampling_task(problem, workers, report) as task:
            # Other cores find the maxima while this one warms up.
            wanted = maxima is None and problem.settings.joint is None
            found = task.batches.start(_maxima_of, task.batches.each) if wanted else None
            record = fit_hierarchical(problem, task, evidence)
            if found:
                maxima = pd.Series(np.concatenate(found.results(report, "maxima")), record.people.index)
    else:
        estimator = by_person.maxima if method == "mle" else by_person.posteriors
        record = FitRecord(problem, *each_person(estimator, problem, runs, workers, report, method))
    return completed(record, workers, report, maxima)


def _maxima_of(batch: Batch) -> list[float]:
    (runs,), definition = batch.likelihood.tasks, batch.likelihood.definition
    found = by_person.each_of(by_person.maxima, definition, Settings("mle", 0), runs)
    return [row.get("max_loglik", np.nan) for _, row in found]


def completed(
    record: FitRecord, workers: Workers, report: Report, maxima: pd.Series | None = None
) -> FitRecord:
    """With what every fit has beside its draws: the maxima, general warnings, and the versions."""
    problem, people, runs = record.problem, record.people, next(iter(record.problem.runs.values()))
    if record.method != "mle" and problem.settings.joint is None:
        if maxima is None:
            # The maximum is the same on either engine, so the quick one finds it.
            quick = replace(problem, settings=replace(problem.settings, engine="fused", sampler=None))
            maxima = each_person(by_person.maxima, quick, runs, workers, report, "maxima")[1].get(
                "max_loglik"
            )
        people = people.assign(max_loglik=maxima)
    if "max_loglik" not in people or people["max_loglik"].isna().all():
        people = people.assign(max_loglik=np.nan)
    warnings = (*record.warnings, *_warnings(problem, people))
    return replace(record, people=people, warnings=warnings, versions=versions())


def attempt(
    problem: Problem, workers: Workers = HERE, report: Report = silent, maxima: pd.Series | None = None
) -> FitRecord | str:
    """As `solve`, but a failure comes back as its message, so that it does not lose other fits."""
    try:
        return solve(problem, workers, report, maxima)
    except InputError:
        raise
    except Exception as error:
        return failure(error)


def failure(error: Exception) -> str:
    return f"{FAILED}: {type(error).__name__}: {error}"


def _warnings(problem: Problem, people: pd.DataFrame) -> list[str]:
    found = []
    failed = people["warning"].str.startswith(FAILED)
    for reason, group in people[failed].groupby("warning"):
        found.append(f"No result for {count(len(group), 'participant')} ({listing(group.index)}): {reason}.")
    if (
        problem.settings.method == "individual"
        and (doubtful := people[~failed & (people["warning"] != "")]).size
    ):
        reasons = listing((f"{who}: {why}" for who, why in doubtful["warning"].items()), 4)
        found.append(f"Do not rely on the results of {count(len(doubtful), 'participant')}: {reasons}.")
    if problem.settings.method == "hierarchical":
        size = int(np.any([runs.scored.any(axis=1) for runs in problem.runs.values()], axis=0).sum())
        if size < FEWEST_FOR_POPULATION:
            found.append(
                f"A population cannot be estimated from {count(size, 'participant')}: its mean and spread "
                "mostly repeat their priors. Use the individual method."
            )
    return found + model_warnings(problem.definition, problem.trials)


def model_warnings(definition: Definition, trials: Trials) -> list[str]:
    """Where a model runs on these trials, but not as it was meant to."""
    found = []
    if definition.program.afresh_each_block and not {"block", "afresh"} & set(trials._frame):
        found.append(
            "This model starts afresh in each block, but the trials have no blocks. If the file has, name "
            "their column with columns= (--columns block=NAME)."
        )
    if advise := getattr(part_of(trials.paradigm, "paradigm"), "model_warnings", None):
        found += advise({name for kind, name in definition.program.drivers if kind == "column"}, trials)
    return found


@cache
def versions() -> dict[str, str]:
    names = ("numpy", "scipy", "llvmlite", "pytensor", "pymc", "nutpie")
    libraries = {name: version(name) for name in names if find_spec(name)}
    return {"bayes_dl": __version__, "python": platform.python_version(), **libraries}
