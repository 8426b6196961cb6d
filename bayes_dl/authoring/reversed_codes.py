"""The check that a choice between two options is not coded the wrong way round."""

from collections.abc import Iterator

import pandas as pd

from bayes_dl.data.reading.naming import derive_option
from bayes_dl.errors import Issue
from bayes_dl.modelling.checks import association, verdict_on_z
from bayes_dl.modelling.column import numbered
from bayes_dl.modelling.paradigm import Observed


def check_reversed(
    trials: Observed, lead: pd.Series, what: str, *, within: pd.Series | None = None
) -> Iterator[Issue]:
    """Check that the second option of a trial's first choice is taken more often where its `lead` is larger.

    Args:
        lead: How much speaks for that option, by row of `trials.to_frame()`.
        what: What messages call it, as in "The better the gamble, the less often it is taken".
        within: Trials are set only against others that have the same value of this.
    """
    choice = trials.paradigm.choice_columns[0]
    labels = trials.paradigm.columns[choice].labels or ()
    played = trials.to_frame().dropna(subset=choice)
    strata = None if within is None else within[played.index]
    verdict = verdict_on_z(association(played, played[choice] == labels[1], lead[played.index], strata))
    if not verdict:
        return
    is_numbered = labels == numbered(2)
    if verdict.people:
        recoded = derive_option(choice, f"{3 if is_numbered else 1} - {choice} if KEYS == 2 else {choice}")
        advice = f"If their keys were the other way round, recode their choices, as with {recoded}."
    else:
        codes = "FIRST,SECOND" if is_numbered else ",".join(labels).upper()
        advice = f"List the file's codes in the right order with options=[...] (--options {codes})."
    yield verdict.issue("choice_reversed", f"The better the {what}, the less often it is taken", advice)
