"""PyTensor's operations on single numbers, written with the listed ones."""

import math
from collections.abc import Callable
from functools import reduce

from bayes_dl.engine.nodes import NodeList
from bayes_dl.engine.operations import OPERATIONS

_LISTED = {name.replace("_", ""): name for name in OPERATIONS} | {
    "truediv": "div",
    "neq": "ne",
    "roundhalftoeven": "round",
}


def elementwise_recipe(built: NodeList, name: str, dtype: str, from_dtype: str) -> Callable[..., int] | None:
    """A function from the arguments' nodes to the result's, or None if the operation is unknown."""
    n, c = built.node, built.number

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

    def whole_size(a: int, plus: float) -> int:
        return n("mul", n("sign", a), n("floor", n("add", n("abs", a), c(plus))))

    def hyperbolic(operation: str) -> Callable[[int], int]:
        return lambda a: n("mul", n(operation, n("exp", a), n("exp", n("neg", a))), c(0.5))

    def area(a: int, plus: float) -> int:
        return n("log", n("add", a, n("sqrt", n("add", n("mul", a, a), c(plus)))))

    def angle(y: int, x: int) -> int:
        half_turn = n("switch", n("lt", y, c(0)), c(-math.pi), c(math.pi))
        turned = n("add", n("arctan", n("div", y, x)), n("switch", n("lt", x, c(0)), half_turn, c(0)))
        return n("switch", n("eq", x, c(0)), n("mul", n("sign", y), c(math.pi / 2)), turned)

    def power(base: int, exponent: int) -> int:
        """exp(exponent log base), with a base of 0 kept out of the logarithm and so out of the gradient."""
        whole = exponent
        while built.nodes[whole][0] == "shuffle":
            whole = built.nodes[whole][1]
        kind, value = built.nodes[whole][:2]
        if kind == "constant" and value.is_integer() and 0 < abs(value) <= 16:
            product = chain("mul")(*[base] * abs(int(value)))
            return product if value > 0 else n("div", c(1), product)
        zero = n("eq", base, c(0))
        at_zero = n("switch", n("lt", exponent, c(0)), c(math.inf), n("eq", exponent, c(0)))
        logarithm = n("log", n("switch", zero, c(1), base))
        result = n("switch", zero, at_zero, n("exp", n("mul", exponent, logarithm)))
        return n("switch", exponent, result, c(1)) if (kind, value) == ("constant", 0) else result

    recipes: dict[str, Callable[..., int]] = {
        "Add": larger if dtype == "bool" else chain("add"),
        "Mul": chain("mul"),
        "GT": lambda a, b: n("lt", b, a),
        "GE": lambda a, b: n("le", b, a),
        "Pow": power,
        "Sqr": lambda a: n("mul", a, a),
        "Reciprocal": lambda a: n("div", c(1), a),
        "Log1p": lambda a: n("log", n("add", c(1), a)),
        "Log1mexp": lambda a: n("log", n("sub", c(1), n("exp", a))),
        "Log2": lambda a: n("div", n("log", a), c(math.log(2))),
        "Log10": lambda a: n("div", n("log", a), c(math.log(10))),
        "Expm1": lambda a: n("sub", n("exp", a), c(1)),
        "Exp2": lambda a: power(c(2), a),
        "Maximum": larger,
        "Minimum": smaller,
        "Clip": lambda a, low, high: smaller(larger(a, low), high),
        "Sigmoid": logistic,
        "Softplus": softplus,
        "Tanh": lambda a: n("sub", n("mul", c(2), logistic(n("mul", c(2), a))), c(1)),
        "Sinh": hyperbolic("sub"),
        "Cosh": hyperbolic("add"),
        "ArcSinh": lambda a: n("switch", n("lt", a, c(0)), n("neg", area(n("neg", a), 1)), area(a, 1)),
        "ArcCosh": lambda a: area(a, -1),
        "ArcTanh": lambda a: n("mul", n("log", n("div", n("add", c(1), a), n("sub", c(1), a))), c(0.5)),
        "ArcTan2": angle,
        "Ceil": lambda a: n("neg", n("floor", n("neg", a))),
        "Trunc": lambda a: whole_size(a, 0),
        "RoundHalfAwayFromZero": lambda a: whole_size(a, 0.5),
        "IntDiv": lambda a, b: n("floor", n("div", a, b)),
        "Mod": lambda a, b: n("sub", a, n("mul", b, n("floor", n("div", a, b)))),
        "IsNan": lambda a: n("ne", a, a),
        "IsInf": lambda a: n("eq", n("abs", a), c(math.inf)),
        "Identity": lambda a: a,
        "Cast": lambda a: whole_size(a, 0) if "int" in dtype and "float" in from_dtype else a,
    }
    if dtype == "bool":
        recipes |= {"AND": smaller, "OR": larger, "XOR": chain("ne"), "Invert": lambda a: n("sub", c(1), a)}
        recipes["Cast"] = lambda a: n("ne", a, c(0))
    if name not in recipes and (listed := _LISTED.get(name.lower().replace("_", ""))):
        return lambda *arguments: n(listed, *arguments)
    return recipes.get(name)
