"""Which model fits, how sure that is, and whether the criteria agree on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

import pandas as pd
from scipy import special

from bayes_dl.display.rows import (
    failed,
    has_monte_carlo_error,
    like,
    method_behind,
    of_all_trials,
    ranked,
    split,
    warned,
)
from bayes_dl.evaluation.criteria.families import DECIDED
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.plots.assignment import LEAST_FACTOR
from bayes_dl.report.study import Study, once_per_study
from bayes_dl.report.verdicts.scope import Scope

# A model misses the behaviour if so many shares would fall outside their intervals this rarely by chance:
# from 5 of 20. Shares are not independent, so this is a rough guide, and set strictly.
MISFIT_LEVEL = 0.01


class Grade(StrEnum):
    """The strength of a Bayes factor, after Jeffreys (1961)."""

    DECISIVE = auto()
    STRONG = auto()
    MODERATE = auto()


LEAST_FOR_GRADE = {Grade.DECISIVE: 100, Grade.STRONG: 10, Grade.MODERATE: LEAST_FACTOR}


def grade_of(bayes_factor: float) -> Grade | None:
    """Grade a Bayes factor. One that is missing, or too small to mention, has no grade."""
    return next((grade for grade, least in LEAST_FOR_GRADE.items() if bayes_factor >= least), None)


@dataclass(frozen=True)
class Standing:
    """Which model is first in some respect, and which others the data do or do not put behind it."""

    winner: str
    close_rivals: tuple[str, ...]
    beaten: tuple[str, ...]

    @property
    def is_contested(self) -> bool:
        """Whether any other model took part."""
        return bool(self.close_rivals or self.beaten)


class Gap(NamedTuple):
    """How far a rival is behind the first model.

    Attributes:
        monte_carlo: Whether `error` is that of the computation, and not a standard error over people.
        within_error: Whether the 95% interval of `delta` reaches zero.
        bayes_factor: That of the first model over this one. NaN if the criterion gives none.
    """

    model: str
    delta: float
    error: float
    monte_carlo: bool
    within_error: bool
    bayes_factor: float


@dataclass(frozen=True)
class Ranking(Standing):
    """The standing by one criterion.

    Attributes:
        method: The one that the criterion's numbers come from.
        gaps: Those of all the rivals, from the nearest.
        doubtful: The models whose value has a warning.
    """

    criterion: str
    method: str
    gaps: tuple[Gap, ...]
    doubtful: tuple[str, ...]


def ranking_of(order: pd.DataFrame) -> Ranking:
    """Judge one criterion's rows, sorted from the best down.

    Every rival is checked, since a distant one can have a far larger error than the runner-up.
    """
    first = order.iloc[0]
    rivals = order.iloc[1:]
    monte_carlo = has_monte_carlo_error(rivals)
    people = rivals["n_participants"].astype(float)
    freedom = (people - 1).mask(monte_carlo | (people < 2), float("inf"))
    error = rivals["delta_se"].astype(float)
    within_error = rivals["delta"] <= special.stdtrit(freedom, 0.975) * error
    close = within_error | (rivals["bayes_factor"] < LEAST_FACTOR)
    columns = (rivals["model"], rivals["delta"], error, monte_carlo, within_error, rivals["bayes_factor"])
    return Ranking(
        winner=first["model"],
        close_rivals=tuple(rivals["model"][close]),
        beaten=tuple(rivals["model"][~close]),
        criterion=first["criterion"],
        method=method_behind(first["criterion"], first["method"]),
        gaps=tuple(Gap(*values) for values in zip(*columns, strict=True)),
        doubtful=tuple(order["model"][warned(order)]),
    )


class Misses(NamedTuple):
    """How many observed points lie outside the 95% intervals of a model's predictions, and of how many."""

    outside: int
    points: int

    @property
    def too_many(self) -> bool:
        """Whether there are more than chance allows, by a binomial test."""
        return self.outside > 0 and bool(special.bdtrc(self.outside - 1, self.points, 0.05) < MISFIT_LEVEL)


def misses_of(predictive: pd.DataFrame) -> Misses:
    """Count the misses in rows of a predictive check."""
    inside = predictive["observed"].between(predictive["lower"], predictive["upper"])
    return Misses(int((~inside).sum()), len(predictive))


class MostCommon(NamedTuple):
    """The model that most people follow, according to random-effects selection."""

    model: str
    frequency: float
    protected_exceedance: float

    @property
    def is_decided(self) -> bool:
        return self.protected_exceedance >= DECIDED


class OtherSample(StrEnum):
    """What the prediction of a new participant says about the winner's lead in another sample."""

    # There is no such score, or no clear winner to ask about.
    UNTESTED = auto()
    WOULD_AGREE = auto()
    # It would agree, but the winner's score has a warning, which may flatter it.
    DOUBTFUL = auto()
    COULD_REVERSE = auto()
    FAVOURS_ANOTHER = auto()


@dataclass(frozen=True)
class FitVerdict:
    """Which model fits one task best, in one group.

    Attributes:
        ranking: By the leading criterion.
        new_participant: The ranking by the prediction of a new participant, if there is one.
        misses: Those of the winner when it plays freely, if it was checked.
        time_misses: Likewise for the quantiles of the response times.
        loses_to_baseline: Whether its BIC is no better than that of a model that learns nothing.
        failed: The models whose fit failed.
        unscored: The other models that lack the leading criterion.
    """

    scope: Scope
    ranking: Ranking
    new_participant: Ranking | None
    misses: Misses | None
    time_misses: Misses | None
    loses_to_baseline: bool
    failed: tuple[str, ...]
    unscored: tuple[str, ...]
    most_common: MostCommon | None

    @property
    def winner(self) -> str:
        return self.ranking.winner

    @property
    def close_rivals(self) -> tuple[str, ...]:
        """The models that the data do not distinguish from the winner."""
        return self.ranking.close_rivals

    @property
    def grade(self) -> Grade | None:
        """The strength of the lead over the runner-up. There is none unless every rival is beaten."""
        if self.close_rivals or not self.ranking.gaps:
            return None
        return grade_of(self.ranking.gaps[0].bayes_factor)

    @property
    def other_sample(self) -> OtherSample:
        """A hierarchical Bayes factor says nothing on another sample, but paired errors of prediction do."""
        new = self.new_participant
        if new is None or not new.is_contested or self.close_rivals:
            return OtherSample.UNTESTED
        if self.winner in new.beaten:
            return OtherSample.FAVOURS_ANOTHER
        if self.winner not in (new.winner, *new.close_rivals) or any(pd.isna(gap.error) for gap in new.gaps):
            return OtherSample.UNTESTED
        if new.close_rivals:
            return OtherSample.COULD_REVERSE
        return OtherSample.DOUBTFUL if self.winner in new.doubtful else OtherSample.WOULD_AGREE


@once_per_study
def fit_verdicts(study: Study) -> list[FitVerdict]:
    """Give a verdict for each group and task with a result."""
    return [_fit_verdict(study, comparison) for comparison in study.comparisons]


def _fit_verdict(study: Study, comparison: pd.DataFrame) -> FitVerdict:
    order = ranked(comparison)
    best = order.iloc[0]
    new_participant = ranked(comparison, "elpd_new_participant")
    against_baseline = like(ranked(comparison, "bic_vs_baseline"), best, "model")
    broken = tuple(comparison["model"][failed(comparison)].unique())
    accounted_for = {*broken, *order["model"]}
    return FitVerdict(
        scope=Scope.of(best),
        ranking=ranking_of(order),
        new_participant=ranking_of(new_participant) if len(new_participant) else None,
        misses=_free_play_misses(study.valued("predictive", "observed"), best),
        time_misses=_free_play_misses(of_all_trials(study.valued("times", "observed")), best),
        loses_to_baseline=bool((against_baseline["value"] <= 0).any()),
        failed=broken,
        unscored=tuple(model for model in comparison["model"].unique() if model not in accounted_for),
        most_common=_most_common(study, best),
    )


def _free_play_misses(checks: pd.DataFrame, best: pd.Series) -> Misses | None:
    rows = like(checks, best, "task", "method", "model")
    if rows.empty or "simulated" not in set(rows["mode"]):
        return None
    return misses_of(rows[rows["mode"] == "simulated"])


def _most_common(study: Study, best: pd.Series) -> MostCommon | None:
    selection = like(study["selection"], best, "task")
    if selection.empty or best["n_participants"] < 2:
        return None
    top = selection.loc[selection["frequency"].idxmax()]
    return MostCommon(top["model"], top["frequency"], top["protected_exceedance"])


class Agreement(StrEnum):
    """Whether several standings of the same models name the same winner."""

    AGREE = auto()
    # They name different winners, but one of those is never clearly behind.
    WITHIN_ERROR = auto()
    DISAGREE = auto()


def unbeaten_winner(standings: Sequence[Standing]) -> str | None:
    """Of the winners that no standing puts clearly behind, return the one that wins most often."""
    winners = [standing.winner for standing in standings]
    beaten = {model for standing in standings for model in standing.beaten}
    return max((model for model in winners if model not in beaten), key=winners.count, default=None)


def agreement_of(standings: Sequence[Standing]) -> Agreement:
    """Standings disagree only if every winner is clearly behind in another of them."""
    if len({standing.winner for standing in standings}) == 1:
        return Agreement.AGREE
    return Agreement.DISAGREE if unbeaten_winner(standings) is None else Agreement.WITHIN_ERROR


@dataclass(frozen=True)
class CriteriaVerdict:
    """The rankings of one task, in one group, by every criterion that pays for complexity."""

    scope: Scope
    rankings: tuple[Ranking, ...]

    @property
    def agreement(self) -> Agreement:
        return agreement_of(self.rankings)


def without_repeats(comparison: pd.DataFrame) -> pd.DataFrame:
    """Keep one task's criteria at the maxima once, under mle, since every method gives the same ones."""
    from_maxima = comparison["criterion"].map(lambda name: CRITERIA[name].from_maxima)
    if not from_maxima.any():
        return comparison
    # Distances are from the best of one method's fits, so all come from the method with fewest failures.
    fullest = max(split(comparison[from_maxima], "method"), key=lambda rows: rows["value"].count())
    return pd.concat([fullest.assign(method="mle"), comparison[~from_maxima]])


@once_per_study
def criteria_verdicts(study: Study) -> list[CriteriaVerdict]:
    """Give a verdict for each group and task on which at least two criteria compare models."""
    verdicts = []
    for comparison in split(study["comparison"], "group", "task"):
        rankings = []
        for rows in split(without_repeats(comparison), "method", "criterion"):
            criterion = CRITERIA[rows["criterion"].iloc[0]]
            order = ranked(rows, criterion.name)
            if criterion.chooses_model and len(order) > 1:
                rankings.append(ranking_of(order))
        if len(rankings) > 1:
            verdicts.append(CriteriaVerdict(Scope.of(comparison.iloc[0]), tuple(rankings)))
    return verdicts
