"""Which model describes the most people best, when each person is judged alone."""

from dataclasses import dataclass

import pandas as pd

from bayes_dl.display.rows import like, ranked, split
from bayes_dl.plots.assignment import basis, model_weights, under_true_method
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.scope import Scope


@dataclass(frozen=True)
class PeopleVerdict:
    """The count of each person's best model on one task, in one group.

    Attributes:
        criterion: What each person is judged by.
        commonest: The models that are best for the most people. There are several if they tie.
        overall_winner: The model that the answer ranks first, and `overall_criterion` what it ranks by.
    """

    scope: Scope
    criterion: str
    commonest: tuple[str, ...]
    n_best: int
    n_participants: int
    overall_winner: str
    overall_criterion: str

    @property
    def differs_from_answer(self) -> bool:
        return self.overall_winner not in self.commonest


def assigned_by(study: Study) -> list[pd.DataFrame]:
    """For each group and task with models to choose from, return the rows that people are best judged by.

    Only an individual fit gives a person an evidence of their own. Any other leaves their BIC.
    """
    parts = []
    for rows in split(study["participants"], "group", "task"):
        usable = [
            part for part in split(under_true_method(rows), "method") if model_weights(part).shape[1] > 1
        ]
        if usable:
            parts.append(max(usable, key=lambda part: basis(part) == "log_evidence"))
    return parts


def people_verdicts(study: Study) -> list[PeopleVerdict]:
    """Give a verdict for each group and task on which people can be assigned to models."""
    verdicts = []
    for rows in assigned_by(study):
        first = rows.iloc[0]
        counts = model_weights(rows).idxmax(axis=1).value_counts()
        for comparison in study.comparisons:
            if like(comparison, first, "task").empty:
                continue
            winner = ranked(comparison).iloc[0]
            verdict = PeopleVerdict(
                scope=Scope.of(first),
                criterion=basis(rows),
                commonest=tuple(counts.index[counts == counts.max()]),
                n_best=int(counts.max()),
                n_participants=int(counts.sum()),
                overall_winner=winner["model"],
                overall_criterion=winner["criterion"],
            )
            verdicts.append(verdict)
    return verdicts
