"""Expressions as plain data: a list of nodes, each an operation on earlier ones or a leaf."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from bayes_dl.engine.operations import ARRAY_OPERATIONS, OPERATIONS

# (operation, *indices of earlier nodes), or a leaf such as ("parameter", "A") or ("constant", 1.0).
type Node = tuple[Any, ...]
type Named = tuple[tuple[str, int], ...]

LEAVES = ("constant", "parameter", "state", "column", "trial", "probability")


class NodeList:
    """Collects nodes, each distinct one once."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._index: dict[Node, int] = {}

    def node(self, *node: Any) -> int:
        if node not in self._index:
            self._index[node] = len(self.nodes)
            self.nodes.append(node)
        return self._index[node]

    def number(self, value: float) -> int:
        # Only the very same NaN is found again in a dict.
        return self.node("constant", math.nan if math.isnan(value) else float(value))


def evaluator(
    nodes: Sequence[Node],
    leaf: Callable[[Node], Any],
    apply: Callable[..., Any],
    known: Mapping[int, Any] | None = None,
) -> Callable[[int], Any]:
    """A function that computes nodes on demand, each once."""
    values = dict(known or {})

    def value(index: int) -> Any:
        if index not in values:
            node = nodes[index]
            values[index] = leaf(node) if node[0] in LEAVES else apply(node[0], *map(value, node[1:]))
        return values[index]

    return value


def leaves_of(nodes: Sequence[Node]) -> list[frozenset[Node]]:
    """For each node, the leaves other than constants whose values it is computed from."""
    found: list[frozenset[Node]] = []
    for node in nodes:
        if node[0] in ("constant", "shape"):
            found.append(frozenset())
        elif node[0] in LEAVES:
            found.append(frozenset([node]))
        else:
            found.append(frozenset().union(*(found[i] for i in node[1:])))
    return found


def influences(
    leaves: Sequence[frozenset[Node]], sources: Mapping[Any, Iterable[int]], indices: Iterable[int]
) -> set[Node]:
    """The leaves that reach these nodes, also through each state's `sources`: its start and its update."""
    found: set[Node] = set()
    pending = list(indices)
    while pending:
        for leaf in leaves[pending.pop()] - found:
            found.add(leaf)
            if leaf[0] == "state":
                pending += sources[leaf[1]]
    return found


def nodes_to_json(nodes: Sequence[Node]) -> list[Node]:
    # Constants are written as text, because JSON has no infinity.
    return [(node[0], repr(node[1])) if node[0] == "constant" else node for node in nodes]


def nodes_from_json(stored: Sequence[Any], names: Mapping[str, Collection[str] | None]) -> tuple[Node, ...]:
    """`names` has the names that each kind of leaf may have, or None for any.

    Anything but listed operations, numbers and such leaves is a ValueError.
    """
    arities = {name: operation.arity for name, operation in OPERATIONS.items()} | ARRAY_OPERATIONS
    nodes: list[Node] = []
    for kind, *arguments in stored:
        if kind == "constant":
            number = float(arguments[0])
            nodes.append((kind, math.nan if math.isnan(number) else number))
        elif kind in names and arguments[0] in (names[kind] if names[kind] is not None else arguments):  # type: ignore[operator]
            nodes.append((kind, str(arguments[0])))
        elif kind in arities and arities[kind] in (None, len(arguments)):
            nodes.append((kind, *(index_into(nodes, index) for index in arguments)))
        else:
            raise ValueError(f"its model has an unknown step, {kind!r}")
    return tuple(nodes)


def index_into(nodes: Sequence[Any], index: Any) -> int:
    if type(index) is not int or not 0 <= index < len(nodes):
        raise ValueError(f"its model refers to a missing step, {index!r}")
    return index


def results_from_json(stored: Mapping[str, Any]) -> tuple[Named, Named, Named]:
    """The start, update and exports of a stored program."""
    start, update, exports = (
        tuple((str(name), index_into(stored["nodes"], index)) for name, index in stored[key])
        for key in ("start", "update", "exports")
    )
    if dict(start).keys() != dict(update).keys():
        raise ValueError("its model starts and updates different states")
    return start, update, exports
