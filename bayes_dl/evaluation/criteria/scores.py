"""Everything that a comparison needs from one fit: its criteria by participant, their errors and alarms."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayes_dl.errors import count, listing
from bayes_dl.evaluation.criteria.baselines import bernoulli_sse
from bayes_dl.evaluation.criteria.pointwise import WAIC_VARIANCE_LIMIT, trial_scores
from bayes_dl.evaluation.criteria.thorough import PRIOR_WIDTHS, checked_evidence, evidence_of
from bayes_dl.evaluation.estimates.robustness import Answer, Question, answers
from bayes_dl.evaluation.estimates.summaries import fit_warning, participants_table
from bayes_dl.inference.evidence import LARGE_ERROR, is_doubtful, is_useless
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.stats.importance import PARETO_K_LIMIT

# Each criterion, and which way is better.
CRITERIA = {
    "log_evidence": "higher",
    "elpd_new_participant": "higher",
    "elpd_loo": "higher",
    "elpd_waic": "higher",
    "elpd_future": "higher",
    "bic_vs_baseline": "higher",
    "bic": "lower",
    "aic": "lower",
    "mdl": "lower",
    "g2_baseline": "higher",
    "sse": "lower",
    "rmse": "lower",
    "pvaf": "higher",
}
FROM_MAXIMA = ("aic", "bic", "g2_baseline", "bic_vs_baseline", "mdl")
DOUBTFUL_REFIT = (
    "did not converge, failed for someone, or has an imprecise evidence. Do not rely on this number."
)


@dataclass(frozen=True, eq=False)
class Scores:
    """`people` has the criteria that add up over participants; `totals` those of the whole fit only."""

    problem: Problem
    people: pd.DataFrame
    totals: Mapping[str, float]
    mcse: Mapping[str, float]
    alarms: Mapping[str, str]
    warning: str
    # Prior width -> log evidence, its error, and whether that refit is doubtful.
    by_prior_width: Mapping[float, tuple[float, float, bool]]
    effects: Mapping[Question, Answer] = field(default_factory=dict)


def score(record: FitRecord) -> Scores:
    problem, totals = record.problem, record.totals
    by_trial, mcse = trial_scores(record)
    people = pd.concat([participants_table(record, "").set_index("participant"), by_trial], axis=1)
    people = people.assign(
        **{
            name: record.people[name]
            for name in ("elpd_new_participant", "elpd_future", "mdl")
            if name in record.people
        },
        baseline_sse=sum(map(bernoulli_sse, problem.runs.values())),
        n_probabilities=sum(
            runs.counted.sum(axis=1) * sum(column.options for column in runs.layout.choices.values())
            for runs in problem.runs.values()
        ),
        n_scored=sum(runs.scored.sum(axis=1) for runs in problem.runs.values()),
    )
    mcse |= {name: totals[f"{name}_mcse"] for name in CRITERIA if f"{name}_mcse" in totals}
    whole = {name: totals[name] for name in CRITERIA if name in totals}
    alarms, widths = _alarms(record, people), {}
    if record.method == "individual" or "log_evidence" in totals:
        mcse["log_evidence"] = evidence_of(record)[1]
    if f"log_evidence@{PRIOR_WIDTHS[0]}" in totals:
        widths = {
            w: (totals[f"log_evidence@{w}"], totals[f"log_evidence_se@{w}"], bool(totals[f"doubtful@{w}"]))
            for w in PRIOR_WIDTHS
        }
        widths[1.0] = checked_evidence(record)
    if "log_evidence" in totals and is_useless(totals):
        for name in ("log_evidence", "elpd_new_participant", "elpd_future"):
            if name in whole or name in people:
                alarms[name] = (
                    "Not given: it could not be computed reliably. The ranking by it leaves out this model, "
                    "which may still be the best."
                )
        whole, people, widths = {}, people.assign(elpd_new_participant=np.nan), {}
    widths, effects = dict(sorted(widths.items())), answers(record, PRIOR_WIDTHS)
    return Scores(problem, people, whole, mcse, alarms, fit_warning(record), widths, effects)


def _alarms(record: FitRecord, people: pd.DataFrame) -> dict[str, str]:
    totals, alarms = record.totals, {}
    trial_alarms = {
        "elpd_loo": ("high_pareto_k", f"Pareto k above {PARETO_K_LIMIT}"),
        "elpd_waic": ("high_variance", f"log-likelihood variance above {WAIC_VARIANCE_LIMIT}"),
    }
    for name, (column, fault) in trial_alarms.items():
        if column in people and (faulty := people[people[column] > 0]).size:
            alarms[name] = (
                f"This score is somewhat too favourable, because {faulty[column].sum():.0f} of "
                f"{people['n_scored'].sum():,} choices each sway the estimates ({fault}; participants "
                f"{listing(faulty.index, 4)})."
            )
    if "log_evidence" in totals:
        if (high := record.people.index[record.people["new_participant_pareto_k"] > PARETO_K_LIMIT]).size:
            alarms["elpd_new_participant"] = (
                f"This score is too favourable, because the fit leans heavily on "
                f"{count(len(high), 'participant')} ({listing(high, 4)}; Pareto k above {PARETO_K_LIMIT}). "
                "The ranking by evidence is not affected."
            )
        if is_doubtful(totals):
            alarms["log_evidence"] = (
                f"It is imprecise: another seed could move it by about {totals['log_evidence_se']:.1f}. "
                "That matters only where models are within a few times that of each other."
                if totals["log_evidence_se"] > LARGE_ERROR
                else "It rests on a few of the simulated draws, so it may be further off than its error "
                "says. If the ranking is close, see whether another seed gives the same one."
            )
    if totals.get("elpd_future_doubtful"):
        alarms["elpd_future"] = f"The fit to the first half of each run {DOUBTFUL_REFIT}"
    if also := record.problem.settings.also_observed:
        withheld = (
            f"Not given: this model also explains {listing(also)}, so it cannot be set against models of "
            "the choices alone."
        )
        alarms["log_evidence"] = withheld
        if record.method == "hierarchical":
            alarms["elpd_new_participant"] = withheld
    if record.problem.settings.joint:
        alarms |= dict.fromkeys(
            FROM_MAXIMA[:-1], "Not given: a joint model has no agreed number of parameters."
        )
    if "has_mdl" in totals and "mdl" not in people:
        alarms["mdl"] = (
            "Not given: this model's complexity is found by simulation, and the result does not settle. "
            "Use the evidence."
            if "mdl_mcse" in totals
            else "Not given: it needs one task of a fixed length whose schedule is known, "
            "and parameters that all have a range and can be told apart. Use the evidence."
        )
    elif totals.get("mdl_pareto_k", 0) > PARETO_K_LIMIT:
        alarms["mdl"] = (
            "The simulation may have missed some of this model's complexity, so this score may flatter it."
        )
    return alarms
