"""The opening sentences on which model predicts another task, in the short and in the long term."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayes_dl.errors import count
from bayes_dl.evaluation.across_tasks.generalization import against_others, mean_squared_deviation
from bayes_dl.plots.choices import in_common_words
from bayes_dl.plots.wording import number, probability
from bayes_dl.report.blocks import Paragraph
from bayes_dl.report.phrases import METHOD_NAMES, in_group, joined
from bayes_dl.report.study import PAIR, Study, failed, leading, like, ranked, warned
from bayes_dl.stats.anova import sign_test

LEVEL = 0.05


def transfers(study: Study) -> list[pd.DataFrame]:
    """G2 by participant, for each pair of different tasks."""
    pairs = leading(study["generalization"], "g2", *PAIR)
    return [rows for rows in pairs if rows["source"].iloc[0] != rows["target"].iloc[0]]


def generalization_sentences(study: Study, rows: pd.DataFrame) -> list[Paragraph]:
    first, keys = rows.iloc[0], ("source", "target", "method")
    pair = f"From {first['source']} to {first['target']}{in_group(first)}"
    g2 = rows.pivot(index="participant", columns="model", values="g2")[rows["model"].unique()]
    g2 = g2.dropna(axis=1, how="all")
    answers = {"short": [*_short_term(g2, first["method"]), *_personal(rows, g2.median().idxmax())]}
    if len(simulated := like(study.valued("simulation", "msd"), first, *keys)):
        simulated = simulated.sort_values("msd", kind="stable")
        answers["long"] = _long_term(simulated, like(study["curves"], simulated.iloc[0], *keys, "model"))
    if doubtful := list(rows["model"][warned(rows) & ~failed(rows)].unique()):
        answers["short"].append(f"This is provisional: the warnings on {joined(doubtful)} could change it.")
    if absent := [model for model in rows["model"].unique() if model not in g2]:
        answers["short"].append(f"There is no result for {joined(absent, 'or')}.")
    return [Paragraph(" ".join(text), f"{pair}, {term} term.") for term, text in answers.items()]


def fit_against_generalization(study: Study, rows: pd.DataFrame) -> str:
    """Whether the model that ranks first on the source also predicts the target best."""
    first = rows.iloc[0]
    medians = rows.groupby("model", sort=False)["g2"].median().dropna()
    if len(medians) < 2:
        return ""
    source = first.rename({"source": "task"})
    winners = {
        f"in fit to {first['source']}": ranked(comparison)["model"].iloc[0]
        for comparison in study.comparisons
        if len(like(comparison, source, "task"))
    }
    winners[f"in predicting {first['target']} in the short term"] = medians.idxmax()
    if len(simulated := like(study.valued("simulation", "msd"), first, "source", "target", "method")):
        winners["in the long term"] = simulated.loc[simulated["msd"].idxmin(), "model"]
    start = f"Fit and generalization{in_group(first)}"
    if len(set(winners.values())) == 1:
        return f"{start} agree: {medians.idxmax()} is first {joined(winners)}."
    places = [f"{model} {'' if i else 'is first '}{role}" for i, (role, model) in enumerate(winners.items())]
    return f"{start} disagree: {joined(places)}."


def _mostly_positive(values: pd.Series) -> bool:
    """A two-sided sign test, which the huge negative G2 of a few people cannot sway."""
    return bool((values > 0).sum() > (values < 0).sum() and sign_test(values.to_numpy()) < LEVEL)


def _personal(rows: pd.DataFrame, best: str) -> Iterator[str]:
    """Beating chance may only show that people are alike."""
    if "g2_others" not in rows:
        return
    found = {model: against_others(own) for model, own in rows.groupby("model", sort=False)}
    if found[best]["n_compared"]:
        yield own_against_others(found[best], "parameters", "other people's parameters")
    for word, sign in {"better": 1, "worse": -1}.items():
        if rivals := [model for model in found if model != best and _direction(found[model]) == sign]:
            yield f"Under {joined(rivals)}, people's own parameters predict them {word} than others' do."


def _direction(summary: Any) -> int:
    """1 if knowing the person clearly helps, -1 if it clearly harms, and otherwise 0."""
    return int(np.sign(summary["median_gain"])) if summary["p_sign_test"] < LEVEL else 0


def own_against_others(summary: Any, own: str, others: str) -> str:
    """For a row as `against_others` gives it."""
    verdict = {
        1: "The prediction is personal",
        0: "The prediction is not shown to be personal",
        -1: "Knowing the person makes the prediction worse",
    }[_direction(summary)]
    p = probability(summary["p_sign_test"], 3) if pd.notna(summary["p_sign_test"]) else ""
    test = f" (sign test, p {p if p[0] in '<>' else f'= {p}'})" if p else ""
    return (
        f"{verdict}: {others} give a median G² of {number(summary['median_others'])}, and a person's own "
        f"{own} do better for {summary['n_own_better']:.0f} of {summary['n_compared']:.0f}{test}."
    )


def _short_term(g2: pd.DataFrame, method: str) -> list[str]:
    best = g2.median().idxmax()
    own, rivals = g2[best].dropna(), g2.columns.drop(best)
    median = number(own.median())
    claim = "predicts each next choice best, and beats" if len(rivals) else "beats"
    sentences = [
        f"{best} {claim} chance for {(own > 0).sum()} of {count(len(own), 'participant')} "
        f"(median G² {median}, where 0 is chance; {METHOD_NAMES[method]} fit)."
    ]
    if own.median() <= 0:
        sentences.append("So no model predicts the typical participant better than chance.")
    elif not _mostly_positive(own):
        sentences.append("That is not distinguishable from chance (sign test).")
    if close := [rival for rival in rivals if not _mostly_positive(g2[best] - g2[rival])]:
        sentences.append(f"It is not distinguishable from {joined(close, 'or')} (paired sign tests).")
    elif len(rivals):
        sentences.append("It beats each other model for most participants (paired sign tests).")
    return sentences


def _long_term(order: pd.DataFrame, curves: pd.DataFrame) -> list[str]:
    best, rivals = order.iloc[0], order.iloc[1:]
    chance = mean_squared_deviation(
        1 / in_common_words(curves, "curves")["series"].nunique(), curves["observed"]
    )
    claim = "comes nearest to people's choices:" if len(rivals) else "is"
    sentences = [
        f"Playing alone, {best['model']} {claim} about {number(np.sqrt(best['msd']))} percentage points off "
        f"(MSD {number(best['msd'])}). Random choice has an MSD of {number(chance)}"
        f"{', so no model does better than that' if best['msd'] >= chance else ''}."
    ]
    error = special.ndtri(1 - LEVEL / 2) * np.hypot(rivals["msd_se"], best["msd_se"])
    if len(close := rivals["model"][rivals["msd"] - best["msd"] <= error]):
        sentences.append(f"Its lead over {joined(close)} is within the simulation's error, so call it a tie.")
    elif len(rivals):
        second = rivals.iloc[0]
        sentences.append(
            f"{second['model']} follows with {number(second['msd'])}; whether that order would hold in "
            "another sample is not tested."
        )
    return sentences
