"""One trial of a program on SIMD lanes, decks unrolled, with forward-mode derivatives.

A tangent is carried only for those (state, parameter) pairs that can be non-zero, so a gradient takes one
pass and no tape.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple

from bayes_dl.engine.operations import OPERATIONS
from bayes_dl.engine.program import Node, Program
from bayes_dl.native import simd
from bayes_dl.native.simd import Function, Lanes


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
    """Joins the decks. Each log-probability is logit - peak - ln(total)."""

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
        # Undo the swaps that found the peak, to put each term back with its deck.
        carried, terms = self.total.like(1), []
        for higher, term in zip(reversed(self._order), reversed(self._terms), strict=True):
            terms.append(simd.where(higher, carried, term))
            carried = simd.where(higher, term, carried)
        inverse = 1 / self.total
        return [term * inverse for term in (carried, *reversed(terms))]

    def gap(self, choice: Lanes) -> Lanes:
        return pick(choice, [logit.value for logit in self.logits]) - self.peak

    def score(self, choice: Any) -> dict[str, Lanes]:
        """The derivatives of ln p(choice): the sum over decks of (chosen - p) times the logit's."""
        score: dict[str, Lanes] = {}
        for deck, (logit, probability) in enumerate(zip(self.logits, self.probabilities(), strict=True)):
            residual = simd.compare("==", probability.like(choice), deck) - probability
            for key, tangent in logit.tangents.items():
                score[key] = score[key] + residual * tangent if key in score else residual * tangent
        return score


class Learner:
    """The decks' states in one block of lanes, which `learn` moves on by a trial."""

    def __init__(
        self, function: Function, program: Program, decks: int, theta: list[Lanes], derivatives: bool
    ) -> None:
        self.function, self.program, self.decks = function, program, decks
        self.parameters = {
            name: Dual(value, {name: value.like(1)} if derivatives else {})
            for name, value in zip(program.parameters, theta, strict=True)
        }
        self.state: list[dict[str, Any]] = [{} for _ in range(decks)]
        start = self._evaluators({}, {})[0]
        for name, node in program.start:
            initial, reaching = start(node), program.influences([node, dict(program.update)[name]])
            keys = [key for key in program.parameters if derivatives and ("parameter", key) in reaching]
            for state in self.state:
                tangents = {
                    key: function.variable(initial.tangents.get(key, function.lanes(0))) for key in keys
                }
                state[name] = (function.variable(initial.value), tangents)

    def _evaluators(
        self, trial: Mapping[str, Lanes], hoisted: Mapping[int, Lanes], probabilities: Any = None
    ) -> list[Callable[[int], Dual]]:
        """An evaluator per deck. They share every node that is the same for all decks."""
        shared = {node: Dual(value) for node, value in hoisted.items()}
        # LLVM would merge these too, but only after the time spent writing and parsing them.
        memo: dict[tuple[Any, ...], Dual] = {}

        def applied(name: str, *arguments: Dual) -> Dual:
            key = (name, *map(id, arguments))
            if key not in memo:
                memo[key] = apply(name, *arguments)
            return memo[key]

        def leaves(deck: int) -> Callable[[Node], Dual]:
            def leaf(node: Node) -> Dual:
                kind, name = node
                key = (*node, deck if kind in ("state", "probability") or name in ("chosen", "deck") else 0)
                if key not in memo:
                    memo[key] = (
                        probabilities[deck] if kind == "probability" else self._leaf(node, deck, trial)
                    )
                return memo[key]

            return leaf

        return [self.program.evaluator(leaves(deck), applied, dict(shared)) for deck in range(self.decks)]

    def _leaf(self, node: Node, deck: int, trial: Mapping[str, Lanes]) -> Dual:
        kind, name = node
        if kind == "parameter":
            return self.parameters[name]
        if kind == "state":
            value, tangents = self.state[deck][name]
            return Dual(value.get(), {key: tangent.get() for key, tangent in tangents.items()})
        if kind == "constant":
            return Dual(self.function.lanes(name))
        if name == "chosen":
            return Dual(simd.compare("==", trial["choice"], deck))
        if name in ("deck", "n_decks"):
            return Dual(self.function.lanes(deck if name == "deck" else self.decks))
        return Dual(trial[name])

    def learn(self, trial: Mapping[str, Lanes], hoisted: Mapping[int, Lanes]) -> list[Lanes]:
        """Take one trial's feedback. Returns each state as it was, then each export, deck by deck."""
        program, evaluators = self.program, self._evaluators(trial, hoisted)
        named = [state[name][0].get() for name, _ in program.start for state in self.state]
        named += [value(node).value for _, node in program.exports for value in evaluators]
        updated = [{name: value(node) for name, node in program.update} for value in evaluators]
        for state, new in zip(self.state, updated, strict=True):
            for name, (value, tangents) in state.items():
                value.set(new[name].value)
                for key, tangent in tangents.items():
                    tangent.set(new[name].tangents.get(key, self.function.lanes(0)))
        return named

    def next_choice(self, trial: Mapping[str, Lanes], hoisted: Mapping[int, Lanes]) -> Softmax:
        softmax = Softmax([value(self.program.logit) for value in self._evaluators(trial, hoisted)])
        if self.program.respond is None:
            return softmax
        probabilities = [
            Dual(p, {key: p * slope for key, slope in softmax.score(deck).items()})
            for deck, p in enumerate(softmax.probabilities())
        ]
        evaluators = self._evaluators(trial, hoisted, probabilities)
        return Softmax([apply("log", value(self.program.respond)) for value in evaluators])
