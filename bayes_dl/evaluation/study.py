"""The tables that several fits, or the trials themselves, give together."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from bayes_dl.data.trials import Trials
from bayes_dl.errors import count, listing
from bayes_dl.evaluation.across_tasks.generalization import TAIL
from bayes_dl.evaluation.behaviour import behaviour_of
from bayes_dl.evaluation.criteria.comparison import comparison_table, sensitivity_table, unpredicted
from bayes_dl.evaluation.criteria.families import families_table, selection_table
from bayes_dl.evaluation.criteria.scores import Scores
from bayes_dl.evaluation.estimates.groups import Grouping
from bayes_dl.evaluation.estimates.robustness import robustness_table

type Tables = dict[str, pd.DataFrame]


def gather(results: Iterable[Mapping[str, pd.DataFrame]]) -> Tables:
    """Join the same-named tables of many results."""
    parts: dict[str, list[pd.DataFrame]] = {}
    for result in results:
        for name, table in result.items():
            if len(table):
                parts.setdefault(name, []).append(table)
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def serious_warnings(scores: Mapping[str, Scores]) -> list[str]:
    """Those that could change which model ranks first: on the fits themselves, and on their evidence."""
    on_evidence = _alarms(scores, "log_evidence", "the evidence")
    return _once({label: fit.warning for label, fit in scores.items()}) + on_evidence


def _alarms(scores: Mapping[str, Scores], criterion: str, in_words: str) -> list[str]:
    return _once({label: fit.alarms.get(criterion, "") for label, fit in scores.items()}, f", {in_words}")


def _once(texts: Mapping[str, str], about: str = "") -> list[str]:
    """Each text once, after the models that it is about."""
    return [
        f"{', '.join(label for label in texts if texts[label] == text)}{about}: {text}"
        for text in dict.fromkeys(texts.values())
        if text
    ]


def compared(scores: Mapping[str, Scores], prior_count: float = 1.0) -> tuple[Tables, list[str]]:
    """The comparison's tables, and the warnings that matter for its leading criteria."""
    tables = {
        "comparison": comparison_table(scores),
        "selection": selection_table(scores, prior_count),
        "families": families_table(scores, prior_count),
        "sensitivity": sensitivity_table(scores),
        "robustness": _robustness(scores),
    }
    warnings = [
        *serious_warnings(scores),
        *_alarms(scores, "elpd_new_participant", "predicting a new person"),
    ]
    if strained := [label for label, fit in scores.items() if "elpd_loo" in fit.alarms]:
        under = "every model" if len(strained) == len(scores) > 1 else listing(strained)
        warnings.append(
            f"The leave-one-out score is somewhat too favourable for {under}, because some single choices "
            "sway the estimates. Do not rely on small differences in it. The evidence is not affected."
        )
    if lost := unpredicted(scores):
        warnings.append(
            f"No model predicts better than chance for {count(len(lost), 'participant')}: "
            f"{listing(lost, 20)}. They count in the ranking, but their own estimates mean little."
        )
    return tables, warnings


def _robustness(scores: Mapping[str, Scores]) -> pd.DataFrame:
    fits = {label: fit for label, fit in scores.items() if fit.problem.settings.method == "hierarchical"}
    return robustness_table(
        next(iter(scores.values())).problem.task,
        {label: fit.effects for label, fit in fits.items()},
        {label: fit.totals.get("log_evidence", np.nan) for label, fit in fits.items()},
        {label: bool(fit.warning) or "log_evidence" in fit.alarms for label, fit in fits.items()},
    )


def generalization_warnings(tables: Mapping[str, pd.DataFrame], known: Sequence[str] = ()) -> list[str]:
    """Those that do not repeat a known one."""
    rows = tables["simulation"]
    groups = rows["group"] + ", " if "group" in rows else ""
    pairs = rows.assign(pair=groups + rows["source"] + " to " + rows["target"])
    found = [
        f"{', '.join(own['model'].unique())}, {pair}: {warning}"
        for (pair, warning), own in pairs.groupby(["pair", "warning"], sort=False)
        if warning and not any(warning in text for text in known)
    ]
    if (tail := tables["generalization"].query("flag == @TAIL", local_dict={"TAIL": TAIL})).size:
        found.append(
            f"{len(tail):,} of {len(tables['generalization']):,} short-term prediction scores (G2) are "
            "probably too low, because the person made a choice that the model thought almost impossible. "
            "That drags down the means, so read the medians. Which model fits best is not affected."
        )
    return found


def behaviour_tables(
    trials: Trials, block: int | None = None, by: Sequence[Grouping] = (), stated: Iterable[str] | None = None
) -> tuple[Tables, list[str]]:
    found = [behaviour_of(trials.select(task=task), block, by, stated) for task in trials.tasks]
    return gather(tables for tables, _ in found), [text for _, warnings in found for text in warnings]
