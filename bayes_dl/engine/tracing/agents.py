"""Run an agent through one trial of symbols, and keep what it did as a program."""

from collections.abc import Callable, Sequence
from typing import Any

from bayes_dl.engine.program import Program
from bayes_dl.engine.tracing.calling import Lookup, State, Tracer, check_all_used, check_states_change
from bayes_dl.errors import InputError
from bayes_dl.modelling.agent import Agent, Trial, number_of_options
from bayes_dl.modelling.response import Categorical, Response, Softmax


class _Trial(Trial):
    """The `modelling.agent.Trial` that takes notes. The arguments of its responses are variables."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._responses: list[Response] = []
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

    def __getattr__(self, name: str) -> Any:
        raise InputError(
            f"A trial has t, choose, observe, diffuse, race, ballistic and rate, but no {name!r}. "
            f"For a column: trial.observe({name!r})."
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
        return results, [response.arguments for response in trial._responses], trial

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
    return check_all_used(Program(tuple(tracer.nodes), tuple(parameters), starts, responses, update, exports))
