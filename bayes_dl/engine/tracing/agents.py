"""Run an agent through one trial of symbols, and keep what it did as a program."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from bayes_dl.engine.program import SCORE_IF, VALID, Program
from bayes_dl.engine.tracing.calling import Lookup, State, Tracer, check_all_used, check_states_change
from bayes_dl.errors import InputError
from bayes_dl.modelling.agent import Agent, Trial, number_of_options
from bayes_dl.modelling.response import Categorical, Response, Softmax


class _Trial(Trial):
    """The `modelling.agent.Trial` that takes notes. The arguments of its responses are variables."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._responses: list[Response] = []
        self._required: list[Any] = []
        self._scored_if: list[Any] = []
        self.t = tracer.symbol("trial", "t")

    def _respond(self, kind: type[Response], columns: Sequence[str], *arguments: Any) -> Any:
        for column in columns:
            if any(column in response.columns for response in self._responses):
                raise InputError(
                    f"It chooses {column!r} twice. Each choice in a trial has a column of its own."
                )
        self._responses.append(kind(tuple(map(str, columns)), tuple(map(self._tracer.expression, arguments))))
        return self._tracer.symbol("column", str(columns[0]), "int64")

    def choose(self, column: str, *, logits: Any = None, probabilities: Any = None, lapse: Any = 0.0) -> Any:
        if (logits is None) == (probabilities is None):
            raise InputError(f"Give the choice {column!r} either logits= or probabilities=.")
        kind = Categorical if logits is None else Softmax
        by_option = self._tracer.expression(probabilities if logits is None else logits)
        lapse = self._tracer.expression(lapse)
        if by_option.ndim != 1 or lapse.ndim:
            raise InputError(
                f"The choice {column!r} has the wrong shape: its {kind.argument_names[0]} are a vector with "
                "one number per option, as in logits=[0, z] or probabilities=[1 - p, p] for two. A lapse is "
                "one number."
            )
        if kind is Softmax and self._tracer.nodes[self._tracer.lower(by_option)][0] == "softmax":
            raise InputError(Softmax.given_probabilities(column))
        return self._respond(kind, [column], by_option, lapse)

    def observe(self, column: str) -> Any:
        return self._tracer.symbol("column", str(column))

    def require(self, condition: Any) -> None:
        self._required.append(self._condition(condition, "require"))

    def score_if(self, condition: Any) -> None:
        self._scored_if.append(self._condition(condition, "score_if"))

    def _condition(self, condition: Any, method: str) -> Any:
        variable = self._tracer.expression(condition)
        if variable.ndim or variable.dtype != "bool":
            raise InputError(
                f"trial.{method} takes one comparison, such as x > 0. For an array, write (x > 0).all()."
            )
        return variable

    def __getattr__(self, name: str) -> Any:
        raise InputError(
            "A trial has t, choose, observe, diffuse, race, ballistic, rate, require and score_if, but no "
            f"{name!r}. For a column: trial.observe({name!r})."
        )


def trace_agent(agent: Agent, parameters: Sequence[str]) -> Program:
    """Return the program of an agent whose parameters have these names."""
    tracer = Tracer()
    tracer.inputs[number_of_options()] = ("trial", "n_options")
    p = {name: tracer.symbol("parameter", name) for name in parameters}
    start = tracer.trace(agent, "start", lambda method: tracer.expressions(method(Lookup("parameter", p))))
    before = {name: tracer.symbol("state", name, shape=value.type.shape) for name, value in start.items()}

    def take_step(method: Callable[..., Any]) -> tuple[dict[str, Any], list[Any], _Trial]:
        state = State(before)
        trial = _Trial(tracer)
        returned = method(Lookup("parameter", p), state, trial)
        # An agent that learns nothing has nothing to return.
        results = {} if returned is None and not before else tracer.expressions(returned)
        state.check_not_sought(results)
        arguments = [response.arguments for response in trial._responses]
        return results, [*arguments, trial._required, trial._scored_if], trial

    results, _, trial = tracer.trace(agent, "step", take_step)
    if not trial._responses:
        raise InputError(
            f"{type(agent).__name__}.step never calls trial.choose or its kin, so it explains nothing."
        )
    check_states_change(dict(tracer.lowered(before)), dict(tracer.lowered(results)), "step")
    starts = tracer.lowered(start)
    responses = tuple(response.map(tracer.lower) for response in trial._responses)
    update = tracer.lowered({name: results[name] for name in start})
    exports = tracer.lowered({name: value for name, value in results.items() if name not in start})
    program = Program(tuple(tracer.nodes), tuple(parameters), starts, responses, update, exports)
    if trial._required:
        program = _requiring(program, tracer, _all_of(trial._required, tracer))
    if trial._scored_if:
        program = _scoring_if(program, tracer, _all_of(trial._scored_if, tracer))
    return check_all_used(program)


def _all_of(conditions: Sequence[Any], tracer: Tracer) -> int:
    return reduce(lambda a, b: tracer.do("mul", a, b), map(tracer.lower, conditions))


def _requiring(program: Program, tracer: Tracer, condition: int) -> Program:
    """Add the state VALID. Once that is 0 the other states stand still, so no NaN reaches a later trial."""
    valid = tracer.do("mul", tracer.node("state", VALID), condition)
    update = [
        (name, tracer.do("switch", valid, node, tracer.node("state", name))) for name, node in program.update
    ]
    start = (*program.start, (VALID, tracer.number(1)))
    return replace(program, nodes=tuple(tracer.nodes), start=start, update=(*update, (VALID, valid)))


def _scoring_if(program: Program, tracer: Tracer, condition: int) -> Program:
    """Add the export SCORE_IF."""
    program = replace(program, nodes=tuple(tracer.nodes), exports=(*program.exports, (SCORE_IF, condition)))
    for kind, name in sorted(program.leaves[condition]):
        if kind in ("parameter", "state"):
            raise InputError(
                f"The condition of trial.score_if depends on the {kind} {name!r}. Which trials are scored "
                "must follow from the columns and trial.t alone."
            )
    return program
