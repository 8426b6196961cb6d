"""A response: what a person does on a trial, and the distribution that a model gives it.

A kind of response says four things: how its arguments must fit its columns, its log density, how to draw
from it, and its density under the baseline that knows nothing. The log density is written once, in the
engine's operations, so the kernels and the `scan` graph both get it with its derivatives.

To add a kind, subclass `Response` and list it in `engine.program.KINDS`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError
from bayes_dl.native.exponential import exp_reusing

if TYPE_CHECKING:
    from bayes_dl.modelling.paradigm import Column

# A number or small array of one trial, in whatever form the engine at hand keeps it.
type Value = Any

# Probabilities may miss a sum of 1, or lie below 0, by this much through rounding.
ROUNDING = 1e-6


class Arithmetic(Protocol):
    """What an engine lends a response to compute with."""

    def apply(self, name: str, *arguments: Value | float) -> Value:
        """Apply an operation of `engine/operations.py`, such as "log", or "sum" with its axis."""

    def only_if(self, condition: Value, compute: Callable[[], Value], otherwise: Value | float) -> Value:
        """Return `compute()` where the condition holds. An engine may skip it where it holds for nobody."""

    def shape_of(self, x: Value) -> tuple[int, ...]:
        """Return the shape that a value has for one person on one trial."""

    def is_zero(self, x: Value) -> bool:
        """Return whether a value is 0 whatever the parameters and the data."""

    def watch(self, mistake: Value, message: str) -> None:
        """Have the model refused with this message if `mistake` is ever true."""


@dataclass(frozen=True)
class Response(ABC):
    """The distribution of what a person does in some of a trial's columns.

    Attributes:
        columns: The columns that it explains together. A choice has one.
        arguments: The distribution's parameters, in the order of `argument_names`. In a program they are
            indices of nodes, in an engine they are its values, and for `draw` they are NumPy arrays.
        column_kinds: The kind of column that each must be.
        kind: The name under which a saved fit holds it.
        argument_names: What messages and graphs call the arguments.
        n_required: How many of the arguments, counted from the first, cannot be left out.
        methods_text: What a report's methods say of it, to complete "Under this model, ...".
        references: The keys of the works that the methods cite for it.
    """

    columns: tuple[str, ...]
    arguments: tuple[Any, ...]

    column_kinds: ClassVar[tuple[str, ...]] = ("choice",)
    kind: ClassVar[str]
    argument_names: ClassVar[tuple[str, ...]]
    n_required: ClassVar[int]
    methods_text: ClassVar[str] = ""
    references: ClassVar[tuple[str, ...]] = ()

    def map(self, change: Callable[[Any], Any]) -> Self:
        """Return the same response with `change` applied to each argument."""
        return replace(self, arguments=tuple(map(change, self.arguments)))

    @abstractmethod
    def bound(self, arithmetic: Arithmetic, columns: Sequence["Column"]) -> "Response":
        """Check the arguments against a paradigm's columns, and return the response that is to be scored.

        That may be of another kind, if it is the same distribution.
        """

    @abstractmethod
    def log_density(self, arithmetic: Arithmetic, observed: Sequence[Value]) -> Value:
        """Return the log density of a bound response, given a value for each of its columns."""

    def regressors(self, arithmetic: Arithmetic, observed: Sequence[Value]) -> dict[str, Value]:
        """Return, by name, what a bound response adds to a model's exports."""
        return {}

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> tuple[Array, ...]:
        """Draw an array for each column. Its axes are those that follow the arguments' own."""

    @classmethod
    @abstractmethod
    def baseline_log_density(cls, columns: Sequence["Column"], observed: Sequence[Array]) -> Array:
        """Return the log density of each observed response, for someone who responds at random."""


class Choice(Response):
    """One of a column's labelled options. With the chance `lapse`, it is made at random instead."""

    n_required = 1

    @abstractmethod
    def probabilities(self, arithmetic: Arithmetic) -> Value:
        """Return each option's probability, before any lapse."""

    @abstractmethod
    def log_probabilities(self, arithmetic: Arithmetic) -> Value:
        """Return the logarithm of each option's probability, for a bound response."""

    def bound(self, arithmetic: Arithmetic, columns: Sequence["Column"]) -> "Choice":
        """Check that there is a number for each option, and fold any lapse into the probabilities."""
        options = columns[0].options
        shape = arithmetic.shape_of(self.arguments[0])
        if shape != (options,):
            raise InputError(
                f"The choice {self.columns[0]!r} has {options} options, so it needs {options} "
                f"{self.argument_names[0]}, but gets {describe_shape(shape)}."
            )
        if len(self.arguments) == 1 or arithmetic.is_zero(self.arguments[1]):
            return replace(self, arguments=self.arguments[:1])
        apply = arithmetic.apply
        lapse = self.arguments[1]
        deliberate = apply("mul", apply("sub", 1, lapse), self.probabilities(arithmetic))
        mixed = apply("add", deliberate, apply("div", lapse, options))
        return Categorical(self.columns, (mixed,)).bound(arithmetic, columns)

    @classmethod
    def baseline_log_density(cls, columns: Sequence["Column"], observed: Sequence[Array]) -> Array:
        """Every option is equally likely."""
        return np.full(np.shape(observed[0]), -math.log(columns[0].options))


class Softmax(Choice):
    """P(j) = exp(logit_j) / sum_k exp(logit_k). The kernels have a quicker form of the same density."""

    kind = "logits"
    argument_names = ("logits", "lapse")

    @staticmethod
    def given_probabilities(column: str) -> str:
        """Return the message for logits that are probabilities already."""
        return (
            f"The logits of {column!r} are probabilities already, so a softmax would be applied twice. Give "
            "them as probabilities=, or give logits= the values from before the softmax."
        )

    def probabilities(self, arithmetic: Arithmetic) -> Value:
        return arithmetic.apply("softmax", self.arguments[0], 0)

    def log_probabilities(self, arithmetic: Arithmetic) -> Value:
        return arithmetic.apply("log_softmax", self.arguments[0], 0)

    def log_density(self, arithmetic: Arithmetic, observed: Sequence[Value]) -> Value:
        return arithmetic.apply("take", self.log_probabilities(arithmetic), 0, observed[0])

    def draw(self, rng: np.random.Generator) -> tuple[Array, ...]:
        return (draw_options(special.log_softmax(self.arguments[0], axis=0), rng),)


class Categorical(Choice):
    """A choice by each option's probability."""

    kind = "probabilities"
    argument_names = ("probabilities", "lapse")

    def bound(self, arithmetic: Arithmetic, columns: Sequence["Column"]) -> Choice:
        """Also have the probabilities watched, since nothing makes them sum to 1."""
        choice = super().bound(arithmetic, columns)
        apply = arithmetic.apply
        probabilities = choice.probabilities(arithmetic)
        excess = apply("abs", apply("sub", apply("sum", probabilities, 0), 1))
        subject = f"The probabilities of {self.columns[0]!r}"
        arithmetic.watch(apply("lt", ROUNDING, excess), f"{subject} do not sum to 1.")
        arithmetic.watch(apply("lt", probabilities, -ROUNDING), f"{subject} include a negative one.")
        return choice

    def probabilities(self, arithmetic: Arithmetic) -> Value:
        return self.arguments[0]

    def log_probabilities(self, arithmetic: Arithmetic) -> Value:
        return _log_of_probability(arithmetic, self.arguments[0])

    def log_density(self, arithmetic: Arithmetic, observed: Sequence[Value]) -> Value:
        return _log_of_probability(arithmetic, arithmetic.apply("take", self.arguments[0], 0, observed[0]))

    def draw(self, rng: np.random.Generator) -> tuple[Array, ...]:
        return (_draw_by_probability(self.arguments[0], rng),)


def describe_shape(shape: tuple[int, ...]) -> str:
    """Put a shape into words for a message."""
    return f"an array of the shape {shape}" if shape else "one number"


def _log_of_probability(arithmetic: Arithmetic, probability: Value) -> Value:
    """Rounding can leave a probability of 0 just below it, and neither may put a NaN into the gradient."""
    apply = arithmetic.apply
    impossible = apply("le", probability, 0)
    used = apply("only_where", apply("sub", 1, impossible), probability)
    return apply("switch", impossible, -math.inf, apply("log", used))


def _draw_by_probability(probability: Array, rng: np.random.Generator) -> Array:
    uniform = rng.random(probability.shape[1:])
    reached = np.zeros(uniform.shape)
    option = np.zeros(uniform.shape, dtype=int)
    # A loop over the few options is far quicker than a cumulative sum along the first axis.
    for share in probability[:-1]:
        reached += share
        option += uniform >= reached
    return option


def draw_options(log_probability: Array, rng: np.random.Generator) -> Array:
    """Draw one of the options along the first axis, for each of the other elements."""
    return _draw_by_probability(exp_reusing(np.array(log_probability, dtype=float)), rng)
