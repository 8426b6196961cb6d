"""Chances that wander from trial to trial."""

import numpy as np

from bayes_dl.arrays import Array

STEP = 0.025


def drifted(chances: Array, low: float, high: float, rng: np.random.Generator) -> Array:
    """One step of a Gaussian random walk that reflects at both ends."""
    return np.asarray(high - np.abs(high - low - np.abs(rng.normal(chances, STEP) - low)))
