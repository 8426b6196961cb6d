"""What inference asks of an engine. The fused kernel and `scan` both provide it."""

from typing import Protocol

from bayes_dl.arrays import Array
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.program import Program
from bayes_dl.errors import unknown
from bayes_dl.modelling.runs import Runs

ENGINES = ("fused", "scan")


class Scorer(Protocol):
    """A model bound to runs. `theta` is (parameter, ..., participant), on the natural scale.

    With a single run the last axis may have any length, so draws need no axis of size 1. With `float32`
    the result may be in single precision, which is enough for a proposal.
    """

    def loglik(self, theta: Array, float32: bool = False) -> Array:
        """Return the sum over the scored choices, as (..., participant)."""

    def gradient(self, theta: Array, float32: bool = False) -> tuple[Array, Array]:
        """Return the log-likelihood, and its gradient in the shape of theta."""

    def pointwise(self, theta: Array) -> Array:
        """Return ln p (choice, ..., participant) of each choice in `Runs.scored`, and 0 in the padding."""


def check_engine(name: str) -> str:
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    return name


def bind(program: Program, runs: Runs, engine: str = "fused") -> Scorer:
    """Return the scorer of a program on these runs."""
    if check_engine(engine) == "fused":
        return FusedScorer.of(program, runs)
    from bayes_dl.engine.scan import ScanScorer  # imports PyTensor

    return ScanScorer(program, runs)
