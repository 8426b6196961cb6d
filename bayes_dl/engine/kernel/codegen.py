"""The loops around a trial: blocks of lanes outside, trials inside.

Every kernel is `kernel(theta, data, out, lanes, trials, period)`. `theta` is (parameter, lane), and `out` is
(row, lane). `data` is (period, trial, field, width) and block b reads `data[b % period]`, so lanes can be
participants, parameter draws for one participant, or both.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Literal

from llvmlite import ir

from bayes_dl.engine.kernel.duals import DISTRIBUTIONS, Distribution, Dual, apply
from bayes_dl.engine.kernel.unroll import Unrolled
from bayes_dl.engine.nodes import Node, evaluator
from bayes_dl.native import simd
from bayes_dl.native.function import Function
from bayes_dl.native.jit import Kernel, compile_module
from bayes_dl.native.simd import DOUBLE, INDEX, Lanes, Precision

type Mode = Literal["sum", "gradient", "pointwise", "jacobian", "trace", "mistakes"]

# The fields of `data` are this, then the trial's columns, then what was worked out from them beforehand.
SCORED = "is scored"
# Softmax totals are at most the number of options, so many can be multiplied before one log is taken.
BITS_PER_TOTAL = 8


@lru_cache(maxsize=512)
def kernel_for(trial: Unrolled, mode: Mode, precision: Precision = DOUBLE) -> Kernel:
    return compile_module(write_kernel(trial, mode, precision))


def write_kernel(trial: Unrolled, mode: Mode, precision: Precision = DOUBLE) -> ir.Module:
    writer = _Writer(trial, mode, precision)
    with writer.blocks():
        if mode in ("sum", "gradient"):
            writer.summed()
        else:
            writer.by_trial()
    return writer.code.finished()


def on_lanes(
    trial: Unrolled, code: Function, leaves: Mapping[Node, Dual], known: Mapping[int, Dual] | None = None
) -> Callable[[int], Dual]:
    """A function that writes the code for a node, given the leaves."""

    def leaf(node: Node) -> Dual:
        return Dual(code.lanes(node[1])) if node[0] == "constant" else leaves[node]

    return evaluator(trial.nodes, leaf, apply, known)


def distribution_of(trial: Unrolled, column: str, value: Callable[[int], Dual]) -> Distribution:
    kind, nodes = trial.responses[column]
    return DISTRIBUTIONS[kind](list(map(value, nodes)))


class _Writer:
    def __init__(self, trial: Unrolled, mode: Mode, precision: Precision) -> None:
        self.trial, self.mode = trial, mode
        self.code = Function(pointers=3, integers=3, precision=precision)
        self.theta, self.data, self.out, self.lanes, self.trials, self.period = self.code.arguments
        self.slopes = trial.parameters if mode in ("gradient", "jacobian") else ()
        self.fields, self.hoisted = [SCORED, *trial.columns], trial.hoisted
        self.answers = {column: column for column in trial.responses}
        if mode == "jacobian":
            # A PyMC graph hands over plain columns, and may ask about other responses than the history's.
            self.answers = {column: f"answer to {column}" for column in trial.responses}
            self.fields, self.hoisted = [*self.fields, *self.answers.values()], []

    @contextmanager
    def blocks(self) -> Iterator[None]:
        code, builder = self.code, self.code.builder
        with code.flushing_to_zero(), code.blocks(self.lanes) as self.first_lane:
            block = builder.udiv(self.first_lane, INDEX(code.precision.width))
            self.data_block = builder.urem(block, self.period)
            yield

    @contextmanager
    def each_trial(self) -> Iterator[tuple[Any, Mapping[str, Lanes], Callable[[int], Dual]]]:
        """The loop over trials, which carries the states. It gives the index, the fields, and any node."""
        code, trial, zero = self.code, self.trial, self.code.lanes(0)
        leaves: dict[Node, Dual] = {}
        for row, name in enumerate(trial.parameters):
            value = code.load(self.theta, (row, self.lanes), self.first_lane)
            leaves["parameter", name] = Dual(value, {name: code.lanes(1)} if self.slopes else {})
        at_start, states = on_lanes(trial, code, leaves), []
        for position, (start, _) in enumerate(trial.states):
            initial, keys = at_start(start), trial.parameters_in(position) if self.slopes else []
            tangents = {key: code.variable(initial.tangents.get(key, zero)) for key in keys}
            states.append((code.variable(initial.value), tangents))

        with code.loop(self.trials) as t:
            names = self.fields
            size, row = len(names) + len(self.hoisted), code.offset((self.data_block, self.trials), t)
            width = code.precision.width
            loaded = [code.load(self.data, (row, size, width), (field, width)) for field in range(size)]
            fields = dict(zip(names, loaded, strict=False))
            leaves |= {("column", name): Dual(field) for name, field in fields.items()}
            for position, (state, tangents) in enumerate(states):
                leaves["state", position] = Dual(state.get(), {key: v.get() for key, v in tangents.items()})
            known = dict(zip(self.hoisted, map(Dual, loaded[len(names) :]), strict=True))
            node = on_lanes(trial, code, leaves, known)
            yield t, fields, node
            for (state, tangents), (_, update) in zip(states, trial.states, strict=True):
                state.set(node(update).value)
                for key, tangent in tangents.items():
                    tangent.set(node(update).tangents.get(key, zero))

    def summed(self) -> None:
        """out: the log-likelihood, then for `gradient` its derivatives."""
        code, builder = self.code, self.code.builder
        total, product = code.variable(code.lanes(0)), code.variable(code.lanes(1))
        slopes = {name: code.variable(code.lanes(0)) for name in self.slopes}
        period = max(1, code.precision.limits.maxexp // BITS_PER_TOTAL // len(self.trial.responses))
        with self.each_trial() as (t, fields, node):
            with builder.if_then(
                builder.icmp_unsigned("==", builder.urem(t, INDEX(period)), INDEX(period - 1)), likely=False
            ):
                total.set(total.get() - simd.log(product.get()))
                product.set(code.lanes(1))
            for column in self.trial.responses:
                response, scored = distribution_of(self.trial, column, node), fields[SCORED]
                total.set(total.get() + simd.where(scored, response.gap(fields[column]), 0))
                product.set(product.get() * simd.where(scored, response.total, 1))
                for name, slope in response.score(fields[column]).items():
                    slopes[name].set(slopes[name].get() + simd.where(scored, slope, 0))
        results = [total.get() - simd.log(product.get()), *(slope.get() for slope in slopes.values())]
        for row, result in enumerate(results):
            code.store(result, self.out, (row, self.lanes), self.first_lane)

    def by_trial(self) -> None:
        """out[slot, trial, response]: ln p of the response, then for `jacobian` its derivatives.

        For `trace`, out[slot, trial]: ln p of each option of each response, then the states and exports.
        For `mistakes`: whether each was made.
        """
        trial = self.trial
        with self.each_trial() as (t, fields, node):
            responses = {column: distribution_of(trial, column, node) for column in trial.responses}
            if self.mode == "mistakes":
                self._store([node(index).value for index, _ in trial.mistakes], t)
            elif self.mode == "trace":
                chances = [
                    chance for response in responses.values() for chance in response.log_probabilities()
                ]
                self._store(
                    chances + [node(i).value for nodes in trial.values.values() for i in nodes.flat], t
                )
            else:
                for position, (column, response) in enumerate(responses.items()):
                    answer = fields[self.answers[column]]
                    score, results = response.score(answer), [response.gap(answer) - simd.log(response.total)]
                    results += [score.get(name, self.code.lanes(0)) for name in self.slopes]
                    self._store(
                        [simd.where(fields[SCORED], x, 0) for x in results], t, position, len(responses)
                    )

    def _store(self, results: Sequence[Lanes], t: Any, position: int = 0, per_trial: int = 1) -> None:
        for slot, result in enumerate(results):
            row = self.code.offset((slot, self.trials, per_trial), (t, per_trial), position)
            self.code.store(result, self.out, (row, self.lanes), self.first_lane)
