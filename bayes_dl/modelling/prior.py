"""A scalar PyMC distribution as text, such as "HalfStudentT(nu=3, sigma=1)", and the way back.

Text fits in a card, a saved fit and a table, and reaches a worker process that has not imported PyMC. It is
parsed, never run: it can only name a distribution and give it numbers.
"""

import ast
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError, unknown

# Where PyMC's operation holds other arguments than its `dist` takes.
_AS_ARGUMENTS: dict[str, Callable[..., dict[str, Any]]] = {
    "Exponential": lambda mu: {"lam": 1 / mu},
    "Gamma": lambda alpha, scale: {"alpha": alpha, "beta": 1 / scale},
    "HalfNormal": lambda loc, sigma: {"sigma": sigma},
    "Interpolated": lambda x_points, pdf_points, cdf_points: {"x_points": x_points, "pdf_points": pdf_points},
}
_CONSTANTS = {"inf": math.inf, "None": None}
REFERENCE_DRAWS = 4000


@dataclass(frozen=True)
class Prior:
    """shift + stretch * x, where x has the distribution that `text` names."""

    text: str
    shift: float = 0.0
    stretch: float = 1.0

    @classmethod
    def of(cls, family: str, **arguments: Any) -> "Prior":
        """Make the prior of one of PyMC's families with these arguments."""
        written = ", ".join(f"{name}={_written(value)}" for name, value in arguments.items())
        return cls(f"{family}({written})")

    def __str__(self) -> str:
        if self.is_plain and self.family in ("Normal", "HalfNormal", "HalfCauchy"):
            return f"{self.family}({', '.join(f'{value:g}' for value in self.arguments.values())})"
        return self.text if self.is_unchanged else f"{self.shift:g} + {self.stretch:g} * {self.text}"

    @property
    def is_unchanged(self) -> bool:
        return (self.shift, self.stretch) == (0, 1)

    @property
    def is_plain(self) -> bool:
        """Whether it is one family with single numbers as arguments."""
        return self.is_unchanged and self.text.count("(") == 1 and "[" not in self.text

    @property
    def family(self) -> str:
        return self.text.partition("(")[0]

    @property
    def arguments(self) -> dict[str, Any]:
        return {str(given.arg): _value(given.value) for given in _parsed(self.text).keywords}

    def widened(self, factor: float, around: float) -> "Prior":
        """Return the prior stretched by a factor, with the point `around` staying where it is."""
        return Prior(self.text, around + factor * (self.shift - around), factor * self.stretch)

    def distribution(self, size: int | None = None) -> Any:
        """Return a new, unnamed PyMC variable."""
        variable = _call(_parsed(self.text), size=size)
        return variable if self.is_unchanged else self.shift + self.stretch * variable

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        import pymc as pm

        return np.asarray(pm.draw(self.distribution(size), random_seed=rng, mode=_interpreted()), dtype=float)

    @property
    def support(self) -> tuple[float, float]:
        """The lowest and highest value, as PyMC's own transform of the distribution has them."""
        import pymc as pm
        from pymc.distributions.transforms import _default_transform, circular

        unshifted = Prior(self.text)
        variable = unshifted.distribution()
        ends = np.array([-math.inf, math.inf])
        transform = _default_transform(variable.owner.op, variable)
        if transform is circular:
            ends = np.array([-math.pi, math.pi])
        elif transform is not None:
            with np.errstate(all="ignore"):
                ends = np.sort(_evaluated(transform.backward(ends, *variable.owner.inputs)))
        elif reference_draws(unshifted).min() > 0 and _evaluated(pm.logp(variable, -1e-9)) == -math.inf:
            ends[0] = 0  # a mixture of unlike positive parts has no transform
        low, high = self.shift + self.stretch * ends
        return float(low), float(high)


@cache
def reference_draws(prior: Prior) -> Array:
    """Return draws that tell where a prior lies. They are the same each time."""
    return prior.draw(REFERENCE_DRAWS, np.random.default_rng(0))


def read_prior(source: Any) -> Prior:
    """Read `pm.HalfStudentT.dist(3)` or "HalfStudentT(3)", and check that it is proper and scalar."""
    import pymc as pm

    try:
        variable = _call(_parsed(source)) if isinstance(source, str) else source
        if variable.ndim:
            raise InputError("it must be one distribution, with single numbers as its arguments.")
        prior = _described(variable)
        points = np.quantile(reference_draws(prior), [0.6, 0.75, 0.9])
        given = _evaluated(pm.logp(variable, points))
        kept = _evaluated(pm.logp(prior.distribution(), points))
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, NotImplementedError, OverflowError) as error:
        raise InputError(f"PyMC cannot use it: {str(error).splitlines()[0]}") from None
    if not (np.isfinite(given).all() and np.allclose(given, kept, atol=1e-5)):
        raise InputError(f"its density cannot be reproduced as {prior}. Check its arguments.")
    return prior


def _interpreted() -> Any:
    """Return the mode for graphs that run once, and are not worth compiling."""
    from pytensor.compile.mode import Mode

    return Mode("py", "fast_compile")


def _evaluated(variable: Any) -> Array:
    import pytensor

    return np.asarray(
        pytensor.function([], variable, mode=_interpreted(), accept_inplace=True)(), dtype=float
    )


@cache
def _families() -> dict[str, Any]:
    from pymc import distributions

    names = [name for name in distributions.continuous.__all__ if "Flat" not in name]
    return {name: getattr(distributions, name) for name in (*names, "Truncated", "Mixture", "NormalMixture")}


def _written(value: Any) -> str:
    if isinstance(value, Prior):
        return value.text
    return f"[{', '.join(map(_written, value))}]" if np.ndim(value) else f"{value:.15g}"


def _parsed(text: str) -> ast.Call:
    try:
        node = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        node = None
    if not isinstance(node, ast.Call):
        raise InputError(f'{text!r} is not a distribution with its arguments, such as "HalfStudentT(3, 1)".')
    return node


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number):
            return np.float64(number)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand)
        case ast.List(elts=items):
            values = [_value(item) for item in items]
            return np.array(values) if all(isinstance(value, float) for value in values) else values
        case ast.Call():
            return _call(node)
    text = ast.unparse(node)
    if text not in _CONSTANTS:
        raise InputError(f"its arguments must be numbers, and {text} is not one.")
    return _CONSTANTS[text]


def _call(node: ast.Call, **options: Any) -> Any:
    name = ast.unparse(node.func).removeprefix("pm.").removesuffix(".dist")
    if name not in _families():
        raise unknown("distribution", name, _families())
    make = _families()[name].dist
    takes = [n for n, p in inspect.signature(make).parameters.items() if "VAR" not in p.kind.name]
    for given in node.keywords:
        if given.arg not in takes:
            raise unknown(f"argument of {name},", given.arg, takes)
    keywords = {str(given.arg): _value(given.value) for given in node.keywords}
    return make(*map(_value, node.args), **keywords, **options)


def _described(variable: Any) -> Prior:
    from pymc.distributions.mixture import MixtureRV
    from pymc.distributions.truncated import TruncatedRV

    operation = variable.owner.op
    inputs = variable.owner.inputs
    if isinstance(operation, TruncatedRV):
        *base, lower, upper = inputs
        inner = _described(operation.base_rv_op.make_node(*base).default_output())
        return Prior.of("Truncated", dist=inner, lower=_constant(lower), upper=_constant(upper))
    if isinstance(operation, MixtureRV):
        weights, *components = inputs[1:]
        parts = [_described(component) for component in components]
        return Prior.of("Mixture", w=_constant(weights), comp_dists=parts if len(parts) > 1 else parts[0])
    for name, family in _families().items():
        if type(operation) is getattr(family, "rv_type", None) or type(operation).__name__ == name:
            return _with_arguments(name, operation.dist_params(variable.owner))
    raise InputError("it must be a proper, continuous distribution of PyMC's, such as pm.StudentT.dist(3).")


def _with_arguments(name: str, inputs: Sequence[Any]) -> Prior:
    family = _families()[name]
    # A family's logp names the operation's inputs. One without it takes them as `dist` does.
    names = list(inspect.signature(family.logp).parameters)[1:] if hasattr(family, "logp") else []
    names = names or list(inspect.signature(family.dist).parameters)
    arguments = dict(zip(names, map(_constant, inputs), strict=False))
    return Prior.of(name, **_AS_ARGUMENTS.get(name, dict)(**arguments))


def _constant(argument: Any) -> Array:
    from pytensor.graph.basic import Constant
    from pytensor.graph.traversal import graph_inputs

    if not all(isinstance(source, Constant) for source in graph_inputs([argument])):
        raise InputError("its arguments must be constants, and not other variables.")
    return np.squeeze(_evaluated(argument))
