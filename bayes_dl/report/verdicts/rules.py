"""Which utility, learning and choice rules the evidence decides on."""

from dataclasses import dataclass

import pandas as pd

from bayes_dl.evaluation.criteria.families import DECIDED


@dataclass(frozen=True)
class RuleVerdict:
    """What one method's families say about one task, in one group.

    Attributes:
        decided: The titles of the rules that have enough support.
        undecided: The roles in which no rule has.
        confounded: Whether a rule is decided although not every combination of rules was fitted.
        left_out: The models that belong to no family, as the table lists them.
        outsider: The best model, if it is one of those. Nothing is then decided.
    """

    decided: tuple[str, ...] = ()
    undecided: tuple[str, ...] = ()
    confounded: bool = False
    left_out: str = ""
    outsider: str = ""


def rule_verdicts(families: pd.DataFrame) -> dict[str, RuleVerdict]:
    """Give each method's verdict, from one group and task's rows of `families`.

    If the best model by any method belongs to no family, no method gives a verdict.
    """
    outsider = _first_entry(families, "best_left_out")
    verdicts = {}
    for method, rows in families.groupby("method", sort=False):
        verdicts[str(method)] = RuleVerdict(outsider=outsider) if outsider else _verdict(rows)
    return verdicts


def _verdict(rows: pd.DataFrame) -> RuleVerdict:
    best = rows.loc[rows.groupby("role", sort=False)["support"].idxmax()]
    is_decided = best["support"] >= DECIDED
    return RuleVerdict(
        decided=tuple(best["title"][is_decided]),
        undecided=tuple(best["role"][~is_decided]),
        confounded=bool(is_decided.any() and not rows["crossed"].all()),
        left_out=_first_entry(rows, "left_out"),
    )


def _first_entry(families: pd.DataFrame, column: str) -> str:
    return next((names for names in families[column].dropna() if names), "")
