"""A choice and its response time: what every model of the decision process shares.

A response time is a decision time plus the non-decision time tau. With the chance p, a response is instead a
contaminant: one of the N options at random, at a time that is uniform on (0, L). So

    density = (1 - p) f(option, time - tau) + p / (N L)

Contaminants keep the likelihood finite where a response comes before tau, so tau needs no bound from the
data. Where there is a deadline T, L is T, and no response in time has the chance (1 - p) S(T - tau), with S
the survival function of the decision. Times are in seconds.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError
from bayes_dl.modelling.response import Arithmetic, Response, Value, describe_shape
from bayes_dl.modelling.responses.algebra import LOG_ZERO, Number, Symbol, exp, is_zero, log, where

if TYPE_CHECKING:
    from bayes_dl.modelling.column import Column

# The time of a trial on which no response came.
OMITTED = math.inf
# The defaults of p and, without a deadline, of L.
CONTAMINANTS = 0.02
LONGEST = 10.0
# The chance of each choice is integrated over ln(decision time), on so many nodes and up to this time.
NODES = 96
SLOWEST_DECISION = 1000.0

TIMING_ARGUMENTS = ("non_decision", "contaminants", "longest")


class Density(NamedTuple):
    """The density exp(exponent) * factor. In this form, adding contaminants takes one exp and one log."""

    exponent: Number
    factor: Number = 1.0


@dataclass(frozen=True)
class Timed(Response):
    """A choice and its time. The arguments are `TIMING_ARGUMENTS`, and then those of the decision process.

    Attributes:
        options: The number of options. It is known once the response is bound.
        deadline: Likewise the time after which a trial is an omission, if there is one.
        by_option: The arguments that have a number for each option.
        positive: The arguments that must be above 0.
        not_negative: Those that may also be 0.
    """

    options: int = 0
    deadline: float | None = None

    column_kinds = ("choice", "time")
    by_option: ClassVar[tuple[str, ...]] = ()
    positive: ClassVar[tuple[str, ...]] = ()
    not_negative: ClassVar[tuple[str, ...]] = ()

    # What a decision process supplies. Its own arguments are symbols or arrays, and t is above 0.

    @abstractmethod
    def _density(self, option: Number, t: Number) -> Density:
        """Return the density of deciding for this option at the decision time t."""

    @abstractmethod
    def _log_survival(self, t: Symbol) -> Symbol:
        """Return the log of the chance that no decision has been reached by t."""

    @abstractmethod
    def _draw_decisions(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw an option and a decision time for each lane. The time is infinite if there is no decision."""

    @abstractmethod
    def _quickest_decision(self) -> Array:
        """Return a decision time for each lane, before which next to nothing is decided."""

    # In an engine.

    def bound(self, arithmetic: Arithmetic, columns: Sequence["Column"]) -> Self:
        """Check the arguments' shapes, have their ranges watched, and take the deadline from the time."""
        choice, time = columns
        arguments = dict(zip(self.argument_names, self.arguments, strict=True))
        subject = f"In the response {self.columns[0]!r},"
        for name, value in arguments.items():
            shape = arithmetic.shape_of(value)
            if name in self.by_option and shape != (choice.options,):
                raise InputError(
                    f"The choice {self.columns[0]!r} has {choice.options} options, so it needs "
                    f"{choice.options} {name}, but gets {describe_shape(shape)}."
                )
            if name not in self.by_option and shape:
                raise InputError(f"{subject} {name} must be one number, but is {describe_shape(shape)}.")
        for name in ("longest", *self.positive):
            arithmetic.watch(arithmetic.apply("le", arguments[name], 0), f"{subject} {name} is not above 0.")
        for name in ("non_decision", *self.not_negative):
            arithmetic.watch(arithmetic.apply("lt", arguments[name], 0), f"{subject} {name} is below 0.")
        share = Symbol(arithmetic, arguments["contaminants"])
        arithmetic.watch(((share < 0) + (share > 1)).value, f"{subject} contaminants is not from 0 to 1.")
        return replace(self, options=choice.options, deadline=time.deadline)

    def log_density(self, arithmetic: Arithmetic, observed: Sequence[Value]) -> Value:
        """Return the log density of an option and a time, or the log of the chance of an omission."""
        response = self.map(lambda value: Symbol(arithmetic, value))
        option, time = (Symbol(arithmetic, value) for value in observed)
        return response._log_density(option, time).value

    def contaminant_probability(self, arithmetic: Arithmetic, observed: Sequence[Value]) -> Value:
        """Return the chance that this response was a contaminant, given its option and its time."""
        response = self.map(lambda value: Symbol(arithmetic, value))
        option, time = (Symbol(arithmetic, value) for value in observed)
        log_contaminant = response._log_contaminant(time)
        share = exp(log_contaminant - response._log_density(option, time))
        return where(log_contaminant > LOG_ZERO, share, 0).value

    def regressors(self, arithmetic: Arithmetic, observed: Sequence[Value]) -> dict[str, Value]:
        """Give each trial's chance of being a contaminant, if the model has any."""
        if arithmetic.is_zero(self.arguments[1]):
            return {}
        return {"contaminant_probability": self.contaminant_probability(arithmetic, observed)}

    def _log_density(self, option: Symbol, time: Symbol) -> Symbol:
        tau, share = self.arguments[:2]
        is_omitted = time >= OMITTED
        t = where(is_omitted, self.deadline or 0, time) - tau
        has_started = t > 0
        t = where(has_started, t, 1)
        exponent, factor = self._density(option, t)
        is_possible = has_started * (factor > 0)
        exponent = where(is_possible, exponent, LOG_ZERO)
        factor = where(is_possible, factor, 1)

        if self.deadline is not None:
            arithmetic = t.arithmetic
            log_survival = arithmetic.only_if(is_omitted.value, lambda: self._log_survival(t).value, 0.0)
            exponent = where(is_omitted, where(has_started, Symbol(arithmetic, log_survival), 0), exponent)
            factor = where(is_omitted, 1, factor)

        if not is_zero(share):
            # The larger of the two exponents is taken out of the sum.
            log_contaminant = self._log_contaminant(time)
            lead = exponent - log_contaminant
            is_ahead = lead > 0
            ratio = exp(where(is_ahead, -lead, lead))
            deliberate = (1 - share) * factor
            factor = where(is_ahead, deliberate + ratio, deliberate * ratio + 1)
            exponent = where(is_ahead, exponent, log_contaminant)
        log_density = where(exponent > LOG_ZERO / 2, exponent + log(factor), -math.inf)
        # Without a deadline nothing says how long a missing response was waited for, so it is not scored.
        return where(is_omitted, 0, log_density) if self.deadline is None else log_density

    def _log_contaminant(self, time: Symbol) -> Number:
        share = self.arguments[1]
        if is_zero(share):
            return time.apply("add", LOG_ZERO, 0)
        return where(time <= self._longest, log(share / (self.options * self._longest)), LOG_ZERO)

    @property
    def _longest(self) -> Number:
        return self.arguments[2] if self.deadline is None else self.deadline

    @property
    def _own(self) -> tuple[Number, ...]:
        """The arguments of the decision process."""
        return self.arguments[len(TIMING_ARGUMENTS) :]

    # On NumPy arrays.

    def _in_lanes(self) -> tuple[Self, tuple[int, ...]]:
        """Give all arguments one last axis of the same length. Also return the axes that it stands for."""
        arguments = [np.asarray(value, dtype=float) for value in self.arguments]
        own_axes = [int(name in self.by_option) for name in self.argument_names]
        shape = np.broadcast_shapes(*(x.shape[own:] for x, own in zip(arguments, own_axes, strict=True)))
        flat = []
        for value, own in zip(arguments, own_axes, strict=True):
            rows = [np.broadcast_to(row, shape).ravel() for row in (value if own else [value])]
            flat.append(np.array(rows) if own else rows[0])
        return replace(self, arguments=tuple(flat)), shape

    def draw(self, rng: np.random.Generator) -> tuple[Array, ...]:
        """Draw the options and the times. An omission has the option 0 and the time `OMITTED`."""
        response, shape = self._in_lanes()
        tau, share = response.arguments[:2]
        option, decision_time = response._draw_decisions(rng)
        lanes = len(tau)
        is_contaminant = rng.random(lanes) < share
        option = np.where(is_contaminant, rng.integers(self.options, size=lanes), option)
        time = np.where(is_contaminant, (1 - rng.random(lanes)) * response._longest, tau + decision_time)
        if self.deadline is not None:
            time[time > self.deadline] = OMITTED
        return np.where(time == OMITTED, 0, option).reshape(shape), time.reshape(shape)

    def choice_probabilities(self) -> Array:
        """Return the chance (option, ...) of each option, whatever its time, given that a response comes."""
        response, shape = self._in_lanes()
        share = response.arguments[1]
        # The tiny term shares the chance evenly where no response can come in time.
        chances = (1 - share) * response._chances_of_deciding() + share / self.options + 1e-300
        return np.asarray((chances / chances.sum(axis=0)).reshape(self.options, *shape))

    def _chances_of_deciding(self) -> Array:
        """Integrate each option's density up to the deadline, by Gauss-Legendre quadrature in ln t."""
        first = self._quickest_decision()
        last = SLOWEST_DECISION if self.deadline is None else self.deadline - self.arguments[0]
        span = np.log(np.maximum(last / first, 1))
        chances = np.zeros((self.options, len(first)))
        for node, weight in zip(*unit_quadrature(NODES), strict=True):
            t = first * np.exp(node * span)
            for option in range(self.options):
                exponent, factor = self._density(option, t)
                chances[option] += weight * span * t * np.exp(exponent) * factor
        return chances.clip(0)

    @classmethod
    def baseline_log_density(cls, columns: Sequence["Column"], observed: Sequence[Array]) -> Array:
        """Take every option as equally likely, at a time that is exponential with the contaminants' mean.

        A uniform time would rule out every omission and every slow response.
        """
        choice, time_column = columns
        time = np.asarray(observed[1])
        longest = time_column.deadline or LONGEST
        rate = 2 / longest
        return np.where(time == OMITTED, -rate * longest, math.log(rate / choice.options) - rate * time)


def unit_quadrature(size: int) -> tuple[Array, Array]:
    """Return the nodes and the weights of Gauss-Legendre quadrature on (0, 1)."""
    nodes, weights = special.roots_legendre(size)
    return (nodes + 1) / 2, weights / 2


def draw_passage_times(distance: Array | float, speed: Array, rng: np.random.Generator) -> Array:
    """Draw when a diffusion with noise 1 and a drift of 0 or more first covers a distance.

    That time is inverse Gaussian. It solves (distance - speed t)^2 / t = Z^2 for a standard normal Z, and one
    of the two roots is picked (Michael, Schucany & Haas 1976). In this form it holds without any drift too.
    """
    square = np.square(rng.standard_normal(speed.shape))
    product = distance * speed
    early = 2 * distance**2 / (2 * product + square + np.sqrt(square * (square + 4 * product)))
    is_late = rng.random(speed.shape) * (distance + speed * early) > distance
    return np.divide(distance**2, speed**2 * early, out=early.copy(), where=is_late)
