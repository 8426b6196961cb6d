"""Values on SIMD lanes with their forward-mode derivatives, and the distributions of responses.

A tangent is carried only where it can be non-zero, so a gradient takes one pass and no tape.
"""

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

from bayes_dl.engine.operations import OPERATIONS
from bayes_dl.native import simd
from bayes_dl.native.simd import Lanes


class Dual(NamedTuple):
    """A value and its derivatives by parameter. Those that are always zero are left out."""

    value: Lanes
    tangents: Mapping[str, Lanes] = {}


def apply(name: str, *arguments: Dual) -> Dual:
    operation, values = OPERATIONS[name], [argument.value for argument in arguments]
    result = operation.value(*values)
    tangents: dict[str, Lanes] = {}
    if name == "switch":
        then, otherwise = arguments[1].tangents, arguments[2].tangents
        for key in {**then, **otherwise}:
            tangents[key] = simd.where(values[0], then.get(key, 0), otherwise.get(key, 0))
    elif operation.partials and any(argument.tangents for argument in arguments):
        for argument, partial in zip(arguments, operation.partials(result, *values), strict=True):
            for key, tangent in argument.tangents.items():
                tangents[key] = tangents[key] + tangent * partial if key in tangents else tangent * partial
    return Dual(result, tangents)


def pick(index: Lanes, options: list[Any]) -> Lanes:
    """options[index] in each lane, or the first where the index is none of them."""
    result = index.like(options[0])
    for position, option in enumerate(options[1:], 1):
        result = simd.where(simd.compare("==", index, position), option, result)
    return result


class Softmax:
    """A choice by logits. Its log density is gap(choice) - ln(total), so that totals can share one log."""

    def __init__(self, logits: list[Dual]) -> None:
        self.logits = logits
        self._order: list[Lanes] = []
        # Setting the largest aside saves one exp, since its term is exactly 1.
        self.peak, rest = logits[0].value, []
        for logit in logits[1:]:
            higher = logit.value > self.peak
            rest.append(simd.where(higher, self.peak, logit.value))
            self.peak = simd.where(higher, logit.value, self.peak)
            self._order.append(higher)
        self._terms = [simd.exp(value - self.peak) for value in rest]
        self.total = reduce(lambda a, b: a + b, self._terms) + 1

    def probabilities(self) -> list[Lanes]:
        # Undo the swaps that found the peak, to put each term back with its option.
        carried, terms = self.total.like(1), []
        for higher, term in zip(reversed(self._order), reversed(self._terms), strict=True):
            terms.append(simd.where(higher, carried, term))
            carried = simd.where(higher, term, carried)
        inverse = 1 / self.total
        return [term * inverse for term in (carried, *reversed(terms))]

    def gap(self, choice: Lanes) -> Lanes:
        return pick(choice, [logit.value for logit in self.logits]) - self.peak

    def log_probabilities(self) -> list[Lanes]:
        log_total = simd.log(self.total)
        return [logit.value - self.peak - log_total for logit in self.logits]

    def score(self, choice: Any) -> dict[str, Lanes]:
        """The derivatives of ln p(choice): the sum over options of (chosen - p) times the logit's."""
        score: dict[str, Lanes] = {}
        for option, (logit, probability) in enumerate(zip(self.logits, self.probabilities(), strict=True)):
            residual = simd.compare("==", probability.like(choice), option) - probability
            for key, tangent in logit.tangents.items():
                score[key] = score[key] + residual * tangent if key in score else residual * tangent
        return score


class Categorical:
    """A choice by probabilities, with the same methods as `Softmax`."""

    def __init__(self, chances: list[Dual]) -> None:
        self.chances, self.total = chances, chances[0].value.like(1)

    def probabilities(self) -> list[Lanes]:
        return [chance.value for chance in self.chances]

    def gap(self, choice: Lanes) -> Lanes:
        return _log_chance(pick(choice, self.probabilities()))

    def log_probabilities(self) -> list[Lanes]:
        return list(map(_log_chance, self.probabilities()))

    def score(self, choice: Lanes) -> dict[str, Lanes]:
        inverse = 1 / pick(choice, self.probabilities())
        keys = dict.fromkeys(key for chance in self.chances for key in chance.tangents)
        return {key: pick(choice, [c.tangents.get(key, 0) for c in self.chances]) * inverse for key in keys}


def _log_chance(chance: Lanes) -> Lanes:
    """Rounding can leave a probability of 0 just below it. One that is truly negative is reported."""
    return simd.log(simd.where(chance < 0, 0, chance))


type Distribution = Softmax | Categorical
DISTRIBUTIONS: dict[str, type[Distribution]] = {"logits": Softmax, "probabilities": Categorical}


def draw(distribution: Distribution, uniform: Lanes) -> Lanes:
    """The option in whose stretch of 0..1 the random number falls. NaN if a probability is."""
    choice = uniform.like(0)
    for chance in distribution.probabilities()[:-1]:
        uniform = uniform - chance
        choice = choice + simd.compare(">=", uniform, 0)
    return simd.where(simd.compare("==", uniform, uniform), choice, uniform)
