"""The sentences on effects: which are clear, how large they are, and whether they hold."""

from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from bayes_dl.display.blocks import Paragraph, sentences
from bayes_dl.display.numbers import LARGEST_FACTOR, bayes_factor, interval, number, probability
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
        f"{on_task(verdict.scope)}, under {verdict.model}, {verdict.n_clear or 'none'} of "
        f"{count(verdict.n_effects, 'effect')} {'are' if verdict.n_clear > 1 else 'is'} clear."
    )
    paragraphs = [Paragraph(sentences(*_remarks(verdict)), lead)]
    paragraphs += [_paragraph(study, verdict, effect) for effect in verdict.told]
    if verdict.only_under_rivals:
        paragraphs.append(_only_under_rivals(study, verdict))
    return paragraphs


def _remarks(verdict: EffectsVerdict) -> Iterator[str]:
    yield "Clear means that the 95% interval excludes 0."
    if verdict.method != "hierarchical":
        yield (
            "Each effect is the mean of people's own estimates, with a t interval. The hierarchical method "
            "weighs people by what their data show, and gives a Bayes factor."
        )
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


def claim_of(effect: Effect, name: str, method: str) -> str:
    """Write 'loss aversion is lower for patients than for controls', with this name for the parameter."""
    return _claim_and_size(effect, name, method)[0]


def _paragraph(study: Study, verdict: EffectsVerdict, effect: Effect) -> Paragraph:
    claim, size = _claim_and_size(effect, study.named(verdict.model, effect.parameter), verdict.method)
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


def _claim_and_size(effect: Effect, name: str, method: str) -> tuple[str, str]:
    def compared(up: str, down: str) -> str:
        verb = "is" if effect.latent.is_clear else "may be"
        return f"{verb} {up if effect.latent.mean > 0 else down}"

    change = interval(*effect.natural, decimals=3)
    on_latent_scale = f"On the latent scale it is {interval(*effect.latent)}."
    if effect.correlated:
        claim = f"the link between {joined(effect.correlated)} {compared('positive', 'negative')}"
        return claim, f"Across people they correlate {change}."
    if effect.interaction or effect.power > 2 or (effect.power == 2 and effect.kind == "spread"):
        return f"the effect {effect.term} on {name} {compared('positive', 'negative')}", on_latent_scale
    if effect.power == 2:
        claim = f"the curve of {name} against {effect.covariate} {compared('bent upwards', 'bent downwards')}"
        return claim, f"On the latent scale, the coefficient of {effect.term} is {interval(*effect.latent)}."
    if effect.kind == "spread":
        claim = f"the spread of {name} {compared('wider', 'narrower')} {_where(effect)}"
        return claim, f"The ratio of the standard deviations is {change}."
    claim = f"{name} {compared('higher', 'lower')} {_where(effect)}"
    return claim, _size(effect, change, "median" if method == "hierarchical" else "mean")


def _where(effect: Effect) -> str:
    """Say what is set against what, for an effect of one column."""
    if effect.level and effect.within:
        return f"when {effect.covariate} is {effect.level} than when it is {effect.reference}"
    if effect.level:
        return f"for {effect.level} than for {effect.reference}"
    where = f"{'on trials' if effect.within else 'in people'} with a higher {effect.covariate}"
    return f"{where}, near its mean" if effect.curved else where


def _size(effect: Effect, change: str, centre: str) -> str:
    if effect.medians:
        values = joined(number(value, 3) for value in effect.medians)
        return f"The {centre}s are {values}, a difference of {change}."
    if effect.level:
        return f"The difference of the {centre}s is {change}."
    unit = f"standard deviation of {effect.covariate}{' within a run' if effect.within else ''}"
    return f"The {centre} changes by {change} for each {unit}."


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
    if effect.curved:
        tested = f"the term {effect.term}"
    elif effect.within:
        # With or without the term's mean, people may each have an effect of their own.
        tested = f"an average effect of {effect.covariate} on it"
    else:
        tested = f"any effect of {effect.covariate} on it"
    text = f"The Bayes factor for {tested} is {bayes_factor(effect.bayes_factor)}, which is {reading}."
    # A huge factor is always imprecise, and is only said to be over a bound.
    if effect.has_warning and not provisional and effect.bayes_factor <= LARGEST_FACTOR:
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
