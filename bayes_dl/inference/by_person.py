"""`mle` and `individual`: each participant alone, with a random stream that only their id decides."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import bind
from bayes_dl.engine.latent import LatentLikelihood, individual_prior, natural
from bayes_dl.inference.batches import BATCH
from bayes_dl.inference.diagnosis import is_slow
from bayes_dl.inference.draws import CHAINS
from bayes_dl.inference.mle import maximise
from bayes_dl.inference.progress import Report
from bayes_dl.inference.record import Problem, Settings
from bayes_dl.inference.seeds import stream
from bayes_dl.inference.smc import Integral, integrate
from bayes_dl.inference.workers import Workers
from bayes_dl.stats.convergence import rhat_and_ess

DRAWS = 2000
# Below this many participants, starting worker processes takes longer than it saves.
WORTH_WORKERS = 24
UNRELIABLE_ERROR = 0.1
FAILED = "failed"

# Parameters (parameter, chain, draw), and the participant's row of figures.
type PersonResult = tuple[Array | None, dict[str, Any]]
type Estimator = Callable[[Definition, Settings, Runs], list[PersonResult]]


def _failed(reason: object) -> PersonResult:
    return None, {"warning": f"{FAILED}: {reason}"}


def maxima(definition: Definition, settings: Settings, runs: Runs) -> list[PersonResult]:
    scorer = bind(definition.program, runs, settings.engine)
    estimates, values = maximise(scorer, list(definition.parameters.values()), len(runs))
    return [
        (estimate[:, None, None], {"max_loglik": value, "warning": ""})
        if np.isfinite(value)
        else _failed("the likelihood is zero or NaN wherever it was tried")
        for estimate, value in zip(estimates.T, values.tolist(), strict=True)
    ]


def integral_of(definition: Definition, settings: Settings, *runs: Runs, draws: int = 0) -> Integral:
    """The evidence of one participant's runs under the individual prior."""
    rng = stream(
        settings.seed, "individual", definition.name, runs[0].participants[0], *(r.lengths[0] for r in runs)
    )
    return integrate(
        LatentLikelihood(definition, runs, settings.engine), individual_prior(definition), draws, rng
    )


def posterior(definition: Definition, settings: Settings, run: Runs) -> PersonResult:
    by_nuts = settings.sampler == "nuts"
    integral = integral_of(definition, settings, run, draws=0 if by_nuts else settings.draws or DRAWS)
    row = {"log_evidence": integral.log_evidence, "log_evidence_se": integral.error, "ess": integral.ess}
    problems = []
    if integral.error > UNRELIABLE_ERROR:
        problems.append(f"evidence is imprecise (error {integral.error:.2f})")
    eta = integral.draws[:, None]
    if by_nuts:
        from bayes_dl.inference.nuts import sample_person

        rng = stream(settings.seed, "nuts", definition.name, run.participants[0])
        draws, tune = settings.draws or DRAWS // CHAINS, settings.tune or 500
        eta, divergent = sample_person(definition, run, settings.engine, draws, tune, rng)
        rhat, ess = rhat_and_ess(eta)
        row |= {"rhat": rhat.max(), "ess": ess.min(), "divergent": divergent}
        if is_slow(rhat, ess).any() or divergent > 0.02:
            problems.append(
                f"not converged (R-hat {rhat.max():.2f}, ESS {ess.min():.0f}, "
                f'{divergent:.0%} divergent); try sampler="smc"'
            )
    return natural(list(definition.parameters.values()), eta), row | {"warning": "; ".join(problems)}


def posteriors(definition: Definition, settings: Settings, runs: Runs) -> list[PersonResult]:
    outcomes = []
    for position in range(len(runs)):
        try:
            outcomes.append(posterior(definition, settings, runs.take([position])))
        except (ArithmeticError, np.linalg.LinAlgError, RuntimeError) as error:
            outcomes.append(_failed(error))
    return outcomes


def each_of(
    estimator: Estimator, definition: Definition, settings: Settings, runs: Runs
) -> list[PersonResult]:
    usable = np.flatnonzero(runs.scorable)
    found = iter(estimator(definition, settings, runs.take(usable)) if usable.size else ())
    reason = (
        "fewer than 2 trials, so none is scored" if runs.layout.unscored_trials else "no trial was played"
    )
    return [next(found) if scorable else _failed(reason) for scorable in runs.scorable]


def each_person(
    estimator: Estimator, problem: Problem, runs: Runs, workers: Workers, report: Report, stage: str
) -> tuple[Array, pd.DataFrame]:
    """theta (parameter, chain, draw, participant) and a row per participant. A failure loses nobody else."""
    settings = problem.settings
    quick = settings.engine == "fused" and settings.sampler != "nuts"
    if quick and len(runs) < WORTH_WORKERS * (3 if estimator is maxima else 1):
        workers = Workers(1, workers.scheduler)
    batches = [runs.take(range(first, min(first + BATCH, len(runs)))) for first in range(0, len(runs), BATCH)]
    done = workers.map(partial(each_of, estimator, problem.definition, settings), batches, report, stage)
    thetas, rows = zip(*(outcome for batch in done for outcome in batch), strict=True)
    shape = next((t.shape for t in thetas if t is not None), (len(problem.definition.parameters), 1, 1))
    theta = np.stack([np.full(shape, np.nan) if t is None else t for t in thetas], axis=-1)
    return theta, pd.DataFrame(list(rows), index=pd.Index(runs.participants, name="participant"))
