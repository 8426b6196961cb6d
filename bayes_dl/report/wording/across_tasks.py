"""The sentences on predicting one task from another, and on what carries over between them."""

import math
from collections.abc import Iterator

import pandas as pd

from bayes_dl.display.blocks import Paragraph, sentences
from bayes_dl.display.numbers import interval, number, p_value
from bayes_dl.errors import count, joined
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.across_tasks import (
    CarryOverVerdict,
    GeneralizationVerdict,
    JointPrediction,
    Knowing,
    LongTerm,
    Personal,
    ShortTerm,
)
from bayes_dl.report.verdicts.fit import Agreement, Standing, unbeaten_winner
from bayes_dl.report.wording.phrases import METHOD_NAMES, PROVISIONAL, among, in_group

KNOWING = {
    Knowing.HELPS: "The prediction is personal",
    Knowing.NOT_SHOWN: "The prediction is not shown to be personal",
    Knowing.HARMS: "Knowing the person makes the prediction worse",
}


def _direction(verdict: GeneralizationVerdict | JointPrediction) -> str:
    return f"From {verdict.scope.task} to {verdict.target}{among(verdict.scope)}"


def short_term_paragraph(verdict: GeneralizationVerdict) -> Paragraph:
    """Say which model predicts each next choice best, and whether knowing the person helps."""
    texts = [*_short_term(verdict), *_personal(verdict.short_term)]
    if verdict.doubtful:
        texts.append(f"This is provisional: the warnings on {joined(verdict.doubtful)} could change it.")
    if verdict.absent:
        texts.append(f"There is no result for {joined(verdict.absent, 'or')}.")
    return Paragraph(sentences(*texts), f"{_direction(verdict)}, short term.")


def _short_term(verdict: GeneralizationVerdict) -> Iterator[str]:
    found = verdict.short_term
    response = "choice" if verdict.of_choices_alone else "response"
    if found.close_rivals:
        claim = f"ranks first in predicting each next {response}, and beats"
    else:
        claim = f"predicts each next {response} best, and beats" if found.beaten else "beats"
    yield (
        f"{found.winner} {claim} chance for {found.n_above_chance} of "
        f"{count(found.n_participants, 'participant')} (median G² {number(found.median)}, where 0 is chance; "
        f"{METHOD_NAMES[verdict.method]} fit)."
    )
    if not verdict.of_choices_alone:
        yield "Chance is random responding here, which a model can beat by its times or ratings alone."
    if found.median <= 0:
        yield "So no model predicts the typical participant better than chance."
    elif not found.beats_chance:
        yield "That is not distinguishable from chance (sign test)."
    if found.close_rivals:
        yield f"It is not distinguishable from {joined(found.close_rivals, 'or')} (paired sign tests)."
    elif found.beaten:
        yield "It beats each other model for most participants (paired sign tests)."


def _personal(found: ShortTerm) -> Iterator[str]:
    """Beating chance may only show that people are alike."""
    if found.winner in found.personal:
        yield _own_against_others(found.personal[found.winner], "parameters", "other people's parameters")
    for knowing, word in {Knowing.HELPS: "better", Knowing.HARMS: "worse"}.items():
        rivals = [
            model for model, own in found.personal.items() if model != found.winner and own.knowing == knowing
        ]
        if rivals:
            yield f"Under {joined(rivals)}, people's own parameters predict them {word} than others' do."


def _own_against_others(personal: Personal, own: str, others: str) -> str:
    test = f" (sign test, {p_value(personal.p)})" if pd.notna(personal.p) else ""
    return (
        f"{KNOWING[personal.knowing]}: {others} give a median G² of {number(personal.median_others)}, and a "
        f"person's own {own} do better for {personal.n_own_better} of {personal.n_compared}{test}."
    )


def generalization_paragraphs(verdict: GeneralizationVerdict) -> list[Paragraph]:
    """Give a paragraph on the short term and, if the models could play the target, one on the long term."""
    paragraphs = [short_term_paragraph(verdict)]
    if verdict.long_term:
        text = sentences(*_long_term(verdict.long_term))
        paragraphs.append(Paragraph(text, f"{_direction(verdict)}, long term."))
    return paragraphs


def _long_term(found: LongTerm) -> Iterator[str]:
    msd = found.msd[found.winner]
    claim = "comes nearest to people's choices:" if found.is_contested else "is"
    yield (
        f"Playing alone, {found.winner} {claim} about {number(math.sqrt(msd))} percentage points off "
        f"(MSD {number(msd)})."
    )
    ending = ", so no model does better than that." if msd >= found.chance else "."
    yield f"Random choice has an MSD of {number(found.chance)}{ending}"
    if found.close_rivals:
        yield (
            f"Its lead over {joined(found.close_rivals)} is within the simulation's error, so call it a tie."
        )
    elif found.beaten:
        second = found.beaten[0]
        yield (
            f"{second} follows with {number(found.msd[second])}; whether that order would hold in another "
            "sample is not tested."
        )


def fit_against_generalization(verdict: GeneralizationVerdict) -> str:
    """Say whether the model that ranks first on the source also predicts the target best."""
    respects: dict[str, Standing | None] = {
        f"in fit to {verdict.scope.task}": verdict.fit,
        f"in predicting {verdict.target} in the short term": verdict.short_term,
        f"in predicting {verdict.target} in the long term": verdict.long_term,
    }
    winners = {respect: standing.winner for respect, standing in respects.items() if standing}
    start = f"Fit and generalization{among(verdict.scope)}{',' if verdict.scope.scoring else ''}"
    favourite = unbeaten_winner(verdict.standings)
    if verdict.agreement == Agreement.AGREE:
        return f"{start} agree: {favourite} is first {joined(winners)}."
    places = joined(f"{model} is first {respect}" for respect, model in winners.items())
    if verdict.agreement == Agreement.WITHIN_ERROR:
        return f"{start} do not clearly disagree: {places}, but {favourite} is never clearly behind."
    return f"{start} disagree: {places}."


def carry_over_paragraph(study: Study, verdict: CarryOverVerdict) -> Paragraph:
    """Say which parameters correlate between two tasks."""
    kinds = {
        "What carries over, with its correlation:": verdict.carried,
        "What is reversed:": verdict.reversed,
        "What is not shown to carry over:": verdict.not_shown,
    }
    texts = []
    for words, names in kinds.items():
        listed = [
            f"{study.named(verdict.model, name)}, {interval(*verdict.correlations[name])}" for name in names
        ]
        if listed:
            texts.append(f"{words} {'; '.join(listed)}.")
    if verdict.provisional:
        texts.append(PROVISIONAL)
    if not verdict.joint:
        texts.append(
            "Estimation error pulls these correlations towards 0, which a joint fit (--joint correlated) "
            "avoids."
        )
    lead = f"Between {joined(verdict.tasks)}{in_group(verdict.group)}, under {verdict.model}."
    return Paragraph(sentences(*texts), lead)


def joint_prediction_paragraph(verdict: JointPrediction) -> Paragraph:
    """Say whether a person's choices on the source help to predict their target."""
    text = sentences(
        _own_against_others(verdict.personal, f"choices on {verdict.scope.task}", "the other people alone"),
        f"This uses the others' choices on {verdict.target}, unlike the test of generalization.",
    )
    return Paragraph(text, f"{_direction(verdict)}, by the joint fit.")
