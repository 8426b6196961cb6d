"""The reference engine: the `scan` graph, compiled by PyTensor. It runs any operation, slowly."""

from functools import lru_cache
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.engine.cache import despite_damaged_cache
from bayes_dl.engine.graph import Graph, chosen_log_probability
from bayes_dl.engine.interface import Table, Trace, unpack_trace
from bayes_dl.engine.program import Program

# A scan keeps every trial's state, so lanes go through it in batches.
BATCH = 2048


@lru_cache(maxsize=128)
def _compiled(program: Program, decks: int, mode: str) -> Any:
    theta, history = pt.dmatrix("theta"), pt.dmatrices("choice", "gain", "loss", "net")
    graph = Graph(program, decks, theta)
    if mode == "trace":
        output = pt.concatenate([value.dimshuffle(2, 0, 1) for value in graph.along(*history)])
    else:
        log_probability = graph.along(*(field[:-1] for field in history))[0]
        output = chosen_log_probability(log_probability, history[0][1:])
        if mode == "gradient":
            output = pt.concatenate([output.sum(axis=0)[None], pt.grad(output.sum(), theta)])

    def compile_graph() -> Any:
        function = pytensor.function([theta, *history], output, on_unused_input="ignore")
        # numba compiles on the first call.
        with np.errstate(all="ignore"):
            function(np.ones((len(program.parameters), 1)), *np.zeros((4, 2, 1)))
        return function

    return despite_damaged_cache(compile_graph)


class ScanScorer:
    def __init__(self, program: Program, runs: Runs) -> None:
        self.program, self.runs = program, runs
        self.history = np.array([runs.choice.T, runs.gain.T, runs.loss.T, runs.net.T], dtype=float)

    def _run(self, mode: str, theta: Array) -> Array:
        function, flat = _compiled(self.program, self.runs.decks, mode), theta.reshape(len(theta), -1)
        parts = []
        for first in range(0, flat.shape[1], BATCH):
            lanes = np.arange(first, min(first + BATCH, flat.shape[1]))
            history = self.history.take(lanes % len(self.runs), axis=-1)
            with np.errstate(all="ignore"):
                parts.append(function(flat.take(lanes, axis=1), *history))
        return np.concatenate(parts, axis=-1).reshape(*parts[0].shape[:-1], *theta.shape[1:])

    def loglik(self, theta: Array) -> Array:
        return np.asarray(self.pointwise(theta).sum(axis=0))

    def gradient(self, theta: Array) -> tuple[Array, Array]:
        out = self._run("gradient", theta)
        return out[0], out[1:]

    def pointwise(self, theta: Array) -> Array:
        return self._run("pointwise", theta)

    def trace(self, theta: Array) -> Trace:
        return unpack_trace(self.program, self.runs.decks, self._run("trace", theta))


bind = ScanScorer


@lru_cache(maxsize=32)
def _compiled_player(program: Program, decks: int) -> Any:
    theta, uniform, cards = pt.dmatrices("theta", "uniform", "cards")
    tops, restarts = pt.tensor("tops", shape=(None, decks)), pt.dvector("restarts")
    graph = Graph(program, decks, theta)
    start = graph.start()

    def step(t: Any, random: Any, restart: Any, top: Any, chance: Any, *values: Any) -> list[Any]:
        top = pt.switch(restart, tops, top)
        choice = (random[:, None] >= chance.cumsum(axis=1)[:, :-1]).sum(axis=1)
        card = top[pt.arange(top.shape[0]), choice]
        trial = graph.trial(t, choice, *(cards[payoff][card.astype("int64")] for payoff in range(3)))
        state = dict(zip(start, values, strict=True))
        value = graph.evaluator(trial, state)
        state = {name: graph.by_deck(value(node)) for name, node in program.update}
        following = pt.exp(graph.log_probability(trial, state))
        drawn = pt.switch(pt.isnan(chance.sum(axis=1)), np.nan, card)
        return [top + trial["chosen"], following, *state.values(), drawn, chance]

    *_, drawn, chances = pytensor.scan(
        step,
        sequences=[pt.arange(1, uniform.shape[0] + 1), uniform, restarts],
        outputs_info=[tops, graph.by_deck(np.float64(1 / decks)), *start.values(), None, None],
        return_updates=False,
    )
    return pytensor.function([theta, uniform, cards, tops, restarts], [drawn, chances.dimshuffle(2, 0, 1)])


def play(program: Program, theta: Array, table: Table, forecast: bool) -> tuple[Array, Array]:
    cards, deal, uniform = table.cards, table.deal, table.uniform
    _, _, decks, trials = cards.shape
    tops = (deal[:, None] * decks + np.arange(decks, dtype=float)) * trials
    drawn, chances = _compiled_player(program, decks)(
        theta, uniform, cards.reshape(3, -1), tops, table.restarts * 1.0
    )
    return drawn, chances
