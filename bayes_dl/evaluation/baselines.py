"""The two baselines of Ahn et al. (2008), which learn nothing. Both score trials 2..n, as models do."""

import numpy as np
from scipy.special import xlogy

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs


def chosen(runs: Runs) -> Array:
    """(deck, trial, participant): whether each deck was chosen."""
    return np.asarray(np.arange(runs.decks)[:, None, None] == runs.choice.T)


def random_loglik(runs: Runs) -> Array:
    """Every deck is equally likely."""
    return np.asarray(-runs.scored.sum(axis=1) * np.log(runs.decks))


def _counts_and_shares(runs: Runs) -> tuple[Array, Array]:
    counts = chosen(runs)[:, 1:].sum(axis=1)
    return counts, counts / np.maximum(counts.sum(axis=0), 1)


def bernoulli_loglik(runs: Runs) -> Array:
    """Each deck is as likely as the participant's own share of it. That takes decks - 1 parameters."""
    return np.asarray(xlogy(*_counts_and_shares(runs)).sum(axis=0))


def bernoulli_sse(runs: Runs) -> Array:
    counts, shares = _counts_and_shares(runs)
    return np.asarray((counts * (1 - shares)).sum(axis=0))
