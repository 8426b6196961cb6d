"""Expressions on single numbers, simplified as they are made.

Besides plain algebra, this undoes the guards with which tracing writes powers and logistic functions. Every
rule keeps the value, wherever that is finite.
"""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any


class Term(tuple[Any, ...]):
    """An operation with its arguments, or a kind of leaf with its name and any subscripts.

    Equal terms are one object, so that comparing them costs nothing however deep they are.
    """

    __eq__ = object.__eq__
    __ne__ = object.__ne__
    __hash__ = object.__hash__


type Value = Term | float

COMPARISONS = ("lt", "le", "eq", "ne")
# Each has an index, the number of its values, and what is reduced over them.
REDUCTIONS = ("sum", "prod", "max")
_FOLDED: dict[str, Callable[..., Any]] = {
    name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", *COMPARISONS)
}
# A factor of at most this size is written into both cases of a choice, so that the choice needs no name.
SMALL_FACTOR = 5


@cache
def _stored(*parts: Any) -> Term:
    return Term(parts)


def make(kind: str, *arguments: Any) -> Value:
    """Make a term in its simplest form."""
    if kind in _FOLDED and all(isinstance(argument, float) for argument in arguments):
        return float(_FOLDED[kind](*arguments))
    for rule in (_plain_operation, _sum, _product, _comparison, _choice, _function):
        simpler = rule((kind, *arguments))
        if simpler is not None:
            return simpler
    return _stored(kind, *arguments)


def _plain_operation(parts: tuple[Any, ...]) -> Any:
    """Replace the operations that exist only for speed, accuracy or the gradient."""
    match parts:
        case ("hold", x) | ("only_where", _, x):
            return x
        case ("only_if", *arguments):
            return make("switch", *arguments)
        case ("log1p", x):
            return make("log", make("add", 1.0, x))
        case ("expm1", x):
            return make("sub", make("exp", x), 1.0)
    return None


def _sum(parts: tuple[Any, ...]) -> Any:
    match parts:
        case ("add", x, 0.0) | ("add", 0.0, x) | ("sub", x, 0.0) | ("neg", ("neg", x)):
            return x
        case ("sub", 0.0, x):
            return make("neg", x)
        case ("add", x, ("neg", y)):
            return make("sub", x, y)
        case ("sub", x, ("neg", y)):
            return make("add", x, y)
        case ("add", x, float(y)) if y < 0:
            return make("sub", x, -y)
        case ("sub", 1.0, ("sub", 1.0, x)):
            return x
        case ("sub", ("mul", factor, x), ("mul", same, y)) if factor == same:
            return make("mul", factor, make("sub", x, y))
        case ("add", ("larger", x, 0.0), ("log", ("add", 1.0, small))) if small == _exp_of_minus_size(x):
            return make("log", make("add", 1.0, make("exp", x)))
    return None


def _product(parts: tuple[Any, ...]) -> Any:
    match parts:
        case ("mul", x, 1.0) | ("mul", 1.0, x) | ("div", x, 1.0):
            return x
        case ("mul", _, 0.0) | ("mul", 0.0, _) | ("div", 0.0, _):
            return 0.0
        case ("mul" | "div" as kind, ("neg", x), y) | ("mul" | "div" as kind, x, ("neg", y)):
            return make("neg", make(kind, x, y))
        case ("mul", float(x), y) | ("mul", y, float(x)) if x < 0:
            return make("neg", make("mul", -x, y))
        case ("mul", x, same) if x == same:
            return make("pow", x, 2.0)
        case ("mul", ("pow", x, float(exponent)), same) if x == same:
            return make("pow", x, exponent + 1)
        case ("mul", ("switch", when, x, y), factor) if 1.0 in (x, y) and size(factor) <= SMALL_FACTOR:
            return make("switch", when, make("mul", x, factor), make("mul", y, factor))
        case ("div", ("switch", ("lt", x, 0.0), small, 1.0), ("add", 1.0, same)):
            if small == same == _exp_of_minus_size(x):
                return logistic(x)
    return None


def _comparison(parts: tuple[Any, ...]) -> Any:
    match parts:
        case ("eq" | "ne" as kind, x, same) if x == same:
            return float(kind == "eq")
        case ("eq" | "ne" as kind, x, ("index", _) as index) if not is_a(x, "index"):
            return make(kind, index, x)
        case ("ne", x, 0.0) if is_truth(x):
            return x
    return None


def _choice(parts: tuple[Any, ...]) -> Any:
    match parts:
        case ("switch", float(when), x, y):
            return x if when else y
        case ("switch", _, x, same) if x == same:
            return x
        case ("switch", when, x, y) if not is_truth(when):
            return make("switch", make("ne", when, 0.0), x, y)
        case ("switch", ("lt", x, y), then, otherwise) if (then, otherwise) == (y, x):
            return make("larger", x, y)
        case ("switch", ("lt", y, x), then, otherwise) if (then, otherwise) == (y, x):
            return make("smaller", x, y)
        case ("switch", ("lt", x, 0.0), then, otherwise) if otherwise == make("neg", then):
            if then == x:
                return make("neg", make("abs", x))
            twice = make("exp", make("neg", make("mul", 2.0, make("abs", x))))
            if then == make("div", make("sub", twice, 1.0), make("add", 1.0, twice)):
                return make("tanh", x)
        case ("switch", ("eq", x, 0.0) as is_zero, at_zero, ("pow", guarded, exponent)):
            usual = make("switch", make("lt", exponent, 0.0), math.inf, make("eq", exponent, 0.0))
            if (guarded, at_zero) == (make("switch", is_zero, 1.0, x), usual):
                return make("pow", x, exponent)
        case ("switch", ("lt", 0.0, x), ("pow", base, exponent), 0.0) if x == base:
            return make("pow_of_positive", x, exponent)
    return None


def _function(parts: tuple[Any, ...]) -> Any:
    match parts:
        case ("exp", 0.0) | ("pow", _, 0.0) | ("pow", 1.0, _):
            return 1.0
        case ("pow", x, 1.0):
            return x
        case ("pow_of_positive", x, 1.0):
            return make("larger", x, 0.0)
        case ("sum", _, length, float(each)):
            return make("mul", length, each)
        case ("abs", ("neg", x)):
            return make("abs", x)
        case ("exp", ("mul", exponent, logarithm)) if _antilog(logarithm) is not None:
            return make("pow", _antilog(logarithm), exponent)
        case ("exp", ("neg", ("mul", exponent, logarithm))) if _antilog(logarithm) is not None:
            return make("pow", _antilog(logarithm), make("neg", exponent))
    return None


def _antilog(value: Value) -> Value | None:
    """Return x if the value is ln x, also where that is the logarithm of a whole number, worked out."""
    if not isinstance(value, float):
        return value[1] if is_a(value, "log") else None
    return next((float(base) for base in range(2, 11) if math.isclose(value, math.log(base))), None)


def _exp_of_minus_size(x: Value) -> Value:
    return make("exp", make("neg", make("abs", x)))


def logistic(x: Value) -> Value:
    """Return 1 / (1 + exp(-x))."""
    return make("div", 1.0, make("add", 1.0, make("exp", make("neg", x))))


def is_a(value: Any, *kinds: str) -> bool:
    """Return whether a value is a term of one of these kinds."""
    return isinstance(value, Term) and value[0] in kinds


def is_truth(value: Value) -> bool:
    """Return whether a value is a comparison, or several that are joined by "and" and "or"."""
    match value:
        case ("mul" | "smaller" | "larger", x, y):
            return is_truth(x) and is_truth(y)
    return is_a(value, *COMPARISONS)


def inner(value: Value) -> list[Term]:
    """List a value's arguments or subscripts, without those that are plain numbers."""
    return [part for part in value[1:] if isinstance(part, Term)] if isinstance(value, Term) else []


@cache
def size(value: Value) -> int:
    """Count the symbols and signs with which a value is written."""
    if not isinstance(value, Term):
        return 1
    return 1 + sum(size(part) for part in value[1:] if not isinstance(part, str))


def within(*values: Value) -> Iterator[Term]:
    """Yield every term in these values once, in the order of reading."""
    seen = set()
    pending = [value for value in reversed(values) if isinstance(value, Term)]
    while pending:
        term = pending.pop()
        if term not in seen:
            seen.add(term)
            yield term
            pending += reversed(inner(term))


def replaced(value: Value, replacements: Mapping[Value, Value]) -> Value:
    """Put other values in the place of some terms, and simplify what comes of it."""

    @cache
    def rebuilt(part: Any) -> Any:
        if not isinstance(part, Term):
            return part
        return replacements[part] if part in replacements else make(*map(rebuilt, part))

    result: Value = rebuilt(value)
    return result
