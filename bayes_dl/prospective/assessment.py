"""One person against a reference: their posterior, their percentiles, and whether the model fits them."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import LatentLikelihood, natural
from bayes_dl.errors import Issue, Severity
from bayes_dl.evaluation.criteria.baselines import bernoulli_loglik, bernoulli_parameters
from bayes_dl.evaluation.table_spec import INTERVAL, PARAMETER, Column, TableSpec
from bayes_dl.inference import smc
from bayes_dl.modelling.runs import Runs
from bayes_dl.stats import criteria
from bayes_dl.stats.mixture import Mixture

DRAWS = 4000
# By Markov's inequality, at most one guesser in 20 reaches this Bayes factor over guessing.
BEYOND_GUESSING = 20
# No model is ranked by this evidence, so it may be so many times rougher than a fit's.
SLACK = 3

LIKE_GUESSING = Issue(
    "like_guessing",
    Severity.WARNING,
    "The model predicts their choices little better than guessing does. Their parameters mean little.",
)
LIKE_PREFERENCES = Issue(
    "like_preferences",
    Severity.WARNING,
    "A fixed liking for each option predicts their choices better than the model does. "
    "Their parameters mean little.",
)
HARD_TO_SAMPLE = Issue(
    "assessment_imprecise", Severity.WARNING, "Their estimates are imprecise, and may change with the seed."
)

ESTIMATES = TableSpec(
    "assessment",
    "A row for each parameter of one person.",
    (
        PARAMETER,
        Column("estimate", "The posterior mean."),
        Column("lower", "The lower end of its 95% interval."),
        Column("upper", "The upper end."),
        Column("percentile", "The percentage of the reference whose true value is below this person's."),
        Column("percentile_lower", "The lower end of its 95% interval."),
        Column("percentile_upper", "The upper end."),
    ),
)


def percentiles(prior: Mixture, eta: Array, rng: np.random.Generator) -> Array:
    """Return the percentage of the population below each draw of eta (latent, draw), row by row.

    Each is paired with a draw of the population, so that their spread includes what the reference leaves
    uncertain. Their mean is the percentile in the posterior predictive.
    """
    population = prior.components_of(eta, rng)
    sds = np.sqrt(np.diagonal(prior.covariances, axis1=1, axis2=2))
    return np.asarray(100 * special.ndtr((eta - prior.means[population].T) / sds[population].T))


def estimates(definition: Definition, prior: Mixture, eta: Array, rng: np.random.Generator) -> pd.DataFrame:
    """Return a row for each parameter, from equally weighted draws (latent, draw)."""
    theta = natural(list(definition.parameters.values()), eta)
    lower, upper = np.quantile(theta, INTERVAL, axis=1)
    median, lowest, highest = np.quantile(percentiles(prior, eta, rng), (0.5, *INTERVAL), axis=1)
    block = {
        "parameter": list(definition.parameters),
        "estimate": theta.mean(axis=1),
        "lower": lower,
        "upper": upper,
        "percentile": median,
        "percentile_lower": lowest,
        "percentile_upper": highest,
    }
    return ESTIMATES.from_blocks([block])


@dataclass(frozen=True)
class Adequacy:
    """How well the model describes one person. The fields are the columns of `Assessment.participants`.

    Attributes:
        choices: How many of their choices are scored.
        predicted: The geometric mean of the probabilities that the model gave those.
        chance: The same for guessing.
        log_bf_guessing: The log Bayes factor of the model over guessing.
        log_bf_preferences: The same over a fixed liking for each option, whose evidence is taken from BIC.
        described: Whether the model beats both clearly enough. None where that is not checked.
    """

    choices: int
    predicted: float = math.nan
    chance: float = math.nan
    log_bf_guessing: float = math.nan
    log_bf_preferences: float = math.nan
    described: bool | None = None


@dataclass(frozen=True)
class Assessed:
    """One person's posterior draws (latent, draw), and how far to trust them."""

    eta: Array
    adequacy: Adequacy
    issues: tuple[Issue, ...]


def assess(definition: Definition, prior: Mixture, run: Runs, rng: np.random.Generator) -> Assessed:
    """Measure one person. Their evidence is how well the reference predicts each choice from those before."""
    choices = int(run.scored.sum())
    try:
        found = smc.integrate(LatentLikelihood(definition, [run]), prior, DRAWS, rng, SLACK)
    except FloatingPointError as error:
        nothing = np.full((len(definition.parameters), 1), np.nan)
        failed = Issue("assessment_failed", Severity.ERROR, f"No result: {error}.")
        return Assessed(nothing, Adequacy(choices, described=False), (failed,))

    imprecise = (HARD_TO_SAMPLE,) if found.error > SLACK * smc.SETTINGS.target_error else ()
    if definition.scored is not None:
        # Guessing and a fixed liking say nothing of times or ratings, so they are no yardstick for those.
        return Assessed(found.draws, Adequacy(choices), imprecise)

    guessing = float(run.chance_loglik[0])
    preferences = -criteria.bic(bernoulli_loglik(run), bernoulli_parameters(run.layout), choices)[0] / 2
    issues = []
    if found.log_evidence - guessing < math.log(BEYOND_GUESSING):
        issues.append(LIKE_GUESSING)
    elif found.log_evidence < preferences:
        issues.append(LIKE_PREFERENCES)
    adequacy = Adequacy(
        choices=choices,
        predicted=math.exp(found.log_evidence / choices),
        chance=math.exp(guessing / choices),
        log_bf_guessing=found.log_evidence - guessing,
        log_bf_preferences=found.log_evidence - preferences,
        described=not issues,
    )
    return Assessed(found.draws, adequacy, (*issues, *imprecise))
