"""A program as a PyTensor graph, with a `scan` over trials: the model as users see and extend it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph

from bayes_dl.engine.operations import OPERATIONS
from bayes_dl.engine.program import LEAVES, Foreign, Node, Program


def _apply(operation: str | Foreign, *arguments: Any) -> Any:
    if isinstance(operation, Foreign):
        pairs = zip(operation.inputs, arguments, strict=True)
        result = vectorize_graph(operation.output, {old: new.astype(old.dtype) for old, new in pairs})
    else:
        result = getattr(pt, OPERATIONS[operation].pytensor)(*arguments)
    return result.astype("float64")


class Graph:
    """A program's expressions over tensors whose last two axes are (participant, deck)."""

    def __init__(self, program: Program, decks: int, theta: Any) -> None:
        self.program, self.decks = program, decks
        self.shape = (theta[0].shape[0], decks)
        self.given: dict[Node, Any] = {
            ("trial", "deck"): pt.constant(np.arange(decks, dtype=float)),
            ("trial", "n_decks"): pt.constant(float(decks), dtype="float64"),
            **{("parameter", name): theta[i][:, None] for i, name in enumerate(program.parameters)},
        }

    def evaluator(
        self, trial: Mapping[str, Any], state: Mapping[str, Any], known: Any = None, probability: Any = None
    ) -> Callable[[int], Any]:
        given = self.given | {("trial", name): value for name, value in trial.items()}
        given |= {("state", name): value for name, value in state.items()} | {
            ("probability", ""): probability
        }

        def leaf(node: Node) -> Any:
            return pt.constant(node[1], dtype="float64") if node[0] == "constant" else given[node]

        return self.program.evaluator(leaf, _apply, known)

    def trial(self, t: Any, choice: Any, gain: Any, loss: Any, net: Any) -> dict[str, Any]:
        fields = {"t": t, "choice": choice, "gain": gain, "loss": loss, "net": net}
        fields = {name: value.astype("float64")[..., None] for name, value in fields.items()}
        return fields | {"chosen": _apply("eq", fields["choice"], self.given["trial", "deck"])}

    def by_deck(self, value: Any, *leading: Any) -> Any:
        filled = pt.alloc(value, *leading, *self.shape)
        return pt.specify_shape(filled, (*[None] * (len(leading) + 1), self.decks))

    def start(self) -> dict[str, Any]:
        value = self.evaluator({}, {})
        return {name: self.by_deck(value(node)) for name, node in self.program.start}

    def log_probability(self, trial: Mapping[str, Any], state: Mapping[str, Any], *leading: Any) -> Any:
        logit = self.by_deck(self.evaluator(trial, state)(self.program.logit), *leading)
        if self.program.respond is not None:
            value = self.evaluator(trial, state, probability=pt.special.softmax(logit, axis=-1))
            logit = self.by_deck(pt.log(value(self.program.respond)), *leading)
        return pt.special.log_softmax(logit, axis=-1)

    def _scan(self, trial: Mapping[str, Any], trials: Any) -> dict[str, Any]:
        """Each state after each trial. Whatever needs no state is worked out for all trials beforehand."""
        program, start = self.program, self.start()
        if not start:
            return {}
        recurrent = [any(leaf[0] == "state" for leaf in leaves) for leaves in program.leaves]
        outside, pending = set(), [node for _, node in program.update]
        while pending:
            if not recurrent[node := pending.pop()]:
                outside.add(node)
            elif program.nodes[node][0] not in LEAVES:
                pending += program.nodes[node][1:]
        value = self.evaluator(trial, {})
        varying = [node for node in sorted(outside) if value(node).ndim == 3]
        constant = [node for node in sorted(outside) if node not in varying]

        def step(*inputs: Any) -> list[Any]:
            edges = np.cumsum([len(varying), len(start)])
            state = dict(zip(start, inputs[edges[0] : edges[1]], strict=True))
            known = dict(zip(varying + constant, inputs[: edges[0]] + inputs[edges[1] :], strict=True))
            inner = self.evaluator({}, state, known)
            return [inner(node) + pt.zeros_like(state[name]) for name, node in program.update]

        after = pytensor.scan(
            step,
            sequences=[value(node) for node in varying],
            outputs_info=list(start.values()),
            non_sequences=[value(node) for node in constant],
            n_steps=trials,
            name="learn_from_trials",
            return_updates=False,
        )
        return dict(zip(start, after if isinstance(after, list) else [after], strict=True))

    def along(self, choice: Any, gain: Any, loss: Any, net: Any) -> list[Any]:
        """From a history (trial, participant): ln p of the next choice, each earlier state, each export.

        All are (trial, participant, deck).
        """
        trials = choice.shape[0]
        trial = self.trial(pt.arange(1, trials + 1)[:, None], choice, gain, loss, net)
        after = self._scan(trial, trials)
        before = {
            name: pt.concatenate([first[None], after[name][:-1]]) for name, first in self.start().items()
        }
        value = self.evaluator(trial, before)
        exports = [self.by_deck(value(node), trials) for _, node in self.program.exports]
        return [self.log_probability(trial, after, trials), *before.values(), *exports]


def chosen_log_probability(log_probability: Any, following: Any) -> Any:
    """(trial, participant): ln p of the choices in `following`, and 0 where it holds none."""
    picked = pt.eq(following[..., None], pt.arange(log_probability.shape[-1]))
    return pt.switch(picked, log_probability, 0.0).sum(axis=-1)
