"""What inference and evaluation ask of an engine. The fused kernel and `scan` both provide it."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.engine.program import Program
from bayes_dl.errors import ResultWarning, listing, unknown

ENGINES = ("fused", "scan")


@dataclass(frozen=True)
class Trace:
    """Everything along a run. Arrays are (deck, trial, ..., participant).

    `log_probability` is that of the following trial's choice. `values` has each state before the trial's
    feedback, and each export.
    """

    log_probability: Array
    values: Mapping[str, Array]


@dataclass(frozen=True)
class Table:
    """What simulated players face."""

    cards: Array  # (payoff, deal, deck, draw): gain, loss and net in model units
    deal: Array  # (lane,): which deal each lane draws from
    restarts: Array  # (trial,): whether the decks go back to their first cards before it
    uniform: Array  # (trial, lane): the random numbers that decide the choices


class Scorer(Protocol):
    """A model bound to runs. `theta` is (parameter, ..., participant), on the natural scale.

    With a single run the last axis may have any length, so draws need no axis of size 1.
    """

    def loglik(self, theta: Array) -> Array:
        """(..., participant): the sum over trials 2..n."""

    def gradient(self, theta: Array) -> tuple[Array, Array]:
        """The log-likelihood, and its gradient in the shape of theta."""

    def pointwise(self, theta: Array) -> Array:
        """(trial - 1, ..., participant): ln p of each scored choice, and 0 in the padding."""

    def trace(self, theta: Array) -> Trace: ...


class Engine(Protocol):
    def bind(self, program: Program, runs: Runs) -> Scorer: ...

    def play(self, program: Program, theta: Array, table: Table, forecast: bool) -> tuple[Array, Array]:
        """Let the model play, once per lane of theta (parameter, lane).

        Returns each card drawn (trial, lane), as a float index into the last three axes of `table.cards`,
        and with `forecast` the probabilities (deck, trial, lane).
        """


def resolve_engine(program: Program, name: str) -> str:
    """The engine that will really run this program, with a warning if it is not the one asked for."""
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    if name == "fused" and program.foreign:
        warnings.warn(
            f"The fused kernel does not know the operation {listing(program.foreign)}, "
            "so this model runs on the much slower scan engine.",
            ResultWarning,
            stacklevel=3,
        )
        return "scan"
    return name


def engine_for(program: Program, name: str = "fused") -> Engine:
    return import_module(f"bayes_dl.engine.{'scan' if program.foreign else name}")


def bind(program: Program, runs: Runs, engine: str = "fused") -> Scorer:
    return engine_for(program, engine).bind(program, runs)


def unpack_trace(program: Program, decks: int, slots: Array) -> Trace:
    """Name the slots (value x deck, trial, ...) that both engines produce."""
    first, *rest = slots.reshape(-1, decks, *slots.shape[1:])
    names = [name for name, _ in (*program.start, *program.exports)]
    return Trace(first, dict(zip(names, rest, strict=True)))
