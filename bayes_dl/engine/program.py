"""A traced model as plain data: what workers receive, what saved fits hold, and what both engines run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bayes_dl.engine.nodes import (
    Named,
    Node,
    NodeList,
    evaluator,
    index_into,
    influences,
    leaves_of,
    nodes_from_json,
    nodes_to_json,
    results_from_json,
)
from bayes_dl.modelling.response import Categorical, Response, Softmax
from bayes_dl.modelling.responses.diffusion import Diffusion
from bayes_dl.modelling.responses.races import Ballistic, RacingDiffusions, TruncatedBallistic
from bayes_dl.modelling.responses.rating import Rating

VERSION = 3
# The state that is 1 for as long as every condition of `Trial.require` has held, in a model that has any.
VALID = "valid so far"
# Likewise the export that holds the condition of `Trial.score_if`.
SCORE_IF = "is to be scored"
# The kinds of response that a stored program may have.
KINDS: dict[str, type[Response]] = {
    kind.kind: kind
    for kind in (Softmax, Categorical, Diffusion, RacingDiffusions, Ballistic, TruncatedBallistic, Rating)
}


def coded_name(column: str) -> str:
    """Return the name of a coded column among a trial's others, whose own names never have a space."""
    return f"coded {column}"


@dataclass(frozen=True)
class Program:
    """One whole trial as a list of nodes, and the nodes that are its results.

    Nodes are numbers or small arrays. Their sizes may depend on the number of options, so that one program
    serves any paradigm that supplies its columns. A state leaf is the state before the trial.

    Attributes:
        nodes: Every leaf and operation, each after those that it is computed from.
        parameters: The names of the parameters, in the order of every parameter axis.
        start: Each state before the first trial.
        responses: What the person does. Their arguments are indices of nodes.
        update: Each state after the trial.
        exports: Further values, for the regressors.
        afresh_each_block: Whether the states go back to their start at each new block.
    """

    nodes: tuple[Node, ...]
    parameters: tuple[str, ...]
    start: Named
    responses: tuple[Response, ...]
    update: Named
    exports: Named
    afresh_each_block: bool = False

    @cached_property
    def leaves(self) -> list[frozenset[Node]]:
        """For each node, the leaves that it is computed from."""
        return leaves_of(self.nodes)

    @property
    def can_be_invalid(self) -> bool:
        """Whether the model may find its parameters invalid on some trials."""
        return VALID in dict(self.start)

    def constant(self, index: int) -> float | None:
        """Return a node's value if it is a plain number, as a fixed parameter is, and otherwise None."""
        node = self.nodes[index]
        return float(node[1]) if node[0] == "constant" else None

    def inputs_of(self, response: Response) -> frozenset[Node]:
        """Return the leaves from which a response's distribution is computed on its own trial."""
        return frozenset().union(*(self.leaves[node] for node in response.arguments))

    @property
    def drivers(self) -> set[Node]:
        """The leaves that have any bearing on responses, at once or through the states."""
        update = dict(self.update)
        sources = {name: (node, update[name]) for name, node in self.start}
        arguments = [node for response in self.responses for node in response.arguments]
        return influences(self.leaves, sources, arguments)

    @cached_property
    def coded_columns(self) -> list[str]:
        """The names in `Runs.values` of the coded columns that its within-run terms read."""
        return [coded_name(node[1]) for node in self.nodes if node[0] == "condition"]

    def rebuilt(self, built: NodeList, on_a_trial: Callable[[Node], int]) -> "Program":
        """Copy the program into `built`, with `on_a_trial(leaf)` for each leaf. The start keeps its own."""
        at_start = evaluator(self.nodes, lambda leaf: built.node(*leaf), built.node)
        copied = evaluator(self.nodes, on_a_trial, built.node)
        program = replace(
            self,
            start=tuple((name, at_start(node)) for name, node in self.start),
            responses=tuple(response.map(copied) for response in self.responses),
            update=tuple((name, copied(node)) for name, node in self.update),
            exports=tuple((name, copied(node)) for name, node in self.exports),
        )
        return replace(program, nodes=tuple(built.nodes))

    def holding(self, fixed: Mapping[str, float]) -> "Program":
        """Return the same trial with some parameters turned into constants."""
        swap = {("parameter", name): ("constant", float(value)) for name, value in fixed.items()}
        return replace(
            self,
            nodes=tuple(swap.get(node, node) for node in self.nodes),
            parameters=tuple(name for name in self.parameters if name not in fixed),
        )

    def tying(self, ties: Mapping[str, str]) -> "Program":
        """Return the same trial with some parameters replaced by others, which may be new."""
        swap = {("parameter", name): ("parameter", other) for name, other in ties.items()}
        return replace(
            self,
            nodes=tuple(swap.get(node, node) for node in self.nodes),
            parameters=tuple(dict.fromkeys(ties.get(name, name) for name in self.parameters)),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "nodes": nodes_to_json(self.nodes),
            "parameters": self.parameters,
            "start": self.start,
            "responses": [(each.kind, each.columns, each.arguments) for each in self.responses],
            "update": self.update,
            "exports": self.exports,
            "afresh_each_block": self.afresh_each_block,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Program":
        """Read a stored program. Anything but listed operations, numbers and known names is a ValueError."""
        if stored["version"] != VERSION:
            raise ValueError(f"its model is in format {stored['version']}, not {VERSION}")
        start, update, exports = results_from_json(stored)
        parameters = tuple(map(str, stored["parameters"]))
        names = {"parameter": parameters, "state": dict(start), "trial": ("t", "n_options"), "column": None}
        nodes = nodes_from_json(stored["nodes"], names)
        responses = tuple(_response_from_json(nodes, *response) for response in stored["responses"])
        return cls(nodes, parameters, start, responses, update, exports, bool(stored["afresh_each_block"]))


def _response_from_json(
    nodes: Sequence[Node], name: str, columns: Sequence[Any], arguments: Sequence[Any]
) -> Response:
    if name not in KINDS:
        raise ValueError(f"its model has an unknown kind of response, {name!r}")
    kind = KINDS[name]
    if not columns or not kind.n_required <= len(arguments) <= len(kind.argument_names):
        raise ValueError(f"its model has a response by {name} that is not whole")
    return kind(tuple(map(str, columns)), tuple(index_into(nodes, index) for index in arguments))
