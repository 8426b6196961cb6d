"""The generalization criterion (Ahn et al. 2008): estimate on one task, predict the person on another."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.trials import Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.engine.population import Population
from bayes_dl.engine.validity import valid_draws
from bayes_dl.errors import InputError, Issue, Severity, listing
from bayes_dl.evaluation.cohorts import covariates_for, draws_for, members, population_for, repeated
from bayes_dl.evaluation.criteria.baselines import chosen
from bayes_dl.evaluation.criteria.pointwise import random_loglik, scored_pointwise
from bayes_dl.evaluation.playing import play_like
from bayes_dl.evaluation.table_spec import (
    METHOD,
    MODEL,
    PARTICIPANT,
    REPEATED_STATUS,
    REPEATED_WARNING,
    RESPONSES,
    SOURCE,
    STATUS,
    TARGET,
    WARNING,
    Column,
    Evaluation,
    Failure,
    Levels,
    TableSpec,
    by_group,
    responses_of,
    row_issues,
)
from bayes_dl.inference.batches import Batch
from bayes_dl.inference.by_person import integral_of
from bayes_dl.inference.options import model_issues
from bayes_dl.inference.pool import PROBES, PopulationDensities, search_pool
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.seeds import stream
from bayes_dl.modelling.runs import Runs
from bayes_dl.paradigms.tasks import get_task
from bayes_dl.stats.anova import sign_test
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.criteria import g2
from bayes_dl.stats.estimate import Estimate
from bayes_dl.stats.importance import MeansOverDraws, log_mean_error, log_mean_exp, means_over_draws

KEY_COLUMNS = (SOURCE, TARGET, METHOD, MODEL)
KEYS = [column.name for column in KEY_COLUMNS]
# A choice whose mean probability rests on fewer draws than this is likely only in the posterior's far tail.
TAIL_DRAWS = 5
# The flags of a person's score.
TAIL = "biased low: a choice is likely only in the posterior's far tail"
NOT_SCORED = "failed: no estimate, or no trial to score"
# Simulated runs per participant, and the trials over which observed shares are smoothed, as in the paper.
REPEATS = 100
SMOOTHING = 7
JOINT_POINTS = 8192
JOINT_DRAWS = 1000
DRAWS_OF_OTHERS = 2000


def _each_target(fit: Failure) -> Levels:
    return {"target": fit.targets}


GENERALIZATION = TableSpec(
    "generalization",
    "A row per source, target, fit and participant: how well each next choice is predicted.",
    (
        *KEY_COLUMNS,
        PARTICIPANT,
        Column(
            "g2",
            "Twice the gain in log-likelihood over random responding, one step ahead. Above 0 is better.",
        ),
        Column("g2_joint", "The same for the whole run at once: ln p(target given source)."),
        Column("g2_se", "The Monte Carlo error of g2."),
        Column("g2_joint_se", "That of g2_joint."),
        Column(
            "seen_in_source", "Whether the fit has seen this person. If not, its population predicts them."
        ),
        Column("flag", "Why this person's score is missing or too low, if it is."),
        WARNING,
        Column("g2_others", "g2 from other people's parameters."),
        RESPONSES,
        STATUS,
    ),
    always=True,
    failed_rows=lambda fit: {
        "target": fit.targets,
        "participant": fit.problem.trials.participants,
        "flag": [NOT_SCORED],
    },
)
SIMULATION = TableSpec(
    "simulation",
    "A row per source, target and fit: how far the model, playing alone, is from the real choices.",
    (
        *KEY_COLUMNS,
        Column(
            "msd",
            "The mean squared deviation, in squared percentage points. Lower is better. A model that makes "
            "no choices has none.",
        ),
        Column("msd_se", "Its Monte Carlo error."),
        Column("n_participants", "How many people were simulated."),
        Column("schedule", "The task that they played."),
        WARNING,
        STATUS,
    ),
    always=True,
    failed_rows=_each_target,
)
CURVES = TableSpec(
    "curves",
    "A row per source, target, fit, option and trial: the shares that the MSD compares.",
    (
        *KEY_COLUMNS,
        Column("trial", "The trial, from 1."),
        Column("series", "The option."),
        Column("observed", f"The share of people who chose it, smoothed over {SMOOTHING} trials."),
        Column("simulated", "Its mean probability in the simulations."),
        WARNING,
        STATUS,
    ),
    failed_rows=_each_target,
)
# What `against_others` gives.
AGAINST_OTHERS = (
    Column("median_others", "The median G2 from other people's parameters."),
    Column("median_gain", "The median of each person's own G2 less that one."),
    Column("n_compared", "How many people have both."),
    Column("n_own_better", "For how many of them their own parameters predict better."),
    Column("p_sign_test", "The two-sided p of that count."),
)
GENERALIZATION_SUMMARY = TableSpec(
    "generalization_summary",
    "A row per source, target, fit and score: G2 over the participants.",
    (
        *KEY_COLUMNS,
        Column("score", "g2 or g2_joint."),
        Column("median", "The median. Read this first.", lambda row: _quantile(row["values"], 0.5)),
        Column("p10", "The 10th percentile.", lambda row: _quantile(row["values"], 0.1)),
        Column("mean", "The mean, which one person can move.", lambda row: row["values"].mean()),
        Column("p90", "The 90th percentile.", lambda row: _quantile(row["values"], 0.9)),
        Column(
            "percent_positive",
            "The percentage of people who are predicted better than by chance.",
            lambda row: 100 * (row["values"] > 0).mean(),
        ),
        Column("n_participants", "How many people have a score.", lambda row: len(row["values"])),
        Column("n_flagged", "How many of the scores are probably too low."),
        REPEATED_WARNING,
        *AGAINST_OTHERS,
        RESPONSES,
        REPEATED_STATUS,
    ),
)


def check_target(problem: Problem, target: Trials) -> None:
    if problem.settings.joint is not None:
        raise InputError("A joint fit has seen both tasks, so it cannot test generalization. Fit one task.")
    problem.definition.layout(target.paradigm)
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


def generalization_of(record: FitRecord, label: str, target: Trials, repeats: int, joint: bool) -> Evaluation:
    """Predict one target task from one fit, for the tables `generalization`, `simulation` and `curves`.

    Args:
        repeats: Simulated runs per participant.
        joint: Whether to work out `g2_joint` too.
    """
    problem = record.problem
    task = target.tasks[0]
    rng = stream(
        problem.settings.seed, "generalize", record.definition.name, record.method, problem.task, task
    )
    runs = record.definition.runs(target)
    seen = np.isin(runs.participants, problem.trials.participants)
    # Only a population can predict someone whom the fit has not seen.
    kept = np.flatnonzero(seen | (record.method == "hierarchical"))
    runs = runs.take(kept)
    covariates = covariates_for(problem, target).iloc[kept]
    theta = draws_for(record, covariates, rng)
    usable = ~np.isnan(theta[0, 0]) & runs.scorable

    issues = [issue for issue in _pair_issues(record, target, seen[kept]) if issue not in record.issues]
    shared = {
        "source": problem.task,
        "target": task,
        "method": record.method,
        "model": label,
        "responses": responses_of(problem),
        "issues": (*row_issues(record), *issues),
    }
    people = _short_term(record, runs, covariates, theta, usable, joint)
    tables = {"generalization": GENERALIZATION.from_rows(shared | person for person in people)}
    result: dict[str, Any] = {}
    try:
        if not usable.any():
            raise InputError("Nobody in the target has an estimate and a scored response.")
        if runs.layout.choices:
            players = repeated(theta, repeats, rng)[:, :, usable]
            result, curves = _long_term(record, target, runs.take(np.flatnonzero(usable)), players, rng)
            tables["curves"] = CURVES.from_blocks([shared | curves])
    except InputError as error:
        not_simulated = Issue("not_simulated", Severity.WARNING, f"Not simulated: {error}")
        result = {"issues": (not_simulated, *row_issues(record), *issues)}
        issues = [not_simulated, *issues]
    tables["simulation"] = SIMULATION.from_rows([shared | result])
    pair = f"{problem.task} to {task}"
    return Evaluation(tables, [replace(issue, task=pair, models=(label,)) for issue in issues])


def _pair_issues(record: FitRecord, target: Trials, seen: Array) -> Iterator[Issue]:
    """Yield what casts doubt on carrying this fit over to this target."""
    source = record.problem
    yield from model_issues(record.definition, target)
    if not seen.all():
        text = (
            f"{(~seen).sum()} of {len(seen)} predicted people are not in {source.task}. Their predictions "
            "come from its population, so this is not a test on the same people. The column seen_in_source "
            "says who they are."
        )
        yield Issue("not_in_source", Severity.WARNING, text)
    if target.scale != source.trials.scale:
        text = (
            f"Amounts are divided by {source.trials.scale:g} in the fitted task and by {target.scale:g} in "
            "the predicted one. Unless that puts them in the same units, the predictions are distorted."
        )
        yield Issue("scales_differ", Severity.WARNING, text)


def _quantile(values: pd.Series, share: float) -> float:
    """A maximum that is invalid on the target scores minus infinity, which cannot be interpolated."""
    below = values.quantile(share, interpolation="lower")
    return float(below if np.isinf(below) else values.quantile(share))


def _short_term(
    record: FitRecord, runs: Runs, covariates: pd.DataFrame, theta: Array, usable: Array, joint: bool
) -> Iterator[dict[str, Any]]:
    """Yield each person's scores on the target, one step ahead."""
    problem = record.problem
    # The other observed data of a graph that was extended by hand are in neither integral.
    joint = joint and record.method != "mle" and not problem.settings.also_observed
    definition = record.definition
    population = None if record.phi is None else population_for(problem, covariates)
    source = next(iter(problem.runs.values())).of(runs.participants)
    chance = random_loglik(definition, runs)
    for i, participant in enumerate(runs.participants):
        seen = participant in record.people.index
        row: dict[str, Any] = {"participant": participant, "seen_in_source": seen}
        if not usable[i]:
            yield row | {"flag": NOT_SCORED}
            continue
        run = runs.take([i])
        scorer = definition.scorer(run)
        own = _one_step(scorer, run, theta[:, :, i])
        row |= {"g2": _g2_of(own, chance[i]), **_reliability(record, own)}
        earlier = source.take([i])
        is_new = bool(run.difference(earlier))
        if not seen:
            row["g2_others"] = row["g2"]
        elif is_new and (others := _others(record, population, i, participant)).size:
            row["g2_others"] = _g2_of(_one_step(scorer, run, others), chance[i])
        if joint and is_new:
            score = _joint_score(record, population, i, earlier, run)
            row["g2_joint"] = g2(score.value, chance[i])
            row["g2_joint_se"] = 2 * score.mcse
        yield row


def _others(record: FitRecord, population: Population | None, i: int, participant: str) -> Array:
    """Draw (parameter, draw) from other people: the population at member i's covariates, or their draws."""
    merged = record.draws()
    rng = stream(record.problem.settings.seed, "others", record.definition.name, participant)
    if population is not None:
        draws = rng.integers(merged.shape[1], size=DRAWS_OF_OTHERS)
        return members(record, population.take([i]), draws, rng)[:, :, 0]
    rest = np.flatnonzero(record.fitted & (record.people.index != participant))
    each = rng.permutation(merged.shape[1])[: math.ceil(DRAWS_OF_OTHERS / max(1, len(rest)))]
    return merged[:, each[:, None], rest].reshape(len(merged), -1)


def _one_step(scorer: FusedScorer, run: Runs, theta: Array) -> MeansOverDraws:
    """Average the probability of each scored response over the draws, given the real trials before it."""
    return means_over_draws(scored_pointwise(scorer, run, valid_draws(scorer, theta)))


def _g2_of(probabilities: MeansOverDraws, chance: float) -> float:
    return float(g2(probabilities.log_mean.sum(), chance))


def one_step_g2(definition: Definition, run: Runs, theta: Array) -> float:
    """G2 against the random baseline, of the sum over trials of ln(mean over draws of p(choice))."""
    return _g2_of(_one_step(definition.scorer(run), run, theta), random_loglik(definition, run)[0])


def _reliability(record: FitRecord, probabilities: MeansOverDraws) -> dict[str, Any]:
    """Give the Monte Carlo error of a person's G2, and its flag. A maximum has neither."""
    if record.method == "mle":
        return {"flag": ""}
    error = mean_error(probabilities.influence.reshape(record.theta.shape[1:3]))
    flag = TAIL if probabilities.effective_size.min() < TAIL_DRAWS else ""
    return {"g2_se": 2 * float(np.nan_to_num(error)), "flag": flag}


def _joint_score(
    record: FitRecord, population: Population | None, i: int, source: Runs, target: Runs
) -> Estimate:
    """Estimate ln p(target | source), as a ratio of two integrals.

    Averaging whole-run likelihoods over source draws estimates the same thing, but far too noisily.
    """
    definition = record.definition
    settings = record.problem.settings
    if population is None or record.phi is None:
        both = integral_of(definition, settings, source, target)
        alone = record.people.loc[source.participants[0]]
        error = math.hypot(both.error, alone["log_evidence_se"])
        return Estimate(both.log_evidence - alone["log_evidence"], error)
    rng = stream(settings.seed, "g2_joint", definition.name, source.participants[0])
    phi = record.phi.reshape(len(record.phi), -1)
    phi = phi[:, rng.permutation(phi.shape[1])[:JOINT_DRAWS]]
    densities = PopulationDensities(population, phi)
    ratios = np.zeros(phi.shape[1])
    variance = 0.0
    # The mean over the population's posterior of p(source, target | phi) / p(source | phi).
    for sign, tasks in ((1, [source, target]), (-1, [source])):
        if any(runs.scorable[0] for runs in tasks):
            likelihood = LatentLikelihood(definition, tasks, settings.engine)
            pool = search_pool(Batch(likelihood, population.take([i])), phi, JOINT_POINTS, rng)
            ratios += sign * pool.log_marginal(densities)[0]
            variance += pool.variance(PopulationDensities(population, phi[:, :PROBES]))[0][0]
    return Estimate(float(log_mean_exp(ratios)), math.sqrt(variance + log_mean_error(ratios) ** 2))


def mean_squared_deviation(simulated: Any, observed: Any) -> float:
    """Compare shares from 0 to 1, and give the result in squared percentage points."""
    return float(np.square(100 * (simulated - observed)).mean())


def _observed_percentages(runs: Runs, column: str) -> Array:
    """Give the smoothed percentage of those who responded that took each option, as (option, step)."""
    takers = (chosen(runs, column) & runs.responded.T).sum(axis=2)
    shares = pd.DataFrame((takers / runs.responded.sum(axis=0).clip(1)).T[: runs.lengths.max()])
    return np.asarray(100 * shares.rolling(SMOOTHING, center=True, min_periods=1).mean().to_numpy().T)


def _long_term(
    record: FitRecord, target: Trials, runs: Runs, theta: Array, rng: np.random.Generator
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Simulate whole runs. Return the MSD from the smoothed observed shares, and the curves behind it."""
    column, first = next(iter(runs.layout.choices.items()))
    task = get_task(target, n_trials=max(2, int(runs.n_trials.max())))
    observed = _observed_percentages(runs, column)
    n_steps = observed.shape[1]
    batches = []
    for played in play_like(record.definition, theta, task, runs, rng, own_deals=False):
        repeats = len(played.unscaled) // len(runs)
        forecast = np.array(played.forecast[:n_steps]).reshape(-1, first.options, repeats, len(runs))
        reached = played.unscaled.played.T[: len(forecast)].reshape(len(forecast), repeats, len(runs))
        # As in the data, each step is averaged over the people who got that far: (repeat, option, step).
        with np.errstate(invalid="ignore"):
            means = 100 * np.einsum("tdrn,trn->rdt", forecast, reached) / reached.sum(axis=2).T[:, None]
        batches.append(np.pad(means, [(0, 0), (0, 0), (0, n_steps - len(forecast))], constant_values=np.nan))
    # Where a run's length depends on its choices, only the steps that every repeat reached are compared.
    by_repeat = np.concatenate(batches)
    # A repeat is empty if everyone's parameters proved invalid on it.
    by_repeat = by_repeat[~np.isnan(by_repeat).all(axis=(1, 2))]
    if len(by_repeat) < 2:
        raise InputError("The model finds these people's parameters invalid on this task.")
    everywhere = ~np.isnan(by_repeat).any(axis=(0, 1))
    by_repeat = by_repeat[:, :, everywhere]
    observed = observed[:, everywhere]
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
    """Leave out those whom the source lacks, for whom own and others' parameters are the same."""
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
    """Sum up G2 over the participants, as the paper does."""
    return by_group(table, lambda part: GENERALIZATION_SUMMARY.from_rows(_summaries(part)))


def _summaries(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for _, people in GENERALIZATION.conform(table).groupby(KEYS, sort=False):
        shared = people.iloc[0][[*KEYS, "responses", "warning", "status"]].to_dict()
        one_step = {
            "score": "g2",
            "values": people["g2"].dropna(),
            "n_flagged": (people["flag"] == TAIL).sum(),
        }
        yield shared | one_step | against_others(people)
        if people["g2_joint"].notna().any():
            yield shared | {"score": "g2_joint", "values": people["g2_joint"].dropna(), "n_flagged": 0}


def tail_issues(table: pd.DataFrame) -> list[Issue]:
    """Say how many scores in the generalization table are biased low, if any are."""
    flagged = table[table["flag"] == TAIL]
    if flagged.empty:
        return []
    text = (
        f"{len(flagged):,} of {len(table):,} short-term prediction scores (G2) are probably too low, because "
        "the person made a choice that the model thought almost impossible. That drags down the means, so "
        "read the medians. Which model fits best is not affected."
    )
    return [Issue("g2_biased_low", Severity.WARNING, text, tuple(flagged["participant"].unique()))]
