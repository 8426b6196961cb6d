"""The opening sentences on effects: which are clear under the best model, and whether they hold."""

import itertools
import re
from collections.abc import Iterator

import pandas as pd

from bayes_dl.data.trials import task_name
from bayes_dl.errors import count
from bayes_dl.evaluation.estimates.robustness import AVERAGE, MODEL, PRIOR
from bayes_dl.plots.weights import WORTH_MENTION
from bayes_dl.plots.wording import number, probability, term_names
from bayes_dl.report.blocks import Paragraph
from bayes_dl.report.carry_over_answer import between_tasks
from bayes_dl.report.fit_answer import GRADES
from bayes_dl.report.phrases import factor, in_group, interval, is_clear, joined
from bayes_dl.report.study import Study, like, warned

MOST_TOLD = 6
# Where no effect is clear, those whose direction is at least this probable are told instead.
NEARLY_CLEAR = 0.9


def effect_sentences(study: Study) -> list[Paragraph]:
    return [p for rows in study.of_best(study.valued("effects", "mean")) for p in _of_one_fit(study, rows)]


def _of_one_fit(study: Study, effects: pd.DataFrame) -> Iterator[Paragraph]:
    rows = effects[(effects["kind"] != "level") & ~between_tasks(study, effects)]
    if rows.empty:
        return
    rows = rows.assign(certainty=0.5 + (rows["p_positive"] - 0.5).abs())
    rows = rows.sort_values("certainty", ascending=False, kind="stable")
    first, clear = rows.iloc[0], rows[is_clear(rows)]
    told = (
        clear.head(MOST_TOLD) if len(clear) else rows[rows["certainty"] >= NEARLY_CLEAR].head(MOST_TOLD // 2)
    )
    lead = (
        f"On {task_name(first['task'])}{in_group(first)}, under {first['model']}, "
        f"{len(clear) or 'none'} of {count(len(rows), 'effect')} {'are' if len(clear) > 1 else 'is'} clear."
    )
    remarks = ["Clear means that the 95% interval excludes 0."]
    if clear.empty:
        remarks.append("That does not show that there is no effect.")
        if len(told):
            remarks.append("What comes nearest follows.")
    elif len(rows) > 1:
        remarks.append("The intervals are not corrected for the number of effects.")
    if len(clear) > MOST_TOLD:
        remarks.append(f"The {MOST_TOLD} clearest follow, and Effects has the rest.")
    if warned(rows).all():
        remarks.append("This is provisional: a warning on this fit could change it.")
    yield Paragraph(" ".join(remarks), lead)
    for _, effect in told.iterrows():
        claim, size = _claim_and_size(study, effect, effects)
        others = like(study["robustness"], effect, "task", "parameter", "term")
        checks = [*_under_other_priors(effect, others), *_under_rivals(effect, others)] if len(others) else []
        yield Paragraph(" ".join(filter(None, [size, _bayes_factor(effect), *checks])), claim)
    yield from _only_under_rivals(study, first, told)


def _claim_and_size(study: Study, effect: pd.Series, effects: pd.DataFrame) -> tuple[str, str]:
    name, up, clear = study.named(effect["model"], effect["parameter"]), effect["mean"] > 0, is_clear(effect)
    latent = f"On the latent scale it is {interval(*effect[['mean', 'lower', 'upper']])}."
    change = interval(effect["natural_mean"], effect["natural_lower"], effect["natural_upper"], decimals=3)
    verb = "is" if clear else "may be"
    if pair := _groups_compared(effect, effects):
        (first, one), (second, other) = pair
        claim = f"{name} {verb} {'higher' if up else 'lower'} for {first} than for {second}"
        size = f"The medians are {number(one, 3)} and {number(other, 3)}, a difference of {change}."
    elif effect["kind"] == "contrast" and effect["term"] in study.battery.covariates:
        claim = f"{name} {verb} {'higher' if up else 'lower'} in people with a higher {effect['term']}"
        size = f"The median changes by {change} for each standard deviation of {effect['term']}."
    elif effect["kind"] == "correlation":
        both = effect["term"].removeprefix("correlation[").removesuffix("]").replace(", ", " and ")
        claim = f"the link between {both} {verb} {'positive' if up else 'negative'}"
        size = f"Across people they correlate {change}."
    elif effect["kind"] == "spread":
        (term,) = term_names([effect["term"].removeprefix("ln sigma: ")])
        where = f"for {term.replace(' - ', ' than for ')}" if term.count(" - ") == 1 else f"with {term}"
        claim = f"the spread of {name} {verb} {'wider' if up else 'narrower'} {where}"
        size = f"The ratio of the standard deviations is {change}."
    else:
        claim, size = (
            f"the effect {effect['term']} on {name} {verb} {'positive' if up else 'negative'}",
            latent,
        )
    if not clear:
        size += f" The probability of that direction is {probability(effect['certainty'])}."
    return f"{claim[0].upper()}{claim[1:]}.", size


def _groups_compared(effect: pd.Series, effects: pd.DataFrame) -> tuple[tuple[str, float], ...]:
    """The two groups and their medians, if that is what the effect is. A group's name may hold anything."""
    start = effect["term"].partition("[")[0] + "["
    levels = effects[(effects["kind"] == "level") & (effects["parameter"] == effect["parameter"])]
    medians = [
        (row.term[len(start) : -1], row.natural_mean)
        for row in levels.itertuples()
        if row.term.startswith(start)
    ]
    pairs = {f"{start}{a[0]} - {b[0]}]": (a, b) for a, b in itertools.permutations(medians, 2)}
    return pairs.get(effect["term"], ()) if effect["kind"] == "contrast" else ()


def _bayes_factor(effect: pd.Series) -> str:
    if pd.isna(value := effect["bayes_factor"]):
        return ""
    if grades := [word for least, word in GRADES.items() if value >= least]:
        verdict = f"{grades[0]} evidence for one"
    else:
        verdict = "evidence against one" if value <= 1 / WORTH_MENTION else "too little to decide"
    covariates = " x ".join(re.sub(r"\[.*?\](?=:|$)", "", effect["term"]).split(":"))
    return f"The Bayes factor for any effect of {covariates} on it is {factor(value)}, which is {verdict}."


def _agrees(effect: pd.Series, rows: pd.DataFrame) -> pd.Series:
    return (rows["mean"] > 0) == (effect["mean"] > 0)


def _under_other_priors(effect: pd.Series, others: pd.DataFrame) -> Iterator[str]:
    rows = others[(others["variant"] == PRIOR) & (others["model"] == effect["model"])]
    if rows.empty:
        return
    names = rows["prior_width"].map(lambda width: "narrower" if width < 1 else "wider")
    yield f"Under {_verdicts(effect, rows, names, ' priors')}."
    if rows["bayes_factor"].notna().all():
        factors = (
            f"{factor(value)} ({name})" for value, name in zip(rows["bayes_factor"], names, strict=True)
        )
        yield f"The Bayes factor becomes {joined(factors)}."


def _under_rivals(effect: pd.Series, others: pd.DataFrame) -> Iterator[str]:
    own = others[(others["variant"] == MODEL) & (others["model"] == effect["model"])]
    if own.empty:
        return
    alike = like(others, own.iloc[0], "averaged_with")
    if len(rivals := alike[(alike["variant"] == MODEL) & (alike["model"] != effect["model"])]):
        yield f"Under {_verdicts(effect, rivals, rivals['model'])}."
    if len(average := alike[alike["variant"] == AVERAGE].dropna(subset="mean")):
        state = "clear" if is_clear(average).all() else "not clear"
        weight = own["weight"].iloc[0]
        share = "over 99%" if weight > 0.99 else f"{weight:.0%}"
        yield f"Averaged over these models it is {state}, with {share} of the weight on {effect['model']}."


def _verdicts(effect: pd.Series, rows: pd.DataFrame, names: pd.Series, noun: str = "") -> str:
    """'A and B it is clear; under C it points the other way'."""
    agrees, clear = _agrees(effect, rows), is_clear(rows)
    kinds = {
        "is clear": agrees & clear,
        "points the same way but is not clear": agrees & ~clear,
        "points the other way but is not clear": ~agrees & ~clear,
        "is clearly reversed": ~agrees & clear,
    }
    names = names + warned(rows).map({True: " (with a warning)", False: ""})
    return "; under ".join(
        f"{joined(names[which])}{noun} it {text}" for text, which in kinds.items() if which.any()
    )


def _only_under_rivals(study: Study, best: pd.Series, told: pd.DataFrame) -> Iterator[Paragraph]:
    """What a paper that had fitted another model would have reported."""
    rows = like(study.valued("robustness", "mean"), best, "task")
    if rows.empty:
        return
    rows = rows[(rows["variant"] == MODEL) & (rows["model"] != best["model"]) & is_clear(rows)]
    known = set(zip(told["parameter"], told["term"], strict=True))
    found = [
        f"{study.named(own['model'].iloc[0], name)}, {term_names([term])[0]}, under {joined(own['model'])}"
        for (name, term), own in rows.groupby(["parameter", "term"], sort=False)
        if (name, term) not in known
    ]
    if found:
        more = f"; and {len(found) - MOST_TOLD} more" if len(found) > MOST_TOLD else ""
        yield Paragraph(f"{'; '.join(found[:MOST_TOLD])}{more}.", "Clear under a model that ranks lower:")
