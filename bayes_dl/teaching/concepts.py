"""Tenenbaum's number game: which set of numbers from 1 to 100 did these examples come from?"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError
from bayes_dl.stats.importance import log_mean_exp, log_sum_exp, normalised
from bayes_dl.teaching.counts import numbers

LARGEST = 100


@dataclass(frozen=True)
class NumberGame:
    """What follows from some examples.

    Attributes:
        examples: The numbers given.
        hypotheses: Those that fit, most probable first: family, size, prior, likelihood and posterior.
        log_evidence: Of the "rules" alone, the "intervals" alone, and their "mixture".
        membership: For each number, the probability that it belongs to the set.
    """

    examples: tuple[int, ...]
    hypotheses: pd.DataFrame
    log_evidence: pd.Series
    membership: pd.Series


@cache
def _hypotheses() -> tuple[pd.Index, Array, Array]:
    """Return the hypotheses' names, whether each is a rule, and a (hypothesis, number) mask of members."""
    n = np.arange(1, LARGEST + 1)
    rules = {
        "any number": n > 0,
        "odd": n % 2 == 1,
        "even": n % 2 == 0,
        "squares": np.isin(n, n**2),
        "cubes": np.isin(n, n**3),
        "primes": (n[:, None] % n == 0).sum(axis=1) == 2,
        **{f"multiples of {m}": n % m == 0 for m in range(3, 11)},
        **{f"powers of {m}": np.isin(n, m ** np.arange(1, 7)) for m in range(2, 11)},
        **{f"ending in {digit}": n % 10 == digit for digit in range(1, 10)},
    }
    intervals = {f"{low} to {high}": (low <= n) & (n <= high) for low in n for high in n[low - 1 :]}
    members = np.array([*rules.values(), *intervals.values()])
    names = pd.Index([*rules, *intervals], name="hypothesis")
    is_rule = np.arange(len(members)) < len(rules)
    return names, is_rule, members


def number_game(examples: ArrayLike, *, rule_weight: float = 0.5) -> NumberGame:
    """Weigh 32 rules, such as "even", against all 5,050 intervals, such as "50 to 60".

    Examples are drawn at random from the set, so a set of size s that holds all n has likelihood s^-n.
    The two lists are ours, and hypotheses are equally probable within each.

    Args:
        rule_weight: The prior probability that the set is a rule. The evidence is linear in it, so
            integrating it out is the same as giving its prior mean: 0.5 for a uniform prior.
    """
    given = numbers("examples", examples)
    if (given % 1).any() or given.min() < 1 or given.max() > LARGEST:
        raise InputError(f"Examples are whole numbers from 1 to {LARGEST}, not {examples!r}.")
    if not 0 <= rule_weight <= 1:
        raise InputError(f"rule_weight must be from 0 to 1, not {rule_weight!r}.")
    names, is_rule, members = _hypotheses()
    size = members.sum(axis=1)
    fits = members[:, given.astype(int) - 1].all(axis=1)
    loglik = np.where(fits, -len(given) * np.log(size), -np.inf)
    prior = np.where(is_rule, rule_weight / is_rule.sum(), (1 - rule_weight) / (~is_rule).sum())
    with np.errstate(divide="ignore"):
        joint = np.log(prior) + loglik
    posterior = normalised(joint)
    columns = {
        "family": np.where(is_rule, "rules", "intervals"),
        "size": size,
        "prior": prior,
        "likelihood": np.exp(loglik),
        "posterior": posterior,
    }
    evidence = {
        "rules": log_mean_exp(loglik[is_rule]),
        "intervals": log_mean_exp(loglik[~is_rule]),
        "mixture": log_sum_exp(joint),
    }
    fitting = pd.DataFrame(columns, index=names)[fits]
    every_number = pd.RangeIndex(1, LARGEST + 1, name="number")
    return NumberGame(
        examples=tuple(given.astype(int).tolist()),
        hypotheses=fitting.sort_values("posterior", ascending=False, kind="stable"),
        log_evidence=pd.Series(evidence, name="log_evidence", dtype=float),
        membership=pd.Series(posterior @ members, index=every_number, name="membership"),
    )
