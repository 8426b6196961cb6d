"""The sentences on which model and which rules fit, and on whether the criteria agree."""

from collections.abc import Iterator, Mapping

import pandas as pd

from bayes_dl.display.blocks import Paragraph, sentences
from bayes_dl.display.numbers import bayes_factor, number, probability
from bayes_dl.errors import count, joined
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.report.verdicts.fit import (
    Agreement,
    CriteriaVerdict,
    FitVerdict,
    Gap,
    OtherSample,
    Ranking,
    grade_of,
    unbeaten_winner,
)
from bayes_dl.report.verdicts.people import PeopleVerdict
from bayes_dl.report.verdicts.rules import RuleVerdict
from bayes_dl.report.verdicts.scope import Scope
from bayes_dl.report.wording.phrases import METHOD_NAMES, capitalised, on_task

# The two methods ask different questions of the rules.
ASSUMPTIONS = {
    "hierarchical": "assuming that everyone follows the same rules",
    "individual": "allowing that people differ in their rules",
}


def fit_paragraph(verdict: FitVerdict) -> Paragraph:
    """Say which model fits, how sure that is, and what the ranking does not show."""
    where = on_task(verdict.scope)
    caveats = sentences(
        _misfit(verdict), _time_misfit(verdict), _baseline(verdict), _left_out(verdict), _most_common(verdict)
    )
    if not verdict.ranking.is_contested:
        return Paragraph(caveats, f"{where}, only {verdict.winner} has a result, so no models are compared.")
    claim = "ranks first, but not clearly" if verdict.close_rivals else "fits best"
    text = sentences(*_certainty(verdict), _other_sample(verdict), caveats)
    return Paragraph(text, f"{where}, {verdict.winner} {claim}.")


def _error(gap: Gap) -> list[str]:
    if pd.isna(gap.error):
        return []
    return [f"{'Monte Carlo error' if gap.monte_carlo else 'standard error'} {number(gap.error)}"]


def _certainty(verdict: FitVerdict) -> Iterator[str]:
    ranking = verdict.ranking
    second = ranking.gaps[0]
    details = "; ".join([f"{METHOD_NAMES[ranking.method]} fit", *_error(second)])
    yield (
        f"It leads {second.model} by {number(second.delta)} in {CRITERIA[ranking.criterion].words} "
        f"({details})."
    )
    if pd.notna(second.bayes_factor):
        which = "the" if ranking.criterion == "log_evidence" else "an approximate"
        yield (
            f"That makes the data {bayes_factor(second.bayes_factor)} times as probable ({which} Bayes "
            "factor)."
        )
    if verdict.close_rivals:
        despite_factor = any(gap.within_error and grade_of(gap.bayes_factor) for gap in ranking.gaps)
        subject = "But given the errors, it" if despite_factor else "It"
        yield (
            f"{subject} is not distinguishable from {joined(verdict.close_rivals, 'or')}, so name no winner."
        )
    if verdict.grade:
        yield f"The evidence in this sample is {verdict.grade}."
    if ranking.doubtful:
        yield f"This is provisional: the warnings on {joined(ranking.doubtful)} could change the order."


def _other_sample(verdict: FitVerdict) -> str:
    new = verdict.new_participant
    if new is None:
        return ""
    match verdict.other_sample:
        case OtherSample.UNTESTED:
            return ""
        case OtherSample.FAVOURS_ANOTHER:
            return (
                f"But {new.winner} predicts a new participant better, so this may not hold for other people."
            )
        case OtherSample.COULD_REVERSE:
            tied = new.close_rivals if new.winner == verdict.winner else [new.winner]
            return (
                "In predicting a new participant, though, it is not distinguishable from "
                f"{joined(tied, 'or')}, so another sample could reverse the order."
            )
        case OtherSample.DOUBTFUL:
            return (
                "It also predicts a new participant best by a clear margin. That suggests that another "
                "sample would agree, but this score has a warning and may flatter it."
            )
        case OtherSample.WOULD_AGREE:
            return (
                "It also predicts a new participant best by a clear margin, so another sample would probably "
                "agree."
            )


def _misfit(verdict: FitVerdict) -> str:
    """A ranking is only relative, so say when the winner, playing freely, does not choose as people did."""
    if verdict.misses is None or not verdict.misses.too_many:
        return ""
    compared = verdict.ranking.is_contested
    return (
        f"But {'even the best of the models compared' if compared else 'it'} does not reproduce the "
        f"behaviour: {verdict.misses.outside} of {verdict.misses.points} observed points lie outside the 95% "
        f"intervals of {verdict.winner}'s simulations. "
        f"{'The ranking stands, but the' if compared else 'The'} model misses something, so read its "
        "parameters with care."
    )


def _time_misfit(verdict: FitVerdict) -> str:
    misses = verdict.time_misses
    if misses is None or not misses.too_many:
        return ""
    return (
        f"The response times are not reproduced: {misses.outside} of {misses.points} observed quantiles lie "
        f"outside the 95% intervals of {verdict.winner}'s simulations. The report's section Response times "
        "shows by how much."
    )


def _baseline(verdict: FitVerdict) -> str:
    if not verdict.loses_to_baseline:
        return ""
    return (
        f"By BIC, {verdict.winner} does no better than a baseline that learns nothing, so ranking first says "
        "little for it."
    )


def _left_out(verdict: FitVerdict) -> str:
    reasons = []
    if verdict.failed:
        reasons.append(f"{joined(verdict.failed)} (failed)")
    if verdict.unscored:
        reasons.append(f"{joined(verdict.unscored)} (no {CRITERIA[verdict.ranking.criterion].words})")
    return f"The ranking leaves out {'; '.join(reasons)}, which might be better." if reasons else ""


def _most_common(verdict: FitVerdict) -> str:
    top = verdict.most_common
    if top is None:
        return ""
    if top.is_decided:
        claim = f"{top.model} is the most common, in"
    else:
        claim = f"it is open which is the most common; {top.model} leads with"
    return (
        f"If people differ in their model, {claim} an estimated {top.frequency:.0%} of people. The "
        f"probability that no other is as common is {probability(top.protected_exceedance)} (protected "
        "exceedance)."
    )


def criteria_sentences(verdict: CriteriaVerdict) -> str:
    """Say which criteria put which model first, and whether that is a real disagreement."""
    where = on_task(verdict.scope)
    rankings = verdict.rankings
    favourite = unbeaten_winner(rankings)
    if verdict.agreement == Agreement.AGREE:
        every = "both" if len(rankings) == 2 else f"all {len(rankings)}"
        return f"{where}, {every} criteria that pay for complexity put {favourite} first."
    if favourite is not None:
        others = [_exception(ranking, favourite) for ranking in rankings if ranking.winner != favourite]
        return (
            f"{where}, {favourite} is first by {len(rankings) - len(others)} of the {len(rankings)} criteria "
            f"that pay for complexity, and none puts it clearly behind. {' '.join(others)}"
        )
    backers: dict[str, list[str]] = {}
    for ranking in rankings:
        backers.setdefault(ranking.winner, []).append(_criterion(ranking))
    camps = "; ".join(f"{model} is first by {joined(names)}" for model, names in backers.items())
    return (
        f"{where}, the criteria disagree: {camps}. So the winner depends on the question: say which "
        "criterion you report."
    )


def _criterion(ranking: Ranking) -> str:
    criterion = CRITERIA[ranking.criterion]
    return criterion.words if criterion.from_maxima else f"{criterion.words} ({METHOD_NAMES[ranking.method]})"


def _exception(ranking: Ranking, favourite: str) -> str:
    gap = next((gap for gap in ranking.gaps if gap.model == favourite), None)
    start = f"By {_criterion(ranking)}, {ranking.winner}"
    if gap is None:
        return f"{start} is first, but {favourite} has no value."
    error = "".join(f" ({text})" for text in _error(gap))
    return f"{start} leads it by {number(gap.delta)}{error}, which is not distinguishable from a tie."


def people_sentences(verdict: PeopleVerdict) -> str:
    """Say what each person is judged by, and why the count differs from the answer if it does."""
    by_maxima = CRITERIA[verdict.criterion].from_maxima
    basis = "BIC at their own best-fitting parameters" if by_maxima else "their own log evidence"
    verb = "each describe" if len(verdict.commonest) > 1 else "describes"
    texts = [
        f"{on_task(verdict.scope)}, each person is judged alone, by {basis}.",
        f"Then {joined(verdict.commonest)} {verb} the most people best: {verdict.n_best} of "
        f"{count(verdict.n_participants, 'participant')}.",
    ]
    if verdict.differs_from_answer:
        texts.append(
            f"The answer ranks {verdict.overall_winner} first because it asks another question: it weighs "
            f"everyone's data together, by {CRITERIA[verdict.overall_criterion].words}, while this count "
            "ignores how large each person's gap is."
        )
    if by_maxima and verdict.overall_criterion != verdict.criterion:
        texts.append(
            "BIC also charges in full for every parameter, so this count favours simple models. The "
            "individual method gives each person an evidence, and a mixture estimates who follows which "
            "model."
        )
    return sentences(*texts)


def rule_clauses(verdict: RuleVerdict) -> str:
    """Write 'prospect utility and decay learning; the choice rule is undecided'."""
    if verdict.outsider:
        return (
            f"no verdict, because the best model, {verdict.outsider}, is not made of the same kinds of rule "
            "as the others"
        )
    clauses = [joined(verdict.decided)] if verdict.decided else []
    return "; ".join([*clauses, *_reservations(verdict)])


def _reservations(verdict: RuleVerdict) -> Iterator[str]:
    if verdict.undecided:
        verb = "rules are" if len(verdict.undecided) > 1 else "rule is"
        yield f"the {joined(verdict.undecided)} {verb} undecided"
    if verdict.confounded:
        yield "not every combination of rules was fitted, so the support for one may be due to another"
    if verdict.left_out:
        yield f"this leaves out {verdict.left_out}"


def rule_sentences(scope: Scope, verdicts: Mapping[str, RuleVerdict]) -> str:
    """Say which rules the evidence favours, by each method's verdict, and what each method assumes."""
    where = on_task(scope)
    by_assumption = {text: verdicts[method] for method, text in ASSUMPTIONS.items() if method in verdicts}
    first = next(iter(by_assumption.values()))
    if first.outsider:
        return f"{where}, the evidence on rules gives {rule_clauses(first)}."
    if len(by_assumption) > 1 and len(set(by_assumption.values())) == 1:
        by_assumption = {"whether or not everyone follows the same rules": first}
    answers = []
    for assumption, verdict in by_assumption.items():
        claim = "no rule is clearly favoured"
        if verdict.decided:
            claim = f"the evidence favours {joined(verdict.decided)}"
        reservations = capitalised("; ".join(_reservations(verdict)))
        answers.append(sentences(f"{assumption}, {claim}.", f"{reservations}." if reservations else ""))
    return f"{where}, {' But '.join(answers)}"
