"""Rules say what happens to one option. This turns what they say into the program of a whole trial."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from bayes_dl.engine.nodes import (
    Named,
    Node,
    NodeList,
    evaluator,
    index_into,
    nodes_from_json,
    results_from_json,
)
from bayes_dl.engine.program import Program, Response
from bayes_dl.modelling.rule import OUTCOMES, Trial

# The state that carries one trial's verdict to the next trial's choice. No rule may use this name.
CARRIED = "logit"


@dataclass(frozen=True)
class PerOption:
    """One option's step, on single numbers. It is also how format 1 stored a model.

    In `update` and `exports` a state is the one before the trial; in `logit` it is the one after.
    """

    nodes: tuple[Node, ...]
    parameters: tuple[str, ...]
    start: Named
    update: Named
    exports: Named
    logit: int
    respond: int | None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "PerOption":
        results, parameters = results_from_json(stored), tuple(map(str, stored["parameters"]))
        names = {"parameter": parameters, "state": dict(results[0]), "probability": [""]}
        nodes = nodes_from_json(stored["nodes"], names | {"trial": [field.name for field in fields(Trial)]})
        respond = None if stored["respond"] is None else index_into(nodes, stored["respond"])
        return cls(nodes, parameters, *results, index_into(nodes, stored["logit"]), respond)


def whole_trial(rules: PerOption) -> Program:
    """Each state becomes a vector over the options. The first choice, before any feedback, is uniform."""
    built = NodeList()
    node, zero, one = built.node, built.number(0), built.number(1)
    options, choice = node("trial", "n_options"), node("column", "choice")
    option = node("range", zero, options, one)
    trial = {
        "t": node("add", node("trial", "t"), one),
        "deck": option,
        "n_decks": options,
        "chosen": node("eq", option, choice),
    }

    def for_each_option(state: Mapping[str, int], probability: int | None = None) -> Callable[[int], int]:
        def leaf(leaf: Node) -> int | None:
            kind, name = leaf
            if kind == "state":
                return state[name]
            if kind == "trial":
                return node("column", name) if name in OUTCOMES else trial[name]
            return probability if kind == "probability" else node(*leaf)

        value = evaluator(rules.nodes, leaf, node)
        return lambda index: node("full", value(index), options)

    before = for_each_option({name: node("state", name) for name, _ in rules.start})
    start = {name: before(index) for name, index in rules.start}
    update = {name: before(index) for name, index in rules.update}
    exports = {name: node("take", before(index), zero, choice) for name, index in rules.exports}

    distribution, uniform, verdict = "logits", zero, for_each_option(update)(rules.logit)
    if rules.respond is not None:
        weights = for_each_option(update, node("softmax", verdict, zero))(rules.respond)
        distribution, uniform = "probabilities", node("div", one, options)
        verdict = node("div", weights, node("sum", weights, zero))
    start[CARRIED], update[CARRIED] = node("full", uniform, options), verdict
    response = Response("choice", distribution, node("state", CARRIED), zero)
    return Program(
        tuple(built.nodes),
        rules.parameters,
        tuple(start.items()),
        (response,),
        tuple(update.items()),
        tuple(exports.items()),
    )
