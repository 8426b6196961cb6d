"""Power: how often a planned study would find an effect, or pick the true model.

People are independent given the population. So each simulated person is integrated out once, and studies
of every size follow from the same people.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood, latent_of, natural
from bayes_dl.engine.priors import centre_and_sd
from bayes_dl.errors import InputError
from bayes_dl.modelling.parameter import prior_of
from bayes_dl.modelling.task import Task
from bayes_dl.prospective.people import People, drawn
from bayes_dl.prospective.posteriors import BATCH, Posteriors, doubts, posteriors, under_own_prior

STUDIES = ("groups", "slope", "visits")
GRADIENT_POINTS = 24
RESAMPLED_STUDIES = 1000
# Stands for the log evidence of a model that gives someone's choices no probability.
RULED_OUT = 1e6

type Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Study:
    """What is planned. `effect` has every parameter's, on the latent scale."""

    kind: str
    effect: Array
    retest: float | None = None

    @property
    def visits(self) -> int:
        return 2 if self.kind == "visits" else 1

    @property
    def groups(self) -> int:
        return 2 if self.kind == "groups" else 1

    def covariate(self, size: int) -> Array:
        """(visit, person): what multiplies the effect."""
        if self.kind == "visits":
            return np.repeat([[0.0], [1.0]], size, axis=1)
        if self.kind == "groups":
            return np.resize([0.0, 1.0], (1, size))
        return np.asarray(stats.norm.ppf((np.arange(size) + 0.5) / size)[None])

    def covariance(self, people: People, draw: int) -> Array:
        within = people.latent.covariances[draw]
        if self.visits == 1:
            return np.asarray(within)
        if self.retest is not None:
            return np.kron([[1, self.retest], [self.retest, 1]], within)
        if people.two_visits is None:
            raise InputError(
                "The power for a change depends on how stable people are. Give retest, the correlation of "
                'their true values between visits, or a fit of two visits with joint="correlated".'
            )
        return np.asarray(people.two_visits[draw])


def latent_effect(people: People, differences: Array) -> Array:
    """The latent effects that move the population's medians by these amounts."""
    parameters, mu = people.definition.parameters, people.typical[0]
    medians = natural(list(parameters.values()), mu)
    moved = medians + differences[:, None]
    for (name, parameter), median, value in zip(parameters.items(), medians[:, 0], moved[:, 0], strict=True):
        low, high = parameter.bounds
        if value != median and not low < value < high:
            raise InputError(
                f"The population's median of {name} is {median:.3g}, so that effect takes it to {value:.3g}, "
                f"outside its range of {low:g} to {high:g}."
            )
    return np.where(differences == 0, 0, (latent_of(list(parameters.values()), moved) - mu)[:, 0])


def _batches(people: People, simulated: int) -> Array:
    """The population's draw for each batch of people. Their differences give the standard error."""
    return np.linspace(0, len(people.latent.means) - 1, math.ceil(simulated / BATCH)).astype(int)


def _mean_and_error(by_batch: Array) -> dict[str, float]:
    return {"power": float(by_batch.mean()), "se": float(stats.sem(by_batch))}


def _information(
    people: People, study: Study, draw: int, task: Task, rng: np.random.Generator
) -> tuple[Array, Posteriors]:
    """One person's Fisher information about (mu, effect): the covariance of the scores.

    The score of a person's latent mean is the posterior mean of precision @ (eta - centre), and equally of
    the likelihood's gradient. The first is noisy where the data say little and the second where they say
    much, so they are blended. The product of two independent estimates has no bias from that noise.
    """
    x, covariance, k = study.covariate(BATCH), study.covariance(people, draw), len(people.names)
    centre = np.vstack([people.latent.means[draw][:, None] + np.outer(study.effect, row) for row in x])
    eta = drawn(centre, covariance, BATCH, rng)
    runs = people.play(eta, [task] * study.visits, rng)
    found = posteriors(people.definition, runs, centre, covariance, rng)

    precision, likelihood = np.linalg.inv(covariance), LatentLikelihood(people.definition, runs)
    apart = (eta - found.mean) @ (eta - found.mean).T / BATCH
    unexplained = np.diag(precision @ apart).clip(0, 1)[:, None] ** 2
    scores = []
    for half in found.halves():
        gradient = likelihood.gradient(half.resampled(GRADIENT_POINTS, rng))[1].mean(axis=1)
        score = (1 - unexplained) * (precision @ (half.mean - centre)) + unexplained * gradient
        by_visit = score.reshape(study.visits, k, BATCH)
        scores.append(np.vstack([by_visit.sum(axis=0), (by_visit * x[:, None]).sum(axis=0)]))
    product = scores[0] @ scores[1].T
    # Inverting a covariance of few people understates the information by this factor.
    information = (product + product.T) / 2 / (BATCH - 2 * k + 1)
    values, vectors = np.linalg.eigh(information)
    return (vectors * values.clip(0)) @ vectors.T, found


def _chance_of_finding(people: People, study: Study, information: Array, n: int) -> Array:
    """By parameter: the chance that the 95% interval excludes 0 on the effect's side, or for 0 on either.

    The posterior is taken as normal, with Student's tails for a spread that is estimated too.
    """
    parameters, k = people.definition.parameters.values(), len(people.names)
    # The fit codes two levels as -1 and 1 over root 2, with its mu midway between them.
    unit, midway = (1.0, 0.0) if study.kind == "slope" else (math.sqrt(2), 0.5)
    to_fit = np.kron([[1, midway], [0, 1 / unit]], np.eye(k))
    data = n * study.groups * np.linalg.inv(to_fit).T @ information @ np.linalg.inv(to_fit)
    truth = to_fit @ np.concatenate([people.latent.means.mean(axis=0), study.effect])
    centre, sd = np.array([centre_and_sd(prior_of(p, of)) for of in ("mu", "effect") for p in parameters]).T

    posterior = np.linalg.inv(data + np.diag(sd**-2))
    expected = (posterior @ (data @ truth + centre / sd**2))[k:]
    scatter = np.sqrt(np.diag(posterior @ data @ posterior)[k:].clip(1e-24))
    freedom = n * study.groups - (1 if study.kind == "visits" else 2)
    needed = stats.t.ppf(0.975, freedom) * np.sqrt(np.diag(posterior)[k:]) / scatter
    above, below = (stats.nct.sf(needed, freedom, side * expected / scatter) for side in (1, -1))
    return np.select([study.effect > 0, study.effect < 0], [above, below], above + below)


def effect_power(
    people: People,
    study: Study,
    task: Task,
    sizes: Sequence[int],
    simulated: int,
    rng: np.random.Generator,
    advance: Callable[[float], None],
) -> tuple[Rows, list[str]]:
    """A row for each size and parameter, and any doubts."""
    draws, chances, poor = _batches(people, simulated), [], []
    for draw in draws:
        information, found = _information(people, study, draw, task, rng)
        chances.append([_chance_of_finding(people, study, information, n) for n in sizes])
        poor.append(found.poor)
        advance(1 / len(draws))
    in_sds = study.effect / np.sqrt(np.diag(people.typical[1]))
    rows = [
        {"n": n, "parameter": name, **_mean_and_error(np.array(chances)[:, i, j])}
        | {"effect": study.effect[j], "effect_in_sds": in_sds[j]}
        for j, name in enumerate(people.names)
        for i, n in enumerate(sizes)
    ]
    return rows, doubts(poor, f"{people.definition.name} on {task.n_trials} trials")


def model_power(
    candidates: Mapping[str, People],
    task: Task,
    sizes: Sequence[int],
    simulated: int,
    rng: np.random.Generator,
    advance: Callable[[float], None],
) -> tuple[Rows, list[str]]:
    """A row for each size and true model: how often it has the highest sum of `individual` log evidences."""
    rows, poor = [], []
    for position, (label, people) in enumerate(candidates.items()):
        draws, batches = _batches(people, simulated), []
        for draw in draws:
            eta = drawn(people.latent.means[draw][:, None], people.latent.covariances[draw], BATCH, rng)
            (runs,) = people.play(eta, [task], rng)
            found = [under_own_prior(rival.definition, runs, rng) for rival in candidates.values()]
            batches.append(np.array([each.log_evidence for each in found]))
            poor += [each.poor for each in found]
            advance(1 / len(draws) / len(candidates))
        evidence = np.array(batches).clip(-RULED_OUT)
        lead = evidence[:, [position]] - np.delete(evidence, position, axis=1)
        for n in sizes:
            power, rough = _wins(_without_batch_noise(lead), n, rng), _wins(lead, n, rng)
            rows.append({"n": n, "model": label, "power": float(power.mean()), "se": float(stats.sem(rough))})
    return rows, doubts(poor, f"On {task.n_trials} trials")


def _without_batch_noise(lead: Array) -> Array:
    """The batches' means are drawn together, until they differ only as their populations do.

    A study resampled from a batch would otherwise vary by its own chance and by the batch's as well.
    """
    means = lead.mean(axis=2, keepdims=True)
    chance = lead.var(axis=2, ddof=1, keepdims=True).mean(axis=0) / BATCH
    kept = np.sqrt((1 - chance / means.var(axis=0, ddof=1).clip(1e-300)).clip(0))
    return np.asarray(lead - (1 - kept) * (means - means.mean(axis=0)))


def _wins(lead: Array, n: int, rng: np.random.Generator) -> Array:
    """By batch: how often the true model wins a study of n people, from lead (batch, rival, person)."""
    times = rng.multinomial(n, np.full(BATCH, 1 / BATCH), RESAMPLED_STUDIES)
    return np.asarray((lead @ times.T > 0).all(axis=1).mean(axis=1))
