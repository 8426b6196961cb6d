"""What a criterion is, what it gives for one fit, and the figures of a fit that criteria are made from."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.errors import Issue
from bayes_dl.evaluation.criteria import baselines, pointwise
from bayes_dl.inference.record import METHODS, FitRecord, Problem
from bayes_dl.modelling.runs import Runs
from bayes_dl.stats import criteria

# The kind of response that is one of several options.
CHOICE = "choice"


class FitFigures:
    """Figures of one fit by participant, each worked out when it is first asked for."""

    def __init__(self, record: FitRecord) -> None:
        self.record = record
        self._runs = list(record.problem.runs.values())

    def _summed_over_tasks(self, figure: Callable[[Runs], Array]) -> pd.Series:
        return pd.Series(sum(figure(runs) for runs in self._runs), self.record.people.index)

    def stored(self, name: str) -> pd.Series:
        """A figure that the fit keeps for each participant. NaN if its method does not measure it."""
        people = self.record.people
        return people[name].astype(float) if name in people else pd.Series(np.nan, people.index)

    @property
    def n_parameters(self) -> int:
        return len(self.record.definition.parameters)

    @cached_property
    def n_trials(self) -> pd.Series:
        return self._summed_over_tasks(lambda runs: runs.n_trials)

    @cached_property
    def n_responses(self) -> pd.Series:
        """The n of BIC, at least 1: the scored responses, and those of a first trial that is never scored."""

        def made(runs: Runs) -> Array:
            given = [runs.played & ~np.isnan(runs.values[name]) for name in runs.layout.responses]
            first = np.sum(given, axis=0)[:, : runs.layout.unscored_trials]
            return np.asarray(runs.scored.sum(axis=1) + first.sum(axis=1))

        return self._summed_over_tasks(made).clip(lower=1)

    @cached_property
    def n_scored(self) -> pd.Series:
        return self._summed_over_tasks(lambda runs: runs.scored.sum(axis=1))

    @cached_property
    def n_probabilities(self) -> pd.Series:
        """How many probabilities the model predicts: one for each option of each scored choice."""
        return self._summed_over_tasks(
            lambda runs: runs.counted.sum(axis=1) * sum(c.options for c in runs.layout.choices.values())
        )

    @cached_property
    def random_loglik(self) -> pd.Series:
        return self._summed_over_tasks(lambda runs: pointwise.random_loglik(self.record.definition, runs))

    @cached_property
    def baseline_loglik(self) -> pd.Series:
        """That of the baseline which learns nothing. It is NaN where times or ratings are scored."""
        if response_kinds(self.record.problem) != {CHOICE}:
            return pd.Series(np.nan, self.record.people.index)
        return self._summed_over_tasks(baselines.bernoulli_loglik)

    @cached_property
    def baseline_sse(self) -> pd.Series:
        return self._summed_over_tasks(baselines.bernoulli_sse)

    @property
    def max_loglik(self) -> pd.Series:
        return self.stored("max_loglik")

    @property
    def aic(self) -> pd.Series:
        return criteria.aic(self.max_loglik, self.n_parameters)

    @property
    def bic(self) -> pd.Series:
        return criteria.bic(self.max_loglik, self.n_parameters, self.n_responses)

    @property
    def g2_baseline(self) -> pd.Series:
        return criteria.g2(self.max_loglik, self.baseline_loglik)

    @property
    def bic_vs_baseline(self) -> pd.Series:
        n_shares = baselines.bernoulli_parameters(self._runs[0].layout)
        return criteria.bic(self.baseline_loglik, n_shares, self.n_responses) - self.bic

    @cached_property
    def sse(self) -> pd.Series:
        return pointwise.squared_errors(self.record)

    @cached_property
    def left_out_trials(self) -> pointwise.LeftOutTrials:
        return pointwise.left_out_trials(self.record)


@dataclass(frozen=True, eq=False)
class Score:
    """One fit's result on one criterion. With no value of either kind it is withheld, and `issues` say why.

    Attributes:
        by_participant: Values that add up to the fit's. NaN for whoever has none.
        total: The fit's value, where that is no sum over participants.
        mcse: The Monte Carlo error of the fit's value.
        out_of: For a criterion that is a function of a ratio of two sums, the terms of the denominator.
    """

    by_participant: pd.Series | None = None
    _: KW_ONLY
    total: float = math.nan
    mcse: float = math.nan
    issues: tuple[Issue, ...] = ()
    out_of: pd.Series | None = None


@dataclass(frozen=True)
class Term:
    """An entry of the report's glossary. `pattern` matches the ways in which the report writes it."""

    title: str
    pattern: str
    meaning: str


@dataclass(frozen=True, kw_only=True)
class Criterion:
    """One way to rank fits of the same trials.

    Attributes:
        name: As in the `criterion` column.
        words: Its name in a sentence or a figure.
        better: Which way is better.
        compute: Gives a fit's score, or None if the fit has none and nothing needs saying.
        glossary: The entry that explains it. Kindred criteria share one.
        question: Completes "It asks how well a model ...". Only a criterion that has one is printed.
        methods_text: Completes "Models were assessed by ...".
        references: The keys of the works that the methods text cites for it.
        note: What the `note` column says of it.
        methods: The methods whose fits have it.
        responses: The kinds of column, of "choice", "time" and "rating", that a fit may score. None for all.
        of_choices: Whether it scores the choices alone, and so sets side by side fits of different responses.
            Such a criterion is given only when that is asked for.
        leads: The methods whose ranking shows it, when an analysis is printed.
        from_maxima: Whether it rests on each person's maximum likelihood, and so is the same by every method.
        penalised: Whether a model pays for its complexity.
        repeats: A criterion that always ranks models as this one does.
        costly: Whether it is given only with `thorough`.
        to_log_evidence: The factor that turns it into a log evidence, if it is or approximates one.
        of_ratio: Turns the ratio of `by_participant` to `out_of`, both summed, into the criterion and the
            derivative of that by the ratio.
        se_is_mcse: Whether `se` is the Monte Carlo error, even where the value is a sum over participants.
        shared_mcse: Whether everyone's value has the same simulation error, which pairing cannot see.
        decimals: How many the report shows.
    """

    name: str
    words: str
    better: Literal["higher", "lower"]
    compute: Callable[[FitFigures], Score | None]
    glossary: Term
    question: str = ""
    methods_text: str = ""
    references: tuple[str, ...] = ()
    note: str = ""
    methods: tuple[str, ...] = METHODS
    responses: tuple[str, ...] | None = None
    of_choices: bool = False
    leads: tuple[str, ...] = ()
    from_maxima: bool = False
    penalised: bool = True
    repeats: str | None = None
    costly: bool = False
    to_log_evidence: float | None = None
    of_ratio: Callable[[pd.Series], tuple[pd.Series, pd.Series | float]] | None = None
    se_is_mcse: bool = False
    shared_mcse: bool = False
    decimals: int = 1

    @property
    def sign(self) -> int:
        """Multiplied by this, higher is better."""
        return 1 if self.better == "higher" else -1

    @property
    def chooses_model(self) -> bool:
        """Whether it has a say of its own in which model is best."""
        return self.penalised and self.repeats is None

    def applies_to(self, problem: Problem) -> bool:
        if problem.settings.method not in self.methods:
            return False
        return self.responses is None or response_kinds(problem) <= set(self.responses)


def responses_noun(problem: Problem) -> str:
    """Give the plural by which a sentence calls what the model scores."""
    return "choices" if response_kinds(problem) == {CHOICE} else "responses"


def response_kinds(problem: Problem) -> set[str]:
    """Give the kinds of the columns that the model scores."""
    layout = problem.layout
    return {column.kind for column in layout.scored.values()}
