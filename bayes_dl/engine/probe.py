"""Try a model on the user's data over its whole range, so that a mistake is reported before any long work."""

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.latent import natural
from bayes_dl.errors import InputError, listing

POINTS = 32


def probe(definition: Definition, runs: Runs) -> list[str]:
    """Returns, in words, the choices that the model holds impossible whatever its parameters."""
    parameters = list(definition.parameters.values())
    rng = np.random.default_rng(0)
    eta = rng.normal(0, 1.5, (len(parameters), POINTS, len(runs))).clip(-4, 4)
    # Far out on the latent scale, a bounded parameter is exactly on its bound.
    bounded = np.array([p.range is not None for p in parameters])[:, None, None]
    edges = np.where(bounded & (rng.random(eta.shape) < 0.5), 40 * np.sign(eta), eta)
    scorer, inside = definition.scorer(runs), natural(parameters, eta)
    for theta in (*inside.swapaxes(0, 1), *natural(parameters, edges).swapaxes(0, 1)):
        check_sound(definition, runs, theta, scorer)
    values, slopes = scorer.gradient(inside)
    if (bad := np.argwhere(~np.isfinite(slopes) & np.isfinite(values))).size:
        raise InputError(
            f"{definition.name}: the derivative by {list(definition.parameters)[bad[0, 0]]!r} "
            f"is not finite at {_point(definition, inside[:, *bad[0, 1:]])}. Look for a square root or "
            "logarithm of a value that can be 0, and guard its argument with pt.switch."
        )
    impossible = []
    for i in np.flatnonzero(np.isinf(values).all(axis=0)).tolist():
        run = runs.take([i])
        if (never := np.isinf(definition.scorer(run).pointwise(inside[:, :, i])).all(axis=1)).any():
            trial = run.layout.unscored_trials + int(never.argmax()) // len(run.layout.choices)
            impossible.append(f"participant {run.participants[0]} on trial {_trial_number(run, trial)}")
    return impossible


def check_sound(definition: Definition, runs: Runs, theta: Array, scorer: FusedScorer) -> None:
    """Raise the first mistake or NaN that the model makes, at theta (parameter, participant)."""
    broken = np.isnan(scorer.loglik(theta)) | (scorer.mistakes(theta) & runs.played.T).any(axis=(0, 1))
    if broken.any():
        raise InputError(explain(definition, runs.take([int(broken.argmax())]), theta[:, broken.argmax()]))


def _point(definition: Definition, theta: Array) -> str:
    return ", ".join(
        f"{name} = {value:.4g}" for name, value in zip(definition.parameters, theta, strict=True)
    )


def _trial_number(run: Runs, step: int) -> int:
    return int(run.trial_index[0, step]) + 1


def explain(definition: Definition, run: Runs, theta: Array) -> str:
    """Name the first thing that goes wrong in one participant's run."""
    scorer, played = definition.scorer(run), run.played[0]
    trace, states = scorer.trace(theta[:, None]), dict(definition.program.start)
    not_finite = (
        "{} is NaN or infinite",
        "Look for a logarithm or power of a negative number, or a division by 0. Guard it with pt.switch, "
        "or narrow the parameter's range.",
    )
    # (step, rank within it, what is wrong, advice). The trace holds a state a trial after it was made.
    found: list[tuple[int, int, str, str]] = []

    def note(broken: Array, lag: int, rank: int, what: str, advice: str) -> None:
        if (steps := broken.reshape(-1, run.width).any(axis=0) & played).any():
            found.append((int(steps.argmax()) - lag, rank, what, advice))

    for made, (_, message) in zip(scorer.mistakes(theta[:, None]), scorer.trial.mistakes, strict=True):
        note(made, 0, 0, f"{message} That happens", "")
    for name, values in trace.log_probability.items():
        note(np.isnan(values), 0, 1, not_finite[0].format(f"a probability of {name!r}"), not_finite[1])
    for name, values in trace.values.items():
        note(
            ~np.isfinite(values),
            name in states,
            2 + (name in states),
            not_finite[0].format(repr(name)),
            not_finite[1],
        )
    step, _, what, advice = min(found, key=lambda fault: fault[:2])
    columns = listing(
        f"{name} {run.values[name][0, step]:g}" for name, _ in run.layout.columns if name != "block"
    )
    when = "from the start" if step < 0 else f"on trial {_trial_number(run, step)} ({columns})"
    who = f"participant {run.participants[0]}" if run.participants[0] else "a simulated participant"
    return f"{definition.name}: {what} for {who} {when}, at {_point(definition, theta)}. {advice}".strip()
