"""Everything that a comparison needs from one fit. It is small, so workers send it in place of the draws."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_dl.errors import Issue
from bayes_dl.evaluation.criteria.criterion import FitFigures, Score
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.evaluation.criteria.thorough import evidence_with_doubts
from bayes_dl.evaluation.estimates.robustness import Answer, Question, answers
from bayes_dl.evaluation.table_spec import responses_of, row_issues
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.stats.estimate import Estimate


@dataclass(frozen=True, eq=False)
class Scores:
    """One fit's results on the criteria.

    Attributes:
        criteria: By name, those that the fit has or that were withheld from it.
        issues: The fit's own.
        row_issues: Those that each of its rows repeats.
        random_loglik: Each participant's log-likelihood under random responding.
        n_scored: Each participant's number of scored responses.
        by_prior_width: The log evidence under narrower, the stated and wider priors, if that was asked for.
        effects: What the fit says about each effect.
    """

    problem: Problem
    criteria: Mapping[str, Score]
    issues: tuple[Issue, ...]
    row_issues: tuple[Issue, ...]
    random_loglik: pd.Series
    n_scored: pd.Series
    by_prior_width: Mapping[float, Estimate]
    effects: Mapping[Question, Answer]

    @property
    def method(self) -> str:
        return self.problem.settings.method

    @property
    def responses(self) -> str:
        return responses_of(self.problem)

    @property
    def people(self) -> pd.DataFrame:
        """A column for each criterion that is a sum over participants."""
        columns = {
            name: score.by_participant
            for name, score in self.criteria.items()
            if score.by_participant is not None and score.out_of is None
        }
        return pd.DataFrame(columns, self.n_scored.index).rename_axis("participant")

    @property
    def totals(self) -> dict[str, float]:
        """The criteria that only the whole fit has."""
        return {name: score.total for name, score in self.criteria.items() if not np.isnan(score.total)}

    def issues_of(self, criterion: str) -> tuple[Issue, ...]:
        return self.criteria[criterion].issues if criterion in self.criteria else ()


def score(record: FitRecord, *, of_choices: bool = False) -> Scores:
    """Work out every criterion that applies to a fit, or else those that score its choices alone."""
    figures = FitFigures(record)
    found = {
        name: criterion.compute(figures)
        for name, criterion in CRITERIA.items()
        if criterion.of_choices == of_choices and criterion.applies_to(record.problem)
    }
    return Scores(
        problem=record.problem,
        criteria={name: result for name, result in found.items() if result is not None},
        issues=record.issues,
        row_issues=row_issues(record),
        random_loglik=figures.random_loglik,
        n_scored=figures.n_scored,
        by_prior_width=_by_prior_width(record),
        effects=answers(record),
    )


def _by_prior_width(record: FitRecord) -> dict[float, Estimate]:
    if not record.thorough.refits:
        return {}
    stated = evidence_with_doubts(record)
    if record.method == "hierarchical" and np.isnan(stated.value):
        return {}
    found = {refit.width: refit.log_evidence for refit in record.thorough.refits} | {1.0: stated}
    return dict(sorted(found.items()))
