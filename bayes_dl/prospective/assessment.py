"""One person against a reference: their posterior, their percentiles, and whether the model fits them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import LatentLikelihood, natural
from bayes_dl.evaluation.criteria.baselines import bernoulli_loglik, bernoulli_parameters, random_loglik
from bayes_dl.evaluation.estimates.summaries import INTERVAL
from bayes_dl.inference import smc
from bayes_dl.stats import criteria
from bayes_dl.stats.mixture import Mixture

DRAWS = 4000
# By Markov's inequality, at most one guesser in 20 reaches this Bayes factor over guessing.
BEYOND_GUESSING = 20
# No model is ranked by this evidence, so it may be so many times rougher than a fit's.
SLACK = 3


def percentiles(prior: Mixture, eta: Array, rng: np.random.Generator) -> Array:
    """For each draw of eta (latent, draw): the percentage of the population below it, row by row.

    Each is paired with a draw of the population, so that their spread includes what the reference leaves
    uncertain. Their mean is the percentile in the posterior predictive.
    """
    population = prior.components_of(eta, rng)
    sds = np.sqrt(np.diagonal(prior.covariances, axis1=1, axis2=2))
    return np.asarray(100 * special.ndtr((eta - prior.means[population].T) / sds[population].T))


def estimates(definition: Definition, prior: Mixture, eta: Array, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each parameter, from equally weighted draws (latent, draw)."""
    theta = natural(list(definition.parameters.values()), eta)
    lower, upper = np.quantile(theta, INTERVAL, axis=1)
    median, lowest, highest = np.quantile(percentiles(prior, eta, rng), (0.5, *INTERVAL), axis=1)
    return pd.DataFrame(
        {
            "parameter": list(definition.parameters),
            "estimate": theta.mean(axis=1),
            "lower": lower,
            "upper": upper,
            "percentile": median,
            "percentile_lower": lowest,
            "percentile_upper": highest,
        }
    )


@dataclass(frozen=True)
class Assessed:
    eta: Array  # (latent, draw)
    adequacy: dict[str, Any]
    doubts: Sequence[str]


def assess(definition: Definition, prior: Mixture, run: Runs, rng: np.random.Generator) -> Assessed:
    """The evidence is how well the reference predicts each choice from those before it.

    It is set against guessing, and against a fixed liking for each option, whose evidence is taken from BIC.
    """
    choices = int(run.scored.sum())
    try:
        found = smc.integrate(LatentLikelihood(definition, [run]), prior, DRAWS, rng, SLACK)
    except FloatingPointError as error:
        nothing = np.full((len(definition.parameters), 1), np.nan)
        return Assessed(nothing, {"choices": choices, "described": False}, [f"No result: {error}."])
    guessing = float(random_loglik(run)[0])
    preferences = -criteria.bic(bernoulli_loglik(run), bernoulli_parameters(run.layout), choices)[0] / 2
    described, doubts = False, []
    if found.log_evidence - guessing < math.log(BEYOND_GUESSING):
        doubts.append("The model predicts their choices little better than guessing does.")
    elif found.log_evidence < preferences:
        doubts.append("A fixed liking for each option predicts their choices better than the model does.")
    else:
        described = True
    if not described:
        doubts[0] += " Their parameters mean little."
    if found.error > SLACK * smc.TARGET_ERROR:
        doubts.append("Their posterior was hard to sample, so its figures are rough.")
    adequacy = {
        "choices": choices,
        "predicted": math.exp(found.log_evidence / choices),
        "chance": math.exp(guessing / choices),
        "log_bf_guessing": found.log_evidence - guessing,
        "log_bf_preferences": found.log_evidence - preferences,
        "described": described,
    }
    return Assessed(found.draws, adequacy, doubts)
