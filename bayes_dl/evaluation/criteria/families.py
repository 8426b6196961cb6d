"""Which models, and which rules, are most common among the participants or best supported overall."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.evaluation.criteria.comparison import by_participant, totals_of
from bayes_dl.evaluation.criteria.scores import Scores
from bayes_dl.stats.importance import normalised
from bayes_dl.stats.selection import Selection, family_effects, family_evidence, random_effects

DECIDED = 0.95
CONFOUNDED = "not every combination of rules was fitted, so the support for one may be due to another"


def _keys(scores: Mapping[str, Scores]) -> dict[str, str]:
    problem = next(iter(scores.values())).problem
    return {"task": problem.task, "method": problem.settings.method}


def _warning(scores: Mapping[str, Scores]) -> str:
    return " ".join(f"{label}: {fit.warning}" for label, fit in scores.items() if fit.warning)


def _of_method(scores: Mapping[str, Scores], method: str) -> dict[str, Scores]:
    return {label: fit for label, fit in scores.items() if fit.problem.settings.method == method}


def _columns(selection: Selection, prior_count: float) -> dict[str, Any]:
    names = ("frequency", "frequency_sd", "exceedance", "protected_exceedance", "omnibus_risk")
    return {name: getattr(selection, name) for name in names} | {"prior_count": prior_count}


def selection_table(scores: Mapping[str, Scores], prior_count: float) -> pd.DataFrame:
    """Random-effects selection. It takes `individual` evidences only: shrunken ones are not independent."""
    scores = _of_method(scores, "individual")
    evidence = by_participant(scores, "log_evidence")
    if evidence.shape[1] < 2 or evidence.empty:
        return pd.DataFrame()
    columns = _columns(random_effects(evidence.to_numpy(), prior_count), prior_count)
    return pd.DataFrame(_keys(scores) | {"model": evidence.columns} | columns | {"warning": _warning(scores)})


def families_table(scores: Mapping[str, Scores], prior_count: float) -> pd.DataFrame:
    """For each role, its rules as families of models.

    `support` is the protected exceedance for `individual` fits, and the posterior probability for
    hierarchical ones. Only models with the commonest set of roles take part. `crossed` says whether every
    combination of their rules is among them; if not, the rules are confounded. `left_out` names the other
    models, and `best_left_out` the best model if it is one of those.
    """
    tables = []
    for method in ("individual", "hierarchical"):
        fits = _of_method(scores, method)
        usable = (
            by_participant(fits, "log_evidence").columns
            if method == "individual"
            else [n for n in fits if "log_evidence" in fits[n].totals]
        )
        shapes = Counter(tuple(fits[label].problem.definition.roles) for label in usable)
        for roles, _ in shapes.most_common(1):
            members = {
                label: fits[label] for label in usable if tuple(fits[label].problem.definition.roles) == roles
            }
            rules = pd.DataFrame(fit.problem.definition.roles for fit in members.values()).drop_duplicates()
            crossed = len(rules) == rules.nunique().prod()
            # Another method's fit of a member is no other model.
            inside = [fit.problem.definition.roles for fit in members.values()]
            outside = [label for label, fit in scores.items() if fit.problem.definition.roles not in inside]
            best = [label for label in _best(scores, fits, prior_count) if label in outside]
            scope = {"left_out": _and(outside), "best_left_out": best[0] if best else ""}
            parts = (_one_role(members, role, prior_count, crossed) for role in roles)
            tables += [part.assign(**scope) for part in parts if len(part)]
    return pd.concat([pd.DataFrame(), *tables], ignore_index=True)


def _best(scores: Mapping[str, Scores], fits: Mapping[str, Scores], prior_count: float) -> list[str]:
    """The model with the highest evidence of all and, among `individual` fits, the most common one."""
    evidence, selection = totals_of(scores, "log_evidence")[0], selection_table(fits, prior_count)
    best = [max(evidence, key=evidence.__getitem__)] if evidence else []
    if len(selection):
        best.append(selection["model"][selection["frequency"].idxmax()])
    return best


def _one_role(members: Mapping[str, Scores], role: str, prior_count: float, crossed: bool) -> pd.DataFrame:
    definitions = [fit.problem.definition for fit in members.values()]
    rules = [definition.roles[role] for definition in definitions]
    titles = {
        definition.roles[role]: definition.titles.get(role, definition.roles[role])
        for definition in definitions
    }
    if len(titles) < 2:
        return pd.DataFrame()
    if _keys(members)["method"] == "individual":
        _, selection = family_effects(by_participant(members, "log_evidence").to_numpy(), rules, prior_count)
        columns = {"support": selection.protected_exceedance} | _columns(selection, prior_count)
    else:
        evidence = np.array([fit.totals["log_evidence"] for fit in members.values()])
        _, by_rule = family_evidence(evidence, rules)
        columns = {"support": normalised(by_rule), "log_evidence": by_rule}
    named = {"role": role, "rule": list(titles), "title": list(titles.values())}
    return pd.DataFrame(_keys(members) | named | columns | {"crossed": crossed, "warning": _warning(members)})


def verdict(families: pd.DataFrame) -> str:
    """For one task and method: 'prospect utility and decay learning; the choice rule is undecided'."""
    if families.empty:
        return ""
    if outsider := named_in(families, "best_left_out"):
        return (
            f"no verdict, because the best model, {outsider}, is not made of the same kinds of rule as the "
            "others"
        )
    best = families.loc[families.groupby("role", sort=False)["support"].idxmax()]
    decided, open_roles = best["title"][best["support"] >= DECIDED], best["role"][best["support"] < DECIDED]
    parts = [_and(list(decided))]
    if len(open_roles):
        parts.append(
            f"the {_and(list(open_roles))} rule{'s are' if len(open_roles) > 1 else ' is'} undecided"
        )
    if len(decided) and not families["crossed"].all():
        parts.append(CONFOUNDED)
    if left_out := named_in(families, "left_out"):
        parts.append(f"this leaves out {left_out}")
    return "; ".join(filter(None, parts))


def named_in(families: pd.DataFrame, column: str) -> str:
    """The first entry of `left_out` or `best_left_out` that is not empty."""
    return next((names for names in families.get(column, ()) if pd.notna(names) and names), "")


def _and(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
