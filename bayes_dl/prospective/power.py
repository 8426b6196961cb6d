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
from bayes_dl.engine.latent import latent_of, natural
from bayes_dl.engine.priors import centre_and_sd
from bayes_dl.errors import InputError
from bayes_dl.modelling.parameter import prior_of
from bayes_dl.modelling.task import Task
from bayes_dl.prospective.people import People, drawn
from bayes_dl.prospective.posteriors import BATCH, Posteriors, doubts, posteriors, under_own_prior

STUDIES = ("groups", "slope", "visits")
RESAMPLED_STUDIES, FEWEST_BATCHES = 1000, 4
# Where information differs by this factor across an effect, the posterior is far from normal.
UNEVEN = 3
# Below this share of what an exact measurement gives, a batch's information is lost in its noise.
LEAST_SHARE = 0.02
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


def _batches(people: People, simulated: int, rows: Array | slice = slice(None)) -> Array:
    """The population's draw for each batch of people.

    They are spaced evenly by the spread of these parameters, since power depends on that most.
    """
    spread = np.log(np.diagonal(people.latent.covariances, axis1=1, axis2=2))[:, rows].sum(axis=1)
    size = max(FEWEST_BATCHES, math.ceil(simulated / BATCH))
    return np.argsort(spread)[((np.arange(size) + 0.5) / size * len(spread)).astype(int)]


def _error(by_batch: Array) -> float:
    """The standard error of their mean, from differences between neighbours, as suits a stratified sample."""
    return math.sqrt(np.square(np.diff(by_batch)).mean() / 2 / len(by_batch))


def _information(
    people: People, study: Study, draw: int, task: Task, rng: np.random.Generator
) -> tuple[Array, Array, Posteriors]:
    """One person's Fisher information about (mu, effect): the covariance of the scores.

    The score of a person's latent mean is precision @ (posterior mean - centre). The product of two
    independent estimates of it has no bias from their noise. The posterior mean of the likelihood's gradient
    is the same in theory, but is ruled by rare huge values where the likelihood has cliffs.

    Also returned: (side, parameter), the information at the low and at the high values of the covariate.
    """
    x, covariance, k = study.covariate(BATCH), study.covariance(people, draw), len(people.names)
    centre = np.vstack([people.latent.means[draw][:, None] + np.outer(study.effect, row) for row in x])
    eta = drawn(centre, covariance, BATCH, rng)
    runs = people.play(eta, [task] * study.visits, rng)
    found = posteriors(people.definition, runs, centre, covariance, rng)

    scores, own = [], []
    for half in found.halves():
        by_visit = np.linalg.solve(covariance, half.mean - centre).reshape(study.visits, k, BATCH)
        own.append(by_visit.swapaxes(1, 2))
        scores.append(np.vstack([by_visit.sum(axis=0), (by_visit * x[:, None]).sum(axis=0)]))
    product = scores[0] @ scores[1].T
    # Inverting a covariance of few people understates the information by this factor.
    information = (product + product.T) / 2 / (BATCH - 2 * k + 1)
    values, vectors = np.linalg.eigh(information)
    sides = np.array([(own[0] * own[1])[side].mean(axis=0) for side in (x < x.mean(), x > x.mean())])
    return (vectors * values.clip(0)) @ vectors.T, sides, found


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
    draws, chances, poor, sides = _batches(people, simulated, study.effect != 0), [], [], []
    for draw in draws:
        information, by_side, found = _information(people, study, draw, task, rng)
        sides.append(by_side)
        chances.append([_chance_of_finding(people, study, information, n) for n in sizes])
        poor.append(found.poor)
        advance(1 / len(draws))
    by_batch: Array = np.array(chances)
    in_sds = study.effect / np.sqrt(np.diag(people.typical[1]))
    rows = [
        {"n": n, "parameter": name, "power": by_batch[:, i, j].mean(), "se": _error(by_batch[:, i, j])}
        | {"effect": study.effect[j], "effect_in_sds": in_sds[j]}
        for j, name in enumerate(people.names)
        for i, n in enumerate(sizes)
    ]
    cautions = _beyond_the_approximation(people, study, np.mean(sides, axis=0), task)
    return rows, [*cautions, *doubts(poor, f"{people.definition.name} on {task.n_trials} trials")]


def _beyond_the_approximation(people: People, study: Study, sides: Array, task: Task) -> list[str]:
    worse, better = np.sort(sides, axis=0) * np.diag(people.typical[1])
    found = []
    for row in np.flatnonzero(study.effect):
        if better[row] < LEAST_SHARE:
            found.append(
                f"{task.n_trials} trials say next to nothing about {people.names[row]}, so its power is "
                "mostly simulation noise. Use a longer or another task."
            )
        elif better[row] > UNEVEN * worse[row]:
            found.append(
                f"That effect takes people to values of {people.names[row]} that {task.n_trials} trials "
                "measure far better or worse, as at a ceiling. Its power is then rough, and likely too low. "
                "Plan for a smaller effect."
            )
    return found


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
        draws, batches = _batches(people, simulated // len(candidates)), []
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
            rows.append({"n": n, "model": label, "power": float(power.mean()), "se": _error(rough)})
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
