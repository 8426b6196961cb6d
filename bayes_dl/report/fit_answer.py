"""The opening sentences on which model fits, how sure that is, and where the criteria disagree."""

import pandas as pd
from scipy import special

from bayes_dl.data.trials import task_name
from bayes_dl.evaluation.criteria.families import DECIDED, named_in, verdict
from bayes_dl.plots.canvas import split
from bayes_dl.plots.weights import WORTH_MENTION
from bayes_dl.plots.wording import criterion_name, number, probability
from bayes_dl.report.blocks import Paragraph
from bayes_dl.report.phrases import METHOD_NAMES, factor, in_group, joined
from bayes_dl.report.study import Study, failed, like, ranked, warned

GRADES = {100: "decisive", 10: "strong", WORTH_MENTION: "moderate"}
# Criteria that pay for complexity, and so can choose a model. `bic_vs_baseline` ranks as `bic` does.
FROM_POSTERIORS = ("log_evidence", "elpd_new_participant", "elpd_loo", "elpd_waic", "elpd_future")
PENALISED_MAXIMA = ("bic", "aic", "mdl")
# A model misses the behaviour if so many shares would fall outside their intervals this rarely by chance:
# from 5 of 20. Shares are not independent, so this is a rough guide, and set strictly.
MISFIT_LEVEL = 0.01


def fit_sentences(study: Study, comparison: pd.DataFrame) -> Paragraph:
    order = ranked(comparison)
    best = order.iloc[0]
    where = f"{task_name(best['task'])}{in_group(best)}"
    if len(order) == 1:
        lead, sentences = f"On {where}, only {best['model']} has a result, so no models are compared.", []
    else:
        close = _close_rivals(order)
        claim = "ranks first, but not clearly" if close else "fits best"
        lead = f"On {where}, {best['model']} {claim}."
        sentences = [_certainty(order, close), _beyond_the_sample(comparison, best, close)]
    sentences += [
        _misfit(like(study.valued("predictive", "observed"), best, "task", "method", "model"), len(order)),
        _against_baseline(comparison, best),
        _left_out(comparison, order),
        _most_common(like(study["selection"], best, "task")) if best["n_participants"] > 1 else "",
    ]
    return Paragraph(" ".join(filter(None, sentences)), lead)


def rule_sentence(families: pd.DataFrame) -> str:
    """For one group and task. The two methods ask different questions, so each answer names its own."""
    first = families.iloc[0]
    where = f"On {task_name(first['task'])}{in_group(first)}"
    if named_in(families, "best_left_out"):
        return f"{where}, the evidence on rules gives {verdict(families)}."
    questions = {"hierarchical": "if everyone follows the same rules", "individual": "if people differ"}
    verdicts = {rows["method"].iloc[0]: verdict(rows) for rows in split(families, "method")}
    asked = [method for method in questions if method in verdicts]
    if len(set(verdicts.values())) == 1:
        answers = [f"{joined(questions[method] for method in asked)}: {verdicts[asked[0]]}."]
    else:
        answers = [f"{questions[method]}: {verdicts[method]}." for method in asked]
    return f"{where}, {' But '.join(answers)}"


def _within_error(rows: pd.DataFrame) -> pd.Series:
    """Whether the 95% interval of each distance from the best reaches zero."""
    people = rows["n_participants"].astype(float)
    freedom = (people - 1).mask(_is_whole(rows) | (people < 2), float("inf"))
    return rows["delta"] <= special.stdtrit(freedom, 0.975) * rows["delta_se"].astype(float)


def _is_whole(rows: pd.DataFrame | pd.Series) -> pd.Series | bool:
    """A hierarchical evidence is one number for the sample, with a Monte Carlo error and no paired one."""
    return (rows["method"] == "hierarchical") & (rows["criterion"] == "log_evidence")


def _close_rivals(order: pd.DataFrame) -> list[str]:
    """Every rival is checked, since a distant one can have a far larger error than the runner-up."""
    rivals = order.iloc[1:]
    return list(rivals["model"][_within_error(rivals) | (rivals["bayes_factor"] < WORTH_MENTION)])


def _certainty(order: pd.DataFrame, close: list[str]) -> str:
    second = order.iloc[1]
    details = [f"{METHOD_NAMES[second['method']]} fit"]
    if pd.notna(second["delta_se"]):
        error = "Monte Carlo error" if _is_whole(second) else "standard error"
        details.append(f"{error} {number(second['delta_se'])}")
    sentences = [
        f"It leads {second['model']} by {number(second['delta'])} in {criterion_name(second['criterion'])} "
        f"({'; '.join(details)})."
    ]
    if pd.notna(second["bayes_factor"]):
        which = "the" if second["criterion"] == "log_evidence" else "an approximate"
        sentences.append(
            f"That makes the data {factor(second['bayes_factor'])} times as probable ({which} Bayes factor)."
        )
    if close:
        error_decides = (order["bayes_factor"][order["model"].isin(close)] >= WORTH_MENTION).any()
        given = "But given the errors, it" if error_decides else "It"
        sentences.append(f"{given} is not distinguishable from {joined(close, 'or')}, so name no winner.")
    elif grades := [word for least, word in GRADES.items() if second["bayes_factor"] >= least]:
        sentences.append(f"The evidence in this sample is {grades[0]}.")
    if doubtful := list(order["model"][warned(order)]):
        sentences.append(f"This is provisional: the warnings on {joined(doubtful)} could change the order.")
    return " ".join(sentences)


def _beyond_the_sample(comparison: pd.DataFrame, best: pd.Series, close: list[str]) -> str:
    """A hierarchical Bayes factor says nothing on another sample. The paired errors of this criterion do."""
    order = ranked(comparison, "elpd_new_participant")
    if len(order) < 2 or close:
        return ""
    first, rivals = order.iloc[0], order.iloc[1:]
    if first["model"] != best["model"]:
        return f"But {first['model']} predicts a new participant best, so this may not hold for other people."
    if len(tied := rivals["model"][_within_error(rivals)]):
        return (
            f"In predicting a new participant, though, it is not distinguishable from {joined(tied, 'or')}, "
            "so another sample could reverse the order."
        )
    if rivals["delta_se"].isna().any():
        return ""
    return (
        "It also predicts a new participant best by a clear margin, so another sample would probably agree."
    )


def _most_common(selection: pd.DataFrame) -> str:
    if selection.empty:
        return ""
    top = selection.loc[selection["frequency"].idxmax()]
    chance = top["protected_exceedance"]
    claim = f"{top['model']} is the most common, in"
    if chance < DECIDED:
        claim = f"it is open which is the most common; {top['model']} leads with"
    return (
        f"If people differ in their model, {claim} an estimated {top['frequency']:.0%} "
        f"of people. The probability that no other is as common is {probability(chance)} "
        "(protected exceedance)."
    )


def _misfit(predictive: pd.DataFrame, models: int) -> str:
    """A ranking is only relative, so say when the winner, playing freely, does not choose as people did."""
    if predictive.empty:
        return ""
    rows = predictive[predictive["mode"] == "simulated"]
    missed = int((~rows["observed"].between(rows["lower"], rows["upper"])).sum())
    if not missed or special.bdtrc(missed - 1, len(rows), 0.05) >= MISFIT_LEVEL:
        return ""
    subject = "even the best of the models compared" if models > 1 else "it"
    return (
        f"But {subject} does not reproduce the behaviour: {missed} of {len(rows)} observed points "
        f"lie outside the 95% intervals of {rows['model'].iloc[0]}'s simulations. The ranking stands, but "
        "the model misses something, so read its parameters with care."
    )


def _against_baseline(comparison: pd.DataFrame, best: pd.Series) -> str:
    rows = like(ranked(comparison, "bic_vs_baseline"), best, "model")
    if rows.empty or rows["value"].iloc[0] > 0:
        return ""
    return (
        f"By BIC, {best['model']} does no better than a baseline that learns nothing, so ranking first says "
        "little for it."
    )


def _left_out(comparison: pd.DataFrame, order: pd.DataFrame) -> str:
    broken = list(comparison["model"][failed(comparison)].unique())
    unscored = [model for model in comparison["model"].unique() if model not in [*broken, *order["model"]]]
    name = criterion_name(order["criterion"].iloc[0])
    reasons = [f"{joined(who)} ({why})" for who, why in [(broken, "failed"), (unscored, f"no {name}")] if who]
    return f"The ranking leaves out {'; '.join(reasons)}, which might be better." if reasons else ""


def criteria_rows(comparison: pd.DataFrame) -> pd.DataFrame:
    """One task's rows without repeats: criteria at the maxima are the same whichever method made the fit."""
    from_maxima = comparison["criterion"].isin([*PENALISED_MAXIMA, "bic_vs_baseline", "g2_baseline"])
    # Distances are from the best of one method's fits, so all come from the method with fewest failures.
    fullest = max(
        split(comparison[from_maxima], "method"), key=lambda rows: rows["value"].count(), default=None
    )
    maxima = None if fullest is None else fullest.assign(method="mle")
    return pd.concat([maxima, comparison[~from_maxima]])


def disagreement(comparison: pd.DataFrame) -> str:
    """For one group and task: which criteria put which model first."""
    rows = criteria_rows(comparison).dropna(subset="delta")
    rows = rows[rows["criterion"].isin([*FROM_POSTERIORS, *PENALISED_MAXIMA])]
    rankings = [part for part in split(rows, "method", "criterion") if len(part) > 1]
    if len(rankings) < 2:
        return ""
    backers: dict[str, list[str]] = {}
    for part in rankings:
        top = part.loc[part["delta"].idxmin()]
        method = "" if top["criterion"] in PENALISED_MAXIMA else f" ({METHOD_NAMES[top['method']]})"
        backers.setdefault(top["model"], []).append(criterion_name(top["criterion"]) + method)
    where = f"{task_name(top['task'])}{in_group(top)}"
    if len(backers) == 1:
        return f"On {where}, all {len(rankings)} criteria that pay for complexity put {top['model']} first."
    camps = (f"{model} is first by {joined(names)}" for model, names in backers.items())
    return (
        f"On {where}, the criteria disagree: {'; '.join(camps)}. So the winner depends on the question: say "
        "which criterion you report."
    )
