"""The answer in a few lines that can be read aloud: which model, how sure, what differs, what to doubt.

Each line says the same thing once for all the tasks and groups of which it is true.
"""

from collections.abc import Iterable, Iterator, Sequence

from bayes_dl.data.trials import DEFAULT_TASK
from bayes_dl.display.blocks import Paragraph, sentences
from bayes_dl.display.numbers import bayes_factor
from bayes_dl.display.rows import split
from bayes_dl.errors import count, joined
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.across_tasks import (
    GeneralizationVerdict,
    Knowing,
    carry_over_verdicts,
    generalization_verdicts,
)
from bayes_dl.report.verdicts.effects import Effect, EffectsVerdict, Support, effects_verdicts
from bayes_dl.report.verdicts.fit import Agreement, FitVerdict, OtherSample, criteria_verdicts, fit_verdicts
from bayes_dl.report.verdicts.scope import Scope
from bayes_dl.report.wording.effects import claim_of
from bayes_dl.report.wording.headroom import headroom_clauses
from bayes_dl.report.wording.phrases import among, capitalised

MOST_EFFECTS = 3
OTHER_SAMPLE = {
    OtherSample.UNTESTED: " in this sample",
    OtherSample.WOULD_AGREE: ", and another sample would probably agree",
    OtherSample.DOUBTFUL: " in this sample",
    OtherSample.COULD_REVERSE: ", but another sample could reverse the order",
    OtherSample.FAVOURS_ANOTHER: ", but another model predicts new people better",
}
KNOWING = {
    Knowing.HELPS: "A person's own parameters predict them better than other people's do.",
    Knowing.NOT_SHOWN: "A person's own parameters are not shown to do better than other people's.",
    Knowing.HARMS: "A person's own parameters predict them worse than other people's do.",
}

# What is said of one task and group. It starts in lower case, unless it starts with a user's name.
type Clause = tuple[Scope, str]


def in_brief(study: Study) -> list[Paragraph]:
    """Give a line for each question that this analysis can answer."""
    fits = fit_verdicts(study)
    if not fits:
        return [Paragraph("No fit gave a result.")]
    effects = effects_verdicts(study)
    lines = {
        "Which model.": [*_said(study, _winners(study, fits)), *_said(study, _mixtures(study))],
        "How sure.": _said(study, _certainty(fits)),
        "How good.": _said(study, headroom_clauses(study)),
        "What differs.": _said(study, _differences(study, effects)),
        "What generalizes.": [*_predictions(generalization_verdicts(study)), *_carried_over(study)],
        "What to doubt.": _doubts(study, fits, effects) or ["No check raised a doubt."],
    }
    return [Paragraph(sentences(*texts), lead) for lead, texts in lines.items() if texts]


def _said(study: Study, clauses: Iterable[Clause]) -> list[str]:
    """Make a sentence of each clause, which says where it holds unless that is everywhere."""
    scopes_by_text: dict[str, list[Scope]] = {}
    for scope, text in clauses:
        scopes_by_text.setdefault(text, []).append(scope)
    everywhere = {Scope.of(rows.iloc[0]) for rows in study.comparisons}
    tasks_are_named = len(study.battery.tasks) > 1
    texts = []
    for text, scopes in scopes_by_text.items():
        where = _where(scopes, tasks_are_named)
        is_of_all_tasks = {scope.task for scope in scopes} >= set(study.battery.tasks)
        if where and not (set(scopes) >= everywhere and is_of_all_tasks):
            texts.append(f"{capitalised(where)}, {text}.")
        else:
            texts.append(f"{text if text.split()[0].rstrip(',') in study.models else capitalised(text)}.")
    return texts


def _where(scopes: Sequence[Scope], tasks_are_named: bool) -> str:
    """Write 'on igt and on sgt in the group old'."""
    places = []
    for scope in scopes:
        task = f"on {scope.task}" if tasks_are_named and scope.task != DEFAULT_TASK else ""
        places.append(f"{task}{among(scope)}".lstrip(", "))
    return joined(dict.fromkeys(filter(None, places)))


def _winners(study: Study, fits: Sequence[FitVerdict]) -> Iterator[Clause]:
    for verdict in fits:
        models = count(1 + len(verdict.ranking.gaps), "model")
        if not verdict.ranking.is_contested:
            state = "was fitted" if len(study.models) == 1 else "has a result"
            yield verdict.scope, f"only {verdict.winner} {state}, so no models are compared"
        elif verdict.close_rivals:
            yield verdict.scope, f"{verdict.winner} ranks first of {models}, but there is no clear winner"
        else:
            yield verdict.scope, f"{verdict.winner} fits best of {models}"


def _mixtures(study: Study) -> Iterator[Clause]:
    for shares in split(study.valued("mixture_shares", "share"), "group", "task"):
        top = shares.loc[shares["share"].idxmax()]
        share = f"{top['share']:.0%} (95% interval {top['lower']:.0%} to {top['upper']:.0%})"
        yield Scope.of(top), f"if people differ in their model, {share} of them follow {top['model']}"


def _certainty(fits: Sequence[FitVerdict]) -> Iterator[Clause]:
    for verdict in fits:
        if verdict.close_rivals:
            yield verdict.scope, f"the data do not tell {verdict.winner} from {_few(verdict.close_rivals)}"
        elif verdict.grade:
            second = verdict.ranking.gaps[0]
            factor = (
                "Bayes factor" if verdict.ranking.criterion == "log_evidence" else "approximate Bayes factor"
            )
            evidence = (
                f"{verdict.grade} ({factor} {bayes_factor(second.bayes_factor)} against {second.model})"
            )
            yield verdict.scope, f"the evidence is {evidence}{OTHER_SAMPLE[verdict.other_sample]}"
        elif verdict.ranking.is_contested:
            yield verdict.scope, f"{verdict.winner} leads every other model by more than its error"


def _few(models: Sequence[str]) -> str:
    return joined(models, "or") if len(models) <= 3 else f"{models[0]} or {len(models) - 1} other models"


def _differences(study: Study, verdicts: Sequence[EffectsVerdict]) -> Iterator[Clause]:
    for verdict in verdicts:
        if not verdict.n_clear:
            which = (
                "the effect is not" if verdict.n_effects == 1 else f"none of {verdict.n_effects} effects is"
            )
            yield verdict.scope, f"{which} clear, though that does not rule out a difference"
            continue
        told = verdict.told[:MOST_EFFECTS]
        claims = "; ".join(_claims(study, verdict, told))
        n_untold = verdict.n_clear - len(told)
        n_unclear = verdict.n_effects - verdict.n_clear
        if n_untold:
            claims += f". {count(n_untold, 'further effect')} {_are(n_untold)} clear too"
        if n_unclear:
            others = "effect" if n_unclear == 1 else f"{n_unclear} effects"
            claims += f". The other {others} {_are(n_unclear)} not clear"
        yield verdict.scope, claims


def _claims(study: Study, verdict: EffectsVerdict, told: Sequence[Effect]) -> Iterator[str]:
    """A parameter is named once, and is "it" in the claims that follow."""
    for before, effect in zip([None, *told], told, strict=False):
        is_same = before is not None and before.parameter == effect.parameter
        yield claim_of(
            effect, "it" if is_same else study.named(verdict.model, effect.parameter), verdict.method
        )


def _are(number: int) -> str:
    return "is" if number == 1 else "are"


def _predictions(verdicts: Sequence[GeneralizationVerdict]) -> Iterator[str]:
    for verdict in verdicts:
        found = verdict.short_term
        start = f"From {verdict.scope.task} to {verdict.target}{among(verdict.scope)}"
        if not found.beats_chance:
            rank = "ranks first but " if found.is_contested else ""
            yield f"{start}, {found.winner} {rank}is not shown to beat chance."
        elif found.close_rivals:
            yield f"{start}, {found.winner} beats chance and ranks first, though not clearly."
        else:
            yield f"{start}, {found.winner} {'predicts best and ' if found.beaten else ''}beats chance."
    leaders = [verdict.short_term for verdict in verdicts if verdict.short_term.beats_chance]
    knowing = {found.personal[found.winner].knowing for found in leaders if found.winner in found.personal}
    if len(knowing) == 1:
        yield KNOWING[knowing.pop()]
    elif Knowing.HELPS in knowing:
        yield "A person's own parameters do better than other people's in only some of these."
    elif knowing:
        yield KNOWING[Knowing.NOT_SHOWN]


def _carried_over(study: Study) -> Iterator[str]:
    for verdict in carry_over_verdicts(study):
        if verdict.carried:
            names = joined(study.named(verdict.model, name) for name in verdict.carried)
            where = "" if verdict.group is None else f" in the group {verdict.group}"
            yield f"Between {joined(verdict.tasks)}{where}, people tend to keep their order in {names}."


def _doubts(study: Study, fits: Sequence[FitVerdict], effects: Sequence[EffectsVerdict]) -> list[str]:
    on_results = study.warnings(about_data=False)
    n_serious = sum(issue.is_serious for issue in on_results)
    n_on_data = len(study.warnings(about_data=True))
    texts = []
    if n_serious:
        texts.append(f"{count(n_serious, 'warning')} on the fits could change this answer.")
    if n_on_data:
        texts.append(f"The data raised {count(n_on_data, 'warning')}.")
    clauses = [(verdict.scope, text) for verdict in fits for text in _doubts_of_fit(verdict)]
    for criteria in criteria_verdicts(study):
        if criteria.agreement == Agreement.DISAGREE:
            clauses.append((criteria.scope, "the winner depends on the criterion"))
    for verdict in effects:
        clauses += [(verdict.scope, text) for text in _doubts_of_effects(verdict)]
    texts += _said(study, [*clauses, *_crowded(study)])
    if len(on_results) > n_serious:
        texts.append(f"The report lists {count(len(on_results) - n_serious, 'lesser caution')}.")
    return texts


def _doubts_of_fit(verdict: FitVerdict) -> Iterator[str]:
    checks = {"what people did": verdict.misses, "the response times": verdict.time_misses}
    missed = [name for name, misses in checks.items() if misses and misses.too_many]
    if missed:
        yield f"simulations of {verdict.winner} do not reproduce {joined(missed, 'or')}"
    if verdict.loses_to_baseline:
        yield f"by BIC, {verdict.winner} does no better than a baseline that learns nothing"
    if verdict.failed or verdict.unscored:
        yield f"the ranking leaves out {joined([*verdict.failed, *verdict.unscored])}"
    if verdict.ranking.doubtful and verdict.ranking.is_contested:
        yield "a warning makes the ranking provisional"
    common = verdict.most_common
    if common and common.is_decided and common.model != verdict.winner:
        yield f"if people differ in their model, {common.model} is the most common"


def _doubts_of_effects(verdict: EffectsVerdict) -> Iterator[str]:
    clear = verdict.told if verdict.n_clear else ()
    rivals = [
        check.model for effect in clear for check in effect.under_rivals if check.support != Support.CLEAR
    ]
    others = list(dict.fromkeys(rivals))
    if any(check.support != Support.CLEAR for effect in clear for check in effect.under_priors):
        others.append("other priors")
    if others:
        which = "the effect is not clear" if len(clear) == 1 else "not all of these effects are clear"
        yield f"{which} under {joined(others, 'or')}"


def _crowded(study: Study) -> Iterator[Clause]:
    for rows in study.of_best(study["population"]):
        at_an_end = rows["piled"].eq(True) | rows["pressed_bound"].isin(["lower", "upper"])
        if at_an_end.any():
            names = joined(rows["parameter"][at_an_end])
            yield (
                Scope.of(rows.iloc[0]),
                f"people crowd at an end of the range of {names}, so medians mislead",
            )
