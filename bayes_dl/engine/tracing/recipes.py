"""PyTensor's operations on single numbers, written with the listed ones.

Each keeps its precision in the tails, in its value and in its derivative. Where a recipe has two branches,
the one that is not taken gets a harmless argument, because the scan's gradient would carry a NaN out of it.
"""

import math
from collections.abc import Callable
from functools import partial, reduce

from bayes_dl.engine.nodes import NodeList
from bayes_dl.engine.operations import OPERATIONS

# The listed operation for each of PyTensor's class names, in lower case and without underscores.
_LISTED = {name.replace("_", ""): name for name in OPERATIONS} | {
    "truediv": "div",
    "neq": "ne",
    "roundhalftoeven": "round",
}
# A whole power up to this one is a product, so its base may be negative.
LARGEST_PRODUCT = 16
COMPARISONS = ("lt", "le", "eq", "ne")


class Recipes:
    """Each method takes the indices of its arguments' nodes, and returns that of the result."""

    def __init__(self, built: NodeList) -> None:
        self._nodes = built.nodes
        self._do = built.do

    def find(self, name: str, dtype: str, from_dtype: str) -> Callable[..., int] | None:
        """Return the recipe for one of PyTensor's scalar operations, or None if there is none."""
        do = self._do
        recipes: dict[str, Callable[..., int]] = {
            # PyTensor's sum of two comparisons is their "or". Here it counts them, as Python's does.
            "Add": partial(self._chain, "add"),
            "Mul": partial(self._chain, "mul"),
            "GT": lambda a, b: do("lt", b, a),
            "GE": lambda a, b: do("le", b, a),
            "Pow": self._power,
            "Sqr": lambda a: do("mul", a, a),
            "Reciprocal": lambda a: do("div", 1.0, a),
            "Log1mexp": self._log1mexp,
            "Log2": lambda a: do("div", do("log", a), math.log(2)),
            "Log10": lambda a: do("div", do("log", a), math.log(10)),
            "Exp2": lambda a: do("exp", do("mul", a, math.log(2))),
            "Maximum": self._larger,
            "Minimum": self._smaller,
            "Clip": lambda a, low, high: self._smaller(self._larger(a, low), high),
            "Sigmoid": self._logistic,
            "Softplus": self._softplus,
            "Tanh": self._tanh,
            "Sinh": self._sinh,
            "Cosh": self._cosh,
            "ArcSinh": self._arcsinh,
            "ArcCosh": self._arccosh,
            "ArcTanh": lambda a: do("mul", do("sub", do("log1p", a), do("log1p", do("neg", a))), 0.5),
            "ArcTan2": self._arctan2,
            "Ceil": lambda a: do("neg", do("floor", do("neg", a))),
            "Trunc": self._truncated,
            "RoundHalfAwayFromZero": lambda a: self._truncated(a, plus=0.5),
            "IntDiv": lambda a, b: do("floor", do("div", a, b)),
            "Mod": lambda a, b: do("sub", a, do("mul", b, do("floor", do("div", a, b)))),
            # PyTensor would rewrite a != a as false.
            "IsNan": lambda a: do("eq", do("le", a, math.inf), 0.0),
            "IsInf": lambda a: do("eq", do("abs", a), math.inf),
            "Identity": lambda a: a,
            "Cast": self._truncated if "int" in dtype and "float" in from_dtype else lambda a: a,
        }
        if dtype == "bool":
            truth = self._truth
            recipes |= {
                "AND": lambda a, b: self._smaller(truth(a), truth(b)),
                "OR": lambda a, b: self._larger(truth(a), truth(b)),
                "XOR": lambda a, b: do("ne", truth(a), truth(b)),
                "Invert": lambda a: do("eq", a, 0.0),
                "Cast": truth,
            }
        if name in recipes:
            return recipes[name]
        listed = _LISTED.get(name.lower().replace("_", ""))
        return partial(do, listed) if listed else None

    def _truth(self, a: int) -> int:
        return a if self._nodes[a][0] in COMPARISONS else self._do("ne", a, 0.0)

    def _chain(self, operation: str, *terms: int) -> int:
        return reduce(partial(self._do, operation), terms)

    def _larger(self, *terms: int) -> int:
        do = self._do
        return reduce(lambda a, b: do("switch", do("lt", a, b), b, a), terms)

    def _smaller(self, *terms: int) -> int:
        do = self._do
        return reduce(lambda a, b: do("switch", do("lt", b, a), b, a), terms)

    def _truncated(self, a: int, plus: float = 0.0) -> int:
        """sign(a) floor(|a| + plus)."""
        do = self._do
        return do("mul", do("sign", a), do("floor", do("add", do("abs", a), plus)))

    def _sign_and_minus_size(self, a: int) -> tuple[int, int]:
        """Return a < 0 and -|a|. Unlike that of abs, its derivative at 0 is that of the positive side."""
        negative = self._do("lt", a, 0.0)
        return negative, self._do("switch", negative, a, self._do("neg", a))

    def _logistic(self, a: int) -> int:
        """1 / (1 + e^-a), written with e^-|a|, which cannot overflow."""
        do = self._do
        negative, minus_size = self._sign_and_minus_size(a)
        small = do("exp", minus_size)
        return do("div", do("switch", negative, small, 1.0), do("add", 1.0, small))

    def _softplus(self, a: int) -> int:
        """ln(1 + e^a) = max(a, 0) + log1p(e^-|a|)."""
        do = self._do
        negative, minus_size = self._sign_and_minus_size(a)
        return do("add", do("switch", negative, 0.0, a), do("log1p", do("exp", minus_size)))

    def _log1mexp(self, a: int) -> int:
        """ln(1 - e^a), which is log1p(-e^a) below -ln 2 and ln(-expm1(a)) above."""
        do = self._do
        far = do("lt", a, -math.log(2))
        if_far = do("log1p", do("neg", do("exp", do("switch", far, a, -1.0))))
        if_near = do("log", do("neg", do("expm1", do("switch", far, -1.0, a))))
        return do("switch", far, if_far, if_near)

    def _tanh(self, a: int) -> int:
        """tanh |a| = -expm1(-2 |a|) / (1 + e^(-2 |a|))."""
        do = self._do
        negative, minus_size = self._sign_and_minus_size(a)
        twice = do("mul", 2.0, minus_size)
        minus_result = do("div", do("expm1", twice), do("add", 1.0, do("exp", twice)))
        return do("switch", negative, minus_result, do("neg", minus_result))

    def _sinh(self, a: int) -> int:
        do = self._do
        return do("mul", do("sub", do("expm1", a), do("expm1", do("neg", a))), 0.5)

    def _cosh(self, a: int) -> int:
        """1 + 2 sinh(a / 2)^2, whose derivative does not cancel near 0."""
        do = self._do
        half = self._sinh(do("mul", a, 0.5))
        return do("add", 1.0, do("mul", 2.0, do("mul", half, half)))

    def _arcsinh(self, a: int) -> int:
        """With x = |a|: log1p(x + x^2 / (1 + sqrt(1 + x^2))), or ln 2x where the square could overflow."""
        do = self._do
        negative, minus_size = self._sign_and_minus_size(a)
        size = do("neg", minus_size)
        huge = do("lt", 1e8, size)
        x = do("switch", huge, 1.0, size)
        square = do("mul", x, x)
        usual = do(
            "log1p", do("add", x, do("div", square, do("add", 1.0, do("sqrt", do("add", 1.0, square)))))
        )
        if_huge = do("add", do("log", do("switch", huge, size, 1.0)), math.log(2))
        result = do("switch", huge, if_huge, usual)
        return do("switch", negative, do("neg", result), result)

    def _arccosh(self, a: int) -> int:
        """log1p(a - 1 + sqrt(a - 1) sqrt(a + 1))."""
        do = self._do
        excess = do("sub", a, 1.0)
        return do("log1p", do("add", excess, do("mul", do("sqrt", excess), do("sqrt", do("add", a, 1.0)))))

    def _arctan2(self, y: int, x: int) -> int:
        """The angle of (x, y), from the arctangent of the smaller of the two over the larger."""
        do = self._do
        steep = do("lt", do("abs", x), do("abs", y))
        larger = do("switch", steep, y, x)
        ratio = do("div", do("switch", steep, x, y), do("switch", do("eq", larger, 0.0), 1.0, larger))
        angle = do("arctan", ratio)
        half_turn = do("switch", do("lt", y, 0.0), -math.pi, math.pi)
        if_steep = do("sub", do("mul", half_turn, 0.5), angle)
        if_flat = do("add", angle, do("switch", do("lt", x, 0.0), half_turn, 0.0))
        return do("switch", steep, if_steep, if_flat)

    def _constant_at(self, index: int) -> float | None:
        """Return a node's value if it is one number, perhaps with axes added for broadcasting."""
        while self._nodes[index][0] == "shuffle":
            index = self._nodes[index][1]
        kind, value = self._nodes[index][:2]
        return float(value) if kind == "constant" else None

    def _power(self, base: int, exponent: int) -> int:
        """exp(exponent ln base), with a base of 0 kept out of the logarithm and so out of the gradient."""
        do = self._do
        known = self._constant_at(exponent)
        if known is not None and known.is_integer() and 0 < abs(known) <= LARGEST_PRODUCT:
            product = self._chain("mul", *[base] * abs(int(known)))
            return product if known > 0 else do("div", 1.0, product)
        zero = do("eq", base, 0.0)
        at_zero = do("switch", do("lt", exponent, 0.0), math.inf, do("eq", exponent, 0.0))
        logarithm = do("log", do("switch", zero, 1.0, base))
        result = do("switch", zero, at_zero, do("exp", do("mul", exponent, logarithm)))
        return do("switch", exponent, result, 1.0) if known == 0 else result
