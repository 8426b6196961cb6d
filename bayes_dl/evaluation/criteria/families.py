"""Which models, and which rules, are most common among the participants or best supported overall."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.errors import Issue, joined
from bayes_dl.evaluation.criteria.comparison import Ranking, by_participant
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.evaluation.criteria.scores import Scores
from bayes_dl.evaluation.table_spec import METHOD, MODEL, RESPONSES, STATUS, TASK, WARNING, Column, TableSpec
from bayes_dl.stats.importance import normalised
from bayes_dl.stats.selection import family_effects, family_evidence, random_effects

# The support from which a rule, or the most common model, counts as decided.
DECIDED = 0.95

_RANDOM_EFFECTS = (
    Column("frequency", "The estimated share of people who follow it."),
    Column("frequency_sd", "The posterior SD of that share."),
    Column("exceedance", "The probability that no other is as common."),
    Column("protected_exceedance", "The same, allowing that all may be equally common. Report this one."),
    Column("omnibus_risk", "The probability that all are equally common."),
)
_PRIOR_COUNT = Column("prior_count", "The Dirichlet prior count of each.")

SELECTION = TableSpec(
    "selection",
    "A row per model: how common it is among the participants, from their individual evidences.",
    (TASK, METHOD, MODEL, *_RANDOM_EFFECTS, _PRIOR_COUNT, WARNING, RESPONSES, STATUS),
)
FAMILIES = TableSpec(
    "families",
    "A row per rule: its support, pooled over the models that share it.",
    (
        TASK,
        METHOD,
        Column("role", "The kind of rule, such as learning."),
        Column("rule", "The rule's short name."),
        Column("title", "Its name in words."),
        Column("support", "Its protected exceedance, or for hierarchical fits its posterior probability."),
        *_RANDOM_EFFECTS,
        _PRIOR_COUNT,
        Column("crossed", "Whether every combination of rules was fitted. If not, they are confounded."),
        WARNING,
        Column("left_out", "The models that are not made of the same kinds of rule, and take no part."),
        Column("best_left_out", "The best model, if it is one of those."),
        Column("log_evidence", "For hierarchical fits, the log of the mean evidence of the rule's models."),
        RESPONSES,
        STATUS,
    ),
)


def _of_method(scores: Mapping[str, Scores], method: str) -> dict[str, Scores]:
    return {label: fit for label, fit in scores.items() if fit.method == method}


def _shared_cells(fits: Mapping[str, Scores], issues: Sequence[Issue]) -> dict[str, Any]:
    """What all rows that rest on these fits have in common."""
    first = next(iter(fits.values()))
    of_fits = [replace(issue, models=(label,)) for label, fit in fits.items() for issue in fit.row_issues]
    return {
        "task": first.problem.task,
        "method": first.method,
        "responses": first.responses,
        "issues": [*of_fits, *issues],
    }


def _random_effects_cells(selection: Any, prior_count: float) -> dict[str, Any]:
    return {column.name: column.cells(selection) for column in _RANDOM_EFFECTS} | {"prior_count": prior_count}


def selection_table(
    scores: Mapping[str, Scores], prior_count: float, issues: Sequence[Issue] = ()
) -> pd.DataFrame:
    """Select among the `individual` fits by random effects. Shrunken evidences would not be independent.

    `issues` are about the comparison as a whole, and go in every row.
    """
    fits = _of_method(scores, "individual")
    evidence = by_participant(fits, "log_evidence")
    if evidence.shape[1] < 2 or evidence.empty:
        return SELECTION.empty()
    figures = _random_effects_cells(random_effects(evidence.to_numpy(), prior_count), prior_count)
    return SELECTION.from_blocks([_shared_cells(fits, issues) | {"model": list(evidence.columns)} | figures])


def families_table(
    scores: Mapping[str, Scores], prior_count: float, issues: Sequence[Issue] = ()
) -> pd.DataFrame:
    """For each role, set its rules against each other as families of models."""
    blocks = []
    for method in ("individual", "hierarchical"):
        fits = _of_method(scores, method)
        members = _members(fits)
        if not members:
            continue
        member_rules = [fit.problem.definition.roles for fit in members.values()]
        combinations = pd.DataFrame(member_rules).drop_duplicates()
        # Another method's fit of a member is no other model.
        outside = [label for label, fit in scores.items() if fit.problem.definition.roles not in member_rules]
        best_outside = [label for label in _best(scores, fits, prior_count) if label in outside]
        scope = {
            "crossed": len(combinations) == combinations.nunique().prod(),
            "left_out": joined(outside),
            "best_left_out": best_outside[0] if best_outside else "",
        }
        for role in member_rules[0]:
            if combinations[role].nunique() > 1:
                blocks.append(_shared_cells(members, issues) | scope | _one_role(members, role, prior_count))
    return FAMILIES.from_blocks(blocks).reset_index(drop=True)


def _members(fits: Mapping[str, Scores]) -> dict[str, Scores]:
    """Of one method's fits that have an evidence, keep those with the commonest set of roles."""
    with_evidence = Ranking(fits, CRITERIA["log_evidence"]).totals
    roles = {label: tuple(fits[label].problem.definition.roles) for label in with_evidence}
    if not roles:
        return {}
    commonest, _ = Counter(roles.values()).most_common(1)[0]
    return {label: fits[label] for label in roles if roles[label] == commonest}


def _best(scores: Mapping[str, Scores], fits: Mapping[str, Scores], prior_count: float) -> list[str]:
    """Name the model with the highest evidence of all and, among `individual` fits, the most common one."""
    ranking = Ranking(scores, CRITERIA["log_evidence"])
    best = [ranking.best] if ranking.totals else []
    selection = selection_table(fits, prior_count)
    if len(selection):
        best.append(selection["model"][selection["frequency"].idxmax()])
    return best


def _one_role(members: Mapping[str, Scores], role: str, prior_count: float) -> dict[str, Any]:
    definitions = [fit.problem.definition for fit in members.values()]
    rules = [definition.roles[role] for definition in definitions]
    titles = {rule: own.titles.get(role, rule) for rule, own in zip(rules, definitions, strict=True)}
    names = {"role": role, "rule": list(titles), "title": list(titles.values())}
    if next(iter(members.values())).method == "individual":
        _, selection = family_effects(by_participant(members, "log_evidence").to_numpy(), rules, prior_count)
        return (
            names
            | {"support": selection.protected_exceedance}
            | _random_effects_cells(selection, prior_count)
        )
    evidence = np.array([fit.totals["log_evidence"] for fit in members.values()])
    _, by_rule = family_evidence(evidence, rules)
    return names | {"support": normalised(by_rule), "log_evidence": by_rule}
