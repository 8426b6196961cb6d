"""The loops around the step: blocks of lanes outside, trials inside.

Every kernel is `kernel(theta, data, out, lanes, trials, period)`. `theta` is (parameter, lane), and `out` is
(row, lane). For scoring, `data` is (period, trial, field, WIDTH) and block b reads `data[b % period]`, so
lanes can be participants, parameter draws for one participant, or both.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, reduce
from typing import Any, Literal

from llvmlite import ir

from bayes_dl.engine.program import Program
from bayes_dl.engine.step import Dual, Learner, apply, pick
from bayes_dl.native import simd
from bayes_dl.native.jit import Kernel, compile_module
from bayes_dl.native.simd import INDEX, WIDTH, Function, Lanes

type Mode = Literal["prepare", "sum", "gradient", "pointwise", "jacobian", "trace", "simulate", "forecast"]

# `next` is the choice to score after this trial's feedback, or negative for none.
FIELDS = ("choice", "gain", "loss", "net", "t", "next")
PAYOFFS = ("gain", "loss", "net")
# Softmax totals are at most the number of decks, so this many can be multiplied before one log is taken.
TOTALS_PER_LOG = 128


def hoistable(program: Program) -> list[int]:
    """The costly nodes that depend on the data alone, which `prepare` works out once as extra fields."""
    data = {("trial", name) for name in (*PAYOFFS, "t")}
    return [
        index
        for index, (node, leaves) in enumerate(zip(program.nodes, program.leaves, strict=True))
        if node[0] in ("log", "exp", "sqrt", "div") and leaves and leaves <= data
    ]


@lru_cache(maxsize=512)
def kernel_for(program: Program, decks: int, mode: Mode) -> Kernel:
    return compile_module(write_kernel(program, decks, mode))


def write_kernel(program: Program, decks: int, mode: Mode) -> ir.Module:
    writer = _Writer(program, decks, mode)
    with writer.blocks():
        if mode == "prepare":
            writer.prepare()
        elif mode in ("sum", "gradient"):
            writer.summed()
        elif mode in ("simulate", "forecast"):
            writer.play()
        else:
            writer.by_trial()
    writer.code.builder.ret_void()
    return writer.code.module


class _Writer:
    def __init__(self, program: Program, decks: int, mode: Mode) -> None:
        self.program, self.decks, self.mode = program, decks, mode
        self.code = Function("kernel", pointers=3, integers=3)
        self.theta, self.data, self.out, self.lanes, self.trials, self.period = self.code.arguments
        # A PyMC graph hands over plain data, which no `prepare` has seen.
        self.hoisted = [] if mode == "jacobian" else hoistable(program)

    @contextmanager
    def blocks(self) -> Iterator[None]:
        builder = self.code.builder
        with self.code.loop(builder.udiv(self.lanes, INDEX(WIDTH))) as block:
            self.first_lane = self.code.offset((block, WIDTH))
            self.data_block = builder.urem(block, self.period)
            yield

    def _learner(self) -> Learner:
        rows = range(len(self.program.parameters))
        theta = [self.code.load(self.theta, (row, self.lanes), self.first_lane) for row in rows]
        return Learner(self.code, self.program, self.decks, theta, self.mode in ("gradient", "jacobian"))

    def _field(self, trial: Any, field: int) -> Any:
        row = self.code.offset((self.data_block, self.trials), trial)
        return self.code.offset((row, len(FIELDS) + len(self.hoisted), WIDTH), (field, WIDTH))

    def _read(self, trial: Any) -> tuple[dict[str, Lanes], dict[int, Lanes]]:
        width = len(FIELDS) + len(self.hoisted)
        values = [self.code.load(self.data, self._field(trial, field)) for field in range(width)]
        return dict(zip(FIELDS, values, strict=False)), dict(
            zip(self.hoisted, values[len(FIELDS) :], strict=True)
        )

    def _cell(self, slot: int, trial: Any) -> Any:
        """The offset of this block in out[slot, trial]."""
        return self.code.offset((slot, self.trials, self.lanes), (trial, self.lanes), self.first_lane)

    def prepare(self) -> None:
        with self.code.loop(self.trials) as t:
            trial, _ = self._read(t)
            value = self.program.evaluator(
                lambda node: Dual(trial[node[1]] if node[0] == "trial" else self.code.lanes(node[1])), apply
            )
            for field, node in enumerate(self.hoisted, len(FIELDS)):
                self.code.store(value(node).value, self.data, self._field(t, field))

    def summed(self) -> None:
        """out: the log-likelihood, then for `gradient` its derivatives."""
        code, builder, learner = self.code, self.code.builder, self._learner()
        total, product = code.variable(code.lanes(0)), code.variable(code.lanes(1))
        names = self.program.parameters if self.mode == "gradient" else ()
        slopes = {name: code.variable(code.lanes(0)) for name in names}
        with code.loop(self.trials) as t:
            trial, hoisted = self._read(t)
            learner.learn(trial, hoisted)
            softmax, scored = learner.next_choice(trial, hoisted), trial["next"] > -1
            total.set(total.get() + simd.where(scored, softmax.gap(trial["next"]), 0))
            product.set(product.get() * simd.where(scored, softmax.total, 1))
            for name, slope in softmax.score(trial["next"]).items():
                slopes[name].set(slopes[name].get() + simd.where(scored, slope, 0))
            due = builder.icmp_unsigned(
                "==", builder.urem(t, INDEX(TOTALS_PER_LOG)), INDEX(TOTALS_PER_LOG - 1)
            )
            with builder.if_then(due, likely=False):
                total.set(total.get() - simd.log(product.get()))
                product.set(code.lanes(1))
        results = [total.get() - simd.log(product.get()), *(slope.get() for slope in slopes.values())]
        for row, result in enumerate(results):
            code.store(result, self.out, (row, self.lanes), self.first_lane)

    def by_trial(self) -> None:
        """out[slot, trial]: ln p of the next choice, then for `jacobian` its derivatives.

        For `trace`: ln p of each deck being next, then each state and export by deck.
        """
        learner = self._learner()
        with self.code.loop(self.trials) as t:
            trial, hoisted = self._read(t)
            named = learner.learn(trial, hoisted)
            softmax = learner.next_choice(trial, hoisted)
            log_total = simd.log(softmax.total)
            if self.mode == "trace":
                results = [logit.value - softmax.peak - log_total for logit in softmax.logits] + named
            else:
                results = [softmax.gap(trial["next"]) - log_total]
                if self.mode == "jacobian":
                    score = softmax.score(trial["next"])
                    results += [score.get(name, self.code.lanes(0)) for name in self.program.parameters]
                results = [simd.where(trial["next"] > -1, result, 0) for result in results]
            for slot, result in enumerate(results):
                self.code.store(result, self.out, self._cell(slot, t))

    def play(self) -> None:
        """Let the model choose. `data` is (payoff, card) with `period` cards: deals, decks, then draws.
        After them comes (trial, WIDTH), which is 1 where the decks go back to their first cards.

        The row of `theta` after the parameters is each lane's first card. out[0, trial] comes in as uniform
        random numbers and leaves as the cards drawn. For `forecast`, each deck's probability follows.
        """
        code, learner = self.code, self._learner()
        first = code.load(self.theta, (len(self.program.parameters), self.lanes), self.first_lane)
        firsts = [first + code.spread(self.trials) * deck for deck in range(self.decks)]
        tops = [code.variable(card) for card in firsts]
        chances = [code.variable(code.lanes(1 / self.decks)) for _ in tops]
        with code.loop(self.trials) as t:
            restart = code.load(self.data, (len(PAYOFFS), self.period), (t, WIDTH))
            for top, card in zip(tops, firsts, strict=True):
                top.set(simd.where(restart, card, top.get()))
            remaining, passed = code.load(self.out, self._cell(0, t)), []
            for chance in chances[:-1]:
                remaining = remaining - chance.get()
                passed.append(simd.compare(">=", remaining, 0))
            choice = reduce(lambda a, b: a + b, passed)
            card = pick(choice, [top.get() for top in tops])
            # A NaN in the model would otherwise pass as a choice of the first deck.
            valid = simd.compare("==", remaining, remaining)
            code.store(simd.where(valid, card, math.nan), self.out, self._cell(0, t))
            for deck, (top, chance) in enumerate(zip(tops, chances, strict=True)):
                top.set(top.get() + simd.compare("==", choice, deck))
                if self.mode == "forecast":
                    code.store(chance.get(), self.out, self._cell(1 + deck, t))
            trial = {name: code.gather(self.data, card, (i, self.period)) for i, name in enumerate(PAYOFFS)}
            trial |= {"choice": choice, "t": code.spread(t) + 1}
            learner.learn(trial, {})
            for chance, probability in zip(
                chances, learner.next_choice(trial, {}).probabilities(), strict=True
            ):
                chance.set(probability)
