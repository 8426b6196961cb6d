"""A model's hierarchical evidence, in a few per cent of the time that a full fit takes.

Each round importance-samples every person's posterior under one population, and then moves that population
by a step of Fisher scoring (Monte Carlo EM; Huys et al. 2011). A last round measures how well the population
predicts each person. Laplace's approximation then charges for the population's own unknowns:

    ln p(data) ~ sum_i ln p(data_i | phi) + ln p(phi) + ln det(2 pi / curvature) / 2

phi is each parameter's mu and then its ln sigma, as in `Population`. People are scored in batches, so the
memory does not grow with their number.
"""

import hashlib
import json
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl._version import __version__
from bayes_dl.arrays import Array
from bayes_dl.data.design import Design
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import LatentLikelihood, individual_prior
from bayes_dl.engine.population import Population
from bayes_dl.inference.seeds import stream
from bayes_dl.modelling.runs import Runs
from bayes_dl.stats.adaptive import ImportanceSettings, WeightedPoints, adapt_proposal
from bayes_dl.stats.importance import normalised
from bayes_dl.stats.mixture import Mixture

BATCH = 16
# The SD between people at which a parameter starts that no neighbour has.
FIRST_SIGMA = 0.6
# Below this, people are alike for any data, and the slope of ln sigma is only noise.
LEAST_SIGMA = 0.02
# The longest step of mu, and of ln sigma.
LONGEST_STEP = 0.6
# The old proposal counts as so many effective points for each parameter, which steadies the new one.
MEMORY = 1.0
WIDENING = 1.1
ONE_NORMAL = ImportanceSettings(components=1, fitting_ess=4, fitting_ess_per_dim=1.5)
SEVERAL_NORMALS = ImportanceSettings(components=3, sweeps=5, fitted_points=512, fitting_ess_per_dim=6)


class Effort(NamedTuple):
    """How hard a screening works.

    Attributes:
        points: Points for each person and parameter in a round.
        fewest_rounds: The rounds that are always made.
        most_rounds: They end sooner if the population has settled.
        settled: It has when a step promises less than this gain in log evidence, for each parameter.
        last_points: The points, for each person and parameter, of one more round with a proposal of several
            normals. Without it, the evidence is that of the last ordinary round.
    """

    name: str
    points: int
    fewest_rounds: int
    most_rounds: int
    settled: float
    last_points: int


QUICK = Effort("quick", points=24, fewest_rounds=3, most_rounds=10, settled=0.5, last_points=0)
CAREFUL = Effort("careful", points=80, fewest_rounds=3, most_rounds=12, settled=0.1, last_points=320)


@dataclass(frozen=True, eq=False)
class Screening:
    """A model's best population, and how well it predicts each person.

    Attributes:
        mu: The population's latent mean, by parameter.
        sigma: Its SD.
        means: (person, parameter): the mean of each person's posterior.
        covariances: (person, parameter, parameter): its covariance.
        scores: ln p(the person's choices | the population), by person.
        complexity: What the evidence takes off the sum of the scores, for the population being unknown.
    """

    mu: Array
    sigma: Array
    means: Array
    covariances: Array
    scores: Array
    complexity: float

    @property
    def log_evidence(self) -> float:
        return float(self.scores.sum() - self.complexity)


class Guess(NamedTuple):
    """Where a screening starts: a population, and each person's posterior. The shapes are a `Screening`'s."""

    mu: Array
    sigma: Array
    means: Array
    covariances: Array

    @classmethod
    def of_population(cls, mu: Array, sigma: Array, people: int) -> "Guess":
        """Guess that nothing is known of anyone but their population."""
        return cls(mu, sigma, np.tile(mu, (people, 1)), np.tile(np.diag(sigma**2), (people, 1, 1)))

    @classmethod
    def of_prior(cls, definition: Definition, people: int) -> "Guess":
        mu = individual_prior(definition).as_normal.means[0]
        return cls.of_population(mu.copy(), np.full(len(mu), FIRST_SIGMA), people)

    @classmethod
    def of_neighbour(cls, definition: Definition, neighbour: Definition, known: Screening) -> "Guess":
        """Take from another model of the same people the parameters that both have."""
        guess = cls.of_prior(definition, len(known.means))
        own_parameters = list(definition.parameters.items())
        their_parameters = list(neighbour.parameters.items())
        shared = [each for each in own_parameters if each in their_parameters]
        own = np.array([own_parameters.index(each) for each in shared], dtype=int)
        theirs = np.array([their_parameters.index(each) for each in shared], dtype=int)
        guess.mu[own] = known.mu[theirs]
        guess.sigma[own] = known.sigma[theirs]
        guess.means[:, own] = known.means[:, theirs]
        guess.covariances[:, own[:, None], own] = known.covariances[:, theirs[:, None], theirs]
        return guess


@dataclass(frozen=True, eq=False)
class ScreeningJob:
    """One model to screen on some runs. With `frozen`, the guess's population is scored as it is."""

    definition: Definition
    runs: Runs
    guess: Guess
    efforts: tuple[Effort, ...]
    seed: int
    frozen: bool = False

    @property
    def fingerprint(self) -> str:
        """A digest of all that decides the result."""
        about = [
            __version__,
            self.definition.to_json(),
            self.runs.layout,
            self.efforts,
            self.seed,
            self.frozen,
        ]
        digest = hashlib.sha256(json.dumps(about, default=repr).encode())
        for array in (*self.runs.values.values(), self.runs.played, *self.guess):
            digest.update(np.ascontiguousarray(array).tobytes())
        return digest.hexdigest()


class _Round(NamedTuple):
    """What one importance sample says of each person."""

    scores: Array
    means: Array  # (person, parameter), of the posterior
    squares: Array  # (person, parameter): the posterior mean of (eta - mu)^2
    next_means: Array  # of the next proposal
    next_covariances: Array


def screen(job: ScreeningJob) -> Screening:
    """Find the model's best population for these people, and its evidence.

    Raises:
        FloatingPointError: The likelihood is NaN, or someone's choices are impossible at every point.
    """
    people = len(job.runs)
    likelihood = LatentLikelihood(job.definition, [job.runs])
    batches = [likelihood.take(range(people)[first : first + BATCH]) for first in range(0, people, BATCH)]
    population = Population(job.definition.parameters, Design(), pd.DataFrame(index=range(1)))
    dim = population.dim
    rng = stream(job.seed, "screening", job.definition.name, job.efforts[-1].name)

    def sample(guess: Guess, points: int, last_points: int = 0) -> _Round:
        rounds = [
            _sample(batch, guess, slice(i * BATCH, (i + 1) * BATCH), points * dim, last_points * dim, rng)
            for i, batch in enumerate(batches)
        ]
        return _Round(*map(np.concatenate, zip(*rounds, strict=True)))

    guess = job.guess
    for effort in job.efforts:
        for number in range(1, effort.most_rounds + 1):
            scored = guess
            found = sample(guess, effort.points)
            guess = guess._replace(means=found.next_means, covariances=found.next_covariances)
            if job.frozen:
                promise = _movement(scored, guess)
            else:
                guess, promise = _scoring_step(population, guess, found)
            if number >= effort.fewest_rounds and promise < effort.settled * dim:
                break
        if effort.last_points:
            scored = guess
            found = sample(guess, effort.points, effort.last_points)
    return Screening(
        scored.mu,
        scored.sigma,
        found.next_means,
        found.next_covariances,
        found.scores,
        0.0 if job.frozen else _complexity(population, scored),
    )


def _sample(
    likelihood: LatentLikelihood,
    guess: Guess,
    people: slice,
    points: int,
    last_points: int,
    rng: np.random.Generator,
) -> _Round:
    """Importance-sample the posteriors of one batch of people."""
    prior = Mixture.independent(guess.mu, guess.sigma)
    old_means = guess.means[people]
    old_covariances = guess.covariances[people]

    def log_posterior(eta: Array) -> Array:
        log_prior = prior.log_density(eta.reshape(len(eta), -1)).reshape(eta.shape[1:])
        return np.asarray(likelihood.loglik(eta.swapaxes(1, 2), float32=True).T + log_prior)

    def drawn(proposal: Mixture, size: int) -> WeightedPoints:
        sample = WeightedPoints.drawn(log_posterior, proposal, size, rng)
        if not sample.has_weight.all():
            person = likelihood.tasks[0].participants[sample.has_weight.argmin()]
            raise FloatingPointError(f"it gives the choices of {person} probability 0")
        return sample

    normal = Mixture(np.ones((len(old_means), 1)), old_means[:, None], old_covariances[:, None])
    sample = drawn(normal.widened(WIDENING).defended(prior), points)
    if last_points:
        sample = drawn(adapt_proposal(sample, prior, SEVERAL_NORMALS, rng), last_points)

    weights = normalised(sample.log_weights)
    deviations = sample.points - guess.mu[:, None, None]
    weighted = deviations * weights
    fitted = adapt_proposal(sample, None, ONE_NORMAL, rng)
    ess = np.maximum(sample.ess, ONE_NORMAL.fitting_ess + ONE_NORMAL.fitting_ess_per_dim * prior.dim)
    share = (ess / (ess + MEMORY * prior.dim))[:, None, None]
    return _Round(
        scores=sample.log_integral,
        means=guess.mu + weighted.sum(axis=-1).T,
        squares=(weighted * deviations).sum(axis=-1).T,
        next_means=fitted.means[:, 0],
        next_covariances=share * fitted.covariances[:, 0] + (1 - share) * old_covariances,
    )


def _movement(before: Guess, after: Guess) -> float:
    """Return how far the typical person's proposal moved, as a squared distance in its own SDs."""
    shift = (after.means - before.means)[..., None]
    return float((shift * np.linalg.solve(after.covariances, shift)).sum(axis=1).mean())


def _phi(guess: Guess) -> Array:
    return np.concatenate([guess.mu, np.log(guess.sigma)])


def _prior_slope_and_curvature(population: Population, phi: Array) -> tuple[Array, Array]:
    """Difference the log prior, whose entries are independent. Only a downward curvature is kept."""
    step = 1e-3
    below, at, above = population.log_prior_terms(phi[:, None] + np.array([-step, 0, step])).T
    return (above - below) / (2 * step), np.maximum((2 * at - above - below) / step**2, 0)


def _curvature(population: Population, guess: Guess) -> Array:
    """Return the expected curvature of the log posterior of phi, were each person's posterior normal.

    With R the share of the population's variance that a person's data remove, the person adds
    R / sigma sigma' for mu, and twice the elementwise square of R for ln sigma.
    """
    dim = len(guess.mu)
    scale = np.outer(guess.sigma, guess.sigma)
    reliability = np.eye(dim) - guess.covariances / scale
    # Noise can make a direction of which the data say nothing look worse than that.
    values, vectors = np.linalg.eigh(reliability.mean(axis=0))
    mean_reliability = (vectors * values.clip(0.01)) @ vectors.T
    people = len(reliability)
    curvature = np.diag(_prior_slope_and_curvature(population, _phi(guess))[1])
    curvature[:dim, :dim] += people * mean_reliability / scale
    # As sigma nears 0 the expected curvature vanishes, but at the mode of ln sigma the true one is about 2.
    curvature[dim:, dim:] += 2 * people * mean_reliability**2 + 2 * np.eye(dim)
    return curvature


def _scoring_step(population: Population, guess: Guess, found: _Round) -> tuple[Guess, float]:
    """Move the population uphill. Return it with the gain in log evidence that a whole step promises."""
    dim = len(guess.mu)
    variance = guess.sigma**2
    by_mu = (found.means - guess.mu).sum(axis=0) / variance
    by_log_sigma = (found.squares / variance - 1).sum(axis=0)
    slope = np.concatenate([by_mu, by_log_sigma]) + _prior_slope_and_curvature(population, _phi(guess))[0]
    step = np.linalg.solve(_curvature(population, guess), slope)
    promise = float(slope @ step) / 2

    step = step.clip(-LONGEST_STEP, LONGEST_STEP)
    mu = guess.mu + step[:dim]
    sigma = np.maximum(guess.sigma * np.exp(step[dim:]), LEAST_SIGMA)
    return _under_population(guess, mu, sigma), promise


def _under_population(guess: Guess, mu: Array, sigma: Array) -> Guess:
    """Move each person's normal posterior to what it would be under another population."""
    old_precision = np.linalg.inv(guess.covariances)
    # A posterior that is wider than its prior has no normal likelihood, so there it is taken to have none.
    scale = np.outer(guess.sigma, guess.sigma)
    values, vectors = np.linalg.eigh(old_precision * scale)
    from_data = (vectors * (values - 1).clip(0)[:, None]) @ vectors.swapaxes(1, 2) / scale
    covariances = np.linalg.inv(from_data + np.diag(sigma**-2))
    pull = (mu - guess.means) / sigma**2 - (guess.mu - guess.means) / guess.sigma**2
    means = guess.means + (covariances @ pull[..., None])[..., 0]
    return Guess(mu, sigma, means, covariances)


def _complexity(population: Population, guess: Guess) -> float:
    log_volume = len(_phi(guess)) * math.log(math.tau) - np.linalg.slogdet(_curvature(population, guess))[1]
    return -float(population.log_prior(_phi(guess)[:, None])[0] + log_volume / 2)
