"""Power: how often a planned study would find an effect, or pick the true model.

People are independent given the population. So each simulated person is integrated out once, and studies
of every size follow from the same people.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import latent_of
from bayes_dl.engine.priors import centre_and_sd
from bayes_dl.errors import InputError, Issue, Severity
from bayes_dl.evaluation.people import People, drawn
from bayes_dl.evaluation.table_spec import PARAMETER, Column, Evaluation, TableSpec
from bayes_dl.modelling.parameter import prior_of
from bayes_dl.modelling.task import Task
from bayes_dl.prospective.posteriors import BATCH, is_rough, posteriors, roughness_issues, under_own_prior

STUDIES = ("groups", "slope", "visits", "conditions")
RESAMPLED_STUDIES = 1000
FEWEST_BATCHES = 4
# Where information differs by this factor across an effect, the posterior is far from normal.
UNEVEN_INFORMATION = 3
# Below this share of what an exact measurement gives, a batch's information is lost in its noise.
LEAST_INFORMATION = 0.02
# Stands for the log evidence of a model that gives someone's choices no probability.
RULED_OUT = -1e6

N = Column("n", "The number of people. For two groups, in each.")
SE = Column("se", "The error of the simulation. It is no interval for the true power.")
N_TRIALS = Column("n_trials", "The length of the task.")
EFFECT_POWER = TableSpec(
    "power",
    "A row for each length of the task, parameter and number of people.",
    (
        N,
        PARAMETER,
        Column("power", "The chance that the effect's 95% interval excludes 0, on the right side."),
        SE,
        Column("effect", "The true effect, on the latent scale."),
        Column("effect_in_sds", "The same in SDs of people's true values."),
        N_TRIALS,
    ),
)
MODEL_POWER = TableSpec(
    "power",
    "A row for each length of the task, true model and number of people.",
    (
        N,
        Column("model", "The true model."),
        Column("power", "The chance that it has the highest evidence."),
        SE,
        N_TRIALS,
    ),
)


@dataclass(frozen=True)
class PlannedStudy:
    """The study whose power is asked for.

    Attributes:
        kind: One of `STUDIES`.
        effect: The true effect on every parameter, on the latent scale. For conditions, it is the
            population's mean of a slope, and no covariate multiplies it.
        retest: For visits, the correlation of people's true values, if it was stated.
    """

    kind: str
    effect: Array
    retest: float | None = None

    @property
    def visits(self) -> int:
        return 2 if self.kind == "visits" else 1

    @property
    def groups(self) -> int:
        return 2 if self.kind == "groups" else 1

    @property
    def has_covariate(self) -> bool:
        """Whether the fit has an effect beside each mu. If not, mu itself is what is tested."""
        return self.kind != "conditions"

    def covariate(self, size: int) -> Array:
        """Return what multiplies the effect, as (visit, person)."""
        if not self.has_covariate:
            return np.zeros((1, size))
        if self.kind == "visits":
            return np.repeat([[0.0], [1.0]], size, axis=1)
        if self.kind == "groups":
            return np.resize([0.0, 1.0], (1, size))
        return np.asarray(stats.norm.ppf((np.arange(size) + 0.5) / size)[None])

    def covariance(self, people: People, draw: int) -> Array:
        """Return the covariance of a person's latent values over all visits, at a draw of the population."""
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


@dataclass(frozen=True)
class PowerSimulation:
    """What both kinds of power simulate.

    Attributes:
        sizes: The numbers of people whose power is wanted.
        simulated: How many people to simulate in all.
        advance: Is told each share of the work that is done.
    """

    task: Task
    sizes: Sequence[int]
    simulated: int
    rng: np.random.Generator
    advance: Callable[[float], None]


def _draws_for_batches(people: People, simulated: int, rows: Array | slice = slice(None)) -> Array:
    """Pick a draw of the population for each batch of people.

    They are spaced evenly by the spread of these parameters, since power depends on that most.
    """
    spread = np.log(np.diagonal(people.latent.covariances, axis1=1, axis2=2))[:, rows].sum(axis=1)
    batches = max(FEWEST_BATCHES, math.ceil(simulated / BATCH))
    quantiles = (np.arange(batches) + 0.5) / batches
    return np.argsort(spread)[(quantiles * len(spread)).astype(int)]


def _standard_error(by_batch: Array) -> float:
    """Estimate the error of their mean from differences between neighbours, as suits a stratified sample."""
    return math.sqrt(np.square(np.diff(by_batch)).mean() / 2 / len(by_batch))


# Finding an effect.


def latent_effect(people: People, differences: Array) -> Array:
    """Return the latent effects that move the population's medians by these amounts."""
    parameters = people.definition.parameters
    medians = people.natural(people.centre)
    moved = medians + differences[:, None]
    for (name, parameter), median, value in zip(parameters.items(), medians[:, 0], moved[:, 0], strict=True):
        low, high = parameter.bounds
        if value != median and not low < value < high:
            raise InputError(
                f"The population's median of {name} is {median:.3g}, so that effect takes it to {value:.3g}, "
                f"outside its range of {low:g} to {high:g}."
            )
    shifts = latent_of(list(parameters.values()), moved) - people.centre
    return np.where(differences == 0, 0, shifts[:, 0])


def effect_power(people: People, study: PlannedStudy, simulation: PowerSimulation) -> Evaluation:
    """Return the chance of finding the effect, as rows of `EFFECT_POWER`."""
    task = simulation.task
    draws = _draws_for_batches(people, simulation.simulated, study.effect != 0)
    batches = []
    for draw in draws:
        batches.append(_information(people, study, draw, task, simulation.rng))
        simulation.advance(1 / len(draws))

    chances = {
        n: np.array([_chance_of_finding(people, study, batch.matrix, n) for batch in batches])
        for n in simulation.sizes
    }
    in_sds = study.effect / np.sqrt(np.diag(people.covariance))
    rows = [
        {
            "n": n,
            "parameter": name,
            "power": by_batch[:, row].mean(),
            "se": _standard_error(by_batch[:, row]),
            "effect": study.effect[row],
            "effect_in_sds": in_sds[row],
            "n_trials": task.n_trials,
        }
        for row, name in enumerate(people.names)
        for n, by_batch in chances.items()
    ]
    by_side = np.mean([batch.by_side for batch in batches], axis=0)
    issues = _beyond_the_approximation(people, study, by_side, task)
    subject = f"{people.definition.name} on {task.n_trials} trials"
    issues += roughness_issues([batch.rough for batch in batches], subject)
    return Evaluation({"power": EFFECT_POWER.from_rows(rows)}, issues)


class _Information(NamedTuple):
    """What one simulated person of a batch says about the population, on average."""

    matrix: Array  # the Fisher information about mu, and then about any effect
    by_side: Array  # (side, parameter): its diagonal at the low and at the high values of the covariate
    rough: Array  # by person: whether their posterior was measured too roughly


def _information(
    people: People, study: PlannedStudy, draw: int, task: Task, rng: np.random.Generator
) -> _Information:
    """Estimate the Fisher information as the covariance of simulated people's scores.

    The score of a person's latent mean is precision @ (posterior mean - centre). The product of two
    independent estimates of it has no bias from their noise. The posterior mean of the likelihood's gradient
    is the same in theory, but is ruled by rare huge values where the likelihood has cliffs.
    """
    k = len(people.names)
    x = study.covariate(BATCH)
    covariance = study.covariance(people, draw)
    centre = np.vstack([people.latent.means[draw][:, None] + np.outer(study.effect, row) for row in x])
    eta = drawn(centre, covariance, BATCH, rng)
    runs = people.play(eta, [task] * study.visits, rng)
    found = posteriors(people.definition, runs, centre, covariance, rng)

    # Each is (visit, parameter, person).
    first, second = (
        np.linalg.solve(covariance, half.mean - centre).reshape(study.visits, k, BATCH)
        for half in found.halves()
    )

    def about_coefficients(scores: Array) -> Array:
        about_mu = scores.sum(axis=0)
        about_effect = (scores * x[:, None]).sum(axis=0)
        return np.vstack([about_mu, about_effect] if study.has_covariate else [about_mu])

    product = about_coefficients(first) @ about_coefficients(second).T
    # Inverting a covariance of few people understates the information, which this divisor makes up for.
    information = (product + product.T) / 2 / (BATCH - len(product) + 1)
    # A product of two estimates need not be positive definite.
    values, vectors = np.linalg.eigh(information)
    squared_scores = (first * second).swapaxes(1, 2)
    return _Information(
        matrix=(vectors * values.clip(0)) @ vectors.T,
        by_side=np.array([squared_scores[side].mean(axis=0) for side in (x <= x.mean(), x >= x.mean())]),
        rough=is_rough(found),
    )


def _chance_of_finding(people: People, study: PlannedStudy, information: Array, n: int) -> Array:
    """Return each parameter's chance that its 95% interval excludes 0 on the effect's side.

    For an effect of 0, either side counts. The posterior is taken as normal, with Student's tails for a
    spread that is estimated too.
    """
    parameters = people.definition.parameters.values()
    k = len(parameters)
    truth = people.latent.means.mean(axis=0)
    priors = [prior_of(parameter, "mu") for parameter in parameters]
    if study.has_covariate:
        truth = np.concatenate([truth, study.effect])
        priors += [prior_of(parameter, "effect") for parameter in parameters]
    to_fit: Array = np.eye(len(truth))
    if study.kind in ("groups", "visits"):
        # The fit codes two levels as -1 and 1 over root 2, with its mu midway between them.
        to_fit = np.kron([[1, 0.5], [0, 1 / math.sqrt(2)]], np.eye(k))
    from_fit = np.linalg.inv(to_fit)
    data_precision = n * study.groups * from_fit.T @ information @ from_fit
    truth = to_fit @ truth
    prior_mean, prior_sd = np.array([centre_and_sd(prior) for prior in priors]).T

    posterior = np.linalg.inv(data_precision + np.diag(prior_sd**-2))
    # Over repeated studies, the posterior mean of the effect has this mean and this SD.
    expected = (posterior @ (data_precision @ truth + prior_mean / prior_sd**2))[-k:]
    scatter = np.sqrt(np.diag(posterior @ data_precision @ posterior)[-k:].clip(1e-24))
    freedom = n * study.groups - (1 if study.kind in ("visits", "conditions") else 2)
    critical = _critical_t_of_change(people, study, n) if study.visits == 2 else stats.t.ppf(0.975, freedom)
    needed = critical * np.sqrt(np.diag(posterior)[-k:]) / scatter
    above = stats.nct.sf(needed, freedom, expected / scatter)
    below = stats.nct.sf(needed, freedom, -expected / scatter)
    return np.select([study.effect > 0, study.effect < 0], [above, below], above + below)


def _critical_t_of_change(people: People, study: PlannedStudy, n: int) -> Array:
    """Return, by parameter, the paired t at which a joint fit's 95% interval for a change leaves 0.

    A paired t test has n - 1 degrees of freedom, as the prior 1 / |Sigma|^2 gives. The fit's priors are about
    flat in both SDs and in the correlation r, which is (1 - r^2) / |Sigma|. The power of |Sigma| costs 2
    degrees of freedom. The other factor pulls r towards 0: it grows as the variance of a change to the power
    r, which costs 2r more. So in a small study the fit's interval is clearly wider than the test's.
    """
    k = len(people.names)
    draws = range(len(people.latent.covariances))
    covariance = np.mean([study.covariance(people, draw) for draw in draws], axis=0)
    sd = np.sqrt(np.diag(covariance))
    r = (np.diag(covariance, k) / (sd[:k] * sd[k:])).clip(0)
    freedom = np.maximum(n - 3 - 2 * r, 1)
    return np.asarray(stats.t.ppf(0.975, freedom) * np.sqrt((n - 1) / freedom))


def _beyond_the_approximation(people: People, study: PlannedStudy, by_side: Array, task: Task) -> list[Issue]:
    # Times the variance between people, an exact measurement would have an information of 1.
    worse, better = np.sort(by_side, axis=0) * np.diag(people.covariance)
    issues = []
    for row in np.flatnonzero(study.effect):
        name = people.names[row]
        if better[row] < LEAST_INFORMATION and not study.has_covariate:
            text = (
                f"{task.n_trials} trials can hardly show that people differ in {name}, so its power is "
                "rough. Check it with recover."
            )
            issues.append(Issue("power_slopes_alike", Severity.WARNING, text))
        elif better[row] < LEAST_INFORMATION:
            text = (
                f"{task.n_trials} trials say next to nothing about {name}, so its power is "
                "mostly simulation noise. Use a longer or another task."
            )
            issues.append(Issue("power_unmeasured", Severity.WARNING, text))
        elif better[row] > UNEVEN_INFORMATION * worse[row]:
            text = (
                f"That effect moves {name} to values that {task.n_trials} trials "
                "measure far better or worse, as at a ceiling. Its power is then rough, and likely too low. "
                "Plan for a smaller effect."
            )
            issues.append(Issue("power_at_ceiling", Severity.WARNING, text))
    return issues


# Picking the true model.


def model_power(candidates: Mapping[str, People], simulation: PowerSimulation) -> Evaluation:
    """Return how often the true model has the highest sum of `individual` log evidences, as `MODEL_POWER`."""
    n_trials = simulation.task.n_trials
    rng = simulation.rng
    rows = []
    rough = []
    models = [people.definition for people in candidates.values()]
    for position, (label, people) in enumerate(candidates.items()):
        draws = _draws_for_batches(people, simulation.simulated // len(candidates))
        batches = []
        for draw in draws:
            eta = drawn(people.latent.means[draw][:, None], people.latent.covariances[draw], BATCH, rng)
            played = people.play_for(models, eta, simulation.task, rng)
            found = [under_own_prior(model, runs, rng) for model, runs in zip(models, played, strict=True)]
            batches.append([each.log_integral for each in found])
            rough += [is_rough(each) for each in found]
            simulation.advance(1 / len(draws) / len(candidates))

        log_evidence = np.array(batches).clip(RULED_OUT)  # (batch, model, person)
        lead = log_evidence[:, [position]] - np.delete(log_evidence, position, axis=1)
        for n in simulation.sizes:
            power = float(_wins(_without_batch_noise(lead), n, rng).mean())
            error = _standard_error(_wins(lead, n, rng))
            rows.append({"n": n, "model": label, "power": power, "se": error, "n_trials": n_trials})
    issues = roughness_issues(rough, f"On {n_trials} trials")
    return Evaluation({"power": MODEL_POWER.from_rows(rows)}, issues)


def _without_batch_noise(lead: Array) -> Array:
    """Draw the batches' means together, until they differ only as their populations do.

    A study resampled from a batch would otherwise vary by its own chance and by the batch's as well.
    """
    means = lead.mean(axis=2, keepdims=True)
    by_chance = lead.var(axis=2, ddof=1, keepdims=True).mean(axis=0) / BATCH
    kept = np.sqrt((1 - by_chance / means.var(axis=0, ddof=1).clip(1e-300)).clip(0))
    return np.asarray(lead - (1 - kept) * (means - means.mean(axis=0)))


def _wins(lead: Array, n: int, rng: np.random.Generator) -> Array:
    """Return by batch how often the true model wins a study of n, from `lead` (batch, rival, person)."""
    times_drawn = rng.multinomial(n, np.full(BATCH, 1 / BATCH), RESAMPLED_STUDIES)
    return np.asarray((lead @ times_drawn.T > 0).all(axis=1).mean(axis=1))
