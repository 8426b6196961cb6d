"""Which model predicts another task, whether that prediction is personal, and what carries over."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayes_dl.display.rows import PAIR, failed, leading, like, ranked, split, warned
from bayes_dl.evaluation.across_tasks.generalization import against_others, mean_squared_deviation
from bayes_dl.report.study import Study, once_per_study
from bayes_dl.report.verdicts.effects import Interval
from bayes_dl.report.verdicts.fit import Agreement, Standing, agreement_of, ranking_of
from bayes_dl.report.verdicts.scope import Scope
from bayes_dl.stats.anova import sign_test

# The level of every two-sided test here.
LEVEL = 0.05


class Knowing(StrEnum):
    """What knowing the person does to a prediction of their choices."""

    HELPS = auto()
    NOT_SHOWN = auto()
    HARMS = auto()


class Personal(NamedTuple):
    """A person's own data against other people's, as predictors of that person."""

    knowing: Knowing
    median_others: float
    n_own_better: int
    n_compared: int
    p: float


def personal_of(summary: Mapping[str, Any] | pd.Series) -> Personal:
    """Judge the figures that `against_others` gives, by their sign test."""
    knowing = Knowing.NOT_SHOWN
    if summary["p_sign_test"] < LEVEL:
        knowing = Knowing.HELPS if summary["median_gain"] > 0 else Knowing.HARMS
    return Personal(
        knowing,
        summary["median_others"],
        int(summary["n_own_better"]),
        int(summary["n_compared"]),
        summary["p_sign_test"],
    )


@dataclass(frozen=True)
class ShortTerm(Standing):
    """The standing by median G², in which a rival is beaten by a paired sign test.

    Attributes:
        median: The winner's, as are the next three.
        beats_chance: Whether a sign test puts G² above 0.
        personal: By model, where people's own parameters were set against others'.
    """

    median: float
    n_above_chance: int
    n_participants: int
    beats_chance: bool
    personal: Mapping[str, Personal]


@dataclass(frozen=True)
class LongTerm(Standing):
    """The standing by MSD, in which a rival is beaten if its gap exceeds the Monte Carlo error.

    Attributes:
        msd: By model, from the best down.
        chance: The MSD of random choice.
    """

    msd: Mapping[str, float]
    chance: float


@dataclass(frozen=True)
class GeneralizationVerdict:
    """How well the models that were fitted to one task predict another, in one group.

    Attributes:
        scope: Its task is the source.
        of_choices_alone: Whether G² scores nothing else, such as response times.
        fit: The standing on the source task.
        doubtful: The models whose prediction has a warning.
        absent: The models that have no prediction.
    """

    scope: Scope
    target: str
    method: str
    of_choices_alone: bool
    fit: Standing | None
    short_term: ShortTerm
    long_term: LongTerm | None
    doubtful: tuple[str, ...]
    absent: tuple[str, ...]

    @property
    def standings(self) -> list[Standing]:
        return [found for found in (self.fit, self.short_term, self.long_term) if found is not None]

    @property
    def agreement(self) -> Agreement:
        """Whether the model that fits the source best also predicts the target best."""
        return agreement_of(self.standings)


def transfers(study: Study) -> list[pd.DataFrame]:
    """Return G² by participant for each pair of different tasks, by the most complete method."""
    pairs = leading(study["generalization"], "g2", *PAIR)
    return [rows for rows in pairs if rows["source"].iloc[0] != rows["target"].iloc[0]]


@once_per_study
def generalization_verdicts(study: Study) -> list[GeneralizationVerdict]:
    """Give a verdict for each group and ordered pair of different tasks."""
    verdicts = []
    for rows in transfers(study):
        first = rows.iloc[0]
        on_source = _rankings_of(study, first, first["source"])
        predicted = set(rows.dropna(subset="g2")["model"])
        verdict = GeneralizationVerdict(
            scope=Scope.of(first, "source"),
            target=first["target"],
            method=first["method"],
            of_choices_alone=study.models[first["model"]].scored is None,
            fit=ranking_of(on_source[0]) if on_source else None,
            short_term=_short_term(rows),
            long_term=_long_term(study, rows),
            doubtful=tuple(rows["model"][warned(rows) & ~failed(rows)].unique()),
            absent=tuple(model for model in rows["model"].unique() if model not in predicted),
        )
        verdicts.append(verdict)
    return verdicts


def _rankings_of(study: Study, row: pd.Series, task: str) -> list[pd.DataFrame]:
    """Find the leading rankings of a task, for the group and the responses that this row has."""
    return [ranked(rows) for rows in study.comparisons if len(like(rows[rows["task"] == task], row))]


def _mostly_positive(values: pd.Series) -> bool:
    """Apply a two-sided sign test, which the huge negative G² of a few people cannot sway."""
    return bool((values > 0).sum() > (values < 0).sum() and sign_test(values.to_numpy()) < LEVEL)


def _short_term(rows: pd.DataFrame) -> ShortTerm:
    g2 = rows.pivot(index="participant", columns="model", values="g2")
    g2 = g2[rows["model"].unique()].dropna(axis=1, how="all")
    winner = str(g2.median().idxmax())
    own = g2[winner].dropna()
    rivals = g2.columns.drop(winner)
    beaten = tuple(rival for rival in rivals if _mostly_positive(g2[winner] - g2[rival]))
    personal = {}
    if "g2_others" in rows:
        for model, people in rows.groupby("model", sort=False):
            summary = against_others(people)
            if summary["n_compared"]:
                personal[str(model)] = personal_of(summary)
    return ShortTerm(
        winner=winner,
        close_rivals=tuple(rival for rival in rivals if rival not in beaten),
        beaten=beaten,
        median=own.median(),
        n_above_chance=int((own > 0).sum()),
        n_participants=len(own),
        beats_chance=_mostly_positive(own),
        personal=personal,
    )


def _long_term(study: Study, people: pd.DataFrame) -> LongTerm | None:
    keys = ("source", "target", "method")
    simulated = like(study.valued("simulation", "msd"), people.iloc[0], *keys)
    order = simulated[simulated["model"].isin(people["model"])] if len(simulated) else simulated
    if order.empty:
        return None
    order = order.sort_values("msd", kind="stable")
    best = order.iloc[0]
    rivals = order.iloc[1:]
    reach = special.ndtri(1 - LEVEL / 2) * np.hypot(rivals["msd_se"], best["msd_se"])
    close = rivals["msd"] - best["msd"] <= reach
    curves = like(study["curves"], best, *keys, "model")
    return LongTerm(
        winner=best["model"],
        close_rivals=tuple(rivals["model"][close]),
        beaten=tuple(rivals["model"][~close]),
        msd=dict(zip(order["model"], order["msd"], strict=True)),
        chance=mean_squared_deviation(1 / curves["series"].nunique(), curves["observed"]),
    )


@dataclass(frozen=True)
class CarryOverVerdict:
    """How each parameter correlates with itself on another task, under the model that ranks first.

    Attributes:
        joint: Whether that comes from a joint fit, and not from the estimates on each task alone.
        correlations: By parameter, from the highest.
    """

    tasks: tuple[str, str]
    group: str | None
    model: str
    joint: bool
    correlations: Mapping[str, Interval]
    provisional: bool

    @property
    def carried(self) -> list[str]:
        return [name for name, found in self.correlations.items() if found.lower > 0]

    @property
    def reversed(self) -> list[str]:
        return [name for name, found in self.correlations.items() if found.upper < 0]

    @property
    def not_shown(self) -> list[str]:
        return [name for name, found in self.correlations.items() if not found.is_clear]


class JointPrediction(NamedTuple):
    """What a person's choices on the source add to the prediction of their target, by a joint fit."""

    scope: Scope
    target: str
    personal: Personal


def carry_over_verdicts(study: Study) -> list[CarryOverVerdict]:
    """Give a verdict for each pair of tasks: from the best joint fit or, without one, from separate fits."""
    if _joint_winners(study):
        return list(_from_joint_fits(study))
    return list(_from_separate_fits(study))


def joint_predictions(study: Study) -> list[JointPrediction]:
    """Give a verdict for each direction between the tasks of the best joint fit."""
    return [
        JointPrediction(Scope.of(winner)._replace(task=row["source"]), row["target"], personal_of(row))
        for winner in _joint_winners(study)
        for _, row in like(study["carry_over_summary"], winner, "model").iterrows()
    ]


def _joint_winners(study: Study) -> list[pd.Series]:
    winners = [ranked(comparison).iloc[0] for comparison in study.comparisons]
    return [winner for winner in winners if winner["task"] not in study.battery.tasks]


def _from_joint_fits(study: Study) -> Iterator[CarryOverVerdict]:
    for winner in _joint_winners(study):
        effects = like(study.valued("effects", "mean"), winner, "task", "model")
        if len(effects):
            for rows in split(effects[effects["between_tasks"].eq(True)], "first", "second"):
                yield _carry_over(rows, joint=True)


def _from_separate_fits(study: Study) -> Iterator[CarryOverVerdict]:
    for rows in leading(study["agreement"], "pearson", "group", "first", "second"):
        first = rows.iloc[0]
        for order in _rankings_of(study, first, first["first"]):
            own = like(rows, order.iloc[0], "model")
            if len(own):
                yield _carry_over(own.rename(columns={"pearson": "mean"}), joint=False)


def _carry_over(rows: pd.DataFrame, joint: bool) -> CarryOverVerdict:
    first = rows.iloc[0]
    highest_first = rows.sort_values("mean", ascending=False, kind="stable")
    return CarryOverVerdict(
        tasks=(first["first"], first["second"]),
        group=first.get("group"),
        model=first["model"],
        joint=joint,
        correlations={row["parameter"]: Interval.of(row) for _, row in highest_first.iterrows()},
        provisional=bool(warned(rows).any()),
    )
