"""Which effects are clear under the model that ranks first, and whether they hold under other assumptions."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple, Self

import pandas as pd

from bayes_dl.display.rows import like, ranked, split, warned
from bayes_dl.evaluation.estimates.robustness import AVERAGE, MODEL, PRIOR
from bayes_dl.report.study import Study, once_per_study
from bayes_dl.report.verdicts.scope import Scope

MOST_CLEAR_TOLD = 6
# Where no effect is clear, a few whose direction is at least this probable are told instead.
NEARLY_CLEAR = 0.9
MOST_NEARLY_CLEAR_TOLD = 3


class Interval(NamedTuple):
    """An estimate with its 95% interval."""

    mean: float
    lower: float
    upper: float

    @classmethod
    def of(cls, row: pd.Series, prefix: str = "") -> Self:
        return cls(row[f"{prefix}mean"], row[f"{prefix}lower"], row[f"{prefix}upper"])

    @property
    def is_clear(self) -> bool:
        """Whether the interval excludes 0."""
        return bool(self.lower > 0 or self.upper < 0)


class Support(StrEnum):
    """What another model, or another prior, makes of an effect."""

    CLEAR = auto()
    SAME_DIRECTION = auto()
    # Neither direction is probable enough to name.
    UNCLEAR = auto()
    OTHER_DIRECTION = auto()
    REVERSED = auto()


class Check(NamedTuple):
    """An effect under a rival model, or under priors of another width."""

    model: str
    prior_width: float
    support: Support
    bayes_factor: float
    has_warning: bool


class Average(NamedTuple):
    """An effect averaged over models, and the weight that the first-ranked model has in that."""

    support: Support
    weight: float


@dataclass(frozen=True)
class Effect:
    """One difference, slope, ratio of spreads or correlation. The names are those of `effects.csv`.

    Attributes:
        curved: Whether its parameter also has a higher power of this covariate, so that a slope holds only
            at the covariate's mean.
        level: With `reference`, the two groups that it compares. Both are None for any other effect.
        medians: Those of these two groups, for a difference between them.
        certainty: The probability of the direction that its mean has. NaN without a hierarchical fit.
        has_warning: Whether its row has one, on the fit or on the Bayes factor.
    """

    parameter: str
    term: str
    kind: str
    covariate: str | None
    interaction: bool
    within: bool
    power: int
    curved: bool
    level: str | None
    reference: str | None
    correlated: tuple[str, str] | None
    latent: Interval
    natural: Interval
    medians: tuple[float, float] | None
    certainty: float
    bayes_factor: float
    has_warning: bool
    under_priors: tuple[Check, ...]
    under_rivals: tuple[Check, ...]
    averaged: Average | None


class RivalsEffect(NamedTuple):
    """An effect that is clear only under models that rank lower."""

    parameter: str
    term: str
    models: tuple[str, ...]


@dataclass(frozen=True)
class EffectsVerdict:
    """The effects on one task, in one group, under the model that ranks first.

    Attributes:
        method: Unless it is hierarchical, each effect is a mean of people's own estimates.
        told: The clearest effects or, if none is clear, those that come nearest.
        provisional: Whether that model's fit or evidence has a warning.
        only_under_rivals: What a paper that had fitted another model would have reported.
    """

    scope: Scope
    model: str
    method: str
    n_effects: int
    n_clear: int
    told: tuple[Effect, ...]
    provisional: bool
    only_under_rivals: tuple[RivalsEffect, ...]


@once_per_study
def effects_verdicts(study: Study) -> list[EffectsVerdict]:
    """Give a verdict for each ranking whose winner has effects."""
    verdicts = []
    for comparison in study.comparisons:
        winner = ranked(comparison).iloc[:1]
        own = like(study.valued("effects", "mean"), winner.iloc[0], "task", "method", "model")
        if len(own) and len(_questions(own)):
            verdicts.append(_verdict(study, own, winner))
    return verdicts


def _questions(effects: pd.DataFrame) -> pd.DataFrame:
    """Leave out the groups' own medians, and the correlations that are told as what carries over."""
    return effects[(effects["kind"] != "level") & ~effects["between_tasks"].eq(True)]


def _is_clear(rows: pd.DataFrame) -> pd.Series:
    return (rows["lower"] > 0) | (rows["upper"] < 0)


def _verdict(study: Study, effects: pd.DataFrame, winner: pd.DataFrame) -> EffectsVerdict:
    rows = _questions(effects)
    rows = rows.assign(certainty=0.5 + (rows["p_positive"] - 0.5).abs())
    # Ties are common among the clearest effects, and only a hierarchical fit gives a certainty at all.
    rows = rows.assign(z=(rows["mean"] / rows["sd"]).abs())
    rows = rows.sort_values(["certainty", "z"], ascending=False, kind="stable")
    clear = rows[_is_clear(rows)]
    if len(clear):
        told = clear.head(MOST_CLEAR_TOLD)
    else:
        told = rows[rows["certainty"] >= NEARLY_CLEAR].head(MOST_NEARLY_CLEAR_TOLD)
    first = rows.iloc[0]
    robustness = like(study.valued("robustness", "mean"), winner.iloc[0], "task")
    return EffectsVerdict(
        scope=Scope.of(winner.iloc[0]),
        model=first["model"],
        method=first["method"],
        n_effects=len(rows),
        n_clear=len(clear),
        told=tuple(_effect(row, effects, robustness) for _, row in told.iterrows()),
        provisional=bool(warned(winner).any()),
        only_under_rivals=_only_under_rivals(robustness, first["model"], told),
    )


def _effect(row: pd.Series, effects: pd.DataFrame, robustness: pd.DataFrame) -> Effect:
    labels = row.dropna()
    same = _same_question(row, robustness)
    variants = dict(list(same.groupby("variant"))) if len(same) else {}
    by_prior = like(variants.get(PRIOR, pd.DataFrame()), row, "model")
    by_model = variants.get(MODEL, pd.DataFrame(columns=["model"]))
    is_own = by_model["model"] == row["model"]
    averaged = None
    if AVERAGE in variants:
        averaged = Average(_support(row, variants[AVERAGE].iloc[0]), by_model["weight"][is_own].iloc[0])
    return Effect(
        parameter=row["parameter"],
        term=row["term"],
        kind=row["kind"],
        covariate=labels.get("covariate") or None,
        interaction=bool(labels.get("interaction")),
        within=bool(labels.get("within")),
        power=int(labels.get("power", 1)),
        curved=bool((like(effects, row, "parameter", "covariate", "kind")["power"] > 1).any()),
        level=labels.get("level") or None,
        reference=labels.get("reference") or None,
        correlated=(row["first"], row["second"]) if row["kind"] == "correlation" else None,
        latent=Interval.of(row),
        natural=Interval.of(row, "natural_"),
        medians=_medians(row, effects),
        certainty=row["certainty"],
        bayes_factor=row["bayes_factor"],
        has_warning=bool(warned(effects)[row.name]),
        under_priors=_checks(row, by_prior),
        under_rivals=_checks(row, by_model[~is_own]),
        averaged=averaged,
    )


def _same_question(effect: pd.Series, robustness: pd.DataFrame) -> pd.DataFrame:
    """Find this effect under every prior, and under every model in which its parameter means the same."""
    same_name = like(robustness, effect, "parameter", "term")
    own = like(same_name, effect, "model")
    return like(same_name, own.iloc[0], "averaged_with") if len(own) else own


def _medians(effect: pd.Series, effects: pd.DataFrame) -> tuple[float, float] | None:
    if effect["kind"] != "contrast":
        return None
    levels = like(effects[effects["kind"] == "level"], effect, "parameter", "covariate")
    medians = dict(zip(levels["level"], levels["natural_mean"], strict=True))
    if effect["level"] in medians and effect["reference"] in medians:
        return medians[effect["level"]], medians[effect["reference"]]
    return None


def _support(effect: pd.Series, other: pd.Series) -> Support:
    is_clear = Interval.of(other).is_clear
    if not is_clear and 1 - NEARLY_CLEAR < other["p_positive"] < NEARLY_CLEAR:
        return Support.UNCLEAR
    if (other["mean"] > 0) == (effect["mean"] > 0):
        return Support.CLEAR if is_clear else Support.SAME_DIRECTION
    return Support.REVERSED if is_clear else Support.OTHER_DIRECTION


def _checks(effect: pd.Series, rows: pd.DataFrame) -> tuple[Check, ...]:
    if rows.empty:
        return ()
    has_warning = warned(rows)
    return tuple(
        Check(
            row["model"], row["prior_width"], _support(effect, row), row["bayes_factor"], has_warning[index]
        )
        for index, row in rows.iterrows()
    )


def _only_under_rivals(robustness: pd.DataFrame, winner: str, told: pd.DataFrame) -> tuple[RivalsEffect, ...]:
    """One name may mean two things, so effects are matched by the models that they were averaged over."""
    if robustness.empty:
        return ()
    already_told = set(zip(told["parameter"], told["term"], strict=True))
    by_model = _questions(robustness[robustness["variant"] == MODEL])
    found = []
    for rows in split(by_model, "parameter", "term", "averaged_with"):
        first = rows.iloc[0]
        clear_under = tuple(rows["model"][_is_clear(rows)])
        is_told = winner in set(rows["model"]) and (first["parameter"], first["term"]) in already_told
        if clear_under and winner not in clear_under and not is_told:
            found.append(RivalsEffect(first["parameter"], first["term"], clear_under))
    return tuple(found)
