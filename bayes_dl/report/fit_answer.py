"""The opening sentences on which model fits, how sure that is, and where the criteria disagree."""

import pandas as pd
from scipy import special

from bayes_dl.evaluation.families import verdict
from bayes_dl.plots.canvas import split
from bayes_dl.plots.weights import WORTH_MENTION
from bayes_dl.plots.wording import criterion_name, number
from bayes_dl.report.phrases import METHOD_NAMES, factor, in_group, joined
from bayes_dl.report.study import Study, failed, like, ranked, warned

GRADES = {100: "decisive", 10: "strong", WORTH_MENTION: "moderate"}
# Criteria that pay for complexity, and so can choose a model. `bic_vs_baseline` ranks as `bic` does.
FROM_POSTERIORS = ("log_evidence", "elpd_new_participant", "elpd_loo", "elpd_waic", "elpd_future")
PENALISED_MAXIMA = ("bic", "aic", "mdl")


def fit_sentences(study: Study, contest: pd.DataFrame) -> str:
    order = ranked(contest)
    best = order.iloc[0]
    where = f"{best['task']}{in_group(best)}"
    if len(order) == 1:
        sentences = [f"On {where}, only {best['model']} has a result, so no models are compared."]
    else:
        basis = f"{criterion_name(best['criterion'])} ({METHOD_NAMES[best['method']]} fit)"
        close = _close_rivals(order)
        claim = "ranks first" if close else "fits best"
        sentences = [f"On {where}, {best['model']} {claim} of {len(order)} models, by {basis}."]
        sentences += [_certainty(order, close), _beyond_the_sample(contest, best, close)]
    families = like(study["families"], best, "task", "method")
    sentences += [
        f"The evidence on rules: {verdict(families)}." if len(families) else "",
        _most_common(like(study["selection"], best, "task")),
        _against_baseline(contest, best),
        _left_out(contest, order),
    ]
    return " ".join(filter(None, sentences))


def _within_error(rows: pd.DataFrame) -> pd.Series:
    """Whether a 95% interval of each distance from the best reaches zero. An unknown error decides nothing."""
    people = rows["n_participants"].astype(float)
    # A hierarchical evidence is one number for the sample, with a Monte Carlo error and no paired one.
    whole = (rows["method"] == "hierarchical") & (rows["criterion"] == "log_evidence")
    multiplier = special.stdtrit((people - 1).mask(whole | (people < 2), float("inf")), 0.975)
    return rows["delta"] <= multiplier * rows["delta_se"].astype(float)


def _close_rivals(order: pd.DataFrame) -> list[str]:
    """Every rival is checked, since a distant one can have a far larger error than the runner-up."""
    rivals = order.iloc[1:]
    return list(rivals["model"][_within_error(rivals) | (rivals["bayes_factor"] < WORTH_MENTION)])


def _certainty(order: pd.DataFrame, close: list[str]) -> str:
    second = order.iloc[1]
    error = "" if pd.isna(second["delta_se"]) else f"standard error {number(second['delta_se'])}"
    kind = "Bayes factor" if second["criterion"] == "log_evidence" else "approximate Bayes factor"
    odds = "" if pd.isna(second["bayes_factor"]) else f"{kind} {factor(second['bayes_factor'])}"
    detail = "; ".join(filter(None, [error, odds]))
    lead = f"it leads {second['model']} by {number(second['delta'])}{f' ({detail})' * bool(detail)}"
    if close:
        why = ", but the error of the difference is too large" * bool(second["bayes_factor"] >= WORTH_MENTION)
        if second["model"] not in close:
            why = f", but its lead over {joined(close)} is within the error"
        text = f"It is not distinguishable from {joined(close, 'or')}: {lead}{why}."
    else:
        grade = next((word for least, word in GRADES.items() if second["bayes_factor"] >= least), None)
        text = f"The evidence in this sample is {grade}: {lead}." if grade else f"On that criterion {lead}."
    if doubtful := list(order["model"][:2][warned(order[:2])]):
        text += f" This is provisional, because of warnings on {joined(doubtful)}."
    return text


def _beyond_the_sample(contest: pd.DataFrame, best: pd.Series, close: list[str]) -> str:
    """A hierarchical Bayes factor says nothing on another sample. The paired errors of this criterion do."""
    order = ranked(contest, "elpd_new_participant")
    if len(order) < 2 or close:
        return ""
    first, rivals = order.iloc[0], order.iloc[1:]
    if first["model"] != best["model"]:
        return f"But {first['model']} predicts a new participant best."
    if len(tied := rivals["model"][_within_error(rivals)]):
        return (
            f"In predicting a new participant, though, it is not distinguishable from {joined(tied, 'or')}."
        )
    if rivals["delta_se"].isna().any():
        return ""
    return "It also predicts a new participant best, by more than the paired error."


def _most_common(selection: pd.DataFrame) -> str:
    if selection.empty:
        return ""
    top = selection.loc[selection["frequency"].idxmax()]
    return (
        f"If people differ in their model, {top['model']} is estimated to be the most common "
        f"({top['frequency']:.0%} of people; protected exceedance probability {top['protected_exceedance']:.2f})."
    )


def _against_baseline(contest: pd.DataFrame, best: pd.Series) -> str:
    rows = like(ranked(contest, "bic_vs_baseline"), best, "model")
    if rows.empty or rows["value"].iloc[0] > 0:
        return ""
    return f"By BIC, {best['model']} does no better than a baseline that learns nothing."


def _left_out(contest: pd.DataFrame, order: pd.DataFrame) -> str:
    broken = list(contest["model"][failed(contest)].unique())
    unscored = [model for model in contest["model"].unique() if model not in [*broken, *order["model"]]]
    name = criterion_name(order["criterion"].iloc[0])
    reasons = [f"{joined(broken)} (failed)"] * bool(broken)
    reasons += [f"{joined(unscored)} (no {name})"] * bool(unscored)
    return f"The ranking leaves out {'; '.join(reasons)}." if reasons else ""


def criteria_rows(comparison: pd.DataFrame) -> pd.DataFrame:
    """One task's rows without repeats: criteria at the maxima are the same whichever method made the fit."""
    from_maxima = comparison["criterion"].isin([*PENALISED_MAXIMA, "bic_vs_baseline", "g2_baseline"])
    # Distances are from the best of one method's fits, so all are taken from the method with fewest failures.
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
        method = f"{METHOD_NAMES[top['method']]} " * (top["criterion"] not in PENALISED_MAXIMA)
        backers.setdefault(top["model"], []).append(method + criterion_name(top["criterion"]))
    where = f"{top['task']}{in_group(top)}"
    if len(backers) == 1:
        return f"On {where}, all {len(rankings)} criteria that pay for complexity put {top['model']} first."
    camps = (f"{model} is first by {joined(names)}" for model, names in backers.items())
    return f"On {where}, the criteria disagree: {'; '.join(camps)}."
