"""The two baselines of Ahn et al. (2008), which learn nothing. Both score the same choices as models do."""

import math

import numpy as np
from scipy.special import xlogy

from bayes_dl.arrays import Array
from bayes_dl.modelling.column import key_of
from bayes_dl.modelling.runs import Layout, Runs


def chosen(runs: Runs, column: str) -> Array:
    """Return whether each option of this choice was taken, as (option, trial, participant)."""
    options = np.arange(runs.layout.choices[column].options)
    return np.asarray((options[:, None, None] == runs.values[column].T) & runs.played.T)


def _situations(layout: Layout, column: str) -> dict[str, int]:
    return {name: dict(layout.columns)[name].options for name in layout.choices[column].given}


def _counts_and_shares(runs: Runs) -> tuple[Array, Array]:
    """Count each option of each choice in each situation, such as a cue. Both are (cell, participant)."""
    counts = []
    shares = []
    for column in runs.layout.choices:
        given = _situations(runs.layout, column)
        picks = chosen(runs, column) & runs.counted.T
        for situation in range(math.prod(given.values())):
            counts.append((picks & (key_of(given, runs.values) == situation).T).sum(axis=1))
            shares.append(counts[-1] / np.maximum(counts[-1].sum(axis=0), 1))
    return np.concatenate(counts), np.concatenate(shares)


def bernoulli_loglik(runs: Runs) -> Array:
    """Each option is as likely as the participant's own share of it in that situation."""
    return np.asarray(xlogy(*_counts_and_shares(runs)).sum(axis=0))


def bernoulli_parameters(layout: Layout) -> int:
    return sum(
        (c.options - 1) * math.prod(_situations(layout, name).values()) for name, c in layout.choices.items()
    )


def bernoulli_sse(runs: Runs) -> Array:
    counts, shares = _counts_and_shares(runs)
    return np.asarray((counts * (1 - shares)).sum(axis=0))
