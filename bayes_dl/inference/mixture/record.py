"""A mixture and its fit as plain data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, Issue, joined, listing
from bayes_dl.inference.mixture import GUESS, MIXTURE
from bayes_dl.inference.record import FitRecord, Problem, Settings
from bayes_dl.modelling.runs import Runs
from bayes_dl.stats.estimate import Estimate

MOST_MODELS = 6
FEWEST_DRAWS = 100


def check_labels(labels: list[str]) -> None:
    if not 2 <= len(labels) <= MOST_MODELS:
        raise InputError(
            f"A mixture takes 2 to {MOST_MODELS} models, counting {GUESS!r}, not: {listing(labels)}."
        )
    if MIXTURE in labels:
        raise InputError(f"The tables call the whole {MIXTURE!r}, so give that model another label.")


@dataclass(frozen=True, eq=False)
class MixtureProblem:
    """Everything that decides a mixture's result. It names its trials and task as a `Problem` does.

    Attributes:
        components: By label, the problem of fitting each model to everyone. All have the same trials.
        guess: Whether uniform choice is one of the models.
        draws: Draws per chain, or None for the usual number.
    """

    components: Mapping[str, Problem]
    guess: bool
    draws: int | None = None

    def __post_init__(self) -> None:
        scored = {label: list(problem.layout.scored) for label, problem in self.components.items()}
        if len({tuple(columns) for columns in scored.values()}) > 1:
            each = listing(f"{label} scores {joined(columns)}" for label, columns in scored.items())
            raise InputError(f"The models of a mixture must explain the same responses, but {each}.")
        first = next(iter(self.components))
        for label, problem in self.components.items():
            for task, runs in problem.runs.items():
                found = self._first.runs[task].difference(runs)
                if found:
                    raise InputError(f"{first!r} and {label!r} cannot be mixed: {found}.")
        layout = self._first.layout
        if self.guess and layout.scored != layout.choices:
            raise InputError(
                f"{GUESS!r} is uniform choice, which says nothing of response times or ratings. So it cannot "
                "be mixed with models that score them."
            )

    @property
    def labels(self) -> list[str]:
        return [*self.components, GUESS] if self.guess else list(self.components)

    @property
    def _first(self) -> Problem:
        return next(iter(self.components.values()))

    @property
    def trials(self) -> Trials:
        return self._first.trials

    @property
    def task(self) -> str:
        return self._first.task

    @property
    def runs(self) -> dict[str, Runs]:
        return self._first.runs

    @property
    def settings(self) -> Settings:
        """The first model's settings. All the models have the same seed and kind of population."""
        return self._first.settings

    @property
    def guess_loglik(self) -> Array:
        """(1, participant): each person's log-likelihood under `guess`. Without it there is no row."""
        row = self.runs[self.task].chance_loglik
        return np.asarray(row[None] if self.guess else np.empty((0, len(row))))


@dataclass(frozen=True, eq=False)
class ModelScore:
    """How well the mixture, or one of its models alone, explains everyone. What is withheld is NaN.

    Attributes:
        log_evidence: The log marginal likelihood.
        elpd: The total score for predicting each person from the others.
        elpd_by_person: The terms of that total.
        fit_issues: The issues of the fit that these come from.
    """

    log_evidence: Estimate
    elpd: Estimate
    elpd_by_person: Array
    fit_issues: tuple[Issue, ...] = ()

    @property
    def issues(self) -> tuple[Issue, ...]:
        """All that bears on this row of the table."""
        return (*self.fit_issues, *self.log_evidence.issues, *self.elpd.issues)

    def withheld(self, reason: Issue) -> "ModelScore":
        nobody = np.full(len(self.elpd_by_person), np.nan)
        return ModelScore(Estimate(math.nan, issues=(reason,)), Estimate(math.nan), nobody, self.fit_issues)


@dataclass(frozen=True, eq=False)
class MixtureRecord:
    """The result of fitting a mixture.

    Attributes:
        components: By label, each population's draws, and everyone's parameters as if they followed it.
        shares: (model, chain, draw), in the order of `labels`.
        membership: (model, chain, draw, participant): probabilities, given the rest of the draw.
        scores: For the mixture, and then for each model alone.
    """

    problem: MixtureProblem
    components: Mapping[str, FitRecord]
    shares: Array
    membership: Array
    scores: Mapping[str, ModelScore]

    @property
    def labels(self) -> list[str]:
        return self.problem.labels

    @property
    def issues(self) -> tuple[Issue, ...]:
        """What was found about the mixture's own draws."""
        return self.scores[MIXTURE].fit_issues

    @property
    def score_issues(self) -> tuple[Issue, ...]:
        """The issues of every score, the mixture's own among them, each under its model's label."""
        return tuple(
            replace(issue, models=issue.models or (label,))
            for label, score in self.scores.items()
            for issue in score.issues
        )

    @property
    def all_issues(self) -> tuple[Issue, ...]:
        """The issues of every score, and then those of the trials."""
        return (*self.score_issues, *self.problem.trials.issues)

    @property
    def versions(self) -> Mapping[str, str]:
        return next(iter(self.components.values())).versions
