"""A traced model as plain data: what workers receive, what saved fits hold, and what both engines run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from bayes_dl.engine.nodes import (
    Named,
    Node,
    index_into,
    influences,
    leaves_of,
    nodes_from_json,
    nodes_to_json,
    results_from_json,
)

VERSION = 2
# The ways to give a response's distribution. Each engine has a log density and a way to draw for each.
DISTRIBUTIONS = ("logits", "probabilities")


class Response(NamedTuple):
    """What the person does in one column. `node` holds the distribution's parameters."""

    column: str
    distribution: str
    node: int
    lapse: int


@dataclass(frozen=True)
class Program:
    """One whole trial as a list of nodes, and the nodes that are its results.

    Nodes are numbers or small arrays. Their sizes may depend on the number of options, so that one program
    serves any paradigm that supplies its columns. A state leaf is the state before the trial.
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
        return leaves_of(self.nodes)

    @property
    def drivers(self) -> set[Node]:
        """The leaves that have any bearing on choices."""
        sources = {name: (node, dict(self.update)[name]) for name, node in self.start}
        return influences(self.leaves, sources, (i for r in self.responses for i in (r.node, r.lapse)))

    def holding(self, fixed: Mapping[str, float]) -> "Program":
        """The same trial with some parameters turned into constants."""
        swap = {("parameter", name): ("constant", float(value)) for name, value in fixed.items()}
        return replace(
            self,
            nodes=tuple(swap.get(node, node) for node in self.nodes),
            parameters=tuple(name for name in self.parameters if name not in fixed),
        )

    def tying(self, ties: Mapping[str, str]) -> "Program":
        """The same trial with some parameters replaced by others, which may be new."""
        swap = {("parameter", name): ("parameter", other) for name, other in ties.items()}
        return replace(
            self,
            nodes=tuple(swap.get(node, node) for node in self.nodes),
            parameters=tuple(dict.fromkeys(ties.get(name, name) for name in self.parameters)),
        )

    def to_json(self) -> dict[str, Any]:
        results = ("parameters", "start", "responses", "update", "exports", "afresh_each_block")
        return {"version": VERSION, "nodes": nodes_to_json(self.nodes)} | {
            n: getattr(self, n) for n in results
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Program":
        """Anything but listed operations, numbers and known names is a ValueError."""
        if stored["version"] != VERSION:
            raise ValueError(f"its model is in format {stored['version']}, not {VERSION}")
        (start, update, exports), parameters = (
            results_from_json(stored),
            tuple(map(str, stored["parameters"])),
        )
        names = {"parameter": parameters, "state": dict(start), "trial": ("t", "n_options"), "column": None}
        nodes, responses = nodes_from_json(stored["nodes"], names), []
        for column, distribution, node, lapse in stored["responses"]:
            if distribution not in DISTRIBUTIONS:
                raise ValueError(f"its model has an unknown kind of response, {distribution!r}")
            responses.append(
                Response(str(column), distribution, index_into(nodes, node), index_into(nodes, lapse))
            )
        return cls(
            nodes, parameters, start, tuple(responses), update, exports, bool(stored["afresh_each_block"])
        )
