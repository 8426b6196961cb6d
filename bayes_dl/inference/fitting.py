"""From a user's options to a checked problem, and from a problem to its fit."""

import platform
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from numbers import Integral

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bayes_dl._version import __version__
from bayes_dl.data.design import Formula, build_design
from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import settle_engine
from bayes_dl.engine.probe import probe
from bayes_dl.errors import InputError, count, listing, unknown
from bayes_dl.inference.by_person import FAILED, each_person, maximum, posterior
from bayes_dl.inference.draws import Report
from bayes_dl.inference.hierarchical import fit_hierarchical
from bayes_dl.inference.progress import silent
from bayes_dl.inference.record import JOINTS, METHODS, FitRecord, Problem, Settings
from bayes_dl.inference.seeds import settle_seed
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.parameter import Priors
from bayes_dl.paradigms import part_of

# The first of each is the default.
SAMPLERS = {"mle": (), "individual": ("smc", "nuts"), "hierarchical": ("marginal", "nuts")}
FEWEST_DRAWS = 10
FEWEST_FOR_POPULATION = 3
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


def pose(
    definition: Definition,
    trials: Trials,
    *,
    method: str,
    seed: int | None = None,
    priors: Priors = None,
    formula: Formula = None,
    joint: str | None = None,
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
    if method != "hierarchical" and (formula is not None or joint is not None):
        raise InputError(f'A formula or a joint model needs method="hierarchical", not {method!r}.')
    if joint is None:
        runs_of(trials)
    elif joint not in JOINTS:
        raise unknown("joint model", joint, JOINTS)
    elif len(trials.tasks) != 2:
        raise InputError(
            f"A joint model needs two tasks or visits, but the trials hold: {listing(trials.tasks)}."
        )

    label = "default" if priors is None else priors.lower() if isinstance(priors, str) else "custom"
    design = build_design(formula, trials, list(definition.parameters))
    draws, tune = (None if value is None else int(value) for value in (draws, tune))
    problem = Problem(
        definition,
        trials,
        Settings(method, settle_seed(seed), engine, sampler, label, design, joint, draws, tune),
    )
    scored = np.array([runs.scorable for runs in problem.runs.values()])
    if not scored.all(axis=0).any():
        who = "did both tasks" if joint else "has a choice that is scored"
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
        with threadpool_limits(1):
            record = fit_hierarchical(problem, workers.cores, report, evidence)
    else:
        estimator = maximum if method == "mle" else posterior
        record = FitRecord(problem, *each_person(estimator, problem, runs, workers, report, method))
    return completed(record, workers, report, maxima)


def completed(
    record: FitRecord, workers: Workers, report: Report, maxima: pd.Series | None = None
) -> FitRecord:
    """With what every fit has beside its draws: the maxima, general warnings, and the versions."""
    problem, people, runs = record.problem, record.people, next(iter(record.problem.runs.values()))
    if record.method != "mle" and problem.settings.joint is None:
        if maxima is None:
            # The maximum is the same on either engine, so the quick one finds it.
            quick = replace(problem, settings=replace(problem.settings, engine="fused", sampler=None))
            maxima = each_person(maximum, quick, runs, workers, report, "maxima")[1].get("max_loglik")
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
