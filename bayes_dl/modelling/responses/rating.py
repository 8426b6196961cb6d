"""A rating: a normal number that is censored at the ends of its scale, where that has any."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError
from bayes_dl.modelling.response import Arithmetic, Response, Value, describe_shape
from bayes_dl.modelling.responses.algebra import Number, Symbol, log, log_ndtr, where

if TYPE_CHECKING:
    from bayes_dl.modelling.column import Column


@dataclass(frozen=True)
class Rating(Response):
    """The person's feeling is normal, and any feeling beyond an end of the scale is rated as that end.

    Inside the scale a rating has the normal density. At `low` it has the chance Phi((low - mean) / sd), and
    at `high` the chance Phi((mean - high) / sd). The ends are known once the response is bound.
    """

    low: float = -math.inf
    high: float = math.inf

    kind = "rating"
    column_kinds = ("rating",)
    methods_text = "each rating was normal around the model's prediction, and censored if its scale had ends"
    argument_names = ("mean", "sd")
    n_required = 2

    def bound(self, arithmetic: Arithmetic, columns: Sequence["Column"]) -> Self:
        """Check that the mean and the SD are single numbers, and take the ends of the scale."""
        subject = f"In the rating {self.columns[0]!r},"
        for name, value in zip(self.argument_names, self.arguments, strict=True):
            shape = arithmetic.shape_of(value)
            if shape:
                raise InputError(f"{subject} {name} must be one number, but is {describe_shape(shape)}.")
        arithmetic.watch(arithmetic.apply("le", self.arguments[1], 0), f"{subject} sd is not above 0.")
        low, high = _ends(columns[0])
        return replace(self, low=low, high=high)

    def log_density(self, arithmetic: Arithmetic, observed: Sequence[Value]) -> Value:
        """Return the log density inside the scale, and the log of the chance at an end."""
        rating, mean, sd = (Symbol(arithmetic, value) for value in (*observed, *self.arguments))
        return _log_censored_normal(rating, mean, sd, self.low, self.high).value

    def regressors(self, arithmetic: Arithmetic, observed: Sequence[Value]) -> dict[str, Value]:
        """Give the mean of the feeling on every trial, whether or not it was rated."""
        return {f"expected_{self.columns[0]}": self.arguments[0]}

    def draw(self, rng: np.random.Generator) -> tuple[Array, ...]:
        """Draw a normal number, and clip it to the scale."""
        mean, sd = self.arguments
        return (np.clip(rng.normal(mean, sd), self.low, self.high),)

    @classmethod
    def baseline_log_density(cls, columns: Sequence["Column"], observed: Sequence[Array]) -> Array:
        """Take the mean and the SD of a uniform rating. A uniform one itself would rule out both ends.

        On a scale with an open end, take the normal with SD 1 around the point that is nearest to 0.
        """
        low, high = _ends(columns[0])
        rating = np.asarray(observed[0])
        if math.isfinite(high - low):
            mean = (low + high) / 2
            sd = (high - low) / math.sqrt(12)
        else:
            mean = float(np.clip(0, low, high))
            sd = 1.0
        return np.asarray(_log_censored_normal(rating, mean, sd, low, high))


def _ends(column: "Column") -> tuple[float, float]:
    low = -math.inf if column.low is None else column.low
    high = math.inf if column.high is None else column.high
    return low, high


def _log_censored_normal(rating: Number, mean: Number, sd: Number, low: float, high: float) -> Number:
    z = (rating - mean) / sd
    inside = -0.5 * z * z - log(sd * math.sqrt(math.tau))
    if math.isinf(low) and math.isinf(high):
        return inside
    is_lowest = rating <= low
    at_an_end = log_ndtr(where(is_lowest, z, -z))
    return where(is_lowest, at_an_end, where(rating >= high, at_an_end, inside))
