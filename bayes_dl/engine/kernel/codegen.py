"""The loops around a trial: blocks of lanes outside, trials inside.

Every kernel is `kernel(theta, data, out, lanes, trials, period)`. `theta` is (parameter, lane), and `out` is
(row, lane). `data` is (period, trial, field, width) and block b reads `data[b % period]`, so lanes can be
participants, parameter draws for one participant, or both.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, reduce
from operator import add
from typing import Any, Literal, NamedTuple

from llvmlite import ir

from bayes_dl.engine.kernel.duals import Dual, FastSoftmax, apply
from bayes_dl.engine.kernel.unroll import Unrolled
from bayes_dl.engine.nodes import LEAVES, Node
from bayes_dl.modelling.response import Choice, Softmax
from bayes_dl.native import simd
from bayes_dl.native.function import Function
from bayes_dl.native.jit import Kernel, compile_module
from bayes_dl.native.simd import DOUBLE, INDEX, Lanes, Precision

type Mode = Literal["sum", "gradient", "pointwise", "jacobian", "trace", "mistakes", "invalid"]

# The fields of `data` are this, then the trial's columns, then what was worked out from them beforehand.
SCORED = "is scored"
# A softmax's normaliser is at most the number of options, so many can be multiplied before one log is taken.
BITS_PER_NORMALISER = 8


@lru_cache(maxsize=512)
def kernel_for(trial: Unrolled, mode: Mode, precision: Precision = DOUBLE) -> Kernel:
    return compile_module(write_kernel(trial, mode, precision))


def write_kernel(trial: Unrolled, mode: Mode, precision: Precision = DOUBLE) -> ir.Module:
    """Write the kernel whose `out` has these rows.

    | Mode      | Rows                                                                        |
    | sum       | The log-likelihood                                                          |
    | gradient  | That, and then its derivative by each parameter                             |
    | pointwise | (trial, response): the log density of each response                         |
    | jacobian  | (1 + parameter, trial, response): the same, and then its derivatives        |
    | trace     | (slot, trial): each response's ln p by option, or arguments; then the values  |
    | mistakes  | (mistake, trial): whether it was made                                       |
    | invalid   | The number of scored trials on which the parameters are invalid             |
    """
    writer = _Writer(trial, mode, precision)
    with writer.blocks():
        if mode in ("sum", "gradient"):
            writer.summed()
        elif mode in ("pointwise", "jacobian"):
            writer.pointwise()
        elif mode == "trace":
            writer.trace()
        elif mode == "invalid":
            writer.invalid()
        else:
            writer.mistakes()
    return writer.code.finished()


class _Carried:
    """A value with its derivatives by these parameters, which outlasts a loop or a branch. It starts as 0."""

    def __init__(self, code: Function, parameters: Iterable[str]) -> None:
        self._value = code.variable(0)
        self._tangents = {name: code.variable(0) for name in parameters}

    def get(self) -> Dual:
        return Dual(self._value.get(), {name: tangent.get() for name, tangent in self._tangents.items()})

    def set(self, dual: Dual) -> None:
        self._value.set(dual.value)
        for name, tangent in self._tangents.items():
            tangent.set(dual.tangents.get(name, dual.value.like(0)))


def on_lanes(
    trial: Unrolled, code: Function, leaves: Mapping[Node, Dual], known: Mapping[int, Dual] | None = None
) -> Callable[[int], Dual]:
    """Return a function that writes the code for a node, given the leaves."""
    values = dict(known or {})

    def value(index: int) -> Dual:
        if index not in values:
            operation, *arguments = node = trial.nodes[index]
            if operation == "constant":
                values[index] = Dual(code.lanes(arguments[0]))
            elif operation in LEAVES:
                values[index] = leaves[node]
            elif operation == "only_if":
                condition, costly, otherwise = arguments
                values[index] = apply(
                    operation, value(condition), if_needed(condition, costly), value(otherwise)
                )
            else:
                values[index] = apply(operation, *map(value, arguments))
        return values[index]

    def if_needed(condition: int, index: int) -> Dual:
        differentiated = {name for leaf in leaves.values() for name in leaf.tangents}
        result = _Carried(code, [name for name in trial.parameters_in(index) if name in differentiated])
        with code.if_any(value(condition).value):
            # What is computed in the branch does not exist after it, so it is kept apart.
            result.set(on_lanes(trial, code, leaves, values)(index))
        return result.get()

    return value


def fast_softmax(trial: Unrolled, column: str, node: Callable[[int], Dual]) -> FastSoftmax | None:
    """Return a response in the kernels' own form of the softmax, or None if it is of another kind."""
    if not isinstance(trial.responses[column], Softmax):
        return None
    return FastSoftmax([node(index) for index in trial.arguments_of(column)])


class _InLoop(NamedTuple):
    """What the body of the loop over trials works with: its index, the trial's data, and any node."""

    t: Any
    scored: Lanes
    answers: Mapping[str, Lanes]
    node: Callable[[int], Dual]


class _Density(NamedTuple):
    """ln p = log_numerator - ln(normaliser), where there is a normaliser. `slopes` are those of ln p."""

    log_numerator: Lanes
    normaliser: Lanes | None
    slopes: Mapping[str, Lanes]


class _Writer:
    def __init__(self, trial: Unrolled, mode: Mode, precision: Precision) -> None:
        self.trial = trial
        self.code = Function(pointers=3, integers=3, precision=precision)
        self.theta, self.data, self.out, self.lanes, self.trials, self.period = self.code.arguments
        self.differentiated = trial.parameters if mode in ("gradient", "jacobian") else ()
        self.fields = [SCORED, *trial.columns]
        self.hoisted = trial.hoisted
        self.answer_fields = {column: column for column in trial.response_columns}
        if mode == "jacobian":
            # A PyMC graph hands over plain columns, and may ask about other responses than the history's.
            self.answer_fields = {column: f"answer to {column}" for column in trial.response_columns}
            self.fields += self.answer_fields.values()
            self.hoisted = []

    @contextmanager
    def blocks(self) -> Iterator[None]:
        """Write the loop over blocks of lanes."""
        code = self.code
        with code.flushing_to_zero(), code.blocks(self.lanes) as self.first_lane:
            block = code.builder.udiv(self.first_lane, INDEX(code.precision.width))
            self.data_block = code.builder.urem(block, self.period)
            yield

    def _parameters(self) -> dict[Node, Dual]:
        leaves: dict[Node, Dual] = {}
        for row, name in enumerate(self.trial.parameters):
            value = self.code.load(self.theta, (row, self.lanes), self.first_lane)
            leaves["parameter", name] = Dual(value, {name: self.code.lanes(1)} if self.differentiated else {})
        return leaves

    def _carried(self, *nodes: int) -> _Carried:
        """Make room for a value that comes from these nodes."""
        return _Carried(self.code, self.trial.parameters_in(*nodes) if self.differentiated else ())

    def _load_trial(self, t: Any) -> tuple[dict[str, Lanes], dict[int, Dual]]:
        """Return a trial's fields by name, and its hoisted nodes by index."""
        size = len(self.fields) + len(self.hoisted)
        width = self.code.precision.width
        row = self.code.offset((self.data_block, self.trials), t)
        loaded = [self.code.load(self.data, (row, size, width), (field, width)) for field in range(size)]
        fields = dict(zip(self.fields, loaded, strict=False))
        hoisted = dict(zip(self.hoisted, map(Dual, loaded[len(fields) :]), strict=True))
        return fields, hoisted

    @contextmanager
    def each_trial(self) -> Iterator[_InLoop]:
        """Write the loop over trials, which carries the states."""
        code = self.code
        trial = self.trial
        leaves = self._parameters()
        at_start = on_lanes(trial, code, dict(leaves))
        per_run = {index: at_start(index) for index in trial.per_run}
        states = [self._carried(*nodes) for nodes in trial.states]
        for state, (start, _) in zip(states, trial.states, strict=True):
            state.set(at_start(start))
        steady = {index: self._carried(index) for index in trial.steady}
        watched = sorted({leaf for index in steady for leaf in trial.leaves[index] if leaf[0] == "state"})
        last_seen = {leaf: code.variable(math.nan) for leaf in watched}

        with code.loop(self.trials) as t:
            fields, hoisted = self._load_trial(t)
            answers = {column: fields[name] for column, name in self.answer_fields.items()}
            leaves |= {("column", name): Dual(field) for name, field in fields.items()}
            leaves |= {("answer", column): Dual(answer) for column, answer in answers.items()}
            leaves |= {("state", position): state.get() for position, state in enumerate(states)}
            if steady:
                changes = [simd.compare("!=", leaves[leaf].value, last_seen[leaf].get()) for leaf in watched]
                with code.if_any(reduce(add, changes)):
                    anew = on_lanes(trial, code, leaves, per_run)
                    for index, kept in steady.items():
                        kept.set(anew(index))
                    for leaf in watched:
                        last_seen[leaf].set(leaves[leaf].value)
            known = per_run | hoisted | {index: kept.get() for index, kept in steady.items()}
            node = on_lanes(trial, code, leaves, known)
            yield _InLoop(t, fields[SCORED], answers, node)
            for state, (_, update) in zip(states, trial.states, strict=True):
                state.set(node(update))

    def _density(self, column: str, now: _InLoop) -> _Density:
        density = self._density_if_valid(column, now)
        if self.trial.valid is None:
            return density
        valid = now.node(self.trial.valid).value
        normaliser = None if density.normaliser is None else simd.where(valid, density.normaliser, 1)
        slopes = {name: simd.where(valid, slope, 0) for name, slope in density.slopes.items()}
        return _Density(simd.where(valid, density.log_numerator, -math.inf), normaliser, slopes)

    def _density_if_valid(self, column: str, now: _InLoop) -> _Density:
        softmax = fast_softmax(self.trial, column, now.node)
        if softmax is None:
            log_density = now.node(self.trial.log_densities[column])
            return _Density(log_density.value, None, log_density.tangents)
        choice = now.answers[column]
        return _Density(softmax.shifted_logit(choice), softmax.normaliser, softmax.slopes(choice))

    def summed(self) -> None:
        code = self.code
        builder = code.builder
        total = code.variable(0)
        product = code.variable(1)
        slopes = {name: code.variable(0) for name in self.differentiated}
        period = max(1, code.precision.limits.maxexp // BITS_PER_NORMALISER // len(self.trial.responses))
        with self.each_trial() as now:
            is_due = builder.icmp_unsigned("==", builder.urem(now.t, INDEX(period)), INDEX(period - 1))
            with builder.if_then(is_due, likely=False):
                total.set(total.get() - simd.log(product.get()))
                product.set(code.lanes(1))
            # The next trial waits only for the states, so their code goes first. That saves up to a quarter.
            for _, update in self.trial.states:
                now.node(update)
            for column in self.trial.responses:
                density = self._density(column, now)
                total.set(total.get() + simd.where(now.scored, density.log_numerator, 0))
                if density.normaliser is not None:
                    product.set(product.get() * simd.where(now.scored, density.normaliser, 1))
                for name, slope in density.slopes.items():
                    slopes[name].set(slopes[name].get() + simd.where(now.scored, slope, 0))
        results = [total.get() - simd.log(product.get()), *(slope.get() for slope in slopes.values())]
        for row, result in enumerate(results):
            code.store(result, self.out, (row, self.lanes), self.first_lane)

    def pointwise(self) -> None:
        with self.each_trial() as now:
            for position, column in enumerate(self.trial.responses):
                density = self._density(column, now)
                log_density = density.log_numerator
                if density.normaliser is not None:
                    log_density = log_density - simd.log_of_normal(density.normaliser)
                results = [log_density, *(density.slopes.get(name, 0) for name in self.differentiated)]
                scored = [simd.where(now.scored, result, 0) for result in results]
                self._store(scored, now.t, position, len(self.trial.responses))

    def trace(self) -> None:
        with self.each_trial() as now:
            slots = []
            for column, response in self.trial.responses.items():
                softmax = fast_softmax(self.trial, column, now.node)
                if softmax is not None:
                    slots += softmax.log_probabilities()
                elif isinstance(response, Choice):
                    slots += [now.node(index).value for index in self.trial.log_probabilities[column]]
                else:
                    slots += [now.node(index).value for index in self.trial.arguments_of(column)]
            slots += [now.node(index).value for nodes in self.trial.values.values() for index in nodes.flat]
            self._store(slots, now.t)

    def mistakes(self) -> None:
        with self.each_trial() as now:
            self._store([now.node(index).value for index, _ in self.trial.mistakes], now.t)

    def invalid(self) -> None:
        assert self.trial.valid is not None
        count = self.code.variable(0)
        with self.each_trial() as now:
            count.set(count.get() + now.scored * (1 - now.node(self.trial.valid).value))
        self.code.store(count.get(), self.out, self.first_lane)

    def _store(self, results: Sequence[Lanes], t: Any, position: int = 0, per_trial: int = 1) -> None:
        """Store each result at out[its slot, t, position]."""
        for slot, result in enumerate(results):
            row = self.code.offset((slot, self.trials, per_trial), (t, per_trial), position)
            self.code.store(result, self.out, (row, self.lanes), self.first_lane)
