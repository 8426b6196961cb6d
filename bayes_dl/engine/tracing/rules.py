"""Run a model's rules once on symbols for one option, and keep what they did as a program."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from bayes_dl.engine.arrays import constant
from bayes_dl.engine.kernel.unroll import Scalars
from bayes_dl.engine.nodes import Named, evaluator, leaves_of
from bayes_dl.engine.per_option import CARRIED, PerOption, whole_trial
from bayes_dl.engine.program import Program
from bayes_dl.engine.tracing.calling import Lookup, Tracer, check_all_used, check_updated
from bayes_dl.errors import InputError
from bayes_dl.modelling.rule import OUTCOMES, Rule, Trial

USE_AN_AGENT = "To compare or combine options, write a bayes_dl.Agent, whose states are arrays over them."


class _State(Lookup):
    def __missing__(self, name: str) -> Any:
        if name == CARRIED:
            raise InputError(
                "No earlier rule gives a logit. Rules run in order: put the choice rule last, after a "
                "learning rule that has a logit method."
            )
        return super().__missing__(name)


class _RuleTracer(Tracer):
    def expression(self, value: Any) -> Any:
        variable = super().expression(value)
        if variable.ndim:
            raise InputError(f"It returns an array, but a rule describes one option. {USE_AN_AGENT}")
        for name, node in self.reductions_of_one:
            leaves = leaves_of(self.nodes)[node]
            if any(kind in ("state", "probability") or field in ("deck", "chosen") for kind, field in leaves):
                raise InputError(
                    f"It applies {name} to a value of one option, which is all that a rule sees, so the "
                    f"other options would be ignored. {USE_AN_AGENT}"
                )
        return variable

    def one_number(self, rule: Rule, method: str, *arguments: Any) -> Any:
        """Call `logit` or `respond`, which may give None."""
        if (result := self.call(rule, method, *arguments)) is None:
            return None
        with self.explaining(rule, method):
            node = self.lower(variable := self.expression(result))
            for name in ("chosen", *OUTCOMES):
                if ("trial", name) in leaves_of(self.nodes)[node]:
                    raise InputError(
                        f"It uses trial.{name}, which is not known before the choice. "
                        "Keep what it needs from the last trial as a state, in update."
                    )
        return variable


def trace_rules(rules: Sequence[Rule], parameters: Sequence[str]) -> Program:
    """The program of these rules, run in order."""
    tracer = _RuleTracer()
    p = Lookup("parameter", {name: tracer.symbol("parameter", name) for name in parameters})
    names = (field.name for field in fields(Trial))
    trial = Trial(**{n: tracer.symbol("trial", n, "bool" if n == "chosen" else "float64") for n in names})

    start: dict[str, Any] = {}
    for rule in rules:
        for name, value in tracer.named(rule, "start", p).items():
            if name in start or name == CARRIED:
                raise InputError(f"{type(rule).__name__}.start: the name {name!r} is taken. Pick another.")
            start[name] = value
    before = {name: tracer.symbol("state", name) for name in start}

    after = dict(before)
    for rule in rules:
        after |= tracer.named(rule, "update", p, _State("state", after), trial)
    check_updated(start, {name: x for name, x in after.items() if x is not before.get(name)}, "update")

    scoring = dict(before)
    for rule in rules:
        if (logit := tracer.one_number(rule, "logit", p, _State("state", scoring), trial)) is not None:
            scoring[CARRIED] = logit
    if CARRIED not in scoring:
        raise InputError("No rule of the model has a logit, so nothing says which option is chosen.")

    softmax = probability = tracer.symbol("probability", "")
    for rule in rules:
        if (replaced := tracer.one_number(rule, "respond", p, probability, trial)) is not None:
            probability = replaced

    # Any array inside a rule, as in pt.max([a, b]), is written out, which leaves only single numbers.
    scalars = Scalars()
    value = evaluator(
        tracer.nodes,
        lambda leaf: constant(leaf[1]) if leaf[0] == "constant" else scalars.leaf(*leaf),
        scalars.apply,
    )

    def single(variable: Any) -> int:
        return int(scalars.elements(value(tracer.lower(variable))))

    def named(variables: Mapping[str, Any]) -> Named:
        return tuple((name, single(variable)) for name, variable in variables.items())

    results = (
        named(start),
        named({name: after[name] for name in start}),
        named({name: variable for name, variable in after.items() if name not in start}),
        single(scoring[CARRIED]),
        None if probability is softmax else single(probability),
    )
    return check_all_used(whole_trial(PerOption(tuple(scalars.built.nodes), tuple(parameters), *results)))
