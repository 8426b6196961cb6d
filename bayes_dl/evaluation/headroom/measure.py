"""Set fits beside the network, person by person, and decide what the difference shows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from importlib.util import find_spec
from typing import NamedTuple

import pandas as pd

from bayes_dl.errors import Issue, Severity, count
from bayes_dl.evaluation.criteria.criterion import CHOICE, Score, response_kinds
from bayes_dl.evaluation.criteria.scores import Scores
from bayes_dl.evaluation.headroom.folds import FEWEST_PEOPLE, CrossValidation
from bayes_dl.evaluation.table_spec import (
    METHOD,
    MODEL,
    PARTICIPANT,
    STATUS,
    TASK,
    WARNING,
    Column,
    Evaluation,
    TableSpec,
)
from bayes_dl.inference.progress import Report, silent
from bayes_dl.inference.record import Problem
from bayes_dl.stats.criteria import error_of_sum

CRITERION = "elpd_new_participant"
# A difference is clear if it is larger than so many standard errors.
CLEAR = 2
# What counts as little, as a share of the network's gain over chance.
LITTLE = 0.1
NEEDS_EXTRA = 'The network of headroom needs JAX and optax: pip install "bayes-dl[jax]".'


class Finding(StrEnum):
    """What a row shows about its model."""

    HEADROOM = "headroom"
    NONE = "none found"
    TOO_FEW = "too few people"


class Rival(NamedTuple):
    """A hierarchical fit of choices: its problem, its score for new participants, and its own issues."""

    problem: Problem
    score: Score
    issues: tuple[Issue, ...]


@dataclass(frozen=True, eq=False)
class _Pairing:
    """One fit and the network. Each series has a log score by participant."""

    model: str
    rival: Rival
    of_model: pd.Series
    of_network: pd.Series
    of_chance: pd.Series

    @property
    def elpd(self) -> float:
        return float(self.of_model.sum(skipna=False))

    @property
    def network_elpd(self) -> float:
        return float(self.of_network.sum(skipna=False))

    @property
    def chance_elpd(self) -> float:
        return float(self.of_chance.sum())

    @property
    def headroom(self) -> float:
        return self.network_elpd - self.elpd

    @property
    def se(self) -> float:
        return error_of_sum((self.of_network - self.of_model).to_numpy())

    @property
    def gain(self) -> float:
        """The network's gain over chance, or NaN unless that is clear."""
        gain = self.network_elpd - self.chance_elpd
        error = error_of_sum((self.of_network - self.of_chance).to_numpy())
        return gain if gain > CLEAR * error else math.nan

    @property
    def network_leads(self) -> bool:
        return self.gain > 0 and self.headroom > CLEAR * self.se

    @property
    def lead_is_small(self) -> bool:
        """Whether the network's lead is little even at the top of its interval."""
        return self.headroom + CLEAR * self.se < LITTLE * self.gain

    @property
    def share(self) -> float:
        return (self.elpd - self.chance_elpd) / self.gain

    @property
    def share_se(self) -> float:
        """By the delta method, since the share is a ratio of two sums over the same people."""
        terms = (self.of_model - self.of_chance) - self.share * (self.of_network - self.of_chance)
        return error_of_sum(terms.to_numpy()) / self.gain


HEADROOM = TableSpec(
    "headroom",
    "A row per hierarchical fit of choices: how well it predicts new people, beside a recurrent network.",
    (
        TASK,
        METHOD,
        MODEL,
        Column("elpd", "The model's log score for predicting each person from the others, summed."),
        Column("network_elpd", "The same for the network."),
        Column("headroom", "The network's lead. Below 0, the model leads."),
        Column("se", "Its standard error, paired by participant."),
        Column("share", "(model - chance) / (network - chance). Empty where there are too few people."),
        Column("share_se", "Its standard error."),
        Column("finding", "headroom if the network clearly leads. Otherwise none found, or too few people."),
        Column("chance_elpd", "The log score if every option is equally likely."),
        Column("n_participants", "How many participants the sums cover.", dtype="Int64"),
        WARNING,
        STATUS,
    ),
)
HEADROOM_PARTICIPANTS = TableSpec(
    "headroom_participants",
    "A row per hierarchical fit of choices and participant: the log scores that headroom.csv sums.",
    (
        TASK,
        METHOD,
        MODEL,
        PARTICIPANT,
        Column("elpd", "The model's log score for this person, predicted from the others."),
        Column("network_elpd", "The same for the network."),
        Column("chance_elpd", "The log score if every option is equally likely."),
    ),
)


def has_extra() -> bool:
    """Whether the libraries that the network needs are installed."""
    return all(find_spec(name) is not None for name in ("jax", "optax"))


def scores_only_choices(problem: Problem) -> bool:
    return response_kinds(problem) == {CHOICE}


def study_headroom(scores: Mapping[str, Scores], seed: int, report: Report = silent) -> Evaluation:
    """Measure the headroom of those of a study's fits to one set of trials that can have one."""
    rivals = {
        label: Rival(fit.problem, fit.criteria[CRITERION], fit.row_issues)
        for label, fit in scores.items()
        if CRITERION in fit.criteria and scores_only_choices(fit.problem)
    }
    if not rivals:
        return Evaluation({}, [])
    if not has_extra():
        return Evaluation(
            {}, [Issue("headroom_skipped", Severity.WARNING, f"No headroom is given. {NEEDS_EXTRA}")]
        )
    # Where a trial has several choices, the models that score the most of them are the ones measured.
    fullest = max((rival.problem.layout.choices for rival in rivals.values()), key=len)
    alike = {label: rival for label, rival in rivals.items() if rival.problem.layout.choices == fullest}
    tables, issues = measure_headroom(alike, seed, report)
    task = next(iter(alike.values())).problem.task
    return Evaluation(tables, [replace(issue, task=task) for issue in issues])


def measure_headroom(rivals: Mapping[str, Rival], seed: int, report: Report = silent) -> Evaluation:
    """Give both tables for fits of the same choices, the best first. The issues are only the new ones."""
    problems = [rival.problem for rival in rivals.values()]
    first = problems[0]
    chance = pd.Series(sum(runs.chance_loglik for runs in first.runs.values()), first.trials.participants)
    chance = chance[chance < 0]
    network = CrossValidation(problems, seed, report)
    scores = {label: _by_participant(rival, chance.index) for label, rival in rivals.items()}
    is_trained = network.has_enough_people and any(own.notna().all() for own in scores.values())
    of_network = network.elpd[chance.index] if is_trained else pd.Series(math.nan, chance.index)
    pairings = [_Pairing(label, rival, scores[label], of_network, chance) for label, rival in rivals.items()]
    pairings.sort(key=lambda pairing: math.inf if math.isnan(pairing.elpd) else -pairing.elpd)

    best = pairings[0]
    needs_check = not best.network_leads and not math.isnan(best.elpd)
    doubt = _why_too_few(best, network) if needs_check else None
    tables = {
        HEADROOM.name: HEADROOM.from_rows(
            _row(pairing, _finding(pairing, best, doubt)) for pairing in pairings
        ),
        HEADROOM_PARTICIPANTS.name: HEADROOM_PARTICIPANTS.from_blocks(map(_block, pairings)),
    }
    return Evaluation(tables, [] if doubt is None else [doubt])


def _by_participant(rival: Rival, people: pd.Index) -> pd.Series:
    values = rival.score.by_participant
    return pd.Series(math.nan, people) if values is None else values.reindex(people)


def _why_too_few(best: _Pairing, network: CrossValidation) -> Issue | None:
    """That the network does not lead says something about a model only if the network has learnt enough."""
    little = LITTLE * best.gain
    if not network.has_enough_people:
        reason = f"it needs at least {FEWEST_PEOPLE}, and usually many more"
    elif math.isnan(best.gain):
        reason = "it predicts no better than chance"
    elif best.headroom < -little:
        reason = "it predicts far worse than the best model"
    elif not best.lead_is_small:
        reason = "its lead is too uncertain to be called large or small"
    elif network.gain_from_doubling.sum() > little:
        reason = "it still improves quickly with more people"
    else:
        return None
    text = (
        f"The network cannot learn enough from {count(len(best.of_chance), 'participant')} to judge the best "
        f"model: {reason}. That says nothing for or against the model."
    )
    return Issue("headroom_too_few", Severity.NOTE, text)


def _place(pairing: _Pairing) -> dict[str, str]:
    problem = pairing.rival.problem
    return {"task": problem.task, "method": problem.settings.method, "model": pairing.model}


def _finding(pairing: _Pairing, best: _Pairing, doubt: Issue | None) -> str:
    if math.isnan(pairing.elpd):
        return ""
    if pairing.network_leads or best.network_leads:
        return Finding.HEADROOM
    return Finding.NONE if doubt is None and pairing.lead_is_small else Finding.TOO_FEW


def _row(pairing: _Pairing, finding: str) -> dict[str, object]:
    has_share = finding in (Finding.HEADROOM, Finding.NONE)
    return _place(pairing) | {
        "elpd": pairing.elpd,
        "network_elpd": pairing.network_elpd,
        "headroom": pairing.headroom,
        "se": pairing.se,
        "share": pairing.share if has_share else math.nan,
        "share_se": pairing.share_se if has_share else math.nan,
        "finding": str(finding),
        "chance_elpd": pairing.chance_elpd,
        "n_participants": len(pairing.of_chance),
        "issues": (*pairing.rival.issues, *pairing.rival.score.issues),
    }


def _block(pairing: _Pairing) -> dict[str, object]:
    return _place(pairing) | {
        "participant": pairing.of_chance.index.to_numpy(),
        "elpd": pairing.of_model.to_numpy(),
        "network_elpd": pairing.of_network.to_numpy(),
        "chance_elpd": pairing.of_chance.to_numpy(),
    }
