"""Run a model's rules on symbols for one option, and keep what they did as a program."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields
from typing import Any

from bayes_dl.engine.arrays import constant
from bayes_dl.engine.kernel.unroll import Scalars
from bayes_dl.engine.nodes import Named, Node, evaluator, leaves_of
from bayes_dl.engine.per_option import PREVIOUS, PerOption, whole_trial
from bayes_dl.engine.program import Program
from bayes_dl.engine.tracing.calling import Lookup, State, Tracer, check_all_used, check_states_change
from bayes_dl.errors import InputError, unknown
from bayes_dl.modelling.rule import OUTCOMES, Rule, Trial

# The name under which a rule finds the logit that the earlier rules gave. No state may have it.
LOGIT = "logit"
USE_AN_AGENT = "To compare or combine options, write a bayes_dl.Agent, whose states are arrays over them."


class _RuleState(State):
    def __missing__(self, name: str) -> Any:
        if name == LOGIT:
            raise InputError(
                "No earlier rule gives a logit. Rules run in order: put the choice rule last, after a "
                "learning rule that has a logit method."
            )
        return super().__missing__(name)

    def get(self, name: str, default: Any = None) -> Any:
        """A rule may come first or after others, so the logit alone may have a default."""
        return dict.get(self, name, default) if name == LOGIT else self[name]


def _differs_by_option(leaf: Node) -> bool:
    if leaf[0] == "trial":
        return leaf[1] in ("deck", "chosen", "probability")
    return leaf[0] in ("state", "probability")


class _RuleTracer(Tracer):
    """Calls each kind of a rule's methods, with the parameters and the trial that all rules share."""

    def __init__(self, parameters: Sequence[str]) -> None:
        super().__init__()
        self._parameters = {name: self.symbol("parameter", name) for name in parameters}
        dtypes = {field.name: "float64" for field in fields(Trial)} | {"chosen": "bool"}
        self._trial = Trial(**{name: self.symbol("trial", name, dtype) for name, dtype in dtypes.items()})

    @property
    def _p(self) -> Lookup:
        return Lookup("parameter", self._parameters)

    def expression(self, value: Any) -> Any:
        variable = super().expression(value)
        if variable.ndim:
            raise InputError(f"It returns an array, but a rule describes one option. {USE_AN_AGENT}")
        for name, node in self.reductions_of_one:
            if any(map(_differs_by_option, leaves_of(self.nodes)[node])):
                raise InputError(
                    f"It applies {name} to a value of one option, which is all that a rule sees, so the "
                    f"other options would be ignored. {USE_AN_AGENT}"
                )
        return variable

    def start(self, rule: Rule) -> dict[str, Any]:
        return self.trace(rule, "start", lambda method: self.expressions(method(self._p)))

    def update(self, rule: Rule, values: Mapping[str, Any]) -> dict[str, Any]:
        def run(method: Callable[..., Any]) -> dict[str, Any]:
            state = _RuleState(values)
            results = self.expressions(method(self._p, state, self._trial))
            state.check_not_sought(results)
            return results

        return self.trace(rule, "update", run)

    def logit(self, rule: Rule, values: Mapping[str, Any]) -> Any:
        """Return the rule's logit, or None if it has none."""
        return self.trace(
            rule,
            "logit",
            lambda method: self._before_choice(method(self._p, _RuleState(values), self._trial)),
        )

    def respond(self, rule: Rule, probability: Any) -> Any:
        """Return what the rule makes of a probability, or None if it leaves it."""
        return self.trace(
            rule, "respond", lambda method: self._before_choice(method(self._p, probability, self._trial))
        )

    def _before_choice(self, returned: Any) -> Any:
        if returned is None:
            return None
        variable = self.expression(returned)
        leaves = leaves_of(self.nodes)[self.lower(variable)]
        if ("trial", "probability") in leaves:
            raise InputError("It uses trial.probability, which it is there to decide. Only update has that.")
        for name in ("chosen", "choice", *OUTCOMES):
            if ("trial", name) in leaves:
                raise InputError(
                    f"It uses trial.{name}, which is not known before the choice. "
                    "Keep what it needs from the last trial as a state, in update."
                )
        return variable


def _states_named(rule: Rule, attribute: str, states: Collection[str]) -> list[str]:
    """Return the states that one of a rule's attributes lists, which must be among these."""
    given = getattr(rule, attribute)
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        if name not in states:
            raise InputError(f"{type(rule).__name__}.{attribute}: {unknown('state', name, states)}")
    return names


def trace_rules(rules: Sequence[Rule], parameters: Sequence[str]) -> Program:
    """Return the program of these rules, run in order."""
    tracer = _RuleTracer(parameters)

    start: dict[str, Any] = {}
    after_choice: list[str] = []
    common: list[str] = []
    reserved = (LOGIT, PREVIOUS) if any(rule.after_choice for rule in rules) else (LOGIT,)
    for rule in rules:
        own = tracer.start(rule)
        for name in own:
            if name in start or name in reserved:
                raise InputError(f"{type(rule).__name__}.start: the name {name!r} is taken. Pick another.")
        start |= own
        after_choice += _states_named(rule, "after_choice", own)
        common += _states_named(rule, "common", [name for name in own if name not in after_choice])
    before = {name: tracer.symbol("state", name) for name in start}

    returned: dict[str, Any] = {}
    for rule in rules:
        returned |= tracer.update(rule, before | returned)
    check_states_change(dict(tracer.lowered(before)), dict(tracer.lowered(returned)), "update")

    choosing = dict(before)
    for rule in rules:
        logit = tracer.logit(rule, choosing)
        if logit is not None:
            choosing[LOGIT] = logit
    if LOGIT not in choosing:
        raise InputError("No rule of the model has a logit, so nothing says which option is chosen.")

    softmax = tracer.symbol("probability", "")
    probability = softmax
    for rule in rules:
        replaced = tracer.respond(rule, probability)
        if replaced is not None:
            probability = replaced

    # Any array inside a rule, as in pt.max([a, b]), is written out, which leaves only single numbers.
    scalars = Scalars()
    written_out = evaluator(
        tracer.nodes,
        lambda leaf: constant(leaf[1]) if leaf[0] == "constant" else scalars.leaf(*leaf),
        scalars.apply,
    )

    def single(variable: Any) -> int:
        return int(scalars.elements(written_out(tracer.lower(variable))))

    def named(variables: Mapping[str, Any]) -> Named:
        return tuple((name, single(variable)) for name, variable in variables.items())

    starts = named(start)
    update = named({name: returned[name] for name in start})
    exports = named({name: variable for name, variable in returned.items() if name not in start})
    logit_node = single(choosing[LOGIT])
    respond = None if probability is softmax else single(probability)
    nodes = tuple(scalars.built.nodes)
    per_option = PerOption(
        nodes,
        tuple(parameters),
        starts,
        update,
        exports,
        logit_node,
        respond,
        tuple(after_choice),
        tuple(common),
    )
    return check_all_used(whole_trial(per_option))
