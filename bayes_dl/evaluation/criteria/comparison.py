"""Rank fits of the same trials on every criterion, with paired errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError, count, listing
from bayes_dl.evaluation.criteria.scores import CRITERIA, DOUBTFUL_REFIT, FROM_MAXIMA, Scores
from bayes_dl.inference.record import Problem
from bayes_dl.stats.criteria import error_of_sum
from bayes_dl.stats.importance import normalised

COLUMNS = [
    "task",
    "method",
    "model",
    "criterion",
    "value",
    "se",
    "delta",
    "delta_se",
    "rank",
    "warning",
    "better",
    "mcse",
    "wins",
    "n_participants",
    "bayes_factor",
    "probability",
    "note",
]
NOTES = {
    **dict.fromkeys(
        ["elpd_loo", "elpd_waic"],
        "Not a strict test of prediction: the model still learns from the trial that is left out.",
    ),
    **dict.fromkeys(["g2_baseline", "sse", "rmse", "pvaf"], "No penalty for complexity."),
}
SUMMED = (
    "Summed over each participant's own best fit, because a hierarchical fit has no agreed number of "
    "parameters or observations."
)
FROM_SSE = ("rmse", "pvaf")
# Criteria that approximate a log evidence, and the factor that turns them into one.
AS_LOG_EVIDENCE = {"log_evidence": 1.0, "bic": -0.5, "bic_vs_baseline": 0.5}


def check_comparable(problems: Mapping[str, Problem]) -> None:
    """Refuse fits of different trials or units, naming the difference."""
    (first_label, first), *others = problems.items()
    for label, other in others:
        if found := difference(first, other):
            raise InputError(f"{first_label!r} and {label!r} cannot be compared: {found}.")


def difference(a: Problem, b: Problem) -> str:
    """How their trials differ, in words. Empty if they do not."""
    if a.trials.scale != b.trials.scale:
        return f"their scales differ, {a.trials.scale:g} against {b.trials.scale:g}"
    if set(a.runs) != set(b.runs):
        return f"they are fits of different tasks, {a.task} against {b.task}"
    if only := sorted(set(a.trials.participants) ^ set(b.trials.participants)):
        return f"participants {listing(only)} are in only one of them"
    return next(filter(None, (runs.difference(b.runs[task]) for task, runs in a.runs.items())), "")


def by_participant(scores: Mapping[str, Scores], criterion: str) -> pd.DataFrame:
    """A column per fit that has the criterion, and a row per participant who has it under all of those."""
    columns = {label: s.people[criterion] for label, s in scores.items() if criterion in s.people}
    return pd.DataFrame(columns).dropna(axis=1, how="all").dropna()


def totals_of(scores: Mapping[str, Scores], criterion: str) -> tuple[dict[str, float], pd.DataFrame]:
    """Each fit's total, and the participants' contributions to it, from which its errors follow."""
    units = by_participant(scores, "sse" if criterion in FROM_SSE else criterion)
    totals = units.sum()
    if criterion in FROM_SSE and units.size:
        first = scores[units.columns[0]]
        people = first.people.loc[units.index]
        base = people["baseline_sse"] if criterion == "pvaf" else people["n_probabilities"]
        ratio = totals / base.sum() if base.sum() else totals * np.nan
        # A ratio of sums, linearised.
        units = (units - np.outer(base, ratio)) / base.sum()
        totals, units = (
            (1 - ratio, -units) if criterion == "pvaf" else (np.sqrt(ratio), units / (2 * np.sqrt(ratio)))
        )
    whole = {label: s.totals[criterion] for label, s in scores.items() if criterion in s.totals}
    if whole and units.size and len(units) < (scores[units.columns[0]].people["n_scored"] > 0).sum():
        # A sum that lacks someone cannot be set against a total that includes them.
        return whole, pd.DataFrame()
    return totals.dropna().to_dict() | whole, units


def comparison_table(scores: Mapping[str, Scores]) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for criterion, better in CRITERIA.items():
        totals, units = totals_of(scores, criterion)
        sign = 1 if better == "higher" else -1
        best = max(totals, key=lambda label: sign * totals[label], default="")
        # Each person's RMSE and PVAF follow their SSE; the linearised terms of the totals do not.
        merits = -by_participant(scores, "sse") if criterion in FROM_SSE else sign * units
        wins = _wins(merits.to_numpy()) if units.size else np.empty(0)
        found = []
        for label, fit in scores.items():
            if label not in totals and criterion not in fit.alarms:
                continue
            method, mcse = fit.problem.settings.method, fit.mcse.get(criterion, np.nan)
            row: dict[str, Any] = {
                "task": fit.problem.task,
                "method": method,
                "model": label,
                "criterion": criterion,
                "better": better,
            }
            row["note"] = (
                SUMMED if method == "hierarchical" and criterion in FROM_MAXIMA else NOTES.get(criterion, "")
            )
            warnings = [fit.warning, fit.alarms.get(criterion, "")]
            if label in totals:
                row |= {"value": totals[label], "mcse": mcse, "se": mcse, "n_participants": len(fit.people)}
                row["delta"] = abs(totals[best] - totals[label])
                row["delta_se"] = (
                    0.0 if label == best else np.hypot(mcse, scores[best].mcse.get(criterion, np.nan))
                )
            if label in units and label in totals:
                own = units[label].to_numpy()
                row |= {"wins": wins[units.columns.get_loc(label)], "n_participants": len(units)}
                if criterion != "log_evidence":
                    row["se"] = error_of_sum(own)
                if best in units and label != best:
                    # MDL's simulation error is the same for everyone, so pairing cannot see it.
                    shared = row["delta_se"] if criterion == "mdl" else 0
                    row["delta_se"] = np.hypot(error_of_sum(own - units[best].to_numpy()), shared)
                if left_out := fit.people.index.difference(units.index).tolist():
                    warnings.append(
                        f"Leaves out {count(len(left_out), 'participant')} without a value in every "
                        f"fit: {listing(left_out)}."
                    )
            if label in totals and len(totals) == 1 < len(scores):
                row = {key: value for key, value in row.items() if key not in ("delta", "delta_se", "wins")}
                warnings.append("No other fit has this criterion, so it ranks nothing.")
            found.append(row | {"warning": " ".join(filter(None, warnings))})
        rows += _ranked(found, AS_LOG_EVIDENCE.get(criterion))
    return pd.DataFrame(rows).reindex(columns=COLUMNS).astype({"rank": "Int64", "n_participants": "Int64"})


def _wins(values: Array) -> Array:
    """How many participants (rows) each column is best for. A tie is shared."""
    tied = np.isclose(values, values.max(axis=1, keepdims=True), rtol=1e-9, atol=1e-12)
    return np.asarray((tied / tied.sum(axis=1, keepdims=True)).sum(axis=0))


def _ranked(rows: list[dict[str, Any]], to_evidence: float | None) -> list[dict[str, Any]]:
    ranked = sorted((row for row in rows if "delta" in row), key=lambda row: row["delta"])
    deltas = np.array([row["delta"] for row in ranked])
    for position, row in enumerate(ranked):
        row["rank"] = int((deltas < row["delta"]).sum()) + 1
        if to_evidence:
            # The Bayes factor is the best model's over this one. Models are equally likely a priori.
            row["bayes_factor"] = np.exp(x) if (x := abs(to_evidence) * row["delta"]) < 709 else np.inf
            row["probability"] = normalised(-abs(to_evidence) * deltas)[position]
    return ranked + [row for row in rows if "delta" not in row]


def unpredicted(scores: Mapping[str, Scores]) -> list[str]:
    """Participants whom no model predicts better than chance, once complexity is paid for."""
    gains = {}
    for label, fit in scores.items():
        people, method = fit.people, fit.problem.settings.method
        predicted = (
            -people["aic"] / 2
            if method == "mle"
            else people["log_evidence" if method == "individual" else "elpd_loo"]
        )
        gains[label] = predicted - people["random_loglik"]
    best = pd.DataFrame(gains).max(axis=1)
    return list(best.index[best <= 0])


def sensitivity_table(scores: Mapping[str, Scores]) -> pd.DataFrame:
    """How the log Bayes factors against the best model move when every prior is narrower or wider."""
    known = {label: fit for label, fit in scores.items() if fit.by_prior_width}
    rows = []
    for label, fit in known.items():
        best = max(known, key=lambda name: np.nan_to_num(known[name].by_prior_width[1.0][0], nan=-np.inf))
        for width, (value, error, doubtful) in fit.by_prior_width.items():
            other, other_error, _ = known[best].by_prior_width[width]
            rows.append(
                {
                    **{"task": fit.problem.task, "method": fit.problem.settings.method, "model": label},
                    **{"prior_width": width, "log_evidence": value, "se": error, "against": best},
                    "log_bayes_factor": value - other,
                    "log_bayes_factor_se": 0.0 if label == best else np.hypot(error, other_error),
                    "warning": f"The fit under these priors {DOUBTFUL_REFIT}" if doubtful else "",
                }
            )
    return pd.DataFrame(rows)
