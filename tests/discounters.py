"""Hyperbolic discounters with only k free, written plainly, so that each person is a sum over a grid."""

import numpy as np
import pandas as pd
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.modelling.card import built_in_cards

BETA, MU, SIGMA = 0.5, -2.0, 0.3
POPULATION = {"k": (MU, SIGMA)}
GRID = np.linspace(-4.5, 0.5, 501)
CURVES = {"dd_hyperbolic": lambda x: 1 / (1 + x), "dd_exp": lambda x: np.exp(-x)}
OFFERS = pd.DataFrame(
    {
        "amount_sooner": 10.0,
        "delay_sooner": 0.0,
        "amount_later": [12.0, 15, 20, 30],
        "delay_later": [5.0, 30, 30, 90],
    }
)


def model(name="dd_hyperbolic", beta=BETA):
    return bdl.get_model(name, priors={"beta": beta})


def task(n_trials):
    def play(player, rng):
        for trial in range(player.n_trials):
            player.choose("choice", **OFFERS.iloc[trial % len(OFFERS)])
            player.finish()

    return bdl.get_task("discounting").paradigm.task(play, n_trials=n_trials, name="four")


def waits(eta, offers=OFFERS, name="dd_hyperbolic"):
    """(eta, offer): the chance of taking the later amount."""
    worth = offers["amount_later"].to_numpy() * CURVES[name](
        np.outer(special.ndtr(eta), offers["delay_later"])
    )
    return special.expit(BETA * (worth - offers["amount_sooner"].to_numpy()))


def likelihoods(eta, n_trials, rng, true="dd_hyperbolic", fitted=("dd_hyperbolic",)):
    """(fitted model, person, grid), for people with these eta who answer the four offers in turn."""
    times = n_trials // len(OFFERS)
    later = rng.binomial(times, waits(eta, name=true))
    chances = (waits(GRID, name=name).T for name in fitted)
    return np.exp([later @ np.log(p) + (times - later) @ np.log1p(-p) for p in chances])


def weights(mu=MU, sigma=SIGMA):
    density = stats.norm.pdf(GRID, mu, sigma)
    return density / density.sum()


def posterior_means(likelihood, prior):
    return likelihood @ (prior * GRID) / (likelihood @ prior)


def smallest_model(paradigm):
    """The paradigm's model with the fewest parameters."""
    cards = [card for card in built_in_cards() if card.paradigm == paradigm]
    return min((bdl.get_model(card.name) for card in cards), key=lambda each: len(each.parameters))
