"""The generalization criterion (Ahn et al. 2008): estimate on one task, predict the person on another."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Layout, Runs
from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.engine.population import Population
from bayes_dl.errors import InputError, listing
from bayes_dl.evaluation.behaviour import in_own_words
from bayes_dl.evaluation.cohorts import covariates_for, draws_for, newcomers, population_for, repeated
from bayes_dl.evaluation.criteria.baselines import chosen, random_loglik
from bayes_dl.evaluation.playing import play_like
from bayes_dl.inference.batches import Batch
from bayes_dl.inference.by_person import integral_of
from bayes_dl.inference.fitting import model_warnings
from bayes_dl.inference.pool import PROBES, PopulationDensities, search_pool
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.seeds import stream
from bayes_dl.paradigms.tasks import get_task
from bayes_dl.stats.anova import sign_test
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.criteria import g2
from bayes_dl.stats.importance import log_mean_error, log_mean_exp, normalised

KEYS = ["source", "target", "method", "model"]
# A choice whose mean probability rests on fewer draws than this is likely only in the posterior's far tail.
TAIL_DRAWS = 5
TAIL = "biased low: a choice is likely only in the posterior's far tail"
REPEATS, SMOOTHING = 100, 7
JOINT_POINTS, JOINT_DRAWS = 8192, 1000
DRAWS_OF_OTHERS = 2000


def check_target(problem: Problem, target: Trials) -> None:
    if problem.settings.joint is not None:
        raise InputError("A joint fit has seen both tasks, so it cannot test generalization. Fit one task.")
    problem.definition.check_runs_on(Layout.of(target.paradigm))
    shared = set(problem.trials.participants) & set(target.participants)
    if not shared and problem.settings.method != "hierarchical":
        raise InputError(
            f"The {problem.settings.method} fit of {problem.task} "
            f"({listing(problem.trials.participants, 3)}) shares "
            f"no participant with {listing(target.tasks)} ({listing(target.participants, 3)}). "
            "Make the ids match, "
            "or use the hierarchical method, which also predicts people it has not seen. "
            "If the files hold groups and not tasks, give --label group."
        )
    if problem.settings.method == "hierarchical":
        population_for(problem, covariates_for(problem, target))


def generalize(
    record: FitRecord, label: str, target: Trials, repeats: int, joint: bool
) -> dict[str, pd.DataFrame]:
    """The tables `generalization`, `simulation` and `curves`, for one fit and one target task."""
    problem, runs = record.problem, runs_of(target)
    rng = stream(problem.settings.seed, "generalize", label, record.method, problem.task, target.tasks[0])
    seen = np.isin(runs.participants, problem.trials.participants)
    kept = np.flatnonzero(seen | (record.method == "hierarchical"))
    runs, covariates = runs.take(kept), covariates_for(problem, target).iloc[kept]
    theta = draws_for(record, covariates, rng)
    usable = ~np.isnan(theta[0, 0]) & runs.scorable
    keys = dict(zip(KEYS, (problem.task, target.tasks[0], record.method, label), strict=True))
    shared = list(dict.fromkeys([*record.warnings, *model_warnings(record.definition, target)]))
    if unseen := int((~seen[kept]).sum()):
        shared.append(
            f"{unseen} of {len(kept)} predicted people are not in {problem.task}. Their predictions come "
            "from its population, so this is not a test on the same people. The column seen_in_source "
            "says who they are."
        )
    if target.scale != problem.trials.scale:
        shared.append(
            f"Amounts are divided by {problem.trials.scale:g} in the fitted task and by {target.scale:g} in "
            "the predicted one. Unless that puts them in the same units, the predictions are distorted."
        )

    # The other observed data of a graph that was extended by hand are in neither integral.
    joint = joint and not problem.settings.also_observed
    population = population_for(problem, covariates) if joint and record.phi is not None else None
    joint_score = partial(_joint_score, record, population)
    source, rows = next(iter(problem.runs.values())), []
    for i, participant in enumerate(runs.participants):
        row: dict[str, Any] = {"participant": participant, "seen_in_source": seen[kept[i]]}
        row["flag"] = "failed: no estimate, or no trial to score"
        if usable[i]:
            run, earlier = runs.take([i]), source.of([participant])
            row |= _one_step(record, run, theta[:, :, i])
            is_new = bool(run.difference(earlier))
            if not row["seen_in_source"]:
                row["g2_others"] = row["g2"]
            elif is_new and (others := _others(record, covariates.iloc[[i]])).size:
                row["g2_others"] = one_step_g2(record.definition, run, others)
            if joint and record.method != "mle" and is_new:
                score, error = joint_score(i, earlier, run)
                row |= {"g2_joint": g2(score, random_loglik(run)[0]), "g2_joint_se": 2 * error}
        rows.append(keys | row)
    warning = " ".join(filter(None, shared))
    columns = [*KEYS, "participant", "g2", "g2_joint", "g2_se", "g2_joint_se", "seen_in_source", "flag"]
    people = pd.DataFrame(rows).assign(warning=warning)
    tables = {"generalization": people.reindex(columns=[*columns, "warning", "g2_others"])}
    try:
        if not usable.any():
            raise InputError("Nobody in the target has an estimate and a scored choice.")
        result, curves = _long_term(
            record,
            target,
            runs.take(np.flatnonzero(usable)),
            repeated(theta, repeats, rng)[:, :, usable],
            rng,
        )
        tables["curves"] = in_own_words(pd.DataFrame(keys | curves | {"warning": warning}), target.paradigm)
    except InputError as error:
        result, warning = {"msd": np.nan}, f"Not simulated: {error} {warning}".strip()
    return tables | {"simulation": pd.DataFrame([keys | result | {"warning": warning}])}


def _others(record: FitRecord, person: pd.DataFrame) -> Array:
    """(parameter, draw) from other people: the population at these covariates, or their pooled estimates."""
    (participant,), merged = person.index, record.theta.reshape(len(record.theta), -1, len(record.people))
    rng = stream(record.problem.settings.seed, "others", record.definition.name, participant)
    if record.phi is not None:
        return newcomers(record, person, rng.integers(merged.shape[1], size=DRAWS_OF_OTHERS), rng)[:, :, 0]
    rest = np.flatnonzero(record.fitted & (record.people.index != participant))
    each = rng.permutation(merged.shape[1])[: -(-DRAWS_OF_OTHERS // max(1, len(rest)))]
    return merged[:, each[:, None], rest].reshape(len(merged), -1)


def _g2_of(pointwise: Array, run: Runs) -> float:
    """G2 against the random baseline, of the sum over trials of ln(mean over draws of p(choice))."""
    return float(g2(log_mean_exp(pointwise).sum(), random_loglik(run)[0]))


def one_step_g2(definition: Definition, run: Runs, theta: Array) -> float:
    return _g2_of(definition.scorer(run).pointwise(theta)[run.scored[0]], run)


def _one_step(record: FitRecord, run: Runs, theta: Array) -> dict[str, Any]:
    """As `one_step_g2`, with its Monte Carlo error and its flag."""
    pointwise = record.definition.scorer(run).pointwise(theta)[run.scored[0]]
    row: dict[str, Any] = {"g2": _g2_of(pointwise, run), "flag": ""}
    if record.method != "mle":
        shares = normalised(pointwise)
        influence = shares.sum(axis=0).reshape(record.theta.shape[1:3]) * shares.shape[1]
        row["g2_se"] = 2 * float(np.nan_to_num(mean_error(influence)))
        row["flag"] = TAIL if np.square(shares).sum(axis=1).max() > 1 / TAIL_DRAWS else ""
    return row


def _joint_score(
    record: FitRecord, population: Population | None, i: int, source: Runs, target: Runs
) -> tuple[float, float]:
    """ln p(target | source) and its error, as a ratio of two integrals.

    Averaging whole-run likelihoods over source draws estimates the same thing, but far too noisily.
    """
    definition, settings = record.definition, record.problem.settings
    if population is None or record.phi is None:
        both, alone = (
            integral_of(definition, settings, source, target),
            record.people.loc[source.participants[0]],
        )
        return both.log_evidence - alone["log_evidence"], float(
            np.hypot(both.error, alone["log_evidence_se"])
        )
    rng = stream(settings.seed, "g2_joint", definition.name, source.participants[0])
    phi = record.phi.reshape(len(record.phi), -1)
    phi = phi[:, rng.permutation(phi.shape[1])[:JOINT_DRAWS]]
    densities, ratios, variance = PopulationDensities(population, phi), np.zeros(phi.shape[1]), 0.0
    # The mean over the population's posterior of p(source, target | phi) / p(source | phi).
    for sign, tasks in ((1, [source, target]), (-1, [source])):
        if any(runs.scorable[0] for runs in tasks):
            likelihood = LatentLikelihood(definition, tasks, settings.engine)
            pool = search_pool(Batch(likelihood, population.take([i])), phi, JOINT_POINTS, rng)
            ratios += sign * pool.log_marginal(densities)[0]
            variance += pool.variance(PopulationDensities(population, phi[:, :PROBES]))[0][0]
    return float(log_mean_exp(ratios)), float(np.sqrt(variance + log_mean_error(ratios) ** 2))


def mean_squared_deviation(simulated: Any, observed: Any) -> float:
    """Of shares from 0 to 1, in squared percentage points."""
    return float(np.square(100 * (simulated - observed)).mean())


def _long_term(
    record: FitRecord, target: Trials, runs: Runs, theta: Array, rng: np.random.Generator
) -> tuple[dict[str, Any], dict[str, Any]]:
    """MSD in squared percentage points, between simulated probabilities and smoothed observed shares."""
    column, first = next(iter(runs.layout.choices.items()))
    picks, task = chosen(runs, column), get_task(target, n_trials=max(2, int(runs.n_trials.max())))
    # Each trial is averaged over the people who got that far, in the simulation as in the data.
    shares = pd.DataFrame((picks.sum(axis=2) / runs.played.sum(axis=0).clip(1)).T[: runs.lengths.max()])
    observed = 100 * shares.rolling(SMOOTHING, center=True, min_periods=1).mean().to_numpy().T
    batches = []
    for played in play_like(record.definition, theta, task, runs, rng, own_deals=False):
        forecast = np.array(played.forecast[: observed.shape[1]]).reshape(
            -1, first.options, len(played.unscaled) // len(runs), len(runs)
        )
        reached = played.unscaled.played.T[: len(forecast)].reshape(len(forecast), -1, len(runs))
        with np.errstate(invalid="ignore"):
            means = 100 * np.einsum("tdrn,trn->rdt", forecast, reached) / reached.sum(axis=2).T[:, None]
        batches.append(
            np.pad(means, [(0, 0), (0, 0), (0, observed.shape[1] - len(forecast))], constant_values=np.nan)
        )
    # Where a run's length depends on its choices, only the steps that every repeat reached are compared.
    by_repeat = np.concatenate(batches)
    everywhere = ~np.isnan(by_repeat).any(axis=(0, 1))
    by_repeat, observed = by_repeat[:, :, everywhere], observed[:, everywhere]
    simulated = by_repeat.mean(axis=0)
    influence = 2 * (by_repeat * (simulated - observed)).mean(axis=(1, 2))
    result = {
        "msd": mean_squared_deviation(simulated / 100, observed / 100),
        "msd_se": influence.std(ddof=1) / np.sqrt(len(influence)),
        "n_participants": len(runs),
        "schedule": repr(task),
    }
    option, trial = np.indices(observed.shape).reshape(2, -1)
    curves = {"trial": trial + 1, "series": np.array(first.labels)[option]}
    return result, curves | {"observed": observed.ravel() / 100, "simulated": simulated.ravel() / 100}


def with_own_parameters(people: pd.DataFrame) -> pd.DataFrame:
    """Without those whom the source lacks, for whom own and others' parameters are the same."""
    return people[people["seen_in_source"].eq(True)] if "seen_in_source" in people else people


def against_others(people: pd.DataFrame) -> dict[str, Any]:
    """What knowing the person adds to G2, over those who have parameters of their own, with a sign test."""
    own = with_own_parameters(people)
    gain = (own["g2"] - own["g2_others"]).dropna()
    return {
        "median_others": own["g2_others"].median(),
        "median_gain": gain.median(),
        "n_compared": len(gain),
        "n_own_better": int((gain > 0).sum()),
        "p_sign_test": sign_test(gain.to_numpy()),
    }


def summarise(table: pd.DataFrame) -> pd.DataFrame:
    """G2 over participants, as in the paper. Lead with the median: one person can move the mean."""
    rows = []
    keys = ["group", *KEYS] if "group" in table else KEYS
    table = table.reindex(columns=table.columns.union(["g2_joint", "g2_others"]))
    for labels, people in table.groupby(keys, sort=False):
        for score in ("g2", "g2_joint"):
            values = people[score].dropna()
            if len(values) or score == "g2":
                p10, median, p90 = values.quantile([0.1, 0.5, 0.9])
                rows.append(
                    {
                        **dict(zip(keys, labels, strict=True)),
                        **{"score": score, "median": median, "p10": p10, "mean": values.mean(), "p90": p90},
                        "percent_positive": 100 * (values > 0).mean(),
                        "n_participants": len(values),
                        "n_flagged": int((people["flag"] == TAIL).sum()) if score == "g2" else 0,
                        "warning": people["warning"].iloc[0],
                        **(against_others(people) if score == "g2" else {}),
                    }
                )
    return pd.DataFrame(rows)
