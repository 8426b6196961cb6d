"""The costly criteria, which need new fits or many simulations. A fit's record keeps what they find."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.trials import with_rows
from bayes_dl.engine.priors import centre_and_sd
from bayes_dl.engine.program import coded_name
from bayes_dl.errors import InputError
from bayes_dl.evaluation.criteria.criterion import Score
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.evaluation.criteria.volume import Volume, volume
from bayes_dl.evaluation.estimates.robustness import refit_effects
from bayes_dl.inference.fitting import NO_MAXIMA, solve
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.seeds import stream
from bayes_dl.inference.thorough import (
    FUTURE_DOUBTFUL,
    MDL_HEAVY_TAILS,
    MDL_UNDEFINED,
    MDL_UNSETTLED,
    REFIT_DOUBTFUL,
    PriorRefit,
)
from bayes_dl.modelling.parameter import Parameter, prior_of
from bayes_dl.modelling.prior import Prior
from bayes_dl.modelling.runs import Runs
from bayes_dl.paradigms.tasks import get_task
from bayes_dl.stats import criteria
from bayes_dl.stats.estimate import Estimate
from bayes_dl.stats.importance import PARETO_K_LIMIT

EXTRAS = ("mdl", "elpd_future", "sensitivity")
PRIOR_WIDTHS = (0.5, 2.0)
# Past this error in the log volume, which every participant's MDL shares, no MDL is given.
USELESS_VOLUME_ERROR = 0.5


def add_extras(record: FitRecord, extras: Collection[str]) -> FitRecord:
    """Return the record with those of these extras that it lacks and can have."""
    # A refit would lack whatever was added to the graph by hand.
    can_refit = not record.problem.settings.also_observed
    if "mdl" in extras and record.thorough.mdl is None and CRITERIA["mdl"].applies_to(record.problem):
        record = _with_mdl(record)
    if "elpd_future" in extras and record.thorough.elpd_future is None and can_refit:
        record = _with_future(record)
    if "sensitivity" in extras and record.thorough.refits is None and can_refit:
        widths = () if record.method == "mle" else PRIOR_WIDTHS
        record = _keeping(record, refits=tuple(_under_other_priors(record, width) for width in widths))
    return record


def with_known_mdl(record: FitRecord, mdl: Score) -> FitRecord:
    """Give a fit the MDL of the same model's fit by another method, on which MDL does not depend."""
    estimate = Estimate(math.nan, mdl.mcse, mdl.issues)
    if mdl.by_participant is None or mdl.by_participant.isna().all():
        return _keeping(record, mdl=estimate)
    return _keeping_sum(record, "mdl", mdl.by_participant.to_numpy(), estimate)


def _keeping(record: FitRecord, **found: Any) -> FitRecord:
    return replace(record, thorough=replace(record.thorough, **found))


def _keeping_sum(record: FitRecord, name: str, by_participant: Array, estimate: Estimate) -> FitRecord:
    """Keep a criterion that has a value for each participant."""
    record = replace(record, people=record.people.assign(**{name: by_participant}))
    return _keeping(record, **{name: replace(estimate, value=float(np.nansum(by_participant)))})


def evidence_with_doubts(record: FitRecord) -> Estimate:
    """Give a Bayesian fit's log evidence, with one issue if anything casts doubt on it or on the fit."""
    evidence = record.log_evidence
    assert evidence is not None
    is_doubtful = evidence.issues or not record.converged
    return replace(evidence, issues=(REFIT_DOUBTFUL,) if is_doubtful else ())


def _refit(problem: Problem) -> FitRecord:
    # Only the evidence and the estimates are wanted, which the default samplers give fastest.
    sampler = {"individual": "smc", "hierarchical": "marginal"}.get(problem.settings.method)
    settings = replace(problem.settings, sampler=sampler, engine="fused", draws=None, tune=None)
    return solve(replace(problem, settings=settings), maxima=NO_MAXIMA)


@dataclass(frozen=True, eq=False)
class _FirstHalves(Problem):
    """A problem cut to the first half of each run, whose columns stay coded as they are in the whole runs.

    A number is centred on its run's mean. Centred on half a run, it would make this another model.
    """

    whole: Mapping[str, Runs]

    @cached_property
    def runs(self) -> dict[str, Runs]:
        names = {coded_name(slope.column) for slope in self.definition.conditions.slopes}
        found = {}
        for task, half in Problem(self.definition, self.trials, self.settings).runs.items():
            coded = {name: self.whole[task].values[name][:, : half.width] for name in names}
            found[task] = replace(half, values={**half.values, **coded})
        return found


def _first_halves(problem: Problem) -> Problem:
    trials = problem.trials
    frame = trials.to_frame()
    played = trials.paradigm.played_rows(frame).groupby([frame["task"], frame["participant"]])
    is_early = played.cumsum() <= np.maximum(played.transform("sum") // 2, 1)
    return _FirstHalves(
        problem.definition, with_rows(trials, is_early.to_numpy()), problem.settings, problem.runs
    )


def _with_future(record: FitRecord) -> FitRecord:
    """Add ln p(second half of each run | first half): a difference of evidences, or for `mle` held out."""
    half = _refit(_first_halves(record.problem))
    if record.method == "mle":
        _, runs, _ = next(record.by_task())
        whole_runs = record.problem.scorer(runs).loglik(half.draws())[0]
        held_out = whole_runs - half.people["max_loglik"].to_numpy()
        return _keeping_sum(record, "elpd_future", held_out, Estimate(math.nan))
    whole = evidence_with_doubts(record)
    first = evidence_with_doubts(half)
    issues = (FUTURE_DOUBTFUL,) if first.issues else ()
    estimate = Estimate(whole.value - first.value, math.hypot(whole.mcse, first.mcse), issues)
    if record.method == "hierarchical":
        return _keeping(record, elpd_future=estimate)
    gains = record.people["log_evidence"] - half.people.get("log_evidence", np.nan)
    return _keeping_sum(record, "elpd_future", gains.to_numpy(), estimate)


def _under_other_priors(record: FitRecord, width: float) -> PriorRefit:
    """Find the evidence and the effects when every latent prior is so many times as wide."""
    priors = {name: _widened(parameter, width) for name, parameter in record.definition.parameters.items()}
    refit = _refit(replace(record.problem, definition=record.definition.with_priors(priors)))
    return PriorRefit(width, evidence_with_doubts(refit), refit_effects(refit))


def _widened(parameter: Parameter, width: float) -> dict[str, Prior]:
    """The priors of mu and the effects are stretched around their medians, and that of sigma from 0."""
    priors = {name: prior_of(parameter, name) for name in ("mu", "sigma", "effect")}
    return {
        name: prior.widened(width, around=0 if name == "sigma" else centre_and_sd(prior)[0])
        for name, prior in priors.items()
    }


def _volume_of(problem: Problem, lengths: Array) -> Volume | None:
    """Find the model's volume for runs of these lengths, or None where that is undefined."""
    definition = problem.definition
    # The volume is an integral over the ranges, so a parameter without one leaves it undefined.
    if problem.settings.joint or any(parameter.range is None for parameter in definition.parameters.values()):
        return None
    try:
        task = get_task(problem.trials)
    except InputError:
        return None
    if task.open_ended or task.steps_per_trial > 1:
        return None
    return volume(definition, task, lengths, stream(problem.settings.seed, "mdl", definition.name))


def _with_mdl(record: FitRecord) -> FitRecord:
    n_trials = np.maximum(next(iter(record.problem.runs.values())).lengths, 2)
    lengths, which = np.unique(n_trials, return_inverse=True)
    found = _volume_of(record.problem, lengths)
    if found is None:
        return _keeping(record, mdl=Estimate(math.nan, issues=(MDL_UNDEFINED,)))
    errors = found.error[which]
    # Everyone shares the volume, so its errors add.
    mcse = float(errors.sum())
    if errors.mean() > USELESS_VOLUME_ERROR:
        return _keeping(record, mdl=Estimate(math.nan, mcse, (MDL_UNSETTLED,)))
    issues = (MDL_HEAVY_TAILS,) if found.pareto_k[which].max() > PARETO_K_LIMIT else ()
    maxima = record.people["max_loglik"].to_numpy()
    mdl = criteria.mdl(maxima, len(record.definition.parameters), n_trials, found.log_volume[which])
    return _keeping_sum(record, "mdl", mdl, Estimate(math.nan, mcse, issues))
