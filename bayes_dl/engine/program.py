"""A traced model as plain data: what workers receive, what saved fits hold, and what both engines run."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bayes_dl.engine.operations import OPERATIONS

# (operation, *indices of earlier nodes), or a leaf such as ("parameter", "A") or ("constant", 1.0).
type Node = tuple[Any, ...]
type Named = tuple[tuple[str, int], ...]

VERSION = 1
TRIAL_FIELDS = ("t", "deck", "n_decks", "chosen", "gain", "loss", "net")
LEAVES = ("constant", "parameter", "state", "trial", "probability")


@dataclass(frozen=True)
class Foreign:
    """A piece of PyTensor graph that is not among the listed operations. Only `scan` can run it."""

    name: str
    inputs: tuple[Any, ...]
    output: Any


@dataclass(frozen=True)
class Program:
    """One deck's step as a list of nodes, and the nodes that are its results.

    In `update` and `exports` a state is the one before the trial; in `logit` it is the one after.
    """

    nodes: tuple[Node, ...]
    parameters: tuple[str, ...]
    start: Named
    update: Named
    exports: Named
    logit: int
    respond: int | None = None

    @property
    def foreign(self) -> list[str]:
        return sorted({node[0].name for node in self.nodes if isinstance(node[0], Foreign)})

    @cached_property
    def leaves(self) -> tuple[frozenset[Node], ...]:
        """For each node, the leaves other than constants that it is computed from."""
        found: list[frozenset[Node]] = []
        for node in self.nodes:
            if node[0] in LEAVES:
                found.append(frozenset([] if node[0] == "constant" else [node]))
            else:
                found.append(frozenset().union(*(found[i] for i in node[1:])))
        return tuple(found)

    def influences(self, indices: Iterable[int]) -> set[Node]:
        """The leaves that reach these nodes, on this trial or through the state from earlier ones."""
        start, update = dict(self.start), dict(self.update)
        found: set[Node] = set()
        pending = list(indices)
        while pending:
            for leaf in self.leaves[pending.pop()] - found:
                found.add(leaf)
                if leaf[0] == "state":
                    pending += [start[leaf[1]], update[leaf[1]]]
        return found

    @property
    def drivers(self) -> set[Node]:
        """The leaves that have any bearing on choices."""
        return self.influences(i for i in (self.logit, self.respond) if i is not None)

    def evaluator(
        self, leaf: Callable[[Node], Any], apply: Callable[..., Any], known: dict[int, Any] | None = None
    ) -> Callable[[int], Any]:
        """A function that computes nodes on demand, each once. `known` is read and filled in."""
        values = {} if known is None else known

        def value(index: int) -> Any:
            if index not in values:
                node = self.nodes[index]
                values[index] = leaf(node) if node[0] in LEAVES else apply(node[0], *map(value, node[1:]))
            return values[index]

        return value

    def holding(self, fixed: Mapping[str, float]) -> "Program":
        """The same step with some parameters turned into constants."""
        swap = {("parameter", name): ("constant", float(value)) for name, value in fixed.items()}
        return replace(
            self,
            nodes=tuple(swap.get(node, node) for node in self.nodes),
            parameters=tuple(name for name in self.parameters if name not in fixed),
        )

    def to_json(self) -> dict[str, Any]:
        # Constants are written as text, because JSON has no infinity.
        nodes = [(node[0], repr(node[1])) if node[0] == "constant" else node for node in self.nodes]
        results = ("parameters", "start", "update", "exports", "logit", "respond")
        return {"version": VERSION, "nodes": nodes, **{name: getattr(self, name) for name in results}}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Program":
        """Rebuild a stored step. Anything but listed operations, numbers and known names is a ValueError."""
        if stored["version"] != VERSION:
            raise ValueError(f"its model is in format {stored['version']}, not {VERSION}")
        size = len(stored["nodes"])

        def earlier(index: Any, limit: int = size) -> int:
            if type(index) is not int or not 0 <= index < limit:
                raise ValueError(f"its model refers to a missing step, {index!r}")
            return index

        start, update, exports = (
            tuple((str(name), earlier(index)) for name, index in stored[key])
            for key in ("start", "update", "exports")
        )
        if dict(start).keys() != dict(update).keys():
            raise ValueError("its model starts and updates different states")
        parameters = tuple(map(str, stored["parameters"]))
        names = {"parameter": parameters, "state": dict(start), "trial": TRIAL_FIELDS, "probability": [""]}
        nodes: list[Node] = []
        for kind, *arguments in stored["nodes"]:
            if kind == "constant" and not math.isnan(number := float(arguments[0])):
                nodes.append((kind, number))
            elif kind in names and arguments[0] in names[kind]:
                nodes.append((kind, arguments[0]))
            elif kind in OPERATIONS and len(arguments) == OPERATIONS[kind].arity:
                nodes.append((kind, *(earlier(index, len(nodes)) for index in arguments)))
            else:
                raise ValueError(f"its model has an unknown step, {kind!r}")
        respond = None if stored["respond"] is None else earlier(stored["respond"])
        return cls(tuple(nodes), parameters, start, update, exports, earlier(stored["logit"]), respond)
