"""The data of the examples: points (x, y), and counts of correct answers."""

import numpy as np
from numpy.typing import ArrayLike

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError


def numbers(name: str, values: ArrayLike) -> Array:
    """Return the values as a vector of finite numbers, or refuse them under their name."""
    try:
        array = np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.ndim > 1 or not array.size or not np.isfinite(array).all():
        raise InputError(f"{name} must be a list of finite numbers, not {values!r}.")
    return array


def points(x: ArrayLike, y: ArrayLike, name: str = "y") -> tuple[Array, Array]:
    """Return x and y as vectors of one length. Messages call the second one `name`."""
    first = numbers("x", x)
    second = numbers(name, y)
    if len(first) != len(second):
        raise InputError(
            f"x and {name} must be equally long, but have {len(first)} and {len(second)} values."
        )
    return first, second


def trial_numbers(n_trials: ArrayLike, size: int) -> Array:
    """Return `size` numbers of trials, given one for all or one for each."""
    trials = numbers("n_trials", n_trials)
    if len(trials) not in (1, size) or (trials < 1).any() or (trials % 1).any():
        raise InputError(f"n_trials must be one whole number from 1 up, or {size} of them, not {n_trials!r}.")
    return np.resize(trials, size).astype(int)


def tallies(correct: ArrayLike, n_trials: ArrayLike) -> tuple[Array, Array]:
    """Return the numbers of correct answers and of trials, as whole numbers that agree with each other."""
    hits = numbers("correct", correct)
    trials = trial_numbers(n_trials, len(hits))
    if (hits % 1).any() or (hits < 0).any() or (hits > trials).any():
        raise InputError(f"correct must hold whole numbers from 0 to n_trials, not {correct!r}.")
    return hits.astype(int), trials


class Counts:
    """At each x, `correct` answers out of `n_trials`, which is one number or one for each x."""

    def __init__(self, x: ArrayLike, correct: ArrayLike, n_trials: ArrayLike) -> None:
        self.x = points(x, correct, "correct")[0]
        self.correct, self.n_trials = tallies(correct, n_trials)

    @property
    def share(self) -> Array:
        """The proportion correct at each x."""
        return np.asarray(self.correct / self.n_trials)

    def __repr__(self) -> str:
        return (
            f"Counts(x={self.x.tolist()}, correct={self.correct.tolist()}, n_trials={self.n_trials.tolist()})"
        )
