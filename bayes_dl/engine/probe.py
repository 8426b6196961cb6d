"""Try a model on the user's data over its whole range, so that a NaN is reported before any long work."""

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import bind
from bayes_dl.engine.latent import natural
from bayes_dl.errors import InputError

POINTS = 32


def probe(definition: Definition, runs: Runs, engine: str) -> None:
    parameters = list(definition.parameters.values())
    rng = np.random.default_rng(0)
    eta = rng.normal(0, 1.5, (len(parameters), POINTS, len(runs))).clip(-4, 4)
    # Far out on the latent scale, a bounded parameter is exactly on its bound.
    bounded = np.array([p.range is not None for p in parameters])[:, None, None]
    edges = np.where(bounded & (rng.random(eta.shape) < 0.5), 40 * np.sign(eta), eta)
    scorer, inside = bind(definition.program, runs, engine), natural(parameters, eta)
    for theta in (inside, natural(parameters, edges)):
        if (bad := np.argwhere(np.isnan(scorer.loglik(theta)))).size:
            raise InputError(explain_nan(definition, runs.take(bad[0, 1:]), theta[:, *bad[0]], engine))
    values, slopes = scorer.gradient(inside)
    if (bad := np.argwhere(~np.isfinite(slopes) & np.isfinite(values))).size:
        raise InputError(
            f"{definition.name}: the derivative by {list(definition.parameters)[bad[0, 0]]!r} "
            "is not finite at "
            f"{_point(definition, inside[:, *bad[0, 1:]])}. Look for a square root or logarithm of a value "
            "that can be 0, and guard its argument with pt.switch."
        )


def _point(definition: Definition, theta: Array) -> str:
    return ", ".join(
        f"{name} = {value:.4g}" for name, value in zip(definition.parameters, theta, strict=True)
    )


def explain_nan(definition: Definition, run: Runs, theta: Array, engine: str) -> str:
    """Name the first value that is not finite in one participant's run."""
    trace = bind(definition.program, run, engine).trace(theta[:, None])
    states = dict(definition.program.start)
    # Within a trial come exports, then states (which the trace holds a trial late), then the logit.
    firsts = [
        (int(broken.argmax()) - (name in states), name in states, repr(name))
        for name, values in trace.values.items()
        if (broken := ~np.isfinite(values).all(axis=(0, 2))).any()
    ]
    step = int(np.isnan(trace.log_probability).any(axis=(0, 2)).argmax())
    step, _, name = min([*firsts, (step, 2, "the logit")])
    when = (
        "from the start"
        if step < 0
        else f"on trial {step + 1} (gain {run.gain[0, step]:g}, loss {run.loss[0, step]:g})"
    )
    return (
        f"{definition.name}: {name} is NaN or infinite for participant {run.participants[0]} {when}, at "
        f"{_point(definition, theta)}. Look for a logarithm or power of a negative number, "
        "or a division by 0. "
        "Guard it with pt.switch, or narrow the parameter's range."
    )
