"""The sentences on effects: which are clear, how large they are, and whether they hold."""

from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from bayes_dl.display.blocks import Paragraph, sentences
from bayes_dl.display.numbers import bayes_factor, interval, number, probability
from bayes_dl.errors import count, joined
from bayes_dl.plots.assignment import LEAST_FACTOR
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.effects import MOST_CLEAR_TOLD, Check, Effect, EffectsVerdict, Support
from bayes_dl.report.verdicts.fit import grade_of
from bayes_dl.report.wording.phrases import PROVISIONAL, capitalised, on_task

SUPPORT = {
    Support.CLEAR: "is clear",
    Support.SAME_DIRECTION: "points the same way but is not clear",
    Support.UNCLEAR: "is not clear",
    Support.OTHER_DIRECTION: "points the other way but is not clear",
    Support.REVERSED: "is clearly reversed",
}


def effects_paragraphs(study: Study, verdict: EffectsVerdict) -> list[Paragraph]:
    """Count the clear effects, and then give each of those that are told a paragraph."""
    lead = (
        f"{on_task(verdict.task, verdict.group)}, under {verdict.model}, {verdict.n_clear or 'none'} of "
        f"{count(verdict.n_effects, 'effect')} {'are' if verdict.n_clear > 1 else 'is'} clear."
    )
    paragraphs = [Paragraph(sentences(*_remarks(verdict)), lead)]
    paragraphs += [_paragraph(study, verdict, effect) for effect in verdict.told]
    if verdict.only_under_rivals:
        paragraphs.append(_only_under_rivals(study, verdict))
    return paragraphs


def _remarks(verdict: EffectsVerdict) -> Iterator[str]:
    yield "Clear means that the 95% interval excludes 0."
    if not verdict.n_clear:
        yield "That does not show that there is no effect."
        if verdict.told:
            yield "What comes nearest follows."
    elif verdict.n_effects > 1:
        yield "The intervals are not corrected for the number of effects."
    if verdict.n_clear > len(verdict.told):
        yield f"The {len(verdict.told)} clearest follow, and the report's section Effects has the rest."
    if verdict.provisional:
        yield PROVISIONAL


def _paragraph(study: Study, verdict: EffectsVerdict, effect: Effect) -> Paragraph:
    claim, size = _claim_and_size(effect, study.named(verdict.model, effect.parameter))
    direction = ""
    if not effect.latent.is_clear:
        direction = f"The probability of that direction is {probability(effect.certainty)}."
    text = sentences(
        size,
        direction,
        _bayes_factor(effect, verdict.provisional),
        *_under_priors(effect),
        *_under_rivals(effect, verdict.model),
    )
    return Paragraph(text, f"{capitalised(claim)}.")


def _claim_and_size(effect: Effect, name: str) -> tuple[str, str]:
    def compared(up: str, down: str) -> str:
        verb = "is" if effect.latent.is_clear else "may be"
        return f"{verb} {up if effect.latent.mean > 0 else down}"

    change = interval(*effect.natural, decimals=3)
    groups = f"for {effect.level} than for {effect.reference}"
    if effect.correlated:
        claim = f"the link between {joined(effect.correlated)} {compared('positive', 'negative')}"
        return claim, f"Across people they correlate {change}."
    if effect.interaction:
        claim = f"the effect {effect.term} on {name} {compared('positive', 'negative')}"
        return claim, f"On the latent scale it is {interval(*effect.latent)}."
    if effect.kind == "spread":
        where = groups if effect.level else f"in people with a higher {effect.covariate}"
        claim = f"the spread of {name} {compared('wider', 'narrower')} {where}"
        return claim, f"The ratio of the standard deviations is {change}."
    if effect.level:
        size = f"The difference of the medians is {change}."
        if effect.medians:
            medians = joined(number(median, 3) for median in effect.medians)
            size = f"The medians are {medians}, a difference of {change}."
        return f"{name} {compared('higher', 'lower')} {groups}", size
    claim = f"{name} {compared('higher', 'lower')} in people with a higher {effect.covariate}"
    return claim, f"The median changes by {change} for each standard deviation of {effect.covariate}."


def _bayes_factor(effect: Effect, provisional: bool) -> str:
    if pd.isna(effect.bayes_factor):
        return ""
    grade = grade_of(effect.bayes_factor)
    if grade:
        reading = f"{grade} evidence for one"
    elif effect.bayes_factor <= 1 / LEAST_FACTOR:
        reading = "evidence against one"
    else:
        reading = "too little to decide"
    text = (
        f"The Bayes factor for any effect of {effect.covariate} on it is "
        f"{bayes_factor(effect.bayes_factor)}, which is {reading}."
    )
    if effect.has_warning and not provisional:
        return f"{text} That number has a warning in effects.csv."
    return text


def _prior(check: Check) -> str:
    return "narrower" if check.prior_width < 1 else "wider"


def _under_priors(effect: Effect) -> Iterator[str]:
    checks = effect.under_priors
    if not checks:
        return
    yield _under_each(checks, _prior, " priors")
    if all(pd.notna(check.bayes_factor) for check in checks):
        factors = (f"{bayes_factor(check.bayes_factor)} ({_prior(check)})" for check in checks)
        yield f"The Bayes factor becomes {joined(factors)}."


def _under_rivals(effect: Effect, winner: str) -> Iterator[str]:
    if effect.under_rivals:
        yield _under_each(effect.under_rivals, lambda check: check.model)
    if effect.averaged:
        weight = effect.averaged.weight
        share = "over 99%" if weight > 0.99 else f"{weight:.0%}"
        state = SUPPORT[effect.averaged.support]
        yield f"Averaged over these models it {state}, with {share} of the weight on {winner}."


def _under_each(checks: Sequence[Check], name_of: Callable[[Check], str], noun: str = "") -> str:
    """Write 'Under A and B it is clear; under C it points the other way.'"""
    clauses = []
    for support, words in SUPPORT.items():
        names = [
            name_of(check) + (" (with a warning)" if check.has_warning else "")
            for check in checks
            if check.support == support
        ]
        if names:
            clauses.append(f"under {joined(names)}{noun} it {words}")
    return f"{capitalised('; '.join(clauses))}."


def _only_under_rivals(study: Study, verdict: EffectsVerdict) -> Paragraph:
    found = verdict.only_under_rivals
    texts = [
        f"{study.named(effect.models[0], effect.parameter)}, {effect.term}, under {joined(effect.models)}"
        for effect in found[:MOST_CLEAR_TOLD]
    ]
    if len(found) > len(texts):
        texts.append(f"and {len(found) - len(texts)} more")
    return Paragraph(f"{'; '.join(texts)}.", "Clear under a model that ranks lower:")
