"""From each model's fit to everyone, to the fit of their mixture."""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import natural
from bayes_dl.errors import InputError, count, listing
from bayes_dl.inference.diagnosis import APART_RHAT, NOT_CONVERGED, POPULATION_ESS, POPULATION_RHAT
from bayes_dl.inference.draws import Draws
from bayes_dl.inference.evidence import is_doubtful, is_useless
from bayes_dl.inference.fitting import model_warnings, versions
from bayes_dl.inference.hierarchical import sampling_task
from bayes_dl.inference.hierarchical.moves.particle_gibbs import KEPT
from bayes_dl.inference.mixture import GUESS, MIXTURE
from bayes_dl.inference.mixture.evidence import mixture_evidence
from bayes_dl.inference.mixture.sampler import Component, MixtureDraws, MixtureSampler
from bayes_dl.inference.progress import Report
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.seeds import stream
from bayes_dl.inference.workers import Workers
from bayes_dl.stats.convergence import rhat_and_ess
from bayes_dl.stats.importance import PARETO_K_LIMIT

MOST_MODELS = 6
# Each doubles the run.
EXTENSIONS = 2
DOUBTFUL = (
    "The evidence is imprecise, and may be further off than its error says. If the ranking is close, see "
    "whether another seed gives the same one."
)


@dataclass(frozen=True, eq=False)
class MixtureRecord:
    """The result of fitting a mixture.

    Attributes:
        components: By label, each population's draws, and everyone's parameters as if they followed it.
        shares: (model, chain, draw), in the order of `labels`.
        membership: (model, chain, draw, participant): probabilities, given the rest of the draw.
        scores: For the mixture and each model alone: `log_evidence`, its `mcse`, `elpd` by participant,
            `elpd_mcse`, and a `warning`. What is withheld is NaN.
    """

    labels: Sequence[str]
    components: Mapping[str, FitRecord]
    shares: Array
    membership: Array
    scores: Mapping[str, Mapping[str, Any]]
    warnings: tuple[str, ...]

    @property
    def problem(self) -> Problem:
        """Of the first model. All have the same trials and seed."""
        return next(iter(self.components.values())).problem


def check_labels(labels: Sequence[str]) -> None:
    if not 2 <= len(labels) <= MOST_MODELS:
        raise InputError(
            f"A mixture takes 2 to {MOST_MODELS} models, counting {GUESS!r}, not: {listing(labels)}."
        )
    if MIXTURE in labels:
        raise InputError(f"The tables call the whole {MIXTURE!r}, so give that model another label.")


def solve_mixture(
    alone: Mapping[str, FitRecord], guess: Array, workers: Workers, report: Report, size: int
) -> MixtureRecord:
    """`alone` has hierarchical fits of the same trials, and `guess` is as for `MixtureSampler`.

    `size` is the number of draws per chain.
    """
    labels = [*alone, GUESS] if len(guess) else list(alone)
    problems = {label: record.problem for label, record in alone.items()}
    first = next(iter(problems.values()))
    rng = stream(first.settings.seed, MIXTURE, *labels)
    names = [f"share[{label}]" for label in labels]
    names += [
        f"{label}: {name}" for label, p in problems.items() for name in p.population.labels(p.trials.tasks)
    ]
    with ExitStack() as stack:
        tasks = [
            replace(stack.enter_context(sampling_task(problem, workers, report)), rng=rng)
            for problem in problems.values()
        ]
        components = [Component(task, _draws_of(r)) for task, r in zip(tasks, alone.values(), strict=True)]
        draws, rhat, ess = _converge(MixtureSampler(components, guess, rng, report), size)
        found = mixture_evidence(tasks, guess, draws, rng)

    warnings = [
        f"{label}: {text}" for label, p in problems.items() for text in model_warnings(p.definition, p.trials)
    ]
    if (slow := np.flatnonzero(_is_slow(rhat, ess))).size:
        warnings.append(
            f"{NOT_CONVERGED} The sampler has not settled for {listing(names[i] for i in slow)} "
            f"(R-hat up to {rhat[slow].max():.3f}, "
            f"ESS down to {ess[slow].min():.0f}; wanted {POPULATION_RHAT} and {POPULATION_ESS}). The data "
            "may allow several ways to divide people. Give fit_mixture more draws=, or fewer models."
        )
    scores = {MIXTURE: _scores(found.totals, found.elpd, found.elpd_pareto_k, warnings)}
    for label, record in alone.items():
        elpd, pareto_k = record.people[["elpd_new_participant", "new_participant_pareto_k"]].to_numpy().T
        scores[label] = _scores(record.totals, elpd, pareto_k, record.warnings)
    for row in guess:
        scores[GUESS] = {
            "log_evidence": float(row.sum()),
            "mcse": 0.0,
            "elpd": row.tolist(),
            "elpd_mcse": 0.0,
            "warning": "",
        }
    if rhat.max() > APART_RHAT or _below_its_floor(scores, len(first.trials.participants)):
        scores[MIXTURE] = _withheld(
            "the chains have not found all the ways to divide people", found.elpd, warnings
        )

    people = pd.DataFrame({"warning": ""}, index=pd.Index(first.trials.participants, name="participant"))
    records = {
        label: FitRecord(
            p,
            natural(p.likelihood.parameters, own.eta),
            people,
            own.phi,
            warnings=tuple(warnings),
            versions=versions(),
        )
        for (label, p), own in zip(problems.items(), draws.components, strict=True)
    }
    return MixtureRecord(labels, records, draws.shares, draws.membership, scores, tuple(warnings))


def _draws_of(record: FitRecord) -> Draws:
    assert record.phi is not None
    return Draws(record.phi, record.eta)


def _is_slow(rhat: Array, ess: Array) -> Array:
    return np.asarray((rhat > POPULATION_RHAT) | (ess < POPULATION_ESS))


def _converge(sampler: MixtureSampler, size: int) -> tuple[MixtureDraws, Array, Array]:
    """The draws, with the R-hat and ESS of the shares and then of each population."""

    def diagnose(draws: MixtureDraws) -> tuple[Array, Array]:
        return rhat_and_ess(np.concatenate([draws.shares, *(own.phi for own in draws.components)]))

    sampler.warm_up()
    cycles = math.ceil(size / KEPT)
    draws = sampler.run(cycles, "sampling")
    for extension in range(EXTENSIONS):
        if not _is_slow(*diagnose(draws)).any():
            break
        sampler.learn(draws)
        more = sampler.run(cycles * 2**extension, "extending", every=2**extension)
        draws = MixtureDraws.joined([draws, more], every=2)
    return draws, *diagnose(draws)


def _scores(
    totals: Mapping[str, float], elpd: Array, pareto_k: Array, warnings: Sequence[str]
) -> dict[str, Any]:
    if is_useless(totals):
        return _withheld("it could not be computed reliably", elpd, warnings)
    doubts = list(warnings)
    if is_doubtful(totals):
        doubts.append(DOUBTFUL)
    if high := int((pareto_k > PARETO_K_LIMIT).sum()):
        doubts.append(
            "The score for predicting a new person is too favourable, because the fit leans heavily on "
            f"{count(high, 'participant')} (Pareto k above {PARETO_K_LIMIT}). The evidence is not affected."
        )
    return {
        "log_evidence": totals["log_evidence"],
        "mcse": totals["log_evidence_se"],
        "elpd": elpd.tolist(),
        "elpd_mcse": totals["elpd_new_participant_mcse"],
        "warning": " ".join(doubts),
    }


def _withheld(reason: str, elpd: Array, warnings: Sequence[str]) -> dict[str, Any]:
    return {
        "log_evidence": math.nan,
        "mcse": math.nan,
        "elpd": [math.nan] * len(elpd),
        "elpd_mcse": math.nan,
        "warning": " ".join([*warnings, f"No evidence is given: {reason}."]),
    }


def _below_its_floor(scores: Mapping[str, Mapping[str, Any]], people: int) -> bool:
    """A mixture holds each model alone, with the prior probability that everyone follows it."""
    mixture, models = scores[MIXTURE], len(scores) - 1
    log_everyone = -math.log(math.comb(people + models - 1, people))
    return any(
        own["log_evidence"] + log_everyone - mixture["log_evidence"]
        > 1 + 4 * math.hypot(own["mcse"], mixture["mcse"])
        for own in scores.values()
    )
