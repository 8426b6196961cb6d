"""Run an agent through one trial of symbols, and keep what it did as a program."""

from collections.abc import Sequence
from typing import Any

from bayes_dl.engine.program import Program, Response
from bayes_dl.engine.tracing.calling import Lookup, Tracer, check_all_used, check_updated
from bayes_dl.errors import InputError
from bayes_dl.modelling.agent import Agent, number_of_options


class _Trial:
    """The `modelling.agent.Trial` that takes notes."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._responses = tracer, list[Response]()
        self.t = tracer.symbol("trial", "t")

    def choose(self, column: str, *, logits: Any = None, probabilities: Any = None, lapse: Any = 0.0) -> Any:
        if (logits is None) == (probabilities is None):
            raise InputError(f"Give the choice {column!r} either logits= or probabilities=.")
        if any(response.column == column for response in self._responses):
            raise InputError(f"It chooses {column!r} twice. Each choice in a trial has a column of its own.")
        kind, given = ("probabilities", probabilities) if logits is None else ("logits", logits)
        given, lapse = self._tracer.expression(given), self._tracer.expression(lapse)
        if given.ndim != 1 or lapse.ndim:
            raise InputError(
                f"The choice {column!r} has the wrong shape: its {kind} are a vector with one number per "
                "option, as in logits=[0, z] or probabilities=[1 - p, p] for two. A lapse is one number."
            )
        self._responses.append(Response(str(column), kind, *map(self._tracer.lower, (given, lapse))))
        return self._tracer.symbol("column", str(column), "int64")

    def observe(self, column: str) -> Any:
        return self._tracer.symbol("column", str(column))

    def __getattr__(self, name: str) -> Any:
        raise InputError(
            f"A trial has t, choose and observe, but no {name!r}. For a column: trial.observe({name!r})."
        )


def trace_agent(agent: Agent, parameters: Sequence[str]) -> Program:
    tracer = Tracer()
    tracer.inputs[number_of_options()] = ("trial", "n_options")
    p = Lookup("parameter", {name: tracer.symbol("parameter", name) for name in parameters})
    start, trial = tracer.named(agent, "start", p), _Trial(tracer)
    state = {name: tracer.symbol("state", name, shape=value.type.shape) for name, value in start.items()}
    returned = tracer.named(agent, "step", p, Lookup("state", state), trial)
    check_updated(start, returned, "step")
    if not trial._responses:
        raise InputError(f"{type(agent).__name__}.step never calls trial.choose, so it explains no choice.")
    starts, update = tracer.lowered(start), tracer.lowered({name: returned[name] for name in start})
    exports = tracer.lowered({name: value for name, value in returned.items() if name not in start})
    return check_all_used(
        Program(tuple(tracer.nodes), tuple(parameters), starts, tuple(trial._responses), update, exports)
    )
