"""Run a model's rules once on symbolic scalars, and report their mistakes in the author's own terms."""

import dis
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import pytensor.tensor as pt

from bayes_dl.engine.lowering import Lowering
from bayes_dl.engine.program import TRIAL_FIELDS, Named, Program
from bayes_dl.errors import InputError, ResultWarning, listing, unknown
from bayes_dl.modelling.rule import Rule, Trial

OUTCOME_FIELDS = ("chosen", "gain", "loss", "net")


class _Lookup(dict[str, Any]):
    def __init__(self, kind: str, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self.kind = kind

    def __missing__(self, name: str) -> Any:
        if name == "logit":
            raise InputError(
                "No earlier rule gives a logit. Rules run in order: put the choice rule last, after a "
                "learning rule that has a logit method."
            )
        raise unknown(self.kind, name, self)


def trace(rules: Sequence[Rule], parameters: Sequence[str]) -> Program:
    """The program of these rules, run in order."""
    lowering = Lowering()

    def symbol(kind: str, name: str) -> Any:
        variable = pt.scalar(name, dtype="bool" if (kind, name) == ("trial", "chosen") else "float64")
        lowering.inputs[variable] = (kind, name)
        return variable

    p = _Lookup("parameter", {name: symbol("parameter", name) for name in parameters})
    trial = Trial(**{name: symbol("trial", name) for name in TRIAL_FIELDS})

    start: dict[str, Any] = {}
    for rule in rules:
        for name, value in _call(rule, "start", p).items():
            if name in start or name == "logit":
                raise InputError(f"{type(rule).__name__}.start: the name {name!r} is taken. Pick another.")
            start[name] = value
    before = {name: symbol("state", name) for name in start}

    after = dict(before)
    for rule in rules:
        after |= _call(rule, "update", p, _Lookup("state", after), trial)
    exports = {name: value for name, value in after.items() if name not in start}
    if idle := [name for name in start if after[name] is before[name]]:
        raise InputError(
            f"start gives the state {idle[0]!r}, but no update returns it. "
            f"The updates return: {listing(n for n in after if n not in idle) or 'nothing'}."
        )

    scoring = dict(before)
    for rule in rules:
        if (logit := _call(rule, "logit", p, _Lookup("state", scoring), trial)) is not None:
            scoring["logit"] = logit
    if "logit" not in scoring:
        raise InputError("No rule of the model has a logit, so nothing says which deck is chosen.")

    softmax = probability = symbol("probability", "")
    for rule in rules:
        if (replaced := _call(rule, "respond", p, probability, trial)) is not None:
            probability = replaced

    def lowered(values: Mapping[str, Any]) -> Named:
        return tuple((name, lowering.lower(value)) for name, value in values.items())

    try:
        results = lowered(start), lowered({name: after[name] for name in start}), lowered(exports)
        logit_node = lowering.lower(scoring["logit"])
        respond_node = None if probability is softmax else lowering.lower(probability)
    except ValueError as error:
        raise InputError(f"The model cannot be traced: {error}.") from None
    program = Program(lowering.nodes, tuple(parameters), *results, logit_node, respond_node)
    _check_dependencies(program)
    return program


def _call(rule: Rule, method: str, *arguments: Any) -> Any:
    """Call one method of a rule. The result is a scalar expression or None, or a dict of expressions."""
    where, function = f"{type(rule).__name__}.{method}", getattr(rule, method)
    if any(step.opname == "COMPARE_OP" and step.argval in ("==", "!=") for step in dis.Bytecode(function)):
        warnings.warn(
            f"{where} uses == or !=, which compares PyTensor objects once, and not their values on each "
            "trial. For values, write pt.eq(a, b) or pt.neq(a, b).",
            ResultWarning,
            stacklevel=2,
        )
    try:
        result = function(*arguments)
        if method in ("logit", "respond"):
            return None if result is None else _scalar(result)
        if not isinstance(result, Mapping):
            raise InputError(f'It must return a dict such as {{"expectancy": ...}}, not {result!r}.')
        return {str(name): _scalar(value) for name, value in result.items()}
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except Exception as error:
        raise InputError(
            f"{where} raised {type(error).__name__}: {error}\nValues here are PyTensor expressions: use "
            "pt.switch(condition, a, b) for `if`, pt.maximum for max, and pt.exp for math.exp. "
            f"A trial has: {listing(TRIAL_FIELDS)}."
        ) from error


def _scalar(value: Any) -> Any:
    variable = pt.as_tensor_variable(value)
    if variable.ndim:
        raise InputError("It returns an array. A rule describes one deck, so each value is one number.")
    return variable


def _check_dependencies(program: Program) -> None:
    for method, node in (("logit", program.logit), ("respond", program.respond)):
        for name in OUTCOME_FIELDS:
            if node is not None and ("trial", name) in program.leaves[node]:
                raise InputError(
                    f"{method} uses trial.{name}, which is not known before the choice. "
                    "Keep what it needs from the last trial as a state, in update."
                )
    if unused := [name for name in program.parameters if ("parameter", name) not in program.drivers]:
        raise InputError(
            f"The parameter {listing(map(repr, unused))} has no effect on choices, so it cannot be "
            "estimated. Use it in logit or in a state that logit uses, or remove it."
        )
