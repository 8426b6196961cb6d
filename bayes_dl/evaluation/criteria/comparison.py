"""Rank fits of the same trials on every criterion, with paired errors."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_dl.data.trials import runs_of
from bayes_dl.errors import InputError, Issue, Severity, count, listing
from bayes_dl.evaluation.criteria.criterion import Criterion
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.evaluation.criteria.scores import Scores
from bayes_dl.evaluation.table_spec import (
    METHOD,
    MODEL,
    RESPONSES,
    STATUS,
    TASK,
    WARNING,
    Column,
    Failure,
    Levels,
    TableSpec,
    responses_of,
)
from bayes_dl.inference.record import Problem
from bayes_dl.stats.criteria import error_of_sum
from bayes_dl.stats.importance import normalised

SUMMED = (
    "Summed over each participant's own best fit, because a hierarchical fit has no agreed number of "
    "parameters or observations."
)
RANKS_NOTHING = Issue(
    "ranks_nothing", Severity.WARNING, "No other fit has this criterion, so it ranks nothing."
)
# The exponential of anything larger overflows.
LARGEST_LOG = 709


class ErrorKind(StrEnum):
    """What the error of a difference between two fits is over."""

    PARTICIPANTS = "participants"
    MONTE_CARLO = "monte carlo"


def check_comparable(problems: Mapping[str, Problem], *, of_choices: bool = False) -> None:
    """Refuse fits of different trials, units or responses, naming the difference.

    With `of_choices`, they need to have only the choices in common.
    """
    (first_label, first), *others = problems.items()
    for label, other in others:
        if not of_choices and responses_of(first) != responses_of(other):
            raise InputError(
                f"{first_label!r} scores {responses_of(first)}, and {label!r} scores {responses_of(other)}, "
                'so they cannot be ranked together. compare(fits, on="choices") sets them side by side on '
                "how well they predict the choices."
            )
        if found := difference(first, other, of_choices=of_choices):
            raise InputError(f"{first_label!r} and {label!r} cannot be compared: {found}.")


def difference(a: Problem, b: Problem, *, of_choices: bool = False) -> str:
    """Say how the trials of two problems differ. The text is empty if they do not."""
    if a.trials.scale != b.trials.scale:
        return f"their scales differ, {a.trials.scale:g} against {b.trials.scale:g}"
    if set(a.runs) != set(b.runs):
        return f"they are fits of different tasks, {a.task} against {b.task}"
    if only := sorted(set(a.trials.participants) ^ set(b.trials.participants)):
        return f"participants {listing(only)} are in only one of them"
    for task in a.runs:
        first, second = (runs_of(own.trials, task) if of_choices else own.runs[task] for own in (a, b))
        if found := first.difference(second):
            return found
    return ""


def by_participant(scores: Mapping[str, Scores], criterion: str) -> pd.DataFrame:
    """Tabulate a criterion, with a column per fit that has it and a row per person who has it in them all."""
    columns = {
        label: fit.criteria[criterion].by_participant
        for label, fit in scores.items()
        if criterion in fit.criteria and fit.criteria[criterion].by_participant is not None
    }
    return pd.DataFrame(columns).dropna(axis=1, how="all").dropna()


class Ranking:
    """All fits on one criterion.

    Attributes:
        totals: The value of each fit that has one.
        terms: (participant, fit): what each person adds to the totals, from which their errors follow. It
            lacks the fits whose value is no sum over people.
        merits: Likewise, how well each person is fitted. Higher is better.
    """

    def __init__(self, scores: Mapping[str, Scores], criterion: Criterion) -> None:
        self.scores = scores
        self.criterion = criterion
        self.terms = by_participant(scores, criterion.name)
        self.merits = criterion.sign * self.terms
        sums = self._of_ratios() if criterion.of_ratio and self.terms.size else self.terms.sum()
        whole = {
            label: fit.totals[criterion.name] for label, fit in scores.items() if criterion.name in fit.totals
        }
        if whole and self._lacks_someone():
            # A sum that lacks someone cannot be set against a total that includes them.
            self.terms = pd.DataFrame()
            self.totals: dict[str, float] = whole
        else:
            self.totals = sums.dropna().to_dict() | whole

    def _of_ratios(self) -> pd.Series:
        """Return the totals of a function of a ratio of sums, and linearise the terms (the delta method)."""
        out_of = self.scores[self.terms.columns[0]].criteria[self.criterion.name].out_of
        assert out_of is not None and self.criterion.of_ratio is not None
        out_of = out_of.loc[self.terms.index]
        denominator = out_of.sum() or np.nan
        ratios = self.terms.sum() / denominator
        totals, slopes = self.criterion.of_ratio(ratios)
        # Who is fitted better follows from the numerator, and not from the linearised terms.
        self.merits = self.merits * np.sign(slopes)
        self.terms = (self.terms - np.outer(out_of, ratios)) / denominator * slopes
        return totals

    def _lacks_someone(self) -> bool:
        if not self.terms.size:
            return False
        return bool(len(self.terms) < (self.scores[self.terms.columns[0]].n_scored > 0).sum())

    @cached_property
    def best(self) -> str:
        return max(self.totals, key=lambda label: self.criterion.sign * self.totals[label])

    @cached_property
    def deltas(self) -> pd.Series:
        """Each fit's distance from the best, the smallest first. A lone value among rivals ranks nothing."""
        if not self.totals or len(self.totals) == 1 < len(self.scores):
            return pd.Series(dtype=float)
        return (pd.Series(self.totals) - self.totals[self.best]).abs().sort_values(kind="stable")

    @cached_property
    def wins(self) -> pd.Series:
        """For how many participants each fit is the best. A tie is shared."""
        merits = self.merits.to_numpy()
        tied = np.isclose(merits, merits.max(axis=1, keepdims=True), rtol=1e-9, atol=1e-12)
        return pd.Series((tied / tied.sum(axis=1, keepdims=True)).sum(axis=0), self.merits.columns)

    def standings(self) -> Iterator["Standing"]:
        """Yield the ranked fits from the best down, and then any others with a value or an issue."""
        for label in self.deltas.index:
            yield Standing(self, label)
        for label, fit in self.scores.items():
            if label not in self.deltas and (label in self.totals or fit.issues_of(self.criterion.name)):
                yield Standing(self, label)


@dataclass(frozen=True)
class Standing:
    """One fit's place in a ranking: a row of the comparison. What it lacks is NaN."""

    ranking: Ranking
    model: str

    @property
    def fit(self) -> Scores:
        return self.ranking.scores[self.model]

    @property
    def task(self) -> str:
        return self.fit.problem.task

    @property
    def method(self) -> str:
        return self.fit.method

    @property
    def responses(self) -> str:
        """What its value is a score of."""
        choices = self.fit.problem.layout.choices
        return ", ".join(choices) if self.criterion.of_choices else self.fit.responses

    @property
    def criterion(self) -> Criterion:
        return self.ranking.criterion

    @property
    def has_value(self) -> bool:
        return self.model in self.ranking.totals

    @property
    def is_sum(self) -> bool:
        """Whether its value is made of one term for each participant."""
        return self.has_value and self.model in self.ranking.terms

    @property
    def is_ranked(self) -> bool:
        return self.model in self.ranking.deltas

    @property
    def value(self) -> float:
        return self.ranking.totals.get(self.model, math.nan)

    @property
    def mcse(self) -> float:
        return self.fit.criteria[self.criterion.name].mcse if self.has_value else math.nan

    @property
    def se(self) -> float:
        if self.is_sum and not self.criterion.se_is_mcse:
            return error_of_sum(self.ranking.terms[self.model].to_numpy())
        return self.mcse

    @property
    def delta(self) -> float:
        return float(self.ranking.deltas.get(self.model, math.nan))

    @property
    def delta_se_kind(self) -> str:
        if not self.is_ranked:
            return ""
        paired = self.is_sum and self.ranking.best in self.ranking.terms
        return str(ErrorKind.PARTICIPANTS if paired else ErrorKind.MONTE_CARLO)

    @property
    def delta_se(self) -> float:
        if not self.is_ranked:
            return math.nan
        ranking = self.ranking
        if self.model == ranking.best:
            return 0.0
        simulation_error = math.hypot(self.mcse, Standing(ranking, ranking.best).mcse)
        if self.delta_se_kind == ErrorKind.MONTE_CARLO:
            return simulation_error
        paired = error_of_sum((ranking.terms[self.model] - ranking.terms[ranking.best]).to_numpy())
        return math.hypot(paired, simulation_error) if self.criterion.shared_mcse else paired

    @property
    def rank(self) -> float:
        return int((self.ranking.deltas < self.delta).sum()) + 1 if self.is_ranked else math.nan

    @property
    def wins(self) -> float:
        return float(self.ranking.wins[self.model]) if self.is_sum and self.is_ranked else math.nan

    @property
    def n_participants(self) -> float:
        if self.is_sum:
            return len(self.ranking.terms)
        return len(self.fit.n_scored) if self.has_value else math.nan

    @property
    def bayes_factor(self) -> float:
        factor = self.criterion.to_log_evidence
        if factor is None or not self.is_ranked:
            return math.nan
        log_factor = abs(factor) * self.delta
        return math.exp(log_factor) if log_factor < LARGEST_LOG else math.inf

    @property
    def probability(self) -> float:
        factor = self.criterion.to_log_evidence
        if factor is None or not self.is_ranked:
            return math.nan
        deltas = self.ranking.deltas
        return float(normalised(-abs(factor) * deltas.to_numpy())[deltas.index.get_loc(self.model)])

    @property
    def note(self) -> str:
        return SUMMED if self.method == "hierarchical" and self.criterion.from_maxima else self.criterion.note

    @property
    def issues(self) -> list[Issue]:
        found = [*self.fit.row_issues, *self.fit.issues_of(self.criterion.name)]
        if self.is_sum and (
            left_out := self.fit.n_scored.index.difference(self.ranking.terms.index).tolist()
        ):
            text = (
                f"Leaves out {count(len(left_out), 'participant')} without a value in every fit: "
                f"{listing(left_out)}."
            )
            found.append(Issue("participants_left_out", Severity.WARNING, text, tuple(left_out)))
        if self.has_value and not self.is_ranked:
            found.append(RANKS_NOTHING)
        return found


def _failed_criteria(fit: Failure) -> Levels:
    usual = [name for name, c in CRITERIA.items() if c.applies_to(fit.problem) and not c.costly]
    return {"criterion": usual}


COMPARISON = TableSpec(
    "comparison",
    "A row per task, method, model and criterion.",
    (
        TASK,
        METHOD,
        MODEL,
        Column("criterion", "The criterion's name.", lambda row: row.criterion.name),
        Column("value", "The fit's score."),
        Column("se", "Its standard error over participants. For an evidence, its Monte Carlo error."),
        Column("delta", "How much worse than the best it is. Never negative."),
        Column("delta_se", "The error of delta, of the kind that delta_se_kind names."),
        Column("rank", "1 for the best.", dtype="Int64"),
        WARNING,
        Column("better", "Whether higher or lower is better.", lambda row: row.criterion.better),
        Column("mcse", "Monte Carlo error: how far another seed would move the value."),
        Column("wins", "The participants for whom it is the best. Ties are shared."),
        Column("n_participants", "How many participants the value covers.", dtype="Int64"),
        Column("bayes_factor", "The best model over this one. For BIC, the approximation exp(delta / 2)."),
        Column("probability", "The model's posterior probability, if all are equally likely beforehand."),
        Column("note", "How to read this criterion."),
        Column("delta_se_kind", "participants for a standard error that is paired by them, or monte carlo."),
        RESPONSES,
        STATUS,
    ),
    always=True,
    failed_rows=_failed_criteria,
)


def comparison_table(scores: Mapping[str, Scores]) -> pd.DataFrame:
    rankings = (Ranking(scores, criterion) for criterion in CRITERIA.values())
    return COMPARISON.from_rows(row for ranking in rankings for row in ranking.standings())


def unpredicted(scores: Mapping[str, Scores]) -> list[str]:
    """List the participants whom no model predicts better than chance, once complexity is paid for."""
    gains = {}
    for label, fit in scores.items():
        people = fit.people.reindex(columns=["aic", "log_evidence", "elpd_loo"])
        log_scores = {
            "mle": -people["aic"] / 2,
            "individual": people["log_evidence"],
            "hierarchical": people["elpd_loo"],
        }
        gains[label] = log_scores[fit.method] - fit.random_loglik
    best = pd.DataFrame(gains).max(axis=1)
    return list(best.index[best <= 0])


SENSITIVITY = TableSpec(
    "sensitivity",
    "A row per model and width of the priors.",
    (
        TASK,
        METHOD,
        MODEL,
        Column("prior_width", "What every prior's scale was multiplied by."),
        Column("log_evidence", "The log evidence under these priors.", lambda row: row["evidence"].value),
        Column("se", "Its Monte Carlo error.", lambda row: row["evidence"].mcse),
        Column("against", "The model that is best under the stated priors."),
        Column(
            "log_bayes_factor",
            "This model's log evidence less that one's, under priors of the same width.",
            lambda row: row["evidence"].value - row["of_best"].value,
        ),
        Column("log_bayes_factor_se", "Its Monte Carlo error."),
        WARNING,
        RESPONSES,
        STATUS,
    ),
)


def sensitivity_table(scores: Mapping[str, Scores], issues: Sequence[Issue] = ()) -> pd.DataFrame:
    """Show how the log Bayes factors against the best model move when every prior is narrower or wider.

    `issues` are about the comparison as a whole, and go in every row.
    """
    known = {label: fit for label, fit in scores.items() if fit.by_prior_width}
    if not known:
        return SENSITIVITY.empty()
    best = max(known, key=lambda label: np.nan_to_num(known[label].by_prior_width[1.0].value, nan=-np.inf))
    rows = []
    for label, fit in known.items():
        for width, evidence in fit.by_prior_width.items():
            of_best = known[best].by_prior_width[width]
            rows.append(
                {
                    "task": fit.problem.task,
                    "method": fit.method,
                    "model": label,
                    "responses": fit.responses,
                    "prior_width": width,
                    "evidence": evidence,
                    "against": best,
                    "of_best": of_best,
                    "log_bayes_factor_se": 0.0 if label == best else np.hypot(evidence.mcse, of_best.mcse),
                    "issues": (*evidence.issues, *issues),
                }
            )
    return SENSITIVITY.from_rows(rows)
