"""Turn scalar PyTensor expressions into a program's nodes."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors
from pytensor.tensor.elemwise import Elemwise

from bayes_dl.engine.program import Foreign, Node


class Lowering:
    """Collects nodes, each distinct one once. `inputs` maps symbolic variables to the leaves they are."""

    def __init__(self) -> None:
        self.inputs: dict[Any, Node] = {}
        self._index: dict[Node, int] = {}
        self._seen: dict[Any, int] = {}

    @property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(self._index)

    def node(self, *node: Any) -> int:
        return self._index.setdefault(node, len(self._index))

    def number(self, value: float) -> int:
        return self.node("constant", float(value))

    def lower(self, variable: Any) -> int:
        if variable not in self._seen:
            self._seen[variable] = self._lower(variable)
        return self._seen[variable]

    def _lower(self, variable: Any) -> int:
        if variable in self.inputs:
            return self.node(*self.inputs[variable])
        if isinstance(variable, Constant):
            return self.number(variable.data)
        if variable.owner is None:
            raise ValueError(f"it uses the variable {variable}, which is not a parameter, state or trial")
        op = variable.owner.op
        name = type(op.scalar_op).__name__ if isinstance(op, Elemwise) else type(op).__name__
        if isinstance(op, Elemwise) and (recipe := self._recipe(name, variable.dtype)):
            return recipe(*map(self.lower, variable.owner.inputs))
        inputs = tuple(found for found in ancestors([variable]) if found in self.inputs)
        return self.node(Foreign(name, inputs, variable), *map(self.lower, inputs))

    def _recipe(self, name: str, dtype: str) -> Callable[..., int] | None:
        """How to write one of PyTensor's scalar operations with the listed ones."""
        n, c = self.node, self.number

        def chain(operation: str) -> Callable[..., int]:
            return lambda *terms: reduce(lambda a, b: n(operation, a, b), terms)

        def larger(*terms: int) -> int:
            return reduce(lambda a, b: n("switch", n("lt", a, b), b, a), terms)

        def smaller(*terms: int) -> int:
            return reduce(lambda a, b: n("switch", n("lt", b, a), b, a), terms)

        def logistic(a: int) -> int:
            # Written with exp(-|a|), which cannot overflow, so that the derivative is finite too.
            negative = n("lt", a, c(0))
            small = n("exp", n("switch", negative, a, n("neg", a)))
            return n("div", n("switch", negative, small, c(1)), n("add", c(1), small))

        def softplus(a: int) -> int:
            top = larger(a, c(0))
            return n("add", top, n("log", n("add", n("exp", n("sub", a, top)), n("exp", n("neg", top)))))

        same = {"Sub": "sub", "TrueDiv": "div", "Neg": "neg", "Abs": "abs", "Sqrt": "sqrt", "Exp": "exp"}
        same |= {"Log": "log", "Sign": "sign", "Floor": "floor", "Switch": "switch"}
        same |= {"LT": "lt", "LE": "le", "EQ": "eq", "NEQ": "ne"}
        if name in same:
            return lambda *arguments: n(same[name], *arguments)
        recipes: dict[str, Callable[..., int]] = {
            "Add": larger if dtype == "bool" else chain("add"),
            "Mul": chain("mul"),
            "GT": lambda a, b: n("lt", b, a),
            "GE": lambda a, b: n("le", b, a),
            "Pow": self._power,
            "Sqr": lambda a: n("mul", a, a),
            "Reciprocal": lambda a: n("div", c(1), a),
            "Log1p": lambda a: n("log", n("add", c(1), a)),
            "Expm1": lambda a: n("sub", n("exp", a), c(1)),
            "Maximum": larger,
            "Minimum": smaller,
            "Clip": lambda a, low, high: smaller(larger(a, low), high),
            "Sigmoid": logistic,
            "Softplus": softplus,
            "Tanh": lambda a: n("sub", n("mul", c(2), logistic(n("mul", c(2), a))), c(1)),
            "Identity": lambda a: a,
            "Second": lambda _, b: b,
        }
        if dtype == "bool":
            recipes |= {"AND": smaller, "OR": larger, "Invert": lambda a: n("sub", c(1), a)}
            recipes["Cast"] = lambda a: n("ne", a, c(0))
        elif dtype.startswith("float"):
            recipes["Cast"] = lambda a: a
        return recipes.get(name)

    def _power(self, base: int, exponent: int) -> int:
        """exp(exponent log base), with a base of 0 kept out of the logarithm and so out of the gradient."""
        n, c = self.node, self.number
        kind, value = self.nodes[exponent][:2]
        if kind == "constant" and value.is_integer() and abs(value) <= 16:
            product = reduce(lambda a, b: n("mul", a, b), [base] * abs(int(value)), c(1))
            return product if value >= 0 else n("div", c(1), product)
        zero = n("eq", base, c(0))
        at_zero = n("switch", n("lt", exponent, c(0)), c(math.inf), n("eq", exponent, c(0)))
        logarithm = n("log", n("switch", zero, c(1), base))
        return n("switch", zero, at_zero, n("exp", n("mul", exponent, logarithm)))
