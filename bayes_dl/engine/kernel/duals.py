"""Values on SIMD lanes with their forward-mode derivatives, and the kernels' own form of the softmax.

A tangent is carried only where it can be non-zero, so a gradient takes one pass and no tape.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

from bayes_dl.engine.operations import OPERATIONS
from bayes_dl.native import simd
from bayes_dl.native.simd import Lanes


class Dual(NamedTuple):
    """A value and its derivatives by parameter. Those that are always zero are left out."""

    value: Lanes
    tangents: Mapping[str, Lanes] = {}


def _accumulate(totals: dict[str, Lanes], key: str, term: Lanes) -> None:
    totals[key] = totals[key] + term if key in totals else term


def apply(name: str, *arguments: Dual) -> Dual:
    """Apply an operation, and the chain rule with it."""
    operation = OPERATIONS[name]
    values = [argument.value for argument in arguments]
    result = operation.value(*values)
    tangents: dict[str, Lanes] = {}
    if name in ("switch", "only_if"):
        then = arguments[1].tangents
        otherwise = arguments[2].tangents
        for key in {**then, **otherwise}:
            tangents[key] = simd.where(values[0], then.get(key, 0), otherwise.get(key, 0))
    elif operation.partials and any(argument.tangents for argument in arguments):
        for argument, partial in zip(arguments, operation.partials(result, *values), strict=True):
            for key, tangent in argument.tangents.items():
                _accumulate(tangents, key, tangent * partial)
    return Dual(result, tangents)


class FastSoftmax:
    """The density of `modelling.response.Softmax`, arranged for speed.

    ln p(choice) = shifted_logit(choice) - ln(normaliser). The two parts are kept apart so that a sum over
    trials can multiply many normalisers and take one logarithm.
    """

    def __init__(self, logits: Sequence[Dual]) -> None:
        self._logits = logits
        # Setting the largest logit aside saves one exp, since its term is exactly 1.
        self._peak = logits[0].value
        self._swaps: list[Lanes] = []
        others = []
        for logit in logits[1:]:
            higher = logit.value > self._peak
            others.append(simd.where(higher, self._peak, logit.value))
            self._peak = simd.where(higher, logit.value, self._peak)
            self._swaps.append(higher)
        self._terms = [simd.exp_of_negative(value - self._peak) for value in others]
        self.normaliser: Lanes = reduce(add, self._terms) + 1

    def probabilities(self) -> list[Lanes]:
        # Undo the swaps that found the peak, to put each term back with its option.
        carried = self.normaliser.like(1)
        terms = []
        for higher, term in zip(reversed(self._swaps), reversed(self._terms), strict=True):
            terms.append(simd.where(higher, carried, term))
            carried = simd.where(higher, term, carried)
        inverse = 1 / self.normaliser
        return [term * inverse for term in (carried, *reversed(terms))]

    def log_probabilities(self) -> list[Lanes]:
        log_normaliser = simd.log_of_normal(self.normaliser)
        return [logit.value - self._peak - log_normaliser for logit in self._logits]

    def shifted_logit(self, choice: Lanes) -> Lanes:
        """Return the chosen option's logit less the largest. Any other number counts as the first."""
        chosen = self._logits[0].value
        for option, logit in enumerate(self._logits[1:], 1):
            chosen = simd.where(simd.compare("==", choice, option), logit.value, chosen)
        return chosen - self._peak

    def slopes(self, choice: Lanes) -> dict[str, Lanes]:
        """Return the derivatives of ln p(choice): the sum over options of (chosen - p) times the logit's."""
        slopes: dict[str, Lanes] = {}
        for option, (logit, probability) in enumerate(zip(self._logits, self.probabilities(), strict=True)):
            residual = simd.compare("==", choice, option) - probability
            for key, tangent in logit.tangents.items():
                _accumulate(slopes, key, residual * tangent)
        return slopes
