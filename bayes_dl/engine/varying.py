"""Parameters that vary within a run. On trial t a parameter is

    link(latent + sum over its slopes of slope * coded column on trial t)

and that value governs the trial's response and the learning from its outcome. The starting state takes the
person's own level. Programs receive parameters on their natural scale, so the link is undone first, which
does not depend on the trial and is left out of the loop by the compiler.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.conditions import Conditions, Slope
from bayes_dl.engine.nodes import Node, NodeList, influences
from bayes_dl.engine.program import Program, coded_name
from bayes_dl.modelling.parameter import CUBIC, LARGEST_LOG, LINEAR, Parameter, prior_of
from bayes_dl.modelling.prior import Prior
from bayes_dl.modelling.runs import Layout, Runs

# A value on a bound counts as this share of the range from it, so its latent value is finite: 7.9 by Phi.
NEAREST_SHARE = 1e-15
# People's slopes differ with an SD whose prior is HalfNormal of this scale, for a contrast of length 1.
SLOPE_SIGMA = 0.5


def slope_parameter(slope: Slope, parent: Parameter) -> Parameter:
    """Declare a slope. Its mean has the prior that an effect between people has on the same parameter."""
    mean: Prior | tuple[float, float]
    if isinstance(parent.effect, Prior):
        mean = effect = prior_of(parent, "effect").widened(slope.width, around=0)
    else:
        effect = parent.effect * slope.width
        mean = (0.0, effect)
    return Parameter(
        f"latent change in {parent.meaning}, {slope.label}",
        mu=mean,
        sigma=SLOPE_SIGMA * slope.width,
        effect=effect,
        # hBayesDM has no such parameter, so its preset leaves this one as it is.
        hbayesdm={"sigma_family": "halfnormal", "sigma": SLOPE_SIGMA * slope.width},
    )


def acting_on_trials(program: Program) -> list[str]:
    """Return the parameters that bear on responses by more than the starting state."""
    updates = {name: (node,) for name, node in program.update}
    arguments = [node for response in program.responses for node in response.arguments]
    reaching = influences(program.leaves, updates, arguments)
    return [name for name in program.parameters if ("parameter", name) in reaching]


def with_slopes(program: Program, conditions: Conditions, declared: Mapping[str, Parameter]) -> Program:
    """Return the program in which slopes move their parameters. It exports each moved one by its name."""
    built = NodeList()
    links = _Links(built)
    moved = {}
    for name in conditions.design.terms:
        shift = built.number(0)
        for slope in conditions.slopes_of(name):
            term = built.do("mul", built.node("parameter", slope.name), built.node("condition", slope.column))
            shift = built.do("add", shift, term)
        moved[name] = links.shifted(declared[name], built.node("parameter", name), shift)

    def on_a_trial(leaf: Node) -> int:
        return moved[leaf[1]] if leaf[0] == "parameter" and leaf[1] in moved else built.node(*leaf)

    varied = program.rebuilt(built, on_a_trial)
    taken = dict(varied.start) | dict(varied.exports)
    return replace(
        varied,
        parameters=(*program.parameters, *(slope.name for slope in conditions.slopes)),
        exports=(*varied.exports, *((name, node) for name, node in moved.items() if name not in taken)),
    )


class _Symbol:
    """A node with as much arithmetic as `Parameter.natural` needs, so that the links live only there."""

    def __init__(self, built: NodeList, index: int) -> None:
        self.built = built
        self.index = index

    def then(self, operation: str, *others: "_Symbol | float") -> "_Symbol":
        arguments = (x.index if isinstance(x, _Symbol) else float(x) for x in others)
        return _Symbol(self.built, self.built.do(operation, self.index, *arguments))

    def __add__(self, other: "_Symbol | float") -> "_Symbol":
        return self.then("add", other)

    def __mul__(self, other: "_Symbol | float") -> "_Symbol":
        return self.then("mul", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def exp(self) -> "_Symbol":
        return self.then("exp")

    def clip(self, low: float, high: float) -> "_Symbol":
        do = self.built.do
        raised = do("switch", do("lt", self.index, low), low, self.index)
        return _Symbol(self.built, do("switch", do("lt", high, raised), high, raised))


class _Links:
    """The links and their inverses as nodes. Methods take and return indices."""

    def __init__(self, built: NodeList) -> None:
        self._built = built
        self._do = built.do

    def shifted(self, parameter: Parameter, value: int, shift: int) -> int:
        """Return link(inverse link(value) + shift)."""
        do = self._do
        if parameter.link == "log":
            # A product needs no logarithm, and keeps a value of 0 at 0.
            factor = _Symbol(self._built, shift).clip(-LARGEST_LOG, LARGEST_LOG).exp()
            return do("mul", value, factor.index)
        latent = _Symbol(self._built, do("add", self._latent(parameter, value), shift))
        natural: _Symbol = parameter.natural(latent, lambda x: x.then("ndtr"), self._logistic)
        return natural.index

    def _logistic(self, x: _Symbol) -> _Symbol:
        do = self._do
        # The clip keeps exp, and so the derivative, finite in single precision.
        odds_against = (x * -1).clip(-LARGEST_LOG, LARGEST_LOG).exp()
        return _Symbol(self._built, do("div", 1.0, do("add", 1.0, odds_against.index)))

    def _latent(self, parameter: Parameter, value: int) -> int:
        do = self._do
        if parameter.range is None:
            return do("div", value, float(parameter.scale))
        low, high = parameter.range
        from_low = do("div", do("sub", value, low), high - low)
        from_high = do("div", do("sub", high, value), high - low)
        # The links are symmetric, and only the nearer tail is precise.
        in_upper_half = do("lt", from_high, from_low)
        tail = do("switch", in_upper_half, from_high, from_low)
        tail = do("switch", do("lt", tail, NEAREST_SHARE), NEAREST_SHARE, tail)
        inverses = {
            "probit": self._probit,
            "logistic": self._logit,
            "approximate_probit": self._approximate_probit,
        }
        lower = inverses[parameter.link](tail)
        return do("switch", in_upper_half, do("neg", lower), lower)

    def _logit(self, tail: int) -> int:
        do = self._do
        return do("sub", do("log", tail), do("log1p", do("neg", tail)))

    def _probit(self, tail: int) -> int:
        """Solve Phi(x) = tail, for a tail up to 1/2, by Halley's method."""
        do = self._do
        # The start is within 0.003 (Abramowitz & Stegun 26.2.22), and each step triples the digits.
        t = do("sqrt", do("mul", -2.0, do("log", tail)))
        numerator = do("add", 2.30753, do("mul", 0.27061, t))
        denominator = do("add", 1.0, do("mul", t, do("add", 0.99229, do("mul", 0.04481, t))))
        x = do("sub", do("div", numerator, denominator), t)
        for _ in range(2):
            density = do("div", do("exp", do("mul", do("mul", x, x), -0.5)), math.sqrt(math.tau))
            newton = do("div", do("sub", do("ndtr", x), tail), density)
            x = do("sub", x, do("div", newton, do("add", 1.0, do("mul", do("mul", x, newton), 0.5))))
        return x

    def _approximate_probit(self, tail: int) -> int:
        """Return the one real root of CUBIC x^3 + LINEAR x = logit(tail), by Cardano's formula."""
        do = self._do
        third = LINEAR / CUBIC / 3
        half = do("div", self._logit(tail), -2 * CUBIC)
        cube = do("add", half, do("sqrt", do("add", do("mul", half, half), third**3)))
        root = do("exp", do("div", do("log", cube), 3.0))
        return do("sub", do("div", third, root), root)


def with_coded_columns(runs: Runs, conditions: Conditions, table: pd.DataFrame) -> Runs:
    """Add the coded columns to runs. `table` has `conditions.columns`, and is indexed by `runs.row`."""
    position = table.index.get_indexer(runs.row.ravel()).reshape(runs.row.shape)
    coded: dict[str, Array] = {}
    for column, values in conditions.coded(table).items():
        # Padding is in no table, and is left at the person's own level.
        coded[coded_name(column)] = np.where(position < 0, 0.0, values[position])
    return replace(runs, values={**runs.values, **coded})


class LiveCoder:
    """Codes a model's within-run terms trial by trial, as simulated people meet them.

    Args:
        conditions: The terms.
        layout: The paradigm's columns. One that it shows is coded as the task shows it.
        given: Other columns, as labels or numbers (trial, lane).
        centres: For a number that is shown, each lane's mean. By default it is the real trials' mean.
    """

    def __init__(
        self, conditions: Conditions, layout: Layout, given: Mapping[str, Array], centres: Mapping[str, Array]
    ) -> None:
        self._conditions = conditions
        self._centres = centres
        # A player only counts the blocks, so their labels must be given.
        columns = {name: column for name, column in layout.columns if name != "block"}
        self.shown = {name: columns[name] for name in conditions.columns if name in columns}
        conditions.check_supplied([*self.shown, *given], "the task does not supply. Give it with conditions=")
        self._given = {}
        for name in conditions.columns:
            if name not in self.shown:
                trials, lanes = np.shape(given[name])
                values = pd.Series(np.ravel(given[name])).infer_objects()
                part = conditions.part(name, values, np.tile(np.arange(lanes), trials))
                self._given[name] = part.reshape(trials, lanes, -1)

    def _shown_part(self, name: str, values: Array) -> Array:
        labels = self.shown[name].labels
        design = self._conditions.design
        positions, of_lane = np.unique(values, return_inverse=True)
        distinct = pd.Series(np.array(labels)[positions.astype(int)] if labels else positions)
        if name not in design.standardised:
            return self._conditions.part(name, distinct, np.zeros(len(distinct)))[of_lane]
        mean, sd = design.standardised[name]
        return np.asarray((distinct.to_numpy(float)[of_lane] - self._centres.get(name, mean))[:, None] / sd)

    def coded(self, trial: Array, shown: Callable[[str], Array]) -> dict[str, Array]:
        """Return each coded column for lanes that are on these trials, counted from 0."""
        parts = {name: self._shown_part(name, shown(name)) for name in self.shown}
        for name, part in self._given.items():
            # Whoever has finished goes on in step with the others.
            parts[name] = part[np.minimum(trial, len(part) - 1), np.arange(len(trial))]
        return {coded_name(column): values for column, values in self._conditions.from_parts(parts).items()}
