"""Try a model on the user's data over its whole range, so that a mistake is reported before any long work."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.kernel.unroll import unroll
from bayes_dl.engine.latent import natural
from bayes_dl.engine.nodes import Node, evaluator
from bayes_dl.engine.operations import on_arrays
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import omitted, trial_columns
from bayes_dl.errors import InputError, listing
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.modelling.response import ROUNDING, Softmax
from bayes_dl.modelling.runs import Runs

# How many sets of parameters are tried for each participant.
POINTS = 32
# A change in a log-likelihood below this share of its size is rounding error.
NO_CHANGE = 1e-9
# The size of the made-up data on which a parameter gets its last chance to matter.
MADE_UP_RUNS = 16
MADE_UP_TRIALS = 500

GUARD_IT = (
    "Look for a logarithm or power of a negative number, or a division by 0. Guard it with pt.switch, or "
    "narrow the parameter's range."
)


def probe(definition: Definition, runs: Runs) -> list[str]:
    """Raise an InputError for any mistake of the model's.

    Returns, in words, the choices that the model holds impossible whatever its parameters.
    """
    _check_rated(definition, runs)
    parameters = list(definition.parameters.values())
    rng = np.random.default_rng(0)
    eta = _latent_points(parameters, len(runs), rng)
    # Far out on the latent scale, a bounded parameter is exactly on its bound.
    bounded = np.array([p.range is not None for p in parameters])[:, None, None]
    on_bounds = natural(parameters, np.where(bounded & (rng.random(eta.shape) < 0.5), 40 * np.sign(eta), eta))
    inside = natural(parameters, eta)

    scorer = definition.scorer(runs)
    for theta in (*inside.swapaxes(0, 1), *on_bounds.swapaxes(0, 1)):
        check_sound(definition, runs, theta, scorer)
    values, slopes = scorer.gradient(inside)
    _check_derivatives(definition, inside, values, slopes)
    _check_logits(definition, runs, inside)
    for name, slope in zip(definition.parameters, slopes, strict=True):
        if not _beyond_rounding(slope, values).any():
            _check_matters(definition, name, runs, rng)

    impossible = []
    for person in np.flatnonzero(np.isinf(values).all(axis=0)).tolist():
        run = runs.take([person])
        never = np.isinf(definition.scorer(run).pointwise(inside[:, :, person])).all(axis=1)
        if never.any():
            step = run.layout.unscored_trials + int(never.argmax()) // len(run.layout.responses)
            impossible.append(f"participant {run.participants[0]} on trial {_trial_number(run, step)}")
    return impossible


def _check_rated(definition: Definition, runs: Runs) -> None:
    for name, column in runs.layout.responses.items():
        if column.kind == "rating" and np.isnan(runs.values[name][runs.played]).all():
            raise InputError(
                f"{definition.name} explains the ratings in {name!r}, and these trials have none. Name their "
                f"column with columns= (--columns {name}=NAME), or fit a model of the choices alone."
            )


def _latent_points(parameters: Sequence[Parameter], people: int, rng: np.random.Generator) -> Array:
    """Return eta (parameter, point, participant), spread wider than the default prior."""
    return rng.normal(0, 1.5, (len(parameters), POINTS, people)).clip(-4, 4)


def _check_derivatives(definition: Definition, theta: Array, values: Array, slopes: Array) -> None:
    broken = np.argwhere(~np.isfinite(slopes) & np.isfinite(values))
    if broken.size:
        row, point, person = broken[0]
        raise InputError(
            f"{definition.name}: the derivative by {list(definition.parameters)[row]!r} is not finite at "
            f"{_describe_point(definition, theta[:, point, person])}. Look for a square root or logarithm "
            "of a value that can be 0, and guard its argument with pt.switch."
        )


def _check_logits(definition: Definition, runs: Runs, theta: Array) -> None:
    """Refuse logits that depend on the parameters and yet are probabilities on every trial but the first.

    It follows the trials in NumPy, since trial 2 clears a sound model sooner than a kernel would compile.
    """
    trial = unroll(definition.program, runs.layout, False)
    columns = trial_columns(definition.program, runs)
    leaves: dict[Node, Array] = {("parameter", name): theta[row] for row, name in enumerate(trial.parameters)}

    def leaf(node: Node) -> Array:
        return np.broadcast_to(node[1] if node[0] == "constant" else leaves[node], theta.shape[1:])

    suspects = [column for column, response in trial.responses.items() if isinstance(response, Softmax)]
    depend_on_parameters = set()
    value = evaluator(trial.nodes, leaf, on_arrays)
    states = [value(start) for start, _ in trial.states]
    for step in range(runs.width):
        leaves |= {("column", name): column[:, step] for name, column in columns.items()}
        leaves |= {("state", position): state for position, state in enumerate(states)}
        value = evaluator(trial.nodes, leaf, on_arrays)
        if step:
            logits = {column: np.array([value(i) for i in trial.arguments_of(column)]) for column in suspects}
            suspects = [column for column in suspects if _are_probabilities(logits[column])]
            depend_on_parameters |= {column for column in suspects if np.ptp(logits[column], axis=1).any()}
        if not suspects:
            return
        states = [value(update) for _, update in trial.states]
    for column in suspects:
        if column in depend_on_parameters:
            raise InputError(f"{definition.name}: {Softmax.given_probabilities(column)}")


def _are_probabilities(values: Array) -> bool:
    return bool((values >= -ROUNDING).all() and (np.abs(values.sum(axis=0) - 1) < ROUNDING).all())


def _beyond_rounding(change: Array, loglik: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.abs(change) > NO_CHANGE * (1 + np.abs(loglik)))


def _check_matters(definition: Definition, name: str, runs: Runs, rng: np.random.Generator) -> None:
    """Refuse a parameter that changes no probability, on these data or on any.

    One that only these data leave idle, as a task without losses leaves loss aversion, is no fault of the
    model. Nor is one that is idle because the user has fixed another, so here all parameters are free.
    """
    program = definition.unfixed
    parameters = [definition.declared[each] for each in program.parameters]
    row = program.parameters.index(name)
    for data in (_made_up_runs(program, runs, rng), runs):
        scorer = FusedScorer.of(program, data)
        theta = natural(parameters, _latent_points(parameters, len(data), rng))
        for point in range(POINTS):
            moved = theta[:, point].copy()
            moved[row] = theta[row, point - 1]
            before = scorer.pointwise(theta[:, point])
            with np.errstate(invalid="ignore"):
                change = scorer.pointwise(moved) - before
            if _beyond_rounding(change, before).any():
                return
    raise InputError(
        f"{definition.name}: the parameter {name!r} has no effect on choices, on these trials or on random "
        "ones, so it cannot be estimated. It may cancel out, as a number does that is added to every logit, "
        "or be multiplied by something that stays 0. Mend its equation, or remove it."
    )


def _made_up_runs(program: Program, runs: Runs, rng: np.random.Generator) -> Runs:
    """Return runs in which each column takes any value at random, also ones that the model names."""
    shape = (MADE_UP_RUNS, MADE_UP_TRIALS)
    steps = np.broadcast_to(np.arange(MADE_UP_TRIALS), shape)
    named = [node[1] for node in program.nodes if node[0] == "constant" and np.isfinite(node[1])]
    values: dict[str, Array] = {}
    for name, column in runs.layout.columns:
        if column.options:
            values[name] = rng.integers(column.options, size=shape).astype(float)
            continue
        if name in runs.layout.scored:
            values[name] = rng.choice(runs.values[name].ravel(), shape)
            continue
        any_size = rng.normal(size=shape) * 10.0 ** rng.integers(-1, 3, size=shape)
        sources = [rng.choice(runs.values[name].ravel(), shape), rng.choice([0.0, *named], shape), any_size]
        # A negative amount makes some models NaN for good, so half of the runs have none.
        mixed = np.choose(rng.integers(len(sources), size=shape), sources)
        values[name] = np.where(np.arange(MADE_UP_RUNS)[:, None] % 2, mixed, np.abs(mixed))
    values |= {name: rng.normal(size=shape) for name in program.coded_columns}
    values["block"] = steps // 50
    values["afresh"] = np.zeros(shape)
    return Runs(("",) * MADE_UP_RUNS, runs.layout, values, steps)


def check_sound(definition: Definition, runs: Runs, theta: Array, scorer: FusedScorer) -> None:
    """Raise the first mistake or NaN that the model makes at theta (parameter, participant)."""
    broken = np.isnan(scorer.loglik(theta)) | (scorer.mistakes(theta) & runs.played.T).any(axis=(0, 1))
    if broken.any():
        person = int(broken.argmax())
        raise InputError(explain(definition, runs.take([person]), theta[:, person]))


def _describe_point(definition: Definition, theta: Array) -> str:
    values = zip(definition.parameters, theta, strict=True)
    return ", ".join(f"{name} = {value:.4g}" for name, value in values)


def _trial_number(run: Runs, step: int) -> int:
    return int(run.trial_index[0, step]) + 1


class _Fault(NamedTuple):
    """Something that goes wrong in a run. `order` puts causes before their effects within one step."""

    step: int
    order: int
    what: str
    advice: str


def _faults(definition: Definition, run: Runs, theta: Array) -> list[_Fault]:
    """Return the first occurrence of each thing that goes wrong in one participant's run."""
    scorer = definition.scorer(run)
    trace = scorer.trace(theta[:, None])
    states: Mapping[str, int] = dict(definition.program.start)
    faults = []

    def note(broken: Array, order: int, what: str, advice: str = GUARD_IT, lag: int = 0) -> None:
        steps = broken.reshape(-1, run.width).any(axis=0) & run.played[0]
        if steps.any():
            faults.append(_Fault(int(steps.argmax()) - lag, order, what, advice))

    for made, (_, message) in zip(scorer.mistakes(theta[:, None]), scorer.trial.mistakes, strict=True):
        note(made, 0, f"{message} That happens", advice="")
    densities = scorer.pointwise(theta[:, None]).reshape(-1, len(trace.responses)).T
    unscored = [(run.layout.unscored_trials, 0)]
    for (name, response), density in zip(trace.responses.items(), densities, strict=True):
        rows = [np.pad(density, unscored), *(x.reshape(-1, run.width) for x in response.arguments)]
        note(np.isnan(np.vstack(rows)), 1, f"a probability of {name!r} is NaN or infinite")
    for name, values in trace.values.items():
        what = f"{name!r} is NaN or infinite"
        if name in states:
            # The trace holds a state on the trial after the one that made it.
            note(~np.isfinite(values), 3, what, lag=1)
        else:
            note(~np.isfinite(values[..., 0]) & ~omitted(run.layout, run.values).ravel(), 2, what)
    return faults


def explain(definition: Definition, run: Runs, theta: Array) -> str:
    """Name the first thing that goes wrong in one participant's run."""
    fault = min(_faults(definition, run, theta), key=lambda fault: (fault.step, fault.order))
    when = "from the start"
    if fault.step >= 0:
        names = [name for name, _ in run.layout.columns if name != "block"]
        cells = listing(f"{name} {run.values[name][0, fault.step]:g}" for name in names)
        when = f"on trial {_trial_number(run, fault.step)} ({cells})"
    who = f"participant {run.participants[0]}" if run.participants[0] else "a simulated participant"
    point = _describe_point(definition, theta)
    return f"{definition.name}: {fault.what} for {who} {when}, at {point}. {fault.advice}".strip()
