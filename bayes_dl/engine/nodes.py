"""Expressions as plain data: a list of nodes, each a leaf or an operation on earlier nodes."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from bayes_dl.engine.operations import ARRAY_OPERATIONS, OPERATIONS

# (operation, *indices of earlier nodes), or a leaf such as ("parameter", "A") or ("constant", 1.0).
type Node = tuple[Any, ...]
# Names, each with the index of a node.
type Named = tuple[tuple[str, int], ...]

# A "condition" is a coded column of a within-run term.
# Only rules have a "probability". Only kernels have an "answer", which is the response to be scored.
LEAVES = ("constant", "parameter", "state", "column", "condition", "trial", "probability", "answer")


class NodeList:
    """Collects nodes, and keeps each distinct one once."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._index: dict[Node, int] = {}

    def node(self, *node: Any) -> int:
        """Return the index of this node, which is added if it is new."""
        if node not in self._index:
            self._index[node] = len(self.nodes)
            self.nodes.append(node)
        return self._index[node]

    def do(self, operation: str, *arguments: int | float) -> int:
        """Add an operation. Among its arguments an int is the index of a node, and a float a constant."""
        indices = [self.number(x) if isinstance(x, float) else x for x in arguments]
        return self.node(operation, *indices)

    def number(self, value: float) -> int:
        """Return the index of this constant."""
        return self.node(*constant_node(value))


def constant_node(value: float) -> Node:
    """Return the leaf for a number. All NaNs become one object, since a dict finds no other again."""
    return ("constant", math.nan if math.isnan(value) else float(value))


def evaluator(
    nodes: Sequence[Node],
    leaf: Callable[[Node], Any],
    apply: Callable[..., Any],
    known: Mapping[int, Any] | None = None,
) -> Callable[[int], Any]:
    """Return a function that computes a node by its index, and computes no node twice.

    `leaf` gives the value of a leaf, and `apply(operation, *values)` that of any other node. Nodes in `known`
    have the values given there.
    """
    values = dict(known or {})

    def value(index: int) -> Any:
        if index not in values:
            node = nodes[index]
            values[index] = leaf(node) if node[0] in LEAVES else apply(node[0], *map(value, node[1:]))
        return values[index]

    return value


def leaves_of(nodes: Sequence[Node]) -> list[frozenset[Node]]:
    """Return, for each node, the leaves other than constants whose values it is computed from."""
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
    """Return the leaves that reach these nodes, on this trial or through a state from earlier ones.

    `sources` has the start and the update of each state.
    """
    found: set[Node] = set()
    pending = list(indices)
    while pending:
        for leaf in leaves[pending.pop()] - found:
            found.add(leaf)
            if leaf[0] == "state":
                pending += sources[leaf[1]]
    return found


def nodes_to_json(nodes: Sequence[Node]) -> list[Node]:
    """Write constants as text, because JSON has no infinity."""
    return [(node[0], repr(node[1])) if node[0] == "constant" else node for node in nodes]


def nodes_from_json(stored: Sequence[Any], names: Mapping[str, Collection[str] | None]) -> tuple[Node, ...]:
    """Read stored nodes. Anything but listed operations, numbers and known leaves is a ValueError.

    `names` has the names that each kind of leaf may have, or None if it may have any.
    """
    arities = {name: operation.arity for name, operation in OPERATIONS.items()} | ARRAY_OPERATIONS

    def is_leaf(kind: str, name: Any) -> bool:
        allowed = names.get(kind, ())
        return allowed is None or name in allowed

    nodes: list[Node] = []
    for kind, *arguments in stored:
        if kind == "constant":
            nodes.append(constant_node(float(arguments[0])))
        elif arguments and is_leaf(kind, arguments[0]):
            nodes.append((kind, str(arguments[0])))
        elif kind in arities and arities[kind] in (None, len(arguments)):
            nodes.append((kind, *(index_into(nodes, index) for index in arguments)))
        else:
            raise ValueError(f"its model has an unknown step, {kind!r}")
    return tuple(nodes)


def index_into(nodes: Sequence[Any], index: Any) -> int:
    """Return a stored index, once it is known to be that of a node."""
    if type(index) is not int or not 0 <= index < len(nodes):
        raise ValueError(f"its model refers to a missing step, {index!r}")
    return index


def results_from_json(stored: Mapping[str, Any]) -> tuple[Named, Named, Named]:
    """Read the start, the update and the exports of a stored program."""

    def named(key: str) -> Named:
        return tuple((str(name), index_into(stored["nodes"], index)) for name, index in stored[key])

    start = named("start")
    update = named("update")
    if dict(start).keys() != dict(update).keys():
        raise ValueError("its model starts and updates different states")
    return start, update, named("exports")
